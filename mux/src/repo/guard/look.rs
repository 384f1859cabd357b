//! One look at a checkout: finding the guarded files that have changed, and accepting each change or setting it aside.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use tracing::warn;
use ws_agent::safety::sandbox::Repository;
use ws_log::access::FileVersion;
use ws_log::access::SetAside;
use ws_log::event::Diff;
use ws_sys::files::{changed_at, link_count};

use super::commits::{Head, History, MovedBy};
use super::memory::{SandboxRules, inode_of_folder, is_under_any};
use super::survey::{self, ClosedFolders};
use super::{Guard, git_folders};
use crate::repo::bin::{Bin, Deposit};
use crate::repo::git::Git;
use crate::repo::name_some;

/// Each file is a mount of its own, so those beyond this many are only looked at.
const MAX_MOUNTED: usize = 200;
/// For how many rounds a checkout that git is in the middle of is left alone.
const MAX_POSTPONED: u32 = 20;

/// What each changed file holds now. A deleted one has `None`.
pub(super) type Changes = BTreeMap<PathBuf, Option<FileVersion>>;

/// Why the guard looks.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Trigger {
    /// Something starts or has ended.
    #[default]
    Change,
    /// A command is running, and may be halfway through a file.
    Round,
}

/// What the server knows when it asks for a look.
#[derive(Default)]
pub struct CheckRequest {
    pub occasion: Trigger,
    /// This is set when no agent can write here from that moment on.
    pub quiet_since: Option<SystemTime>,
    /// These are the terms of a sandbox that starts now.
    pub terms: Option<SandboxRules>,
    /// A person's own commit or merge is under way, so what it has checked out is theirs.
    pub trusts_head: bool,
}

#[derive(Default)]
pub struct Report {
    /// Sandboxes have to keep these files read-only.
    pub to_mount: Vec<PathBuf>,
    pub has_changed: bool,
    pub set_aside: Vec<(SetAside, Diff)>,
}

fn has_changed_since(file: &Path, moment: SystemTime) -> bool {
    let Ok(metadata) = file.symlink_metadata() else { return false };
    changed_at(&metadata).to_system_time().is_some_and(|changed| changed > moment)
}

impl Guard {
    /// `catch_up` brings a worktree's commits into its repository.
    pub fn look(&mut self, look: CheckRequest, bin: &Bin, catch_up: impl FnOnce()) -> Result<Report> {
        let newly_guarded = match look.terms.clone() {
            Some(terms) => self.take_terms(terms),
            None => Vec::new(),
        };
        let repository = Repository::of(&self.root);
        let git = repository.as_ref().map(|repository| self.git.pinned_to(&self.root, repository));

        let closed_folders = if self.is_watched { ClosedFolders::Open } else { ClosedFolders::Skip };
        // Only an agent would hide a repository where the walk does not go.
        let git_for_index = if self.is_watched { git.as_ref() } else { None };
        let run_by_git = &self.memory.terms.run_by_git;
        let mut paths = self.survey.files(repository.as_ref(), run_by_git, closed_folders, git_for_index);
        paths.extend(self.memory.agreed.keys().cloned());
        if let Some(git) = &git
            && self.survey.take_ref_news()
        {
            let moved_by = if self.is_watched { MovedBy::PersonOrAgent } else { MovedBy::Person };
            self.memory.commits.note_tips(git, moved_by);
        }

        let mut changes = Changes::new();
        for path in paths {
            let now = self.versions.of(&path)?;
            if now.as_ref() == self.memory.agreed_version(&path) {
                continue;
            }
            let is_after_agents = look.quiet_since.is_some_and(|quiet_since| has_changed_since(&path, quiet_since));
            if !self.is_watched || is_after_agents || self.is_persons(&path) || is_under_any(&path, &newly_guarded) {
                self.memory.agree_to_persons_change(&path, now);
            } else {
                changes.insert(path, now);
            }
        }
        if !changes.is_empty() {
            catch_up();
            let head = if look.trusts_head { Head::Trusted } else { Head::Untrusted };
            self.accept_what_is_known(&mut changes, git.as_ref(), head);
        }

        let mut report = Report::default();
        if !self.should_wait(&changes, &look, repository.as_ref()) {
            report.set_aside = self.set_aside(changes, bin);
        }
        if !self.is_watched {
            self.note_what_is_safe();
        }
        report.has_changed = self.has_released
            || self.memory.agreed != self.saved.agreed
            || !self.is_watched
            || !report.set_aside.is_empty();
        report.to_mount = self.to_mount();
        self.has_released = false;
        self.is_watched = look.quiet_since.is_none();
        self.save()?;
        Ok(report)
    }

    /// Returns the paths that are guarded from now on only.
    fn take_terms(&mut self, terms: SandboxRules) -> Vec<PathBuf> {
        if self.is_watched {
            return self.memory.terms.join(terms);
        }
        self.memory.terms = terms;
        Vec::new()
    }

    /// Takes out of `changes` what is harmless, and what the person already has somewhere.
    fn accept_what_is_known(&mut self, changes: &mut Changes, git: Option<&Git>, head: Head) {
        let mut history = git.map(|git| self.memory.commits.history(git, head));
        for (path, now) in changes.clone() {
            let is_known = match &now {
                Some(version) => self.is_known_version(&path, version, history.as_mut()),
                None => self.is_known_deletion(&path, history.as_mut()),
            };
            if is_known {
                changes.remove(&path);
                self.memory.agree(path, now);
            }
        }
    }

    fn is_known_version(&self, path: &Path, version: &FileVersion, history: Option<&mut History>) -> bool {
        let belongs_to_git = self.survey.belongs_to_git(path);
        if !belongs_to_git && self.memory.was_agreed(path, version) {
            return true;
        }
        let Some(bytes) = self.versions.bytes(version) else { return false };
        if belongs_to_git {
            let before = self.agreed_bytes(path);
            return git_folders::is_harmless(&self.git, &self.survey, path, before.as_deref(), &bytes);
        }
        let inner = path.strip_prefix(&self.root).unwrap_or(path);
        history.is_some_and(|history| history.has(inner, &bytes))
    }

    /// Deleting a guarded file runs nothing. At the top it can still take the person's rules away.
    fn is_known_deletion(&self, path: &Path, history: Option<&mut History>) -> bool {
        let inner = path.strip_prefix(&self.root).unwrap_or(path);
        if self.survey.belongs_to_git(path) || !survey::is_at_the_top(inner) {
            return true;
        }
        let Some(before) = self.agreed_bytes(path) else { return false };
        history.is_some_and(|history| history.explains_deletion(inner, &before))
    }

    /// A checkout deletes a file, writes it anew and only then moves `HEAD`, and must not be judged in between.
    fn should_wait(&mut self, changes: &Changes, look: &CheckRequest, repository: Option<&Repository>) -> bool {
        let is_still_changing = look.occasion == Trigger::Round && self.unexplained != *changes;
        self.unexplained = changes.clone();
        let is_git_busy = || repository.is_some_and(|repository| repository.own.join("index.lock").exists());
        let may_wait = look.quiet_since.is_none()
            && self.postponed < MAX_POSTPONED
            && !changes.keys().any(|path| self.survey.belongs_to_git(path));
        let waits = !changes.is_empty() && may_wait && (is_still_changing || is_git_busy());
        self.postponed = if waits { self.postponed + 1 } else { 0 };
        waits
    }

    /// Puts back what was agreed. The bin gets what was there, since it could be a person's.
    fn set_aside(&mut self, changes: Changes, bin: &Bin) -> Vec<(SetAside, Diff)> {
        let mut deposits = Vec::new();
        for (path, now) in &changes {
            if now.is_some() {
                deposits.extend(Deposit::if_readable(path));
            }
        }
        // A full disk must not leave them in place. The guard has copies of its own.
        if bin.put(deposits, "set aside: it makes other programs run things").is_err() {
            warn!(files = changes.len(), "the bin cannot take the guarded files that are set aside");
        }
        let mut set_aside = Vec::new();
        for (path, now) in changes {
            let agreed = self.memory.agreed_version(&path).cloned();
            self.put_back(&path, agreed.clone());
            let before = self.versions.text_for_diff(agreed.as_ref());
            let after = self.versions.text_for_diff(now.as_ref());
            let diff = ws_agent::files::diff_between(&self.root, &path, &before, &after);
            set_aside.push((SetAside { path, version: now }, diff));
        }
        if !set_aside.is_empty() {
            let names: Vec<_> = set_aside.iter().map(|(_, diff)| &diff.path).collect();
            self.notes.push(format!(
                "The sandbox took back the change to {}: such files make other programs run things, so the user is asked first",
                name_some(&names)
            ));
        }
        set_aside
    }

    /// A file whose agreed version cannot be written is deleted, so that the change is gone either way.
    fn put_back(&mut self, path: &Path, agreed: Option<FileVersion>) {
        match self.versions.put(path, agreed.as_ref()) {
            Ok(()) => self.memory.agree(path.into(), agreed),
            Err(error) => {
                warn!(%error, "a guarded file cannot be put back");
                if let Err(error) = self.versions.put(path, None) {
                    warn!(%error, "a changed guarded file cannot be deleted");
                }
                self.memory.agree(path.into(), None);
            }
        }
    }

    fn to_mount(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for (path, agreed) in &self.memory.agreed {
            let is_link = agreed.version.mode.is_none();
            if !is_link && self.can_be_mounted(path) {
                files.push(path.clone());
            }
        }
        files.sort_by_key(|path| path.iter().count());
        files.truncate(MAX_MOUNTED);
        files
    }

    fn can_be_mounted(&self, path: &Path) -> bool {
        // Git replaces `.gitmodules` by renaming, and Husky writes its `_` anew at each install. A mount would break both.
        let is_replaced = path.ends_with(".gitmodules") || path.parent().is_some_and(|folder| folder.ends_with("_"));
        path.to_str().is_some()
            && !is_replaced
            && !self.survey.belongs_to_git(path)
            && !is_under_any(path, &self.memory.terms.unguarded)
    }

    /// Call this only at a moment when no agent has a process here.
    fn note_what_is_safe(&mut self) {
        let mounted = self.to_mount();
        for (path, agreed) in &mut self.memory.agreed {
            // Another name of the same file would not be read-only.
            let is_safe = mounted.contains(path) && path.symlink_metadata().is_ok_and(|found| link_count(&found) == 1);
            agreed.safe_in = if is_safe { inode_of_folder(path) } else { None };
        }
    }
}
