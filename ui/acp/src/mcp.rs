//! The MCP servers that an editor gives a session.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{HttpHeader, McpServer as EditorsServer};
use anyhow::{Result, bail};
use ws_api::session::McpServer;

fn at_address(url: String, headers: Vec<HttpHeader>, transport: &str) -> McpServer {
    let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
    McpServer { url: Some(url), headers, transport: Some(transport.into()), ..McpServer::default() }
}

pub fn servers(given: Vec<EditorsServer>) -> Result<BTreeMap<String, McpServer>> {
    let mut servers = BTreeMap::new();
    for server in given {
        let (name, server) = match server {
            EditorsServer::Http(http) => (http.name, at_address(http.url, http.headers, "http")),
            EditorsServer::Sse(sse) => (sse.name, at_address(sse.url, sse.headers, "sse")),
            EditorsServer::Stdio(program) => {
                let command = Some(program.command.display().to_string());
                let env = program.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
                (program.name, McpServer { command, args: program.args, env, ..McpServer::default() })
            }
            _ => bail!("ws takes MCP servers over stdio, HTTP and SSE"),
        };
        servers.insert(name, server);
    }
    Ok(servers)
}
