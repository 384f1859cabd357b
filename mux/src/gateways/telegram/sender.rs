//! Bringing the chat up to date, one call at a time and no faster than the service allows.
//!
//! The next call is chosen only when it can be made. So a draft is never behind, and a request that has been answered
//! meanwhile is never shown.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use ws_api::{EventId, SessionId};
use ws_log::clip;

use super::bot::{Backoff, Failure};
use super::buttons::keyboard;
use super::cards::Card;
use super::chat::{AFTER_ID, Chat, Draft};
use super::inbox::COMMANDS;
use super::markdown;
use super::state::{Outgoing, Place, ShownCard};
use super::text::{RichText, Style};
use crate::logged::Logged;

/// The service allows about one message a second in a chat.
const PACE: Duration = Duration::from_secs(1);
/// A draft, and the stop button with it, goes after 30 seconds.
const DRAFT_RENEWAL: Duration = Duration::from_secs(20);
/// A draft shows about this much from the end of a long reply.
const DRAFT_BYTES: usize = 3500;

enum Job {
    /// Takes the buttons off a request that no longer waits.
    Close(EventId, ShownCard),
    Ask(EventId, Outgoing),
    Send(Outgoing),
    Draft(SessionId, RichText),
}

/// Where a call goes.
struct Address {
    topic: Option<i64>,
    /// Without topics, it says whose message this is.
    heading: RichText,
}

#[derive(Deserialize)]
struct SentMessage {
    message_id: i64,
}

#[derive(Deserialize)]
struct Topic {
    message_thread_id: i64,
}

struct Sender<'a> {
    chat: &'a Chat<'a>,
    next_call: Instant,
}

pub async fn run(chat: &Chat<'_>) -> Result<()> {
    let menu = COMMANDS.map(|(command, description)| json!({"command": command, "description": description}));
    let scope = json!({"type": "chat", "chat_id": chat.person.user});
    let menu_set = chat.bot.call::<Value>("setMyCommands", json!({"commands": menu, "scope": scope})).await;
    menu_set.or_debug("the bot has no menu");

    // The last server may have made a call a moment ago.
    let mut sender = Sender { chat, next_call: Instant::now() + PACE };
    let mut backoff = Backoff::default();
    loop {
        tokio::time::sleep_until(sender.next_call).await;
        let Some(job) = sender.next_job() else {
            let has_drafts = !chat.live.lock().drafts.is_empty();
            tokio::select! {
                () = chat.sender_has_work.notified() => {}
                () = tokio::time::sleep(PACE), if has_drafts => {}
            }
            continue;
        };
        let is_lasting = !matches!(job, Job::Draft(..));
        match sender.carry_out(job).await {
            Ok(()) if is_lasting => {
                backoff = Backoff::default();
                chat.state.save().await?;
            }
            Err(failure) if is_lasting || matches!(failure, Failure::TooFast(_)) => backoff.wait(&failure).await,
            Err(failure) => tracing::debug!("a draft was not shown: {failure}"),
            Ok(()) => {}
        }
    }
}

fn is_due(draft: &Draft) -> bool {
    draft.has_changed || draft.sent_at.is_none_or(|at| at.elapsed() > DRAFT_RENEWAL)
}

fn text_of(draft: &Draft) -> RichText {
    let end = &draft.text[draft.text.ceil_char_boundary(draft.text.len().saturating_sub(DRAFT_BYTES))..];
    let written = markdown::render(end).split().pop();
    written.unwrap_or_else(|| RichText::styled(Style::Italic, &format!("{}…", clip(&draft.status, 200))))
}

/// A call that the service will never take is given up, so that it holds up no other.
fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(Failure::Refused(why)) => {
            tracing::warn!("Telegram refused a call: {why}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Sender<'_> {
    fn next_job(&self) -> Option<Job> {
        let state = self.chat.state.lock();
        let live = &mut *self.chat.live.lock();
        if let Some(requests) = &live.requests {
            let is_over = |id: &EventId| !requests.contains_key(id) && live.answering != Some(*id);
            if let Some((id, card)) = state.cards.iter().find(|(id, _)| is_over(id)) {
                return Some(Job::Close(*id, card.clone()));
            }
            // A request comes after what its own session has said, and before what others have.
            if let Some(request) = requests.values().find(|request| !state.cards.contains_key(&request.id)) {
                let place = Place::Session(request.session);
                if let Some(earlier) = state.unsent.iter().find(|unsent| unsent.place == place) {
                    return Some(Job::Send(earlier.clone()));
                }
                let Card { text, buttons } = Card::of(request);
                return Some(Job::Ask(request.id, Outgoing { buttons, ..Outgoing::new(place, text) }));
            }
        }
        if let Some(oldest) = state.unsent.front() {
            return Some(Job::Send(oldest.clone()));
        }
        let (session, draft) =
            live.drafts.iter_mut().filter(|(_, draft)| is_due(draft)).min_by_key(|(_, draft)| draft.sent_at)?;
        draft.has_changed = false;
        draft.sent_at = Some(Instant::now());
        Some(Job::Draft(*session, text_of(draft)))
    }

    async fn carry_out(&mut self, job: Job) -> Result<(), Failure> {
        let state = self.chat.state;
        match job {
            Job::Close(id, ShownCard { message, mut text, outcome }) => {
                if let Some(message) = message {
                    text.push_styled(
                        Style::Bold,
                        &format!("\n\n{}", outcome.as_deref().unwrap_or("No longer waiting.")),
                    );
                    // An edit with no keyboard takes the buttons away.
                    let edit = json!({"message_id": message, "text": text.text, "entities": text.entities, "link_preview_options": {"is_disabled": true}});
                    unless_refused(self.call::<Value>("editMessageText", edit).await)?;
                }
                state.lock().cards.remove(&id);
            }
            Job::Ask(id, outgoing) => {
                let (message, text) = self.send(&outgoing).await?;
                state.lock().cards.insert(id, ShownCard { message, text, outcome: None });
            }
            Job::Send(outgoing) => {
                self.send(&outgoing).await?;
                state.lock().unsent.retain(|unsent| unsent.number != outgoing.number);
            }
            Job::Draft(session, text) => {
                let Address { topic, heading } = self.address(Place::Session(session)).await?;
                let RichText { text, entities, .. } = heading.and(&text);
                let draft = json!({"message_thread_id": topic, "draft_id": session.0, "text": text, "entities": entities, "can_stop": true});
                self.call::<Value>("sendMessageDraft", draft).await?;
            }
        }
        Ok(())
    }

    async fn call<T: serde::de::DeserializeOwned>(&mut self, method: &str, mut params: Value) -> Result<T, Failure> {
        tokio::time::sleep_until(self.next_call).await;
        params["chat_id"] = self.chat.person.user.into();
        let result = self.chat.bot.call(method, params).await;
        self.next_call = Instant::now() + PACE;
        result
    }

    /// Makes a session's topic, if it needs one.
    async fn address(&mut self, place: Place) -> Result<Address, Failure> {
        let in_topic = |topic| Address { topic, heading: RichText::default() };
        let session = match place {
            Place::Topic(topic) => return Ok(in_topic(topic)),
            Place::Session(session) => session,
        };
        let thread = self.chat.state.lock().threads.get(&session).cloned();
        let name = format!("{session}{AFTER_ID}{}", thread.as_ref().map_or("", |thread| &thread.name));
        let has_topics = self.chat.live.lock().has_topics;
        if let Some(thread) = thread.filter(|_| has_topics) {
            if thread.topic.is_some() {
                return Ok(in_topic(thread.topic));
            }
            match unless_refused(self.call::<Topic>("createForumTopic", json!({"name": name})).await)? {
                Some(Topic { message_thread_id }) => {
                    self.set_topic(session, Some(message_thread_id));
                    self.chat.state.save().await.or_warn("a new topic was not saved");
                    return Ok(in_topic(Some(message_thread_id)));
                }
                None => self.chat.live.lock().has_topics = false,
            }
        }
        Ok(Address { topic: None, heading: RichText::styled(Style::Bold, &format!("{name}\n")) })
    }

    fn set_topic(&self, session: SessionId, topic: Option<i64>) {
        if let Some(thread) = self.chat.state.lock().threads.get_mut(&session) {
            thread.topic = topic;
        }
    }

    /// Gives the message's id, unless the service refuses it in every form, and its text as it was sent.
    async fn send(&mut self, outgoing: &Outgoing) -> Result<(Option<i64>, RichText), Failure> {
        let mut place = outgoing.place;
        let mut has_left_topic = false;
        let mut is_styled = true;
        loop {
            let Address { topic, heading } = self.address(place).await?;
            let mut text = heading.and(&outgoing.text);
            if !is_styled {
                text.entities.clear();
            }
            let message = json!({
                "message_thread_id": topic,
                "text": text.text,
                "entities": text.entities,
                "reply_markup": (!outgoing.buttons.is_empty()).then(|| keyboard(&outgoing.buttons)),
                "disable_notification": outgoing.is_silent,
                // For a preview, the service would fetch any address that an agent writes.
                "link_preview_options": {"is_disabled": true},
            });
            match self.call::<SentMessage>("sendMessage", message).await {
                // The person has deleted the topic.
                Err(Failure::Refused(why)) if why.contains("thread not found") && !has_left_topic => {
                    has_left_topic = true;
                    match place {
                        Place::Session(session) => self.set_topic(session, None),
                        Place::Topic(_) => place = Place::Topic(None),
                    }
                }
                Err(Failure::Refused(_)) if !text.entities.is_empty() => is_styled = false,
                result => {
                    // A message takes the place of the draft.
                    for draft in self.chat.live.lock().drafts.values_mut() {
                        draft.has_changed = true;
                    }
                    return Ok((unless_refused(result)?.map(|sent| sent.message_id), text));
                }
            }
        }
    }
}
