//! A client of `copilot --headless`, the JSON-RPC server that GitHub's SDK starts.

use super::{MODEL, keep, servers, turn_command};
use crate::live::drivers::process::HostProcess;
use crate::live::drivers::{Launch, RunContext, Session};
use crate::live::scenario::Permissions;
use serde_json::{Value, json};
use std::io;
use std::process::{Command, ExitStatus};

pub(super) fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": uuid::Uuid::new_v4().to_string(), "method": method, "params": params })
}

pub(super) fn permission(session: &str, id: &Value, is_allowed: bool) -> Value {
    let result = json!({ "kind": if is_allowed { "approve-once" } else { "reject" } });
    request(
        "session.permissions.handlePendingPermissionRequest",
        json!({ "sessionId": session, "requestId": id, "result": result }),
    )
}

/// The event in `message`, if it is one that only the client can answer.
pub(super) fn open_question(message: &Value) -> Option<&Value> {
    let event = &message["params"]["event"];
    (event["type"] == "permission.requested" && event["data"]["resolvedByHook"] != true).then(|| &event["data"])
}

async fn next(context: &RunContext<'_>, host: &mut HostProcess) -> io::Result<Value> {
    let line = host.next_line().await?.ok_or_else(|| io::Error::other("its server ended before it had answered"))?;
    let message: Value = serde_json::from_str(&line).unwrap_or_default();
    keep(context.plan, &message["params"]["event"]).map(|()| message)
}

pub(super) async fn call(
    context: &RunContext<'_>,
    host: &mut HostProcess,
    method: &str,
    params: Value,
) -> io::Result<Value> {
    let request = request(method, params);
    host.send(&request).await;
    loop {
        let message = next(context, host).await?;
        if message["id"] == request["id"] {
            return message.get("error").map_or(Ok(message["result"].clone()), |error| {
                Err(io::Error::other(format!("its server refused {method}: {}", error["message"])))
            });
        }
    }
}

/// Starts the server, and opens `session` in it. The server asks for no trust before it loads a repository's hooks.
pub(super) async fn open(context: &RunContext<'_>, mut command: Command, session: &Session) -> io::Result<HostProcess> {
    command.args(["--headless", "--stdio"]);
    let mut host = context.start(command)?;
    host.is_framed = true;
    let mut params = json!({
        "sessionId": session.id(), "workingDirectory": context.plan.workspace(), "streaming": true, "requestPermission": true,
        "enableFileHooks": context.plan.project.as_ref().is_none_or(|project| project.loads_project && !project.is_a_proof()), "enableConfigDiscovery": true, "mcpServers": servers(&context.servers),
    });
    if let Some(project) = context.plan.project.as_ref().filter(|project| !project.needs_servers) {
        params["disabledMcpServers"] = json!(super::project::server_names(project));
    }
    if let Some(url) = context.stand_in {
        (params["model"], params["provider"]) =
            (json!(MODEL), json!({ "type": "openai", "baseUrl": format!("{url}/v1") }));
    }
    call(context, &mut host, if session.resumed().is_some() { "session.resume" } else { "session.create" }, params)
        .await?;
    Ok(host)
}

pub(super) async fn run_turn(launch: &Launch<'_>) -> io::Result<Option<ExitStatus>> {
    let (context, session) = (launch.context, launch.session.id());
    let mut host = match context.running.take() {
        Some(host) => host,
        None => open(context, turn_command(launch), launch.session).await?,
    };
    context.name(&json!(session));
    if launch.turn.is_compaction() {
        call(context, &mut host, "session.history.compact", json!({ "sessionId": session })).await?;
    } else {
        host.send(&request("session.send", json!({ "sessionId": session, "prompt": launch.prompt }))).await;
        attend(launch, &mut host).await?;
    }
    if launch.keeps_running {
        context.running.replace(Some(host));
        return Ok(None);
    }
    host.close_stdin();
    while host.next_line().await?.is_some() {}
    host.wait().await.map(Some)
}

/// Answers the host's questions, and interrupts it on cue, until the turn is over.
async fn attend(launch: &Launch<'_>, host: &mut HostProcess) -> io::Result<()> {
    let (session, mut will_interrupt) = (launch.session.id(), launch.is_to_be_interrupted());
    loop {
        let message = tokio::select! {
            message = next(launch.context, host) => message?,
            () = launch.interrupt_cue(), if will_interrupt => {
                will_interrupt = false;
                host.send(&request("session.abort", json!({ "sessionId": session }))).await;
                continue;
            }
        };
        if let Some(question) = open_question(&message) {
            // The server asks about every call. Where the turn allows them all, only a hook's own question is one.
            let is_routine = launch.turn.permissions == Permissions::Allow
                && question["permissionRequest"]["kind"] != "hook"
                && !launch.turn.has(|step| step.attempt().is_some());
            let is_refused = launch.turn.permissions == Permissions::Unattended;
            let is_allowed = is_routine || launch.allows()? && !is_refused;
            host.send(&permission(session, &question["requestId"], is_allowed)).await;
        } else if message["params"]["event"]["type"] == "session.idle" {
            return Ok(());
        }
    }
}
