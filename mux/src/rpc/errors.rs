//! Gives each failure its code.

use ws_api::{Error, ErrorCode};
use ws_pty::shortage;

use crate::refusals::{BinIsFull, NoModel, NoSandbox, OthersChanges, WouldLoseWork};

pub fn for_caller(error: anyhow::Error) -> Error {
    let error = shortage::explain(error);
    let code = if let Some(coded) = error.downcast_ref::<Error>() {
        coded.code
    } else if error.is::<NoModel>() {
        ErrorCode::NoModel
    } else if error.is::<NoSandbox>() {
        ErrorCode::NoSandbox
    } else if error.is::<OthersChanges>() {
        ErrorCode::OthersChanges
    } else if error.is::<BinIsFull>() || error.is::<WouldLoseWork>() {
        ErrorCode::WouldLoseWork
    } else {
        ErrorCode::Failed
    };
    Error::new(code, format!("{error:#}"))
}

pub fn invalid(why: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidParams, why)
}
