//! Codex in a user's project, through its app server, which is the only surface that reports on hooks.

use super::app_server::AppServer;
use super::{Codex, INTERFACE, codex_home, in_terminal, settings};
use crate::adapter::{Exit, Plugin, Reply};
use crate::live::drivers::client::{Client, News, Said, add_variables, install_with, own_hooks, set_up, stub_ending};
use crate::live::drivers::common::{listed_entry, write, write_bytes};
use crate::live::drivers::{Connection, Driver, RunContext};
use crate::live::protocol::ProjectSession;
use serde_json::{Map, Value, json};
use std::io;
use std::path::PathBuf;
use std::process::Command;

async fn install(context: &RunContext<'_>, plugin: &Plugin) -> io::Result<()> {
    let market = plugin.folder.parent().unwrap_or(&plugin.folder);
    let plugins =
        context.plan.project.iter().flat_map(|project| &project.plugins).filter(|other| other.market == plugin.market);
    let entry =
        |plugin: &Plugin| listed_entry(plugin, json!({ "source": "local", "path": format!("./{}", plugin.name) }));
    let host = |words: &[&str]| {
        let mut command = Codex.command(context);
        command.arg("plugin").args(words).current_dir(context.plan.scratch.workspace());
        command
    };
    let list = market.join(".agents/plugins/marketplace.json");
    if !list.exists() {
        write(&list, json!({ "name": plugin.market, "plugins": plugins.map(entry).collect::<Vec<_>>() }))?;
        set_up(context, host(&["marketplace", "add", &market.to_string_lossy()])).await?;
    }
    install_with(context, plugin, host(&["add", &format!("{}@{}", plugin.name, plugin.market)])).await
}

/// The file that has the recorder's hooks, which is the one of the two that the user's hooks leave free.
fn own_file(context: &RunContext<'_>, project: &ProjectSession) -> PathBuf {
    let has_toml = project.user_config.as_ref().is_some_and(|(name, _)| name.ends_with(".toml"));
    if has_toml {
        codex_home(&context.plan.scratch).join("hooks.json")
    } else {
        Codex.settings_file(&context.plan.scratch)
    }
}

fn configure(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<()> {
    let scratch = &context.plan.scratch;
    let (toml_file, json_file) = (Codex.settings_file(scratch), codex_home(scratch).join("hooks.json"));
    let mut config = settings(context)?;
    config["features"]["plugins"] = json!(!project.plugins.is_empty());
    for folder in [&project.root, &project.folder] {
        config["projects"][&*folder.to_string_lossy()]["trust_level"] =
            json!(if project.loads_project { "trusted" } else { "untrusted" });
    }
    let recorders = own_hooks(context, project);
    match &project.user_config {
        Some((name, text)) if name.ends_with(".toml") => {
            let theirs: Map<String, Value> = toml::from_slice(text).map_err(io::Error::other)?;
            theirs.into_iter().filter(|(key, _)| key == "hooks").for_each(|(key, hooks)| config[key] = hooks);
            write(&json_file, json!({ "hooks": recorders }))?;
        }
        other => {
            other.iter().try_for_each(|(_, text)| write_bytes(&json_file, text))?;
            config["hooks"] = recorders.into();
        }
    }
    write(&toml_file, toml::to_string(&config).map_err(io::Error::other)?)
}

/// Settings from flags overrule the project's.
fn command(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Command> {
    let (scratch, mut command) = (&context.plan.scratch, Codex.command(context));
    // The host starts the account's shell and no other. Before its command, bash reads the file that BASH_ENV names,
    // and zsh the file .zshenv in ZDOTDIR.
    let stub = scratch.stub(".zshenv");
    write(&stub, stub_ending(scratch))?;
    let sandbox = if project.seeks_permission() { "read-only" } else { "danger-full-access" };
    let overruled = [
        ("shell_environment_policy.set.BASH_ENV", json!(stub)),
        ("shell_environment_policy.set.ZDOTDIR", json!(stub.parent())),
        ("shell_environment_policy.include_only", json!([])),
        ("model_provider", json!("standin")),
        ("model", settings(context)?["model"].take()),
        ("approval_policy", json!("on-request")),
        ("approvals_reviewer", json!("user")),
        ("sandbox_mode", json!(sandbox)),
        ("features.shell_snapshot", json!(false)),
    ];
    for (key, value) in overruled.into_iter().chain(project.is_control.then_some(("features.hooks", json!(false)))) {
        command.args(["-c", &format!("{key}={value}")]);
    }
    add_variables(&mut command, project);
    Ok(command)
}

pub(super) async fn open<'a>(
    context: &'a RunContext<'a>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<Connection> {
    if resumed.is_none() {
        configure(context, project)?;
        for plugin in &project.plugins {
            install(context, plugin).await?;
        }
    }
    let mut server = AppServer::start(context, command(context, project)?, None).await?;
    server.trust_listed_hooks().await?;
    if context.plan.is_in_a_terminal() {
        server.host.wait().await?;
        let command = in_terminal(
            command(context, project)?,
            resumed.as_deref().map(|id| if id.is_empty() { "--last" } else { id }),
        );
        return Ok(Connection::terminal(context.start_in_terminal(&command, &INTERFACE).await?));
    }
    let mut opened = match resumed {
        Some(thread) => server.request("thread/resume", json!({ "threadId": thread, "excludeTurns": true })).await?,
        None => server.request("thread/start", json!({ "cwd": project.folder })).await?,
    };
    let events = context.plan.events.iter().map(|event| event.name.clone()).collect();
    let (thread, own_file, folder) =
        (opened["thread"]["id"].take(), own_file(context, project), project.folder.clone());
    Ok(Connection::Pipes(server.host.into(), Box::new(Rpc { thread, own_file, folder, events })))
}

struct Rpc {
    thread: Value,
    own_file: PathBuf,
    folder: PathBuf,
    /// As configs spell them.
    events: Vec<String>,
}

/// The host words how a hook ended, and keeps its output to itself.
fn reply(run: &Value) -> Reply {
    let said = crate::text::join(
        run["entries"].as_array().into_iter().flatten().filter_map(|entry| entry["text"].as_str()),
        "\n",
    );
    let code = said
        .split_once("exited with code ")
        .and_then(|(_, rest)| rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok());
    let exit = match (run["status"].as_str(), code) {
        (Some("failed" | "blocked"), _) if said.contains("timed out after") => Exit::Timeout,
        (Some("failed" | "blocked"), _) if said.contains("without a status code") => Exit::Signal,
        // Where 2 is no decision, it fails as any other code does.
        (Some("failed"), Some(2)) if !said.contains("but did not") => Exit::Code(1),
        (Some("failed" | "blocked"), Some(code)) => Exit::Code(code),
        (Some("blocked"), None) => Exit::Code(2),
        // On some events it gives the hook's standard error in place of the code.
        (Some("failed"), None) if !said.contains("hook returned") => Exit::Code(1),
        _ => Exit::Code(0),
    };
    Reply { exit, stdout: String::new(), stderr: said }
}

fn said(run: &Value) -> Said {
    let texts = |kinds: &[&str]| {
        let entries = run["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|entry| kinds.iter().any(|kind| entry["kind"] == *kind));
        entries.filter_map(|entry| Some(entry["text"].as_str()?.to_owned())).collect()
    };
    Said { reasons: texts(&["feedback", "stop"]), contexts: texts(&["context"]), messages: texts(&["warning"]) }
}

const CLEARING: &str = "clearing";

impl Client for Rpc {
    fn prompt(&mut self, text: &str) -> Value {
        let turn = json!({ "threadId": self.thread, "input": [{ "type": "text", "text": text }] });
        json!({ "id": uuid::Uuid::new_v4().to_string(), "method": "turn/start", "params": turn })
    }

    fn clear(&mut self) -> Value {
        json!({ "id": CLEARING, "method": "thread/start", "params": { "cwd": self.folder, "sessionStartSource": "clear" } })
    }

    fn session(&self) -> String {
        self.thread.as_str().unwrap_or_default().to_owned()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        if message["id"] == CLEARING {
            self.thread = message["result"]["thread"]["id"].clone();
            return Some(News::TurnEnded);
        }
        let (params, run) = (&message["params"], &message["params"]["run"]);
        let event = || {
            self.events
                .iter()
                .find(|name| run["eventName"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)))
                .cloned()
        };
        Some(match (message["method"].as_str()?, message.get("id")) {
            // Without a reason, it has only found the command or the tool risky.
            (_, Some(id)) => News::Question { id: id.clone(), is_its_own: params["reason"].is_null() },
            ("hook/started", _) => News::HookStarted(event()?),
            ("hook/completed", _) => {
                News::HookEnded(event()?, (run["sourcePath"] != json!(self.own_file)).then(|| (reply(run), said(run))))
            }
            ("turn/completed", _) if params["threadId"] == self.thread => News::TurnEnded,
            _ => return None,
        })
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        let answer = if is_allowed { "accept" } else { "decline" };
        json!({ "id": id, "result": { "decision": answer, "action": answer } })
    }
}
