//! Where the agents that `ws` knows depart from ACP, or add to it.

use serde_json::{Map, Value, json};
use ws_log::event::Usage;
use ws_log::outside::Steering;

use crate::outside::Profile;
use crate::outside::watch::number;

/// Claude Code's adapter sends the messages of its SDK under this name, when it is asked to.
pub const CLAUDE_SDK_MESSAGE: &str = "_claude/sdkMessage";

/// Whose way of speaking ACP an agent has.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Claude,
    Codex,
    OpenCode,
    Gemini,
    Standard,
}

/// The tokens of one request that a sub-agent made to its model.
pub struct SubAgentUsage {
    /// The id of the message that gave the sub-agent its task.
    pub task: String,
    /// The model's own id for its reply. A later report with the same id takes the place of this one.
    pub reply: String,
    pub usage: Usage,
}

impl Dialect {
    pub fn of(profile: &Profile) -> Self {
        match profile.recipe.map(|recipe| recipe.name) {
            Some("claude") => Self::Claude,
            Some("codex") => Self::Codex,
            Some("opencode") => Self::OpenCode,
            Some("gemini") => Self::Gemini,
            _ => Self::Standard,
        }
    }

    /// Whether it has a mode of its own by the name `plan`, which has to be known before it has started.
    pub fn has_plan_mode(self) -> bool {
        matches!(self, Self::Claude | Self::OpenCode | Self::Gemini)
    }

    /// What goes in `_meta` when a conversation is opened.
    pub(super) fn opening_meta(self) -> Option<Map<String, Value>> {
        // Only its SDK's messages have the tokens of a sub-agent.
        let for_claude = json!({"claudeCode": {"emitRawSDKMessages": [{"type": "assistant"}]}});
        if self == Self::Claude { for_claude.as_object().cloned() } else { None }
    }

    /// Gemini takes any error for a failure to read, and then refuses to create the file.
    pub(super) fn reads_missing_file_as_empty(self) -> bool {
        self == Self::Gemini
    }

    /// Whether it says when it has finished what it began unprompted, as [`ends_unprompted_turn`] tells.
    pub(super) fn marks_end_of_unprompted_turn(self) -> bool {
        self == Self::Claude
    }

    /// Gemini tells of a new mode in the text of a message.
    pub(super) fn mode_in_message(self, text: &str) -> Option<&str> {
        if self == Self::Gemini { text.strip_prefix("[MODE_UPDATE] ") } else { None }
    }

    /// Gemini's request about a plan only names the file that it has written the plan to.
    pub(super) fn plan_file_in_title(self, title: &str) -> Option<&str> {
        if self == Self::Gemini { title.strip_prefix("Requesting plan approval for: ") } else { None }
    }

    /// Gemini replays its own notes to the model as if a person had written them.
    pub(super) fn is_replayed_noise(self, text: &str) -> bool {
        let starts = ["<session_context>", "[Function Response: ", "[Function Call: "];
        self == Self::Gemini && starts.iter().any(|start| text.trim_start().starts_with(start))
    }
}

/// The command that signs a person in to one of the known agents. A fork may have another, so it gets none here.
pub fn sign_in_command(profile: &Profile) -> Option<Vec<String>> {
    let recipe = profile.recipe?;
    if profile.config.acp != recipe.acp {
        return None;
    }
    let arguments: &[&str] = match Dialect::of(profile) {
        Dialect::Claude => &["--cli", "auth", "login"],
        Dialect::Codex => &["cli", "login"],
        Dialect::OpenCode => &["auth", "login"],
        // It signs in only in its own interface.
        Dialect::Gemini => &[],
        Dialect::Standard => return None,
    };
    Some(recipe.acp[..1].iter().chain(arguments).map(|word| word.to_string()).collect())
}

/// Reads from the answer to `initialize` how a message reaches the agent in the middle of a turn.
pub fn steering_of(introduction: &Value) -> Option<Steering> {
    if introduction["_meta"]["steering"]["supported"] == true {
        Some(Steering::Request)
    } else if introduction["agentInfo"]["name"] == "OpenCode" {
        Some(Steering::SecondPrompt)
    } else {
        None
    }
}

/// Claude Code says in the last `usage_update` of a turn what began it.
pub fn ends_unprompted_turn(update: &Value) -> bool {
    update["sessionUpdate"] == "usage_update" && !update["_meta"]["_claude/origin"].is_null()
}

/// Reads a [`CLAUDE_SDK_MESSAGE`]. One of the main agent's gives `None`, since the answer to the prompt counts those.
pub fn claude_sub_agent_usage(params: &Value) -> Option<SubAgentUsage> {
    let task = params["message"]["parent_tool_use_id"].as_str()?.into();
    let reply = &params["message"]["message"];
    let tokens = &reply["usage"];
    let cached = number(&tokens["cache_read_input_tokens"]);
    let cache_written = number(&tokens["cache_creation_input_tokens"]);
    let input = number(&tokens["input_tokens"]).saturating_add(cached).saturating_add(cache_written);
    let usage = Usage { input, cached, cache_written, output: number(&tokens["output_tokens"]) };
    Some(SubAgentUsage { task, reply: reply["id"].as_str()?.into(), usage })
}
