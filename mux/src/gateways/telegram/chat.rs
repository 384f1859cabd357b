//! What the inbox, the watcher and the sender share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use ws_api::request::RequestView;
use ws_api::session::SessionView;
use ws_api::transcript::{Item, ItemKind, ListTranscript};
use ws_api::{EventId, Order, Paging, Scope, SessionId};
use ws_client::Client;
use ws_log::clip;

use super::bot::Bot;
use super::markdown;
use super::state::{Outgoing, Person, Place, State, Thread};
use super::text::{RichText, Style};
use crate::gateways::state_file::StateFile;
use crate::gateways::{Gate, Visitor};

pub const SCOPES: [Scope; 3] = [Scope::Read, Scope::Message, Scope::Approve];
/// It stands between a session's id and its name, and so tells which session a person replies to.
pub const AFTER_ID: &str = " · ";
const MAX_NAME_CHARS: usize = 60;
/// A session that began elsewhere is shown from its last words, if they are among this many items.
const RECENT_ITEMS: u32 = 20;

pub struct Chat<'a> {
    pub gate: &'a Arc<Gate>,
    pub bot: &'a Bot,
    pub state: &'a StateFile<State>,
    pub person: Person,
    /// Where both are locked, this comes after `state`.
    pub live: Mutex<Live>,
    pub sender_has_work: Notify,
    pub watcher_has_work: Notify,
}

/// What is worked out again after a restart.
#[derive(Default)]
pub struct Live {
    pub has_topics: bool,
    /// The requests that wait. It is `None` until the server has told of them.
    pub requests: Option<BTreeMap<EventId, RequestView>>,
    /// The request whose button is being acted on, and whose outcome is not known yet.
    pub answering: Option<EventId>,
    /// One for each followed session that is at work.
    pub drafts: BTreeMap<SessionId, Draft>,
    /// The inbox has begun to follow these, perhaps after the watcher heard the last of them.
    pub newly_followed: BTreeSet<SessionId>,
}

#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// What the agent does, for while it writes nothing.
    pub status: String,
    pub has_changed: bool,
    pub sent_at: Option<Instant>,
}

pub fn name_of(session: &SessionView) -> String {
    clip(&session.name, MAX_NAME_CHARS)
}

/// The message for an item, unless it is of a kind that the chat leaves out.
pub fn message_for(session: SessionId, item: &Item) -> Option<Outgoing> {
    let text = match item.kind {
        ItemKind::Reply => markdown::render(&item.text),
        ItemKind::Failure => RichText::styled(Style::Bold, "Failed: ").and(&RichText::plain(&clip(&item.text, 2000))),
        _ => return None,
    };
    Some(Outgoing::new(Place::Session(session), text))
}

impl<'a> Chat<'a> {
    pub fn new(gate: &'a Arc<Gate>, bot: &'a Bot, state: &'a StateFile<State>, person: Person) -> Self {
        Self {
            gate,
            bot,
            state,
            person,
            live: Mutex::default(),
            sender_has_work: Notify::new(),
            watcher_has_work: Notify::new(),
        }
    }

    pub fn connect(&self, scopes: &[Scope]) -> Result<Client> {
        self.gate.connect(Visitor { name: "Telegram".into(), scopes: scopes.into(), device: Some(self.person.device) })
    }

    pub fn send(&self, outgoing: Outgoing) {
        self.state.lock().enqueue(outgoing);
        self.sender_has_work.notify_one();
    }

    pub fn say(&self, place: Place, text: &str) {
        self.send(Outgoing { is_silent: true, ..Outgoing::plain(place, text) });
    }

    pub fn follows(&self, session: SessionId) -> bool {
        self.state.lock().threads.contains_key(&session)
    }

    /// Begins to follow a session from after `shown`, and says where it works. Tells whether it was not followed yet.
    pub fn follow(&self, session: &SessionView, shown: EventId) -> bool {
        if self.follows(session.id) {
            return false;
        }
        self.state.lock().threads.insert(session.id, Thread { name: name_of(session), topic: None, shown });
        let folder = session.project.as_ref().unwrap_or(&session.cwd);
        self.say(Place::Session(session.id), &format!("{} works in {}", session.id, folder.display()));
        self.live.lock().newly_followed.insert(session.id);
        self.watcher_has_work.notify_one();
        true
    }

    /// Begins to follow a session that began elsewhere, from the last that its agent said.
    pub async fn follow_from_last_words(&self, client: &mut Client, session: &SessionView) -> Result<()> {
        if self.follows(session.id) {
            return Ok(());
        }
        let paging = Paging::first(RECENT_ITEMS);
        let items =
            client.call(ListTranscript { session: session.id.into(), order: Order::NewestFirst, paging }).await?.items;
        let shown = items.iter().map(|item| item.id.event).max().unwrap_or_default();
        let mut of_last_turn = items.iter().take_while(|item| item.kind != ItemKind::Prompt);
        if self.follow(session, shown)
            && let Some(last_words) = of_last_turn.find_map(|item| message_for(session.id, item))
        {
            self.send(last_words);
        }
        Ok(())
    }
}
