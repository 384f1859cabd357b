//! Work that waits its turn: tasks, schedules and workflows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::task::State as TaskState;

use crate::{Location, Millis, Paging, ScheduleId, SessionId, Target, TaskId};

/// Lists tasks: the open ones in their order, and then those that have ended, the latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTasks {
    #[serde(flatten)]
    pub paging: Paging,
}

/// Lists what is open and what has ended since anyone looked, with what needs a person first. Plain messages count too.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAway {
    #[serde(flatten)]
    pub paging: Paging,
}

/// Adds a task, which starts when fewer agents work than the limit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddTask {
    pub session: Target,
    #[serde(flatten)]
    pub work: Work,
}

/// What a task is to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// The message. With `command`, the words after that.
    pub text: String,
    /// Without it, `text` is a message.
    pub command: Option<WorkCommand>,
}

/// A command that a task can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkCommand {
    /// `text` is a skill's name, and then any words for it.
    Skill,
    /// `text` is a workflow's name and inputs. This needs the `admin` scope, and always gets a session of its own.
    Workflow,
}

/// Queues a task that has ended again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryTask {
    pub task: TaskId,
}

/// Takes a task out of the queue, or interrupts it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelTask {
    pub task: TaskId,
}

/// Gives a task that waits another place.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveTask {
    pub task: TaskId,
    /// Among those that wait; 1 is the next.
    pub place: u32,
}

/// A message that waits or waited its turn, and how it went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Task")]
pub struct TaskView {
    /// It is null for a plain message in `away/list`.
    pub id: Option<TaskId>,
    pub session: SessionId,
    /// The agent that does it.
    pub agent: SessionId,
    /// The session's name.
    pub name: String,
    pub text: String,
    /// `person`, `schedule`, `workflow` or `agent`.
    pub source: String,
    pub schedule: Option<ScheduleId>,
    pub state: TaskState,
    /// How many times it has been tried.
    pub attempts: u32,
    pub began_at: Option<Millis>,
    pub ended_at: Option<Millis>,
    /// The answer, why it failed, or what it asks.
    pub result: String,
    /// The files that it changed.
    pub files: Vec<String>,
    pub cost_usd: Option<f64>,
    /// It has ended since anyone looked.
    pub is_news: bool,
}

/// Lists schedules and agents' wake-ups.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSchedules {
    #[serde(flatten)]
    pub paging: Paging,
}

/// When a schedule runs. It has either `cron` or `at`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct When {
    /// Five fields, or six with seconds first.
    pub cron: Option<String>,
    /// Once: `2030-01-31 09:00`, `09:00`, or `in 2h`.
    pub at: Option<String>,
    /// Such as `Europe/Paris`. Without it, the server's.
    pub zone: Option<String>,
}

/// Checks a time, and gives its next runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewSchedule {
    #[serde(flatten)]
    pub when: When,
}

/// When a schedule would run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SchedulePreview {
    /// Up to five, in words and in the schedule's zone.
    pub runs: Vec<String>,
}

/// Adds a task at set times. With a new session, each run gets one of its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddSchedule {
    pub session: Target,
    #[serde(flatten)]
    pub work: Work,
    #[serde(flatten)]
    pub when: When,
}

/// Removes a schedule. A run that has begun goes on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSchedule {
    pub schedule: ScheduleId,
}

/// A task that is added at set times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Schedule")]
pub struct ScheduleView {
    pub id: ScheduleId,
    /// In words.
    pub when: String,
    pub next_at: Option<Millis>,
    /// It is null when each run gets a session of its own, in `cwd`.
    pub session: Option<SessionId>,
    pub cwd: Option<PathBuf>,
    pub text: String,
    /// `person`, or `agent` for a wake-up.
    pub source: String,
    /// Why the last run could not start.
    pub failure: Option<String>,
}

/// Lists the project's workflows, the person's, and those built in.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListWorkflows {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A workflow that `workflow/run` can start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Workflow")]
pub struct WorkflowView {
    pub name: String,
    pub description: String,
    /// The inputs that have no default.
    pub inputs: Vec<String>,
}

/// Queues a workflow, in a session of its own. A workflow can choose its steps' permissions, hence the scope.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunWorkflow {
    /// An existing session only lends it its folder, model and permissions.
    pub session: Target,
    /// A name from `workflow/list`, or the path of a YAML file.
    pub name: String,
    /// The values of its inputs, by name.
    #[serde(default)]
    pub inputs: BTreeMap<String, String>,
}
