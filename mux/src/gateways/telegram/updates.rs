//! What the service says has happened, and asking for it.
//!
//! The service keeps an update until a poll names a later one. A poll does that only once the state on disk has the
//! update as handled, so a crash loses none.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use ws_api::Millis;

use super::bot::{Bot, Failure};
use super::state::{Moment, State};
use crate::gateways::state_file::StateFile;

const POLL_SECONDS: u64 = 50;
/// A server that does not hold a poll is not asked more often than this.
const SHORTEST_POLL: Duration = Duration::from_millis(250);
/// The service drops an update after a day, and after a quiet week it numbers them anew from anywhere.
const NUMBERING_LASTS: Millis = 2 * 86_400_000;
const MAX_SKIPPED_BATCHES: usize = 20;
const MEDIA: &[&str] =
    &["photo", "document", "voice", "audio", "video", "video_note", "sticker", "location", "contact", "poll"];

pub struct Update {
    pub id: i64,
    /// It is `None` for a kind that the bot has no use for.
    pub content: Option<Content>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Message(Message),
    CallbackQuery(Press),
    StoppedMessageGeneration(StoppedDraft),
}

#[derive(Deserialize)]
pub struct Message {
    pub message_thread_id: Option<i64>,
    chat: Room,
    from: Option<User>,
    pub text: Option<String>,
    pub reply_to_message: Option<Box<Message>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct Press {
    pub id: String,
    from: User,
    pub message: Message,
    pub data: String,
}

#[derive(Deserialize)]
pub struct StoppedDraft {
    chat: Room,
    pub draft_id: i64,
}

#[derive(Deserialize)]
struct Room {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    is_bot: bool,
    #[serde(default)]
    pub first_name: String,
    pub username: Option<String>,
}

impl Room {
    /// A private chat has the id of its person.
    fn is_private_with(&self, user: i64) -> bool {
        self.kind == "private" && self.id == user
    }
}

impl Message {
    /// It is `None` unless a person wrote it in their private chat with the bot.
    pub fn private_sender(&self) -> Option<&User> {
        self.from.as_ref().filter(|user| !user.is_bot && self.chat.is_private_with(user.id))
    }

    pub fn is_from_bot(&self) -> bool {
        self.from.as_ref().is_some_and(|user| user.is_bot)
    }

    pub fn has_media(&self) -> bool {
        MEDIA.iter().any(|kind| self.rest.contains_key(*kind))
    }
}

impl Content {
    pub fn is_from(&self, user: i64) -> bool {
        match self {
            Self::Message(message) => message.private_sender().is_some_and(|sender| sender.id == user),
            Self::CallbackQuery(press) => press.from.id == user && press.message.chat.is_private_with(user),
            Self::StoppedMessageGeneration(stopped) => stopped.chat.is_private_with(user),
        }
    }
}

impl Update {
    /// Each is read by itself, so that a strange one holds up no other.
    fn parse(mut fields: Map<String, Value>) -> Option<Self> {
        let id = fields.remove("update_id")?.as_i64()?;
        Some(Self { id, content: serde_json::from_value(fields.into()).ok() })
    }
}

pub fn mark_handled(state: &StateFile<State>, update: i64) {
    state.lock().handled = Some(Moment { update, at: ws_api::now() });
}

async fn fetch(bot: &Bot, state: &StateFile<State>, seconds: u64) -> Result<Vec<Update>, Failure> {
    let handled = state.lock().handled.filter(|handled| ws_api::now() - handled.at < NUMBERING_LASTS);
    let offset = handled.map(|handled| handled.update.saturating_add(1));
    let kinds = ["message", "callback_query", "stopped_message_generation"];
    let params = json!({"offset": offset, "timeout": seconds, "allowed_updates": kinds});
    let updates: Vec<Map<String, Value>> = bot.call("getUpdates", params).await?;
    Ok(updates.into_iter().filter_map(Update::parse).filter(|update| Some(update.id) >= offset).collect())
}

/// Saves the state, and waits for the updates after those that it has as handled.
pub async fn next(bot: &Bot, state: &StateFile<State>) -> Result<Vec<Update>> {
    state.save().await?;
    loop {
        let began = Instant::now();
        let updates = bot.keep_trying(|| fetch(bot, state, POLL_SECONDS)).await;
        if !updates.is_empty() {
            return Ok(updates);
        }
        tokio::time::sleep_until(began + SHORTEST_POLL).await;
    }
}

/// What was sent before there was a code must not count as a guess at it.
pub async fn skip_waiting(bot: &Bot, state: &StateFile<State>) -> Result<(), Failure> {
    for _ in 0..MAX_SKIPPED_BATCHES {
        let Some(last) = fetch(bot, state, 0).await?.pop() else { break };
        mark_handled(state, last.id);
    }
    Ok(())
}
