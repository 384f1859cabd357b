//! OpenCode's conversations, which are rows of one SQLite database. That also has its logins, so only rows are copied.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags};
use ws_sys::files::no_follow;

use super::{Conversation, MAX_LISTED, Owner, PRIVATE_FILE};

pub const HOME: &str = "XDG_DATA_HOME";
pub const FOLDER: &str = "opencode";

const DATABASE: &str = "opencode.db";
const JOURNALS: [&str; 2] = ["db-wal", "db-shm"];
/// These say how far a database's form has come, and a new one needs them.
const MIGRATION_TABLES: [&str; 2] = ["migration", "data_migration"];
/// This has the secret by which a conversation is published.
const SHARES: &str = "session_share";
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

pub fn list(folder: &Path, project: &Path) -> Result<Vec<Conversation>> {
    let path = folder.join(DATABASE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.busy_timeout(LOCK_PATIENCE)?;
    let mut query = database.prepare(
        "SELECT id, title, directory, time_updated FROM session WHERE parent_id IS NULL
         AND EXISTS (SELECT 1 FROM message WHERE session_id = session.id) ORDER BY time_updated DESC",
    )?;
    let mut found = Vec::new();
    let mut rows = query.query([])?;
    while found.len() < MAX_LISTED
        && let Some(row) = rows.next()?
    {
        let folder = PathBuf::from(row.get::<_, String>(2)?);
        if folder.starts_with(project) {
            found.push(Conversation { id: row.get(0)?, title: row.get(1)?, folder, updated_at: row.get(3)? });
        }
    }
    Ok(found)
}

/// A private database is made afresh and then put in place, so that no link of the agent's is followed.
pub fn carry(id: &str, source: &Path, target: &Path, to: &Owner) -> Result<()> {
    let source = source.join(DATABASE);
    let target = target.join(DATABASE);
    no_follow::open(&source)?;
    if *to == Owner::Person && target.exists() {
        return copy_rows(id, &source, &target);
    }
    let folder = tempfile::tempdir()?;
    let fresh = folder.path().join("fresh.db");
    copy_rows(id, &source, &fresh)?;
    for journal in JOURNALS.map(|ending| target.with_extension(ending)) {
        if no_follow::metadata(&journal)?.is_some() {
            no_follow::remove(&journal)?;
        }
    }
    let mut contents = std::fs::File::open(fresh)?;
    Ok(no_follow::put(&target, &no_follow::draft_name(), &mut contents, PRIVATE_FILE)?)
}

fn column(database: &Connection, query: &str) -> Result<Vec<String>> {
    Ok(database.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Copies a conversation and those of its sub-agents. The tables and their columns are those that `target` has.
fn copy_rows(id: &str, source: &Path, target: &Path) -> Result<()> {
    let mut database = Connection::open(target)?;
    database.busy_timeout(LOCK_PATIENCE)?;
    database.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA trusted_schema = OFF")?;
    database.execute("ATTACH ? AS source", [source.to_string_lossy()])?;
    let database = database.transaction()?;
    let own_tables = "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    let is_new = column(&database, own_tables)?.is_empty();
    if is_new {
        let definitions = "SELECT sql FROM source.sqlite_master
            WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite%' ORDER BY type DESC";
        for definition in column(&database, definitions)? {
            database.execute(&definition, [])?;
        }
    }
    database.execute(
        "CREATE TEMP TABLE carried AS WITH RECURSIVE family(id) AS (
             SELECT id FROM source.session WHERE id = ?
             UNION SELECT child.id FROM source.session AS child, family WHERE child.parent_id = family.id
                 AND child.id NOT IN (SELECT id FROM main.session WHERE parent_id IS NOT family.id)
         ) SELECT id FROM family",
        [id],
    )?;
    ensure!(!column(&database, "SELECT id FROM carried")?.is_empty(), "it is not in {}", source.display());
    for table in column(&database, own_tables)? {
        let mut names = database.prepare("SELECT name FROM pragma_table_info(?, 'main')")?;
        let columns: Vec<String> = names.query_map([&table], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let link = ["session_id", "aggregate_id"].into_iter().find(|link| columns.iter().any(|name| name == link));
        let (on_conflict, condition) = match (table.as_str(), link) {
            ("session", _) => ("REPLACE", "id IN carried".into()),
            ("project", _) => ("IGNORE", "id IN (SELECT project_id FROM source.session WHERE id IN carried)".into()),
            (table, _) if is_new && MIGRATION_TABLES.contains(&table) => ("IGNORE", "true".into()),
            (SHARES, _) | (_, None) => continue,
            (_, Some(link)) => {
                // What was reverted in the other copy goes here too.
                database.execute(&format!("DELETE FROM main.{} WHERE {link} IN carried", quoted(&table)), [])?;
                ("ABORT", format!("{link} IN carried"))
            }
        };
        let table = quoted(&table);
        let columns = columns.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        let rows = format!("SELECT {columns} FROM source.{table} WHERE {condition}");
        database.execute(&format!("INSERT OR {on_conflict} INTO main.{table} ({columns}) {rows}"), [])?;
    }
    // What was allowed on one side of the sandbox is not on the other.
    database.execute("UPDATE main.session SET permission = NULL WHERE id IN carried", [])?;
    Ok(database.commit()?)
}
