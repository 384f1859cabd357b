//! Committing, with the person's hooks, filters and signature. The real index changes only once the commit exists.

use std::mem::ManuallyDrop;

use anyhow::{Context, Result, ensure};
use ws_sys::paths;

use super::signing::{self, Signing};
use super::{Job, JobKind, Progress};
use crate::repo::checkout::SpareIndex;
use crate::repo::git::{Git, join_paths};
use crate::repo::selection::{PartialFile, Selection};

impl Selection {
    fn stage(&self, git: &Git, parent: Option<&str>) -> Result<()> {
        let Self::Files { whole, partial } = self else { return git.run(&["add", "--all"]) };
        match parent {
            Some(parent) => git.run(&["read-tree", "--reset", parent])?,
            None => git.run(&["read-tree", "--empty"])?,
        }
        git.bytes(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &join_paths(whole))?;
        for PartialFile { path, mode, bytes } in partial {
            let id = git.bytes(&["hash-object", "-w", "--stdin", &format!("--path={}", path.display())], bytes)?;
            let entry = [mode.as_bytes(), b" ", id.trim_ascii(), b"\t", paths::as_bytes(path), b"\0"].concat();
            git.bytes(&["update-index", "-z", "--index-info"], &entry)?;
        }
        Ok(())
    }
}

impl Job {
    pub(super) fn commit_as_asked(&self, message: &str, selection: &Selection, note: &str) -> Result<String> {
        let commit = self.commit(message, selection, Signing::configured_in(&self.checkout)?)?;
        ensure!(commit.is_some(), "{}", format!("there is nothing to commit. {note}").trim_end_matches(['.', ' ']));
        Ok(format!("Committed. {note}").trim_end().into())
    }

    pub(super) fn hand_in(&self, message: &str) -> Result<String> {
        self.commit(message, &Selection::Everything, Signing::Skip)?;
        Ok(String::new())
    }

    /// Returns the new commit, or `None` when there was nothing to commit.
    pub(super) fn commit(&self, message: &str, selection: &Selection, signing: Signing) -> Result<Option<String>> {
        let checkout = &self.checkout;
        ensure!(
            !checkout.is_missing_hooks,
            "nothing was committed: its git hooks need the sandbox, which cannot start"
        );
        checkout.ensure_no_conflicts()?;
        let is_partial = matches!(selection, Selection::Files { .. });
        ensure!(!is_partial || !checkout.is_merging(), "a merge is unfinished in {}", checkout.folder().display());
        checkout.sync()?;
        let parent = checkout.inert.commit_of("HEAD")?;
        self.save_progress(&Progress::Committing { parent: parent.clone(), signs: signing == Signing::Sign })?;
        // Settling needs it to know its own commit, and removes it.
        let index = ManuallyDrop::new(checkout.spare_index(&self.name())?);
        checkout.change(|_| {
            selection.stage(&index.git, parent.as_deref()).context("nothing was committed")?;
            if !checkout.is_merging()
                && index.git.answers_yes(&["diff", "--cached", "--quiet", "--ignore-submodules=none"])?
            {
                return Ok(());
            }
            let committed = index.git.show(&["commit", "--no-gpg-sign", "--message", message]);
            committed.context("nothing was committed: git or one of its hooks refused")
        })?;
        if signing == Signing::Sign && checkout.inert.commit_of("HEAD")? != parent {
            signing::sign_head(checkout).context("nothing was committed")?;
        }
        // It has its signature by now, if it needs one.
        let commit = self.settle_commit(parent.as_deref(), Signing::Skip)?;
        self.save_progress(&Progress::Nothing)?;
        let head = checkout.inert.commit_of("HEAD")?;
        if commit.is_none() && head != parent {
            return Ok(head);
        }
        Ok(commit)
    }

    /// If the commit was made, brings the real index in line and returns its id.
    ///
    /// One that lacks its signature is taken back.
    pub(super) fn settle_commit(&self, parent: Option<&str>, signing: Signing) -> Result<Option<String>> {
        // If this fails, the next try needs the spare index again.
        let index = ManuallyDrop::new(self.checkout.existing_spare_index(&self.name()));
        let commit = self.settle_with(&index, parent, signing)?;
        drop(ManuallyDrop::into_inner(index));
        Ok(commit)
    }

    fn settle_with(&self, index: &SpareIndex, parent: Option<&str>, signing: Signing) -> Result<Option<String>> {
        let checkout = &self.checkout;
        checkout.sync()?;
        let Some(head) = checkout.inert.commit_of("HEAD")? else { return Ok(None) };
        if Some(head.as_str()) == parent {
            return Ok(None);
        }
        // After a crash, the person may have made a commit of their own.
        let is_ours = checkout.inert.commit_of("HEAD^")?.as_deref() == parent
            && index.git.answers_yes(&["diff-index", "--cached", "--quiet", &head])?;
        if !is_ours {
            return Ok(None);
        }
        if signing == Signing::Sign && !signing::is_signed(checkout, &head)? {
            match parent {
                Some(parent) => checkout.inert.run(&["update-ref", "HEAD", parent, &head])?,
                None => checkout.inert.run(&["update-ref", "-d", "HEAD", &head])?,
            }
            checkout.sync()?;
            return Ok(None);
        }
        let index_updated = if let JobKind::Commit { selection: Selection::Files { .. }, .. } = &self.task {
            let listing = ["diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", &head];
            checkout.git.run_on_paths(&["reset", "--quiet", &head], &checkout.inert.paths(&listing)?)
        } else {
            checkout.git.run(&["read-tree", "--reset", &head])
        };
        index_updated.context("it is committed, but the index does not show it yet; `git reset` mends that")?;
        Ok(Some(head))
    }
}
