//! The state folder's own copy of `ws`, which is what shims, the stand-in for git and shell functions run.
//!
//! Those outlive the server. Homebrew, Nix and mise give each version a folder and delete the old one, so a path to
//! where `ws` is installed would lead nowhere after an upgrade, even before the server is restarted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_sys::files::{self, FileId};
use ws_sys::processes;

use crate::logged::Logged;
use crate::paths::Paths;

/// Makes the copy unless it is of this very program, and gives its path.
pub fn keep(paths: &Paths) -> Result<PathBuf> {
    let kept = paths.kept_program();
    let record = kept.with_extension("source");
    let source = describe(&processes::own_executable()?)?;
    if kept.exists() && fs::read_to_string(&record).is_ok_and(|recorded| recorded == source) {
        return Ok(kept);
    }
    files::private_folder(kept.parent().context("the program has no folder")?)?;
    let draft = kept.with_extension("new");
    files::remove_if_present(&draft)?;
    if duplicate(&draft).or_warn("ws has no copy of itself, so running agents depend on its installation").is_none() {
        files::remove_if_present(&draft)?;
        files::symlink(processes::installed_executable()?, &draft)?;
    }
    fs::rename(&draft, &kept)?;
    // Renaming does nothing where both are names of one file.
    files::remove_if_present(&draft)?;
    files::write_atomically(&record, source.as_bytes())?;
    Ok(kept)
}

/// Gives a text that differs between two builds of `ws`.
fn describe(program: &Path) -> io::Result<String> {
    let metadata = program.metadata()?;
    Ok(format!("{} {} {}", FileId::of(&metadata).number(), metadata.len(), files::modified_at(&metadata).millis()))
}

/// A hard link takes no room. The system refuses one across disks, and to a file of another user's.
fn duplicate(draft: &Path) -> io::Result<()> {
    let own = processes::own_executable()?;
    let installed = processes::installed_executable()?;
    let is_installed = FileId::at(&installed) == FileId::at(&own);
    if !is_installed || fs::hard_link(&installed, draft).or_debug("ws is copied, not linked").is_none() {
        fs::copy(&own, draft)?;
        File::open(draft)?.sync_all()?;
    }
    if !files::can_run(draft) {
        return Err(io::Error::other("the state folder's disk runs no programs"));
    }
    Ok(())
}
