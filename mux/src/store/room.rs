//! The store's files on the disk: deleting long logs, emptying the write-ahead log, and giving free pages back.
//!
//! These jobs go in steps. A transaction needs room in the write-ahead log for every page that it touches, and the server
//! needs the store between two of them. Run them off the server's thread.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, params};
use ws_log::SessionId;

use super::{BUSY_PATIENCE, Store};
use crate::logged::Logged;

/// A session with no more events than this is deleted in one transaction.
pub const EVENTS_PER_STEP: u32 = 256;
const INDEX_PAGES_PER_STEP: i64 = 64;
const FIRST_PAGES_PER_STEP: i64 = 32;
const MAX_PAGES_PER_STEP: i64 = 256;
/// Fewer free pages than this are left for the next events.
const PAGES_WORTH_GIVING_BACK: i64 = 32;
/// What `PRAGMA auto_vacuum` answers for `INCREMENTAL`.
const INCREMENTAL: i64 = 2;
const READER_RETRY: Duration = Duration::from_millis(10);

/// Holds the store for one step, and then hands it to whoever waits.
pub(super) fn step<T>(store: &Mutex<Store>, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
    let mut guard = store.lock();
    let result = work(&mut guard);
    MutexGuard::unlock_fair(guard);
    result
}

impl Store {
    fn pragma(&self, name: &str) -> Result<i64> {
        Ok(self.db.pragma_query_value(None, name, |row| row.get(0))?)
    }

    /// Moves the write-ahead log into `ws.db`, and cuts it to nothing. Gives false, at once, while a reader uses it.
    fn try_to_empty_wal(&mut self) -> Result<bool> {
        self.db.busy_timeout(Duration::ZERO)?;
        let is_blocked = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        self.db.busy_timeout(BUSY_PATIENCE)?;
        Ok(!is_blocked?)
    }
}

/// Waits for readers without holding the store.
fn empty_wal(store: &Mutex<Store>) -> Result<()> {
    let deadline = Instant::now() + BUSY_PATIENCE;
    while !step(store, Store::try_to_empty_wal)? {
        ensure!(Instant::now() < deadline, "another program is using it");
        std::thread::sleep(READER_RETRY);
    }
    Ok(())
}

/// Makes room for the next step if it can. This fails while `ws.db` has no room to grow, and the step may still fit.
fn offer_room(store: &Mutex<Store>) -> bool {
    step(store, Store::try_to_empty_wal).or_debug("the write-ahead log was not emptied") == Some(true)
}

/// Leaves everything in `ws.db`, with no file beside it. Every later use of this store fails.
pub fn close(store: &Mutex<Store>) -> Result<()> {
    if let Some(reader) = &store.lock().reader {
        reader.close();
    }
    empty_wal(store)?;
    store.lock().db = Connection::open_in_memory()?;
    Ok(())
}

/// Each agent keeps its first event and loses its last one last. So a session whose removal is cut short still lists, and
/// is not taken for one in the middle of a turn.
pub fn delete_log(store: &Mutex<Store>, root: SessionId) -> Result<()> {
    let oldest = "DELETE FROM event WHERE id IN (
        SELECT id FROM event WHERE session = ? AND parent IS NOT NULL ORDER BY id LIMIT ?)";
    let agents = step(store, |store| store.session_ids("SELECT id FROM session WHERE root = ?", [root.0]))?;
    let mut events = EVENTS_PER_STEP;
    for agent in agents {
        loop {
            offer_room(store);
            match step(store, |store| Ok(store.db.execute(oldest, params![agent.0, events])?)) {
                Ok(0) => break,
                Ok(_) => {}
                Err(_) if events > 1 => events /= 2,
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

/// Leaves nothing of deleted rows in any file, and gives their pages back to the disk.
pub fn purge(store: &Mutex<Store>) -> Result<()> {
    let first_try = purge_index(store);
    shrink(store)?;
    // On a full disk it has room only now.
    if first_try.is_err() {
        purge_index(store)?;
    }
    empty_wal(store)
}

/// A deleted event's words stay in the search index until all its parts are merged into one.
fn purge_index(store: &Mutex<Store>) -> Result<()> {
    let merge = |store: &mut Store, pages: i64| {
        let before = store.db.total_changes();
        store.db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", [pages])?;
        // The statement itself counts as one change.
        Ok(store.db.total_changes() - before > 1)
    };
    // A negative count starts a merge of all parts, and a positive one goes on with it.
    let mut has_worked = step(store, |store| merge(store, -INDEX_PAGES_PER_STEP))?;
    while has_worked {
        has_worked = step(store, |store| merge(store, INDEX_PAGES_PER_STEP))?;
    }
    Ok(())
}

fn shrink(store: &Mutex<Store>) -> Result<()> {
    let pragma = |name| step(store, |store| store.pragma(name));
    let free = pragma("freelist_count")?;
    if free < PAGES_WORTH_GIVING_BACK {
        return Ok(());
    }
    offer_room(store);
    if pragma("auto_vacuum")? != INCREMENTAL {
        // A store made without it has to be written anew, once, which is only worth it for much of the file.
        if free * 4 > pragma("page_count")? {
            step(store, |store| Ok(store.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?))?;
        }
        return Ok(());
    }
    // Each step makes room for one of twice its size.
    let mut pages = FIRST_PAGES_PER_STEP;
    let mut left = free;
    while left > 0 {
        step(store, |store| Ok(store.db.pragma(None, "incremental_vacuum", pages, |_| Ok(()))?))?;
        left -= pages;
        if offer_room(store) {
            pages = MAX_PAGES_PER_STEP.min(pages * 2);
        }
    }
    Ok(())
}
