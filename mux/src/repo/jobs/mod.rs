//! Git work that takes time and runs hooks. Each job is a process in a terminal, so a person can watch it, answer it and
//! end it, and a restart of the server does not touch it.
//!
//! A job's folder holds what to do, how far it got and how it ended. If it is killed, that is enough to take it back.

mod apply;
mod backup;
mod commit;
mod discard;
mod merge;
mod push;
mod signing;
mod unsaved;
pub mod worktree;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::warn;
use ws_log::SessionId;
use ws_log::place::Worktree;
use ws_sys::files::{no_follow, private_folder, remove_tree};

pub use self::apply::{Apply, Way};
use self::backup::Backup;
use self::discard::WhenBinIsFull;
pub use self::discard::{MISFITS, preview_of_discard};
pub use self::push::Push;
use self::signing::Signing;
pub use self::unsaved::unsaved_work;
use super::bin::Bin;
use super::checkout::Checkout;
use super::disk::{load_json, lock, save_json};
pub use super::selection::{PartialFile, Selection};

/// The first argument that makes `ws` run a job.
pub const ARGUMENT: &str = "__git";

const JOB: &str = "job.json";
const PROGRESS: &str = "progress.json";
const OUTCOME: &str = "outcome.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub folder: PathBuf,
    /// The job is about this agent's work.
    pub agent: SessionId,
    pub task: JobKind,
    pub checkout: Checkout,
    pub bin: Bin,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// Writes the files of a new worktree.
    CheckOut,
    /// The same for somebody else's code, whose hooks do not run.
    CheckOutForeign,
    Push(Box<Push>),
    Apply(Apply),
    /// Commits the selection. `note` goes after the report.
    Commit {
        message: String,
        selection: Selection,
        note: String,
    },
    /// Commits a sub-agent's work for its parent. Nobody is there to sign it.
    HandIn {
        message: String,
    },
    Merge {
        message: String,
        worktree: Worktree,
        origin: Box<Checkout>,
    },
    /// Discards all that differs from `base`. With `force`, that includes what does not fit in the bin.
    Discard {
        base: String,
        force: bool,
    },
    /// Removes the worktree, unless it holds anything of its own.
    Remove {
        worktree: Worktree,
        origin: Option<Box<Checkout>>,
        /// A forge has merged this commit.
        #[serde(default)]
        merged: Option<String>,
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
    /// Git is rewriting the job's own checkout.
    Rewriting(Backup),
    /// Git is moving the checkout that the worktree came from to `goal`. The person gets `report` if it arrives.
    Advancing {
        #[serde(rename = "guard")]
        backup: Backup,
        goal: String,
        report: String,
    },
    Removing,
}

impl JobKind {
    /// The job's terminal gets this name.
    pub fn title(&self) -> &'static str {
        match self {
            Self::CheckOut | Self::CheckOutForeign => "git checkout",
            Self::Push(_) => "git push",
            Self::Apply(_) => "git apply",
            Self::Commit { .. } | Self::HandIn { .. } => "git commit",
            Self::Merge { .. } => "git merge",
            Self::Discard { .. } => "git reset",
            Self::Remove { .. } => "git worktree remove",
        }
    }
}

/// Runs the job in `folder`. This is all that the job's process does.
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
            JobKind::CheckOut => self.write_files().and_then(|()| self.run_checkout_hook()),
            JobKind::CheckOutForeign => self.write_files().map(|()| String::new()),
            JobKind::Push(push) => self.push(push),
            JobKind::Apply(apply) => self.apply(apply),
            JobKind::Commit { message, selection, note } => self.commit_as_asked(message, selection, note),
            JobKind::HandIn { message } => self.hand_in(message),
            JobKind::Merge { message, worktree, origin } => self.merge(message, worktree, origin),
            JobKind::Discard { base, force } => {
                let when_full = if *force { WhenBinIsFull::GoOn } else { WhenBinIsFull::Refuse };
                self.discard(base, when_full)
            }
            JobKind::Remove { worktree, origin, merged } => {
                self.remove_worktree(worktree, origin.as_deref(), merged.as_deref())
            }
        };
        match done {
            Err(error) => match self.settle().with_context(|| format!("{error:#}"))? {
                Some(report) => Ok(format!("{report} But then: {error:#}")),
                None => Err(error),
            },
            Ok(report) => {
                self.save_progress(&Progress::Nothing)?;
                Ok(report)
            }
        }
    }

    /// Call this once its terminal has ended. `None` means that it was cut short, and has been taken back.
    pub fn conclude(&self) -> Result<Option<Outcome>> {
        let _held = lock(&self.folder)?;
        let Some(outcome) = load_json(&self.folder.join(OUTCOME))? else {
            self.remove_stale_locks()?;
            return Ok(self.settle()?.map(Ok));
        };
        // The error quotes git, so it stays out of the log. The job's own outcome has already told the person.
        if self.settle().is_err() {
            warn!(agent = %self.agent, "a git job can be neither finished nor taken back");
        }
        Ok(Some(outcome))
    }

    /// A job that could be neither finished nor taken back stays, to be tried again. Tells whether it is gone.
    pub fn discard_unless_unsettled(&self) -> Result<bool> {
        let is_settled = matches!(self.progress()?, Progress::Nothing);
        if is_settled {
            remove_tree(&self.folder)?;
        }
        Ok(is_settled)
    }

    /// The checkouts that it changes.
    pub fn folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.checkout.folder().to_owned()];
        if let Some(origin) = self.origin() {
            folders.push(origin.folder().to_owned());
        }
        folders
    }

    fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().display().to_string()
    }

    fn save_progress(&self, progress: &Progress) -> Result<()> {
        save_json(&self.folder.join(PROGRESS), progress)
    }

    fn progress(&self) -> Result<Progress> {
        Ok(load_json(&self.folder.join(PROGRESS))?.unwrap_or(Progress::Nothing))
    }

    fn origin(&self) -> Option<&Checkout> {
        match &self.task {
            JobKind::Merge { origin, .. } => Some(origin),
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
        let mut locks = Vec::new();
        for name in ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"] {
            locks.push(checkout.repository.own.join(name));
        }
        if let Some(branch) = checkout.inert.branch()? {
            let git_folder = match &checkout.private {
                Some(private) => private.stand_in(),
                None => checkout.repository.common.clone(),
            };
            locks.push(git_folder.join(format!("refs/heads/{branch}.lock")));
        }
        for lock in locks {
            let written = lock.symlink_metadata().and_then(|metadata| metadata.modified());
            if written.is_ok_and(|written| written >= began) {
                no_follow::remove(&lock)?;
            }
        }
        Ok(())
    }

    /// Finishes the step that was under way if it is past its point of no return, and otherwise takes it back. Returns the
    /// report if that finishes the whole job.
    fn settle(&self) -> Result<Option<String>> {
        let report = match (self.progress()?, &self.task) {
            (Progress::Nothing, _) => return Ok(None),
            (Progress::Committing { .. } | Progress::Rewriting(_), _) if !self.checkout.folder().exists() => None,
            (Progress::Committing { parent, signs }, task) => {
                let signing = if signs { Signing::Sign } else { Signing::Skip };
                match self.settle_commit(parent.as_deref(), signing)? {
                    // A commit is only the first step of these.
                    Some(commit) if !matches!(task, JobKind::Merge { .. } | JobKind::Push(_)) => {
                        Some(format!("Committed {commit:.12}."))
                    }
                    _ => None,
                }
            }
            (Progress::Rewriting(backup), _) => {
                backup.take_back(&self.checkout, &self.bin)?;
                None
            }
            (Progress::Advancing { backup, goal, report }, JobKind::Merge { origin, .. }) => {
                origin.sync()?;
                let has_arrived = origin.inert.is_ancestor(&goal, "HEAD")?;
                if !has_arrived && origin.head()? == backup.head {
                    backup.take_back(origin, &self.bin)?;
                }
                backup.release()?;
                if has_arrived { Some(report) } else { None }
            }
            (Progress::Removing, JobKind::Remove { worktree, .. }) => Some(self.delete_worktree(worktree)?),
            _ => None,
        };
        self.save_progress(&Progress::Nothing)?;
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_progress_of_a_job_from_before_an_upgrade_is_read() {
        let backup = serde_json::json!({"head": "aa", "folder": "/kept", "paths": [], "owns_index": false});
        let stored = serde_json::json!({"advancing": {"guard": backup, "goal": "bb", "report": "Merged."}});
        let progress = serde_json::from_value(stored).unwrap();
        assert!(matches!(progress, Progress::Advancing { backup, .. } if backup.head == "aa"));
    }
}
