//! Steering agents: opening and closing their turns, answering their questions, their limits and their wake-ups.
//!
//! All of this only commits events and signals terminals. [`crate::runner`] runs the turns that are open.

mod answers;
mod limits;
mod tasks;
mod turns;
mod wakeups;

use std::sync::Arc;

pub use self::limits::Limits;
pub use self::tasks::{cost_so_far, task_began, task_event};
pub use self::turns::{Audience, Message, QueuedMessages};
use crate::access::Access;
use crate::checkouts::Checkouts;
use crate::core::Core;
use crate::outside::OutsideAgents;
use crate::terminals::Terminals;

pub struct Agents {
    core: Arc<Core>,
    terminals: Arc<Terminals>,
    access: Arc<Access>,
    checkouts: Arc<Checkouts>,
    outside: Arc<OutsideAgents>,
    pub limits: Arc<Limits>,
}

impl Agents {
    pub fn new(
        core: Arc<Core>,
        terminals: Arc<Terminals>,
        access: Arc<Access>,
        checkouts: Arc<Checkouts>,
        outside: Arc<OutsideAgents>,
    ) -> Arc<Self> {
        Arc::new(Self { limits: Limits::new(core.clone()), core, terminals, access, checkouts, outside })
    }
}
