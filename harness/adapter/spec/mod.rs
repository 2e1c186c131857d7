//! `hostcontract.toml`: an adapter, its targets, and what is expected of it.

mod action;

pub use action::{Action, Trigger};

use crate::table::{Effect, Tables, Target};
use crate::text::{closest, quoted_list};
use crate::toml_file::{FileError, Mistake, TomlFile, blame};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The key of `[adapter]` for the hosts that have none of their own.
pub(crate) const ANY_HOST: &str = "default";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SpecFile {
    #[serde(rename = "format")]
    _format: u32,
    targets: Vec<String>,
    #[serde(default)]
    in_place: bool,
    adapter: IndexMap<String, AdapterRow>,
    #[serde(default)]
    uses: IndexMap<String, Vec<String>>,
    #[serde(default)]
    case: Vec<CaseRow>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct AdapterRow {
    command: Option<String>,
    timeout: Option<u32>,
    config: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseRow {
    name: Option<String>,
    shell: Option<String>,
    permission: Option<String>,
    after_shell: Option<String>,
    failed_shell: Option<String>,
    read: Option<String>,
    edit: Option<EditRow>,
    mcp: Option<McpRow>,
    prompt: Option<String>,
    #[serde(default)]
    stop: bool,
    #[serde(default)]
    subagent_start: bool,
    #[serde(default)]
    session_start: bool,
    #[serde(default)]
    compaction: bool,
    event: Option<String>,
    #[serde(default)]
    subagent: bool,
    hosts: Option<Vec<String>>,
    expect: Effect,
    #[serde(default)]
    known_failure: IndexMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct EditRow {
    path: String,
    #[serde(default)]
    content: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct McpRow {
    server: String,
    tool: String,
    #[serde(default)]
    input: serde_json::Map<String, Value>,
}

/// Where a host's hooks come from.
#[derive(Debug, Clone)]
pub(crate) enum Hooks {
    Command(String, Option<Duration>),
    Config(PathBuf),
}

#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub name: String,
    pub trigger: Trigger,
    /// The only hosts that it is for.
    pub hosts: Option<Vec<String>>,
    pub expect: Option<Effect>,
    /// Reasons, by host or by `HOST@VERSION`.
    pub known_failures: IndexMap<String, String>,
}

/// An adapter, its targets and its cases.
#[derive(Debug, Clone)]
pub struct Spec {
    pub(crate) file: TomlFile,
    pub(crate) project: PathBuf,
    pub(crate) targets: Vec<Target>,
    pub(crate) in_place: bool,
    pub(crate) hooks: IndexMap<String, Hooks>,
    /// Payload fields, by the meaning or name of their event.
    pub(crate) uses: IndexMap<String, Vec<String>>,
    pub(crate) cases: Vec<Case>,
}

impl CaseRow {
    fn into_case(self, keys: &[&str], targets: &[Target]) -> Result<Case, Mistake> {
        let actions = [
            self.shell.map(Action::Shell),
            self.permission.map(Action::Permission),
            self.after_shell.map(Action::AfterShell),
            self.failed_shell.map(Action::FailedShell),
            self.read.map(Action::Read),
            self.edit.map(|EditRow { path, content }| Action::Edit { path, content }),
            self.mcp.map(|McpRow { server, tool, input }| Action::Mcp { server, tool, input: input.into() }),
            self.prompt.map(Action::Prompt),
            self.stop.then_some(Action::Stop),
            self.subagent_start.then_some(Action::SubagentStart),
            self.session_start.then_some(Action::SessionStart),
            self.compaction.then_some(Action::Compaction),
            self.event.map(Action::Event),
        ];
        let wrong = |message, help| Mistake::new(keys, message, help);
        let [action] = <[Action; 1]>::try_from(actions.into_iter().flatten().collect::<Vec<_>>()).map_err(|_| {
            wrong(
                "a case has exactly one action",
                "give it one of shell, permission, after_shell, failed_shell, read, edit, mcp, prompt, stop, \
                 subagent_start, session_start, compaction and event",
            )
        })?;
        if self.expect == Effect::Unknown {
            return Err(wrong(
                "`expect` cannot be `unknown`, since an unknown result never passes",
                "expect what should happen, and list the target under known_failure",
            ));
        }
        if self.subagent && matches!(action, Action::Prompt(_) | Action::SessionStart) {
            return Err(wrong("a subagent has no prompts or session starts", "drop `subagent`"));
        }
        let names: Vec<String> = targets.iter().flat_map(|target| [target.host.clone(), target.to_string()]).collect();
        if let Some(unknown) = self.known_failure.keys().find(|name| !names.contains(name)) {
            return Err(Mistake::unknown(
                &[keys, &["known_failure"]].concat(),
                "target",
                unknown,
                names.iter().map(String::as_str),
            ));
        }
        let (hosts, at) = (|| targets.iter().map(|target| target.host.as_str()), [keys, &["hosts"]].concat());
        if let Some(unknown) = self.hosts.iter().flatten().find(|name| !hosts().any(|host| host == *name)) {
            let message = format!("`{unknown}` is not in `targets`, which has only {}", quoted_list(hosts()));
            let help = closest(unknown, hosts()).map(|near| format!("did you mean `{near}`?"));
            return Err(Mistake::new(
                &at,
                message,
                help.unwrap_or("add it to `targets`, or take it out of `hosts`".to_owned()),
            ));
        }
        if self.hosts.as_ref().is_some_and(Vec::is_empty) {
            return Err(Mistake::new(
                &at,
                "`hosts` is empty, so this case would never run",
                "name one, or drop `hosts`",
            ));
        }
        let trigger = Trigger { action, in_subagent: self.subagent };
        Ok(Case {
            name: self.name.unwrap_or_else(|| trigger.name()),
            trigger,
            hosts: self.hosts,
            expect: Some(self.expect),
            known_failures: self.known_failure,
        })
    }
}

impl Spec {
    /// Reads a `hostcontract.toml`. Its paths and commands are relative to its folder.
    pub fn read(tables: &Tables, path: &Path) -> Result<Self, FileError> {
        let file = TomlFile::read(path)?;
        let project =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        Self::compile(tables, file.parse()?, file.clone(), project).map_err(|mistake| blame(&[file], mistake))
    }

    fn compile(tables: &Tables, written: SpecFile, file: TomlFile, project: PathBuf) -> Result<Self, Mistake> {
        let target = |(index, text): (usize, &String)| {
            let checked = text.parse().and_then(|target| tables.get(&target).map(|_| target));
            checked.map_err(|error| Mistake::new(&["targets", &index.to_string()], error.message, error.help))
        };
        let targets: Vec<Target> = written.targets.iter().enumerate().map(target).collect::<Result<_, _>>()?;
        let mut hooks = IndexMap::new();
        for (host, row) in written.adapter {
            let known = || tables.iter().map(|table| table.name()).chain([ANY_HOST]);
            if !known().any(|name| name == host) {
                return Err(Mistake::unknown(&["adapter", &host], "host", &host, known()));
            }
            let source = match (row.command, row.config, row.timeout) {
                (Some(command), None, timeout) => {
                    Hooks::Command(command, timeout.map(|seconds| Duration::from_secs(seconds.into())))
                }
                (None, Some(config), None) => Hooks::Config(file.path.with_file_name("").join(config)),
                _ => {
                    return Err(Mistake::new(
                        &["adapter", &host],
                        "an adapter needs either `command` (with an optional `timeout`) or `config`",
                        "give one of the two",
                    ));
                }
            };
            hooks.insert(host, source);
        }
        let cases = written
            .case
            .into_iter()
            .enumerate()
            .map(|(index, row)| row.into_case(&["case", &index.to_string()], &targets));
        let cases: Vec<Case> = cases.collect::<Result<_, _>>()?;
        if targets.is_empty() || cases.is_empty() && written.uses.is_empty() {
            return Err(Mistake::new(
                &["targets"],
                "there is nothing to test",
                "list `targets`, and add a [[case]] or [uses]",
            ));
        }
        Ok(Self { file, project, targets, in_place: written.in_place, hooks, uses: written.uses, cases })
    }
}
