//! The disk that a folder lies on: its room, and flushing it.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;

use crate::unix::native;

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    pub total_bytes: u64,
    /// What an ordinary user may still write.
    pub free_bytes: u64,
}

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

/// Makes all that was written to the disk of `folder` survive a power cut.
pub fn sync_disk(folder: &Path) -> io::Result<()> {
    native::files::sync_disk(folder)
}
