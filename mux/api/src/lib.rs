//! The API that the server offers and every client uses: JSON-RPC 2.0 methods, their objects, and their errors.
//!
//! Each subject has a file with its methods' parameters and its objects. [`table`] ties each to its name, reply and
//! scope. The doc comments here are the public reference, and what is not marked as internal is a promise.

pub mod bin;
pub mod command;
pub mod composer;
pub mod conversation;
pub mod device;
mod error;
pub mod history;
pub mod layout;
pub mod message;
pub mod model;
pub mod notification;
mod page;
pub mod plugin;
pub mod project;
pub mod pull_request;
pub mod queue;
#[cfg(test)]
mod reference;
pub mod report;
pub mod request;
pub mod review;
pub mod schema;
mod scope;
pub mod server;
pub mod session;
pub mod table;
mod target;
pub mod telegram;
pub mod terminal;
pub mod transcript;
pub mod wire;
pub mod workflow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use ws_log::event::{Diff, Millis, Reach, now};
pub use ws_log::settings::{Effort, Environment, Mode, Permissions, Settings};
pub use ws_log::{EventId, Machine, ScheduleId, SessionId, TaskId, TerminalId, TurnId};

pub use self::error::{Error, ErrorCode};
pub use self::notification::Notification;
pub use self::page::{Order, Page, Paged, Paging};
pub use self::scope::Scope;
pub use self::table::Method;
pub use self::target::{Location, Name, NewSession, Options, Target};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The longest message that a person can send.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;
/// What `agent` calls ws's own agent.
pub const OWN_LOOP: &str = "ws";

/// Environment variables, by name.
pub type Env = std::collections::BTreeMap<String, String>;

/// The reply of a method that has nothing to say.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

/// What happened, in words for a person.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Empty when there is nothing to say.
    pub text: String,
}

impl From<String> for Report {
    fn from(text: String) -> Self {
        Self { text }
    }
}
