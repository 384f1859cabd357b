//! Adding a worktree, and removing one only when it holds nothing of its own.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ws_agent::place::Worktree;

use super::merge::unpublished_commits;
use super::{Job, Progress};
use crate::repo::checkout::Checkout;
use crate::repo::git::Git;
use crate::repo::record::is_rebuilt;
use crate::repo::{lock, name_some};

/// Makes the branch and an empty worktree for it. `git` is inert, on the repository whose shared folder is `common`.
pub fn register(git: &Git, common: &Path, folder: &Path, worktree: &Worktree) -> Result<()> {
    // Git reads the other worktrees' entries as it adds one, and fails on one that is half written.
    let _alone = lock(common)?;
    let base = worktree.base.as_deref().context("the worktree has no base")?;
    let folder = folder.to_string_lossy();
    git.text(&["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", &worktree.branch, &folder, base])
        .map(drop)
}

/// Leaves nothing of a worktree that was never finished, however far it got.
pub fn unregister(git: &Git, common: &Path, folder: &Path, worktree: &Worktree) -> Result<()> {
    let _alone = lock(common)?;
    ws_pty::remove_tree(folder)?;
    for entry in fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten() {
        let named = fs::read_to_string(entry.path().join("gitdir")).unwrap_or_default();
        let is_unnamed_yet = named.is_empty() && Some(&*entry.file_name()) == folder.file_name();
        if is_unnamed_yet || Path::new(named.trim_end()) == folder.join(".git") {
            ws_pty::remove_tree(&entry.path())?;
        }
    }
    let branch = format!("refs/heads/{}", worktree.branch);
    ws_pty::remove_tree(&common.join(format!("{branch}.lock")))?;
    if let Some(tip) = git.commit_of(&branch)?.filter(|tip| Some(tip) == worktree.base.as_ref()) {
        git.text(&["update-ref", "-d", &branch, &tip])?;
    }
    Ok(())
}

/// The first thing below `path` that no build would make again. Empty files hold nothing.
fn first_precious(path: &Path) -> Result<Option<PathBuf>> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() {
        return Ok((metadata.is_file() && metadata.len() > 0).then(|| path.into()));
    }
    if !is_rebuilt(path) {
        for entry in fs::read_dir(path)? {
            if let Some(found) = first_precious(&entry?.path())? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

/// The git folders below `folder`, which is the `modules` of another.
fn module_folders(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in
        fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
    {
        if entry.path().join("HEAD").exists() {
            found.push(entry.path());
            module_folders(&entry.path().join("modules"), found);
        } else {
            module_folders(&entry.path(), found);
        }
    }
}

impl Job {
    /// A hook that fails leaves a worktree that can be used, as it does for git. So that is only reported.
    pub(super) fn check_out(&self) -> Result<String> {
        let checkout = &self.checkout;
        checkout.change(|git| git.show(&["reset", "--hard", "--quiet", "--no-recurse-submodules"]))?;
        let hook = checkout.git.text(&["rev-parse", "--git-path", "hooks/post-checkout"])?;
        if !checkout.folder().join(hook).exists() {
            return Ok(String::new());
        }
        let head = checkout.head()?;
        let nothing = "0".repeat(head.len());
        let ran = checkout
            .change(|git| git.show(&["hook", "run", "--ignore-missing", "post-checkout", "--", &nothing, &head, "1"]));
        Ok(ran.map_or_else(|error| format!("The worktree's post-checkout hook failed: {error:#}"), |()| String::new()))
    }

    /// Gives why it was kept, or nothing once it is gone.
    pub(super) fn remove_worktree(&self, worktree: &Worktree, origin: Option<&Checkout>) -> Result<String> {
        self.checkout.sync()?;
        let submodules = self.checkout.submodules()?;
        let mut reasons = self.own_files(&submodules)?;
        reasons.extend(self.own_commits(worktree)?);
        reasons.extend(self.own_submodule_commits(&submodules, origin)?);
        if self.checkout.private.as_ref().map_or(Ok(false), |private| private.has_stash())? {
            reasons.push("a stash".into());
        }
        if !reasons.is_empty() {
            return Ok(format!("it has {}", reasons.join("; ")));
        }
        self.note(&Progress::Removing)?;
        self.delete_worktree(worktree)
    }

    fn own_files(&self, submodules: &[String]) -> Result<Vec<String>> {
        let [mut changed, mut untracked, mut ignored, mut unwatched] = [const { Vec::<PathBuf>::new() }; 4];
        let root = self.checkout.folder();
        for inner in [""].into_iter().chain(submodules.iter().map(String::as_str)) {
            let git = self.checkout.git.below(inner);
            let from_root = |name: &[u8]| Path::new(inner).join(std::ffi::OsStr::from_bytes(name));
            let status = [
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "--ignored=matching",
                "--untracked-files=all",
                "--ignore-submodules=dirty",
            ];
            for line in git.paths(&status)? {
                let Some((state, name)) = line.as_bytes().split_at_checked(3) else { continue };
                let path = from_root(name);
                let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
                match state {
                    b"?? "
                        if path.ends_with("node_modules")
                            || folders.any(|it| it.ends_with("node_modules") || it.ends_with("__pycache__")) => {}
                    b"?? " => untracked.push(path),
                    b"!! " if folders.any(|folder| is_rebuilt(&root.join(folder))) => {}
                    b"!! " => ignored.extend(
                        first_precious(&root.join(path))?.and_then(|it| Some(it.strip_prefix(root).ok()?.into())),
                    ),
                    _ => changed.push(path),
                }
            }
            // Git does not look at files that are marked assume-unchanged or skip-worktree.
            for line in git.paths(&["ls-files", "-v", "-z"])? {
                if let [mark, b' ', name @ ..] = line.as_bytes()
                    && *mark != b'H'
                    && root.join(from_root(name)).is_file()
                {
                    unwatched.push(from_root(name));
                }
            }
        }
        let kinds = [
            ("uncommitted changes", changed),
            ("untracked files", untracked),
            ("ignored files", ignored),
            ("files that git was told not to look at", unwatched),
        ];
        let found = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
        Ok(found.map(|(kind, paths)| format!("{kind} ({})", name_some(&paths))).collect())
    }

    fn own_commits(&self, worktree: &Worktree) -> Result<Option<String>> {
        let git = &self.checkout.inert;
        let tip = git.commit_of(&format!("refs/heads/{}", worktree.branch))?;
        let target = self.checkout.merge_target(worktree)?;
        let mut arguments = vec!["rev-list", "--count", "HEAD"];
        arguments.extend(tip.as_deref());
        arguments.extend(["--not", "--exclude=ws/*", "--branches"]);
        arguments.extend(target.as_deref());
        let name = worktree.base_branch.as_deref().unwrap_or("your checkout");
        Ok(match git.text(&arguments)?.as_str() {
            "0" => None,
            "1" => Some(format!("1 commit that is not merged into {name}")),
            count => Some(format!("{count} commits that are not merged into {name}")),
        })
    }

    fn own_submodule_commits(&self, submodules: &[String], origin: Option<&Checkout>) -> Result<Option<String>> {
        let modules = self.checkout.repository.own.join("modules");
        let mut not_checked_out = Vec::new();
        module_folders(&modules, &mut not_checked_out);
        let theirs = origin.map(Checkout::submodules).transpose()?.unwrap_or_default();
        let mut holders = Vec::new();
        for path in submodules {
            let git = self.checkout.git.below(path);
            let git_folder = git.text(&["rev-parse", "--absolute-git-dir"])?;
            not_checked_out.retain(|folder| folder != Path::new(&git_folder));
            let commits = unpublished_commits(&git)?;
            let is_elsewhere = match origin.filter(|_| theirs.contains(path)) {
                Some(origin) => {
                    let answers =
                        origin.git.below(path).bytes(&["cat-file", "--batch-check"], commits.join("\n").as_bytes())?;
                    !String::from_utf8_lossy(&answers).contains("missing")
                }
                None => commits.is_empty(),
            };
            holders.extend((!is_elsewhere).then(|| PathBuf::from(path)));
        }
        for folder in not_checked_out {
            let git = self.checkout.git.clone().variable("GIT_DIR", &folder).variable("GIT_WORK_TREE", &folder);
            if !unpublished_commits(&git)?.is_empty() {
                holders.push(folder.strip_prefix(&modules)?.into());
            }
        }
        Ok((!holders.is_empty())
            .then(|| format!("commits in submodules that are nowhere else ({})", name_some(&holders))))
    }

    /// Each step can be repeated.
    pub(super) fn delete_worktree(&self, worktree: &Worktree) -> Result<String> {
        let Checkout { inert, repository, private, .. } = &self.checkout;
        ws_pty::remove_tree(self.checkout.folder())?;
        let _alone = lock(&repository.common)?;
        ws_pty::remove_tree(&repository.own)?;
        let branch = format!("refs/heads/{}", worktree.branch);
        if !crate::repo::refs::checked_out_elsewhere(&repository.common, &repository.own)?.contains(&branch) {
            inert.on_git_folder(&repository.common).text(&["update-ref", "-d", &branch])?;
        }
        private.iter().try_for_each(|private| private.remove())?;
        Ok(String::new())
    }
}
