//! What the loop needs from the session around it. The server provides this, and depends on this crate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;
use ws_log::event::{Event, Purpose, Reach, Record};
use ws_log::ledger::Ledger;
use ws_log::workflow::StepConfig;
use ws_log::{CallKey, EventId, SessionId, TerminalId};
use ws_pty::Terminal;
use ws_sys::shell::Dialect;

use crate::browser::BrowserSeat;
use crate::diagnostics::Checker;
use crate::files::SeenFiles;
use crate::library::Library;
use crate::mcp;
use crate::provider::{Model, Progress};
use crate::safety::piped::{Pipes, Process, Program};
use crate::safety::policy::Policy;
use crate::safety::secrets::Mask;

/// Work that may change the project's files.
#[derive(Default)]
pub struct Writing {
    /// This is `None` for work that is no call of the model's.
    pub call: Option<CallKey>,
    /// This is set when the work is known to write these files and no others.
    pub files: Option<Vec<PathBuf>>,
    /// The sub-agent in whose folder it acts, where that is not the agent's own.
    pub folder_of: Option<SessionId>,
    /// Whether a person has seen just these changes and agreed.
    pub is_approved: bool,
}

/// Who last changed a file during this session.
#[derive(Default, PartialEq)]
pub enum LastChange {
    /// The record has no change of it.
    #[default]
    Unknown,
    /// The agent itself changed it.
    Own,
    /// Someone else changed it. `before` is empty for a file that they created.
    Others { before: Vec<u8> },
}

/// An outside agent that could be given a task.
pub struct OutsideAgent {
    /// What a person should know before it starts.
    pub warning: Option<String>,
}

/// A workflow's step for an agent, with its values filled in.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub step: String,
    pub agent: Option<String>,
    /// The conversation that it goes on with.
    pub continues: Option<SessionId>,
    /// The agent whose worktree it works in.
    pub folder_of: Option<SessionId>,
    pub config: StepConfig,
    pub command: Option<String>,
    pub prompt: String,
}

/// An agent's wish to go on later. These are a tool's arguments, so the comments on the fields are for the model.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Wakeup {
    /// what to tell you then
    #[serde(alias = "message", alias = "task")]
    pub prompt: String,
    pub delay_seconds: Option<f64>,
    /// as 2030-01-31 09:00
    pub at: Option<String>,
    /// when it ends: an id, or latest for your last command
    pub terminal: Option<String>,
}

/// One agent's view of the session that it works in.
#[async_trait]
pub trait Host: Send + Sync {
    fn ledger(&self) -> watch::Receiver<Ledger>;

    /// Returns once the event is stored and in the ledger.
    fn record(&self, event: Event) -> Result<()>;

    /// A page of the conversation as it now stands: none of what was rewound or summarised away.
    fn events_after(&self, cursor: EventId) -> Result<Vec<Record>>;

    fn show(&self, progress: Progress);

    async fn model(&self) -> Result<Model>;

    fn library(&self) -> Result<Library>;

    /// The MCP servers that the agent's role has, and what was wrong with the definitions.
    fn mcp_servers(&self) -> Result<(Vec<Arc<mcp::Server>>, Vec<String>)>;

    fn web_client(&self, url: &str) -> Result<reqwest::Client>;

    /// Makes sure that there is a snapshot from after the latest prompt. The person is told if there cannot be.
    async fn before_writing(&self) -> Result<()>;

    /// Does what [`Self::before_writing`] does, and has what changes from now on count as this agent's work.
    async fn begin_writing(&self, writing: Writing) -> Result<()>;

    /// Gives what the model should hear of how its work was taken.
    async fn end_writing(&self, call: Option<CallKey>, folder_of: Option<SessionId>) -> Vec<String>;

    fn seen_files(&self) -> Result<SeenFiles>;

    async fn last_change_of(&self, file: &Path) -> Result<LastChange>;

    /// The policy, as the settings and the config are now.
    async fn policy(&self) -> Result<Policy>;

    /// The policy for work in the folder of a sub-agent.
    async fn policy_at(&self, agent: SessionId) -> Result<Policy>;

    /// The limit that the session has reached, if any, in words.
    fn limit_reached(&self) -> Result<Option<String>>;

    /// Waits until one more request to the model cannot take the session past a limit together with those that are open, and
    /// counts it as open until the result is dropped. Returns `None` when a limit has been reached meanwhile.
    async fn reserve_request(&self) -> Result<Option<Box<dyn Send>>>;

    fn mask(&self) -> Result<Arc<Mask>>;

    /// The language of the shell that runs its commands.
    fn shell(&self) -> Result<Dialect>;

    /// The names of the variables that the sandbox keeps from commands.
    fn withheld_variables(&self) -> Result<Vec<String>>;

    /// Fails unless the sandbox's network may reach `url`, which can mean waiting for a person. Gives the URL that leads
    /// there from the host.
    async fn reach(&self, url: url::Url) -> Result<url::Url>;

    /// What was out of a sandboxed command's reach, a sentence each. The person is told too.
    async fn explain(&self, terminal: TerminalId, output: &str, has_failed: bool) -> Vec<String>;

    /// Records a terminal, then starts `command` in it: confined by `policy`, or on the host without one.
    async fn start_command(
        &self,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId>;

    /// Starts a program on pipes, with no terminal: confined by `policy` as a command is, or on the host without one.
    async fn start_program(&self, program: Program, policy: Option<&Policy>) -> Result<(Process, Pipes)>;

    /// The agent's browser. One that was started under another confinement is ended first.
    fn browser(&self, policy: &Policy) -> Result<BrowserSeat>;

    /// What checks changed files, unless no language server may run under `policy`.
    fn checker(&self, policy: &Policy) -> Result<Option<Checker>>;

    /// The connections that the sandbox has refused since the model last heard, a sentence each.
    fn take_refusals(&self) -> Vec<String>;

    /// Finds a terminal, but only one that this agent or its sub-agents started.
    fn terminal(&self, id: TerminalId) -> Result<(Terminal, Reach)>;

    /// Records a sub-agent for `call` and gives it its task.
    async fn start_agent(
        &self,
        call: CallKey,
        name: Option<String>,
        task: String,
        in_worktree: bool,
    ) -> Result<SessionId>;

    /// Returns `None` when no outside agent has that name.
    fn outside_agent(&self, name: &str, policy: &Policy) -> Result<Option<OutsideAgent>>;

    fn ledger_of(&self, agent: SessionId) -> Result<watch::Receiver<Ledger>>;

    /// Commits what a sub-agent has left in its worktree.
    async fn commit_work(&self, agent: SessionId) -> Result<()>;

    /// Queues a workflow's step as a task, for the agent that this gives.
    async fn assign(&self, call: CallKey, assignment: &Assignment) -> Result<SessionId>;

    /// Returns when the agent will wake, in words.
    fn schedule_wakeup(&self, wakeup: Wakeup) -> Result<String>;
}

/// Tells the person, unless they have been told just this.
pub(crate) fn notice(host: &dyn Host, text: String) -> Result<()> {
    if host.ledger().borrow().notices.contains(&text) {
        return Ok(());
    }
    host.record(Event::Notice { text })
}

/// Moves every queued message into the conversation.
pub(crate) fn take_queued_messages(host: &dyn Host) -> Result<()> {
    let prompts = host.ledger().borrow().prompts();
    for prompt in prompts {
        host.record(prompt)?;
    }
    Ok(())
}
