//! `agent`: a task for a sub-agent, which is a session of its own with this one as its parent.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use ws_log::SessionId;
use ws_log::event::{CallStatus, Outcome, ToolResult};
use ws_log::place::Place;

use super::{CallContext, Tool, ToolDefinition, parse, schema};
use crate::host::Host;
use crate::safety::policy::Need;

pub(super) const AGENT: ToolDefinition = ToolDefinition {
    name: "agent",
    description: "Give a task to a sub-agent and get its answer. It sees only the task. Calls in one reply run side by side.",
    schema: schema::of::<Delegate>,
    parse: parse::<Delegate>,
    variant: None,
};

#[derive(Deserialize, JsonSchema)]
struct Delegate {
    task: String,
    /// one of the agents, an outside agent that the user named, or a label
    name: Option<String>,
    /// give it a git branch of its own, from your last commit
    worktree: Option<bool>,
}

impl Delegate {
    fn wants_worktree(&self) -> bool {
        self.worktree == Some(true)
    }
}

#[async_trait]
impl Tool for Delegate {
    fn subject(&self) -> String {
        match &self.name {
            Some(name) => format!("{name}: {}", self.task),
            None => self.task.clone(),
        }
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        ensure!(!self.task.trim().is_empty(), "the task is empty");
        let role = context.host.ledger().borrow().role.clone();
        let allowed = role.agents.as_deref().unwrap_or_default().join(", ");
        ensure!(
            role.may_start(self.name.as_deref().unwrap_or_default().trim()),
            "name has to be one of these: {allowed}"
        );
        let outside = match &self.name {
            Some(name) => context.host.outside_agent(name, &context.policy)?,
            None => None,
        };
        ensure!(outside.is_none() || role.tools.is_none(), "an outside agent would not keep to your limits on tools");
        let warning = outside.and_then(|agent| agent.warning);
        Ok(Need::Delegate { task: self.task.clone(), writes: self.wants_worktree(), warning })
    }

    fn is_resumable(&self) -> bool {
        true
    }

    fn runs_alongside(&self) -> bool {
        true
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let agent = match context.open.agent {
            Some(agent) => agent,
            None => {
                context
                    .host
                    .start_agent(context.open.key, self.name.clone(), self.task.clone(), self.wants_worktree())
                    .await?
            }
        };
        let mut ledger = context.host.ledger_of(agent)?;
        let ledger = ledger.wait_for(|ledger| ledger.turn.is_none() && ledger.queue.is_empty()).await?.clone();
        let mut result = match ledger.outcome() {
            Some(Outcome::Failed(reason)) => {
                ToolResult::new(CallStatus::Failed, format!("The sub-agent failed: {reason}"))
            }
            Some(Outcome::Interrupted) => {
                ToolResult::new(CallStatus::Interrupted, "The user interrupted this sub-agent.")
            }
            _ if ledger.answer.is_empty() => ToolResult::new(CallStatus::Done, "[The sub-agent gave no answer.]"),
            _ => ToolResult::new(CallStatus::Done, ledger.answer.clone()),
        };
        if self.wants_worktree() {
            result.output += &commit_worktree(context.host, agent, &ledger.place).await;
        }
        Ok(result)
    }
}

/// Commits what an agent has left in its worktree, and says where that is.
pub(super) async fn commit_worktree(host: &dyn Host, agent: SessionId, place: &Place) -> String {
    let Some(worktree) = &place.worktree else { return String::new() };
    match host.commit_work(agent).await {
        Ok(()) => format!("\n[Its work is on the branch {}, for you to merge.]", worktree.branch),
        Err(error) => format!("\n[Its work in {} could not be committed: {error:#}]", place.cwd.display()),
    }
}
