//! What hooks have done that has to outlast a restart.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "hook", rename_all = "snake_case")]
pub enum Event {
    /// Hooks were told that the session began, so they are owed its end.
    SessionStarted,
    SessionEnded,
    /// A hook has something for the model to know.
    AddedContext {
        text: String,
    },
    /// A hook would not let the turn end, and the model is told why.
    KeptWorking {
        reason: String,
    },
    /// A hook wants the turn to end before its next step.
    Halted {
        reason: String,
    },
}
