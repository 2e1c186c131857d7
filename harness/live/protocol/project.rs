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
    pub user_config: Option<(String, String)>,
    /// Each lies in a folder of the run's own, for the host to install it from.
    pub plugins: Vec<Plugin>,
    pub trigger: Trigger,
    pub model_verdict: Option<ModelVerdict>,
    /// The name under which a stub of an MCP server has to be added.
    pub added_server: Option<String>,
    /// Whether hooks are switched off, to see what the host does by itself.
    pub is_control: bool,
    /// The field of a payload that holds a tool's input.
    pub input_field: String,
}

impl ProjectSession {
    /// Whether the user's own shell command is sent to the host.
    pub fn has_a_command(&self) -> bool {
        self.trigger.action.command().is_some()
    }

    pub fn seeks_permission(&self) -> bool {
        matches!(self.trigger.action, Action::Permission(_))
    }
}
