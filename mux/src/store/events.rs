//! Reading the log.

use anyhow::Result;
use rusqlite::{Params, params};
use ws_log::EventId;
use ws_log::SessionId;
use ws_log::event::Record;
use ws_log::lineage::Lineage;

use super::damage::{damaged_event, parse};
use super::{Scope, Store};

impl Store {
    pub fn events_after(&self, scope: Scope, cursor: EventId, limit: u32) -> Result<Vec<Record>> {
        let (condition, session) = match scope {
            Scope::Own(session) => ("session = ?", session),
            Scope::WithSubAgents(root) => ("session IN (SELECT id FROM session WHERE root = ?)", root),
        };
        self.events(&format!("{condition} AND id > ? ORDER BY id LIMIT ?"), params![session.0, cursor.0, limit])
    }

    /// Gives the events after `cursor`, less those that a rewind has left behind.
    pub fn path_after(
        &self,
        session: SessionId,
        lineage: &Lineage,
        cursor: EventId,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let mut page = Vec::new();
        for run in lineage.path() {
            let values = params![session.0, run.start().0.max(cursor.0 + 1), run.end().0, (limit - page.len()) as i64];
            page.extend(self.events("session = ? AND id BETWEEN ? AND ? ORDER BY id LIMIT ?", values)?);
        }
        Ok(page)
    }

    /// The type is the first thing in a body, so the others need no parsing.
    pub fn events_of_type(&self, session: SessionId, kind: &str) -> Result<Vec<Record>> {
        self.events(
            "session = ? AND CAST(body AS TEXT) GLOB ? ORDER BY id",
            params![session.0, format!(r#"{{"type":"{kind}"*"#)],
        )
    }

    /// An event that cannot be read comes as a notice that says so.
    pub(super) fn events(&self, selection: &str, values: impl Params) -> Result<Vec<Record>> {
        let mut query =
            self.db.prepare_cached(&format!("SELECT id, session, at, body FROM event WHERE {selection}"))?;
        let record = |row: &rusqlite::Row| {
            let id = EventId(row.get(0)?);
            let event = parse(row.get_ref(3)?).unwrap_or_else(|| damaged_event(id));
            Ok(Record { id, session: SessionId(row.get(1)?), at: row.get(2).unwrap_or_default(), event })
        };
        query.query_and_then(values, record)?.collect()
    }
}
