//! What the loop needs from the session around it. The server provides this, and depends on this crate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::watch;
use ws_pty::Terminal;

use crate::event::{Event, Purpose, Reach, Record};
use crate::ledger::Ledger;
use crate::library::Library;
use crate::provider::Model;
use crate::safety::policy::Policy;
use crate::safety::secrets::Mask;
use crate::tools::SeenFiles;
use crate::wakeup::Wakeup;
use crate::workflow::Assignment;
use crate::{CallKey, EventId, SessionId, TerminalId, mcp};

/// What is happening in a request to the model. It is shown, not stored.
pub enum Progress<'a> {
    /// An attempt begins, and whatever an earlier one sent is void.
    Started,
    /// The provider has taken the request, and may charge for it.
    Accepted,
    Text(&'a str),
    Thinking(&'a str),
    Calling(&'a str),
    /// A stall, a retry or a chore, in words.
    Delayed(String),
    /// The provider has a rate limit, and all its work waits.
    Limited(String),
}

/// Work that may change the project's files.
#[derive(Default)]
pub struct Writing {
    /// `None` for work that is no call of the model's.
    pub call: Option<CallKey>,
    /// Set when it is known to write these files and no others.
    pub files: Option<Vec<PathBuf>>,
    /// The sub-agent in whose folder it acts, where that is not the agent's own.
    pub folder_of: Option<SessionId>,
    /// A person has seen just these changes and agreed.
    pub is_approved: bool,
}

/// Who last changed a file during this session.
#[derive(Default, PartialEq)]
pub enum LastChange {
    /// The record has no change of it.
    #[default]
    Unknown,
    Own,
    /// A file that they created held nothing before.
    Others {
        before: Vec<u8>,
    },
}

/// An outside agent that could be given a task.
pub struct OutsideAgent {
    /// What a person should know before it starts.
    pub warning: Option<String>,
}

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

    /// Those that its role has, with what was wrong with the definitions.
    fn mcp_servers(&self) -> Result<(Vec<Arc<mcp::Server>>, Vec<String>)>;

    fn web_client(&self, url: &str) -> Result<reqwest::Client>;

    /// Makes sure that there is a snapshot from after the latest prompt. The person is told if there cannot be.
    async fn before_writing(&self) -> Result<()>;

    /// Does the same, and has what changes from now on count as this agent's work.
    async fn begin_writing(&self, writing: Writing) -> Result<()>;

    /// Gives what the model should hear of how its work was taken.
    async fn end_writing(&self, call: Option<CallKey>, folder_of: Option<SessionId>) -> Vec<String>;

    fn seen_files(&self) -> Result<SeenFiles>;

    async fn last_change_of(&self, file: &Path) -> Result<LastChange>;

    /// As the settings and the config are now.
    async fn policy(&self) -> Result<Policy>;

    /// The same, for work in the folder of a sub-agent.
    async fn policy_at(&self, agent: SessionId) -> Result<Policy>;

    /// The limit that the session has reached, if any, in words.
    fn limit_reached(&self) -> Result<Option<String>>;

    /// Waits until one more request to the model cannot take the session past a limit together with those that are open, and
    /// counts it as open until the result is dropped. `None` when a limit has been reached meanwhile.
    async fn reserve_request(&self) -> Result<Option<Box<dyn Send>>>;

    fn mask(&self) -> Result<Arc<Mask>>;

    /// The names of those that the sandbox keeps from commands.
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

    /// Only terminals that this agent or its sub-agents started.
    fn terminal(&self, id: TerminalId) -> Result<(Terminal, Reach)>;

    /// Records a sub-agent for `call` and gives it its task.
    async fn start_agent(
        &self,
        call: CallKey,
        name: Option<String>,
        task: String,
        in_worktree: bool,
    ) -> Result<SessionId>;

    /// `None` when no outside agent has that name.
    fn outside_agent(&self, name: &str, policy: &Policy) -> Result<Option<OutsideAgent>>;

    fn ledger_of(&self, agent: SessionId) -> Result<watch::Receiver<Ledger>>;

    /// Commits what a sub-agent has left in its worktree.
    async fn commit_work(&self, agent: SessionId) -> Result<()>;

    /// Queues a workflow's step as a task, for the agent that this gives.
    async fn assign(&self, call: CallKey, assignment: &Assignment) -> Result<SessionId>;

    /// Gives when it is, in words.
    fn schedule_wakeup(&self, wakeup: Wakeup) -> Result<String>;
}
