//! A client of `codex app-server`: JSON-RPC, one message a line.

use super::{Codex, turn_command};
use crate::capture::append_line;
use crate::live::drivers::process::HostProcess;
use crate::live::drivers::{Driver, Launch, RunContext};
use crate::live::scenario::{Moment, Permissions, Step};
use crate::table::Channel;
use serde_json::{Map, Value, json};
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

/// Frequent, of no use to any claim, and in one case the bearer of the machine's name.
const UNWANTED: [&str; 7] = [
    "remoteControl/status/changed",
    "account/rateLimits/updated",
    "thread/tokenUsage/updated",
    "thread/status/changed",
    "hook/started",
    "item/started",
    "item/agentMessage/delta",
];

pub(super) struct AppServer<'a> {
    context: &'a RunContext<'a>,
    pub host: HostProcess,
    log: Option<PathBuf>,

    /// Messages that came while a response was awaited.
    pub inbox: VecDeque<Value>,
}

impl<'a> AppServer<'a> {
    pub async fn start(context: &'a RunContext<'a>, mut command: Command, log: Option<PathBuf>) -> io::Result<Self> {
        command.arg("app-server");
        let mut server = Self { context, host: context.start(command)?, log, inbox: VecDeque::new() };
        let client = json!({ "name": "hostcontract", "version": env!("CARGO_PKG_VERSION") });
        let unwanted: Vec<_> =
            UNWANTED.iter().filter(|method| context.plan.project.is_none() || **method != "hook/started").collect();
        server.request("initialize", json!({ "clientInfo": client, "capabilities": { "experimentalApi": true, "optOutNotificationMethods": unwanted } })).await?;
        server.send(json!({ "method": "initialized" })).await?;
        Ok(server)
    }

    fn record(&self, direction: &str, message: &Value) -> io::Result<()> {
        self.log
            .as_ref()
            .map_or(Ok(()), |log| append_line(log, json!({ "dir": direction, "msg": message }).to_string().as_bytes()))
    }

    async fn send(&mut self, message: Value) -> io::Result<()> {
        self.host.send(&message).await;
        self.record("send", &message)
    }

    async fn receive(&mut self) -> io::Result<Option<Value>> {
        while let Some(line) = self.host.next_line().await? {
            if let Ok(message) = serde_json::from_str(&line) {
                self.record("recv", &message)?;
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    async fn next(&mut self) -> io::Result<Value> {
        self.receive().await?.ok_or_else(|| io::Error::other("its app server ended before it had answered"))
    }

    pub async fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        let id = self.context.requests.get() + 1;
        self.context.requests.set(id);
        self.send(json!({ "id": id, "method": method, "params": params })).await?;
        loop {
            let message = self.next().await?;
            if message["id"] != id || message.get("method").is_some() {
                self.inbox.push_back(message);
            } else {
                return message
                    .get("result")
                    .cloned()
                    .ok_or_else(|| io::Error::other(format!("its app server refused {method}: {}", message["error"])));
            }
        }
    }

    /// Trusts the recorder's hooks in the throwaway home, as a user does in the host's own review.
    pub async fn trust_hooks(context: &'a RunContext<'a>) -> io::Result<()> {
        let mut server = Self::start(context, Codex.command(context), None).await?;
        server.trust_listed_hooks().await?;
        server.host.wait().await.map(drop)
    }

    /// Gives the list.
    pub async fn trust_listed_hooks(&mut self) -> io::Result<Value> {
        let listed =
            self.request("hooks/list", json!({ "cwds": [self.context.plan.workspace().to_string_lossy()] })).await?;
        let hooks = listed["data"][0]["hooks"].as_array().into_iter().flatten();
        let state: Map<_, _> = hooks
            .filter_map(|hook| Some((hook["key"].as_str()?.to_owned(), json!({ "trusted_hash": hook["currentHash"] }))))
            .collect();
        let edits = json!({ "edits": [{ "keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert" }] });
        self.request("config/batchWrite", edits).await.map(|_| listed["data"][0].clone())
    }

    /// The server of the turn before, or a new one with the turn's thread open, and the id of that thread.
    async fn open(launch: &'a Launch<'a>) -> io::Result<(Self, Value)> {
        let (context, log) = (launch.context, Some(launch.context.plan.scratch.channel(Channel::Rpc)));
        if let Some(host) = context.running.take() {
            return Ok((Self { context, host, log, inbox: VecDeque::new() }, json!(launch.session.id())));
        }
        let mut server = Self::start(context, turn_command(launch), log).await?;
        let opened = match launch.session.resumed() {
            Some(thread) => {
                server.request("thread/resume", json!({ "threadId": thread, "excludeTurns": true })).await?
            }
            None => {
                server
                    .request("thread/start", json!({ "cwd": context.plan.scratch.workspace().to_string_lossy() }))
                    .await?
            }
        };
        Ok((server, opened["thread"]["id"].clone()))
    }

    pub async fn run_turn(launch: &'a Launch<'a>) -> io::Result<Option<ExitStatus>> {
        let (mut server, thread) = Self::open(launch).await?;
        let thread = &thread;
        launch.context.name(thread);
        // A thread has its id before any hook runs.
        if launch.turn.kill() == Some(Moment::Start) {
            std::fs::write(launch.context.plan.scratch.cue(), "")?;
            return std::future::pending().await;
        }
        let started = if launch.turn.is_compaction() {
            server.request("thread/compact/start", json!({ "threadId": thread })).await?
        } else {
            let mut turn = json!({ "threadId": thread, "input": [{ "type": "text", "text": launch.prompt }] });
            for step in launch.turn.steps.iter().filter(|step| matches!(step, Step::Entries(_))) {
                for (name, text) in
                    step.texts().iter().filter_map(|name| launch.context.plan.scenario.text.get_key_value(name))
                {
                    let kind = if text.untrusted { "untrusted" } else { "application" };
                    turn["additionalContext"][text.key.as_ref().unwrap_or(name)] =
                        json!({ "kind": kind, "value": text.content() });
                }
            }
            if launch.turn.permissions == Permissions::Ask {
                (turn["approvalPolicy"], turn["sandboxPolicy"]) = (json!("on-request"), json!({ "type": "readOnly" }));
            }
            server.request("turn/start", turn).await?
        };

        let mut will_interrupt = launch.is_to_be_interrupted();
        let finished = loop {
            let message = match server.inbox.pop_front() {
                Some(message) => message,
                None => tokio::select! {
                    message = server.next() => message?,
                    () = launch.interrupt_cue(), if will_interrupt => {
                        will_interrupt = false;
                        server.request("turn/interrupt", json!({ "threadId": thread, "turnId": started["turn"]["id"] })).await?;
                        continue;
                    }
                },
            };
            if message.get("id").is_some() && message.get("method").is_some() {
                // Commands are approved with a decision, and MCP calls with an action.
                let is_refused = launch.turn.permissions == Permissions::Unattended;
                let answer = if launch.allows()? && !is_refused { "accept" } else { "decline" };
                server.send(json!({ "id": message["id"], "result": { "decision": answer, "action": answer } })).await?;
            } else if message["method"] == "turn/completed" && message["params"]["threadId"] == *thread {
                // Children complete turns too.
                break message["params"]["turn"].clone();
            }
        };
        let status = if launch.keeps_running {
            launch.context.running.replace(Some(server.host));
            None
        } else {
            server.host.close_stdin();
            while server.receive().await?.is_some() {}
            Some(server.host.wait().await?)
        };
        // The server itself exits with 0 whatever came of the turn.
        if finished["status"] == "failed" && !launch.turn.may_fail() {
            return Err(io::Error::other(format!("its turn failed: {}", finished["error"]["message"])));
        }
        Ok(status)
    }
}
