//! A small MCP server that gives outside agents the tools `schedule_wakeup` and `browser`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use ws_log::event::{CallStatus, ToolResult};

use super::browser::BROWSER;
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
        let mut tools = Vec::new();
        for spec in [SCHEDULE_WAKEUP.spec(), BROWSER.spec()] {
            tools.push(Tool::new(
                spec.name,
                spec.description,
                spec.parameters.as_object().cloned().unwrap_or_default(),
            ));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let door = self.door.clone();
        let arguments = Value::Object(call.arguments.unwrap_or_default());
        let result = blocking(move || ask(&door, &call.name, arguments)).await;
        let result = result.unwrap_or_else(|error| ToolResult::new(CallStatus::Failed, format!("{error:#}")));
        let mut blocks = vec![ContentBlock::text(result.output)];
        blocks.extend(result.images.into_iter().map(|image| ContentBlock::image(image.data, image.media_type)));
        let is_done = result.ending == CallStatus::Done;
        Ok(if is_done { CallToolResult::success(blocks) } else { CallToolResult::error(blocks) }.into())
    }
}

fn ask(door: &Path, tool: &str, arguments: Value) -> Result<ToolResult> {
    if tool == BROWSER.name {
        let file = ws_pty::relay::ask(door, json!({"browser": arguments}))?;
        return Ok(serde_json::from_slice(&std::fs::read(door.join(file))?)?);
    }
    ensure!(tool == SCHEDULE_WAKEUP.name, "there is no tool called {tool:?}");
    Ok(ToolResult::new(CallStatus::Done, ws_pty::relay::ask(door, arguments)?))
}

pub async fn serve(door: PathBuf) -> Result<()> {
    WakeupServer { door }.serve((tokio::io::stdin(), tokio::io::stdout())).await?.waiting().await?;
    Ok(())
}
