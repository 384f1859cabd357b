//! Keeping the servers told of what is on the screen: the transcripts to follow, and the session that is looked at.

use ws_api::layout::Pane;
use ws_api::session::{FocusSession, MarkSeen, SubscribeToAlerts, SubscribeToSessions};
use ws_api::transcript::{ListTranscript, SubscribeToTranscript, UnsubscribeFromTranscript};
use ws_api::{ErrorCode, Machine, Millis, Name, Order, Paging, SessionId};

use super::{App, Focus};
use crate::transcript::Transcript;

/// What the servers were last told, so that it is said only when it changes.
#[derive(Default)]
pub struct Reported {
    seen: Option<Seen>,
    focus: Option<ReportedFocus>,
}

#[derive(Clone, Copy, PartialEq)]
struct Seen {
    session: SessionId,
    updated_at: Millis,
}

#[derive(Clone, Copy, PartialEq)]
struct ReportedFocus {
    session: Option<SessionId>,
}

impl App {
    /// This runs at the start, and after each reconnect.
    pub(super) fn subscribe(&mut self, machine: Machine) {
        if self.is_lone_terminal {
            return;
        }
        self.reported = Reported::default();
        self.try_ask_on(machine, SubscribeToSessions::default(), move |app, result| match result {
            Err(error) if error.code == ErrorCode::Disconnected => {}
            Err(error) if app.is_opening() && machine == app.chosen_machine => {
                app.exit_message = Some(Err(error.into()))
            }
            Err(error) => app.show_error(error.message),
            Ok(_) => {}
        });
        if machine == self.chosen_machine {
            self.ask_for_first_session();
            self.ask_for_defaults();
        }
        self.tell_quietly_on(machine, SubscribeToAlerts::default());
        let followed: Vec<SessionId> = self.transcripts.keys().copied().filter(|id| id.machine() == machine).collect();
        for agent in followed {
            self.subscribe_to_transcript(agent);
        }
        if machine == self.machine() {
            self.offer.mark_stale();
            self.project.mark_stale(self.now);
        }
    }

    fn subscribe_to_transcript(&mut self, agent: SessionId) {
        let after = self.transcripts.entry(agent).or_default().cursor;
        self.tell_quietly(SubscribeToTranscript { session: agent.into(), after, sub_agents: false });
    }

    /// The agent whose transcript has a place on the screen.
    pub fn shown_agent(&self) -> Option<SessionId> {
        match self.focus {
            Focus::Sessions => self.list.selected.filter(|_| self.list.is_peeking),
            Focus::Inspector(agent) => Some(agent),
            _ => self.current.filter(|_| self.geometry.slot(Pane::Chat).is_some()),
        }
    }

    pub(super) fn follow_what_is_shown(&mut self) {
        let shown = self.shown_agent();
        let is_wanted = |id: SessionId| shown == Some(id) || self.current == Some(id);
        let unwanted: Vec<SessionId> = self.transcripts.keys().copied().filter(|id| !is_wanted(*id)).collect();
        for agent in unwanted {
            self.transcripts.remove(&agent);
            self.tell_quietly(UnsubscribeFromTranscript { session: agent.into() });
        }
        if let Some(agent) = shown.filter(|id| !self.transcripts.contains_key(id)) {
            self.subscribe_to_transcript(agent);
        }
        if self.is_lone_terminal {
            return;
        }
        let looked_at = if self.focus == Focus::Sessions { shown } else { self.current };
        self.report_focus(looked_at.filter(|_| self.has_focus));
        if let Some(session) = looked_at {
            self.mark_seen(session);
        }
    }

    fn report_focus(&mut self, session: Option<SessionId>) {
        if self.reported.focus == Some(ReportedFocus { session }) {
            return;
        }
        self.reported.focus = Some(ReportedFocus { session });
        for machine in self.machines() {
            let session = session.filter(|id| id.machine() == machine).map(Name::from);
            self.tell_quietly_on(machine, FocusSession { session });
        }
    }

    fn mark_seen(&mut self, id: SessionId) {
        let Some(session) = self.sessions.get(&id) else { return };
        let seen = Seen { session: id, updated_at: session.updated_at };
        let has_just_opened = self.reported.seen.is_none_or(|earlier| earlier.session != id);
        let has_ended_in_view = session.unseen && self.has_focus && self.reported.seen != Some(seen);
        if has_just_opened || has_ended_in_view {
            self.reported.seen = Some(seen);
            self.tell_quietly(MarkSeen { session: Some(id.into()) });
        }
    }

    /// Fetches the page before what is loaded, once the reader is near it.
    pub(super) fn load_earlier_items(&mut self, agent: SessionId) {
        if self.server(agent.machine()).why_disconnected.is_some() {
            return;
        }
        let height = self.last_frame.transcript.height.into();
        let wanted = |transcript: &mut Transcript| transcript.start_loading_earlier(height);
        let Some(cursor) = self.transcripts.get_mut(&agent).and_then(wanted) else { return };
        let paging = Paging { after: Some(cursor.clone()), limit: None };
        let params = ListTranscript { session: agent.into(), order: Order::NewestFirst, paging };
        self.try_ask(params, move |app, page| {
            let Some(transcript) = app.transcripts.get_mut(&agent) else { return };
            match page {
                Ok(page) => transcript.add_earlier(&cursor, page),
                Err(error) if error.code == ErrorCode::Disconnected => transcript.postpone_earlier(&cursor),
                // Asking again with every frame would not help. Opening the session anew does ask again.
                Err(error) => app.show_error(error.message),
            }
        });
    }
}
