//! One agent's way through its steps.

use super::model_api::{Action, Message, Request};
use crate::protocol::{StepReport, StepState};
use crate::scenario::{Fault, FaultKind, Script, Step};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A tool call whose result has not come back.
#[derive(Debug)]
pub(super) struct Pending {
    pub id: String,
    pub action: Action,
    /// The step that it is for. A wait is for none.
    pub step: Option<usize>,
    /// The agent that it spawns.
    pub child: Option<usize>,
    /// Where the log of ended shells stood when it went out.
    pub exits_before: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AgentState {
    Running,
    /// It has been given its last message.
    Finished,
    /// Its parent has been told so.
    Heard,
    /// The host did not start it.
    Refused,
    /// The host was interrupted or killed in the middle of it.
    Stopped,
}

#[derive(Debug)]
pub(super) struct ScriptedAgent {
    pub label: String,
    pub steps: Vec<Step>,
    pub states: Vec<StepState>,
    /// The next step.
    pub cursor: usize,
    /// The id that the host gave it, known from its first request.
    pub id: Option<String>,
    pub turn: Option<String>,
    pub parent: Option<usize>,
    pub depth: u32,
    pub call: Option<String>,
    pub background: bool,
    pub state: AgentState,
    pub pending: Vec<Pending>,
    /// The second call of a step that has two.
    pub follow_up: Option<(usize, Action)>,
    /// A host may send a request again, and then gets the same answer.
    pub last: Message,
    pub offered_spawn: bool,
    /// For a root under an orchestrator, how many starts and prompts its session had had when it began.
    pub openings: (usize, usize),
    pub pace: Duration,
    /// How much had passed the taps when its last calls went out.
    pub traffic_before: usize,
    /// For a root, what its first request held of the turns before.
    pub memory: serde_json::Value,
    /// How many of its tools had run when its last calls went out. It is kept only where somebody decides on them.
    pub results_before: usize,
    /// How often the fault of its next step has been met.
    pub faults_met: u32,
    /// The place of its last fault in the model channel.
    pub fault_fact: usize,
    /// When its last request met a fault, if it did.
    pub failed_at: Option<(Instant, Fault)>,
    /// How long its next message stalls.
    pub stall: Option<Duration>,
    /// Whether a message of its has stalled, and the host has neither waited for the rest nor asked again.
    pub is_stalled: bool,
    /// For a root under an orchestrator, the prompt that it answers.
    pub prompt: String,
    /// For a root that follows a script and no turn, that script and its place.
    pub script: Option<(usize, Arc<Script>)>,
}

impl ScriptedAgent {
    pub(super) fn new(label: String, steps: &[Step]) -> Self {
        Self {
            label,
            steps: steps.to_vec(),
            states: vec![StepState::NotReached; steps.len()],
            cursor: 0,
            id: None,
            turn: None,
            parent: None,
            depth: 0,
            call: None,
            background: false,
            state: AgentState::Running,
            pending: Vec::new(),
            follow_up: None,
            last: Message::default(),
            offered_spawn: false,
            openings: (0, 0),
            pace: Duration::ZERO,
            traffic_before: 0,
            memory: serde_json::json!({}),
            results_before: 0,
            faults_met: 0,
            fault_fact: 0,
            failed_at: None,
            stall: None,
            is_stalled: false,
            prompt: String::new(),
            script: None,
        }
    }

    /// Notes what came of a step. A failure of any of its calls stands.
    pub(super) fn settle(&mut self, step: usize, result: Result<(), String>) {
        if !matches!(self.states[step], StepState::Failed(_)) {
            self.states[step] = result.map_or_else(StepState::Failed, |()| StepState::Done);
        }
    }

    /// Settles a step that makes no call. Text before it moves behind it, to go out with the next message.
    pub(crate) fn pass_over(&mut self, step: usize, result: Result<(), String>) {
        self.settle(step, result);
        self.steps[self.cursor..=step].rotate_right(1);
        self.states[self.cursor..=step].rotate_right(1);
        self.cursor += 1;
    }

    /// Notes that an orchestrator went on to another prompt in the middle of this one's steps.
    pub(super) fn cut_short(&mut self) {
        if self.state == AgentState::Running {
            self.state = AgentState::Stopped;
            // These steps are what the program has to prove, so leaving them out is a failure.
            let is_to_be_proved = |step: &Step| {
                step.attempt().is_some() || matches!(step, Step::Reached(_) | Step::Kill(_) | Step::InterruptModel(_))
            };
            for (step, state) in self.steps.iter().zip(&mut self.states) {
                if *state == StepState::NotReached && !is_to_be_proved(step) {
                    *state = StepState::CutShort;
                }
            }
        }
    }

    /// The first call whose result is in `request`. It is pending no more.
    pub(crate) fn take_answered(&mut self, request: &Request) -> Option<Pending> {
        let answered = self.pending.iter().position(|call| request.results.contains_key(&call.id))?;
        Some(self.pending.remove(answered))
    }

    /// The step that was last begun, if it is not settled.
    pub(crate) fn open_step(&self) -> Option<(usize, &Step)> {
        let index = self.cursor.checked_sub(1)?;
        (self.states[index] == StepState::NotReached).then(|| (index, &self.steps[index]))
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = StepReport> {
        let steps = self.steps.iter().zip(&self.states).filter(|_| self.state != AgentState::Refused);
        let is_a_stall = |step: &Step| matches!(step, Step::Fault(fault) if fault.kind == FaultKind::Stall);
        let broken_off =
            self.steps[..self.cursor.min(self.steps.len())].iter().rposition(is_a_stall).filter(|_| self.is_stalled);
        let why = "the host was ended before the model had finished its answer; to test that on purpose, use `interrupt_model`";
        steps.enumerate().map(move |(place, (step, state))| StepReport {
            agent: self.label.clone(),
            step: step.to_string(),
            state: if broken_off == Some(place) { StepState::Failed(why.to_owned()) } else { state.clone() },
        })
    }
}
