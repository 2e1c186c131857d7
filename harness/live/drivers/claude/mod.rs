//! Claude Code, headless.

mod wire;

use super::{
    DUMMY_KEY, Driver, Guarded, Launch, PLUGIN, RAISED_LIMIT, Stage, TurnEnd, guard_all, npm_platform, real_settings,
    write,
};
use crate::live::plan::Scratch;
use crate::live::process::host_command;
use crate::live::scenario::{Compaction, Permissions, Step};
use crate::live::standin::Wire;
use crate::table::{Channel, Version};
use crate::text::shell_word;
use futures_util::future::LocalBoxFuture;
use serde_json::{Map, Value, json};
use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use tokio::process::Command;

/// The stand-in reports more tokens than this to bring on a compaction.
const COMPACTION_WINDOW: u32 = 100_000;

/// Earlier builds are a script for Node.js, in the package that has no platform in its name.
const FIRST_NATIVE_BUILD: &str = "2.1.113";

pub(super) struct Claude;

fn settings_folder(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".claude")
}

impl Driver for Claude {
    fn programs(&self) -> &'static [&'static str] {
        &["claude", "cli.js"]
    }

    fn package(&self, version: &Version) -> Option<String> {
        let is_native = FIRST_NATIVE_BUILD.parse().is_ok_and(|first| *version >= first);
        Some(if is_native {
            format!("@anthropic-ai/claude-code-{}@{version}", npm_platform()?)
        } else {
            format!("@anthropic-ai/claude-code@{version}")
        })
    }

    fn wire(&self) -> Option<&'static dyn Wire> {
        Some(&wire::Messages)
    }

    fn instructions_file(&self) -> &'static str {
        "CLAUDE.md"
    }

    fn settings_file(&self, scratch: &Scratch) -> PathBuf {
        settings_folder(scratch).join("settings.json")
    }

    fn sign_in_file(&self, scratch: &Scratch) -> PathBuf {
        settings_folder(scratch).join(".credentials.json")
    }

    fn guarded(&self, real_home: &Path) -> Vec<Guarded> {
        let folder = real_settings("CLAUDE_CONFIG_DIR", real_home.join(".claude"));
        let mut guarded = guard_all(&folder, &["settings.json", "settings.local.json", "plugins"]);
        let state = real_settings("CLAUDE_CONFIG_DIR", real_home.to_owned()).join(".claude.json");
        guarded.push(Guarded { path: state, only_keys: &["mcpServers"] });
        guarded
    }

    fn configure(&self, stage: &Stage<'_>) -> io::Result<()> {
        let scratch = &stage.plan.scratch;
        let mut hooks = Map::new();
        for event in &stage.plan.events {
            let mut command = scratch.recorder_command();
            let mut group = json!({});
            match &*event.means {
                // This hook replaces the host's own work, and must print the folder.
                "worktree.create" => {
                    command += &format!(" && mktemp -d {}", shell_word(scratch.temp().join("worktree.XXXXXX")))
                }
                "file.change" => {
                    group["matcher"] = json!(scratch.watched_file().file_name().map(|name| name.to_string_lossy()))
                }
                _ => {}
            }
            // Without a time-out of its own, the SessionEnd hook is ended early on a busy machine.
            group["hooks"] = json!([{ "type": "command", "command": command, "timeout": 30 }]);
            hooks.insert(event.name.clone(), json!([group]));
        }
        write(
            &self.settings_file(scratch),
            super::extra_hooks::text_with_extra_hooks(json!({ "hooks": hooks }), stage.plan),
        )?;
        write(&scratch.0.join("mcp.json"), json!({ "mcpServers": { "probe": scratch.probe_server() } }))?;
        let plugin = scratch.0.join(PLUGIN);
        write(&plugin.join(".claude-plugin/plugin.json"), json!({ "name": PLUGIN, "version": "1.0.0" }))?;
        stage.write_skills(&plugin.join("skills"), "!`echo inline`")
    }

    fn run_turn<'a>(&self, launch: &'a Launch<'a>) -> LocalBoxFuture<'a, io::Result<TurnEnd>> {
        Box::pin(run_turn(launch))
    }
}

fn command(launch: &Launch<'_>) -> Command {
    let Stage { plan, stand_in, .. } = launch.stage;
    let scratch = &plan.scratch;
    let mut command = host_command(plan);
    command.env("CLAUDE_CONFIG_DIR", settings_folder(scratch)).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    if let Some(url) = stand_in {
        command.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", DUMMY_KEY).env("CLAUDE_CODE_MAX_RETRIES", "0");
    }
    if plan.has("depth", "custom") {
        command.env("CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH", RAISED_LIMIT.to_string());
    }
    if launch.stage.uses(|step| *step == Step::Compact(Compaction::Auto)) {
        command.env("CLAUDE_CODE_AUTO_COMPACT_WINDOW", COMPACTION_WINDOW.to_string());
    }
    if launch.stage.uses(|step| matches!(step, Step::Task(_))) {
        command.env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1").env("CLAUDE_CODE_ENABLE_TASKS", "1");
    }
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]);
    match launch.resume {
        Some(session) => command.args(["--resume", session]),
        None => command.args(["--session-id", &uuid::Uuid::new_v4().to_string()]),
    };
    let allowed = "Agent,Skill,Read,Write,Edit,EnterWorktree,ExitWorktree,mcp__probe";
    match launch.turn.permissions {
        Permissions::Allow => {
            command.args(["--permission-mode", "default", "--allowedTools", &format!("Bash,{allowed}")])
        }
        Permissions::Ask => command.args([
            "--permission-mode",
            "default",
            "--allowedTools",
            allowed,
            "--permission-prompt-tool",
            "stdio",
        ]),
        Permissions::Auto => command.args(["--permission-mode", "auto"]),
    };
    if plan.is_trial {
        command.args(["--permission-prompt-tool", "stdio"]);
    }
    if launch.stage.uses_mcp() {
        command.arg("--mcp-config").arg(scratch.0.join("mcp.json"));
    }
    if launch.stage.uses_skills() {
        command.arg("--plugin-dir").arg(scratch.0.join(PLUGIN));
    }
    for step in &launch.turn.steps {
        if let Step::Setup(kind) = step {
            command.arg(format!("--{}", json!(kind).as_str().unwrap_or_default()));
        }
    }
    command
}

fn control(request: Value) -> Value {
    json!({ "type": "control_request", "request_id": uuid::Uuid::new_v4().to_string(), "request": request })
}

async fn run_turn(launch: &Launch<'_>) -> io::Result<TurnEnd> {
    let scratch = &launch.stage.plan.scratch;
    let mut prompt = if launch.turn.is_compaction() { "/compact" } else { launch.prompt }.to_owned();
    // Each of these is sent when the one before has been answered.
    let mut outbox = VecDeque::new();
    for step in &launch.turn.steps {
        match step {
            Step::SkillCommand(name) => prompt = format!("/{PLUGIN}:{name} {prompt}"),
            Step::SwitchModel(model) => outbox.push_back(control(json!({ "subtype": "set_model", "model": model }))),
            Step::AddDirectory(path) => outbox.push_back(control(json!({ "subtype": "register_repo_root", "directory": scratch.workspace().join(path).to_string_lossy() }))),
            _ => {}
        }
    }
    let mut will_interrupt = launch.is_to_be_interrupted();
    let is_trial = launch.stage.plan.is_trial;
    let is_duplex = is_trial || !outbox.is_empty() || will_interrupt || launch.turn.permissions == Permissions::Ask;
    let mut command = command(launch);
    if is_duplex {
        command.args(["--input-format", "stream-json"]);
        outbox.push_back(json!({ "type": "user", "message": { "role": "user", "content": prompt } }));
    }
    let mut host = launch.stage.start(command)?;
    // The prompt goes through standard input, so that one like `--help` stays a prompt.
    match outbox.pop_front() {
        Some(first) => host.send(&first).await,
        None => {
            host.write(&prompt).await;
            host.close_stdin();
        }
    }

    let (mut session, log) = (None, scratch.channel(Channel::Stream));
    loop {
        let message = tokio::select! {
            message = host.next_message(&log) => message?,
            () = launch.interrupt_cue(), if will_interrupt => {
                will_interrupt = false;
                host.send(&control(json!({ "subtype": "interrupt" }))).await;
                continue;
            }
        };
        let Some(message) = message else { break };
        match message["type"].as_str() {
            Some("control_response") => {
                if let Some(next) = outbox.pop_front() {
                    host.send(&next).await;
                }
            }
            Some("control_request") => {
                let answer = match message["request"]["subtype"].as_str() {
                    Some("can_use_tool") if is_trial => json!({ "behavior": "deny", "message": "Not now." }),
                    Some("can_use_tool") => json!({ "behavior": "allow", "updatedInput": message["request"]["input"] }),
                    _ => json!({ "action": "cancel" }),
                };
                host.send(&json!({ "type": "control_response", "response": { "subtype": "success", "request_id": message["request_id"], "response": answer } })).await;
            }
            Some("result") => {
                session = message["session_id"].as_str().map(str::to_owned);
                host.close_stdin();
            }
            _ => {}
        }
    }
    Ok(TurnEnd { status: host.wait().await?, session })
}
