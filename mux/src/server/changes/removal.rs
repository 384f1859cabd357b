//! What removing a session does to its worktrees and its snapshots. Neither takes anyone's only copy of anything.

use std::path::PathBuf;

use anyhow::{Result, bail};
use ws_agent::SessionId;
use ws_agent::ledger::WorktreeState;
use ws_agent::place::Place;
use ws_agent::tools::blocking;

use super::jobs::{Ending, MAX_TRIES};
use super::recorder::Recorder;
use crate::protocol::{KeptWorktree, WouldLoseWork};
use crate::repo::jobs::Task;
use crate::repo::private_git::LastUser;
use crate::server::state::State;
use crate::server::{Server, log};

fn is_passing(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.downcast_ref().is_some_and(ws_pty::shortage::is_shortage)
}

impl State {
    /// One agent for each checkout that the session works in. Sub-agents' come first, while the worktrees that they came
    /// from are still there.
    fn checkouts_of(&self, session: SessionId) -> Result<Vec<(SessionId, PathBuf)>> {
        let mut checkouts = Vec::new();
        for agent in self.members_of_session(session)?.into_iter().rev() {
            if self.checkout_owner(agent)? == agent {
                checkouts.extend(self.ledger(agent)?.place.project.clone().map(|folder| (agent, folder)));
            }
        }
        Ok(checkouts)
    }

    /// A branch of a session works in the same folder, and a worktree needs the one that it came from.
    fn others_using(&self, folder: &PathBuf, session: SessionId) -> Vec<SessionId> {
        let uses = |place: &Place| {
            place.project.as_ref() == Some(folder) || place.worktree.as_ref().is_some_and(|it| it.origin == *folder)
        };
        let others = self.agents.values().filter(|agent| agent.root != session && uses(&agent.ledger.borrow().place));
        others.map(|agent| agent.root).collect()
    }
}

impl Server {
    /// Refuses if the session's snapshots hold something that nothing else could keep.
    pub(in crate::server) async fn ensure_nothing_is_lost(&self, session: SessionId) -> Result<()> {
        let agents = self.state.lock().members_of_session(session)?;
        let checkouts = self.state.lock().checkouts_of(session)?;
        for (owner, _) in checkouts {
            let bin = self.bin();
            let agents = agents.clone();
            let asking = self.state.lock().with_recorder(owner, move |recorder| {
                let Some(record) = recorder.existing_record()? else { return Ok(None) };
                record.catch_up()?;
                record.loss_from_forgetting(session, &agents, &bin)
            })?;
            // A full disk or a damaged record must not keep a session from being removed.
            if let Ok(Some(reason)) = asking.await {
                bail!(WouldLoseWork(reason));
            }
        }
        Ok(())
    }

    /// Removes the worktrees of a session that hold nothing of their own. Gives the others.
    pub(in crate::server) async fn remove_worktrees(&self, session: SessionId) -> Result<Vec<KeptWorktree>> {
        let mut kept = Vec::new();
        let checkouts = self.state.lock().checkouts_of(session)?;
        for (owner, path) in checkouts {
            let ledger = self.standing(owner)?.1;
            if ledger.place.worktree.is_none() || ledger.worktree != WorktreeState::Ready || !path.exists() {
                continue;
            }
            let user = self.state.lock().others_using(&path, session).pop();
            let reason = match user {
                Some(other) => format!("{other} uses it"),
                None => match self.remove_worktree(owner).await {
                    // Trying again will work, and afterwards nothing would know of the worktree.
                    Err(error) if self.state.lock().is_stopping || error.chain().any(is_passing) => return Err(error),
                    removed => removed.unwrap_or_else(|error| format!("git could not look at it: {error:#}")),
                },
            };
            kept.extend((!reason.is_empty()).then_some(KeptWorktree { path, reason }));
        }
        Ok(kept)
    }

    /// Gives why it was kept, or nothing.
    async fn remove_worktree(&self, owner: SessionId) -> Result<String> {
        let (session, ledger) = self.standing(owner)?;
        let (Some(folder), Some(worktree)) = (ledger.place.project.clone(), ledger.place.worktree.clone()) else {
            bail!("it has no worktree");
        };
        let claim = self.state.lock().claim(owner, vec![folder.clone()]);
        let environment = &ledger.settings.environment;
        let checkout =
            self.checkout(session, &Place { cwd: folder, ..ledger.place.clone() }, environment, None).await?;
        // Without it, submodules' commits count as being nowhere else.
        let origin = self.checkout(session, &ledger.place.origin(), environment, None).await.ok();
        let task = Task::Remove { worktree, origin: origin.map(Box::new) };
        for _ in 0..MAX_TRIES {
            let job = self.new_job(owner, checkout.clone(), task.clone());
            let ending = self.run_job(&claim, &job).await;
            self.discard_job(&job).await;
            match ending? {
                Ending::Lost => {}
                ending => return ending.into_result(),
            }
        }
        Ending::Lost.into_result()
    }

    /// Queues the deletion of the session's snapshots, and gives the end of that. The session itself may go meanwhile.
    pub(in crate::server) fn forget_changes(
        &self,
        state: &mut State,
        session: SessionId,
    ) -> Result<impl Future<Output = ()> + use<>> {
        let agents = state.members_of_session(session)?;
        let mut forgetting = Vec::new();
        let mut doomed = Vec::new();
        for (owner, folder) in state.checkouts_of(session)? {
            let bin = self.bin();
            let members = agents.clone();
            let others = state.others_using(&folder, session);
            if others.is_empty() {
                state.changes.watched.remove(&folder);
                drop(state.with_recorder(owner, Recorder::forget_guard)?);
            }
            forgetting.push(state.with_recorder(owner, move |recorder| {
                recorder.take_record()?.map_or(Ok(()), |record| record.forget(session, &members, &bin))?;
                recorder.sync_git(LastUser::Agent).map(drop)
            })?);
            if others.is_empty() && state.ledger(owner)?.place.worktree.is_some() {
                state.changes.recorders.remove(&folder);
            }
            let format_1 = self.paths.format_1_snapshots(&folder);
            if format_1.exists()
                && others.iter().all(|other| state.format_1_trees(*other).is_ok_and(|it| it.is_empty()))
            {
                doomed.push(format_1);
            }
        }
        state.changes.snapshotted.retain(|agent, _| !agents.contains(agent));
        Ok(async move {
            let mut results = futures_util::future::join_all(forgetting).await;
            results.push(blocking(move || Ok(doomed.iter().try_for_each(|folder| ws_pty::remove_tree(folder))?)).await);
            for error in results.into_iter().filter_map(Result::err) {
                log::note(format_args!("the snapshots of {session} were not deleted: {error:#}"));
            }
        })
    }
}
