//! Questions about many sessions.
//!
//! Those in the first block look only at what is at work. Those in the second join the sessions in memory with the
//! archive's indexes, so none of them loads a session or grows with their number.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use ws_api::Order;
use ws_api::project::KnownProject;
use ws_log::task::Task;
use ws_log::{SessionId, TerminalId};
use ws_sys::paths::Canonical;

use super::{Agent, Core, not_found};
use crate::store::{Needs, Selection, SessionSummary, TerminalRow};

const MAX_NAMED_IDS: usize = 20;

#[derive(Clone)]
pub struct AgentTask {
    pub agent: SessionId,
    pub task: Task,
}

/// Gives them in the order of the queue.
pub fn tasks_of(agents: &[Arc<Agent>], is_wanted: impl Fn(&Task) -> bool) -> Vec<AgentTask> {
    let mut found = Vec::new();
    for agent in agents {
        for task in agent.ledger().tasks.iter().filter(|task| is_wanted(task)) {
            found.push(AgentTask { agent: agent.id, task: task.clone() });
        }
    }
    found.sort_by_key(|found| found.task.place);
    found
}

fn select(mut summaries: Vec<SessionSummary>, selection: Selection) -> Vec<SessionSummary> {
    let Selection { folder, order, after, limit } = selection;
    summaries.retain(|summary| folder.is_none_or(|folder| summary.folder == folder));
    match order {
        Order::OldestFirst => {
            summaries.retain(|summary| after.is_none_or(|after| summary.id > after.id));
            summaries.sort_by_key(|summary| summary.id);
        }
        Order::NewestFirst => {
            summaries.retain(|summary| after.is_none_or(|after| summary.position() < after));
            summaries.sort_by_key(|summary| Reverse(summary.position()));
        }
    }
    summaries.truncate(limit);
    summaries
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
    /// The sessions that are not archived, oldest first. All of them are in memory.
    pub fn current_sessions(&self) -> Vec<SessionId> {
        let data = self.data.lock();
        data.sessions.keys().filter(|id| !data.archived.contains(id)).copied().collect()
    }

    pub fn summary(&self, id: SessionId) -> Result<SessionSummary> {
        self.read(id, |ledger| SessionSummary {
            id,
            folder: ledger.place.home_project().unwrap_or(&ledger.place.cwd).into(),
            has_project: ledger.place.home_project().is_some(),
            updated_at: ledger.updated_at,
        })
    }

    /// The sessions that are not archived, the one that changed last first.
    pub fn current_summaries(&self) -> Vec<SessionSummary> {
        let mut summaries: Vec<_> =
            self.current_sessions().into_iter().filter_map(|id| self.summary(id).ok()).collect();
        summaries.sort_by_key(|summary| Reverse(summary.position()));
        summaries
    }

    pub fn select_sessions(&self, selection: Selection) -> Result<Vec<SessionSummary>> {
        let mut candidates = self.current_summaries();
        candidates.extend(self.store().archived_summaries(selection)?);
        Ok(select(candidates, selection))
    }

    /// The same, among the sessions in which an agent is in the middle of a turn.
    pub fn select_in_turn(&self, selection: Selection) -> Vec<SessionSummary> {
        let sessions: BTreeSet<_> =
            self.active_agents().iter().filter(|it| it.is_in_turn()).map(|it| it.root).collect();
        select(sessions.into_iter().filter_map(|id| self.summary(id).ok()).collect(), selection)
    }

    /// The session that changed last, of all or of those in the nearest project that holds `folder`.
    pub fn last_changed_session(&self, folder: Option<&Path>) -> Result<Option<SessionId>> {
        let latest_in = |folder: Option<&Path>| {
            let selection = Selection { folder, order: Order::NewestFirst, after: None, limit: 1 };
            anyhow::Ok(self.select_sessions(selection)?.pop())
        };
        let Some(folder) = folder else { return Ok(latest_in(None)?.map(|latest| latest.id)) };
        let folder = folder.canonical().unwrap_or(folder.into());
        for top in folder.ancestors() {
            if let Some(latest) = latest_in(Some(top))?
                && (latest.has_project || top == folder)
            {
                return Ok(Some(latest.id));
            }
            // A repository within another is a project of its own.
            if top.join(".git").exists() {
                break;
            }
        }
        Ok(None)
    }

    /// The projects that have sessions, the latest first.
    pub async fn projects(&self) -> Result<Vec<KnownProject>> {
        let archived = self.reader.read(|store| store.archived_projects()).await?;
        let mut projects: BTreeMap<PathBuf, _> = archived.into_iter().map(|it| (it.folder.clone(), it)).collect();
        for SessionSummary { folder, updated_at, .. } in self.current_summaries() {
            let known = projects.entry(folder.clone()).or_insert(KnownProject { folder, sessions: 0, updated_at });
            known.sessions += 1;
            known.updated_at = known.updated_at.max(updated_at);
        }
        let mut projects = Vec::from_iter(projects.into_values());
        projects.sort_by_key(|project| Reverse(project.updated_at));
        Ok(projects)
    }

    pub fn needs_of(&self, id: SessionId) -> Needs {
        let mut needs = Needs::default();
        let Ok(session) = self.session(id) else { return needs };
        needs.terminals.extend(session.open_terminals().map(|row| row.id));
        needs.terminals.extend(session.terminals.keys().filter(|id| session.has_pane(**id)));
        for agent in self.members(id) {
            let ledger = agent.ledger();
            needs.checkouts.extend(ledger.place.project.clone());
            needs.checkouts.extend(ledger.place.worktree.as_ref().map(|worktree| worktree.origin.clone()));
            needs.terminals.extend(ledger.terminals.keys());
            needs.terminals.extend(ledger.calls().running().filter_map(|open| open.terminal));
            needs.terminals.extend(ledger.turn.as_ref().and_then(|turn| turn.check));
        }
        needs.checkouts.sort();
        needs.checkouts.dedup();
        needs
    }

    /// The sessions that work in a checkout, or in a worktree that came from it.
    pub fn all_sessions_using(&self, checkout: &Path) -> Result<Vec<SessionId>> {
        let mut users = self.store().archived_using(checkout)?;
        for session in self.current_sessions() {
            if self.needs_of(session).checkouts.iter().any(|used| used == checkout) {
                users.push(session);
            }
        }
        Ok(users)
    }

    /// The terminals that run, have a pane, or have output that an agent has yet to read.
    pub async fn all_needed_terminals(&self) -> Result<BTreeSet<TerminalId>> {
        let in_memory = || self.current_sessions().into_iter().flat_map(|id| self.needs_of(id).terminals);
        // A session may go into the archive or come out of it while that is read, so memory counts before and after.
        let mut needed: BTreeSet<_> = in_memory().collect();
        needed.extend(self.reader.read(|store| store.archived_needed_terminals()).await?);
        needed.extend(in_memory());
        Ok(needed)
    }

    /// Finds an agent by its id, or a session by its name, without loading it.
    pub fn find(&self, name: &str) -> Result<SessionId> {
        if let Ok(id) = name.parse()
            && (self.is_loaded(id) || self.store().archived_session_of(id)?.is_some())
        {
            return Ok(id);
        }
        let mut named = self.current_sessions();
        named.retain(|id| self.ledger_is(*id, |ledger| ledger.name == name));
        named.extend(self.store().archived_named(name)?);
        named.sort();
        match named[..] {
            [] => bail!(not_found(format!("no session is called {name:?}; `ws ls` lists them"))),
            [only] => Ok(only),
            _ => {
                let latest = &named[named.len().saturating_sub(MAX_NAMED_IDS)..];
                let ids: Vec<_> = latest.iter().map(ToString::to_string).collect();
                bail!("several sessions are called {name:?}; use an id: {}", ids.join(", "))
            }
        }
    }

    pub fn find_root(&self, name: &str) -> Result<SessionId> {
        self.root_of(self.find(name)?)
    }
}
