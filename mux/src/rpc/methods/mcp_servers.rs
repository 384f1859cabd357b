//! The method that lists MCP servers. Any device may call it, so it gives nothing of a definition that could be a key.

use anyhow::Result;
use url::Url;
use ws_agent::mcp::{Definition, Server, State, Transport};
use ws_agent::tools::blocking;
use ws_api::Page;
use ws_api::project::{ListMcpServers, McpServerView};
use ws_api::table::Handle;
use ws_sys::paths::program_name;

use super::Context;
use crate::rpc::paging;

fn description(definition: &Definition) -> String {
    match &definition.transport {
        // Some people write the whole command line as the command.
        Transport::Stdio { command, .. } => program_name(command.split_whitespace().next().unwrap_or_default()).into(),
        Transport::Http { url, .. } => {
            Url::parse(url).ok().and_then(|url| url.host_str().map(String::from)).unwrap_or_default()
        }
    }
}

fn view(definition: &Definition, started: Option<&Server>) -> McpServerView {
    let (state, tools) = match started.map(Server::state) {
        None | Some(State::Retired) => ("not started", 0),
        Some(State::Starting) => ("starting", 0),
        Some(State::Ready(_, tools)) => ("connected", tools.iter().filter(|tool| !tool.reads_resources).count()),
        Some(State::Failed(_)) if started.is_some_and(Server::wants_sign_in) => ("needs you to sign in", 0),
        Some(State::Failed(_)) => ("failed", 0),
    };
    McpServerView {
        name: definition.name.clone(),
        state: state.into(),
        description: description(definition),
        tools: tools as u32,
    }
}

impl Handle<ListMcpServers> for Context {
    async fn handle(&self, params: ListMcpServers) -> Result<Page<McpServerView>> {
        let env = self.origin_at(params.location.clone())?.env;
        let library = self.library(params.location)?;
        let (definitions, problems) = blocking(move || Ok(library.mcp_servers(&env))).await?;
        let started = self.subjects.mcp.started(&definitions);
        let views = definitions.iter().map(|definition| {
            view(definition, started.iter().find(|server| server.definition == *definition).map(AsRef::as_ref))
        });
        // A parser's error can quote the file.
        let warning = "some servers' definitions cannot be used; /tools in a session says why";
        let warnings = if problems.is_empty() { Vec::new() } else { vec![warning.into()] };
        Ok(Page { warnings, ..paging::by_position(views, &params.paging)? })
    }
}
