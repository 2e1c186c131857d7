//! The Messages API, as Pi uses it.

use crate::drivers::messages_api::{self, last_prompt, offered, text_of};
use crate::drivers::streaming::typed_error;
use crate::mock_model::{Action, Message, ModelApi, Request, RequestKind, ToolResult};
use crate::protocol::{Plan, Scratch};
use axum::http::HeaderMap;
use hostcontract_predict::simulated_host::By;
use serde_json::{Value, json};

pub(super) struct Messages;

fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}").replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

fn tool_call(plan: &Plan, action: &Action) -> (String, Value) {
    let absolute = |path: &str| plan.workspace().join(path);
    let (name, input) = match action {
        Action::Shell { command, .. } => ("bash", json!({ "command": command })),
        Action::Edit(edit) => ("write", json!({ "path": absolute(&edit.path), "content": edit.content })),
        Action::Read(path) => ("read", json!({ "path": absolute(path) })),
        Action::Mcp { tool, tag } => return (mcp_name("probe", tool.name()), json!({ "tag": tag })),
        Action::Call(call) => return (mcp_name(&call.server, &call.tool), json!(call.input)),
        Action::Named { name, input } => (name.as_str(), input.clone()),
        _ => ("bash", json!({ "command": "sleep 0.02" })),
    };
    (name.to_owned(), input)
}

impl ModelApi for Messages {
    fn read(&self, path: &str, headers: &HeaderMap, body: Value, text: String) -> Option<Request> {
        (path == "/v1/messages").then_some(())?;
        let is_a_compaction = body["tools"].is_null() && text_of(&body["system"]).contains("summarization assistant");
        let session = headers.get("x-session-affinity").and_then(|session| session.to_str().ok());
        Some(Request {
            kind: if is_a_compaction { RequestKind::Compaction } else { RequestKind::Turn },
            agent: session.filter(|_| !is_a_compaction).unwrap_or_default().to_owned(),
            turn: None,
            results: messages_api::results_in(&body),
            offers_spawn: false,
            prompt: last_prompt(&body),
            build: None,
            body,
            text,
        })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        messages_api::write(request, message, |action| tool_call(plan, action))
    }

    fn content_type(&self, request: &Value) -> &'static str {
        messages_api::content_type(request)
    }

    fn overloaded(&self) -> (u16, Value) {
        messages_api::overloaded()
    }

    fn has_started(&self, result: &ToolResult) -> bool {
        result.text.contains("Command exited with code ")
    }

    fn reports_denial(&self, _: &Scratch, _: &str) -> bool {
        false
    }

    fn error(&self, status: u16, message: &str) -> Value {
        typed_error(status, message)
    }

    /// Only a function refuses a call, and its trace shows that.
    fn refusal<'r>(&self, _: &Action, _: &'r ToolResult) -> Option<(By, Option<&'r str>)> {
        None
    }

    fn succeeded(&self, _: &Action, result: &ToolResult) -> bool {
        !result.is_error
    }

    fn has_a_skill_tool(&self) -> bool {
        false
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        result.text.clone()
    }

    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value> {
        offered(request, &mcp_name(server, tool)).cloned()
    }

    fn can_wait(&self) -> bool {
        false
    }
}
