//! The hooks that run outside a turn: for a message, an interruption and a session's end.

use std::sync::Arc;

use anyhow::{Context, Result};
use ws_agent::Host;
use ws_agent::hooks::{EndReason, Hooks, Identity};
use ws_agent::library::HookEvent;
use ws_log::SessionId;
use ws_log::event::AgentKind;

use super::Sessions;
use crate::logged::Logged;

/// Whoever can show a session as its agent's loop sees it.
pub trait AgentHosts: Send + Sync {
    fn host(&self, agent: SessionId) -> Result<Box<dyn Host>>;
}

impl Sessions {
    pub(super) fn host(&self, agent: SessionId) -> Result<Box<dyn Host>> {
        self.hosts.upgrade().context("the server is stopping")?.host(agent)
    }

    pub fn hook_identity(&self, agent: SessionId) -> Result<Identity> {
        let session = self.core.root_of(agent)?;
        Ok(Identity { session, agent, scratch: self.core.paths.scratch(session) })
    }

    async fn load_hooks(&self, agent: SessionId, events: &'static [HookEvent]) -> Result<(Hooks, Box<dyn Host>)> {
        let host = self.host(agent)?;
        Ok((Hooks::load(&*host, self.hook_identity(agent)?, events).await?, host))
    }

    /// Fails if a hook refuses the message.
    pub(super) async fn submit_to_hooks(&self, agent: SessionId, text: &str) -> Result<()> {
        let events = Hooks::events_for_prompt(&*self.host(agent)?);
        let (hooks, host) = self.load_hooks(agent, events).await?;
        hooks.submit_prompt(&*host, text).await
    }

    /// No hook can keep a session from ending.
    pub(super) async fn end_for_hooks(&self, agent: SessionId, reason: EndReason) {
        if !self.core.ledger_is(agent, |ledger| ledger.has_started_hooks) {
            return;
        }
        let ending = async {
            let (hooks, host) = self.load_hooks(agent, &[HookEvent::SessionEnd]).await?;
            hooks.end_session(&*host, reason).await
        };
        ending.await.or_warn(format_args!("the SessionEnd hooks of {agent} did not run"));
    }

    pub async fn tell_hooks_of_interruption(self: Arc<Self>, agent: SessionId) {
        if !self.core.ledger_is(agent, |ledger| ledger.kind == AgentKind::Own && ledger.parent.is_none()) {
            return;
        }
        let telling = async {
            let (hooks, host) = self.load_hooks(agent, &[HookEvent::Interrupt]).await?;
            hooks.interrupted(&*host).await
        };
        // The session may have been interrupted in order to be removed.
        telling.await.or_debug("the Interrupt hooks did not run");
    }
}
