//! What the log says of a terminal. Its output is not in the log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ws_pty_protocol::Touches;

use crate::{CallKey, TerminalId};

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
    /// One of the project's own commands, such as its set-up.
    Script,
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

/// What the model has been told about a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownTerminal {
    pub terminal: TerminalId,
    /// How far into its output the model has read.
    pub offset: u64,
    /// What a person had done to it by then.
    pub touches: Touches,
    /// Whether it was waiting for input.
    pub waiting: bool,
    pub ended: bool,
}
