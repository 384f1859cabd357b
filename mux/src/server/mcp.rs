//! Which MCP servers each agent gets, and what a person is told of them.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use ws_agent::mcp::{self, Definition};
use ws_agent::settings::Environment;
use ws_agent::{SessionId, tools};

use super::Server;
use super::state::State;

impl State {
    /// With what was wrong with any.
    pub fn mcp_definitions(&self, agent: SessionId) -> Result<(Vec<Definition>, Vec<String>)> {
        let (mut definitions, mut problems) = self.library(agent)?.mcp_servers(&self.env(agent)?);
        let (outside, ledger) = (self.profile(agent)?, self.ledger(agent)?);
        // A container has none of the host's programs, and its commands could read a definition's keys.
        let usual =
            (outside.is_some() && matches!(ledger.settings.environment, Environment::Container(_))).then(Vec::new);
        let named = outside.and_then(|profile| profile.config.mcp).or(usual);
        let is_defined = |name: &&String| definitions.iter().any(|it| it.name.eq_ignore_ascii_case(name));
        let missing = named.iter().chain(&ledger.role.mcp).flatten().filter(|name| !is_defined(name));
        problems.extend(missing.map(|name| format!("no MCP server is called {name:?}")));
        let is_named =
            |name: &str| named.as_ref().is_none_or(|names| names.iter().any(|it| it.eq_ignore_ascii_case(name)));
        definitions.retain(|it| is_named(&it.name) && ledger.role.has_server(&it.name));
        Ok((definitions, problems))
    }
}

impl Server {
    pub(super) fn mcp_servers(&self, agent: SessionId) -> Result<(Vec<Arc<mcp::Server>>, Vec<String>)> {
        let state = self.state.lock();
        let (definitions, problems) = state.mcp_definitions(agent)?;
        Ok((self.mcp.get(state.agent(agent)?.root, definitions, &self.http), problems))
    }

    pub(super) async fn list_tools(&self, agent: SessionId) -> Result<String> {
        let (_, ledger) = self.standing(agent)?;
        let toolkit = self.state.lock().model(agent).map(|model| model.toolkit).unwrap_or_default();
        let names: Vec<_> = tools::specs(toolkit, &ledger.role).into_iter().map(|spec| spec.name).collect();
        let ((servers, problems), mut text) = (self.mcp_servers(agent)?, format!("Built in: {}", names.join(", ")));
        for server in servers {
            let state = match server.settled().await {
                mcp::State::Ready(_, tools) => {
                    tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ")
                }
                mcp::State::Starting => "has not answered yet".into(),
                mcp::State::Failed(why) => format!("failed: {why}"),
                mcp::State::Retired => "ended".into(),
            };
            _ = write!(text, "\n\n{}: {state}", server.definition.name);
        }
        Ok(problems.iter().fold(text, |text, problem| format!("{text}\n\n{problem}")))
    }

    pub(super) async fn reload_mcp(&self, agent: SessionId) -> Result<String> {
        let (root, ledger) = self.standing(agent)?;
        if ledger.kind.is_outside() {
            anyhow::ensure!(
                ledger.turn.is_none() && ledger.outside.can_resume,
                "that would cut its work or its conversation short"
            );
            self.state.lock().dismiss(agent);
            return Ok("It starts again with your next message".into());
        }
        self.mcp.end_all(Some(root)).await;
        self.list_tools(agent).await
    }
}
