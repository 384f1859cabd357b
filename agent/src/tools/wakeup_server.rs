//! An agent's wish to go on later. The own loop has it as a tool, and an outside agent from a small MCP server.

use std::path::PathBuf;

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::Value;

use crate::tools;

/// The first argument that makes `ws` that server.
pub const SERVER: &str = "__wakeups";

#[derive(Clone, Debug, Deserialize)]
pub struct Wakeup {
    #[serde(alias = "message", alias = "task")]
    pub prompt: String,
    pub delay_seconds: Option<f64>,
    pub at: Option<String>,
    pub terminal: Option<String>,
}

/// It speaks through the agent's door, which works from any sandbox and for that one agent alone.
struct Wakeups(PathBuf);

impl ServerHandler for Wakeups {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ws", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let spec = tools::wakeup_spec();
        let schema = spec.parameters.as_object().cloned().unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![Tool::new(spec.name, spec.description, schema)]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (door, wish) = (self.0.clone(), Value::Object(call.arguments.unwrap_or_default()));
        Ok(match tools::blocking(move || ws_pty::relay::ask(&door, wish)).await {
            Ok(words) => CallToolResult::success(vec![ContentBlock::text(words)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
        .into())
    }
}

pub async fn serve(door: PathBuf) -> Result<()> {
    Wakeups(door).serve((tokio::io::stdin(), tokio::io::stdout())).await?.waiting().await?;
    Ok(())
}
