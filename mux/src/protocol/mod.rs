//! What clients and the server say to each other, as JSON lines.
//!
//! The server speaks first, with [`Hello`]. Screens and keys do not pass through here: clients get those
//! from each terminal's keeper.

mod refusal;
mod routing;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ws_agent::event::Record;
use ws_agent::outside::Sign;
use ws_agent::provider::Api;
use ws_agent::{EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId};
use ws_pty::screen::Size;

pub(crate) use self::refusal::{BinIsFull, NoModel, NoSandbox, OthersChanges, WouldLoseWork};
pub use self::refusal::{Refusal, Remedy};
use crate::timing::Timing;
use crate::view::{Alert, SessionView};
use ws_api::layout::{Change, Placement};
use ws_api::terminal::KeeperNews as Sight;

pub use ws_api::request::Verdict;
pub use ws_api::session::{Defaults, KeptWorktree};
pub use ws_api::wire::{Hello, PROTOCOL};
pub use ws_api::{Env, MAX_MESSAGE_BYTES, Options, VERSION};
pub use ws_client::Origin;

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<R> {
    pub id: u64,
    /// A request whose token the server has seen gets the first answer again, and has no second effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<u64>,
    pub request: R,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    pub scope: Scope,
    pub diff: String,
    /// What the diff does not say, a sentence each.
    pub notes: Vec<String>,
}

/// Which changes a review is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// The session's own, since it began.
    Own,
    /// All since the last commit, whoever made them.
    Uncommitted,
    /// All since the worktree's base. `base` is the branch that a merge goes into.
    Worktree { branch: String, base: Option<String> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Decision {
    Commit(String),
    Merge,
    /// `force` also takes what does not fit in the bin, and `preview` only says what would be done.
    Discard {
        force: bool,
        preview: bool,
    },
}

/// A session's id or its name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name {
    text: String,
    #[serde(skip)]
    machine: Machine,
}

impl From<SessionId> for Name {
    fn from(id: SessionId) -> Self {
        Self { text: id.to_string(), machine: id.machine() }
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self { text, machine: Machine::default() }
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum TaskChange {
    Retry,
    Cancel,
    /// Among those that wait; 1 is the next.
    MoveTo(usize),
}

/// An existing session by id or name, or one to be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Existing(Name),
    New(Origin, Options),
}

impl From<SessionId> for Target {
    fn from(id: SessionId) -> Self {
        Self::Existing(id.into())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProviderSetup {
    pub name: String,
    pub api: Api,
    pub base_url: String,
    pub key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewTerminal {
    pub target: Target,
    /// Empty for the person's shell.
    pub argv: Vec<String>,
    pub size: Size,
    pub placement: Placement,
    /// Start in the folder that this terminal is in.
    pub like: Option<TerminalId>,
}

/// Each says what it is answered with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// `Vec<SessionView>`. This and the next two are the same in every version.
    Sessions,
    Stop,
    Restart,

    /// `Sent`. Text is taken as if typed in the composer; a new session may start without any.
    Send {
        target: Target,
        text: Option<String>,
        unattended: bool,
    },
    /// Gives a session the environment and options of the client that resumes it.
    Adopt {
        session: Name,
        env: Env,
        options: Options,
    },
    /// A person is about to send a message from a screen that was started there.
    TypeFrom {
        session: SessionId,
        origin: Origin,
    },
    /// `SessionView`.
    Show {
        session: Name,
    },
    Interrupt {
        session: Name,
    },
    /// Interrupts, and ends every terminal.
    Halt {
        session: Name,
    },
    /// `Vec<KeptWorktree>`. With `force`, also where its snapshots hold the only copy of something.
    Remove {
        session: Name,
        force: bool,
    },
    /// `Option<String>`. `from` is for the audit.
    Answer {
        session: Name,
        request: Option<EventId>,
        verdict: Verdict,
        from: String,
    },
    Configure {
        session: SessionId,
        options: Options,
    },
    /// `Changes`. Here and in the next, `all` means all that is uncommitted, whoever changed it.
    Changes {
        session: Name,
        all: bool,
    },
    /// `String`.
    Decide {
        session: Name,
        decision: Decision,
        all: bool,
    },
    /// `Vec<AuditEntry>`.
    Audit {
        session: Option<Name>,
    },
    /// `Vec<UsageRow>`.
    Usage,
    /// A person is looking at this session, from a place with this SSH agent.
    Visit {
        session: SessionId,
        ssh_agent: Option<PathBuf>,
    },
    Arrange {
        session: SessionId,
        change: Change,
    },

    /// `TerminalView`.
    NewTerminal(NewTerminal),
    /// `Vec<TerminalView>`.
    Terminals {
        session: Option<Name>,
    },
    /// `String`.
    Screen {
        terminal: TerminalId,
        history: bool,
    },
    Control {
        terminal: TerminalId,
        request: ws_pty::protocol::Request,
    },
    RenameTerminal {
        terminal: TerminalId,
        name: String,
    },

    /// Starts [`Message::Fleet`].
    WatchFleet,
    /// The same, for one session alone.
    Watch(SessionId),
    /// `Option<SessionId>`: another that is changing the same files right now.
    Rival(SessionId),
    /// Starts [`Message::Events`] and [`Message::Draft`]. Without `after`, they start at the latest page.
    Follow {
        session: SessionId,
        after: Option<EventId>,
        sub_agents: bool,
    },
    Unfollow {
        session: SessionId,
    },
    /// `Vec<Record>`: the page before an event.
    Earlier {
        session: SessionId,
        before: EventId,
    },

    /// `Vec<Record>`: a page for an export, with no key in it. Without `everything`, only the conversation as it stands.
    History {
        agent: SessionId,
        after: EventId,
        everything: bool,
    },
    /// `Vec<Point>`, oldest first.
    Points(SessionId),
    /// `SessionId`.
    Branch {
        session: SessionId,
        name: String,
    },
    /// `Vec<Hit>`, the latest first.
    Search(String),
    /// `String`: the page to open in a browser.
    BeginSignIn {
        env: Env,
    },
    /// `ModelList`, once the browser has come back.
    FinishSignIn {
        env: Env,
    },
    /// `Defaults`.
    Defaults {
        origin: Origin,
        agent: Option<String>,
    },
    /// `Offer`: what an outside agent advertises.
    Offer(SessionId),
    /// `(SessionId, PathBuf)`: a place on the rail, and a door, for an agent's own interface in this terminal.
    Seat {
        terminal: TerminalId,
        name: String,
    },
    Observe {
        agent: SessionId,
        sign: Sign,
    },
    /// `ModelList`.
    Models {
        env: Env,
    },
    /// `ModelList`. Saves the provider only if it answers.
    AddProvider {
        env: Env,
        setup: ProviderSetup,
    },
    /// Checks a model, makes it the default, and switches `session` to it.
    ChooseModel {
        env: Env,
        session: Option<SessionId>,
        model: String,
    },

    /// `TaskView`.
    Queue {
        target: Target,
        text: String,
    },
    /// `Vec<TaskView>`.
    Tasks,
    ChangeTask(TaskId, TaskChange),
    /// `Vec<TaskView>`: what is open, and what has ended since anyone looked.
    Away,
    SeeAll,
    /// `ScheduleView`.
    Schedule {
        timing: Timing,
        target: Target,
        text: String,
    },
    /// `Vec<ScheduleView>`.
    Schedules,
    Unschedule(ScheduleId),
    /// `Vec<WorkflowView>`.
    Workflows(Origin),
    /// `Vec<Finding>`.
    Examine(Origin),

    /// The session that a person has before their eyes. Starts [`Message::Alert`].
    View(Option<SessionId>),
    /// For a screen that cannot reach the keeper. Starts [`Message::Terminal`]. This and the next have no answer.
    Tell(TerminalId, Vec<ws_pty::protocol::Request>),
    Unwatch(TerminalId),
    /// `(String, Screen)`: a terminal's packed history in base 64, and its screen.
    Scrollback(TerminalId),
}

/// How many events a page of a transcript has.
pub const PAGE: usize = 300;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sent {
    pub session: SessionId,
    /// The session's last event before the text took effect.
    pub after: EventId,
    /// What a `/command` has to say.
    pub notice: Option<String>,
    pub terminal: Option<TerminalId>,
    /// It went to the agent, as an outside agent's own `/command` does.
    pub is_message: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelList {
    pub models: Vec<String>,
    /// From providers that did not answer.
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Reply {
        id: u64,
        result: Result<Value, Refusal>,
    },
    /// The first one has every session.
    Fleet {
        changed: Vec<SessionView>,
        removed: Vec<SessionId>,
    },
    /// With `fresh`, the conversation was rewound, and these are its latest page.
    Events {
        session: SessionId,
        records: Vec<Record>,
        fresh: bool,
    },
    /// More of the reply that is being streamed; with `fresh`, all of it.
    Draft {
        session: SessionId,
        fresh: bool,
        thinking: String,
        text: String,
    },
    Alert {
        alert: Alert,
        is_on_desktop: bool,
    },
    Terminal(TerminalId, Sight),
}
