//! Merging a worktree into the branch that it came from.
//!
//! Conflicts are met in the worktree, so the person's branch only ever moves forward.

use std::collections::HashSet;
use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use ws_log::place::Worktree;
use ws_sys::paths;

use super::backup::{Backup, IndexUse, file_at};
use super::signing::{self, Signing};
use super::{Job, Progress, Selection};
use crate::repo::checkout::Checkout;
use crate::repo::disk::lock;
use crate::repo::git::Git;
use crate::repo::{name_some, refs};

/// The commits of a repository that none of its remotes has, newest first.
pub fn unpublished_commits(git: &Git) -> Result<Vec<String>> {
    Ok(git.text(&["rev-list", "--all", "--not", "--remotes"])?.lines().map(Into::into).collect())
}

impl Job {
    pub(super) fn merge(&self, message: &str, worktree: &Worktree, origin: &Checkout) -> Result<String> {
        let signing = Signing::configured_in(&self.checkout)?;
        self.commit(message, &Selection::Everything, signing)?;
        // Each merge has to start from where the one before ended.
        let _held = lock(&origin.repository.common)?;
        self.merge_commits(worktree, origin, signing).context("nothing was merged")
    }

    fn merge_commits(&self, worktree: &Worktree, origin: &Checkout, signing: Signing) -> Result<String> {
        let checkout = &self.checkout;
        origin.sync()?;
        let checked_out = origin.inert.branch()?;
        let mut branch = worktree.base_branch.clone();
        if branch.is_none() && worktree.base.is_none() {
            branch = checked_out.clone();
        }
        let name = branch.as_deref().unwrap_or("the detached HEAD");
        let place = origin.folder().display();
        ensure!(
            branch.is_some() || checked_out.is_none(),
            "it began on a detached HEAD, and {place} is on a branch now"
        );
        ensure!(!origin.is_merging() && !origin.is_rebasing(), "a merge or a rebase is unfinished in {place}");
        ensure!(!checkout.is_rebasing(), "a rebase is unfinished in {}", checkout.folder().display());
        let target = checkout.merge_target(worktree)?.with_context(|| format!("the branch {name} is gone"))?;
        let base = checkout.base(Some(worktree))?;
        ensure!(
            checkout.inert.is_ancestor(&base, &target)?,
            "{name} no longer has the commit that this began from, and a merge would bring that back. \
             Ask the agent to run `git rebase --onto {target:.12} {base:.12}`"
        );
        self.fetch_submodule_commits(origin)?;
        self.merge_target_into_worktree(&target, name, signing)?;
        let tip = checkout.head()?;
        let from = checkout.inert.branch()?.unwrap_or(worktree.branch.clone());
        if tip == target {
            return Ok(format!("{name} already has all of {from}."));
        }
        if branch != checked_out {
            let full_name = format!("refs/heads/{name}");
            let in_use = refs::checked_out_elsewhere(&origin.repository.common, &origin.repository.own)?;
            ensure!(!in_use.contains(&full_name), "{name} is checked out in another worktree; merge {from} there");
            origin.inert.run(&["update-ref", "-m", &format!("merge {from}"), &full_name, &tip, &target])?;
            return Ok(format!(
                "Merged {from} into {name}, which was at {target:.12}. {place} is not on {name}, and is as it was."
            ));
        }
        let report = format!("Merged {from} into {name} in {place}, which was at {target:.12}.");
        self.fast_forward(origin, &target, &tip, &report)?;
        Ok(report)
    }

    /// A worktree's submodules have repositories of their own, which go when it does.
    fn fetch_submodule_commits(&self, origin: &Checkout) -> Result<()> {
        let theirs = origin.submodules()?;
        for path in self.checkout.submodules()? {
            let own = self.checkout.git.below(&path);
            let Some(head) = own.commit_of("HEAD")? else { continue };
            if !theirs.contains(&path) {
                ensure!(
                    !unpublished_commits(&own)?.contains(&head),
                    "{path} has commits that only this worktree holds, and {} has not checked that submodule out. \
                     Push them, or run `git submodule update --init` there",
                    origin.folder().display()
                );
            } else if origin.git.below(&path).commit_of(&head)?.is_none() {
                let source = self.checkout.folder().join(&path).display().to_string();
                let fetch = [
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-recurse-submodules",
                    &source,
                    &format!("+HEAD:refs/ws/merged/{head:.12}"),
                ];
                let git = origin.git.below(&path).setting("protocol.file.allow", "always");
                git.run(&fetch).with_context(|| format!("cannot bring the commits of {path}"))?;
            }
        }
        Ok(())
    }

    fn merge_target_into_worktree(&self, target: &str, name: &str, signing: Signing) -> Result<()> {
        let checkout = &self.checkout;
        if checkout.inert.is_ancestor(target, "HEAD")? {
            return Ok(());
        }
        let backup = Backup::new(checkout, &self.name(), checkout.differences("HEAD", target)?, IndexUse::Exclusive)?;
        self.save_progress(&Progress::Rewriting(backup.clone()))?;
        backup.set_aside(checkout)?;
        let message = format!("Merge {name}");
        let merging = ["merge", "--ff", "--no-edit", "--no-gpg-sign", "--no-overwrite-ignore", "-m", &message, target];
        if let Err(error) = checkout.change(|git| git.show(&merging)) {
            let conflicts = checkout.git.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
            if checkout.is_merging() {
                checkout.change(|git| git.run(&["merge", "--abort"]))?;
                backup.release()?;
            }
            if conflicts.is_empty() {
                return Err(error);
            }
            bail!(
                "these files conflict: {}. /resolve asks the agent to merge {target:.12} and resolve them",
                name_some(&conflicts)
            );
        }
        if signing == Signing::Sign && checkout.head()? != target {
            signing::sign_head(checkout)?;
        }
        backup.release()?;
        self.save_progress(&Progress::Nothing)
    }

    /// Moves the person's checkout from `head` to `tip`.
    fn fast_forward(&self, origin: &Checkout, head: &str, tip: &str, report: &str) -> Result<()> {
        let paths = origin.differences(head, tip)?;
        let in_the_way = uncommitted_among(origin, &paths)?;
        ensure!(
            in_the_way.is_empty(),
            "uncommitted work in {} is in the way: {}",
            origin.folder().display(),
            name_some(&in_the_way)
        );
        let mut following = Vec::new();
        for path in origin.submodules()? {
            if !paths.contains(&OsString::from(&path)) {
                continue;
            }
            let recorded = origin.inert.object_at(head, &path)?;
            if origin.git.below(&path).commit_of("HEAD")? == recorded {
                following.push(path);
            }
        }
        let backup = Backup::new(origin, &self.name(), paths, IndexUse::Shared)?;
        self.save_progress(&Progress::Advancing { backup: backup.clone(), goal: tip.into(), report: report.into() })?;
        backup.set_aside(origin)?;
        origin.change(|git| {
            git.show(&["merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--quiet", tip])
        })?;
        backup.release()?;
        // Left behind, a submodule would look changed, and the next `git commit -a` would undo the merge there.
        for path in following {
            if let Some(commit) = origin.inert.object_at(tip, &path)? {
                origin.git.below(&path).show(&["checkout", "--quiet", "--detach", "--no-overwrite-ignore", &commit])?;
            }
        }
        Ok(())
    }
}

/// Those of `paths` that are staged, changed, untracked or ignored.
fn uncommitted_among(checkout: &Checkout, paths: &[OsString]) -> Result<Vec<OsString>> {
    let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
    let listing = checkout.git.paths(&status)?;
    let changed: HashSet<_> =
        listing.iter().filter_map(|line| paths::as_bytes(line).get(3..)).map(paths::from_bytes).collect();
    let tracked: HashSet<_> = checkout.inert.paths(&["ls-files", "-z"])?.into_iter().collect();
    let mut found = Vec::new();
    for path in paths {
        if changed.contains(path.as_os_str())
            || (!tracked.contains(path) && file_at(&checkout.folder().join(path))?.is_some())
        {
            found.push(path.clone());
        }
    }
    Ok(found)
}
