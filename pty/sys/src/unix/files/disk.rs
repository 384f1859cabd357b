//! The disk that a folder lies on: its room, and flushing it.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;

pub use crate::types::DiskSpace;
use crate::unix::native;

pub fn disk_space(folder: &Path) -> io::Result<DiskSpace> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(DiskSpace {
        total_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
        free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
    })
}

/// Has the disk set `bytes` aside for `file`. Some file systems cannot.
pub fn reserve_space(file: &File, bytes: u64) -> io::Result<()> {
    Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

/// Makes the names in a folder survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes new files survive a power cut. They all lie on the disk of `folder`.
pub fn sync_files<P: AsRef<Path>>(folder: &Path, paths: &[P]) -> io::Result<()> {
    /// Past this many, flushing the whole disk is quicker.
    const MAX_ONE_BY_ONE: usize = 64;
    if paths.is_empty() {
        return Ok(());
    }
    if paths.len() > MAX_ONE_BY_ONE {
        return native::files::sync_disk(folder);
    }
    for path in paths {
        match super::no_follow::open(path.as_ref()) {
            Ok(file) => file.sync_data()?,
            // Links and folders are among the paths, and they have no bytes to sync.
            Err(error) => tracing::debug!(%error, "a written path cannot be opened to sync it"),
        }
    }
    sync_folder(folder)
}
