//! Rows that cannot be read: what stands in for them, and finding them all. Such a row is never deleted unasked.

use anyhow::Result;
use rusqlite::types::ValueRef;
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use ws_log::EventId;
use ws_log::ScheduleId;
use ws_log::SessionId;
use ws_log::TerminalId;
use ws_log::event::Event;
use ws_log::event::Purpose;
use ws_log::event::Reach;
use ws_log::event::Record;

use super::{Arrangement, Schedule, Store, TerminalRow};

const EVENTS_PER_PAGE: i64 = 500;

pub enum Damage {
    Event { id: EventId, agent: SessionId, session: SessionId },
    Terminal { id: TerminalId, session: SessionId },
    Arrangement(SessionId),
    Schedule(ScheduleId),
}

/// `None` for anything but the JSON of a `T`.
pub(super) fn parse<T: DeserializeOwned>(body: ValueRef) -> Option<T> {
    serde_json::from_str(str::from_utf8(body.as_bytes().ok()?).ok()?).ok()
}

/// What every reader gets in place of an event that cannot be read.
pub(super) fn damaged_event(id: EventId) -> Event {
    Event::Notice { text: format!("Event {id} is damaged in the store, and is left out") }
}

pub(super) fn is_damaged(record: &Record) -> bool {
    matches!(record.event, Event::Notice { .. }) && record.event == damaged_event(record.id)
}

/// From the columns `id, session, closed, body`. A body that names another terminal or session is damaged too.
pub(super) fn whole_terminal(row: &Row) -> Result<Option<TerminalRow>> {
    let id = TerminalId(row.get(0)?);
    let session = SessionId(row.get(1)?);
    Ok(parse::<TerminalRow>(row.get_ref(3)?).filter(|body| body.id == id && body.session == session))
}

impl Store {
    /// A damaged terminal's row, from the event that opened it. Its name and how it ended are lost.
    pub(super) fn rebuild_terminal(&self, id: TerminalId, session: SessionId, closed: bool) -> Result<TerminalRow> {
        let mut row = TerminalRow {
            id,
            session,
            agent: None,
            command: "(damaged record)".into(),
            name: None,
            purpose: Purpose::Program,
            reach: Reach::Host,
            is_view_only: false,
            is_popup: false,
            started_at: 0,
            ended_at: None,
            exit: None,
            closed,
        };
        let selection = "session IN (SELECT id FROM session WHERE root = ?) AND CAST(body AS TEXT) GLOB ?";
        let pattern = format!(r#"{{"type":"terminal_opened","terminal":"{id}"*"#);
        if let Some(record) = self.events(selection, params![session.0, pattern])?.pop()
            && let Event::TerminalOpened { command, purpose, reach, .. } = record.event
        {
            let is_agents = matches!(purpose, Purpose::Tool(_) | Purpose::Agent | Purpose::Check | Purpose::Script);
            let agent = is_agents.then_some(record.session);
            row = TerminalRow { agent, command, purpose, reach, started_at: record.at, ..row };
        }
        row.ended_at = closed.then_some(row.started_at);
        Ok(row)
    }

    /// The damaged terminals, layouts and schedules.
    pub fn damaged_rows(&self) -> Result<Vec<Damage>> {
        let mut found = Vec::new();
        self.for_each_row("SELECT id, session, closed, body FROM terminal", |row| {
            if whole_terminal(row)?.is_none() {
                found.push(Damage::Terminal { id: TerminalId(row.get(0)?), session: SessionId(row.get(1)?) });
            }
            Ok(())
        })?;
        self.for_each_row("SELECT id, desk FROM session WHERE desk IS NOT NULL", |row| {
            if parse::<Arrangement>(row.get_ref(1)?).is_none() {
                found.push(Damage::Arrangement(SessionId(row.get(0)?)));
            }
            Ok(())
        })?;
        self.for_each_row("SELECT id, body FROM schedule", |row| {
            if parse::<Schedule>(row.get_ref(1)?).is_none() {
                found.push(Damage::Schedule(ScheduleId(row.get(0)?)));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Reads one page, so that the server's thread is never held for long. Gives where to go on, until the log ends.
    pub fn find_damaged_events(&self, after: EventId, found: &mut Vec<Damage>) -> Result<Option<EventId>> {
        let page = format!(
            "SELECT event.id, session, root, body FROM event JOIN session ON session.id = session
             WHERE event.id > {} ORDER BY event.id LIMIT {EVENTS_PER_PAGE}",
            after.0
        );
        let mut last = None;
        self.for_each_row(&page, |row| {
            let id = EventId(row.get(0)?);
            if parse::<Event>(row.get_ref(3)?).is_none() {
                found.push(Damage::Event { id, agent: SessionId(row.get(1)?), session: SessionId(row.get(2)?) });
            }
            last = Some(id);
            Ok(())
        })?;
        Ok(last)
    }

    fn for_each_row(&self, sql: &str, visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.db.prepare(sql)?.query_and_then([], visit)?.collect()
    }
}
