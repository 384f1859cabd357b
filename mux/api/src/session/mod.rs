//! Listing, starting, steering and removing sessions.

mod view;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::quota::Quota;

pub use self::view::{Activity, AgentView, OutsideView, Overlap, PortView, SessionView};
use crate::{Effort, Environment, Millis, Mode, Name, Options, Order, Paging, Permissions, SessionId, Settings};
pub use ws_log::delivery::DiffSize;

/// Lists sessions.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSessions {
    /// Only those of the project that this folder is in. `.` is the connection's.
    pub cwd: Option<PathBuf>,
    /// Only those in which an agent is in the middle of a turn.
    #[serde(default)]
    pub in_turn: bool,
    /// `oldest_first` goes by when each began, and `newest_first` by when each last changed.
    #[serde(default)]
    pub order: Order,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Gives a session. For a sub-agent, it gives the session that it works in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSession {
    pub session: Name,
}

/// Gives what a new session would start with.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetDefaults {
    /// Without it, the connection's folder.
    pub cwd: Option<PathBuf>,
    /// A name from `agent/list`.
    pub agent: Option<String>,
}

/// What a new session would start with.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Defaults {
    pub settings: Settings,
    /// The outside agent's name. It is null for ws's own agent.
    pub outside_agent: Option<String>,
}

/// Changes a session's name or settings. What is left out stays. A change that allows more needs the `admin` scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigureSession {
    pub session: Name,
    /// Its new name.
    pub name: Option<String>,
    /// `PROVIDER/MODEL`, or one of an outside agent's own.
    pub model: Option<String>,
    /// What asks first.
    pub permissions: Option<Permissions>,
    /// What kind of work the agent does.
    pub mode: Option<Mode>,
    /// Where the agent's commands run.
    pub environment: Option<Environment>,
    /// The command that has to pass, in the objective mode.
    pub check: Option<String>,
    /// How much the model reasons.
    pub reasoning: Option<Effort>,
    /// Pay more for the provider's faster tier.
    pub fast: Option<bool>,
}

impl ConfigureSession {
    /// It leaves out the worktree and the agent, which only a new session can be given.
    pub fn new(session: Name, options: Options) -> Self {
        let Options { name, model, permissions, mode, environment, check, reasoning, fast, .. } = options;
        Self { session, name, model, permissions, mode, environment, check, reasoning, fast }
    }

    pub fn into_options(self) -> Options {
        let Self { name, model, permissions, mode, environment, check, reasoning, fast, .. } = self;
        Options { name, model, permissions, mode, environment, check, reasoning, fast, ..Options::default() }
    }
}

/// Gives a session this connection's environment variables, for the commands that it starts from now on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseVariables {
    pub session: Name,
    /// Do nothing unless the session is at rest and the connection's folder is in its project.
    #[serde(default)]
    pub only_in_same_project: bool,
}

/// Gives one session MCP servers beside those that are defined, in place of any that it was given before.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UseMcpServers {
    pub session: Name,
    /// Each by its name. No variable in them is filled in.
    pub servers: BTreeMap<String, McpServer>,
}

/// An MCP server, as in `mcp.json`. It has either a command or a URL.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// `sse` for a server of the older transport.
    #[serde(rename = "type")]
    pub transport: Option<String>,
}

/// Ends the turn of a session or a sub-agent. With no turn, it cancels the session's tasks and wake-ups.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InterruptSession {
    pub session: Name,
}

/// Ends the turn and every terminal of a session or a sub-agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopSession {
    pub session: Name,
}

/// Stops a session and deletes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSession {
    pub session: Name,
    /// Do it also where its snapshots hold the only copy of something.
    #[serde(default)]
    pub force: bool,
}

/// What is left of a session that was removed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    /// The worktrees that stay, since they hold something of their own.
    pub kept_worktrees: Vec<KeptWorktree>,
}

/// A worktree that outlives its session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeptWorktree {
    pub path: PathBuf,
    pub reason: String,
}

impl fmt::Display for KeptWorktree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Kept {}, since {}", self.path.display(), self.reason)
    }
}

/// Notes that a person has seen how a session ended. Its shells get the connection's SSH agent, if it has one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkSeen {
    /// Without it, every session.
    pub session: Option<Name>,
}

/// Says which session a person is looking at through this connection. Nobody is alerted about it meanwhile.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FocusSession {
    /// Without it, none.
    pub session: Option<Name>,
}

/// Starts `session/changed`. The first one has the sessions that are at work or need a person, and the latest of the
/// rest. Later ones have every session that changes. After a lost connection, subscribe again.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToSessions {
    /// Only this session.
    pub session: Option<Name>,
}

/// Ends `session/changed`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsubscribeFromSessions {}

/// Sessions as they are now. A client that reads slowly misses states in between, and never the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionsChanged {
    pub sessions: Vec<SessionView>,
    /// The ids of sessions that have been deleted.
    pub removed: Vec<SessionId>,
    /// This is the first since subscribing, so what the client knew before may be out of date.
    pub is_first: bool,
    /// The first one left out some older sessions, which `session/list` has.
    pub has_older: bool,
}

/// Lists the options that a session's outside agent offers. They are known once it runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOptions {
    pub session: Name,
    #[serde(flatten)]
    pub paging: Paging,
}

/// One of an outside agent's own options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentOption {
    pub id: String,
    pub name: String,
    pub role: OptionRole,
    /// The id of the value that it has.
    pub current: String,
    pub values: Vec<OptionValue>,
}

/// What an outside agent's option chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OptionRole {
    Mode,
    Model,
    Other,
}

/// A value that an outside agent's option can have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OptionValue {
    pub id: String,
    pub name: String,
}

/// Sets one of an outside agent's own options.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetOption {
    pub session: Name,
    /// Its id or name, or `mode` or `model`.
    pub option: String,
    /// Its id or name.
    pub value: String,
}

/// Starts `alert/raised`, for as long as the connection lasts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeToAlerts {
    /// The caller shows them on this machine's desktop, so the server does not. This needs the `admin` scope.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_desktop: bool,
}

/// An agent needs a person, has finished or has failed, while nobody was looking at it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AlertRaised {
    pub alert: Alert,
    /// The server's own desktop has shown it, or a caller with `as_desktop` is about to.
    pub is_on_desktop: bool,
    /// The session's config has `notify.desktop` on.
    #[serde(default)]
    pub wants_desktop: bool,
}

/// Why a person is wanted. The config's notification command and webhook get the same object.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub event: AlertKind,
    pub session: SessionId,
    /// The session's name.
    pub name: String,
    /// The agent's name.
    pub agent: String,
    pub cwd: PathBuf,
    pub text: String,
    pub at: Millis,
}

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    NeedsYou,
    Finished,
    Failed,
}

impl Alert {
    pub fn title(&self) -> String {
        let what = match self.event {
            AlertKind::NeedsYou => "needs you",
            AlertKind::Finished => "has finished",
            AlertKind::Failed => "has failed",
        };
        format!("{} {what}", self.name)
    }
}
