//! Tasks: messages that wait their turn, and the record of how each went.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{self, Millis, Outcome, Record};
use crate::ledger::{EndedTurn, Ledger};
use crate::{EventId, ScheduleId, TaskId, clip};

/// A ledger keeps this many finished tasks. Older ones are only in the log.
const MAX_FINISHED: usize = 100;
const GIST_CHARS: usize = 400;

/// What happens to a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Event {
    /// A new task. It takes this event's number as its own.
    Filed(Order),
    Placed {
        task: TaskId,
        place: i64,
    },
    /// `spent` is what its agent and their sub-agents had cost until then.
    Began {
        task: TaskId,
        spent: f64,
    },
    /// The task waits for its turn again.
    Refiled {
        task: TaskId,
    },
    Cancelled {
        task: TaskId,
    },
    Ended {
        task: TaskId,
        outcome: Outcome,
        answer: String,
        files: Vec<String>,
        cost: Option<f64>,
    },
}

/// What a task asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub text: Arc<str>,
    pub source: Source,
    /// A workflow's `/command`, which comes before the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It came from a caller who may attach only the project's own files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_narrowed: bool,
}

/// Who filed a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Person,
    Schedule(ScheduleId),
    Workflow,
    /// The agent's own wake-up.
    Agent,
}

impl Source {
    /// Whether a person wrote the text. Then it may name files and skills, and limits count afresh.
    pub fn is_persons(self) -> bool {
        matches!(self, Self::Person | Self::Schedule(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Schedule(_) => "schedule",
            Self::Workflow => "workflow",
            Self::Agent => "agent",
        }
    }
}

/// How far a task has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TaskState")]
pub enum State {
    /// The task waits for its turn.
    Queued,
    /// An agent is working on it.
    Working,
    /// Its agent waits for a person.
    // The log never holds this one: only views do.
    Waiting,
    /// Its agent finished it.
    Done,
    /// Its agent could not go on.
    Failed,
    /// It was cancelled, or its turn was interrupted.
    Cancelled,
}

impl State {
    pub fn after(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Failed(_) => Self::Failed,
            Outcome::Interrupted => Self::Cancelled,
        }
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Working => "working",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        })
    }
}

/// A task, as its events so far leave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub order: Order,
    /// Its place in the queue. The lowest goes first.
    pub place: i64,
    pub state: State,
    pub attempts: u32,
    /// Whether its text is in the conversation and has no answer yet.
    pub is_delivered: bool,
    /// The start of the latest attempt.
    pub began: Option<Beginning>,
    /// How that attempt's turn ended.
    pub turn: Option<EndedTurn>,
    pub ended: Option<End>,
    /// The answer, or why it failed.
    pub result: String,
    pub files: Vec<String>,
    /// The cost of all its attempts, if that is known.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beginning {
    pub at: Millis,
    /// What its agent and their sub-agents had cost until then.
    pub spent_before: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// A person who has seen this event knows how the task ended.
    pub event: EventId,
    pub at: Millis,
}

impl Task {
    /// Whether its turn is over, and what that changed and cost is not yet recorded.
    pub fn is_due_to_end(&self) -> bool {
        self.state == State::Working && self.turn.is_some()
    }
}

pub(crate) fn fold(ledger: &mut Ledger, record: &Record) {
    match &record.event {
        event::Event::Task(event) => apply(Arc::make_mut(&mut ledger.tasks), record, event),
        event::Event::Queued { .. } if ledger.open_tasks().any(|task| task.state == State::Working) => {
            for task in Arc::make_mut(&mut ledger.tasks) {
                if task.state == State::Working {
                    task.is_delivered = true;
                }
            }
        }
        // Messages that came meanwhile are part of the task.
        event::Event::TurnEnded { outcome } if ledger.queue.is_empty() => {
            if let Some(at) = ledger.tasks.iter().position(|task| task.state == State::Working && task.turn.is_none()) {
                let task = &mut Arc::make_mut(&mut ledger.tasks)[at];
                task.turn = Some(EndedTurn { event: record.id, outcome: outcome.clone() });
                task.result = ledger.answer.clone();
            }
        }
        _ => {}
    }
}

fn apply(tasks: &mut Vec<Task>, record: &Record, event: &Event) {
    let id = match event {
        Event::Filed(order) => return file(tasks, record, order),
        Event::Placed { task, .. }
        | Event::Began { task, .. }
        | Event::Refiled { task }
        | Event::Cancelled { task }
        | Event::Ended { task, .. } => *task,
    };
    let Some(task) = tasks.iter_mut().find(|task| task.id == id) else { return };
    match event {
        Event::Filed(_) => {}
        Event::Placed { place, .. } => task.place = *place,
        Event::Began { spent, .. } => {
            task.state = State::Working;
            task.attempts += 1;
            task.turn = None;
            task.began = Some(Beginning { at: record.at, spent_before: *spent });
        }
        Event::Refiled { .. } => {
            task.state = State::Queued;
            task.ended = None;
        }
        Event::Cancelled { .. } => {
            task.state = State::Cancelled;
            task.ended = Some(End { event: EventId(0), at: record.at });
        }
        Event::Ended { outcome, answer, files, cost, .. } => {
            let event = task.turn.as_ref().map_or(record.id, |end| end.event);
            task.state = State::after(outcome);
            task.ended = Some(End { event, at: record.at });
            task.result = match outcome {
                Outcome::Failed(reason) => reason.clone(),
                Outcome::Done | Outcome::Interrupted => answer.clone(),
            };
            if *outcome == Outcome::Done {
                task.is_delivered = false;
            }
            task.cost = task.cost.zip(*cost).map(|(before, now)| before + now);
            task.files.extend(files.iter().cloned());
            task.files.sort();
            task.files.dedup();
        }
    }
}

/// Drops the oldest finished tasks, and cuts the results of the rest short.
fn shrink_finished(tasks: &mut Vec<Task>) {
    let finished = tasks.iter().filter(|task| task.state.is_over()).count();
    let mut to_drop = finished.saturating_sub(MAX_FINISHED);
    tasks.retain_mut(|task| {
        if !task.state.is_over() {
            return true;
        }
        if to_drop > 0 {
            to_drop -= 1;
            return false;
        }
        task.result = clip(&task.result, GIST_CHARS);
        true
    });
}

fn file(tasks: &mut Vec<Task>, record: &Record, order: &Order) {
    shrink_finished(tasks);
    tasks.push(Task {
        id: TaskId(record.id.0),
        order: order.clone(),
        place: record.id.0,
        state: State::Queued,
        attempts: 0,
        is_delivered: false,
        began: None,
        turn: None,
        ended: None,
        result: String::new(),
        files: Vec::new(),
        cost: Some(0.0),
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_tasks_are_never_dropped_and_finished_ones_are_bounded() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut ledger = Ledger::default();
        let mut open = Vec::new();
        for number in 1..3000 {
            let event = if open.is_empty() || random.bool() {
                open.push(TaskId(number));
                Event::Filed(Order { text: "x".into(), source: Source::Person, command: None, is_narrowed: false })
            } else {
                let task = open.remove(random.usize(..open.len()));
                let ended =
                    Event::Ended { task, outcome: Outcome::Done, answer: "y".into(), files: Vec::new(), cost: None };
                if random.bool() { ended } else { Event::Cancelled { task } }
            };
            let is_new = matches!(event, Event::Filed(_));
            ledger.apply(&Record {
                id: EventId(number),
                session: Default::default(),
                at: number,
                event: event::Event::Task(event),
            });
            assert_eq!(ledger.open_tasks().map(|task| task.id).collect::<Vec<_>>(), open);
            assert!(!is_new || ledger.tasks.len() <= open.len() + MAX_FINISHED);
        }
    }
}
