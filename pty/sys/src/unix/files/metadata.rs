//! What a file's metadata holds beyond what every system has.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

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

/// A time since 1970, as exact as the disk keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: i64,
}

impl FileTime {
    pub fn millis(self) -> i64 {
        self.seconds.saturating_mul(1000).saturating_add(self.nanoseconds / 1_000_000)
    }

    /// `None` for a time before 1970.
    pub fn to_system_time(self) -> Option<SystemTime> {
        let since_epoch = Duration::new(self.seconds.try_into().ok()?, self.nanoseconds.try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }
}

/// When the file's bytes or attributes last changed. Unlike [`modified_at`], no program can set this.
pub fn changed_at(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.ctime(), nanoseconds: metadata.ctime_nsec() }
}

pub fn modified_at(metadata: &Metadata) -> FileTime {
    FileTime { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() }
}

/// Shows that a file has changed or been replaced, without reading it.
///
/// Two writes of the same length within one tick of the disk's clock can leave the same stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    id: FileId,
    size: u64,
    changed_at: FileTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { id: FileId::of(metadata), size: metadata.len(), changed_at: changed_at(metadata) }
    }

    /// `None` where nothing can be found at `path`. A link is followed.
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.metadata().ok()?))
    }
}

/// The user and the group that a file belongs to, or that a process acts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write_atomically;

    #[test]
    fn a_stamp_changes_when_its_file_grows_or_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        assert_eq!(Stamp::at(&path), None);

        std::fs::write(&path, "one").unwrap();
        let first = Stamp::at(&path);
        std::fs::read(&path).unwrap();
        assert_eq!(Stamp::at(&path), first);

        std::fs::write(&path, "three").unwrap();
        let grown = Stamp::at(&path);
        assert_ne!(grown, first);

        write_atomically(&path, b"seven").unwrap();
        assert_ne!(Stamp::at(&path), grown);
    }
}
