//! The client's side of a session, in words that are the same for every host.

use super::context::RunContext;
use crate::protocol::{ProjectSession, Scratch};
use hostcontract_base::text::shell_word;
use hostcontract_predict::simulated_host::{By, Reply};
use hostcontract_tables::Meaning;
use serde_json::Value;

use std::process::Command;

/// What the recorder writes to standard error in such a session, so that the host's reports of it can be left out.
pub(super) const RECORDER_MARK: &str = "hostcontract-recorder";

/// The texts in a hook's answer, as the host reports them. Which of them it passes on is still to be seen.
#[derive(Debug, Clone, Default)]
pub struct Said {
    pub reasons: Vec<String>,
    /// Whether those are the reasons for a question, which nobody sees if another hook blocks.
    pub asks: bool,
    pub contexts: Vec<String>,
    pub messages: Vec<String>,
}

/// What a host tells of one of the user's hooks that has ended.
#[derive(Debug, Clone)]
pub struct Told {
    pub command: Option<String>,
    pub reply: Reply,
    /// Whether `reply` has what the hook printed, and not only the host's words about it.
    pub has_output: bool,
    /// Whether it is against the action.
    pub objects: bool,
    /// What the host found wrong with its reply.
    pub complaint: Option<String>,
    pub said: Said,
}

impl Told {
    pub fn of(reply: Reply) -> Self {
        Self { command: None, reply, has_output: false, objects: false, complaint: None, said: Said::default() }
    }
}

/// Something that a host tells its client.
#[derive(Debug)]
pub enum News {
    /// A hook has started, or on some hosts all the hooks of an event.
    HookStarted {
        id: String,
        event: String,
    },
    /// They have ended. Our own hooks are left out.
    HookEnded {
        id: String,
        event: String,
        told: Vec<Told>,
    },
    /// The host asks for permission. Without `by`, it does so of its own accord.
    Question {
        id: Value,
        by: Option<By>,
    },
    /// It has refused a call.
    Refused(By),
    QuestionWithdrawn,
    /// A request that has nothing to do with the action, and the message that declines it.
    Other(Value),
    TurnEnded,
}

/// Translates to and from a host's messages.
pub trait Client {
    /// The message that starts a turn.
    fn prompt(&mut self, text: &str) -> Value;

    /// The message that clears the conversation. The host answers it as it ends a turn.
    fn clear(&mut self) -> Value;

    /// The message that ends the turn at once. The host answers it as it ends a turn.
    fn interrupt(&mut self) -> Value;

    /// The message that starts a session like the first. The host answers it as it ends a turn.
    fn renew(&mut self) -> Value {
        self.clear()
    }

    /// The id by which the session is resumed.
    fn session(&self) -> String;
    fn hear(&mut self, message: &Value) -> Option<News>;

    /// The message that answers a question.
    fn answer(&self, id: &Value, is_allowed: bool) -> Value;

    /// Whether the host tells every text that a hook gives.
    fn tells_all_texts(&self) -> bool {
        true
    }

    /// The hooks whose failure the host reports only on standard error, each with its event.
    fn failures_in(&self, _stderr: &str) -> Vec<(String, Reply)> {
        Vec::new()
    }
}

/// The end of a script that stands for the shell: it notes the call, and runs nothing of it.
pub(super) fn stub_ending(scratch: &Scratch) -> String {
    format!(
        "{{ echo call >>{}; }} 2>/dev/null\n. {}\nexit 0\n",
        shell_word(scratch.stub_log()),
        shell_word(scratch.stub_answer())
    )
}

/// Our own hooks, each with its event. They record what shows the fate of an action, since a hook on any other event
/// could change the session, and they block a stop for a case that is about the next one.
pub(super) fn own_hooks(context: &RunContext<'_>, project: &ProjectSession) -> serde_json::Map<String, Value> {
    const RECORDED: [Meaning; 7] = [
        Meaning::SessionStart,
        Meaning::PromptSubmit,
        Meaning::ToolBefore,
        Meaning::ToolAfter,
        Meaning::ToolFailure,
        Meaning::AgentStart,
        Meaning::CompactBefore,
    ];
    let (plan, mark) = (context.plan, format!("echo {RECORDER_MARK} >&2"));
    let recorded = plan.events.iter().filter(|event| RECORDED.contains(&event.means));
    let recorders = recorded.map(|event| (event.means, format!("{}; {mark}", plan.recorder_for(event))));
    let blocker = format!(
        r#"{mark}; cat >/dev/null; rm {} 2>/dev/null || exit 0; echo '{{"decision":"block","reason":"Go on."}}'; exit 2"#,
        shell_word(plan.scratch.stop_blocker())
    );
    let blockers = [Meaning::TurnStop, Meaning::AgentStop]
        .into_iter()
        .filter(|_| project.triggers().any(|trigger| trigger.details.again))
        .map(|means| (means, blocker.clone()));
    let entry = |(means, command)| {
        Some((
            plan.event_name(means)?.to_owned(),
            serde_json::json!([{ "hooks": [{ "type": "command", "command": command }] }]),
        ))
    };
    recorders.chain(blockers).filter_map(entry).collect()
}

/// Adds the case's variables to `command`. Those that isolate the host stay as they are.
pub(super) fn add_variables(command: &mut Command, project: &ProjectSession) {
    let own: Vec<_> = command
        .get_envs()
        .map(|(name, _)| name.to_owned())
        .filter(|name| !["PATH", "LANG", "TERM"].iter().any(|free| name == free))
        .collect();
    command.envs(project.variables.iter().filter(|(name, _)| !own.iter().any(|own| own == name.as_str())).cloned());
}
