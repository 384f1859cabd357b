//! Running the steps. Every run starts at the first, and takes from the log each result that it already has, so
//! after a crash it arrives at the step that it was in.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;
use ws_log::workflow::{Finished, ROUND};

use super::template::{self, Reference};
use super::{Assignment, Step, Work, Workflow, shell};
use crate::event::{Block, Call, Ending, Event, Reply, Stop};
use crate::tools::clip;
use crate::tools::steps::Act;
use crate::{Host, SessionId, mcp, turn};

/// What a step inherits from those before it.
#[derive(Clone, Default)]
struct Scope {
    outputs: BTreeMap<String, Arc<str>>,
    /// By the agent's name.
    conversations: BTreeMap<Option<String>, SessionId>,
    folder_of: Option<SessionId>,
    rounds: String,
    /// A check of this round that failed.
    failed: Option<String>,
}

struct Engine<'a> {
    host: &'a dyn Host,
    workflow: Arc<Workflow>,
}

pub async fn run(host: &dyn Host) -> Result<()> {
    let (prompts, workflow) = (turn::prompts(&host.ledger().borrow()), host.ledger().borrow().run.workflow.clone());
    prompts.into_iter().try_for_each(|prompt| host.record(prompt))?;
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

pub(super) fn fill_json(value: &Value, fill: &mut dyn FnMut(&str) -> Result<String>) -> Result<Value> {
    Ok(match value {
        Value::String(text) => fill(text)?.into(),
        Value::Array(items) => items.iter().map(|item| fill_json(item, fill)).collect::<Result<_>>()?,
        Value::Object(map) => map.iter().map(|(key, item)| Ok((key, fill_json(item, fill)?))).collect::<Result<_>>()?,
        other => other.clone(),
    })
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

    /// Each has conversations of its own, and all run to their end even if one fails.
    async fn side_by_side(&self, steps: &[Step], scope: &mut Scope) -> Result<Arc<str>> {
        let mut scopes = vec![Scope { conversations: BTreeMap::new(), ..scope.clone() }; steps.len()];
        let outputs = join_all(steps.iter().zip(&mut scopes).map(|(step, own)| self.step(step, own))).await;
        for (step, mut own) in steps.iter().zip(scopes) {
            scope.outputs.extend(step.flattened().iter().filter_map(|it| own.outputs.remove_entry(&it.id)));
            scope.failed = own.failed.or(scope.failed.take());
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
                (scope.rounds, scope.failed) = (outer.rounds, outer.failed);
                output
            }
        };
        if scope.folder_of != outer.folder_of {
            (scope.folder_of, scope.conversations) = (outer.folder_of, outer.conversations);
        }
        output
    }

    /// Each retry of the run allows as many rounds again.
    async fn repeat(&self, group: &Step, steps: &[Step], max: u32, scope: &mut Scope) -> Result<Arc<str>> {
        let (around, max) = (scope.rounds.clone(), max.saturating_mul(self.host.ledger().borrow().run.tries));
        for round in 1..=max {
            (scope.rounds, scope.failed) = (format!("{around}{ROUND}{round}"), None);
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
            self.perform(&key, self.act(step, &key, scope).with_context(|| format!("{key} cannot start"))?).await?;
        }
        let run = self.host.ledger().borrow().run.clone();
        if let (Work::Prompt { agent, config, .. }, Some(id)) = (&step.work, run.agents.get(&key)) {
            if config.worktree {
                (scope.folder_of, scope.conversations) = (Some(*id), BTreeMap::new());
            }
            scope.conversations.insert(agent.clone(), *id);
        }
        let Finished { ending, output, is_settled } = run.results.get(&key).context("the step has no result")?;
        match ending {
            Ending::Done => {}
            _ if *is_settled => scope.failed = Some(step.id.clone()),
            Ending::Denied => bail!("{key} was denied"),
            Ending::Failed if step.may_fail => {}
            _ => bail!("{key} failed: {}", &output[output.floor_char_boundary(output.len().saturating_sub(600))..]),
        }
        Ok(output.clone())
    }

    fn act(&self, step: &Step, key: &str, scope: &Scope) -> Result<Act> {
        let value = |reference: Reference| {
            Ok(match reference {
                Reference::Input(name) => self.workflow.inputs.get(&name.to_lowercase()).cloned(),
                Reference::Output(id) => scope.outputs.get(&id.to_lowercase()).map(|output| output.to_string()),
            }
            .unwrap_or_default())
        };
        Ok(match &step.work {
            Work::Check(line) => Act::Check { command: shell::fill(line, value)?, folder_of: scope.folder_of },
            Work::Approval(question) => Act::Approval(template::fill(question, value)?),
            Work::Mcp { server, tool, arguments } => Act::Mcp {
                name: mcp::plain_name(server, tool),
                arguments: fill_json(arguments, &mut |text| template::fill(text, value))?.to_string(),
            },
            Work::Prompt { prompt, agent, command, config, new_session } => {
                let shared = scope.conversations.get(agent).filter(|_| !new_session && !config.worktree);
                Act::Assign(Box::new(Assignment {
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

    async fn perform(&self, key: &str, act: Act) -> Result<()> {
        let open = || self.host.ledger().borrow().calls().iter().find(|open| open.call.id == key).map(|open| open.key);
        if open().is_none() {
            let call =
                Call { id: key.into(), name: key.into(), subject: Some(clip(act.subject(), 2000)), ..Call::default() };
            self.host.record(Event::Reply(Reply {
                blocks: vec![Block::Call(call)],
                stop: Stop::Partial,
                ..Reply::default()
            }))?;
        }
        act.perform(self.host, open().context("the turn is over")?).await
    }
}
