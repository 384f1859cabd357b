//! The bin, which keeps what a rollback or a discard took out of a project.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Millis, Paging};

/// Lists what is in the bin, the latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListBin {
    #[serde(flatten)]
    pub paging: Paging,
}

/// A file that ws took out of a project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BinItem {
    pub id: String,
    /// Where it was.
    pub path: String,
    pub at: Millis,
    /// What took it out, in words.
    pub why: String,
    /// Its size.
    pub bytes: u64,
}

/// Copies files back to where they were. What is there now goes into the bin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreFromBin {
    /// Ids from `bin/list`.
    pub ids: Vec<String>,
    /// Copy them to this file or folder instead.
    pub to: Option<PathBuf>,
}

/// Deletes files from the bin for good.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteFromBin {
    /// Ids from `bin/list`.
    #[serde(default)]
    pub ids: Vec<String>,
    /// Empty the bin.
    #[serde(default)]
    pub all: bool,
}

/// What `bin/delete` did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    /// How many files it deleted.
    pub count: usize,
}
