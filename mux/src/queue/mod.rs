//! Work that waits its turn: tasks, schedules and workflows.
//!
//! A task is a few events in its agent's log, so there is no other list, and a restart loses nothing.

mod attempts;
mod choice;
mod dispatcher;
mod listing;
mod schedules;
mod tasks;
mod workflows;

use std::sync::{Arc, Weak};

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Notify;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event};

pub use self::attempts::rate_limited_agent;
use crate::agents::Agents;
use crate::changes::Changes;
use crate::checkouts::Checkouts;
use crate::core::{Commit, Core};
use crate::models::Models;
use crate::sessions::{Sessions, Views};

/// Whoever knows the `/commands`, which a workflow's step can begin with.
#[async_trait]
pub trait CommandRunner: Send + Sync {
    fn has_command(&self, name: &str, kind: &AgentKind) -> bool;

    /// Gives what the command has to say.
    async fn run_command(&self, agent: SessionId, name: &str, argument: &str) -> Result<String>;
}

pub struct Queue {
    core: Arc<Core>,
    models: Arc<Models>,
    checkouts: Arc<Checkouts>,
    changes: Arc<Changes>,
    agents: Arc<Agents>,
    sessions: Arc<Sessions>,
    views: Views,
    commands: Weak<dyn CommandRunner>,
    /// Wakes the dispatcher.
    changed: Notify,
    /// Steps that start together take turns at this, so that they are queued in the order in which they are written.
    planning_step: tokio::sync::Mutex<()>,
}

fn can_let_a_task_begin_or_end(event: &Event) -> bool {
    matches!(
        event,
        Event::Task(_)
            | Event::TurnEnded { .. }
            | Event::Configured { .. }
            | Event::Asked { .. }
            | Event::AccessAsked(_)
            | Event::WorktreeMade { .. }
            | Event::Paused { .. }
            | Event::AgentStarted { .. }
    )
}

impl Queue {
    pub fn new(sessions: Arc<Sessions>, views: Views, commands: Weak<dyn CommandRunner>) -> Arc<Self> {
        Arc::new(Self {
            core: sessions.core.clone(),
            models: sessions.models.clone(),
            checkouts: sessions.checkouts.clone(),
            changes: sessions.changes.clone(),
            agents: sessions.agents.clone(),
            sessions,
            views,
            commands,
            changed: Notify::new(),
            planning_step: Default::default(),
        })
    }

    pub fn start(self: &Arc<Self>) {
        tokio::spawn(dispatcher::run(self.clone()));
    }

    pub fn on_commit(&self, commit: &Commit) {
        if commit.has_changed_schedules
            || commit.terminals.iter().any(|row| row.ended_at.is_some())
            || commit.records.iter().any(|record| can_let_a_task_begin_or_end(&record.event))
        {
            self.look_again();
        }
    }

    /// Has the dispatcher look for work, after a change that is no commit.
    pub fn look_again(&self) {
        self.changed.notify_one();
    }

    pub fn is_busy(&self) -> bool {
        self.core.schedules().values().any(|schedule| schedule.is_pending()) || self.core.has_open_tasks()
    }
}
