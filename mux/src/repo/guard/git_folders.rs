//! Which changes to a git folder could make a person's git run something.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_agent::files::paths::resolve;
use ws_agent::safety::sandbox::guarded::is_harmless_git_setting;
use ws_sys::files::no_follow;
use ws_sys::paths;
use ws_sys::paths::Canonical;

use super::survey::Survey;
use crate::repo::git::Git;

/// A `.git` file holds one path, so no more of it is read than a path can be long.
const MAX_POINTER_BYTES: u64 = 4096;

#[derive(PartialEq)]
pub(super) struct Setting {
    pub key: String,
    pub value: String,
}

/// Parses a config as git itself does. Nothing that it includes or names is opened.
pub(super) fn settings_in(git: &Git, text: &[u8]) -> Result<Vec<Setting>> {
    let listing = git.bytes(&["config", "--file", "-", "--no-includes", "--list", "--null"], text)?;
    let mut settings = Vec::new();
    for entry in String::from_utf8_lossy(&listing).split_terminator('\0') {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        settings.push(Setting { key: key.into(), value: value.into() });
    }
    Ok(settings)
}

/// Lists the changes between two texts of a config that need a person's approval, a line each. `git` has to be inert.
pub fn risky_changes(
    git: &Git,
    [before, after]: [&[u8]; 2],
    is_nested: bool,
    is_own_worktree: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let is_risky = |Setting { key, value }: &Setting| match key.as_str() {
        "core.worktree" => !is_own_worktree(value),
        _ => !is_harmless_git_setting(key, value, is_nested),
    };
    let mut before = settings_in(git, before)?;
    before.retain(is_risky);
    let mut after = settings_in(git, after)?;
    after.retain(is_risky);
    let mut lines = Vec::new();
    for added in after.iter().filter(|setting| !before.contains(setting)) {
        lines.push(format!("set {} = {}", added.key, added.value));
    }
    for removed in before.iter().filter(|setting| !after.contains(setting)) {
        lines.push(format!("unset {} = {}", removed.key, removed.value));
    }
    // The last value of a key wins, so the same ones in another order are a change too.
    if lines.is_empty() && before != after {
        lines.extend(after.iter().map(|Setting { key, value }| format!("set {key} = {value}")));
    }
    Ok(lines)
}

/// The git folder that a `.git` is or leads to.
pub(super) fn pointed_at(dot_git: &Path) -> Option<PathBuf> {
    let real = dot_git.canonical().ok()?;
    if real.is_dir() {
        return Some(real);
    }
    let mut text = Vec::new();
    no_follow::open(&real).ok()?.take(MAX_POINTER_BYTES).read_to_end(&mut text).ok()?;
    let named = paths::from_bytes(text.strip_prefix(b"gitdir: ")?.trim_ascii_end());
    resolve(dot_git.parent()?, Path::new(named)).ok()
}

/// Judges a change to a file of a git folder, or to a `.git` that leads to one.
pub(super) fn is_harmless(git: &Git, survey: &Survey, path: &Path, before: Option<&[u8]>, now: &[u8]) -> bool {
    let folder = path.parent().unwrap_or(path);
    if path.is_symlink() || folder.ends_with("hooks") {
        return false;
    }
    match path.file_name().and_then(OsStr::to_str) {
        Some(".git") => pointed_at(path).is_some_and(|target| survey.covers(&target)),
        Some("commondir") => {
            now.trim_ascii_end() == b"../.." && folder.parent().is_some_and(|parent| parent.ends_with("worktrees"))
        }
        Some("config" | "config.worktree") => {
            let is_own_worktree =
                |value: &str| resolve(folder, Path::new(value)).is_ok_and(|worktree| survey.covers(&worktree));
            risky_changes(git, [before.unwrap_or_default(), now], true, is_own_worktree)
                .is_ok_and(|lines| lines.is_empty())
        }
        _ => false,
    }
}
