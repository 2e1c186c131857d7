//! The plugins that a user has installed, and what keeps each from running as its source says.

use super::{Home, state_in};
use crate::config::{Adapter, Document, Plugin, marketplace};
use hostcontract_base::json::at_keys;
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_tables::{ConfigSection, Contract};
use indexmap::IndexMap;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// How many files of a plugin are compared with its source.
const COMPARED_FILES: usize = 2000;

#[derive(Debug, Default)]
pub struct InstalledPlugins {
    pub running: Vec<Plugin>,
    pub switched_off: Vec<Plugin>,
    /// The sources of those whose installed copy is gone, or was never made.
    pub missing: Vec<Plugin>,
    pub findings: Vec<Finding>,
}

struct Search<'a> {
    contract: &'a Contract<'a>,
    config: &'a ConfigSection,
    home: &'a Home,
    adapter: &'a Adapter,
}

/// Whether a plugin is switched on, and the file that says so.
type Switch = (bool, PathBuf);

/// The first file of the installed `copy` whose content is not that of its `source`. Prose changes no hook.
fn first_difference(copy: &Path, source: &Path) -> Option<PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        [".git", "node_modules", "__pycache__"].iter().all(|name| entry.file_name() != *name)
    };
    let files = walkdir::WalkDir::new(source).sort_by_file_name().into_iter().filter_entry(is_own).flatten();
    let files =
        files.filter(|entry| entry.file_type().is_file() && entry.path().extension().is_none_or(|end| end != "md"));
    files.take(COMPARED_FILES).find_map(|entry| {
        let inside = entry.path().strip_prefix(source).ok()?;
        (std::fs::read(copy.join(inside)).ok()? != std::fs::read(entry.path()).ok()?).then(|| inside.to_owned())
    })
}

impl Search<'_> {
    /// By `name@marketplace`. A later file overrules an earlier one.
    fn switches(&self) -> IndexMap<String, Switch> {
        let of_user = self
            .config
            .set_up
            .files
            .iter()
            .filter(|row| row.has_settings)
            .map(|row| self.home.settings.join(&row.path));
        let of_project = self.adapter.project_files(self.contract).into_iter().filter(|(_, row)| row.has_settings);
        let own = Adapter::own_file_rows(self.contract);
        let of_project = of_project.filter(|(_, row)| own.iter().any(|own| own.path == row.path)).map(|(file, _)| file);
        let mut switches = IndexMap::new();
        for document in of_user.chain(of_project).flat_map(|file| Document::read(&file)) {
            let listed = self
                .contract
                .table
                .plain
                .plugin_switches
                .as_ref()
                .and_then(|key| at_keys(&document.root, key)?.as_object());
            for (id, value) in listed.into_iter().flatten() {
                switches.insert(id.clone(), (*value != false && value["enabled"] != false, document.path.clone()));
            }
        }
        switches
    }

    /// The folder of each plugin in the host's list, with its switch if the list has that too.
    fn listed(&self) -> IndexMap<String, (PathBuf, Option<Switch>)> {
        let Some(list) = &self.config.set_up.plugin_list else { return IndexMap::new() };
        let file = self.home.settings.join(&list.file);
        let state = state_in(&file);
        let id_of = |entry: &Value| {
            format!(
                "{}@{}",
                entry["name"].as_str().unwrap_or_default(),
                entry["marketplace"].as_str().unwrap_or_default()
            )
        };
        let in_a_list = state[&list.key].as_array().into_iter().flatten().map(|entry| (id_of(entry), entry));
        let in_a_table = state[&list.key].as_object().into_iter().flatten().flat_map(|(id, entries)| {
            entries
                .as_array()
                .map_or(std::slice::from_ref(entries), Vec::as_slice)
                .iter()
                .map(|entry| (id.clone(), entry))
        });
        let is_for_here = |(_, entry): &(String, &Value)| {
            let only = list.project_key.as_ref().and_then(|key| entry[key].as_str());
            only.is_none_or(|only| {
                Path::new(only).canonicalize().is_ok_and(|only| self.adapter.folder.starts_with(only))
            })
        };
        let read = |(id, entry): (String, &Value)| {
            Some((
                id,
                (
                    entry[&list.folder_key].as_str()?.into(),
                    entry["enabled"].as_bool().map(|is_on| (is_on, file.clone())),
                ),
            ))
        };
        in_a_list.chain(in_a_table).filter(is_for_here).filter_map(read).collect()
    }

    /// For a host that keeps no list, the newest of the folders that it has made.
    fn found(&self, name: &str, market: &str) -> Option<PathBuf> {
        let template =
            self.contract.fact(|facts| &facts.plugin_folder).filter(|_| self.config.set_up.plugin_list.is_none())?;
        let inside = template.strip_prefix(&format!("{{home}}/{}/", self.config.home.path))?;
        let pattern = inside.replace("{market}", market).replace("{name}", name).replace("{version}", "*");
        let folders = crate::config::files_matching(&self.home.settings, &pattern).into_iter();
        folders.max_by_key(|folder| folder.metadata().and_then(|own| own.modified()).ok())
    }

    /// The plugin's folder in its marketplace, and whether the user has added that from a folder.
    fn source(&self, name: &str, market: &str) -> Option<(PathBuf, bool)> {
        let folder_at = |entry: &Option<_>| {
            Some(PathBuf::from(self.home.text_at(entry.as_ref()?, market)?)).filter(|own| own.is_dir())
        };
        let local = folder_at(&self.config.set_up.local_marketplace);
        let (_, list, folders) =
            marketplace(self.contract, &local.clone().or(folder_at(&self.config.set_up.marketplace_copy))?)?;
        let place = list["plugins"].as_array()?.iter().position(|entry| entry["name"] == name)?;
        Some((folders.into_iter().nth(place)??, local.is_some()))
    }

    fn add(&self, all: &mut InstalledPlugins, id: &str, copy: Option<PathBuf>, switch: Option<Switch>) {
        let ((name, market), host) = (id.split_once('@').unwrap_or((id, "")), &self.contract.table.title);
        let (id, source) = (id.trim_end_matches('@'), self.source(name, market));
        let plugin_at = |folder: &Path| {
            let own = Plugin::at(self.contract, &folder.canonicalize().ok()?);
            // A copy lacks the entry of its marketplace, which may stand in for its manifest.
            let listing = source.as_ref().and_then(|(source, _)| Plugin::at(self.contract, source).listing);
            Some(Plugin { name: name.to_owned(), market: market.to_owned(), is_installed: true, listing, ..own })
        };
        let in_place =
            source.as_ref().filter(|(_, is_local)| *is_local && self.config.set_up.runs_local_plugins_in_place);
        let copy = copy.or_else(|| self.found(name, market));
        let plugin = in_place.map(|(folder, _)| folder).or(copy.as_ref()).and_then(|folder| plugin_at(folder));
        let help =
            self.config.set_up.reinstall.as_ref().map_or("install the plugin again".to_owned(), |line| {
                format!("run `{}`", line.replace("{plugin}", id))
            });
        let (is_on, file) = switch.unwrap_or((false, self.home.settings.clone()));
        let finding = |severity, message: String| Finding::new(Code::StalePlugin, severity, &file, message);
        match (plugin, is_on) {
            (plugin, false) => all.switched_off.extend(plugin),
            (None, true) => {
                let state = copy.map_or("it is not installed".to_owned(), |copy| {
                    format!("its folder {} no longer exists", copy.display())
                });
                let message = format!("the plugin `{id}` is switched on in {host}, but {state}");
                all.findings.push(
                    finding(Severity::Error, message).so("none of its hooks run until it is installed").help(help),
                );
                all.missing.extend(source.as_ref().and_then(|(folder, _)| plugin_at(folder)));
            }
            (Some(plugin), true) => {
                let origin = source.as_ref().map(|(folder, _)| folder).filter(|folder| **folder != plugin.folder);
                if let Some((origin, changed)) =
                    origin.and_then(|origin| Some((origin, first_difference(&plugin.folder, origin)?)))
                {
                    let message = format!(
                        "the installed copy of the plugin `{id}` is stale: its {} differs from the one in {}",
                        changed.display(),
                        origin.display()
                    );
                    let stale = Finding { path: plugin.folder.clone(), ..finding(Severity::Warning, message) };
                    all.findings
                        .push(stale.so(format!("{host} runs the installed copy, and not your source")).help(help));
                }
                all.running.push(plugin);
            }
        }
    }
}

impl InstalledPlugins {
    /// Those that count in the project of `adapter`.
    pub fn of(contract: &Contract<'_>, home: &Home, adapter: &Adapter) -> Self {
        let (mut all, Some(config)) = (Self::default(), &contract.table.config) else { return Self::default() };
        let search = Search { contract, config, home, adapter };
        let (switches, mut listed) = (search.switches(), search.listed());
        // A host runs their hooks in the order of the switches.
        for (id, switch) in switches {
            search.add(&mut all, &id, listed.shift_remove(&id).map(|(folder, _)| folder), Some(switch));
        }
        for (id, (folder, switch)) in listed {
            search.add(&mut all, &id, Some(folder), switch);
        }
        all
    }
}
