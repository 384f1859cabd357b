//! The queue as people see and steer it. A task is a few events in its agent's log, so there is no other list.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use ws_agent::event::{Event, Kind, Outcome};
use ws_agent::task::{self, Order, Source, Task};
use ws_agent::workflow::Workflow;
use ws_agent::{SessionId, TaskId};

use super::Server;
use super::sessions::{Beginning, title};
use super::state::State;
use super::store::Write;
use crate::composer::Typed;
use crate::protocol::{MAX_MESSAGE_BYTES, Options, Origin, Target, TaskChange};
use crate::view::{Activity, RequestView, TaskView};

/// What a task is to do, checked before anything waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub text: Arc<str>,
    /// As the file was when the person asked for it.
    pub workflow: Option<Arc<Workflow>>,
}

pub fn about(agent: SessionId, event: task::Event) -> Write {
    Write::Event(agent, Event::Task(event))
}

impl Server {
    /// Refuses what could not run, while the person is still there. A workflow always gets a session of its own.
    pub(super) fn check_job(&self, target: Target, text: &str) -> Result<(Target, Job)> {
        ensure!(!text.trim().is_empty(), "the task is empty");
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "the task is longer than 8 MiB");
        let mut job = Job { text: text.into(), workflow: None };
        match Typed::parse(text) {
            Typed::Slash { name: "workflow", argument } => {
                let (origin, mut options) = self.state.lock().outset_of(target)?;
                job.workflow = Some(self.load_workflow(&origin, &mut options, argument)?.into());
                self.plan(&origin, options.clone())?;
                return Ok((Target::New(origin, options), job));
            }
            Typed::Message(_) | Typed::Slash { name: "skill", .. } => {}
            _ => {
                bail!("a task is a message, a /skill or a /workflow; a space before the first sign makes it a message")
            }
        }
        match &target {
            Target::New(origin, options) => self.check_model(origin, &self.plan(origin, options.clone())?)?,
            Target::Existing(name) => {
                let state = self.state.lock();
                state.ensure_takes_messages(state.find(name)?)?;
            }
        }
        Ok((target, job))
    }

    /// Stores the task and `also` together, with its session if that is new.
    pub(super) async fn file(&self, target: Target, job: Job, source: Source, also: Vec<Write>) -> Result<SessionId> {
        let name = job.workflow.as_ref().map_or(&*job.text, |workflow| &workflow.name).to_owned();
        let order = Order { text: job.text, source, command: None };
        match target {
            Target::New(origin, options) => {
                self.create(origin, options, Beginning { name, workflow: job.workflow, order: Some(order), also }).await
            }
            Target::Existing(name) => {
                let state = &mut *self.state.lock();
                let agent = state.find(&name)?;
                state.commit([vec![about(agent, task::Event::Filed(order))], also].concat()).map(|()| agent)
            }
        }
    }

    pub(super) async fn queue(&self, target: Target, text: &str) -> Result<TaskView> {
        let (target, job) = self.check_job(target, text)?;
        let agent = self.file(target, job, Source::Person, Vec::new()).await?;
        let state = self.state.lock();
        let task = state.ledger(agent)?.tasks.last().cloned().context("the task is gone")?;
        state.task_view(agent, &task)
    }
}

impl State {
    fn outset_of(&self, target: Target) -> Result<(Origin, Options)> {
        match target {
            Target::New(origin, options) => Ok((origin, options)),
            Target::Existing(name) => {
                let agent = self.find(&name)?;
                let ledger = self.ledger(agent)?;
                let options = Options {
                    permissions: Some(ledger.settings.permissions),
                    model: ledger.settings.model.clone().filter(|_| ledger.kind == Kind::Own),
                    ..Default::default()
                };
                Ok((Origin { cwd: ledger.place.cwd.clone(), env: self.env(agent)? }, options))
            }
        }
    }

    /// Each with its agent, in the order of the queue.
    pub fn tasks_where(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<(SessionId, Task)> {
        let mut found = Vec::new();
        for (id, agent) in &self.agents {
            found.extend(
                agent.ledger.borrow().tasks.iter().filter(|task| is_wanted(task)).map(|task| (*id, task.clone())),
            );
        }
        found.sort_by_key(|(_, task)| task.place);
        found
    }

    pub fn cancel_waiting(&mut self, agent: SessionId) -> Result<()> {
        let cancel = |task: &Task| about(agent, task::Event::Cancelled { task: task.id });
        let writes: Vec<_> =
            self.ledger(agent)?.tasks.iter().filter(|it| it.state == task::State::Queued).map(cancel).collect();
        if writes.is_empty() { Ok(()) } else { self.commit(writes) }
    }

    pub fn change_task(&mut self, id: TaskId, change: TaskChange) -> Result<()> {
        let found = self.tasks_where(|task| task.id == id).pop();
        let (agent, task) = found
            .with_context(|| super::state::not_found(format!("no task is called {id}; `ws queue ls` lists them")))?;
        match (change, task.state) {
            (TaskChange::Retry, _) if task.order.source == Source::Workflow => {
                bail!("{id} is a step of the workflow {}; retry that", self.agent(agent)?.root)
            }
            (TaskChange::Retry, state) if state.is_over() => {
                self.commit(vec![about(agent, task::Event::Refiled { task: id })])
            }
            (TaskChange::Cancel, task::State::Queued) => {
                self.commit(vec![about(agent, task::Event::Cancelled { task: id })])
            }
            (TaskChange::Cancel, task::State::Working) if !task.is_due_to_end() => self
                .family(agent)?
                .into_iter()
                .try_for_each(|member| self.close_turn(member, Outcome::Interrupted, false)),
            (TaskChange::MoveTo(position), task::State::Queued) => {
                let mut waiting = self.tasks_where(|task| task.state == task::State::Queued);
                let places: Vec<_> = waiting.iter().map(|(_, task)| task.place).collect();
                waiting.retain(|(_, other)| other.id != id);
                waiting.insert(position.saturating_sub(1).min(waiting.len()), (agent, task));
                let moved = waiting.into_iter().zip(places).filter(|((_, task), place)| task.place != *place);
                self.commit(
                    moved
                        .map(|((agent, it), place)| about(agent, task::Event::Placed { task: it.id, place }))
                        .collect(),
                )
            }
            (_, state) => bail!("{id} is {state}"),
        }
    }

    fn task_view(&self, agent: SessionId, task: &Task) -> Result<TaskView> {
        let (session, ledger) = (self.agent(agent)?.root, self.ledger(agent)?);
        let request =
            (task.state == task::State::Working).then(|| self.approvals(&self.family(agent).unwrap_or_default()));
        let request = request.into_iter().flatten().next().map(|it| it.words());
        let ended = task.ended.filter(|_| task.state.is_over());
        Ok(TaskView {
            id: Some(task.id),
            session,
            agent,
            name: ledger.name.clone(),
            text: ws_agent::tools::clip(&task.order.text, 2000),
            source: task.order.source.name().into(),
            schedule: if let Source::Schedule(id) = task.order.source { Some(id) } else { None },
            state: if request.is_some() { task::State::Waiting } else { task.state },
            attempts: task.attempts,
            began_at: task.began.map(|(_, at, _)| at),
            ended_at: ended.map(|(_, at)| at),
            result: request.unwrap_or_else(|| task.result.clone()),
            files: task.files.clone(),
            cost_usd: task.cost,
            is_news: ended.is_some_and(|(id, _)| self.session(session).is_ok_and(|it| id > it.desk.seen)),
        })
    }

    /// Those that are open in their order, then the latest to end first.
    pub fn tasks(&self) -> Result<Vec<TaskView>> {
        let mut tasks = self.tasks_where(|_| true);
        tasks.sort_by_key(|(_, it)| (it.state.is_over(), it.state == task::State::Queued, it.ended.map(|(_, at)| -at)));
        tasks.iter().map(|(agent, task)| self.task_view(*agent, task)).collect()
    }

    /// What is open or has ended since anyone looked, with what needs a person first. Plain messages count too.
    pub fn away(&self) -> Result<Vec<TaskView>> {
        let mut rows = self.tasks()?;
        // A workflow stands for its steps.
        rows.retain(|row| (row.is_news || !row.state.is_over()) && row.source != Source::Workflow.name());
        for id in self.sessions.keys().filter(|id| rows.iter().all(|row| row.session != **id)).collect::<Vec<_>>() {
            let (view, ledger) = (self.session_view(*id)?, self.ledger(*id)?);
            let agent = view.agents.iter().find(|agent| agent.state == Activity::Waiting).unwrap_or(&view.agents[0]);
            let state = match (agent.state, &ledger.outcome) {
                (Activity::Waiting, _) => task::State::Waiting,
                (Activity::Working, _) => task::State::Working,
                (_, Some((_, outcome))) if view.unseen => task::State::after(outcome),
                _ => continue,
            };
            rows.push(TaskView {
                id: None,
                session: *id,
                agent: *id,
                name: view.name.clone(),
                text: title(&ledger.task),
                source: Source::Person.name().into(),
                schedule: None,
                state,
                attempts: 1,
                began_at: None,
                ended_at: state.is_over().then_some(view.updated_at),
                result: view.requests.iter().find(|it| !it.is_offer()).map_or(agent.status.clone(), RequestView::words),
                files: agent.files.clone(),
                cost_usd: view.cost_usd,
                is_news: state.is_over(),
            });
        }
        rows.sort_by_key(|row| {
            (row.state != task::State::Waiting, row.state != task::State::Failed, !row.state.is_over())
        });
        Ok(rows)
    }

    pub fn see_all(&mut self) -> Result<()> {
        self.sessions.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|session| self.visit(session, None))
    }
}
