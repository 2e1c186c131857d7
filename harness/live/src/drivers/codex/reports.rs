//! What Codex tells its client .

use crate::drivers::client::{Client, News, RECORDER_MARK, Said, Told};
use crate::drivers::streaming::items;
use hostcontract_predict::simulated_host::{By, Exit, Reply};
use serde_json::{Value, json};
use std::cell::Cell;
use std::rc::Rc;

#[derive(Default)]
pub(super) struct Rpc {
    /// How many requests the run has sent.
    pub requests: Rc<Cell<u64>>,
    pub thread: Value,
    pub turn: Value,
    /// What a new thread is started with.
    pub start: Value,
    /// The host's own list of the hooks.
    pub hooks: Value,
    /// As configs spell them.
    pub events: Vec<String>,
    /// Whether the project's own settings make the sandbox read-only.
    pub is_read_only: bool,
}

/// The host words how a hook ended, and keeps its output to itself.
fn reply(run: &Value) -> Reply {
    let said = hostcontract_base::text::join(
        run["entries"].as_array().into_iter().flatten().filter_map(|entry| entry["text"].as_str()),
        "\n",
    );
    let code = said
        .split_once("exited with code ")
        .and_then(|(_, rest)| rest.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok());
    let exit = match (run["status"].as_str(), code) {
        (Some("failed" | "blocked"), _) if said.contains("timed out after") => Exit::Timeout,
        (Some("failed" | "blocked"), _) if said.contains("without a status code") => Exit::Signal,
        // Where 2 is no decision, it fails as any other code does.
        (Some("failed"), Some(2)) if !said.contains("but did not") => Exit::Code(1),
        (Some("failed" | "blocked"), Some(code)) => Exit::Code(code),
        (Some("blocked"), None) => Exit::Code(2),
        // On some events it gives the hook's standard error in place of the code.
        (Some("failed"), None) if !said.contains("hook returned") => Exit::Code(1),
        _ => Exit::Code(0),
    };
    Reply { exit, stdout: String::new(), stderr: said }
}

fn said(run: &Value) -> Said {
    let texts = |kinds: &[&str]| {
        let entries = run["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|entry| kinds.iter().any(|kind| entry["kind"] == *kind));
        entries.filter_map(|entry| Some(entry["text"].as_str()?.to_owned())).collect()
    };
    Said {
        asks: false,
        reasons: texts(&["feedback", "stop"]),
        contexts: texts(&["context"]),
        messages: texts(&["warning"]),
    }
}

impl Rpc {
    fn request(&self, method: &str, params: Value) -> Value {
        self.requests.set(self.requests.get() + 1);
        json!({ "id": self.requests.get(), "method": method, "params": params })
    }

    /// `None` for a hook of our own.
    fn told(&self, run: &Value) -> Option<Told> {
        let is_it = |hook: &&Value| ["sourcePath", "displayOrder"].iter().all(|key| hook[key] == run[key]);
        let command = items(&self.hooks).find(is_it).and_then(|hook| Some(hook["command"].as_str()?.to_owned()));
        let reply = reply(run);
        let is_dropped = run["status"] == "failed" && matches!(reply.exit, Exit::Code(0 | 2));
        Some(Told {
            objects: run["status"] == "blocked" || run["status"] == "stopped",
            complaint: is_dropped.then(|| reply.stderr.clone()),
            said: said(run),
            command,
            ..Told::of(reply)
        })
        .filter(|told| !told.command.as_ref().is_some_and(|command| command.contains(RECORDER_MARK)))
    }

    /// Who has made the host ask. Without a reason, it has only found the command or the tool risky.
    fn asker(&self, method: &str, params: &Value) -> Option<By> {
        match method {
            "item/fileChange/requestApproval" => self.is_read_only.then_some(By::Sandbox),
            _ => (!params["reason"].is_null()).then_some(By::Rule),
        }
    }
}

const CLEARING: &str = "clearing";

impl Client for Rpc {
    fn prompt(&mut self, text: &str) -> Value {
        let turn = json!({ "threadId": self.thread, "input": [{ "type": "text", "text": text }] });
        self.request("turn/start", turn)
    }

    fn clear(&mut self) -> Value {
        let mut message = self.renew();
        message["params"]["sessionStartSource"] = json!("clear");
        message
    }

    fn interrupt(&mut self) -> Value {
        let turn = json!({ "threadId": self.thread, "turnId": self.turn });
        self.request("turn/interrupt", turn)
    }

    fn renew(&mut self) -> Value {
        json!({ "id": CLEARING, "method": "thread/start", "params": self.start })
    }

    fn session(&self) -> String {
        self.thread.as_str().unwrap_or_default().to_owned()
    }

    fn hear(&mut self, message: &Value) -> Option<News> {
        if message["id"] == CLEARING {
            self.thread = message["result"]["thread"]["id"].clone();
            return Some(News::TurnEnded);
        }
        if message["method"] == "turn/started" && message["params"]["threadId"] == self.thread {
            self.turn = message["params"]["turn"]["id"].clone();
        }
        let (params, run) = (&message["params"], &message["params"]["run"]);
        let event = || {
            self.events
                .iter()
                .find(|name| run["eventName"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)))
                .cloned()
        };
        Some(match (message["method"].as_str()?, message.get("id")) {
            (method, Some(id)) => News::Question { id: id.clone(), by: self.asker(method, params) },
            ("hook/started", _) => News::HookStarted { id: run["id"].to_string(), event: event()? },
            ("hook/completed", _) => News::HookEnded {
                id: run["id"].to_string(),
                event: event()?,
                told: self.told(run).into_iter().collect(),
            },
            ("turn/completed", _) if params["threadId"] == self.thread => News::TurnEnded,
            _ => return None,
        })
    }

    fn answer(&self, id: &Value, is_allowed: bool) -> Value {
        // Commands are approved with a decision, and MCP calls with an action.
        let answer = if is_allowed { "accept" } else { "decline" };
        json!({ "id": id, "result": { "decision": answer, "action": answer } })
    }
}
