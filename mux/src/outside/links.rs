//! The link to each agent that speaks ACP: a task that starts its process, talks to it, and ends when it does.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tracing::Instrument;
use ws_agent::outside::{self, State as SeatState};
use ws_agent::turn;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Outcome};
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

/// Whether the process that is being ended was only there for a sign-in, or to take up a conversation.
fn was_starting(ledger: &Ledger) -> bool {
    ledger.outside.sign_in.is_some() || ledger.outside.adoption.as_ref().is_some_and(|adoption| adoption.is_launched)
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
                AgentKind::AcpSubAgent(_) | AgentKind::Workflow => false,
            };
            if matches!(kind, AgentKind::Acp(_)) && !is_running {
                self.end_sub_agents(agent).or_warn(format_args!("the sub-agents of {agent} were not ended"));
            }
            if needs_door {
                self.doors.open(agent).or_warn(format_args!("the door of {agent} did not open again"));
            }
            if is_running || self.is_awaited(agent) {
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
        let has_own_process = self.core.ledger_is(agent, |ledger| matches!(ledger.kind, AgentKind::Acp(_)));
        if links.contains_key(&agent) || self.core.is_stopping() || !has_own_process {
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

    /// The agent in whose process this one runs, which is itself unless it is an outside agent's own sub-agent.
    pub fn process_owner_of(&self, agent: SessionId) -> SessionId {
        let is_guest = |ledger: &Ledger| matches!(ledger.kind, AgentKind::AcpSubAgent(_));
        self.core.lineage(agent).find(|id| !self.core.ledger_is(*id, is_guest)).unwrap_or(agent)
    }

    /// The sub-agents that run in an agent's process, oldest first.
    pub fn sub_agents_of(&self, agent: SessionId) -> Vec<SessionId> {
        let members = self.core.members(agent).into_iter().map(|member| member.id);
        members.filter(|member| *member != agent && self.process_owner_of(*member) == agent).collect()
    }

    /// Ends the turns of the sub-agents whose process has gone.
    pub(super) fn end_sub_agents(&self, agent: SessionId) -> Result<()> {
        for sub_agent in self.sub_agents_of(agent) {
            let ledger = self.core.read(sub_agent, Ledger::clone)?;
            let mut events = Vec::new();
            if ledger.outside.handed.is_some() {
                events.push(returned(None));
            }
            if ledger.turn.is_some() {
                events.extend(turn::closing(&ledger, Outcome::Interrupted));
            }
            self.core.record(sub_agent, events)?;
        }
        Ok(())
    }

    /// Whether anything waits for the agent's process. A choice can wait for whatever starts it next.
    fn is_awaited(&self, agent: SessionId) -> bool {
        self.core.ledger_is(agent, |ledger| ledger.outside.handed.is_some() || ledger.outside.is_start_due())
    }

    async fn keep_link(self: Arc<Self>, agent: SessionId) {
        let Some(runner) = self.runner.upgrade() else { return };
        if AssertUnwindSafe(runner.run_link(agent)).catch_unwind().await.is_ok() {
            return self.note_departure(agent);
        }
        let failure = format!("ws hit a bug; see {}", self.core.paths.log().display());
        self.core
            .record(agent, [Event::Outside(outside::Event::GaveUp), returned(Some(failure))])
            .or_warn("the link's failure was not stored");
        self.end_process(agent);
    }

    async fn see_off(self: Arc<Self>, agent: SessionId) {
        self.core.paths.pipes(agent).quit().await;
        if self.core.ledger_is(agent, |ledger| ledger.outside.handed.as_ref().is_some_and(|it| it.is_cancelled)) {
            self.core.record(agent, [returned(None)]).or_warn(format_args!("the end of {agent} was not stored"));
        }
        if self.core.ledger_is(agent, was_starting) {
            let gave_up = Event::Outside(outside::Event::GaveUp);
            self.core.record(agent, [gave_up]).or_warn(format_args!("the end of {agent} was not stored"));
        }
        self.note_departure(agent);
    }

    fn note_departure(self: &Arc<Self>, agent: SessionId) {
        tracing::debug!("the process of {agent} has ended");
        self.end_sub_agents(agent).or_warn(format_args!("the sub-agents of {agent} were not ended"));
        self.links.lock().remove(&agent);
        self.approved_early.lock().retain(|(owner, _)| *owner != agent);
        self.doors.close(agent);
        self.core.notify();
        if self.is_awaited(agent) {
            self.connect(agent);
        }
    }
}
