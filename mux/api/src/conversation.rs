//! Conversations that outside agents began without ws.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Millis, Paging};

/// Lists the conversations that Claude Code, Codex, OpenCode and Gemini CLI have stored for a project, and that no
/// session has. The latest come first, up to 200 for each agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListConversations {
    /// A folder of the project. Without it, the caller's.
    pub cwd: Option<PathBuf>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A conversation that an outside agent has stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Conversation")]
pub struct ConversationView {
    /// The agent's own id for it.
    pub id: String,
    /// A name from `agent/list`.
    pub agent: String,
    /// Its title, or the start of its first message.
    pub title: String,
    /// The folder that it worked in.
    pub cwd: PathBuf,
    pub updated_at: Millis,
}

/// Makes a session that goes on with such a conversation. Its history joins the transcript once the agent has started.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportConversation {
    /// An id from `conversation/list`, or a start of one that no other has.
    pub id: String,
    /// A folder of the project. Without it, the caller's.
    pub cwd: Option<PathBuf>,
}
