//! Methods that only ws's own clients use. They carry ws's private types, and may change in any release.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_log::event::{Answer, Question};
use ws_log::outside::seat::Sighting;
use ws_pty_protocol::screen::{Frame, Screen};
use ws_pty_protocol::{Request, Side, Snapshot};

use crate::layout::Change;
use crate::{EventId, SessionId, TerminalId};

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
    /// The names of the processes of the foreground job, which the screen has asked for.
    Foreground(Vec<String>),
    /// The program asks for the focus to move to the pane on this side.
    Leave(Side),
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
    /// How many entries its log has from earlier terminals.
    pub entries: u64,
}

/// Says what such an agent is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportSeat {
    pub agent: SessionId,
    pub sighting: Sighting,
    /// How many entries came before these, so that a repeat stores none twice.
    pub earlier_entries: u64,
}

/// Waits for the first message after `after` that is to be typed into such an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NextSeatMessage {
    pub agent: SessionId,
    pub after: EventId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeatMessage {
    pub id: EventId,
    pub text: String,
}

/// Waits until such an agent is to be ended, because its conversation goes on elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AwaitDismissal {
    pub agent: SessionId,
}

/// Puts such an agent's request in the queue, for as long as the caller stays and the agent's own dialog is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AskForSeat {
    pub agent: SessionId,
    pub question: Question,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeatAnswer {
    /// It is `None` if the agent's own dialog has closed.
    pub answer: Option<Answer>,
}
