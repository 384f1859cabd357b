//! What a caller may do.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A group of methods that a caller may use. No scope includes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Look at sessions, conversations, changes and terminals.
    Read,
    /// Start sessions and tasks with the person's defaults, and write to agents.
    Message,
    /// Answer agents' requests, and commit, merge or undo their changes.
    Approve,
    /// Run commands as the person, outside the sandbox, and type into terminals.
    Shell,
    /// Loosen settings, trust files, set up providers, delete things, and stop the server.
    Admin,
}

impl Scope {
    pub const ALL: [Self; 5] = [Self::Read, Self::Message, Self::Approve, Self::Shell, Self::Admin];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|scope| scope.to_string().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("{text:?} is not one of read, message, approve, shell, admin"))
    }
}
