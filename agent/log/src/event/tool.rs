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
    /// What each choice means, in the same order. It is empty where none has a note.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choice_notes: Vec<String>,
    #[serde(default, skip_serializing_if = "QuestionKind::is_plain")]
    pub kind: QuestionKind,
    /// The transfers that an approval covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushes: Vec<Push>,
}

/// How a question's choices are meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    #[default]
    Plain,
    /// An answer may name several choices, with commas between them.
    MultipleChoice,
    /// The subject is a plan in Markdown, and the choices are an outside agent's ways to go on. The fields are the
    /// places of the choice that approves it and allows nothing more, and of the one that refuses it.
    Plan { approval: Option<usize>, refusal: Option<usize> },
}

impl QuestionKind {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

impl Question {
    pub fn is_plan(&self) -> bool {
        matches!(self.kind, QuestionKind::Plan { .. })
    }

    /// The place of the choice that `words` name. A number stands for the choice at that place, unless it is one itself.
    pub fn find_choice(&self, words: &str) -> Option<usize> {
        let choices = self.choices.as_ref()?;
        let words = words.trim();
        let exact = choices.iter().position(|choice| choice == words);
        if let Some(place) = exact.or_else(|| choices.iter().position(|choice| choice.eq_ignore_ascii_case(words))) {
            return Some(place);
        }
        words.parse::<usize>().ok()?.checked_sub(1).filter(|place| *place < choices.len())
    }

    /// The places of the choices that `reply` names. It is `None` for an answer in other words.
    pub fn find_choices(&self, reply: &str) -> Option<Vec<usize>> {
        if let Some(place) = self.find_choice(reply) {
            return Some(vec![place]);
        }
        if self.kind != QuestionKind::MultipleChoice {
            return None;
        }
        let by_commas: Option<Vec<_>> = reply.split(',').map(|words| self.find_choice(words)).collect();
        let mut places = by_commas.or_else(|| reply.split_whitespace().map(|word| self.find_choice(word)).collect())?;
        places.sort_unstable();
        places.dedup();
        if places.is_empty() { None } else { Some(places) }
    }

    /// The reply, with the names of the choices in the place of their numbers.
    pub fn spell_out(&self, reply: &str) -> String {
        match self.find_choices(reply).zip(self.choices.as_ref()) {
            Some((places, choices)) => places.iter().map(|place| &*choices[*place]).collect::<Vec<_>>().join(", "),
            None => reply.into(),
        }
    }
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
