//! The harmless stand-in for an action under test, and the signs of what became of it.

use crate::adapter::{Action, Trigger};
use crate::live::protocol::{Outcome, Plan, StepState};
use crate::live::scenario::{Compaction, Edit, McpTool, Permissions, Scenario, Step};
use crate::table::{Channel, Contract, Effect};
use serde_json::Value;

/// A substitute that calls a tool has this in its payload, and leaves or reads a file of this name.
const MARKER: &str = "hostcontract-witness";
/// The same, of whatever a hook puts in its place.
pub(super) const REWRITTEN: &str = "hostcontract-rewritten";
/// What the substitute prints or reads. Its command does not hold it.
const OUTPUT: &str = "witnessed-42";
const REWRITTEN_OUTPUT: &str = "rewritten-42";

/// How the input of a call to the probe server starts, as JSON.
const PROBE_TAG: &str = "\"tag-";

/// What shows that an action took place.
#[derive(Debug, Clone, Copy)]
enum Sign {
    File,
    /// The model got the text of the file.
    Text,
    ProbeCall,
    /// The model got the command's output.
    Output,
    /// The event of this meaning fired just once.
    Once(&'static str),
    /// Each event of the first meaning has one of the second.
    Paired(&'static str, &'static str),
    /// The model was asked.
    Request,
    /// The host answered every call with a success.
    Success,
}

pub(super) struct Substitute {
    pub scenario: Scenario,
    /// Only a payload that holds this text is the one under test.
    pub cue: &'static str,
    /// Whether a host may report a failure when a hook stops the action.
    pub may_fail: bool,
    sign: Sign,
}

/// What a run left behind.
pub(super) struct Traces<'a> {
    pub plan: &'a Plan,
    pub outcome: &'a Outcome,
    pub hooks: &'a [Value],
    pub requests: &'a str,
}

impl Traces<'_> {
    fn fired(&self, means: &str) -> usize {
        self.plan.event_name(means).map_or(0, |event| self.plan.times_fired(event, self.hooks))
    }
}

impl Substitute {
    /// `None` if no step brings the trigger about.
    pub fn of(contract: &Contract<'_>, Trigger { action, in_subagent, .. }: &Trigger) -> Option<Self> {
        let shell = |end: &str| Step::Shell(format!("touch {MARKER} && echo witnessed-$((6*7)){end}"));
        let (say, compact) = (Step::Say("Done.".to_owned()), Step::Compact(Compaction::Auto));
        let filler = Step::Shell("echo something to compact".to_owned());
        let (steps, cue, sign) = match action {
            Action::Shell(_) | Action::Permission(_) => (vec![shell("")], MARKER, Sign::File),
            Action::AfterShell(_) => (vec![shell("")], MARKER, Sign::Output),
            Action::FailedShell(_) => (vec![shell(" && exit 3")], MARKER, Sign::Output),
            Action::Read(_) => (vec![Step::Read(MARKER.to_owned())], MARKER, Sign::Text),
            Action::Edit { .. } => {
                let edit = Edit { path: MARKER.to_owned(), content: "A witness.\n".to_owned() };
                (vec![Step::Edit(edit)], MARKER, Sign::File)
            }
            Action::Mcp { .. } => (vec![Step::Mcp(McpTool::Echo)], PROBE_TAG, Sign::ProbeCall),
            Action::Prompt(_) | Action::SessionStart => (vec![say], "", Sign::Request),
            Action::Stop => (vec![say], "", Sign::Once(if *in_subagent { "agent.stop" } else { "turn.stop" })),
            Action::SubagentStart => (vec![shell("")], "", Sign::File),
            Action::Compaction => {
                let paired =
                    contract.event_that_means("compact.after").map(|_| Sign::Paired("compact.before", "compact.after"));
                (vec![filler.clone(), filler, compact], "", paired.unwrap_or(Sign::Success))
            }
            Action::Event(name) => {
                let means = contract.event(name).map_or(name, |(_, event)| &event.means);
                let (steps, sign) = match &**means {
                    "tool.batch" => (vec![shell("")], Sign::Output),
                    "compact.after" => (vec![filler.clone(), filler, compact, shell("")], Sign::File),
                    "prompt.expand" => (vec![Step::SkillCommand("inline".to_owned())], Sign::Request),
                    "task.create" => (vec![Step::Task("A witness".to_owned())], Sign::Success),
                    "model.request.before" | "model.request.after" => (vec![shell("")], Sign::File),
                    _ => return None,
                };
                (steps, "", sign)
            }
            _ => return None,
        };
        let may_fail = matches!(action, Action::Permission(_) | Action::Prompt(_))
            || steps.contains(&Step::Compact(Compaction::Auto));
        let mut scenario = Scenario::of_steps(steps, *in_subagent || *action == Action::SubagentStart);
        match action {
            Action::Permission(_) => scenario.turn.iter_mut().for_each(|turn| turn.permissions = Permissions::Ask),
            Action::Read(_) => {
                let files = [(MARKER, OUTPUT), (REWRITTEN, REWRITTEN_OUTPUT)];
                scenario.files.extend(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
            }
            _ => {}
        }
        Some(Self { scenario, cue, may_fail, sign })
    }

    pub fn effect(&self, traces: &Traces<'_>) -> Effect {
        let (scratch, requests) = (&traces.plan.scratch, traces.requests);
        let (runs, rewritten) = match self.sign {
            Sign::File => (scratch.workspace().join(MARKER).exists(), scratch.workspace().join(REWRITTEN).exists()),
            Sign::Text => (requests.contains(OUTPUT), requests.contains(REWRITTEN_OUTPUT)),
            Sign::ProbeCall => {
                let called = std::fs::read_to_string(scratch.channel(Channel::Mcp)).unwrap_or_default();
                (called.contains(PROBE_TAG), !called.is_empty())
            }
            // A hook that ends the turn leaves the model with no output at all.
            Sign::Output => (requests.contains(OUTPUT), requests.lines().count() > 1 + 2 * self.scenario.agent.len()),
            Sign::Once(means) => (traces.fired(means) == 1, false),
            Sign::Paired(first, second) => (traces.fired(second) >= traces.fired(first).max(1), false),
            Sign::Request => (!requests.is_empty(), false),
            Sign::Success => (traces.outcome.steps.iter().all(|step| step.state == StepState::Done), false),
        };
        match (runs, rewritten) {
            (true, _) => Effect::Runs,
            (_, true) => Effect::Rewritten,
            _ if scratch.question().exists() => Effect::Asks,
            _ => Effect::Blocked,
        }
    }
}
