//! How a command that is somebody else's child reaches a keeper: frames on a pair of FIFOs.
//!
//! FIFOs, because an agent's sandbox may refuse every socket and still lets these through. An upgrade can put a
//! newer shim before an older server, so these messages only grow.

mod door;
mod feed;
mod frames;
mod visit;

use std::fs::File;

use serde::{Deserialize, Serialize};

pub use self::door::{Caller, Door, Listing};
pub use self::feed::Feed;
pub(crate) use self::frames::{ATOMIC_BYTES, Frames, Piece, bytes, message};
pub use self::visit::ask;
pub(crate) use self::visit::{Visit, knock};
use crate::keeper::reader::Reader;
use crate::protocol::{Exit, Survivor, Touches, Waiting, WatchExit};
use crate::screen::Size;

/// The keeper's ends of the FIFOs. Up is towards the keeper, and down is towards whoever runs the command.
pub struct Wires {
    pub(crate) up: File,
    pub(crate) down: File,
}

/// The first frame up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    /// The command line, as the model wrote it.
    pub command: String,
    /// The agent's id for the tool call, where it says.
    pub call: Option<String>,
    /// The agent has given the command a terminal of its own, through which it may type.
    #[serde(default)]
    pub has_terminal: bool,
    /// This is set when the caller has no command, and only wants this answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wish: Option<serde_json::Value>,
}

/// The first frame down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Welcome {
    Run {
        /// A person may type into the command. Otherwise it reads what the agent gives it.
        takes_input: bool,
        /// The command is not to find the agent's own terminal on its input either.
        #[serde(default)]
        hides_terminal: bool,
    },
    Refuse(String),
    Granted(String),
}

/// What whoever runs the command sends up, whenever it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Report {
    /// This is for the keeper of an older `ws`, which does not know `reader`.
    pub waiting: Option<Waiting>,
    pub reader: Option<Reader>,
    pub agent_typed: bool,
    pub exit: Option<Exit>,
    pub survivors: Vec<Survivor>,
}

impl Report {
    /// After output or input, whatever read before may have stopped.
    pub fn forget_reader(&mut self) {
        self.waiting = None;
        self.reader = None;
    }
}

/// What the keeper sends down, beside keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    Resize(Size),
    Interrupt,
    Terminate,
    Kill,
    Touched(Touches),
    LeftWatchMode(WatchExit),
}
