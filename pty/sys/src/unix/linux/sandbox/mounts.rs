//! Bind mounts and overlays, in a mount namespace of this user's.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, StatVfsMountFlags, StatxAttributes, StatxFlags, statx};
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind, mount_remount};

use super::namespaces::descriptor_path;

const OVERLAY_FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub fn is_mounted(path: &Path) -> bool {
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Whether `path`, as seen from `root`, is a regular file with nothing mounted on it.
pub fn is_unmounted_file(root: &File, path: &Path) -> bool {
    let inner = path.strip_prefix("/").unwrap_or(path);
    let Ok(found) = statx(root, inner, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE) else { return false };
    FileType::from_raw_mode(found.stx_mode.into()).is_file()
        && !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
}

/// Shows `source` at `path`.
pub fn bind(source: &Path, path: &Path) -> io::Result<()> {
    Ok(mount_bind(source, path)?)
}

pub fn bind_read_only(source: &Path, path: &Path) -> io::Result<()> {
    bind(source, path)?;
    // A user namespace may not drop the flags that a mount came with.
    let locked = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let kept = MountFlags::from_bits_retain((rustix::fs::statvfs(path)?.f_flag & locked).bits() as u32);
    Ok(mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}

/// Two folders that show as one at `merged`. What is written there goes to `upper`.
pub struct Overlay<'a> {
    pub lower: &'a Path,
    pub upper: &'a Path,
    /// An empty folder for the kernel's own use.
    pub work: &'a Path,
    pub merged: &'a Path,
}

impl Overlay<'_> {
    pub fn mount(&self) -> io::Result<()> {
        self.mount_with("")
    }

    /// Mounts it and takes it away again, without flushing the disk for that.
    pub fn try_out(&self) -> io::Result<()> {
        self.mount_with(",volatile")?;
        Ok(rustix::mount::unmount(self.merged, UnmountFlags::empty())?)
    }

    fn mount_with(&self, more_options: &str) -> io::Result<()> {
        // The folders go by descriptor, since a comma or a colon in a path would be taken for syntax.
        let lower = File::open(self.lower)?;
        let upper = File::open(self.upper)?;
        let work = File::open(self.work)?;
        let options = CString::new(format!(
            "lowerdir={},upperdir={},workdir={},userxattr{more_options}",
            descriptor_path(&lower),
            descriptor_path(&upper),
            descriptor_path(&work),
        ))?;
        Ok(mount("overlay", self.merged, "overlay", OVERLAY_FLAGS, options.as_c_str())?)
    }

    /// Has the kernel forget the names that it has looked up, so that changes to `lower` show.
    pub fn refresh(&self) -> io::Result<()> {
        Ok(mount_remount(self.merged, OVERLAY_FLAGS, "")?)
    }
}
