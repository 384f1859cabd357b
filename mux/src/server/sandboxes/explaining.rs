//! Telling the model and the person when the sandbox is why a command failed, and offering the way through.

use anyhow::Result;
use ws_agent::access::{AccessRequest, Urgency, settings_for};
use ws_agent::event::{Event, Reach};
use ws_agent::safety::sandbox::Obstacle;
use ws_agent::settings::Environment;
use ws_agent::{SessionId, TerminalId};

use crate::server::Server;
use crate::server::state::State;

const MAX_REFUSALS: usize = 8;

impl State {
    /// The model hears of it with its command's result.
    pub(super) fn note_refusal(&mut self, agent: SessionId, why: String) {
        let Ok(refusals) = self.agent_mut(agent).map(|agent| &mut agent.refusals) else { return };
        if refusals.len() < MAX_REFUSALS && !refusals.contains(&why) {
            refusals.push(why);
        }
    }

    /// One offer at a time, for the first obstacle that a grant would take away. With nobody there, the setting is named.
    fn offer_way_past(&mut self, agent: SessionId, obstacles: &[Obstacle]) -> Result<()> {
        let ledger = self.ledger(agent)?.clone();
        let is_new =
            |obstacle: &&Obstacle| obstacle.grants.first().is_some_and(|grant| !ledger.access.denied.contains(grant));
        let Some(Obstacle { action, subject, why, grants }) = obstacles.iter().find(is_new).cloned() else {
            return Ok(());
        };
        if ledger.turn.as_ref().is_some_and(|turn| turn.unattended) {
            let text = format!("{why}; {} would allow it", settings_for(&grants).unwrap_or_default());
            return self.record(agent, (!ledger.notices.contains(&text)).then_some(Event::Notice { text }));
        }
        let offers: Vec<_> =
            ledger.access.open.iter().filter(|(_, request)| request.urgency == Urgency::Offer).collect();
        if offers.iter().any(|(_, offer)| offer.grants == grants) {
            return Ok(());
        }
        let taken_back =
            offers.iter().map(|(id, _)| Event::AccessAnswered { request: *id, answer: None, by: String::new() });
        let offer = AccessRequest::new(Urgency::Offer, action, subject, grants);
        self.record(agent, taken_back.chain([Event::AccessAsked(offer)]).collect::<Vec<_>>())
    }
}

impl Server {
    /// A sentence for each thing that was out of the command's reach.
    pub(in crate::server) async fn explain(
        &self,
        agent: SessionId,
        terminal: TerminalId,
        output: &str,
        has_failed: bool,
    ) -> Result<Vec<String>> {
        let mut reasons = std::mem::take(&mut self.state.lock().agent_mut(agent)?.refusals);
        if !has_failed {
            return Ok(reasons);
        }
        let row = self.state.lock().terminal(terminal)?;
        let policy = self.policy(agent).await?;
        let is_sandboxed =
            row.reach != Reach::Host && !matches!(policy.settings.environment, Environment::Container(_));
        let Some(confinement) = policy.confinement.filter(|_| is_sandboxed) else { return Ok(reasons) };
        let variables = self.state.lock().env(agent)?;
        let obstacles = confinement.obstacles(&row.command, output, &policy.place.cwd, &variables);
        self.state.lock().offer_way_past(agent, &obstacles)?;
        reasons.extend(obstacles.into_iter().map(|obstacle| obstacle.why));
        Ok(reasons)
    }
}
