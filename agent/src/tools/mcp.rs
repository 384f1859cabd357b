//! A call of an MCP server's tool.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use base64::Engine;
use rmcp::model::{ContentBlock, EmbeddedResource, ResourceContents};
use serde_json::{Map, Value};
use ws_log::event::{CallStatus, Image, ToolResult, ToolSpec};

use super::{CallContext, Tool, clip};
use crate::host::{self, Host};
use crate::mcp::{Server, State};
use crate::safety::policy::Need;

const MAX_CHARS: usize = 60_000;
const MAX_IMAGES: usize = 4;

struct McpCall {
    /// The tool's name as the model knows it.
    name: String,
    arguments: Map<String, Value>,
}

/// A tool as its server knows it.
struct ServerTool {
    server: Arc<Server>,
    tool: String,
    /// Whether the server says that the tool changes nothing.
    is_read_only: bool,
}

fn decode_image(base64: &str) -> Option<Image> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(base64).ok()?;
    crate::files::image::from_bytes(&bytes).ok()?
}

pub(super) fn parse(name: &str, arguments: &str) -> serde_json::Result<Box<dyn Tool>> {
    Ok(Box::new(McpCall { name: name.into(), arguments: serde_json::from_str(arguments)? }))
}

/// The tools to offer a model now.
pub async fn specs(host: &dyn Host) -> Result<Vec<ToolSpec>> {
    let (servers, mut problems) = host.mcp_servers()?;
    let mut specs = Vec::new();
    for server in servers {
        let name = &server.definition.name;
        match server.settled().await {
            State::Ready(_, tools) => specs.extend(tools.iter().map(|tool| tool.spec.clone())),
            State::Starting => {
                problems.push(format!("The MCP server {name} has not answered yet; going on without it"));
            }
            State::Failed(why) => {
                problems.push(format!("The MCP server {name} failed: {why}. /reload-mcp tries again"));
            }
            State::Retired => {}
        }
    }
    for problem in problems {
        host::notice(host, problem)?;
    }
    Ok(specs)
}

impl McpCall {
    async fn find(&self, context: &CallContext<'_>) -> Result<ServerTool> {
        let (servers, _) = context.host.mcp_servers()?;
        for server in servers {
            if let State::Ready(_, tools) = server.settled().await
                && let Some(tool) = tools.iter().find(|tool| tool.spec.name == self.name)
            {
                return Ok(ServerTool { server, tool: tool.name.clone(), is_read_only: tool.is_read_only });
            }
        }
        bail!("no running MCP server has the tool {}", self.name)
    }
}

#[async_trait]
impl Tool for McpCall {
    fn subject(&self) -> String {
        Value::Object(self.arguments.clone()).to_string()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        let ServerTool { server, tool, is_read_only } = self.find(context).await?;
        Ok(Need::UseServer { server: server.definition.name.clone(), tool, arguments: self.subject(), is_read_only })
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let ServerTool { server, tool, .. } = self.find(context).await?;
        let answer = server.call(&tool, self.arguments.clone()).await?;
        let mut texts = Vec::new();
        let mut images = Vec::new();
        for block in answer.content {
            texts.push(match block {
                ContentBlock::Text(text) => text.text,
                ContentBlock::Image(image) if images.len() < MAX_IMAGES => match decode_image(&image.data) {
                    Some(image) => {
                        images.push(image);
                        "[An image.]".into()
                    }
                    None => "[An image that cannot be shown.]".into(),
                },
                ContentBlock::Resource(EmbeddedResource {
                    resource: ResourceContents::TextResourceContents { text, .. },
                    ..
                }) => text,
                ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
                _ => "[Content that cannot be shown.]".into(),
            });
        }
        if texts.is_empty() {
            texts.push(answer.structured_content.map_or("[No output.]".into(), |value| value.to_string()));
        }
        let ending = if answer.is_error == Some(true) { CallStatus::Failed } else { CallStatus::Done };
        Ok(ToolResult { images, ..ToolResult::new(ending, clip(&texts.join("\n"), MAX_CHARS)) })
    }
}
