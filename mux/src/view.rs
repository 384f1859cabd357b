//! What the server shows of sessions, agents and terminals. The command line prints these as its JSON.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_agent::access::Urgency;
use ws_agent::event::{Millis, Purpose, Question, Reach};
use ws_agent::settings::Settings;
use ws_agent::{CallKey, EventId, ScheduleId, SessionId, TaskId, TerminalId, task};
use ws_pty::protocol::Survivor;

use crate::layout::Layouts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Working,
    /// For a person.
    Waiting,
    Idle,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TerminalState {
    Running,
    /// For input.
    Waiting,
    Exited,
    Lost,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for TerminalState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionView {
    pub id: SessionId,
    pub name: String,
    pub cwd: PathBuf,
    /// For a worktree, the checkout that the person knows.
    pub project: Option<PathBuf>,
    /// Set when it has a worktree.
    pub branch: Option<String>,
    /// The branch that its worktree began from and is merged into.
    pub base: Option<String>,
    /// Its sub-agents' too.
    #[serde(flatten)]
    pub settings: Settings,
    pub is_sandbox_broken: bool,
    pub is_workflow: bool,
    /// Of all its agents; `None` when any is unknown.
    pub cost_usd: Option<f64>,
    pub state: Activity,
    /// A turn has ended since anyone looked.
    pub unseen: bool,
    pub updated_at: Millis,
    /// Set while the store refuses this session's writes.
    pub store_error: Option<String>,
    /// The main agent first, and each one's sub-agents after it.
    pub agents: Vec<AgentView>,
    pub requests: Vec<Approval>,
    /// The servers that listen in its sandboxes.
    pub ports: Vec<PortView>,
    /// Those that run or have a pane, and the latest of the rest.
    pub terminals: Vec<TerminalView>,
    pub layouts: Layouts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortView {
    /// As the program sees it.
    pub port: u16,
    /// As a person reaches it.
    pub url: String,
}

impl SessionView {
    /// It may be changing the project's own files right now.
    pub fn is_writing_in_place(&self) -> bool {
        self.branch.is_none() && !self.settings.is_read_only() && self.agents.iter().any(AgentView::is_in_turn)
    }

    pub fn agent(&self, id: SessionId) -> Option<&AgentView> {
        self.agents.iter().find(|agent| agent.id == id)
    }

    pub fn terminal(&self, id: TerminalId) -> Option<&TerminalView> {
        self.terminals.iter().find(|terminal| terminal.id == id)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentView {
    pub id: SessionId,
    pub parent: Option<SessionId>,
    pub name: String,
    pub task: String,
    pub state: Activity,
    /// What it is doing, or how its last turn ended.
    pub status: String,
    pub model: Option<String>,
    pub branch: Option<String>,
    pub cost_usd: Option<f64>,
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// What these used is unknown, and is not in the counts.
    pub cut_requests: u64,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub tool_calls: u64,
    pub elapsed_ms: Millis,
    /// While a turn runs: the moment at which `elapsed_ms` was right.
    pub counting_since: Option<Millis>,
    pub queued: Vec<String>,
    pub files: Vec<String>,
    /// What really confines it, in a few words.
    pub confinement: String,
    /// `None` for the own loop.
    pub outside: Option<OutsideView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideView {
    pub name: String,
    /// Its own.
    pub mode: Option<String>,
    /// Changes when what it advertises does.
    pub offered_at: EventId,
    /// Set while its own interface runs there.
    pub terminal: Option<TerminalId>,
}

impl AgentView {
    pub fn elapsed_at(&self, now: Millis) -> Millis {
        self.elapsed_ms + self.counting_since.map_or(0, |since| (now - since).max(0))
    }

    /// In and out together.
    pub fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens?))
    }

    /// To follow its counts.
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

/// A question that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: EventId,
    pub agent: SessionId,
    /// `None` for a question about a limit, and for one of the sandbox's.
    pub call: Option<CallKey>,
    /// Set for one of the sandbox's.
    pub urgency: Option<Urgency>,
    pub asked_at: Millis,
    #[serde(flatten)]
    pub question: Question,
}

impl Approval {
    /// Nothing waits for it, and it may be ignored.
    pub fn is_offer(&self) -> bool {
        self.urgency == Some(Urgency::Offer)
    }

    /// What follows the agent's name.
    pub fn wish(&self) -> String {
        format!("{} to {}", if self.is_offer() { "may need" } else { "asks" }, self.question.action)
    }

    pub fn words(&self) -> String {
        format!("{}: {}", self.wish(), self.question.subject)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerminalView {
    pub id: TerminalId,
    pub session: SessionId,
    /// `None` for a person's.
    pub agent: Option<SessionId>,
    pub command: String,
    pub name: Option<String>,
    pub purpose: Purpose,
    pub reach: Reach,
    pub state: TerminalState,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Processes that outlived the command.
    pub background: Vec<Survivor>,
    /// It waits for input that no agent is about to give.
    pub needs_person: bool,
    /// It shows the output of a command that it cannot reach.
    pub is_view_only: bool,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
}

pub const VIEW_ONLY: &str = "is view-only: its agent runs the command itself. Interrupt the agent to stop it";

impl TerminalView {
    pub fn title(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.command)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, TerminalState::Running | TerminalState::Waiting)
    }

    /// It is an agent's, and no sandbox or container holds it.
    pub fn is_unconfined(&self) -> bool {
        self.agent.is_some() && self.reach == Reach::Host
    }

    /// The command or something it started is still there.
    pub fn has_processes(&self) -> bool {
        self.is_running() || !self.background.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: EventId,
    pub at: Millis,
    pub session: SessionId,
    pub agent: SessionId,
    /// An agent's name, `person` or `ws`.
    pub who: String,
    pub kind: String,
    pub subject: String,
    pub why: String,
}

/// What one agent used on one day.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageRow {
    pub day: String,
    pub session: SessionId,
    pub agent: SessionId,
    pub input_tokens: Option<i64>,
    pub output_tokens: Option<i64>,
    /// `None` when any reply's is unknown.
    pub cost_usd: Option<f64>,
}

/// A place in a session's past that it can go back to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub id: EventId,
    pub at: Millis,
    pub kind: PointKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PointKind {
    Prompt,
    /// The end of a line of the conversation that a rewind left.
    Tip,
    Snapshot,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub session: SessionId,
    pub name: String,
    pub agent: SessionId,
    pub event: EventId,
    pub at: Millis,
    pub excerpt: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskView {
    /// `None` for a plain message.
    pub id: Option<TaskId>,
    pub session: SessionId,
    pub agent: SessionId,
    pub name: String,
    pub text: String,
    /// `person`, `schedule`, `workflow` or `agent`.
    pub source: String,
    pub schedule: Option<ScheduleId>,
    pub state: task::State,
    pub attempts: u32,
    pub began_at: Option<Millis>,
    pub ended_at: Option<Millis>,
    /// The answer, why it failed, or what it asks.
    pub result: String,
    pub files: Vec<String>,
    pub cost_usd: Option<f64>,
    /// It has ended since anyone looked.
    pub is_news: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScheduleView {
    pub id: ScheduleId,
    pub when: String,
    pub next_at: Option<Millis>,
    /// `None` when each run gets a session of its own, in `cwd`.
    pub session: Option<SessionId>,
    pub cwd: Option<PathBuf>,
    pub text: String,
    /// `person`, or `agent` for a wake-up.
    pub source: String,
    /// Why the last run could not start.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowView {
    pub name: String,
    pub description: String,
    /// Those that have no default.
    pub inputs: Vec<String>,
}

/// What a notification's command and webhook get.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub event: AlertKind,
    pub session: SessionId,
    pub name: String,
    pub agent: String,
    pub cwd: PathBuf,
    pub text: String,
    pub at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    NeedsYou,
    Finished,
    Failed,
}

impl Alert {
    pub fn title(&self) -> String {
        let what = match self.event {
            AlertKind::NeedsYou => "needs you",
            AlertKind::Finished => "has finished",
            AlertKind::Failed => "has failed",
        };
        format!("{} {what}", self.name)
    }
}

/// One line of `ws doctor`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    pub state: Health,
    pub text: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Something optional is missing.
    Note,
    Failed,
}

impl Finding {
    pub fn of(subject: &str, result: anyhow::Result<String>, fix: &str) -> Self {
        match result {
            Ok(text) => Self { subject: subject.into(), state: Health::Ok, text, fix: None },
            Err(error) => Self { state: Health::Failed, ..Self::note(subject, &format!("{error:#}"), fix) },
        }
    }

    pub fn note(subject: &str, text: &str, fix: &str) -> Self {
        Self { subject: subject.into(), state: Health::Note, text: text.into(), fix: Some(fix.into()) }
    }

    pub fn is_fine(&self) -> bool {
        self.state == Health::Ok
    }
}

/// A file that `ws` took out of a project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BinItem {
    pub id: String,
    /// Where it was.
    pub path: String,
    pub at: Millis,
    pub why: String,
    pub bytes: u64,
}
