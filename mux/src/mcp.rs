//! Which MCP servers each agent gets, and the pool in which they run.

use std::sync::Arc;

use anyhow::Result;
use ws_agent::mcp::{self, Definition, Pool};
use ws_agent::provider::Clients;
use ws_log::SessionId;
use ws_log::settings::Environment;

use crate::core::Core;

/// An agent's servers or their definitions.
pub struct Found<T> {
    pub servers: Vec<T>,
    /// What was wrong with any definition, a sentence each.
    pub problems: Vec<String>,
}

pub struct McpServers {
    core: Arc<Core>,
    http: Arc<Clients>,
    pool: Pool,
}

/// Reads the definitions that an agent's profile and role allow it.
pub fn definitions(core: &Core, agent: SessionId) -> Result<Found<Definition>> {
    let (mut servers, mut problems) = core.library(agent)?.mcp_servers(&*core.env(agent)?);
    let role = core.read(agent, |ledger| ledger.role.clone())?;
    let is_in_container = matches!(core.settings(agent)?.environment, Environment::Container(_));
    let named = match core.outside_profile(agent)? {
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
        Arc::new(Self { core, http, pool: Pool::default() })
    }

    /// Starts those that do not run yet.
    pub fn of_agent(&self, agent: SessionId) -> Result<Found<Arc<mcp::Server>>> {
        let Found { servers, problems } = definitions(&self.core, agent)?;
        Ok(Found { servers: self.pool.get(self.core.root_of(agent)?, servers, &self.http), problems })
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
