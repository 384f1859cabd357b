//! The sandbox's half of a `git push` or `git fetch` that needs the person's login.
//!
//! `ws` stands on the `PATH` as `git`, and for those two has git use a remote helper, which is `ws` again. So git itself
//! runs the hooks and moves the tracking branches, inside. Only the transfer is asked of the server, through a door.

use std::ffi::OsString;
use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Confinement, Repository};

/// The names under which `ws` is git, and git's helper for URLs that start with `ws::`.
pub const GIT: &str = "git";
pub const HELPER: &str = "git-remote-ws";
const DOOR: &str = "WS_GIT_DOOR";
/// The git folder of the one repository that this is for.
const REPOSITORY: &str = "WS_GIT_FOLDER";

#[derive(Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub git_folder: PathBuf,
    /// As the repository's config has it.
    pub url: String,
    pub step: Step,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    List,
    /// These commits and tags, by their ids.
    Fetch(Vec<String>),
    Push {
        updates: Vec<Update>,
        is_dry_run: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// `None` deletes it.
    pub id: Option<String>,
    pub name: String,
    pub is_forced: bool,
    /// What it has to be at for a forced update to go ahead.
    pub lease: Option<String>,
}

/// The server's answer.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// A file in the door with what git printed on its standard output. It can be larger than a message.
    pub listing: String,
    /// What it showed on its terminal.
    pub said: String,
}

impl Confinement {
    /// Puts `ws` before git on the `PATH`. Only for a repository with a remote, since it costs every git a moment.
    pub fn offer_transfers(&mut self, door: &Path) -> Result<()> {
        let Some(repository) = self.project.as_deref().and_then(Repository::of) else { return Ok(()) };
        let folder = door.join(GIT);
        let program = ws_pty::installed_executable()?;
        for link in [GIT, HELPER].map(|name| folder.join(name)) {
            if link.read_link().ok().as_ref() != Some(&program) {
                crate::files::put_link(&link, &crate::files::draft_name(), program.as_os_str().as_encoded_bytes())?;
            }
        }
        self.show_door(door)?;
        let path = self.env.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        self.env.insert("PATH".into(), format!("{}:{path}", folder.display()));
        self.env.insert(DOOR.into(), door.display().to_string());
        self.env.insert(REPOSITORY.into(), repository.own.display().to_string());
        Ok(())
    }
}

fn real_git() -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let others = std::env::split_paths(&path).filter(|folder| !folder.join(HELPER).is_symlink());
    Ok(Command::new(which::which_in(GIT, std::env::join_paths(others).ok(), ".").ok().context("git is not installed")?))
}

/// What git prints, if it succeeds.
fn ask_git(options: &[OsString], arguments: &[&str]) -> Option<String> {
    let mut git = real_git().ok()?;
    git.args(options).args(arguments).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// The URLs that this call of git cannot reach by itself.
fn out_of_reach(arguments: &[OsString]) -> Option<Vec<String>> {
    let mut at = 0;
    while let Some(option) = arguments.get(at)?.to_str().filter(|word| word.starts_with('-')) {
        at += 1 + usize::from(["-C", "-c", "--git-dir", "--work-tree", "--namespace"].contains(&option));
    }
    let (options, [verb, operands @ ..]) = arguments.split_at(at) else { return None };
    if !["push", "fetch", "pull"].iter().any(|known| verb == known)
        || ask_git(options, &["rev-parse", "--absolute-git-dir"]) != std::env::var(REPOSITORY).ok()
    {
        return None;
    }
    let listing = ask_git(options, &["config", "--get-regexp", r"^remote\..*\.(push)?url$"])?;
    let remote = |line: &str| {
        let (key, url) = line.split_once(' ')?;
        Some((key.strip_prefix("remote.")?.rsplit_once('.')?.0.to_owned(), url.to_owned()))
    };
    let mut remotes: Vec<_> = listing.lines().filter_map(remote).collect();
    let is_named = |(name, _): &(String, String)| operands.iter().any(|operand| operand == name.as_str());
    if remotes.iter().any(is_named) {
        remotes.retain(is_named);
    }
    let is_within_reach = |url: &str| match super::network::target_of(url) {
        None if verb == "push" => {
            rustix::fs::access(url.trim_start_matches("file://"), rustix::fs::Access::WRITE_OK).is_ok()
        }
        Some(_) if verb == "push" || !url.starts_with("http") => false,
        _ => ask_git(options, &["ls-remote", url, "HEAD"]).is_some(),
    };
    Some(remotes.into_iter().map(|(_, url)| url).filter(|url| !is_within_reach(url)).collect())
}

/// Becomes the real git.
pub fn run_git(arguments: Vec<OsString>) -> Result<()> {
    let mut git = real_git()?;
    for url in out_of_reach(&arguments).unwrap_or_default().iter().filter(|url| !url.contains('=')) {
        git.args(["-c", &format!("url.ws::{url}.insteadOf={url}"), "-c", "protocol.ws.allow=always"]);
    }
    Err(git.arg0(GIT).args(arguments).exec()).context("cannot run git")
}

#[derive(Default)]
struct Helper {
    remote: String,
    url: String,
    is_dry_run: bool,
    /// Refs, each with what it has to be at.
    leases: Vec<(String, String)>,
}

impl Helper {
    /// Gives git's standard output.
    fn ask(&self, step: Step) -> Result<String> {
        let door = PathBuf::from(std::env::var(DOOR)?);
        let transfer = Transfer { git_folder: std::env::var(REPOSITORY)?.into(), url: self.url.clone(), step };
        let Outcome { listing, said } =
            serde_json::from_str(&ws_pty::relay::ask(&door, serde_json::json!({"git": transfer}))?)?;
        if !said.trim().is_empty() {
            writeln!(std::io::stderr(), "{}", said.trim_end())?;
        }
        Ok(std::fs::read_to_string(door.join(listing))?)
    }

    /// Listing the remote would use the login before the person has been asked, so a push starts from what was last seen.
    fn last_seen(&self) -> String {
        let folder = format!("refs/remotes/{}/", self.remote);
        let listing = ask_git(&[], &["for-each-ref", "--format=%(objectname) %(refname)", &folder]).unwrap_or_default();
        let branches = listing.lines().filter(|line| !line.ends_with("/HEAD"));
        branches.map(|line| line.replacen(&folder, "refs/heads/", 1) + "\n").collect()
    }

    fn list(&self) -> Result<String> {
        let listing = self.ask(Step::List)?;
        let mut lines = String::new();
        let mut has_head = false;
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(target) if name == "HEAD" => lines += &format!("@{target} HEAD\n"),
                None if name != "HEAD" || !has_head => lines += &format!("{value} {name}\n"),
                _ => {}
            }
            has_head |= name == "HEAD";
        }
        Ok(lines)
    }

    fn push(&self, lines: &[String]) -> Result<String> {
        let mut updates = Vec::new();
        for spec in lines.iter().filter_map(|line| line.strip_prefix("push ")) {
            let (source, name) = spec.trim_start_matches('+').rsplit_once(':').context("git named no ref")?;
            let id = (!source.is_empty())
                .then(|| ask_git(&[], &["rev-parse", "--verify", source]).context("no such ref"))
                .transpose()?;
            let lease = self.leases.iter().find(|(leased, _)| leased == name).map(|(_, id)| id.clone());
            updates.push(Update { id, name: name.into(), is_forced: spec.starts_with('+') || lease.is_some(), lease });
        }
        let report = self.ask(Step::Push { updates: updates.clone(), is_dry_run: self.is_dry_run })?;
        let status = |Update { name, .. }: &Update| {
            let mut rows = report.lines().map(|line| line.split('\t').collect::<Vec<_>>());
            match rows.find(|row| row.get(1).is_some_and(|spec| spec.ends_with(&format!(":{name}")))).as_deref() {
                Some(["!", _, why]) => {
                    format!("error {name} {}\n", why.rsplit('(').next().unwrap_or(why).trim_end_matches(')'))
                }
                Some(["=", ..]) => format!("ok {name} up to date\n"),
                Some(_) => format!("ok {name}\n"),
                None => format!("error {name} the transfer failed\n"),
            }
        };
        Ok(updates.iter().map(status).collect())
    }

    fn set_option(&mut self, option: &str) -> &'static str {
        match option.split_once(' ').unwrap_or((option, "")) {
            ("dry-run", value) => self.is_dry_run = value == "true",
            ("cas", lease) => {
                self.leases.extend(lease.trim_matches('"').split_once(':').map(|(name, id)| (name.into(), id.into())))
            }
            ("progress" | "verbosity" | "object-format", _) => {}
            _ => return "unsupported\n",
        }
        "ok\n"
    }
}

/// Speaks gitremote-helpers(7). The arguments are the remote's name and its URL.
pub fn run_helper(arguments: Vec<OsString>) -> Result<()> {
    let [remote, url] = &arguments[..] else { bail!("this mode is for git's own use") };
    let mut helper =
        Helper { remote: remote.to_string_lossy().into(), url: url.to_string_lossy().into(), ..Helper::default() };
    let format = || {
        format!(":object-format {}\n", ask_git(&[], &["rev-parse", "--show-object-format"]).unwrap_or("sha1".into()))
    };
    let mut lines = std::io::stdin().lock().lines().map_while(Result::ok);
    while let Some(line) = lines.next().filter(|line| !line.is_empty()) {
        let (verb, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let mut batch =
            || [line.clone()].into_iter().chain(lines.by_ref().take_while(|it| !it.is_empty())).collect::<Vec<_>>();
        let reply = match verb {
            "capabilities" => "fetch\npush\noption\nobject-format\n\n".into(),
            "option" => helper.set_option(rest).into(),
            "list" if rest == "for-push" => format() + &helper.last_seen() + "\n",
            "list" => format() + &helper.list()? + "\n",
            "push" => helper.push(&batch())? + "\n",
            _ => {
                ensure!(verb == "fetch", "git asked for {verb}, which ws cannot do");
                helper.ask(Step::Fetch(
                    batch().iter().filter_map(|line| Some(line.split(' ').nth(1)?.into())).collect(),
                ))?;
                "\n".into()
            }
        };
        std::io::stdout().write_all(reply.as_bytes()).and_then(|()| std::io::stdout().flush())?;
    }
    Ok(())
}
