//! The record's SQLite file: each path as it was last seen, every change in order, and the snapshots among them.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ws_log::SessionId;
use ws_log::event::Millis;
use ws_log::event::now;
use ws_sys::paths;

use super::authors::Authors;
use super::content::{Content, StampHash};

const FORMAT: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE entry (
        path BLOB PRIMARY KEY,
        content TEXT NOT NULL,
        stamp INTEGER,
        is_copied INTEGER NOT NULL,
        authors TEXT
    ) WITHOUT ROWID;
    CREATE TABLE change (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        path BLOB NOT NULL,
        at INTEGER NOT NULL,
        before TEXT,
        after TEXT,
        authors TEXT NOT NULL,
        earlier_authors TEXT
    );
    CREATE INDEX change_by_path ON change (path, position);
    CREATE TABLE snapshot (name TEXT PRIMARY KEY, session INTEGER NOT NULL, position INTEGER NOT NULL);
    CREATE INDEX snapshot_by_position ON snapshot (position);
    CREATE TABLE fact (name TEXT PRIMARY KEY, value TEXT NOT NULL);
";

/// A place in the order of changes. A snapshot is only that: the place of the last change before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub i64);

/// A path as it was last seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub content: Content,
    /// Without a stamp, the file is read again whenever it is looked at.
    pub stamp: Option<StampHash>,
    /// Its bytes are in a copy of ours, and not in one of git's objects.
    pub is_copied: bool,
    pub authors: Authors,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: OsString,
    pub before: Option<Content>,
    pub after: Option<Content>,
    pub authors: Authors,
    /// These wrote `before`.
    pub earlier_authors: Authors,
}

/// What a transaction has to survive.
#[derive(Clone, Copy)]
pub enum Durability {
    /// It survives a crash, and a power cut only once a later transaction does.
    Crash,
    PowerCut,
}

pub struct Journal {
    db: Connection,
}

impl Position {
    /// Every change lies before this.
    pub const END: Self = Self(i64::MAX);
}

impl Entry {
    pub fn of(content: Content) -> Self {
        Self { content, stamp: None, is_copied: false, authors: Authors::default() }
    }
}

fn to_json(value: Option<&impl Serialize>) -> Result<Option<String>> {
    Ok(value.map(serde_json::to_string).transpose()?)
}

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<Option<T>> {
    Ok(row.get_ref(column)?.as_str_or_null()?.map(serde_json::from_str).transpose()?)
}

/// The bounds between which the paths below `folder` lie. The top of the checkout has the empty path.
fn bounds_below(folder: &OsStr) -> [Vec<u8>; 2] {
    if folder.is_empty() {
        return [Vec::new(), vec![u8::MAX; 2]];
    }
    [b'/', b'/' + 1].map(|next| [paths::as_bytes(folder), &[next]].concat())
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format <= FORMAT, "a newer ws wrote it (format {format}); upgrade ws");
        // Only this process uses it, so it needs no shared memory, which a full disk could not give.
        db.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_size_limit = 4000000")?;
        if format == 0 {
            // It has no log at first, so that the large first scan is written once.
            db.execute_batch(&format!("BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT"))?;
        }
        Ok(Self { db })
    }

    /// Turns on SQLite's write-ahead log, which makes later commits cheap.
    pub fn use_log(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA journal_mode = WAL")?)
    }

    /// Stores all of `work` or none of it.
    pub fn transact<T>(&self, durability: Durability, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let synchronous = match durability {
            Durability::Crash => "NORMAL",
            Durability::PowerCut => "FULL",
        };
        self.db.pragma_update(None, "synchronous", synchronous)?;
        let transaction = self.db.unchecked_transaction()?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn number(&self, sql: &str, values: impl Params) -> Result<Option<i64>> {
        Ok(self.db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?.flatten())
    }

    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let mut query = self.db.prepare_cached("SELECT value FROM fact WHERE name = ?")?;
        match query.query([name])?.next()? {
            Some(row) => from_json(row, 0),
            None => Ok(None),
        }
    }

    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.run("REPLACE INTO fact VALUES (?, ?)", params![name, to_json(Some(value))?])
    }

    fn entries(&self, condition: &str, values: impl Params) -> Result<Vec<(OsString, Entry)>> {
        let sql = format!("SELECT path, content, stamp, is_copied, authors FROM entry WHERE {condition}");
        let read = |row: &Row| {
            let entry = Entry {
                content: serde_json::from_str(row.get_ref(1)?.as_str()?)?,
                stamp: row.get::<_, Option<i64>>(2)?.map(StampHash),
                is_copied: row.get(3)?,
                authors: from_json(row, 4)?.unwrap_or_default(),
            };
            Ok((paths::from_vec(row.get(0)?), entry))
        };
        self.db.prepare_cached(&sql)?.query_and_then(values, read)?.collect()
    }

    pub fn entry(&self, path: &OsStr) -> Result<Option<Entry>> {
        Ok(self.entries("path = ?", [paths::as_bytes(path)])?.pop().map(|(_, entry)| entry))
    }

    pub fn content(&self, path: &OsStr) -> Result<Option<Content>> {
        Ok(self.entry(path)?.map(|entry| entry.content))
    }

    /// Lists the path itself and all below it.
    pub fn entries_from(&self, path: &OsStr) -> Result<Vec<(OsString, Entry)>> {
        let mut entries = self.entries("path > ? AND path < ?", bounds_below(path))?;
        entries.extend(self.entry(path)?.map(|entry| (path.into(), entry)));
        Ok(entries)
    }

    pub fn has_entries_below(&self, folder: &OsStr) -> Result<bool> {
        Ok(self.number("SELECT 1 FROM entry WHERE path > ? AND path < ? LIMIT 1", bounds_below(folder))?.is_some())
    }

    pub fn copied_entries(&self) -> Result<Vec<(OsString, Entry)>> {
        self.entries("is_copied", [])
    }

    pub fn uncaptured_entries(&self) -> Result<Vec<(OsString, Entry)>> {
        self.entries(r#"content GLOB '{"kind":"uncaptured"*'"#, [])
    }

    pub fn set_entry(&self, path: &OsStr, entry: Option<&Entry>) -> Result<()> {
        let Some(entry) = entry else { return self.run("DELETE FROM entry WHERE path = ?", [paths::as_bytes(path)]) };
        let content = to_json(Some(&entry.content))?;
        let authors = if entry.authors == Authors::default() { None } else { to_json(Some(&entry.authors))? };
        let stamp = entry.stamp.map(|stamp| stamp.0);
        self.run(
            "REPLACE INTO entry VALUES (?, ?, ?, ?, ?)",
            params![paths::as_bytes(path), content, stamp, entry.is_copied, authors],
        )
    }

    fn changes(&self, selection: &str, values: impl Params) -> Result<Vec<Change>> {
        let sql = format!("SELECT path, before, after, authors, earlier_authors FROM change WHERE {selection}");
        let read = |row: &Row| {
            Ok(Change {
                path: paths::from_vec(row.get(0)?),
                before: from_json(row, 1)?,
                after: from_json(row, 2)?,
                authors: from_json(row, 3)?.unwrap_or_default(),
                earlier_authors: from_json(row, 4)?.unwrap_or_default(),
            })
        };
        self.db.prepare_cached(&sql)?.query_and_then(values, read)?.collect()
    }

    /// Lists the changes in a range of positions, oldest first.
    pub fn changes_between(&self, after: Position, until: Position) -> Result<Vec<Change>> {
        self.changes("position > ? AND position <= ? ORDER BY position", [after.0, until.0])
    }

    pub fn changes_after(&self, position: Position) -> Result<Vec<Change>> {
        self.changes_between(position, Position::END)
    }

    pub fn changes_since(&self, time: Millis) -> Result<Vec<Change>> {
        self.changes("at >= ? ORDER BY position", [time])
    }

    pub fn last_change(&self, path: &OsStr, after: Position) -> Result<Option<Change>> {
        let selection = "path = ? AND position > ? ORDER BY position DESC LIMIT 1";
        Ok(self.changes(selection, params![paths::as_bytes(path), after.0])?.pop())
    }

    /// Adds a change in the place of the same author's last change of the path, unless a snapshot lies between them.
    pub fn fold_in_change(&self, mut change: Change) -> Result<()> {
        let latest_snapshot = Position(self.number("SELECT max(position) FROM snapshot", [])?.unwrap_or_default());
        if let Some(last) = self.last_change(&change.path, latest_snapshot)?
            && last.authors.is_same_as(&change.authors)
        {
            let delete_last = "DELETE FROM change WHERE position = (SELECT max(position) FROM change WHERE path = ?)";
            self.run(delete_last, [paths::as_bytes(&change.path)])?;
            change.before = last.before;
            change.earlier_authors = last.earlier_authors;
            if change.before == change.after {
                return Ok(());
            }
        }
        self.add_change(change)
    }

    pub fn add_change(&self, change: Change) -> Result<()> {
        self.run(
            "INSERT INTO change (path, at, before, after, authors, earlier_authors) VALUES (?, ?, ?, ?, ?, ?)",
            params![
                paths::as_bytes(&change.path),
                now(),
                to_json(change.before.as_ref())?,
                to_json(change.after.as_ref())?,
                to_json(Some(&change.authors))?,
                to_json(Some(&change.earlier_authors))?
            ],
        )
    }

    pub fn add_snapshot(&self, name: &str, session: SessionId) -> Result<()> {
        let position = self.number("SELECT seq FROM sqlite_sequence WHERE name = 'change'", [])?.unwrap_or_default();
        self.run("INSERT INTO snapshot VALUES (?, ?, ?)", params![name, session.0, position])
    }

    pub fn snapshot(&self, name: &str) -> Result<Option<Position>> {
        Ok(self.number("SELECT position FROM snapshot WHERE name = ?", [name])?.map(Position))
    }

    pub fn first_snapshot_of(&self, session: SessionId) -> Result<Option<Position>> {
        let sql = "SELECT position FROM snapshot WHERE session = ? ORDER BY position LIMIT 1";
        Ok(self.number(sql, [session.0])?.map(Position))
    }

    pub fn first_snapshot_not_of(&self, session: SessionId) -> Result<Option<Position>> {
        Ok(self.number("SELECT min(position) FROM snapshot WHERE session != ?", [session.0])?.map(Position))
    }

    pub fn forget(&self, session: SessionId, until: Position) -> Result<()> {
        self.transact(Durability::PowerCut, || {
            self.run("DELETE FROM snapshot WHERE session = ?", [session.0])?;
            self.run("DELETE FROM change WHERE position <= ?", [until.0])
        })
    }

    /// The ids of all the bytes that an entry or a change stands for.
    pub fn needed_ids(&self) -> Result<HashSet<String>> {
        let mut query = self.db.prepare(
            "SELECT id FROM (SELECT content ->> '$.id' AS id FROM entry
                 UNION ALL SELECT before ->> '$.id' FROM change UNION ALL SELECT after ->> '$.id' FROM change)
             WHERE id IS NOT NULL",
        )?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
