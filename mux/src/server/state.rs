//! Everything the server knows. It changes only by [`State::commit`], or in ways that a restart may forget.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use ws_agent::event::Event;
use ws_agent::ledger::Ledger;
use ws_agent::library::Library;
use ws_agent::place::Place;
use ws_agent::provider::Pauses;
use ws_agent::{ScheduleId, SessionId, TerminalId};
use ws_pty::protocol::Status;

use super::access::Waiters;
use super::changes::Changes;
use super::masks::Masks;
use super::outside::Attendance;
use super::sandboxes::Sandboxes;
use super::schedules::Schedule;
use super::store::{Desk, Store, TerminalRow, Write};
use super::used_ids::UsedIds;
use super::{Server, dispatcher, environment};
use crate::layout::Pane;
use crate::paths::Paths;
use crate::protocol::Env;

/// Finished terminals that a session keeps in view; older ones are in the store.
const RECENT_TERMINALS: u32 = 30;

pub fn not_found(message: String) -> ws_api::Error {
    ws_api::Error::new(ws_api::ErrorCode::NotFound, message)
}

pub fn busy(message: impl Into<String>) -> ws_api::Error {
    ws_api::Error::new(ws_api::ErrorCode::Busy, message)
}

pub struct State {
    pub store: Store,
    pub paths: Paths,
    server: Weak<Server>,
    changed: watch::Sender<()>,
    /// Top-level sessions.
    pub sessions: BTreeMap<SessionId, Session>,
    /// The main agent of each session, which shares its id, and every sub-agent.
    pub agents: BTreeMap<SessionId, Agent>,
    last_session: i64,
    last_terminal: i64,
    /// The highest id of a schedule that had files at the start.
    pub last_schedule_on_disk: i64,
    pub schedules: BTreeMap<ScheduleId, Schedule>,
    pub pauses: Pauses,
    pub changes: Changes,
    pub sandboxes: Sandboxes,
    pub waiters: Waiters,
    pub masks: Masks,
    pub connections: usize,
    /// Notifications that are on their way.
    pub deliveries: usize,
    pub is_stopping: bool,
    pub is_sandbox_broken: bool,
}

#[derive(Default)]
pub struct Session {
    pub desk: Desk,
    pub agents: Vec<SessionId>,
    pub terminals: BTreeMap<TerminalId, TerminalEntry>,
    /// Goes up with every change to what clients see of it.
    pub version: u64,
    pub store_error: Option<String>,
    /// Each connection that has it before a person's eyes holds a clone.
    pub viewers: Arc<()>,
    /// Requests to models that have not been answered yet.
    pub open_requests: u64,
}

pub struct Agent {
    pub root: SessionId,
    pub ledger: watch::Sender<Ledger>,
    pub turn: Option<AbortHandle>,
    pub draft: Draft,
    /// Not yet in the log.
    pub cut_requests: u64,
    pub outside: Attendance,
    /// What the sandbox has refused its commands since the model last heard of one.
    pub refusals: Vec<String>,
}

/// The reply that is being streamed.
#[derive(Default)]
pub struct Draft {
    /// Goes up when the text starts over.
    pub generation: u64,
    pub thinking: String,
    pub text: String,
    pub status: String,
    /// A rate limit holds the request back.
    pub is_limited: bool,
    /// The provider may charge for it.
    pub is_accepted: bool,
}

impl Agent {
    /// Gives up on the request that is open, if one is, and gives the note of all that were cut.
    pub fn cut(&mut self) -> Option<Event> {
        self.cut_requests += u64::from(std::mem::take(&mut self.draft.is_accepted));
        (self.cut_requests > 0).then_some(Event::Cut { requests: self.cut_requests })
    }
}

impl Draft {
    pub fn clear(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
    }
}

pub struct TerminalEntry {
    pub row: TerminalRow,
    pub status: Status,
    pub waiting_since: Option<Instant>,
}

impl From<TerminalRow> for TerminalEntry {
    fn from(row: TerminalRow) -> Self {
        Self { row, status: Status::default(), waiting_since: None }
    }
}

impl State {
    pub(super) fn new(store: Store, paths: Paths, server: Weak<Server>, changed: watch::Sender<()>) -> Self {
        let (sessions, agents) = Default::default();
        Self {
            store,
            paths,
            server,
            changed,
            sessions,
            agents,
            last_session: 0,
            last_terminal: 0,
            last_schedule_on_disk: 0,
            schedules: BTreeMap::new(),
            pauses: Pauses::default(),
            changes: Changes::default(),
            sandboxes: Sandboxes::default(),
            waiters: Waiters::default(),
            masks: Masks::default(),
            connections: 0,
            deliveries: 0,
            is_stopping: false,
            is_sandbox_broken: false,
        }
    }

    /// Loads the store, finds the keepers again, and takes up the turns that were open.
    pub fn recover(&mut self) -> Result<()> {
        let on_disk = UsedIds::find(&self.paths.state);
        self.last_session = self.store.last_id("session")?.max(on_disk.session);
        self.last_terminal = self.store.last_id("terminal")?.max(on_disk.terminal);
        self.last_schedule_on_disk = on_disk.schedule;
        for mut stored in self.store.sessions()? {
            if stored.ledger.place == Place::default() {
                stored.ledger.place = self.likely_place(stored.root);
            }
            self.add_agent(stored.id, stored.root, stored.ledger, stored.heard);
            if stored.id == stored.root {
                let mut rows = self.store.terminals(stored.id, RECENT_TERMINALS)?;
                for pane in stored.desk.layouts.all().iter().flat_map(|layout| layout.root.panes()) {
                    if let Pane::Terminal(id) = pane {
                        rows.extend(self.store.terminal(id)?);
                    }
                }
                let session = self.sessions.entry(stored.id).or_default();
                session.terminals = rows.into_iter().map(|row| (row.id, row.into())).collect();
                session.desk = stored.desk;
            }
        }
        self.load_schedules()?;
        for row in self.store.open_terminals()? {
            self.follow_terminal(row.session, row.id);
            self.sessions.entry(row.session).or_default().terminals.insert(row.id, row.into());
        }
        self.recover_sandboxes();
        self.recover_requests();
        self.recover_changes();
        self.agents.keys().copied().collect::<Vec<_>>().into_iter().for_each(|agent| {
            self.find_again(agent);
            self.resume(agent);
        });
        Ok(())
    }

    /// For an agent whose first event is damaged: where its session works, or else where `ws` was run to start that.
    fn likely_place(&self, root: SessionId) -> Place {
        if let Ok(ledger) = self.ledger(root) {
            return ledger.place.clone();
        }
        let env = environment::load(&self.paths, root).unwrap_or_default();
        let home = env.get("HOME").map(Path::new);
        let mut folders = env.get("PWD").map(Path::new).into_iter().chain(home);
        let found = folders.find_map(|folder| ws_agent::place::find(folder, home).ok());
        found.unwrap_or(Place { cwd: "/".into(), ..Place::default() })
    }

    fn load_schedules(&mut self) -> Result<()> {
        let stored = self.store.schedules()?.into_iter().map(|schedule| (schedule.id, schedule)).collect();
        let before = std::mem::replace(&mut self.schedules, stored);
        for gone in before.keys().filter(|id| !self.schedules.contains_key(id)) {
            _ = std::fs::remove_file(self.paths.environment(gone));
        }
        let agents: Vec<_> = before.values().chain(self.schedules.values()).filter_map(Schedule::agent).collect();
        agents
            .into_iter()
            .for_each(|agent| _ = self.agent(agent).map(|it| it.root).map(|root| self.session_mut(root).map(drop)));
        Ok(())
    }

    fn add_agent(&mut self, id: SessionId, root: SessionId, ledger: Ledger, heard: u64) {
        self.agents.insert(
            id,
            Agent {
                root,
                ledger: watch::Sender::new(ledger),
                turn: None,
                draft: Draft::default(),
                cut_requests: 0,
                outside: Attendance::new(heard),
                refusals: Vec::new(),
            },
        );
        self.sessions.entry(root).or_default().agents.push(id);
    }

    pub(super) fn server(&self) -> Arc<Server> {
        self.server.upgrade().expect("the server owns its state")
    }

    pub fn new_session_id(&mut self) -> SessionId {
        self.last_session += 1;
        SessionId(self.last_session)
    }

    pub fn next_terminal_id(&self) -> TerminalId {
        TerminalId(self.last_terminal + 1)
    }

    pub fn new_terminal_id(&mut self) -> TerminalId {
        self.last_terminal += 1;
        TerminalId(self.last_terminal)
    }

    /// Stores all of `writes` or none, and only then lets anyone see them.
    pub fn commit(&mut self, mut writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        self.mask_writes(&mut writes).context("cannot take the secrets out")?;
        let records = self.store.commit(&writes).context("cannot write to the store")?;
        if writes.iter().any(dispatcher::is_affected_by) {
            self.server().dispatching.notify_one();
        }
        for write in writes {
            match write {
                Write::Session { id, root } => self.add_agent(id, root, Ledger::default(), 0),
                Write::Heard(id, line) => self.agent_mut(id)?.outside.heard = line,
                Write::Event(..) => {}
                Write::Desk(id, desk) => self.session_mut(id)?.desk = desk,
                Write::Terminal(row) => self.session_mut(row.session)?.put_terminal(row),
                Write::Remove(id) => {
                    self.sessions.remove(&id);
                    self.agents.retain(|_, agent| agent.root != id);
                    self.load_schedules()?;
                }
                Write::Schedule(_) | Write::Unschedule(_) => self.load_schedules()?,
            }
        }
        for record in &records {
            let agent = self.agents.get_mut(&record.session).context("the session is gone")?;
            agent.ledger.send_modify(|ledger| ledger.apply(record));
            match record.event {
                Event::Reply(_) | Event::TurnEnded { .. } => agent.draft.clear(),
                Event::Spent(_) => agent.draft.is_accepted = false,
                Event::Cut { .. } => agent.cut_requests = 0,
                _ => {}
            }
            if matches!(record.event, Event::TurnEnded { .. }) {
                self.store.checkpoint(record.session, &agent.ledger.borrow());
            }
            let (root, has_work) = (agent.root, agent.ledger.borrow().outside.has_work());
            self.session_mut(root)?.store_error = None;
            if has_work {
                self.attend(record.session);
            }
        }
        for record in &records {
            self.follow_changes(record.session, &record.event);
        }
        self.notify();
        Ok(())
    }

    pub fn record(&mut self, agent: SessionId, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.commit(events.into_iter().map(|event| Write::Event(agent, event)).collect())
    }

    pub fn notify(&self) {
        self.changed.send_replace(());
    }

    pub fn session(&self, id: SessionId) -> Result<&Session> {
        self.sessions.get(&id).with_context(|| not_found(format!("no session is called {id}")))
    }

    /// Marks the session as changed.
    pub fn session_mut(&mut self, id: SessionId) -> Result<&mut Session> {
        self.notify();
        let session = self.sessions.get_mut(&id).with_context(|| not_found(format!("no session is called {id}")))?;
        session.version += 1;
        Ok(session)
    }

    pub fn agent(&self, id: SessionId) -> Result<&Agent> {
        self.agents.get(&id).with_context(|| not_found(format!("no session is called {id}")))
    }

    pub fn agent_mut(&mut self, id: SessionId) -> Result<&mut Agent> {
        self.agents.get_mut(&id).with_context(|| not_found(format!("no session is called {id}")))
    }

    pub fn ledger(&self, id: SessionId) -> Result<watch::Ref<'_, Ledger>> {
        Ok(self.agent(id)?.ledger.borrow())
    }

    pub fn env(&self, agent: SessionId) -> Result<Env> {
        environment::load(&self.paths, self.agent(agent)?.root)
    }

    pub fn library(&self, agent: SessionId) -> Result<Library> {
        let library = self.paths.library(self.ledger(agent)?.place.clone(), &self.env(agent)?);
        Ok(Library { manual: self.server().manual, ..library })
    }

    /// An agent by its id, or a session by its name.
    pub fn find(&self, name: &str) -> Result<SessionId> {
        if let Some(id) = name.parse().ok().filter(|id| self.agents.contains_key(id)) {
            return Ok(id);
        }
        let is_called = |id: &&SessionId| self.ledger(**id).is_ok_and(|ledger| ledger.name == name);
        match self.sessions.keys().filter(is_called).collect::<Vec<_>>()[..] {
            [] => bail!(not_found(format!("no session is called {name:?}; `ws ls` lists them"))),
            [only] => Ok(*only),
            ref several => {
                let ids: Vec<_> = several.iter().map(ToString::to_string).collect();
                bail!("several sessions are called {name:?}; use an id: {}", ids.join(", "))
            }
        }
    }

    /// The session that changed last, of all or of those whose project holds `folder`.
    pub fn latest_session(&self, folder: Option<&Path>) -> Option<SessionId> {
        let folder = folder.map(|folder| folder.canonicalize().unwrap_or(folder.into()));
        let updated_at = |id: &SessionId| {
            let ledger = self.ledger(*id).ok()?;
            let holds = |folder: &Path| match ledger.place.home_project() {
                Some(project) => folder.starts_with(project),
                None => folder == ledger.place.cwd,
            };
            folder.as_deref().is_none_or(holds).then_some((ledger.updated_at, *id))
        };
        self.sessions.keys().filter_map(updated_at).max().map(|(_, id)| id)
    }

    pub fn find_root(&self, name: &str) -> Result<SessionId> {
        Ok(self.agent(self.find(name)?)?.root)
    }

    /// Whether `agent` is `ancestor` or works for it.
    pub fn descends_from(&self, agent: SessionId, ancestor: SessionId) -> bool {
        self.lineage(agent).any(|id| id == ancestor)
    }

    /// The agent, its parent, and so on.
    pub fn lineage(&self, agent: SessionId) -> impl Iterator<Item = SessionId> {
        std::iter::successors(Some(agent), |id| self.ledger(*id).ok()?.parent)
    }

    pub fn has_open_tasks(&self) -> bool {
        self.agents.values().any(|agent| agent.ledger.borrow().open_tasks().next().is_some())
    }

    pub fn is_busy(&self) -> bool {
        self.connections + self.deliveries > 0
            || self.schedules.values().any(Schedule::is_pending)
            || self.has_open_tasks()
            || self.changes.is_busy()
            || self.agents.values().any(|agent| agent.turn.is_some() || agent.is_needed_outside())
            || self.sessions.values().any(|session| session.open_terminals().next().is_some())
    }
}

impl Session {
    pub fn is_in_view(&self) -> bool {
        Arc::strong_count(&self.viewers) > 1
    }

    pub fn open_terminals(&self) -> impl Iterator<Item = &TerminalRow> {
        self.terminals.values().map(|entry| &entry.row).filter(|row| !row.closed)
    }

    fn put_terminal(&mut self, row: TerminalRow) {
        self.terminals.entry(row.id).and_modify(|entry| entry.row = row.clone()).or_insert_with(|| row.into());
        let has_no_pane = |id: &TerminalId| self.desk.layouts.index_of(Pane::Terminal(*id)).is_none();
        let finished = self.terminals.values().rev().filter(|entry| entry.row.closed).map(|entry| entry.row.id);
        for old in finished.filter(has_no_pane).skip(RECENT_TERMINALS as usize).collect::<Vec<_>>() {
            self.terminals.remove(&old);
        }
    }
}
