//! One turn of `claude -p`, as the client that reads its stream and answers its requests.

use super::{command, control, response};
use crate::live::drivers::Launch;
use crate::live::drivers::common::PLUGIN;
use crate::live::protocol::Scratch;
use crate::live::scenario::{Permissions, Step};
use crate::table::Channel;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io;
use std::process::ExitStatus;

/// The answer of a client that says no, which leaves a trace.
fn refusal(scratch: &Scratch) -> io::Result<Value> {
    std::fs::write(scratch.question(), "").map(|()| json!({ "behavior": "deny", "message": "Not now." }))
}

pub(super) async fn run_turn(launch: &Launch<'_>) -> io::Result<Option<ExitStatus>> {
    let scratch = &launch.context.plan.scratch;
    let mut prompt = if launch.turn.is_compaction() { "/compact" } else { launch.prompt }.to_owned();
    // Each of these is sent when the one before has been answered.
    let mut outbox = VecDeque::new();
    for step in &launch.turn.steps {
        match step {
            Step::SkillCommand(name) => prompt = format!("/{PLUGIN}:{name} {prompt}"),
            Step::SwitchModel(model) => outbox.push_back(control(json!({ "subtype": "set_model", "model": model }))),
            Step::AddDirectory(path) => outbox.push_back(control(json!({ "subtype": "register_repo_root", "directory": scratch.workspace().join(path).to_string_lossy() }))),
            _ => {}
        }
    }
    let mut will_interrupt = launch.is_to_be_interrupted();

    // The host does not wait for the hook of a failed turn, so open input has to keep it from exiting.
    let mut earlier_failures = launch.is_to_fail().then(|| launch.recorded_failures()).flatten();
    let is_duplex = earlier_failures.is_some()
        || launch.keeps_running
        || launch.turn.same_process
        || !outbox.is_empty()
        || will_interrupt
        || launch.turn.permissions == Permissions::Ask;
    let mut command = command(launch);
    if is_duplex {
        command.args(["--input-format", "stream-json"]);
        outbox.push_back(json!({ "type": "user", "message": { "role": "user", "content": prompt } }));
    }
    let mut host = launch.context.running.take().map_or_else(|| launch.context.start(command), Ok)?;
    // The prompt goes through standard input, so that one like `--help` stays a prompt.
    match outbox.pop_front() {
        Some(first) => host.send(&first).await,
        None => {
            host.write(&prompt).await;
            host.close_stdin();
        }
    }

    let log = scratch.channel(Channel::Stream);

    loop {
        let message = tokio::select! {
            message = host.next_message(&log) => message?,
            () = launch.interrupt_cue(), if will_interrupt => {
                will_interrupt = false;
                host.send(&control(json!({ "subtype": "interrupt" }))).await;
                continue;
            }
        };
        let Some(message) = message else { break };
        launch.context.name(&message["session_id"]);
        if let Some(earlier) = earlier_failures.take_if(|_| message["type"] == "result") {
            launch.failure_recorded(earlier).await;
        }
        match message["type"].as_str() {
            Some("control_response") => {
                if let Some(next) = outbox.pop_front() {
                    host.send(&next).await;
                }
            }
            Some("control_request") => {
                let answer = match message["request"]["subtype"].as_str() {
                    Some("can_use_tool") if !launch.allows()? => refusal(scratch)?,
                    Some("can_use_tool") => json!({ "behavior": "allow", "updatedInput": message["request"]["input"] }),
                    _ => json!({ "action": "cancel" }),
                };
                host.send(&response(&message["request_id"], &answer)).await;
            }
            Some("result") if launch.keeps_running => {
                launch.context.running.replace(Some(host));
                return Ok(None);
            }
            Some("result") => host.close_stdin(),
            _ => {}
        }
    }
    host.wait().await.map(Some)
}
