//! The fold that keeps each finished step's result.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Workflow;
use crate::SessionId;
use crate::event::{CallStatus, Event, Outcome, Record};
use crate::ledger::Ledger;

/// A key is a step's id, and then this and the round for each loop around it.
pub const ROUND: char = '#';

/// A workflow's part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub workflow: Arc<Workflow>,
    /// The number of turns since it last ran to its end.
    pub tries: u32,
    /// The results so far, by their steps' keys.
    pub results: BTreeMap<String, StepResult>,
    /// The agent that each step was given to, by the step's key.
    pub agents: BTreeMap<String, SessionId>,
}

/// How one run of a step ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub ending: CallStatus,
    pub output: Arc<str>,
    /// Whether this is a check in a loop that failed. That is part of the run's course, so a retry does not repeat it.
    pub is_settled: bool,
}

pub fn fold(ledger: &mut Ledger, record: &Record) {
    match &record.event {
        Event::Scripted { workflow } => Arc::make_mut(&mut ledger.run).workflow = workflow.clone(),
        Event::TurnStarted { .. } => {
            let run = Arc::make_mut(&mut ledger.run);
            if ledger.last_turn.as_ref().is_some_and(|turn| turn.outcome == Outcome::Done) {
                *run = Run { workflow: run.workflow.clone(), ..Run::default() };
            }
            run.tries += 1;
            run.results.retain(|_, result| result.ending == CallStatus::Done || result.is_settled);
        }
        Event::AgentStarted { call, agent } => {
            let Some(open) = ledger.call(*call) else { return };
            let key = open.call.id.clone();
            Arc::make_mut(&mut ledger.run).agents.insert(key, *agent);
        }
        Event::ToolFinished { call, result } => {
            let Some(open) = ledger.call(*call) else { return };
            let is_settled =
                result.ending == CallStatus::Failed && open.terminal.is_some() && open.call.id.contains(ROUND);
            let key = open.call.id.clone();
            let output = result.output.as_str().into();
            Arc::make_mut(&mut ledger.run)
                .results
                .insert(key, StepResult { ending: result.ending, output, is_settled });
        }
        _ => {}
    }
}
