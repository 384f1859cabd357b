//! What the session that a message would go to offers: its commands, and an outside agent's options.
//!
//! These lists can be long, so they are not part of a session's view and are fetched when they change.

use ws_api::command::{CommandView, ListCommands};
use ws_api::session::{AgentOption, ListOptions};
use ws_api::{EventId, Machine, Name, Paging, SessionId};

use super::App;

/// Whose offer it is. All sessions of ws's own agent on one machine have the same.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    OwnAgent(Machine),
    OutsideAgent { session: SessionId, offered_at: EventId },
}

impl Source {
    fn session(self) -> Option<SessionId> {
        match self {
            Self::OwnAgent(_) => None,
            Self::OutsideAgent { session, .. } => Some(session),
        }
    }
}

#[derive(Default)]
pub struct Offer {
    source: Option<Source>,
    is_stale: bool,
    pub commands: Vec<CommandView>,
    pub options: Vec<AgentOption>,
}

impl Offer {
    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }
}

impl App {
    fn offer_source(&self) -> Source {
        if let Some(session) = self.recipient()
            && let Some(outside) = &session.agents[0].outside
        {
            return Source::OutsideAgent { session: session.id, offered_at: outside.offered_at };
        }
        Source::OwnAgent(self.machine())
    }

    pub(super) fn refresh_offer(&mut self) {
        let source = self.offer_source();
        if self.offer.source == Some(source) && !self.offer.is_stale {
            return;
        }
        if self.offer.source.is_some_and(|known| known.session() != source.session()) {
            self.offer = Offer::default();
        }
        self.offer.source = Some(source);
        self.offer.is_stale = false;
        let session = source.session().map(Name::from);
        self.try_ask_list(ListCommands { session: session.clone(), paging: Paging::default() }, move |app, list| {
            match list {
                Ok(list) if app.offer.source == Some(source) => app.offer.commands = list.items,
                Ok(_) => {}
                Err(error) => tracing::debug!(code = error.code.name(), "cannot list the commands"),
            }
        });
        let Some(session) = session else { return };
        // A key that is typed ahead may name one of the agent's commands, or go to its next mode.
        self.hold_input();
        self.try_ask_list(ListOptions { session, paging: Paging::default() }, move |app, list| match list {
            Ok(list) if app.offer.source == Some(source) => app.offer.options = list.items,
            Ok(_) => {}
            Err(error) => tracing::debug!(code = error.code.name(), "cannot list an agent's options"),
        });
        self.hold_input();
    }
}
