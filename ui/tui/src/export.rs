//! A conversation as steps of plain Markdown, for an export and for a replay.

use std::collections::HashMap;

use ws_agent::event::{Block, Call, Ending, Event, Millis, Outcome, Record, StepStatus};
use ws_agent::{CallKey, EventId, tools};

use crate::text;

pub struct Step {
    pub id: EventId,
    pub at: Millis,
    pub title: String,
    pub body: String,
}

/// With a fence that nothing in it can close.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(text.split(|it| it != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

pub fn steps(records: Vec<Record>) -> Vec<Step> {
    let mut calls: HashMap<CallKey, Call> = HashMap::new();
    let mut step = |Record { id, event, .. }: Record| {
        Some(match event {
            Event::Prompt { text, .. } | Event::Replied { text, .. } => ("You".into(), text),
            Event::Reply(reply) => {
                calls.extend(
                    reply.calls().enumerate().map(|(index, call)| (CallKey { reply: id, index }, call.clone())),
                );
                let block = |block: &Block| match block {
                    Block::Text(text) => Some(text.trim().to_owned()),
                    Block::Thinking { text, .. } => {
                        text.trim().lines().map(|line| format!("> {line}")).reduce(|all, one| all + "\n" + &one)
                    }
                    Block::Call(_) => None,
                };
                ("Agent".into(), reply.blocks.iter().filter_map(block).reduce(|all, one| all + "\n\n" + &one)?)
            }
            Event::CallAmended { call, now } => return calls.insert(call, now).and(None),
            Event::ToolFinished { call, result } => {
                let call = calls.remove(&call)?;
                let ending = if result.ending == Ending::Done {
                    String::new()
                } else {
                    format!(" ({:?})", result.ending).to_lowercase()
                };
                let diffs = result.diffs.iter().map(|diff| fenced("diff", &diff.hunks));
                let parts = [fenced("", &tools::subject(&call)), fenced("", &result.output)].into_iter().chain(diffs);
                (format!("Tool: {}{ending}", text::fit(&call.name, 64)), parts.collect::<Vec<_>>().join("\n\n"))
            }
            Event::CommandEnded { command, output, .. } => {
                ("Your command".into(), fenced("", &format!("$ {command}\n{output}")))
            }
            Event::Checked { command, output, .. } => ("Check".into(), fenced("", &format!("$ {command}\n{output}"))),
            Event::Planned { steps } => {
                let line = |it: &ws_agent::event::Step| {
                    format!("- [{}] {}", if it.status == StepStatus::Completed { 'x' } else { ' ' }, it.step)
                };
                ("Plan".into(), steps.iter().map(line).collect::<Vec<_>>().join("\n"))
            }
            Event::Compacted { summary, .. } => ("Summary".into(), summary),
            Event::Notice { text } | Event::Reviewed { text } | Event::RolledBack { text } => ("ws".into(), text),
            Event::TurnEnded { outcome: Outcome::Failed(reason) } => ("Failed".into(), reason),
            Event::TurnEnded { outcome: Outcome::Interrupted } => ("ws".into(), "Interrupted.".into()),
            _ => return None,
        })
    };
    let timed = records.into_iter().filter_map(|record| Some((record.id, record.at, step(record)?)));
    timed.map(|(id, at, (title, body))| Step { id, at, title, body }).collect()
}

pub fn markdown(name: &str, records: Vec<Record>) -> String {
    let sections = steps(records)
        .into_iter()
        .map(|step| format!("\n\n## {} · {}\n\n{}", step.title, text::moment(step.at), step.body));
    [format!("# {name}")].into_iter().chain(sections).collect()
}
