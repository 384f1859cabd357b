//! Files and folders: what the system knows of them, who may open them, and changing them in one step.

mod metadata;
pub mod no_follow;

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, GetDiskFreeSpaceExW, GetFileInformationByHandle, ReOpenFile,
};

pub use self::metadata::{
    FileId, FileTime, Owner, Stamp, bytes_on_disk, changed_at, is_executable, is_private, is_socket,
    is_writable_by_all, link_count, mode, modified_at,
};
use super::security;
use super::win32::{check, has_code, own, wide};
pub use crate::types::DiskSpace;

/// Tries again for a moment while something else has the file open, as a virus scanner does with each new one.
pub(super) fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for pause in [1, 2, 5, 10, 20, 50, 100, 200] {
        match attempt() {
            Err(error) if has_code(&error, ERROR_SHARING_VIOLATION) || has_code(&error, ERROR_ACCESS_DENIED) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            done => return done,
        }
    }
    attempt()
}

/// The numbers of an open file and of its disk, as one.
pub(super) fn identity(file: &File) -> io::Result<u128> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the file is open, and this only writes `found`.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) })?;
    let parts = [found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow];
    Ok(parts.into_iter().fold(0, |whole, part| whole << 32 | u128::from(part)))
}

/// It may be a folder. With no rights asked for, this gets in nobody's way.
fn identity_at(path: &Path, flags: u32) -> io::Result<u128> {
    identity(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags).open(path)?)
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    security::make_folder_private(path)
}

/// A new file is as private as its folder.
pub fn private_options() -> OpenOptions {
    File::options()
}

pub fn make_private(_file: &File) -> io::Result<()> {
    Ok(())
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let metadata = path.metadata()?;
    let mut permissions = metadata.permissions();
    // On a folder, the attribute means something else.
    permissions.set_readonly(metadata.is_file() && mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let name = format!(".tmp{:016x}", fastrand::u64(..));
    no_follow::swap_in(path, &name, |draft| File::create_new(draft)?.write_all(contents))
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match no_follow::unlink(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

pub fn remove_tree(path: &Path) -> io::Result<()> {
    match no_follow::metadata(path)? {
        Some(metadata) if metadata.is_dir() => patiently(|| fs::remove_dir_all(path)),
        Some(_) => remove_if_present(path),
        None => Ok(()),
    }
}

pub fn open_in_place(path: &Path) -> io::Result<File> {
    no_follow::open_with(path, File::options().read(true).write(true))
}

pub use no_follow::open as open_untrusted;

/// A lock of Windows's own ends with the process that took it. But a file can be opened so that it has no other writer.
pub fn try_inheritable_lock(path: &Path) -> io::Result<Option<File>> {
    match File::options().create(true).append(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path) {
        Err(error) if has_code(&error, ERROR_SHARING_VIOLATION) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Only files can be locked, so one in the person's temporary folder stands for `folder`.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    let path = std::env::temp_dir().join(format!("ws-{:x}.lock", identity_at(folder, 0)?));
    let held = File::options().create(true).truncate(false).write(true).open(path)?;
    held.lock()?;
    Ok(held)
}

pub fn empty(file: &File) -> io::Result<()> {
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // The right to append is not enough for it.
    // SAFETY: the file is open, and the handle is new.
    File::from(unsafe { own(ReOpenFile(file.as_raw_handle(), GENERIC_WRITE, sharing, 0)) }?).set_len(0)
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| identity_at(path, FILE_FLAG_OPEN_REPARSE_POINT).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// This moves the file's position.
pub fn read_exact_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        let length @ 1.. = file.seek_read(buffer, offset)? else { return Err(ErrorKind::UnexpectedEof.into()) };
        buffer = &mut buffer[length..];
        offset += length as u64;
    }
    Ok(())
}

/// This moves the file's position.
pub fn write_all_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        let length @ 1.. = file.seek_write(bytes, offset)? else { return Err(ErrorKind::WriteZero.into()) };
        bytes = &bytes[length..];
        offset += length as u64;
    }
    Ok(())
}

/// This needs Developer Mode, or an administrator.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    if link.as_ref().with_file_name("").join(&target).is_dir() {
        std::os::windows::fs::symlink_dir(target, link)
    } else {
        std::os::windows::fs::symlink_file(target, link)
    }
}

pub fn can_run(path: &Path) -> bool {
    path.is_file()
}

pub fn can_write(path: &Path) -> bool {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).is_ok()
}

pub fn disk_space(folder: &Path) -> io::Result<DiskSpace> {
    // A share's name has to end with a backslash.
    let name = wide(folder.join(""));
    let mut disk = DiskSpace { total_bytes: 0, free_bytes: 0 };
    // SAFETY: the name ends with a NUL.
    check(unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut disk.free_bytes, &mut disk.total_bytes, null_mut()) })?;
    Ok(disk)
}

/// A file has no holes unless it asks for them, so its length is set aside.
pub fn reserve_space(file: &File, bytes: u64) -> io::Result<()> {
    file.set_len(bytes)
}

/// NTFS keeps a journal of names, and Windows documents no way to flush a folder.
pub fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// Only an administrator can flush a whole disk, so this goes one by one.
pub fn sync_files<P: AsRef<Path>>(_folder: &Path, paths: &[P]) -> io::Result<()> {
    for path in paths {
        match no_follow::open_with(path.as_ref(), File::options().write(true)) {
            Ok(file) => file.sync_data()?,
            Err(error) => tracing::debug!(%error, "a written path cannot be opened to sync it"),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_lasts_until_its_last_handle_is_closed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let heir = try_inheritable_lock(&path).unwrap().unwrap().try_clone().unwrap();
        assert!(try_inheritable_lock(&path).unwrap().is_none());
        drop(heir);
        assert!(try_inheritable_lock(&path).unwrap().is_some());
    }

    #[test]
    fn a_locked_log_can_be_emptied_by_its_writer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut log = File::options().create(true).read(true).append(true).open(&path).unwrap();
        log.lock().unwrap();
        log.write_all(b"old").unwrap();
        empty(&log).unwrap();
        log.write_all(b"new").unwrap();
        drop(log);
        assert_eq!(fs::read(path).unwrap(), b"new");
    }
}
