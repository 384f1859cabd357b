//! One top-level session: its agents, its terminals and how they are laid out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use ws_log::{SessionId, TerminalId};
use ws_pty::protocol::Status;

use crate::store::{Arrangement, TerminalRow, Write};
use ws_api::layout::{Change, Pane};

/// How many finished terminals a session keeps in view. Older ones are in the store.
pub(super) const RECENT_TERMINALS: u32 = 30;

/// Callers get a snapshot, which later commits leave as it is.
#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub arrangement: Arrangement,
    /// The main agent comes first.
    pub agents: Vec<SessionId>,
    pub terminals: BTreeMap<TerminalId, TerminalEntry>,
    /// Set while the store refuses this session's writes.
    pub store_error: Option<String>,
    /// The mistake in the config that its log has a notice of.
    pub(super) told_mistake: Option<Arc<str>>,
}

#[derive(Clone)]
pub struct TerminalEntry {
    pub row: TerminalRow,
    /// What its keeper last said, which is not stored.
    pub status: Status,
    pub waiting_since: Option<Instant>,
}

impl From<TerminalRow> for TerminalEntry {
    fn from(row: TerminalRow) -> Self {
        Self { row, status: Status::default(), waiting_since: None }
    }
}

impl Session {
    pub(super) fn new(id: SessionId) -> Self {
        Self {
            id,
            arrangement: Arrangement::default(),
            agents: Vec::new(),
            terminals: BTreeMap::new(),
            store_error: None,
            told_mistake: None,
        }
    }

    pub fn open_terminals(&self) -> impl Iterator<Item = &TerminalRow> {
        self.terminals.values().map(|entry| &entry.row).filter(|row| !row.closed)
    }

    /// The write that makes a change to its layout.
    pub fn rearranged(&self, change: Change) -> Write {
        let mut arrangement = self.arrangement.clone();
        arrangement.layouts.apply(change);
        Write::Arrangement(self.id, arrangement)
    }

    pub(super) fn has_pane(&self, terminal: TerminalId) -> bool {
        self.arrangement.layouts.index_of(Pane::Terminal(terminal)).is_some()
    }

    pub(super) fn put_terminal(&mut self, row: TerminalRow) {
        match self.terminals.get_mut(&row.id) {
            Some(entry) => entry.row = row,
            None => {
                self.terminals.insert(row.id, row.into());
            }
        }
    }

    pub(super) fn drop_old_terminals(&mut self) {
        let finished = self.terminals.values().rev().filter(|entry| entry.row.closed).map(|entry| entry.row.id);
        let old: Vec<_> = finished.filter(|id| !self.has_pane(*id)).skip(RECENT_TERMINALS as usize).collect();
        for id in old {
            self.terminals.remove(&id);
        }
    }
}
