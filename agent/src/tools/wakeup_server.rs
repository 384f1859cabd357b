//! A small MCP server that gives outside agents the tool `schedule_wakeup`.

use std::path::PathBuf;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::wakeup::SCHEDULE_WAKEUP;
use crate::files::blocking;

/// The first argument that makes `ws` this server.
pub const SERVER: &str = "__wakeups";

/// The server speaks through the agent's door, which works from any sandbox and for that one agent alone.
struct WakeupServer {
    door: PathBuf,
}

impl ServerHandler for WakeupServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ws", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let spec = SCHEDULE_WAKEUP.spec();
        let schema = spec.parameters.as_object().cloned().unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![Tool::new(spec.name, spec.description, schema)]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let door = self.door.clone();
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        let result = match blocking(move || ws_pty::relay::ask(&door, arguments)).await {
            Ok(words) => CallToolResult::success(vec![ContentBlock::text(words)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        };
        Ok(result.into())
    }
}

pub async fn serve(door: PathBuf) -> Result<()> {
    WakeupServer { door }.serve((tokio::io::stdin(), tokio::io::stdout())).await?.waiting().await?;
    Ok(())
}
