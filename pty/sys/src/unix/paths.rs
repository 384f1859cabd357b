//! Paths as bytes, which is how git prints them and how they are stored. No name is lost on the way there and back.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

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
