//! What Copilot CLI tells its client.
//!
//! It reports once for all the hooks of an event. The script that each hook's shell reads first adds which they were.

use crate::drivers::client::{Client, News, RECORDER_MARK, Said, Told};
use crate::protocol::Event;
use hostcontract_predict::simulated_host::{By, Exit, Reply};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct Rpc {
    pub session: String,
    pub events: Vec<Event>,
    /// It has an entry `ID COMMAND`, ended by a zero, for each hook that has started. `ID.err` beside it has its errors.
    pub log: PathBuf,
    /// How many of those entries have been told.
    pub taken: usize,
}

pub(super) fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": uuid::Uuid::new_v4().to_string(), "method": method, "params": params })
}

/// Of an event's hooks, the host words the first failure.
fn reply(report: &Value) -> Reply {
    let said = report["error"]["message"].as_str().unwrap_or_default();
    let code = said.split_once("failed with code ").and_then(|(_, rest)| rest.lines().next()?.trim().parse().ok());
    let exit = match code {
        _ if report["success"] != false => Exit::Code(0),
        Some(code) => Exit::Code(code),
        None if said.contains("timed out") => Exit::Timeout,
        None => Exit::Code(1),
    };
    Reply { exit, stdout: String::new(), stderr: said.split_once("Stderr: ").map_or(said, |(_, own)| own).to_owned() }
}

fn said(output: &Value) -> Said {
    let texts = |keys: &[&str]| keys.iter().filter_map(|key| Some(output[key].as_str()?.to_owned())).collect();
    Said {
        asks: output["permissionDecision"] == "ask",
        reasons: texts(&["permissionDecisionReason", "reason", "message"]),
        contexts: texts(&["additionalContext"]),
        messages: Vec::new(),
    }
}

impl Rpc {
    /// The hooks that have started since the last call, each with what it wrote to standard error.
    fn started(&mut self) -> Vec<(String, String)> {
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned();
        let entries =
            Vec::from_iter(log.split_terminator('\0').skip(self.taken).filter_map(|entry| entry.split_once(' ')));
        self.taken += entries.len();
        let errors = |id: &str| fs::read(self.log.with_file_name(format!("{id}.err"))).unwrap_or_default();
        let own = entries.into_iter().filter(|(_, command)| !command.contains(RECORDER_MARK));
        own.map(|(id, command)| (command.to_owned(), String::from_utf8_lossy(&errors(id)).into_owned())).collect()
    }

    fn told(&mut self, report: &Value) -> Vec<Told> {
        let (output, failure) = (report["output"].to_string(), reply(report));
        let silent = |stderr| Reply { exit: Exit::Code(0), stdout: String::new(), stderr };
        let mut all = Vec::from_iter(
            self.started()
                .into_iter()
                .map(|(command, stderr)| Told { command: Some(command), ..Told::of(silent(stderr)) }),
        );
        let has_an_answer = !["null", "{}"].contains(&output.as_str());
        let is_its_error =
            |told: &Told| !failure.stderr.trim().is_empty() && told.reply.stderr.contains(failure.stderr.trim());
        let has_failed = failure.exit != Exit::Code(0);
        if all.is_empty() && (has_an_answer || has_failed) {
            all.push(Told::of(silent(failure.stderr.clone())));
        }
        // Hooks run one after the other, and a denial before a tool is the last. Any other answer may be that of any.
        let is_the_last = output.contains("Denied by") || report["output"]["permissionDecision"] == "deny";
        if all.len() > 1 && !is_the_last && (has_an_answer || has_failed && !all.iter().any(is_its_error)) {
            all.push(Told { command: Some(String::new()), ..Told::of(silent(String::new())) });
        }
        let failed = all.iter().position(is_its_error).or(all.len().checked_sub(1));
        if let Some(told) = failed.and_then(|place| all.get_mut(place)).filter(|_| has_failed) {
            told.reply.exit = failure.exit;
        }
        if let Some(last) = all.last_mut() {
            let decisions = ["behavior", "decision", "permissionDecision"].map(|key| &report["output"][key]);
            last.objects =
                output.contains("Denied by") || decisions.iter().any(|word| **word == "deny" || **word == "block");
            last.said = said(&report["output"]);
            if output.contains("hook exited with code 2") {
                last.reply.exit = Exit::Code(2);
            }
        }
        all
    }
}

const CLEARING: &str = "clearing";

impl Client for Rpc {
    fn prompt(&mut self, text: &str) -> Value {
        request("session.send", json!({ "sessionId": self.session, "prompt": text }))
    }

    /// No session starts from a cleared one here, which the hooks then show.
    fn clear(&mut self) -> Value {
        json!({ "jsonrpc": "2.0", "id": CLEARING, "method": "ping", "params": {} })
    }

    fn interrupt(&mut self) -> Value {
        request("session.abort", json!({ "sessionId": self.session }))
    }

    fn session(&self) -> String {
        self.session.clone()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        let (event, data) = (&message["params"]["event"], &message["params"]["event"]["data"]);
        if event["type"] == "permission.requested" && data["resolvedByHook"] != true {
            return Some(News::Question {
                id: data["requestId"].clone(),
                by: (data["permissionRequest"]["kind"] == "hook").then_some(By::Hook),
            });
        }
        let name = || {
            self.events
                .iter()
                .find(|event| event.names.iter().any(|name| data["hookType"] == *name))
                .map(|event| event.name.clone())
        };
        let (id, name) = (data["hookInvocationId"].to_string(), name());
        match event["type"].as_str() {
            Some("hook.start") => Some(News::HookStarted { id, event: name? }),
            Some("hook.end") => Some(News::HookEnded { id, event: name?, told: self.told(data) }),
            Some("session.idle") => Some(News::TurnEnded),
            _ => (message["id"] == CLEARING).then_some(News::TurnEnded),
        }
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        let result = json!({ "kind": if is_allowed { "approve-once" } else { "reject" } });
        let params = json!({ "sessionId": self.session, "requestId": id, "result": result });
        request("session.permissions.handlePendingPermissionRequest", params)
    }

    fn tells_all_texts(&self) -> bool {
        false
    }
}
