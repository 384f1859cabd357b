//! The `/commands` that act on a session. A client adds only those that are about its own screen.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::message::Sent;
use crate::{Name, Paging, Scope, SessionId, Target};

/// Lists a session's commands, with its skills, or with those that its outside agent offers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCommands {
    /// Without this or `cwd`, all of ws's own.
    pub session: Option<Name>,
    /// List those that a new session of the own agent would have in this folder.
    pub cwd: Option<std::path::PathBuf>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Something that a person types after a `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Command")]
pub struct CommandView {
    pub name: String,
    pub description: String,
    /// The form of the words that may follow. It is empty where none do.
    pub argument: String,
    /// What a caller needs to run it.
    pub scope: Scope,
    /// It is an outside agent's own.
    pub is_agents_own: bool,
    /// It is a skill, a command from a file, or an MCP server's prompt.
    #[serde(default)]
    pub is_skill: bool,
}

/// Runs a command. It needs the scope that `command/list` gives for it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    pub session: Target,
    /// Without the `/`, in any letter case.
    pub name: String,
    /// The words after it.
    #[serde(default)]
    pub argument: String,
    /// Nobody will answer the requests of a turn that it starts, so they are denied at once.
    #[serde(default)]
    pub unattended: bool,
}

impl RunCommand {
    pub fn new(session: impl Into<Target>, name: &str, argument: &str) -> Self {
        Self { session: session.into(), name: name.into(), argument: argument.into(), unattended: false }
    }
}

/// What a command did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandResult {
    /// The session that it ran in, or the one that it made.
    pub session: SessionId,
    /// What it has to say. It may be empty.
    pub text: String,
    /// The work that it started, if any.
    pub sent: Option<Sent>,
}

/// A row of the table. The screen also takes its keys' descriptions from here, where no server need run.
pub struct CommandInfo {
    pub name: &'static str,
    pub argument: &'static str,
    pub scope: Scope,
    pub description: &'static str,
    /// An outside agent may have its own by this name.
    pub needs_own_agent: bool,
}

const fn any(name: &'static str, argument: &'static str, scope: Scope, description: &'static str) -> CommandInfo {
    CommandInfo { name, argument, scope, description, needs_own_agent: false }
}

const fn own(name: &'static str, argument: &'static str, scope: Scope, description: &'static str) -> CommandInfo {
    CommandInfo { needs_own_agent: true, ..any(name, argument, scope, description) }
}

pub const COMMANDS: &[CommandInfo] = &[
    any("always", "[REQUEST]", Scope::Approve, "Approve it, and save its rule for this project"),
    any("approve", "[REQUEST]", Scope::Approve, "Approve the request that is shown"),
    any("archive", "[off]", Scope::Shell, "Stop the session and put it out of the list, or bring it back"),
    any("branch", "[NAME]", Scope::Message, "Copy the conversation into a new session"),
    any("check", "[COMMAND]", Scope::Shell, "Run a check in each attempt at the task"),
    any("checks", "", Scope::Message, "Ask how the pull request stands"),
    own("clear", "", Scope::Message, "Start the conversation afresh, in the same folder"),
    own("compact", "[FOCUS]", Scope::Message, "Summarise the conversation to make room"),
    own("context", "", Scope::Read, "Show what fills the model's window"),
    own("cost", "", Scope::Read, "Show the session's tokens and cost"),
    any("deny", "[REQUEST]", Scope::Approve, "Deny the request that is shown"),
    own("diff", "", Scope::Read, "Review the session's changes"),
    any("env", "[NAME]", Scope::Admin, "Choose where commands run"),
    any("everywhere", "[REQUEST]", Scope::Admin, "Approve it, and save its rule for every project"),
    own("fast", "[on|off]", Scope::Message, "Pay for the provider's faster tier, or stop"),
    any("fix", "[anyone]", Scope::Admin, "Give the agent the pull request's failed checks, comments and conflicts"),
    any("follow-up", "[on|off]", Scope::Admin, "Have the agent mend the pull request by itself, or stop"),
    any("handover", "AGENT [review] [WORDS]", Scope::Message, "Give the work to another agent, to go on or to review"),
    own("init", "[WORDS]", Scope::Message, "Have the agent write this project's AGENTS.md"),
    any("interrupt", "", Scope::Message, "Interrupt the agent or the terminal"),
    any("keep", "", Scope::Admin, "Keep this attempt, and put the others' work in the bin"),
    own("mcp", "[login|logout|add SERVER]", Scope::Admin, "Show the MCP servers, or sign in to one"),
    any("mode", "[MODE]", Scope::Admin, "Choose code, researcher, plan or objective"),
    any("model", "[MODEL]", Scope::Message, "Switch the model"),
    any("move", "FOLDER", Scope::Admin, "Say where the project is, after it has moved"),
    any("objective", "COMMAND", Scope::Admin, "Work until a command passes"),
    any("permissions", "[auto|manual|plan|accept-all]", Scope::Admin, "Choose what asks first"),
    any("ports", "", Scope::Read, "List the session's servers"),
    any("queue", "[TASK]", Scope::Message, "Queue a task, or list the queue"),
    own("reasoning", "[EFFORT]", Scope::Message, "Choose how hard the model thinks"),
    any("reload-mcp", "", Scope::Message, "Start the MCP servers again"),
    any("rename", "NAME", Scope::Message, "Rename the session"),
    any("rename-session", "NAME", Scope::Message, "Rename the session"),
    any("reopen", "", Scope::Shell, "Take up the agents that a reboot cut off"),
    any("requests", "", Scope::Read, "List the requests that wait"),
    any("resolve", "", Scope::Message, "Ask the agent to merge its base and resolve the conflicts"),
    any("retry", "", Scope::Message, "Try a failed or interrupted turn again"),
    own("review", "", Scope::Read, "Review the session's changes"),
    own("rewind", "[POINT [files [keep|lines|all] [force] [preview]]]", Scope::Message, "Go back to an earlier prompt"),
    any("rollback", "[SNAPSHOT] [keep|lines|all] [force] [preview]", Scope::Approve, "Put the project's files back"),
    any("run", "[COMMAND]", Scope::Shell, "Start the project's server, and show its link"),
    any("set", "[OPTION [VALUE]]", Scope::Admin, "Set one of an outside agent's own options"),
    any("settings", "", Scope::Read, "Show the session's settings"),
    any("skill", "NAME [WORDS]", Scope::Message, "Use a skill"),
    any("skills", "", Scope::Read, "List the skills"),
    any("snapshot", "[LABEL]", Scope::Message, "Save the project's files as they are"),
    any("status", "", Scope::Read, "Show the session's model, policy and files"),
    any("stop", "", Scope::Shell, "End the session's turn and all its terminals"),
    any("switch", "", Scope::Admin, "Move the conversation between ws and the agent's own interface"),
    own("tools", "", Scope::Read, "List the tools and the MCP servers"),
    own("undo", "", Scope::Approve, "Take back the last turn's changes to files"),
    any("usage", "", Scope::Read, "Show the session's tokens and cost"),
    any("workflow", "NAME [KEY=VALUE…]", Scope::Admin, "Run a workflow"),
    any("yolo", "", Scope::Admin, "Stop asking, or start again"),
];

/// It works in a `const`, so that a screen's table of actions can name a command and not repeat its description.
pub const fn find(name: &str) -> Option<&'static CommandInfo> {
    let mut index = 0;
    while index < COMMANDS.len() {
        if COMMANDS[index].name.eq_ignore_ascii_case(name) {
            return Some(&COMMANDS[index]);
        }
        index += 1;
    }
    None
}

impl CommandInfo {
    pub fn view(&self) -> CommandView {
        CommandView {
            name: self.name.into(),
            description: self.description.into(),
            argument: self.argument.into(),
            scope: self.scope,
            is_agents_own: false,
            is_skill: false,
        }
    }
}
