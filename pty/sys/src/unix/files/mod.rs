//! Files and folders: what the system knows of them, who may open them, and changing them in one step.

mod disk;
mod metadata;
pub mod no_follow;
mod tree;

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

pub use self::disk::{DiskSpace, disk_space, reserve_space, sync_files, sync_folder};
pub use self::metadata::{
    FileId, FileTime, Owner, Stamp, bytes_on_disk, changed_at, is_executable, is_private, is_socket,
    is_writable_by_all, link_count, mode, modified_at,
};
pub use self::tree::remove_tree;

/// Makes a folder that only this user can enter, and refuses one that belongs to someone else.
pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::symlink_metadata(path)?;
    if Owner::of(&metadata).user != Owner::current().user {
        return Err(io::Error::other(format!("{} belongs to another user", path.display())));
    }
    if metadata.is_dir() && !is_private(&metadata) {
        set_mode(path, 0o700)?;
    }
    Ok(())
}

/// Options with which a new file can be opened by this user alone. The caller adds how to open it.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Leaves an open file to its owner alone.
pub fn make_private(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o600))
}

/// Sets the bits that [`mode`] gives. A link is followed.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Replaces a file in one step. The new one is readable by its owner alone.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

/// Removes a file or a link. One that is missing is no error.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Opens a file to read and write it where it is. This fails if `path` itself is a link.
pub fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path)
}

/// Opens a file to read it. This fails if `path` itself is a link, and does not wait if it is a named pipe.
pub fn open_untrusted(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Takes a lock that lasts while any process has the file open, so that a child can inherit it. `None` if it is taken.
pub fn try_inheritable_lock(path: &Path) -> io::Result<Option<File>> {
    let lock = File::options().create(true).append(true).open(path)?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Waits for a folder to be free of other threads and processes, and holds it until the result is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let held = File::open(folder)?;
    held.lock()?;
    Ok(held)
}

/// Empties a file that is open for appending.
pub fn empty(file: &File) -> io::Result<()> {
    file.set_len(0)
}

/// Whether both paths name one file. Links at their ends are not followed.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let Ok(one) = one.symlink_metadata() else { return false };
    other.symlink_metadata().is_ok_and(|other| one.dev() == other.dev() && one.ino() == other.ino())
}

/// Fills `buffer` from `offset` on, whatever the file's position.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Writes from `offset` on, whatever the file's position.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Makes `link` a symbolic link to `target`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Whether the system would let this process run `path`. A mount that forbids programs counts.
pub fn can_run(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Whether the system would let this process write to `path`. A read-only mount counts.
pub fn can_write(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}
