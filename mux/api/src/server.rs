//! The connection, and the server itself.

use std::fmt::Display;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Env, Paging, Scope};

/// Says who is calling. On the server's socket it has to come first; `ws api` has already called it. Calling it again can
/// give scopes up, and never gets any back.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Initialize {
    /// The program's name, for the audit.
    pub client: String,
    /// Keep only these scopes.
    pub scopes: Option<Vec<Scope>>,
    /// The folder that calls mean where they name none.
    pub cwd: Option<PathBuf>,
    /// The environment variables of new sessions. This needs the `admin` scope. With none, a session gets those of its
    /// project's latest session.
    pub variables: Option<Env>,
    /// From now on, refuse folders outside the projects of `project/list`, and attach to a message only files of its own
    /// project. This holds for every device, and nothing takes it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known_projects_only: bool,
    /// A device's token. It goes in the first call on a WebSocket, and nowhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// What a connection has been given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Initialized {
    /// The server's version.
    pub version: String,
    /// What this connection may do.
    pub scopes: Vec<Scope>,
}

/// Gives the server's process id and version.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetServer {}

/// The server's process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Server")]
pub struct ServerView {
    pub pid: u32,
    pub version: String,
}

/// Checks the config, the store, the sandbox, the providers and the outside agents, as `ws doctor` does.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckServer {
    #[serde(flatten)]
    pub paging: Paging,
}

/// Ends the server, and leaves terminals and turns for the next one, which any client starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestartServer {}

/// Ends every turn and terminal, and then the server.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopServer {}

/// One line of `ws doctor`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// What was checked.
    pub subject: String,
    pub state: Health,
    pub text: String,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It is in order.
    Ok,
    /// Something optional is missing.
    Note,
    /// It is broken.
    Failed,
}

impl Finding {
    pub fn fine(subject: &str, text: impl Into<String>) -> Self {
        Self { subject: subject.into(), state: Health::Ok, text: text.into(), fix: None }
    }

    pub fn note(subject: &str, text: &str, fix: &str) -> Self {
        Self { subject: subject.into(), state: Health::Note, text: text.into(), fix: Some(fix.into()) }
    }

    pub fn failed(subject: &str, text: &str, fix: &str) -> Self {
        Self { state: Health::Failed, ..Self::note(subject, text, fix) }
    }

    pub fn of(subject: &str, result: Result<String, impl Display>, fix: &str) -> Self {
        match result {
            Ok(text) => Self::fine(subject, text),
            Err(error) => Self::failed(subject, &format!("{error:#}"), fix),
        }
    }

    pub fn is_fine(&self) -> bool {
        self.state == Health::Ok
    }
}
