//! A call of an MCP server's tool.

mod find;
mod offer;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::de::Error;
use serde_json::{Map, Value};
use ws_log::event::{CallStatus, ToolResult};

pub use self::offer::offer;
use super::{CallContext, Tool, clip};
use crate::mcp::{self, CALL_TOOL, FIND_TOOLS, Server};
use crate::safety::policy::Need;

const MAX_CHARS: usize = 60_000;
/// An error names this many of a server's tools.
const MAX_NAMED: usize = 30;

struct McpCall {
    /// The tool's name as the model knows it.
    name: String,
    arguments: Map<String, Value>,
}

/// One of the tools that a server has now.
struct ServerTool {
    server: Arc<Server>,
    tools: Arc<[mcp::Tool]>,
    index: usize,
}

pub(super) fn parse(name: &str, arguments: &str) -> serde_json::Result<Box<dyn Tool>> {
    match name {
        FIND_TOOLS => super::parse::<find::FindTools>(arguments),
        CALL_TOOL => {
            let form = format!("give tool, a whole name from {FIND_TOOLS}, and arguments, an object");
            let (name, arguments) = mcp::wrapped_call(arguments).ok_or_else(|| serde_json::Error::custom(form))?;
            Ok(Box::new(McpCall { name, arguments }))
        }
        _ => Ok(Box::new(McpCall { name: name.into(), arguments: serde_json::from_str(arguments)? })),
    }
}

impl McpCall {
    /// This waits for the tool's own server to start, and for no other.
    async fn find(&self, context: &CallContext<'_>) -> Result<ServerTool> {
        let (mut servers, mut reasons) = context.host.mcp_servers()?;
        servers.retain(|server| mcp::may_be_tool_of(&server.definition.name, &self.name));
        if !servers.is_empty() {
            reasons.clear();
        }
        for server in servers {
            let tools = match server.ready().await {
                Ok((_, tools)) => tools,
                Err(error) => {
                    reasons.push(error.to_string());
                    continue;
                }
            };
            if let Some(index) = tools.iter().position(|tool| tool.spec.name == self.name) {
                return Ok(ServerTool { server, tools, index });
            }
            let names: Vec<_> = tools.iter().map(|tool| tool.spec.name.as_str()).collect();
            reasons.push(match names.len() {
                0 => format!("{} has no tools", server.definition.name),
                1..=MAX_NAMED => format!("{} has {}", server.definition.name, names.join(", ")),
                _ => format!("{FIND_TOOLS} finds those of {}", server.definition.name),
            });
        }
        reasons.insert(0, format!("no running MCP server has the tool {}", self.name));
        bail!(reasons.join("; "))
    }
}

#[async_trait]
impl Tool for McpCall {
    fn subject(&self) -> String {
        Value::Object(self.arguments.clone()).to_string()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        let ServerTool { server, tools, index } = self.find(context).await?;
        Ok(Need::UseServer {
            server: server.definition.name.clone(),
            tool: tools[index].name.clone(),
            arguments: self.subject(),
            is_read_only: tools[index].is_read_only,
        })
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let ServerTool { server, tools, index } = self.find(context).await?;
        let content = server.call(&tools[index], self.arguments.clone()).await?;
        let text = if content.lines.is_empty() { "[No output.]".into() } else { content.lines.join("\n") };
        let ending = if content.is_error { CallStatus::Failed } else { CallStatus::Done };
        Ok(ToolResult { images: content.images, ..ToolResult::new(ending, clip(&text, MAX_CHARS)) })
    }
}
