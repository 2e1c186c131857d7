//! The Responses API, as Codex uses it.

use super::{PLUGIN, is_second_generation, plugin_folder};
use crate::live::plan::Plan;
use crate::live::standin::{Action, Block, Message, Request, RequestKind, ToolResult, Wire};
use crate::text::shell_word;
use axum::http::HeaderMap;
use serde_json::{Value, json};

const COMPACTION_CUE: &str = "CONTEXT CHECKPOINT COMPACTION";
const FULL_CONTEXT: u32 = 900_000;
const WAIT_MS: u32 = 10_000;

pub(super) struct Responses;

fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string, or a list of parts.
fn text_of(content: &Value) -> String {
    content
        .as_str()
        .map_or_else(|| crate::text::join(items(content).filter_map(|part| part["text"].as_str()), "\n"), str::to_owned)
}

/// How one build and model want tools to be called.
struct Dialect {
    code_mode: bool,
    /// Builds before namespaces for the subagent tools offer `spawn_agent` bare, and end an MCP namespace in `__`.
    is_early: bool,
}

impl Dialect {
    fn item(&self, plan: &Plan, request: &Value, id: &str, action: &Action) -> Value {
        let function = |namespace: Option<&str>, name: &str, arguments: Value| {
            let mut call =
                json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
            if let Some(namespace) = namespace {
                call["namespace"] = json!(namespace);
            }
            call
        };
        let custom = |name: &str, input: String| json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input });
        let script = |tool: &str, argument: Value| custom("exec", format!("text(await tools.{tool}({argument}))"));
        let shell = |command: &str, asks: bool| {
            let mut arguments = json!({ "cmd": command, "login": false });
            if asks {
                (arguments["sandbox_permissions"], arguments["justification"]) =
                    (json!("require_escalated"), json!("A scripted step"));
            }
            if self.code_mode { script("exec_command", arguments) } else { function(None, "exec_command", arguments) }
        };
        let agents = if self.code_mode { Some("collaboration") } else { (!self.is_early).then_some("multi_agent_v1") };
        match action {
            Action::Shell { command, asks } => shell(command, *asks),
            Action::Edit(edit) => {
                let lines: String = edit.content.lines().map(|line| format!("+{line}\n")).collect();
                let patch = format!("*** Begin Patch\n*** Add File: {}\n{lines}*** End Patch\n", edit.path);
                if self.code_mode { script("apply_patch", json!(patch)) } else { custom("apply_patch", patch) }
            }
            Action::Mcp { tool, tag } if self.code_mode => {
                script(&format!("mcp__probe__{}", tool.name()), json!({ "tag": tag }))
            }
            Action::Mcp { tool, tag } => function(
                Some(if self.is_early { "mcp__probe__" } else { "mcp__probe" }),
                tool.name(),
                json!({ "tag": tag }),
            ),
            // The host lists a skill, and the model reads its file. One that is not listed, it could not find.
            Action::Skill(name) if request.to_string().contains(&format!("{PLUGIN}:{name}")) => shell(
                &format!("cat {}", shell_word(plugin_folder(&plan.scratch).join("skills").join(name).join("SKILL.md"))),
                false,
            ),
            Action::Spawn { name, prompt, .. } if self.code_mode => function(
                agents,
                "spawn_agent",
                json!({ "task_name": name.replace('-', "_"), "message": prompt, "fork_turns": "none" }),
            ),
            Action::Spawn { prompt, .. } => function(agents, "spawn_agent", json!({ "message": prompt })),
            Action::Wait(_) if self.code_mode => function(agents, "wait_agent", json!({ "timeout_ms": WAIT_MS })),
            Action::Wait(children) => {
                function(agents, "wait_agent", json!({ "targets": children, "timeout_ms": WAIT_MS }))
            }
            _ => shell("echo the host offers no way to take this step; false", false),
        }
    }
}

impl Wire for Responses {
    fn read(&self, path: &str, headers: &HeaderMap, body: &Value, text: String) -> Option<Request> {
        if path != "/v1/responses" {
            return None;
        }
        let metadata: Value = headers
            .get("x-codex-turn-metadata")
            .and_then(|header| serde_json::from_slice(header.as_bytes()).ok())
            .unwrap_or_default();
        let has_cue =
            || items(&body["input"]).next_back().is_some_and(|item| text_of(&item["content"]).contains(COMPACTION_CUE));
        let kind = match metadata["request_kind"].as_str() {
            Some("compaction") => RequestKind::Compaction,
            None if has_cue() => RequestKind::Compaction,
            Some("turn") | None => RequestKind::Turn,
            Some(_) => RequestKind::Side,
        };
        let results = items(&body["input"]).filter_map(|item| {
            Some((
                item["call_id"].as_str()?.to_owned(),
                ToolResult { text: text_of(item.get("output")?), is_error: false },
            ))
        });
        let thread = metadata["thread_id"].as_str().or_else(|| headers.get("thread_id")?.to_str().ok());
        Some(Request {
            kind,
            agent: thread.unwrap_or_default().to_owned(),
            turn: metadata["turn_id"].as_str().map(str::to_owned),
            results: results.collect(),
            offers_spawn: body["tools"].to_string().contains("spawn_agent")
                || items(&body["input"]).any(|item| item["tools"].to_string().contains("spawn_agent")),
            text,
        })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<Vec<Value>> {
        let dialect = Dialect {
            code_mode: is_second_generation(plan),
            is_early: request
                .get("client_metadata")
                .is_none_or(|metadata| metadata.get("x-codex-turn-metadata").is_none()),
        };
        let mut groups = vec![vec![json!({ "type": "response.created", "response": { "id": message.id } })]];
        for (index, block) in message.blocks.iter().enumerate() {
            let item = match block {
                Block::Text(text) => {
                    json!({ "type": "message", "role": "assistant", "id": format!("{}_{index}", message.id), "content": [{ "type": "output_text", "text": text }] })
                }
                Block::Call { id, action } => dialect.item(plan, request, id, action),
            };
            groups.push(vec![json!({ "type": "response.output_item.done", "item": item })]);
        }
        let tokens = if message.fills_context { FULL_CONTEXT } else { 1000 };
        let usage = json!({ "input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10 });
        groups.push(vec![json!({ "type": "response.completed", "response": { "id": message.id, "usage": usage } })]);
        groups
    }

    /// This API marks no result as an error, so each tool's own wording has to tell.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool {
        match action {
            Action::Spawn { .. } => serde_json::from_str::<Value>(&result.text).is_ok_and(|answer| answer.is_object()),
            _ => result.text.lines().take(5).any(|line| {
                line == "Process exited with code 0"
                    || serde_json::from_str::<Value>(line).is_ok_and(|answer| answer["exit_code"] == 0)
            }),
        }
    }

    fn can_wait(&self) -> bool {
        true
    }
}
