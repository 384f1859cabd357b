//! The system's limits on open files and processes, and the errors that show that one was reached.

use std::io;
use std::os::fd::AsFd;

pub use crate::types::Lack;
use rustix::process::{Resource, getrlimit, setrlimit};

impl Lack {
    pub fn of(error: &io::Error) -> Option<Self> {
        match system_number(error)? {
            libc::EMFILE | libc::ENFILE => Some(Self::Descriptors),
            libc::ENOMEM => Some(Self::Memory),
            libc::EAGAIN => Some(Self::Processes),
            _ => None,
        }
    }
}

/// `tempfile` wraps an error to name its path, and then only the words keep the system's number.
fn system_number(error: &io::Error) -> Option<i32> {
    let from_words = || error.to_string().split_once("(os error ")?.1.split_once(')')?.0.parse().ok();
    error.raw_os_error().or_else(from_words)
}

/// The call failed for lack of a descriptor or of memory, so it says nothing about the file that it named.
pub fn is_shortage(error: &io::Error) -> bool {
    matches!(Lack::of(error), Some(Lack::Descriptors | Lack::Memory))
}

/// Whether this process could open `count` more descriptors. Under a very low limit, a third of it is enough.
pub fn has_spare_descriptors(count: u64) -> bool {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let mut trials = Vec::new();
    for _ in 0..count.min(limit / 3) {
        match io::stderr().as_fd().try_clone_to_owned() {
            Ok(trial) => trials.push(trial),
            Err(error) => return !is_shortage(&error),
        }
    }
    true
}

/// Lets this process and its children open `wanted` descriptors, or as many as the system allows. It lowers no limit.
pub fn raise_descriptor_limit(wanted: u64) -> io::Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    limit.current = limit.current.map(|current| current.max(allowed));
    Ok(setrlimit(Resource::Nofile, limit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_tempfile_has_wrapped_keeps_its_number() {
        let folder = tempfile::tempdir().unwrap();
        let error = tempfile::NamedTempFile::new_in(folder.path().join("missing")).unwrap_err();
        assert_eq!(system_number(&error), Some(libc::ENOENT));
    }
}
