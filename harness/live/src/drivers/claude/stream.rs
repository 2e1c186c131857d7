//! What Claude Code tells its client .

use super::{control, response};
use crate::drivers::client::{Client, News, RECORDER_MARK, Said, Told};
use hostcontract_predict::simulated_host::{By, Exit, Reply};
use serde_json::{Value, json};

pub(super) const QUESTION_TOOL: &str = "AskUserQuestion";

#[derive(Default)]
pub(super) struct Stream {
    pub session: String,
    /// Whether the settings have a rule that puts a call to the user.
    pub has_ask_rules: bool,
    /// Whether there are functions, and the model itself has no question for the user.
    pub functions_may_ask: bool,
    /// Whether a hook has told the host to ask about the call in hand. Older builds do not say why they ask.
    pub has_a_hook_asked: bool,
}

fn said(report: &Value) -> Said {
    let stdout = report["stdout"].as_str().unwrap_or_default().trim();
    let json = serde_json::from_str::<Value>(stdout).ok().filter(Value::is_object);
    let texts = |pointers: &[&str]| {
        Vec::from_iter(
            pointers.iter().filter_map(|pointer| Some(json.as_ref()?.pointer(pointer)?.as_str()?.to_owned())),
        )
    };
    let mut said = Said {
        asks: texts(&["/hookSpecificOutput/permissionDecision"]) == ["ask"],
        reasons: texts(&[
            "/hookSpecificOutput/permissionDecisionReason",
            "/hookSpecificOutput/decision/message",
            "/reason",
            "/stopReason",
        ]),
        contexts: texts(&["/hookSpecificOutput/additionalContext"]),
        messages: if report["outcome"] == "success" { texts(&["/systemMessage"]) } else { Vec::new() },
    };
    said.reasons.extend(report["stderr"].as_str().filter(|_| report["exit_code"] == 2).map(str::to_owned));
    said.contexts.extend(json.is_none().then(|| stdout.to_owned()));
    said
}

fn reply(report: &Value) -> Reply {
    let text = |key: &str| report[key].as_str().unwrap_or_default().to_owned();
    // A handler that posts to a URL has the HTTP status there.
    let code = report["exit_code"].as_i64().filter(|code| *code < 200).map(|code| code as i32);
    let exit = match report["outcome"].as_str() {
        Some("cancelled") => Exit::Timeout,
        Some("success") => Exit::Code(code.unwrap_or(0)),
        _ => Exit::Code(code.unwrap_or(1)),
    };
    Reply { exit, stdout: hostcontract_base::text::clip(&text("stdout"), 100_000).into_owned(), stderr: text("stderr") }
}

fn told(report: &Value) -> Told {
    const OBJECTIONS: [&str; 3] =
        ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/decision/behavior", "/decision"];
    let reply = reply(report);
    // Where Claude Code throws a reply away, it reports its own words and exit code 1 in place of the hook's.
    let discarded = reply.stderr.strip_prefix("Failed to run: ").and_then(|words| words.split_once(" Full stdout: "));
    if let Some((complaint, stdout)) = discarded.filter(|_| reply.stdout.is_empty()) {
        let complaint = Some(format!("Claude Code discarded the reply: {}", complaint.trim_end_matches('.')));
        return Told { complaint, ..Told::of(Reply::saying(stdout)) };
    }
    let json: Value = serde_json::from_str(&reply.stdout).unwrap_or_default();
    let mut decisions = OBJECTIONS.iter().filter_map(|pointer| json.pointer(pointer)?.as_str());
    // An entry can have its failure block the call.
    let objects = reply.exit != Exit::Code(0)
        || report["outcome"] != "success"
        || json["ok"] == false
        || json.pointer("/hookSpecificOutput/updatedInput").is_some()
        || decisions.any(|decision| ["deny", "block", "defer"].contains(&decision));
    Told { has_output: true, objects, said: said(report), ..Told::of(reply) }
}

impl Stream {
    /// Who has made the host ask. `None` for a question of its own.
    fn asker(&self, request: &Value) -> Option<By> {
        match request["decision_reason_type"].as_str() {
            Some("hook") => Some(By::Hook),
            _ if self.has_a_hook_asked => Some(By::Hook),
            Some("rule") => Some(By::Rule),
            _ if !request["matched_ask_rule"].is_null() => Some(By::Rule),
            Some("mode") => Some(By::Mode),
            // A function asks through this tool, or else has the host leave out the offer to allow the call for good.
            _ if self.functions_may_ask && request["tool_name"] == QUESTION_TOOL => Some(By::Hook),
            None if self.functions_may_ask && request["suppress_always_allow_rule"] == true => Some(By::Hook),
            // It offers to allow a command for good, unless a rule would ask again all the same.
            Some("subcommandResults") | None => {
                let is_offered = request["permission_suggestions"].as_array().is_some_and(|all| !all.is_empty());
                (self.has_ask_rules && !is_offered).then_some(By::Rule)
            }
            Some(_) => None,
        }
    }
}

impl Client for Stream {
    fn prompt(&mut self, text: &str) -> Value {
        json!({ "type": "user", "message": { "role": "user", "content": text } })
    }

    fn clear(&mut self) -> Value {
        self.prompt("/clear")
    }

    fn interrupt(&mut self) -> Value {
        control(json!({ "subtype": "interrupt" }))
    }

    fn session(&self) -> String {
        self.session.clone()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        if let Some(session) = message["session_id"].as_str() {
            self.session = session.to_owned();
        }
        let (event, request) = (message["hook_event"].as_str().unwrap_or_default().to_owned(), &message["request"]);
        let id = message["hook_id"].to_string();
        Some(match (message["type"].as_str()?, message["subtype"].as_str().or(request["subtype"].as_str())) {
            ("system", Some("hook_started")) => News::HookStarted { id, event },
            ("system", Some("hook_response")) => {
                let told = Some(told(message)).filter(|told| !told.reply.stderr.contains(RECORDER_MARK));
                let output = told.as_ref().and_then(|told| serde_json::from_str::<Value>(&told.reply.stdout).ok());
                self.has_a_hook_asked |= message["outcome"] == "success"
                    && output.is_some_and(|json| json["hookSpecificOutput"]["permissionDecision"] == "ask");
                News::HookEnded { id, event, told: told.into_iter().collect() }
            }
            ("control_request", Some("can_use_tool")) => {
                News::Question { id: json!([message["request_id"], request["input"]]), by: self.asker(request) }
            }
            ("user", _) => {
                self.has_a_hook_asked = false;
                News::Refused(match message["tool_result_meta"][0]["refused_by"].as_str()? {
                    "hook" => By::Hook,
                    "rule" => By::Rule,
                    "dont_ask" => By::Mode,
                    _ => return None,
                })
            }
            ("control_request", _) => News::Other(response(&message["request_id"], &json!({ "action": "cancel" }))),
            ("control_cancel_request", _) => News::QuestionWithdrawn,
            ("result", _) => News::TurnEnded,
            _ => return None,
        })
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        response(
            &id[0],
            &if is_allowed {
                json!({ "behavior": "allow", "updatedInput": id[1] })
            } else {
                json!({ "behavior": "deny", "message": "hostcontract answered no when the host asked for permission." })
            },
        )
    }

    fn failures_in(&self, stderr: &str) -> Vec<(String, Reply)> {
        let failure = |line: &str| {
            let (event, said) = (line.split_once(" hook [")?.0, line.rsplit_once("] failed:")?.1.trim());
            Some((
                event.to_owned(),
                Reply {
                    exit: if said == "Hook cancelled" { Exit::Timeout } else { Exit::Code(1) },
                    ..Reply::failing(said)
                },
            ))
        };
        stderr.lines().filter_map(failure).collect()
    }
}
