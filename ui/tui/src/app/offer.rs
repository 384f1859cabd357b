//! What the session that a message would go to offers: its commands, and an outside agent's options.
//!
//! These lists can be long, so they are not part of a session's view and are fetched when they change.

use ws_api::command::{CommandView, ListCommands};
use ws_api::session::{AgentOption, ListOptions};
use ws_api::{EventId, Location, Machine, Name, Paging, SessionId};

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
    /// The own agent's skills, as they were when a `/` was last typed.
    pub skills: Vec<CommandView>,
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

    /// Nothing tells of a new file, so the server is asked each time a draft becomes a command.
    pub(super) fn refresh_skills(&mut self) {
        self.offer.skills.clear();
        if self.outside_agent().is_some() {
            return;
        }
        let Location { session, cwd } = self.location();
        let params = ListCommands { session, cwd: cwd.or(Some(".".into())), paging: Paging::default() };
        self.try_ask_list(params, |app, list| match list {
            Ok(list) => app.offer.skills = list.items.into_iter().filter(|command| command.is_skill).collect(),
            Err(error) => tracing::debug!(code = error.code.name(), "cannot list the skills"),
        });
        // An Enter that is typed ahead would otherwise complete a skill's name to another command's.
        self.hold_input();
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
        self.try_ask_list(ListCommands { session: session.clone(), ..ListCommands::default() }, move |app, list| {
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
