//! Committing, with the person's hooks, filters and signature. The real index changes only once the commit exists.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Job, Progress, Task, signing};
use crate::repo::checkout::SpareIndex;
use crate::repo::git::{Git, join_paths};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// All that is uncommitted and not ignored.
    Everything,
    /// `whole` are taken as they are on disk.
    Files { whole: Vec<OsString>, partial: Vec<PartialFile> },
}

/// A file that also holds someone else's uncommitted lines, as it would be without them.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartialFile {
    pub path: OsString,
    pub mode: String,
    pub bytes: Vec<u8>,
}

impl Selection {
    fn stage(&self, git: &Git, parent: Option<&str>) -> Result<()> {
        let Self::Files { whole, partial } = self else { return git.text(&["add", "--all"]).map(drop) };
        git.text(&parent.map_or(vec!["read-tree", "--empty"], |parent| vec!["read-tree", "--reset", parent]))?;
        git.bytes(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &join_paths(whole))?;
        for PartialFile { path, mode, bytes } in partial {
            let id = git.bytes(&["hash-object", "-w", "--stdin", &format!("--path={}", path.display())], bytes)?;
            let entry = [mode.as_bytes(), b" ", id.trim_ascii(), b"\t", path.as_bytes(), b"\0"].concat();
            git.bytes(&["update-index", "-z", "--index-info"], &entry)?;
        }
        Ok(())
    }
}

impl Job {
    pub(super) fn commit_as_asked(&self, message: &str, selection: &Selection, note: &str) -> Result<String> {
        let commit = self.commit(message, selection, signing::is_wanted(&self.checkout)?)?;
        ensure!(commit.is_some(), "{}", format!("there is nothing to commit. {note}").trim_end_matches(['.', ' ']));
        Ok(format!("Committed. {note}").trim_end().into())
    }

    /// `None` when there was nothing to commit.
    pub(super) fn commit(&self, message: &str, selection: &Selection, signs: bool) -> Result<Option<String>> {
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
        self.note(&Progress::Committing { parent: parent.clone(), signs })?;
        // Settling needs it to know its own commit, and removes it.
        let index = ManuallyDrop::new(checkout.spare_index(&self.name())?);
        checkout.change(|_| {
            selection.stage(&index.git, parent.as_deref()).context("nothing was committed")?;
            if !checkout.is_merging()
                && index.git.holds(&["diff", "--cached", "--quiet", "--ignore-submodules=none"])?
            {
                return Ok(());
            }
            let committed = index.git.show(&["commit", "--no-gpg-sign", "--message", message]);
            committed.context("nothing was committed: git or one of its hooks refused")
        })?;
        if signs && checkout.inert.commit_of("HEAD")? != parent {
            signing::sign_head(checkout).context("nothing was committed")?;
        }
        let commit = self.settle_commit(parent.as_deref(), false)?;
        self.note(&Progress::Nothing)?;
        Ok(commit.or(checkout.inert.commit_of("HEAD")?.filter(|head| Some(head) != parent.as_ref())))
    }

    /// If the commit was made, brings the real index in line and gives its id. One that lacks its signature is taken back.
    pub(super) fn settle_commit(&self, parent: Option<&str>, needs_signature: bool) -> Result<Option<String>> {
        // If this fails, the next try needs the spare index again.
        let index = ManuallyDrop::new(self.checkout.existing_spare_index(&self.name()));
        let commit = self.settle_with(&index, parent, needs_signature)?;
        drop(ManuallyDrop::into_inner(index));
        Ok(commit)
    }

    fn settle_with(&self, index: &SpareIndex, parent: Option<&str>, needs_signature: bool) -> Result<Option<String>> {
        let checkout = &self.checkout;
        checkout.sync()?;
        let Some(head) = checkout.inert.commit_of("HEAD")?.filter(|head| Some(head.as_str()) != parent) else {
            return Ok(None);
        };
        // After a crash, the person may have made a commit of their own.
        let is_ours = checkout.inert.commit_of("HEAD^")?.as_deref() == parent
            && index.git.holds(&["diff-index", "--cached", "--quiet", &head])?;
        if !is_ours {
            return Ok(None);
        }
        if needs_signature && !signing::is_signed(checkout, &head)? {
            let taking_back =
                parent.map_or(vec!["update-ref", "-d", "HEAD", &head], |it| vec!["update-ref", "HEAD", it, &head]);
            checkout.inert.text(&taking_back)?;
            return checkout.sync().map(|()| None);
        }
        match &self.task {
            Task::Commit { selection: Selection::Files { .. }, .. } => {
                let paths = checkout.inert.paths(&[
                    "diff-tree",
                    "-r",
                    "-z",
                    "--root",
                    "--no-commit-id",
                    "--name-only",
                    &head,
                ])?;
                checkout.git.run_on_paths(&["reset", "--quiet", &head], &paths)
            }
            _ => checkout.git.text(&["read-tree", "--reset", &head]).map(drop),
        }
        .context("it is committed, but the index does not show it yet; `git reset` mends that")?;
        Ok(Some(head))
    }
}
