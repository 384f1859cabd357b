//! Merging a worktree into the branch that it came from.
//!
//! Conflicts are met in the worktree, so the person's branch only ever moves forward.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::place::Worktree;

use super::guard::{Guard, file_at};
use super::{Job, Progress, Selection, signing};
use crate::repo::checkout::Checkout;
use crate::repo::git::Git;
use crate::repo::{lock, name_some, refs};

/// The commits of a repository that none of its remotes has, newest first.
pub fn unpublished_commits(git: &Git) -> Result<Vec<String>> {
    Ok(git.text(&["rev-list", "--all", "--not", "--remotes"])?.lines().map(Into::into).collect())
}

impl Job {
    pub(super) fn merge(&self, message: &str, worktree: &Worktree, origin: &Checkout) -> Result<String> {
        let signs = signing::is_wanted(&self.checkout)?;
        self.commit(message, &Selection::Everything, signs)?;
        // Each merge has to start from where the one before ended.
        let _alone = lock(&origin.repository.common)?;
        self.bring_in(worktree, origin, signs).context("nothing was merged")
    }

    fn bring_in(&self, worktree: &Worktree, origin: &Checkout, signs: bool) -> Result<String> {
        let checkout = &self.checkout;
        origin.sync()?;
        let checked_out = origin.inert.branch()?;
        let branch = worktree.base_branch.clone().or(checked_out.clone().filter(|_| worktree.base.is_none()));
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
        self.bring_submodules(origin)?;
        self.catch_up(&target, name, signs)?;
        let tip = checkout.head()?;
        let from = checkout.inert.branch()?.unwrap_or(worktree.branch.clone());
        if tip == target {
            return Ok(format!("{name} already has all of {from}."));
        }
        if branch != checked_out {
            let full_name = format!("refs/heads/{name}");
            let in_use = refs::checked_out_elsewhere(&origin.repository.common, &origin.repository.own)?;
            ensure!(!in_use.contains(&full_name), "{name} is checked out in another worktree; merge {from} there");
            origin.inert.text(&["update-ref", "-m", &format!("merge {from}"), &full_name, &tip, &target])?;
            return Ok(format!(
                "Merged {from} into {name}, which was at {target:.12}. {place} is not on {name}, and is as it was."
            ));
        }
        let report = format!("Merged {from} into {name} in {place}, which was at {target:.12}.");
        self.advance(origin, &target, &tip, &report)?;
        Ok(report)
    }

    /// A worktree's submodules have repositories of their own, which go when it does.
    fn bring_submodules(&self, origin: &Checkout) -> Result<()> {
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
                git.text(&fetch).with_context(|| format!("cannot bring the commits of {path}"))?;
            }
        }
        Ok(())
    }

    fn catch_up(&self, target: &str, name: &str, signs: bool) -> Result<()> {
        let checkout = &self.checkout;
        if checkout.inert.is_ancestor(target, "HEAD")? {
            return Ok(());
        }
        let guard = Guard::new(checkout, &self.name(), checkout.differences("HEAD", target)?, true)?;
        self.note(&Progress::Rewriting(guard.clone()))?;
        guard.set_aside(checkout)?;
        let message = format!("Merge {name}");
        let merging = ["merge", "--ff", "--no-edit", "--no-gpg-sign", "--no-overwrite-ignore", "-m", &message, target];
        if let Err(error) = checkout.change(|git| git.show(&merging)) {
            let conflicts = checkout.git.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
            if checkout.is_merging() {
                checkout.change(|git| git.text(&["merge", "--abort"]))?;
                guard.release()?;
            }
            if conflicts.is_empty() {
                return Err(error);
            }
            bail!(
                "these files conflict: {}. Ask the agent to merge {target:.12} and resolve them",
                name_some(&conflicts)
            );
        }
        if signs && checkout.head()? != target {
            signing::sign_head(checkout)?;
        }
        guard.release()?;
        self.note(&Progress::Nothing)
    }

    /// Moves the person's checkout from `head` to `tip`.
    fn advance(&self, origin: &Checkout, head: &str, tip: &str, report: &str) -> Result<()> {
        let paths = origin.differences(head, tip)?;
        let in_the_way = uncommitted_among(origin, &paths)?;
        ensure!(
            in_the_way.is_empty(),
            "uncommitted work in {} is in the way: {}",
            origin.folder().display(),
            name_some(&in_the_way)
        );
        let mut following = Vec::new();
        for path in origin.submodules()?.into_iter().filter(|path| paths.contains(&path.into())) {
            let recorded = origin.inert.look_up(&["rev-parse", "--quiet", "--verify", &format!("{head}:{path}")])?;
            following.extend((origin.git.below(&path).commit_of("HEAD")? == recorded).then_some(path));
        }
        let guard = Guard::new(origin, &self.name(), paths, false)?;
        self.note(&Progress::Advancing { guard: guard.clone(), goal: tip.into(), report: report.into() })?;
        guard.set_aside(origin)?;
        origin.change(|git| {
            git.show(&["merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--quiet", tip])
        })?;
        guard.release()?;
        // Left behind, a submodule would look changed, and the next `git commit -a` would undo the merge there.
        for path in following {
            if let Some(commit) =
                origin.inert.look_up(&["rev-parse", "--quiet", "--verify", &format!("{tip}:{path}")])?
            {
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
        listing.iter().filter_map(|line| line.as_bytes().get(3..)).map(OsStr::from_bytes).collect();
    let tracked: HashSet<_> = checkout.inert.paths(&["ls-files", "-z"])?.into_iter().collect();
    let mut found = Vec::new();
    for path in paths {
        if changed.contains(path.as_os_str())
            || !tracked.contains(path) && file_at(&checkout.folder().join(path))?.is_some()
        {
            found.push(path.clone());
        }
    }
    Ok(found)
}
