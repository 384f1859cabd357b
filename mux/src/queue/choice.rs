//! Which task starts next. This is a pure choice from a description of the queue and of who is at work.

use std::path::PathBuf;

use ws_log::SessionId;
use ws_log::event::AgentKind;
use ws_log::ledger::Ledger;

/// An agent that may change a folder when it works. A worktree is a folder of its own.
#[derive(Clone)]
pub(super) struct Writer {
    session: SessionId,
    folder: PathBuf,
    is_workflow: bool,
}

/// A queued task whose agent is free to take it.
pub(super) struct Candidate {
    /// This is `None` when the agent is read-only.
    pub writer: Option<Writer>,
    /// A workflow only waits for its steps, and so takes no place.
    pub needs_place: bool,
    pub is_step: bool,
}

/// What is at work already.
#[derive(Default)]
pub(super) struct Load {
    pub free_places: usize,
    /// The agents that are working on a task.
    pub writers: Vec<Writer>,
}

impl Writer {
    pub fn of(session: SessionId, ledger: &Ledger) -> Option<Self> {
        if ledger.settings.is_read_only() {
            return None;
        }
        let folder = ledger.place.project.as_ref().unwrap_or(&ledger.place.cwd).clone();
        Some(Self { session, folder, is_workflow: ledger.kind == AgentKind::Workflow })
    }
}

impl Load {
    pub fn admits(&self, candidate: &Candidate) -> bool {
        if candidate.needs_place && self.free_places == 0 {
            return false;
        }
        let Some(own) = &candidate.writer else { return true };
        let is_in_the_way = |other: &Writer| {
            // `/retry` can set two workflows to work in one folder. Their steps would wait for each other's workflow for ever.
            let could_deadlock = candidate.is_step && other.is_workflow;
            other.session != own.session && other.folder == own.folder && !could_deadlock
        };
        !self.writers.iter().any(is_in_the_way)
    }

    /// Counts a task as started.
    pub fn add(&mut self, candidate: Candidate) {
        if candidate.needs_place {
            self.free_places = self.free_places.saturating_sub(1);
        }
        self.writers.extend(candidate.writer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(session: i64, folder: &str) -> Candidate {
        let writer = Writer { session: SessionId(session), folder: folder.into(), is_workflow: false };
        Candidate { writer: Some(writer), needs_place: true, is_step: false }
    }

    fn workflow(session: i64, folder: &str) -> Candidate {
        let writer = Writer { session: SessionId(session), folder: folder.into(), is_workflow: true };
        Candidate { writer: Some(writer), needs_place: false, is_step: false }
    }

    /// Tells for each task of a queue whether it starts.
    fn started<const COUNT: usize>(free_places: usize, queue: [Candidate; COUNT]) -> [bool; COUNT] {
        let mut load = Load { free_places, writers: Vec::new() };
        queue.map(|candidate| {
            let starts = load.admits(&candidate);
            if starts {
                load.add(candidate);
            }
            starts
        })
    }

    #[test]
    fn tasks_take_the_free_places_in_order_and_a_workflow_needs_none() {
        assert_eq!(started(1, [task(1, "a"), task(2, "b"), workflow(3, "c")]), [true, false, true]);
    }

    #[test]
    fn a_task_that_waits_for_its_folder_holds_up_no_other() {
        let reader = Candidate { writer: None, ..task(3, "a") };
        assert_eq!(started(9, [task(1, "a"), task(2, "a"), reader, task(4, "b")]), [true, false, true, true]);
    }

    #[test]
    fn a_step_waits_for_another_sessions_step_but_not_for_its_workflow() {
        let step = |session| Candidate { is_step: true, ..task(session, "a") };
        assert_eq!(
            started(9, [workflow(1, "a"), task(3, "a"), step(2), step(2), step(1)]),
            [true, false, true, true, false]
        );
    }
}
