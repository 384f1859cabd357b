//! What git's indexes say: which files are tracked, and which still have the bytes of an object.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use tracing::debug;
use ws_agent::safety::sandbox::Repository;
use ws_sys::files::{FileId, FileTime, changed_at, modified_at};
use ws_sys::paths;

use crate::repo::git::Git;

/// A filter or an encoding can turn a file into other bytes of the same length. Other conversions change the length.
const CONVERTED_FILES: &str = ":(exclude,attr:!filter !working-tree-encoding)";

pub struct TrackedFile {
    pub id: String,
    /// These are the file's times as git last saw them, unless that proves nothing.
    seen: Option<FileTimes>,
}

/// What the index knows of a file on disk. It keeps 32 bits of each number.
#[derive(PartialEq)]
struct FileTimes {
    changed: IndexTime,
    modified: IndexTime,
    inode: u32,
    size: u32,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct IndexTime {
    seconds: u32,
    nanoseconds: u32,
}

impl From<FileTime> for IndexTime {
    fn from(time: FileTime) -> Self {
        Self { seconds: time.seconds as u32, nanoseconds: time.nanoseconds as u32 }
    }
}

#[derive(Default)]
struct Index {
    files: HashMap<OsString, TrackedFile>,
    folders: HashSet<OsString>,
}

/// Each index is read when it is first asked about, and is good for one scan.
pub struct Tracked<'a> {
    root: &'a Path,
    git: &'a Git,
    /// For each folder, the checkout that it is in: the project itself, a submodule or a nested clone.
    checkouts: HashMap<OsString, Option<PathBuf>>,
    indexes: HashMap<PathBuf, Index>,
    /// The project's own index, while it is being read.
    reading: Option<JoinHandle<Index>>,
}

impl TrackedFile {
    /// Whether git would call it unchanged without reading it.
    pub fn is_untouched(&self, metadata: &Metadata) -> bool {
        let now = FileTimes {
            changed: changed_at(metadata).into(),
            modified: modified_at(metadata).into(),
            inode: FileId::of(metadata).number() as u32,
            size: metadata.len() as u32,
        };
        self.seen == Some(now)
    }
}

/// Parses the lines that `ls-files --debug` puts after a name: ctime, mtime, dev and ino, uid and gid, size and flags.
fn file_times(lines: &[u8]) -> Option<FileTimes> {
    let mut numbers = str::from_utf8(lines).ok()?.split([' ', ':', '\t', '\n']).filter_map(|word| word.parse().ok());
    let changed = IndexTime { seconds: numbers.next()?, nanoseconds: numbers.next()? };
    let modified = IndexTime { seconds: numbers.next()?, nanoseconds: numbers.next()? };
    Some(FileTimes { changed, modified, inode: numbers.nth(1)?, size: numbers.nth(2)? })
}

impl Index {
    /// An index that cannot be read lists nothing, so its files are copied.
    fn load_or_empty(git: &Git, checkout: &Path) -> Self {
        Self::load(git, checkout).unwrap_or_else(|_| {
            debug!("a checkout has no index that can be read");
            Self::default()
        })
    }

    fn load(git: &Git, checkout: &Path) -> Result<Self> {
        let repository = Repository::of(checkout).context("it has no repository")?;
        let written = repository.own.join("index").symlink_metadata()?;
        anyhow::ensure!(written.is_file(), "its index is no file");
        let written = modified_at(&written).into();
        let git = git.pinned_to(checkout, &repository);
        let converted = git.spawn(&["ls-files", "-z", "--", CONVERTED_FILES], std::process::Stdio::null())?;
        let listing = git.bytes(&["ls-files", "--stage", "--debug", "-z"], b"");
        let converted = converted.wait_with_output()?;
        let mut index = Self::parse(&listing?, written).context("git listed its index in a new way")?;
        anyhow::ensure!(converted.status.success(), "git cannot say which files have filters");
        for path in crate::repo::git::split_paths(&converted.stdout) {
            if let Some(file) = index.files.get_mut(&path) {
                file.seen = None;
            }
        }
        Ok(index)
    }

    fn parse(mut listing: &[u8], written: IndexTime) -> Option<Self> {
        const DEBUG_LINES: usize = 5;
        let mut index = Self::default();
        while !listing.is_empty() {
            let name_end = memchr::memchr(0, listing)?;
            let end = name_end + memchr::memchr_iter(b'\n', &listing[name_end..]).nth(DEBUG_LINES - 1)? + 1;
            let tab = memchr::memchr(b'\t', &listing[..name_end])?;
            let id = str::from_utf8(&listing[..tab]).ok()?.split(' ').nth(1)?;
            let path = Path::new(paths::from_bytes(&listing[tab + 1..name_end]));
            // A file written in the same tick as the index may have changed after git read it.
            let seen = file_times(&listing[name_end + 1..end]).filter(|seen| seen.changed < written);
            for folder in path.ancestors().skip(1) {
                if index.folders.contains(folder.as_os_str()) {
                    break;
                }
                index.folders.insert(folder.into());
            }
            index.files.insert(path.into(), TrackedFile { id: id.into(), seen });
            listing = &listing[end..];
        }
        Some(index)
    }
}

impl<'a> Tracked<'a> {
    pub fn new(root: &'a Path, git: &'a Git) -> Self {
        Self { root, git, checkouts: HashMap::new(), indexes: HashMap::new(), reading: None }
    }

    /// Starts on the project's own index, which in a large one takes nearly as long as looking at its files.
    pub fn read_ahead(&mut self) {
        let git = self.git.clone();
        let root = self.root.to_owned();
        match std::thread::Builder::new().spawn(move || Index::load_or_empty(&git, &root)) {
            Ok(reading) => self.reading = Some(reading),
            Err(error) => debug!(%error, "the index cannot be read ahead"),
        }
    }

    fn checkout_of(&mut self, folder: &Path) -> Option<PathBuf> {
        if let Some(known) = self.checkouts.get(folder.as_os_str()) {
            return known.clone();
        }
        let found = if self.root.join(folder).join(".git").exists() {
            Some(folder.into())
        } else {
            folder.parent().and_then(|parent| self.checkout_of(parent))
        };
        self.checkouts.insert(folder.into(), found.clone());
        found
    }

    /// Returns the index that would list `path`, and the path's name there.
    fn index_for<'p>(&mut self, path: &'p OsStr) -> Option<(&Index, &'p OsStr)> {
        // The record's paths are plain, and parsing each as a `Path` would be much of a first scan.
        let bytes = paths::as_bytes(path);
        let folder = &bytes[..memchr::memrchr(b'/', bytes).unwrap_or(0)];
        let checkout = self.checkout_of(Path::new(paths::from_bytes(folder)))?;
        let is_own = checkout.as_os_str().is_empty();
        let inner = if is_own { path } else { paths::from_bytes(&bytes[checkout.as_os_str().len() + 1..]) };
        let load = |checkout: &PathBuf| {
            if is_own
                && let Some(reading) = self.reading.take()
                && let Ok(index) = reading.join()
            {
                return index;
            }
            let on_disk: PathBuf = self.root.iter().chain(checkout).collect();
            Index::load_or_empty(self.git, &on_disk)
        };
        Some((self.indexes.entry(checkout).or_insert_with_key(load), inner))
    }

    pub fn file(&mut self, path: &OsStr) -> Option<&TrackedFile> {
        let (index, inner) = self.index_for(path)?;
        index.files.get(inner)
    }

    /// A submodule counts as tracked.
    pub fn has_files_below(&mut self, folder: &OsStr) -> bool {
        let Some((index, inner)) = self.index_for(folder) else { return false };
        index.folders.contains(inner) || index.files.contains_key(inner)
    }
}
