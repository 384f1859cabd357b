//! Methods that only ws's own clients use. They carry ws's private types, and may change in any release.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_log::outside::SeatStatus;
use ws_pty_protocol::screen::{Frame, Screen};
use ws_pty_protocol::{Request, Snapshot};

use crate::layout::Change;
use crate::{SessionId, TerminalId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeLayout {
    pub session: SessionId,
    pub change: Change,
}

/// Passes requests on to a keeper, for a screen that cannot reach it. The first call starts [`Relayed`], and
/// `terminal/unsubscribe` ends it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RelayToKeeper {
    pub terminal: TerminalId,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relayed {
    pub terminal: TerminalId,
    pub news: KeeperNews,
}

/// What a screen hears of a terminal that it watches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeeperNews {
    Frame(Frame),
    /// The program copied this text.
    Clipboard(String),
    Closed {
        last: Box<Snapshot>,
        was_running: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetScrollback {
    pub terminal: TerminalId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scrollback {
    /// Packed text, in base 64.
    pub history: String,
    pub screen: Screen,
}

/// Gives an outside agent's own interface, which runs in this terminal, a place on the rail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenSeat {
    pub terminal: TerminalId,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub agent: SessionId,
    /// The folder through which the agent's shim reaches the server.
    pub door: PathBuf,
}

/// Says what such an agent is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportSeat {
    pub agent: SessionId,
    pub sign: SeatStatus,
}
