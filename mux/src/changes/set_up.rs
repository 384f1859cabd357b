//! Making a new worktree ready to run, before its agent starts: its ignored files, and the project's `setup` command.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_api::layout::{Axis, Change, Pane, Placement};
use ws_log::access::{AccessRequest, Urgency};
use ws_log::delivery::{self, SetupState};
use ws_log::event::{Answer, Event};
use ws_log::ledger::Ledger;
use ws_log::{SessionId, TerminalId};

use super::Changes;
use crate::checkouts::{Claim, inert_git};
use crate::config::Project;
use crate::core::STORE_RETRY;
use crate::logged::Logged;
use crate::repo::git::Git;
use crate::repo::{included, name_some};

/// For each tool, its lock files and the command that installs from them. The first tool of a group that has one wins.
const INSTALLERS: &[&[(&str, &str)]] = &[
    &[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
    ],
    &[("uv.lock", "uv sync --frozen"), ("poetry.lock", "poetry install"), ("Pipfile.lock", "pipenv sync --dev")],
    &[("Gemfile.lock", "bundle install")],
    &[("composer.lock", "composer install")],
    &[("mix.lock", "mix deps.get")],
];

/// Cargo and Go fetch what they need by themselves, so they have none.
fn installer_for(folder: &Path) -> Option<String> {
    let first_found =
        |group: &&[(&str, &'static str)]| Some(group.iter().find(|(lock, _)| folder.join(lock).is_file())?.1);
    let commands: Vec<_> = INSTALLERS.iter().filter_map(first_found).collect();
    (!commands.is_empty()).then(|| commands.join(" && "))
}

impl Changes {
    pub(super) fn set_up_if_due(self: &Arc<Self>, agent: SessionId) {
        let is_due = |ledger: &Ledger| ledger.is_setting_up() && ledger.worktree == Default::default();
        if !self.core.is_stopping() && self.core.ledger_is(agent, is_due) && self.setting_up.lock().insert(agent) {
            tokio::spawn(self.clone().set_up_until_stored(self.checkouts.claim(agent, Vec::new())));
        }
    }

    pub async fn await_setup(&self, agent: SessionId) -> Result<()> {
        self.core.await_worktree(agent).await?;
        self.core.wait_until(|| !self.core.ledger_is(agent, Ledger::is_setting_up)).await;
        Ok(())
    }

    async fn set_up_until_stored(self: Arc<Self>, claim: Claim) {
        let agent = claim.agent;
        let ended = tokio::select! {
            biased;
            () = self.core.wait_until(|| claim.is_cancelled()) => Ok(SetupState::Skipped),
            ended = self.set_up(agent) => ended,
        };
        let mut events = Vec::new();
        let state = ended.unwrap_or_else(|error| {
            events.push(Event::Notice { text: format!("The worktree is not set up: {error:#}") });
            SetupState::Skipped
        });
        events.push(delivery::Event::SetUp { state }.into());
        // A server that stops leaves the rest to the next one.
        while !self.core.is_stopping()
            && self.core.record(agent, events.clone()).or_warn("a set-up's end is not stored yet").is_none()
            && !claim.is_cancelled()
        {
            tokio::time::sleep(STORE_RETRY).await;
        }
        self.setting_up.lock().remove(&agent);
    }

    async fn set_up(self: &Arc<Self>, agent: SessionId) -> Result<SetupState> {
        let mut running = None;
        if let SetupState::Running(terminal) = self.core.read(agent, |ledger| ledger.delivery.setup)? {
            running = Some(terminal);
        } else if !self.may_set_up_foreign_code(agent).await? {
            return Ok(SetupState::Skipped);
        }
        while let Some(command) = self.setup_command(agent).await? {
            let terminal = match running.take() {
                Some(terminal) => terminal,
                None => self.start_script(agent, &command).await?,
            };
            self.core.record(agent, [delivery::Event::SetUp { state: SetupState::Running(terminal) }.into()])?;
            let Err(failure) = self.await_script(agent, terminal).await else { break };
            if !self.offer_retry(agent, terminal, &format!("{failure:#}")).await? {
                break;
            }
        }
        Ok(SetupState::Done)
    }

    /// A turn with nobody at hand may begin after the question has been put.
    async fn ask_if_anyone_is_there(&self, agent: SessionId, action: &str, subject: &str) -> Result<Answer> {
        let is_headless = || self.core.agent(agent).is_ok_and(|agent| agent.is_unattended());
        tokio::select! {
            biased;
            () = self.core.wait_until(is_headless) => Ok(Answer::NobodyToAsk),
            answer = self.access.ask(agent, AccessRequest::new(Urgency::Blocking, action, subject, Vec::new())) => answer,
        }
    }

    fn git_in_origin(&self, agent: SessionId) -> Result<Git> {
        let place = self.core.place(agent)?;
        let origin = &place.worktree.as_ref().context("it has no worktree")?.origin;
        let repository = Repository::of(origin).with_context(|| format!("{} is no checkout", origin.display()))?;
        Ok(inert_git(&self.core, self.core.root_of(agent)?, &place).pinned_to(origin, &repository))
    }

    pub(super) async fn copy_included_files(&self, agent: SessionId) -> Result<()> {
        let origin = self.git_in_origin(agent)?;
        let folder = self.core.checkout_of(agent).context("it has no worktree")?;
        blocking(move || included::copy(&origin, &folder)).await
    }

    /// Someone else's code gets the person's ignored files, and is run, only if the person says so.
    async fn may_set_up_foreign_code(&self, agent: SessionId) -> Result<bool> {
        if !self.core.place(agent)?.worktree.is_some_and(|worktree| worktree.is_foreign) {
            return Ok(true);
        }
        let origin = self.git_in_origin(agent)?;
        let files = blocking(move || included::list(&origin)).await?;
        let mut steps = Vec::from_iter((!files.is_empty()).then(|| format!("Copy {}", name_some(&files))));
        steps.extend(
            self.known_setup_command(agent)?.filter(|it| !it.is_empty()).map(|command| format!("Run {command}")),
        );
        let action = "set up somebody else's pull request";
        if steps.is_empty() || !self.ask_if_anyone_is_there(agent, action, &steps.join("\n")).await?.is_approval() {
            return Ok(false);
        }
        self.copy_included_files(agent).await?;
        Ok(true)
    }

    fn project_of(&self, agent: SessionId) -> Result<Project> {
        Ok(Project::new(&self.core.paths, self.core.place(agent)?.home_project().context("there is no project")?))
    }

    /// It is empty where the project is to have none.
    fn known_setup_command(&self, agent: SessionId) -> Result<Option<String>> {
        Ok(self.core.config(agent)?.worktree.setup.clone().or(self.project_of(agent)?.proposed_setup()))
    }

    async fn setup_command(&self, agent: SessionId) -> Result<Option<String>> {
        let place = self.core.place(agent)?;
        // Work that was queued or handed to a sub-agent must not wait for a question that it can do without.
        let is_persons = self.core.ledger_is(agent, |ledger| ledger.parent.is_none() && ledger.tasks.is_empty());
        if is_persons
            && self.known_setup_command(agent)?.is_none()
            && let Some(proposal) = place.project.as_deref().and_then(installer_for)
        {
            let is_settled = || self.known_setup_command(agent).is_ok_and(|known| known.is_some());
            let asking = self.ask_if_anyone_is_there(agent, "run this in each new worktree of the project", &proposal);
            let answer = tokio::select! {
                answer = asking => answer?,
                () = self.core.wait_until(is_settled) => Answer::NobodyToAsk,
            };
            if answer != Answer::NobodyToAsk {
                self.project_of(agent)?.settle_setup(if answer.is_approval() { &proposal } else { "" })?;
                self.core.notify();
            }
        }
        Ok(self.known_setup_command(agent)?.filter(|command| !command.trim().is_empty()))
    }

    /// The pane stays while the question does.
    async fn offer_retry(&self, agent: SessionId, terminal: TerminalId, failure: &str) -> Result<bool> {
        let rearrange = |change| self.core.commit(vec![self.core.session_of(agent)?.rearranged(change)]);
        let pane = Pane::Terminal(terminal);
        if self.core.session_of(agent)?.arrangement.layouts.index_of(pane).is_none() {
            rearrange(Change::Place(pane, Placement::Beside { pane: Pane::Chat, axis: Axis::Column }))?;
        }
        let first_line = failure.lines().next().unwrap_or_default();
        let subject = format!("{first_line}\nApprove runs it again. Deny goes on without it.");
        let answer = self.ask_if_anyone_is_there(agent, "try the set-up again", &subject).await?;
        rearrange(Change::Close(terminal))?;
        if !answer.is_approval() {
            self.core.record(agent, [Event::Notice { text: format!("Going on without the set-up: {failure}") }])?;
        }
        Ok(answer.is_approval())
    }
}
