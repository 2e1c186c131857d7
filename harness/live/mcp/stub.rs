//! An MCP server whose tools do nothing, in place of the server whose call is under test.

use super::spec::Endpoint;
use crate::live::protocol::Scratch;
use serde_json::{Value, json};
use std::io::{self, Write};
use std::path::Path;

pub(in crate::live) const STUB_DESCRIPTION: &str = "A stub.";

/// `name` as every host's spelling of it compares: in lower case, with one `_` for whatever is no letter or digit.
pub(in crate::live) fn plain_name(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    crate::text::join(words, "_").to_lowercase()
}

/// How a host starts the stub.
pub(in crate::live) fn stub_endpoint(scratch: &Scratch, tools: &[String]) -> Endpoint {
    let (program, arguments) = scratch.helper_invocation("stub", &scratch.stub_log());
    Endpoint::Command(program, [arguments, vec![json!(tools).to_string()]].concat())
}

/// Serves the tools in the JSON list `tools` on the standard streams, and adds a line to `log` for each call.
pub(in crate::live) fn act_as_stub(tools: &str, log: &Path) -> io::Result<()> {
    let tools: std::collections::BTreeSet<String> = serde_json::from_str(tools)?;
    let tools = Vec::from_iter(
        tools
            .iter()
            .map(|tool| json!({ "name": tool, "description": STUB_DESCRIPTION, "inputSchema": { "type": "object" } })),
    );
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?).unwrap_or_default();
        let result = match request["method"].as_str() {
            _ if request.get("id").is_none() => continue,
            Some("initialize") => {
                let server = json!({ "name": "stub", "version": "1" });
                Some(json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": server }))
            }
            Some("tools/list") => Some(json!({ "tools": tools })),
            Some("tools/call") => {
                crate::capture::append_line(log, b"call")?;
                Some(
                    json!({ "content": [{ "type": "text", "text": std::fs::read_to_string(log.with_file_name(Scratch::STUB_OUTPUT))? }] }),
                )
            }
            _ => None,
        };
        let (key, value) = result
            .map_or(("error", json!({ "code": -32601, "message": "no such method" })), |result| ("result", result));
        writeln!(io::stdout(), "{}", json!({ "jsonrpc": "2.0", "id": request["id"], key: value }))?;
    }
    Ok(())
}
