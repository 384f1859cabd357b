//! For macOS and Windows, which report changes to folders too late to rely on. No watch can be made, so callers look.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

pub enum TreeWatch {}

impl TreeWatch {
    pub fn new(_tops: Vec<PathBuf>) -> Option<Self> {
        None
    }

    pub fn add(&mut self, _path: &OsStr, _on_disk: &Path) {
        match *self {}
    }

    pub fn is_complete(&self) -> bool {
        match *self {}
    }

    pub fn take_changed(&mut self) -> Option<BTreeSet<OsString>> {
        match *self {}
    }
}

pub enum RemovalNotices {}

impl RemovalNotices {
    pub fn new(_folder: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn next(&self) -> io::Result<()> {
        match *self {}
    }
}
