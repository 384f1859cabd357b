//! Whether a guarded file only is as the person or their team has committed it. That is what lets a checkout through.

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
    /// Those that no agent here made, the latest last.
    known: Vec<String>,
    /// What the refs were at when last seen.
    tips: BTreeSet<String>,
}

pub struct History {
    git: Git,
    known: Vec<String>,
    trusts_head: bool,
    /// The newest known commits that `HEAD` comes from.
    bases: Option<Vec<String>>,
    has_asked_remotes: bool,
}

fn branch_tips(listing: &str) -> impl Iterator<Item = String> {
    let refs = listing.lines().filter_map(|line| line.split_once('\t'));
    let is_branch = |name: &str| ["refs/heads/", "refs/remotes/"].iter().any(|start| name.starts_with(start));
    let tips =
        refs.filter(move |(id, name)| is_branch(name) && !name.starts_with(AGENTS_BRANCHES) && !id.starts_with("ref:"));
    tips.map(|(id, _)| id.into())
}

impl KnownCommits {
    /// A ref that has moved while no agent could write was moved by the person.
    pub fn note_tips(&mut self, git: &Git, was_watched: bool) {
        let Ok(listing) =
            git.text(&["for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads", "refs/remotes"])
        else {
            return;
        };
        let tips: BTreeSet<_> = branch_tips(&listing).collect();
        if !was_watched {
            let first_head = self.known.is_empty().then(|| git.commit_of("HEAD").ok()?).flatten();
            self.add(tips.difference(&self.tips).cloned().chain(first_head).collect());
        }
        self.tips = tips;
    }

    /// For what `git ls-remote` has printed.
    pub fn vouch_for(&mut self, listing: &str) {
        self.add(branch_tips(listing).collect());
    }

    fn add(&mut self, commits: BTreeSet<String>) {
        self.known.retain(|commit| !commits.contains(commit));
        self.known.extend(commits);
        self.known.drain(..self.known.len().saturating_sub(MAX_KNOWN));
    }

    pub fn history(&self, git: &Git, trusts_head: bool) -> History {
        let git = git.clone().variable("GIT_NO_REPLACE_OBJECTS", "1");
        History { git, known: self.known.clone(), trusts_head, bases: None, has_asked_remotes: false }
    }
}

/// What each commit has at `path` of the checkout that `git` is in, where it has anything.
fn objects_at(git: &Git, commits: &[String], path: &Path) -> Vec<String> {
    let submodule = path
        .ancestors()
        .skip(1)
        .filter(|it| !it.as_os_str().is_empty() && git.folder.join(it).join(".git").exists())
        .last();
    if let Some(submodule) = submodule {
        let name = submodule.to_string_lossy();
        let gitlink =
            |commit: &String| git.look_up(&["rev-parse", "--quiet", "--verify", &format!("{commit}:{name}")]).ok()?;
        let commits: Vec<_> = commits.iter().take(MAX_FOR_SUBMODULES).filter_map(gitlink).collect();
        let checkout = git.folder.join(submodule);
        let Some(folder) = git_folders::pointed_at(&checkout.join(".git")).filter(|_| !commits.is_empty()) else {
            return Vec::new();
        };
        let mut inner = git.on_git_folder(&folder);
        inner.folder = checkout;
        return objects_at(&inner, &commits, path.strip_prefix(submodule).unwrap_or(path));
    }
    let Some(name) = path.to_str().filter(|name| !name.contains('\n')) else { return Vec::new() };
    let names: String = commits.iter().map(|commit| format!("{commit}:{name}\n")).collect();
    let listing = git.bytes(&["cat-file", "--batch-check=%(objectname)"], names.as_bytes()).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter(|line| !line.contains(' ')).map(Into::into).collect()
}

impl History {
    fn bases(&mut self) -> Vec<String> {
        let find = || {
            let head = self.git.commit_of("HEAD").ok()??;
            if self.trusts_head {
                return Some(vec![head]);
            }
            let excluded: String = self.known.iter().map(|commit| format!("^{commit}\n")).collect();
            let listing = self
                .git
                .bytes(&["rev-list", "--ignore-missing", "--boundary", &head, "--stdin"], excluded.as_bytes())
                .ok()?;
            let boundary = String::from_utf8_lossy(&listing)
                .lines()
                .filter_map(|line| Some(line.strip_prefix('-')?.into()))
                .collect();
            Some(if listing.is_empty() { vec![head] } else { boundary })
        };
        let bases = self.bases.clone().unwrap_or_else(|| find().unwrap_or_default());
        self.bases.insert(bases).clone()
    }

    /// A command can fetch from a public remote by itself, and can forge what it got. So the remote is asked, with no login.
    fn ask_remotes(&mut self) -> bool {
        if std::mem::replace(&mut self.has_asked_remotes, true) {
            return false;
        }
        let git = self
            .git
            .clone()
            .variable("GIT_ALLOW_PROTOCOL", "http:https")
            .variable("GIT_TERMINAL_PROMPT", "0")
            .variable("GIT_ASKPASS", "");
        let git =
            git.setting("credential.helper", "").setting("http.lowSpeedLimit", "1").setting("http.lowSpeedTime", "5");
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
    fn has_now(&mut self, path: &Path, bytes: &[u8]) -> bool {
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
        self.has_now(path, bytes) || self.ask_remotes() && self.has_now(path, bytes)
    }

    /// Whether it was as committed, and the commit that the work now builds on does without it.
    pub fn explains_deletion(&mut self, path: &Path, before: &[u8]) -> bool {
        let is_left_out = |history: &mut Self| {
            let bases = history.bases();
            objects_at(&history.git, &bases, path).len() < bases.len()
        };
        self.has_now(path, before) && (is_left_out(self) || self.ask_remotes() && is_left_out(self))
    }
}
