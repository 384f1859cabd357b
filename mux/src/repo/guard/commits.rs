//! The commits that no agent made here. A guarded file that is as one of them has it needs no approval, which is what
//! lets a checkout through.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::git_folders;
use crate::repo::git::Git;

const MAX_KNOWN: usize = 5000;
/// In how many commits a submodule's own is looked up.
const MAX_FOR_SUBMODULES: usize = 16;
/// The branches of `ws`'s worktrees, on which other agents commit.
const AGENTS_BRANCHES: &str = "refs/heads/ws/";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownCommits {
    /// No agent here made these. The latest is last.
    known: Vec<String>,
    /// What the refs were at when last seen.
    tips: BTreeSet<String>,
}

/// Who could have moved a ref since it was last seen.
#[derive(Clone, Copy, PartialEq)]
pub enum MovedBy {
    Person,
    PersonOrAgent,
}

/// Whether `HEAD` counts as the person's own commit.
#[derive(Clone, Copy, PartialEq)]
pub enum Head {
    Trusted,
    Untrusted,
}

/// Answers what the known commits hold, for one look at the checkout.
pub struct History {
    git: Git,
    known: Vec<String>,
    head: Head,
    /// The newest known commits that `HEAD` comes from.
    bases: Option<Vec<String>>,
    has_asked_remotes: bool,
}

/// Reads the commits of the person's and the team's branches from lines of an id, a tab and a ref's name.
fn branch_tips(listing: &str) -> Vec<String> {
    let mut tips = Vec::new();
    for line in listing.lines() {
        let Some((id, name)) = line.split_once('\t') else { continue };
        let is_branch = name.starts_with("refs/heads/") || name.starts_with("refs/remotes/");
        if is_branch && !name.starts_with(AGENTS_BRANCHES) && !id.starts_with("ref:") {
            tips.push(id.to_owned());
        }
    }
    tips
}

impl KnownCommits {
    /// A ref that has moved while no agent could write was moved by the person.
    pub fn note_tips(&mut self, git: &Git, moved_by: MovedBy) {
        let arguments = ["for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads", "refs/remotes"];
        let Ok(listing) = git.text(&arguments) else { return };
        let tips = BTreeSet::from_iter(branch_tips(&listing));
        if moved_by == MovedBy::Person {
            let mut commits: BTreeSet<_> = tips.difference(&self.tips).cloned().collect();
            if self.known.is_empty()
                && let Ok(Some(head)) = git.commit_of("HEAD")
            {
                commits.insert(head);
            }
            self.add(commits);
        }
        self.tips = tips;
    }

    /// Takes the branches that `git ls-remote` has printed as the team's.
    pub fn vouch_for(&mut self, listing: &str) {
        self.add(BTreeSet::from_iter(branch_tips(listing)));
    }

    fn add(&mut self, commits: BTreeSet<String>) {
        self.known.retain(|commit| !commits.contains(commit));
        self.known.extend(commits);
        self.known.drain(..self.known.len().saturating_sub(MAX_KNOWN));
    }

    pub fn history(&self, git: &Git, head: Head) -> History {
        let git = git.clone().variable("GIT_NO_REPLACE_OBJECTS", "1");
        History { git, known: self.known.clone(), head, bases: None, has_asked_remotes: false }
    }
}

/// What each commit has at `path` of the checkout that `git` is in, where it has anything.
fn objects_at(git: &Git, commits: &[String], path: &Path) -> Vec<String> {
    let is_submodule = |folder: &&Path| !folder.as_os_str().is_empty() && git.folder.join(folder).join(".git").exists();
    if let Some(outermost) = path.ancestors().skip(1).filter(is_submodule).last() {
        return objects_in_submodule(git, commits, outermost, path);
    }
    let Some(name) = path.to_str().filter(|name| !name.contains('\n')) else { return Vec::new() };
    let names: String = commits.iter().map(|commit| format!("{commit}:{name}\n")).collect();
    let listing = git.bytes(&["cat-file", "--batch-check=%(objectname)"], names.as_bytes()).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter(|line| !line.contains(' ')).map(Into::into).collect()
}

/// Follows each commit to the commit of `submodule` that it names, and looks `path` up there.
fn objects_in_submodule(git: &Git, commits: &[String], submodule: &Path, path: &Path) -> Vec<String> {
    let mut inner_commits = Vec::new();
    for commit in commits.iter().take(MAX_FOR_SUBMODULES) {
        if let Ok(Some(inner_commit)) = git.object_at(commit, &submodule.to_string_lossy()) {
            inner_commits.push(inner_commit);
        }
    }
    if inner_commits.is_empty() {
        return Vec::new();
    }
    let checkout = git.folder.join(submodule);
    let Some(git_folder) = git_folders::pointed_at(&checkout.join(".git")) else { return Vec::new() };
    let mut inner = git.on_git_folder(&git_folder);
    inner.folder = checkout;
    objects_at(&inner, &inner_commits, path.strip_prefix(submodule).unwrap_or(path))
}

impl History {
    fn bases(&mut self) -> Vec<String> {
        if let Some(bases) = &self.bases {
            return bases.clone();
        }
        let bases = self.find_bases();
        self.bases = Some(bases.clone());
        bases
    }

    /// Finds none where git fails, and then fewer changes are let through.
    fn find_bases(&self) -> Vec<String> {
        let Ok(Some(head)) = self.git.commit_of("HEAD") else { return Vec::new() };
        if self.head == Head::Trusted {
            return vec![head];
        }
        let excluded: String = self.known.iter().map(|commit| format!("^{commit}\n")).collect();
        let arguments = ["rev-list", "--ignore-missing", "--boundary", &head, "--stdin"];
        let Ok(listing) = self.git.bytes(&arguments, excluded.as_bytes()) else { return Vec::new() };
        if listing.is_empty() {
            return vec![head];
        }
        String::from_utf8_lossy(&listing).lines().filter_map(|line| line.strip_prefix('-')).map(Into::into).collect()
    }

    /// A command can fetch from a public remote by itself, and can forge what it got. So the remote is asked, with no login.
    ///
    /// Tells whether it asked, which it does once at most.
    fn ask_remotes(&mut self) -> bool {
        if self.has_asked_remotes {
            return false;
        }
        self.has_asked_remotes = true;
        let git = self
            .git
            .clone()
            .variable("GIT_ALLOW_PROTOCOL", "http:https")
            .variable("GIT_TERMINAL_PROMPT", "0")
            .variable("GIT_ASKPASS", "")
            .setting("credential.helper", "")
            .setting("http.lowSpeedLimit", "1")
            .setting("http.lowSpeedTime", "5");
        let fetched = git.text(&["for-each-ref", "--format=%(objectname)", "refs/remotes"]).unwrap_or_default();
        if fetched.lines().all(|commit| self.known.iter().any(|known| known == commit)) {
            return false;
        }
        for remote in git.text(&["remote"]).unwrap_or_default().lines() {
            self.known.extend(branch_tips(&git.text(&["ls-remote", "--heads", "--", remote]).unwrap_or_default()));
        }
        self.bases = None;
        true
    }

    /// Git may have changed the line ends on the way out.
    fn known_commit_has(&mut self, path: &Path, bytes: &[u8]) -> bool {
        let commits: Vec<_> = self.bases().into_iter().chain(self.known.iter().rev().cloned()).collect();
        let objects = objects_at(&self.git, &commits, path);
        let with_line_feeds = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let is_among = |bytes: &[u8]| {
            let id = self.git.bytes(&["hash-object", "--stdin", "--no-filters"], bytes).unwrap_or_default();
            objects.iter().any(|object| object.as_bytes() == id.trim_ascii_end())
        };
        !objects.is_empty() && (is_among(bytes) || is_among(with_line_feeds.as_bytes()))
    }

    pub fn has(&mut self, path: &Path, bytes: &[u8]) -> bool {
        if self.known_commit_has(path, bytes) {
            return true;
        }
        self.ask_remotes() && self.known_commit_has(path, bytes)
    }

    /// Tells whether the file was as committed, and the commit that the work now builds on does without it.
    pub fn explains_deletion(&mut self, path: &Path, before: &[u8]) -> bool {
        if !self.known_commit_has(path, before) {
            return false;
        }
        if self.base_lacks(path) {
            return true;
        }
        self.ask_remotes() && self.base_lacks(path)
    }

    fn base_lacks(&mut self, path: &Path) -> bool {
        let bases = self.bases();
        objects_at(&self.git, &bases, path).len() < bases.len()
    }
}
