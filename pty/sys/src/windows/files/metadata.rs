//! What a file's metadata holds. On Windows it has no number, owner or count of names, so stand-ins take their place.

use std::fs::Metadata;
use std::os::windows::fs::MetadataExt;
use std::path::Path;

pub use crate::types::{FileTime, Owner, Stamp};

/// Times count these from 1601.
const TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_BEFORE_1970: i64 = 11_644_473_600;

/// It is made of the file's times and length, so it is the same under all its names, but changes when the file is written.
/// The time of creation alone would not do: Windows gives it to a new file that takes an old one's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.creation_time() ^ metadata.last_write_time().rotate_left(21) ^ metadata.len().rotate_left(42))
    }

    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.metadata().ok()?))
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

fn time_of(ticks: u64) -> FileTime {
    let ticks = ticks as i64;
    FileTime { seconds: ticks / TICKS_PER_SECOND - SECONDS_BEFORE_1970, nanoseconds: ticks % TICKS_PER_SECOND * 100 }
}

/// A copy keeps its source's time of writing, and has a new time of creation.
pub fn changed_at(metadata: &Metadata) -> FileTime {
    time_of(metadata.last_write_time().max(metadata.creation_time()))
}

pub fn modified_at(metadata: &Metadata) -> FileTime {
    time_of(metadata.last_write_time())
}

/// All files count as the person's own.
impl Owner {
    pub fn of(_metadata: &Metadata) -> Self {
        Self::current()
    }

    pub fn current() -> Self {
        Self { user: 0, group: 0 }
    }
}

/// Only whether a file is read-only is kept.
pub fn mode(metadata: &Metadata) -> u32 {
    if metadata.is_dir() {
        0o755
    } else if metadata.permissions().readonly() {
        0o444
    } else {
        0o644
    }
}

/// Git runs every hook that is there.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file()
}

/// A file inherits its rights, so it is as private as its folder has been made.
pub fn is_private(_metadata: &Metadata) -> bool {
    true
}

pub fn is_writable_by_all(_metadata: &Metadata) -> bool {
    false
}

pub fn is_socket(_metadata: &Metadata) -> bool {
    false
}

pub fn link_count(_metadata: &Metadata) -> u64 {
    1
}

pub fn bytes_on_disk(metadata: &Metadata) -> u64 {
    metadata.len()
}
