//! Raising the sandbox's requests, waiting for their answers, and what the answers have granted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ws_agent::access::{AccessRequest, Grant, Urgency};
use ws_agent::event::{Answer, Event};
use ws_agent::ledger::Ledger;
use ws_agent::{EventId, SessionId};

use super::Server;
use super::state::State;
use crate::config::Config;

/// How long, after a restart, the commands that were waiting have to ask again.
const ASKING_AGAIN: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Waiters {
    /// How many wait for each request.
    counts: HashMap<EventId, usize>,
    /// Answers that came after a restart, before their commands had asked again.
    early_answers: Vec<(SessionId, AccessRequest, Answer, Instant)>,
}

impl Waiters {
    pub fn note_answer(&mut self, agent: SessionId, id: EventId, request: &AccessRequest, answer: Answer) {
        if request.urgency == Urgency::Blocking && !self.counts.contains_key(&id) {
            self.early_answers.push((agent, request.clone(), answer, Instant::now()));
        }
    }

    fn take_early_answer(&mut self, agent: SessionId, wanted: &AccessRequest) -> Option<Answer> {
        self.early_answers.retain(|(.., at)| at.elapsed() < ASKING_AGAIN);
        let mut answers = self.early_answers.extract_if(.., |(own, request, ..)| *own == agent && request == wanted);
        answers.next().map(|(_, _, answer, _)| answer)
    }
}

/// Takes a request back when the last command that waits for it has gone. It must not be dropped while the state is locked.
struct Waiting {
    server: Arc<Server>,
    agent: SessionId,
    request: EventId,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let mut state = self.server.state.lock();
        state.waiters.counts.entry(self.request).and_modify(|count| *count -= 1);
        state.waiters.counts.retain(|_, count| *count > 0);
        state.take_back_unless_awaited(self.agent, self.request);
    }
}

impl State {
    /// They hold for the whole session.
    pub fn grants(&self, agent: SessionId) -> Vec<Grant> {
        let members = self
            .agent(agent)
            .and_then(|agent| self.session(agent.root))
            .into_iter()
            .flat_map(|session| &session.agents);
        members.filter_map(|id| self.ledger(*id).ok()).flat_map(|ledger| ledger.access.granted.clone()).collect()
    }

    pub fn config_with_grants(&self, agent: SessionId) -> Result<Config> {
        let mut config = self.config(agent)?;
        self.grants(agent).iter().for_each(|grant| config.sandbox.allow(grant));
        Ok(config)
    }

    /// In a headless run it is answered at once.
    pub fn raise(&mut self, agent: SessionId, request: AccessRequest) -> Result<EventId> {
        self.record(agent, [Event::AccessAsked(request)])?;
        let (id, is_headless) = {
            let ledger = self.ledger(agent)?;
            (
                ledger.access.open.last().context("the request is gone")?.0,
                ledger.turn.as_ref().is_some_and(|turn| turn.unattended),
            )
        };
        let refusal = Event::AccessAnswered { request: id, answer: Some(Answer::NobodyToAsk), by: String::new() };
        self.record(agent, is_headless.then_some(refusal)).map(|()| id)
    }

    /// One that any agent of the session has open already, with that agent.
    fn same_request(&self, agent: SessionId, wanted: &AccessRequest) -> Option<(SessionId, EventId)> {
        let members = &self.session(self.agent(agent).ok()?.root).ok()?.agents;
        members
            .iter()
            .find_map(|id| Some((*id, self.ledger(*id).ok()?.access.open.iter().find(|(_, open)| open == wanted)?.0)))
    }

    fn take_back_unless_awaited(&mut self, agent: SessionId, request: EventId) {
        let is_open = self.ledger(agent).is_ok_and(|ledger| ledger.access.open.iter().any(|(id, _)| *id == request));
        if is_open && !self.waiters.counts.contains_key(&request) {
            // If this cannot be stored, the request stays, and answering it does no harm.
            _ = self.record(agent, [Event::AccessAnswered { request, answer: None, by: String::new() }]);
        }
    }

    /// Takes back the requests whose commands have not outlived the last server.
    pub fn recover_requests(&self) {
        let mut blocking = Vec::new();
        for (id, agent) in &self.agents {
            let open = &agent.ledger.borrow().access.open;
            blocking.extend(
                open.iter().filter(|(_, it)| it.urgency == Urgency::Blocking).map(|(request, _)| (*id, *request)),
            );
        }
        if blocking.is_empty() {
            return;
        }
        let server = self.server();
        tokio::spawn(async move {
            tokio::time::sleep(ASKING_AGAIN).await;
            for (agent, request) in blocking {
                server.state.lock().take_back_unless_awaited(agent, request);
            }
        });
    }
}

impl Server {
    /// Waits for the answer. What a person has refused is not asked again before their next message.
    pub(super) async fn ask_person(&self, agent: SessionId, mut request: AccessRequest) -> Result<Answer> {
        let (mut ledger, id, server, owner) = {
            let mut state = self.state.lock();
            if request.grants.iter().any(|grant| state.ledger(agent).is_ok_and(|it| it.access.denied.contains(grant))) {
                return Ok(Answer::Denied);
            }
            // It may have been granted while the caller was finding out that it had to ask.
            let granted = state.grants(agent);
            if !request.grants.is_empty() && request.grants.iter().all(|grant| granted.contains(grant)) {
                return Ok(Answer::Approved);
            }
            state.mask(agent)?.apply(&mut request)?;
            if let Some(answer) = state.waiters.take_early_answer(agent, &request) {
                return Ok(answer);
            }
            let (owner, id) = match state.same_request(agent, &request) {
                Some(open) => open,
                None => (agent, state.raise(agent, request)?),
            };
            let ledger = state.agent(owner)?.ledger.subscribe();
            *state.waiters.counts.entry(id).or_default() += 1;
            (ledger, id, state.server(), owner)
        };
        let _waiting = Waiting { server, agent: owner, request: id };
        let is_over = |ledger: &Ledger| ledger.access.open.iter().all(|(open, _)| *open != id);
        let answer =
            ledger.wait_for(is_over).await?.access.answers.iter().find(|(own, _)| *own == id).and_then(|(_, it)| *it);
        Ok(answer.unwrap_or(Answer::Denied))
    }
}
