//! Git work that takes time and runs hooks. Each job is a process in a terminal, so a person can watch it, answer it and
//! end it, and a restart of the server does not touch it.
//!
//! A job's folder holds what to do, how far it got and how it ended. If it is killed, that is enough to take it back.

mod commit;
mod discard;
mod guard;
mod merge;
mod signing;
pub mod worktree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use ws_agent::SessionId;
use ws_agent::place::Worktree;
use ws_pty::doorbell::private_folder;

pub use self::commit::{PartialFile, Selection};
pub use self::discard::{MISFITS, preview_of_discard};
use self::guard::Guard;
use super::bin::Bin;
use super::checkout::Checkout;
use super::{load_json, lock, save_json};

/// The first argument that makes `ws` run a job.
pub const ARGUMENT: &str = "__git";

const JOB: &str = "job.json";
const PROGRESS: &str = "progress.json";
const OUTCOME: &str = "outcome.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub folder: PathBuf,
    /// Whose work it is about.
    pub agent: SessionId,
    pub task: Task,
    pub checkout: Checkout,
    pub bin: Bin,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Writes the files of a new worktree.
    CheckOut,
    /// `note` goes after the report.
    Commit {
        message: String,
        selection: Selection,
        note: String,
    },
    /// A sub-agent's work, for its parent. Nobody is there to sign it.
    HandIn {
        message: String,
    },
    Merge {
        message: String,
        worktree: Worktree,
        origin: Box<Checkout>,
    },
    /// All that differs from `base`. With `force`, also what does not fit in the bin.
    Discard {
        base: String,
        force: bool,
    },
    /// The worktree, unless it holds anything of its own.
    Remove {
        worktree: Worktree,
        origin: Option<Box<Checkout>>,
    },
}

/// What to tell the person.
pub type Outcome = Result<String, String>;

/// What has to be taken back or finished if the job is killed now.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Nothing,
    Committing {
        parent: Option<String>,
        signs: bool,
    },
    /// In the job's own checkout.
    Rewriting(Guard),
    /// In the checkout that the worktree came from. `report` is for if it gets there.
    Advancing {
        guard: Guard,
        goal: String,
        report: String,
    },
    Removing,
}

impl Task {
    /// For the terminal's name.
    pub fn title(&self) -> &'static str {
        match self {
            Self::CheckOut => "git checkout",
            Self::Commit { .. } | Self::HandIn { .. } => "git commit",
            Self::Merge { .. } => "git merge",
            Self::Discard { .. } => "git reset",
            Self::Remove { .. } => "git worktree remove",
        }
    }
}

/// The job's process.
pub fn run(folder: &Path) -> Result<ExitCode> {
    let _held = lock(folder)?;
    let job = Job::load(folder)?.context("the job is gone")?;
    let outcome: Outcome = job.perform().map_err(|error| format!("{error:#}"));
    save_json(&folder.join(OUTCOME), &outcome)?;
    let (Ok(text) | Err(text)) = &outcome;
    writeln!(std::io::stdout(), "{text}")?;
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Job {
    pub fn save(&self) -> Result<()> {
        private_folder(&self.folder)?;
        save_json(&self.folder.join(JOB), self)
    }

    pub fn load(folder: &Path) -> Result<Option<Self>> {
        load_json(&folder.join(JOB))
    }

    fn perform(&self) -> Result<String> {
        let done = match &self.task {
            Task::CheckOut => self.check_out(),
            Task::Commit { message, selection, note } => self.commit_as_asked(message, selection, note),
            Task::HandIn { message } => self.commit(message, &Selection::Everything, false).map(|_| String::new()),
            Task::Merge { message, worktree, origin } => self.merge(message, worktree, origin),
            Task::Discard { base, force } => self.discard(base, *force),
            Task::Remove { worktree, origin } => self.remove_worktree(worktree, origin.as_deref()),
        };
        match done {
            Err(error) => match self.settle().with_context(|| format!("{error:#}"))? {
                Some(report) => Ok(format!("{report} But then: {error:#}")),
                None => Err(error),
            },
            Ok(report) => self.note(&Progress::Nothing).map(|()| report),
        }
    }

    /// Call this once its terminal has ended. `None` means that it was cut short, and has been taken back.
    pub fn conclude(&self) -> Result<Option<Outcome>> {
        let _held = lock(&self.folder)?;
        let outcome = load_json(&self.folder.join(OUTCOME))?;
        if outcome.is_none() {
            self.remove_stale_locks()?;
        }
        let settled = self.settle();
        outcome.map_or_else(|| Ok(settled?.map(Ok)), |outcome| Ok(Some(outcome)))
    }

    /// A job that could be neither finished nor taken back stays, to be tried again. Tells whether it is gone.
    pub fn discard_unless_unsettled(&self) -> Result<bool> {
        let is_settled = matches!(self.progress()?, Progress::Nothing);
        if is_settled {
            ws_pty::remove_tree(&self.folder)?;
        }
        Ok(is_settled)
    }

    /// The checkouts that it changes.
    pub fn folders(&self) -> Vec<PathBuf> {
        [Some(&self.checkout), self.origin()].into_iter().flatten().map(|checkout| checkout.folder().into()).collect()
    }

    fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().display().to_string()
    }

    fn note(&self, progress: &Progress) -> Result<()> {
        save_json(&self.folder.join(PROGRESS), progress)
    }

    fn progress(&self) -> Result<Progress> {
        Ok(load_json(&self.folder.join(PROGRESS))?.unwrap_or(Progress::Nothing))
    }

    fn origin(&self) -> Option<&Checkout> {
        match &self.task {
            Task::Merge { origin, .. } => Some(origin),
            _ => None,
        }
    }

    /// A git that is killed leaves its locks, and nobody else could have taken them while it held them.
    fn remove_stale_locks(&self) -> Result<()> {
        let checkout = match self.progress()? {
            Progress::Nothing | Progress::Removing => return Ok(()),
            Progress::Committing { .. } | Progress::Rewriting(_) if !self.checkout.folder().exists() => return Ok(()),
            Progress::Committing { .. } | Progress::Rewriting(_) => &self.checkout,
            Progress::Advancing { .. } => self.origin().context("the job has no origin")?,
        };
        let began = self.folder.join(PROGRESS).metadata()?.modified()?;
        let own = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| checkout.repository.own.join(name));
        let refs = checkout.private.as_ref().map_or(checkout.repository.common.clone(), |private| private.stand_in());
        let branch = checkout.inert.branch()?.map(|branch| refs.join(format!("refs/heads/{branch}.lock")));
        for lock in own.into_iter().chain(branch) {
            if lock.symlink_metadata().and_then(|it| it.modified()).is_ok_and(|written| written >= began) {
                ws_agent::files::remove(&lock)?;
            }
        }
        Ok(())
    }

    /// Finishes the step that was under way if it is past its point of no return, and otherwise takes it back. Gives the
    /// report if that finishes the whole job.
    fn settle(&self) -> Result<Option<String>> {
        let report = match (self.progress()?, &self.task) {
            (Progress::Nothing, _) => return Ok(None),
            (Progress::Committing { .. } | Progress::Rewriting(_), _) if !self.checkout.folder().exists() => None,
            (Progress::Committing { parent, signs }, task) => {
                let commit = self.settle_commit(parent.as_deref(), signs)?;
                commit.filter(|_| !matches!(task, Task::Merge { .. })).map(|commit| format!("Committed {commit:.12}."))
            }
            (Progress::Rewriting(guard), _) => {
                guard.take_back(&self.checkout, &self.bin)?;
                None
            }
            (Progress::Advancing { guard, goal, report }, Task::Merge { origin, .. }) => {
                origin.sync()?;
                let has_arrived = origin.inert.is_ancestor(&goal, "HEAD")?;
                if !has_arrived && origin.head()? == guard.head {
                    guard.take_back(origin, &self.bin)?;
                }
                guard.release()?;
                has_arrived.then_some(report)
            }
            (Progress::Removing, Task::Remove { worktree, .. }) => Some(self.delete_worktree(worktree)?),
            _ => None,
        };
        self.note(&Progress::Nothing)?;
        Ok(report)
    }
}
