//! What a folder offers an agent, so that a client needs no disk of its own.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Environment, Location, Millis, Paging};

/// Lists the projects that have sessions, the latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProjects {
    #[serde(flatten)]
    pub paging: Paging,
}

/// A project that has sessions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KnownProject {
    pub folder: PathBuf,
    /// How many sessions it has.
    pub sessions: u32,
    pub updated_at: Millis,
}

/// Gives the project that a folder is in.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetProject {
    #[serde(flatten)]
    pub location: Location,
}

/// The project that a folder is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Project")]
pub struct ProjectView {
    /// The top of the git checkout, or else the folder itself. The home folder is no project, and has null.
    pub root: Option<PathBuf>,
    /// It is a git checkout, so sessions can have worktrees.
    pub is_git: bool,
    /// The branch that it is on.
    pub branch: Option<String>,
    /// The files that ws ignores until a person trusts them.
    pub untrusted: Vec<PathBuf>,
    /// The file in which agents keep what they remember of it.
    pub memory_file: PathBuf,
}

/// Lists a project's files that could run programs, and that nobody has trusted as they are now.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListUntrusted {
    #[serde(flatten)]
    pub location: Location,
    /// Also list those that only an outside agent would obey.
    #[serde(default)]
    pub outside_agents: bool,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A file that ws ignores until a person trusts it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UntrustedFile {
    /// From the top of the project.
    pub path: PathBuf,
    /// Its contents. Show them to the person before `trust/grant`.
    pub text: String,
    pub sha256: String,
}

/// Trusts files until they change. It trusts none if any has changed since it was listed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantTrust {
    #[serde(flatten)]
    pub location: Location,
    /// Those that the person has read.
    pub files: Vec<TrustedFile>,
}

/// A file from `trust/list`, as a person has read it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustedFile {
    pub path: PathBuf,
    /// As `trust/list` gave it.
    pub sha256: String,
}

impl From<&UntrustedFile> for TrustedFile {
    fn from(file: &UntrustedFile) -> Self {
        Self { path: file.path.clone(), sha256: file.sha256.clone() }
    }
}

/// Lists the agents that a new session can have.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAgents {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// An agent that a new session can have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentChoice {
    pub name: String,
    pub kind: AgentKind,
    pub description: String,
    /// Why it cannot be used, such as that it is not installed.
    pub problem: Option<String>,
    /// How to install it, while it is missing: a command or an address. Where that is npm's, a session asks and does it.
    #[serde(default)]
    pub install: Option<String>,
}

/// What sort of agent it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    /// It is ws's own agent.
    Own,
    /// It is another program, such as Claude Code.
    Outside,
    /// It is ws's own agent, with instructions and limits of its own.
    Role,
}

/// Lists the skills that the command `skill` can use.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSkills {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// Instructions that an agent can load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Skill")]
pub struct SkillView {
    pub name: String,
    pub description: String,
}

/// Lists where an agent's commands can run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListEnvironments {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A place where an agent's commands can run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EnvironmentChoice")]
pub struct EnvironmentView {
    pub name: Environment,
    /// For a container, its image.
    pub description: String,
}

/// Lists the MCP servers that are defined for a folder. It starts none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListMcpServers {
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// An MCP server, and how it stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "McpServerStatus")]
pub struct McpServerView {
    pub name: String,
    /// In a few words, such as `connected` or `not started`.
    pub state: String,
    /// Its program's name or its host, without arguments or keys.
    pub description: String,
    /// How many tools it has. This is 0 until it has connected.
    pub tools: u32,
}

/// Finds files by a part of their path, the likeliest first. It looks at the first 50,000 that git does not ignore.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchFiles {
    /// A part of the path.
    pub query: String,
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    pub paging: Paging,
}

/// A file that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "File")]
pub struct FileView {
    /// From the folder that was searched.
    pub path: String,
}
