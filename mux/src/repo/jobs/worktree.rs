//! Adding a worktree, and removing one only when it holds nothing of its own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ws_log::place::Worktree;
use ws_sys::files::remove_tree;

use super::unsaved::unsaved_work;
use super::{Job, Progress};
use crate::repo::checkout::Checkout;
use crate::repo::disk::{lock, readable_entries};
use crate::repo::git::Git;
use crate::repo::refs;

/// Makes the branch and an empty worktree for it. `git` is inert, on the repository whose shared folder is `common`.
pub fn register(git: &Git, common: &Path, folder: &Path, worktree: &Worktree) -> Result<()> {
    // Git reads the other worktrees' entries as it adds one, and fails on one that is half written.
    let _held = lock(common)?;
    let start = worktree.first_commit().context("the worktree has no base")?;
    let folder = folder.to_string_lossy();
    let adding = ["worktree", "add", "--quiet", "--no-checkout"];
    if worktree.is_borrowed {
        return git.run(&[&adding[..], &[&folder, &worktree.branch]].concat());
    }
    git.run(&[&adding[..], &["--no-track", "-b", &worktree.branch, &folder, start]].concat())
}

/// Leaves nothing of a worktree that was never finished, however far it got.
pub fn unregister(git: &Git, common: &Path, folder: &Path, worktree: &Worktree) -> Result<()> {
    let _held = lock(common)?;
    remove_tree(folder)?;
    for entry in readable_entries(&common.join("worktrees")) {
        let named = fs::read_to_string(entry.path().join("gitdir")).unwrap_or_default();
        let is_unnamed_yet = named.is_empty() && Some(&*entry.file_name()) == folder.file_name();
        if is_unnamed_yet || Path::new(named.trim_end()) == folder.join(".git") {
            remove_tree(&entry.path())?;
        }
    }
    let branch = format!("refs/heads/{}", worktree.branch);
    // Two sessions may have been given one name at once.
    if worktree.is_borrowed || refs::checked_out_elsewhere(common, folder)?.contains(&branch) {
        return Ok(());
    }
    remove_tree(&common.join(format!("{branch}.lock")))?;
    if let Some(tip) = git.commit_of(&branch)?
        && worktree.first_commit() == Some(&tip)
    {
        git.run(&["update-ref", "-d", &branch, &tip])?;
    }
    Ok(())
}

impl Job {
    pub(super) fn write_files(&self) -> Result<()> {
        const WRITE: &[&str] = &["reset", "--hard", "--quiet", "--no-recurse-submodules"];
        let checkout = &self.checkout;
        checkout.change(|git| git.show(WRITE))?;
        if !checkout.repository.own.join("modules").exists() {
            return Ok(());
        }
        // An inner submodule shows only once the outer one has its files.
        let mut written = Vec::new();
        while let Some(path) = checkout.submodules()?.into_iter().find(|path| !written.contains(path)) {
            checkout.git.below(&path).show(WRITE)?;
            written.push(path);
        }
        Ok(())
    }

    /// A hook that fails leaves a worktree that can be used, as it does for git. So that is only reported.
    pub(super) fn run_checkout_hook(&self) -> Result<String> {
        let checkout = &self.checkout;
        let hook = checkout.git.text(&["rev-parse", "--git-path", "hooks/post-checkout"])?;
        if !checkout.folder().join(hook).exists() {
            return Ok(String::new());
        }
        let head = checkout.head()?;
        let no_commit = "0".repeat(head.len());
        let arguments = ["hook", "run", "--ignore-missing", "post-checkout", "--", &no_commit, &head, "1"];
        match checkout.change(|git| git.show(&arguments)) {
            Ok(()) => Ok(String::new()),
            Err(error) => Ok(format!("The worktree's post-checkout hook failed: {error:#}")),
        }
    }

    /// Returns why the worktree was kept, or an empty text once it is gone.
    pub(super) fn remove_worktree(
        &self,
        worktree: &Worktree,
        origin: Option<&Checkout>,
        merged: Option<&str>,
    ) -> Result<String> {
        self.checkout.sync()?;
        let reasons = unsaved_work(&self.checkout, worktree, origin, merged)?;
        if !reasons.is_empty() {
            return Ok(format!("it has {}", reasons.join("; ")));
        }
        self.save_progress(&Progress::Removing)?;
        self.delete_worktree(worktree)
    }

    /// Each step can be repeated.
    pub(super) fn delete_worktree(&self, worktree: &Worktree) -> Result<String> {
        let Checkout { inert, repository, private, .. } = &self.checkout;
        remove_tree(self.checkout.folder())?;
        let _held = lock(&repository.common)?;
        remove_tree(&repository.own)?;
        let branch = format!("refs/heads/{}", worktree.branch);
        if !worktree.is_borrowed && !refs::checked_out_elsewhere(&repository.common, &repository.own)?.contains(&branch)
        {
            inert.on_git_folder(&repository.common).run(&["update-ref", "-d", &branch])?;
        }
        if let Some(private) = private {
            private.remove()?;
        }
        Ok(String::new())
    }
}
