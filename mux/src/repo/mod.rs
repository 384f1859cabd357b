//! A person's files and repositories: the record of who changed what, the bin, and the git work that `ws` does itself.
//!
//! All of it blocks, and none of it knows the server, which calls it from other threads or runs it in a terminal.

pub mod bin;
pub mod checkout;
pub mod diff;
pub mod git;
pub mod guard;
pub mod jobs;
mod lines;
pub mod private_git;
pub mod record;
mod refs;
mod watch;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How many paths a message names before it only counts them.
const MAX_NAMED: usize = 20;

/// Paths for a sentence, as in "a, b, and 3 more".
pub fn name_some<P: AsRef<Path>>(paths: &[P]) -> String {
    let mut names: Vec<_> = paths.iter().take(MAX_NAMED).map(|path| printable(path.as_ref())).collect();
    if paths.len() > MAX_NAMED {
        names.push(format!("and {} more", paths.len() - MAX_NAMED));
    }
    names.join(", ")
}

/// A file's name may hold a line break or an escape, which must not pass for part of the message.
pub fn printable(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_control) { format!("{name:?}") } else { name.into_owned() }
}

/// Replaces a small file in one step, and returns once a power cut cannot take it back.
fn save_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let folder = path.parent().context("the file has no folder")?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(File::open(folder)?.sync_all()?)
}

/// `None` where there is no such file.
fn load_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match std::fs::read(path) {
        Ok(json) => serde_json::from_slice(&json).with_context(|| format!("{} is damaged", path.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Waits for a folder to be free of other threads and processes, and holds it until the result is dropped.
fn lock(folder: &Path) -> io::Result<File> {
    let held = File::open(folder)?;
    held.lock()?;
    Ok(held)
}

/// Makes new files survive a power cut. They all lie on the disk of `folder`.
fn sync_files<P: AsRef<Path>>(folder: &Path, files: &[P]) -> io::Result<()> {
    /// Past this many, flushing the whole disk is quicker.
    const MAX_ONE_BY_ONE: usize = 64;
    if files.is_empty() {
        return Ok(());
    }
    if files.len() > MAX_ONE_BY_ONE {
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(File::open(folder)?)?;
        #[cfg(not(target_os = "linux"))]
        rustix::fs::sync();
        return Ok(());
    }
    for file in files.iter().filter_map(|path| ws_agent::files::open(path.as_ref()).ok()) {
        file.sync_data()?;
    }
    File::open(folder)?.sync_all()
}

/// The bytes that may still be written under `folder`. A tenth of a small disk, or 1 GiB, is left for others.
fn room_on_disk(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    let reserve = (disk.f_blocks * disk.f_frsize / 10).min(1 << 30);
    Ok((disk.f_bavail * disk.f_frsize).saturating_sub(reserve))
}
