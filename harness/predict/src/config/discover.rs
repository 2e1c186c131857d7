//! Finds the projects and plugins in a repository, and the hosts that each is made for.

use super::adapter::{Adapter, places_of};
use super::document::{Document, shown};
use super::functions::{is_its_package, project_files_in};
use super::plugin::{Plugin, marketplace};
use hostcontract_cases::{Hooks, Spec};
use hostcontract_tables::choices::WithoutManifest;
use hostcontract_tables::{Contract, Tables, Target};
use std::path::{Path, PathBuf};

/// Other people's code, and configs that are wrong on purpose.
const LEFT_OUT: [&str; 5] = ["node_modules", "vendor", "fixtures", "__fixtures__", "testdata"];
/// A folder with one of these is another repository, a build cache or a virtual environment.
const MARKS_OF_OTHERS: [&str; 3] = [".git", "CACHEDIR.TAG", "pyvenv.cfg"];
const DEPTH: usize = 6;

/// One project or plugin, for one target.
#[derive(Debug, Clone)]
pub struct Found {
    pub target: Target,
    pub folder: PathBuf,
    pub is_a_plugin: bool,
}

impl Found {
    /// A spec with no cases. A plugin is tried in the repository at `root`.
    pub fn spec(&self, root: &Path) -> Spec {
        let folder = self.folder.clone();
        let hooks = if self.is_a_plugin {
            Hooks::Whole { project: None, plugins: vec![folder] }
        } else {
            Hooks::Whole { project: Some(folder), plugins: Vec::new() }
        };
        Spec::of_hooks(hooks, root.to_owned(), vec![self.target.clone()], shown(&self.folder))
    }
}

/// The folders in which a project or a plugin may start.
pub(crate) fn folders_in(root: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || entry.file_type().is_dir()
                && !name.starts_with('.')
                && !LEFT_OUT.contains(&&*name)
                && !MARKS_OF_OTHERS.iter().any(|mark| entry.path().join(mark).exists())
    };
    walkdir::WalkDir::new(root)
        .max_depth(DEPTH)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .collect()
}

fn is_a_project(contract: &Contract<'_>, folder: &Path, is_named: bool) -> bool {
    let patterns = [
        contract.fact(|facts| &facts.skill_file),
        contract.fact(|facts| &facts.command_file),
        contract.fact(|facts| &facts.agent_file),
        contract.fact(|facts| &facts.prefix_rules),
    ];
    let mut starts = patterns.into_iter().flatten().filter_map(|pattern| pattern.split("/*").next());
    let rows = if is_named { Adapter::file_rows(contract) } else { Adapter::own_file_rows(contract) };
    rows.iter().flat_map(|row| places_of(folder, row)).any(|path| path.is_file())
        || starts.any(|start| folder.join(start).is_dir())
        || !project_files_in(contract, folder).is_empty()
}

/// `root` has no links in its path. With no `targets`, each host that has a file or a manifest of its own is taken, at
/// its newest verified build.
pub fn discover(tables: &Tables, root: &Path, targets: &[Target]) -> Vec<Found> {
    let (is_named, every_host) =
        (!targets.is_empty(), Vec::from_iter(tables.iter().map(|table| Target::of_host(table.name()))));
    let targets = if is_named { targets } else { &every_host };
    let (folders, mut all) = (folders_in(root), Vec::new());
    for target in targets {
        let hosts = || tables.iter().filter(|table| !table.is_opt_in || table.name == target.host);
        let manifests =
            || hosts().flat_map(|table| &table.hook_claims.facts.plugin_manifest).flat_map(|row| &row.value);
        let Some(contract) = tables.contract(target).ok().filter(|contract| contract.table.config.is_some()) else {
            continue;
        };
        let found =
            |folder: &PathBuf, is_a_plugin| Found { target: target.clone(), folder: folder.clone(), is_a_plugin };
        all.extend(
            folders
                .iter()
                .filter(|folder| is_a_project(&contract, folder, is_named))
                .map(|folder| found(folder, false)),
        );

        let listed = folders
            .iter()
            .filter_map(|folder| marketplace(&contract, folder))
            .flat_map(|(.., listed)| listed)
            .flatten()
            .filter(|folder| folder.starts_with(root));
        let has_a_manifest = |folder: &Path| manifests().any(|name| folder.join(name).is_file());
        let candidates: indexmap::IndexSet<PathBuf> = folders
            .iter()
            .filter(|folder| *folder == root || has_a_manifest(folder) || is_its_package(&contract, folder))
            .cloned()
            .chain(listed)
            .collect();
        // A manifest at the very top may be meant for any host, so there the names of the events tell.
        let is_for_another_host = |folder: &Path| {
            let names =
                tables.iter().flat_map(|table| &table.hook_claims.facts.plugin_manifest).flat_map(|row| &row.value);
            let has_an_event = || {
                let root = Document::read(&folder.join(contract.plugin_file())).map(|own| own.root).unwrap_or_default();
                let events = contract.table.config.as_ref().map(|config| &root[&config.keys.events]);
                contract.events().any(|event| events.is_some_and(|events| events.get(event).is_some()))
            };
            names.filter(|name| folder.join(name).is_file()).any(|name| name.contains('/') || !has_an_event())
        };
        let is_for_this_host = |folder: &&PathBuf| {
            let plugin = Plugin::at(&contract, folder);
            let is_bare = contract.chooses(|facts| &facts.without_manifest, WithoutManifest::Loaded)
                && !has_a_manifest(folder)
                && (is_named || !is_for_another_host(folder))
                && folder.join(contract.plugin_file()).is_file();
            // A host that was named gets every plugin that it can install, unless it has an edition of its own.
            let has_its_own = || {
                candidates
                    .iter()
                    .map(|other| Plugin::at(&contract, other))
                    .any(|other| other.name == plugin.name && other.is_made_for(&contract))
            };
            plugin.is_made_for(&contract) || is_bare || is_named && plugin.manifest.is_some() && !has_its_own()
        };
        all.extend(candidates.iter().filter(is_for_this_host).map(|folder| found(folder, true)));
    }
    all
}
