//! What is kept of sessions that are at rest and not in memory, so that lists need not load them.
//!
//! All of it is derived from the log. A session's rows here go in the same transaction as its next write, so they are
//! never out of date.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde_json::to_string as json;
use ws_api::Order;
use ws_api::project::KnownProject;
use ws_api::queue::TaskView;
use ws_api::session::SessionView;
use ws_log::event::Millis;
use ws_log::{SessionId, TerminalId};

use super::Store;
use super::damage::parse;

pub(super) const MIGRATION: &str = "
    ALTER TABLE session ADD COLUMN is_archived INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX unarchived_session ON session (id) WHERE id = root AND NOT is_archived;
    CREATE TABLE archive (
        session INTEGER PRIMARY KEY REFERENCES session ON DELETE CASCADE,
        name TEXT NOT NULL,
        folder TEXT NOT NULL,
        has_project INTEGER NOT NULL,
        updated_at INTEGER NOT NULL,
        view TEXT NOT NULL
    );
    CREATE INDEX archive_by_name ON archive (name);
    CREATE INDEX archive_by_time ON archive (updated_at);
    CREATE INDEX archive_by_folder ON archive (folder, updated_at);
    CREATE TABLE archive_need (
        session INTEGER NOT NULL REFERENCES archive ON DELETE CASCADE,
        checkout TEXT,
        terminal INTEGER
    );
    CREATE INDEX archive_need_by_session ON archive_need (session);
    CREATE INDEX archive_need_by_checkout ON archive_need (checkout, session);
    CREATE TABLE archive_task (
        session INTEGER NOT NULL REFERENCES archive ON DELETE CASCADE,
        list TEXT NOT NULL,
        ended_at INTEGER,
        view TEXT NOT NULL
    );
    CREATE INDEX archive_task_by_session ON archive_task (session);
    CREATE INDEX archive_task_by_time ON archive_task (list, ended_at);
";

/// What sorts and filters a list of sessions.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionSummary {
    pub id: SessionId,
    /// The checkout that the person knows, or the session's own folder where it has no project.
    pub folder: PathBuf,
    pub has_project: bool,
    pub updated_at: Millis,
}

/// What a session keeps others from deleting.
#[derive(Default)]
pub struct Needs {
    /// Those that it works in, and those that its worktrees came from.
    pub checkouts: Vec<PathBuf>,
    /// Those that run, have a pane, or have output that an agent has yet to read.
    pub terminals: Vec<TerminalId>,
}

pub struct Archived {
    pub summary: SessionSummary,
    pub needs: Needs,
    pub view: SessionView,
    pub tasks: Vec<TaskView>,
    /// Its rows in the list of what happened while nobody looked.
    pub away: Vec<TaskView>,
}

#[derive(Clone, Copy)]
pub enum TaskList {
    Tasks,
    Away,
}

impl TaskList {
    fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Away => "away",
        }
    }
}

/// A place in a list of sessions, in either order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListPosition {
    pub updated_at: Millis,
    pub id: SessionId,
}

/// A part of a list of sessions.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub folder: Option<&'a Path>,
    pub order: Order,
    pub after: Option<ListPosition>,
    pub limit: usize,
}

impl SessionSummary {
    pub fn position(&self) -> ListPosition {
        ListPosition { updated_at: self.updated_at, id: self.id }
    }
}

pub(super) fn unarchive(db: &Connection, session: SessionId) -> rusqlite::Result<usize> {
    db.prepare_cached("UPDATE session SET is_archived = 0 WHERE id = ?")?.execute([session.0])?;
    db.prepare_cached("DELETE FROM archive WHERE session = ?")?.execute([session.0])
}

fn add(db: &Connection, archived: &Archived) -> Result<()> {
    let Archived { summary, needs, view, tasks, away } = archived;
    let session = summary.id.0;
    db.prepare_cached("UPDATE session SET is_archived = 1 WHERE id = ?")?.execute([session])?;
    let folder = summary.folder.to_string_lossy();
    let values = params![session, view.name, folder, summary.has_project, summary.updated_at, json(view)?];
    db.prepare_cached("INSERT INTO archive VALUES (?, ?, ?, ?, ?, ?)")?.execute(values)?;
    let mut add_need = db.prepare_cached("INSERT INTO archive_need VALUES (?, ?, ?)")?;
    for checkout in &needs.checkouts {
        add_need.execute(params![session, checkout.to_string_lossy(), None::<i64>])?;
    }
    for terminal in &needs.terminals {
        add_need.execute(params![session, None::<&str>, terminal.0])?;
    }
    let mut add_task = db.prepare_cached("INSERT INTO archive_task VALUES (?, ?, ?, ?)")?;
    for (list, rows) in [(TaskList::Tasks, tasks), (TaskList::Away, away)] {
        for task in rows {
            add_task.execute(params![session, list.name(), task.ended_at, json(task)?])?;
        }
    }
    Ok(())
}

impl Store {
    /// It is not synced: after a power cut these sessions are only loaded once more.
    pub fn archive(&mut self, sessions: &[Archived]) -> Result<()> {
        self.db.pragma_update(None, "synchronous", "NORMAL")?;
        let transaction = self.db.transaction()?;
        for archived in sessions {
            add(&transaction, archived)?;
        }
        Ok(transaction.commit()?)
    }

    fn numbers(&self, sql: &str, values: impl Params) -> Result<Vec<i64>> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    pub(super) fn session_ids(&self, sql: &str, values: impl Params) -> Result<Vec<SessionId>> {
        Ok(self.numbers(sql, values)?.into_iter().map(SessionId).collect())
    }

    pub fn unarchived_sessions(&self) -> Result<Vec<SessionId>> {
        let sql =
            "SELECT id FROM session INDEXED BY unarchived_session WHERE id = root AND NOT is_archived ORDER BY id";
        self.session_ids(sql, [])
    }

    pub fn has_archive(&self) -> Result<bool> {
        Ok(self.db.prepare_cached("SELECT 1 FROM archive")?.exists([])?)
    }

    /// The archived session that an agent belongs to, if it belongs to one.
    pub fn archived_session_of(&self, agent: SessionId) -> Result<Option<SessionId>> {
        let sql = "SELECT root FROM session JOIN archive ON archive.session = root WHERE id = ?";
        Ok(self.session_ids(sql, [agent.0])?.pop())
    }

    /// Whether a session and its sub-agents have more events than this.
    pub fn has_more_events_than(&self, session: SessionId, count: u32) -> Result<bool> {
        let sql = "SELECT 1 FROM event WHERE session IN (SELECT id FROM session WHERE root = ?) LIMIT 1 OFFSET ?";
        Ok(self.db.prepare_cached(sql)?.exists(params![session.0, count])?)
    }

    /// Gives `None` also for a view that is damaged, or that another version wrote in another form.
    pub fn archived_view(&self, session: SessionId) -> Result<Option<SessionView>> {
        let mut query = self.db.prepare_cached("SELECT view FROM archive WHERE session = ?")?;
        Ok(query.query_row([session.0], |row| Ok(parse(row.get_ref(0)?))).optional()?.flatten())
    }

    pub fn archived_summaries(&self, selection: Selection) -> Result<Vec<SessionSummary>> {
        let Selection { folder, order, after, limit } = selection;
        let of_folder = if folder.is_some() { "folder = ?1" } else { "?1 IS NULL" };
        let (rest, start) = match order {
            Order::OldestFirst => ("session > ?3 ORDER BY session", ListPosition { updated_at: 0, id: SessionId(0) }),
            Order::NewestFirst => (
                "(updated_at, session) < (?2, ?3) ORDER BY updated_at DESC, session DESC",
                ListPosition { updated_at: Millis::MAX, id: SessionId(i64::MAX) },
            ),
        };
        let after = after.unwrap_or(start);
        let sql = format!(
            "SELECT session, folder, has_project, updated_at FROM archive WHERE {of_folder} AND {rest} LIMIT ?4"
        );
        let read = |row: &rusqlite::Row| {
            Ok(SessionSummary {
                id: SessionId(row.get(0)?),
                folder: row.get::<_, String>(1)?.into(),
                has_project: row.get(2)?,
                updated_at: row.get(3)?,
            })
        };
        let values = params![folder.map(Path::to_string_lossy), after.updated_at, after.id.0, limit as i64];
        Ok(self.db.prepare_cached(&sql)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn archived_projects(&self) -> Result<Vec<KnownProject>> {
        let mut query = self.db.prepare("SELECT folder, count(*), max(updated_at) FROM archive GROUP BY folder")?;
        let read = |row: &rusqlite::Row| {
            Ok(KnownProject { folder: row.get::<_, String>(0)?.into(), sessions: row.get(1)?, updated_at: row.get(2)? })
        };
        Ok(query.query_map([], read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn archived_named(&self, name: &str) -> Result<Vec<SessionId>> {
        self.session_ids("SELECT session FROM archive WHERE name = ?", [name])
    }

    pub fn archived_using(&self, checkout: &Path) -> Result<Vec<SessionId>> {
        self.session_ids("SELECT session FROM archive_need WHERE checkout = ?", [checkout.to_string_lossy()])
    }

    pub fn archived_needed_terminals(&self) -> Result<Vec<TerminalId>> {
        let numbers = self.numbers("SELECT terminal FROM archive_need WHERE checkout IS NULL", [])?;
        Ok(numbers.into_iter().map(TerminalId).collect())
    }

    /// The sessions in which something has ended since anyone looked.
    pub fn archived_unseen(&self) -> Result<Vec<SessionId>> {
        self.session_ids("SELECT DISTINCT session FROM archive_task WHERE list = ?", [TaskList::Away.name()])
    }

    /// The latest first. A row that cannot be read is `None`, so that positions still count.
    pub fn archived_tasks(&self, list: TaskList, skipped: usize, limit: usize) -> Result<Vec<Option<TaskView>>> {
        let sql = "SELECT view FROM archive_task WHERE list = ? ORDER BY ended_at DESC, rowid DESC LIMIT ? OFFSET ?";
        let mut query = self.db.prepare_cached(sql)?;
        let rows =
            query.query_map(params![list.name(), limit as i64, skipped as i64], |row| Ok(parse(row.get_ref(0)?)))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}
