//! The client's side of a session in a user's project, in words that are the same for every host.

use super::process::HostProcess;
use crate::adapter::Reply;
use crate::live::protocol::{Plan, Scratch};
use crate::text::shell_word;
use serde_json::Value;
use std::io;

/// What the recorder writes to standard error in such a session, so that the host's reports of it can be left out.
pub(super) const RECORDER_MARK: &str = "hostcontract-recorder";

/// Something that a host tells its client.
#[derive(Debug)]
pub(in crate::live) enum News {
    /// A hook on this event has started.
    HookStarted(String),
    /// One has ended. The recorder has no reply.
    HookEnded(String, Option<Reply>),
    /// The host asks for permission. `is_its_own` if no hook or rule has made it do so.
    Question {
        id: Value,
        is_its_own: bool,
    },
    QuestionWithdrawn,
    /// A request that has nothing to do with the action, and the message that declines it.
    Other(Value),
    TurnEnded,
}

/// Translates to and from a host's messages.
pub(in crate::live) trait Client {
    /// The message that starts a turn.
    fn prompt(&mut self, text: &str) -> Value;

    fn hear(&mut self, message: &Value) -> Option<News>;

    /// The message that answers a question.
    fn answer(&self, id: &Value, is_allowed: bool) -> Value;

    /// The hooks whose failure the host reports only on standard error, each with its event.
    fn failures_in(&self, _stderr: &str) -> Vec<(String, Reply)> {
        Vec::new()
    }
}

pub(in crate::live) type Opened = (HostProcess, Box<dyn Client>);

/// The end of a script that stands for the shell: it notes the call, and runs nothing of it.
pub(super) fn stub_ending(scratch: &Scratch) -> String {
    format!("echo call >>{}\n. {}\nexit 0\n", shell_word(scratch.stub_log()), shell_word(scratch.stub_answer()))
}

/// The events that show what became of an action. A hook on any other could change the session, or only slow it.
pub(super) fn recorded_events(plan: &Plan) -> impl Iterator<Item = &str> {
    const MEANINGS: [&str; 6] =
        ["prompt.submit", "tool.before", "tool.after", "tool.failure", "agent.start", "compact.before"];
    MEANINGS.into_iter().filter_map(|means| plan.event_name(means))
}

/// Runs a command of the host's that sets something up.
pub(super) async fn set_up(context: &super::context::RunContext<'_>, command: std::process::Command) -> io::Result<()> {
    let name = crate::text::join(command.get_args().map(|word| word.to_string_lossy()).take(3), " ");
    let (mut process, mut output) = (context.start(command)?, String::new());
    process.close_stdin();
    while let Some(line) = process.next_line().await? {
        output = line;
    }
    if process.wait().await?.success() { Ok(()) } else { Err(io::Error::other(format!("`{name}` failed: {output}"))) }
}
