//! The Chat Completions API, as Copilot CLI uses it.

use crate::drivers::streaming::{EVENT_STREAM, items, typed_error};
use crate::mock_model::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult, task_in};
use crate::protocol::{Plan, Scratch};
use axum::http::HeaderMap;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Channel;
use serde_json::{Value, json};

const COMPACTION_CUE: &str = "create a detailed summary of the conversation";
const UUID_LENGTH: usize = 36;
const FULL_CONTEXT: u32 = 900_000;
const FILLING_TOKENS: usize = 100_000;

pub(super) struct ChatCompletions;

/// Content is a string, or a list of parts.
fn text_of(message: &Value) -> String {
    let content = &message["content"];
    content.as_str().map_or_else(|| items(content).filter_map(|part| part["text"].as_str()).collect(), str::to_owned)
}

/// No request says whose it is. A subagent goes by the mark of its task, and a root by its session's folder.
fn agent_of(messages: &Value) -> String {
    // What a hook adds for a subagent may come before its task, in a message of its own.
    let opening = || items(messages).take_while(|message| message["role"] != "assistant");
    let of = |role: &str| String::from_iter(opening().filter(|message| message["role"] == role).map(text_of));
    let (prompt, system) = (of("user"), of("system"));
    let task = task_in(&prompt);
    let mut folders =
        system.split("session-state/").chain(prompt.split("session-state/")).filter_map(|rest| rest.get(..UUID_LENGTH));
    let session = folders.find(|id| uuid::Uuid::parse_str(id).is_ok());
    task.or(session).unwrap_or_default().to_owned()
}

/// A subagent in the background whose answer the model has not asked for. Older builds do not pass it on unasked.
fn unread_agent(messages: &Value) -> Option<String> {
    let calls = || items(messages).flat_map(|message| items(&message["tool_calls"])).map(|call| &call["function"]);
    let is_read = |id: &str| {
        calls().any(|call| {
            call["name"] == "read_agent" && call["arguments"].as_str().is_some_and(|input| input.contains(id))
        })
    };
    let started = |message| {
        Some(
            text_of(message)
                .strip_prefix("Agent started in background with agent_id: ")?
                .split_once(". ")?
                .0
                .to_owned(),
        )
    };
    items(messages).filter_map(started).find(|id| !is_read(id))
}

fn tool_call(plan: &Plan, request: &Value, action: &Action) -> (String, Value) {
    let absolute = |path: &str| plan.workspace().join(path).to_string_lossy().into_owned();
    let shell = |command: &str| ("bash", json!({ "command": command, "description": "A scripted step" }));
    let (name, input) = match action {
        Action::Shell { command, .. } => shell(command),
        Action::Wait(_) => unread_agent(&request["messages"])
            .map_or_else(|| shell("sleep 0.02"), |id| ("read_agent", json!({ "agent_id": id, "wait": true }))),
        Action::Edit(edit) => match std::fs::read_to_string(absolute(&edit.path)) {
            // The host creates no file that exists.
            Ok(old) if !old.is_empty() => {
                ("edit", json!({ "path": absolute(&edit.path), "old_str": old, "new_str": edit.content }))
            }
            _ => ("create", json!({ "path": absolute(&edit.path), "file_text": edit.content })),
        },
        Action::Read(path) => ("view", json!({ "path": absolute(path) })),
        Action::Mcp { tool, tag } => return (format!("probe-{}", tool.name()), json!({ "tag": tag })),
        Action::Call(call) => return (format!("{}-{}", call.server, call.tool), json!(call.input)),
        Action::Named { name, input } => {
            let own =
                [("Write", "create"), ("Read", "view"), ("Agent", "task")].into_iter().find(|(usual, _)| usual == name);
            return (own.map_or_else(|| name.to_lowercase(), |(_, own)| own.to_owned()), input.clone());
        }
        Action::Skill(name) | Action::UseSkill(name) => ("skill", json!({ "skill": name })),
        Action::Spawn { name, prompt, background, agent_type, .. } => {
            let (agent_type, mode) =
                (agent_type.as_deref().unwrap_or("general-purpose"), if *background { "background" } else { "sync" });
            (
                "task",
                json!({ "name": name, "description": name, "prompt": prompt, "agent_type": agent_type, "mode": mode }),
            )
        }
        _ => shell("echo the host offers no way to take this step; false"),
    };
    (name.to_owned(), input)
}

impl ModelApi for ChatCompletions {
    fn read(&self, path: &str, _: &HeaderMap, body: Value, text: String) -> Option<Request> {
        if path != "/v1/chat/completions" {
            return None;
        }
        let (messages, offers) =
            (&body["messages"], |name: &str| items(&body["tools"]).any(|tool| tool["function"]["name"] == name));
        let prompt = items(messages).rfind(|message| message["role"] == "user").map(text_of).unwrap_or_default();
        let kind = match items(messages).next_back().map(text_of) {
            Some(last) if last.contains(COMPACTION_CUE) => RequestKind::Compaction,
            _ if items(&body["tools"]).next().is_some() => RequestKind::Turn,
            _ => RequestKind::Side,
        };
        let results = items(messages).filter_map(|message| {
            Some((message["tool_call_id"].as_str()?.to_owned(), ToolResult { text: text_of(message), is_error: false }))
        });
        let prompt = prompt.split_once("</current_datetime>").map_or(&*prompt, |(_, own)| own).trim().to_owned();
        let (agent, results, offers_spawn) = (agent_of(messages), results.collect(), offers("task"));
        Some(Request { kind, agent, turn: None, results, offers_spawn, prompt, build: None, body, text })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        let tokens = message.tokens.unwrap_or(if message.fills_context { FULL_CONTEXT } else { 1000 });
        let chunk = |delta: Value, finish: Option<&str>| {
            let usage = finish.map(|_| json!({ "prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens.saturating_add(10) }));
            let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
            format!(
                "data: {}\n\n",
                json!({ "id": message.id, "object": "chat.completion.chunk", "created": 1, "model": request["model"], "choices": [choice], "usage": usage })
            )
        };
        let (mut parts, mut calls) = (vec![chunk(json!({ "role": "assistant" }), None)], 0);
        // Older builds count the tokens of the conversation themselves.
        parts.extend(message.fills_context.then(|| chunk(json!({ "content": " a".repeat(FILLING_TOKENS) }), None)));
        for block in &message.blocks {
            let delta = match block {
                Block::Text(text) => json!({ "content": text }),
                Block::Thinking(text) => json!({ "reasoning_content": text }),
                Block::Pieces(pieces) => {
                    parts.extend(pieces.iter().map(|text| chunk(json!({ "content": text }), None)));
                    continue;
                }
                Block::Call { id, action } => {
                    let (name, input) = tool_call(plan, request, action);
                    calls += 1;
                    json!({ "tool_calls": [{ "index": calls - 1, "id": id, "type": "function", "function": { "name": name, "arguments": input.to_string() } }] })
                }
            };
            parts.push(chunk(delta, None));
        }
        parts.push(chunk(json!({}), Some(if calls > 0 { "tool_calls" } else { "stop" })) + "data: [DONE]\n\n");
        parts
    }

    fn content_type(&self, _: &Value) -> &'static str {
        EVENT_STREAM
    }

    fn overloaded(&self) -> (u16, Value) {
        (503, self.error(503, "Overloaded"))
    }

    fn has_started(&self, result: &ToolResult) -> bool {
        result.text.contains("with exit code ")
    }

    fn wait_for_command(&self, result: &ToolResult) -> Option<Action> {
        let found =
            regex::regex!(r"<command with shellId: (\S+) is still running[^\n]*\s*\z").captures(&result.text)?;
        Some(Action::Named { name: "read_bash".to_owned(), input: json!({ "shellId": &found[1], "delay": 5 }) })
    }

    fn reports_denial(&self, scratch: &Scratch, call: &str) -> bool {
        let is_a_denial =
            |event: &Value| event["type"] == "permission.completed" && event["data"]["result"]["kind"] != "approved";
        scratch.records(Channel::Stream).iter().any(|event| is_a_denial(event) && event["data"]["toolCallId"] == call)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({ "error": typed_error(status, message)["error"] })
    }

    fn refusal<'r>(&self, _: &Action, result: &'r ToolResult) -> Option<(By, Option<&'r str>)> {
        let (text, starts) = (&result.text, |words: &str| result.text.starts_with(words));
        let reason =
            text.split_once(" hook: ").map(|(_, reason)| reason).filter(|own| !own.starts_with("hook exited with"));
        Some(match () {
            () if starts("Denied by") || starts("Permission denied by a PermissionRequest hook") => (By::Hook, reason),
            () if text.contains("was blocked. Plan mode") => (By::Mode, None),
            () if starts("Permission to ") && text.contains("due to the following rules") => (By::Rule, None),
            () if starts("Command not executed.") => (By::Host, None),
            () => return None,
        })
    }

    /// This API marks no result as an error, so each tool's own wording has to tell.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool {
        const REFUSALS: [&str; 8] = [
            "Denied by",
            "Permission denied",
            "The user rejected",
            "Path does not exist",
            "Path already exists",
            "Tool '",
            "Maximum sub-agent depth",
            "Error",
        ];
        match action {
            Action::Shell { .. } => result.text.contains("with exit code 0>"),
            Action::Skill(_) | Action::UseSkill(_) => result.text.contains("loaded successfully"),
            _ => {
                !REFUSALS.iter().any(|start| result.text.starts_with(start)) && !result.text.starts_with("MCP server '")
            }
        }
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        let ends = ["\n<shellId: ", "\n<exited with", "\n\nTool \""].iter().filter_map(|end| result.text.find(end));
        result.text[..ends.min().unwrap_or(result.text.len())].to_owned()
    }

    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value> {
        items(&request["tools"])
            .map(|offered| &offered["function"])
            .find(|offered| offered["name"] == format!("{server}-{tool}"))
            .cloned()
    }

    fn compacts_aside(&self) -> bool {
        true
    }

    fn spawned_by(&self, scratch: &Scratch, call: &str) -> Option<String> {
        let started = scratch
            .records(Channel::Stream)
            .into_iter()
            .find(|event| event["type"] == "subagent.started" && event["data"]["toolCallId"] == call)?;
        Some(started["agentId"].as_str()?.to_owned())
    }

    fn can_wait(&self) -> bool {
        false
    }
}
