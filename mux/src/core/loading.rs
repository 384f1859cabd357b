//! Bringing sessions into memory, and letting them go.
//!
//! The server starts with the sessions that are not archived. Any look-up of an archived one loads it, so no other code has
//! to know the difference.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ws_api::layout::Pane;
use ws_log::SessionId;
use ws_log::place::Place;

use super::session::RECENT_TERMINALS;
use super::{Agent, Core};
use crate::store::{Archived, Store, StoredSession, TerminalRow};

/// Folding more events than this would hold up the server.
const MAX_EVENTS_LOADED_AT_ONCE: u32 = 1000;

/// All that memory holds of a session.
struct Loaded {
    /// The main agent comes first.
    agents: Vec<StoredSession>,
    /// Its latest terminals, and those that have a pane.
    terminals: Vec<TerminalRow>,
}

fn read_session(store: &Store, session: SessionId) -> Result<Loaded> {
    let agents = store.agents_of(session)?;
    let mut terminals = store.terminals(session, RECENT_TERMINALS)?;
    for layout in agents.iter().take(1).flat_map(|main| main.arrangement.layouts.all()) {
        for pane in layout.root.panes() {
            if let Pane::Terminal(id) = pane {
                terminals.extend(store.terminal(id)?);
            }
        }
    }
    Ok(Loaded { agents, terminals })
}

impl Core {
    pub fn load(&self) -> Result<()> {
        let store = self.store();
        for session in store.unarchived_sessions()? {
            self.insert(read_session(&store, session)?)?;
        }
        let mut data = self.data.lock();
        data.last_ids.session = store.last_id("session")?;
        data.last_ids.terminal = store.last_id("terminal")?;
        for row in store.open_terminals()? {
            data.put_terminal(row)?;
        }
        drop(data);
        drop(store);
        self.load_schedules()
    }

    /// Loads the session of `agent` if that is archived.
    pub(super) fn load_archived(&self, agent: SessionId) -> Result<()> {
        // The store stays locked until the session is in memory, so nothing is committed in between.
        let store = self.store();
        match store.archived_session_of(agent)? {
            Some(session) if !self.is_loaded(session) => self.insert_archived(session, read_session(&store, session)?),
            _ => Ok(()),
        }
    }

    /// Loads a long archived session on another thread, so that the look-up which follows holds up nobody.
    pub async fn load_ahead(&self, agent: SessionId) -> Result<()> {
        if self.is_loaded(agent) {
            return Ok(());
        }
        let Some(session) = self.store().archived_session_of(agent)? else { return Ok(()) };
        if !self.store().has_more_events_than(session, MAX_EVENTS_LOADED_AT_ONCE)? {
            return Ok(());
        }
        let version = self.version_of(session);
        let loaded = self.reader.read(move |store| read_session(store, session)).await?;
        let store = self.store();
        if !self.is_loaded(session) && self.version_of(session) == version {
            // The reader could not save what it folded.
            for stored in &loaded.agents {
                store.checkpoint(stored.id, &stored.ledger);
            }
            self.insert_archived(session, loaded)?;
        }
        Ok(())
    }

    pub fn is_loaded(&self, agent: SessionId) -> bool {
        self.data.lock().agents.contains_key(&agent)
    }

    fn insert_archived(&self, session: SessionId, loaded: Loaded) -> Result<()> {
        self.insert(loaded)?;
        self.data.lock().archived.insert(session);
        // This wakes whoever lets sessions go again.
        self.notify();
        Ok(())
    }

    fn insert(&self, loaded: Loaded) -> Result<()> {
        let mut main_place = None;
        let mut data = self.data.lock();
        for StoredSession { id, root, arrangement, heard, mut ledger } in loaded.agents {
            // Its first event is damaged.
            if ledger.place == Place::default() {
                ledger.place = main_place.clone().unwrap_or_else(|| self.likely_place(root));
            }
            main_place.get_or_insert_with(|| ledger.place.clone());
            data.add_agent(Agent::new(id, root, ledger, heard));
            if id == root {
                let session = data.session_mut(root)?;
                session.arrangement = arrangement;
                session.terminals = loaded.terminals.iter().map(|row| (row.id, row.clone().into())).collect();
            }
        }
        Ok(())
    }

    /// Where `ws` was run to start a session.
    fn likely_place(&self, root: SessionId) -> Place {
        let env = self.environments.load(root).unwrap_or_default();
        let home = env.get("HOME").map(Path::new);
        for folder in [env.get("PWD").map(Path::new), home].into_iter().flatten() {
            if let Ok(place) = ws_agent::files::paths::find_place(folder, home) {
                return place;
            }
        }
        Place { cwd: "/".into(), ..Place::default() }
    }

    /// Stores what lists need of sessions that are at rest, and takes them out of memory. Clients see no change.
    pub fn archive(&self, sessions: &[Archived]) -> Result<()> {
        self.store().archive(sessions)?;
        for archived in sessions {
            self.unload(archived.summary.id);
        }
        Ok(())
    }

    /// Lets go of the archived sessions that nothing has looked up since the last call. Gives how many stay.
    pub fn unload_unused(&self) -> usize {
        let (loaded, used) = {
            let mut data = self.data.lock();
            (data.archived.clone(), std::mem::take(&mut data.looked_up))
        };
        for session in loaded.difference(&used).filter(|session| !self.is_held(**session)) {
            self.unload(*session);
        }
        self.data.lock().archived.len()
    }

    /// Whether some task holds one of a session's agents, or waits on its ledger.
    pub fn is_held(&self, session: SessionId) -> bool {
        let data = self.data.lock();
        let members = data.sessions.get(&session).into_iter().flat_map(|session| &session.agents);
        members.filter_map(|id| data.agents.get(id)).any(|agent| Arc::strong_count(agent) > 1 || agent.is_watched())
    }

    fn unload(&self, session: SessionId) {
        self.data.lock().unload(session);
        self.masks.forget(session);
    }
}
