//! Having the model summarise its own conversation, when even that request may be too long for it.

use std::fmt::Write;

use anyhow::Result;

use crate::Host;
use crate::context::{BYTES_PER_TOKEN, Context, Entry};
use crate::event::{Event, Spent};
use crate::provider::{Model, ModelFacts, Unfit};
use crate::tools::clip;

const TRIES: usize = 3;
const MAX_REQUEST_CHARS: usize = 4000;
const SYSTEM: &str = "You summarise a coding agent's conversation, so that it can go on without it.";
const TASK: &str = "Summarise the conversation so far, for an agent that will see nothing else of it. Keep the user's \
    requests and constraints in their own words, what was decided and why, the files changed, what was tried and \
    failed, the terminals still running, and the next steps. Call no tool.";

/// `None` when no summary could be had.
pub async fn summarise(
    host: &dyn Host,
    (model, facts): (&Model, &ModelFacts),
    mut context: Context,
    focus: &str,
    has_overflowed: bool,
) -> Result<Option<Event>> {
    let (kept, task) = (context.take_unanswered(), format!("<note>\n{TASK} {focus}\n</note>"));
    context.drop_images();
    let sizes = context.breakdown();
    let whole = (sizes.messages + sizes.replies + sizes.results).min(facts.context.unwrap_or(u64::MAX));
    // The conversation as it is comes first, since the provider has that in its cache.
    let budgets = [None].into_iter().filter(|_| !has_overflowed && !context.system.is_empty());
    for budget in budgets.chain((1..).map(|halvings| Some((whole * BYTES_PER_TOKEN) as usize >> halvings))).take(TRIES)
    {
        let mut request = budget.map_or_else(|| context.clone(), |bytes| flattened(&context, bytes));
        request.entries.push(Entry::User(task.clone().into()));
        let reply = match model.complete(&request, facts, &|_| {}).await {
            Err(error) if error.downcast_ref() == Some(&Unfit::TooLong) => continue,
            reply => reply?,
        };
        host.record(Event::Spent(Spent { usage: reply.usage, cost: reply.cost, ..Spent::default() }))?;
        if !reply.text().is_empty() && reply.calls().next().is_none() {
            return Ok(Some(Event::Compacted { summary: reply.text() + &appendix(host, &context), kept }));
        }
    }
    Ok(None)
}

/// What is too important to leave to the model's choice.
fn appendix(host: &dyn Host, context: &Context) -> String {
    let is_persons = |text: &&String| !["<note>", "<file ", "<image "].iter().any(|tag| text.starts_with(tag));
    let mut said =
        context.entries.iter().filter_map(|it| if let Entry::User(said) = it { Some(&said.text) } else { None });
    let mut text = String::new();
    if let Some(latest) = said.rfind(is_persons) {
        _ = write!(text, "\n\nThe user's latest request before this:\n{}", clip(latest, MAX_REQUEST_CHARS));
    }
    for (index, step) in host.ledger().borrow().plan.iter().enumerate() {
        _ = write!(text, "{}\n- {} ({:?})", if index == 0 { "\n\nYour plan:" } else { "" }, step.step, step.status);
    }
    text
}

/// The conversation as one text of at most `budget` bytes. Tools' output goes first, and then the middle.
fn flattened(context: &Context, budget: usize) -> Context {
    let write = |limit: usize| {
        let mut text = String::new();
        for entry in &context.entries {
            match entry {
                Entry::User(said) => _ = writeln!(text, "User: {}", said.text),
                Entry::Assistant(reply, results) => {
                    _ = writeln!(text, "Agent: {}", reply.text());
                    for (call, result) in reply.calls().zip(results) {
                        _ = writeln!(
                            text,
                            "{} {}\n{}",
                            call.name,
                            clip(&call.arguments, limit),
                            clip(&result.output, limit)
                        );
                    }
                }
            }
        }
        text
    };
    let mut text = [4000, 1000].map(write).into_iter().find(|text| text.len() <= budget).unwrap_or_else(|| write(200));
    if text.len() > budget.max(MAX_REQUEST_CHARS) {
        let middle = text.floor_char_boundary(budget / 4)..text.ceil_char_boundary(text.len() - budget / 4 * 3);
        text.replace_range(middle, "\n[The middle is left out.]\n");
    }
    let mut request = Context::default();
    (request.system, request.entries) = (SYSTEM.into(), vec![Entry::User(text.into())]);
    request
}
