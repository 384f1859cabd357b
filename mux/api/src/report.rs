//! What was done, and what it cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EventId, Millis, Name, Paging, SessionId};

/// Lists every command, edit and approval, oldest first. A page may be empty and still have a `next`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAudit {
    /// Only this session's.
    pub session: Option<Name>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Who did what, and why it was allowed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    /// The event that it comes from.
    pub id: EventId,
    pub at: Millis,
    pub session: SessionId,
    /// The agent that it is about.
    pub agent: SessionId,
    /// An agent's name, `person` or `ws`.
    pub who: String,
    /// What sort of thing was done, in a word.
    pub kind: String,
    /// The command, path or text.
    pub subject: String,
    /// For an answer to a request, this names the client that it came from.
    pub why: String,
}

/// Lists tokens and cost, by day and by agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListUsage {
    #[serde(flatten)]
    pub paging: Paging,
}

/// What one agent used on one day. What is unknown is null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Usage")]
pub struct UsageRow {
    /// In the server's zone, as in `2030-01-31`.
    pub day: String,
    pub session: SessionId,
    /// The agent's id. The main agent has its session's.
    pub agent: SessionId,
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    pub cost_usd: Option<f64>,
}
