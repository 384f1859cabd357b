//! Getting by on a full disk. Opening the store and deleting from it both take room, so a file holds some in reserve.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::ErrorCode;
use ws_log::SessionId;
use ws_pty::shortage::on_thread;

use super::Core;
use crate::logged::Logged;
use crate::paths::Paths;
use crate::store::{Store, index_words, room};

/// As much as SQLite's write-ahead log holds between checkpoints.
const RESERVE_BYTES: u64 = 4 << 20;
/// With less than this free, the disk counts as full.
const FULL_BELOW_BYTES: u64 = 1 << 20;

fn reserve(paths: &Paths) -> PathBuf {
    paths.state.join("reserve")
}

pub fn free_bytes(folder: &Path) -> u64 {
    ws_sys::files::disk_space(folder).map_or(u64::MAX, |disk| disk.free_bytes)
}

/// The paths in a folder. One that is missing or cannot be read has none.
pub fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// The bytes that a file or a whole tree takes. This is slow for a tree.
pub fn disk_use(path: &Path) -> u64 {
    let Ok(metadata) = path.symlink_metadata() else { return 0 };
    let mut bytes = ws_sys::files::bytes_on_disk(&metadata);
    if metadata.is_dir() {
        bytes += entries_of(path).iter().map(|entry| disk_use(entry)).sum::<u64>();
    }
    bytes
}

/// Runs slow work on another thread, or on this one if none can be started. Removing things has to work in a shortage.
async fn on_any_thread<T: Send + 'static>(work: impl Fn() -> T + Send + Sync + 'static) -> T {
    let work = Arc::new(work);
    let for_thread = work.clone();
    match on_thread(move || for_thread()).await.or_warn("slow work holds up the server") {
        Some(result) => result,
        None => work(),
    }
}

/// Tries each of them, and fails with the first that stays.
pub async fn remove_trees(folders: Vec<PathBuf>) -> Result<()> {
    let remove_all = move || {
        let mut result = Ok(());
        for folder in &folders {
            let removed = ws_sys::files::remove_tree(folder);
            if result.is_ok() {
                result = removed.with_context(|| format!("{} could not be deleted", folder.display()));
            }
        }
        result
    };
    on_any_thread(remove_all).await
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
        && let Some(file) = File::options().create(true).append(true).open(&path).or_debug("there is no reserve")
    {
        // A file system that cannot set room aside goes without.
        ws_sys::files::reserve_space(&file, wanted).or_debug("there is no reserve");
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
    with_reserve(paths, || room::close(&Mutex::new(Store::open(&paths.database())?)))
        .with_context(|| format!("no server runs, but a copy of ws.db also needs {}", wal.display()))
}

impl Core {
    pub fn is_disk_full(&self) -> bool {
        free_bytes(&self.paths.state) < FULL_BELOW_BYTES
    }

    /// Call this before work that ends or removes things, which is how a person gets room back.
    pub fn make_room_if_full(&self) {
        if self.has_store_error() || self.is_disk_full() {
            self.make_room();
        }
    }

    pub fn make_room(&self) {
        release_reserve(&self.paths);
    }

    /// Deletes a session's events in short steps, ahead of the session itself.
    pub async fn delete_log(self: &Arc<Self>, session: SessionId) -> Result<()> {
        let core = self.clone();
        on_any_thread(move || room::delete_log(&core.store, session)).await
    }

    pub async fn update_search_index(self: &Arc<Self>) -> Result<()> {
        let core = self.clone();
        on_any_thread(move || index_words(&core.store)).await
    }

    /// After a removal, gives the store's free pages back to the disk and makes up the reserve again.
    pub async fn give_room_back(self: &Arc<Self>) {
        let core = self.clone();
        let shrink = move || {
            room::purge(&core.store).or_warn("cannot shrink the store");
            fill_reserve(&core.paths);
        };
        on_any_thread(shrink).await;
    }

    /// Leaves all of the store in `ws.db`. Nothing can be stored afterwards.
    pub fn close_store(&self) {
        with_reserve(&self.paths, || room::close(&self.store)).or_warn("cannot move ws.db-wal into ws.db");
    }
}
