//! Folders and disks on macOS.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::OFlags;

/// macOS opens only folders that may be listed.
pub const PASS_THROUGH: OFlags = OFlags::empty();

pub fn set_folder_mode(folder: OwnedFd, permissions: Permissions) -> io::Result<()> {
    File::from(folder).set_permissions(permissions)
}

/// macOS can only flush every disk.
pub fn sync_disk(_folder: &Path) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}
