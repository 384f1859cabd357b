//! Discarding all that differs from a commit. The files go to the bin, and the whole state into a commit of its own.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::backup::{Backup, IndexUse, file_at};
use super::{Job, Progress};
use crate::repo::bin::Deposit;
use crate::repo::git::Git;
use crate::repo::name_some;

/// How the refusal for the bin's sake starts, by which the server knows it. The names follow.
pub const MISFITS: &str = "the bin has no room for ";

/// What a discard will do, from git's `--name-status` listing of the changes.
pub fn preview_of_discard(listing: &str) -> String {
    let mut put_back = String::new();
    let mut deleted = String::new();
    for line in listing.lines() {
        match line.split_once('\t') {
            Some(("A", name)) => deleted += &format!("\n  {name}"),
            Some((_, name)) => put_back += &format!("\n  {name}"),
            None => {}
        }
    }
    let mut parts = Vec::new();
    if !put_back.is_empty() {
        parts.push(format!("Puts back:{put_back}"));
    }
    if !deleted.is_empty() {
        parts.push(format!("Deletes:{deleted}"));
    }
    parts.push("What it replaces or deletes goes to the bin, and any commits under refs/ws/discarded/.".into());
    parts.join("\n\n")
}

/// What a discard does when the bin has no room for some of the files.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WhenBinIsFull {
    Refuse,
    GoOn,
}

/// The ids of the trees that hold a checkout's whole state.
struct Trees {
    staged: String,
    working: String,
}

/// `git` has to work on a spare index, since this stages everything.
fn write_trees(git: &Git, base: &str) -> Result<Trees> {
    let staged = git.text(&["write-tree"])?;
    git.run(&["add", "--all"])?;
    // A file of the base that is ignored now would be overwritten too.
    let mut ignored = Vec::new();
    for path in git.paths(&["diff-index", "--cached", "-z", "--name-only", "--diff-filter=D", base])? {
        if file_at(&git.folder.join(&path))?.is_some() {
            ignored.push(path);
        }
    }
    git.run_on_paths(&["add", "--force"], &ignored)?;
    Ok(Trees { staged, working: git.text(&["write-tree"])? })
}

fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    let git = git.clone().setting("user.name", "ws").setting("user.email", "ws@localhost");
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", tree, "-m", message];
    arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
    git.text(&arguments)
}

impl Job {
    pub(super) fn discard(&self, base: &str, when_full: WhenBinIsFull) -> Result<String> {
        let checkout = &self.checkout;
        checkout.ensure_no_conflicts()?;
        ensure!(
            !checkout.is_merging() && !checkout.is_rebasing(),
            "a merge or a rebase is unfinished in {}",
            checkout.folder().display()
        );
        let head = checkout.head()?;
        let index = checkout.spare_index(&self.name())?;
        let Trees { staged, working } = checkout.change(|_| write_trees(&index.git, base))?;
        let paths = checkout.differences(base, &working)?;
        if head == base && paths.is_empty() && checkout.differences(base, &staged)?.is_empty() {
            return Ok("There is nothing to discard.".into());
        }
        let unbinned = self.put_in_bin(&paths, when_full)?;
        let staged = commit_tree(&checkout.inert, &staged, &[&head], "What was staged")?;
        let whole = commit_tree(&checkout.inert, &working, &[&head, &staged], "What was discarded")?;
        let saved = format!("refs/ws/discarded/{whole:.12}");
        checkout.inert.run(&["update-ref", &saved, &whole])?;

        let backup = Backup::new(checkout, &self.name(), paths.clone(), IndexUse::Exclusive)?;
        self.save_progress(&Progress::Rewriting(backup.clone()))?;
        backup.set_aside(checkout)?;
        checkout
            .change(|git| {
                index.git.show(&["read-tree", "--reset", "-u", "--no-recurse-submodules", base])?;
                git.show(&["reset", "--quiet", base])
            })
            .context("nothing was discarded")?;
        backup.release()?;
        self.save_progress(&Progress::Nothing)?;

        let (left, discarded): (Vec<_>, Vec<_>) =
            paths.iter().partition(|path| checkout.folder().join(path).join(".git").exists());
        let mut text =
            if discarded.is_empty() { "Discarded.".into() } else { format!("Discarded {}.", name_some(&discarded)) };
        if !left.is_empty() {
            text += &format!(" Left {}, which is a repository of its own.", name_some(&left));
        }
        if !unbinned.is_empty() {
            text += &format!(" The bin had no room for {}.", name_some(&unbinned));
        }
        Ok(format!("{text} `ws bin ls` lists the files, and all of it with its commits is in {saved}."))
    }

    /// Returns the paths that did not fit.
    pub(super) fn put_in_bin(&self, paths: &[OsString], when_full: WhenBinIsFull) -> Result<Vec<PathBuf>> {
        let mut deposits = Vec::new();
        let root = self.checkout.folder();
        for path in paths {
            let path = root.join(path);
            if file_at(&path)?.is_some() {
                deposits.extend(Deposit::of_file(&path)?);
            }
        }
        let mut misfits = Vec::new();
        for misfit in self.bin.take_misfits(&mut deposits)? {
            if let Ok(path) = misfit.path.strip_prefix(root) {
                misfits.push(path.to_owned());
            }
        }
        ensure!(when_full == WhenBinIsFull::GoOn || misfits.is_empty(), "{MISFITS}{}", name_some(&misfits));
        self.bin.put(deposits, &format!("discard of {}", self.agent))?;
        Ok(misfits)
    }
}
