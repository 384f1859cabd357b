//! What sessions do to people's files and repositories: recording it, reviewing it and undoing it.

mod checkouts;
mod format_1;
mod guarding;
mod jobs;
mod recorder;
mod removal;
mod review;
mod rollback;
mod worktrees;
mod writers;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use ws_agent::event::Event;
use ws_agent::{EventId, SessionId};

pub use self::guarding::Admission;
pub use self::rollback::Undo;
use super::state::State;
use super::{Server, log};
use crate::config::Config;
use crate::repo::bin::Bin;
use crate::repo::jobs::Job;

/// The server's part of all this. A restart may forget it.
#[derive(Default)]
pub struct Changes {
    /// One for each checkout, so that no project waits for another.
    recorders: HashMap<PathBuf, recorder::Queue>,
    /// The prompt for which an agent's checkout last got a snapshot, or failed to.
    snapshotted: HashMap<SessionId, EventId>,
    /// The outside agents that the record lists as writers, with whether each has a call running.
    outside_writers: HashMap<SessionId, bool>,
    git_work: BTreeMap<u64, jobs::GitWork>,
    last_git_work: u64,
    /// Jobs that have ended, and could be neither finished nor taken back.
    unsettled: Vec<Job>,
    /// The checkouts in which a confined agent could be writing.
    watched: HashMap<PathBuf, guarding::Watched>,
}

impl Changes {
    pub fn is_busy(&self) -> bool {
        !self.git_work.is_empty() || self.recorders.values().any(recorder::Queue::is_busy)
    }
}

impl State {
    /// Acts on an event that has been stored and folded.
    pub fn follow_changes(&mut self, agent: SessionId, event: &Event) {
        if matches!(event, Event::WorktreeAsked) {
            self.start_checkout(agent, None);
        }
        if matches!(event, Event::TurnEnded { .. }) {
            self.look_after(agent);
        }
        writers::log_failure(agent, self.follow_writer(agent, event));
    }

    /// Takes up what a restart cut short. Call this before any turn goes on.
    pub fn recover_changes(&mut self) {
        format_1::move_out_of_the_caches(&self.paths);
        self.recover_guards();
        self.recover_jobs();
        self.recover_writers();
        self.recover_rollbacks();
        let bin = self.server().bin();
        tokio::spawn(async move {
            if let Err(error) = ws_agent::tools::blocking(move || bin.expire()).await {
                log::note(format_args!("the bin was not tidied: {error:#}"));
            }
        });
    }

    /// The agent whose log has the snapshots of the checkout that `agent` works in: the first of its session to work there.
    fn checkout_owner(&self, agent: SessionId) -> Result<SessionId> {
        let project = self.ledger(agent)?.place.project.clone();
        let members = &self.session(self.agent(agent)?.root)?.agents;
        let works_there = |id: &&SessionId| self.ledger(**id).is_ok_and(|ledger| ledger.place.project == project);
        Ok(members.iter().find(works_there).copied().unwrap_or(agent))
    }

    fn members_of_session(&self, agent: SessionId) -> Result<Vec<SessionId>> {
        Ok(self.session(self.agent(agent)?.root)?.agents.clone())
    }
}

impl Server {
    pub(in crate::server) fn bin(&self) -> Bin {
        self.paths.bin(&Config::load(&self.paths).unwrap_or_default())
    }
}
