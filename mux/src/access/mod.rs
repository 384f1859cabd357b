//! Asking a person: raising the sandbox's requests, waiting for their answers, and listing all that waits.

mod listing;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{Answer, Diff, Event};
use ws_log::ledger::Ledger;
use ws_log::{EventId, SessionId};

pub use self::listing::{OpenRequest, open_requests};
use crate::core::Core;
use crate::logged::Logged;

/// How long, after a restart, the commands that were waiting have to ask again.
const ASKING_AGAIN: Duration = Duration::from_secs(5);

pub struct Access {
    core: Arc<Core>,
    /// How many callers wait for each request.
    waiters: Mutex<HashMap<EventId, usize>>,
    early_answers: Mutex<Vec<EarlyAnswer>>,
}

/// An answer that came after a restart, before its command had asked again.
struct EarlyAnswer {
    agent: SessionId,
    request: AccessRequest,
    answer: Answer,
    at: Instant,
}

/// A request in an agent's log.
#[derive(Clone, Copy)]
struct Raised {
    agent: SessionId,
    id: EventId,
}

/// Takes a request back when the last caller that waits for it has gone.
struct Waiter<'a> {
    access: &'a Access,
    request: Raised,
}

impl<'a> Waiter<'a> {
    fn new(access: &'a Access, request: Raised) -> Self {
        *access.waiters.lock().entry(request.id).or_default() += 1;
        Self { access, request }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut waiters = self.access.waiters.lock();
        if let Some(count @ 2..) = waiters.remove(&self.request.id) {
            waiters.insert(self.request.id, count - 1);
        }
        drop(waiters);
        self.access.take_back_unless_awaited(self.request);
    }
}

/// Joins the diffs of several files into the one that a question can show.
pub fn joined_diff(diffs: &[Diff]) -> Diff {
    let hunks = diffs.iter().map(|diff| format!("@@\n {}:\n{}", diff.path, diff.hunks)).collect();
    Diff { hunks, ..Diff::default() }
}

/// The event that closes a request with no answer.
pub fn taken_back(request: EventId) -> Event {
    Event::AccessAnswered { request, answer: None, by: String::new() }
}

fn is_open(ledger: &Ledger, request: EventId) -> bool {
    ledger.access.open.iter().any(|(id, _)| *id == request)
}

impl Access {
    pub fn new(core: Arc<Core>) -> Arc<Self> {
        Arc::new(Self { core, waiters: Mutex::default(), early_answers: Mutex::default() })
    }

    /// Takes back, after a moment, the requests whose commands have not outlived the last server.
    pub fn recover(self: &Arc<Self>) {
        let mut blocking = Vec::new();
        for agent in self.core.active_agents() {
            for (id, request) in &agent.ledger().access.open {
                if request.urgency == Urgency::Blocking {
                    blocking.push(Raised { agent: agent.id, id: *id });
                }
            }
        }
        if blocking.is_empty() {
            return;
        }
        let access = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(ASKING_AGAIN).await;
            for request in blocking {
                access.take_back_unless_awaited(request);
            }
        });
    }

    /// Waits for the answer. What a person has refused is not asked again before their next message.
    pub async fn ask(&self, agent: SessionId, mut request: AccessRequest) -> Result<Answer> {
        if self.core.ledger_is(agent, |ledger| request.grants.iter().any(|it| ledger.access.denied.contains(it))) {
            return Ok(Answer::Denied);
        }
        // It may have been granted while the caller was finding out that it had to ask.
        let granted = self.core.grants(agent);
        if !request.grants.is_empty() && request.grants.iter().all(|grant| granted.contains(grant)) {
            return Ok(Answer::Approved);
        }
        self.core.mask(agent)?.apply(&mut request)?;
        if let Some(answer) = self.take_early_answer(agent, &request) {
            return Ok(answer);
        }
        let raised = match self.same_request(agent, &request) {
            Some(open) => open,
            None => Raised { agent, id: self.raise(agent, request)? },
        };
        let mut ledger = self.core.agent(raised.agent)?.watch_ledger();
        let _waiter = Waiter::new(self, raised);
        let answered = ledger.wait_for(|ledger| !is_open(ledger, raised.id)).await?;
        let answer = answered.access.answers.iter().find(|(id, _)| *id == raised.id).and_then(|(_, answer)| *answer);
        // The waiter may commit when it is dropped.
        drop(answered);
        Ok(answer.unwrap_or(Answer::Denied))
    }

    /// Raises a request without waiting. In a headless run it is answered at once.
    pub fn raise(&self, agent: SessionId, request: AccessRequest) -> Result<EventId> {
        self.core.record(agent, [Event::AccessAsked(request)])?;
        let latest = self.core.read(agent, |ledger| ledger.access.open.last().map(|(id, _)| *id))?;
        let id = latest.context("the request is gone")?;
        if self.core.agent(agent)?.is_unattended() {
            let refusal = Event::AccessAnswered { request: id, answer: Some(Answer::NobodyToAsk), by: String::new() };
            self.core.record(agent, [refusal])?;
        }
        Ok(id)
    }

    /// Keeps an answer that nobody waits for, in case its command is about to ask again.
    pub fn note_answer(&self, agent: SessionId, id: EventId, request: &AccessRequest, answer: Answer) {
        if request.urgency == Urgency::Blocking && !self.waiters.lock().contains_key(&id) {
            self.early_answers.lock().push(EarlyAnswer { agent, request: request.clone(), answer, at: Instant::now() });
        }
    }

    fn take_early_answer(&self, agent: SessionId, wanted: &AccessRequest) -> Option<Answer> {
        let mut answers = self.early_answers.lock();
        answers.retain(|early| early.at.elapsed() < ASKING_AGAIN);
        let index = answers.iter().position(|early| early.agent == agent && early.request == *wanted)?;
        Some(answers.remove(index).answer)
    }

    /// Finds the same request among those that any agent of the session has open.
    fn same_request(&self, agent: SessionId, wanted: &AccessRequest) -> Option<Raised> {
        for member in self.core.members(agent) {
            if let Some((id, _)) = member.ledger().access.open.iter().find(|(_, open)| open == wanted) {
                return Some(Raised { agent: member.id, id: *id });
            }
        }
        None
    }

    fn take_back_unless_awaited(&self, Raised { agent, id }: Raised) {
        let is_awaited = self.waiters.lock().contains_key(&id);
        if !is_awaited && self.core.ledger_is(agent, |ledger| is_open(ledger, id)) {
            // If this cannot be stored, the request stays, and answering it does no harm.
            self.core.record(agent, [taken_back(id)]).or_warn(format_args!("request {id} was not taken back"));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::core::testing::Fixture;

    fn request() -> AccessRequest {
        AccessRequest::new(Urgency::Blocking, "reach a host", "example.test", Vec::new())
    }

    #[tokio::test]
    async fn callers_share_a_request_which_goes_with_the_last_of_them() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        let access = Access::new(fixture.core.clone());
        let mut callers = vec![access.ask(session, request()).boxed(), access.ask(session, request()).boxed()];
        for caller in &mut callers {
            assert!(caller.now_or_never().is_none());
        }
        for left in [1, 1, 0] {
            assert_eq!(open_requests(&fixture.core, &[session]).len(), left);
            callers.pop();
        }
    }

    #[tokio::test]
    async fn a_headless_turn_is_answered_at_once() {
        let fixture = Fixture::new();
        let session = fixture.add_session("first");
        fixture.core.record(session, [Event::TurnStarted { unattended: true }]).unwrap();
        assert_eq!(Access::new(fixture.core.clone()).ask(session, request()).await.unwrap(), Answer::NobodyToAsk);
    }
}
