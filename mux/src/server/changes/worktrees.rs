//! Giving a session or a sub-agent a git worktree.
//!
//! The agent is stored first, with the place that it will have. Then the worktree is made, and its work waits for that.
//! So after a crash there is either nothing, or an agent whose worktree can be made again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ws_agent::SessionId;
use ws_agent::event::Event;
use ws_agent::ledger::WorktreeState;
use ws_agent::place::{Place, Worktree};
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;

use super::checkouts::repository_of;
use super::jobs::{Claim, Ending, MAX_TRIES};
use crate::repo::git::Git;
use crate::repo::jobs::{Job, Task, worktree};
use crate::server::sessions::title;
use crate::server::state::State;
use crate::server::{Server, log};

const STORE_RETRY: std::time::Duration = std::time::Duration::from_secs(1);

fn slug(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(4).map(|word| format!("{:.12}-", word.to_lowercase())).collect()
}

/// All that adding a worktree and taking it back need.
#[derive(Clone)]
struct Registration {
    git: Git,
    common: PathBuf,
    folder: PathBuf,
    private_git: PathBuf,
    worktree: Worktree,
}

impl Registration {
    fn take_back(&self) -> Result<()> {
        ws_pty::remove_tree(&self.private_git)?;
        worktree::unregister(&self.git, &self.common, &self.folder, &self.worktree)
    }
}

impl State {
    /// `earlier` is the job that an earlier server started for it.
    pub(super) fn start_checkout(&mut self, agent: SessionId, earlier: Option<Job>) {
        let folders = self.ledger(agent).ok().and_then(|ledger| ledger.place.project.clone());
        let claim = self.claim(agent, folders.into_iter().collect());
        tokio::spawn(self.server().check_out(claim, earlier));
    }
}

impl Server {
    /// The place that agent `id` will have on a new branch at the last commit of `from`. Nothing is made until the agent
    /// is stored with [`Event::WorktreeAsked`].
    pub(in crate::server) async fn plan_worktree(
        &self,
        session: SessionId,
        id: SessionId,
        name: &str,
        from: &Place,
    ) -> Result<Place> {
        let (origin, git_folders) = repository_of(from)?;
        let repository = from.home_project().context("there is no project")?.to_owned();
        let git = self.inert_git(session, from).pinned_to(origin, &git_folders);
        let folder = self.paths.worktree(&repository, id);
        let inner = from.cwd.strip_prefix(origin).unwrap_or(Path::new("")).to_owned();
        let origin = origin.to_owned();
        let mut branch = format!("ws/{}{id}", slug(name));
        blocking(move || {
            let base = git.commit_of("HEAD")?.context("cannot add a worktree: a worktree needs a first commit")?;
            while git.commit_of(&format!("refs/heads/{branch}"))?.is_some() {
                branch.push('+');
            }
            let has_inner =
                git.text(&["cat-file", "-t", &format!("{base}:{}", inner.display())]).is_ok_and(|it| it == "tree");
            let cwd = if has_inner { folder.iter().chain(&inner).collect() } else { folder.clone() };
            let worktree = Worktree { branch, origin, repository, base: Some(base), base_branch: git.branch()? };
            Ok(Place { cwd, project: Some(folder), worktree: Some(worktree) })
        })
        .await
    }

    /// Waits until the agent has its worktree, if it is getting one.
    pub(in crate::server) async fn await_worktree(&self, agent: SessionId) -> Result<()> {
        self.await_state(|state| !state.ledger(agent).is_ok_and(|it| it.worktree == WorktreeState::CheckingOut)).await;
        match &self.state.lock().ledger(agent)?.worktree {
            WorktreeState::Failed(why) => bail!("cannot add a worktree: {why}"),
            _ => Ok(()),
        }
    }

    fn registration(&self, agent: SessionId) -> Result<Registration> {
        let (session, ledger) = self.standing(agent)?;
        let (folder, worktree) =
            ledger.place.project.clone().zip(ledger.place.worktree.clone()).context("it has no worktree")?;
        let gone = || format!("{} is no longer a checkout", worktree.origin.display());
        let repository = Repository::of(&worktree.origin).with_context(gone)?;
        Ok(Registration {
            git: self.inert_git(session, &ledger.place).pinned_to(&worktree.origin, &repository),
            common: repository.common,
            private_git: self.paths.private_git(&folder),
            folder,
            worktree,
        })
    }

    async fn check_out(self: Arc<Self>, claim: Claim, earlier: Option<Job>) {
        let agent = claim.agent;
        let mut job = earlier;
        let made = self.make_worktree(&claim, &mut job).await;
        if made.is_err()
            && let Ok(registration) = self.registration(agent)
            && let Err(error) = blocking(move || registration.take_back()).await
        {
            log::note(format_args!("the unfinished worktree of {agent} was not removed: {error:#}"));
        }
        let events = match made {
            // The next server makes it.
            Err(_) if self.state.lock().is_stopping => Vec::new(),
            Err(error) => vec![Event::WorktreeMade { failure: Some(format!("{error:#}")) }],
            Ok(text) if text.is_empty() => vec![Event::WorktreeMade { failure: None }],
            Ok(text) => vec![Event::Notice { text }, Event::WorktreeMade { failure: None }],
        };
        while self.state.lock().record(agent, events.clone()).is_err() && !claim.is_cancelled() {
            tokio::time::sleep(STORE_RETRY).await;
        }
        if let Some(job) = job {
            self.discard_job(&job).await;
        }
    }

    /// Gives what to tell the person. `job` is left as the last one that ran.
    async fn make_worktree(&self, claim: &Claim, job: &mut Option<Job>) -> Result<String> {
        if let Some(earlier) = job
            && let Some(outcome) = self.conclude(earlier).await?
        {
            return Ending::Reported(outcome).into_result();
        }
        let (session, ledger) = self.standing(claim.agent)?;
        for _ in 0..MAX_TRIES {
            if let Some(earlier) = job.take() {
                self.discard_job(&earlier).await;
            }
            let registration = self.registration(claim.agent)?;
            let root = Place { cwd: registration.folder.clone(), ..ledger.place.clone() };
            blocking(move || {
                registration.take_back()?;
                ws_pty::doorbell::private_folder(registration.folder.parent().unwrap_or(&registration.folder))?;
                worktree::register(
                    &registration.git,
                    &registration.common,
                    &registration.folder,
                    &registration.worktree,
                )
            })
            .await?;
            let checkout = self.checkout(session, &root, &ledger.settings.environment, None).await?;
            match self.run_job(claim, job.insert(self.new_job(claim.agent, checkout, Task::CheckOut))).await? {
                Ending::Lost => {}
                ending => return ending.into_result(),
            }
        }
        Ending::Lost.into_result()
    }

    /// Commits what a sub-agent has left in its worktree.
    pub(in crate::server) async fn hand_in(self: Arc<Self>, agent: SessionId) -> Result<()> {
        self.await_worktree(agent).await?;
        self.await_git_work_in(agent).await?;
        let (session, ledger) = self.standing(agent)?;
        let claim = self.state.lock().claim(agent, ledger.place.project.iter().cloned().collect());
        // A task of its own, since the turn that waits for it can be interrupted.
        let committing = tokio::spawn(async move {
            let checkout = self.checkout(session, &ledger.place, &ledger.settings.environment, None).await?;
            let job = self.new_job(agent, checkout, Task::HandIn { message: title(&ledger.task) });
            self.run_and_report(&claim, job).await.map(drop)
        });
        committing.await?
    }
}
