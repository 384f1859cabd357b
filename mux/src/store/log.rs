//! Reading a log in batches whose count and size are both bounded.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};
use ws_log::event::Record;
use ws_log::lineage::Lineage;
use ws_log::{EventId, SessionId};

use super::Store;
use super::damage::{damaged_event, parse};

const BATCH_EVENTS: usize = 300;
/// A batch ends with the event that passes this.
const BATCH_BYTES: usize = 1 << 20;
/// It is later than any event.
pub const END: EventId = EventId(i64::MAX);

/// Which events to read.
#[derive(Clone)]
pub enum Log {
    /// One agent's conversation as it stands, without what was rewound.
    Conversation {
        agent: SessionId,
        lineage: Lineage,
        /// A session's conversation also has those of the agents in its terminals.
        seats: Vec<SessionId>,
    },
    /// All of one agent's events.
    Agent(SessionId),
    /// All events of a session and its sub-agents.
    Session(SessionId),
    Everything,
}

impl Log {
    /// A condition on the table `event`, and the value of its `?1`.
    fn condition(&self) -> (String, i64) {
        match self {
            Self::Conversation { agent, seats, .. } if !seats.is_empty() => {
                let others: String = seats.iter().map(|seat| format!(", {}", seat.0)).collect();
                (format!("session IN (?1{others})"), agent.0)
            }
            Self::Conversation { agent, .. } | Self::Agent(agent) => ("session = ?1".into(), agent.0),
            Self::Session(root) => ("session IN (SELECT id FROM session WHERE root = ?1)".into(), root.0),
            Self::Everything => ("?1".into(), 1),
        }
    }

    /// The runs of ids that it has within `ids`, oldest first.
    fn runs(&self, ids: RangeInclusive<i64>) -> Vec<RangeInclusive<i64>> {
        let Self::Conversation { lineage, .. } = self else { return vec![ids] };
        let within = |run: RangeInclusive<EventId>| run.start().0.max(*ids.start())..=run.end().0.min(*ids.end());
        lineage.path().into_iter().map(within).filter(|run| !run.is_empty()).collect()
    }
}

impl Store {
    /// The next events after `cursor`, oldest first. Only an empty batch means that there are no more.
    pub fn batch_after(&self, log: &Log, cursor: EventId) -> Result<Vec<Record>> {
        self.batch(log, log.runs(cursor.0.saturating_add(1)..=END.0), "ASC")
    }

    /// The events just before `cursor`, newest first.
    pub fn batch_before(&self, log: &Log, cursor: EventId) -> Result<Vec<Record>> {
        let mut runs = log.runs(0..=cursor.0.saturating_sub(1));
        runs.reverse();
        self.batch(log, runs, "DESC")
    }

    fn batch(&self, log: &Log, runs: Vec<RangeInclusive<i64>>, direction: &str) -> Result<Vec<Record>> {
        let (condition, session) = log.condition();
        let mut query = self.db.prepare_cached(&format!(
            "SELECT id, session, at, body FROM event WHERE {condition} AND id BETWEEN ?2 AND ?3
             ORDER BY id {direction} LIMIT {BATCH_EVENTS}"
        ))?;
        let mut records = Vec::new();
        let mut bytes = 0;
        for run in runs {
            let mut rows = query.query(params![session, run.start(), run.end()])?;
            while let Some(row) = rows.next()? {
                let id = EventId(row.get(0)?);
                let body = row.get_ref(3)?;
                bytes += body.as_bytes().map_or(0, <[u8]>::len);
                let event = parse(body).unwrap_or_else(|| damaged_event(id));
                records.push(Record { id, session: SessionId(row.get(1)?), at: row.get(2).unwrap_or_default(), event });
                if records.len() >= BATCH_EVENTS || bytes >= BATCH_BYTES {
                    return Ok(records);
                }
            }
        }
        Ok(records)
    }

    /// Calls `visit` with each event whose id is in `ids`, oldest first.
    pub fn visit(&self, log: &Log, ids: std::ops::Range<EventId>, mut visit: impl FnMut(Record)) -> Result<()> {
        let mut cursor = EventId(ids.start.0 - 1);
        loop {
            let batch = self.batch(log, log.runs(cursor.0 + 1..=ids.end.0 - 1), "ASC")?;
            let Some(last) = batch.last() else { return Ok(()) };
            cursor = last.id;
            batch.into_iter().for_each(&mut visit);
        }
    }

    pub fn event(&self, id: EventId) -> Result<Option<Record>> {
        Ok(self.events("id = ?", [id.0])?.pop())
    }

    /// An agent's first event after `cursor` whose JSON goes on from `{"type":` with `start`.
    pub fn first_after(&self, agent: SessionId, cursor: EventId, start: &str) -> Result<Option<Record>> {
        let selection = "session = ? AND id > ? AND CAST(body AS TEXT) GLOB ? ORDER BY id LIMIT 1";
        Ok(self.events(selection, params![agent.0, cursor.0, format!(r#"{{"type":{start}*"#)])?.pop())
    }

    /// The same, for the last such event before `cursor`.
    pub fn last_before(&self, agent: SessionId, cursor: EventId, start: &str) -> Result<Option<Record>> {
        let selection = "session = ? AND id < ? AND CAST(body AS TEXT) GLOB ? ORDER BY id DESC LIMIT 1";
        Ok(self.events(selection, params![agent.0, cursor.0, format!(r#"{{"type":{start}*"#)])?.pop())
    }

    /// The ids by which outside agents know the conversations that any session has.
    pub fn outside_conversations(&self) -> Result<HashSet<String>> {
        let mut query = self.db.prepare_cached(
            r#"SELECT DISTINCT coalesce(text ->> '$.conversation', text ->> '$.news.located.conversation')
               FROM (SELECT CAST(body AS TEXT) AS text FROM event) WHERE text GLOB '{"type":"outside"*"conversation":"*'
               AND json_valid(text)"#,
        )?;
        let ids = query.query_map([], |row| row.get::<_, Option<String>>(0))?;
        Ok(ids.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// The session that an agent works in.
    pub fn root_of(&self, agent: SessionId) -> Result<Option<SessionId>> {
        let mut query = self.db.prepare_cached("SELECT root FROM session WHERE id = ?")?;
        Ok(query.query_row([agent.0], |row| row.get(0)).optional()?.map(SessionId))
    }
}
