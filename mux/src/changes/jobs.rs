//! Running git jobs in terminals, and seeing each to its end, whichever server started it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::event::{Event, Purpose, Reach};
use ws_log::ledger::WorktreeState;
use ws_pty::Launch;

use super::Changes;
use crate::checkouts::{Claim, GuardedFiles};
use crate::core::entries_of;
use crate::logged::Logged;
use crate::repo::checkout::Checkout;
use crate::repo::jobs::{self, Job, JobKind, Outcome};
use crate::terminals::TerminalSpec;

/// A checkout or a removal whose terminal keeps getting lost is given up after this many tries.
pub(super) const MAX_TRIES: usize = 5;

/// How a job's terminal ended.
pub(super) enum JobEnding {
    Reported(Outcome),
    /// Someone ended it, and it has been taken back.
    Stopped,
    /// Its keeper died, as in a reboot, and it has been taken back.
    Lost,
}

/// A session whose worktree the last server was removing.
pub struct UnfinishedRemoval {
    pub agent: SessionId,
    /// Ends when that job has, after which the removal can be tried again.
    pub settled: BoxFuture<'static, ()>,
}

impl JobEnding {
    pub fn into_result(self) -> Result<String> {
        match self {
            Self::Reported(outcome) => outcome.map_err(|text| anyhow!(text)),
            Self::Stopped | Self::Lost => bail!("git was cut short, and what it had begun is taken back"),
        }
    }
}

/// Waits for the job's process if that still runs.
pub(super) async fn conclude(job: &Job) -> Result<Option<Outcome>> {
    let job = job.clone();
    blocking(move || job.conclude()).await.context("git was cut short, and what it had begun could not be taken back")
}

impl Changes {
    pub(super) fn recover_jobs(self: &Arc<Self>) -> Vec<UnfinishedRemoval> {
        let mut checkouts = HashMap::new();
        let mut removals = Vec::new();
        let mut leftovers = Vec::new();
        for folder in entries_of(&self.core.paths.git_jobs()) {
            let Some(loaded) = Job::load(&folder).or_warn("a git job cannot be taken up") else { continue };
            let Some(job) = loaded else {
                // It was still being written, so it never ran.
                leftovers.push(folder);
                continue;
            };
            if matches!(job.task, JobKind::CheckOut | JobKind::CheckOutForeign) {
                checkouts.insert(job.agent, job);
                continue;
            }
            let claim = self.checkouts.claim(job.agent, job.folders());
            if matches!(job.task, JobKind::Remove { .. }) {
                removals.push(UnfinishedRemoval { agent: job.agent, settled: self.clone().settle(claim, job).boxed() });
            } else {
                tokio::spawn(self.clone().take_up(claim, job));
            }
        }
        for agent in self.core.active_agents() {
            if self.core.ledger_is(agent.id, |ledger| ledger.worktree == WorktreeState::CheckingOut) {
                self.start_checkout(agent.id, checkouts.remove(&agent.id));
            }
        }
        leftovers.extend(checkouts.into_values().map(|finished| finished.folder));
        if !leftovers.is_empty() {
            tokio::spawn(async { crate::core::remove_trees(leftovers).await.or_warn("an old git job stays") });
        }
        removals
    }

    pub(super) fn new_job(&self, agent: SessionId, checkout: Checkout, task: JobKind) -> Job {
        let folder = self.core.paths.git_jobs().join(format!("{:016x}", fastrand::u64(..)));
        Job { folder, agent, task, checkout, bin: self.checkouts.bin() }
    }

    /// Its folder stays until [`Self::discard_job`], so that a crash before the report loses nothing.
    pub(super) async fn run_job(&self, claim: &Claim, job: &Job) -> Result<JobEnding> {
        self.settle_earlier_jobs(&job.folders()).await?;
        let saved = job.clone();
        blocking(move || saved.save()).await?;
        ensure!(!claim.is_cancelled(), "its session was stopped");
        // In the keeper this is the keeper's own program, which is ours even after an upgrade.
        let program = ws_sys::processes::own_executable()?.display().to_string();
        let argv = vec![program, jobs::ARGUMENT.into(), job.folder.display().to_string()];
        let launch = Launch { argv, cwd: "/".into(), keeps_size: true, detects_waiting: true, ..Launch::default() };
        let spec = TerminalSpec::new(job.agent, job.task.title().into(), Purpose::Git, Reach::Host);
        let terminal = self.terminals.open(spec, launch)?;
        let exit = self.terminals.await_exit(terminal).await;
        Ok(match conclude(job).await? {
            Some(outcome) => JobEnding::Reported(outcome),
            None if exit.is_some() || claim.is_cancelled() => JobEnding::Stopped,
            None => JobEnding::Lost,
        })
    }

    pub(super) async fn discard_job(&self, job: &Job) {
        let discarded = job.clone();
        let is_gone = blocking(move || discarded.discard_unless_unsettled()).await;
        if is_gone.or_warn("a git job's folder was not removed") == Some(false) {
            self.unsettled.lock().push(job.clone());
        }
    }

    /// Runs a job on a checkout that has a record, and puts how it went in the session's log.
    pub(super) async fn run_and_report(&self, claim: &Claim, job: Job) -> Result<String> {
        // Its hooks can run what an agent wrote.
        let policy = self.sandboxes.policy(job.agent).await.ok();
        if let Some(confinement) = policy.and_then(|policy| policy.confinement) {
            self.checkouts.admit(job.agent, &confinement, GuardedFiles::Mounted)?.await?;
        }
        self.checkouts.begin_git_work(job.agent)?.await;
        let result = self.run_job(claim, &job).await.and_then(JobEnding::into_result);
        self.report(&job, result.as_ref().ok().map(|text| Event::Reviewed { text: text.clone() })).await;
        result
    }

    /// A job that could not be settled, as on a full disk, has to be before another builds on what it left.
    async fn settle_earlier_jobs(&self, folders: &[PathBuf]) -> Result<()> {
        let is_in_the_way = |job: &Job| job.folders().iter().any(|folder| folders.contains(folder));
        let earlier: Vec<_> = self.unsettled.lock().extract_if(.., |job| is_in_the_way(job)).collect();
        for job in earlier {
            let settled = conclude(&job).await;
            settled.or_warn(format_args!("an earlier {} of {} is still unfinished", job.task.title(), job.agent));
            self.discard_job(&job).await;
        }
        if let Some(job) = self.unsettled.lock().iter().find(|job| is_in_the_way(job)) {
            let log = self.core.paths.log();
            bail!(
                "an earlier {} could be neither finished nor taken back; {} says why",
                job.task.title(),
                log.display()
            );
        }
        Ok(())
    }

    async fn report(&self, job: &Job, event: Option<Event>) {
        let agent = job.agent;
        self.checkouts.look_after(agent);
        if let Some(recording) = self.checkouts.end_git_work(agent).or_debug("a git job has outlived its session") {
            recording.await;
        }
        if !matches!(job.task, JobKind::HandIn { .. }) && self.core.has_agent(agent) {
            self.core.record(agent, event).or_warn(format_args!("the end of a git job of {agent} was not stored"));
        }
        self.discard_job(job).await;
    }

    /// Reports a job of an earlier server. Its client is gone, so a failure goes in the session's log too.
    async fn take_up(self: Arc<Self>, _claim: Claim, job: Job) {
        let ending = conclude(&job).await.map(|outcome| outcome.map_or(JobEnding::Lost, JobEnding::Reported));
        let event = match ending.and_then(JobEnding::into_result) {
            Ok(text) => Event::Reviewed { text },
            Err(error) => Event::Notice { text: format!("{}: {error:#}", job.task.title()) },
        };
        self.report(&job, Some(event)).await;
    }

    async fn settle(self: Arc<Self>, _claim: Claim, job: Job) {
        conclude(&job).await.or_warn("a worktree's removal is unfinished");
        self.discard_job(&job).await;
    }
}
