//! The client's side of a session in a user's project, in words that are the same for every host.

use super::context::RunContext;
use super::process::HostProcess;
use crate::adapter::{Plugin, Reply};
use crate::live::protocol::{Plan, Scratch};
use crate::text::shell_word;
use serde_json::Value;
use std::io;
use std::process::Command;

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

/// Runs a command that sets something up. If it fails, gives what it said.
async fn try_set_up(context: &RunContext<'_>, command: Command) -> io::Result<Result<(), String>> {
    let (mut process, mut output) = (context.start(command)?, String::new());
    process.close_stdin();
    while let Some(line) = process.next_line().await? {
        output = line;
    }
    if process.wait().await?.success() {
        return Ok(Ok(()));
    }
    let said = std::fs::read(context.plan.scratch.stderr())?;
    let said = format!("{output} {}", String::from_utf8_lossy(&said));
    Ok(Err(crate::text::join(said.split_whitespace(), " ")))
}

pub(super) async fn set_up(context: &RunContext<'_>, command: Command) -> io::Result<()> {
    let name = crate::text::join(command.get_args().map(|word| word.to_string_lossy()).take(3), " ");
    try_set_up(context, command).await?.map_err(|said| io::Error::other(format!("`{name}` failed: {said}")))
}

/// Runs the host's command that installs `plugin`. If the host refuses, the session goes on without it, as a user's would.
pub(super) async fn install_with(context: &RunContext<'_>, plugin: &Plugin, command: Command) -> io::Result<()> {
    let Err(said) = try_set_up(context, command).await? else { return Ok(()) };
    let refusal = format!("refused to install the plugin {}: {said}", plugin.name);
    crate::capture::append_line(&context.plan.scratch.refusals(), refusal.as_bytes())
}
