//! SQLite: the append-only event log, and the little that changes in place.

mod archive;
mod damage;
mod events;
mod ledgers;
mod log;
mod reader;
pub mod room;
mod schedule;
mod search;
mod usage;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};
use serde_json::to_string as json;
use ws_log::EventId;
use ws_log::ScheduleId;
use ws_log::SessionId;
use ws_log::TerminalId;
use ws_log::event;
use ws_log::event::Event;
use ws_log::event::Millis;
use ws_log::event::Purpose;
use ws_log::event::Reach;
use ws_log::event::Record;
use ws_log::ledger::Ledger;
use ws_pty::protocol::Exit;

pub use self::archive::{Archived, ListPosition, Needs, Selection, SessionSummary, TaskList};
pub use self::damage::Damage;
use self::damage::parse;
pub use self::log::{END, Log};
pub use self::reader::Reader;
pub use self::schedule::{Schedule, ScheduleTarget, TaskSpec};
pub use self::search::index_words;
use ws_api::layout::Layouts;

/// How long to wait for another connection to let go.
const BUSY_PATIENCE: Duration = Duration::from_secs(2);

/// Each takes the store from one format to the next; the format is how many have run.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE session (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        root INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
        desk TEXT,
        heard INTEGER NOT NULL DEFAULT 0,
        checkpoint TEXT
    );
    CREATE INDEX session_by_root ON session (root);
    CREATE TABLE event (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
        parent INTEGER,
        at INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX event_by_session ON event (session, id);
    CREATE TABLE terminal (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
        closed INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX terminal_by_session ON terminal (session, id);
    CREATE INDEX open_terminal ON terminal (id) WHERE NOT closed;
    CREATE TABLE schedule (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session INTEGER REFERENCES session ON DELETE CASCADE,
        body TEXT NOT NULL
    );
    CREATE VIRTUAL TABLE words USING fts5 (text, content = '', contentless_delete = 1);
    CREATE TABLE searched (up_to INTEGER NOT NULL);
    INSERT INTO searched VALUES (0);
    CREATE TRIGGER forget_words AFTER DELETE ON event BEGIN DELETE FROM words WHERE rowid = old.id; END;
",
    // The tables stay. Format 2 has new events and a new kind of snapshot, which a ws of format 1 would take for damage.
    "",
    archive::MIGRATION,
];

/// How a session is laid out and how far it has been read: state that has no history worth keeping.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arrangement {
    pub layouts: Layouts,
    pub seen: EventId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerminalRow {
    pub id: TerminalId,
    /// The top-level session.
    pub session: SessionId,
    pub agent: Option<SessionId>,
    pub command: String,
    pub name: Option<String>,
    pub purpose: Purpose,
    pub reach: Reach,
    pub is_view_only: bool,
    #[serde(default)]
    pub is_popup: bool,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    pub exit: Option<Exit>,
    /// Its keeper is gone.
    pub closed: bool,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all are events, which are the large ones")]
pub enum Write {
    Session {
        id: SessionId,
        root: SessionId,
    },
    Event(SessionId, Event),
    Terminal(TerminalRow),
    Arrangement(SessionId, Arrangement),
    /// The last of an outside agent's lines that the log has all of.
    Heard(SessionId, u64),
    Remove(SessionId),
    /// The core adds this to the first write for an archived session.
    Unarchive(SessionId),
    Schedule(Box<Schedule>),
    Unschedule(ScheduleId),
    /// Nothing is done on the strength of this commit before another follows, so that one syncs both.
    SyncWithNext,
}

impl Write {
    /// The agent or session that it changes, if that exists already.
    pub fn subject(&self) -> Option<SessionId> {
        match self {
            Self::Session { id, root } => (id != root).then_some(*root),
            Self::Event(id, _) | Self::Arrangement(id, _) | Self::Heard(id, _) | Self::Remove(id) => Some(*id),
            Self::Terminal(row) => Some(row.session),
            Self::Unarchive(_) | Self::Schedule(_) | Self::Unschedule(_) | Self::SyncWithNext => None,
        }
    }

    /// It only tells how something ended. A power cut may take it, until a write that is acted on has been synced.
    fn is_report(&self) -> bool {
        match self {
            Self::Event(_, event) => matches!(event, Event::Reply(_) | Event::ToolFinished { .. }),
            Self::Terminal(row) => row.ended_at.is_some(),
            _ => false,
        }
    }
}

pub struct StoredSession {
    pub id: SessionId,
    pub root: SessionId,
    pub arrangement: Arrangement,
    pub heard: u64,
    pub ledger: Ledger,
}

/// Whether to read one agent's events, or those of its sub-agents too.
#[derive(Clone, Copy)]
pub enum Scope {
    Own(SessionId),
    WithSubAgents(SessionId),
}

pub struct Store {
    db: Connection,
    /// Names this very build. Another may fold differently, so it does not use our checkpoints.
    build: String,
    /// It is `None` in the store that a reader lends.
    reader: Option<Reader>,
}

/// JSON can be written deeper than it can be read, and one such row would keep the whole store from opening.
fn readable(value: &impl Serialize) -> Result<String> {
    /// For the messages and checkpoints that will wrap it.
    const ROOM: usize = 16;
    let text = json(value)?;
    if text.bytes().filter(|byte| b"[{".contains(byte)).nth(100).is_some() {
        let wrapped = ["[".repeat(ROOM), text.clone(), "]".repeat(ROOM)].concat();
        ensure!(serde_json::from_str::<serde_json::Value>(&wrapped).is_ok(), "its data is nested over 110 levels deep");
    }
    Ok(text)
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let mut db = Connection::open(path)?;
        db.busy_timeout(BUSY_PATIENCE)?;
        let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format as usize <= MIGRATIONS.len(), "a newer ws wrote it (format {format}); upgrade ws");
        if format == 0 {
            // So that a removed session's pages can go back to the disk. It has to precede the first write.
            db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -512; PRAGMA secure_delete = ON",
        )?;
        for (version, migration) in (1..).zip(MIGRATIONS).skip(format as usize) {
            let transaction = db.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", version)?;
            transaction.commit()?;
        }
        let program = ws_pty::own_executable()?.metadata()?;
        let build = format!("{} {:?}", program.len(), program.modified()?);
        Ok(Self { db, reader: Some(Reader::new(path.into(), build.clone())), build })
    }

    /// All or nothing. Gives the events as they were stored.
    pub fn commit(&mut self, writes: &[Write]) -> Result<Vec<Record>> {
        let can_wait = writes.iter().all(Write::is_report) || writes.iter().any(|it| matches!(it, Write::SyncWithNext));
        let level = if can_wait { "NORMAL" } else { "FULL" };
        self.db.pragma_update(None, "synchronous", level)?;
        let transaction = self.db.transaction()?;
        let at = event::now();
        let mut records = Vec::new();
        let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| transaction.prepare_cached(sql)?.execute(values);
        for write in writes {
            match write {
                Write::Session { id, root } => {
                    run("INSERT INTO session (id, root) VALUES (?, ?)", params![id.0, root.0])?
                }
                Write::Arrangement(id, arrangement) => {
                    run("UPDATE session SET desk = ? WHERE id = ?", params![json(arrangement)?, id.0])?
                }
                Write::Heard(id, line) => {
                    run("UPDATE session SET heard = ? WHERE id = ?", params![*line as i64, id.0])?
                }
                Write::SyncWithNext => 0,
                Write::Remove(id) => run("DELETE FROM session WHERE id = ?", params![id.0])?,
                Write::Unarchive(id) => archive::unarchive(&transaction, *id)?,
                Write::Unschedule(id) => run("DELETE FROM schedule WHERE id = ?", params![id.0])?,
                // One that was removed while its run was being filed stays removed.
                Write::Schedule(it) => run(
                    "REPLACE INTO schedule SELECT ?1, ?2, ?3 WHERE ?1 IN (SELECT id FROM schedule)
                     OR ?1 > (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'schedule')",
                    params![it.id.0, it.agent().map(|agent| agent.0), readable(it)?],
                )?,
                Write::Terminal(row) => run(
                    "REPLACE INTO terminal VALUES (?, ?, ?, ?)",
                    params![row.id.0, row.session.0, row.closed, json(row)?],
                )?,
                Write::Event(session, event) => run(
                    "INSERT INTO event (session, parent, at, body)
                     VALUES (?1, (SELECT max(id) FROM event WHERE session = ?1 AND id <= ?4), ?2, ?3)",
                    params![
                        session.0,
                        at,
                        readable(event)?,
                        if let Event::Rewound { to, .. } = event { to.0 } else { i64::MAX }
                    ],
                )?,
            };
            if let Write::Event(session, event) = write {
                records.push(Record {
                    id: EventId(transaction.last_insert_rowid()),
                    session: *session,
                    at,
                    event: event.clone(),
                });
            }
        }
        transaction.commit()?;
        Ok(records)
    }

    /// The highest id that `table` has ever had.
    pub fn last_id(&self, table: &str) -> Result<i64> {
        let last = self.db.query_row("SELECT seq FROM sqlite_sequence WHERE name = ?", [table], |row| row.get(0));
        Ok(last.optional()?.unwrap_or_default())
    }

    /// The main agent comes first.
    pub fn agents_of(&self, root: SessionId) -> Result<Vec<StoredSession>> {
        let mut query =
            self.db.prepare_cached("SELECT id, root, heard, desk FROM session WHERE root = ? ORDER BY id")?;
        let read = |row: &rusqlite::Row| {
            Ok(StoredSession {
                id: SessionId(row.get(0)?),
                root: SessionId(row.get(1)?),
                heard: row.get::<_, i64>(2).unwrap_or_default() as u64,
                arrangement: parse(row.get_ref(3)?).unwrap_or_default(),
                ledger: Ledger::default(),
            })
        };
        let mut sessions = query.query_map([root.0], read)?.collect::<rusqlite::Result<Vec<_>>>()?;
        for session in &mut sessions {
            session.ledger = self.load_ledger(session.id, session.root)?;
        }
        Ok(sessions)
    }

    /// Another connection to this store, for slow reads.
    pub fn reader(&self) -> Result<Reader> {
        self.reader.clone().context("a reader has no reader of its own")
    }

    pub fn terminal(&self, id: TerminalId) -> Result<Option<TerminalRow>> {
        Ok(self.terminal_rows("terminal WHERE id = ?", [id.0])?.pop())
    }

    pub fn check(&self) -> Result<()> {
        let verdict: String = self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(verdict == "ok", "it is damaged: {verdict}");
        Ok(())
    }

    /// Those that can be read.
    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        let mut query = self.db.prepare_cached("SELECT body FROM schedule")?;
        let rows = query.query_map([], |row| Ok(parse(row.get_ref(0)?)))?;
        Ok(rows.filter_map(Result::transpose).collect::<rusqlite::Result<_>>()?)
    }

    /// Whether it has a row, readable or not.
    pub fn has_schedule(&self, id: ScheduleId) -> Result<bool> {
        Ok(self.db.prepare_cached("SELECT 1 FROM schedule WHERE id = ?")?.exists([id.0])?)
    }

    pub fn open_terminals(&self) -> Result<Vec<TerminalRow>> {
        self.terminal_rows("terminal WHERE NOT closed", [])
    }

    /// The latest `limit`, oldest first.
    pub fn terminals(&self, session: SessionId, limit: u32) -> Result<Vec<TerminalRow>> {
        let latest = "(SELECT * FROM terminal WHERE session = ? ORDER BY id DESC LIMIT ?) ORDER BY id";
        self.terminal_rows(latest, params![session.0, limit])
    }

    /// Gives a page of the terminals of one session or of all, and the cursor of the next page.
    pub fn terminals_after(
        &self,
        session: Option<SessionId>,
        cursor: TerminalId,
        limit: usize,
    ) -> Result<(Vec<TerminalRow>, Option<TerminalId>)> {
        const MAX_PAGE_BYTES: i64 = 1 << 20;
        let condition = if session.is_some() { "session = ?1" } else { "?1 IS NULL" };
        let sql = format!("SELECT id, octet_length(body) FROM terminal WHERE {condition} AND id > ?2 ORDER BY id");
        let mut query = self.db.prepare_cached(&sql)?;
        let mut sizes = query.query(params![session.map(|id| id.0), cursor.0])?;
        let mut rows = Vec::new();
        let mut bytes = 0;
        while let Some(size) = sizes.next()? {
            if rows.len() >= limit || bytes >= MAX_PAGE_BYTES {
                let next = rows.last().map(|row: &TerminalRow| row.id);
                return Ok((rows, next));
            }
            bytes += size.get::<_, i64>(1)?;
            rows.extend(self.terminal(TerminalId(size.get(0)?))?);
        }
        Ok((rows, None))
    }

    fn terminal_rows(&self, source: &str, values: impl Params) -> Result<Vec<TerminalRow>> {
        let mut query = self.db.prepare_cached(&format!("SELECT id, session, closed, body FROM {source}"))?;
        let read = |row: &rusqlite::Row| match damage::whole_terminal(row)? {
            Some(terminal) => Ok(terminal),
            None => self.rebuild_terminal(TerminalId(row.get(0)?), SessionId(row.get(1)?), row.get(2).unwrap_or(true)),
        };
        query.query_and_then(values, read)?.collect()
    }
}
