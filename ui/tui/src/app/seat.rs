//! Where this client is in each session: its draft, its panes and its unsent comments. All outlast the window.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use ws_agent::SessionId;
use ws_agent::event::Millis;
use ws_mux::layout::Pane;

use super::App;
use super::editor::Editor;
use super::review::{Anchor, Comments};

const SAVE_DELAY: Millis = 1000;

#[derive(Default)]
pub struct Seat {
    pub editor: Editor,
    /// The focused pane first, then those before it.
    pub panes: Vec<Pane>,
    /// On the changes of each of the session's agents.
    pub comments: BTreeMap<SessionId, Comments>,
    saved: Saved,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    draft: String,
    panes: Vec<Pane>,
    comments: Vec<SavedComment>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedComment {
    agent: SessionId,
    anchor: Anchor,
    text: String,
}

impl Seat {
    fn load(saved: Saved) -> Self {
        let mut comments: BTreeMap<_, Comments> = BTreeMap::new();
        for comment in &saved.comments {
            comments.entry(comment.agent).or_default().insert(comment.anchor.clone(), comment.text.clone());
        }
        Self { editor: Editor::with(&saved.draft), panes: saved.panes.clone(), comments, saved }
    }

    fn to_save(&self) -> Saved {
        let mut comments = Vec::new();
        for (agent, own) in &self.comments {
            comments.extend(own.clone().into_iter().map(|(anchor, text)| SavedComment { agent: *agent, anchor, text }));
        }
        Saved { draft: self.editor.text().into(), panes: self.panes.clone(), comments }
    }
}

#[derive(Default)]
pub struct Seats {
    by_session: HashMap<Option<SessionId>, Seat>,
    pub save_at: Option<Millis>,
}

impl App {
    pub fn seat(&self) -> Option<&Seat> {
        self.seats.by_session.get(&self.current)
    }

    pub fn seat_mut(&mut self) -> &mut Seat {
        self.seat_in(self.current)
    }

    pub(super) fn seat_in(&mut self, session: Option<SessionId>) -> &mut Seat {
        self.seats.save_at.get_or_insert(self.now + SAVE_DELAY);
        let machine = session.unwrap_or_default().machine();
        self.seats.by_session.entry(session).or_insert_with(|| {
            let json = std::fs::read(self.links[machine.0].paths.seat(session)).unwrap_or_default();
            Seat::load(machine.reading(|| serde_json::from_slice(&json)).unwrap_or_default())
        })
    }

    pub fn save_drafts(&mut self) {
        if self.farewell.is_some() && !self.list.editor.text().is_empty() {
            let unsent = self.list.editor.take();
            self.seat_in(None).editor.restore(&unsent);
        }
        self.seats.save_at = None;
        for (session, seat) in &mut self.seats.by_session {
            let now = seat.to_save();
            if now != seat.saved && session.is_none_or(|id| self.fleet.contains_key(&id)) {
                let path = self.links[session.unwrap_or_default().machine().0].paths.seat(*session);
                _ = path.parent().map(std::fs::create_dir_all);
                if ws_pty::write_atomically(&path, &serde_json::to_vec(&now).unwrap_or_default()).is_ok() {
                    seat.saved = now;
                }
            }
        }
    }
}
