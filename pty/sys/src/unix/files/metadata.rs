//! What a file's metadata holds beyond what every system has.

pub use crate::types::{FileTime, Owner, Stamp};
use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// Tells a file from the others on its disk, under any of its names. A removed file's id may be given out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.ino())
    }

    /// `None` where nothing can be found at `path`. A link is followed.
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.metadata().ok()?))
    }

    /// The inode's number, as git's index has it.
    pub fn number(self) -> u64 {
        self.0
    }
}

/// When the file's bytes or attributes last changed. Unlike [`modified_at`], no program can set this.
pub fn changed_at(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.ctime(), nanoseconds: metadata.ctime_nsec() }
}

pub fn modified_at(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() }
}

impl Owner {
    pub fn of(metadata: &Metadata) -> Self {
        Self { user: metadata.uid(), group: metadata.gid() }
    }

    /// Whom this process acts as.
    pub fn current() -> Self {
        Self { user: rustix::process::geteuid().as_raw(), group: rustix::process::getegid().as_raw() }
    }
}

/// The twelve bits that `chmod` sets, without the file's type.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// Whether this is a regular file that somebody may run.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o111 != 0
}

/// Whether nobody but its owner has any right to it.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.mode() & 0o077 == 0
}

pub fn is_writable_by_all(metadata: &Metadata) -> bool {
    metadata.mode() & 0o002 != 0
}

pub fn is_socket(metadata: &Metadata) -> bool {
    metadata.file_type().is_socket()
}

/// How many names the file has.
pub fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// The room that the file takes, which is less than its length if it has holes.
pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    metadata.blocks() * 512
}
