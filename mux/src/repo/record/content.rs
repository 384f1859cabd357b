//! What the record knows of one path at one moment. It is stored as JSON, so a change here is a change of format.

use std::fs::Metadata;

use serde::{Deserialize, Serialize};
use ws_log::event::Millis;
use ws_sys::files::{self, FileId, Owner, changed_at, modified_at};

/// A path where nothing exists has no content at all. So "not captured" can never be taken for "did not exist".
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
    /// Something exists here, and cannot be brought back.
    Uncaptured {
        why: Omission,
        stamp: StampHash,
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

/// A hash that differs whenever a file has been written, so that a file whose hash is the same need not be read.
///
/// It is stored, so what goes into it must stay as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StampHash(pub i64);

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

pub fn is_folder_or_nothing(content: &Option<Content>) -> bool {
    content.as_ref().is_none_or(Content::is_folder)
}

impl FileContent {
    pub fn new(id: String, metadata: &Metadata) -> Self {
        let Owner { user, group } = Owner::of(metadata);
        Self { id, size: metadata.len(), mode: files::mode(metadata), user, group }
    }

    pub fn owner(&self) -> Owner {
        Owner { user: self.user, group: self.group }
    }

    pub fn git_mode(&self) -> &'static str {
        if self.mode & 0o100 == 0 { "100644" } else { "100755" }
    }
}

impl Omission {
    pub fn description(self) -> &'static str {
        match self {
            Self::Rebuilt => "can be rebuilt",
            Self::TooLarge => "too large",
            Self::TooManyFiles => "too many files",
            Self::NoRoom => "no room",
            Self::Unreadable => "unreadable",
        }
    }
}

impl StampHash {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = modified_at(metadata);
        let changed = changed_at(metadata);
        let parts = [
            FileId::of(metadata).number() as i64,
            metadata.len() as i64,
            modified.seconds,
            modified.nanoseconds,
            changed.seconds,
            changed.nanoseconds,
        ];
        Self(parts.iter().fold(0, |hash: i64, part| (hash.rotate_left(23) ^ part).wrapping_mul(0x100_0000_01b3)))
    }

    /// Returns `None` for a file written so shortly before `now` that another write could leave the same times on it.
    pub fn if_settled(metadata: &Metadata, now: Millis) -> Option<Self> {
        let changed = changed_at(metadata);
        // A disk that keeps no fractions may count in steps of two seconds.
        let tick_millis = if changed.nanoseconds == 0 { 2000 } else { 20 };
        if changed.millis() < now - tick_millis { Some(Self::of(metadata)) } else { None }
    }
}
