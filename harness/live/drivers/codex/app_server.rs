//! A client of `codex app-server`: JSON-RPC, one message a line.

use super::{command, turn_command};
use crate::capture::append_line;
use crate::live::drivers::{Launch, Stage, TurnEnd};
use crate::live::process::HostProcess;
use crate::live::scenario::{Permissions, Step};
use crate::table::Channel;
use serde_json::{Map, Value, json};
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use tokio::process::Command;

/// Frequent, of no use to any claim, and in one case the bearer of the machine's name.
const UNWANTED: [&str; 6] = [
    "remoteControl/status/changed",
    "account/rateLimits/updated",
    "thread/tokenUsage/updated",
    "thread/status/changed",
    "hook/started",
    "item/started",
];

pub(super) struct AppServer<'a> {
    host: HostProcess<'a>,
    log: Option<PathBuf>,
    requests: u64,
    /// Messages that came while a response was awaited.
    inbox: VecDeque<Value>,
}

impl<'a> AppServer<'a> {
    async fn start(stage: &'a Stage<'a>, mut command: Command, log: Option<PathBuf>) -> io::Result<Self> {
        command.arg("app-server");
        let mut server = Self { host: stage.start(command)?, log, requests: 0, inbox: VecDeque::new() };
        let client = json!({ "name": "hostcontract", "version": env!("CARGO_PKG_VERSION") });
        server.request("initialize", json!({ "clientInfo": client, "capabilities": { "experimentalApi": true, "optOutNotificationMethods": UNWANTED } })).await?;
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

    async fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params })).await?;
        loop {
            let message = self.next().await?;
            if message["id"] != self.requests || message.get("method").is_some() {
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
    pub async fn trust_hooks(stage: &'a Stage<'a>) -> io::Result<()> {
        let mut server = Self::start(stage, command(stage), None).await?;
        let listed =
            server.request("hooks/list", json!({ "cwds": [stage.plan.scratch.workspace().to_string_lossy()] })).await?;
        let hooks = listed["data"][0]["hooks"].as_array().into_iter().flatten();
        let state: Map<_, _> = hooks
            .filter_map(|hook| Some((hook["key"].as_str()?.to_owned(), json!({ "trusted_hash": hook["currentHash"] }))))
            .collect();
        server
            .request(
                "config/batchWrite",
                json!({ "edits": [{ "keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert" }] }),
            )
            .await?;
        server.host.wait().await.map(drop)
    }

    pub async fn run_turn(launch: &'a Launch<'a>) -> io::Result<TurnEnd> {
        let scratch = &launch.stage.plan.scratch;
        let mut server = Self::start(launch.stage, turn_command(launch), Some(scratch.channel(Channel::Rpc))).await?;
        let opened = match launch.resume {
            Some(thread) => {
                server.request("thread/resume", json!({ "threadId": thread, "excludeTurns": true })).await?
            }
            None => server.request("thread/start", json!({ "cwd": scratch.workspace().to_string_lossy() })).await?,
        };
        let thread = &opened["thread"]["id"];
        let started = if launch.turn.is_compaction() {
            server.request("thread/compact/start", json!({ "threadId": thread })).await?
        } else {
            let mut turn = json!({ "threadId": thread, "input": [{ "type": "text", "text": launch.prompt }] });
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
                server
                    .send(json!({ "id": message["id"], "result": { "decision": "accept", "action": "accept" } }))
                    .await?;
            } else if message["method"] == "turn/completed" && message["params"]["threadId"] == *thread {
                // Children complete turns too.
                break message["params"]["turn"].clone();
            }
        };
        server.host.close_stdin();
        while server.receive().await?.is_some() {}
        let status = server.host.wait().await?;
        // The server itself exits with 0 whatever came of the turn.
        if finished["status"] == "failed" && !launch.turn.has(|step| matches!(step, Step::Error(_))) {
            return Err(io::Error::other(format!("its turn failed: {}", finished["error"]["message"])));
        }
        Ok(TurnEnd { status, session: thread.as_str().map(str::to_owned) })
    }
}
