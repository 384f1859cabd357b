//! Getting by on a full disk. Opening the store and deleting from it both take room, so a file holds some in reserve.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::ErrorCode;
use rustix::fs::FallocateFlags;
use ws_agent::SessionId;

use super::log;
use super::state::State;
use super::store::Store;
use crate::paths::Paths;

/// As much as SQLite's write-ahead log holds between checkpoints.
const RESERVE_BYTES: u64 = 4 << 20;
/// With less than this free, the disk counts as full.
const FULL_BELOW_BYTES: u64 = 1 << 20;

fn reserve(paths: &Paths) -> PathBuf {
    paths.state.join("reserve")
}

pub fn free_bytes(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// A full disk or quota shows as either of these, depending on which of SQLite's files had to grow.
pub fn is_full_error(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

/// Grows the reserve, to at most a quarter of the room that there is.
fn fill_reserve(paths: &Paths) {
    let path = reserve(paths);
    let held = path.metadata().map_or(0, |metadata| metadata.len());
    let wanted = RESERVE_BYTES.min(free_bytes(&paths.state).saturating_add(held) / 4);
    if wanted > held
        && let Ok(file) = File::options().create(true).append(true).open(&path)
    {
        // A file system that cannot set room aside goes without.
        _ = rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, wanted);
    }
}

/// Tells whether there was one.
fn release_reserve(paths: &Paths) -> bool {
    fs::remove_file(reserve(paths)).is_ok()
}

/// Tries `work` again with the reserve's room if it fails for lack of any.
fn with_reserve<T>(paths: &Paths, work: impl Fn() -> Result<T>) -> Result<T> {
    match work() {
        Err(error) if is_full_error(&error) && release_reserve(paths) => work(),
        result => result,
    }
}

pub fn open_store(paths: &Paths) -> Result<Store> {
    let store = with_reserve(paths, || Store::open(&paths.database()))?;
    fill_reserve(paths);
    Ok(store)
}

/// Moves into `ws.db` what a server that crashed left in the `-wal` file. The caller holds the server's lock.
pub fn merge_abandoned_wal(paths: &Paths) -> Result<()> {
    let wal = paths.database().with_extension("db-wal");
    if !wal.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    with_reserve(paths, || Store::open(&paths.database())?.close())
        .with_context(|| format!("no server runs, but a copy of ws.db also needs {}", wal.display()))
}

impl State {
    /// For work that ends or removes things, which is how a person gets room back.
    pub fn make_room_if_full(&mut self) {
        let has_failed_to_write = self.sessions.values().any(|session| session.store_error.is_some());
        if has_failed_to_write || free_bytes(&self.paths.state) < FULL_BELOW_BYTES {
            self.make_room();
        }
    }

    /// Before a session is ended for removal. Ending its turns and terminals has to be stored, and the reserve may be gone.
    pub fn make_room_to_remove(&mut self, session: SessionId) -> Result<()> {
        self.make_room_if_full();
        if free_bytes(&self.paths.state) < FULL_BELOW_BYTES {
            // The removal deletes the same files later, and reports what stays.
            _ = ws_pty::remove_tree(&self.paths.scratch(session));
            for row in self.store.terminals(session, u32::MAX)? {
                _ = self.paths.terminal(row.id).discard_history();
            }
        }
        Ok(())
    }

    pub fn make_room(&mut self) {
        release_reserve(&self.paths);
    }

    /// After a removal: the store's free pages go back to the disk, and the reserve is made up again.
    pub fn give_room_back(&mut self) {
        if let Err(error) = self.store.purge() {
            log::note(format_args!("cannot shrink the store: {error:#}"));
        }
        fill_reserve(&self.paths);
    }

    /// Leaves all of the store in `ws.db`. Nothing can be stored afterwards.
    pub fn close_store(&mut self) {
        let mut closed = self.store.close();
        if closed.as_ref().is_err_and(is_full_error) && release_reserve(&self.paths) {
            closed = self.store.close();
        }
        if let Err(error) = closed {
            log::note(format_args!("cannot move ws.db-wal into ws.db: {error:#}"));
        }
    }
}
