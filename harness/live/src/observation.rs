//! What a real host did with a case.

use hostcontract_cases::StepOutput;
use hostcontract_predict::config::Loaded;
use hostcontract_predict::simulated_host::{By, Context, Reply};
use hostcontract_sandbox::Refusal;
use hostcontract_tables::{Effect, HandlerKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use std::time::SystemTime;

/// Why a case has no observation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum NotObserved {
    /// A real session cannot bring it about, or not safely. The words follow "because".
    Obstacle(String),
    /// The host was started, and did not get through the session. The words follow its name.
    HostFailed(String),
}

/// What a real host did with one case.
#[derive(Debug, Clone)]
pub struct Observation {
    pub listing: Listing,
    /// One for each step.
    pub steps: Vec<Seen>,
    /// What the sandbox refused the processes that the host started.
    pub refusals: Vec<Refusal>,
    /// The configs as the case's `files` and `setup` have left them, if it has any.
    pub loaded: Option<Loaded>,
    /// Whether the settings ask for a sandbox of the host's own around commands.
    pub has_own_sandbox: bool,
}

/// What a host says that it has loaded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    /// `None` if it cannot be asked.
    pub hooks: Option<Vec<ListedHook>>,
    /// What it would not load, each as a clause about the host.
    pub errors: Vec<String>,
    /// Its refusals to install a plugin, in the same form.
    pub refusals: Vec<String>,
    /// The kinds of hooks, if it reports on all of one kind before the next. An administrator's then
    /// come before all others, and those of skills and agents last in their kind.
    pub order_of_reports: Vec<HandlerKind>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListedHook {
    pub event: String,
    /// Not every host tells these two.
    pub command: Option<String>,
    pub file: Option<PathBuf>,
    /// Whether the host would skip it, had the test not trusted it for the user.
    pub is_untrusted: bool,
    /// Whether the user has switched this one hook off.
    pub is_switched_off: bool,
}

/// What a real host did in one step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seen {
    pub effect: Effect,
    /// What showed that, as a clause about the host.
    pub sign: String,
    pub by: Option<By>,
    /// Whether it put a question of its own to the user, which was answered with yes.
    pub asked: bool,
    /// Whether a hook has asked the model for its decision.
    pub has_asked_the_model: bool,
    /// How much of what hooks added reached the model.
    pub context: Context,
    /// In the order in which they started.
    pub hooks: Vec<HookReport>,
    /// What the host has logged about the plugins' functions. What it says of loading them stands in every step.
    pub functions: Vec<FunctionReport>,
    /// Whether the host reports on hooks at all. In a terminal it does not.
    pub has_reports: bool,
    /// What a hook of our own got during the step, each with whether it only led up to the action.
    pub payloads: Vec<(Value, bool)>,
    pub output: StepOutput,
    /// Only from a host that does not tell which texts its hooks gave.
    pub shown: Option<Shown>,
    /// Whether the effect is unknown only because the tool may have run and failed.
    pub may_have_failed: bool,
    /// Whether the action's file lies outside the project, where the sandbox keeps its content from the hooks.
    pub hides_its_file: bool,
    /// The folders that the action's path lies in either here or in a real session, but not in both.
    pub misleading_folders: Vec<String>,
}

/// What a host tells of one run of one of the user's hooks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookReport {
    pub event: String,
    /// `None` where the host does not say which hook it was.
    pub command: Option<String>,
    /// `None` if it has not ended.
    pub reply: Option<Reply>,
    /// Whether that reply has what the hook printed, and not only the host's words about it.
    pub has_output: bool,
    /// Whether the host took it for an objection.
    pub objects: bool,
    /// What the host found wrong with its reply.
    pub complaint: Option<String>,
    /// Whether it only led up to the action.
    pub is_lead_up: bool,
    pub started: SystemTime,
    pub ended: SystemTime,
}

/// One line of a host's log about the functions of a plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionReport {
    /// Its plugin, module or package, as [`Handler::function_owner`] has it. Empty where the host does not say.
    ///
    /// [`Handler::function_owner`]: hostcontract_predict::config::Handler::function_owner
    pub owner: String,
    /// Empty for a report on the whole module.
    pub event: String,
    pub what: FunctionOutcome,
    /// Whether it only led up to the action.
    #[serde(default)]
    pub is_lead_up: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionOutcome {
    /// With the events that it has functions for.
    Loaded(Vec<String>),
    NotLoaded(String),
    /// The host has read the module, and has not asked it for its functions.
    Ignored,
    Started,
    /// It was called, and has ended in whichever way.
    Ran,
    /// It has given an answer of its own, and has not passed the event on.
    Answered,
    /// It has thrown, timed out or answered in a wrong form, and the host has gone on without it.
    Skipped(String),
    /// It has failed, and its handler of errors has answered for it.
    Caught(String),
    /// A function has kept the call from its tool.
    KeptTheCall,
    /// A function has given the shell another command than the tool got.
    ChangedTheCall,
    /// With the name of the error, and its message.
    Threw(String, String),
    /// What it has returned, and the members of its last argument that it has changed.
    Gave {
        returned: Value,
        changed: Value,
    },
    /// Its request to this address has failed.
    Unreached(String),
}

/// What the user and the model had before them after a step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shown {
    pub screen: String,
    pub request: String,
    /// The model's request before the step.
    pub earlier_request: String,
    /// The system prompt, which is written anew for each request. It is empty if the step has led to none.
    pub system_prompt: String,
}

impl Shown {
    /// How often the step has put `text` into the model's request.
    pub fn times_added(&self, text: &str) -> usize {
        // A host that quotes a reason in a sentence of its own may drop the full stop.
        let words = text.trim().trim_end_matches('.');
        let times = |text: &str| text.matches(words).count();
        times(&self.request).saturating_sub(times(&self.earlier_request)).max(times(&self.system_prompt))
    }

    /// A screen breaks lines where it likes.
    pub fn times_on_screen(&self, text: &str) -> usize {
        let squashed = |text: &str| text.split_whitespace().collect::<String>();
        squashed(&self.screen).matches(&squashed(text)).count()
    }
}
