//! The writes that make an agent. Sessions, branches, sub-agents, workflow steps and seats all begin here.

use ws_agent::library::Role;
use ws_agent::outside::{self, Profile};
use ws_log::SessionId;
use ws_log::delivery::{self, SetupState};
use ws_log::event::{AgentKind, Event};
use ws_log::place::Place;
use ws_log::settings::Settings;

use crate::store::Write;

pub struct NewAgent {
    pub id: SessionId,
    pub name: String,
    pub parent: Option<SessionId>,
    pub kind: AgentKind,
    pub place: Place,
    pub settings: Settings,
    /// Its place is a worktree that has yet to be made.
    pub needs_worktree: bool,
    pub role: Option<Role>,
    /// The events that follow those which make it.
    pub events: Vec<Event>,
}

impl NewAgent {
    /// An own agent, with no parent.
    pub fn new(id: SessionId, name: String, place: Place, settings: Settings) -> Self {
        let events = Vec::new();
        Self {
            id,
            name,
            parent: None,
            kind: AgentKind::Own,
            place,
            settings,
            needs_worktree: false,
            role: None,
            events,
        }
    }

    /// Makes it an outside agent, which starts with the options of its profile and then `model`.
    pub fn use_profile(&mut self, profile: &Profile, model: Option<String>) {
        self.kind = AgentKind::Acp(profile.name.clone());
        for (option, value) in profile.config.options.clone() {
            self.events.push(Event::Outside(outside::Event::Chosen { option, value }));
        }
        if let Some(value) = model {
            self.events.push(Event::Outside(outside::Event::Chosen { option: "model".into(), value }));
        }
    }

    /// `root` is its session, which for a new session is its own id.
    pub fn into_writes(self, root: SessionId) -> Vec<Write> {
        let Self { id, name, parent, kind, place, settings, needs_worktree, role, events } = self;
        let mut all = vec![Event::Created { name, parent, kind, place, settings }];
        if needs_worktree {
            all.extend([Event::WorktreeAsked, delivery::Event::SetUp { state: SetupState::Due }.into()]);
        }
        if let Some(role) = role {
            all.push(Event::Cast { role });
        }
        all.extend(events);
        let mut writes = vec![Write::Session { id, root }];
        writes.extend(all.into_iter().map(|event| Write::Event(id, event)));
        writes
    }
}
