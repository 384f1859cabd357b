//! An agent turns inputs into events. This crate holds the loop that `ws` runs itself, and all that it calls on.
//!
//! The loop keeps no state of its own: each step is worked out from the log, so after a crash it simply runs again.

pub mod files;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod image;
pub mod library;
pub mod mcp;
pub mod outside;
pub mod place;
pub mod provider;
pub mod safety;
pub mod spend;
pub mod tools;
pub mod turn;
pub mod wakeup;
pub mod workflow;

pub use turn::host::{Host, LastChange, OutsideAgent, Progress, Writing};
pub use ws_log::{CallKey, EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId};
pub use ws_log::{access, context, event, ledger, lineage, settings, task};

/// In hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes))
}
