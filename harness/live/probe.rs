//! The MCP server that scenarios call. It logs each call as the host wrote it.

use super::scenario::McpTool;
use crate::capture::append_line;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ProtocolVersion, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const SLOW: Duration = Duration::from_millis(500);

/// What the probe answers. The tag comes back changed, so that an echo of the request is not taken for it.
pub(super) fn answer_to(tool: &str, tag: &str) -> String {
    format!("probe {tool} answered {tag}")
}

struct Probe;

impl ServerHandler for Probe {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    /// Later revisions have no requests from server to client, and so no elicitation of the kind that hooks see.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Owned(vec![ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_11_25])
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({ "type": "object", "properties": { "tag": { "type": "string" } } })
            .as_object()
            .cloned()
            .unwrap_or_default();
        let tool = |tool: McpTool| {
            Tool::new(tool.name(), "A probe for contract tests. It answers with its tag.", schema.clone())
        };
        Ok(ListToolsResult::with_all_items(McpTool::ALL.map(tool).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tag = request.arguments.as_ref().and_then(|arguments| arguments.get("tag")?.as_str()).unwrap_or_default();
        let answer = vec![ContentBlock::text(answer_to(&request.name, tag))];
        let internal = |error: &dyn std::error::Error| ErrorData::internal_error(error.to_string(), None);
        match McpTool::ALL.into_iter().find(|tool| tool.name() == request.name) {
            None => return Err(ErrorData::invalid_params("no such tool", None)),
            Some(McpTool::Fail) => return Ok(CallToolResult::error(answer).into()),
            Some(McpTool::Slow) => tokio::time::sleep(SLOW).await,
            Some(McpTool::Ask) => {
                let form = json!({ "type": "object", "properties": { "colour": { "type": "string" } } });
                let question = json!({ "mode": "form", "message": "Pick a colour.", "requestedSchema": form });
                let question = serde_json::from_value(question).map_err(|error| internal(&error))?;
                context.peer.create_elicitation(question).await.map_err(|error| internal(&error))?;
            }
            Some(McpTool::Echo) => {}
        }
        Ok(CallToolResult::success(answer).into())
    }
}

pub(super) fn main(log: &Path) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (mut to_server, from_host) = tokio::io::duplex(64 << 10);
    let relay = async {
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Some(line) = lines.next_line().await? {
            if serde_json::from_str::<Value>(&line).is_ok_and(|message| message["method"] == "tools/call") {
                append_line(log, line.as_bytes())?;
            }
            to_server.write_all((line + "\n").as_bytes()).await?;
        }
        Ok(())
    };
    let serve = async {
        let server = Probe.serve((from_host, tokio::io::stdout())).await.map_err(io::Error::other)?;
        server.waiting().await.map(drop).map_err(io::Error::other)
    };
    let served = runtime.block_on(async {
        tokio::select! {
            relayed = relay => relayed,
            served = serve => served,
        }
    });
    // A read of standard input cannot be cancelled, and waiting for it would keep the process alive.
    runtime.shutdown_background();
    served
}
