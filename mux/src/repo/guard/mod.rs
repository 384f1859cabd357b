//! The guard of one checkout: no agent makes or changes a file that has other programs run things, without a person's word.
//!
//! Those that exist are mounted read-only in the sandbox. A mount cannot stop a new one, or a checkout that replaces one.
//! So while a command could be writing, the guard keeps looking. What it finds and cannot account for, it sets aside.

mod commits;
mod git_folders;
mod look;
mod memory;
mod survey;
mod versions;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::warn;
use ws_log::access::SetAside;
use ws_sys::files::{private_folder, write_atomically};

pub use self::git_folders::risky_changes;
use self::look::Changes;
pub use self::look::{CheckRequest, Report, Trigger};
pub use self::memory::SandboxRules;
use self::memory::{Memory, is_under_any};
use self::survey::Survey;
use self::versions::Versions;
use super::bin::{Bin, Deposit};
use super::disk::load_json;
use super::git::Git;

const MEMORY: &str = "memory.json";

pub struct Guard {
    root: PathBuf,
    folder: PathBuf,
    /// This git runs on the host, with hooks and transfers off.
    git: Git,
    memory: Memory,
    /// The memory as it is on disk.
    saved: Memory,
    survey: Survey,
    versions: Versions,
    /// Whether an agent could have written since the last look.
    is_watched: bool,
    /// A person has just agreed to have these files written.
    allowed: BTreeSet<PathBuf>,
    /// The last look could not account for these.
    unexplained: Changes,
    /// How many looks in a row have put off their judgement.
    postponed: u32,
    /// A file has lost its mount since the last look.
    has_released: bool,
    /// The model hears these when its call ends.
    notes: Vec<String>,
}

impl Guard {
    /// `state` is `ws`'s own folder. With `was_watched`, what has changed since the last server looked may be an agent's.
    pub fn open(folder: &Path, root: &Path, state: &Path, git: Git, was_watched: bool) -> Result<Self> {
        private_folder(folder)?;
        // Without a memory, all that is there counts as the person's. That takes no file away.
        let saved: Option<Memory> = match load_json(&folder.join(MEMORY)) {
            Ok(saved) => saved,
            Err(error) => {
                warn!(%error, "the guard starts with no memory");
                None
            }
        };
        Ok(Self {
            root: root.into(),
            folder: folder.into(),
            git,
            is_watched: was_watched && saved.is_some(),
            memory: saved.clone().unwrap_or_default(),
            saved: saved.unwrap_or_default(),
            survey: Survey::new(root, state),
            versions: Versions::new(folder.join("versions")),
            allowed: BTreeSet::new(),
            unexplained: Changes::new(),
            postponed: 0,
            has_released: false,
            notes: Vec::new(),
        })
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// Tells whether no agent could have made a change to `path`, or one was let to.
    fn is_persons(&self, path: &Path) -> bool {
        self.memory.is_safe(path)
            || self.allowed.contains(path)
            || is_under_any(path, &self.memory.terms.read_only)
            || is_under_any(path, &self.memory.terms.unguarded)
    }

    fn agreed_bytes(&self, path: &Path) -> Option<Vec<u8>> {
        self.versions.bytes(self.memory.agreed_version(path)?)
    }

    fn save(&mut self) -> Result<()> {
        if self.memory != self.saved || !self.folder.join(MEMORY).exists() {
            write_atomically(&self.folder.join(MEMORY), &self.memory.to_json()?)?;
            self.saved = self.memory.clone();
        }
        Ok(())
    }

    /// From now on an agent may be the one who changes these.
    pub fn distrust(&mut self, files: &[PathBuf]) -> Result<()> {
        for path in files {
            if let Some(agreed) = self.memory.agreed.get_mut(path) {
                agreed.safe_in = None;
            }
        }
        self.save()
    }

    /// Deletes a mounted file for a command, which cannot do that itself.
    pub fn release(&mut self, path: &Path) -> Result<()> {
        // The person may have saved it since the last look.
        let now = self.versions.of(path)?;
        if self.is_persons(path) {
            self.memory.agree(path.into(), now);
        }
        self.distrust(&[path.into()])?;
        self.has_released = true;
        Ok(self.versions.put(path, None)?)
    }

    /// Until [`Self::end_call`], any change to these has a person's word.
    pub fn allow(&mut self, files: Vec<PathBuf>) {
        self.allowed.extend(files);
    }

    /// Returns what the model should hear.
    pub fn end_call(&mut self) -> Vec<String> {
        self.allowed.clear();
        std::mem::take(&mut self.notes)
    }

    /// Takes the commits that a remote has been seen to have as the team's.
    pub fn vouch_for(&mut self, listing: &str) {
        self.memory.commits.vouch_for(listing);
    }

    /// Carries out what was set aside. What it replaces goes to the bin.
    pub fn approve(&mut self, set_aside: Vec<SetAside>, bin: &Bin) -> Result<()> {
        let displaced = set_aside.iter().filter_map(|file| Deposit::if_readable(&file.path));
        bin.put(displaced.collect(), "replaced by an approved change")?;
        for SetAside { path, version } in set_aside {
            let advice = || format!("cannot write {}; `ws bin ls` has it", path.display());
            self.versions.put(&path, version.as_ref()).with_context(advice)?;
            self.memory.agree(path, version);
        }
        self.save()
    }

    /// Lists the submodules' URLs as the person has them, whatever a running command has written there.
    pub fn submodule_urls(&self) -> Vec<String> {
        let Some(text) = self.agreed_bytes(&self.root.join(".gitmodules")) else { return Vec::new() };
        let Ok(settings) = git_folders::settings_in(&self.git, &text) else { return Vec::new() };
        settings.into_iter().filter(|setting| setting.key.ends_with(".url")).map(|setting| setting.value).collect()
    }
}
