//! What the log is folded into for people to read: transcripts, the audit, a turn's result, a diff, and `/status`.

pub mod audit;
pub mod diff;
mod status;
pub mod transcript;
pub mod turn;
