//! What the caller tells the supervisor, and what it hears back.

use super::ended::Ended;
use super::launch_options::Question;
use super::scenario::Scenario;
use crate::table::{Channel, Conditions};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// The throwaway folder of one run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Scratch(pub PathBuf);

impl Scratch {
    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub fn temp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub fn capture(&self) -> PathBuf {
        self.0.join("capture")
    }

    pub fn channel(&self, channel: Channel) -> PathBuf {
        self.capture().join(format!("{channel}.ndjson"))
    }

    /// A link to this program, so that captures do not show where it is installed.
    pub fn helper(&self) -> PathBuf {
        self.0.join("hostcontract")
    }

    pub fn requests(&self) -> PathBuf {
        self.0.join("requests")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr")
    }

    /// It is made when the moment has come to interrupt or kill the host.
    pub fn cue(&self) -> PathBuf {
        self.0.join("running")
    }

    /// It is made when the client, and no hook, settles a request for permission.
    pub fn question(&self) -> PathBuf {
        self.0.join("question")
    }

    /// What passed between the host and its MCP servers.
    pub fn traffic(&self) -> PathBuf {
        self.0.join("traffic")
    }

    /// The processes of the host that an orchestrator started.
    pub fn launches(&self) -> PathBuf {
        self.0.join("launches")
    }

    /// What the hook of one step of a scenario runs. It is empty outside that step's turn.
    pub fn step_hook(&self, turn: usize, step: usize) -> PathBuf {
        self.0.join(format!("hooks/{turn}-{step}"))
    }

    /// Adds a record to the run channel.
    pub fn note_run(&self, mut fact: Value) -> std::io::Result<()> {
        fact.as_object_mut().into_iter().for_each(|fact| fact.retain(|_, value| !value.is_null()));
        crate::capture::append_line(&self.channel(Channel::Run), fact.to_string().as_bytes())
    }

    pub fn records(&self, channel: Channel) -> Vec<Value> {
        let log = std::fs::read_to_string(self.channel(channel)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn watched_file(&self) -> PathBuf {
        self.workspace().join("watched.txt")
    }
}

/// What keeps the host from the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Isolation {
    /// A network namespace that has only loopback.
    Namespace,
    /// The host's own settings, and proxy variables that point at a dead end.
    Proxy,
    /// Nothing, since a real model is to be reached.
    Open,
}

impl fmt::Display for Isolation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Namespace => "a network namespace with only loopback",
            Self::Proxy => "no namespace; the host's settings and a dead-end proxy",
            Self::Open => "none, for a real model",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Event {
    pub name: String,
    pub means: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub host: String,
    pub program: PathBuf,
    pub conditions: Conditions,
    /// The events to record.
    pub events: Vec<Event>,
    /// Without the steps that the target lacks.
    pub scenario: Scenario,
    /// The turns of which the target lacks every step.
    pub left_out: Vec<usize>,
    pub scenario_folder: PathBuf,
    pub identity: Identity,
    pub launch_questions: Vec<Question>,
    pub orchestrator: Option<Orchestrator>,
    /// The PATH of the user's own programs: servers and orchestrators.
    pub users_path: String,
    pub scratch: Scratch,
    pub isolation: Isolation,
    pub turn_timeout: Duration,
    pub search_path: String,
    /// For a real model, the variables that the user named.
    pub variables: Vec<(String, String)>,
    pub sign_in: Option<PathBuf>,
    /// Hooks under test, beside the recorder.
    pub extra_hooks: Vec<ExtraHook>,
    pub config_fault: Option<crate::table::ConfigFault>,
    /// Whether a reply is under test. The model's requests are then kept in the scratch folder, and the client refuses what it is asked.
    pub is_trial: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ExtraHook {
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    pub timeout: u64,
}

/// The fields of a payload that name its event, its session and its subagent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    pub event: String,
    pub session: String,
    pub agent: Option<String>,
}

/// The user's own program, which starts the host itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Orchestrator {
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// Where its requests to an app server hold context entries, as a JSON Pointer, and the key of an entry's text.
    pub entries: Option<(String, String)>,
}

/// Something of the user's that the host did not pass on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Loss {
    pub message: String,
    pub consequence: String,
    /// The record that shows it.
    pub fact: Value,
}

impl Loss {
    pub fn text(message: String, fact: &Value) -> Self {
        Self {
            message,
            consequence: "the model works without it as it was meant, and nothing says so".to_owned(),
            fact: fact.clone(),
        }
    }

    pub fn tool(message: String, fact: &Value) -> Self {
        Self { message, consequence: "the model has to guess how to use the tool".to_owned(), fact: fact.clone() }
    }
}

impl Plan {
    pub fn has(&self, condition: &str, value: &str) -> bool {
        self.conditions.get(condition).is_some_and(|own| own == value)
    }

    /// A host that is killed or refuses to start leaves events without their partners, and an orchestrator may kill it at any time.
    pub fn records_everything(&self) -> bool {
        let mut turns = self.scenario.turn.iter().enumerate().filter(|(index, _)| !self.left_out.contains(index));
        self.is_scripted()
            && self.orchestrator.is_none()
            && turns.all(|(_, turn)| !turn.steps.is_empty() && turn.kill().is_none())
    }

    /// What this build calls the event with that meaning.
    pub fn event_name(&self, means: &str) -> Option<&str> {
        self.events.iter().find(|event| event.means == means).map(|event| event.name.as_str())
    }

    pub fn times_fired(&self, event: &str, payloads: &[Value]) -> usize {
        payloads.iter().filter(|payload| payload[&self.identity.event] == event).count()
    }

    pub fn is_scripted(&self) -> bool {
        self.isolation != Isolation::Open
    }
}

/// How a run ended. Turns count from 1.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "reason")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Ending {
    /// Every turn ran to its end.
    #[default]
    Finished,
    /// The host failed, or could not be started.
    HostFailed { turn: usize, detail: String },
    /// A signal ended the host.
    HostCrashed { turn: usize, detail: String },
    /// The user's own program ended with an error.
    OrchestratorFailed { detail: String },
    /// A turn took too long.
    TimedOut { turn: usize },
    /// A resumed turn came back with another session id.
    SessionChanged { turn: usize, expected: String, found: String },
    /// The caller asked to stop.
    Cancelled { turn: usize },
}

/// What came of a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepState {
    /// It happened.
    Done,
    /// It was tried, and this came of it.
    Failed(String),
    /// The run did not get to it.
    NotReached,
    /// An orchestrator went on to its next prompt before it.
    CutShort,
    /// The table says, in this claim, that the target lacks it.
    NotExercised(String),
    /// A real model was asked for it, and nobody watched its requests.
    Unobserved,
}

/// One step of one agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// `turn 1` for a root, or the agent's name in the scenario.
    pub agent: String,
    /// The step, in short.
    pub step: String,
    /// What came of it.
    pub state: StepState,
}

/// One agent as the stand-in knows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TrueAgent {
    pub agent: String,
    pub parent: Option<String>,
    pub depth: u32,
    pub call: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub ending: Ending,
    pub steps: Vec<StepReport>,
    pub agents: Vec<TrueAgent>,
    /// The depths of the agents whose spawns the host refused.
    pub refusals: Vec<u32>,
    pub losses: Vec<Loss>,
    pub last_exit: Ended,
    pub host_time: Duration,
}

/// The supervisor's one line of output.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Ran(Outcome),
    NoNamespace(String),
    Failed(String),
}
