//! A workflow's steps as calls, so that they are judged, shown and resumed as any other is.

use anyhow::{Context, Result};
use async_trait::async_trait;
use ws_log::event::{CallStatus, Purpose, Question, ToolResult};
use ws_log::ledger::Ledger;
use ws_log::task::{self, Source, Task};
use ws_log::{CallKey, SessionId};
use ws_pty::protocol::Exit;

use super::{CallContext, Tool, agent, mcp, report, run};
use crate::host::{Assignment, Host};
use crate::safety::policy::Need;

/// A step with its values filled in.
pub enum StepAction {
    Assign(Box<Assignment>),
    Check { command: String, folder_of: Option<SessionId> },
    Approval(String),
    Mcp { name: String, arguments: String },
}

impl StepAction {
    pub fn subject(&self) -> &str {
        match self {
            Self::Assign(assignment) => match &assignment.command {
                Some(command) if assignment.prompt.is_empty() => command,
                _ => &assignment.prompt,
            },
            Self::Check { command: text, .. } | Self::Approval(text) | Self::Mcp { arguments: text, .. } => text,
        }
    }

    pub async fn perform(self, host: &dyn Host, call: CallKey) -> Result<()> {
        let tool: Result<Box<dyn Tool>> = match self {
            Self::Assign(assignment) => Ok(assignment),
            Self::Check { command, folder_of } => Ok(Box::new(Check { command, folder_of })),
            Self::Approval(subject) => Ok(Box::new(Approval(subject))),
            Self::Mcp { name, arguments } => mcp::parse(&name, &arguments).map_err(Into::into),
        };
        run::finish(host, call, tool).await
    }
}

#[async_trait]
impl Tool for Assignment {
    fn subject(&self) -> String {
        self.prompt.clone()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Nothing)
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        fn step_task(ledger: &Ledger) -> Option<&Task> {
            ledger.tasks.iter().rfind(|task| task.order.source == Source::Workflow)
        }
        let agent = match context.open.agent {
            Some(agent) => agent,
            None => context.host.assign(context.open.key, self).await?,
        };
        let mut ledger = context.host.ledger_of(agent)?;
        let ledger = ledger.wait_for(|ledger| step_task(ledger).is_none_or(|task| task.state.is_over())).await?.clone();
        let task = step_task(&ledger).context("its task is gone")?;
        let mut result = match task.state {
            task::State::Done => ToolResult::new(CallStatus::Done, &task.result),
            task::State::Failed => ToolResult::new(CallStatus::Failed, &task.result),
            _ => ToolResult::new(CallStatus::Interrupted, "it was cancelled"),
        };
        if ledger.place != context.policy.place && !ledger.settings.is_read_only() {
            result.output += &agent::commit_worktree(context.host, agent, &ledger.place).await;
        }
        Ok(result)
    }
}

struct Check {
    command: String,
    folder_of: Option<SessionId>,
}

#[async_trait]
impl Tool for Check {
    fn subject(&self) -> String {
        self.command.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        Ok(Need::Run { command: self.command.clone(), cwd: context.policy.place.cwd.clone() })
    }

    fn is_resumable(&self) -> bool {
        true
    }

    fn folder_of(&self) -> Option<SessionId> {
        self.folder_of
    }

    async fn run(&self, CallContext { host, open, policy, .. }: &CallContext) -> Result<ToolResult> {
        let terminal = match open.terminal {
            Some(terminal) => terminal,
            None => host.start_command(Purpose::Tool(open.key), &self.command, &policy.place.cwd, Some(policy)).await?,
        };
        let (handle, _) = host.terminal(terminal)?;
        Ok(match report::outcome(&handle).await? {
            (Some(Exit::Code(0)), output) => ToolResult::new(CallStatus::Done, output),
            (Some(exit), output) => {
                let output = format!("{output}\n[{exit}]").trim_start().to_owned();
                ToolResult { remark: exit.to_string(), ..ToolResult::new(CallStatus::Failed, output) }
            }
            (None, _) => {
                ToolResult::new(CallStatus::Unknown, format!("{terminal} was lost, so its outcome is unknown"))
            }
        })
    }
}

struct Approval(String);

#[async_trait]
impl Tool for Approval {
    fn subject(&self) -> String {
        self.0.clone()
    }

    async fn need(&self, _: &CallContext) -> Result<Need> {
        Ok(Need::Answer(Question { action: "go on".into(), subject: self.0.clone(), ..Question::default() }))
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, _: &CallContext) -> Result<ToolResult> {
        Ok(ToolResult::new(CallStatus::Done, "approved"))
    }
}
