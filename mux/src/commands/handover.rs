//! `/handover`: giving a session's folder and a summary of its work to another agent.
//!
//! No model writes the summary, since the first agent's quota having run out is the commonest reason to hand over.

use anyhow::{Result, ensure};
use ws_agent::tools::{blocking, clip};
use ws_api::transcript::{Item, ItemKind, StepStatus};
use ws_api::{Mode, Options, Order, SessionId};
use ws_client::Origin;
use ws_log::event::Event;

use crate::agents::{Audience, Message};
use crate::changes::Whose;
use crate::core::{NewAgent, title};
use crate::logged::Logged;
use crate::repo::patch;
use crate::reports::transcript;
use crate::sessions::name_of;
use crate::subjects::Subjects;

const FIRST_ITEMS: usize = 20;
const LATEST_ITEMS: usize = 400;
const MAX_ITEM_CHARS: usize = 4000;
const MAX_CONVERSATION_BYTES: usize = 24_000;
const MAX_FILES: usize = 100;

const GO_ON: &str = "Go on with the work below, which another agent began in this folder. Look at the files first.";
const REVIEW: &str = "Review the work below, which another agent did in this folder. Change no file. \
    Say what is wrong or missing, the most serious first.";

/// What an item says, if the next agent needs it. Of calls it gets the subjects, and not the output.
fn words_of(item: &Item) -> Option<String> {
    let text = clip(item.text.trim(), MAX_ITEM_CHARS);
    Some(match item.kind {
        ItemKind::Prompt | ItemKind::Answer => format!("User: {text}"),
        ItemKind::Reply => format!("Agent: {text}"),
        ItemKind::Summary => format!("Summary of the above: {text}"),
        ItemKind::Failure => format!("The turn failed: {text}"),
        ItemKind::Tool => format!("Agent's {}: {}", item.tool.as_deref()?, clip(&item.title, 200)),
        // A person's own commands may be private.
        ItemKind::Command if !item.purpose?.is_persons_command() => {
            format!("Agent's shell: {}", clip(&item.title, 200))
        }
        ItemKind::Plan => {
            let mark = |status| if status == StepStatus::Completed { 'x' } else { ' ' };
            let steps = item.steps.iter().map(|step| format!("\n- [{}] {}", mark(step.status), step.step));
            format!("Plan:{}", steps.collect::<String>())
        }
        _ => return None,
    })
}

/// The first message, and as much of the end as fits. `latest` is newest first.
fn summary_of(first: Option<&Item>, latest: &[Item]) -> String {
    let mut parts = Vec::new();
    let mut bytes = 0;
    let mut has_first = false;
    for item in latest {
        let Some(words) = words_of(item) else { continue };
        bytes += words.len();
        if bytes > MAX_CONVERSATION_BYTES {
            break;
        }
        has_first |= first.is_some_and(|first| first.id == item.id);
        parts.push(words);
    }
    if !has_first {
        parts.push("[…]".into());
        parts.extend(first.and_then(words_of));
    }
    parts.reverse();
    parts.join("\n\n")
}

async fn conversation(subjects: &Subjects, session: SessionId) -> Result<String> {
    let log = subjects.core.conversation_of(session)?;
    let reading = subjects.core.reader.read(move |store| {
        let start = transcript::page(store, &log, Order::OldestFirst, None, FIRST_ITEMS)?.items;
        let latest = transcript::page(store, &log, Order::NewestFirst, None, LATEST_ITEMS)?.items;
        let first = start.iter().chain(latest.iter().rev()).find(|item| item.kind == ItemKind::Prompt);
        ensure!(first.is_some(), "nothing has been said here yet, so there is nothing to hand over");
        Ok(summary_of(first, &latest))
    });
    reading.await
}

async fn changed_files(subjects: &Subjects, session: SessionId) -> Result<String> {
    let patch = subjects.changes.review(session, Whose::Own).await?.patch;
    let files = blocking(move || Ok(patch::parse(&patch))).await?;
    let mut lines: Vec<_> = files
        .iter()
        .take(MAX_FILES)
        .map(|file| format!("- {} (+{} -{})", file.path, file.added, file.removed))
        .collect();
    if files.len() > MAX_FILES {
        lines.push(format!("- and {} more", files.len() - MAX_FILES));
    }
    Ok(if lines.is_empty() {
        "It has changed no file.".into()
    } else {
        format!("Files changed:\n{}", lines.join("\n"))
    })
}

/// `words` are the agent's name, perhaps `review`, and then anything to add. Gives the new session.
pub async fn hand_over(subjects: &Subjects, from: SessionId, words: &str, audience: Audience) -> Result<SessionId> {
    let Subjects { core, sessions, .. } = subjects;
    let (name, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    ensure!(!name.is_empty(), "/handover needs an agent, as in /handover codex review");
    let (first_word, after_it) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
    let is_review = first_word.eq_ignore_ascii_case("review");
    let addition = if is_review { after_it } else { rest }.trim();
    if !is_review {
        subjects.agents.ensure_at_rest(from)?;
    }

    let place = subjects.changes.work_place(from).await?;
    let env = core.env(from)?;
    let origin = Origin { cwd: place.home_project().unwrap_or(&place.cwd).into(), env: (*env).clone() };
    let options =
        Options { agent: Some(name.into()), mode: is_review.then_some(Mode::Researcher), ..Options::default() };
    let plan = sessions.on_thread(move |sessions| {
        let plan = sessions.plan(&origin, options)?;
        sessions.check_model(&origin, &plan)?;
        Ok(plan)
    });
    let plan = plan.await?;

    let mut parts = vec![if is_review { REVIEW } else { GO_ON }.to_owned(), addition.into()];
    parts.push(format!("<conversation>\n{}\n</conversation>", conversation(subjects, from).await?));
    parts.extend(changed_files(subjects, from).await.or_debug("a handover names no files"));
    parts.retain(|part| !part.is_empty());
    let text = core.fresh_mask(from).await?.text(&parts.join("\n\n")).into_owned();

    let purpose = if is_review { "review" } else { name };
    let name = core.read(from, |ledger| format!("{} ({purpose})", title(&ledger.name)))?;
    let mut agent = NewAgent::new(core.new_session_id(), name, place, plan.settings);
    agent.role = plan.role;
    if let Some(profile) = &plan.profile {
        agent.use_profile(profile, None);
    }
    let session = sessions.create_from(agent, &env)?;
    let policy = sessions.check_ready(session).await?;
    let text = if plan.profile.is_some() { sessions.within_senders_reach(session, text, policy).await? } else { text };
    sessions.deliver(session, Message::plain(text), audience)?;
    let text = format!("Handed over to {} in {session}", core.read(session, name_of)?);
    core.record(from, [Event::Notice { text }])?;
    Ok(session)
}
