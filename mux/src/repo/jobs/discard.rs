//! Discarding all that differs from a commit. The files go to the bin, and the whole state into a commit of its own.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::guard::{Guard, file_at};
use super::{Job, Progress};
use crate::repo::bin::Deposit;
use crate::repo::git::Git;
use crate::repo::name_some;

/// How the refusal for the bin's sake starts, by which the server knows it. The names follow.
pub const MISFITS: &str = "the bin has no room for ";

/// What a discard will do, from git's `--name-status` listing of the changes.
pub fn preview_of_discard(listing: &str) -> String {
    let mut parts = Vec::new();
    for (heading, is_added) in [("Puts back", false), ("Deletes", true)] {
        let changes = listing.lines().filter_map(|line| line.split_once('\t'));
        let lines: String =
            changes.filter(|(state, _)| (*state == "A") == is_added).map(|(_, name)| format!("\n  {name}")).collect();
        parts.extend((!lines.is_empty()).then(|| format!("{heading}:{lines}")));
    }
    parts.push("What it replaces or deletes goes to the bin, and any commits under refs/ws/discarded/.".into());
    parts.join("\n\n")
}

fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    let git = git.clone().setting("user.name", "ws").setting("user.email", "ws@localhost");
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", tree, "-m", message];
    arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
    git.text(&arguments)
}

impl Job {
    pub(super) fn discard(&self, base: &str, force: bool) -> Result<String> {
        let checkout = &self.checkout;
        checkout.ensure_no_conflicts()?;
        ensure!(
            !checkout.is_merging() && !checkout.is_rebasing(),
            "a merge or a rebase is unfinished in {}",
            checkout.folder().display()
        );
        let head = checkout.head()?;
        let index = checkout.spare_index(&self.name())?;
        let [staged, working] = checkout.change(|_| {
            let staged = index.git.text(&["write-tree"])?;
            index.git.text(&["add", "--all"])?;
            // A file of the base that is ignored now would be overwritten too.
            let mut ignored = Vec::new();
            for path in index.git.paths(&["diff-index", "--cached", "-z", "--name-only", "--diff-filter=D", base])? {
                ignored.extend(file_at(&checkout.folder().join(&path))?.map(|_| path));
            }
            index.git.run_on_paths(&["add", "--force"], &ignored)?;
            Ok([staged, index.git.text(&["write-tree"])?])
        })?;
        let paths = checkout.differences(base, &working)?;
        if head == base && paths.is_empty() && checkout.differences(base, &staged)?.is_empty() {
            return Ok("There is nothing to discard.".into());
        }
        let unbinned = self.put_in_bin(&paths, force)?;
        let staged = commit_tree(&checkout.inert, &staged, &[&head], "What was staged")?;
        let whole = commit_tree(&checkout.inert, &working, &[&head, &staged], "What was discarded")?;
        let saved = format!("refs/ws/discarded/{whole:.12}");
        checkout.inert.text(&["update-ref", &saved, &whole])?;

        let guard = Guard::new(checkout, &self.name(), paths.clone(), true)?;
        self.note(&Progress::Rewriting(guard.clone()))?;
        guard.set_aside(checkout)?;
        checkout
            .change(|git| {
                index.git.show(&["read-tree", "--reset", "-u", "--no-recurse-submodules", base])?;
                git.show(&["reset", "--quiet", base])
            })
            .context("nothing was discarded")?;
        guard.release()?;
        self.note(&Progress::Nothing)?;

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

    /// Gives those that did not fit.
    fn put_in_bin(&self, paths: &[OsString], force: bool) -> Result<Vec<std::path::PathBuf>> {
        let mut deposits = Vec::new();
        for path in paths.iter().map(|path| self.checkout.folder().join(path)) {
            deposits.extend(file_at(&path)?.map(|_| Deposit::of_file(&path)).transpose()?.flatten());
        }
        let misfits = self.bin.take_misfits(&mut deposits)?;
        let misfits: Vec<_> =
            misfits.iter().filter_map(|it| Some(it.path.strip_prefix(self.checkout.folder()).ok()?.into())).collect();
        ensure!(force || misfits.is_empty(), "{MISFITS}{}", name_some(&misfits));
        self.bin.put(deposits, &format!("discard of {}", self.agent))?;
        Ok(misfits)
    }
}
