//! One hook, as a host has it installed.

use super::plugin::Plugin;
use hostcontract_report::Finding;
use hostcontract_sandbox::copy::InstalledCopy;
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::HandlerRole;
use hostcontract_tables::{Contract, HandlerKind};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The time that a hook gets where neither its config nor its host's table gives one.
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(600);

/// When a hook in front matter is heard.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// Once this skill has been used.
    Skill(String),
    /// While a subagent of this type runs.
    Agent(String),
}

/// Whose settings a hook stands in, unless it is a plugin's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Project,
    User,
    Managed,
}

/// Why a hook does not run, or not as it is meant to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhyNot {
    SwitchedOff,
    NotTrusted,
    FileDropped,
    StalePlugin,
    ScriptGone,
    RegisteredTwice,
}

impl WhyNot {
    pub fn words(self) -> &'static str {
        match self {
            Self::SwitchedOff => "switched off",
            Self::NotTrusted => "not trusted",
            Self::FileDropped => "file dropped",
            Self::StalePlugin => "stale plugin",
            Self::ScriptGone => "script gone",
            Self::RegisteredTwice => "registered twice",
        }
    }
}

/// One hook, as a host has it installed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Handler {
    /// The shell command. It is empty for a handler of another type.
    pub command: String,
    /// How long it may take.
    pub timeout: Duration,
    /// The folder that its relative paths are in.
    pub project: PathBuf,
    pub kind: HandlerKind,
    /// The meaning of its event. Without it, the first event of whatever is tested.
    pub means: Option<Meaning>,
    /// The name that its config has for that event, which may choose a dialect.
    pub event: Option<String>,
    pub matcher: Option<String>,
    /// The entry as it is written.
    pub entry: Value,
    /// A key that the entry lacks, and without which the host fails to start it.
    pub missing_key: Option<String>,
    /// If it is in another host's config, the meaning and name of each of that host's tools.
    pub borrowed_tools: Vec<(String, String)>,
    pub plugin: Option<Plugin>,
    pub scope: Option<Scope>,
    /// The file and line of its entry.
    pub place: Option<(PathBuf, u64)>,
    /// Where in that file the entry is.
    pub pointer: String,
    pub origin: Origin,
    /// The home that `~` stands for, if that has any files.
    pub home: Option<PathBuf>,
    /// What an installer has left. A full path into the project means a file of this copy.
    pub installed: Option<InstalledCopy>,
    /// Whether it is started as on Windows, by PowerShell.
    pub is_in_powershell: bool,
}

impl Handler {
    /// Whether it belongs to a skill, and is on an event for which the host does not look at skills.
    pub(crate) fn is_missed_in_a_skill(&self, contract: &Contract<'_>) -> bool {
        let events = contract.fact(|facts| &facts.skills_miss).zip(self.event.as_ref());
        matches!(self.scope, Some(Scope::Skill(_))) && events.is_some_and(|(all, own)| all.contains(own))
    }

    /// Whether its entry tells the host not to wait for it on `event`.
    pub(crate) fn is_in_the_background(&self, contract: &Contract<'_>, event: &str) -> bool {
        let keys = [HandlerRole::Background, HandlerRole::Waking].map(|role| contract.handler_key(role, Some(event)));
        keys.into_iter().flatten().any(|key| self.entry[key] == true)
    }

    /// A command that hears whatever is tested.
    pub fn new(command: impl Into<String>, project: impl Into<PathBuf>) -> Self {
        let (kind, means, matcher, entry, borrowed_tools, plugin, scope, place, pointer) = Default::default();
        let (command, project, timeout) = (command.into(), project.into(), FALLBACK_TIMEOUT);
        Self {
            command,
            timeout,
            project,

            event: None,
            missing_key: None,
            origin: Origin::Project,
            home: None,
            installed: None,
            is_in_powershell: false,
            kind,
            means,
            matcher,
            entry,
            borrowed_tools,
            plugin,
            scope,
            place,
            pointer,
        }
    }

    /// What messages call it.
    pub fn label(&self) -> String {
        let text = match self.kind {
            HandlerKind::Command => self.command.clone(),
            HandlerKind::Function => self.fetched_package().map(str::to_owned).unwrap_or_else(|| {
                let file = self.place.as_ref().and_then(|(file, _)| file.file_name()).unwrap_or_default();
                let event = self.event.as_ref().filter(|event| *event != super::LOADING);
                format!("{}{}", event.map(|event| format!("{event} in ")).unwrap_or_default(), file.display())
            }),
            _ => hostcontract_base::text::join(
                self.entry.as_object().into_iter().flat_map(|entry| entry.values()).filter_map(Value::as_str),
                " ",
            ),
        };
        hostcontract_base::text::clip(&text, 80).into_owned()
    }

    /// The file that the host loads, if it is a function.
    pub fn module(&self) -> Option<&Path> {
        self.entry["module"].as_str().filter(|_| self.kind == HandlerKind::Function).map(Path::new)
    }

    /// The package that the host has to fetch, if this stands for its functions.
    pub fn fetched_package(&self) -> Option<&str> {
        self.entry["package"].as_str().filter(|_| self.kind == HandlerKind::Function)
    }

    /// What a real host's reports on this function call its module.
    pub fn function_owner(&self) -> Option<&str> {
        let mut names = ["plugin", "module", "package"].into_iter().filter_map(|key| self.entry[key].as_str());
        names.next().filter(|_| self.kind == HandlerKind::Function)
    }

    /// "the hook `...`", or "a hook" for one that a real host has not named.
    pub fn in_words(&self) -> String {
        Some(self.label())
            .filter(|label| !label.is_empty())
            .map_or("a hook".to_owned(), |label| format!("the hook `{label}`"))
    }

    /// `finding`, pointing at its entry if it has one.
    pub fn pointing(&self, finding: Finding) -> Finding {
        match &self.place {
            Some((path, line)) => Finding { path: path.clone(), ..finding.at(*line, 1) },
            None => finding,
        }
    }

    /// What the host whose config this is calls the tools among `subjects`.
    pub(crate) fn borrowed_names(&self, contract: &Contract<'_>, subjects: &[String]) -> Vec<String> {
        let tools =
            contract.table.tools.iter().filter(|tool| subjects.iter().any(|subject| tool.name.matches(subject)));
        let alike = tools.flat_map(|tool| self.borrowed_tools.iter().filter(|(means, _)| *means == tool.means));
        let listed = contract.facts(|facts| &facts.borrowed_alias, None).into_iter();
        let listed = listed.filter(|row| !self.borrowed_tools.is_empty() && subjects.contains(&row.name));
        alike.map(|(_, name)| name.clone()).chain(listed.flat_map(|row| row.value.clone())).collect()
    }
}

/// The time that a hook on `event` gets, if its entry asks for `stated`.
pub(crate) fn timeout_on(contract: &Contract<'_>, event: &str, stated: Option<Duration>) -> Duration {
    let usual = contract.fact_on(|facts| &facts.timeout, event).and_then(|seconds| seconds.duration());
    let shortest = contract.fact_on(|facts| &facts.shortest_timeout, event).and_then(|seconds| seconds.duration());
    let longest = contract.fact_on(|facts| &facts.longest_timeout, event).and_then(|seconds| seconds.duration());
    let stated = stated.map(|stated| stated.max(shortest.unwrap_or_default())).filter(|stated| !stated.is_zero());
    stated.or(usual).unwrap_or(FALLBACK_TIMEOUT).min(longest.unwrap_or(Duration::MAX))
}
