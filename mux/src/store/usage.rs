//! Tokens and cost, summed from the log by agent and day.

use anyhow::Result;
use rusqlite::params;
use ws_api::report::UsageRow;
use ws_log::SessionId;

use super::Store;

pub struct UsageBatch {
    /// In the order of their agents, and then of their days.
    pub rows: Vec<UsageRow>,
    /// The first agent that the batch does not cover.
    pub next_agent: Option<SessionId>,
}

impl Store {
    /// Covers at most `agents` agents, starting with `first`.
    pub fn usage(&self, first: SessionId, agents: usize) -> Result<UsageBatch> {
        let mut following =
            self.db.prepare_cached("SELECT id FROM session WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?")?;
        let next_agent = following.query_map(params![first.0, agents as i64], |row| row.get(0))?.next().transpose()?;
        let mut query = self.db.prepare_cached(
            "SELECT coalesce(date(at / 1000, 'unixepoch', 'localtime'), 'unknown'), root, session,
                iif(max(body ->> '$.is_uncounted'), NULL, CAST(sum(body ->> '$.usage.input') AS INTEGER)),
                iif(max(body ->> '$.is_uncounted'), NULL, CAST(sum(body ->> '$.usage.output') AS INTEGER)),
                iif(max(body ->> '$.type' = 'reply' AND body ->> '$.cost' IS NULL), NULL, sum(body ->> '$.cost'))
            FROM (
                SELECT at, session, iif(json_valid(CAST(body AS TEXT)), CAST(body AS TEXT), NULL) AS body FROM event
                WHERE session >= ? AND session < ?
            )
            JOIN session ON session.id = session
            WHERE body ->> '$.type' = 'spent'
                OR body ->> '$.type' = 'reply' AND body ->> '$.stop' NOT IN ('interrupted', 'partial')
            GROUP BY 3, 1 ORDER BY 3, 1",
        )?;
        let read = |row: &rusqlite::Row| {
            Ok(UsageRow {
                day: row.get(0)?,
                session: SessionId(row.get(1)?),
                agent: SessionId(row.get(2)?),
                input_tokens: row.get(3)?,
                output_tokens: row.get(4)?,
                cost_usd: row.get(5)?,
            })
        };
        let rows = query.query_map(params![first.0, next_agent.unwrap_or(i64::MAX)], read)?;
        Ok(UsageBatch { rows: rows.collect::<rusqlite::Result<_>>()?, next_agent: next_agent.map(SessionId) })
    }
}
