//! The parts of a checkout and its repository, and how each is recorded.
//!
//! Paths in the record start at the checkout. Those of a repository that lies elsewhere, as a worktree's does, are absolute.
//! All have `/` between their parts, on Windows too.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use ws_agent::safety::sandbox::Repository;
use ws_sys::paths;

/// What git keeps at the top of a git folder and we treat specially. Other names before these belong to a submodule's path.
const KNOWN_ENTRIES: &[&str] = &[
    "HEAD",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "sequencer",
];
/// These say what the repository is in the middle of, or how it is set up.
const STATE_ENTRIES: &[&str] = &[
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "config",
    "hooks",
    "info",
    "rebase-apply",
    "rebase-merge",
    "reftable",
    "sequencer",
    "shallow",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The path is not git's.
    Work,
    Object,
    Ref,
    Index,
    /// The path is git's, and is undone like any file.
    State,
    /// The path is git's, and does no harm when newer or left over. It only comes back when it is missing.
    Support,
    /// Locks and caches are not recorded.
    Transient,
}

/// A path inside a git folder.
pub struct GitPath {
    pub git_folder: PathBuf,
    pub inner: PathBuf,
}

pub struct Layout {
    pub root: PathBuf,
    /// This is set when the repository is not in the checkout.
    pub outer: Option<Repository>,
    /// `ws`'s own state, which may lie inside the project.
    pub state: PathBuf,
}

impl Layout {
    pub fn on_disk(&self, path: &OsStr) -> PathBuf {
        if path.is_empty() { self.root.clone() } else { self.root.join(path) }
    }

    /// Where a scan of everything starts.
    pub fn tops(&self) -> Vec<OsString> {
        let mut tops = vec![OsString::new()];
        if let Some(repository) = &self.outer {
            tops.push(paths::with_slashes(&repository.common));
        }
        tops
    }

    pub fn is_top(&self, path: &OsStr) -> bool {
        path.is_empty() || self.outer.as_ref().is_some_and(|repository| repository.common == Path::new(path))
    }

    /// The `.git`, or the repository elsewhere, that a path lies in or is.
    pub fn repository_of<'a>(&'a self, path: &'a OsStr) -> Option<&'a Path> {
        if Path::new(path).is_absolute() {
            return self.outer.as_ref().map(|repository| repository.common.as_path());
        }
        let bytes = paths::as_bytes(path);
        let is_whole_name = |start: &usize| {
            (*start == 0 || bytes[start - 1] == b'/')
                && bytes[*start..]
                    .strip_prefix(b".git")
                    .is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
        };
        let start = memchr::memchr_iter(b'.', bytes).find(is_whole_name)?;
        Some(Path::new(paths::from_bytes(&bytes[..start + ".git".len()])))
    }

    pub fn git_path(&self, path: &OsStr) -> Option<GitPath> {
        let top = self.repository_of(path)?;
        let parts: Vec<&OsStr> = Path::new(path).strip_prefix(top).ok()?.iter().collect();
        let mut start = 0;
        // Worktrees and submodules have git folders of their own in here, and those can have more.
        while parts.get(start).is_some_and(|part| *part == "worktrees" || *part == "modules") && parts.len() > start + 2
        {
            let is_module = parts[start] == "modules";
            start += 2;
            let is_entry =
                |part: &OsStr| KNOWN_ENTRIES.iter().chain(&["modules", "worktrees"]).any(|name| part == *name);
            while is_module && start + 1 < parts.len() && !is_entry(parts[start]) {
                start += 1;
            }
        }
        let git_folder: PathBuf = top.iter().chain(parts[..start].iter().copied()).collect();
        let inner: PathBuf = parts[start..].iter().collect();
        Some(GitPath { git_folder: paths::with_slashes(git_folder).into(), inner: paths::with_slashes(inner).into() })
    }

    pub fn role(&self, path: &OsStr) -> Role {
        self.git_path(path).map_or(Role::Work, |path| path.role())
    }
}

impl GitPath {
    pub fn role(&self) -> Role {
        let inner = self.inner.to_string_lossy();
        let parts: Vec<&str> = inner.split('/').collect();
        match parts[..] {
            [.., last] if last.ends_with(".lock") => Role::Transient,
            ["objects", "info"] | ["objects", "info", "alternates"] => Role::Support,
            ["objects", "info", ..] | ["lfs", "tmp" | "cache" | "incomplete", ..] => Role::Transient,
            ["objects", .., last] if last.starts_with("tmp_") || last.starts_with("multi-pack-index") => {
                Role::Transient
            }
            ["objects", ..] | ["lfs", "objects", ..] => Role::Object,
            ["HEAD"] | ["refs", ..] => Role::Ref,
            ["index"] => Role::Index,
            // The stash is its log. A `.git` itself is here for when it is a file.
            ["logs", "refs", "stash"] | [""] => Role::State,
            [first, ..] if STATE_ENTRIES.contains(&first) => Role::State,
            _ => Role::Support,
        }
    }

    /// The store that an object is in: git's own, or that of Git LFS.
    pub fn store(&self) -> PathBuf {
        self.git_folder.join(self.store_name())
    }

    pub fn path_in_store(&self) -> &Path {
        self.inner.strip_prefix(self.store_name()).unwrap_or(&self.inner)
    }

    fn store_name(&self) -> &'static str {
        if self.inner.starts_with("lfs") { "lfs/objects" } else { "objects" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_repository_is_known_wherever_its_git_folder_is() {
        let outer = Repository { own: "/bare/worktrees/w".into(), common: "/bare".into() };
        let layout = Layout { root: "/project".into(), outer: Some(outer), state: "/state".into() };
        let git_folders = [
            ".git",
            "vendor/clone/.git",
            ".git/modules/vendor/lib",
            ".git/modules/a/modules/b/c",
            ".git/worktrees/w",
            "/bare",
            "/bare/worktrees/w/modules/lib",
        ];
        let parts = [
            ("HEAD", Role::Ref),
            ("refs/heads/objects/index", Role::Ref),
            ("refs/heads/main.lock", Role::Transient),
            ("index", Role::Index),
            ("config", Role::State),
            ("logs/refs/stash", Role::State),
            ("logs/HEAD", Role::Support),
            ("packed-refs", Role::Support),
            ("objects/ab/cdef", Role::Object),
            ("objects/pack/tmp_pack_1", Role::Transient),
            ("lfs/objects/ab/cd/abcd", Role::Object),
        ];
        for git_folder in git_folders {
            for (inner, role) in parts {
                let found = layout.git_path(format!("{git_folder}/{inner}").as_ref()).unwrap();
                assert_eq!((found.git_folder.as_path(), found.role()), (Path::new(git_folder), role), "{inner}");
            }
        }
        assert_eq!(layout.role("src/.gitignore/objects/HEAD".as_ref()), Role::Work);
    }
}
