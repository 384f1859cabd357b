//! What a commit takes from a checkout. The record works it out, and a job carries it out.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// All that is uncommitted and not ignored.
    Everything,
    /// `whole` are taken as they are on disk.
    Files { whole: Vec<OsString>, partial: Vec<PartialFile> },
}

/// A file that also holds someone else's uncommitted lines, as it would be without them.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartialFile {
    pub path: OsString,
    pub mode: String,
    pub bytes: Vec<u8>,
}
