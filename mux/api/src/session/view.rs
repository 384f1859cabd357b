//! A session and its agents, as clients see them.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DiffSize, Quota};
use crate::layout::Layouts;
use crate::pull_request::PullRequest;
use crate::request::RequestView;
use crate::terminal::TerminalView;
use crate::{EventId, Millis, SessionId, Settings, TerminalId};

/// What a session or an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// It is at work.
    Working,
    /// It waits for a person.
    Waiting,
    /// It has nothing to do.
    Idle,
    /// Its last turn failed.
    Failed,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A conversation with an agent, together with its sub-agents and terminals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Session")]
pub struct SessionView {
    pub id: SessionId,
    pub name: String,
    /// The folder that it works in.
    pub cwd: PathBuf,
    /// The top of its project. For a worktree, this is the checkout that the person knows.
    pub project: Option<PathBuf>,
    /// Its worktree's branch, if it has a worktree.
    pub branch: Option<String>,
    /// The branch that its worktree began from and is merged into.
    pub base: Option<String>,
    /// How much it has changed, as of its last turn.
    #[serde(default)]
    pub diff: DiffSize,
    /// The other sessions that have changed the same lines, in checkouts of their own.
    #[serde(default)]
    pub overlaps: Vec<Overlap>,
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// Its agent is given failed checks, comments and conflicts as they come, and its answer to them is pushed.
    #[serde(default)]
    pub is_following_up: bool,
    /// For one of several attempts at a task, this is the first of them.
    #[serde(default)]
    pub first_attempt: Option<SessionId>,
    /// How its objective's check, or the command `check`, has ended since its last message.
    #[serde(default)]
    pub has_passed_check: Option<bool>,
    /// A person has put it out of the list. A message brings it back.
    #[serde(default)]
    pub is_archived: bool,
    #[serde(flatten)]
    pub settings: Settings,
    /// The sandbox cannot start on this machine.
    pub is_sandbox_broken: bool,
    pub is_workflow: bool,
    /// What all its agents have cost. It is null when any agent's cost is unknown.
    pub cost_usd: Option<f64>,
    pub state: Activity,
    /// A turn has ended since anyone looked.
    pub unseen: bool,
    pub updated_at: Millis,
    /// Why the store refuses this session's writes, while it does.
    pub store_error: Option<String>,
    /// The main agent first, and each one's sub-agents after it.
    pub agents: Vec<AgentView>,
    /// The agent in a terminal that the session's messages go to. It is null where they go to the main agent.
    #[serde(default)]
    pub lead: Option<SessionId>,
    /// Oldest first, with offers last.
    pub requests: Vec<RequestView>,
    /// The servers that listen in its sandboxes.
    pub ports: Vec<PortView>,
    /// Those that run or have a pane, and the latest of the rest. Long commands are cut short here.
    pub terminals: Vec<TerminalView>,
    /// Where ws's own screen puts its panes. Only that screen can change them, so they are not part of the promise.
    #[schemars(skip)]
    pub layouts: Layouts,
}

/// Another session that has changed the same lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overlap {
    pub session: SessionId,
    /// The files that those lines are in.
    pub paths: Vec<String>,
}

/// A port on which a program in a sandbox listens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Port")]
pub struct PortView {
    /// The number that the program sees.
    pub port: u16,
    /// Where a person reaches it.
    pub url: String,
}

impl SessionView {
    /// It may be changing the project's own files right now.
    pub fn is_writing_in_place(&self) -> bool {
        self.branch.is_none() && !self.settings.is_read_only() && self.agents.iter().any(AgentView::is_in_turn)
    }

    /// The agent that the session's messages go to.
    pub fn lead(&self) -> &AgentView {
        self.lead.and_then(|id| self.agent(id)).unwrap_or(&self.agents[0])
    }

    /// Whether nothing more will happen in it until a person does something that it is waiting for.
    pub fn needs_person(&self) -> bool {
        let is_blocked = self.pull_request.as_ref().is_some_and(PullRequest::is_blocked) && !self.is_following_up;
        match self.state {
            Activity::Waiting => true,
            Activity::Failed => self.unseen && !self.is_archived,
            Activity::Idle => is_blocked && !self.is_archived,
            Activity::Working => false,
        }
    }

    /// Whether any of its agents was cut off.
    pub fn is_cut_off(&self) -> bool {
        self.agents.iter().any(|agent| agent.outside.as_ref().is_some_and(|outside| outside.is_cut_off))
    }

    pub fn agent(&self, id: SessionId) -> Option<&AgentView> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    pub fn terminal(&self, id: TerminalId) -> Option<&TerminalView> {
        self.terminals.iter().find(|terminal| terminal.id == id)
    }
}

/// One agent of a session. Its figures are its own alone, and null where they are unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Agent")]
pub struct AgentView {
    /// The main agent has its session's id.
    pub id: SessionId,
    /// The agent that started it. It is null for the main agent.
    pub parent: Option<SessionId>,
    pub name: String,
    /// The start of its latest message.
    pub task: String,
    pub state: Activity,
    /// What it is doing, or how its last turn ended.
    pub status: String,
    pub model: Option<String>,
    pub branch: Option<String>,
    /// It is null for an outside agent's own sub-agent, whose cost is part of that agent's.
    pub cost_usd: Option<f64>,
    /// Cached tokens are included.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Requests to the model that were cut short. What they used is unknown, and is not in the counts.
    pub cut_requests: u64,
    /// How much of the model's window is filled.
    pub context_tokens: Option<u64>,
    /// The size of that window, in tokens.
    pub context_window: Option<u64>,
    pub tool_calls: u64,
    /// How long it has worked.
    pub elapsed_ms: Millis,
    /// While a turn runs, the moment at which `elapsed_ms` was right, in Unix milliseconds.
    pub counting_since: Option<Millis>,
    /// The start of each message that waits for it.
    pub queued: Vec<String>,
    /// They wait until its turn has ended. Otherwise they reach it at its next step, or for an agent in a terminal, once
    /// its input box is empty and no dialog is open.
    #[serde(default)]
    pub queue_waits_for_turn: bool,
    /// The limits of its subscription, the fullest first, where it or its provider tells of them.
    #[serde(default)]
    pub quotas: Vec<Quota>,
    /// The first hundred of the files that its tools have changed.
    pub files: Vec<String>,
    /// What really confines it, in a few words.
    pub confinement: String,
    /// It is null for ws's own agent.
    pub outside: Option<OutsideView>,
}

/// What is particular to an agent that is another program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OutsideAgent")]
pub struct OutsideView {
    pub name: String,
    /// The agent's own mode.
    pub mode: Option<String>,
    /// It changes when the agent's options or commands do.
    pub offered_at: EventId,
    /// The terminal in which its own interface runs, if it does.
    pub terminal: Option<TerminalId>,
    /// It was at work or open when the machine or the server stopped. The command `reopen` takes it up again.
    #[serde(default)]
    pub is_cut_off: bool,
}

impl OutsideView {
    /// Some agents' ids are URLs that end with the name.
    pub fn mode_label(&self) -> Option<&str> {
        self.mode.as_deref()?.rsplit('#').next()
    }
}

impl AgentView {
    pub fn elapsed_at(&self, now: Millis) -> Millis {
        self.elapsed_ms + self.counting_since.map_or(0, |since| (now - since).max(0))
    }

    /// Input and output together.
    pub fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }

    /// Words to follow its counts.
    pub fn unknown_part(&self) -> String {
        match self.cut_requests {
            0 => String::new(),
            1 => "; one cut request is unknown".into(),
            count => format!("; {count} cut requests are unknown"),
        }
    }

    pub fn is_in_turn(&self) -> bool {
        self.counting_since.is_some()
    }
}
