//! Folders and disks on Linux.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::OFlags;

/// Opens a folder that a person may pass through, though they may not list it.
pub const PASS_THROUGH: OFlags = OFlags::PATH;

pub fn set_folder_mode(folder: OwnedFd, permissions: Permissions) -> io::Result<()> {
    // `fchmod` refuses a descriptor that was opened only to pass through.
    fs::set_permissions(format!("/proc/self/fd/{}", folder.as_raw_fd()), permissions)
}

pub fn sync_disk(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}
