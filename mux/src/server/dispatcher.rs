//! Starts tasks when there is room for them, and records how each went. It keeps nothing, so a restart loses nothing.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use ws_agent::SessionId;
use ws_agent::event::{self, Event, Kind, Outcome};
use ws_agent::ledger::WorktreeState;
use ws_agent::provider::tells_of_rate_limit;
use ws_agent::task::{self, Source, Task};

use super::commands::Invocation;
use super::state::{Agent, State};
use super::store::Write;
use super::tasks::about;
use super::{Server, commands};
use crate::composer::Typed;
use crate::config::Config;

/// Timers stand still while a machine sleeps, and the config may change, so waiting work is looked at this often.
const LONGEST_NAP: Duration = Duration::from_secs(10);
const STORE_RETRY: Duration = Duration::from_secs(1);
/// About a day of the longest pauses.
const MAX_LIMITED_ATTEMPTS: u32 = 150;

/// Whether a write can let a task begin or end.
pub fn is_affected_by(write: &Write) -> bool {
    match write {
        Write::Event(_, event) => matches!(
            event,
            Event::Task(_)
                | Event::TurnEnded { .. }
                | Event::Configured { .. }
                | Event::Asked { .. }
                | Event::AccessAsked(_)
                | Event::WorktreeMade { .. }
                | Event::Paused { .. }
                | Event::AgentStarted { .. }
        ),
        Write::Terminal(row) => row.ended_at.is_some(),
        Write::Schedule(_) | Write::Remove(_) => true,
        _ => false,
    }
}

pub(super) async fn run(server: Arc<Server>) {
    loop {
        let nap = match server.dispatch().await {
            Ok(()) => server.nap(),
            Err(_) => Some(STORE_RETRY),
        };
        _ = tokio::time::timeout(nap.unwrap_or(Duration::MAX), server.dispatching.notified()).await;
    }
}

/// An agent that may change a folder when it works.
struct Writer {
    session: SessionId,
    folder: PathBuf,
    is_workflow: bool,
}

impl Agent {
    /// `None` when it is read-only. A worktree is a folder of its own.
    fn as_writer(&self) -> Option<Writer> {
        let ledger = self.ledger.borrow();
        if ledger.settings.is_read_only() {
            return None;
        }
        let folder = ledger.place.project.as_ref().unwrap_or(&ledger.place.cwd).clone();
        Some(Writer { session: self.root, folder, is_workflow: ledger.kind == Kind::Workflow })
    }

    fn works_on_a_task(&self) -> bool {
        self.ledger.borrow().open_tasks().any(|task| task.state == task::State::Working)
    }

    /// One that waits for a person, its sub-agents or a rate limit leaves its place to another.
    fn takes_a_place(&self) -> bool {
        let ledger = self.ledger.borrow();
        ledger.turn.is_some()
            && matches!(ledger.kind, Kind::Own | Kind::Acp(_))
            && ledger.questions().next().is_none()
            && !ledger.access.is_blocked()
            && ledger.calls().iter().all(|open| open.agent.is_none())
            && !self.draft.is_limited
    }
}

impl State {
    /// Of an agent and all that work for it, and whether that is the whole cost.
    pub fn dollars(&self, agent: SessionId) -> Result<(f64, bool)> {
        let family = self.family(agent)?;
        let ledgers = family.iter().filter(|id| !self.is_seated(**id)).filter_map(|id| self.ledger(*id).ok());
        Ok(ledgers.fold((0.0, true), |(sum, is_known), it| (sum + it.dollars, is_known && !it.has_unpriced)))
    }

    pub fn began(&self, agent: SessionId, task: &Task) -> Result<Write> {
        Ok(about(agent, task::Event::Began { task: task.id, spent: self.dollars(agent)?.0 }))
    }

    /// The outside agent whose rate limit ended this task's turn. The own loop waits inside its turn.
    pub fn limited_agent(&self, agent: SessionId, task: &Task) -> Option<String> {
        let (Kind::Acp(name), Some((_, Outcome::Failed(reason)))) = (&self.ledger(agent).ok()?.kind, &task.turn) else {
            return None;
        };
        (tells_of_rate_limit(reason) && task.attempts < MAX_LIMITED_ATTEMPTS).then(|| name.clone())
    }

    fn is_paused(&self, agent: SessionId) -> bool {
        let provider = || match self.ledger(agent).ok()?.kind.clone() {
            Kind::Acp(name) => Some(name),
            Kind::Own => Some(self.model(agent).ok()?.endpoint.provider),
            _ => None,
        };
        self.pauses.first_end().is_some() && provider().is_some_and(|name| self.pauses.end_of(&name).is_some())
    }

    fn is_free(&self, agent: SessionId) -> bool {
        self.ledger(agent).is_ok_and(|ledger| {
            ledger.turn.is_none()
                && ledger.worktree != WorktreeState::CheckingOut
                && ledger.open_tasks().all(|task| task.state == task::State::Queued)
        })
    }

    /// Whether the task would write in a folder where a task of another session is writing.
    fn waits_for_folder(&self, agent: SessionId, task: &Task, at_work: &[Writer]) -> bool {
        let Some(own) = self.agents.get(&agent).and_then(Agent::as_writer) else { return false };
        // `/retry` can set two workflows to work in one folder. Their steps would wait for each other's workflow for ever.
        let is_step = task.order.source == Source::Workflow;
        at_work
            .iter()
            .any(|other| other.session != own.session && other.folder == own.folder && !(is_step && other.is_workflow))
    }

    fn next_task(&self) -> Option<(SessionId, Task)> {
        let waiting = self.tasks_where(|task| task.state == task::State::Queued);
        if waiting.is_empty() || self.is_stopping {
            return None;
        }
        let limit = Config::load(&self.paths).unwrap_or_default().limits.agents.get();
        let has_room = self.agents.values().filter(|agent| agent.takes_a_place()).count() < limit;
        let needs_no_room = |agent| self.ledger(agent).is_ok_and(|ledger| ledger.kind == Kind::Workflow);
        let at_work: Vec<_> =
            self.agents.values().filter(|agent| agent.works_on_a_task()).filter_map(Agent::as_writer).collect();
        waiting.into_iter().find(|(agent, task)| {
            (has_room || needs_no_room(*agent))
                && self.is_free(*agent)
                && !self.is_paused(*agent)
                && !self.waits_for_folder(*agent, task, &at_work)
        })
    }
}

/// What a task's attempt starts with.
enum Start {
    Message(String, Vec<Event>),
    /// The message is already the last in the conversation.
    Again,
    /// A step that is only a `/command`, with what that said.
    Commanded(String),
}

impl Server {
    async fn dispatch(&self) -> Result<()> {
        self.run_due_schedules().await?;
        let ended = self.state.lock().tasks_where(Task::is_due_to_end);
        for (agent, task) in ended {
            self.end(agent, task).await?;
        }
        loop {
            let Some((agent, task)) = self.state.lock().next_task() else { return Ok(()) };
            let start = self.prepare_task(agent, &task).await;
            self.begin(agent, &task, start)?;
        }
    }

    fn nap(&self) -> Option<Duration> {
        let state = self.state.lock();
        let until = |at: event::Millis| Duration::from_millis((at - event::now()).max(0) as u64);
        let schedule = state.schedules.values().filter_map(|schedule| schedule.next).min().map(until);
        let queue =
            state.has_open_tasks().then(|| state.pauses.first_end().map_or(LONGEST_NAP, |end| end - Instant::now()));
        schedule.into_iter().chain(queue).min().map(|nap| nap.min(LONGEST_NAP))
    }

    async fn end(&self, agent: SessionId, task: Task) -> Result<()> {
        let (Some((_, began_at, spent)), Some((_, outcome))) = (task.began, task.turn.clone()) else { return Ok(()) };
        let files = self.changed_files(agent, began_at).await.unwrap_or_default();
        let state = &mut *self.state.lock();
        let Ok((dollars, is_known)) = state.dollars(agent) else { return Ok(()) };
        let (cost, answer) = (is_known.then_some(dollars - spent), task.result.clone());
        let mut writes = vec![about(agent, task::Event::Ended { task: task.id, outcome, answer, files, cost })];
        if let Some(name) = state.limited_agent(agent, &task) {
            state.pauses.begin(&name, None, task.attempts);
            writes.push(about(agent, task::Event::Refiled { task: task.id }));
        }
        state.commit(writes)
    }

    async fn prepare_task(&self, agent: SessionId, task: &Task) -> Result<Start> {
        let (_, ledger) = self.standing(agent)?;
        let mut text = task.order.text.to_string();
        if task.is_delivered && task.turn.is_some() && task.turn == ledger.outcome {
            return self.check_ready(agent).await.map(|_| Start::Again);
        }
        if task.order.source.is_persons() && ledger.kind != Kind::Workflow {
            return self.prepare_work(agent, &text).await.map(|message| Start::Message(message.text, message.attached));
        }
        // An outside agent would take a value that starts with a slash for a command.
        if text.starts_with('/') && ledger.kind.is_outside() {
            text.insert_str(0, "Task: ");
        }
        if let Some(command) = &task.order.command {
            match Typed::parse(command) {
                Typed::Slash { name: "skill", argument } => {
                    let skill = self.prepare_skill(agent, argument).await?;
                    return Ok(Start::Message(format!("{}\n\n{text}", skill.text).trim_end().into(), skill.attached));
                }
                Typed::Slash { name, argument } if commands::find(name, &ledger.kind).is_some() => {
                    let invocation =
                        Invocation { name, argument, unattended: false, by: "a workflow", may_be_agents_own: false };
                    let result = commands::run(self, agent, invocation, ()).await?;
                    if text.is_empty() {
                        return Ok(Start::Commanded(result.text));
                    }
                }
                _ if ledger.kind.is_outside() => text = format!("{command} {text}").trim_end().into(),
                _ => anyhow::bail!("this agent has no command {command}"),
            }
        }
        self.check_ready(agent).await.map(|_| Start::Message(text, Vec::new()))
    }

    fn begin(&self, agent: SessionId, task: &Task, start: Result<Start>) -> Result<()> {
        let state = &mut *self.state.lock();
        // A person may have done anything while it was prepared.
        let Ok((root, ledger)) = state.agent(agent).map(|it| (it.root, it.ledger.borrow().clone())) else {
            return Ok(());
        };
        let is_still_queued = ledger.open_tasks().any(|it| it.id == task.id && it.state == task::State::Queued);
        if !is_still_queued || state.is_stopping || (ledger.turn.is_some() && task.order.command.is_none()) {
            return Ok(());
        }
        let turn = ledger.turn.is_none().then_some(Event::TurnStarted { unattended: false });
        let ending = |outcome, answer| {
            vec![Event::Task(task::Event::Ended { task: task.id, outcome, answer, files: Vec::new(), cost: Some(0.0) })]
        };
        let events: Vec<_> = match start {
            Ok(Start::Message(text, attached)) => {
                [Event::Queued { text, unattended: false }].into_iter().chain(attached).chain(turn).collect()
            }
            Ok(Start::Again) => turn.into_iter().collect(),
            Ok(Start::Commanded(_)) if turn.is_none() => Vec::new(),
            Ok(Start::Commanded(notice)) => ending(Outcome::Done, notice),
            Err(error) => match (turn, Outcome::Failed(format!("{error:#}"))) {
                (Some(turn), outcome) => vec![turn, Event::TurnEnded { outcome }],
                (None, outcome) => ending(outcome, String::new()),
            },
        };
        let mut writes = vec![state.began(agent, task)?];
        writes.extend(events.into_iter().map(|event| Write::Event(agent, event)));
        writes.extend(task.order.source.is_persons().then(|| state.allowance(root)).transpose()?);
        state.commit(writes)?;
        state.drive(agent);
        Ok(())
    }
}
