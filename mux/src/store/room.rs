//! The store's files on the disk: emptying the write-ahead log, and giving free pages back.
//!
//! A transaction needs room in the log for every page that it touches, so large jobs go in steps and empty it after each.

use anyhow::{Result, ensure};
use rusqlite::{Connection, params};
use ws_agent::SessionId;

use super::Store;

const EVENTS_PER_STEP: i64 = 64;
const FIRST_PAGES_PER_STEP: i64 = 32;
const MAX_PAGES_PER_STEP: i64 = 16_384;
/// Fewer free pages than this are left for the next events.
const PAGES_WORTH_GIVING_BACK: i64 = 32;
/// What `PRAGMA auto_vacuum` answers for `INCREMENTAL`.
const INCREMENTAL: i64 = 2;

impl Store {
    fn pragma(&self, name: &str) -> Result<i64> {
        Ok(self.db.pragma_query_value(None, name, |row| row.get(0))?)
    }

    /// Moves the write-ahead log into `ws.db`, and cuts it to nothing.
    fn empty_wal(&self) -> Result<()> {
        let is_blocked: bool = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!is_blocked, "another program is using it");
        Ok(())
    }

    /// Leaves everything in `ws.db`, with no file beside it. Every later use of this store fails.
    pub fn close(&mut self) -> Result<()> {
        if let Some(reader) = &self.reader {
            reader.close();
        }
        self.empty_wal()?;
        self.db = Connection::open_in_memory()?;
        Ok(())
    }

    /// For a session that cannot be deleted in one transaction. Each agent keeps its first event, so that a session
    /// whose removal is cut short still lists.
    pub fn delete_log_in_steps(&mut self, root: SessionId) -> Result<()> {
        let step = "DELETE FROM event WHERE id IN (
            SELECT id FROM event WHERE session IN (SELECT id FROM session WHERE root = ?) AND parent IS NOT NULL LIMIT ?)";
        let mut events = EVENTS_PER_STEP;
        loop {
            // This fails while `ws.db` has no room to grow, and the step may still fit.
            _ = self.empty_wal();
            match self.db.execute(step, params![root.0, events]) {
                Ok(0) => return Ok(()),
                Ok(_) => {}
                Err(_) if events > 1 => events /= 2,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Leaves nothing of deleted rows in any file, and gives their pages back to the disk.
    pub fn purge(&mut self) -> Result<()> {
        // On a full disk this has room only afterwards.
        let purged = self.purge_index();
        self.shrink()?;
        purged.or_else(|_| self.purge_index())?;
        self.empty_wal()
    }

    fn shrink(&mut self) -> Result<()> {
        let free = self.pragma("freelist_count")?;
        if free < PAGES_WORTH_GIVING_BACK {
            return Ok(());
        }
        // This fails while `ws.db` has no room to grow, which the steps below mend.
        _ = self.empty_wal();
        if self.pragma("auto_vacuum")? != INCREMENTAL {
            // A store made without it has to be written anew, once, which is only worth it for much of the file.
            if free * 4 > self.pragma("page_count")? {
                self.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
            }
            return self.empty_wal();
        }
        // Each step makes room for one of twice its size.
        let mut pages = FIRST_PAGES_PER_STEP;
        let mut left = free;
        while left > 0 {
            self.db.pragma(None, "incremental_vacuum", pages, |_| Ok(()))?;
            left -= pages;
            if self.empty_wal().is_ok() {
                pages = MAX_PAGES_PER_STEP.min(pages * 2);
            } else {
                // With a log that cannot be emptied, steps save nothing.
                pages = left;
            }
        }
        self.empty_wal()
    }
}
