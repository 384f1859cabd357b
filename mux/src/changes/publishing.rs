//! A worktree's dealings with its remote: pushing its branch, and bringing its base's latest commit.

use anyhow::{Context, Result, ensure};
use ws_agent::tools::blocking;
use ws_log::place::Place;
use ws_log::{SessionId, delivery};
use ws_sys::paths::Canonical;

use super::git::repository_of;
use super::{Changes, Writers};
use crate::checkouts::inert_git;
use crate::forge::{GitHub, Remote, Remotes};
use crate::repo::git::Git;
use crate::repo::jobs::{JobKind, Push};

pub struct Forge {
    pub remotes: Remotes,
    /// It is `None` for another forge, and without a `gh`.
    pub github: Option<GitHub>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pusher {
    Person,
    /// Nobody is there to type a password, and nothing may be overwritten.
    FollowUp,
}

/// What a worktree has to take in before it can be merged.
pub struct Merging {
    pub branch: String,
    pub commit: String,
}

impl Changes {
    pub(super) fn inert_git_at(&self, session: SessionId, place: &Place) -> Result<Git> {
        let (folder, repository) = repository_of(place)?;
        Ok(inert_git(&self.core, session, place).pinned_to(folder, &repository))
    }

    pub async fn forge(&self, agent: SessionId) -> Result<Forge> {
        self.forge_at(self.core.root_of(agent)?, &self.core.place(agent)?).await
    }

    pub(super) async fn forge_at(&self, session: SessionId, place: &Place) -> Result<Forge> {
        let git = self.inert_git_at(session, place)?;
        let (_, env) = git.unpinned().command_line();
        let remotes = blocking(move || Remotes::of(&git)).await?;
        Ok(Forge { github: GitHub::of(&remotes, env).await, remotes })
    }

    pub async fn ensure_has_changes(&self, agent: SessionId) -> Result<()> {
        ensure!(
            !self.whole_diff(agent, self.core.place(agent)?, "--name-status").await?.is_empty(),
            "nothing has changed"
        );
        Ok(())
    }

    /// Commits what is uncommitted with `message`, and pushes the branch.
    pub async fn push(&self, agent: SessionId, remote: &Remote, message: String, pusher: Pusher) -> Result<()> {
        self.ensure_no_writer_in(agent, Writers::OfAnySession)?;
        let place = self.core.place(agent)?;
        let worktree = place.worktree.context("it has no worktree")?;
        // Pushing to a folder runs its hooks on the host, so no agent may have been able to write them.
        let is_within_reach = remote.folder().is_some_and(|folder| {
            let folder = worktree.repository.join(folder).canonical().unwrap_or_default();
            folder.starts_with(&worktree.repository) || folder.starts_with(&self.core.paths.state)
        });
        ensure!(!is_within_reach, "{} is inside the project, so push there with git", remote.label());
        let claim = self.checkouts.claim(agent, Vec::from_iter(place.project));
        let checkout = self.own_checkout(agent).await?;
        let inert = checkout.inert.clone();
        let is_by_person = pusher == Pusher::Person;
        let push = Push {
            message,
            branch: worktree.branch,
            remote: remote.name.clone(),
            label: remote.label(),
            git: if is_by_person { Remote::reaching(&inert) } else { Remote::reaching_unattended(&inert) },
            lease: self.core.read(agent, |ledger| ledger.delivery.pushed.clone())?.filter(|_| is_by_person),
        };
        self.run_and_report(&claim, self.new_job(agent, checkout, JobKind::Push(Box::new(push)))).await?;
        let commit = blocking(move || inert.commit_of("HEAD")).await?.context("the worktree has no commit")?;
        self.core.record(agent, [delivery::Event::Pushed { commit, is_by_person }.into()])
    }

    /// Whether the worktree holds anything that `commit` and its ancestors do not.
    pub async fn has_work_beyond(&self, agent: SessionId, commit: &str) -> Result<bool> {
        let checkout = self.own_checkout(agent).await?;
        let commit = commit.to_owned();
        let asking = blocking(move || {
            checkout.sync()?;
            let is_known = checkout.inert.commit_of(&commit)?.is_some();
            Ok(checkout.clean_head()?.is_none() || !is_known || !checkout.inert.is_ancestor("HEAD", &commit)?)
        });
        asking.await
    }

    /// With a pull request, this is the remote's latest commit of the base.
    pub async fn what_to_merge(&self, agent: SessionId) -> Result<Merging> {
        let worktree =
            self.core.place(agent)?.worktree.context("only a session with a worktree has a base to merge")?;
        let has_pull_request = self.core.ledger_is(agent, |ledger| ledger.delivery.open_pull_request().is_some());
        let checkout = self.own_checkout(agent).await?;
        let finding = blocking(move || {
            let branch = worktree.base_branch.clone().unwrap_or("the checkout that it came from".into());
            let commit = if has_pull_request {
                Remotes::of(&checkout.inert)?.upstream.fetch_branch(&checkout.inert, &branch)?
            } else {
                checkout.merge_target(&worktree)?.with_context(|| format!("{branch} is gone"))?
            };
            checkout.sync()?;
            ensure!(!checkout.inert.is_ancestor(&commit, "HEAD")?, "the worktree has all of {branch} already");
            Ok(Merging { branch, commit })
        });
        finding.await
    }
}
