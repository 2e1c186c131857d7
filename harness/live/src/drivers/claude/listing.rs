//! Asks Claude Code what it has loaded, and tells what that means for a test.

use super::{Claude, control};
use crate::drivers::client::RECORDER_MARK;
use crate::drivers::process::HostProcess;
use crate::drivers::streaming::items;
use crate::drivers::{Driver, RunContext};
use crate::observation::{ListedHook, Listing};
use crate::protocol::{Doubt, Doubted, Opening, ProjectSession};
use hostcontract_predict::config::Document;
use hostcontract_tables::HandlerKind;
use serde_json::{Value, json};
use std::io;

pub(super) const SHELL: &str = "CLAUDE_CODE_SHELL";
const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";

/// A hook on any other event may notice that a session was cleared, or may leave something in the process.
const EVENTS_OF_A_TURN: [&str; 10] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "UserPromptSubmit",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
];

/// The settings of each source but our own, the ones that count last.
pub(super) struct Settings(Vec<Value>);

impl Settings {
    /// For a host that cannot be asked.
    pub(super) fn of_files(context: &RunContext<'_>, project: &ProjectSession) -> Self {
        let of_project = ["settings.json", "settings.local.json"].map(|name| project.folder.join(".claude").join(name));
        let files = of_project.into_iter().filter(|_| project.loads_project);
        let all = [Claude.settings_file(&context.plan.scratch)].into_iter().chain(files);
        Self(all.flat_map(|file| Document::read(&file)).map(|document| document.root).collect())
    }

    fn get(&self, pointer: &str) -> Option<&Value> {
        self.0.iter().rev().find_map(|settings| settings.pointer(pointer))
    }

    pub(super) fn mode(&self) -> Option<String> {
        Some(self.get("/permissions/defaultMode")?.as_str()?.to_owned())
    }

    /// What the shell of the tool reads first: the PATH of the settings, and what hooks have written for it.
    pub(super) fn shell_start_up(&self, context: &RunContext<'_>) -> String {
        let path = self.get("/env/PATH").and_then(Value::as_str).map(|path| format!("PATH={path}"));
        hostcontract_base::text::join(path.into_iter().chain([Claude.exports(context)]), "\n")
    }

    pub(crate) fn has_ask_rules(&self) -> bool {
        self.0.iter().any(|settings| items(&settings["permissions"]["ask"]).next().is_some())
    }

    pub(super) fn has_sandbox(&self) -> bool {
        self.get("/sandbox/enabled") == Some(&json!(true))
    }

    pub(crate) fn doubts(&self, context: &RunContext<'_>) -> Vec<Doubt> {
        let variable = |name: &str| {
            let of_case =
                context.plan.project.iter().flat_map(|project| &project.variables).find(|(own, _)| own == name);
            let own = self.get(&format!("/env/{name}")).and_then(Value::as_str);
            own.or(of_case.map(|(_, value)| value.as_str())).filter(|value| !value.is_empty())
        };
        let is_a_usual_shell =
            |path: &&str| path.starts_with('/') && ["/bin/bash", "/bin/zsh"].iter().any(|end| path.ends_with(end));
        let wrappers =
            [(SHELL_PREFIX, variable(SHELL_PREFIX)), (SHELL, variable(SHELL).filter(|path| !is_a_usual_shell(path)))];
        let mut doubts = Vec::from_iter(wrappers.into_iter().filter(|(_, value)| value.is_some()).map(|(name, _)| Doubt {
            about: Doubted::Commands,
            why: format!("would pass the command to the program in `{name}`, which a test does not start, because it could run the command"),
        }));
        let said = std::fs::read_to_string(context.plan.scratch.stderr()).unwrap_or_default();
        if self.has_sandbox() && !said.contains("Sandbox disabled") {
            let why = "would start the command in the sandbox that `sandbox.enabled` turns on, and because a test never runs a \
                       command, it cannot detect whether that sandbox stops it; to test the hooks and rules alone, give the \
                       case a .claude/settings.local.json that turns the sandbox off";
            doubts.push(Doubt { about: Doubted::CommandsInASandbox, why: why.to_owned() });
        }
        doubts
    }
}

/// A report names no command, so only its place tells whose it is.
const ORDER_OF_REPORTS: [HandlerKind; 4] =
    [HandlerKind::Command, HandlerKind::Model, HandlerKind::Http, HandlerKind::McpTool];

/// `None` from a build that does not know the request.
async fn answer_to(host: &mut HostProcess, request: &Value) -> io::Result<Option<Value>> {
    let Some(answer) = host.await_message(|message| message["response"]["request_id"] == request["request_id"]).await?
    else {
        let mut said = String::new();
        while let Some(line) = host.next_line().await? {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            said.extend(items(&message["errors"]).filter_map(Value::as_str).map(|error| format!(": {error}")));
        }
        return Err(io::Error::other(format!("it refused to start{said}")));
    };
    Ok(Some(answer["response"]["response"].clone()).filter(Value::is_object))
}

/// Whether a plugin may bring functions, which keep their variables for as long as the process lives.
pub(super) fn may_have_functions(project: &ProjectSession) -> bool {
    let in_skills = std::fs::read_dir(project.folder.join(".claude/skills")).into_iter().flatten().flatten();
    let names_a_module = |folder: std::fs::DirEntry| {
        std::fs::read_to_string(folder.path().join("hooks/hooks.json")).is_ok_and(|text| text.contains("\"modules\""))
    };
    project.has_functions || in_skills.into_iter().any(names_a_module)
}

pub(super) async fn ask(
    context: &RunContext<'_>,
    project: &ProjectSession,
    host: &mut HostProcess,
) -> io::Result<(Opening, Settings)> {
    let requests = ["get_hooks_listing", "get_settings"].map(|subtype| control(json!({ "subtype": subtype })));
    host.send(&requests[0]).await;
    let listed = answer_to(host, &requests[0]).await?;
    host.send(&requests[1]).await;
    let told = answer_to(host, &requests[1]).await?.unwrap_or_default();

    let sources = items(&told["sources"]).filter(|source| source["source"] != "flagSettings");
    let settings = match told.is_null() {
        true => Settings::of_files(context, project),
        false => Settings(sources.map(|source| source["settings"].clone()).collect()),
    };
    let is_the_users =
        |hook: &&Value| hook["disabled"] != true && !hook["commandText"].to_string().contains(RECORDER_MARK);
    let hooks = listed.as_ref().map(|listed| Vec::from_iter(items(&listed["hooks"]).filter(is_the_users)));
    let is_of_a_turn = |hook: &&Value| {
        EVENTS_OF_A_TURN.iter().any(|event| hook["event"] == *event)
            && hook["type"] == "command"
            && hook["editable"]["config"]["once"] != true
    };
    let has_only_plain_hooks = hooks.as_ref().is_some_and(|hooks| hooks.iter().all(is_of_a_turn))
        && settings.get("/agent").is_none()
        && !may_have_functions(project);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let hook = |hook: &&Value| ListedHook {
        event: text(&hook["event"]),
        command: Some(text(&hook["commandText"])),
        file: None,
        is_untrusted: false,
        is_switched_off: false,
    };
    let error = |error: &Value| {
        let key = Some(text(&error["path"])).filter(|key| !key.is_empty()).map(|key| format!(" at `{key}`"));
        format!("reports a problem in {}{}: {}", text(&error["file"]), key.unwrap_or_default(), text(&error["message"]))
    };
    let is_grave = |error: &&Value| error["severity"] != "warning";
    let opening = Opening {
        listing: Listing {
            order_of_reports: ORDER_OF_REPORTS.into(),
            refusals: Vec::new(),
            hooks: hooks.map(|hooks| hooks.iter().map(hook).collect()),
            errors: items(&told["errors"]).filter(is_grave).map(error).collect(),
        },
        doubts: settings.doubts(context),
        is_stub_certain: told["effective"]["env"][SHELL] == json!(context.plan.scratch.stub("bash")),
        has_no_shell: false,
        has_own_sandbox: settings.has_sandbox(),
        can_renew: has_only_plain_hooks,
        marks_renewals: true,
        runs_hooks_at_once: !has_only_plain_hooks,
    };
    Ok((opening, settings))
}
