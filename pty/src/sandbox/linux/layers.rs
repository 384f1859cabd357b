//! Copy-on-write mounts of the person's caches and toolchains. They live in the mount namespace that a project shares.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, StatVfsMountFlags, StatxAttributes, StatxFlags, statx};
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind, mount_remount, unmount};

use crate::sandbox::Layer;

const FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

fn is_mounted(path: &Path) -> bool {
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Shows `source` at `path`, read-only.
pub fn bind_read_only(source: &Path, path: &Path) -> io::Result<()> {
    mount_bind(source, path)?;
    // A user namespace may not drop the flags that a mount came with.
    let locked = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let kept = MountFlags::from_bits_retain((rustix::fs::statvfs(path)?.f_flag & locked).bits() as u32);
    Ok(mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}

fn overlay(layer: &Layer, more_options: &str) -> io::Result<()> {
    // By descriptor, since a comma or a colon in a path would be taken for syntax.
    let folders = [File::open(&layer.real)?, File::open(&layer.changes)?, File::open(&layer.work)?];
    let [lower, upper, work] = folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr{more_options}"))?;
    Ok(mount("overlay", &layer.merged, "overlay", FLAGS, options.as_c_str())?)
}

fn make_folders(layer: &Layer) -> io::Result<()> {
    [&layer.changes, &layer.work, &layer.merged].into_iter().try_for_each(fs::create_dir_all)
}

/// Mounts those that are not yet, and has the others see what the person has changed since.
pub fn show(shared: &Path, layers: &[Layer]) -> Result<()> {
    for layer in layers {
        if is_mounted(&layer.merged) {
            // This drops the names that the kernel remembers. It fails on what is no overlay, which needs none of it.
            _ = mount_remount(&layer.merged, FLAGS, "");
            continue;
        }
        let mounting = File::create(shared.join("mounting.lock"))?;
        mounting.lock()?;
        make_folders(layer)?;
        if is_mounted(&layer.merged) || overlay(layer, "").is_ok() {
            continue;
        }
        let shown = match layer.is_toolchain {
            true => bind_read_only(&layer.real, &layer.merged),
            false => mount_bind(&layer.changes, &layer.merged).map_err(Into::into),
        };
        shown.with_context(|| format!("cannot show {}", layer.real.display()))?;
    }
    Ok(())
}

/// Fails where the kernel or the state folder's file system cannot make a layer.
pub fn try_one(shared: &Path) -> io::Result<()> {
    let folder = shared.join("trial");
    let [real, changes, work, merged] = ["real", "changes", "work", "merged"].map(|name| folder.join(name));
    let layer = Layer { real, changes, work, merged, is_toolchain: false };
    fs::create_dir_all(&layer.real)?;
    make_folders(&layer)?;
    let tried = overlay(&layer, ",volatile").and_then(|()| Ok(unmount(&layer.merged, UnmountFlags::empty())?));
    crate::remove_tree(&folder).and(tried)
}
