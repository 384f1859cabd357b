//! Files as an agent last saw them, so that it cannot overwrite what it has not seen.

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{change, clip};
use crate::event::Diff;
use crate::{Host, LastChange};

const MAX_SHOWN_CHARS: usize = 20_000;

/// One agent's folder of copies, which no command can reach.
#[derive(Clone)]
pub struct SeenFiles(pub PathBuf);

/// How much of a file a change would replace without looking at it.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Everything.
    Whole,
    /// Lines that are found by their neighbours, which could be the wrong ones after someone else's edit.
    Hunks,
    /// Only text that it quotes exactly.
    Quoted,
}

impl SeenFiles {
    fn copy_of(&self, file: &Path) -> PathBuf {
        self.0.join(crate::sha256(file.as_os_str().as_bytes()))
    }

    fn recall(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        match std::fs::read(self.copy_of(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    /// `None` for a file that is gone. On a full disk the file counts as never read, which must not stop the reading.
    pub fn remember(&self, file: &Path, bytes: Option<&[u8]>) {
        let copy = self.copy_of(file);
        let save =
            |bytes| ws_pty::doorbell::private_folder(&self.0).and_then(|()| ws_pty::write_atomically(&copy, bytes));
        if bytes.is_none_or(|bytes| save(bytes).is_err()) {
            _ = std::fs::remove_file(copy);
        }
    }

    /// Call this before showing the file, so that a change in between counts as unseen.
    pub fn remember_as_it_is(&self, file: &Path) {
        self.remember(file, change::existing(file).ok().flatten().as_deref());
    }

    pub fn forget_all(&self) -> io::Result<()> {
        ws_pty::remove_tree(&self.0)
    }
}

/// Refuses, with the difference, to change a file that is no longer as the agent saw it. `now` is what it holds.
///
/// Tells whether the agent knows all of the file.
pub async fn check(host: &dyn Host, file: &Path, now: Option<&[u8]>, extent: Extent) -> Result<bool> {
    let seen = host.seen_files()?;
    let recalled = seen.recall(file)?;
    if recalled.is_some() && recalled.as_deref() == now {
        return Ok(true);
    }
    // It may have read the file with a command, and then only the record knows of a change.
    let last_change = host.last_change_of(file).await?;
    let is_own = last_change == LastChange::Own;
    let before_others = match last_change {
        LastChange::Others { before } => Some(before),
        LastChange::Own | LastChange::Unknown => None,
    };
    let Some(then) = recalled.or(before_others.filter(|_| now.is_some())) else { return Ok(true) };
    if Some(&then[..]) == now {
        return Ok(true);
    }
    if extent == Extent::Quoted || extent == Extent::Hunks && is_own {
        seen.remember(file, Some(&then));
        return Ok(false);
    }
    seen.remember(file, now);
    let cwd = host.ledger().borrow().place.cwd.clone();
    let [then, text] = [&then[..], now.unwrap_or_default()].map(String::from_utf8_lossy);
    let Diff { path, hunks, .. } = crate::tools::diff_between(&cwd, file, &then, &text);
    if now.is_none() {
        bail!(
            "nothing was written: {path} has been deleted since you read it. Write it again if you mean to bring it back"
        );
    }
    bail!(
        "nothing was written: {path} has changed since you read it. Keep this change unless you were asked to undo it, \
         and try again:\n{}",
        clip(&hunks, MAX_SHOWN_CHARS)
    )
}
