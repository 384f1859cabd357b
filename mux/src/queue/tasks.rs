//! Adding tasks, and steering those that there are.

use anyhow::{Context, Result, bail, ensure};
use ws_api::message::Sent;
use ws_api::queue::{Work, WorkCommand};
use ws_log::event::{AgentKind, Outcome};
use ws_log::task::{self, Order, Source};
use ws_log::{EventId, SessionId, TaskId, TurnId};

use super::{Queue, workflows};
use crate::agents::{QueuedMessages, task_event};
use crate::core::{AgentTask, narrowing, not_found};
use crate::sessions::FirstWork;
use crate::sessions::Target;
use crate::store::{TaskSpec, Write};
use ws_api::composer::Typed;
use ws_api::queue::TaskView;
use ws_api::{MAX_MESSAGE_BYTES, Options};
use ws_client::Origin;

/// A task that could run, with where it is to.
pub(super) struct CheckedTask {
    pub target: Target,
    pub spec: TaskSpec,
}

impl Queue {
    /// `text` is a message, a `/skill` or a `/workflow`.
    pub async fn add(&self, target: Target, text: &str) -> Result<TaskView> {
        let checked = self.check(target, text).await?;
        let agent = self.file(checked, Source::Person, Vec::new()).await?;
        let task = self.core.read(agent, |ledger| ledger.tasks.last().cloned())?.context("the task is gone")?;
        self.task_view(agent, &task)
    }

    /// `words` are a name or a file, and then `KEY=VALUE` for each input.
    pub async fn start_workflow(&self, target: Target, words: &str) -> Result<Sent> {
        let work = Work { text: words.into(), command: Some(WorkCommand::Workflow) };
        let task = self.add(target, &work.as_typed()).await?;
        // A task has the number of the event that filed it.
        let turn = TurnId(task.id.context("the task is gone")?.0);
        Ok(Sent { session: task.session, turn, after: EventId(0) })
    }

    pub fn agent_of(&self, id: TaskId) -> Result<SessionId> {
        Ok(self.find(id)?.agent)
    }

    pub fn retry(&self, id: TaskId) -> Result<()> {
        let AgentTask { agent, task } = self.find(id)?;
        if task.order.source == Source::Workflow {
            bail!("{id} is a step of the workflow {}; retry that", self.core.root_of(agent)?);
        }
        ensure!(task.state.is_over(), "{id} is {}", task.state);
        self.core.commit(vec![task_event(agent, task::Event::Refiled { task: id })])
    }

    /// Takes a task out of the queue, or interrupts it.
    pub fn cancel(&self, id: TaskId) -> Result<()> {
        let AgentTask { agent, task } = self.find(id)?;
        if task.state == task::State::Queued {
            return self.core.commit(vec![task_event(agent, task::Event::Cancelled { task: id })]);
        }
        ensure!(task.state == task::State::Working && !task.is_due_to_end(), "{id} is {}", task.state);
        for member in self.core.family(agent)? {
            self.agents.close_turn(member, Outcome::Interrupted, QueuedMessages::StartNothing)?;
        }
        Ok(())
    }

    /// `position` counts among the tasks that wait, and 1 is the next.
    pub fn move_to(&self, id: TaskId, position: usize) -> Result<()> {
        let moved = self.find(id)?;
        ensure!(moved.task.state == task::State::Queued, "{id} is {}", moved.task.state);
        let mut waiting = self.core.open_tasks(|task| task.state == task::State::Queued);
        let places: Vec<_> = waiting.iter().map(|other| other.task.place).collect();
        waiting.retain(|other| other.task.id != id);
        waiting.insert(position.saturating_sub(1).min(waiting.len()), moved);
        let mut writes = Vec::new();
        for (AgentTask { agent, task }, place) in waiting.into_iter().zip(places) {
            if task.place != place {
                writes.push(task_event(agent, task::Event::Placed { task: task.id, place }));
            }
        }
        self.core.commit(writes)
    }

    /// Refuses what could not run, while the person is still there. A workflow always gets a session of its own.
    pub(super) async fn check(&self, target: Target, text: &str) -> Result<CheckedTask> {
        ensure!(!text.trim().is_empty(), "the task is empty");
        ensure!(text.len() <= MAX_MESSAGE_BYTES, "the task is longer than 8 MiB");
        match Typed::parse(text) {
            Typed::Slash { name: "workflow", argument } => return self.check_workflow(target, text, argument).await,
            Typed::Message(_) | Typed::Slash { name: "skill", .. } => {}
            _ => {
                bail!("a task is a message, a /skill or a /workflow; a space before the first sign makes it a message")
            }
        }
        match target.clone() {
            Target::Existing(agent) => self.agents.ensure_takes_messages(agent)?,
            Target::New(origin, options) => {
                let checking = self.sessions.on_thread(move |sessions| {
                    sessions.ensure_config_is_sound(&origin)?;
                    sessions.check_model(&origin, &sessions.plan(&origin, options)?)
                });
                checking.await?;
            }
        }
        Ok(CheckedTask {
            target,
            spec: TaskSpec { text: text.into(), workflow: None, is_narrowed: narrowing::applies() },
        })
    }

    /// Stores the task and `other_writes` together, with its session if that is new. Gives its agent.
    pub(super) async fn file(&self, task: CheckedTask, source: Source, other_writes: Vec<Write>) -> Result<SessionId> {
        let TaskSpec { text, workflow, is_narrowed } = task.spec;
        let order = Order { text: text.clone(), source, command: None, is_narrowed };
        match task.target {
            Target::New(origin, options) => {
                let topic = workflow.as_ref().map_or(&*text, |workflow| &workflow.name).to_owned();
                let work = FirstWork { topic, workflow, order: Some(order), other_writes };
                self.sessions.create(origin, options, work).await
            }
            Target::Existing(agent) => {
                self.core.fresh_mask(agent).await?;
                let mut writes = vec![task_event(agent, task::Event::Filed(order))];
                writes.extend(other_writes);
                self.core.commit(writes)?;
                Ok(agent)
            }
        }
    }

    async fn check_workflow(&self, target: Target, text: &str, words: &str) -> Result<CheckedTask> {
        let (origin, mut options) = match target {
            Target::New(origin, options) => (origin, options),
            Target::Existing(agent) => {
                // An existing session only lends its folder, its variables, its model and its permissions.
                let settings = self.core.settings(agent)?;
                let model = if self.core.kind(agent)? == AgentKind::Own { settings.model } else { None };
                let origin = Origin { cwd: self.core.place(agent)?.cwd, env: (*self.core.env(agent)?).clone() };
                (origin, Options { permissions: Some(settings.permissions), model, ..Options::default() })
            }
        };
        let text = text.into();
        let words = words.to_owned();
        let is_narrowed = narrowing::applies();
        let checking = self.sessions.on_thread(move |sessions| {
            sessions.ensure_config_is_sound(&origin)?;
            let workflow = workflows::load(sessions, &origin, &mut options, &words)?;
            sessions.plan(&origin, options.clone())?;
            let spec = TaskSpec { text, workflow: Some(workflow.into()), is_narrowed };
            Ok(CheckedTask { target: Target::New(origin, options), spec })
        });
        checking.await
    }

    fn find(&self, id: TaskId) -> Result<AgentTask> {
        // A task has the number of the event that filed it.
        let filing = self.core.store().event(ws_log::EventId(id.0))?;
        let agents = Vec::from_iter(filing.and_then(|record| self.core.agent(record.session).ok()));
        let found = crate::core::tasks_of(&agents, |task| task.id == id).pop();
        found.with_context(|| not_found(format!("no task is called {id}; `ws queue ls` lists them")))
    }
}
