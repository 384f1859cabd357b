//! Why a call failed.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! error_codes {
    ($($variant:ident = $number:literal, $name:literal, $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ErrorCode {
            $(#[doc = $meaning] $variant),*
        }

        impl ErrorCode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn number(self) -> i64 {
                match self { $(Self::$variant => $number),* }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }
        }
    };
}

error_codes! {
    ParseError = -32700, "parse_error", "The line is not JSON.";
    InvalidRequest = -32600, "invalid_request", "The JSON is not a JSON-RPC 2.0 request.";
    MethodNotFound = -32601, "method_not_found", "There is no such method.";
    InvalidParams = -32602, "invalid_params", "A parameter is missing, unknown or of the wrong form.";
    Internal = -32603, "internal", "ws hit a bug. `ws log` has more.";
    Failed = 1, "failed", "The call could not be done, for a reason that has no code of its own.";
    Forbidden = 2, "forbidden", "The caller lacks a scope.";
    NotFound = 3, "not_found", "The session, terminal, turn, request, task, schedule or command does not exist.";
    Busy = 4, "busy", "An agent or git is at work there. Wait for it, or interrupt it.";
    NoModel = 5, "no_model", "No model is set up. See `provider/add`.";
    NoSandbox = 6, "no_sandbox", "The sandbox cannot start on this machine.";
    OthersChanges = 7, "others_changes", "Someone else changed some of the files. Choose with `contested`.";
    WouldLoseWork = 8, "would_lose_work", "It would delete the only copy of something. `force` does it anyway.";
    Overloaded = 9, "overloaded", "The server is short of descriptors, or this connection has too many open calls.";
    Disconnected = 10, "disconnected", "The server went away before it answered. The call may have taken effect.";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "ErrorObject", from = "ErrorObject")]
pub struct Error {
    pub code: ErrorCode,
    /// For a person: what failed, and what to do.
    pub message: String,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An error as JSON-RPC writes it.
#[derive(Serialize, Deserialize)]
struct ErrorObject {
    code: i64,
    message: String,
    #[serde(default)]
    data: ErrorData,
}

#[derive(Default, Serialize, Deserialize)]
struct ErrorData {
    name: String,
}

impl From<Error> for ErrorObject {
    fn from(error: Error) -> Self {
        Self { code: error.code.number(), message: error.message, data: ErrorData { name: error.code.name().into() } }
    }
}

impl From<ErrorObject> for Error {
    /// A newer server may have codes that this program does not know.
    fn from(object: ErrorObject) -> Self {
        let known = ErrorCode::ALL.iter().find(|code| code.number() == object.code);
        Self { code: known.copied().unwrap_or(ErrorCode::Failed), message: object.message }
    }
}
