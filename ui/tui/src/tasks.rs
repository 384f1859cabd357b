//! Tasks in words, for the screen and the command line.

use ws_api::queue::TaskState;
use ws_api::queue::TaskView;

use crate::look::mark::Mark;
use crate::text;

const GIST_LINES: usize = 4;

pub fn source(task: &TaskView) -> String {
    task.schedule.map_or(task.source.clone(), |id| format!("schedule {id}"))
}

pub fn totals(tasks: &[TaskView]) -> String {
    use TaskState::{Cancelled, Done, Failed, Queued, Waiting, Working};
    let mut parts = Vec::new();
    for state in [Waiting, Failed, Done, Working, Queued, Cancelled] {
        match tasks.iter().filter(|task| task.state == state).count() {
            0 => {}
            count if state == Waiting => parts.push(format!("{count} waiting for you")),
            count => parts.push(format!("{count} {state}")),
        }
    }
    let cost: Option<f64> = tasks.iter().map(|task| task.cost_usd).sum();
    if cost.is_some_and(|cost| cost > 0.0) {
        parts.push(text::dollars(cost));
    }
    parts.join(", ")
}

/// Says in one line where a task is from, when it ended, and what it took.
fn facts(task: &TaskView) -> String {
    let place = match task.id {
        Some(id) => format!("{id} in {}", task.agent),
        None => task.agent.to_string(),
    };
    let mut facts = vec![place, format!("from {}", source(task))];
    if let Some(ended_at) = task.ended_at {
        facts.push(format!("{} {}", task.state, text::moment(ended_at)));
        if let Some(began_at) = task.began_at {
            facts.push(text::duration(ended_at - began_at));
        }
    }
    if task.attempts > 1 {
        facts.push(text::count(task.attempts as usize, "attempt"));
    }
    if task.cost_usd.is_some_and(|cost| cost > 0.0) {
        facts.push(text::dollars(task.cost_usd));
    }
    facts.join(" · ")
}

/// At most `max_lines` of its result are given.
pub fn describe(task: &TaskView, max_lines: usize) -> String {
    let mut lines = vec![facts(task)];
    // A task that is queued again still has the result of its last attempt.
    if task.state != TaskState::Queued {
        let result: Vec<_> = task.result.lines().filter(|line| !line.trim().is_empty()).collect();
        lines.extend(result.iter().take(max_lines).map(|line| line.to_string()));
        if result.len() > max_lines {
            lines.push("…".into());
        }
    }
    if !task.files.is_empty() {
        lines.push(format!("changed {}", task.files.join(", ")));
    }
    format!("{} {}\n  {}", Mark::of_task(task).symbol(), text::fit(&task.text, 200), lines.join("\n  "))
}

pub fn report(tasks: &[TaskView]) -> String {
    let mut paragraphs = vec![totals(tasks)];
    paragraphs.extend(tasks.iter().map(|task| describe(task, GIST_LINES)));
    paragraphs.join("\n\n")
}
