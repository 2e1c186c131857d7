//! The client's side of a session in a user's project, in words that are the same for every host.

use super::context::RunContext;
use crate::adapter::{Plugin, Reply};
use crate::live::protocol::{ProjectSession, Scratch};
use crate::text::shell_word;
use serde_json::Value;
use std::io;
use std::process::Command;

/// What the recorder writes to standard error in such a session, so that the host's reports of it can be left out.
pub(super) const RECORDER_MARK: &str = "hostcontract-recorder";

/// The texts in a hook's answer, as the host reports them. Which of them it passes on is still to be seen.
#[derive(Debug, Clone, Default)]
pub(in crate::live) struct Said {
    pub reasons: Vec<String>,
    pub contexts: Vec<String>,
    pub messages: Vec<String>,
}

/// Something that a host tells its client.
#[derive(Debug)]
pub(in crate::live) enum News {
    /// A hook on this event has started.
    HookStarted(String),
    /// One has ended. The recorder has no reply.
    HookEnded(String, Option<(Reply, Said)>),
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

    /// The message that clears the conversation. The host answers it as it ends a turn.
    fn clear(&mut self) -> Value;
    /// The id by which the session is resumed.
    fn session(&self) -> String;
    fn hear(&mut self, message: &Value) -> Option<News>;

    /// The message that answers a question.
    fn answer(&self, id: &Value, is_allowed: bool) -> Value;

    /// Whether the host reports on each hook. Otherwise it does so once for all the hooks of an event.
    fn reports_each_hook(&self) -> bool {
        true
    }

    /// The hooks whose failure the host reports only on standard error, each with its event.
    fn failures_in(&self, _stderr: &str) -> Vec<(String, Reply)> {
        Vec::new()
    }
}

/// The end of a script that stands for the shell: it notes the call, and runs nothing of it.
pub(super) fn stub_ending(scratch: &Scratch) -> String {
    format!("echo call >>{}\n. {}\nexit 0\n", shell_word(scratch.stub_log()), shell_word(scratch.stub_answer()))
}

/// Our own hooks, each with its event. They record what shows the fate of an action, since a hook on any other event
/// could change the session, and they block a stop for a case that is about the next one.
pub(super) fn own_hooks(context: &RunContext<'_>, project: &ProjectSession) -> serde_json::Map<String, Value> {
    const RECORDED: [&str; 7] = [
        "session.start",
        "prompt.submit",
        "tool.before",
        "tool.after",
        "tool.failure",
        "agent.start",
        "compact.before",
    ];
    let (plan, mark) = (context.plan, format!("echo {RECORDER_MARK} >&2"));
    let recorded = plan.events.iter().filter(|event| RECORDED.contains(&&*event.means));
    let recorders = recorded.map(|event| (event.means.as_str(), format!("{}; {mark}", plan.recorder_for(event))));
    let blocker = format!(
        r#"{mark}; cat >/dev/null; rm {} 2>/dev/null || exit 0; echo '{{"decision":"block","reason":"Go on."}}'; exit 2"#,
        shell_word(plan.scratch.stop_blocker())
    );
    let blockers = ["turn.stop", "agent.stop"]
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
