//! `agent`: a task for a sub-agent, which is a session of its own with this one as its parent.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, parse};
use crate::event::{Ending, Outcome, ToolResult};
use crate::place::Place;
use crate::safety::policy::Need;
use crate::{Host, SessionId};

pub const ENTRY: Entry = Entry {
    name: "agent",
    description: "Give a task to a sub-agent and get its answer. It sees only the task. Calls in one reply run side by side.",
    parameters: &[
        ("task", "string", ""),
        ("name?", "string", "one of the agents, an outside agent that the user named, or a label"),
        ("worktree?", "boolean", "give it a git branch of its own, from your last commit"),
    ],
    parse: parse::<Delegate>,
    variant: None,
};

#[derive(Deserialize)]
struct Delegate {
    task: String,
    name: Option<String>,
    worktree: Option<bool>,
}

#[async_trait]
impl Tool for Delegate {
    fn subject(&self) -> String {
        self.name.as_ref().map_or_else(|| self.task.clone(), |name| format!("{name}: {}", self.task))
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        ensure!(!self.task.trim().is_empty(), "the task is empty");
        let role = job.host.ledger().borrow().role.clone();
        let allowed = role.agents.as_deref().unwrap_or_default().join(", ");
        ensure!(
            role.may_start(self.name.as_deref().unwrap_or_default().trim()),
            "name has to be one of these: {allowed}"
        );
        let outside = self.name.as_ref().map(|name| job.host.outside_agent(name, &job.policy)).transpose()?.flatten();
        ensure!(outside.is_none() || role.tools.is_none(), "an outside agent would not keep to your limits on tools");
        let warning = outside.and_then(|agent| agent.warning);
        Ok(Need::Delegate { task: self.task.clone(), writes: self.worktree == Some(true), warning })
    }

    fn is_resumable(&self) -> bool {
        true
    }

    fn runs_alongside(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let agent = match job.open.agent {
            Some(agent) => agent,
            None => {
                job.host
                    .start_agent(job.open.key, self.name.clone(), self.task.clone(), self.worktree == Some(true))
                    .await?
            }
        };
        let mut ledger = job.host.ledger_of(agent)?;
        let ledger = ledger.wait_for(|ledger| ledger.turn.is_none() && ledger.queue.is_empty()).await?.clone();
        let mut result = match ledger.outcome.as_ref().map(|(_, outcome)| outcome) {
            Some(Outcome::Failed(reason)) => ToolResult::new(Ending::Failed, format!("The sub-agent failed: {reason}")),
            Some(Outcome::Interrupted) => ToolResult::new(Ending::Interrupted, "The user interrupted this sub-agent."),
            _ if ledger.answer.is_empty() => ToolResult::new(Ending::Done, "[The sub-agent gave no answer.]"),
            _ => ToolResult::new(Ending::Done, ledger.answer.clone()),
        };
        if self.worktree == Some(true) {
            result.output += &hand_in(job.host, agent, &ledger.place).await;
        }
        Ok(result)
    }
}

/// Commits what an agent has left in its worktree, and says where that is.
pub(super) async fn hand_in(host: &dyn Host, agent: SessionId, place: &Place) -> String {
    let Some(worktree) = &place.worktree else { return String::new() };
    match host.commit_work(agent).await {
        Ok(()) => format!("\n[Its work is on the branch {}, for you to merge.]", worktree.branch),
        Err(error) => format!("\n[Its work in {} could not be committed: {error:#}]", place.cwd.display()),
    }
}
