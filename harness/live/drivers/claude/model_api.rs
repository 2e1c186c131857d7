//! The Messages API, as Claude Code uses it.

use super::{COMPACTION_WINDOW, PLUGIN};
use crate::live::drivers::streaming::{EVENT_STREAM, items, typed_error, typed_events};
use crate::live::protocol::Plan;
use crate::live::standin::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult};
use axum::http::HeaderMap;
use serde_json::{Value, json};

const COMPACTION_CUE: &str = "create a detailed summary of the conversation";

/// The tool by which the subagent of a hook gives its verdict.
const VERDICT_TOOL: &str = "StructuredOutput";

pub(super) struct Messages;

/// Content is a string, or a list of blocks.
fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(|| items(content).filter_map(|block| block["text"].as_str()).collect(), str::to_owned)
}

pub(super) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
        .replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn tool_call(plan: &Plan, action: &Action) -> (String, Value) {
    let absolute = |path: &str| plan.workspace().join(path).to_string_lossy().into_owned();
    let (name, input) = match action {
        Action::Shell { command, .. } => ("Bash", json!({ "command": command, "description": "A scripted step" })),
        Action::Wait(_) => ("Bash", json!({ "command": "sleep 0.02", "description": "Waiting for a child" })),
        Action::Edit(edit) => ("Write", json!({ "file_path": absolute(&edit.path), "content": edit.content })),
        Action::Read(path) => ("Read", json!({ "file_path": absolute(path) })),
        Action::Mcp { tool, tag } => return (format!("mcp__probe__{}", tool.name()), json!({ "tag": tag })),
        Action::Call(call) => return (mcp_name(&call.server, &call.tool), json!(call.input)),
        Action::Named { name, input } => (name.as_str(), input.clone()),
        Action::FindTools { server, tools } => {
            let names = crate::text::join(tools.iter().map(|tool| mcp_name(server, tool)), ",");
            ("ToolSearch", json!({ "query": format!("select:{names}"), "max_results": tools.len() }))
        }
        Action::Skill(name) => ("Skill", json!({ "skill": format!("{PLUGIN}:{name}"), "args": "briefly" })),
        Action::UseSkill(name) => ("Skill", json!({ "skill": name })),
        Action::Verdict(verdict) => (VERDICT_TOOL, verdict.clone()),
        Action::Spawn { name, prompt, background, agent_type } => {
            let agent_type = agent_type.as_deref().unwrap_or("general-purpose");
            let mut input = json!({ "description": name, "prompt": prompt, "subagent_type": agent_type });
            // Leaving it out for a background child puts the host's default to the test.
            if !background {
                input["run_in_background"] = json!(false);
            }
            ("Agent", input)
        }
        Action::CreateTask(subject) => ("TaskCreate", json!({ "subject": subject, "description": "A scripted step" })),
        Action::CompleteTask(number) => ("TaskUpdate", json!({ "taskId": number.to_string(), "status": "completed" })),
        Action::EnterWorktree(name) => ("EnterWorktree", json!({ "name": name })),
        Action::LeaveWorktree => ("ExitWorktree", json!({ "action": "remove", "discard_changes": true })),
    };
    (name.to_owned(), input)
}

impl ModelApi for Messages {
    fn read(&self, path: &str, headers: &HeaderMap, body: Value, text: String) -> Option<Request> {
        if path != "/v1/messages" {
            return None;
        }
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::to_owned);
        let last_prompt = items(&body["messages"])
            .rfind(|message| message["role"] == "user")
            .map(|message| text_of(&message["content"]));
        let kind = match last_prompt {
            Some(prompt) if prompt.contains(COMPACTION_CUE) => RequestKind::Compaction,
            _ if items(&body["tools"]).any(|tool| tool["name"] == VERDICT_TOOL) => RequestKind::Verdict,
            _ if body["output_config"]["format"]["schema"]["properties"]["ok"].is_object() => RequestKind::Verdict,
            // A turn whose stream failed is asked again without one, and has its tools still.
            _ if items(&body["tools"]).count() > 1 => RequestKind::Turn,
            _ => RequestKind::Side,
        };
        let results = items(&body["messages"]).flat_map(|message| items(&message["content"])).filter_map(|block| {
            let result = ToolResult { text: text_of(&block["content"]), is_error: block["is_error"] == true };
            Some((block["tool_use_id"].as_str()?.to_owned(), result))
        });
        let offers_spawn = items(&body["tools"]).any(|tool| tool["name"] == "Agent");
        let agent = header("x-claude-code-agent-id").or_else(|| header("x-claude-code-session-id")).unwrap_or_default();
        let results = results.collect();
        Some(Request { kind, agent, turn: None, results, offers_spawn, body, text })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        let tokens = message.tokens.unwrap_or(if message.fills_context { COMPACTION_WINDOW * 3 / 2 } else { 1000 });
        let usage = json!({ "input_tokens": tokens, "output_tokens": 10 });
        let start = json!({ "id": message.id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage });
        let mut groups = vec![vec![json!({ "type": "message_start", "message": start })]];
        let mut stop_reason = "end_turn";
        for (index, block) in message.blocks.iter().enumerate() {
            let (opening, delta) = match block {
                Block::Text(text) => {
                    (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }))
                }
                Block::Call { id, action } => {
                    stop_reason = "tool_use";
                    let (name, input) = tool_call(plan, action);
                    (
                        json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                        json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
                    )
                }
            };
            groups.push(vec![
                json!({ "type": "content_block_start", "index": index, "content_block": opening }),
                json!({ "type": "content_block_delta", "index": index, "delta": delta }),
                json!({ "type": "content_block_stop", "index": index }),
            ]);
        }
        groups.push(vec![
            json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ]);
        groups.iter().map(|events| typed_events(events)).collect()
    }

    fn content_type(&self) -> &'static str {
        EVENT_STREAM
    }

    fn error(&self, message: &str) -> Value {
        typed_error(message)
    }

    /// A task that a hook keeps open is no error.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool {
        !result.is_error && (!matches!(action, Action::CompleteTask(_)) || result.text.starts_with("Updated task"))
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        result.text.split("<system-reminder>").next().unwrap_or_default().to_owned()
    }

    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value> {
        items(&request["tools"]).find(|offered| offered["name"] == mcp_name(server, tool)).cloned()
    }

    fn verdict(&self, request: &Value, verdict: Value) -> Block {
        match items(&request["tools"]).next() {
            Some(_) => Block::Call { id: "verdict".to_owned(), action: Action::Verdict(verdict) },
            None => Block::Text(verdict.to_string()),
        }
    }

    fn can_wait(&self) -> bool {
        false
    }
}
