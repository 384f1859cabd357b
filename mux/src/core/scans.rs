//! Questions about many sessions.
//!
//! Those in the first block look only at what is at work. Those in the second look at every session there has ever been,
//! and no other code does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use ws_log::event::Millis;
use ws_log::task::Task;
use ws_log::{SessionId, TerminalId};

use super::{Agent, Core, not_found};
use crate::store::TerminalRow;

#[derive(Clone)]
pub struct AgentTask {
    pub agent: SessionId,
    pub task: Task,
}

/// What sorts and filters a list of sessions.
pub struct SessionSummary {
    pub id: SessionId,
    /// The checkout that the person knows, or the session's own folder where it has no project.
    pub folder: PathBuf,
    pub has_project: bool,
    pub updated_at: Millis,
}

/// Gives them in the order of the queue.
fn tasks_of(agents: &[Arc<Agent>], is_wanted: impl Fn(&Task) -> bool) -> Vec<AgentTask> {
    let mut found = Vec::new();
    for agent in agents {
        for task in agent.ledger().tasks.iter().filter(|task| is_wanted(task)) {
            found.push(AgentTask { agent: agent.id, task: task.clone() });
        }
    }
    found.sort_by_key(|found| found.task.place);
    found
}

impl Core {
    /// The agents that have an open turn, task or request, a worktree in the making, or a running interface.
    pub fn active_agents(&self) -> Vec<Arc<Agent>> {
        let data = self.data.lock();
        data.active_agents.iter().filter_map(|id| data.agents.get(id).cloned()).collect()
    }

    pub fn open_terminals(&self) -> Vec<TerminalRow> {
        let data = self.data.lock();
        let entries = data.open_terminals.iter().filter_map(|(id, root)| data.sessions.get(root)?.terminals.get(id));
        entries.map(|entry| entry.row.clone()).collect()
    }

    pub fn has_open_terminals(&self) -> bool {
        !self.data.lock().open_terminals.is_empty()
    }

    /// The sessions that have an active agent or an open terminal.
    pub fn active_sessions(&self) -> BTreeSet<SessionId> {
        let mut sessions: BTreeSet<_> = self.active_agents().iter().map(|agent| agent.root).collect();
        sessions.extend(self.data.lock().open_terminals.values());
        sessions
    }

    /// Of the tasks that are queued or being worked on, those that are wanted, in the order of the queue.
    pub fn open_tasks(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<AgentTask> {
        tasks_of(&self.active_agents(), |task| !task.state.is_over() && is_wanted(task))
    }

    pub fn has_open_tasks(&self) -> bool {
        self.active_agents().iter().any(|agent| agent.ledger().open_tasks().next().is_some())
    }

    pub fn latest_sessions(&self, count: usize) -> Vec<SessionId> {
        self.data.lock().sessions.keys().rev().take(count).copied().collect()
    }

    pub(super) fn has_store_error(&self) -> bool {
        self.active_sessions().into_iter().any(|id| self.session(id).is_ok_and(|it| it.store_error.is_some()))
    }
}

impl Core {
    /// Oldest first.
    pub fn all_session_ids(&self) -> Vec<SessionId> {
        self.data.lock().sessions.keys().copied().collect()
    }

    /// Oldest first.
    pub fn all_session_summaries(&self) -> Vec<SessionSummary> {
        let summarise = |id| {
            self.read(id, |ledger| SessionSummary {
                id,
                folder: ledger.place.home_project().unwrap_or(&ledger.place.cwd).into(),
                has_project: ledger.place.home_project().is_some(),
                updated_at: ledger.updated_at,
            })
        };
        self.all_session_ids().into_iter().filter_map(|id| summarise(id).ok()).collect()
    }

    /// The session that changed last, of all or of those whose project holds `folder`.
    pub fn last_changed_session(&self, folder: Option<&Path>) -> Option<SessionId> {
        let mut sessions = self.all_session_summaries();
        if let Some(folder) = folder {
            let folder = folder.canonicalize().unwrap_or(folder.into());
            sessions.retain(|it| if it.has_project { folder.starts_with(&it.folder) } else { folder == it.folder });
        }
        sessions.iter().max_by_key(|session| (session.updated_at, session.id)).map(|session| session.id)
    }

    fn all_agents(&self) -> Vec<Arc<Agent>> {
        self.data.lock().agents.values().cloned().collect()
    }

    /// Open and finished tasks alike, in the order of the queue.
    pub fn all_tasks(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<AgentTask> {
        tasks_of(&self.all_agents(), is_wanted)
    }

    /// The sessions that work in a checkout, or in a worktree that came from it.
    pub fn all_sessions_using(&self, checkout: &Path) -> Vec<SessionId> {
        let uses_it = |agent: &&Arc<Agent>| {
            let place = &agent.ledger().place;
            place.project.as_deref() == Some(checkout)
                || place.worktree.as_ref().is_some_and(|it| it.origin == checkout)
        };
        self.all_agents().iter().filter(uses_it).map(|agent| agent.root).collect()
    }

    /// The terminals that run, have a pane, or have output that an agent has yet to read.
    pub fn all_needed_terminals(&self) -> BTreeSet<TerminalId> {
        let mut needed = BTreeSet::new();
        for session in self.data.lock().sessions.values() {
            needed.extend(session.open_terminals().map(|row| row.id));
            needed.extend(session.terminals.keys().filter(|id| session.has_pane(**id)));
        }
        for agent in self.all_agents() {
            let ledger = agent.ledger();
            needed.extend(ledger.terminals.keys());
            needed.extend(ledger.calls().running().filter_map(|open| open.terminal));
            needed.extend(ledger.turn.as_ref().and_then(|turn| turn.check));
        }
        needed
    }

    /// Finds an agent by its id, or a session by its name. Only a name takes a scan.
    pub fn find(&self, name: &str) -> Result<SessionId> {
        if let Ok(id) = name.parse()
            && self.has_agent(id)
        {
            return Ok(id);
        }
        let mut named = self.all_session_ids();
        named.retain(|id| self.ledger_is(*id, |ledger| ledger.name == name));
        match named[..] {
            [] => bail!(not_found(format!("no session is called {name:?}; `ws ls` lists them"))),
            [only] => Ok(only),
            _ => {
                let ids: Vec<_> = named.iter().map(ToString::to_string).collect();
                bail!("several sessions are called {name:?}; use an id: {}", ids.join(", "))
            }
        }
    }

    pub fn find_root(&self, name: &str) -> Result<SessionId> {
        self.root_of(self.find(name)?)
    }
}
