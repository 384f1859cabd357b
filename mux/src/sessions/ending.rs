//! Stopping sessions and removing them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_agent::hooks::EndReason;
use ws_log::SessionId;
use ws_pty::relay::Door;

use super::{Sessions, prompt_history};
use crate::changes::UnfinishedRemoval;
use crate::core::{is_full_error, remove_trees};
use crate::logged::Logged;
use crate::store::{Write, room};
use ws_api::session::KeptWorktree;

#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Refuse where the session's snapshots hold the only copy of something.
    UnlessWorkIsLost,
    Forced,
}

impl Sessions {
    /// Ends the turns and terminals of an agent and its sub-agents, and waits until they are gone.
    pub async fn stop(&self, agent: SessionId) -> Result<()> {
        self.core.make_room_if_full();
        let terminals = self.agents.stop(agent)?;
        let is_meant = |other| self.core.descends_from(other, agent);
        self.outside.await_departures(is_meant).await;
        self.mcp.release(agent).await;
        self.terminals.await_closed(&terminals).await?;
        self.core.wait_until(|| !self.checkouts.has_claim(is_meant)).await;
        self.end_for_hooks(agent, EndReason::Other).await;
        self.sandboxes.end(|session| session == agent).await;
        Ok(())
    }

    /// Ends every turn and terminal, for a server that stops. A store that cannot be written must not keep it from that.
    pub async fn stop_all(&self) -> Result<()> {
        self.core.begin_stopping();
        self.core.make_room_if_full();
        let mut terminals = Vec::new();
        for session in self.core.active_sessions() {
            let killed = self.agents.stop(session).or_warn(format_args!("the end of {session} was not stored"));
            terminals.extend(killed.unwrap_or_default());
        }
        self.outside.end_all_processes();
        self.checkouts.cancel_claims(&self.checkouts.claimants());
        self.outside.await_departures(|_| true).await;
        self.terminals.await_closed(&terminals).await?;
        self.core.wait_until(|| !self.checkouts.has_claim(|_| true)).await;
        self.sandboxes.end(|_| true).await;
        Ok(())
    }

    /// Stops a session and deletes it. Gives the worktrees that are kept.
    pub async fn remove(&self, session: SessionId, removal: Removal) -> Result<Vec<KeptWorktree>> {
        let root = self.core.root_of(session)?;
        ensure!(session == root, "{session} is a sub-agent of {root}, and goes when that session does");
        self.make_room_to_stop(session).await?;
        self.stop(session).await?;
        self.delete(session, removal).await
    }

    /// Goes on with a removal that a restart cut short.
    pub async fn finish_removal(self: Arc<Self>, unfinished: UnfinishedRemoval) {
        unfinished.settled.await;
        if let Ok(session) = self.core.root_of(unfinished.agent) {
            // The reason for a refusal names the person's files.
            if self.delete(session, Removal::UnlessWorkIsLost).await.is_err() {
                tracing::warn!("{session} was not removed; `ws rm {session}` says why");
            }
        }
    }

    /// Deletes a session whose turns and terminals have ended.
    pub(super) async fn delete(&self, session: SessionId, removal: Removal) -> Result<Vec<KeptWorktree>> {
        if removal == Removal::UnlessWorkIsLost {
            self.changes.ensure_nothing_is_lost(session).await?;
        }
        let kept = self.changes.remove_worktrees(session).await?;
        self.changes.forget_snapshots(session).await?;
        self.sandboxes.end(|other| other == session).await;
        let forgotten = prompt_history::forget(&self.core, session).await;
        forgotten.or_warn(format_args!("the messages of {session} are still in the composer's history"));

        let agents = self.core.session(session)?.agents.clone();
        let mut files = self.bulky_folders(session)?;
        self.delete_rows(session, &files).await?;
        tracing::info!("{session} was removed");
        self.core.environments.forget(session);
        files.push(self.core.paths.seat(Some(session)));
        files.push(crate::mcp::editors_file(&self.core, session));
        for agent in agents {
            Door::remove(&self.core.paths.door(agent));
            files.push(self.core.paths.outside(agent));
        }
        let removed = remove_trees(files).await;
        self.core.give_room_back().await;
        removed.map_err(|error| anyhow::anyhow!("{session} is removed, but {error:#}"))?;
        Ok(kept)
    }

    /// Its temp folder, and its terminals' output.
    fn bulky_folders(&self, session: SessionId) -> Result<Vec<PathBuf>> {
        let terminals = self.core.store().terminals(session, u32::MAX)?;
        let mut folders = vec![self.core.paths.scratch(session)];
        folders.extend(terminals.iter().map(|row| self.core.paths.terminal(row.id).folder().to_owned()));
        Ok(folders)
    }

    async fn delete_rows(&self, session: SessionId, bulky_folders: &[PathBuf]) -> Result<()> {
        match self.delete_rows_given_room(session).await {
            Err(error) if is_full_error(&error) => {}
            result => return result,
        }
        // Deleting rows takes room too, so the files go first, and then the log a little at a time.
        remove_trees(bulky_folders.to_vec()).await.or_debug("some files stay for now");
        self.core.make_room();
        let advice = "its terminals' output is deleted, but its log is not; free a few MiB, and try again";
        self.core.delete_log(session).await.context(advice)?;
        self.core.commit(vec![Write::Remove(session)])
    }

    async fn delete_rows_given_room(&self, session: SessionId) -> Result<()> {
        let is_long = self.core.store().has_more_events_than(session, room::EVENTS_PER_STEP)?;
        if is_long {
            self.core.delete_log(session).await?;
        }
        self.core.commit(vec![Write::Remove(session)])
    }

    /// Ending a session's turns and terminals has to be stored, and on a full disk the reserve may be gone already.
    async fn make_room_to_stop(&self, session: SessionId) -> Result<()> {
        self.core.make_room_if_full();
        if !self.core.is_disk_full() {
            return Ok(());
        }
        // The removal deletes the same files later, and reports what stays.
        remove_trees(vec![self.core.paths.scratch(session)]).await.or_debug("some files stay for now");
        let terminals = self.core.store().terminals(session, u32::MAX)?;
        for row in terminals {
            self.core.paths.terminal(row.id).discard_history().or_debug("a terminal's history stays for now");
        }
        Ok(())
    }
}
