//! What the supervisor is told of a session in the copy of a user's project, and what it says once the host is up.

use crate::observation::Listing;
use hostcontract_cases::{Action, ModelVerdict, ResultCheck, Trigger};
use hostcontract_predict::config::Plugin;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What a session in a project is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A user's case.
    #[default]
    Case,
    /// With hooks switched off, a harmless command shows that the stub, and no shell, gets commands.
    ProofOfTheStub,
    /// Its only hooks are those of a batch of replies, which is judged by the model's requests.
    Replies,
}

/// Its paths are those that the host sees.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProjectSession {
    pub purpose: Purpose,
    /// Where the host starts.
    pub folder: PathBuf,
    /// The root of that folder's repository.
    pub root: PathBuf,
    /// Whether the host reads the project's own settings.
    pub loads_project: bool,
    /// The permission mode, in place of the one that the settings give.
    pub mode: Option<String>,
    /// Hooks that the host gets as the user's own, in a file of this name.
    pub user_config: Option<(String, Vec<u8>)>,
    /// Each lies in a folder of the run's own, for the host to install it from.
    pub plugins: Vec<Plugin>,
    /// The folder with what earlier cases have had installed. `None` if no other case is to use this one's.
    pub earlier_installs: Option<PathBuf>,
    /// Whether the home has plugins already.
    pub has_installed_plugins: bool,
    /// Whether a plugin has hooks that are functions.
    pub has_functions: bool,
    /// The modules of those functions, each with what reports are to call it.
    pub modules: Vec<(PathBuf, String)>,
    /// The packages that the settings have the host fetch.
    pub fetched_packages: Vec<String>,
    /// Those of the first case, which the host is set up for.
    pub steps: Vec<ProjectStep>,
    /// What the case adds to the host's environment.
    pub variables: Vec<(String, String)>,
    /// The servers for which a stub has to be added, each with its tools.
    pub added_servers: Vec<(String, Vec<String>)>,
    /// Whether the case or a hook may call an MCP server. Otherwise the host is kept from starting any.
    pub needs_servers: bool,
    /// Whether commands really run. Otherwise a stub gets them.
    pub has_real_shell: bool,
    /// Whether no hook is expected to run, as where the project switches all off.
    pub has_no_hooks: bool,
    /// Whether a hook may answer a request for permission, though the host does not list it.
    pub may_hook_requests: bool,
    /// The field of a payload that holds a tool's input.
    pub input_field: String,
    /// The key of that input that holds a shell's command.
    pub command_key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProjectStep {
    pub trigger: Trigger,
    pub model_verdict: Option<ModelVerdict>,
    /// The files to read afterwards, by the case's name for each.
    pub files: Vec<(String, PathBuf)>,
    pub result_check: Option<ResultCheck>,
}

/// The steps that a host is to take next.
#[derive(Debug, Serialize, Deserialize)]
pub enum CaseSteps {
    /// Those of a case, in a session of its own.
    New(Vec<ProjectStep>),
    /// More in the session of the last ones.
    Further(Vec<ProjectStep>),
}

impl ProjectSession {
    /// The name of the command that is typed to have a prompt expanded.
    pub const COMMAND: &str = "expand-this";

    /// Whether `trigger` may have the user's own text sent to the host's shell.
    pub(crate) fn sends_a_command(trigger: &Trigger) -> bool {
        trigger.action.command().is_some()
            || trigger.details.folder.is_some()
            || matches!(trigger.action.call(), Action::Tool { .. })
    }

    pub fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.steps.iter().map(|step| &step.trigger)
    }

    pub(crate) fn is_a_proof(&self) -> bool {
        self.purpose == Purpose::ProofOfTheStub
    }

    pub(crate) fn seeks_permission(&self) -> bool {
        self.triggers().any(|trigger| matches!(trigger.action, Action::Permission(_)))
    }
}

/// How a host stands once it has loaded a project.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Opening {
    pub listing: Listing,
    pub doubts: Vec<Doubt>,
    /// Whether the host's own settings show that the stub gets commands, as it does on every verified build.
    pub is_stub_certain: bool,
    /// Whether the settings ask for a sandbox of the host's own around commands. It may still be unable to start.
    pub has_own_sandbox: bool,
    /// Whether its settings take the shell away from the model.
    pub has_no_shell: bool,
    /// Whether a new session in this process is the same as one in a new process, if no file has changed.
    pub can_renew: bool,
    /// Whether the transcript of such a session shows that it is not the first.
    pub marks_renewals: bool,
    /// Whether the host may run hooks before its first prompt.
    pub runs_hooks_at_once: bool,
}

/// A setting of the project's that a test cannot let take its course.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doubt {
    pub about: Doubted,
    /// As a clause about the host.
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubted {
    /// Every command that reaches the shell.
    Commands,
    /// Those that do more than look around.
    CommandsInASandbox,
    /// The same, unless the stub could write, which shows that it ran outside that sandbox.
    CommandsInAReadOnlySandbox,
    /// A command, or a call that a hook has rewritten, that seems to reach beyond the project or into these folders of it.
    CallsThatReachOut(Vec<String>),
    /// Every edit.
    Edits,
    /// An edit that fails.
    FailedEdits,
    /// A call about which the host has asked by itself.
    Questions,
}
