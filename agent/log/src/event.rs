//! What a session's log holds. Events are stored as JSON, so a change here is a change of format.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use ws_pty_protocol::{Exit, Touches};

use crate::access::{AccessRequest, Push};
use crate::model::{Api, ModelFacts};
use crate::place::Place;
use crate::role::Role;
use crate::settings::Settings;
use crate::spend::Spend;
use crate::workflow::Workflow;
use crate::{CallKey, EventId, SessionId, TerminalId, outside, task};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub fn now() -> Millis {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as Millis)
}

/// An event with its place in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: EventId,
    pub session: SessionId,
    pub at: Millis,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Created {
        name: String,
        parent: Option<SessionId>,
        kind: Kind,
        place: Place,
        settings: Settings,
    },
    /// The agent's definition, as it was when the agent began.
    Cast {
        role: Role,
    },
    Renamed {
        name: String,
    },
    Configured {
        settings: Settings,
    },
    /// The system prompt and tool list. They change as seldom as they can, so that prompt caches stay warm.
    Briefed {
        system: String,
        tools: Vec<ToolSpec>,
    },
    ModelDescribed {
        model: String,
        facts: ModelFacts,
    },

    /// A file or an image that goes with the next message.
    Attached {
        name: String,
        content: Said,
    },
    /// A message is stored. `unattended` means that nobody is there to answer questions about it.
    Queued {
        text: String,
        unattended: bool,
    },
    TurnStarted {
        unattended: bool,
    },
    /// A restarted server took the turn up again.
    TurnResumed,
    /// A queued message enters the conversation.
    Prompt {
        queued: EventId,
        text: String,
    },
    /// Something that the model should know and no person said.
    Note {
        text: String,
        seen: Vec<Seen>,
    },
    /// The instructions of a subfolder that the agent has touched.
    Instructed {
        path: PathBuf,
        text: String,
    },
    Reply(Reply),
    TurnEnded {
        outcome: Outcome,
    },

    Asked {
        call: CallKey,
        question: Question,
    },
    /// `by` is where the answer came from, for the audit.
    Answered {
        call: CallKey,
        answer: Answer,
        by: String,
    },
    /// A person's answer in words.
    Replied {
        call: CallKey,
        text: String,
    },
    AccessAsked(AccessRequest),
    /// A request for access is closed. If there is no answer, it was taken back.
    AccessAnswered {
        request: EventId,
        answer: Option<Answer>,
        by: String,
    },
    /// Limits count from here.
    Allowance {
        spent: Spend,
    },
    Paused {
        question: Question,
    },
    Unpaused {
        answer: Answer,
        by: String,
    },
    /// This is stored before the tool acts. `why` says what allowed the call.
    ToolStarted {
        call: CallKey,
        why: String,
    },
    ToolFinished {
        call: CallKey,
        result: ToolResult,
    },
    AgentStarted {
        call: CallKey,
        agent: SessionId,
    },

    /// This is stored before the command is started.
    TerminalOpened {
        terminal: TerminalId,
        command: String,
        purpose: Purpose,
        reach: Reach,
    },
    /// A person's `!cmd` or `!!cmd` has ended.
    CommandEnded {
        terminal: TerminalId,
        command: String,
        exit: Option<Exit>,
        output: String,
        shared: bool,
    },
    /// An objective's check has ended.
    Checked {
        terminal: TerminalId,
        command: String,
        exit: Option<Exit>,
        output: String,
    },
    /// A person committed, merged or discarded the session's changes.
    Reviewed {
        text: String,
    },
    /// Something that the person is told, and the model is not.
    Notice {
        text: String,
    },
    Planned {
        steps: Vec<Step>,
    },
    /// More is known of an outside agent's call.
    CallAmended {
        call: CallKey,
        now: Call,
    },
    /// What a summary took, or what an outside agent reports. `usage` and `cost` are new since the last time.
    Spent(Spent),
    /// Requests that were cut short, so that what they used is unknown.
    Cut {
        requests: u64,
    },
    Outside(outside::Event),
    Task(task::Event),
    /// What a workflow's session runs.
    Scripted {
        workflow: Arc<Workflow>,
    },
    /// A person wants a summary. If `is_alone` is set, the turn is for nothing else.
    CompactionAsked {
        focus: String,
        is_alone: bool,
    },
    /// The model's context starts again, with the summary and then the messages that had no answer yet.
    Compacted {
        summary: String,
        kept: Vec<Said>,
    },
    /// The model is no longer sent the output of earlier calls.
    Trimmed {
        spares_latest: bool,
    },
    /// The conversation goes on from `to`. `from` is the tip that it left.
    Rewound {
        to: EventId,
        from: EventId,
    },
    /// What came before is a copy of another session's conversation.
    Branched {
        from: SessionId,
    },
    /// The agent has to wait for its worktree's files.
    WorktreeAsked,
    /// The checkout is over. If it failed, there is no worktree and the agent cannot work.
    WorktreeMade {
        failure: Option<String>,
    },
    /// The project's files as they were, by the name that the record of changes has for that moment.
    Snapshot {
        tree: String,
        label: String,
    },
    /// Files were put back, since the snapshot before this.
    RolledBack {
        text: String,
    },
}

impl Event {
    /// Images are for the model and for exports. A screen has no use for them.
    pub fn drop_images(&mut self) {
        match self {
            Self::Attached { content, .. } => content.images.clear(),
            Self::Compacted { kept, .. } => {
                for message in kept {
                    message.images.clear();
                }
            }
            Self::ToolFinished { result, .. } => result.images.clear(),
            _ => {}
        }
    }
}

/// The content of a message: its text and images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

/// A picture for a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// The bytes of the file, in base64.
    pub data: String,
}

impl Image {
    pub fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}

impl From<String> for Said {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new() }
    }
}

/// What turns a session's inputs into events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Own,
    /// An outside agent over ACP, by its name.
    Acp(String),
    /// An outside agent's own interface, which a person runs in a terminal.
    Seated { name: String, terminal: TerminalId },
    /// A workflow, whose steps are its calls.
    Workflow,
}

impl Kind {
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Acp(_) | Self::Seated { .. })
    }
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

/// Use that no reply reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub usage: Option<Usage>,
    pub cost: Option<f64>,
    /// Tokens were used and not reported, so their total is unknown from here on.
    pub is_uncounted: bool,
    /// The size of the conversation, and of the window.
    pub context: Option<(u64, u64)>,
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// Why a terminal was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Tool(CallKey),
    /// An outside agent's command whose call is not known.
    Agent,
    /// An objective's check.
    Check,
    /// `!cmd`, whose output the model gets, or `!!cmd`.
    Command {
        shared: bool,
    },
    /// A person's interactive shell.
    Shell,
    /// A program that a person started with `ws term new`.
    Program,
    /// A commit, merge, checkout or removal that `ws` runs.
    Git,
}

/// What a terminal's processes can get at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// They can do all that the person can.
    Host,
    /// The sandbox or a container confines them.
    Contained,
    /// They are confined, and cannot change the project either.
    ReadOnly,
}

/// What a model, or an outside agent, said in one go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The model that replied, as `provider/model`.
    pub model: String,
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// The cost in dollars, where the usage and the price are both known.
    pub cost: Option<f64>,
    /// A guess at the tokens in and out, for the limits, where the provider reports no usage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_tokens: Option<u64>,
    pub stop: Stop,
    /// The reply in its API's own form, which goes back unchanged and only to the provider that sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<NativeReply>,
}

/// The items of a reply as one API sent them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct NativeReply {
    pub api: Api,
    pub items: Vec<Value>,
}

/// The store has it as a pair, which the derived reader accepts too.
impl Serialize for NativeReply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.api, &self.items).serialize(serializer)
    }
}

impl Reply {
    pub fn text(&self) -> String {
        let mut texts = Vec::new();
        for block in &self.blocks {
            if let Block::Text(text) = block {
                texts.push(text.trim());
            }
        }
        texts.join("\n\n")
    }

    /// The size of the text and of the calls' arguments.
    pub fn written_bytes(&self) -> usize {
        self.text().len() + self.calls().map(|call| call.arguments.len()).sum::<usize>()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
    }
}

/// One part of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    /// `raw` goes back unchanged, and only to the provider that sent it.
    Thinking {
        text: String,
        raw: Value,
    },
    Call(Call),
}

/// A reply's request to use a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
    /// The output limit ended the reply inside this call.
    #[serde(default)]
    pub cut: bool,
    /// What an outside agent says that it acts on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    OutputLimit,
    Refused,
    Interrupted,
    /// An outside agent goes on by itself.
    Partial,
}

/// Counts of tokens, as a provider reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// The tokens sent to the model, cached ones included.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cached: u64,
    /// The part of `input` that was written to the provider's cache.
    pub cache_written: u64,
    /// The tokens that the model wrote.
    pub output: u64,
}

impl Usage {
    /// The tokens in and out, less those read from the cache.
    pub fn uncached(self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_add(self.output)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            input: join(self.input, other.input),
            cached: join(self.cached, other.cached),
            cache_written: join(self.cache_written, other.cache_written),
            output: join(self.output, other.output),
        }
    }
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Interrupted,
    Failed(String),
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
    pub ending: Ending,
    /// A few words for the transcript, as in "exit 2".
    pub remark: String,
    pub diffs: Vec<Diff>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub seen: Option<Seen>,
    /// The same call again would not be a loop, since this one waited or brought news.
    pub progressed: bool,
}

impl ToolResult {
    pub fn new(ending: Ending, output: impl Into<String>) -> Self {
        Self { ending, output: output.into(), ..Self::default() }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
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

/// What the model has been told about a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub terminal: TerminalId,
    pub offset: u64,
    pub touches: Touches,
    pub waiting: bool,
    pub ended: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_native_reply_is_stored_as_a_pair() {
        let stored = json!({
            "id": "e1", "session": "s1", "at": 0, "type": "reply", "model": "a/b", "blocks": [], "usage": null,
            "cost": null, "stop": "finished", "native": ["gemini", [{"text": "hi"}]],
        });
        let record: Record = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(record).unwrap(), stored);
    }
}
