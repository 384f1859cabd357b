//! The guard of one checkout: no agent makes or changes a file that has other programs run things, without a person's word.
//!
//! Those that exist are mounted read-only in the sandbox. A mount cannot stop a new one, or a checkout that replaces one.
//! So while a command could be writing, the guard keeps looking. What it finds and cannot account for, it sets aside.

mod git_folders;
mod history;
mod survey;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use ws_agent::access::{FileVersion, SetAside};
use ws_agent::event::Diff;
use ws_agent::safety::sandbox::Repository;
use ws_pty::doorbell::private_folder;

pub use self::git_folders::risky_changes;
use self::history::KnownCommits;
use self::survey::Survey;
use self::versions::Versions;
use super::bin::{Bin, Deposit};
use super::git::Git;
use super::{load_json, name_some};

const MEMORY: &str = "memory.json";
/// Each is a mount. The rest are only looked at.
const MAX_MOUNTED: usize = 200;
/// For how many rounds a checkout that git is in the middle of is left alone.
const MAX_POSTPONED: u32 = 20;

/// What the sandboxes that are at work in the checkout hold by themselves, and what they are allowed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub read_only: Vec<PathBuf>,
    pub run_by_git: Vec<PathBuf>,
    /// What the person has made writable by name.
    pub unguarded: Vec<PathBuf>,
    pub mounts_guarded_files: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Occasion {
    /// Something starts or has ended.
    #[default]
    Change,
    /// A command is running, and may be halfway through a file.
    Round,
}

#[derive(Default)]
pub struct Look {
    pub occasion: Occasion,
    /// Set when no agent can write here from that moment on.
    pub quiet_since: Option<SystemTime>,
    /// Of a sandbox that starts now.
    pub terms: Option<Terms>,
    /// A person's own commit or merge is under way, so what it has checked out is theirs.
    pub trusts_head: bool,
}

#[derive(Default)]
pub struct Report {
    /// The files for sandboxes to keep read-only.
    pub to_mount: Vec<PathBuf>,
    pub has_changed: bool,
    pub set_aside: Vec<(SetAside, Diff)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Agreed {
    version: FileVersion,
    /// Set while no agent can change the file: it has been mounted since before any could open it. This is the inode of
    /// its folder, since moving that aside would get around the mount.
    safe_in: Option<u64>,
}

/// It is stored, since commands outlive the server.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    agreed: BTreeMap<PathBuf, Agreed>,
    /// Every content that was once agreed, with where it was.
    earlier: BTreeSet<(String, PathBuf)>,
    terms: Terms,
    commits: KnownCommits,
}

pub struct Guard {
    root: PathBuf,
    folder: PathBuf,
    /// Inert.
    git: Git,
    memory: Memory,
    saved: Memory,
    survey: Survey,
    versions: Versions,
    /// Whether an agent could have written since the last look.
    is_watched: bool,
    /// Files that a person has just agreed to have written.
    allowed: BTreeSet<PathBuf>,
    /// What the last round could not account for.
    doubted: BTreeMap<PathBuf, Option<FileVersion>>,
    postponed: u32,
    /// A file has lost its mount since the last look.
    has_released: bool,
    /// For the model.
    notes: Vec<String>,
}

fn inode_of_folder(file: &Path) -> Option<u64> {
    Some(file.parent()?.symlink_metadata().ok()?.ino())
}

/// Unlike the time of modification, no program can set this.
fn changed_at(file: &Path) -> Option<SystemTime> {
    let found = file.symlink_metadata().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32))
}

impl Guard {
    /// `state` is `ws`'s own folder. With `was_watched`, what has changed since the last server looked may be an agent's.
    pub fn open(folder: &Path, root: &Path, state: &Path, git: Git, was_watched: bool) -> Result<Self> {
        private_folder(folder)?;
        // Without a memory, all that is there counts as the person's. That takes no file away.
        let saved: Option<Memory> = load_json(&folder.join(MEMORY)).unwrap_or_default();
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
            doubted: BTreeMap::new(),
            postponed: 0,
            has_released: false,
            notes: Vec::new(),
        })
    }

    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// `catch_up` brings a worktree's commits into its repository.
    pub fn look(&mut self, look: Look, bin: &Bin, catch_up: impl FnOnce()) -> Result<Report> {
        let newly_run_by_git = look.terms.clone().map(|terms| self.take_terms(terms)).unwrap_or_default();
        let repository = Repository::of(&self.root);
        let pinned = repository.as_ref().map(|repository| self.git.pinned_to(&self.root, repository));
        let suspicious_git = pinned.as_ref().filter(|_| self.is_watched);
        let mut paths =
            self.survey.files(repository.as_ref(), &self.memory.terms.run_by_git, self.is_watched, suspicious_git);
        paths.extend(self.memory.agreed.keys().cloned());
        if let Some(git) = pinned.as_ref().filter(|_| self.survey.take_ref_news()) {
            self.memory.commits.note_tips(git, self.is_watched);
        }
        let mut changes = BTreeMap::new();
        for path in paths {
            let now = self.versions.of(&path)?;
            if now.as_ref() == self.memory.agreed.get(&path).map(|agreed| &agreed.version) {
                continue;
            }
            let is_later = look.quiet_since.zip(changed_at(&path)).is_some_and(|(quiet, changed)| changed > quiet);
            if !self.is_watched
                || is_later
                || self.is_persons(&path)
                || newly_run_by_git.iter().any(|top| path.starts_with(top))
            {
                self.agree(path, now, true);
            } else {
                changes.insert(path, now);
            }
        }
        let mut report = Report::default();
        if !changes.is_empty() {
            catch_up();
            self.accept_what_is_known(&mut changes, pinned.as_ref(), look.trusts_head);
        }
        if !self.should_wait(&changes, &look, repository.as_ref()) {
            report.set_aside = self.set_aside(changes, bin)?;
        }
        if !self.is_watched {
            self.note_what_is_safe();
        }
        report.has_changed = std::mem::take(&mut self.has_released)
            || self.memory.agreed != self.saved.agreed
            || !self.is_watched
            || !report.set_aside.is_empty();
        report.to_mount = self.to_mount();
        self.is_watched = look.quiet_since.is_none();
        self.save()?;
        Ok(report)
    }

    /// Gives the paths that are guarded from now on only.
    fn take_terms(&mut self, terms: Terms) -> Vec<PathBuf> {
        let known = &mut self.memory.terms;
        if !self.is_watched {
            *known = terms;
            return Vec::new();
        }
        let Terms { read_only, mut run_by_git, mut unguarded, mounts_guarded_files } = terms;
        known.read_only.retain(|path| read_only.contains(path));
        known.mounts_guarded_files &= mounts_guarded_files;
        unguarded.retain(|path| !known.unguarded.contains(path));
        known.unguarded.extend(unguarded);
        run_by_git.retain(|path| !known.run_by_git.contains(path));
        known.run_by_git.extend(run_by_git.clone());
        run_by_git
    }

    /// Whether no agent could have made the change, or one was let to.
    fn is_persons(&self, path: &Path) -> bool {
        let Terms { read_only, unguarded, mounts_guarded_files, .. } = &self.memory.terms;
        let safe_in = self.memory.agreed.get(path).and_then(|agreed| agreed.safe_in);
        *mounts_guarded_files && safe_in.is_some() && safe_in == inode_of_folder(path)
            || self.allowed.contains(path)
            || read_only.iter().chain(unguarded).any(|top| path.starts_with(top))
    }

    fn agree(&mut self, path: PathBuf, version: Option<FileVersion>, stays_safe: bool) {
        let before = self.memory.agreed.remove(&path);
        if let Some(version) = version {
            let safe_in = before.and_then(|before| before.safe_in).filter(|_| stays_safe && version.mode.is_some());
            self.memory.earlier.insert((version.sha256.clone(), path.clone()));
            self.memory.agreed.insert(path, Agreed { version, safe_in });
        }
    }

    /// Takes out of `changes` what is harmless, and what the person already has somewhere.
    fn accept_what_is_known(
        &mut self,
        changes: &mut BTreeMap<PathBuf, Option<FileVersion>>,
        git: Option<&Git>,
        trusts_head: bool,
    ) {
        let mut history = git.map(|git| self.memory.commits.history(git, trusts_head));
        for (path, now) in changes.clone() {
            let inner = path.strip_prefix(&self.root).unwrap_or(&path);
            let before = self.memory.agreed.get(&path).and_then(|agreed| self.versions.bytes(&agreed.version));
            let is_gits = self.survey.is_gits(&path);
            let is_known = match &now {
                // Deleting one runs nothing. At the top it can still take the person's rules away.
                None if is_gits || !survey::is_at_the_top(inner) => true,
                None => history
                    .as_mut()
                    .zip(before)
                    .is_some_and(|(history, before)| history.explains_deletion(inner, &before)),
                Some(version) if self.was_agreed(&path, version) && !is_gits => true,
                Some(version) => match self.versions.bytes(version) {
                    Some(bytes) if is_gits => {
                        git_folders::is_harmless(&self.git, &self.survey, &path, before.as_deref(), &bytes)
                    }
                    Some(bytes) => history.as_mut().is_some_and(|history| history.has(inner, &bytes)),
                    None => false,
                },
            };
            if is_known {
                changes.remove(&path);
                self.agree(path, now, false);
            }
        }
    }

    /// Here, or under the same name in a folder that is no deeper, as before a move.
    fn was_agreed(&self, path: &Path, version: &FileVersion) -> bool {
        let from = (version.sha256.clone(), PathBuf::new());
        let mut places = self.memory.earlier.range(from..).take_while(|(sha256, _)| *sha256 == version.sha256);
        places.any(|(_, place)| place.file_name() == path.file_name() && place.iter().count() <= path.iter().count())
    }

    /// A checkout deletes a file, writes it anew and only then moves `HEAD`, and must not be judged in between.
    fn should_wait(
        &mut self,
        changes: &BTreeMap<PathBuf, Option<FileVersion>>,
        look: &Look,
        repository: Option<&Repository>,
    ) -> bool {
        let is_news = std::mem::replace(&mut self.doubted, changes.clone()) != *changes;
        let is_git_busy = || repository.is_some_and(|repository| repository.own.join("index.lock").exists());
        let may_wait = look.quiet_since.is_none()
            && self.postponed < MAX_POSTPONED
            && !changes.keys().any(|path| self.survey.is_gits(path));
        let waits = !changes.is_empty() && may_wait && (is_news && look.occasion == Occasion::Round || is_git_busy());
        self.postponed = if waits { self.postponed + 1 } else { 0 };
        waits
    }

    /// Puts back what was agreed. The bin gets what was there, since it could be a person's.
    fn set_aside(
        &mut self,
        changes: BTreeMap<PathBuf, Option<FileVersion>>,
        bin: &Bin,
    ) -> Result<Vec<(SetAside, Diff)>> {
        let deposits =
            changes.iter().filter(|(_, now)| now.is_some()).filter_map(|(path, _)| Deposit::of_file(path).ok()?);
        // A full disk must not leave them in place. The guard has copies of its own.
        _ = bin.put(deposits.collect(), "set aside: it makes other programs run things");
        let mut set_aside = Vec::new();
        for (path, now) in changes {
            let agreed = self.memory.agreed.get(&path).map(|agreed| agreed.version.clone());
            if self.versions.put(&path, agreed.as_ref()).is_ok() {
                self.agree(path.clone(), agreed.clone(), false);
            } else {
                _ = self.versions.put(&path, None);
                self.agree(path.clone(), None, false);
            }
            let [before, after] = [&agreed, &now].map(|version| self.versions.words(version.as_ref()));
            set_aside.push((
                SetAside { path: path.clone(), version: now },
                ws_agent::tools::diff_between(&self.root, &path, &before, &after),
            ));
        }
        if !set_aside.is_empty() {
            let names: Vec<_> = set_aside.iter().map(|(_, diff)| &diff.path).collect();
            self.notes.push(format!(
                "The sandbox took back the change to {}: such files make other programs run things, so the user is asked first",
                name_some(&names)
            ));
        }
        Ok(set_aside)
    }

    /// Git replaces `.gitmodules` by renaming, and Husky writes its `_` anew at each install. A mount would break both.
    fn to_mount(&self) -> Vec<PathBuf> {
        let is_left_free = |path: &Path| {
            path.ends_with(".gitmodules")
                || path.parent().is_some_and(|folder| folder.ends_with("_"))
                || self.memory.terms.unguarded.iter().any(|top| path.starts_with(top))
        };
        let files = self.memory.agreed.iter().filter(|(_, agreed)| agreed.version.mode.is_some()).map(|(path, _)| path);
        let mut files: Vec<_> = files
            .filter(|path| path.to_str().is_some() && !self.survey.is_gits(path) && !is_left_free(path))
            .cloned()
            .collect();
        files.sort_by_key(|path| path.iter().count());
        files.truncate(MAX_MOUNTED);
        files
    }

    /// For a moment when no agent has a process here.
    fn note_what_is_safe(&mut self) {
        let mounted = self.to_mount();
        for (path, agreed) in &mut self.memory.agreed {
            // Another name of the same file would not be read-only.
            let is_safe = mounted.contains(path) && path.symlink_metadata().is_ok_and(|found| found.nlink() == 1);
            agreed.safe_in = inode_of_folder(path).filter(|_| is_safe);
        }
    }

    fn save(&mut self) -> Result<()> {
        if self.memory != self.saved || !self.folder.join(MEMORY).exists() {
            let mut storable = self.memory.clone();
            storable.agreed.retain(|path, _| path.to_str().is_some());
            storable.earlier.retain(|(_, path)| path.to_str().is_some());
            ws_pty::write_atomically(&self.folder.join(MEMORY), &serde_json::to_vec(&storable)?)?;
            self.saved = self.memory.clone();
        }
        Ok(())
    }

    /// From now on an agent may be the one who changes these.
    pub fn distrust(&mut self, files: &[PathBuf]) -> Result<()> {
        for path in files {
            self.memory.agreed.entry(path.clone()).and_modify(|agreed| agreed.safe_in = None);
        }
        self.save()
    }

    /// Deletes a mounted file for a command, which cannot do that itself.
    pub fn release(&mut self, path: &Path) -> Result<()> {
        // The person may have saved it since the last look.
        let now = self.versions.of(path)?;
        if self.is_persons(path) {
            self.agree(path.into(), now, false);
        }
        self.distrust(&[path.into()])?;
        self.has_released = true;
        Ok(self.versions.put(path, None)?)
    }

    /// Until [`Self::end_call`], any change to these has a person's word.
    pub fn allow(&mut self, files: Vec<PathBuf>) {
        self.allowed.extend(files);
    }

    /// Gives what the model should hear.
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
        let displaced = set_aside.iter().filter_map(|it| Deposit::of_file(&it.path).ok()?);
        bin.put(displaced.collect(), "replaced by an approved change")?;
        for SetAside { path, version } in set_aside {
            let advice = || format!("cannot write {}; `ws bin ls` has it", path.display());
            self.versions.put(&path, version.as_ref()).with_context(advice)?;
            self.agree(path, version, false);
        }
        self.save()
    }

    /// As the person has them, whatever a running command has written there.
    pub fn submodule_urls(&self) -> Vec<String> {
        let agreed = self
            .memory
            .agreed
            .get(&self.root.join(".gitmodules"))
            .and_then(|agreed| self.versions.bytes(&agreed.version));
        let settings = agreed.and_then(|text| git_folders::settings_in(&self.git, &text).ok()).unwrap_or_default();
        settings.into_iter().filter(|(key, _)| key.ends_with(".url")).map(|(_, url)| url).collect()
    }
}
