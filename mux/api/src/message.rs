//! Writing to an agent, and waiting for its turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EventId, SessionId, Target, TurnId};

/// Sends a message. It is only ever text: one that starts with `!` or `/` runs nothing. During a turn, the agent gets it
/// at its next step. If the agent has asked a question in words, the message is the answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendMessage {
    pub session: Target,
    /// At most 8 MiB. `@path` attaches a file that the agent may read.
    pub text: String,
    /// Nobody will answer requests, so they are denied at once.
    #[serde(default)]
    pub unattended: bool,
    /// Write to the session's main agent, also where its `lead` is another.
    #[serde(default)]
    pub to_main_agent: bool,
}

impl SendMessage {
    pub fn new(session: impl Into<Target>, text: impl Into<String>) -> Self {
        Self { session: session.into(), text: text.into(), unattended: false, to_main_agent: false }
    }
}

/// Work that has been stored, and will be done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SentMessage")]
pub struct Sent {
    /// The session or the agent that has it.
    pub session: SessionId,
    /// The turn that takes it up.
    pub turn: TurnId,
    /// A cursor from just before it, for `transcript/subscribe` and `event/subscribe`.
    pub after: EventId,
}

/// Waits until a turn has ended. A turn that asks a person goes on until someone answers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForTurn {
    pub turn: TurnId,
    /// Reply after this long at the latest, with the state `working` or `waiting`.
    pub timeout_seconds: Option<f64>,
}

/// An agent's work on one or more messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Turn")]
pub struct TurnView {
    pub id: TurnId,
    pub session: SessionId,
    pub state: TurnState,
    /// The text of the agent's last reply in this turn.
    pub answer: String,
    /// Why it failed.
    pub error: Option<String>,
    /// The event that ended it.
    pub last_event: Option<EventId>,
}

/// How far a turn has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnState {
    /// The agent is at work, or the turn waits for its start.
    Working,
    /// It waits for a person.
    Waiting,
    /// The agent has finished.
    Done,
    /// It could not go on, and `error` says why.
    Failed,
    /// Someone ended it.
    Interrupted,
}
