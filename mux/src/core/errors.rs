//! The failures that a caller of the API can tell by their codes, and that any subject may meet.

use ws_api::{Error, ErrorCode};

pub fn not_found(message: String) -> Error {
    Error::new(ErrorCode::NotFound, message)
}

/// An agent or git is at work, and the caller can wait for it.
pub fn busy(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::Busy, message)
}
