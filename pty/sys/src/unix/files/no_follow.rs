//! Opening and replacing files by paths whose links have already been followed and judged.
//!
//! A command may be running meanwhile, and could put a link in the place of a folder. So none is followed here.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags, linkat, mkdirat, openat, renameat, symlinkat, unlinkat};
use rustix::io::Errno;

use super::Owner;
pub use crate::types::Attributes;
use crate::unix::native;

const FLAGS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);
/// The most that Linux allows for the list of a file's extended attributes, and for one value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// `None` where there is nothing at `path`. A link is described and not followed.
pub fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some),
    }
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(".".as_ref())
}

/// What to do about a folder on the way that does not exist.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Create,
    Fail,
}

/// Opens `path` one name at a time.
fn open_folder(path: &Path, missing: Missing) -> io::Result<OwnedFd> {
    let flags = FLAGS | OFlags::DIRECTORY | native::files::PASS_THROUGH;
    let mut folder = OwnedFd::from(File::open("/")?);
    for name in path.iter().skip(1) {
        folder = match openat(&folder, name, flags, Mode::empty()) {
            Err(Errno::NOENT) if missing == Missing::Create => match mkdirat(&folder, name, Mode::from_raw_mode(0o777))
            {
                Ok(()) | Err(Errno::EXIST) => openat(&folder, name, flags, Mode::empty())?,
                Err(error) => return Err(error.into()),
            },
            opened => opened?,
        };
    }
    Ok(folder)
}

fn folder_of(path: &Path, missing: Missing) -> io::Result<OwnedFd> {
    open_folder(path.parent().unwrap_or(Path::new("/")), missing)
}

fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let file = File::from(openat(folder_of(path, Missing::Fail)?, name_of(path), FLAGS | flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn open(path: &Path) -> io::Result<File> {
    open_with(path, OFlags::RDONLY)
}

pub fn remove(path: &Path) -> io::Result<()> {
    Ok(unlinkat(folder_of(path, Missing::Fail)?, name_of(path), AtFlags::empty())?)
}

/// The folder has to be empty.
pub fn remove_folder(path: &Path) -> io::Result<()> {
    Ok(unlinkat(folder_of(path, Missing::Fail)?, name_of(path), AtFlags::REMOVEDIR)?)
}

/// Makes a folder and those above it. One that is there already is fine.
pub fn make_folder(path: &Path) -> io::Result<()> {
    open_folder(path, Missing::Create).map(drop)
}

pub fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
    native::files::set_folder_mode(open_folder(path, Missing::Fail)?, Permissions::from_mode(mode))
}

/// A name for a file that is still being written, beside the one that it will replace.
pub fn draft_name() -> String {
    format!(".ws-{:016x}", fastrand::u64(..))
}

/// Has `make` create `draft` in the folder of `path`, then moves that to `path` in one step.
fn swap_in(path: &Path, draft: &str, make: impl FnOnce(&OwnedFd) -> io::Result<()>) -> io::Result<()> {
    let folder = folder_of(path, Missing::Create)?;
    let swapped = make(&folder).and_then(|()| Ok(renameat(&folder, draft, &folder, name_of(path))?));
    if swapped.is_err()
        && let Err(error) = unlinkat(&folder, draft, AtFlags::empty())
    {
        tracing::debug!(%error, "cannot remove the draft of a write that failed");
    }
    swapped
}

fn create(folder: &OwnedFd, name: &str, mode: Mode) -> io::Result<File> {
    Ok(openat(folder, name, FLAGS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?.into())
}

/// Extended attributes include access lists and labels. Those that this user may not set are left out.
fn copy_extended_attributes(from: &File, to: &File) {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..])
            && let Err(error) = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty())
        {
            tracing::debug!(%error, "cannot copy an extended attribute");
        }
    }
}

/// Puts a file at `path` in one step, whatever was there.
pub fn put(path: &Path, draft: &str, contents: &mut impl Read, attributes: Attributes) -> io::Result<()> {
    swap_in(path, draft, |folder| {
        let mut file = create(folder, draft, Mode::RUSR | Mode::WUSR)?;
        io::copy(contents, &mut file)?;
        if let Some(Owner { user, group }) = attributes.owner
            && fchown(&file, Some(user), Some(group)).is_err()
            && let Err(error) = fchown(&file, None, Some(group))
        {
            tracing::debug!(%error, "cannot give a file its owner or its group");
        }
        if let Ok(old) = open(path) {
            copy_extended_attributes(&old, &file);
        }
        file.set_permissions(Permissions::from_mode(attributes.mode))
    })
}

pub fn put_link(path: &Path, draft: &str, target: &[u8]) -> io::Result<()> {
    swap_in(path, draft, |folder| Ok(symlinkat(target, folder, draft)?))
}

/// Makes `path` another name of the file `existing`.
pub fn put_hard_link(path: &Path, draft: &str, existing: &Path) -> io::Result<()> {
    let source = folder_of(existing, Missing::Fail)?;
    swap_in(path, draft, |folder| Ok(linkat(source, name_of(existing), folder, draft, AtFlags::empty())?))
}

/// Gives a file new bytes, and leaves its mode, owner and extended attributes.
///
/// That takes one step, so that a full disk or a crash cannot leave half of it. Only a file that belongs to someone else,
/// or whose folder is read-only, is written in place.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let contents = contents.as_ref();
    let draft = draft_name();
    let old = match open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return swap_in(path, &draft, |folder| {
                create(folder, &draft, Mode::from_raw_mode(0o666))?.write_all(contents)
            });
        }
        opened => opened?,
    };
    let before = old.metadata()?;
    if before.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let swapped = swap_in(path, &draft, |folder| {
        let mut file = create(folder, &draft, Mode::RUSR | Mode::WUSR)?;
        let owner = Owner::of(&before);
        if Owner::of(&file.metadata()?) != owner {
            fchown(&file, Some(owner.user), Some(owner.group))?;
        }
        file.write_all(contents)?;
        copy_extended_attributes(&old, &file);
        file.set_permissions(before.permissions())
    });
    match swapped {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let mut file = open_with(path, OFlags::WRONLY)?;
            file.write_all(contents)?;
            file.set_len(contents.len() as u64)
        }
        swapped => swapped,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        replace(&root.join("real/file"), "text").unwrap();
        std::os::unix::fs::symlink("real", root.join("link")).unwrap();
        assert!(open(&root.join("real/file")).is_ok() && open(&root.join("link/file")).is_err());
        assert!(replace(&root.join("link/new"), "text").is_err() && !root.join("real/new").exists());
        assert!(set_folder_mode(&root.join("link"), 0o700).is_err());
    }
}
