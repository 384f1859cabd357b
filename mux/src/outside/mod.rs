//! Agents that are other programs: those that speak ACP to the server, and those whose own interface a person runs.

mod launching;
mod links;
pub mod seated;
mod seats;
mod set_up;
mod sightings;
mod vetting;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;
use ws_agent::outside;
use ws_log::SessionId;
use ws_log::event::Event;

pub use self::links::LinkRunner;
pub use self::sightings::seat_event;
pub use self::vetting::{Stage, ensure_approved};
use crate::access::Access;
use crate::checkouts::Checkouts;
use crate::core::{Commit, Core};
use crate::sandboxes::Sandboxes;
use crate::terminals::{Doors, Terminals};

pub struct OutsideAgents {
    core: Arc<Core>,
    terminals: Arc<Terminals>,
    doors: Arc<Doors>,
    access: Arc<Access>,
    checkouts: Arc<Checkouts>,
    sandboxes: Arc<Sandboxes>,
    runner: Weak<dyn LinkRunner>,
    links: Mutex<HashMap<SessionId, links::Link>>,
    /// The commands that a person has approved at an agent's hook, and that its shim has yet to bring.
    approved_early: Mutex<HashSet<(SessionId, String)>>,
}

impl OutsideAgents {
    pub fn new(
        core: Arc<Core>,
        terminals: Arc<Terminals>,
        doors: Arc<Doors>,
        access: Arc<Access>,
        checkouts: Arc<Checkouts>,
        sandboxes: Arc<Sandboxes>,
        runner: Weak<dyn LinkRunner>,
    ) -> Arc<Self> {
        Arc::new(Self {
            core,
            terminals,
            doors,
            access,
            checkouts,
            sandboxes,
            runner,
            links: Mutex::default(),
            approved_early: Mutex::default(),
        })
    }

    pub fn on_commit(self: &Arc<Self>, commit: &Commit) {
        for agent in commit.agents() {
            if self.core.ledger_is(agent, |ledger| ledger.outside.has_work()) {
                self.connect(agent);
            }
        }
        for row in commit.terminals.iter().filter(|row| row.agent.is_none() && row.ended_at.is_some()) {
            self.clear_seats(row);
        }
        for agent in &commit.removed_agents {
            self.drop_link(*agent);
            self.doors.close(*agent);
        }
    }

    /// Sets one of an agent's own options, which is checked once the agent has said what it offers. Gives it in words.
    pub fn choose(&self, agent: SessionId, option: &str, value: &str) -> Result<String> {
        let known = self.core.read(agent, |ledger| ledger.outside.clone())?;
        let mut option = option.to_owned();
        let mut value = value.to_owned();
        if known.is_connected {
            let (setting, chosen) = known.offer.choice(&option, &value)?;
            option = setting.id.clone();
            value = chosen;
        }
        let words = format!("The {option} is {value}");
        self.core.record(agent, [Event::Outside(outside::Event::Chosen { option, value })])?;
        Ok(words)
    }
}
