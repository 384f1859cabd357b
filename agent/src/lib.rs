//! An agent turns inputs into events. This crate holds the events, their folds, and the loop that `ws` runs itself.
//!
//! The loop keeps no state of its own: each step is worked out from the log, so after a crash it simply runs again.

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
pub mod event;
pub mod files;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod ids;
pub mod image;
pub mod ledger;
pub mod library;
pub mod lineage;
pub mod mcp;
pub mod outside;
pub mod place;
pub mod provider;
pub mod safety;
pub mod settings;
pub mod spend;
pub mod task;
pub mod tools;
pub mod turn;
pub mod wakeup;
pub mod workflow;

pub use ids::{CallKey, EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId};
pub use turn::host::{Host, LastChange, Progress, Writing};

/// In hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}
