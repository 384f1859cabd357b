//! A schedule as it is stored.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ws_agent::workflow::Workflow;
use ws_log::event::Millis;
use ws_log::task::Source;
use ws_log::{ScheduleId, SessionId};

use crate::timing::Timing;
use ws_api::Options;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub id: ScheduleId,
    pub timing: Timing,
    #[serde(rename = "aim")]
    pub target: ScheduleTarget,
    #[serde(rename = "job")]
    pub task: TaskSpec,
    pub source: Source,
    pub next: Option<Millis>,
    /// Why the last run could not be filed.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "schedules are few, and only Windows's longer paths pass the limit")]
pub enum ScheduleTarget {
    Existing(SessionId),
    /// Each run gets a session in this folder. The environment is in a private file, as a session's is.
    New(PathBuf, Options),
}

/// What a task is to do, checked before anything waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSpec {
    pub text: Arc<str>,
    /// The workflow as its file was when the person asked for it.
    pub workflow: Option<Arc<Workflow>>,
    /// It came from a caller who has to keep to known projects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_narrowed: bool,
}

impl Schedule {
    pub fn agent(&self) -> Option<SessionId> {
        if let ScheduleTarget::Existing(agent) = self.target { Some(agent) } else { None }
    }

    pub fn is_pending(&self) -> bool {
        self.next.is_some() || (matches!(self.timing, Timing::TerminalEnds(_)) && self.failure.is_none())
    }
}
