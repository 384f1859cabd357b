//! Opening and replacing files by paths whose links have already been followed and judged.
//!
//! A command may be running meanwhile, and could put a link in the place of a folder. So none is followed here.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags, linkat, mkdirat, openat, renameat, symlinkat, unlinkat};
use rustix::io::Errno;

const FLAGS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);
/// The most that Linux allows for the list of a file's extended attributes, and for one value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// What a new file is given beside its bytes.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    /// The user and the group, which are set where that is allowed.
    pub owner: Option<(u32, u32)>,
}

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

fn folder_of(path: &Path, creates: bool) -> io::Result<OwnedFd> {
    // A person may pass through a folder that they may not list.
    #[cfg(target_os = "linux")]
    let flags = FLAGS | OFlags::DIRECTORY | OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let flags = FLAGS | OFlags::DIRECTORY;
    let mut folder = OwnedFd::from(File::open("/")?);
    for name in path.parent().into_iter().flat_map(|parent| parent.iter().skip(1)) {
        folder = match openat(&folder, name, flags, Mode::empty()) {
            Err(Errno::NOENT) if creates => match mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => openat(&folder, name, flags, Mode::empty())?,
                Err(error) => return Err(error.into()),
            },
            opened => opened?,
        };
    }
    Ok(folder)
}

fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let file = File::from(openat(folder_of(path, false)?, name_of(path), FLAGS | flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn open(path: &Path) -> io::Result<File> {
    open_with(path, OFlags::RDONLY)
}

pub fn remove(path: &Path) -> io::Result<()> {
    Ok(unlinkat(folder_of(path, false)?, name_of(path), AtFlags::empty())?)
}

/// Fails unless it is empty.
pub fn remove_folder(path: &Path) -> io::Result<()> {
    Ok(unlinkat(folder_of(path, false)?, name_of(path), AtFlags::REMOVEDIR)?)
}

/// With those above it. One that is there already is fine.
pub fn make_folder(path: &Path) -> io::Result<()> {
    folder_of(&path.join("any"), true).map(drop)
}

pub fn set_folder_mode(path: &Path, mode: u32) -> io::Result<()> {
    let folder = folder_of(&path.join("any"), false)?;
    // It may be unreadable, so it cannot be opened as `fchmod` needs.
    #[cfg(target_os = "linux")]
    return std::fs::set_permissions(
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)),
        Permissions::from_mode(mode),
    );
    #[cfg(not(target_os = "linux"))]
    File::from(folder).set_permissions(Permissions::from_mode(mode))
}

/// A name for a file that is still being written, beside the one that it will replace.
pub fn draft_name() -> String {
    format!(".ws-{:016x}", fastrand::u64(..))
}

/// Has `make` create `draft` in the folder of `path`, then moves that to `path` in one step.
fn swap_in(path: &Path, draft: &str, make: impl FnOnce(&OwnedFd) -> io::Result<()>) -> io::Result<()> {
    let folder = folder_of(path, true)?;
    let swapped = make(&folder).and_then(|()| Ok(renameat(&folder, draft, &folder, name_of(path))?));
    swapped.inspect_err(|_| _ = unlinkat(&folder, draft, AtFlags::empty()))
}

fn create(folder: &OwnedFd, name: &str, mode: Mode) -> io::Result<File> {
    Ok(openat(folder, name, FLAGS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?.into())
}

/// Access lists and labels are among them. Those that this user may not set are left out.
fn copy_extended_attributes(from: &File, to: &File) {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Puts a file at `path` in one step, whatever was there.
pub fn put(path: &Path, draft: &str, contents: &mut impl Read, attributes: Attributes) -> io::Result<()> {
    swap_in(path, draft, |folder| {
        let mut file = create(folder, draft, Mode::RUSR | Mode::WUSR)?;
        io::copy(contents, &mut file)?;
        if let Some((user, group)) = attributes.owner {
            _ = fchown(&file, Some(user), Some(group)).or_else(|_| fchown(&file, None, Some(group)));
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
    let source = folder_of(existing, false)?;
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
        let fresh = file.metadata()?;
        if (fresh.uid(), fresh.gid()) != (before.uid(), before.gid()) {
            fchown(&file, Some(before.uid()), Some(before.gid()))?;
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
