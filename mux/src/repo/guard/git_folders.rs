//! Which changes to a git folder could make a person's git run something.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_agent::safety::sandbox::guarded::is_harmless_git_setting;
use ws_agent::{files, place};

use super::survey::Survey;
use crate::repo::git::Git;

type Setting = (String, String);

/// As git itself reads the text. Nothing that it includes or names is opened.
pub(super) fn settings_in(git: &Git, text: &[u8]) -> Result<Vec<Setting>> {
    let listing = git.bytes(&["config", "--file", "-", "--no-includes", "--list", "--null"], text)?;
    let setting = |entry: &str| {
        entry.split_once('\n').map_or((entry.into(), "true".into()), |(key, value)| (key.into(), value.into()))
    };
    Ok(String::from_utf8_lossy(&listing).split_terminator('\0').map(setting).collect())
}

/// What needs a person's word on the way from one text of a config to another, a line each. `git` has to be inert.
pub fn risky_changes(
    git: &Git,
    [before, after]: [&[u8]; 2],
    is_nested: bool,
    is_own_worktree: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let (before, after) = (settings_in(git, before)?, settings_in(git, after)?);
    let is_risky = |(key, value): &&Setting| match key.as_str() {
        "core.worktree" => !is_own_worktree(value),
        _ => !is_harmless_git_setting(key, value, is_nested),
    };
    let [before, after] = [&before, &after].map(|settings| settings.iter().filter(is_risky).collect::<Vec<_>>());
    let added =
        after.iter().filter(|setting| !before.contains(setting)).map(|(key, value)| format!("set {key} = {value}"));
    let removed =
        before.iter().filter(|setting| !after.contains(setting)).map(|(key, value)| format!("unset {key} = {value}"));
    let mut lines: Vec<_> = added.chain(removed).collect();
    // The last value of a key wins, so the same ones in another order are a change too.
    if lines.is_empty() && before != after {
        lines.extend(after.iter().map(|(key, value)| format!("set {key} = {value}")));
    }
    Ok(lines)
}

/// The git folder that a `.git` is or leads to.
pub(super) fn pointed_at(dot_git: &Path) -> Option<PathBuf> {
    let real = dot_git.canonicalize().ok()?;
    if real.is_dir() {
        return Some(real);
    }
    let mut text = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(files::open(&real).ok()?, 4096), &mut text).ok()?;
    let named = OsStr::from_bytes(text.strip_prefix(b"gitdir: ")?.trim_ascii_end());
    place::resolve(dot_git.parent()?, Path::new(named)).ok()
}

/// For a file of a git folder, or a `.git` that leads to one.
pub(super) fn is_harmless(git: &Git, survey: &Survey, path: &Path, before: Option<&[u8]>, now: &[u8]) -> bool {
    let folder = path.parent().unwrap_or(path);
    match path.file_name().and_then(OsStr::to_str) {
        _ if path.is_symlink() || folder.ends_with("hooks") => false,
        Some(".git") => pointed_at(path).is_some_and(|target| survey.covers(&target)),
        Some("commondir") => {
            now.trim_ascii_end() == b"../.." && folder.parent().is_some_and(|it| it.ends_with("worktrees"))
        }
        Some("config" | "config.worktree") => {
            let is_own_worktree =
                |value: &str| place::resolve(folder, Path::new(value)).is_ok_and(|it| survey.covers(&it));
            risky_changes(git, [before.unwrap_or_default(), now], true, is_own_worktree)
                .is_ok_and(|lines| lines.is_empty())
        }
        _ => false,
    }
}
