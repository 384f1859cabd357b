//! The git work that `ws` has begun in checkouts. No agent starts to write in a folder while it is claimed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ws_log::SessionId;

use super::Checkouts;

#[derive(Default)]
pub(super) struct Claims {
    last_number: u64,
    open: BTreeMap<u64, GitWork>,
}

/// A piece of git work, from its first check to its report.
struct GitWork {
    agent: SessionId,
    folders: Vec<PathBuf>,
    /// Its session was stopped.
    is_cancelled: bool,
}

/// Lists a piece of git work for as long as it is held.
pub struct Claim {
    checkouts: Arc<Checkouts>,
    number: u64,
    pub agent: SessionId,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.checkouts.claims.lock().open.remove(&self.number);
        self.checkouts.look_after(self.agent);
        self.checkouts.core.notify();
    }
}

impl Claim {
    pub fn is_cancelled(&self) -> bool {
        self.checkouts.claims.lock().open.get(&self.number).is_none_or(|work| work.is_cancelled)
    }
}

impl Checkouts {
    pub fn claim(self: &Arc<Self>, agent: SessionId, folders: Vec<PathBuf>) -> Claim {
        let mut claims = self.claims.lock();
        claims.last_number += 1;
        let number = claims.last_number;
        claims.open.insert(number, GitWork { agent, folders, is_cancelled: false });
        Claim { checkouts: self.clone(), number, agent }
    }

    pub fn is_claimed(&self, checkout: &Path) -> bool {
        self.claims.lock().open.values().any(|work| work.folders.iter().any(|folder| folder == checkout))
    }

    /// Whether any agent that is meant has git work.
    pub fn has_claim(&self, is_meant: impl Fn(SessionId) -> bool) -> bool {
        self.claimants().into_iter().any(is_meant)
    }

    pub fn claimants(&self) -> Vec<SessionId> {
        self.claims.lock().open.values().map(|work| work.agent).collect()
    }

    /// Keeps the git work of these agents from starting a terminal from now on.
    pub fn cancel_claims(&self, agents: &[SessionId]) {
        for work in self.claims.lock().open.values_mut().filter(|work| agents.contains(&work.agent)) {
            work.is_cancelled = true;
        }
        self.core.notify();
    }

    /// Waits until no git work is going on in the checkout of `agent`.
    pub async fn await_unclaimed(&self, agent: SessionId) {
        if let Some(checkout) = self.core.checkout_of(agent) {
            self.core.wait_until(|| !self.is_claimed(&checkout)).await;
        }
    }
}
