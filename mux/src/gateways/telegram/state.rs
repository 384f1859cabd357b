//! What the bot keeps through a restart.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ws_api::device::DeviceId;
use ws_api::{EventId, Millis, SessionId};

use super::buttons::Button;
use super::pairing::Pairing;
use super::text::RichText;

/// At one message a second, this many are already minutes behind.
const MAX_UNSENT: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub pairing: Option<Pairing>,
    pub person: Option<Person>,
    /// The last update that has had all of its effect.
    pub handled: Option<Moment>,
    /// The last update for which a message began to go to an agent.
    pub began_sending: Option<Moment>,
    /// Where new tasks run.
    pub project: Option<PathBuf>,
    /// These start once the person has chosen a project.
    pub waiting_tasks: VecDeque<Task>,
    /// In a chat without topics, the session that a message goes to.
    pub current: Option<SessionId>,
    pub threads: BTreeMap<SessionId, Thread>,
    /// The requests that the chat shows with buttons.
    pub cards: BTreeMap<EventId, ShownCard>,
    pub unsent: VecDeque<Outgoing>,
    last_number: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    /// It is also the id of their chat with the bot. A username can pass to someone else, and this cannot.
    pub user: i64,
    pub name: String,
    pub device: DeviceId,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Moment {
    pub update: i64,
    pub at: Millis,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub text: String,
    /// The topic that the person wrote it in, if no session has that.
    pub topic: Option<i64>,
}

/// A session that the chat follows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Thread {
    pub name: String,
    /// It is made when the first message needs it.
    pub topic: Option<i64>,
    /// The transcript up to here is in the chat, or among the unsent messages.
    pub shown: EventId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownCard {
    /// It is `None` if the service refused it.
    pub message: Option<i64>,
    pub text: RichText,
    /// How the person answered it here.
    pub outcome: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Session(SessionId),
    /// `None` is the chat itself, outside any topic.
    Topic(Option<i64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outgoing {
    pub number: u64,
    pub place: Place,
    pub text: RichText,
    pub buttons: Vec<Button>,
    /// It makes no sound on the person's phone.
    pub is_silent: bool,
}

impl Outgoing {
    pub fn new(place: Place, text: RichText) -> Self {
        Self { number: 0, place, text, buttons: Vec::new(), is_silent: false }
    }

    pub fn plain(place: Place, text: &str) -> Self {
        Self::new(place, RichText::plain(text))
    }
}

impl State {
    /// A long text becomes several messages, of which only the last has buttons or makes a sound.
    pub fn enqueue(&mut self, outgoing: Outgoing) {
        let Outgoing { place, text, mut buttons, is_silent, .. } = outgoing;
        let mut parts = text.split().into_iter().peekable();
        while let Some(text) = parts.next() {
            if self.unsent.len() >= MAX_UNSENT {
                let least_needed = self.unsent.iter().position(|unsent| unsent.is_silent);
                self.unsent.remove(least_needed.unwrap_or(0));
            }
            let is_last = parts.peek().is_none();
            let buttons = if is_last { std::mem::take(&mut buttons) } else { Vec::new() };
            self.last_number += 1;
            self.unsent.push_back(Outgoing {
                number: self.last_number,
                place,
                text,
                buttons,
                is_silent: is_silent || !is_last,
            });
        }
    }

    /// The next task starts for the same update, and must not be taken for one that was sent before a crash.
    pub fn forget_first_waiting_task(&mut self) {
        self.waiting_tasks.pop_front();
        self.began_sending = None;
    }

    pub fn session_in(&self, topic: i64) -> Option<SessionId> {
        self.threads.iter().find(|(_, thread)| thread.topic == Some(topic)).map(|(session, _)| *session)
    }

    /// Gives its thread, if the chat followed it.
    pub fn forget(&mut self, session: SessionId) -> Option<Thread> {
        self.current = self.current.filter(|current| *current != session);
        self.unsent.retain(|unsent| unsent.place != Place::Session(session));
        self.threads.remove(&session)
    }
}
