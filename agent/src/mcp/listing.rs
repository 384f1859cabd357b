//! What a server offers: its tools, its prompts, and its resources as one more tool.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{Prompt, ServerCapabilities};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use ws_log::event::ToolSpec;

use super::Definition;
use super::names::plain_name;

/// A server's tools are of use without its prompts.
const PROMPTS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Tool {
    /// The tool as the model knows it.
    pub spec: ToolSpec,
    /// Its name on the server, and in rules.
    pub name: String,
    /// Whether the server says that the tool changes nothing.
    pub is_read_only: bool,
    /// Whether `ws` made it up, to stand for the server's resources.
    pub reads_resources: bool,
}

pub struct Listing {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
}

impl Listing {
    pub async fn fetch(peer: &Peer<RoleClient>, definition: &Definition) -> Result<Self> {
        let offers = peer.peer_info().map(|server| server.capabilities.clone()).unwrap_or_default();
        let (listed, prompts) = tokio::join!(peer.list_all_tools(), prompts_of(peer, &offers));
        let listed = match listed {
            // Some servers have tools without saying so, which is why every one is asked.
            Err(ServiceError::McpError(_)) if offers.tools.is_none() => Vec::new(),
            listed => listed?,
        };
        let mut names = HashSet::new();
        let mut tools = Vec::new();
        for tool in listed {
            if names.insert(tool.name.to_string()) {
                tools.push(own_tool(&definition.name, tool));
            }
        }
        if offers.resources.is_some() {
            let mut name = String::from("read_resource");
            while names.contains(&name) {
                name.push('_');
            }
            tools.push(resource_tool(&definition.name, name));
        }
        tools.retain(|tool| definition.limits.has_tool(&tool.name));
        Ok(Self { tools, prompts })
    }
}

async fn prompts_of(peer: &Peer<RoleClient>, offers: &ServerCapabilities) -> Vec<Prompt> {
    if offers.prompts.is_none() {
        return Vec::new();
    }
    match tokio::time::timeout(PROMPTS_TIMEOUT, peer.list_all_prompts()).await {
        Ok(Ok(prompts)) => prompts,
        Ok(Err(_)) | Err(_) => {
            tracing::warn!("an MCP server did not list its prompts");
            Vec::new()
        }
    }
}

fn own_tool(server: &str, tool: rmcp::model::Tool) -> Tool {
    Tool {
        spec: ToolSpec {
            name: plain_name(server, &tool.name),
            description: tool.description.unwrap_or_default().into(),
            parameters: Value::Object((*tool.input_schema).clone()),
        },
        is_read_only: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
        name: tool.name.into(),
        reads_resources: false,
    }
}

fn resource_tool(server: &str, name: String) -> Tool {
    let spec = ToolSpec {
        name: plain_name(server, &name),
        description: format!("Read a resource of {server}. Without a uri, list its resources."),
        parameters: json!({"type": "object", "properties": {"uri": {"type": "string"}}}),
    };
    Tool { spec, name, is_read_only: true, reads_resources: true }
}
