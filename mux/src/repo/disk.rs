//! The file work that this folder's modules share: state that survives a power cut, locks, listings and free space.

use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;
pub use ws_agent::safety::locate::readable_entries;
use ws_sys::files::{disk_space, no_follow, sync_folder};
pub use ws_sys::files::{lock_folder as lock, sync_files};
use ws_sys::paths::Canonical;

/// Replaces a small file in one step, and returns once a power cut cannot take it back.
pub fn save_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let folder = path.parent().context("the file has no folder")?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(sync_folder(folder)?)
}

/// Whether [`save_json`] had not given this file its name yet.
pub fn is_being_saved(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".tmp")
}

/// Returns `None` where there is no such file.
pub fn load_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(json) => serde_json::from_slice(&json).with_context(|| format!("{} is damaged", path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Returns how many bytes may still be written under `folder`. A tenth of a small disk, or 1 GiB, is left for others.
pub fn room_on_disk(folder: &Path) -> io::Result<u64> {
    let disk = disk_space(folder)?;
    let reserve = (disk.total_bytes / 10).min(1 << 30);
    Ok(disk.free_bytes.saturating_sub(reserve))
}

/// Lists the folders in a folder, and no links to folders.
pub fn subfolders(folder: &Path) -> Vec<DirEntry> {
    let mut entries = readable_entries(folder);
    entries.retain(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    entries
}

/// Removes a file that may be left over. One that stays does no harm, so a failure is only logged.
pub fn remove_leftover(path: &Path) {
    if let Err(error) = no_follow::remove(path)
        && error.kind() != ErrorKind::NotFound
    {
        debug!(%error, "a leftover file cannot be removed");
    }
}

/// Tells whether `folder` exists and no link lies on the way to it.
pub fn is_free_of_links(folder: &Path) -> bool {
    folder.canonical().is_ok_and(|real| real == folder)
}
