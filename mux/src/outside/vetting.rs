//! Holding a confined outside agent to the same checks as the own agent, although it runs its tools itself.

use anyhow::{Result, bail};
use ws_agent::tools;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{AgentKind, Answer, Reach};
use ws_log::ledger::OpenCall;

use super::OutsideAgents;
use crate::sandboxes::Entrant;

/// Where a command is on its way. Codex's come to its hook, and then mostly to the shim as well.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Hook,
    Shim,
}

/// A refusal is in words for the agent.
pub fn ensure_approved(answer: Answer) -> Result<()> {
    match answer {
        Answer::Approved | Answer::AlwaysApproved => Ok(()),
        Answer::Denied => bail!("Denied: the user said no. Do not try to get around it."),
        Answer::NobodyToAsk => bail!("Denied: this needs approval, and a headless run has nobody to ask."),
    }
}

impl OutsideAgents {
    /// Has the guard watch before such an agent's turn, since its own process writes files too.
    pub async fn guard_turn(&self, agent: SessionId) -> Result<()> {
        if self.is_confined(agent)? {
            let policy = self.sandboxes.policy(agent).await?;
            self.sandboxes.enter(agent, &policy, &policy.place.cwd, Entrant::OutsideAgent).await?;
        }
        Ok(())
    }

    /// A risky command asks first, unless a person has just approved it. `call` is the agent's own id for it.
    pub async fn vet_command(&self, agent: SessionId, command: &str, call: Option<&str>, stage: Stage) -> Result<()> {
        let is_approved = |open: &OpenCall| {
            open.answer.is_some_and(Answer::is_approval)
                && (Some(open.call.id.as_str()) == call || tools::subject(&open.call).trim() == command.trim())
        };
        let process_owner = self.process_owner_of(agent);
        if !self.is_confined(process_owner)?
            || self.core.read(agent, |ledger| ledger.calls().iter().any(is_approved))?
        {
            return Ok(());
        }
        let early = (process_owner, command.to_owned());
        if self.approved_early.lock().remove(&early) && stage == Stage::Shim {
            return Ok(());
        }
        let Some(question) = self.sandboxes.policy(process_owner).await?.question_about(command) else { return Ok(()) };
        let request = AccessRequest { question, urgency: Urgency::Blocking, grants: Vec::new(), set_aside: Vec::new() };
        ensure_approved(self.access.ask(agent, request).await?)?;
        if stage == Stage::Hook {
            self.approved_early.lock().insert(early);
        }
        Ok(())
    }

    fn is_confined(&self, agent: SessionId) -> Result<bool> {
        self.core.read(agent, |it| matches!(it.kind, AgentKind::Acp(_)) && it.settings.reach() == Reach::Contained)
    }
}
