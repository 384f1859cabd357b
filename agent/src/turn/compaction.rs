//! Having the model summarise its own conversation, when even that request may be too long for it.

use anyhow::Result;
use ws_log::clip;
use ws_log::context::{BYTES_PER_TOKEN, Context, Entry};
use ws_log::event::{Event, Spent, Stop};

use crate::host::Host;
use crate::provider::{History, Model, ModelFacts, Progress, TooLong};

const TRIES: usize = 3;
const MAX_REQUEST_CHARS: usize = 4000;
const SYSTEM: &str = "You summarise a coding agent's conversation, so that it can go on without it.";
const TASK: &str = "Summarise the conversation so far, for an agent that will see nothing else of it. Keep the user's \
    requests and constraints in their own words, what was decided and why, the files changed, what was tried and \
    failed, the terminals still running, and the next steps. Call no tool.";

/// Why a conversation is summarised.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause<'a> {
    /// A person asked, and said what the summary should dwell on.
    Asked {
        focus: &'a str,
    },
    NearlyFull,
    /// The provider has refused the conversation as too long.
    Overflowed,
}

/// Returns the event that holds the summary, or `None` when no summary could be had.
pub async fn summarise(
    host: &dyn Host,
    model: &Model,
    facts: &ModelFacts,
    mut context: Context,
    cause: Cause<'_>,
) -> Result<Option<Event>> {
    let focus = if let Cause::Asked { focus } = cause { focus } else { "" };
    let task = format!("<note>\n{TASK} {focus}\n</note>");
    let kept = context.take_unanswered();
    let sizes = context.breakdown();
    let tokens = (sizes.messages + sizes.replies + sizes.results).min(facts.context.unwrap_or(u64::MAX));
    let mut budget = (tokens * BYTES_PER_TOKEN) as usize;
    for attempt in 0..TRIES {
        // The conversation as it is comes first, since the provider has that in its cache.
        let mut request = if attempt == 0 && cause != Cause::Overflowed && !context.system.is_empty() {
            context.clone()
        } else {
            budget /= 2;
            flattened(&context, budget)
        };
        request.entries.push(Entry::User(task.clone().into()));
        let show = |progress: Progress| progress.pass_on_from_chore(&|progress| host.show(progress));
        let reply = match model.complete(&request, &mut History::default(), facts, &show).await {
            Err(error) if error.is::<TooLong>() => continue,
            reply => reply?,
        };
        host.record(Event::Spent(Spent { usage: reply.usage, cost: reply.cost, ..Spent::default() }))?;
        if reply.stop == Stop::Finished && !reply.text().is_empty() && reply.calls().next().is_none() {
            return Ok(Some(Event::Compacted { summary: reply.text() + &appendix(host, &context), kept }));
        }
    }
    Ok(None)
}

/// What is too important to leave to the model's choice.
fn appendix(host: &dyn Host, context: &Context) -> String {
    let mut text = String::new();
    if let Some(request) = latest_request(context) {
        text += &format!("\n\nThe user's latest request before this:\n{}", clip(request, MAX_REQUEST_CHARS));
    }
    let plan = host.ledger().borrow().plan.clone();
    if !plan.is_empty() {
        text += "\n\nYour plan:";
    }
    for step in plan {
        text += &format!("\n- {} ({:?})", step.step, step.status);
    }
    text
}

/// The last message that a person wrote, which notes and attachments are not.
fn latest_request(context: &Context) -> Option<&str> {
    for entry in context.entries.iter().rev() {
        if let Entry::User(message) = entry
            && !["<note>", "<file ", "<image "].iter().any(|tag| message.text.starts_with(tag))
        {
            return Some(&message.text);
        }
    }
    None
}

/// The conversation as one text of at most `budget` bytes. Tools' output goes first, and then the middle.
fn flattened(context: &Context, budget: usize) -> Context {
    let mut text = String::new();
    for chars_per_call in [4000, 1000, 200] {
        text = as_text(context, chars_per_call);
        if text.len() <= budget {
            break;
        }
    }
    if text.len() > budget.max(MAX_REQUEST_CHARS) {
        let middle = text.floor_char_boundary(budget / 4)..text.ceil_char_boundary(text.len() - budget / 4 * 3);
        text.replace_range(middle, "\n[The middle is left out.]\n");
    }
    let mut request = Context::default();
    request.system = SYSTEM.into();
    request.entries.push(Entry::User(text.into()));
    request
}

fn as_text(context: &Context, chars_per_call: usize) -> String {
    let mut text = String::new();
    for entry in &context.entries {
        match entry {
            Entry::User(message) => text += &format!("User: {}\n", message.text),
            Entry::Assistant(reply, results) => {
                text += &format!("Agent: {}\n", reply.text());
                for (call, result) in reply.calls().zip(results) {
                    let arguments = clip(&call.arguments, chars_per_call);
                    let output = clip(&result.output, chars_per_call);
                    text += &format!("{} {arguments}\n{output}\n", call.name);
                }
            }
        }
    }
    text
}
