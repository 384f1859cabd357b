//! Copies of files as an agent last saw them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tracing::{debug, warn};
use ws_sys::files::{private_folder, remove_if_present, remove_tree, write_atomically};

use super::{read_judged, sha256};

/// One agent's folder of copies, which no command can reach.
#[derive(Clone)]
pub struct SeenFiles(pub PathBuf);

impl SeenFiles {
    fn copy_of(&self, file: &Path) -> PathBuf {
        self.0.join(sha256(ws_sys::paths::as_bytes(file)))
    }

    /// Returns `None` for a file that the agent has not seen.
    pub(crate) fn recall(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        match std::fs::read(self.copy_of(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    /// `bytes` is `None` for a file that is gone. On a full disk the file counts as never read, which must not stop the
    /// reading.
    pub fn remember(&self, file: &Path, bytes: Option<&[u8]>) {
        let copy = self.copy_of(file);
        if let Some(bytes) = bytes {
            match private_folder(&self.0).and_then(|()| write_atomically(&copy, bytes)) {
                Ok(()) => return,
                Err(error) => warn!(folder = %self.0.display(), %error, "cannot keep a copy of a file that was read"),
            }
        }
        if let Err(error) = remove_if_present(&copy) {
            warn!(copy = %copy.display(), %error, "cannot remove an outdated copy of a file");
        }
    }

    /// Call this before showing the file, so that a change in between counts as unseen.
    pub fn remember_as_it_is(&self, file: &Path) {
        let bytes = read_judged(file).unwrap_or_else(|error| {
            debug!(%error, "a file cannot be copied, so it counts as never read");
            None
        });
        self.remember(file, bytes.as_deref());
    }

    pub fn forget_all(&self) -> io::Result<()> {
        remove_tree(&self.0)
    }
}
