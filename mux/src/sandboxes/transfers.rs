//! The server's half of a sandboxed `git push` or `git fetch`: asking, and making the transfer with the person's login.
//!
//! It goes to a URL of the repository's config and to the refs that were shown. It runs no hook and touches no file of
//! the checkout, and it has a terminal, where the person can type a passphrase.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::safety::network::target_of;
use ws_agent::safety::network::transfer::{Outcome, Step, Transfer, Update};
use ws_agent::safety::policy::{Policy, Push, short_name};
use ws_agent::safety::sandbox::{Access, Repository, guarded};
use ws_agent::safety::secrets::without_url_logins;
use ws_agent::tools::OUTPUT_BYTES;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Grant, Urgency};
use ws_log::event::{Answer, Purpose, Reach};
use ws_pty::Launch;
use ws_pty::protocol::Exit;

use super::Sandboxes;
use crate::checkouts::inert_git;
use crate::logged::Logged;
use crate::repo::git::Git;
use crate::repo::private_git::PrivateGit;
use crate::terminals::TerminalSpec;

/// How long the helper has to read what git printed.
const LISTING_LIFE: Duration = Duration::from_secs(60);
const LIST: &[&str] = &["ls-remote", "--symref"];
const PUSH: &[&str] = &["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
const FETCH: &[&str] =
    &["fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-prune", "--recurse-submodules=no"];

/// One remote of one agent's repository.
struct Route {
    agent: SessionId,
    git: Git,
    /// The URL as the config has it.
    url: String,
    shown_url: String,
}

fn ensure_is_id(text: &str) -> Result<()> {
    ensure!(
        [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "{text:?} is no object's id"
    );
    Ok(())
}

/// What git is given before and after the URL.
struct Arguments {
    options: Vec<String>,
    operands: Vec<String>,
}

impl Arguments {
    fn new(options: &[&str], operands: Vec<String>) -> Self {
        Self { options: options.iter().map(|word| word.to_string()).collect(), operands }
    }
}

struct Transferred {
    outcome: Outcome,
    /// What git wrote to its standard output.
    printed: String,
}

/// The arguments that make exactly these updates.
fn push_arguments(updates: &[Update]) -> Result<Arguments> {
    ensure!(!updates.is_empty(), "there is nothing to push");
    let mut arguments = Arguments::new(PUSH, Vec::new());
    for Update { id, name, is_forced, lease } in updates {
        let is_plain =
            name.starts_with("refs/") && !name.contains(|it: char| it.is_control() || " :*?[~^\\".contains(it));
        ensure!(is_plain, "{name:?} is no ref's name");
        if let Some(id) = id {
            ensure_is_id(id)?;
        }
        if let Some(lease) = lease {
            ensure_is_id(lease)?;
            arguments.options.push(format!("--force-with-lease={name}:{lease}"));
        }
        let sign = if *is_forced && lease.is_none() { "+" } else { "" };
        arguments.operands.push(format!("{sign}{}:{name}", id.as_deref().unwrap_or_default()));
    }
    Ok(arguments)
}

fn ensure_approved(answer: Answer) -> Result<()> {
    match answer {
        Answer::Approved | Answer::AlwaysApproved => Ok(()),
        Answer::NobodyToAsk => {
            bail!("the sandbox has no login for this remote, and a headless run has nobody to ask for theirs")
        }
        Answer::Denied => bail!("the sandbox has no login for this remote, and the user has not lent theirs"),
    }
}

impl Sandboxes {
    /// Gives an [`Outcome`] in JSON.
    pub async fn transfer(self: &Arc<Self>, agent: SessionId, transfer: Transfer) -> Result<String> {
        let policy = self.policy(agent).await?;
        let route = self.route(agent, &policy, &transfer.git_folder, transfer.url)?;
        let outcome = match transfer.step {
            Step::List => {
                self.ask_to_fetch(&route).await?;
                let Transferred { outcome, printed } = self.run_git(&route, Arguments::new(LIST, Vec::new())).await?;
                drop(self.checkouts.with_guard(agent, move |guard| {
                    guard.vouch_for(&printed);
                    Ok(())
                })?);
                outcome
            }
            Step::Fetch(ids) => {
                ensure!(!ids.is_empty(), "there is nothing to fetch");
                for id in &ids {
                    ensure_is_id(id)?;
                }
                self.ask_to_fetch(&route).await?;
                self.run_git(&route, Arguments::new(FETCH, ids)).await?.outcome
            }
            Step::Push { updates, is_dry_run } => {
                let mut arguments = push_arguments(&updates)?;
                if is_dry_run {
                    arguments.options.push("--dry-run".into());
                }
                self.ask_to_push(&route, &policy, &updates).await?;
                self.run_git(&route, arguments).await?.outcome
            }
        };
        Ok(serde_json::to_string(&outcome)?)
    }

    fn route(&self, agent: SessionId, policy: &Policy, git_folder: &Path, url: String) -> Result<Route> {
        let confinement = policy
            .confinement
            .as_ref()
            .filter(|_| policy.reach() == Reach::Contained)
            .context("this session cannot do that")?;
        let checkout = policy.place.project.as_deref().context("this is no project")?;
        let repository = Repository::of(checkout)
            .filter(|it| it.own == git_folder)
            .context("that is not the project's repository")?;
        let remote = confinement
            .remotes
            .all
            .iter()
            .find(|remote| remote.written_url == url)
            .context("the repository has no such remote")?;
        ensure!(guarded::is_plain_url(&url), "ws makes no transfer to {url}");
        if target_of(&remote.url).is_none() {
            // Its hooks would run on the host.
            let folder =
                ws_agent::files::paths::resolve(checkout, Path::new(remote.url.trim_start_matches("file://")))?;
            ensure!(
                confinement.on_host(&folder) != folder || confinement.access(&folder) != Access::Write,
                "the sandbox reaches {url} by itself"
            );
        }
        let inert = inert_git(&self.core, self.core.root_of(agent)?, &policy.place);
        let mut git = inert.pinned_to(checkout, &repository).variable("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        if let Some(private) =
            PrivateGit::of(checkout, self.core.paths.private_git(checkout), &inert).filter(PrivateGit::exists)
        {
            git = git.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", private.stand_in().join("objects"));
        }
        if self.core.agent(agent)?.is_unattended() {
            git = git
                .variable("GIT_TERMINAL_PROMPT", "0")
                .variable("SSH_ASKPASS_REQUIRE", "force")
                .variable("SSH_ASKPASS", "false");
        }
        Ok(Route { agent, git, shown_url: without_url_logins(&remote.url).into(), url })
    }

    async fn ask_to_fetch(&self, route: &Route) -> Result<()> {
        let grant = Grant::Fetch(route.shown_url.clone());
        if self.core.grants(route.agent).contains(&grant) {
            return Ok(());
        }
        let request = AccessRequest::new(Urgency::Blocking, "fetch with your login", &route.shown_url, vec![grant]);
        ensure_approved(self.access.ask(route.agent, request).await?)
    }

    async fn ask_to_push(&self, route: &Route, policy: &Policy, updates: &[Update]) -> Result<()> {
        let push = |update: &Update| Push {
            url: route.shown_url.clone(),
            name: short_name(&update.name).into(),
            is_forced: update.is_forced,
            is_deletion: update.id.is_none(),
        };
        let pushes: Vec<_> = updates.iter().map(push).collect();
        let approved = self.core.read(route.agent, |ledger| ledger.access.pushes.clone())?;
        let has_rule = self.core.has_open_terminal(route.agent, |row| policy.rules.allow_push_in(&row.command));
        if pushes.iter().all(|push| approved.iter().any(|seen| seen.covers(push))) {
            return Ok(());
        }
        if has_rule
            && pushes.iter().all(Push::is_routine)
            && updates.iter().all(|update| update.name.starts_with("refs/heads/"))
        {
            let head = self.run_git(route, Arguments::new(LIST, vec!["HEAD".into()])).await?.printed;
            if !updates.iter().any(|update| head.contains(&format!("ref: {}\t", update.name))) {
                return Ok(());
            }
        }
        let mut request = AccessRequest::new(Urgency::Blocking, "push with your login", &route.shown_url, Vec::new());
        request.question.pushes = pushes;
        ensure_approved(self.access.ask(route.agent, request).await?)
    }

    async fn run_git(&self, route: &Route, Arguments { options, operands }: Arguments) -> Result<Transferred> {
        let listing = format!("{:016x}.listing", fastrand::u64(..));
        let file = self.core.paths.door(route.agent).join(&listing);
        let title = format!("git {} {}", options[0], route.shown_url);
        let (git, env) = route.git.command_line();
        let redirect =
            [ws_sys::shell::POSIX_SHELL, "-c", r#"exec "$@" > "$0""#, &file.to_string_lossy()].map(String::from).into();
        let argv = [redirect, git, options, vec!["--".into(), route.url.clone()], operands].concat();
        let launch = Launch {
            argv,
            cwd: route.git.folder.clone(),
            env,
            keeps_size: true,
            detects_waiting: true,
            ..Launch::default()
        };
        let id = self.terminals.open(TerminalSpec::new(route.agent, title, Purpose::Git, Reach::Host), launch)?;
        let exit = self.terminals.await_exit(id).await;
        let terminal = self.core.paths.terminal(id);
        let said = terminal.excerpt(&terminal.snapshot().await?, 0, OUTPUT_BYTES).text;
        let said = self.core.mask(route.agent)?.text(&said).into_owned();
        let printed = std::fs::read_to_string(&file).unwrap_or_default();
        // Git names the URL that it has pushed to, with any login in it.
        ws_sys::files::write_atomically(
            &file,
            printed.lines().filter(|line| !line.starts_with("To ")).collect::<Vec<_>>().join("\n").as_bytes(),
        )?;
        tokio::spawn(async move {
            tokio::time::sleep(LISTING_LIFE).await;
            ws_sys::files::remove_if_present(&file).or_warn("a transfer's listing was not deleted");
        });
        // A push that is turned down says so for each ref.
        ensure!(exit == Some(Exit::Code(0)) || printed.lines().any(|line| line.starts_with('!')), "{}", said.trim());
        Ok(Transferred { outcome: Outcome { listing, said }, printed })
    }
}
