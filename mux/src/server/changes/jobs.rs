//! Running git jobs in terminals, and seeing each to its end, whichever server started it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use ws_agent::event::{Event, Kind, Purpose, Reach};
use ws_agent::ledger::WorktreeState;
use ws_agent::tools::blocking;
use ws_agent::{SessionId, TerminalId};
use ws_pty::Launch;
use ws_pty::protocol::Exit;

use crate::repo::checkout::Checkout;
use crate::repo::jobs::{self, Job, Outcome, Task};
use crate::server::state::{State, busy};
use crate::server::{Server, log};

/// A checkout or a removal whose terminal keeps getting lost is given up after this many tries.
pub const MAX_TRIES: usize = 5;

/// Git work that has begun, from its first check to its report.
pub struct GitWork {
    pub agent: SessionId,
    /// No agent starts to write in these meanwhile.
    pub folders: Vec<PathBuf>,
    /// Its session was stopped.
    is_cancelled: bool,
}

/// Lists a piece of git work for as long as it is held. It must not be dropped while the state is locked.
pub struct Claim {
    server: Arc<Server>,
    number: u64,
    pub agent: SessionId,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.server.state.lock();
        state.changes.git_work.remove(&self.number);
        state.look_after(self.agent);
        state.notify();
    }
}

impl Claim {
    pub fn is_cancelled(&self) -> bool {
        self.server.state.lock().changes.git_work.get(&self.number).is_none_or(|work| work.is_cancelled)
    }
}

/// How a job's terminal ended.
pub enum Ending {
    Reported(Outcome),
    /// Someone ended it, and it has been taken back.
    Stopped,
    /// Its keeper died, as in a reboot, and it has been taken back.
    Lost,
}

impl Ending {
    pub fn into_result(self) -> Result<String> {
        match self {
            Self::Reported(outcome) => outcome.map_err(|text| anyhow!(text)),
            Self::Stopped | Self::Lost => Err(anyhow!("git was cut short, and what it had begun is taken back")),
        }
    }
}

impl State {
    pub(super) fn claim(&mut self, agent: SessionId, folders: Vec<PathBuf>) -> Claim {
        self.changes.last_git_work += 1;
        let number = self.changes.last_git_work;
        self.changes.git_work.insert(number, GitWork { agent, folders, is_cancelled: false });
        Claim { server: self.server(), number, agent }
    }

    /// Refuses while git or an agent that may write is at work in the checkout of `agent`. With `only`, other sessions'
    /// agents do not count.
    pub(super) fn ensure_no_writer_in(&self, agent: SessionId, only: Option<SessionId>) -> Result<()> {
        let folder = self.ledger(agent)?.place.project.clone().context("only a project has changes")?;
        self.ensure_no_agent_at(&folder, agent, only)?;
        let has_git = self.changes.git_work.values().any(|work| work.folders.contains(&folder));
        ensure!(!has_git, busy(format!("git is still at work in {}; wait for it", folder.display())));
        Ok(())
    }

    pub(super) fn ensure_no_agent_at(&self, folder: &PathBuf, asker: SessionId, only: Option<SessionId>) -> Result<()> {
        let session = self.agent(asker)?.root;
        for other in self.agents.values().filter(|other| only.is_none_or(|only| other.root == only)) {
            let ledger = other.ledger.borrow();
            // A workflow itself writes only through its checks.
            let is_working = match ledger.kind {
                Kind::Workflow => ledger.calls().iter().any(|open| open.terminal.is_some()),
                _ => ledger.turn.is_some() && !ledger.settings.is_read_only(),
            };
            if is_working && ledger.place.project.as_ref() == Some(folder) {
                ensure!(other.root != session, busy("the agent is still working; wait for it, or interrupt it"));
                anyhow::bail!(busy(format!(
                    "{} is still working in {}; wait for it, or interrupt it",
                    other.root,
                    folder.display()
                )));
            }
        }
        Ok(())
    }

    /// Keeps the git work of these agents from starting a terminal from now on.
    pub fn cancel_git_work(&mut self, agents: &[SessionId]) {
        for work in self.changes.git_work.values_mut().filter(|work| agents.contains(&work.agent)) {
            work.is_cancelled = true;
        }
    }

    pub(super) fn recover_jobs(&mut self) {
        let mut checkouts = std::collections::HashMap::new();
        for folder in std::fs::read_dir(self.paths.git_jobs()).into_iter().flatten().flatten().map(|it| it.path()) {
            match Job::load(&folder) {
                Ok(Some(job)) if matches!(job.task, Task::CheckOut) => drop(checkouts.insert(job.agent, job)),
                Ok(Some(job)) => {
                    let claim = self.claim(job.agent, job.folders());
                    tokio::spawn(self.server().take_up(claim, job));
                }
                // It was still being written, so it never ran.
                Ok(None) => drop(ws_pty::remove_tree(&folder)),
                Err(error) => log::note(format_args!("{error:#}")),
            }
        }
        let unfinished = self.agents.iter().filter(|(_, it)| it.ledger.borrow().worktree == WorktreeState::CheckingOut);
        for agent in unfinished.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.start_checkout(agent, checkouts.remove(&agent));
        }
        for finished in checkouts.into_values() {
            _ = ws_pty::remove_tree(&finished.folder);
        }
    }
}

impl Server {
    pub(in crate::server) async fn await_state(&self, holds: impl Fn(&State) -> bool) {
        let mut changes = self.changes.clone();
        while !holds(&self.state.lock()) && changes.changed().await.is_ok() {}
    }

    /// Waits until the git work of the agents that are meant has ended, and been taken back if need be.
    pub(in crate::server) async fn await_git_work(&self, is_meant: impl Fn(&State, SessionId) -> bool) {
        self.await_state(|state| !state.changes.git_work.values().any(|work| is_meant(state, work.agent))).await;
    }

    pub(super) async fn await_git_work_in(&self, agent: SessionId) -> Result<()> {
        let Some(folder) = self.state.lock().ledger(agent)?.place.project.clone() else { return Ok(()) };
        self.await_state(|state| !state.changes.git_work.values().any(|work| work.folders.contains(&folder))).await;
        Ok(())
    }

    pub(super) fn new_job(&self, agent: SessionId, checkout: Checkout, task: Task) -> Job {
        let folder = self.paths.git_jobs().join(format!("{:016x}", fastrand::u64(..)));
        Job { folder, agent, task, checkout, bin: self.bin() }
    }

    /// Its folder stays until [`Self::discard_job`], so that a crash before the report loses nothing.
    pub(super) async fn run_job(&self, claim: &Claim, job: &Job) -> Result<Ending> {
        self.settle_earlier_jobs(&job.folders()).await?;
        let saved = job.clone();
        blocking(move || saved.save()).await?;
        ensure!(!claim.is_cancelled(), "its session was stopped");
        let launch = Launch {
            // In the keeper this is the keeper's own program, which is ours even after an upgrade.
            argv: vec![
                ws_pty::own_executable()?.display().to_string(),
                jobs::ARGUMENT.into(),
                job.folder.display().to_string(),
            ],
            cwd: "/".into(),
            keeps_size: true,
            detects_waiting: true,
            ..Launch::default()
        };
        let title = job.task.title().into();
        let terminal = self.state.lock().open_terminal(job.agent, title, (Purpose::Git, Reach::Host), launch, None)?;
        let exit = self.await_exit(terminal).await;
        Ok(match self.conclude(job).await? {
            Some(outcome) => Ending::Reported(outcome),
            None if exit.is_some() || claim.is_cancelled() => Ending::Stopped,
            None => Ending::Lost,
        })
    }

    /// A job that was killed has to be gone with all that it started.
    pub(in crate::server) async fn await_exit(&self, terminal: TerminalId) -> Option<Exit> {
        let row =
            |state: &State| state.sessions.values().find_map(|it| it.terminals.get(&terminal)).map(|it| it.row.clone());
        self.await_state(|state| row(state).is_none_or(|row| row.closed || matches!(row.exit, Some(Exit::Code(_)))))
            .await;
        row(&self.state.lock())?.exit
    }

    /// Waits for the job's process if that still runs.
    pub(super) async fn conclude(&self, job: &Job) -> Result<Option<Outcome>> {
        let job = job.clone();
        blocking(move || job.conclude())
            .await
            .context("git was cut short, and what it had begun could not be taken back")
    }

    pub(super) async fn discard_job(&self, job: &Job) {
        let discarded = job.clone();
        match blocking(move || discarded.discard_unless_unsettled()).await {
            Ok(true) => {}
            Ok(false) => self.state.lock().changes.unsettled.push(job.clone()),
            Err(error) => log::note(format_args!("a git job's folder was not removed: {error:#}")),
        }
    }

    /// A job that could not be settled, as on a full disk, has to be before another builds on what it left.
    async fn settle_earlier_jobs(&self, folders: &[PathBuf]) -> Result<()> {
        let is_in_the_way = |job: &mut Job| job.folders().iter().any(|folder| folders.contains(folder));
        let earlier: Vec<_> = self.state.lock().changes.unsettled.extract_if(.., is_in_the_way).collect();
        for job in earlier {
            let settling = job.clone();
            let settled = blocking(move || settling.conclude()).await;
            self.discard_job(&job).await;
            if let Err(error) = settled {
                log::note(format_args!(
                    "an earlier {} of {} is still unfinished: {error:#}",
                    job.task.title(),
                    job.agent
                ));
            }
        }
        let state = self.state.lock();
        let left =
            state.changes.unsettled.iter().find(|job| job.folders().iter().any(|folder| folders.contains(folder)));
        let complaint = |job: &Job| {
            anyhow!(
                "an earlier {} could be neither finished nor taken back; {} says why",
                job.task.title(),
                self.paths.log().display()
            )
        };
        left.map_or(Ok(()), |job| Err(complaint(job)))
    }

    /// Runs a job on a checkout that has a record, and puts how it went in the session's log.
    pub(super) async fn run_and_report(&self, claim: &Claim, job: Job) -> Result<String> {
        // Its hooks can run what an agent wrote.
        let policy = self.policy(job.agent).await.ok();
        if let Some(confinement) = policy.and_then(|policy| policy.confinement) {
            self.admit(job.agent, &confinement, true)?.await?;
        }
        let listing = self.state.lock().mark_git_work(job.agent, true)?;
        listing.await;
        let result = self.run_job(claim, &job).await.and_then(Ending::into_result);
        self.report(&job, result.as_ref().ok().map(|text| Event::Reviewed { text: text.clone() })).await;
        result
    }

    async fn report(&self, job: &Job, event: Option<Event>) {
        self.state.lock().look_after(job.agent);
        let unlisting = self.state.lock().mark_git_work(job.agent, false);
        if let Ok(unlisting) = unlisting {
            unlisting.await;
        }
        let is_for_person = !matches!(job.task, Task::HandIn { .. }) && self.state.lock().agent(job.agent).is_ok();
        if let Err(error) = self.state.lock().record(job.agent, event.filter(|_| is_for_person)) {
            log::note(format_args!("the end of a git job of {} was not stored: {error:#}", job.agent));
        }
        self.discard_job(job).await;
    }

    /// For a job of an earlier server, whose client is gone. So a failure goes in the log too.
    async fn take_up(self: Arc<Self>, claim: Claim, job: Job) {
        let ending = self.conclude(&job).await.map(|outcome| outcome.map_or(Ending::Lost, Ending::Reported));
        let result = ending.and_then(Ending::into_result);
        if matches!(job.task, Task::Remove { .. }) {
            self.discard_job(&job).await;
            drop(claim);
            let root = self.state.lock().agent(job.agent).map(|agent| agent.root);
            if let Ok(root) = root
                && let Err(error) = self.remove(root, false).await
            {
                log::note(format_args!("{root} was not removed: {error:#}"));
            }
            return;
        }
        let failed = |error| Event::Notice { text: format!("{}: {error:#}", job.task.title()) };
        self.report(&job, Some(result.map_or_else(failed, |text| Event::Reviewed { text }))).await;
    }
}
