//! The events of tasks that turns have to write too. The queue itself is in [`crate::queue`].

use anyhow::Result;
use ws_log::SessionId;
use ws_log::event::Event;
use ws_log::task::{self, Task};

use crate::core::Core;
use crate::store::Write;

pub struct Cost {
    pub dollars: f64,
    /// Every reply had a price.
    pub is_whole: bool,
}

pub fn task_event(agent: SessionId, event: task::Event) -> Write {
    Write::Event(agent, Event::Task(event))
}

/// What an agent and all that work for it have cost.
pub fn cost_so_far(core: &Core, agent: SessionId) -> Result<Cost> {
    let mut cost = Cost { dollars: 0.0, is_whole: true };
    for id in core.family(agent)? {
        let member = core.agent(id)?;
        if !member.is_seated() {
            let ledger = member.ledger();
            cost.dollars += ledger.dollars;
            cost.is_whole &= !ledger.has_unpriced;
        }
    }
    Ok(cost)
}

pub fn task_began(core: &Core, agent: SessionId, task: &Task) -> Result<Write> {
    Ok(task_event(agent, task::Event::Began { task: task.id, spent: cost_so_far(core, agent)?.dollars }))
}

pub(super) fn cancel_queued_tasks(core: &Core, agent: SessionId) -> Result<()> {
    let tasks = core.read(agent, |ledger| ledger.tasks.clone())?;
    let queued = tasks.iter().filter(|task| task.state == task::State::Queued);
    core.commit(queued.map(|task| task_event(agent, task::Event::Cancelled { task: task.id })).collect())
}
