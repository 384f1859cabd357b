//! Applying one part of a review to a checkout, forwards or backwards.

use std::ffi::OsString;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Job;
use super::discard::WhenBinIsFull;

#[derive(Clone, Serialize, Deserialize)]
pub struct Apply {
    pub patch: String,
    pub paths: Vec<OsString>,
    pub way: Way,
    /// What to tell the person if it works.
    pub report: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    IntoFiles,
    IntoIndex,
    OutOfFiles,
}

impl Job {
    /// Git applies all of a patch or none of it.
    pub(super) fn apply(&self, Apply { patch, paths, way, report }: &Apply) -> Result<String> {
        let mut arguments = vec!["apply", "--whitespace=nowarn"];
        match way {
            Way::IntoFiles => {}
            Way::IntoIndex => arguments.push("--cached"),
            Way::OutOfFiles => arguments.push("--reverse"),
        }
        let checked = self.checkout.git.bytes(&[&arguments[..], &["--check"]].concat(), patch.as_bytes());
        checked.context("nothing was done, since that change does not fit the file as it is there")?;
        if *way != Way::IntoIndex {
            self.put_in_bin(paths, WhenBinIsFull::Refuse)?;
        }
        self.checkout.change(|git| git.bytes(&arguments, patch.as_bytes()))?;
        Ok(report.clone())
    }
}
