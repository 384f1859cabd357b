//! One attempt at a task: what it starts with, and what is stored of how it went.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ws_agent::provider::tells_of_rate_limit;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event, Outcome};
use ws_log::task::{self, Task};

use super::Queue;
use crate::agents::{Audience, Message, cost_so_far, task_began, task_event};
use crate::core::narrowing;
use crate::logged::Logged;
use crate::store::Write;
use ws_api::composer::Typed;

/// This is about a day of the longest pauses.
const MAX_LIMITED_ATTEMPTS: u32 = 150;

enum Start {
    Message(Message),
    /// The message is already the last in the conversation.
    Again,
    /// The task is a step that is only a `/command`, which has run and said this.
    Commanded(String),
}

/// The outside agent whose rate limit ended this task's turn. The own agent waits inside its turn.
pub fn rate_limited_agent<'a>(kind: &'a AgentKind, task: &Task) -> Option<&'a str> {
    let AgentKind::Acp(name) = kind else { return None };
    let Outcome::Failed(reason) = &task.turn.as_ref()?.outcome else { return None };
    if tells_of_rate_limit(reason) && task.attempts < MAX_LIMITED_ATTEMPTS { Some(name) } else { None }
}

fn ended_without_turn(task: &Task, outcome: Outcome, answer: String) -> Event {
    Event::Task(task::Event::Ended { task: task.id, outcome, answer, files: Vec::new(), cost: Some(0.0) })
}

impl Queue {
    /// This fails only if the store does. A task that cannot start ends as failed.
    pub(super) async fn begin_task(self: Arc<Self>, agent: SessionId, task: Task) -> Result<()> {
        let start = self.prepare(agent, &task).await;
        // A person may have done anything while it was prepared.
        let is_queued = |open: &Task| open.id == task.id && open.state == task::State::Queued;
        if !self.core.ledger_is(agent, |ledger| ledger.open_tasks().any(is_queued)) || self.core.is_stopping() {
            return Ok(());
        }
        // A step's command, such as `/compact`, may have opened the turn itself.
        let is_in_turn = self.core.agent(agent)?.is_in_turn();
        if is_in_turn && task.order.command.is_none() {
            return Ok(());
        }
        let new_turn = if is_in_turn { None } else { Some(Audience::Person.turn_started()) };
        let mut events = Vec::new();
        match start {
            Ok(Start::Message(message)) => {
                events.extend(message.into_events(Audience::Person));
                events.extend(new_turn);
            }
            Ok(Start::Again) => events.extend(new_turn),
            Ok(Start::Commanded(_)) if is_in_turn => {}
            Ok(Start::Commanded(said)) => events.push(ended_without_turn(&task, Outcome::Done, said)),
            Err(error) => {
                let outcome = Outcome::Failed(format!("{error:#}"));
                match new_turn {
                    Some(started) => events.extend([started, Event::TurnEnded { outcome }]),
                    None => events.push(ended_without_turn(&task, outcome, String::new())),
                }
            }
        }
        let mut writes = vec![task_began(&self.core, agent, &task)?];
        writes.extend(events.into_iter().map(|event| Write::Event(agent, event)));
        if task.order.source.is_persons() {
            writes.push(self.agents.limits.fresh_allowance(agent)?);
        }
        self.core.commit(writes)
    }

    /// Stores how a task went, once its turn has ended.
    pub(super) async fn end_task(self: Arc<Self>, agent: SessionId, task: Task) -> Result<()> {
        let task::Beginning { at: began_at, spent_before } = task.began.context("a task has ended that never began")?;
        let outcome = task.turn.clone().context("a task has ended that had no turn")?.outcome;
        let files = self.checkouts.changed_files(agent, began_at).await;
        let files = files.or_warn(format_args!("the files of {} are unknown", task.id)).unwrap_or_default();
        if !self.core.has_agent(agent) {
            return Ok(());
        }
        let total = cost_so_far(&self.core, agent)?;
        let cost = total.is_whole.then_some(total.dollars - spent_before);
        let ended = task::Event::Ended { task: task.id, outcome, answer: task.result.clone(), files, cost };
        let mut writes = vec![task_event(agent, ended)];
        if let Some(name) = rate_limited_agent(&self.core.kind(agent)?, &task) {
            self.models.pauses.begin(name, None, task.attempts);
            writes.push(task_event(agent, task::Event::Refiled { task: task.id }));
        }
        self.core.commit(writes)
    }

    async fn prepare(&self, agent: SessionId, task: &Task) -> Result<Start> {
        let kind = self.core.kind(agent)?;
        let had_last_turn = task.turn.is_some() && self.core.read(agent, |ledger| task.turn == ledger.last_turn)?;
        if task.is_delivered && had_last_turn {
            self.sessions.check_ready(agent).await?;
            return Ok(Start::Again);
        }
        let mut text = task.order.text.to_string();
        if task.order.source.is_persons() && kind != AgentKind::Workflow {
            let preparing = async {
                match Typed::parse(&text) {
                    Typed::Slash { name: "skill", argument } => self.sessions.prepare_skill(agent, argument).await,
                    _ => self.sessions.prepare_message(agent, text.clone()).await,
                }
            };
            return Ok(Start::Message(narrowing::with(task.order.is_narrowed, preparing).await?));
        }
        // An outside agent would take a value that starts with a slash for a command.
        if text.starts_with('/') && kind.is_outside() {
            text.insert_str(0, "Task: ");
        }
        if let Some(command) = &task.order.command {
            let commands = self.commands.upgrade().context("the server is stopping")?;
            match Typed::parse(command) {
                Typed::Slash { name: "skill", argument } => {
                    let mut message = self.sessions.prepare_skill(agent, argument).await?;
                    message.text = format!("{}\n\n{text}", message.text).trim_end().into();
                    return Ok(Start::Message(message));
                }
                Typed::Slash { name, argument } if commands.has_command(name, &kind) => {
                    let said = commands.run_command(agent, name, argument).await?;
                    if text.is_empty() {
                        return Ok(Start::Commanded(said));
                    }
                }
                _ if kind.is_outside() => text = format!("{command} {text}").trim_end().into(),
                _ => bail!("this agent has no command {command}"),
            }
        }
        self.sessions.check_ready(agent).await?;
        Ok(Start::Message(Message::plain(text)))
    }
}
