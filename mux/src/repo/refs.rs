//! Git's refs, read from their files. That works in a repository too damaged for git itself, and starts no process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use tracing::debug;
use ws_sys::files::no_follow;
use ws_sys::shortage::is_shortage;

use super::disk::readable_entries;

/// This maps a full name, such as `refs/heads/main`, to an object's id or to `ref: NAME`.
pub type Refs = BTreeMap<String, String>;

pub const STASH: &str = "refs/stash";
const MAX_VALUE_BYTES: u64 = 4096;

/// Returns `None` where there is no such file, or something else stands in its place.
fn open(path: &Path) -> io::Result<Option<fs::File>> {
    match no_follow::open(path) {
        Ok(file) => Ok(Some(file)),
        Err(error) if is_shortage(&error) => Err(error),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            debug!(%error, "a file of refs cannot be opened");
            Ok(None)
        }
    }
}

/// The value in a loose ref's file, or in `HEAD`.
pub fn read_loose(path: &Path) -> io::Result<Option<String>> {
    let Some(file) = open(path)? else { return Ok(None) };
    let mut value = Vec::new();
    file.take(MAX_VALUE_BYTES).read_to_end(&mut value)?;
    Ok(Some(String::from_utf8_lossy(&value).trim_end().into()))
}

pub fn packed(git_folder: &Path) -> io::Result<Refs> {
    let mut listing = Vec::new();
    if let Some(mut file) = open(&git_folder.join("packed-refs"))? {
        file.read_to_end(&mut listing)?;
    }
    let listing = String::from_utf8_lossy(&listing);
    let entries = listing.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| is_plain_name(name));
    Ok(entries.map(|(id, name)| (name.into(), id.into())).collect())
}

/// An agent can write these files, so a name must not lead out of `refs`.
fn is_plain_name(name: &str) -> bool {
    name.starts_with("refs/") && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}

pub fn loose(git_folder: &Path) -> io::Result<Refs> {
    let mut refs = Refs::new();
    let mut folders = vec!["refs".to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(git_folder.join(&folder)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let name = format!("{folder}/{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                folders.push(name);
            } else if !name.ends_with(".lock")
                && let Some(value) = read_loose(&entry.path())?
            {
                refs.insert(name, value);
            }
        }
    }
    Ok(refs)
}

/// The loose ones are read first, as git does: one that is being packed is then found in one place or the other.
pub fn all(git_folder: &Path) -> io::Result<Refs> {
    let loose = loose(git_folder)?;
    let mut refs = packed(git_folder)?;
    refs.extend(loose);
    Ok(refs)
}

/// The full name that a `HEAD` with this value points to.
pub fn target(value: &str) -> Option<&str> {
    value.strip_prefix("ref: ")
}

pub fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The branches that the checkouts of a repository are on, but for the checkout whose git folder is `own`.
pub fn checked_out_elsewhere(common: &Path, own: &Path) -> io::Result<BTreeSet<String>> {
    let mut git_folders: Vec<_> = readable_entries(&common.join("worktrees")).iter().map(fs::DirEntry::path).collect();
    git_folders.push(common.into());
    let mut branches = BTreeSet::new();
    for folder in git_folders {
        if folder != own
            && let Some(head) = read_loose(&folder.join("HEAD"))?
            && let Some(branch) = target(&head)
        {
            branches.insert(branch.to_owned());
        }
    }
    Ok(branches)
}
