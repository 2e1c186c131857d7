//! GitHub Copilot CLI: its package, settings and flags.

mod model_api;
mod project;
mod reports;
mod server;

use super::common::{
    Guarded, PLUGIN, UNPACKED, guard_all, json_lines, npm_platform, quoted_after, real_settings, write,
};
use super::connection::Connection;
use super::{Driver, Launch, RunContext, Session};
use crate::mcp::{Attached, Endpoint};
use crate::mock_model::ModelApi;
use crate::protocol::{Opening, Plan, ProjectSession, Purpose, Scratch};
use crate::scenario::Permissions;
use futures_util::future::LocalBoxFuture;
use hostcontract_tables::{Channel, Version};
use serde_json::{Map, Value, json};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

const MODEL: &str = "standin";
const CACHE: &str = "XDG_CACHE_HOME";
/// How the types of the events start that are kept. Others are frequent, or hold the host's prompts.
const KEPT: [&str; 8] = [
    "result",
    "subagent.",
    "tool.execution_start",
    "tool.execution_complete",
    "permission.",
    "session.error",
    "session.compaction_start",
    "abort",
];

pub(super) struct Copilot;

fn settings_folder(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".copilot")
}

/// The files of this folder run from the last name to the first, and the recorder has to come before any guard.
fn recorder_file(scratch: &Scratch) -> PathBuf {
    settings_folder(scratch).join("hooks/~hostcontract.json")
}

fn servers(servers: &[Attached]) -> Value {
    let entry = |server: &Attached| {
        let mut settings = server.endpoint.settings();
        (settings["type"], settings["tools"]) =
            (json!(if matches!(server.endpoint, Endpoint::Url(_)) { "http" } else { "local" }), json!(["*"]));
        (server.name.clone(), settings)
    };
    servers.iter().map(entry).collect::<Map<_, _>>().into()
}

fn keep(log: &Path, event: &Value) -> io::Result<()> {
    let is_kept = event["type"].as_str().is_some_and(|kind| KEPT.iter().any(|start| kind.starts_with(start)));
    if is_kept { hostcontract_base::append_line(log, event.to_string().as_bytes()) } else { Ok(()) }
}

impl Driver for Copilot {
    fn programs(&self) -> &'static [&'static str] {
        &["copilot"]
    }

    fn package(&self, version: &Version) -> Option<String> {
        let platform =
            npm_platform()?.replace("linux", if hostcontract_sandbox::has_only_musl() { "linuxmusl" } else { "linux" });
        Some(format!("@github/copilot-{platform}@{version}"))
    }

    fn listed_packages(&self) -> &'static [&'static str] {
        &["@github/copilot"]
    }

    fn unpacking_variable(&self) -> Option<&'static str> {
        Some(CACHE)
    }

    fn model_api(&self) -> Option<&'static dyn ModelApi> {
        Some(&model_api::ChatCompletions)
    }

    fn instructions_file(&self) -> &'static str {
        "AGENTS.md"
    }

    fn settings_file(&self, scratch: &Scratch) -> PathBuf {
        settings_folder(scratch).join("settings.json")
    }

    fn sign_in_file(&self, scratch: &Scratch) -> PathBuf {
        settings_folder(scratch).join("config.json")
    }

    fn guarded(&self, real_home: &Path) -> Vec<Guarded> {
        guard_all(
            &real_settings("COPILOT_HOME", real_home.join(".copilot")),
            &["settings.json", "mcp-config.json", "hooks", "installed-plugins"],
        )
    }

    fn configure(&self, context: &RunContext<'_>) -> io::Result<()> {
        let (plan, scratch) = (context.plan, &context.plan.scratch);
        let hook = |event| json!([{ "type": "command", "bash": plan.recorder_for(event), "timeoutSec": 30 }]);
        let hooks: Map<_, _> = plan.events.iter().map(|event| (event.name.clone(), hook(event))).collect();
        write(
            &recorder_file(scratch),
            super::extra_hooks::text_with_extra_hooks(json!({ "version": 1, "hooks": hooks }), plan),
        )?;
        write(&settings_folder(scratch).join("mcp-config.json"), json!({ "mcpServers": servers(&context.servers) }))?;
        // Hooks inherit the variable that names the cache, and must be able to write there.
        if let Some(unpacked) = unpacked(plan).filter(|_| !cache(scratch).exists()) {
            std::fs::create_dir(cache(scratch))?;
            hostcontract_sandbox::files::symlink(unpacked.join("copilot"), cache(scratch).join("copilot"))?;
        }
        write(&scratch.0.join(PLUGIN).join("plugin.json"), json!({ "name": PLUGIN, "version": "1.0.0" }))?;
        context.write_skills(&scratch.0.join(PLUGIN).join("skills"), "")
    }

    fn variables(&self, context: &RunContext<'_>) -> Vec<(String, String)> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let mut variables = vec![
            ("COPILOT_HOME", text(settings_folder(&context.plan.scratch))),
            ("COPILOT_AUTO_UPDATE", "false".to_owned()),
        ];
        if unpacked(context.plan).is_some() {
            variables.extend(self.start_cache(context.plan).map(|cache| ("NODE_COMPILE_CACHE", text(cache))));
            variables.push((CACHE, text(cache(&context.plan.scratch))));
        }
        if let Some(url) = context.stand_in {
            variables.extend([
                ("COPILOT_OFFLINE", "true".to_owned()),
                ("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")),
                ("COPILOT_MODEL", MODEL.to_owned()),
            ]);
        }
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn run_turn<'a>(&self, launch: &'a Launch<'a>) -> LocalBoxFuture<'a, io::Result<Option<ExitStatus>>> {
        if launch.context.plan.has("surface", "server") {
            Box::pin(server::run_turn(launch))
        } else {
            Box::pin(run_prompt(launch))
        }
    }

    fn open_project<'a>(
        &self,
        context: &'a RunContext<'a>,
        project: &'a ProjectSession,
        resumed: Option<String>,
    ) -> LocalBoxFuture<'a, io::Result<(Connection, Opening)>> {
        Box::pin(project::open(context, project, resumed))
    }

    fn is_transcript(&self, path: &Path, session: Option<&str>) -> bool {
        path.ends_with(Path::new(session.unwrap_or_default()).join("events.jsonl"))
    }

    fn conversation<'t>(&self, transcript: &'t str) -> Vec<&'t str> {
        json_lines(transcript, |row| row["type"] == "user.message" || row["type"] == "assistant.message")
    }

    fn output_channel(&self, arguments: &[String]) -> Option<Channel> {
        let is_json = arguments.windows(2).any(|pair| pair == ["--output-format", "json"])
            || arguments.iter().any(|word| word == "--output-format=json");
        is_json.then_some(Channel::Stream)
    }

    fn refused_flag<'o>(&self, output: &'o str) -> Option<&'o str> {
        quoted_after(output, "error: unexpected argument").or_else(|| quoted_after(output, "error: unknown option"))
    }

    /// Compiling its script is a third of a start. A user's own programs are not to get the variable that names this.
    fn start_cache(&self, plan: &Plan) -> Option<PathBuf> {
        let is_ours =
            plan.project.as_ref().map_or(plan.orchestrator.is_none(), |project| project.purpose == Purpose::Replies);
        unpacked(plan).filter(|_| is_ours).map(|folder| folder.join("compiled"))
    }
}

fn unpacked(plan: &Plan) -> Option<PathBuf> {
    Some(plan.program.with_file_name(UNPACKED)).filter(|folder| folder.is_dir())
}

fn cache(scratch: &Scratch) -> PathBuf {
    scratch.0.join("cache")
}

fn turn_command(launch: &Launch<'_>) -> Command {
    let mut command = Copilot.command(launch.context);
    if launch.context.uses_skills() {
        command.arg("--plugin-dir").arg(launch.context.plan.scratch.0.join(PLUGIN));
    }
    command
}

/// One turn of `copilot -p`.
async fn run_prompt(launch: &Launch<'_>) -> io::Result<Option<ExitStatus>> {
    let mut command = turn_command(launch);
    command
        .arg(format!("--prompt={}", if launch.turn.is_compaction() { "/compact" } else { launch.prompt }))
        .args(["--output-format", "json"]);
    command.args(
        (launch.turn.permissions == Permissions::Allow)
            .then_some(["--allow-all-tools", "--allow-all-paths"])
            .into_iter()
            .flatten(),
    );
    command.arg(match launch.session {
        Session::Start(id) => format!("--session-id={id}"),
        Session::Resume(id) => format!("--resume={id}"),
    });
    let (mut host, mut will_interrupt) = (launch.context.start(command)?, launch.is_to_be_interrupted());
    host.close_stdin();
    loop {
        tokio::select! {
            line = host.next_line() => {
                let Some(line) = line? else { return host.wait().await.map(Some) };
                let event: Value = serde_json::from_str(&line).unwrap_or_default();
                launch.context.name(&event["sessionId"]);
                keep(&launch.context.plan.scratch.channel(Channel::Stream), &event)?;
            }
            () = launch.interrupt_cue(), if will_interrupt => {
                will_interrupt = false;
                host.interrupt()?;
            }
        }
    }
}
