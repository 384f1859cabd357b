//! The sessions, agents and schedules in memory, with the indexes that spare callers a look at all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use ws_log::{ScheduleId, SessionId, TerminalId};

use super::session::Session;
use super::used_ids::LastIds;
use super::versions::Versions;
use super::{Agent, not_found};
use crate::store::{Schedule, TerminalRow};

#[derive(Default)]
pub(super) struct Data {
    pub sessions: BTreeMap<SessionId, Arc<Session>>,
    /// The main agent of each session, which shares its id, and every sub-agent.
    pub agents: BTreeMap<SessionId, Arc<Agent>>,
    pub schedules: Arc<BTreeMap<ScheduleId, Schedule>>,
    pub active_agents: BTreeSet<SessionId>,
    /// The session of each terminal whose keeper has not quit.
    pub open_terminals: BTreeMap<TerminalId, SessionId>,
    /// The sessions in memory that are in the archive too, having only been looked at.
    pub archived: BTreeSet<SessionId>,
    /// Those of them that were looked up lately.
    pub looked_up: BTreeSet<SessionId>,
    pub versions: Versions,
    pub last_ids: LastIds,
}

pub(super) fn unknown(id: SessionId) -> ws_api::Error {
    not_found(format!("no session is called {id}"))
}

impl Data {
    pub fn touch(&mut self, session: SessionId) {
        if self.sessions.contains_key(&session) {
            self.versions.bump(session);
        }
    }

    pub fn look_up(&mut self, id: SessionId) -> Option<Arc<Agent>> {
        let agent = self.agents.get(&id)?;
        if self.archived.contains(&agent.root) {
            self.looked_up.insert(agent.root);
        }
        Some(agent.clone())
    }

    /// This does not mark the session as changed.
    pub fn session_mut(&mut self, id: SessionId) -> Result<&mut Session> {
        self.sessions.get_mut(&id).map(Arc::make_mut).with_context(|| unknown(id))
    }

    /// A main agent brings its session into being.
    pub fn add_agent(&mut self, agent: Agent) {
        let session = self.sessions.entry(agent.root).or_insert_with(|| Session::new(agent.root).into());
        Arc::make_mut(session).agents.push(agent.id);
        self.index(&agent);
        self.agents.insert(agent.id, Arc::new(agent));
    }

    /// Call this after each change of an agent's ledger.
    pub fn index(&mut self, agent: &Agent) {
        if agent.is_active() {
            self.active_agents.insert(agent.id);
        } else {
            self.active_agents.remove(&agent.id);
        }
    }

    pub fn put_terminal(&mut self, row: TerminalRow) -> Result<()> {
        if row.closed {
            self.open_terminals.remove(&row.id);
        } else {
            self.open_terminals.insert(row.id, row.session);
        }
        self.session_mut(row.session)?.put_terminal(row);
        Ok(())
    }

    /// Gives the agents that went with it.
    pub fn remove_session(&mut self, id: SessionId) -> Vec<SessionId> {
        self.touch(id);
        self.unload(id)
    }

    /// The same, but the session has not changed.
    pub fn unload(&mut self, id: SessionId) -> Vec<SessionId> {
        self.archived.remove(&id);
        let Some(session) = self.sessions.remove(&id) else { return Vec::new() };
        for agent in &session.agents {
            self.agents.remove(agent);
            self.active_agents.remove(agent);
        }
        for terminal in session.terminals.keys() {
            self.open_terminals.remove(terminal);
        }
        session.agents.clone()
    }
}
