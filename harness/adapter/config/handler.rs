//! One hook, as a host has it installed.

use crate::table::Contract;
use std::path::PathBuf;
use std::time::Duration;

/// The time that a hook gets where neither its config nor the user gives one. The hosts' own defaults are minutes.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// One hook command, as a host has it installed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Handler {
    /// The shell command.
    pub command: String,
    /// How long it may take.
    pub timeout: Duration,
    /// The folder that its relative paths are in.
    pub project: PathBuf,
    /// Whether it runs in that folder, with the user's home and environment, and not in scratch ones.
    pub in_place: bool,
    /// The meaning of its event. Without it, the first event of whatever is tested.
    pub(crate) means: Option<String>,
    pub(crate) matcher: Option<String>,
    /// The entry as it is written, for the keys that change what a reply does.
    pub(crate) entry: serde_json::Value,
    /// If it is in another host's config, the meaning and name of each of that host's tools.
    pub(crate) borrowed_tools: Vec<(String, String)>,
    pub(crate) plugin: Option<PathBuf>,
}

impl Handler {
    /// A command that hears whatever is tested.
    pub fn new(command: impl Into<String>, project: impl Into<PathBuf>) -> Self {
        let (means, matcher, entry, borrowed_tools, plugin) = Default::default();
        Self {
            command: command.into(),
            timeout: DEFAULT_TIMEOUT,
            project: project.into(),
            in_place: false,
            means,
            matcher,
            entry,
            borrowed_tools,
            plugin,
        }
    }

    /// What the host whose config this is calls the tools among `subjects`.
    pub(crate) fn aliases_of(&self, contract: &Contract<'_>, subjects: &[String]) -> Vec<String> {
        let tools =
            contract.table.tools.iter().filter(|tool| subjects.iter().any(|subject| tool.name.matches(subject)));
        tools
            .flat_map(|tool| self.borrowed_tools.iter().filter(|(means, _)| *means == tool.means))
            .map(|(_, name)| name.clone())
            .collect()
    }
}
