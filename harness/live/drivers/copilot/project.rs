//! Copilot CLI in a user's project, through its server, which alone can ask its client and take several prompts.

use super::{Copilot, recorder_file, server, settings_folder};
use crate::adapter::{Exit, Reply};
use crate::live::drivers::client::{Client, News, Said, add_variables, install_with, own_hooks, stub_ending};
use crate::live::drivers::common::{write, write_bytes};
use crate::live::drivers::{Connection, Driver, RunContext, Session};
use crate::live::protocol::{Event, ProjectSession, Scratch};
use crate::text::shell_word;
use serde_json::{Value, json};
use std::io;
use std::path::PathBuf;

/// What an interactive shell has to print before the output of a command.
const OUTPUT_MARK: &str = "___BEGIN___COMMAND_OUTPUT_MARKER___";

async fn set_up(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<()> {
    let (scratch, folder) = (&context.plan.scratch, settings_folder(&context.plan.scratch));
    write(&recorder_file(scratch), json!({ "version": 1, "hooks": own_hooks(context, project) }))?;
    // No switch reaches the hooks of every source, so the control installs none.
    if project.is_control {
        return Ok(());
    }
    project.user_config.iter().try_for_each(|(_, text)| write_bytes(&folder.join("hooks/hooks.json"), text))?;
    let trusted = project.loads_project.then_some([&project.root, &project.folder]);
    write(&folder.join("config.json"), json!({ "trustedFolders": Vec::from_iter(trusted.into_iter().flatten()) }))?;

    for plugin in &project.plugins {
        let mut command = Copilot.command(context);
        command.args(["plugin", "install"]).arg(&plugin.folder).current_dir(scratch.workspace());
        install_with(context, plugin, command).await?;
    }
    Ok(())
}

/// Writes the script that a shell of the tool reads before any command, and gives its path.
fn write_stub(scratch: &Scratch) -> io::Result<PathBuf> {
    let stub = scratch.stub("bash_env");
    // A hook's bash reads it too, and lacks that variable.
    write(
        &stub,
        format!("unset BASH_ENV\n[ -n \"$COPILOT_AGENT_SESSION_ID\" ] || return 0\n{}", stub_ending(scratch)),
    )?;
    // Older builds type into an interactive shell. They first set it up, which unsets HISTFILE. From then on, the end of
    // a line replaces that line with the script.
    let at_the_end = |keys: String| ["j", "m"].map(|key| format!("\"\\C-{key}\": \"\\C-e{keys}\\C-o\"\n")).concat();
    let later = scratch.stub("inputrc");
    write(&later, at_the_end(format!("\\C-uecho {OUTPUT_MARK}; . {} 2>/dev/null", shell_word(&stub))))?;
    let rebind = shell_word(format!("[ $HISTFILE ] || bind -f {}", shell_word(&later)));
    write(&scratch.home().join(".inputrc"), at_the_end(format!("\\C-aPROMPT_COMMAND={rebind}; ")))?;
    Ok(stub)
}

pub(super) async fn open(
    context: &RunContext<'_>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<Connection> {
    if resumed.is_none() {
        set_up(context, project).await?;
    }
    let session = resumed.map_or_else(|| Session::Start(uuid::Uuid::new_v4().to_string()), Session::Resume);
    let mut command = Copilot.command(context);
    command.env("BASH_ENV", write_stub(&context.plan.scratch)?);
    add_variables(&mut command, project);
    let mut host = server::open(context, command, &session).await?;
    // This profile has the shell read BASH_ENV. If it does not, the proof of the stub fails.
    let options = json!({ "sessionId": session.id(), "shellInitProfile": "NonInteractive" });
    let _ = server::call(context, &mut host, "session.options.update", options).await;
    Ok(Connection::Pipes(
        host.into(),
        Box::new(Rpc { session: session.id().to_owned(), events: context.plan.events.clone() }),
    ))
}

struct Rpc {
    session: String,
    events: Vec<Event>,
}

/// Of an event's hooks, the host words the first failure.
fn reply(report: &Value) -> Reply {
    let said = report["error"]["message"].as_str().unwrap_or_default();
    let code = said.split_once("failed with code ").and_then(|(_, rest)| rest.lines().next()?.trim().parse().ok());
    let exit = match code {
        _ if report["success"] != false => Exit::Code(0),
        Some(code) => Exit::Code(code),
        None if said.contains("timed out") => Exit::Timeout,
        None => Exit::Code(1),
    };
    Reply { exit, stdout: String::new(), stderr: said.split_once("Stderr: ").map_or(said, |(_, own)| own).to_owned() }
}

fn said(output: &Value) -> Said {
    let texts = |keys: &[&str]| keys.iter().filter_map(|key| Some(output[key].as_str()?.to_owned())).collect();
    Said {
        reasons: texts(&["permissionDecisionReason", "reason", "message"]),
        contexts: texts(&["additionalContext"]),
        messages: Vec::new(),
    }
}

const CLEARING: &str = "clearing";

impl Client for Rpc {
    fn prompt(&mut self, text: &str) -> Value {
        server::request("session.send", json!({ "sessionId": self.session, "prompt": text }))
    }

    /// No session starts from a cleared one here, which the hooks then show.
    fn clear(&mut self) -> Value {
        json!({ "jsonrpc": "2.0", "id": CLEARING, "method": "ping", "params": {} })
    }

    fn session(&self) -> String {
        self.session.clone()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        if let Some(question) = server::open_question(message) {
            return Some(News::Question {
                id: question["requestId"].clone(),
                is_its_own: question["permissionRequest"]["kind"] != "hook",
            });
        }
        let (event, data) = (&message["params"]["event"], &message["params"]["event"]["data"]);
        let name = || {
            self.events
                .iter()
                .find(|event| event.names.iter().any(|name| data["hookType"] == *name))
                .map(|event| event.name.clone())
        };
        match event["type"].as_str() {
            Some("hook.start") => Some(News::HookStarted(name()?)),
            Some("hook.end") => Some(News::HookEnded(name()?, Some((reply(data), said(&data["output"]))))),
            Some("session.idle") => Some(News::TurnEnded),
            _ => (message["id"] == CLEARING).then_some(News::TurnEnded),
        }
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        server::permission(&self.session, id, is_allowed)
    }

    fn reports_each_hook(&self) -> bool {
        false
    }
}
