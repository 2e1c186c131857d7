//! The Messages API, as Claude Code uses it.

use super::SPAWN_TOOLS;
use crate::drivers::common::PLUGIN;
use crate::drivers::messages_api::{self, text_of};
use crate::drivers::streaming::{build_in, items, typed_error};
use crate::mock_model::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult, task_in};
use crate::protocol::{Plan, Scratch};
use axum::http::HeaderMap;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Channel;
use serde_json::{Value, json};

const COMPACTION_CUE: &str = "create a detailed summary of the conversation";

/// The whole prompt of the requests with which older builds fill the cache for their subagents.
const WARM_UP: &str = "Warmup";

/// The tool by which the subagent of a hook gives its verdict, and any agent an answer that has a schema.
const VERDICT_TOOL: &str = "StructuredOutput";

pub(super) struct Messages;

/// The host puts reminders, and after an interrupt the prompt before, into the same message.
fn prompt_in(body: &Value) -> String {
    let Some(content) =
        items(&body["messages"]).rfind(|message| message["role"] == "user").map(|message| &message["content"])
    else {
        return String::new();
    };
    let mut texts = items(content).filter_map(|block| block["text"].as_str()).chain(content.as_str());
    texts.rfind(|text| !text.starts_with("<system-reminder>")).unwrap_or_default().to_owned()
}

/// Whose a request of an older build is, whose headers do not say. A subagent goes by its task.
fn unnamed_agent(body: &Value, session: Option<String>) -> Option<String> {
    let first = &body["messages"][0]["content"];
    let task = items(first).filter_map(|block| block["text"].as_str()).chain(first.as_str()).find_map(task_in);
    let user = body["metadata"]["user_id"].as_str().unwrap_or_default();
    let in_json = || Some(serde_json::from_str::<Value>(user).ok()?["session_id"].as_str()?.to_owned());
    let in_text = || Some(user.rsplit_once("_session_")?.1.to_owned());
    task.map(str::to_owned).or(session).or_else(in_json).or_else(in_text)
}

fn spawn_tool(request: &Value) -> Option<&'static str> {
    SPAWN_TOOLS.into_iter().find(|name| items(&request["tools"]).any(|tool| tool["name"] == *name))
}

fn answer_tool(request: &Value) -> Option<&Value> {
    items(&request["tools"]).find(|tool| tool["name"] == VERDICT_TOOL)
}

pub(super) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
        .replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn tool_call(plan: &Plan, request: &Value, action: &Action) -> (String, Value) {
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
            let names = hostcontract_base::text::join(tools.iter().map(|tool| mcp_name(server, tool)), ",");
            ("ToolSearch", json!({ "query": format!("select:{names}"), "max_results": tools.len() }))
        }
        Action::Skill(name) => ("Skill", json!({ "skill": format!("{PLUGIN}:{name}"), "args": "briefly" })),
        Action::UseSkill(name) => ("Skill", json!({ "skill": name })),
        Action::Verdict(verdict) => (VERDICT_TOOL, verdict.clone()),
        Action::Spawn { name, prompt, background, agent_type, .. } => {
            let agent_type = agent_type.as_deref().unwrap_or("general-purpose");
            let mut input = json!({ "description": name, "prompt": prompt, "subagent_type": agent_type });
            // Leaving it out for a background child puts the host's default to the test.
            if !background {
                input["run_in_background"] = json!(false);
            }
            // The deepest agent is offered neither name, and is refused under both.
            (spawn_tool(request).unwrap_or(SPAWN_TOOLS[0]), input)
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
            // Older builds count a conversation's tokens by asking for an answer of one.
            _ if prompt_in(&body) == WARM_UP || body["max_tokens"] == 1 => RequestKind::Side,
            _ if answer_tool(&body).is_some_and(|tool| {
                tool["input_schema"]["properties"]["ok"].is_object()
                    && tool["input_schema"]["properties"]["reason"].is_object()
            }) =>
            {
                RequestKind::Verdict
            }
            _ if body["output_config"]["format"]["schema"]["properties"]["ok"].is_object() => RequestKind::Verdict,
            // A turn whose stream failed is asked again without one, and has its tools still.
            _ if items(&body["tools"]).count() > 1 => RequestKind::Turn,
            // An orchestrator may take the tools away. The host's own questions are not worth caching, or ask for a form.
            _ if body["tools"].is_array()
                && text.contains("\"cache_control\"")
                && body["tool_choice"].is_null()
                && body["output_config"]["format"].is_null() =>
            {
                RequestKind::Turn
            }
            _ => RequestKind::Side,
        };
        let offers_spawn = spawn_tool(&body).is_some();
        let agent = header("x-claude-code-agent-id")
            .or_else(|| unnamed_agent(&body, header("x-claude-code-session-id")))
            .unwrap_or_default();
        let results = messages_api::results_in(&body);
        Some(Request {
            kind,
            agent,
            turn: None,
            results,
            offers_spawn,
            prompt: prompt_in(&body),
            build: build_in(headers),
            body,
            text,
        })
    }

    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String> {
        messages_api::write(request, message, |action| tool_call(plan, request, action))
    }

    fn whole_prompt(&self, request: &Request) -> String {
        let last = items(&request.body["messages"]).rfind(|message| message["role"] == "user");
        let texts =
            last.into_iter().flat_map(|message| items(&message["content"])).filter_map(|block| block["text"].as_str());
        let mut own = Vec::from_iter(texts.filter(|text| !text.starts_with("<system-reminder>")));
        own.drain(..own.iter().rposition(|text| text.starts_with("[Request interrupted")).map_or(0, |place| place + 1));
        if own.is_empty() { request.prompt.clone() } else { own.join("\n") }
    }

    fn content_type(&self, request: &Value) -> &'static str {
        messages_api::content_type(request)
    }

    fn overloaded(&self) -> (u16, Value) {
        messages_api::overloaded()
    }

    fn has_started(&self, result: &ToolResult) -> bool {
        result.text.starts_with("Exit code ")
    }

    fn reports_denial(&self, scratch: &Scratch, call: &str) -> bool {
        scratch
            .records(Channel::Stream)
            .iter()
            .flat_map(|message| items(&message["permission_denials"]))
            .any(|denial| denial["tool_use_id"] == call)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        typed_error(status, message)
    }

    fn refusal<'r>(&self, action: &Action, result: &'r ToolResult) -> Option<(By, Option<&'r str>)> {
        let text = result.text.strip_prefix("<tool_use_error>").unwrap_or(&result.text);
        let (first_words, has) = (text.split(' ').take(3).collect::<Vec<_>>(), |words: &str| text.contains(words));
        // A tool that the host does not have at all is not refused, but misspelt.
        let is_taken_away = has(" is disabled for this session")
            || has(" is not among the tools")
            || !matches!(action, Action::Named { .. } | Action::Call(_));
        Some(match first_words[..] {
            _ if !result.is_error => return None,
            [_, "hook", "error:"] => (By::Hook, text.split_once("hook error: ").map(|(_, reason)| reason)),
            ["Permission", "to", _] if has("don't ask mode") => (By::Mode, None),
            ["Permission", "to", _] if has("has been denied") => (By::Rule, None),
            ["File", "is", _] if has("your permission settings") => (By::Rule, None),
            ["Error:", "No", "such"] if is_taken_away => (By::Rule, None),
            ["Claude", "requested", "permissions"] if has("haven't granted it") => (By::Host, None),
            ["Blocked:", ..] | ["Refusing", "to", _] => (By::Host, None),
            _ => return None,
        })
    }

    /// A task that a hook keeps open is no error.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool {
        !result.is_error && (!matches!(action, Action::CompleteTask(_)) || result.text.starts_with("Updated task"))
    }

    /// Exit code 1 of `test`, `grep`, `diff` and the like is no error to Claude Code, which explains it instead.
    fn tools_that_hide_exit_codes(&self) -> &'static [&'static str] {
        &["Bash"]
    }

    fn has_left_it_running(&self, result: &ToolResult) -> bool {
        regex::regex!(r"(?m)^Command (running in|.* moved to the) background.* \(?ID: \w").is_match(&result.text)
    }

    fn has_a_background_task(&self, payload: &Value, id: &str) -> bool {
        payload["tool_use_id"] == id && payload["tool_response"]["backgroundTaskId"].is_string()
    }

    fn has_failed(&self, payload: &Value, id: &str) -> Option<bool> {
        let response = payload.get("tool_response").filter(|_| payload["tool_use_id"] == id)?;
        Some(response["returnCodeInterpretation"].is_string())
    }

    fn bare_output(&self, result: &ToolResult) -> String {
        result.text.split("<system-reminder>").next().unwrap_or_default().to_owned()
    }

    fn bare_error(&self, result: &ToolResult) -> String {
        self.bare_output(result)
            .trim()
            .trim_start_matches("<tool_use_error>")
            .trim_end_matches("</tool_use_error>")
            .to_owned()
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

    fn last_answer(&self, request: &Value, id: String, text: String) -> Block {
        match answer_tool(request) {
            Some(_) => Block::Call {
                id,
                action: Action::Verdict(serde_json::from_str(&text).ok().filter(Value::is_object).unwrap_or(json!({}))),
            },
            None => Block::Text(text),
        }
    }

    fn spawned_by(&self, scratch: &Scratch, call: &str) -> Option<String> {
        let answers = |message: &Value| items(&message["message"]["content"]).any(|block| block["tool_use_id"] == call);
        let result = scratch.records(Channel::Stream).into_iter().find(answers)?;
        Some(result["tool_use_result"]["agentId"].as_str()?.to_owned())
    }

    fn can_wait(&self) -> bool {
        false
    }
}
