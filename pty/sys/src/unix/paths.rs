//! Paths as bytes, which is how git prints them and how they are stored. No name is lost on the way there and back.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub use crate::types::Canonical;

/// The file that is always empty, and discards what is written to it.
pub const NULL_DEVICE: &str = "/dev/null";

pub fn as_bytes(path: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    path.as_ref().as_bytes()
}

pub fn from_bytes(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub fn into_vec(path: impl Into<OsString>) -> Vec<u8> {
    path.into().into_vec()
}

pub fn from_vec(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// The path with `/` between its parts, as git and rules write it.
pub fn with_slashes(path: impl Into<OsString>) -> OsString {
    path.into()
}

/// A program's name without its folder.
pub fn program_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Fails for a path that the system would take for another file than it spells. There is none here.
pub fn ensure_literal(_path: &Path, _cwd: &Path) -> io::Result<()> {
    Ok(())
}

impl Canonical for Path {
    fn canonical(&self) -> io::Result<PathBuf> {
        self.canonicalize()
    }
}
