//! Filling memory from the store when the server starts.

use std::path::Path;

use anyhow::Result;
use ws_agent::place::Place;
use ws_log::SessionId;

use super::session::RECENT_TERMINALS;
use super::used_ids::LastIds;
use super::{Agent, Core};
use crate::store::{Arrangement, StoredSession};
use ws_api::layout::Pane;

impl Core {
    pub fn load(&self) -> Result<()> {
        let mut last_ids = LastIds::on_disk(&self.paths.state);
        last_ids.session = last_ids.session.max(self.store().last_id("session")?);
        last_ids.terminal = last_ids.terminal.max(self.store().last_id("terminal")?);
        self.data.lock().last_ids = last_ids;
        let agents = self.store().sessions()?;
        for stored in agents {
            self.load_agent(stored)?;
        }
        let open_terminals = self.store().open_terminals()?;
        for row in open_terminals {
            self.data.lock().put_terminal(row)?;
        }
        self.load_schedules()
    }

    fn load_agent(&self, stored: StoredSession) -> Result<()> {
        let StoredSession { id, root, arrangement, heard, mut ledger } = stored;
        if ledger.place == Place::default() {
            ledger.place = self.likely_place(root);
        }
        self.data.lock().add_agent(Agent::new(id, root, ledger, heard));
        if id == root {
            self.load_terminals(root, arrangement)?;
        }
        Ok(())
    }

    /// Loads a session's latest terminals, and those that have a pane.
    fn load_terminals(&self, session: SessionId, arrangement: Arrangement) -> Result<()> {
        let mut rows = self.store().terminals(session, RECENT_TERMINALS)?;
        for pane in arrangement.layouts.all().iter().flat_map(|layout| layout.root.panes()) {
            if let Pane::Terminal(id) = pane {
                rows.extend(self.store().terminal(id)?);
            }
        }
        let mut data = self.data.lock();
        let session = data.session_mut(session)?;
        session.arrangement = arrangement;
        session.terminals = rows.into_iter().map(|row| (row.id, row.into())).collect();
        Ok(())
    }

    /// For an agent whose first event is damaged: where its session works, or else where `ws` was run to start that.
    fn likely_place(&self, root: SessionId) -> Place {
        if let Ok(place) = self.place(root) {
            return place;
        }
        let env = self.environments.load(root).unwrap_or_default();
        let home = env.get("HOME").map(Path::new);
        for folder in [env.get("PWD").map(Path::new), home].into_iter().flatten() {
            if let Ok(place) = ws_agent::place::find(folder, home) {
                return place;
            }
        }
        Place { cwd: "/".into(), ..Place::default() }
    }
}
