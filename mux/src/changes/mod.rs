//! What a person does with a session's changes: worktrees, review, commit, merge, rollback, and what removal does to them.
//!
//! Whatever can run a hook is a job, which runs in a terminal and outlives a restart.

mod format_1;
mod git;
mod jobs;
mod measuring;
mod parts;
mod publishing;
mod removal;
mod review;
mod rollback;
mod scripts;
mod seat_worktree;
mod set_up;
mod starting_point;
mod worktrees;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::event::{AgentKind, Event};

pub use self::jobs::UnfinishedRemoval;
pub use self::measuring::overlaps_of;
pub use self::parts::PartDecision;
pub use self::publishing::{Forge, Merging, Pusher};
pub use self::review::{Decision, Whose};
pub use self::rollback::Undo;
pub use self::starting_point::Wish;
use crate::access::Access;
use crate::checkouts::Checkouts;
use crate::core::{Commit, Core, busy};
use crate::logged::Logged;
use crate::repo::jobs::Job;
use crate::sandboxes::Sandboxes;
use crate::terminals::Terminals;

pub struct Changes {
    core: Arc<Core>,
    terminals: Arc<Terminals>,
    checkouts: Arc<Checkouts>,
    sandboxes: Arc<Sandboxes>,
    /// Jobs that have ended, and could be neither finished nor taken back.
    unsettled: Mutex<Vec<Job>>,
    access: Arc<Access>,
    setting_up: Mutex<HashSet<SessionId>>,
    measuring: Mutex<HashMap<SessionId, measuring::Measure>>,
    /// The commit of each worktree that a person was last shown.
    reviewed: Mutex<HashMap<SessionId, String>>,
}

/// Whose agents must not be at work in a checkout.
#[derive(Clone, Copy, PartialEq)]
enum Writers {
    OfThisSession,
    OfAnySession,
}

impl Changes {
    pub fn new(
        core: Arc<Core>,
        terminals: Arc<Terminals>,
        checkouts: Arc<Checkouts>,
        sandboxes: Arc<Sandboxes>,
        access: Arc<Access>,
    ) -> Arc<Self> {
        Arc::new(Self {
            core,
            terminals,
            checkouts,
            sandboxes,
            access,
            unsettled: Mutex::default(),
            setting_up: Mutex::default(),
            measuring: Mutex::default(),
            reviewed: Mutex::default(),
        })
    }

    /// Takes up what a restart cut short. Call this before any turn goes on. The caller finishes the removals.
    pub fn recover(self: &Arc<Self>) -> Vec<UnfinishedRemoval> {
        format_1::move_out_of_the_caches(&self.core.paths);
        self.checkouts.recover_guards();
        let removals = self.recover_jobs();
        self.checkouts.recover_writers();
        self.recover_rollbacks();
        for agent in self.core.active_agents() {
            self.set_up_if_due(agent.id);
        }
        let bin = self.checkouts.bin();
        tokio::spawn(async move { blocking(move || bin.expire()).await.or_warn("the bin was not tidied") });
        removals
    }

    pub fn on_commit(self: &Arc<Self>, commit: &Commit) {
        for record in &commit.records {
            let agent = record.session;
            match record.event {
                Event::WorktreeAsked => self.start_checkout(agent, None),
                Event::WorktreeMade { .. } | Event::Configured { .. } => self.set_up_if_due(agent),
                Event::TurnEnded { .. } | Event::Reviewed { .. } | Event::RolledBack { .. } => self.measure_soon(agent),
                _ => {}
            }
        }
        for agent in &commit.removed_agents {
            self.reviewed.lock().remove(agent);
        }
    }

    /// Refuses while git or an agent that may write is at work in the checkout of `agent`.
    fn ensure_no_writer_in(&self, agent: SessionId, writers: Writers) -> Result<()> {
        let folder = self.core.place(agent)?.project.context("only a project has changes")?;
        self.ensure_no_agent_at(&folder, agent, writers)?;
        ensure!(
            !self.checkouts.is_claimed(&folder),
            busy(format!("git is still at work in {}; wait for it", folder.display()))
        );
        Ok(())
    }

    fn ensure_no_agent_at(&self, folder: &Path, asker: SessionId, writers: Writers) -> Result<()> {
        let session = self.core.root_of(asker)?;
        for other in self.core.active_agents() {
            let ledger = other.ledger();
            let is_working = match ledger.kind {
                // A workflow itself writes only through its checks.
                AgentKind::Workflow => ledger.calls().running().any(|open| open.terminal.is_some()),
                _ => ledger.turn.is_some() && !ledger.settings.is_read_only(),
            };
            if !is_working || ledger.place.project.as_deref() != Some(folder) {
                continue;
            }
            ensure!(other.root != session, busy("the agent is still working; wait for it, or interrupt it"));
            if writers == Writers::OfAnySession {
                bail!(busy(format!(
                    "{} is still working in {}; wait for it, or interrupt it",
                    other.root,
                    folder.display()
                )));
            }
        }
        Ok(())
    }
}
