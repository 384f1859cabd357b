//! Which MCP servers each agent gets, and the pool in which they run.

mod prompts;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ws_agent::mcp::{self, Definition, Pool};
use ws_agent::provider::Clients;
use ws_agent::tools::blocking;
use ws_api::session::McpServer;
use ws_log::SessionId;
use ws_log::event::Event;
use ws_log::settings::Environment;

use crate::core::Core;
use crate::logged::Logged;

/// An agent's servers or their definitions.
pub struct Found<T> {
    pub servers: Vec<T>,
    /// What was wrong with any definition, a sentence each.
    pub problems: Vec<String>,
}

pub struct McpServers {
    core: Arc<Core>,
    pool: Arc<Pool>,
}

/// The servers that a session's editor gave it. They can hold keys, as its environment does.
pub fn editors_file(core: &Core, session: SessionId) -> PathBuf {
    core.paths.environment(format_args!("{session}.mcp"))
}

/// Reads the definitions that an agent's profile and role allow it.
pub fn definitions(core: &Core, agent: SessionId) -> Result<Found<Definition>> {
    let editors = editors_file(core, core.root_of(agent)?);
    let (mut servers, mut problems) = core.library(agent)?.mcp_servers_with(&*core.env(agent)?, Some(&editors));
    let role = core.read(agent, |ledger| ledger.role.clone())?;
    let is_in_container = matches!(core.settings(agent)?.environment, Environment::Container(_));
    let profile = core.outside_profile(agent)?;
    if profile.is_some() {
        // An outside agent has plugins of its own, and would start these without a check of their files.
        servers.retain(|server| server.plugin.is_none());
    }
    let named = match profile {
        // A container has none of the host's programs, and its commands could read a definition's keys.
        Some(profile) if is_in_container => Some(profile.config.mcp.unwrap_or_default()),
        Some(profile) => profile.config.mcp,
        None => None,
    };
    for name in named.iter().chain(&role.mcp).flatten() {
        if !servers.iter().any(|server| server.name.eq_ignore_ascii_case(name)) {
            problems.push(format!("no MCP server is called {name:?}"));
        }
    }
    if let Some(names) = &named {
        servers.retain(|server| names.iter().any(|name| name.eq_ignore_ascii_case(&server.name)));
    }
    servers.retain(|server| role.has_server(&server.name));
    Ok(Found { servers, problems })
}

impl McpServers {
    pub fn new(core: Arc<Core>, http: Arc<Clients>) -> Arc<Self> {
        let pool = Arc::new(Pool::new(http, core.paths.mcp_logins()));
        Arc::new(Self { core, pool })
    }

    /// Starts those that do not run yet.
    pub fn of_agent(&self, agent: SessionId) -> Result<Found<Arc<mcp::Server>>> {
        let Found { servers, problems } = definitions(&self.core, agent)?;
        Ok(Found { servers: self.pool.get(self.core.root_of(agent)?, servers), problems })
    }

    /// Those of these servers that run or have failed. It starts none.
    pub fn started(&self, definitions: &[Definition]) -> Vec<Arc<mcp::Server>> {
        self.pool.started(definitions)
    }

    /// Finds one of an agent's servers by the name that a person typed.
    fn definition_of(&self, agent: SessionId, name: &str) -> Result<Definition> {
        let Found { mut servers, problems } = definitions(&self.core, agent)?;
        let is_alike =
            |server: &Definition| mcp::command_word(&server.name).eq_ignore_ascii_case(&mcp::command_word(name));
        if let Some(found) = servers.iter().position(|server| server.name == name).or(servers.iter().position(is_alike))
        {
            return Ok(servers.swap_remove(found));
        }
        let mut reasons = vec![format!("no MCP server is called {name:?}")];
        if !servers.is_empty() {
            let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
            reasons.push(format!("there are {}", names.join(", ")));
        }
        bail!([reasons, problems].concat().join("; "))
    }

    /// Starts that one server, unless it runs.
    fn server_of(&self, agent: SessionId, name: &str) -> Result<Arc<mcp::Server>> {
        let definition = self.definition_of(agent, name)?;
        self.pool.get(self.core.root_of(agent)?, vec![definition]).pop().context("the server did not start")
    }

    /// Gives the page to open. The agent's transcript says how the sign-in ends.
    pub async fn begin_sign_in(&self, agent: SessionId, name: &str) -> Result<String> {
        let core = self.core.clone();
        let tell = move |text| {
            core.record(agent, [Event::Notice { text }]).or_warn("the end of a sign-in is not in the transcript");
        };
        self.pool.begin_sign_in(&self.server_of(agent, name)?, tell).await
    }

    /// `address` is where a browser on another machine was sent at the end.
    pub async fn finish_sign_in(&self, agent: SessionId, name: &str, address: &str) -> Result<String> {
        self.pool.finish_sign_in_with(&self.definition_of(agent, name)?, address).await
    }

    pub async fn sign_out(&self, agent: SessionId, name: &str) -> Result<String> {
        self.pool.sign_out(&self.definition_of(agent, name)?).await
    }

    /// Takes a server of Claude Code or Codex into the person's own file, whose path this gives.
    pub async fn add_unused(&self, agent: SessionId, name: String) -> Result<PathBuf> {
        let library = self.core.library(agent)?;
        let env = self.core.env(agent)?;
        blocking(move || library.add_unused_mcp_server(&name, &env)).await
    }

    /// Replaces the servers that a session has from its editor, and tells whether that changed them.
    pub fn set_editors(&self, session: SessionId, servers: &BTreeMap<String, McpServer>) -> Result<bool> {
        let file = editors_file(&self.core, session);
        let json = if servers.is_empty() { None } else { Some(serde_json::json!({"mcpServers": servers}).to_string()) };
        if std::fs::read_to_string(&file).ok() == json {
            return Ok(false);
        }
        let saved = match json {
            Some(json) => ws_sys::files::write_atomically(&file, json.as_bytes()),
            None => ws_sys::files::remove_if_present(&file),
        };
        saved.context("cannot save the editor's MCP servers")?;
        Ok(true)
    }

    /// A browser has to find the server still there.
    pub fn is_busy(&self) -> bool {
        self.pool.awaits_browser()
    }

    /// Ends the servers that only this session used.
    pub async fn release(&self, session: SessionId) {
        self.pool.release(session).await;
    }

    /// Ends every server that this session uses, so that each starts afresh.
    pub async fn end_those_of(&self, session: SessionId) {
        self.pool.end_all(Some(session)).await;
    }

    pub async fn end_all(&self) {
        self.pool.end_all(None).await;
    }
}
