//! Giving a session or a sub-agent a git worktree.
//!
//! The agent is stored first, with the place that it will have. Then the worktree is made, and its work waits for that.
//! So after a crash there is either nothing, or an agent whose worktree can be made again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_agent::safety::sandbox::Repository;
use ws_agent::tools::blocking;
use ws_log::event::Event;
use ws_log::place::Place;
use ws_log::place::Worktree;
use ws_log::{SessionId, delivery};

use super::git::repository_of;
use super::jobs::{JobEnding, MAX_TRIES, conclude};
use super::starting_point::{Planner, Wish};
use super::{Changes, Forge};
use crate::checkouts::{Claim, inert_git};
use crate::core::{NewAgent, STORE_RETRY, title};
use crate::logged::Logged;
use crate::repo::git::Git;
use crate::repo::jobs::{Job, JobKind, worktree};
use crate::repo::name_some;
use crate::repo::submodules::Superproject;

fn slug(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(4).map(|word| format!("{:.12}-", word.to_lowercase())).collect()
}

/// All that adding a worktree and taking it back need.
struct Registration {
    git: Git,
    common: PathBuf,
    folder: PathBuf,
    private_git: PathBuf,
    worktree: Worktree,
}

impl Registration {
    /// Gives the submodules that it goes without.
    fn make_afresh(&self) -> Result<Vec<PathBuf>> {
        self.take_back()?;
        ws_sys::files::private_folder(self.folder.parent().unwrap_or(&self.folder))?;
        worktree::register(&self.git, &self.common, &self.folder, &self.worktree)?;
        let superproject = Superproject {
            git: self.git.clone(),
            git_folder: Repository::of(&self.folder).context("git made no worktree")?.own,
            commit: self.worktree.first_commit().context("the worktree has no base")?.into(),
            folder: self.folder.clone(),
            origin: self.worktree.origin.clone(),
        };
        let left_out = superproject.clone_submodules(0).context("cannot copy its submodules")?;
        Ok(left_out.iter().filter_map(|path| Some(path.strip_prefix(&self.folder).ok()?.into())).collect())
    }

    fn take_back(&self) -> Result<()> {
        ws_sys::files::remove_tree(&self.private_git)?;
        worktree::unregister(&self.git, &self.common, &self.folder, &self.worktree)
    }
}

impl Changes {
    /// Moves a new agent of `session` to a worktree, whose branch is named after `topic` unless `wish` names it. Nothing is
    /// made until the agent is stored.
    pub async fn plan_worktree(&self, session: SessionId, agent: &mut NewAgent, topic: &str, wish: Wish) -> Result<()> {
        let from = &agent.place;
        let (origin, git_folders) = repository_of(from)?;
        let repository = from.home_project().context("there is no project")?.to_owned();
        let git = inert_git(&self.core, session, from).pinned_to(origin, &git_folders);
        let folder = self.core.paths.worktree(&repository, agent.id);
        let inner = from.cwd.strip_prefix(origin).unwrap_or(Path::new("")).to_owned();
        let is_foreign = from.worktree.as_ref().is_some_and(|outer| outer.is_foreign);
        let branch = format!("ws/{}{}", slug(topic), agent.id);
        let worktree = Worktree { branch, origin: origin.into(), repository, is_foreign, ..Worktree::default() };
        let planner = Planner { git: git.clone(), repository: git_folders, worktree };
        let mut pull_request = None;
        if let Some(number) = wish.pull_request {
            ensure!(wish.base.is_none() && wish.branch.is_none(), "a pull request has its own base and branch");
            let Forge { remotes, github } = self.forge_at(session, from).await?;
            let status =
                github.context("a pull request can be taken up only from GitHub, and with gh")?.status(number).await?;
            agent.events.push(delivery::Event::PullRequestSeen { pull_request: status.summary.clone() }.into());
            pull_request = Some((status, remotes));
        }
        let planning = blocking(move || {
            let worktree = match pull_request {
                Some((status, remotes)) => planner.plan_for(&status, &remotes)?,
                None => planner.plan(&wish)?,
            };
            let base = worktree.first_commit().unwrap_or_default();
            let has_inner =
                git.text(&["cat-file", "-t", &format!("{base}:{}", inner.display())]).is_ok_and(|it| it == "tree");
            let cwd = if has_inner { folder.iter().chain(&inner).collect() } else { folder.clone() };
            Ok(Place { cwd, project: Some(folder), worktree: Some(worktree) })
        });
        agent.place = planning.await?;
        agent.needs_worktree = true;
        self.core.search_place_for_secrets(&agent.place).await;
        Ok(())
    }

    /// Commits what a sub-agent has left in its worktree.
    pub async fn hand_in(self: &Arc<Self>, agent: SessionId) -> Result<()> {
        self.core.await_worktree(agent).await?;
        self.checkouts.await_unclaimed(agent).await;
        let message = self.core.read(agent, |ledger| title(&ledger.last_message))?;
        let claim = self.checkouts.claim(agent, Vec::from_iter(self.core.checkout_of(agent)));
        let changes = self.clone();
        // This is a task of its own, since the turn that waits for it can be interrupted.
        let committing = tokio::spawn(async move {
            let job = changes.new_job(agent, changes.own_checkout(agent).await?, JobKind::HandIn { message });
            changes.run_and_report(&claim, job).await.map(drop)
        });
        committing.await?
    }

    /// `earlier` is the job that an earlier server started for it.
    pub(super) fn start_checkout(self: &Arc<Self>, agent: SessionId, earlier: Option<Job>) {
        let claim = self.checkouts.claim(agent, Vec::from_iter(self.core.checkout_of(agent)));
        tokio::spawn(self.clone().check_out(claim, earlier));
    }

    fn registration(&self, agent: SessionId) -> Result<Registration> {
        let place = self.core.place(agent)?;
        let git = inert_git(&self.core, self.core.root_of(agent)?, &place);
        let folder = place.project.context("it has no worktree")?;
        let worktree = place.worktree.context("it has no worktree")?;
        let gone = || format!("{} is no longer a checkout", worktree.origin.display());
        let repository = Repository::of(&worktree.origin).with_context(gone)?;
        Ok(Registration {
            git: git.pinned_to(&worktree.origin, &repository),
            common: repository.common,
            private_git: self.core.paths.private_git(&folder),
            folder,
            worktree,
        })
    }

    async fn check_out(self: Arc<Self>, claim: Claim, earlier: Option<Job>) {
        let agent = claim.agent;
        let mut job = earlier;
        let mut made = self.make_worktree(&claim, &mut job).await;
        let is_own =
            self.core.place(agent).is_ok_and(|place| place.worktree.is_some_and(|worktree| !worktree.is_foreign));
        if let Ok(text) = &mut made
            && is_own
            && let Err(error) = self.copy_included_files(agent).await
        {
            *text = format!("{text}\nThe worktree lacks files of .worktreeinclude: {error:#}").trim().into();
        }
        if made.is_err()
            && let Ok(registration) = self.registration(agent)
        {
            let taken_back = blocking(move || registration.take_back()).await;
            taken_back.or_warn(format_args!("the unfinished worktree of {agent} was not removed"));
        }
        let events = match made {
            // The next server makes it.
            Err(_) if self.core.is_stopping() => Vec::new(),
            Err(error) => vec![Event::WorktreeMade { failure: Some(format!("{error:#}")) }],
            Ok(text) if text.is_empty() => vec![Event::WorktreeMade { failure: None }],
            Ok(text) => vec![Event::Notice { text }, Event::WorktreeMade { failure: None }],
        };
        while self.core.record(agent, events.clone()).or_warn("a checkout's end is not stored yet").is_none()
            && !claim.is_cancelled()
        {
            tokio::time::sleep(STORE_RETRY).await;
        }
        if let Some(job) = job {
            self.discard_job(&job).await;
        }
    }

    /// Gives what to tell the person. `job` is left as the last one that ran.
    async fn make_worktree(&self, claim: &Claim, job: &mut Option<Job>) -> Result<String> {
        if let Some(earlier) = job
            && let Some(outcome) = conclude(earlier).await?
        {
            return JobEnding::Reported(outcome).into_result();
        }
        let agent = claim.agent;
        for _ in 0..MAX_TRIES {
            if let Some(earlier) = job.take() {
                self.discard_job(&earlier).await;
            }
            let registration = self.registration(agent)?;
            let at_the_top = Place { cwd: registration.folder.clone(), ..self.core.place(agent)? };
            let is_foreign = registration.worktree.is_foreign;
            let left_out = blocking(move || registration.make_afresh()).await?;
            if !left_out.is_empty() {
                let text =
                    format!("The worktree lacks the submodules {}, since your checkout does", name_some(&left_out));
                self.core.notice_once(agent, text)?;
            }
            let task = if is_foreign { JobKind::CheckOutForeign } else { JobKind::CheckOut };
            let checkout = self.checkout_at(agent, &at_the_top, None).await?;
            match self.run_job(claim, job.insert(self.new_job(agent, checkout, task))).await? {
                JobEnding::Lost => {}
                ending => return ending.into_result(),
            }
        }
        JobEnding::Lost.into_result()
    }
}
