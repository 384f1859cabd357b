//! Opening and replacing files by paths whose links have already been followed and judged.
//!
//! A link or a junction on the way is refused. The look is a step of its own, so a command could swap one in just after
//! it. That gains nothing here, where every command can already write wherever the person can.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::FileTypeExt;
use std::path::Path;

use super::{patiently, set_mode};
pub use crate::types::Attributes;

pub fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

fn ensure_no_link(path: &Path) -> io::Result<()> {
    match path.ancestors().find(|part| part.is_symlink()) {
        Some(link) => Err(io::Error::other(format!("{} is a link", link.display()))),
        None => Ok(()),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn open_with(path: &Path, options: &OpenOptions) -> io::Result<File> {
    ensure_no_link(path)?;
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    options.open(path)
}

pub fn open(path: &Path) -> io::Result<File> {
    open_with(path, File::options().read(true))
}

pub fn remove(path: &Path) -> io::Result<()> {
    ensure_no_link(folder_of(path))?;
    unlink(path)
}

/// Removes a file, or a link of either kind.
pub(super) fn unlink(path: &Path) -> io::Result<()> {
    match path.symlink_metadata()?.file_type() {
        kind if kind.is_symlink_dir() => fs::remove_dir(path),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => patiently(|| fs::remove_file(path)),
    }
}

pub fn remove_folder(path: &Path) -> io::Result<()> {
    ensure_no_link(path)?;
    fs::remove_dir(path)
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    ensure_no_link(path)?;
    fs::create_dir_all(path)
}

/// A folder has no mode.
pub fn set_folder_mode(path: &Path, _mode: u32) -> io::Result<()> {
    ensure_no_link(path)
}

pub fn draft_name() -> String {
    format!(".ws-{:016x}", fastrand::u64(..))
}

/// Has `make` create `draft` in the folder of `path`, then moves that to `path` in one step.
pub(super) fn swap_in(path: &Path, draft: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(draft);
    let swapped = make(&draft).and_then(|()| patiently(|| fs::rename(&draft, path)));
    if swapped.is_err()
        && let Err(error) = fs::remove_file(&draft)
    {
        tracing::debug!(%error, "cannot remove the draft of a write that failed");
    }
    swapped
}

fn put_with(path: &Path, draft: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    make_folder(folder_of(path))?;
    swap_in(path, draft, |draft| {
        make(draft)?;
        // Nothing can be moved over a read-only file.
        if metadata(path)?.is_some_and(|old| old.is_file() && old.permissions().readonly()) {
            set_mode(path, 0o644)?;
        }
        Ok(())
    })
}

pub fn put(path: &Path, draft: &str, contents: &mut impl Read, attributes: Attributes) -> io::Result<()> {
    put_with(path, draft, |draft| {
        io::copy(contents, &mut File::create_new(draft)?)?;
        set_mode(draft, attributes.mode)
    })
}

pub fn put_link(path: &Path, draft: &str, target: &[u8]) -> io::Result<()> {
    put_with(path, draft, |draft| super::symlink(crate::paths::from_bytes(target), draft))
}

pub fn put_hard_link(path: &Path, draft: &str, existing: &Path) -> io::Result<()> {
    ensure_no_link(folder_of(existing))?;
    put_with(path, draft, |draft| fs::hard_link(existing, draft))
}

/// The new file has the rights of its folder. One that another program holds open is written in place, if that allows it.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let contents = contents.as_ref();
    ensure_no_link(path)?;
    if metadata(path)?.is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    match put_with(path, &draft_name(), |draft| File::create_new(draft)?.write_all(contents)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && path.is_file() => {
            let mut file = open_with(path, File::options().write(true))?;
            file.write_all(contents)?;
            file.set_len(contents.len() as u64)
        }
        swapped => swapped,
    }
}
