//! What the supervisor is told of a session in the copy of a user's project.

use crate::adapter::{Action, ModelVerdict, Plugin, Trigger};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Its paths are those that the host sees.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::live) struct ProjectSession {
    /// Where the host starts.
    pub folder: PathBuf,
    /// The root of that folder's repository.
    pub root: PathBuf,
    /// Whether the host reads the project's own settings.
    pub loads_project: bool,
    /// Hooks that the host gets as the user's own, in a file of this name.
    pub user_config: Option<(String, Vec<u8>)>,
    /// Each lies in a folder of the run's own, for the host to install it from.
    pub plugins: Vec<Plugin>,
    pub steps: Vec<ProjectStep>,
    /// What the case adds to the host's environment.
    pub variables: Vec<(String, String)>,
    /// The servers for which a stub has to be added, each with its tools.
    pub added_servers: Vec<(String, Vec<String>)>,
    /// Whether hooks are switched off, to see what the host does by itself.
    pub is_control: bool,
    /// Whether its only hooks are those of a batch of replies, which is judged by the model's requests.
    pub is_a_batch: bool,
    /// Whether no hook is expected to run, as where the project switches all off.
    pub has_no_hooks: bool,
    /// The field of a payload that holds a tool's input.
    pub input_field: String,
    /// The key of that input that holds a shell's command.
    pub command_key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::live) struct ProjectStep {
    pub trigger: Trigger,
    pub model_verdict: Option<ModelVerdict>,
    /// The files to read afterwards, by the case's name for each.
    pub files: Vec<(String, PathBuf)>,
}

impl ProjectSession {
    /// The name of the command that is typed to have a prompt expanded.
    pub const COMMAND: &str = "expand-this";

    /// Whether `trigger` may have the user's own text sent to the host's shell.
    pub fn sends_a_command(trigger: &Trigger) -> bool {
        trigger.action.command().is_some()
            || trigger.details.folder.is_some()
            || matches!(trigger.action.call(), Action::Tool { .. })
    }

    pub fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.steps.iter().map(|step| &step.trigger)
    }

    pub fn seeks_permission(&self) -> bool {
        self.triggers().any(|trigger| matches!(trigger.action, Action::Permission(_)))
    }
}
