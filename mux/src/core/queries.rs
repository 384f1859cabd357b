//! Questions about one session or one agent. None of them looks at any other session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use ws_agent::library::Library;
use ws_agent::outside::Profile;
use ws_log::access::Grant;
use ws_log::event::AgentKind;
use ws_log::ledger::{Ledger, WorktreeState};
use ws_log::place::Place;
use ws_log::settings::Settings;
use ws_log::task::Source;
use ws_log::{EventId, ScheduleId, SessionId, TerminalId};

use super::data::unknown;
use super::session::Session;
use super::{Agent, Core, TerminalEntry, not_found};
use crate::config::Config;
use crate::store::{Schedule, TerminalRow};
use ws_api::Env;

impl Core {
    pub fn session(&self, id: SessionId) -> Result<Arc<Session>> {
        self.agent(id)?;
        self.loaded_session(id).with_context(|| unknown(id))
    }

    /// Gives `None` for an archived session, and leaves it in the archive.
    pub fn loaded_session(&self, id: SessionId) -> Option<Arc<Session>> {
        self.data.lock().sessions.get(&id).cloned()
    }

    /// It loads an archived session, so the store must not be locked.
    pub fn agent(&self, id: SessionId) -> Result<Arc<Agent>> {
        if let Some(agent) = self.data.lock().look_up(id) {
            return Ok(agent);
        }
        self.load_archived(id)?;
        self.data.lock().look_up(id).with_context(|| unknown(id))
    }

    pub fn has_agent(&self, id: SessionId) -> bool {
        self.agent(id).is_ok()
    }

    pub fn root_of(&self, agent: SessionId) -> Result<SessionId> {
        Ok(self.agent(agent)?.root)
    }

    pub fn session_of(&self, agent: SessionId) -> Result<Arc<Session>> {
        self.session(self.root_of(agent)?)
    }

    /// Takes something out of an agent's ledger. `take` must not commit.
    pub fn read<T>(&self, agent: SessionId, take: impl FnOnce(&Ledger) -> T) -> Result<T> {
        Ok(take(&self.agent(agent)?.ledger()))
    }

    /// Whether the agent exists and `test` holds for its ledger.
    pub fn ledger_is(&self, agent: SessionId, test: impl FnOnce(&Ledger) -> bool) -> bool {
        self.read(agent, test).unwrap_or(false)
    }

    pub fn kind(&self, agent: SessionId) -> Result<AgentKind> {
        self.read(agent, |ledger| ledger.kind.clone())
    }

    pub fn place(&self, agent: SessionId) -> Result<Place> {
        self.read(agent, |ledger| ledger.place.clone())
    }

    pub fn settings(&self, agent: SessionId) -> Result<Settings> {
        self.read(agent, |ledger| ledger.settings.clone())
    }

    /// The top folder of the project or worktree that an agent works in.
    pub fn checkout_of(&self, agent: SessionId) -> Option<PathBuf> {
        self.read(agent, |ledger| ledger.place.project.clone()).ok()?
    }

    pub fn is_seated(&self, agent: SessionId) -> bool {
        self.agent(agent).is_ok_and(|agent| agent.is_seated())
    }

    /// All agents of the session that `agent` belongs to, oldest first. There are none once it is gone.
    pub fn members(&self, agent: SessionId) -> Vec<Arc<Agent>> {
        let Ok(session) = self.session_of(agent) else { return Vec::new() };
        let data = self.data.lock();
        session.agents.iter().filter_map(|id| data.agents.get(id).cloned()).collect()
    }

    /// The first agent of a session to work in a checkout. Its log has that checkout's snapshots.
    pub fn first_agent_in(&self, session: SessionId, checkout: Option<&Path>) -> SessionId {
        let works_there = |agent: &Arc<Agent>| agent.ledger().place.project.as_deref() == checkout;
        self.members(session).into_iter().find(works_there).map_or(session, |agent| agent.id)
    }

    /// The last event of any agent of a session.
    pub fn last_event_of(&self, session: SessionId) -> EventId {
        self.members(session).iter().map(|agent| agent.ledger().last_event).max().unwrap_or_default()
    }

    /// The agent, its parent, and so on.
    pub fn lineage(&self, agent: SessionId) -> impl Iterator<Item = SessionId> {
        std::iter::successors(Some(agent), |id| self.read(*id, |ledger| ledger.parent).ok()?)
    }

    /// The agent and those that it works for, without a workflow.
    pub fn chain_of_command(&self, agent: SessionId) -> impl Iterator<Item = SessionId> {
        self.lineage(agent).filter(|id| self.ledger_is(*id, |ledger| ledger.kind != AgentKind::Workflow))
    }

    /// Whether `agent` is `ancestor` or works for it.
    pub fn descends_from(&self, agent: SessionId, ancestor: SessionId) -> bool {
        self.lineage(agent).any(|id| id == ancestor)
    }

    /// The agent, then all that work for it.
    pub fn family(&self, agent: SessionId) -> Result<Vec<SessionId>> {
        let session = self.session_of(agent)?;
        Ok(session.agents.iter().copied().filter(|member| self.descends_from(*member, agent)).collect())
    }

    /// Waits until the agent has its worktree, if it is getting one.
    pub async fn await_worktree(&self, agent: SessionId) -> Result<()> {
        self.wait_until(|| !self.ledger_is(agent, |ledger| ledger.worktree == WorktreeState::CheckingOut)).await;
        match self.read(agent, |ledger| ledger.worktree.clone())? {
            WorktreeState::Failed(why) => anyhow::bail!("cannot add a worktree: {why}"),
            _ => Ok(()),
        }
    }

    pub fn env(&self, agent: SessionId) -> Result<Arc<Env>> {
        self.environments.load(self.root_of(agent)?)
    }

    pub fn config(&self, agent: SessionId) -> Result<Arc<Config>> {
        self.configs.get(self.place(agent)?.home_project())
    }

    /// What a person has granted any agent of the session holds for all of them.
    pub fn grants(&self, agent: SessionId) -> Vec<Grant> {
        self.members(agent).iter().flat_map(|member| member.ledger().access.granted.clone()).collect()
    }

    /// Adds the grants of an agent's session to the sandbox's settings.
    pub fn with_grants(&self, agent: SessionId, mut config: Arc<Config>) -> Arc<Config> {
        for grant in self.grants(agent) {
            Arc::make_mut(&mut config).sandbox.allow(&grant);
        }
        config
    }

    pub fn config_with_grants(&self, agent: SessionId) -> Result<Arc<Config>> {
        Ok(self.with_grants(agent, self.config(agent)?))
    }

    /// This is `None` for any agent that does not speak ACP.
    pub fn outside_profile(&self, agent: SessionId) -> Result<Option<Profile>> {
        let AgentKind::Acp(name) = self.kind(agent)? else { return Ok(None) };
        self.config(agent)?.outside_agent(&name)
    }

    /// This reads no file of the library yet.
    pub fn library(&self, agent: SessionId) -> Result<Library> {
        let library = self.paths.library(self.place(agent)?, &*self.env(agent)?);
        Ok(Library { manual: self.manual, ..library })
    }

    pub fn terminal(&self, id: TerminalId) -> Result<TerminalRow> {
        if let Some(entry) = self.open_terminal(id) {
            return Ok(entry.row);
        }
        let row = self.store().terminal(id)?;
        row.with_context(|| not_found(format!("no terminal is called {id}; `ws term ls` lists them")))
    }

    /// This is `None` once its keeper has quit.
    pub fn open_terminal(&self, id: TerminalId) -> Option<TerminalEntry> {
        let data = self.data.lock();
        data.sessions.get(data.open_terminals.get(&id)?)?.terminals.get(&id).cloned()
    }

    /// Whether an agent has an open terminal for which `test` holds.
    pub fn has_open_terminal(&self, agent: SessionId, test: impl Fn(&TerminalRow) -> bool) -> bool {
        let Ok(session) = self.session_of(agent) else { return false };
        session.open_terminals().any(|row| row.agent == Some(agent) && test(row))
    }

    pub fn schedules(&self) -> Arc<BTreeMap<ScheduleId, Schedule>> {
        self.data.lock().schedules.clone()
    }

    /// The schedules that an agent has set for itself.
    pub fn wakeups(&self, agent: SessionId) -> Vec<Schedule> {
        let is_own = |schedule: &&Schedule| schedule.source == Source::Agent && schedule.agent() == Some(agent);
        self.schedules().values().filter(is_own).cloned().collect()
    }
}
