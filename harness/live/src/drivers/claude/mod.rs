//! Claude Code: its package, settings and flags.

mod headless;
mod listing;
mod model_api;
mod mods;
mod orchestrator;
mod project;
mod stream;

use super::common::{
    DUMMY_KEY, Guarded, PLUGIN, RAISED_LIMIT, guard_all, json_lines, npm_platform, quoted_after, real_settings, write,
};
use super::connection::Connection;
use super::terminal::Interface;
use super::{Driver, Launch, RunContext, Sdk, Session};
use crate::mcp::{Attached, Endpoint};
use crate::mock_model::ModelApi;
use crate::observation::FunctionReport;
use crate::protocol::{Opening, Plan, ProjectSession, Scratch};
use crate::scenario::{Compaction, Permissions, Step};
use futures_util::future::LocalBoxFuture;
use hostcontract_base::text::shell_word;
use hostcontract_tables::Meaning;
use hostcontract_tables::{Channel, Version};
use serde_json::{Map, Value, json};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// The stand-in reports more tokens than this to bring on a compaction.
const COMPACTION_WINDOW: u32 = 100_000;

/// Earlier builds are a script for Node.js, in the package that has no platform in its name.
const FIRST_NATIVE_BUILD: &str = "2.1.113";

/// The names that the tool for subagents has had, the newest first.
const SPAWN_TOOLS: [&str; 2] = ["Agent", "Task"];

const RETRIES: &str = "CLAUDE_CODE_MAX_RETRIES";

const INTERFACE: Interface = Interface {
    ready: &["for shortcuts", "shift+tab to cycle"],
    dialog: "esc to cancel",
    working: "esc to interrupt",
    running: "$ ",
    is_its_own: |_| false,
    usual_choices: &["Continue"],
    is_busy: |title| title.starts_with(|first: char| !first.is_ascii() && first != '✳'),
    starts_at_once: true,
    answers_commands: true,
};

pub(super) struct Claude;

fn settings_folder(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".claude")
}

/// Notes that the user has answered the question about trusting these folders.
fn trust(scratch: &Scratch, folders: &[&Path]) -> io::Result<()> {
    let trusted =
        folders.iter().map(|folder| (folder.to_string_lossy().into_owned(), json!({ "hasTrustDialogAccepted": true })));
    write(&settings_folder(scratch).join(".claude.json"), json!({ "projects": Map::from_iter(trusted) }))
}

impl Driver for Claude {
    fn programs(&self) -> &'static [&'static str] {
        &["claude", "cli.js"]
    }

    fn package(&self, version: &Version) -> Option<String> {
        let is_native = FIRST_NATIVE_BUILD.parse().is_ok_and(|first| *version >= first);
        Some(if is_native {
            let library = if hostcontract_sandbox::has_only_musl() { "-musl" } else { "" };
            format!("@anthropic-ai/claude-code-{}{library}@{version}", npm_platform()?)
        } else {
            format!("@anthropic-ai/claude-code@{version}")
        })
    }

    fn listed_packages(&self) -> &'static [&'static str] {
        &["@anthropic-ai/claude-code"]
    }

    fn model_api(&self) -> Option<&'static dyn ModelApi> {
        Some(&model_api::Messages)
    }

    fn instructions_file(&self) -> &'static str {
        "CLAUDE.md"
    }

    /// Some builds note a call at once, and write the messages that lead up to it a moment later.
    fn conversation<'t>(&self, transcript: &'t str) -> Vec<&'t str> {
        json_lines(transcript, |row| row["message"].is_object())
    }

    fn output_channel(&self, arguments: &[String]) -> Option<Channel> {
        arguments.iter().any(|word| word.ends_with("stream-json")).then_some(Channel::Stream)
    }

    fn added_arguments(&self, plan: &Plan, given: &[String]) -> Vec<String> {
        orchestrator::added_arguments(plan, given)
    }

    fn prepare_terminal(&self, plan: &Plan, folder: &Path) -> io::Result<()> {
        if plan.scenario.untrusted { Ok(()) } else { orchestrator::trust(&plan.scratch, folder) }
    }

    fn optional_variables(&self) -> &'static [&'static str] {
        &[RETRIES]
    }

    fn function_reports(&self, scratch: &Scratch) -> Vec<FunctionReport> {
        mods::reports(scratch)
    }

    fn has_logged_a_request(&self, scratch: &Scratch, since: std::time::SystemTime) -> bool {
        mods::has_a_request_since(scratch, since)
    }

    fn exports(&self, context: &RunContext<'_>) -> String {
        let files =
            walkdir::WalkDir::new(settings_folder(&context.plan.scratch).join("session-env")).into_iter().flatten();
        hostcontract_base::text::join(files.flat_map(|file| std::fs::read_to_string(file.path())), "\n")
    }

    fn shell_start_up(&self, context: &RunContext<'_>, project: &ProjectSession) -> String {
        listing::Settings::of_files(context, project).shell_start_up(context)
    }

    fn reporting_flag(&self) -> Option<&'static str> {
        Some(project::REPORTING_FLAG)
    }

    fn sdk(&self) -> Option<Sdk> {
        Some(orchestrator::SDK)
    }

    fn refused_flag<'o>(&self, output: &'o str) -> Option<&'o str> {
        quoted_after(output, "error: unknown option")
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

    fn configure(&self, context: &RunContext<'_>) -> io::Result<()> {
        let scratch = &context.plan.scratch;
        let mut hooks = Map::new();
        for event in &context.plan.events {
            let mut command = scratch.recorder_command();
            let mut group = json!({});
            match event.means {
                // This hook replaces the host's own work, and must print the folder.
                Meaning::WorktreeCreate => {
                    command += &format!(" && mktemp -d {}", shell_word(scratch.temp().join("worktree.XXXXXX")))
                }
                Meaning::FileChange => {
                    group["matcher"] = json!(scratch.watched_file().file_name().map(|name| name.to_string_lossy()))
                }
                _ => {}
            }
            // Without a time-out of its own, the SessionEnd hook is ended early on a busy machine.
            group["hooks"] = json!([{ "type": "command", "command": command, "timeout": 30 }]);
            hooks.insert(event.name.clone(), json!([group]));
        }
        let mut settings = json!({ "hooks": hooks });
        let servers: Map<_, _> =
            context.servers.iter().map(|server| (server.name.clone(), server_settings(server))).collect();
        let servers = json!({ "mcpServers": servers });
        write(&scratch.0.join("mcp.json"), &servers)?;
        if context.plan.orchestrator.is_some() {
            orchestrator::configure(context, &mut settings, &servers)?;
        }
        write(&self.settings_file(scratch), super::extra_hooks::text_with_extra_hooks(settings, context.plan))?;
        if context.plan.is_in_a_terminal() {
            trust(scratch, &[&scratch.workspace()])?;
        }
        let plugin = scratch.0.join(PLUGIN);
        write(&plugin.join(".claude-plugin/plugin.json"), json!({ "name": PLUGIN, "version": "1.0.0" }))?;
        context.write_skills(&plugin.join("skills"), "!`echo inline`")
    }

    fn variables(&self, context: &RunContext<'_>) -> Vec<(String, String)> {
        let settings = settings_folder(&context.plan.scratch).to_string_lossy().into_owned();
        let mut variables =
            vec![("CLAUDE_CONFIG_DIR", settings), ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".to_owned())];
        if let Some(url) = context.stand_in {
            // The terminal takes an API key only after a dialog.
            let key = if context.plan.is_in_a_terminal() { "ANTHROPIC_AUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
            variables.extend([("ANTHROPIC_BASE_URL", url.to_owned()), (key, DUMMY_KEY.to_owned())]);
            // This is the vendor's way for a program that starts the host to choose its provider.
            variables
                .extend(context.plan.is_redirected.then(|| ("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1".to_owned())));
            variables.extend((!context.plan.keeps_retries()).then(|| (RETRIES, "0".to_owned())));
        }
        if context.plan.is_in_a_terminal() {
            // It skips the first-run set-up, which needs the vendor's service.
            variables.push(("IS_DEMO", "1".to_owned()));
        }
        if context.plan.has("depth", "custom") {
            variables.push(("CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH", RAISED_LIMIT.to_string()));
        }
        if context.uses(|step| *step == Step::Compact(Compaction::Auto)) {
            variables.push(("CLAUDE_CODE_AUTO_COMPACT_WINDOW", COMPACTION_WINDOW.to_string()));
        }
        if context.uses(|step| matches!(step, Step::Task(_))) {
            variables.extend(
                ["CLAUDE_CODE_ENABLE_TODO_TOOLS", "CLAUDE_CODE_ENABLE_TASKS"].map(|name| (name, "1".to_owned())),
            );
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn open_project<'a>(
        &self,
        context: &'a RunContext<'a>,
        project: &'a ProjectSession,
        resumed: Option<String>,
    ) -> LocalBoxFuture<'a, io::Result<(Connection, Opening)>> {
        Box::pin(project::open(context, project, resumed))
    }

    fn run_turn<'a>(&self, launch: &'a Launch<'a>) -> LocalBoxFuture<'a, io::Result<Option<ExitStatus>>> {
        match launch.context.plan.is_in_a_terminal() {
            true => Box::pin(super::terminal_turn::run(launch, command(launch), &INTERFACE)),
            false => Box::pin(headless::run_turn(launch)),
        }
    }
}

fn server_settings(server: &Attached) -> Value {
    let mut settings = server.endpoint.settings();
    if matches!(server.endpoint, Endpoint::Url(_)) {
        settings["type"] = json!("http");
    }
    settings
}

fn allowed_tools(context: &RunContext<'_>, permissions: Permissions) -> Vec<String> {
    if permissions == Permissions::Ask && context.uses(|step| step.attempt().is_some()) {
        return ["Agent", "Skill", "Read"].map(str::to_owned).into();
    }
    let shell = (permissions == Permissions::Allow).then_some("Bash");
    let own = shell.into_iter().chain(["Agent", "Skill", "Read", "Write", "Edit", "EnterWorktree", "ExitWorktree"]);
    let named = context
        .plan
        .scenario
        .steps()
        .filter_map(|step| if let Step::Tool(call) = step { Some(&*call.name) } else { None });
    own.chain(named)
        .map(str::to_owned)
        .chain(context.servers.iter().map(|server| format!("mcp__{}", server.name)))
        .collect()
}

fn command(launch: &Launch<'_>) -> Command {
    let plan = launch.context.plan;
    let scratch = &plan.scratch;
    let mut command = Claude.command(launch.context);
    let is_headless = !plan.is_in_a_terminal();
    command.args(is_headless.then_some(["-p", "--output-format", "stream-json", "--verbose"]).into_iter().flatten());
    command.arg("--strict-mcp-config");
    match launch.session {
        Session::Resume(id) => command.args(["--resume", id]),
        Session::Start(id) => command.args(["--session-id", id]),
    };
    match launch.turn.permissions {
        Permissions::Auto => command.args(["--permission-mode", "auto"]),
        other => command.args([
            "--permission-mode",
            "default",
            "--allowedTools",
            &allowed_tools(launch.context, other).join(","),
        ]),
    };
    if is_headless && launch.turn.permissions == Permissions::Ask {
        command.args(["--permission-prompt-tool", "stdio"]);
    }
    if !launch.context.servers.is_empty() {
        command.arg("--mcp-config").arg(scratch.0.join("mcp.json"));
    }
    if launch.context.uses_skills() {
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

fn response(request_id: &Value, answer: &Value) -> Value {
    json!({ "type": "control_response", "response": { "subtype": "success", "request_id": request_id, "response": answer } })
}
