//! A handler that calls a tool of an MCP server. The text of the result is its reply.

use super::launcher::{Launcher, replace_variables};
use super::reply::Reply;
use crate::json::{at_keys, map_strings};
use crate::system::process::Limits;
use crate::system::sandbox::Sandbox;
use crate::table::ConfigKeys;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::io;
use std::path::Path;

/// `None` for a server that is no program.
pub(super) fn server(entry: &Value, mut variables: IndexMap<String, String>, folder: &Path) -> Option<Launcher> {
    let names: Vec<String> = variables.keys().cloned().collect();
    let entry = map_strings(entry, &|text| replace_variables(text, &names, &variables));
    let arguments = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let words = [entry["command"].as_str()?].into_iter().chain(arguments).map(str::to_owned).collect();
    variables.extend(serde_json::from_value::<IndexMap<String, String>>(entry["env"].clone()).unwrap_or_default());
    Some(Launcher::of_program(words, variables, folder))
}

/// `input` with each `${field}` filled in from the payload.
fn filled(input: &Value, payload: &Value) -> Value {
    let field = |keys: &str| {
        at_keys(payload, keys)
            .map_or(String::new(), |value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    map_strings(input, &|text| {
        let mut parts = text.split("${");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |text, part| {
            text + &part.split_once('}').map_or_else(|| format!("${{{part}"), |(keys, rest)| field(keys) + rest)
        })
    })
}

fn response(output: &[u8], id: u32) -> Option<Value> {
    let mut messages =
        output.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    messages.find(|message| message["id"] == id && message.get("method").is_none())
}

pub(super) fn call(
    server: &Launcher,
    sandbox: &Sandbox,
    keys: &ConfigKeys,
    entry: &Value,
    payload: &Value,
    limits: Limits<'_>,
) -> io::Result<Reply> {
    let client = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "hostcontract", "version": env!("CARGO_PKG_VERSION") } });
    let mut process = match server
        .start(sandbox, &json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }).to_string())
    {
        Ok(process) => process,
        Err(cause) => return Ok(Reply::failing(format!("its server cannot be started: {cause}"))),
    };
    process.keeps_input_open = true;
    let arguments = entry.get(&keys.input).map_or(json!({}), |input| filled(input, payload));
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": entry[&keys.tool], "arguments": arguments } });
    for id in [1, 2] {
        if let Some(ended) = process.wait_until(limits, &|output| response(output, id).is_some())? {
            return Ok(Reply::failing(format!("its server did not answer ({})", Reply::of(&ended).failure())));
        }
        if id == 1 {
            process.send(
                format!("{}\n{call}\n", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).as_bytes(),
            );
        }
    }
    let response = response(process.stdout(), 2).unwrap_or_default();
    let parts = response["result"]["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    Ok(match (crate::text::join(parts, "\n"), response.get("error")) {
        (_, Some(error)) => Reply::failing(error["message"].as_str().unwrap_or_default()),
        (text, None) if response["result"]["isError"] == true => Reply::failing(text),
        (text, None) => Reply::saying(text),
    })
}
