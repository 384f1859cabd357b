//! The record of one checkout: for each path, its content before and after each change, and whose that change was.
//!
//! The checkout is scanned whenever a writer starts or stops. What a scan finds belongs to those who were writing since the
//! one before. So what changed between calls is someone else's, and what changed while two sessions wrote is unclear.

mod apply;
mod authors;
mod capture;
mod commit_selection;
mod content;
mod copies;
mod format_1;
mod journal;
mod layout;
mod own_work;
mod plan;
mod reader;
mod removal;
mod restore;
mod scan;
mod tracked;
mod undo;
mod walk;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::safety::sandbox::Repository;
use ws_log::SessionId;
use ws_sys::files::{private_folder, write_atomically};
use ws_sys::paths::with_slashes;
use ws_sys::watch::TreeWatch;

pub use self::authors::{Work, Writer};
use self::copies::{Copies, Hash};
pub use self::format_1::{Format1Snapshot, is_format_1};
use self::journal::{Durability, Journal};
use self::layout::Layout;
pub use self::plan::Plan;
pub use self::restore::Rollback;
pub use self::undo::Contested;
use super::git::Git;

const JOURNAL: &str = "journal.db";

pub struct Record {
    folder: PathBuf,
    layout: Layout,
    git: Git,
    journal: Journal,
    copies: Copies,
    /// These may have written since the last scan. They are stored, since their commands outlive the server.
    writers: Vec<Writer>,
    /// Without a watch, the next scan looks at everything.
    watch: Option<TreeWatch>,
    /// The next scan looks at these paths whether or not the watch names them.
    suspects: BTreeSet<OsString>,
}

/// A named place in the record, which a rollback can go back to.
#[derive(Clone)]
pub struct Snapshot {
    pub name: String,
    /// The snapshot is removed with this session.
    pub session: SessionId,
}

impl Snapshot {
    pub fn new(session: SessionId) -> Self {
        Self { name: format!("{session}-{:016x}", fastrand::u64(..)), session }
    }
}

impl Record {
    pub fn exists(folder: &Path) -> bool {
        folder.join(JOURNAL).exists()
    }

    /// `git` has to be inert. `state` is `ws`'s own folder, which is never recorded.
    pub fn open(folder: &Path, root: &Path, state: &Path, git: Git) -> Result<Self> {
        private_folder(folder.parent().unwrap_or(folder))?;
        private_folder(folder)?;
        let path = folder.join(JOURNAL);
        // SQLite would make it readable by all, and gives its log the same mode.
        if !path.exists() {
            write_atomically(&path, b"")?;
        }
        let journal = Journal::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        // Both are remembered for when the repository has been destroyed.
        let repository = match Repository::of(root) {
            Some(repository) => Some(repository),
            None => journal.fact("repository")?,
        };
        let hash = match journal.fact("hash")? {
            Some(hash) => hash,
            None => repository.as_ref().map_or(Hash::Sha1, hash_of),
        };
        let copies = Copies::open(folder, &git, hash)?;
        let outer = repository.filter(|repository| !repository.common.starts_with(root));
        Ok(Self {
            folder: folder.into(),
            layout: Layout { root: root.into(), outer, state: state.into() },
            git,
            writers: journal.fact("writers")?.unwrap_or_default(),
            journal,
            copies,
            watch: None,
            suspects: BTreeSet::new(),
        })
    }

    pub fn writers(&self) -> &[Writer] {
        &self.writers
    }

    /// Corrects what is known of those who may have written since the last scan.
    pub fn amend_writers(&mut self, mut amend: impl FnMut(&mut Writer)) -> Result<()> {
        for writer in &mut self.writers {
            amend(writer);
        }
        if self.writers.is_empty() {
            return Ok(());
        }
        self.journal.transact(Durability::Crash, || self.journal.set_fact("writers", &self.writers))
    }

    pub fn has_snapshot_of(&self, session: SessionId) -> Result<bool> {
        Ok(self.journal.first_snapshot_of(session)?.is_some())
    }

    /// The record's names for these files and the folders above them, which writing them may create.
    pub fn names_of(&self, files: &[PathBuf]) -> BTreeSet<OsString> {
        let inside = files.iter().filter_map(|file| file.strip_prefix(&self.layout.root).ok());
        inside.flat_map(Path::ancestors).filter(|path| !path.as_os_str().is_empty()).map(with_slashes).collect()
    }

    /// Has the next scan look at these files, whatever the watch says.
    pub fn suspect(&mut self, files: &[PathBuf]) {
        let inside = files.iter().filter_map(|file| file.strip_prefix(&self.layout.root).ok());
        self.suspects.extend(inside.map(with_slashes));
    }
}

fn hash_of(repository: &Repository) -> Hash {
    let config = std::fs::read_to_string(repository.common.join("config")).unwrap_or_default();
    let is_sha256 = config.lines().any(|line| line.split_whitespace().eq(["objectformat", "=", "sha256"]));
    if is_sha256 { Hash::Sha256 } else { Hash::Sha1 }
}
