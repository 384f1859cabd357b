//! Asking the server, and what to do with each answer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ws_agent::event::{Millis, Record};
use ws_agent::{EventId, Machine, SessionId};
use ws_mux::layout::{Change, Pane};
use ws_mux::protocol::{PAGE, Refusal, Request};

use super::{App, Effect, Focus, HERE};
use crate::transcript::Transcript;

/// How long keys wait for a new pane or session, before they go to wherever the focus is.
const MAX_HOLD: Millis = 10_000;

type Continuation = Box<dyn FnOnce(&mut App, Result<Value, Refusal>)>;

#[derive(Default)]
pub struct Requests {
    last_id: u64,
    waiting: HashMap<u64, Continuation>,
    hold: Option<(u64, Millis)>,
    /// The session last reported as being looked at, and how fresh it was.
    visited: Option<(SessionId, Millis)>,
    /// What the servers were last told is before the person's eyes.
    viewed: Option<Option<SessionId>>,
}

impl Requests {
    pub fn expire(&mut self, now: Millis) {
        self.hold.take_if(|(_, deadline)| *deadline <= now);
    }

    pub fn hold_deadline(&self) -> Option<Millis> {
        self.hold.map(|(_, deadline)| deadline)
    }
}

impl App {
    pub fn ask_or<T: DeserializeOwned>(
        &mut self,
        request: Request,
        then: impl FnOnce(&mut App, Result<T, Refusal>) + 'static,
    ) {
        self.ask_on(request.machine().unwrap_or(self.machine()), request, then);
    }

    fn ask_on<T: DeserializeOwned>(
        &mut self,
        machine: Machine,
        request: Request,
        then: impl FnOnce(&mut App, Result<T, Refusal>) + 'static,
    ) {
        self.requests.last_id += 1;
        let typed = move |value| {
            machine.reading(|| serde_json::from_value(value)).map_err(|error| anyhow::Error::from(error).into())
        };
        self.requests
            .waiting
            .insert(self.requests.last_id, Box::new(move |app, result| then(app, result.and_then(typed))));
        self.effects.push_back(Effect::Ask(self.requests.last_id, machine, Box::new(request)));
    }

    /// Joins the lists of all machines that can be reached.
    pub fn ask_all<T: DeserializeOwned + 'static>(
        &mut self,
        request: Request,
        then: impl FnOnce(&mut App, Vec<T>) + 'static,
    ) {
        let gathering = Rc::new(RefCell::new((Vec::new(), Some(then))));
        let reached: Vec<_> = self.machines().filter(|machine| !self.is_stale(*machine)).collect();
        for (machine, gathering) in reached.iter().zip(std::iter::repeat_n(gathering, reached.len())) {
            self.ask_on(*machine, request.clone(), move |app, items: Result<Vec<T>, _>| {
                gathering.borrow_mut().0.extend(items.into_iter().flatten());
                if let Some((items, Some(then))) = Rc::into_inner(gathering).map(RefCell::into_inner) {
                    then(app, items);
                }
            });
        }
    }

    /// A refusal is shown to the person.
    pub fn ask<T: DeserializeOwned>(&mut self, request: Request, then: impl FnOnce(&mut App, T) + 'static) {
        self.ask_or(request, |app, result| match result {
            Ok(value) => then(app, value),
            Err(refusal) => app.complain(refusal.message),
        });
    }

    pub fn tell(&mut self, request: Request) {
        self.ask(request, |_, _: Value| {});
    }

    /// For housekeeping that a reconnect repeats, whose failure a person can do nothing about.
    pub fn mention(&mut self, request: Request) {
        self.mention_to(request.machine().unwrap_or(HERE), request);
    }

    pub fn mention_to(&mut self, machine: Machine, request: Request) {
        self.effects.push_back(Effect::Ask(0, machine, Box::new(request)));
    }

    /// Keys typed from now on wait for the answer to the last request, which will move the focus.
    pub fn hold_input(&mut self) {
        self.requests.hold = Some((self.requests.last_id, self.now + MAX_HOLD));
    }

    pub fn is_holding_input(&self) -> bool {
        self.requests.hold.is_some() || self.opening.is_some()
    }

    pub(super) fn answered(&mut self, id: u64, result: Result<Value, Refusal>) {
        self.requests.hold.take_if(|(held, _)| *held == id);
        if let Some(then) = self.requests.waiting.remove(&id) {
            then(self, result);
            self.touch();
        }
    }

    pub fn awaits_replies(&self) -> bool {
        !self.requests.waiting.is_empty() && self.link(HERE).trouble.is_none()
    }

    pub fn abandon_requests(&mut self) {
        for id in self.requests.waiting.keys().copied().collect::<Vec<_>>() {
            self.answered(id, Err(anyhow::anyhow!("no answer").into()));
        }
    }

    /// At the start, and after each reconnect.
    pub(super) fn subscribe(&mut self, machine: Machine) {
        if self.is_solo {
            return;
        }
        (self.requests.visited, self.requests.viewed) = (None, None);
        self.mention_to(machine, Request::WatchFleet);
        if machine == self.chosen_machine {
            self.ask_for_defaults();
        }
        let own = self.transcripts.iter().filter(|(id, _)| id.machine() == machine);
        for (session, after) in own.map(|(id, transcript)| (*id, transcript.newest)).collect::<Vec<_>>() {
            self.mention(Request::Follow { session, after, sub_agents: false });
        }
    }

    /// The agent whose transcript has a place on the screen.
    pub fn shown_agent(&self) -> Option<SessionId> {
        match self.focus {
            Focus::Sessions => self.list.selected.filter(|_| self.list.is_peeking),
            Focus::Inspector(agent) => Some(agent),
            _ => self.current.filter(|_| self.plan.slot(Pane::Chat).is_some()),
        }
    }

    pub(super) fn follow_what_is_shown(&mut self) {
        let (shown, current) = (self.shown_agent(), self.current);
        let unwanted = self.transcripts.extract_if(|id, _| ![shown, current].contains(&Some(*id)));
        unwanted
            .map(|(id, _)| id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|session| self.mention(Request::Unfollow { session }));
        if let Some(session) = shown.filter(|id| !self.transcripts.contains_key(id)) {
            self.transcripts.insert(session, Transcript::default());
            self.mention(Request::Follow { session, after: None, sub_agents: false });
        }
        let looked_at = if self.focus == Focus::Sessions { shown } else { current };
        let viewed = looked_at.filter(|_| self.has_focus);
        if !self.is_solo && self.requests.viewed.replace(viewed) != Some(viewed) {
            self.machines().for_each(|machine| {
                self.mention_to(machine, Request::View(viewed.filter(|id| id.machine() == machine)))
            });
        }
        let Some(session) = looked_at.and_then(|id| self.fleet.get(&id)) else { return };
        let visit = (session.id, session.updated_at);
        let is_news = session.unseen && self.has_focus && self.requests.visited != Some(visit);
        if is_news || self.requests.visited.is_none_or(|(id, _)| id != session.id) {
            self.requests.visited = Some(visit);
            self.mention(Request::Visit {
                session: visit.0,
                ssh_agent: self.origin.env.get("SSH_AUTH_SOCK").map(Into::into),
            });
        }
    }

    pub(super) fn load_earlier(&mut self, session: SessionId) {
        let height = self.shown.transcript.height.into();
        let Some(transcript) = self.transcripts.get_mut(&session).filter(|it| it.needs_earlier(height)) else { return };
        transcript.is_loading = true;
        let before = transcript.oldest.unwrap_or(EventId(0));
        self.ask_or(Request::Earlier { session, before }, move |app, page: Result<Vec<Record>, _>| {
            let Some(transcript) = app.transcripts.get_mut(&session).filter(|it| it.oldest == Some(before)) else {
                return;
            };
            transcript.is_loading = false;
            transcript.has_beginning = page.as_ref().is_ok_and(|page| page.len() < PAGE);
            page.into_iter().flatten().for_each(|record| transcript.apply(record));
        });
    }

    /// Shows the change at once, so that the next key already acts on it.
    pub fn arrange(&mut self, change: Change) {
        if let Some(session) = self.current.and_then(|id| self.fleet.get_mut(&id)) {
            session.layouts.apply(change.clone());
            let session = session.id;
            self.tell(Request::Arrange { session, change });
            self.hold_input();
        }
    }
}
