//! A session is a log of events. This crate holds the ids, the events with every type that they store, and the folds
//! that turn a log into a session's state ([`ledger`]) and into what its model is sent ([`context`]).
//!
//! It does no I/O and knows nothing of providers, tools or the store, so every other crate can stand on it.

/// For a type that serde writes with `Display` and reads with `FromStr`.
macro_rules! stored_as_text {
    ($type:ident) => {
        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    };
}

pub mod access;
pub mod context;
pub mod delivery;
pub mod event;
pub mod hook;
mod ids;
pub mod ledger;
pub mod lineage;
pub mod model;
pub mod outside;
pub mod place;
pub mod quota;
pub mod role;
pub mod settings;
pub mod spend;
pub mod task;
pub mod workflow;

pub use ids::{CallKey, EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId, TurnId};

/// Cuts a text after `limit` characters, and marks the cut with an ellipsis.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
