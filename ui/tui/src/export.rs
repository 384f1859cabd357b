//! A conversation as steps of plain Markdown, for an export and for a replay.

use ws_api::terminal::Purpose;
use ws_api::transcript::{Item, ItemKind, ItemStatus, StepStatus};
use ws_api::{EventId, Millis};

use crate::text;

pub struct Step {
    /// The event that began it.
    pub event: EventId,
    /// When it was over.
    pub at: Millis,
    pub title: String,
    pub body: String,
}

/// Puts text in a code block, with a fence that nothing in it can close.
fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn title(item: &Item) -> String {
    let label = match item.kind {
        ItemKind::Tool => {
            let name = text::fit(item.tool.as_deref().unwrap_or_default(), 64);
            let ending = match item.status {
                ItemStatus::Done | ItemStatus::Pending | ItemStatus::Running => "",
                ItemStatus::Failed => " (failed)",
                ItemStatus::Denied => " (denied)",
                ItemStatus::Interrupted => " (interrupted)",
                ItemStatus::NotRun => " (not run)",
                ItemStatus::Unknown => " (unknown)",
            };
            return format!("Tool: {name}{ending}");
        }
        ItemKind::Prompt | ItemKind::Answer => "You",
        ItemKind::Thinking | ItemKind::Reply => "Agent",
        ItemKind::Command => match item.purpose {
            Some(Purpose::Check) => "Check",
            Some(Purpose::Agent) => "Agent's command",
            _ => "Your command",
        },
        ItemKind::Plan => "Plan",
        ItemKind::Summary => "Summary",
        ItemKind::Notice | ItemKind::Marker | ItemKind::Denial => "ws",
        ItemKind::Failure => "Failed",
    };
    label.into()
}

fn body(item: &Item) -> String {
    match item.kind {
        ItemKind::Thinking => item.text.trim().lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n"),
        ItemKind::Reply => item.text.trim().into(),
        ItemKind::Tool => {
            let mut blocks = vec![fenced("", &item.title), fenced("", &item.text)];
            blocks.extend(item.diffs.iter().map(|diff| fenced("diff", &diff.hunks)));
            blocks.join("\n\n")
        }
        ItemKind::Command => fenced("", &format!("$ {}\n{}", item.title, item.text)),
        ItemKind::Plan => {
            let mut lines = Vec::new();
            for step in &item.steps {
                let tick = if step.status == StepStatus::Completed { 'x' } else { ' ' };
                lines.push(format!("- [{tick}] {}", step.step));
            }
            lines.join("\n")
        }
        _ => item.text.clone(),
    }
}

/// What is still going on is left out.
pub fn steps(items: Vec<Item>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for item in items {
        let body = body(&item);
        if item.status.is_open() || body.is_empty() {
            continue;
        }
        match steps.last_mut() {
            // A reply's thinking and its text are one step.
            Some(thinking) if item.kind == ItemKind::Reply && thinking.event == item.id.event => {
                thinking.body += &format!("\n\n{body}");
            }
            _ => {
                let at = item.ended_at.unwrap_or(item.at);
                steps.push(Step { event: item.id.event, at, title: title(&item), body });
            }
        }
    }
    steps
}

pub fn markdown(name: &str, items: Vec<Item>) -> String {
    let mut text = format!("# {name}");
    for step in steps(items) {
        text += &format!("\n\n## {} · {}\n\n{}", step.title, text::moment(step.at), step.body);
    }
    text
}
