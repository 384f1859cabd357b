//! Giving a worktree its submodules, from the copies in the checkout that it came from. That takes no network and no login.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use ws_agent::safety::sandbox::Repository;
use ws_sys::files::no_follow;
use ws_sys::paths::Canonical;

use super::disk::subfolders;
use super::git::Git;

const MAX_DEPTH: usize = 8;

/// A repository whose submodules are to be cloned.
pub struct Superproject {
    /// This git runs on the host, with hooks off.
    pub git: Git,
    pub git_folder: PathBuf,
    pub commit: String,
    /// Its checkout in the worktree, which is still empty.
    pub folder: PathBuf,
    /// The same checkout where the worktree came from.
    pub origin: PathBuf,
}

/// A submodule as a commit records it.
struct Link {
    path: PathBuf,
    commit: String,
}

impl Superproject {
    fn links(&self) -> Result<Vec<Link>> {
        if self.git.object_at(&self.commit, ".gitmodules")?.is_none() {
            return Ok(Vec::new());
        }
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        let mut links = Vec::new();
        for entry in self.git.paths(&["ls-tree", "-r", "-d", "-z", "--full-tree", &self.commit])? {
            let link = entry.to_str().and_then(|line| line.strip_prefix("160000 commit ")?.split_once('\t'));
            if let Some((commit, path)) = link.filter(|(_, path)| Path::new(path).components().all(is_plain)) {
                links.push(Link { path: path.into(), commit: commit.into() });
            }
        }
        Ok(links)
    }

    /// Makes a repository for each, and writes none of their files. Gives the folders of those that it had to leave out.
    pub fn clone_submodules(&self, depth: usize) -> Result<Vec<PathBuf>> {
        let mut left_out = Vec::new();
        for Link { path, commit } in self.links()? {
            let (folder, origin) = (self.folder.join(&path), self.origin.join(&path));
            let source = git_folder_of(&origin).map(|source| self.git.on_git_folder(&source));
            let has_commit = |source: &Git| source.commit_of(&commit).is_ok_and(|found| found.is_some());
            let Some(source) = source.filter(|source| depth < MAX_DEPTH && has_commit(source)) else {
                left_out.push(folder);
                continue;
            };
            let git_folder = self.git_folder.join("modules").join(&path);
            let git = clone(&source, &git_folder, &folder)?;
            git.run(&["update-ref", "--no-deref", "HEAD", &commit])?;
            left_out.extend(Self { git, git_folder, commit, folder, origin }.clone_submodules(depth + 1)?);
        }
        Ok(left_out)
    }
}

/// A `.git` file could name any folder, so that has to be among a repository's submodules.
fn git_folder_of(checkout: &Path) -> Option<PathBuf> {
    if let Some(repository) = Repository::of(checkout) {
        return Some(repository.common);
    }
    let pointer = std::io::read_to_string(no_follow::open(&checkout.join(".git")).ok()?).ok()?;
    let named = checkout.join(pointer.strip_prefix("gitdir:")?.trim()).canonical().ok()?;
    let is_inside = |outer: Repository| named.starts_with(outer.own.join("modules"));
    checkout.ancestors().skip(1).filter_map(Repository::of).any(is_inside).then_some(named)
}

fn clone(source: &Git, git_folder: &Path, folder: &Path) -> Result<Git> {
    std::fs::create_dir_all(git_folder.parent().unwrap_or(git_folder))?;
    let [from, to, checkout] = [&source.folder, git_folder, folder].map(Path::to_string_lossy);
    // With hard links, a command in the sandbox could damage the person's objects.
    let cloning =
        ["clone", "--quiet", "--no-checkout", "--no-hardlinks", "--separate-git-dir", &to, "--", &from, &checkout];
    source.unpinned().variable("GIT_ALLOW_PROTOCOL", "file").run(&cloning)?;
    let git = source.on_git_folder(git_folder);
    if let Some(url) = source.look_up(&["config", "remote.origin.url"])? {
        git.run(&["config", "remote.origin.url", &url])?;
    }
    git.run(&["config", "core.worktree", &checkout])?;
    Ok(git)
}

/// Adds the git folders below `folder`, which is the `modules` of another.
pub fn add_module_folders(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in subfolders(folder) {
        if entry.path().join("HEAD").exists() {
            found.push(entry.path());
            add_module_folders(&entry.path().join("modules"), found);
        } else {
            add_module_folders(&entry.path(), found);
        }
    }
}

/// Points a worktree's submodules at their repositories again, after those have moved with the project.
pub fn repair(inert: &Git, worktree: &Path, repository: &Repository) -> Result<()> {
    let mut git_folders = Vec::new();
    add_module_folders(&repository.own.join("modules"), &mut git_folders);
    for git_folder in git_folders {
        let config = git_folder.join("config").display().to_string();
        let checkout = inert.look_up(&["config", "--file", &config, "core.worktree"])?.map(PathBuf::from);
        if let Some(checkout) = checkout.and_then(|path| path.canonical().ok()).filter(|it| it.starts_with(worktree)) {
            no_follow::replace(&checkout.join(".git"), format!("gitdir: {}\n", git_folder.display()))?;
        }
    }
    Ok(())
}
