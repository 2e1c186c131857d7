//! What the user has put under test for one target: a project, plugins, one config or one command.

use super::document::shown;
use super::plugin::Plugin;
use crate::home::{Home, InstalledPlugins, install};
use hostcontract_base::FileError;
use hostcontract_cases::{ANY_HOST, Case, Hooks, Spec};
use hostcontract_sandbox::copy::{Copies, InstalledCopy};
use hostcontract_tables::{ConfigFile, Contract, Folders, Tables, Target};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Which of the hooks in the project's own files count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProjectHooks {
    /// The files are not read at all.
    None,
    /// Those of this file. The settings of the others count too.
    Only(PathBuf),
    All,
}

/// Hooks that are in no place where the host would look.
#[derive(Debug, Clone)]
pub enum Loose {
    Command(String, Option<Duration>),
    File(PathBuf),
}

/// Its folders are absolute, and have no links in their paths.
#[derive(Debug, Clone)]
pub struct Adapter {
    /// Where the host is started.
    pub folder: PathBuf,
    /// The root of that folder's repository, or else the folder itself.
    pub root: PathBuf,
    pub project_hooks: ProjectHooks,
    pub loose: Option<Loose>,
    pub plugins: Vec<Plugin>,
    /// The file of a plugin that the user named.
    pub named_file: Option<PathBuf>,
    /// The host that it was written for, if that is not the target's.
    pub lender: Option<String>,
    /// Whether a case is a whole session, and not one action.
    pub is_whole: bool,
    /// What findings point at, where no entry is to blame.
    pub path: PathBuf,
    /// Whether its hooks may reach the network in a case that does not say.
    pub network: bool,
    /// Whether they may in every case.
    pub always_has_network: bool,
    pub copies: Copies,
    /// The home that each case's own starts as. Without one, that is empty.
    pub home: Option<Home>,
    /// What an installer has left. `root` is then that of this copy.
    pub installed: Option<InstalledCopy>,
    /// Whether hooks are started as on Windows.
    pub is_on_windows: bool,
}

fn real(path: &Path) -> Result<PathBuf, FileError> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    path.canonicalize().map_err(|cause| FileError::new(path, cause, "check the path and its permissions"))
}

fn real_folder(path: &Path) -> Result<PathBuf, FileError> {
    Some(real(path)?)
        .filter(|path| path.is_dir())
        .ok_or_else(|| FileError::new(path, "this path is not a folder", "name the folder of the project or plugin"))
}

/// A file may be a link into another folder, and still counts as standing where it was named.
fn real_place(file: &Path) -> Result<PathBuf, FileError> {
    real(file)?;
    Ok(real(&file.with_file_name(""))?.join(file.file_name().unwrap_or_default()))
}

/// The files in `folder` that match `pattern`.
pub(crate) fn files_matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let whole = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&whole).into_iter().flatten().flatten().collect()
}

/// Where in `folder` the host looks for the file of `row`, in its order.
pub(super) fn places_of(folder: &Path, row: &ConfigFile) -> Vec<PathBuf> {
    let mut places =
        if row.path.contains('*') { files_matching(folder, &row.path) } else { vec![folder.join(&row.path)] };
    // As in a shell, a star does not stand for a hidden name.
    let is_hidden = |part: std::path::Component<'_>| {
        let name = part.as_os_str().to_string_lossy();
        name.starts_with('.') && !row.path.split('/').any(|written| written == name)
    };
    places.retain(|path| !path.strip_prefix(folder).is_ok_and(|inside| inside.components().any(is_hidden)));
    if row.is_reversed {
        places.sort_by_key(|path| (path.components().count(), std::cmp::Reverse(path.clone())));
    }
    places
}

impl Adapter {
    pub fn of(spec: &Spec, tables: &Tables, contract: &Contract<'_>) -> Result<Self, FileError> {
        let name = &contract.table.name;
        let own = spec.hooks.get_key_value(name).or_else(|| spec.hooks.get_key_value(ANY_HOST));
        let lender = contract.translated_hooks().map(|(lender, _)| lender.to_owned()).filter(|_| own.is_none());
        let lenders =
            lender.iter().chain(contract.facts(|facts| &facts.loads_hooks_of, None).into_iter().map(|row| &row.name));
        let (key, hooks) =
            own.or(lenders.filter_map(|lender| spec.hooks.get_key_value(lender)).next()).ok_or_else(|| {
                FileError::new(
                    &spec.file.path,
                    format!("the test file does not say where the hooks for {name} are"),
                    format!("add [adapter.{name}] or [adapter.{ANY_HOST}]"),
                )
            })?;
        let folder =
            real_folder(if let Hooks::Whole { project: Some(project), .. } = hooks { project } else { &spec.project })?;
        let installed =
            spec.installers.get(key).map(|installer| install(installer, tables, spec, &folder)).transpose()?;
        let in_the_copy = |path: PathBuf| installed.map_or(path.clone(), |own| own.project.in_the_copy(&path));
        let folder = in_the_copy(folder);
        let root = hostcontract_sandbox::repository::root_of(&folder).to_owned();
        let (loose, plugins, named_file) = Default::default();
        let (project_hooks, path) = (ProjectHooks::None, spec.file.path.clone());
        let mut adapter = Self {
            folder,
            root,
            project_hooks,
            loose,
            plugins,
            named_file,
            lender: None,
            is_whole: false,
            path,
            network: spec.with_network.contains(key),
            always_has_network: spec.network,
            copies: spec.copies.clone().unwrap_or_default(),
            home: None,
            installed: None,
            is_on_windows: spec.is_on_windows,
        };
        if let Some((installed, config)) = installed.zip(contract.table.config.as_ref()) {
            (adapter.home, adapter.installed) =
                (Some(Home::at(&installed.home, config)), Some(installed.project.clone()));
        }
        match hooks {
            Hooks::Command(command, timeout) => adapter.loose = Some(Loose::Command(command.clone(), *timeout)),
            Hooks::Config(file) => {
                let author = lender.as_ref().and_then(|lender| tables.contract(&Target::of_host(lender)).ok());
                adapter.place_config(
                    author.as_ref().unwrap_or(contract),
                    real_place(&in_the_copy(real_place(file).unwrap_or(spec.project.join(file))))?,
                );
                (adapter.path, adapter.lender) = (file.clone(), lender);
            }
            Hooks::Whole { project, plugins } => {
                adapter.project_hooks = if project.is_some() { ProjectHooks::All } else { ProjectHooks::None };
                adapter.is_whole = true;
                for plugin in plugins
                    .iter()
                    .map(|folder| real_folder(folder).map(in_the_copy))
                    .collect::<Result<Vec<_>, _>>()?
                    .iter()
                    .flat_map(|folder| Plugin::all_in(contract, folder))
                {
                    if !adapter.plugins.contains(&plugin) {
                        adapter.plugins.push(plugin);
                    }
                }
            }
        }
        if let Some(home) = contract
            .table
            .config
            .as_ref()
            .filter(|_| spec.has_users_set_up)
            .and_then(Home::of_the_user)
            .map(|home| home.with_hidden_files(tables))
        {
            adapter.plugins = InstalledPlugins::of(contract, &home, &adapter).running;
            adapter.home = Some(home);
        }
        Ok(adapter)
    }

    /// `path` in the real project, if it lies in the copy that an installer has left.
    pub fn original(&self, path: &Path) -> PathBuf {
        self.installed.as_ref().map_or(path.to_owned(), |installed| installed.original(path))
    }

    /// `file` as it is shown to the user, who does not know the folders that an installer has worked in.
    pub fn as_the_user_knows(&self, file: &Path) -> PathBuf {
        let home = self.home.as_ref().filter(|_| self.installed.is_some());
        let in_the_home = home.and_then(|home| file.strip_prefix(&home.folder).ok());
        in_the_home.map_or_else(|| shown(&self.original(file)), |inside| Path::new("~").join(inside))
    }

    pub fn has_network(&self, case: &Case) -> bool {
        self.always_has_network || case.network.unwrap_or(self.network)
    }

    fn place_config(&mut self, contract: &Contract<'_>, file: PathBuf) {
        if self.project_files(contract).iter().any(|(path, _)| *path == file) {
            self.project_hooks = ProjectHooks::Only(file);
        } else if let Some(plugin) = Self::plugin_of(contract, &file) {
            (self.plugins, self.named_file) = (vec![plugin], Some(shown(&file)));
        } else {
            self.loose = Some(Loose::File(file));
        }
    }

    /// The plugin whose manifest or hooks file that is.
    pub(crate) fn plugin_of(contract: &Contract<'_>, file: &Path) -> Option<Plugin> {
        // A project's file may have the name that a plugin's has.
        let is_a_projects = Self::own_file_rows(contract).iter().any(|row| {
            row.path.split_once("/*").is_some_and(|(folder, _)| file.ancestors().any(|above| above.ends_with(folder)))
        });
        let default =
            contract.table.config.as_ref().filter(|_| !is_a_projects).map(|_| Path::new(contract.plugin_file()))?;
        let mut plugins = file.ancestors().skip(1).take(4).map(|folder| Plugin::at(contract, folder));
        plugins.find(|plugin| {
            let inside = file.strip_prefix(&plugin.folder).unwrap_or(file);
            let is_named = |manifest: &PathBuf| {
                let names_it = |text: String| text.contains(&format!("{}\"", inside.display()));
                manifest == file
                    || inside.parent() == default.parent()
                    || hostcontract_base::text_file::read_text(manifest).is_ok_and(names_it)
            };
            let mut usual = contract.fact(|facts| &facts.plugin_files).into_iter().flatten();
            inside == default
                || plugin.manifest.is_some() && usual.any(|name| inside == Path::new(name))
                || plugin.manifest.as_ref().is_some_and(is_named)
        })
    }

    /// The folder of the project in which the host would read `file`.
    pub(crate) fn project_of<'p>(contract: &Contract<'_>, file: &'p Path) -> Option<&'p Path> {
        let is_a_match = |folder: &Path, pattern: &String| {
            file.strip_prefix(folder)
                .is_ok_and(|inside| glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_path(inside)))
        };
        let names: Vec<String> = Self::own_file_rows(contract)
            .into_iter()
            .map(|row| row.path)
            .chain(contract.fact(|facts| &facts.skill_file).cloned())
            .chain(contract.fact(|facts| &facts.command_file).cloned())
            .chain(contract.fact(|facts| &facts.agent_file).cloned())
            .chain(contract.fact(|facts| &facts.function_files).cloned().unwrap_or_default())
            .chain(contract.fact(|facts| &facts.function_settings).into_iter().flat_map(|own| own.files.clone()))
            .collect();
        file.ancestors().find(|folder| names.iter().any(|name| is_a_match(folder, name)))
    }

    /// The folders in which the host looks for a file, the ones that count last.
    pub fn folders(&self, which: Folders) -> Vec<&Path> {
        let mut all: Vec<&Path> = self.folder.ancestors().take_while(|folder| folder.starts_with(&self.root)).collect();
        all.retain(|folder| {
            if which == Folders::Root {
                return *folder == self.root;
            }
            *folder == self.folder
                || which == Folders::RootToStart
                || which == Folders::RootAndStart && *folder == self.root
        });
        all.reverse();
        all
    }

    /// The files of a project that the host reads hooks from.
    pub fn file_rows(contract: &Contract<'_>) -> Vec<ConfigFile> {
        contract.facts(|facts| &facts.file, None).into_iter().map(|row| row.value.clone()).collect()
    }

    /// Those of them that are not another host's.
    pub fn own_file_rows(contract: &Contract<'_>) -> Vec<ConfigFile> {
        let borrowed = contract.facts(|facts| &facts.loads_hooks_of, None);
        Self::file_rows(contract)
            .into_iter()
            .filter(|row| !borrowed.iter().any(|lender| lender.value.files.contains(&row.path)))
            .collect()
    }

    /// Each place in the project that the host reads hooks from, whether or not a file is there.
    pub fn project_files(&self, contract: &Contract<'_>) -> Vec<(PathBuf, ConfigFile)> {
        Self::file_rows(contract)
            .iter()
            .flat_map(|row| {
                self.folders(row.folders)
                    .into_iter()
                    .flat_map(|folder| places_of(folder, row))
                    .map(|path| (path, row.clone()))
            })
            .collect()
    }
}
