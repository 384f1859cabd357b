//! Running the steps. Every run starts at the first, and takes from the log each result that it already has, so
//! after a crash it arrives at the step that it was in.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use ws_log::event::{Block, Call, CallStatus, Event, Reply, Stop};
use ws_log::workflow::{ROUND, StepResult};
use ws_log::{SessionId, clip};

use super::template::{self, Reference};
use super::{Assignment, Step, Work, Workflow, shell};
use crate::host::{self, Host};
use crate::mcp;
use crate::tools::steps::StepAction;

/// A failure quotes this much of the end of a step's output.
const MAX_FAILURE_BYTES: usize = 600;
const MAX_SUBJECT_CHARS: usize = 2000;

/// What a step inherits from those before it.
#[derive(Clone, Default)]
struct Scope {
    outputs: BTreeMap<String, Arc<str>>,
    /// The conversation that each agent's next step goes on with, by the agent's name.
    conversations: BTreeMap<Option<String>, SessionId>,
    /// The agent whose worktree the steps work in.
    folder_of: Option<SessionId>,
    /// What the loops around a step add to its key.
    rounds: String,
    /// A check of this round that failed.
    failed: Option<String>,
}

struct Engine<'a> {
    host: &'a dyn Host,
    workflow: Arc<Workflow>,
}

pub async fn run(host: &dyn Host) -> Result<()> {
    host::take_queued_messages(host)?;
    let workflow = host.ledger().borrow().run.workflow.clone();
    let output = Engine { host, workflow: workflow.clone() }.list(&workflow.steps, &mut Scope::default()).await?;
    if host.ledger().borrow().answer != output.trim() {
        host.record(Event::Reply(Reply {
            blocks: vec![Block::Text(output.to_string())],
            stop: Stop::Partial,
            ..Reply::default()
        }))?;
    }
    Ok(())
}

impl Engine<'_> {
    /// Gives the last step's output.
    async fn list(&self, steps: &[Step], scope: &mut Scope) -> Result<Arc<str>> {
        let mut output = Arc::default();
        for step in steps {
            output = self.step(step, scope).await?;
        }
        Ok(output)
    }

    fn step<'a>(&'a self, step: &'a Step, scope: &'a mut Scope) -> BoxFuture<'a, Result<Arc<str>>> {
        let work = async move {
            let failed_before = scope.failed.clone();
            let output = match &step.work {
                Work::Parallel(steps) => self.side_by_side(steps, scope).await,
                Work::Group { steps, max } => self.group(step, steps, *max, scope).await,
                _ => self.single(step, scope).await,
            };
            let output = match output {
                Err(error) if step.may_fail => format!("{error:#}").into(),
                output => output?,
            };
            if step.may_fail {
                scope.failed = failed_before;
            }
            scope.outputs.insert(step.id.clone(), output.clone());
            Ok(output)
        };
        work.boxed()
    }

    /// Each step has conversations of its own, and all run to their end even if one fails.
    async fn side_by_side(&self, steps: &[Step], scope: &mut Scope) -> Result<Arc<str>> {
        let mut scopes = vec![Scope { conversations: BTreeMap::new(), ..scope.clone() }; steps.len()];
        let outputs = join_all(steps.iter().zip(&mut scopes).map(|(step, own)| self.step(step, own))).await;
        for (step, mut own) in steps.iter().zip(scopes) {
            for inner in step.flattened() {
                if let Some(output) = own.outputs.remove(&inner.id) {
                    scope.outputs.insert(inner.id.clone(), output);
                }
            }
            if own.failed.is_some() {
                scope.failed = own.failed;
            }
        }
        let sections = steps.iter().zip(outputs).map(|(step, output)| Ok(format!("## {}\n\n{}", step.id, output?)));
        Ok(sections.collect::<Result<Vec<_>>>()?.join("\n\n").into())
    }

    async fn group(&self, group: &Step, steps: &[Step], max: Option<u32>, scope: &mut Scope) -> Result<Arc<str>> {
        let outer = scope.clone();
        let output = match max {
            None => self.list(steps, scope).await,
            Some(max) => {
                let output = self.repeat(group, steps, max, scope).await;
                scope.rounds = outer.rounds;
                scope.failed = outer.failed;
                output
            }
        };
        if scope.folder_of != outer.folder_of {
            scope.folder_of = outer.folder_of;
            scope.conversations = outer.conversations;
        }
        output
    }

    /// Each retry of the run allows as many rounds again.
    async fn repeat(&self, group: &Step, steps: &[Step], max: u32, scope: &mut Scope) -> Result<Arc<str>> {
        let around = scope.rounds.clone();
        let max = max.saturating_mul(self.host.ledger().borrow().run.tries);
        for round in 1..=max {
            scope.rounds = format!("{around}{ROUND}{round}");
            scope.failed = None;
            let output = self.list(steps, scope).await?;
            if scope.failed.is_none() {
                return Ok(output);
            }
        }
        bail!(
            "{} stopped after {max} rounds, since {} still fails",
            group.id,
            scope.failed.as_deref().unwrap_or_default()
        )
    }

    async fn single(&self, step: &Step, scope: &mut Scope) -> Result<Arc<str>> {
        let key = format!("{}{}", step.id, scope.rounds);
        if !self.host.ledger().borrow().run.results.contains_key(&key) {
            let action = self.action(step, &key, scope).with_context(|| format!("{key} cannot start"))?;
            self.perform(&key, action).await?;
        }
        let run = self.host.ledger().borrow().run.clone();
        if let Work::Prompt { agent, config, .. } = &step.work
            && let Some(id) = run.agents.get(&key)
        {
            if config.worktree {
                scope.folder_of = Some(*id);
                scope.conversations.clear();
            }
            scope.conversations.insert(agent.clone(), *id);
        }
        let StepResult { ending, output, is_settled } = run.results.get(&key).context("the step has no result")?;
        match ending {
            CallStatus::Done => {}
            _ if *is_settled => scope.failed = Some(step.id.clone()),
            CallStatus::Denied => bail!("{key} was denied"),
            CallStatus::Failed if step.may_fail => {}
            _ => bail!(
                "{key} failed: {}",
                &output[output.floor_char_boundary(output.len().saturating_sub(MAX_FAILURE_BYTES))..]
            ),
        }
        Ok(output.clone())
    }

    fn action(&self, step: &Step, key: &str, scope: &Scope) -> Result<StepAction> {
        let value = |reference: Reference| {
            let value = match reference {
                Reference::Input(name) => self.workflow.inputs.get(&name.to_lowercase()).cloned(),
                Reference::Output(id) => scope.outputs.get(&id.to_lowercase()).map(|output| output.to_string()),
            };
            Ok(value.unwrap_or_default())
        };
        Ok(match &step.work {
            Work::Check(line) => StepAction::Check { command: shell::fill(line, value)?, folder_of: scope.folder_of },
            Work::Approval(question) => StepAction::Approval(template::fill(question, value)?),
            Work::Mcp { server, tool, arguments } => StepAction::Mcp {
                name: mcp::plain_name(server, tool),
                arguments: template::fill_json(arguments, &mut |text| template::fill(text, value))?.to_string(),
            },
            Work::Prompt { prompt, agent, command, config, new_session } => {
                let shared = if *new_session || config.worktree { None } else { scope.conversations.get(agent) };
                StepAction::Assign(Box::new(Assignment {
                    step: step.id.clone(),
                    agent: agent.clone().or(self.workflow.agent.clone()),
                    continues: self.host.ledger().borrow().run.agents.get(key).or(shared).copied(),
                    folder_of: scope.folder_of,
                    config: config.clone(),
                    command: command.clone(),
                    prompt: template::fill(prompt, value)?.trim().into(),
                }))
            }
            Work::Parallel(_) | Work::Group { .. } => bail!("it is a list of steps"),
        })
    }

    /// Makes the step a call, unless it was one before a restart, and takes that to its result.
    async fn perform(&self, key: &str, action: StepAction) -> Result<()> {
        let open = || self.host.ledger().borrow().calls().iter().find(|open| open.call.id == key).map(|open| open.key);
        if open().is_none() {
            let call = Call {
                id: key.into(),
                name: key.into(),
                subject: Some(clip(action.subject(), MAX_SUBJECT_CHARS)),
                ..Call::default()
            };
            self.host.record(Event::Reply(Reply {
                blocks: vec![Block::Call(call)],
                stop: Stop::Partial,
                ..Reply::default()
            }))?;
        }
        action.perform(self.host, open().context("the turn is over")?).await
    }
}
