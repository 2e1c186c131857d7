//! `hostcontract.toml`: an adapter, its targets, and what is expected of it.

mod action;
mod action_row;
mod adapter;
mod assertions;
mod case;
mod case_row;
mod defaults;
mod protection;
mod short_or_table;
mod system;

pub use action::{Action, Details, Trigger};
pub use assertions::{Assertions, StepOutput};
pub use assertions::{Miss, Texts};

pub use adapter::{Hooks, Installation, Installer};
pub use case::{Case, CaseStep, ModelVerdict, Preparation, ResultCheck, WorkspaceKind};
pub use protection::Protection;
pub use system::System;

use adapter::AdapterRow;
use case_row::CaseRow;
use hostcontract_base::FileError;
use hostcontract_base::toml_file::{Mistake, TomlFile, blame};
use hostcontract_tables::{Tables, Target};
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// The key of `[adapter]` for the hosts that have none of their own.
pub const ANY_HOST: &str = "default";
/// In the texts of a case, it stands for the folder that the host starts in.
pub const PROJECT: &str = "{project}";

/// A test file. It names the hosts to test on, where your hooks are, and the test cases.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[schemars(title = "hostcontract.toml")]
#[serde(deny_unknown_fields)]
struct SpecFile {
    /// The version of the file format. Write `1`.
    #[serde(rename = "format")]
    #[schemars(range(min = 1, max = 1))]
    _format: u32,
    /// The hosts to test on. Write each as `HOST` or `HOST@VERSION`.
    targets: Vec<String>,
    /// The operating systems on which your hooks must work.
    #[serde(default)]
    systems: Vec<System>,
    /// If `true`, hooks run in your real project folder with your home and environment, as with `--in-place`.
    #[serde(default)]
    in_place: bool,
    /// Where your hooks are. Write `[adapter.HOST]` for one host, or `[adapter.default]` for all the others.
    adapter: IndexMap<String, AdapterRow>,
    /// The payload fields that your hooks read, by event, as in `"tool.after" = ["tool_response"]`. A target fails if
    /// it does not send one of them.
    #[serde(default)]
    uses: IndexMap<String, Vec<String>>,
    /// Values for every case that does not set its own.
    #[serde(default)]
    defaults: defaults::Defaults,
    /// The test cases.
    #[serde(default)]
    case: Vec<CaseRow>,
    /// What your guards must prevent, such as reading `.env`. Each is tested with all the routes of `hostcontract gaps`.
    #[serde(default)]
    protect: Vec<protection::ProtectionRow>,
    /// A folder with newer or additional data about the hosts, relative to this file. It works as `--tables` does, for every command.
    #[serde(rename = "tables")]
    _tables: Option<PathBuf>,
}

/// An adapter, its targets and its cases.
#[derive(Debug, Clone)]
pub struct Spec {
    pub file: TomlFile,
    pub project: PathBuf,
    pub targets: Vec<Target>,
    /// The systems that the hooks have to work on.
    pub systems: Vec<System>,
    /// Whether the hooks are started as on Windows, where that is through PowerShell.
    pub is_on_windows: bool,
    /// Whether the user's own settings and installed plugins count, and the managed ones.
    pub has_users_set_up: bool,
    /// By the keys of `hooks`.
    pub installers: IndexMap<String, Installer>,
    pub in_place: bool,
    /// Whether every hook may reach the network, whatever its adapter and its case say.
    pub network: bool,
    /// The permission mode of the cases that a check-up makes up.
    pub mode: Option<String>,
    pub hooks: IndexMap<String, Hooks>,
    /// The keys of `hooks` whose adapters ask for the network.
    pub with_network: Vec<String>,
    /// The copies of the project, if several runs are to share them.
    pub copies: Option<hostcontract_sandbox::copy::Copies>,
    /// Payload fields, by the meaning or name of their event.
    pub uses: IndexMap<String, Vec<String>>,
    pub cases: Vec<Case>,
    pub protections: Vec<Protection>,
    /// New texts of the project's files, under which its protections are tried.
    pub changed_files: IndexMap<String, String>,
    /// The answer under `[defaults]` to a hook that asks the model, which the routes of `gaps` get too.
    pub model_says: Option<ModelVerdict>,
    /// The variables under `[defaults]`, which hooks also need on the routes of `gaps`.
    pub usual_variables: IndexMap<String, String>,
    /// Whether a target on which no case starts a hook counts as not checked.
    pub needs_a_hook: bool,
}

impl Spec {
    /// One without cases, for `hooks` in `project`. Findings about it point at `path`.
    pub fn of_hooks(hooks: Hooks, project: PathBuf, targets: Vec<Target>, path: PathBuf) -> Self {
        let (uses, cases, in_place, network, with_network, copies, needs_a_hook) = Default::default();
        Self {
            file: TomlFile { path, text: "".into() },
            project,
            targets,
            systems: Vec::new(),
            is_on_windows: false,
            has_users_set_up: false,
            installers: IndexMap::new(),
            in_place,
            network,
            mode: None,
            with_network,
            copies,
            hooks: [(ANY_HOST.to_owned(), hooks)].into(),
            uses,
            cases,
            protections: Vec::new(),
            changed_files: IndexMap::new(),
            model_says: None,
            usual_variables: IndexMap::new(),
            needs_a_hook,
        }
    }

    /// A single config may be a plugin's too.
    pub fn may_have_plugins(&self) -> bool {
        self.hooks.values().any(|hooks| match hooks {
            Hooks::Command(..) => false,
            Hooks::Config(_) => true,
            Hooks::Whole { plugins, .. } => !plugins.is_empty(),
        })
    }

    /// The same, with copies of the project that all its clones share.
    pub fn sharing_copies(&self) -> Self {
        Self { copies: Some(self.copies.clone().unwrap_or_default()), ..self.clone() }
    }

    /// Keeps the cases that have one of `texts` in their name.
    pub fn keep_cases(&mut self, texts: &[String]) -> Result<(), FileError> {
        let names =
            self.cases.iter().map(|case| case.name.clone()).chain(self.protections.iter().map(Protection::name));
        let names = hostcontract_base::text::quoted_list(
            names.map(|name| hostcontract_base::text::clip(&name, 60).into_owned()),
        );
        let is_wanted = |name: &str| texts.iter().any(|text| name.to_lowercase().contains(&text.to_lowercase()));
        self.cases.retain(|case| is_wanted(&case.name));
        self.protections.retain(|protection| is_wanted(&protection.name()));
        (self.uses, self.needs_a_hook) = Default::default();
        if !self.cases.is_empty() || !self.protections.is_empty() {
            return Ok(());
        }
        Err(FileError::new(
            &self.file.path,
            format!("no case has {} in its name", hostcontract_base::text::quoted_list(texts)),
            format!("the cases are {names}"),
        ))
    }

    /// The folder under the file's key `tables`. It is needed to read the rest, which reports any mistake in the file.
    pub fn tables_folder(path: &Path) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct OnlyTables {
            tables: PathBuf,
        }
        let file = TomlFile::read(path).ok().filter(|file| file.text.contains("tables"))?;
        Some(path.parent()?.join(file.parse::<OnlyTables>().ok()?.tables))
    }

    /// The JSON Schema of `hostcontract.toml`.
    pub fn file_schema() -> serde_json::Value {
        schemars::schema_for!(SpecFile).to_value()
    }

    pub fn cases_for(&self, target: &Target) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.hosts.as_ref().is_none_or(|hosts| hosts.contains(&target.host)))
    }

    /// Reads a `hostcontract.toml`. Its paths and commands are relative to its folder.
    pub fn read(tables: &Tables, path: &Path) -> Result<Self, FileError> {
        // A carriage return would stay in a string of several lines, and so get into scripts and files.
        let file = TomlFile::read(path)?;
        let project =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        Self::compile(tables, file.parse()?, file.clone(), project).map_err(|mistake| blame(&[file], mistake))
    }

    /// The same from the keys of such a file, whose paths are relative to `project`. Messages call it `name`.
    pub fn of_keys(tables: &Tables, keys: serde_json::Value, name: &str, project: PathBuf) -> Result<Self, FileError> {
        let file = TomlFile { path: name.into(), text: "".into() };
        let written = serde_json::from_value(keys).map_err(|cause| Mistake::of_value(&[name], &cause));
        written
            .and_then(|written| Self::compile(tables, written, file, project))
            .map_err(|mistake| FileError::new(Path::new(name), mistake.message, mistake.help))
    }

    fn compile(tables: &Tables, written: SpecFile, file: TomlFile, project: PathBuf) -> Result<Self, Mistake> {
        let target = |(index, text): (usize, &String)| {
            let checked = text.parse().and_then(|target| tables.get(&target).map(|_| target));
            checked.map_err(|error| Mistake::new(&["targets", &index.to_string()], error.message, error.help))
        };
        let targets: Vec<Target> = written.targets.iter().enumerate().map(target).collect::<Result<_, _>>()?;
        let (mut hooks, mut installers) = (IndexMap::new(), IndexMap::<String, Installer>::new());
        let with_network =
            written.adapter.iter().filter(|(_, row)| row.network).map(|(host, _)| host.clone()).collect();
        for (host, row) in written.adapter {
            let known = || tables.iter().map(|table| table.name()).chain([ANY_HOST]);
            if !known().any(|name| name == host) {
                return Err(Mistake::unknown(&["adapter", &host], "host", &host, known()));
            }
            if let Some(command) = row.install.clone() {
                let same = installers.values().find(|other| other.command == command).cloned();
                installers.insert(host.clone(), same.unwrap_or_else(|| Installer::of(command)));
            }
            hooks.insert(host.clone(), row.into_hooks(&["adapter", &host], &file.path)?);
        }
        let cases = written.case.into_iter().enumerate().map(|(index, row)| {
            row.into_cases(&["case", &index.to_string()], (tables, &targets), (&written.defaults, &project))
        });
        let cases = cases.collect::<Result<Vec<_>, _>>()?.concat();
        let is_a_plugin = |hooks: &Hooks| matches!(hooks, Hooks::Whole { project: None, .. });
        let in_an_empty_one = cases.iter().filter(|case| case.preparation.workspace == WorkspaceKind::Empty);
        for case in in_an_empty_one {
            let hosts = targets.iter().map(|target| &target.host);
            let mut hosts = hosts.filter(|host| case.hosts.as_ref().is_none_or(|own| own.contains(host)));
            if hosts.any(|host| hooks.get(host).or(hooks.get(ANY_HOST)).is_some_and(|own| !is_a_plugin(own))) {
                return Err(Mistake::new(
                    &Vec::from_iter(case.steps[0].keys.iter().take(2).map(String::as_str)),
                    "this case has an empty workspace, so the project's own hooks would not be loaded",
                    "use `workspace = \"empty\"` only if `[adapter]` has `plugins` and no other source of hooks",
                ));
            }
        }
        let protections = written.protect.into_iter().enumerate();
        let protections = protections.map(|(index, row)| row.into_protection(&["protect", &index.to_string()]));
        let protections = protections.collect::<Result<_, _>>()?;
        if targets.is_empty() {
            return Err(Mistake::new(
                &["targets"],
                "`targets` is empty, so there is nothing to test",
                "list the hosts under `targets`",
            ));
        }
        Ok(Self {
            file,
            project,
            targets,
            systems: written.systems,
            is_on_windows: false,
            has_users_set_up: false,
            installers,
            in_place: written.in_place,
            network: false,
            mode: None,
            with_network,
            copies: None,
            hooks,
            uses: written.uses,
            cases,
            protections,
            changed_files: IndexMap::new(),
            model_says: written.defaults.model_says,
            usual_variables: written.defaults.env,
            needs_a_hook: true,
        })
    }
}
