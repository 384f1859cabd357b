//! Copying a plugin's files, and the hashes by which the copy is known.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::files::sha256;
use crate::library::inside;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 100 << 20;

/// The hash of each file, by its path in the plugin.
pub type Hashes = BTreeMap<PathBuf, String>;

/// A link becomes a copy of what it leads to, which has to be within `bounds`: the plugin or its marketplace.
pub fn copy(from: &Path, bounds: &Path, to: &Path) -> Result<Hashes> {
    let mut walk = ignore::WalkBuilder::new(from);
    walk.standard_filters(false).follow_links(true).filter_entry(|entry| entry.file_name() != ".git");
    let mut hashes = Hashes::new();
    let mut bytes = 0;
    for (count, entry) in walk.build().enumerate() {
        ensure!(count < MAX_FILES, "it has more than {MAX_FILES} files");
        let entry = entry?;
        let inner = entry.path().strip_prefix(from)?;
        let real = inside(entry.path(), bounds).with_context(|| format!("{} leads out of it", inner.display()))?;
        let metadata = real.metadata()?;
        if metadata.is_dir() {
            fs::create_dir_all(to.join(inner))?;
        } else if metadata.is_file() {
            bytes += metadata.len();
            ensure!(bytes <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
            fs::copy(&real, to.join(inner)).with_context(|| format!("cannot copy {}", inner.display()))?;
            hashes.insert(inner.into(), sha256(&fs::read(to.join(inner))?));
        }
    }
    Ok(hashes)
}

/// The first file that is no longer as it was copied. Files that a plugin has made since, such as caches, do not count.
pub fn first_change<'a>(root: &Path, hashes: &'a Hashes) -> Option<&'a Path> {
    let is_same = |inner: &Path, hash: &str| fs::read(root.join(inner)).is_ok_and(|bytes| sha256(&bytes) == hash);
    hashes.iter().find(|(inner, hash)| !is_same(inner, hash)).map(|(inner, _)| inner.as_path())
}
