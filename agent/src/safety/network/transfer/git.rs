//! `ws` as `git`: it becomes the real git, and has that use the helper for each remote that is out of reach.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use ws_sys::{files, processes};

use super::{GIT, HELPER, REPOSITORY_VARIABLE};
use crate::safety::network::target_of;

/// These options of git's own take the next word as their value.
pub const GIT_OPTIONS_WITH_VALUES: &[&str] = &["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

struct Remote {
    name: String,
    url: String,
}

fn real_git() -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let others = std::env::split_paths(&path).filter(|folder| !folder.join(HELPER).is_symlink());
    let program = which::which_in(GIT, std::env::join_paths(others).ok(), ".").ok().context("git is not installed")?;
    Ok(Command::new(program))
}

/// Returns what the real git prints, if it succeeds.
pub fn ask_git(options: &[OsString], arguments: &[&str]) -> Option<String> {
    let mut git = real_git().ok()?;
    git.args(options).args(arguments).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// Counts the words before git's subcommand.
fn count_options(arguments: &[OsString]) -> usize {
    let mut count = 0;
    while let Some(word) = arguments.get(count).and_then(|word| word.to_str())
        && word.starts_with('-')
    {
        count += if GIT_OPTIONS_WITH_VALUES.contains(&word) { 2 } else { 1 };
    }
    count
}

/// Lists each URL of each remote, those for pushing included.
fn remotes(options: &[OsString]) -> Vec<Remote> {
    let listing = ask_git(options, &["config", "--get-regexp", r"^remote\..*\.(push)?url$"]).unwrap_or_default();
    let mut remotes = Vec::new();
    for line in listing.lines() {
        if let Some((key, url)) = line.split_once(' ')
            && let Some((name, _)) = key.strip_prefix("remote.").and_then(|rest| rest.rsplit_once('.'))
        {
            remotes.push(Remote { name: name.into(), url: url.into() });
        }
    }
    remotes
}

/// A push over the network always needs the person's login.
fn can_push_to(url: &str) -> bool {
    target_of(url).is_none() && files::can_write(Path::new(url.trim_start_matches("file://")))
}

fn can_fetch_from(url: &str, options: &[OsString]) -> bool {
    let needs_keys = target_of(url).is_some() && !url.starts_with("http");
    !needs_keys && ask_git(options, &["ls-remote", url, "HEAD"]).is_some()
}

/// Lists the URLs that this call of git cannot reach by itself.
fn out_of_reach(arguments: &[OsString]) -> Vec<String> {
    let Some((options, [subcommand, operands @ ..])) = arguments.split_at_checked(count_options(arguments)) else {
        return Vec::new();
    };
    let is_transfer = ["push", "fetch", "pull"].iter().any(|known| subcommand == known);
    if !is_transfer || ask_git(options, &["rev-parse", "--absolute-git-dir"]) != std::env::var(REPOSITORY_VARIABLE).ok()
    {
        return Vec::new();
    }
    let mut remotes = remotes(options);
    let is_named = |remote: &Remote| operands.iter().any(|operand| operand == remote.name.as_str());
    if remotes.iter().any(is_named) {
        remotes.retain(is_named);
    }
    let mut urls = Vec::new();
    for Remote { url, .. } in remotes {
        let is_within_reach = if subcommand == "push" { can_push_to(&url) } else { can_fetch_from(&url, options) };
        if !is_within_reach {
            urls.push(url);
        }
    }
    urls
}

/// Becomes the real git.
pub fn run_git(arguments: Vec<OsString>) -> Result<()> {
    let mut git = real_git()?;
    // An equals sign would end the key of the setting.
    for url in out_of_reach(&arguments).iter().filter(|url| !url.contains('=')) {
        git.args(["-c", &format!("url.ws::{url}.insteadOf={url}"), "-c", "protocol.ws.allow=always"]);
    }
    processes::set_name(&mut git, GIT).args(arguments);
    Err(processes::replace_with(&mut git)).context("cannot run git")
}
