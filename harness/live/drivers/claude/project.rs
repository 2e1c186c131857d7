//! Claude Code in a user's project. It reads the project's files itself, and all of ours come in through flags.

use super::{Claude, INTERFACE, allowed_tools, response, server_settings, settings_folder, trust};
use crate::adapter::{Action, Exit, Plugin, Reply};
use crate::live::drivers::client::{
    Client, News, RECORDER_MARK, Said, add_variables, install_with, own_hooks, set_up, stub_ending,
};
use crate::live::drivers::common::{listed_entry, write, write_bytes};
use crate::live::drivers::{Connection, Driver, RunContext};
use crate::live::protocol::ProjectSession;
use crate::live::scenario::Permissions;
use serde_json::{Map, Value, json};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// With any of these, the host would leave the stand-in for a cloud's model.
const PROVIDERS: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
];

/// A plugin from a folder runs where it is. One from a repository is copied to the host's cache, as a user's is.
async fn install(context: &RunContext<'_>, plugin: &Plugin) -> io::Result<()> {
    const COMMIT: &str = "git init -q . && echo '* -text -filter' >.git/info/attributes && git add -f . \
                          && git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m plugin";
    let mut commit = crate::live::drivers::isolated_command(context.plan, "/bin/sh".into());
    commit.args(["-c", COMMIT]).current_dir(&plugin.folder);
    set_up(context, commit).await?;
    let market = context.plan.scratch.0.join("markets").join(&plugin.market);
    let plugins =
        context.plan.project.iter().flat_map(|project| &project.plugins).filter(|other| other.market == plugin.market);
    let entry = |plugin: &Plugin| {
        listed_entry(plugin, json!({ "source": "url", "url": format!("file://{}", plugin.folder.display()) }))
    };
    let list = json!({ "name": plugin.market, "owner": { "name": "test" }, "plugins": plugins.map(entry).collect::<Vec<_>>() });
    let host = |words: &[&str]| {
        let mut command = Claude.command(context);
        command.arg("plugin").args(words).current_dir(context.plan.scratch.workspace());
        command
    };
    if !market.exists() {
        write(&market.join(".claude-plugin/marketplace.json"), list)?;
        set_up(context, host(&["marketplace", "add", &market.to_string_lossy()])).await?;
    }
    let name = format!("{}@{}", plugin.name, plugin.market);
    install_with(context, plugin, host(&["install", &name])).await?;
    // Whoever tests a plugin that starts switched off means a user who has switched it on.
    if [plugin.stated(), entry(plugin)].iter().any(|stated| stated["defaultEnabled"] == false) {
        install_with(context, plugin, host(&["enable", &name])).await?;
    }
    Ok(())
}

/// Settings from a flag overrule the project's.
fn settings(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Value> {
    let scratch = &context.plan.scratch;
    // The host also starts its shell to take a snapshot of it. Only a tool call ends by saving the folder.
    let shell = scratch.stub("bash");
    let save =
        format!("all=$*; [ ! -e {0} ] || cat {0} >\"${{all##*>| }}\"", crate::text::shell_word(scratch.shell_folder()));
    write(
        &shell,
        format!("#!/bin/sh\ncase $* in *'pwd -P >|'*) ;; *) exit 0 ;; esac\n{save}\n{}", stub_ending(scratch)),
    )?;
    std::fs::set_permissions(&shell, std::fs::Permissions::from_mode(0o755))?;
    let own = Claude.variables(context).into_iter().chain(PROVIDERS.map(|name| (name.to_owned(), String::new())));
    let mut variables: Map<_, _> = own.map(|(name, value)| (name, json!(value))).collect();
    variables
        .extend([("CLAUDE_CODE_SHELL".to_owned(), json!(shell)), ("CLAUDE_CODE_SHELL_PREFIX".to_owned(), json!(""))]);
    let mut settings =
        json!({ "env": variables, "hooks": own_hooks(context, project), "sandbox": { "enabled": false } });
    if context.plan.is_in_a_terminal() {
        // A headless host starts them without asking.
        settings["enableAllProjectMcpServers"] = json!(true);
    }
    if project.is_control {
        settings["disableAllHooks"] = json!(true);
    }
    if project.seeks_permission() && project.has_no_hooks {
        settings["permissions"]["ask"] = json!(["Bash"]);
    } else if project.seeks_permission() {
        // A rule would also be held against the command that a hook puts in its place, and deny that.
        let ask = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask" } });
        let handler =
            json!({ "type": "command", "command": format!("cat >/dev/null; echo '{ask}'; echo {RECORDER_MARK} >&2") });
        settings["hooks"]["PreToolUse"]
            .as_array_mut()
            .into_iter()
            .for_each(|groups| groups.push(json!({ "matcher": "Bash", "hooks": [handler] })));
    }
    Ok(settings)
}

fn command(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Command> {
    let (scratch, mut command) = (&context.plan.scratch, Claude.command(context));
    let servers: Map<_, _> =
        context.servers.iter().map(|server| (server.name.clone(), server_settings(server))).collect();
    write(&scratch.0.join("mcp.json"), json!({ "mcpServers": servers }))?;
    write(&scratch.0.join("settings.json"), settings(context, project)?)?;
    let mut allowed = allowed_tools(context, Permissions::Allow);
    allowed.extend(project.triggers().filter_map(|trigger| match trigger.action.call() {
        Action::Mcp { server, tool, .. } => Some(super::model_api::mcp_name(server, tool)),
        Action::Tool { name, .. } => Some(name.clone()),
        _ => None,
    }));
    add_variables(&mut command, project);
    if !context.plan.is_in_a_terminal() {
        command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        command.args(["--include-hook-events", "--permission-prompt-tool", "stdio"]);
    }
    command.args(["--permission-mode", "default", "--allowedTools", &allowed.join(",")]);
    command.arg("--settings").arg(scratch.0.join("settings.json")).arg("--mcp-config").arg(scratch.0.join("mcp.json"));
    command.args((!project.loads_project).then_some(["--setting-sources", "user"]).into_iter().flatten());
    Ok(command)
}

async fn connect(context: &RunContext<'_>, command: Command, session: String) -> io::Result<Connection> {
    Ok(match context.plan.is_in_a_terminal() {
        true => Connection::terminal(context.start_in_terminal(&command, &INTERFACE).await?),
        false => Connection::Pipes(context.start(command)?.into(), Box::new(Stream { session })),
    })
}

pub(super) async fn open(
    context: &RunContext<'_>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<Connection> {
    let (scratch, mut command) = (&context.plan.scratch, command(context, project)?);
    if let Some(session) = resumed {
        command.args(if session.is_empty() { vec!["--continue"] } else { vec!["--resume", &session] });
        return connect(context, command, session).await;
    }
    // Someone who works in a project has trusted it.
    trust(scratch, &[&project.root, &project.folder])?;
    project.user_config.iter().try_for_each(|(_, text)| write_bytes(&Claude.settings_file(scratch), text))?;
    if project.triggers().any(|trigger| trigger.action == Action::Event("prompt.expand".to_owned())) {
        write(&settings_folder(scratch).join(format!("commands/{}.md", ProjectSession::COMMAND)), Action::PROMPT)?;
    }
    for plugin in &project.plugins {
        install(context, plugin).await?;
    }
    connect(context, command, String::new()).await
}

struct Stream {
    session: String,
}

fn said(report: &Value) -> Said {
    let stdout = report["stdout"].as_str().unwrap_or_default().trim();
    let json = serde_json::from_str::<Value>(stdout).ok().filter(Value::is_object);
    let texts = |pointers: &[&str]| {
        Vec::from_iter(
            pointers.iter().filter_map(|pointer| Some(json.as_ref()?.pointer(pointer)?.as_str()?.to_owned())),
        )
    };
    let mut said = Said {
        reasons: texts(&[
            "/hookSpecificOutput/permissionDecisionReason",
            "/hookSpecificOutput/decision/message",
            "/reason",
            "/stopReason",
        ]),
        contexts: texts(&["/hookSpecificOutput/additionalContext"]),
        messages: if report["outcome"] == "success" { texts(&["/systemMessage"]) } else { Vec::new() },
    };
    said.reasons.extend(report["stderr"].as_str().filter(|_| report["exit_code"] == 2).map(str::to_owned));
    said.contexts.extend(json.is_none().then(|| stdout.to_owned()));
    said
}

fn reply(report: &Value) -> Reply {
    let text = |key: &str| report[key].as_str().unwrap_or_default().to_owned();
    // A handler that posts to a URL has the HTTP status there.
    let code = report["exit_code"].as_i64().filter(|code| *code < 200).map(|code| code as i32);
    let exit = match report["outcome"].as_str() {
        Some("cancelled") => Exit::Timeout,
        Some("success") => Exit::Code(code.unwrap_or(0)),
        _ => Exit::Code(code.unwrap_or(1)),
    };
    Reply { exit, stdout: crate::text::clip(&text("stdout"), 100_000).into_owned(), stderr: text("stderr") }
}

impl Client for Stream {
    fn prompt(&mut self, text: &str) -> Value {
        json!({ "type": "user", "message": { "role": "user", "content": text } })
    }

    fn clear(&mut self) -> Value {
        self.prompt("/clear")
    }

    fn session(&self) -> String {
        self.session.clone()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        message["session_id"].as_str().into_iter().for_each(|session| self.session = session.to_owned());
        let (event, request) = (message["hook_event"].as_str().unwrap_or_default().to_owned(), &message["request"]);
        Some(match (message["type"].as_str()?, message["subtype"].as_str().or(request["subtype"].as_str())) {
            ("system", Some("hook_started")) => News::HookStarted(event),
            ("system", Some("hook_response")) => News::HookEnded(
                event,
                Some((reply(message), said(message))).filter(|(reply, _)| !reply.stderr.contains(RECORDER_MARK)),
            ),
            ("control_request", Some("can_use_tool")) => {
                let is_a_check = matches!(request["decision_reason_type"].as_str(), Some("safetyCheck" | "workingDir"));
                News::Question {
                    id: message["request_id"].clone(),
                    is_its_own: is_a_check && request["matched_ask_rule"].is_null(),
                }
            }
            ("control_request", _) => News::Other(response(&message["request_id"], &json!({ "action": "cancel" }))),
            ("control_cancel_request", _) => News::QuestionWithdrawn,
            ("result", _) => News::TurnEnded,
            _ => return None,
        })
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        response(
            id,
            &if is_allowed {
                json!({ "behavior": "allow", "updatedInput": {} })
            } else {
                json!({ "behavior": "deny", "message": "Not now." })
            },
        )
    }

    fn failures_in(&self, stderr: &str) -> Vec<(String, Reply)> {
        let failure = |line: &str| {
            let (event, said) = (line.split_once(" hook [")?.0, line.rsplit_once("] failed:")?.1.trim());
            Some((
                event.to_owned(),
                Reply {
                    exit: if said == "Hook cancelled" { Exit::Timeout } else { Exit::Code(1) },
                    ..Reply::failing(said)
                },
            ))
        };
        stderr.lines().filter_map(failure).collect()
    }
}
