//! Keys for a terminal, as a client without a keyboard of its own names them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TerminalId;

/// Presses keys, types and pastes, in order and in the form that the program has asked for. It never resizes the
/// terminal. On a connection that has subscribed to the terminal, the echo comes sooner.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendInput {
    pub terminal: TerminalId,
    /// At most 4,096, with 8 MiB of text in all. If one is wrong, none is sent.
    pub inputs: Vec<TerminalInput>,
}

/// One thing that a person does to a terminal. It has exactly one of these fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TerminalInput {
    /// A key as keymaps name it, such as `a`, `enter`, `S-tab`, `C-c` or `f5`.
    pub key: Option<String>,
    /// Text, which is written as it is.
    pub text: Option<String>,
    /// Text, which is marked as a paste if the program has asked for that.
    pub paste: Option<String>,
}
