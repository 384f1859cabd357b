//! What the server keeps for each checkout: its record of changes, its guard, and who is writing or running git there.
//!
//! The work itself is in [`crate::repo`], and runs on a thread for each checkout. A restart may forget all that is here.

mod claims;
mod git;
mod guarding;
mod recorder;
mod shift;
mod writers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use ws_log::event::Event;
use ws_log::{EventId, SessionId};

pub use self::claims::Claim;
pub use self::git::{inert_git, private_git};
pub use self::guarding::{Admission, GuardedFiles, Remount};
pub use self::recorder::Recorder;
use crate::access::Access;
use crate::core::{Commit, Core};
use crate::logged::Logged;
use crate::repo::bin::Bin;

const MAX_UNREAD_REMOUNTS: usize = 256;

pub struct Checkouts {
    core: Arc<Core>,
    access: Arc<Access>,
    /// Each checkout has its own, so that no project waits for another.
    queues: Mutex<HashMap<PathBuf, recorder::Queue>>,
    /// The prompt for which an agent's checkout last got a snapshot, or failed to.
    snapshotted: Mutex<HashMap<SessionId, EventId>>,
    /// The outside agents that the record lists as writers.
    outside_writers: Mutex<HashMap<SessionId, writers::Certainty>>,
    claims: Mutex<claims::Claims>,
    /// The checkouts in which a confined agent could be writing.
    watched: Mutex<HashMap<PathBuf, guarding::Watched>>,
    remounts: broadcast::Sender<Remount>,
}

impl Checkouts {
    pub fn new(core: Arc<Core>, access: Arc<Access>) -> Arc<Self> {
        Arc::new(Self {
            core,
            access,
            queues: Mutex::default(),
            snapshotted: Mutex::default(),
            outside_writers: Mutex::default(),
            claims: Mutex::default(),
            watched: Mutex::default(),
            remounts: broadcast::Sender::new(MAX_UNREAD_REMOUNTS),
        })
    }

    pub fn on_commit(self: &Arc<Self>, commit: &Commit) {
        for record in &commit.records {
            let agent = record.session;
            if matches!(record.event, Event::TurnEnded { .. }) {
                self.look_after(agent);
            }
            self.follow_writer(agent, &record.event).or_warn(writers::unrecorded(agent));
        }
        for row in commit.terminals.iter().filter(|row| row.ended_at.is_some()) {
            let Some(agent) = row.agent else { continue };
            if row.closed {
                self.look_after(agent);
            }
            self.follow_end_of_command(agent).or_warn(writers::unrecorded(agent));
        }
        for agent in &commit.removed_agents {
            self.snapshotted.lock().remove(agent);
            self.outside_writers.lock().remove(agent);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.has_claim(|_| true) || self.queues.lock().values().any(recorder::Queue::is_busy)
    }

    /// Files have to be kept whatever is wrong with the config, so the usual limit stands in for one that is unknown.
    pub fn bin(&self) -> Bin {
        self.core.configs.get(None).unwrap_or_default().bin(&self.core.paths)
    }

    /// The agent whose log has the snapshots of the checkout that `agent` works in.
    pub fn snapshot_owner(&self, agent: SessionId) -> Result<SessionId> {
        Ok(self.core.first_agent_in(self.core.root_of(agent)?, self.core.checkout_of(agent).as_deref()))
    }
}
