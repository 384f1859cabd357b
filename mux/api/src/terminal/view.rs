//! A terminal, as clients see it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ws_log::event;

use crate::transcript::ItemId;
use crate::{Millis, Reach, SessionId, TerminalId};

/// Follows a terminal's id, in a refusal to steer it.
pub const VIEW_ONLY: &str = "is view-only: its agent runs the command itself. Interrupt the agent to stop it";

/// A process on a pseudo-terminal, with its screen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Terminal")]
pub struct TerminalView {
    pub id: TerminalId,
    pub session: SessionId,
    /// The agent that started it. It is null for a person's.
    pub agent: Option<SessionId>,
    pub command: String,
    pub name: Option<String>,
    /// The program that a person's shell is running.
    pub job: Option<String>,
    /// How often the bell of a person's terminal has rung.
    pub bells: u32,
    /// A person's terminal that still runs has printed since a screen last had it in a pane.
    #[serde(default)]
    pub has_unseen_output: bool,
    pub purpose: Purpose,
    /// The tool call that started it.
    pub item: Option<ItemId>,
    pub reach: Reach,
    pub state: TerminalState,
    /// In a sandbox or container, a command that a signal ends may have 128 plus that number here.
    pub exit_code: Option<i32>,
    /// The number of the signal that ended it.
    pub signal: Option<i32>,
    /// The processes that outlived the command.
    pub background: Vec<Process>,
    /// It waits for input that no agent is about to give.
    pub needs_person: bool,
    /// It shows the output of a command that it cannot reach.
    pub is_view_only: bool,
    /// It was started as a popup. It is one for as long as no layout holds it.
    #[serde(default)]
    pub is_popup: bool,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
}

/// How far a terminal's command has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminalState {
    /// It is at work.
    Running,
    /// It waits for input.
    Waiting,
    /// It has ended, and `exit_code` or `signal` says how.
    Exited,
    /// Nobody saw it end, as after a reboot.
    Lost,
}

impl fmt::Display for TerminalState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Why a terminal was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// An agent called a tool.
    Tool,
    /// An outside agent ran a command whose call is not known.
    Agent,
    /// It is an objective's check.
    Check,
    /// A person ran `!cmd`, whose output the agent gets.
    Command,
    /// A person ran `!!cmd`.
    PrivateCommand,
    /// It is a person's interactive shell.
    Shell,
    /// A person started a program.
    Program,
    /// ws runs a commit, merge, checkout or removal.
    Git,
    /// ws runs one of the project's own commands, such as its set-up.
    Script,
}

impl Purpose {
    pub fn is_persons_command(self) -> bool {
        matches!(self, Self::Command | Self::PrivateCommand)
    }
}

impl From<event::Purpose> for Purpose {
    fn from(stored: event::Purpose) -> Self {
        match stored {
            event::Purpose::Tool(_) => Self::Tool,
            event::Purpose::Agent => Self::Agent,
            event::Purpose::Check => Self::Check,
            event::Purpose::Command { shared: true } => Self::Command,
            event::Purpose::Command { shared: false } => Self::PrivateCommand,
            event::Purpose::Shell => Self::Shell,
            event::Purpose::Program => Self::Program,
            event::Purpose::Git => Self::Git,
            event::Purpose::Script => Self::Script,
        }
    }
}

/// A process that outlived its terminal's command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    /// On the host. It is null in a container.
    pub pid: Option<i32>,
    pub name: String,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} (pid {pid})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl TerminalView {
    pub fn title(&self) -> &str {
        self.name.as_ref().or(self.job.as_ref()).unwrap_or(&self.command)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, TerminalState::Running | TerminalState::Waiting)
    }

    /// It is an agent's, and no sandbox or container holds it.
    pub fn is_unconfined(&self) -> bool {
        self.agent.is_some() && self.reach == Reach::Host
    }

    /// The command or something it started is still there.
    pub fn has_processes(&self) -> bool {
        self.is_running() || !self.background.is_empty()
    }
}
