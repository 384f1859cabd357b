//! The server's half of a sandboxed `git push` or `git fetch`: asking, and making the transfer with the person's login.
//!
//! It goes to a URL of the repository's config and to the refs that were shown. It runs no hook and touches no file of
//! the checkout, and it has a terminal, where the person can type a passphrase.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::SessionId;
use ws_agent::access::{AccessRequest, Grant, Urgency};
use ws_agent::event::{Answer, Purpose, Reach};
use ws_agent::safety::network::target_of;
use ws_agent::safety::network::transfer::{Outcome, Step, Transfer, Update};
use ws_agent::safety::policy::{Policy, Push, short_name};
use ws_agent::safety::sandbox::{Access, Repository, guarded};
use ws_agent::safety::secrets::without_url_logins;
use ws_agent::tools::OUTPUT_BYTES;
use ws_pty::Launch;
use ws_pty::protocol::Exit;

use crate::repo::git::Git;
use crate::repo::private_git::PrivateGit;
use crate::server::Server;

/// How long the helper has to read what git printed.
const LISTING_LIFE: Duration = Duration::from_secs(60);
const PUSH: &[&str] = &["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
const FETCH: &[&str] =
    &["fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-prune", "--recurse-submodules=no"];

/// One remote of one agent's repository.
struct Route {
    agent: SessionId,
    git: Git,
    /// As the config has it.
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

/// The options and the refspecs that make exactly these updates.
fn push_arguments(updates: &[Update]) -> Result<(Vec<String>, Vec<String>)> {
    let (mut options, mut specs) = (Vec::new(), Vec::new());
    for Update { id, name, is_forced, lease } in updates {
        let is_plain =
            name.starts_with("refs/") && !name.contains(|it: char| it.is_control() || " :*?[~^\\".contains(it));
        ensure!(is_plain, "{name:?} is no ref's name");
        id.iter().chain(lease).try_for_each(|id| ensure_is_id(id))?;
        options.extend(lease.iter().map(|lease| format!("--force-with-lease={name}:{lease}")));
        let sign = if *is_forced && lease.is_none() { "+" } else { "" };
        specs.push(format!("{sign}{}:{name}", id.as_deref().unwrap_or_default()));
    }
    ensure!(!specs.is_empty(), "there is nothing to push");
    Ok((options, specs))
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

impl Server {
    /// Gives an [`Outcome`] in JSON.
    pub(in crate::server) async fn transfer(
        &self,
        agent: SessionId,
        Transfer { git_folder, url, step }: Transfer,
    ) -> Result<String> {
        let policy = self.policy(agent).await?;
        let route = self.route(agent, &policy, &git_folder, url)?;
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
        let outcome = match step {
            Step::List => {
                self.ask_to_fetch(&route).await?;
                let (outcome, listing) =
                    self.run_transfer(&route, words(&["ls-remote", "--symref"]), Vec::new()).await?;
                drop(self.state.lock().with_guard(agent, move |guard| {
                    guard.vouch_for(&listing);
                    Ok(())
                })?);
                outcome
            }
            Step::Fetch(ids) => {
                ensure!(!ids.is_empty(), "there is nothing to fetch");
                ids.iter().try_for_each(|id| ensure_is_id(id))?;
                self.ask_to_fetch(&route).await?;
                self.run_transfer(&route, words(FETCH), ids).await?.0
            }
            Step::Push { updates, is_dry_run } => {
                let (mut options, specs) = push_arguments(&updates)?;
                options.extend(is_dry_run.then(|| "--dry-run".into()));
                self.ask_to_push(&route, &policy, &updates).await?;
                self.run_transfer(&route, [words(PUSH), options].concat(), specs).await?.0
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
            let folder = ws_agent::place::resolve(checkout, Path::new(remote.url.trim_start_matches("file://")))?;
            ensure!(
                confinement.on_host(&folder) != folder || confinement.access(&folder) != Access::Write,
                "the sandbox reaches {url} by itself"
            );
        }
        let (session, ledger) = self.standing(agent)?;
        let inert = self.inert_git(session, &policy.place);
        let mut git = inert.pinned_to(checkout, &repository).variable("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        if let Some(private) =
            PrivateGit::of(checkout, self.paths.private_git(checkout), &inert).filter(PrivateGit::exists)
        {
            git = git.variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", private.stand_in().join("objects"));
        }
        if ledger.turn.is_some_and(|turn| turn.unattended) {
            git = git
                .variable("GIT_TERMINAL_PROMPT", "0")
                .variable("SSH_ASKPASS_REQUIRE", "force")
                .variable("SSH_ASKPASS", "false");
        }
        Ok(Route { agent, git, shown_url: without_url_logins(&remote.url).into(), url })
    }

    async fn ask_to_fetch(&self, route: &Route) -> Result<()> {
        let grant = Grant::Fetch(route.shown_url.clone());
        if self.state.lock().grants(route.agent).contains(&grant) {
            return Ok(());
        }
        let request = AccessRequest::new(Urgency::Blocking, "fetch with your login", &route.shown_url, vec![grant]);
        ensure_approved(self.ask_person(route.agent, request).await?)
    }

    async fn ask_to_push(&self, route: &Route, policy: &Policy, updates: &[Update]) -> Result<()> {
        let push = |update: &Update| Push {
            url: route.shown_url.clone(),
            name: short_name(&update.name).into(),
            is_forced: update.is_forced,
            is_deletion: update.id.is_none(),
        };
        let pushes: Vec<_> = updates.iter().map(push).collect();
        let (approved, has_rule) = {
            let state = self.state.lock();
            let mut running = state.session(state.agent(route.agent)?.root)?.open_terminals();
            let has_rule =
                running.any(|row| row.agent == Some(route.agent) && policy.rules.allow_push_in(&row.command));
            (state.ledger(route.agent)?.access.pushes.clone(), has_rule)
        };
        if pushes.iter().all(|push| approved.iter().any(|seen| seen.covers(push))) {
            return Ok(());
        }
        if has_rule
            && pushes.iter().all(Push::is_routine)
            && updates.iter().all(|update| update.name.starts_with("refs/heads/"))
        {
            let (_, head) =
                self.run_transfer(route, vec!["ls-remote".into(), "--symref".into()], vec!["HEAD".into()]).await?;
            if !updates.iter().any(|update| head.contains(&format!("ref: {}\t", update.name))) {
                return Ok(());
            }
        }
        let mut request = AccessRequest::new(Urgency::Blocking, "push with your login", &route.shown_url, Vec::new());
        request.question.pushes = pushes;
        ensure_approved(self.ask_person(route.agent, request).await?)
    }

    /// Runs git with `options`, the URL and `operands`. Gives what it printed too.
    async fn run_transfer(
        &self,
        route: &Route,
        options: Vec<String>,
        operands: Vec<String>,
    ) -> Result<(Outcome, String)> {
        let listing = format!("{:016x}.listing", fastrand::u64(..));
        let file = self.paths.door(route.agent).join(&listing);
        let title = format!("git {} {}", options[0], route.shown_url);
        let (git, env) = route.git.command_line();
        let redirect = ["/bin/sh", "-c", r#"exec "$@" > "$0""#, &file.to_string_lossy()].map(String::from).into();
        let argv = [redirect, git, options, vec!["--".into(), route.url.clone()], operands].concat();
        let launch = Launch {
            argv,
            cwd: route.git.folder.clone(),
            env,
            keeps_size: true,
            detects_waiting: true,
            ..Launch::default()
        };
        let id = self.state.lock().open_terminal(route.agent, title, (Purpose::Git, Reach::Host), launch, None)?;
        let exit = self.await_exit(id).await;
        let terminal = self.paths.terminal(id);
        let said = terminal.excerpt(&terminal.snapshot().await?, 0, OUTPUT_BYTES).text;
        let said = self.state.lock().mask(route.agent)?.text(&said).into_owned();
        let printed = std::fs::read_to_string(&file).unwrap_or_default();
        // Git names the URL that it has pushed to, with any login in it.
        ws_pty::write_atomically(
            &file,
            printed.lines().filter(|line| !line.starts_with("To ")).collect::<Vec<_>>().join("\n").as_bytes(),
        )?;
        tokio::spawn(async move {
            tokio::time::sleep(LISTING_LIFE).await;
            _ = std::fs::remove_file(file);
        });
        // A push that is turned down says so for each ref.
        ensure!(exit == Some(Exit::Code(0)) || printed.lines().any(|line| line.starts_with('!')), "{}", said.trim());
        Ok((Outcome { listing, said }, printed))
    }
}
