//! What the record knows of one path at one moment. It is stored as JSON, so a change here is a change of format.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use ws_agent::event::Millis;

/// Where nothing exists, this is wrapped in `None`. So "not captured" can never be taken for "did not exist".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    File(FileContent),
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// A branch, tag or `HEAD`, by its value, whether git keeps it loose or packed.
    Ref {
        value: String,
    },
    /// A file of git's object store. Those never change, so a hard link keeps it.
    Object {
        size: u64,
    },
    /// It exists, and cannot be brought back.
    Uncaptured {
        why: Omission,
        stamp: Stamp,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileContent {
    /// The id that git would give these very bytes, so that its objects can stand in for copies.
    pub id: String,
    pub size: u64,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// A folder that a build or an install makes again.
    Rebuilt,
    TooLarge,
    TooManyFiles,
    NoRoom,
    Unreadable,
}

/// Differs whenever a file has been written, so that one whose stamp is the same need not be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp(pub i64);

impl Content {
    pub fn file(&self) -> Option<&FileContent> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn omission(&self) -> Option<Omission> {
        if let Self::Uncaptured { why, .. } = self { Some(*why) } else { None }
    }
}

impl FileContent {
    pub fn new(id: String, metadata: &Metadata) -> Self {
        Self { id, size: metadata.len(), mode: metadata.mode() & 0o7777, user: metadata.uid(), group: metadata.gid() }
    }

    pub fn git_mode(&self) -> &'static str {
        if self.mode & 0o100 == 0 { "100644" } else { "100755" }
    }
}

impl Omission {
    pub fn words(self) -> &'static str {
        match self {
            Self::Rebuilt => "can be rebuilt",
            Self::TooLarge => "too large",
            Self::TooManyFiles => "too many files",
            Self::NoRoom => "no room",
            Self::Unreadable => "unreadable",
        }
    }
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let parts = [
            metadata.ino() as i64,
            metadata.size() as i64,
            metadata.mtime(),
            metadata.mtime_nsec(),
            metadata.ctime(),
            metadata.ctime_nsec(),
        ];
        Self(parts.iter().fold(0, |hash: i64, part| (hash.rotate_left(23) ^ part).wrapping_mul(0x100_0000_01b3)))
    }

    /// `None` for a file written so shortly before `now` that another write could leave the same times on it.
    pub fn if_settled(metadata: &Metadata, now: Millis) -> Option<Self> {
        let clock_grain = if metadata.ctime_nsec() == 0 { 2000 } else { 20 };
        (changed_at(metadata) < now - clock_grain).then(|| Self::of(metadata))
    }
}

/// Unlike the time of modification, no program can set this.
pub fn changed_at(metadata: &Metadata) -> Millis {
    metadata.ctime().saturating_mul(1000).saturating_add(metadata.ctime_nsec() / 1_000_000)
}
