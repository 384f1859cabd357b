//! Removing a folder that programs have filled.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags};
use rustix::path::Arg;

/// Removes `path` and all in it, also read-only folders such as Go's module cache. A link is removed and not followed,
/// and a path that is missing is no error.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => remove_folder(path),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn remove_folder(path: &Path) -> io::Result<()> {
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    if let Err(error) = make_writable(CWD, path) {
        // The second try reports what this could not mend.
        tracing::debug!(%error, "cannot make a folder writable to remove it");
    }
    fs::remove_dir_all(path)
}

/// Goes from descriptor to descriptor, so that no path gets too long and no link is entered.
fn make_writable(parent: BorrowedFd, name: impl Arg + Copy) -> io::Result<()> {
    let status = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    if FileType::from_raw_mode(status.st_mode) != FileType::Directory {
        return Ok(());
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = match rustix::fs::openat(parent, name, flags, Mode::empty()) {
        // A folder that cannot be read has no descriptor to change its mode through.
        Err(rustix::io::Errno::ACCESS) => {
            rustix::fs::chmodat(parent, name, Mode::RWXU, AtFlags::empty())?;
            rustix::fs::openat(parent, name, flags, Mode::empty())?
        }
        opened => opened?,
    };
    rustix::fs::fchmod(&folder, Mode::RWXU)?;
    for entry in Dir::read_from(&folder)? {
        let entry = entry?;
        if entry.file_name() == c"." || entry.file_name() == c".." {
            continue;
        }
        // One folder that belongs to somebody else must not keep the others.
        if let Err(error) = make_writable(folder.as_fd(), entry.file_name()) {
            tracing::debug!(%error, "cannot make an inner folder writable to remove it");
        }
    }
    Ok(())
}
