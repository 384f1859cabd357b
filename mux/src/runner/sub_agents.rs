//! The sub-agents that an outside agent runs in its own process: storing one, and finding whose command comes to the door.

use std::time::Duration;

use anyhow::{Result, bail};
use ws_log::event::{AgentKind, Event};
use ws_log::{CallKey, SessionId};
use ws_pty::relay::Hello;

use super::Runner;
use crate::core::{NewAgent, title};
use crate::logged::Logged;

/// The word of a call can come a moment after its command.
const CALL_PATIENCE: Duration = Duration::from_millis(500);

impl Runner {
    pub(super) fn add_sub_agent(&self, parent: SessionId, name: &str, events: Vec<Event>) -> Result<SessionId> {
        let (AgentKind::Acp(outside_agent) | AgentKind::AcpSubAgent(outside_agent)) = self.core.kind(parent)? else {
            bail!("{parent} does not speak ACP");
        };
        let id = self.core.new_session_id();
        let mut agent = NewAgent::new(id, title(name), self.core.place(parent)?, self.core.settings(parent)?);
        agent.parent = Some(parent);
        agent.kind = AgentKind::AcpSubAgent(outside_agent);
        agent.events = events;
        self.core.commit(agent.into_writes(self.core.root_of(parent)?))?;
        Ok(id)
    }

    /// An agent and its sub-agents share a door, so only their calls tell whose command has come to it.
    pub async fn find_caller(&self, agent: SessionId, hello: &Hello) -> SessionId {
        let mut candidates = self.outside.sub_agents_of(agent);
        candidates.retain(|sub_agent| self.core.ledger_is(*sub_agent, |ledger| ledger.turn.is_some()));
        if candidates.is_empty() || hello.wish.is_some() {
            return agent;
        }
        candidates.push(agent);
        let call_of = |candidate: SessionId| -> Option<CallKey> {
            self.core.read(candidate, |ledger| ledger.outside.call_for(hello.call.as_deref(), &hello.command)).ok()?
        };
        let hearing = self.core.wait_until(|| candidates.iter().any(|candidate| call_of(*candidate).is_some()));
        tokio::time::timeout(CALL_PATIENCE, hearing).await.or_debug("a command belongs to no agent's call");
        // Of two calls with the same text, the later has not had its command yet. With none, the agent itself is last.
        candidates.iter().copied().max_by_key(|candidate| call_of(*candidate)).unwrap_or(agent)
    }
}
