//! What is known of an outside agent that runs its own interface in a terminal, beyond its status.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{SeatStatus, State};
use crate::event::{self, AgentKind, CallStatus, Record, Usage};
use crate::ledger::Ledger;
use crate::{EventId, TerminalId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// `ws` has started the agent's interface on its conversation, in this terminal.
    Opened(TerminalId),
    /// A process of `ws` follows the agent, and will type its messages.
    Watched,
    Located(Whereabouts),
    /// Its watcher is to end it.
    Dismissed,
    /// Its conversation has gone on in `ws`'s own screen.
    Moved,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    /// The agent's own id for its conversation, once that has been saved.
    pub conversation: Option<String>,
    /// The folder that it works in, which may be a worktree of its own making.
    pub folder: Option<PathBuf>,
}

/// A seat's part of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    /// Whether `ws` knows the agent, and so can write to it. Any other program only reports on itself.
    pub takes_messages: bool,
    /// `ws` has started it, and its watcher has not said so yet.
    pub is_opening: bool,
    pub opened_at: EventId,
    pub watched_at: EventId,
    pub is_dismissed: bool,
    pub has_moved: bool,
    pub whereabouts: Whereabouts,
    /// What the agent had used in the terminals before this one. Each watcher counts from nothing.
    pub earlier: Totals,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub usage: Usage,
    pub dollars: f64,
    pub tool_calls: u64,
}

/// How things stand with such an agent, and what has been said since the last one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub status: SeatStatus,
    pub whereabouts: Whereabouts,
    pub entries: Vec<Entry>,
}

/// A piece of the conversation, on its way from the agent's own log into ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// `queued` is set for a message that `ws` has typed.
    Prompt {
        text: String,
        queued: Option<EventId>,
    },
    Reply {
        text: String,
    },
    Call {
        name: String,
        subject: String,
        status: CallStatus,
        output: String,
    },
    /// A message was pasted, and never showed in the agent's input box.
    Lost {
        message: EventId,
    },
}

pub(crate) fn fold(ledger: &mut Ledger, record: &Record) {
    match &record.event {
        event::Event::Outside(super::Event::Seat { news }) => apply(ledger, record.id, news),
        event::Event::Outside(_) => super::fold(ledger, record),
        _ => {}
    }
}

fn apply(ledger: &mut Ledger, id: EventId, event: &Event) {
    let seat = &mut ledger.outside.seat;
    match event {
        Event::Opened(opened_in) => {
            if let AgentKind::Seated { terminal, .. } = &mut ledger.kind {
                *terminal = *opened_in;
            }
            let usage = ledger.usage.unwrap_or_default();
            seat.earlier = Totals { usage, dollars: ledger.dollars, tool_calls: ledger.tool_calls };
            seat.takes_messages = true;
            seat.is_opening = true;
            seat.is_dismissed = false;
            seat.opened_at = id;
            ledger.outside.state = State::Idle;
            ledger.outside.is_cut_off = false;
        }
        Event::Watched => {
            seat.takes_messages = true;
            seat.is_opening = false;
            seat.watched_at = id;
        }
        Event::Located(whereabouts) => seat.whereabouts = whereabouts.clone(),
        Event::Dismissed => seat.is_dismissed = true,
        Event::Moved => {
            seat.has_moved = true;
            ledger.outside.is_cut_off = false;
        }
    }
}
