//! Counting what a session has spent since a person was last heard from.

use std::sync::Arc;

use anyhow::Result;
use ws_agent::SessionId;
use ws_agent::event::{self, Event, Millis};
use ws_agent::spend::Spend;

use super::Server;
use super::state::State;
use super::store::Write;

/// An open request to a model. It must not be dropped while the state is locked.
struct Reservation {
    server: Arc<Server>,
    session: SessionId,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut state = self.server.state.lock();
        state.sessions.entry(self.session).and_modify(|session| session.open_requests -= 1);
        state.notify();
    }
}

impl State {
    /// Those whose spending counts. One in a person's shell is theirs to watch.
    fn spenders(&self, root: SessionId) -> Result<Vec<tokio::sync::watch::Ref<'_, ws_agent::ledger::Ledger>>> {
        self.session(root)?
            .agents
            .iter()
            .filter(|agent| !self.is_seated(**agent))
            .map(|agent| self.ledger(*agent))
            .collect()
    }

    fn spent(&self, root: SessionId) -> Result<Spend> {
        let spends = self.spenders(root)?.into_iter().map(|ledger| ledger.spend(event::now()));
        Ok(spends.reduce(|total, one| total + one).unwrap_or_default())
    }

    /// For how long work has stood still for a person, since the allowance was last set.
    fn waited(&self, root: SessionId) -> Result<Millis> {
        let allowance_at = self.ledger(root)?.allowance_at;
        let spenders = self.spenders(root)?;
        let blocked = spenders
            .iter()
            .filter(|it| it.turn.is_some() && (it.questions().next().is_some() || it.access.is_blocked()));
        Ok(blocked.map(|ledger| (event::now() - ledger.asked_at.max(allowance_at)).max(0)).max().unwrap_or_default())
    }

    /// Starts the count towards the limits afresh.
    pub fn allowance(&self, root: SessionId) -> Result<Write> {
        Ok(Write::Event(root, Event::Allowance { spent: self.spent(root)? }))
    }

    /// Goes with an answer, and takes the wait for it out of the count.
    pub fn allowance_after_wait(&self, root: SessionId) -> Result<Option<Write>> {
        let (from, waited) = (self.ledger(root)?.allowance_from, self.waited(root)?);
        Ok((waited > 0)
            .then_some(Write::Event(root, Event::Allowance { spent: Spend { millis: from.millis + waited, ..from } })))
    }

    fn counted(&self, root: SessionId) -> Result<Spend> {
        let spent = self.spent(root)? - self.ledger(root)?.allowance_from;
        Ok(Spend { millis: spent.millis - self.waited(root)?, ..spent })
    }

    pub fn limit_reached(&self, agent: SessionId) -> Result<Option<String>> {
        let root = self.agent(agent)?.root;
        let is_estimated = self.spenders(root)?.iter().any(|ledger| ledger.is_spend_estimated());
        let reached = self.config(root)?.limits.reached(self.counted(root)?);
        Ok(reached.map(|words| {
            if is_estimated && (words.contains("spent") || words.contains("tokens")) {
                format!("an estimated {words}")
            } else {
                words
            }
        }))
    }

    /// Whether the requests that are open would leave the session within its limits, if each cost as much as any has.
    fn has_room_for_request(&self, root: SessionId) -> Result<bool> {
        let open = self.session(root)?.open_requests;
        if open == 0 {
            return Ok(true);
        }
        let least = Spend { replies: 1, ..Spend::default() };
        let dearest = self.spenders(root)?.iter().fold(least, |dearest, ledger| dearest.at_least(ledger.dearest_reply));
        let at_worst = (0..open).fold(self.counted(root)?, |total, _| total + dearest);
        Ok(self.config(root)?.limits.reached(at_worst).is_none())
    }
}

impl Server {
    pub(super) async fn reserve_request(&self, agent: SessionId) -> Result<Option<Box<dyn Send>>> {
        let mut changes = self.changes.clone();
        let mut has_waited = false;
        loop {
            {
                let mut state = self.state.lock();
                let session = state.agent(agent)?.root;
                if has_waited && state.limit_reached(agent)?.is_some() {
                    return Ok(None);
                }
                if state.has_room_for_request(session)? {
                    state.sessions.entry(session).and_modify(|session| session.open_requests += 1);
                    return Ok(Some(Box::new(Reservation { server: state.server(), session })));
                }
            }
            has_waited = true;
            changes.changed().await?;
        }
    }
}
