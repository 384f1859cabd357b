//! Noticing that the state folder has been removed or moved away, after which nobody can reach this server.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use ws_sys::files::FileId;
use ws_sys::watch::RemovalNotices;

use crate::logged::Logged;
use crate::paths::Paths;

/// This is only for where the system cannot report changes to a folder.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

struct VitalFile {
    path: PathBuf,
    /// A new folder may take the old one's place at once, so the path alone does not tell.
    first_id: Option<FileId>,
}

pub struct RemovalWatch {
    /// One file alone may have been moved aside or cleaned up. With both gone, the folder is.
    files: [VitalFile; 2],
    notices: Option<RemovalNotices>,
}

impl VitalFile {
    fn is_gone(&self) -> bool {
        match self.path.metadata() {
            Ok(metadata) => Some(FileId::of(&metadata)) != self.first_id,
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }
}

impl RemovalWatch {
    pub fn new(paths: &Paths) -> Self {
        Self {
            files: [paths.lock(), paths.database()].map(|path| VitalFile { first_id: FileId::at(&path), path }),
            notices: RemovalNotices::new(&paths.state).or_debug("the state folder is polled"),
        }
    }

    pub fn has_happened(&self) -> bool {
        self.files.iter().all(VitalFile::is_gone)
    }

    /// This is safe to cancel.
    pub async fn removed(&mut self) {
        while !self.has_happened() {
            match &self.notices {
                Some(notices) if notices.next().await.is_ok() => {}
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }
}
