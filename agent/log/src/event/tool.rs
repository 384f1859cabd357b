//! Tools: how one is offered, what a person is asked about a call, and what comes of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Image, KnownTerminal};
use crate::access::Push;

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// What a person is asked before an agent goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// What the agent wants to do, as in "run a command".
    pub action: String,
    /// The exact command, path or text.
    pub subject: String,
    pub diff: Option<Diff>,
    /// What "always allow" would save.
    pub rule: Option<String>,
    /// This is set when the answer is in words, which may be one of these or any others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<String>>,
    /// The transfers that an approval covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
}

/// How a question was settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approved,
    /// The approval is lasting, so an outside agent may remember it.
    AlwaysApproved,
    Denied,
    NobodyToAsk,
}

impl Answer {
    pub fn is_approval(self) -> bool {
        matches!(self, Self::Approved | Self::AlwaysApproved)
    }
}

/// What came of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    /// What the model reads.
    pub output: String,
    pub ending: CallStatus,
    /// A few words for the transcript, as in "exit 2".
    pub remark: String,
    pub diffs: Vec<Diff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub seen: Option<KnownTerminal>,
    /// The same call again would not be a loop, since this one waited or brought news.
    pub progressed: bool,
}

impl ToolResult {
    pub fn new(ending: CallStatus, output: impl Into<String>) -> Self {
        Self { ending, output: output.into(), ..Self::default() }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    #[default]
    Done,
    Failed,
    Denied,
    Interrupted,
    NotRun,
    /// The server stopped while the tool ran.
    Unknown,
}

/// The changes to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// The file's path, which is relative if the file is in the agent's folder.
    pub path: String,
    /// The number of lines added.
    pub added: usize,
    /// The number of lines removed.
    pub removed: usize,
    /// The changes as a unified diff without file headers. In a call's result, a very long one is cut short.
    pub hunks: String,
}

/// One step of an agent's plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// What is to be done.
    pub step: String,
    /// How far the agent has got with it.
    pub status: StepStatus,
}

/// How far an agent has got with a step of its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// The agent has not begun it.
    Pending,
    /// The agent is working on it.
    InProgress,
    /// The agent has finished it.
    Completed,
}
