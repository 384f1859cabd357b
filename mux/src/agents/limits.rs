//! Counting what a session has spent since a person was last heard from. Each method takes any agent of the session.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use ws_log::SessionId;
use ws_log::event::{self, Event, Millis};
use ws_log::spend::Spend;

use crate::core::{Agent, Core};
use crate::store::Write;

pub struct Limits {
    core: Arc<Core>,
    /// How many requests to models each session has that are not answered yet.
    open_requests: Mutex<HashMap<SessionId, u64>>,
}

/// Counts a request to a model as open for as long as it is held.
pub struct Reservation {
    limits: Arc<Limits>,
    session: SessionId,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut open = self.limits.open_requests.lock();
        if let Some(count @ 2..) = open.remove(&self.session) {
            open.insert(self.session, count - 1);
        }
        self.limits.core.notify();
    }
}

impl Limits {
    pub(super) fn new(core: Arc<Core>) -> Arc<Self> {
        Arc::new(Self { core, open_requests: Mutex::default() })
    }

    /// The write that starts the count towards the limits afresh.
    pub fn fresh_allowance(&self, agent: SessionId) -> Result<Write> {
        Ok(Write::Event(self.core.root_of(agent)?, Event::Allowance { spent: self.spent(agent) }))
    }

    /// The write that goes with an answer, and takes the wait for it out of the count.
    pub fn allowance_after_wait(&self, agent: SessionId) -> Result<Option<Write>> {
        let session = self.core.root_of(agent)?;
        let waited = self.waited(session)?;
        if waited == 0 {
            return Ok(None);
        }
        let mut spent = self.core.read(session, |ledger| ledger.allowance_from)?;
        spent.millis += waited;
        Ok(Some(Write::Event(session, Event::Allowance { spent })))
    }

    /// The limit that the session has reached, if any, in words.
    pub fn reached(&self, agent: SessionId) -> Result<Option<String>> {
        let session = self.core.root_of(agent)?;
        let Some(words) = self.core.config(session)?.limits.reached(self.counted(session)?) else { return Ok(None) };
        let is_estimated = self.spenders(session).any(|spender| spender.ledger().is_spend_estimated());
        if is_estimated && (words.contains("spent") || words.contains("tokens")) {
            return Ok(Some(format!("an estimated {words}")));
        }
        Ok(Some(words))
    }

    /// Waits until one more request cannot take the session past a limit. Gives `None` if one is reached meanwhile.
    pub async fn reserve_request(self: &Arc<Self>, agent: SessionId) -> Result<Option<Reservation>> {
        let session = self.core.root_of(agent)?;
        let mut changes = self.core.subscribe();
        while !self.has_room_for_request(session)? {
            changes.changed().await?;
            if self.reached(session)?.is_some() {
                return Ok(None);
            }
        }
        *self.open_requests.lock().entry(session).or_default() += 1;
        Ok(Some(Reservation { limits: self.clone(), session }))
    }

    /// The agents whose spending counts. One in a person's shell is theirs to watch.
    fn spenders(&self, agent: SessionId) -> impl Iterator<Item = Arc<Agent>> {
        self.core.members(agent).into_iter().filter(|member| !member.is_seated())
    }

    fn spent(&self, agent: SessionId) -> Spend {
        let now = event::now();
        self.spenders(agent).map(|it| it.ledger().spend(now)).reduce(|total, one| total + one).unwrap_or_default()
    }

    /// For how long work has stood still for a person, since the allowance was last set.
    fn waited(&self, session: SessionId) -> Result<Millis> {
        let allowance_at = self.core.read(session, |ledger| ledger.allowance_at)?;
        let mut longest = 0;
        for spender in self.spenders(session) {
            let ledger = spender.ledger();
            if ledger.turn.is_some() && (ledger.questions().next().is_some() || ledger.access.is_blocked()) {
                longest = longest.max(event::now() - ledger.asked_at.max(allowance_at));
            }
        }
        Ok(longest)
    }

    fn counted(&self, session: SessionId) -> Result<Spend> {
        let mut spent = self.spent(session) - self.core.read(session, |ledger| ledger.allowance_from)?;
        spent.millis -= self.waited(session)?;
        Ok(spent)
    }

    /// Whether the requests that are open would leave the session within its limits, if each cost as much as any has.
    fn has_room_for_request(&self, session: SessionId) -> Result<bool> {
        let Some(open) = self.open_requests.lock().get(&session).copied() else { return Ok(true) };
        let mut dearest = Spend { replies: 1, ..Spend::default() };
        for spender in self.spenders(session) {
            dearest = dearest.at_least(spender.ledger().dearest_reply);
        }
        let mut at_worst = self.counted(session)?;
        for _ in 0..open {
            at_worst = at_worst + dearest;
        }
        Ok(self.core.config(session)?.limits.reached(at_worst).is_none())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use ws_log::event::Reply;

    use super::*;
    use crate::core::testing::Fixture;

    #[test]
    fn a_limit_counts_from_the_last_word_of_a_person() {
        let fixture = Fixture::new();
        fixture.configure("[limits]\nturns = 2");
        let session = fixture.add_session("first");
        let limits = Limits::new(fixture.core.clone());
        for is_reached in [false, true] {
            fixture.core.record(session, [Event::Reply(Reply::default())]).unwrap();
            assert_eq!(limits.reached(session).unwrap().is_some(), is_reached);
        }
        fixture.core.commit(vec![limits.fresh_allowance(session).unwrap()]).unwrap();
        assert_eq!(limits.reached(session).unwrap(), None);
    }

    #[tokio::test]
    async fn a_request_waits_while_the_open_ones_could_reach_a_limit() {
        let fixture = Fixture::new();
        fixture.configure("[limits]\nturns = 1");
        let session = fixture.add_session("first");
        let limits = Limits::new(fixture.core.clone());
        let first = limits.reserve_request(session).await.unwrap();
        let mut second = limits.reserve_request(session).boxed();
        assert!((&mut second).now_or_never().is_none());
        drop(first);
        assert!(second.await.unwrap().is_some());
    }
}
