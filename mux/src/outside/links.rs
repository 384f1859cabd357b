//! The link to each agent that speaks ACP: a task that starts its process, talks to it, and ends when it does.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tracing::Instrument;
use ws_agent::outside::{self, State as SeatState};
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event};
use ws_log::ledger::Ledger;

use super::OutsideAgents;
use crate::logged::Logged;

/// Whoever can give a link all that it needs of the server.
#[async_trait]
pub trait LinkRunner: Send + Sync {
    /// Returns when the agent's process has ended.
    async fn run_link(&self, agent: SessionId);
}

pub(super) struct Link {
    task: AbortHandle,
    /// The task is ending the process, and no longer talks to it.
    is_leaving: bool,
}

fn returned(failure: Option<String>) -> Event {
    Event::Outside(outside::Event::Returned { stop: None, failure })
}

/// Whether ending the agent's process would lose anything.
fn needs_its_process(ledger: &Ledger) -> bool {
    let known = &ledger.outside;
    let holds_conversation = known.has_history && !known.can_resume;
    known.has_work() || !known.is_connected || holds_conversation
}

impl OutsideAgents {
    /// After a restart, links to the processes that still run, and opens the doors that anything may still call at.
    pub fn recover(self: &Arc<Self>) {
        // A session whose agent has a process is never archived.
        let members = self.core.current_sessions().into_iter().flat_map(|session| self.core.members(session));
        for agent in members.map(|agent| agent.id).collect::<Vec<_>>() {
            let Ok(kind) = self.core.kind(agent) else { continue };
            let is_running = matches!(kind, AgentKind::Acp(_)) && self.core.paths.pipes(agent).is_alive();
            let needs_door = match kind {
                AgentKind::Acp(_) => is_running,
                AgentKind::Seated { .. } => {
                    self.core.ledger_is(agent, |ledger| ledger.outside.state != SeatState::Gone)
                }
                AgentKind::Own => self.core.has_open_terminal(agent, |_| true) && self.core.paths.door(agent).exists(),
                AgentKind::Workflow => false,
            };
            if needs_door {
                self.doors.open(agent).or_warn(format_args!("the door of {agent} did not open again"));
            }
            if is_running || self.has_prompt(agent) {
                self.connect(agent);
            }
        }
    }

    pub fn linked_agents(&self) -> Vec<SessionId> {
        self.links.lock().keys().copied().collect()
    }

    /// Makes sure that an agent which speaks ACP has a process and a link.
    pub fn connect(self: &Arc<Self>, agent: SessionId) {
        let mut links = self.links.lock();
        if links.contains_key(&agent) || self.core.is_stopping() || !self.core.has_agent(agent) {
            return;
        }
        let span = tracing::info_span!(parent: None, "link", %agent);
        let task = tokio::spawn(self.clone().keep_link(agent).instrument(span)).abort_handle();
        links.insert(agent, Link { task, is_leaving: false });
    }

    /// Ends an agent's process, if it has one. Its conversation resumes in the next.
    pub fn end_process(self: &Arc<Self>, agent: SessionId) {
        let mut links = self.links.lock();
        let Some(link) = links.get_mut(&agent).filter(|link| !link.is_leaving) else { return };
        link.task.abort();
        *link = Link { task: tokio::spawn(self.clone().see_off(agent)).abort_handle(), is_leaving: true };
    }

    /// Tells whether there were any.
    pub fn end_all_processes(self: &Arc<Self>) -> bool {
        let linked: Vec<_> = self.links.lock().keys().copied().collect();
        for agent in &linked {
            self.end_process(*agent);
        }
        !linked.is_empty()
    }

    /// Waits until the processes that are being ended have gone, of the agents that are meant.
    pub async fn await_departures(&self, is_meant: impl Fn(SessionId) -> bool) {
        let is_any_leaving = || self.links.lock().iter().any(|(agent, link)| link.is_leaving && is_meant(*agent));
        self.core.wait_until(|| !is_any_leaving()).await;
    }

    pub fn is_busy(&self) -> bool {
        self.links.lock().iter().any(|(agent, link)| link.is_leaving || self.core.ledger_is(*agent, needs_its_process))
    }

    pub(super) fn drop_link(&self, agent: SessionId) {
        if let Some(link) = self.links.lock().remove(&agent) {
            link.task.abort();
        }
    }

    fn has_prompt(&self, agent: SessionId) -> bool {
        self.core.ledger_is(agent, |ledger| ledger.outside.handed.is_some())
    }

    async fn keep_link(self: Arc<Self>, agent: SessionId) {
        let Some(runner) = self.runner.upgrade() else { return };
        if AssertUnwindSafe(runner.run_link(agent)).catch_unwind().await.is_ok() {
            return self.note_departure(agent);
        }
        let failure = format!("ws hit a bug; see {}", self.core.paths.log().display());
        self.core.record(agent, [returned(Some(failure))]).or_warn("the link's failure was not stored");
        self.end_process(agent);
    }

    async fn see_off(self: Arc<Self>, agent: SessionId) {
        self.core.paths.pipes(agent).quit().await;
        if self.core.ledger_is(agent, |ledger| ledger.outside.handed.as_ref().is_some_and(|it| it.is_cancelled)) {
            self.core.record(agent, [returned(None)]).or_warn(format_args!("the end of {agent} was not stored"));
        }
        self.note_departure(agent);
    }

    fn note_departure(self: &Arc<Self>, agent: SessionId) {
        tracing::debug!("the process of {agent} has ended");
        self.links.lock().remove(&agent);
        self.doors.close(agent);
        self.core.notify();
        if self.has_prompt(agent) {
            self.connect(agent);
        }
    }
}
