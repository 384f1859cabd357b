//! One checkout with the two ways to run git in it, and what it holds beyond a commit.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use ws_agent::safety::sandbox::Repository;
use ws_log::place::Worktree;
use ws_sys::files::no_follow;
use ws_sys::paths;
use ws_sys::paths::Canonical;

use super::diff::MAX_DIFF_BYTES;
use super::disk::{readable_entries, remove_leftover};
use super::git::Git;
use super::private_git::{LastUser, PrivateGit};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkout {
    /// This git runs hooks and filters, in the sandbox.
    pub git: Git,
    /// This git runs on the host, and runs nothing that the repository names.
    pub inert: Git,
    pub repository: Repository,
    pub private: Option<PrivateGit>,
    /// The repository has hooks, and there is no sandbox to run them in.
    pub is_missing_hooks: bool,
}

/// A copy of the index, so that work which fails leaves the real one alone.
pub struct SpareIndex {
    pub git: Git,
    path: PathBuf,
}

impl Drop for SpareIndex {
    fn drop(&mut self) {
        remove_leftover(&self.path);
        remove_leftover(&self.path.with_extension("lock.lock"));
    }
}

impl Checkout {
    pub fn folder(&self) -> &Path {
        &self.git.folder
    }

    /// Makes the sandbox's view of the repository and the real one agree.
    pub fn sync(&self) -> Result<()> {
        if let Some(private) = &self.private {
            private.sync(LastUser::Agent)?;
        }
        Ok(())
    }

    /// Runs sandboxed work that makes objects or moves refs. The repository is synced even if the work fails.
    pub fn change<T>(&self, work: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
        self.sync()?;
        let done = work(&self.git);
        self.sync()?;
        done
    }

    /// Names a file of ours in the git folder. With this ending, git and the record both pass over it.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.repository.own.join(format!("ws-{name}.lock"))
    }

    /// Takes up the spare index called `name` as a crash may have left it.
    pub fn existing_spare_index(&self, name: &str) -> SpareIndex {
        let path = self.scratch(name);
        SpareIndex { git: self.git.clone().variable("GIT_INDEX_FILE", &path), path }
    }

    pub fn spare_index(&self, name: &str) -> Result<SpareIndex> {
        let spare = self.existing_spare_index(name);
        if let Ok(mut real) = no_follow::open(&self.repository.own.join("index")) {
            let mut copy = File::create_new(&spare.path)?;
            std::io::copy(&mut real, &mut copy)?;
            // Git trusts a file's times only if they are older than the index.
            copy.set_modified(real.metadata()?.modified()?)?;
        }
        Ok(spare)
    }

    pub fn head(&self) -> Result<String> {
        self.inert.commit_of("HEAD")?.with_context(|| format!("{} has no commit yet", self.folder().display()))
    }

    /// Gives `None` if anything is uncommitted.
    pub fn clean_head(&self) -> Result<Option<String>> {
        let status = self.git.text(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=normal"])?;
        if status.is_empty() { self.inert.commit_of("HEAD") } else { Ok(None) }
    }

    pub fn is_merging(&self) -> bool {
        self.repository.own.join("MERGE_HEAD").exists()
    }

    pub fn is_rebasing(&self) -> bool {
        ["rebase-merge", "rebase-apply"].iter().any(|name| self.repository.own.join(name).exists())
    }

    pub fn ensure_no_conflicts(&self) -> Result<()> {
        let listing = self.inert.text(&["ls-files", "--unmerged"])?;
        let mut paths: Vec<_> =
            listing.lines().filter_map(|line| line.split_once('\t')).map(|(_, path)| path).collect();
        paths.dedup();
        ensure!(paths.is_empty(), "a merge is unfinished in {}: {}", self.folder().display(), super::name_some(&paths));
        Ok(())
    }

    /// The paths at which two commits or trees differ.
    pub fn differences(&self, one: &str, other: &str) -> Result<Vec<OsString>> {
        self.inert.paths(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", one, other])
    }

    /// The commit that a worktree is to be merged into, if that still exists.
    pub fn merge_target(&self, worktree: &Worktree) -> Result<Option<String>> {
        if let Some(branch) = &worktree.base_branch {
            return self.inert.commit_of(&format!("refs/heads/{branch}"));
        }
        let Some(origin) = Repository::of(&worktree.origin) else { return Ok(None) };
        self.inert.pinned_to(&worktree.origin, &origin).commit_of("HEAD")
    }

    /// Where a session's changes start: in a worktree its base, or the latest of the base's branch that it has merged.
    pub fn base(&self, worktree: Option<&Worktree>) -> Result<String> {
        let Some(worktree) = worktree else { return self.head_or_empty_tree() };
        let mut targets = Vec::from_iter(self.merge_target(worktree)?);
        // For a pull request it merges the remote's branch, which the person's own may be behind.
        if let Some(branch) = &worktree.base_branch {
            let on_remotes = ["for-each-ref", "--format=%(objectname)", &format!("refs/remotes/*/{branch}")];
            targets.extend(self.inert.text(&on_remotes)?.lines().map(String::from));
        }
        let mut shared = None;
        if !targets.is_empty() {
            let targets: Vec<_> = targets.iter().map(String::as_str).collect();
            shared = self.inert.look_up(&[&["merge-base", "HEAD"], &targets[..]].concat())?;
        }
        let Some(shared) = shared else {
            return worktree.base.clone().context("the checkout that the worktree came from is gone");
        };
        // If the branch has been rewound or rewritten, what it dropped is not the session's.
        if let Some(base) = &worktree.base
            && !self.inert.is_ancestor(base, &shared)?
            && self.inert.is_ancestor(base, "HEAD")?
        {
            return Ok(base.clone());
        }
        Ok(shared)
    }

    fn head_or_empty_tree(&self) -> Result<String> {
        match self.inert.commit_of("HEAD")? {
            Some(head) => Ok(head),
            None => self.inert.text(&["hash-object", "-t", "tree", paths::NULL_DEVICE]),
        }
    }

    /// Shows all that differs from `base`, new files included. `form` is `--patch`, or another of git's forms.
    pub fn diff(&self, base: &str, form: &str) -> Result<String> {
        // A server that crashed during a diff has left its spare index, which locks nothing.
        let own = format!("diff-{}-", std::process::id());
        for entry in readable_entries(&self.repository.own) {
            let name = entry.file_name().display().to_string();
            if name.starts_with("ws-diff-") && !name.contains(&own) {
                remove_leftover(&entry.path());
            }
        }
        let index = self.spare_index(&format!("{own}{:x}", fastrand::u64(..)))?;
        index.git.text(&["add", "--all", "--intent-to-add"])?;
        let plain =
            ["--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/"];
        let git = index.git.clone().setting("core.quotePath", "false");
        let mut process = git.spawn(&[&["diff", form], &plain[..], &[base, "--"]].concat(), Stdio::null())?;
        // Warnings about line endings could fill the pipe while the diff is being read.
        let mut warnings = process.stderr.take().context("git gives no output")?;
        let warned = std::thread::Builder::new().spawn(move || std::io::read_to_string(&mut warnings))?;
        let mut diff = Vec::new();
        process.stdout.take().context("git gives no output")?.take(MAX_DIFF_BYTES as u64).read_to_end(&mut diff)?;
        let status = process.wait()?;
        ensure!(diff.len() < MAX_DIFF_BYTES, "the changes are larger than 8 MiB; look at them with git");
        if !status.success() {
            let Ok(Ok(warnings)) = warned.join() else { bail!("git diff failed") };
            bail!("{}", warnings.trim());
        }
        Ok(String::from_utf8_lossy(&diff).into())
    }

    /// The submodules and nested repositories that are checked out, outer ones first.
    pub fn submodules(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let mut unread = vec![String::new()];
        while let Some(outer) = unread.pop() {
            for line in self.git.below(&outer).paths(&["ls-files", "--stage", "-z"])? {
                let Some(rest) = paths::as_bytes(&line).strip_prefix(b"160000 ") else { continue };
                let name = String::from_utf8_lossy(rest).split_once('\t').map(|(_, name)| name.to_owned());
                let path = Path::new(&outer).join(name.unwrap_or_default());
                let on_disk = self.folder().join(&path);
                if on_disk.join(".git").exists() && on_disk.canonical()? == on_disk {
                    found.push(path.display().to_string());
                    unread.push(path.display().to_string());
                }
            }
        }
        Ok(found)
    }
}
