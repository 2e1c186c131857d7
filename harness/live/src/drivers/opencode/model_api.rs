//! The Messages API, as OpenCode uses it.

use super::is_second_major;
use crate::drivers::messages_api::{self, last_prompt, offered, text_of};
use crate::drivers::streaming::{items, typed_error};
use crate::mock_model::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult};
use crate::protocol::{Plan, Scratch};
use axum::http::HeaderMap;
use hostcontract_predict::simulated_host::By;
use serde_json::{Value, json};

pub(super) struct Messages;

fn mcp_name(server: &str, tool: &str) -> String {
    format!("{server}_{tool}").replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn is_a_compaction(request: &Value) -> bool {
    let has_no_tools = items(&request["tools"]).next().is_none();
    has_no_tools && text_of(&request["system"]).contains("summarization")
        || last_prompt(request).contains("You MUST summarize")
}

fn tool_call(plan: &Plan, action: &Action) -> (String, Value) {
    let is_second = is_second_major(&plan.version);
    let either = |first: &'static str, second: &'static str| if is_second { second } else { first };
    let (path, absolute) = (either("filePath", "path"), |path: &str| plan.workspace().join(path));
    let shell = |command: &str| {
        let mut input = json!({ "command": command });
        // Older builds demand it, and OpenCode 2 has no such key.
        if !is_second {
            input["description"] = json!("A scripted step");
        }
        (either("bash", "shell"), input)
    };
    let (name, input) = match action {
        Action::Shell { command, .. } => shell(command),
        Action::Edit(edit) => ("write", json!({ path: absolute(&edit.path), "content": edit.content })),
        Action::Read(file) => ("read", json!({ path: absolute(file) })),
        Action::Mcp { tool, tag } => return (mcp_name("probe", tool.name()), json!({ "tag": tag })),
        Action::Call(call) => return (mcp_name(&call.server, &call.tool), json!(call.input)),
        Action::Named { name, input } => (name.as_str(), input.clone()),
        Action::Skill(name) | Action::UseSkill(name) => ("skill", json!({ either("name", "id"): name })),
        Action::Spawn { name, prompt, agent_type, .. } => {
            let agent = agent_type.as_deref().unwrap_or("general");
            let input = json!({ "description": name, "prompt": prompt, either("subagent_type", "agent"): agent });
            (either("task", "subagent"), input)
        }
        _ => shell("sleep 0.02"),
    };
    (name.to_owned(), input)
}

/// OpenCode 2 gives the model an error as JSON.
fn error_in(result: &ToolResult) -> (String, String) {
    let parsed: Value = serde_json::from_str(&result.text).unwrap_or_default();
    let text = |key: &str| parsed["error"][key].as_str().or(parsed[key].as_str()).map(str::to_owned);
    (text("type").unwrap_or_default(), text("message").unwrap_or(result.text.clone()))
}

impl ModelApi for Messages {
    fn read(&self, path: &str, headers: &HeaderMap, body: Value, text: String) -> Option<Request> {
        (path == "/v1/messages").then_some(())?;
        let mut sessions = ["x-opencode-session-id", "x-session-id", "x-session-affinity"].into_iter();
        let kind = match items(&body["tools"]).next() {
            _ if is_a_compaction(&body) => RequestKind::Compaction,
            // It asks for a title without tools.
            None => RequestKind::Side,
            _ => RequestKind::Turn,
        };
        Some(Request {
            kind,
            agent: sessions.find_map(|name| headers.get(name)?.to_str().ok()).unwrap_or_default().to_owned(),
            turn: None,
            results: messages_api::results_in(&body),
            offers_spawn: ["task", "subagent"].iter().any(|name| offered(&body, name).is_some()),
            prompt: last_prompt(&body),
            build: None,
            body,
            text,
        })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        let mut message = message.clone();
        // OpenCode 2 refuses a summary that lacks the headings which it has asked for.
        if let [Block::Text(summary)] = &mut message.blocks[..]
            && is_a_compaction(request)
        {
            let prompt = last_prompt(request);
            summary
                .extend(prompt.lines().filter(|line| line.starts_with("##")).map(|line| format!("\n{line}\n- None.")));
        }
        messages_api::write(request, &message, |action| tool_call(plan, action))
    }

    fn content_type(&self, request: &Value) -> &'static str {
        messages_api::content_type(request)
    }

    fn overloaded(&self) -> (u16, Value) {
        messages_api::overloaded()
    }

    fn has_started(&self, _: &ToolResult) -> bool {
        false
    }

    fn reports_denial(&self, _: &Scratch, _: &str) -> bool {
        false
    }

    fn error(&self, status: u16, message: &str) -> Value {
        typed_error(status, message)
    }

    fn refusal<'r>(&self, action: &Action, result: &'r ToolResult) -> Option<(By, Option<&'r str>)> {
        let (kind, message) = error_in(result);
        let is_denied = kind == "permission.rejected" || message.starts_with("The user has specified a rule");
        let is_missing =
            message.contains("Model tried to call unavailable tool") || message.starts_with("No tool named");
        // A rule that denies all calls of a tool takes it away. One that the host never had is only misspelt.
        let is_built_in = match action {
            Action::Named { name, .. } => ["bash", "shell", "read", "write", "edit", "grep", "glob"].contains(&&**name),
            _ => !matches!(action, Action::Call(_)),
        };
        (result.is_error && is_denied || is_missing && is_built_in).then_some((By::Rule, None))
    }

    fn succeeded(&self, _: &Action, result: &ToolResult) -> bool {
        !result.is_error && !result.text.starts_with("The arguments provided to the tool are invalid")
    }

    /// No exit code is an error to OpenCode.
    fn tools_that_hide_exit_codes(&self) -> &'static [&'static str] {
        &["bash", "shell"]
    }

    /// The two major versions put the call's id and the code in different places.
    fn has_failed(&self, payload: &Value, id: &str) -> Option<bool> {
        let exit = ["/metadata/exit", "/result/output/exit"].iter().find_map(|place| payload.pointer(place))?;
        (payload["callID"] == id || payload["id"] == id).then(|| exit != 0)
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        result.text.clone()
    }

    fn bare_error(&self, result: &ToolResult) -> String {
        error_in(result).1
    }

    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value> {
        offered(request, &mcp_name(server, tool)).cloned()
    }

    fn can_wait(&self) -> bool {
        false
    }
}
