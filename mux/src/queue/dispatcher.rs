//! Starts tasks when there is room for them, files what schedules have due, and records how each task went.
//!
//! The dispatcher itself never waits. Each step that can, such as planning a worktree or reading a checkout's record,
//! runs as a job beside the others, so no project holds up another.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;
use ws_log::event::{self, AgentKind};
use ws_log::ledger::WorktreeState;
use ws_log::task::{self, Source, Task};
use ws_log::{ScheduleId, SessionId, TaskId};

use super::Queue;
use super::choice::{Candidate, Load, Writer};
use crate::core::{Agent, AgentTask, STORE_RETRY};
use crate::logged::Logged;

/// Timers stand still while a machine sleeps, and the config may change, so waiting work is looked at this often.
const LONGEST_NAP: Duration = Duration::from_secs(10);

/// What a job is about. There is at most one at a time for each of these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Job {
    Firing(ScheduleId),
    /// The agent's next task is being prepared, and counts as started meanwhile.
    Starting(SessionId),
    CallStatus(TaskId),
}

struct Dispatcher {
    queue: Arc<Queue>,
    open: HashSet<Job>,
    running: FuturesUnordered<BoxFuture<'static, Job>>,
}

pub(super) async fn run(queue: Arc<Queue>) {
    let mut dispatcher = Dispatcher { queue: queue.clone(), open: HashSet::new(), running: FuturesUnordered::new() };
    loop {
        let nap = dispatcher.dispatch();
        tokio::select! {
            () = queue.changed.notified() => {}
            Some(done) = dispatcher.running.next() => {
                dispatcher.open.remove(&done);
            }
            () = tokio::time::sleep(nap.unwrap_or(LONGEST_NAP)), if nap.is_some() => {}
        }
    }
}

/// An agent that waits for a person, its sub-agents or a rate limit leaves its place to another.
fn takes_a_place(agent: &Agent) -> bool {
    let ledger = agent.ledger();
    ledger.turn.is_some()
        && matches!(ledger.kind, AgentKind::Own | AgentKind::Acp(_))
        && ledger.questions().next().is_none()
        && !ledger.access.is_blocked()
        && ledger.calls().running().all(|open| open.agent.is_none())
        && !agent.draft().is_limited
}

fn is_free(agent: &Agent) -> bool {
    let ledger = agent.ledger();
    ledger.turn.is_none()
        && ledger.worktree != WorktreeState::CheckingOut
        && ledger.open_tasks().all(|task| task.state == task::State::Queued)
}

impl Dispatcher {
    /// Starts every job that is due. Gives how soon to look again if nothing happens.
    fn dispatch(&mut self) -> Option<Duration> {
        let queue = self.queue.clone();
        for AgentTask { agent, task } in queue.core.open_tasks(Task::is_due_to_end) {
            self.start(Job::CallStatus(task.id), queue.clone().end_task(agent, task));
        }
        if queue.core.is_stopping() {
            return None;
        }
        let has_followed_clock = queue.follow_clock().or_warn("a schedule's next time was not stored").is_some();
        for schedule in queue.due_schedules() {
            self.start(Job::Firing(schedule), queue.clone().fire(schedule));
        }
        self.begin_tasks();
        if has_followed_clock { self.nap() } else { Some(STORE_RETRY) }
    }

    fn start(&mut self, job: Job, work: impl Future<Output = Result<()>> + Send + 'static) {
        if !self.open.insert(job) {
            return;
        }
        self.running.push(Box::pin(async move {
            // A panic has logged itself.
            let outcome = AssertUnwindSafe(work).catch_unwind().await;
            if !outcome.is_ok_and(|result| result.or_warn("the queue will try again").is_some()) {
                tokio::time::sleep(STORE_RETRY).await;
            }
            job
        }));
    }

    fn begin_tasks(&mut self) {
        let queue = self.queue.clone();
        let waiting = queue.core.open_tasks(|task| task.state == task::State::Queued);
        if waiting.is_empty() {
            return;
        }
        let mut load = self.load();
        for AgentTask { agent: id, task } in waiting {
            let Ok(agent) = queue.core.agent(id) else { continue };
            if self.open.contains(&Job::Starting(id)) || !is_free(&agent) {
                continue;
            }
            let writer = Writer::of(agent.root, &agent.ledger());
            let needs_place = agent.ledger().kind != AgentKind::Workflow;
            let candidate = Candidate { writer, needs_place, is_step: task.order.source == Source::Workflow };
            if load.admits(&candidate) && !self.is_paused(id) {
                load.add(candidate);
                self.start(Job::Starting(id), queue.clone().begin_task(id, task));
            }
        }
    }

    fn load(&self) -> Load {
        let core = &self.queue.core;
        // With no good config each task fails with the mistake, which the default limit lets it get to.
        let free_places = core.configs.get(None).unwrap_or_default().limits.agents.get();
        let mut load = Load { free_places, writers: Vec::new() };
        for agent in core.active_agents() {
            let is_starting = self.open.contains(&Job::Starting(agent.id));
            let needs_place = takes_a_place(&agent) || (is_starting && agent.ledger().kind != AgentKind::Workflow);
            let ledger = agent.ledger();
            let has_task = is_starting || ledger.open_tasks().any(|task| task.state == task::State::Working);
            let writer = if has_task { Writer::of(agent.root, &ledger) } else { None };
            load.add(Candidate { writer, needs_place, is_step: false });
        }
        load
    }

    /// Whether a rate limit holds back all the work of this agent's model, or of its kind of outside agent.
    fn is_paused(&self, agent: SessionId) -> bool {
        let models = &self.queue.models;
        if models.pauses.first_end().is_none() {
            return false;
        }
        let name = match self.queue.core.kind(agent) {
            Ok(AgentKind::Acp(name)) => Some(name),
            Ok(AgentKind::Own) => models.of_agent(agent).ok().map(|model| model.name()),
            _ => None,
        };
        name.is_some_and(|name| models.pauses.end_of(&name).is_some())
    }

    fn nap(&self) -> Option<Duration> {
        let mut naps = Vec::new();
        for schedule in self.queue.core.schedules().values() {
            if let Some(next) = schedule.next
                && !self.open.contains(&Job::Firing(schedule.id))
            {
                naps.push(Duration::from_millis((next - event::now()).max(0) as u64));
            }
        }
        if self.queue.core.has_open_tasks() {
            naps.push(self.queue.models.pauses.first_end().map_or(LONGEST_NAP, |end| end - Instant::now()));
        }
        Some(naps.into_iter().min()?.min(LONGEST_NAP))
    }
}
