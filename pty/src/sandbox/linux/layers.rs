//! Copy-on-write mounts of the person's caches and toolchains. They live in the mount namespace that a project shares.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use ws_sys::linux_sandbox::mounts::{self, Overlay};

use crate::sandbox::Layer;

fn overlay(layer: &Layer) -> Overlay<'_> {
    Overlay { lower: &layer.real, upper: &layer.changes, work: &layer.work, merged: &layer.merged }
}

fn make_folders(layer: &Layer) -> io::Result<()> {
    for folder in [&layer.changes, &layer.work, &layer.merged] {
        fs::create_dir_all(folder)?;
    }
    Ok(())
}

/// Mounts those layers that are not yet, and has the others see what the person has changed since.
pub fn show(shared: &Path, layers: &[Layer]) -> Result<()> {
    for layer in layers {
        if !mounts::is_mounted(&layer.merged) {
            mount(shared, layer)?;
        } else if let Err(error) = overlay(layer).refresh() {
            // This fails on what is no overlay, which needs none of it.
            tracing::debug!(%error, layer = %layer.merged.display(), "cannot refresh a layer");
        }
    }
    Ok(())
}

fn mount(shared: &Path, layer: &Layer) -> Result<()> {
    let mounting = File::create(shared.join("mounting.lock"))?;
    mounting.lock()?;
    make_folders(layer)?;
    // Another holder of the project may have had the lock first.
    if mounts::is_mounted(&layer.merged) {
        return Ok(());
    }
    let Err(error) = overlay(layer).mount() else { return Ok(()) };
    tracing::debug!(%error, layer = %layer.merged.display(), "cannot mount an overlay, so only one side is shown");
    let shown = if layer.is_toolchain {
        mounts::bind_read_only(&layer.real, &layer.merged)
    } else {
        mounts::bind(&layer.changes, &layer.merged)
    };
    shown.with_context(|| format!("cannot show {}", layer.real.display()))
}

/// Fails where the kernel or the state folder's file system cannot make a layer.
pub fn try_one(shared: &Path) -> io::Result<()> {
    let folder = shared.join("trial");
    let layer = Layer {
        real: folder.join("real"),
        changes: folder.join("changes"),
        work: folder.join("work"),
        merged: folder.join("merged"),
        is_toolchain: false,
    };
    fs::create_dir_all(&layer.real)?;
    make_folders(&layer)?;
    let tried = overlay(&layer).try_out();
    crate::remove_tree(&folder)?;
    tried
}
