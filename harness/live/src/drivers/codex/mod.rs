//! Codex, through `exec` or `app-server`.

mod app_server;
mod model_api;
mod overrides;
mod project;
mod reports;

use super::common::{
    DUMMY_KEY, Guarded, PLUGIN, RAISED_LIMIT, guard_all, json_lines, npm_platform, quoted_after, real_settings, write,
};
use super::connection::Connection;
use super::terminal::Interface;
use super::{Driver, Launch, RunContext, Sdk};
use crate::mock_model::ModelApi;
use crate::protocol::{Event, Opening, Plan, ProjectSession, Scratch};
use crate::scenario::{Permissions, Step, TreeSize};
use app_server::AppServer;
use futures_util::future::LocalBoxFuture;
use hostcontract_tables::Meaning;
use hostcontract_tables::{Channel, Conditions, Version};
use serde_json::{Map, json};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

const MARKETPLACE: &str = "hostcontract";

const INTERFACE: Interface = Interface {
    ready: &["for shortcuts"],
    dialog: "esc to cancel",
    working: "esc to interrupt",
    running: "Running ",
    is_its_own: |screen| !screen.contains("Reason:"),
    usual_choices: &["Use existing model", "Open restricted"],
    is_busy: |title| title.starts_with(|first| ('⠀'..='⣿').contains(&first)),
    starts_at_once: false,
    answers_commands: false,
};

pub(super) struct Codex;

fn codex_home(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".codex")
}

fn plugin_folder(scratch: &Scratch) -> PathBuf {
    codex_home(scratch).join("plugins/cache").join(MARKETPLACE).join(PLUGIN).join("local")
}

/// The model decides the generation of subagents, and the second comes with code mode.
fn is_second_generation(plan: &Plan) -> bool {
    plan.has("subagents", "v2")
}

impl Driver for Codex {
    fn programs(&self) -> &'static [&'static str] {
        &["codex"]
    }

    fn helpers(&self) -> &'static [&'static str] {
        &["codex-code-mode-host"]
    }

    /// With plugins on, it fetches the vendor's catalogue in the background.
    fn starts_for_itself(&self, command: &str) -> bool {
        command.contains("github.com/openai/plugins")
    }

    fn package(&self, version: &Version) -> Option<String> {
        Some(format!("@openai/codex@{version}-{}", npm_platform()?))
    }

    fn listed_packages(&self) -> &'static [&'static str] {
        &["@openai/codex"]
    }

    fn model_api(&self) -> Option<&'static dyn ModelApi> {
        Some(&model_api::Responses)
    }

    fn depth_needed(&self, conditions: &Conditions, size: TreeSize) -> u32 {
        // The second generation limits threads, not depth.
        if conditions.get("subagents").is_some_and(|generation| generation == "v2") {
            size.subagents
        } else {
            size.depth
        }
    }

    fn instructions_file(&self) -> &'static str {
        "AGENTS.md"
    }

    fn conversation<'t>(&self, transcript: &'t str) -> Vec<&'t str> {
        json_lines(transcript, |row| row["type"] == "response_item")
    }

    fn sdk(&self) -> Option<Sdk> {
        Some(Sdk {
            copies: &["@openai/codex*/vendor/*/*/codex", "codex_cli_bin/bin/codex"],
            option: "codexPathOverride",
        })
    }

    fn refused_flag<'o>(&self, output: &'o str) -> Option<&'o str> {
        quoted_after(output, "error: unexpected argument")
    }

    fn settings_file(&self, scratch: &Scratch) -> PathBuf {
        codex_home(scratch).join("config.toml")
    }

    fn sign_in_file(&self, scratch: &Scratch) -> PathBuf {
        codex_home(scratch).join("auth.json")
    }

    fn guarded(&self, real_home: &Path) -> Vec<Guarded> {
        guard_all(&real_settings("CODEX_HOME", real_home.join(".codex")), &["config.toml", "hooks.json", "plugins"])
    }

    fn configure(&self, context: &RunContext<'_>) -> io::Result<()> {
        let Plan { scratch, events, .. } = context.plan;
        let config = settings(context)?;
        write(&self.settings_file(scratch), toml::to_string(&config).map_err(io::Error::other)?)?;
        // The closing events allow three seconds at most, and the host warns of more.
        let timeout =
            |event: &Event| if [Meaning::SessionEnd, Meaning::TurnInterrupt].contains(&event.means) { 3 } else { 30 };
        let hook = |event| json!([{ "hooks": [{ "type": "command", "command": scratch.recorder_command(), "timeout": timeout(event) }] }]);
        let hooks: Map<_, _> = events.iter().map(|event| (event.name.clone(), hook(event))).collect();
        write(
            &codex_home(scratch).join("hooks.json"),
            super::extra_hooks::text_with_extra_hooks(json!({ "hooks": hooks }), context.plan),
        )
    }

    fn variables(&self, context: &RunContext<'_>) -> Vec<(String, String)> {
        let home = ("CODEX_HOME".to_owned(), codex_home(&context.plan.scratch).to_string_lossy().into_owned());
        [home].into_iter().chain(context.stand_in.map(|_| ("STANDIN_KEY".to_owned(), DUMMY_KEY.to_owned()))).collect()
    }

    /// Untrusted hooks are skipped without a word, and only the app server says what there is to trust.
    fn prepare<'a>(&self, context: &'a RunContext<'a>) -> LocalBoxFuture<'a, io::Result<()>> {
        Box::pin(AppServer::trust_hooks(context))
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
        if launch.context.plan.has("surface", "app-server") {
            Box::pin(AppServer::run_turn(launch))
        } else if launch.context.plan.is_in_a_terminal() {
            let command = in_terminal(turn_command(launch), launch.session.resumed());
            Box::pin(super::terminal_turn::run(launch, command, &INTERFACE))
        } else {
            Box::pin(exec(launch))
        }
    }

    fn output_channel(&self, arguments: &[String]) -> Option<Channel> {
        let has = |wanted: &str| arguments.iter().any(|word| word == wanted);
        has("app-server")
            .then_some(Channel::Rpc)
            .or((has("--json") || has("--experimental-json")).then_some(Channel::Stream))
    }
}

/// What goes into the user's config.toml.
fn settings(context: &RunContext<'_>) -> io::Result<serde_json::Value> {
    let scratch = &context.plan.scratch;
    let mut config = json!({
        "model": if is_second_generation(context.plan) { "gpt-5.6-sol" } else { "gpt-5.5" },
        "approval_policy": "never",
        // A real model chooses its own commands, so it stays in the sandbox.
        "sandbox_mode": if context.stand_in.is_some() { "danger-full-access" } else { "workspace-write" },
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "features": { "plugins": context.uses_skills(), "apps": false, "shell_snapshot": false },
    });
    if let Some(url) = context.stand_in {
        config["model_provider"] = json!("standin");
        config["model_providers"]["standin"] = json!({
        "name": "standin",
        "base_url": format!("{url}/v1"),
        "wire_api": "responses",
        "env_key": "STANDIN_KEY",
        });
        if !context.plan.keeps_retries() {
            let provider = &mut config["model_providers"]["standin"];
            (provider["request_max_retries"], provider["stream_max_retries"]) = (json!(0), json!(0));
        }
    }
    let workspace = context.plan.is_in_a_terminal().then(|| scratch.workspace());
    let trusted = context.plan.orchestrator.iter().filter(|_| !context.plan.scenario.untrusted);
    for folder in trusted.flat_map(|program| [&program.root, &program.folder]).chain(&workspace) {
        config["projects"][&*folder.to_string_lossy()]["trust_level"] = json!("trusted");
    }
    if let Some(config) = config.as_object_mut().filter(|_| context.plan.tests_the_orchestrators_permissions()) {
        config.retain(|key, _| key != "approval_policy" && key != "sandbox_mode");
    }
    if context.plan.has("depth", "custom") {
        if is_second_generation(context.plan) {
            config["features"]["multi_agent_v2"]["max_concurrent_threads_per_session"] = json!(RAISED_LIMIT);
        } else {
            config["agents"] = json!({ "max_depth": RAISED_LIMIT, "max_threads": RAISED_LIMIT });
        }
    }
    for server in &context.servers {
        let settings = &mut config["mcp_servers"][&server.name];
        *settings = server.endpoint.settings();
        (settings["required"], settings["supports_parallel_tool_calls"]) = (json!(true), json!(server.parallel));
    }
    if context.uses_skills() {
        config["plugins"][format!("{PLUGIN}@{MARKETPLACE}")]["enabled"] = json!(true);
        write(&plugin_folder(scratch).join(".codex-plugin/plugin.json"), json!({ "name": PLUGIN }))?;
        context.write_skills(&plugin_folder(scratch).join("skills"), "")?;
    }
    Ok(config)
}

/// The command for one turn, up to its subcommand.
fn turn_command(launch: &Launch<'_>) -> Command {
    let mut command = Codex.command(launch.context);
    // With a server attached, 0.177.3 takes over two seconds to exit.
    if !launch.keeps_running
        && !launch.turn.has(|step| matches!(step, Step::Mcp(_) | Step::Spawn(_)) || !step.servers().is_empty())
    {
        for server in &launch.context.servers {
            command.args(["-c", &format!("mcp_servers.{}.enabled=false", server.name)]);
        }
    }
    let asks_the_user = launch.turn.permissions == Permissions::Ask && launch.context.plan.is_in_a_terminal();
    if launch.turn.permissions == Permissions::Unattended || asks_the_user {
        command.args(["-c", "approval_policy=on-request", "-c", "sandbox_mode=read-only"]);
    }
    command
}

/// Without the flag, the session would run in a server that outlives the terminal.
fn in_terminal(mut command: Command, resumed: Option<&str>) -> Command {
    command.args(resumed.iter().flat_map(|session| ["resume", session])).arg("--no-daemon");
    command
}

async fn exec(launch: &Launch<'_>) -> io::Result<Option<ExitStatus>> {
    let mut command = turn_command(launch);
    // The prompt goes through standard input, so that one like `--help` stays a prompt.
    command
        .args(["exec", "--json", "--skip-git-repo-check"])
        .args(launch.session.resumed().iter().flat_map(|session| ["resume", session]))
        .arg("-");
    let mut host = launch.context.start(command)?;
    host.write(launch.prompt).await;
    host.close_stdin();

    host.keep_output_in(launch.context.plan.scratch.channel(Channel::Stream));
    let mut will_interrupt = launch.is_to_be_interrupted();
    loop {
        tokio::select! {
            message = host.next_message() => match message? {
                Some(message) if message["type"] == "thread.started" => launch.context.name(&message["thread_id"]),
                Some(_) => {}
                None => return host.wait().await.map(Some),
            },
            () = launch.interrupt_cue(), if will_interrupt => {
                will_interrupt = false;
                host.interrupt()?;
            }
        }
    }
}
