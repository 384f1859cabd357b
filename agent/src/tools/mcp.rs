//! A call of an MCP server's tool.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use base64::Engine;
use rmcp::model::{ContentBlock, EmbeddedResource, ResourceContents};
use serde_json::{Map, Value};

use super::{Job, Tool, clip};
use crate::event::{Ending, ToolResult};
use crate::mcp::{Server, State};
use crate::safety::policy::Need;

const MAX_CHARS: usize = 60_000;
const MAX_IMAGES: usize = 4;

struct Remote {
    /// As the model knows it.
    name: String,
    arguments: Map<String, Value>,
}

pub(super) fn parse(name: &str, arguments: &str) -> serde_json::Result<Box<dyn Tool>> {
    Ok(Box::new(Remote { name: name.into(), arguments: serde_json::from_str(arguments)? }))
}

impl Remote {
    /// Its server, its name there, and whether that says it changes nothing.
    async fn find(&self, job: &Job<'_>) -> Result<(Arc<Server>, String, bool)> {
        for server in job.host.mcp_servers()?.0 {
            if let State::Ready(_, tools) = server.settled().await
                && let Some(tool) = tools.iter().find(|tool| tool.spec.name == self.name)
            {
                return Ok((server, tool.name.clone(), tool.is_read_only));
            }
        }
        bail!("no running MCP server has the tool {}", self.name)
    }
}

#[async_trait]
impl Tool for Remote {
    fn subject(&self) -> String {
        Value::Object(self.arguments.clone()).to_string()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        let (server, tool, is_read_only) = self.find(job).await?;
        Ok(Need::UseServer { server: server.definition.name.clone(), tool, arguments: self.subject(), is_read_only })
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let (server, tool, _) = self.find(job).await?;
        let answer = server.call(&tool, self.arguments.clone()).await?;
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for block in answer.content {
            texts.push(match block {
                ContentBlock::Text(text) => text.text,
                ContentBlock::Image(image) if images.len() < MAX_IMAGES => {
                    let bytes = base64::prelude::BASE64_STANDARD.decode(image.data).unwrap_or_default();
                    let image = crate::image::from_bytes(&bytes).ok().flatten();
                    images.extend(image.clone());
                    image.map_or("[An image that cannot be shown.]", |_| "[An image.]").into()
                }
                ContentBlock::Resource(EmbeddedResource {
                    resource: ResourceContents::TextResourceContents { text, .. },
                    ..
                }) => text,
                ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
                _ => "[Content that cannot be shown.]".into(),
            });
        }
        let structured = || answer.structured_content.map_or("[No output.]".into(), |value| value.to_string());
        let output = clip(&if texts.is_empty() { structured() } else { texts.join("\n") }, MAX_CHARS);
        Ok(ToolResult {
            images,
            ..ToolResult::new(if answer.is_error == Some(true) { Ending::Failed } else { Ending::Done }, output)
        })
    }
}
