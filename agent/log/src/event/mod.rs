//! What a session's log holds. Events are stored as JSON, so a change here is a change of format.

mod message;
mod reply;
mod terminal;
mod tool;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ws_pty_protocol::Exit;

pub use self::message::{Image, MessageContent};
pub use self::reply::{Block, Call, NativeReply, Reply, Spent, Stop, Usage};
pub use self::terminal::{KnownTerminal, Purpose, Reach};
pub use self::tool::{Answer, CallStatus, Diff, Question, QuestionKind, Step, StepStatus, ToolResult, ToolSpec};
use crate::access::AccessRequest;
use crate::model::ModelFacts;
use crate::place::Place;
use crate::quota::Quota;
use crate::role::Role;
use crate::settings::Settings;
use crate::spend::Spend;
use crate::workflow::Workflow;
use crate::{CallKey, EventId, SessionId, TerminalId, delivery, hook, outside, task};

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
        kind: AgentKind,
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
        content: MessageContent,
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
        seen: Vec<KnownTerminal>,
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
    /// An outside agent no longer wants an answer to its question about a call.
    Withdrawn {
        call: CallKey,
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
    /// All of a subscription's limits, in the place of those that were known.
    QuotasReported {
        quotas: Vec<Quota>,
    },
    /// Requests that were cut short, so that what they used is unknown.
    Cut {
        requests: u64,
    },
    Outside(outside::Event),
    Task(task::Event),
    Delivery(delivery::Event),
    Hook(hook::Event),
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
        kept: Vec<MessageContent>,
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

/// What turns a session's inputs into events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    #[default]
    Own,
    /// An outside agent over ACP, by its name.
    Acp(String),
    /// A sub-agent that an outside agent runs in its own process, by that agent's name.
    AcpSubAgent(String),
    /// An outside agent's own interface, which a person runs in a terminal.
    Seated { name: String, terminal: TerminalId },
    /// A workflow, whose steps are its calls.
    Workflow,
}

impl AgentKind {
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Acp(_) | Self::AcpSubAgent(_) | Self::Seated { .. })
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
