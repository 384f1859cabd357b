//! Finding what a worktree holds that is nowhere else, and so would be lost with it.

use std::fs;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_log::place::Worktree;
use ws_sys::paths;

use super::merge::unpublished_commits;
use crate::repo::checkout::Checkout;
use crate::repo::name_some;
use crate::repo::rebuilt::is_rebuilt;
use crate::repo::submodules::add_module_folders;

/// The files that no commit holds, by their paths from the top of the worktree.
#[derive(Default)]
struct UnsavedFiles {
    /// An ignored file that this checkout has too, byte for byte, is saved.
    origin: PathBuf,
    changed: Vec<PathBuf>,
    untracked: Vec<PathBuf>,
    ignored: Vec<PathBuf>,
    /// Git does not look at these, since they are marked assume-unchanged or skip-worktree.
    unwatched: Vec<PathBuf>,
}

/// Describes each kind of unsaved work in `checkout`, in words that can follow "it has".
///
/// `merged` is a commit that a forge has merged, perhaps as another.
pub fn unsaved_work(
    checkout: &Checkout,
    worktree: &Worktree,
    origin: Option<&Checkout>,
    merged: Option<&str>,
) -> Result<Vec<String>> {
    let submodules = checkout.submodules()?;
    let mut files = UnsavedFiles { origin: worktree.origin.clone(), ..UnsavedFiles::default() };
    files.look_in(checkout, "")?;
    for submodule in &submodules {
        files.look_in(checkout, submodule)?;
    }
    let mut found = files.describe();
    found.extend(unmerged_commits(checkout, worktree, merged)?);
    let holders = submodules_with_own_commits(checkout, &submodules, origin)?;
    if !holders.is_empty() {
        found.push(format!("commits in submodules that are nowhere else ({})", name_some(&holders)));
    }
    if let Some(private) = &checkout.private
        && private.has_stash()?
    {
        found.push("a stash".into());
    }
    Ok(found)
}

impl UnsavedFiles {
    /// Adds the files of the submodule at `inner`, or those of the worktree itself if that is empty.
    fn look_in(&mut self, checkout: &Checkout, inner: &str) -> Result<()> {
        let root = checkout.folder();
        let git = checkout.git.below(inner);
        let from_root = |name: &[u8]| Path::new(inner).join(paths::from_bytes(name));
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
            let Some((state, name)) = paths::as_bytes(&line).split_at_checked(3) else { continue };
            let path = from_root(name);
            match state {
                b"?? " => self.add_untracked(path),
                b"!! " => self.add_ignored(root, &path)?,
                _ => self.changed.push(path),
            }
        }
        for line in git.paths(&["ls-files", "-v", "-z"])? {
            if let [mark, b' ', name @ ..] = paths::as_bytes(&line)
                && *mark != b'H'
                && root.join(from_root(name)).is_file()
            {
                self.unwatched.push(from_root(name));
            }
        }
        Ok(())
    }

    fn add_untracked(&mut self, path: PathBuf) {
        let is_cache = |folder: &Path| folder.ends_with("node_modules") || folder.ends_with("__pycache__");
        if !path.ends_with("node_modules") && !folders_above(&path).any(is_cache) {
            self.untracked.push(path);
        }
    }

    fn add_ignored(&mut self, root: &Path, path: &Path) -> Result<()> {
        if folders_above(path).any(|folder| is_rebuilt(&root.join(folder))) {
            return Ok(());
        }
        if let Some(file) = first_irreplaceable(&root.join(path), &self.origin.join(path))?
            && let Ok(file) = file.strip_prefix(root)
        {
            self.ignored.push(file.into());
        }
        Ok(())
    }

    fn describe(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        let mut add = |kind: &str, paths: &[PathBuf]| {
            if !paths.is_empty() {
                phrases.push(format!("{kind} ({})", name_some(paths)));
            }
        };
        add("uncommitted changes", &self.changed);
        add("untracked files", &self.untracked);
        add("ignored files", &self.ignored);
        add("files that git was told not to look at", &self.unwatched);
        phrases
    }
}

fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}

/// The first thing below `path` that no build would make again. Empty files hold nothing, and nor do
/// copies of those at `twin`.
fn first_irreplaceable(path: &Path, twin: &Path) -> Result<Option<PathBuf>> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() {
        let has_bytes = metadata.is_file() && metadata.len() > 0;
        return Ok(if has_bytes && !is_copy(path, twin, metadata.len()) { Some(path.into()) } else { None });
    }
    if !is_rebuilt(path) {
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if let Some(found) = first_irreplaceable(&entry.path(), &twin.join(entry.file_name()))? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

fn is_copy(path: &Path, twin: &Path, length: u64) -> bool {
    let bytes_of = |path| fs::File::open(path).map(|file| BufReader::new(file).bytes().map_while(Result::ok));
    twin.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == length)
        && bytes_of(path).ok().zip(bytes_of(twin).ok()).is_some_and(|(own, other)| own.eq(other))
}

fn unmerged_commits(checkout: &Checkout, worktree: &Worktree, merged: Option<&str>) -> Result<Option<String>> {
    let git = &checkout.inert;
    let tip = git.commit_of(&format!("refs/heads/{}", worktree.branch))?;
    let target = checkout.merge_target(worktree)?;
    let mut arguments = vec!["rev-list", "--count", "HEAD"];
    arguments.extend(tip.as_deref());
    let own_branch = format!("--exclude={}", worktree.branch);
    arguments.extend(["--not", "--exclude=ws/*"]);
    if !worktree.is_borrowed {
        arguments.push(&own_branch);
    }
    arguments.push("--branches");
    arguments.extend(merged.filter(|commit| git.commit_of(commit).is_ok_and(|found| found.is_some())));
    arguments.extend(worktree.start.as_deref());
    arguments.extend(target.as_deref());
    let name = worktree.base_branch.as_deref().unwrap_or("your checkout");
    Ok(match git.text(&arguments)?.as_str() {
        "0" => None,
        "1" => Some(format!("1 commit that is not merged into {name}")),
        count => Some(format!("{count} commits that are not merged into {name}")),
    })
}

/// Lists the submodules, checked out or not, with commits that neither a remote nor `origin` has.
fn submodules_with_own_commits(
    checkout: &Checkout,
    submodules: &[String],
    origin: Option<&Checkout>,
) -> Result<Vec<PathBuf>> {
    let modules = checkout.repository.own.join("modules");
    let mut not_checked_out = Vec::new();
    add_module_folders(&modules, &mut not_checked_out);
    let in_origin = match origin {
        Some(origin) => origin.submodules()?,
        None => Vec::new(),
    };
    let mut holders = Vec::new();
    for path in submodules {
        let git = checkout.git.below(path);
        let git_folder = git.text(&["rev-parse", "--absolute-git-dir"])?;
        not_checked_out.retain(|folder| folder != Path::new(&git_folder));
        let commits = unpublished_commits(&git)?;
        let is_elsewhere = match origin {
            Some(origin) if in_origin.contains(path) => {
                let questions = commits.join("\n");
                let answers = origin.git.below(path).bytes(&["cat-file", "--batch-check"], questions.as_bytes())?;
                !String::from_utf8_lossy(&answers).contains("missing")
            }
            _ => commits.is_empty(),
        };
        if !is_elsewhere {
            holders.push(PathBuf::from(path));
        }
    }
    for folder in not_checked_out {
        let git = checkout.git.clone().variable("GIT_DIR", &folder).variable("GIT_WORK_TREE", &folder);
        if !unpublished_commits(&git)?.is_empty() {
            holders.push(folder.strip_prefix(&modules)?.into());
        }
    }
    Ok(holders)
}
