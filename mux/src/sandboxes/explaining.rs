//! Telling the model and the person when the sandbox is why a command failed, and offering the way through.

use std::sync::Arc;

use anyhow::Result;
use ws_agent::safety::sandbox::Obstacle;
use ws_log::access::{AccessRequest, Urgency, settings_for};
use ws_log::event::{Event, Reach};
use ws_log::settings::Environment;
use ws_log::{SessionId, TerminalId};

use super::Sandboxes;
use crate::access::taken_back;

const MAX_REFUSALS: usize = 8;

impl Sandboxes {
    /// What the agent's commands were refused since this was last called, a sentence each.
    pub fn take_refusals(&self, agent: SessionId) -> Vec<String> {
        self.refusals.lock().remove(&agent).unwrap_or_default()
    }

    /// Gives a sentence for each thing that, by its output, was out of a failed command's reach.
    pub async fn explain_failure(
        self: &Arc<Self>,
        agent: SessionId,
        terminal: TerminalId,
        output: &str,
    ) -> Result<Vec<String>> {
        let row = self.core.terminal(terminal)?;
        let policy = self.policy(agent).await?;
        let is_sandboxed =
            row.reach != Reach::Host && !matches!(policy.settings.environment, Environment::Container(_));
        let Some(confinement) = policy.confinement.filter(|_| is_sandboxed) else { return Ok(Vec::new()) };
        let obstacles = confinement.obstacles(&row.command, output, &policy.place.cwd, &*self.core.env(agent)?);
        self.offer_way_past(agent, &obstacles)?;
        Ok(obstacles.into_iter().map(|obstacle| obstacle.why).collect())
    }

    /// The model hears of it with its command's result.
    pub(super) fn note_refusal(&self, agent: SessionId, why: String) {
        let mut all = self.refusals.lock();
        let refusals = all.entry(agent).or_default();
        if refusals.len() < MAX_REFUSALS && !refusals.contains(&why) {
            refusals.push(why);
        }
    }

    /// Makes one offer at a time, for the first obstacle that a grant would take away. With nobody there, it names the
    /// setting.
    fn offer_way_past(&self, agent: SessionId, obstacles: &[Obstacle]) -> Result<()> {
        let access = self.core.read(agent, |ledger| ledger.access.clone())?;
        let is_new = |obstacle: &&Obstacle| obstacle.grants.first().is_some_and(|grant| !access.denied.contains(grant));
        let Some(Obstacle { action, subject, why, grants }) = obstacles.iter().find(is_new).cloned() else {
            return Ok(());
        };
        if self.core.agent(agent)?.is_unattended() {
            let setting = settings_for(&grants).unwrap_or_default();
            return self.core.notice_once(agent, format!("{why}; {setting} would allow it"));
        }
        let mut events = Vec::new();
        for (id, offer) in access.open.iter().filter(|(_, request)| request.urgency == Urgency::Offer) {
            if offer.grants == grants {
                return Ok(());
            }
            events.push(taken_back(*id));
        }
        events.push(Event::AccessAsked(AccessRequest::new(Urgency::Offer, action, subject, grants)));
        self.core.record(agent, events)
    }
}
