//! Noticing that the state folder has been removed or moved away, after which nobody can reach this server.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::unix::pipe;

use crate::paths::Paths;

/// Only where the system cannot report changes to a folder.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// One file alone may have been moved aside or cleaned up. With both gone, the folder is.
fn vital_files(paths: &Paths) -> [PathBuf; 2] {
    [paths.lock(), paths.database()]
}

/// Whether the state folder is missing or has been emptied.
pub fn is_removed(paths: &Paths) -> bool {
    vital_files(paths).iter().all(|path| matches!(path.try_exists(), Ok(false)))
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.ino())
}

pub struct RemovalWatch {
    /// Each with its inode, since a new folder may take the old one's place at once.
    files: [(PathBuf, Option<u64>); 2],
    notices: Option<pipe::Receiver>,
}

impl RemovalWatch {
    pub fn new(paths: &Paths) -> Self {
        let with_inode = |path: PathBuf| {
            let inode = inode(&path);
            (path, inode)
        };
        Self { files: vital_files(paths).map(with_inode), notices: watch(&paths.state).ok() }
    }

    pub fn has_happened(&self) -> bool {
        self.files.iter().all(|(path, first)| match path.metadata() {
            Ok(metadata) => Some(metadata.ino()) != *first,
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        })
    }

    /// Safe to cancel.
    pub async fn removed(&mut self) {
        while !self.has_happened() {
            if let Some(notices) = &self.notices
                && notices.readable().await.is_ok()
            {
                // Which file changed does not matter.
                while notices.try_read(&mut [0; 1024]).is_ok() {}
                continue;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// Becomes readable when a file leaves `folder`, or it or a folder above it is moved.
#[cfg(target_os = "linux")]
fn watch(folder: &Path) -> std::io::Result<pipe::Receiver> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    let notices = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    inotify::add_watch(&notices, folder, WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVE_SELF)?;
    for above in folder.ancestors().skip(1) {
        // One that this user cannot read is not theirs to move.
        _ = inotify::add_watch(&notices, above, WatchFlags::MOVE_SELF);
    }
    pipe::Receiver::from_owned_fd_unchecked(notices)
}

#[cfg(not(target_os = "linux"))]
fn watch(_: &Path) -> std::io::Result<pipe::Receiver> {
    Err(std::io::ErrorKind::Unsupported.into())
}
