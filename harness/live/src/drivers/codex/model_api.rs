//! The Responses API, as Codex uses it.

use super::plugin_folder;
use crate::drivers::common::PLUGIN;
use crate::drivers::streaming::{EVENT_STREAM, build_in, in_groups, items, typed_error, typed_events};
use crate::mock_model::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult};
use crate::protocol::{Plan, Scratch};
use crate::scenario::Edit;
use axum::http::HeaderMap;
use hostcontract_base::text::shell_word;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Channel;
use serde_json::{Value, json};
use std::path::PathBuf;

const COMPACTION_CUE: &str = "CONTEXT CHECKPOINT COMPACTION";
const FULL_CONTEXT: u32 = 900_000;
const WAIT_MS: u32 = 10_000;
/// Stands between the ids of the calls that share a script.
const ID_JOINT: &str = "_and_";
/// Room for every tool of a large server, so that nothing is lost to the way that it is asked for.
const CATALOGUE_TOKENS: u32 = 1_000_000;
const SEARCH_LIMIT: u32 = 1000;

pub(super) struct Responses;

/// Content is a string, or a list of parts.
fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(
        || hostcontract_base::text::join(items(content).filter_map(|part| part["text"].as_str()), "\n"),
        str::to_owned,
    )
}

fn identifier(tool: &str) -> String {
    tool.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// A file of the user's project that exists is updated, as an agent would do it. One outside the project is never read.
fn patch_for(plan: &Plan, Edit { path, content }: &Edit) -> String {
    let marked = |mark: char, text: &str| String::from_iter(text.lines().map(|line| format!("{mark}{line}\n")));
    let is_in_the_project =
        |real: &PathBuf| plan.project.as_ref().is_some_and(|project| real.starts_with(&project.root));
    let old =
        std::fs::canonicalize(path).ok().filter(is_in_the_project).and_then(|real| std::fs::read_to_string(real).ok());
    let start = match old.filter(|old| !old.is_empty()) {
        Some(old) => format!("Update File: {path}\n@@\n{}", marked('-', &old)),
        None => format!("Add File: {path}\n"),
    };
    format!("*** Begin Patch\n*** {start}{}*** End Patch\n", marked('+', content))
}

/// How one build and model want tools to be called.
struct Dialect {
    code_mode: bool,
}

/// Whether `request` offers a tool, or a namespace of tools, of this very name.
fn offers(request: &Value, name: &str) -> bool {
    [request]
        .into_iter()
        .chain(items(&request["input"]))
        .flat_map(|holder| items(&holder["tools"]))
        .any(|tool| tool["name"] == name)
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
            if self.code_mode {
                return script("exec_command", arguments);
            }
            // A setting can bring the older tool back.
            if offers(request, "shell_command") && !offers(request, "exec_command") {
                arguments["command"] = arguments.as_object_mut().and_then(|all| all.shift_remove("cmd")).into();
                return function(None, "shell_command", arguments);
            }
            function(None, "exec_command", arguments)
        };
        let mcp = |server: &str, tool: &str, input: Value| match self.code_mode {
            true => script(&format!("mcp__{server}__{tool}"), input),
            // Early builds end the namespace in `__`.
            false if offers(request, &format!("mcp__{server}__")) => {
                function(Some(&format!("mcp__{server}__")), tool, input)
            }
            false => function(Some(&format!("mcp__{server}")), tool, input),
        };
        let agents = if self.code_mode {
            Some("collaboration")
        } else {
            (!offers(request, "spawn_agent")).then_some("multi_agent_v1")
        };
        match action {
            Action::Shell { command, asks } => shell(command, *asks),
            Action::Edit(edit) => {
                let patch = patch_for(plan, edit);
                if self.code_mode { script("apply_patch", json!(patch)) } else { custom("apply_patch", patch) }
            }
            Action::Mcp { tool, tag } => mcp("probe", tool.name(), json!({ "tag": tag })),
            Action::Call(call) => mcp(&identifier(&call.server), &identifier(&call.tool), json!(call.input)),
            Action::Named { name, input } => match (name.as_str(), input["command"].as_str().unwrap_or_default()) {
                ("Bash", command) => shell(command, false),
                ("apply_patch", patch) if self.code_mode => script(name, json!(patch)),
                ("apply_patch", patch) => custom(name, patch.to_owned()),
                _ if self.code_mode && !offers(request, name) => script(&identifier(name), input.clone()),
                _ => function(None, name, input.clone()),
            },
            Action::FindTools { server, .. } if self.code_mode => custom(
                "exec",
                format!(
                    "// @exec: {{\"max_output_tokens\": {CATALOGUE_TOKENS}}}\ntext(JSON.stringify(ALL_TOOLS.filter(tool => tool.name.startsWith('mcp__{server}__'))))"
                ),
            ),
            Action::FindTools { server, tools } => {
                let query = format!("{server} {}", tools.join(" "));
                json!({ "type": "tool_search_call", "call_id": id, "execution": "client", "arguments": { "query": query, "limit": SEARCH_LIMIT } })
            }
            // The host lists a skill, and the model reads its file. One that is not listed, it could not find.
            Action::Skill(name) if request.to_string().contains(&format!("{PLUGIN}:{name}")) => shell(
                &format!("cat {}", shell_word(plugin_folder(&plan.scratch).join("skills").join(name).join("SKILL.md"))),
                false,
            ),
            Action::Spawn { name, prompt, agent_type, fork_turns, .. } => {
                let mut arguments = json!({ "message": prompt });
                if self.code_mode {
                    arguments = json!({ "task_name": name.replace('-', "_"), "message": prompt, "fork_turns": fork_turns.as_deref().unwrap_or("none") });
                }
                for agent_type in agent_type.iter() {
                    arguments["agent_type"] = json!(agent_type);
                }
                function(agents, "spawn_agent", arguments)
            }
            Action::Wait(_) if self.code_mode => function(agents, "wait_agent", json!({ "timeout_ms": WAIT_MS })),
            Action::Wait(children) => {
                function(agents, "wait_agent", json!({ "targets": children, "timeout_ms": WAIT_MS }))
            }
            _ => shell("echo the host offers no way to take this step; false", false),
        }
    }
}

/// Scripts run one after the other, so MCP calls that are meant to go out together have to share one.
fn in_one_script(blocks: &[Block]) -> Option<Value> {
    let calls = blocks.iter().filter_map(|block| match block {
        Block::Call { id, action: Action::Call(call) } => Some((
            id.as_str(),
            format!("tools.mcp__{}__{}({})", identifier(&call.server), identifier(&call.tool), json!(call.input)),
        )),
        _ => None,
    });
    let (ids, calls): (Vec<&str>, Vec<String>) = calls.unzip();
    let input = format!("text(await Promise.all([{}]))", calls.join(", "));
    (ids.len() > 1)
        .then(|| json!({ "type": "custom_tool_call", "call_id": ids.join(ID_JOINT), "name": "exec", "input": input }))
}

impl ModelApi for Responses {
    fn read(&self, path: &str, headers: &HeaderMap, body: Value, text: String) -> Option<Request> {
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
            // The terminal asks for a title in a thread of its own, in a turn like any other.
            _ if body["text"]["format"]["schema"]["properties"]["title"].is_object()
                && metadata["thread_source"] != "user" =>
            {
                RequestKind::Side
            }
            Some("turn") | None => RequestKind::Turn,
            Some(_) => RequestKind::Side,
        };
        let results = items(&body["input"]).filter_map(|item| {
            Some((
                item["call_id"].as_str()?.to_owned(),
                ToolResult { text: text_of(item.get("output").or(item.get("tools"))?), is_error: false },
            ))
        });
        let results = results
            .flat_map(|(ids, result): (String, ToolResult)| {
                ids.split(ID_JOINT).map(|id| (id.to_owned(), result.clone())).collect::<Vec<_>>()
            })
            .collect();
        let prompt = items(&body["input"])
            .rfind(|item| item["role"] == "user")
            .map(|item| text_of(&item["content"]))
            .unwrap_or_default();
        let thread = metadata["thread_id"].as_str().or_else(|| headers.get("thread_id")?.to_str().ok());
        Some(Request {
            kind,
            agent: thread.unwrap_or_default().to_owned(),
            turn: metadata["turn_id"].as_str().map(str::to_owned),
            results,
            offers_spawn: body["tools"].to_string().contains("spawn_agent")
                || items(&body["input"]).any(|item| item["tools"].to_string().contains("spawn_agent")),
            prompt,
            build: build_in(headers),
            body,
            text,
        })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        let dialect = Dialect {
            // An orchestrator may choose another model, so the request has to tell.
            code_mode: items(&request["tools"]).next().is_none(),
        };
        let mut groups = vec![vec![json!({ "type": "response.created", "response": { "id": message.id } })]];
        let together = dialect.code_mode.then(|| in_one_script(&message.blocks)).flatten();
        for (index, block) in message.blocks.iter().enumerate() {
            if together.is_some() && matches!(block, Block::Call { .. }) {
                continue;
            }
            let id = format!("{}_{index}", message.id);
            let added = |item: Value| json!({ "type": "response.output_item.added", "item": item });
            let text = |pieces: &[String]| {
                let item =
                    |content: Value| json!({ "type": "message", "role": "assistant", "id": id, "content": content });
                let deltas = pieces
                    .iter()
                    .map(|text| json!({ "type": "response.output_text.delta", "item_id": id, "delta": text }));
                (
                    vec![added(item(json!([])))],
                    deltas.collect(),
                    item(json!([{ "type": "output_text", "text": pieces.concat() }])),
                )
            };
            let (opening, deltas, item) = match block {
                Block::Text(whole) => text(std::slice::from_ref(whole)),
                Block::Pieces(pieces) => text(pieces),
                Block::Thinking(text) => {
                    let item = |summary: Value| json!({ "type": "reasoning", "id": id, "summary": summary });
                    let delta = json!({ "type": "response.reasoning_summary_text.delta", "item_id": id, "summary_index": 0, "delta": text });
                    (vec![added(item(json!([])))], vec![delta], item(json!([{ "type": "summary_text", "text": text }])))
                }
                Block::Call { id, action } => (Vec::new(), Vec::new(), dialect.item(plan, request, id, action)),
            };
            groups.extend(in_groups(
                opening,
                deltas.into_iter(),
                json!({ "type": "response.output_item.done", "item": item }),
            ));
        }
        groups.extend(together.map(|item| vec![json!({ "type": "response.output_item.done", "item": item })]));
        let tokens = message.tokens.unwrap_or(if message.fills_context { FULL_CONTEXT } else { 1000 });
        let usage = json!({ "input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens.saturating_add(10) });
        groups.push(vec![json!({ "type": "response.completed", "response": { "id": message.id, "usage": usage } })]);
        groups.iter().map(|events| typed_events(events)).collect()
    }

    fn content_type(&self, _: &Value) -> &'static str {
        EVENT_STREAM
    }

    fn overloaded(&self) -> (u16, Value) {
        (
            503,
            json!({ "error": { "type": "service_unavailable_error", "code": "server_is_overloaded", "message": "Overloaded" } }),
        )
    }

    fn has_started(&self, result: &ToolResult) -> bool {
        result.text.lines().take(5).any(|line| {
            line.starts_with("Process ")
                || line.starts_with("Exit code: ")
                || serde_json::from_str::<Value>(line).is_ok_and(|answer| answer.get("wall_time_seconds").is_some())
        })
    }

    fn wait_for_command(&self, result: &ToolResult) -> Option<Action> {
        let id: u64 = result.text.lines().take(5).find_map(|line| {
            match line.strip_prefix("Process running with session ID ") {
                Some(id) => id.parse().ok(),
                None => {
                    serde_json::from_str::<Value>(line).ok().filter(|own| own["exit_code"].is_null())?["session_id"]
                        .as_u64()
                }
            }
        })?;
        let input = json!({ "session_id": id, "chars": "", "yield_time_ms": 5000 });
        Some(Action::Named { name: "write_stdin".to_owned(), input })
    }

    fn reports_denial(&self, scratch: &Scratch, call: &str) -> bool {
        let is_declined = |item: &Value| item["id"] == call && item["status"] == "declined";
        scratch.records(Channel::Rpc).iter().any(|message| is_declined(&message["msg"]["params"]["item"]))
    }

    fn was_cancelled_at_a_question(&self, scratch: &Scratch, turn: &str) -> bool {
        let messages = scratch.records(Channel::Rpc);
        let is_a_question = |message: &Value| {
            message["msg"]["params"]["turnId"] == turn && message["msg"].get("id").is_some() && message["dir"] == "recv"
        };
        let Some(place) = messages.iter().rposition(is_a_question) else { return false };
        let mut answers = messages[place..]
            .iter()
            .filter(|message| message["dir"] == "send" && message["msg"].get("result").is_some());
        answers
            .find(|answer| answer["msg"]["id"] == messages[place]["msg"]["id"])
            .is_some_and(|answer| answer["msg"]["result"]["decision"] == "cancel")
    }

    /// The host tells the model how to ask only under that policy. A wider sandbox would let the command run unasked.
    fn asks_only_on_request(&self, request: &Value) -> bool {
        let mut rules =
            items(&request["input"]).filter(|item| item["role"] == "developer").map(|item| text_of(&item["content"]));
        rules
            .rfind(|text| text.contains("<permissions instructions>"))
            .is_some_and(|text| text.contains("require_escalated") && text.contains("`read-only`"))
    }

    fn error(&self, status: u16, message: &str) -> Value {
        typed_error(status, message)
    }

    fn refusal<'r>(&self, _: &Action, result: &'r ToolResult) -> Option<(By, Option<&'r str>)> {
        const OWN_CHECKS: [&str; 2] = ["rejected: blocked by policy", "style commands are not permitted"];
        let has = |words: &str| result.text.contains(words);
        Some(match result.text.split_once("blocked by PreToolUse hook: ") {
            Some((_, reason)) => (By::Hook, Some(reason)),
            None if has("patch rejected: writing ") => (By::Sandbox, None),
            None if has("approval policy is ") => (By::Mode, None),
            None if has("Rejected(") && OWN_CHECKS.into_iter().any(has) => (By::Host, None),
            None if has("Rejected(") && (has("` rejected: ") || has("required by policy")) => (By::Rule, None),
            None => return None,
        })
    }

    /// This API marks no result as an error, so each tool's own wording has to tell.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool {
        match action {
            Action::Spawn { .. } => serde_json::from_str::<Value>(&result.text).is_ok_and(|answer| answer.is_object()),
            Action::Call(_) => {
                (result.text.starts_with("Script completed") || result.text.starts_with("Wall time"))
                    && !result.text.contains("\"isError\":true")
            }
            Action::Edit(_) | Action::Named { .. }
                if result.text.starts_with("Script completed") || result.text.contains("Success.") =>
            {
                true
            }
            _ => result.text.lines().take(5).any(|line| {
                line == "Process exited with code 0"
                    || serde_json::from_str::<Value>(line).is_ok_and(|answer| answer["exit_code"] == 0)
            }),
        }
    }

    fn has_a_skill_tool(&self) -> bool {
        false
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        let text = result.text.split_once("Output:\n").map_or(&*result.text, |(_, rest)| rest).trim();
        let answer: Value = serde_json::from_str(text).unwrap_or_default();
        let of_a_tool = answer["output"].as_str().map(str::to_owned).or(answer.get("content").map(text_of));
        of_a_tool.unwrap_or_else(|| text.trim_start_matches("Script error:").to_owned())
    }

    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value> {
        let (namespace, tool) = (format!("mcp__{server}"), identifier(tool));
        let lists = [request].into_iter().chain(items(&request["input"])).flat_map(|holder| items(&holder["tools"]));
        let own =
            lists.filter(|list| list["name"].as_str().is_some_and(|name| name.trim_end_matches('_') == namespace));
        let direct = own.flat_map(|list| items(&list["tools"])).find(|offered| offered["name"] == tool).cloned();
        // In code mode the model reads a tool's declaration from the output of a script.
        direct.or_else(|| {
            let outputs = items(&request["input"])
                .flat_map(|item| items(&item["output"]))
                .filter_map(|part| part["text"].as_str());
            let mut declared = outputs.filter_map(|text| serde_json::from_str::<Vec<Value>>(text).ok()).flatten();
            declared.find(|offered| offered["name"] == format!("{namespace}__{tool}"))
        })
    }

    fn can_wait(&self) -> bool {
        true
    }
}
