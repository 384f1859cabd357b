//! Confining agents: the policy that each works under, its sandbox's holder, and what that holder may let through.

mod commands;
mod entering;
mod explaining;
mod files;
mod holders;
mod kept;
mod network;
mod policy;
mod ports;
mod probe;
mod programs;
mod transfers;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use ws_agent::provider::{Clients, Proxies};
use ws_agent::safety::network::registries::Registries;
use ws_agent::safety::sandbox::ConfinementCache;
use ws_log::SessionId;

pub use self::entering::{Entrance, Entrant};
pub use self::policy::Enclosure;
use crate::access::Access;
use crate::checkouts::Checkouts;
use crate::core::{Commit, Core};
use crate::terminals::{Doors, Terminals};

pub struct Sandboxes {
    core: Arc<Core>,
    terminals: Arc<Terminals>,
    doors: Arc<Doors>,
    access: Arc<Access>,
    checkouts: Arc<Checkouts>,
    /// The sandboxes whose holders run, by name.
    running: Mutex<BTreeMap<String, holders::Sandbox>>,
    /// What each agent's commands were refused since its model last heard of one.
    refusals: Mutex<HashMap<SessionId, Vec<String>>>,
    kept: Mutex<kept::KeptPrograms>,
    probes: probe::Probes,
    is_broken: AtomicBool,
    surveys: ConfinementCache,
    registries: Registries,
}

impl Sandboxes {
    pub fn new(
        core: Arc<Core>,
        terminals: Arc<Terminals>,
        doors: Arc<Doors>,
        access: Arc<Access>,
        checkouts: Arc<Checkouts>,
    ) -> Arc<Self> {
        Arc::new(Self {
            core,
            terminals,
            doors,
            access,
            checkouts,
            running: Mutex::default(),
            refusals: Mutex::default(),
            kept: Mutex::default(),
            probes: Default::default(),
            is_broken: AtomicBool::new(false),
            surveys: ConfinementCache::default(),
            registries: Registries::new(|url, env| Clients::default().get(url, Proxies::from_env(env))),
        })
    }

    /// Finds the holders of the last server again, and keeps every holder's mounts up with the guards.
    pub fn start(self: &Arc<Self>) {
        self.recover_holders();
        tokio::spawn(self.clone().pass_on_remounts(self.checkouts.remounts()));
    }

    pub fn on_commit(&self, commit: &Commit) {
        self.kept.lock().on_commit(commit);
        for agent in &commit.removed_agents {
            self.refusals.lock().remove(agent);
        }
    }

    /// Whether the last try showed that no sandbox can start.
    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
    }
}
