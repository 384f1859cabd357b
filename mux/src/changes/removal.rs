//! What removing a session does to its worktrees and its snapshots. Neither takes anyone's only copy of anything.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::delivery::PullRequestState;
use ws_log::ledger::WorktreeState;
use ws_log::place::Place;

use super::jobs::{JobEnding, MAX_TRIES};
use super::{Changes, format_1};
use crate::core::remove_trees;
use crate::logged::Logged;
use crate::refusals::WouldLoseWork;
use crate::repo::jobs::{JobKind, unsaved_work};
use crate::repo::private_git::LastUser;
use ws_api::session::KeptWorktree;

/// A checkout that a session works in, with the agent whose log has its snapshots.
struct UsedCheckout {
    owner: SessionId,
    folder: PathBuf,
}

fn is_shortage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.downcast_ref().is_some_and(ws_sys::shortage::is_shortage))
}

impl Changes {
    /// Refuses if the session's snapshots hold something that nothing else could keep.
    pub async fn ensure_nothing_is_lost(&self, session: SessionId) -> Result<()> {
        for UsedCheckout { owner, .. } in self.checkouts_of(session)? {
            let bin = self.checkouts.bin();
            let agents = self.core.session(session)?.agents.clone();
            let asking = self.checkouts.with_recorder(owner, move |recorder| {
                let Some(record) = recorder.existing_record()? else { return Ok(None) };
                record.catch_up()?;
                record.loss_from_forgetting(session, &agents, &bin)
            })?;
            // A full disk or a damaged record must not keep a session from being removed.
            if let Some(Some(reason)) = asking.await.or_warn(format_args!("the snapshots of {session} cannot be read"))
            {
                bail!(WouldLoseWork(reason));
            }
        }
        Ok(())
    }

    /// Removes the worktrees of a session that hold nothing of their own. Gives the others.
    pub async fn remove_worktrees(&self, session: SessionId) -> Result<Vec<KeptWorktree>> {
        let mut kept = Vec::new();
        for UsedCheckout { owner, folder } in self.checkouts_of(session)? {
            let has_worktree =
                self.core.read(owner, |it| it.place.worktree.is_some() && it.worktree == WorktreeState::Ready)?;
            if !has_worktree || !folder.exists() {
                continue;
            }
            let reason = match self.others_using(&folder, session)?.pop() {
                Some(other) => format!("{other} uses it"),
                None => match self.remove_worktree(owner, &folder).await {
                    Ok(reason) => reason,
                    // Trying again will work, and afterwards nothing would know of the worktree.
                    Err(error) if self.core.is_stopping() || is_shortage(&error) => return Err(error),
                    Err(error) => format!("git could not look at it: {error:#}"),
                },
            };
            if !reason.is_empty() {
                kept.push(KeptWorktree { path: folder, reason });
            }
        }
        Ok(kept)
    }

    /// Deletes the session's snapshots. What cannot be deleted is only logged.
    pub async fn forget_snapshots(&self, session: SessionId) -> Result<()> {
        let mut forgetting = Vec::new();
        let mut format_1_folders = Vec::new();
        for UsedCheckout { owner, folder } in self.checkouts_of(session)? {
            let bin = self.checkouts.bin();
            let agents = self.core.session(session)?.agents.clone();
            let others = self.others_using(&folder, session)?;
            if others.is_empty() {
                self.checkouts.forget_guard(owner, &folder)?;
            }
            forgetting.push(self.checkouts.with_recorder(owner, move |recorder| {
                if let Some(record) = recorder.take_record()? {
                    record.forget(session, &agents, &bin)?;
                }
                recorder.sync_git(LastUser::Agent).map(drop)
            })?);
            if others.is_empty() && self.core.place(owner)?.worktree.is_some() {
                self.checkouts.close_queue(&folder);
            }
            let old_snapshots = self.core.paths.format_1_snapshots(&folder);
            if old_snapshots.exists() && !self.may_need_format_1(&others).await {
                format_1_folders.push(old_snapshots);
            }
        }
        let mut results = futures_util::future::join_all(forgetting).await;
        results.push(remove_trees(format_1_folders).await);
        for result in results {
            result.or_warn(format_args!("the snapshots of {session} were not deleted"));
        }
        Ok(())
    }

    async fn may_need_format_1(&self, sessions: &[SessionId]) -> bool {
        for session in sessions {
            if format_1::has_snapshots(&self.core, *session).await.unwrap_or(true) {
                return true;
            }
        }
        false
    }

    /// Sub-agents' come first, while the worktrees that they came from are still there.
    fn checkouts_of(&self, session: SessionId) -> Result<Vec<UsedCheckout>> {
        let mut checkouts: Vec<UsedCheckout> = Vec::new();
        for &owner in &self.core.session(session)?.agents {
            if let Some(folder) = self.core.checkout_of(owner)
                && checkouts.iter().all(|known| known.folder != folder)
            {
                checkouts.push(UsedCheckout { owner, folder });
            }
        }
        checkouts.reverse();
        Ok(checkouts)
    }

    /// A branch of a session works in the same folder, and a worktree needs the one that it came from.
    fn others_using(&self, folder: &Path, session: SessionId) -> Result<Vec<SessionId>> {
        let mut users = self.core.all_sessions_using(folder)?;
        users.retain(|user| *user != session);
        Ok(users)
    }

    /// Gives why it was kept, or nothing.
    async fn remove_worktree(&self, owner: SessionId, folder: &Path) -> Result<String> {
        let place = self.core.place(owner)?;
        let worktree = place.worktree.clone().context("it has no worktree")?;
        // This keeps the server from leaving. The folder is claimed only later, since that keeps its guard watching.
        let _removing = self.checkouts.claim(owner, Vec::new());
        let checkout = self.checkout_at(owner, &Place { cwd: folder.into(), ..place.clone() }, None).await?;
        // Without it, submodules' commits count as being nowhere else.
        let origin = self.checkout_at(owner, &place.origin(), None).await.or_debug("a worktree's origin is gone");
        let pull_request = self.core.read(owner, |ledger| ledger.delivery.pull_request.clone())?;
        let merged = pull_request.filter(|pull| pull.state == PullRequestState::Merged).map(|pull| pull.head);
        if let Some(command) = self.teardown_command(owner) {
            let (checkout, worktree, origin, merged) =
                (checkout.clone(), worktree.clone(), origin.clone(), merged.clone());
            let looking = blocking(move || {
                checkout.sync()?;
                unsaved_work(&checkout, &worktree, origin.as_ref(), merged.as_deref())
            });
            // A worktree that is going to be kept has to go on working.
            if looking.await?.is_empty()
                && let Err(error) = self.tear_down(owner, &command).await
            {
                return Ok(format!("its teardown {error:#}"));
            }
        }
        let claim = self.checkouts.claim(owner, vec![folder.into()]);
        let task = JobKind::Remove { worktree, origin: origin.map(Box::new), merged };
        for _ in 0..MAX_TRIES {
            let job = self.new_job(owner, checkout.clone(), task.clone());
            let ending = self.run_job(&claim, &job).await;
            self.discard_job(&job).await;
            match ending? {
                JobEnding::Lost => {}
                ending => return ending.into_result(),
            }
        }
        JobEnding::Lost.into_result()
    }
}
