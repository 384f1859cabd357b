//! The limit on callers who are not at this machine's keyboard: they keep to the projects that already have sessions, and
//! their messages attach only files of the project.
//!
//! A text becomes a message by way of commands, attempts and tasks. So the limit goes with the work of a call, and none of
//! those can forget to pass it on. Work that outlasts its call stores it, as a task does.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ws_api::{Error, ErrorCode};
use ws_sys::paths::Canonical;

use super::Core;

tokio::task_local!(static IS_NARROWED: bool);

/// Does `work` for a caller who is narrowed, or is not.
pub fn with<T>(is_narrowed: bool, work: impl Future<Output = T>) -> impl Future<Output = T> {
    IS_NARROWED.scope(is_narrowed, work)
}

/// Whether the present work is for a narrowed caller. Ask before going to another task or thread.
pub fn applies() -> bool {
    IS_NARROWED.try_get().unwrap_or(false)
}

impl Core {
    /// Gives where a folder really is, if that is in a known project or a worktree. The refusal is the same for a folder
    /// that does not exist, so it tells nothing about the disk.
    pub fn known_folder(&self, folder: &Path) -> Result<PathBuf> {
        if let Ok(real) = folder.canonical()
            && (self.is_in_worktree(&real) || self.last_changed_session(Some(&real))?.is_some())
        {
            return Ok(real);
        }
        let why = format!("{} is in no project that ws knows; start a session there in a terminal", folder.display());
        bail!(Error::new(ErrorCode::Forbidden, why))
    }

    fn is_in_worktree(&self, real: &Path) -> bool {
        self.paths.worktrees().canonical().is_ok_and(|all| real.starts_with(&all) && real != all)
    }
}
