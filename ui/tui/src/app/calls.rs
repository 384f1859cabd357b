//! Calling the servers' methods, and what to do with each reply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::value::RawValue;
use ws_api::wire::Request;
use ws_api::{Error, ErrorCode, Machine, Method, Millis, Page, Paged, Paging};

use super::{App, Effect, HERE};

/// How long keys wait for a reply, before they go to wherever the focus is.
pub(super) const MAX_HOLD: Millis = 10_000;

type OnReply = Box<dyn FnOnce(&mut App, Result<Box<RawValue>, Error>)>;

/// Ties a reply to what waits for it. A connection gives the call another id on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallId(u64);

/// Whether and how a request is answered.
#[derive(Clone, Copy)]
pub enum Delivery {
    /// The app waits for the reply.
    Awaited(CallId),
    /// The reply is dropped. The request is still sent again if the connection is lost on its way.
    Quiet,
    /// There is no reply, and the request is never sent again.
    AtMostOnce,
}

pub struct Outgoing {
    pub request: Request,
    pub delivery: Delivery,
}

/// Keys wait for these calls, whose replies may change what the keys mean.
struct Hold {
    calls: Vec<CallId>,
    deadline: Millis,
}

#[derive(Default)]
pub struct Calls {
    last_id: CallId,
    waiting: HashMap<CallId, OnReply>,
    hold: Option<Hold>,
}

/// The lists of several machines, while some have yet to answer.
struct Gathering<T, F> {
    items: Vec<T>,
    unanswered: usize,
    then: Option<F>,
}

/// How much of a list to fetch.
#[derive(Clone, Copy)]
pub enum Amount {
    FirstPage,
    AllPages,
}

impl Calls {
    pub fn expire(&mut self, now: Millis) {
        self.hold.take_if(|hold| hold.deadline <= now);
    }

    pub fn hold_deadline(&self) -> Option<Millis> {
        self.hold.as_ref().map(|hold| hold.deadline)
    }
}

impl App {
    /// Calls a method on the machine that it is about. A refusal is shown to the person.
    pub fn ask<M: Method>(&mut self, params: M, then: impl FnOnce(&mut App, M::Reply) + 'static) {
        self.try_ask(params, |app, result| match result {
            Ok(reply) => then(app, reply),
            Err(error) => app.show_error(error.message),
        });
    }

    /// The same as [`Self::ask`], where the reply says nothing of use.
    pub fn tell<M: Method>(&mut self, params: M) {
        self.ask(params, |_, _| {});
    }

    pub fn try_ask<M: Method>(&mut self, params: M, then: impl FnOnce(&mut App, Result<M::Reply, Error>) + 'static) {
        self.try_ask_on(self.machine_for(&params), params, then);
    }

    pub fn try_ask_on<M: Method>(
        &mut self,
        machine: Machine,
        params: M,
        then: impl FnOnce(&mut App, Result<M::Reply, Error>) + 'static,
    ) {
        let request = match Request::new(&params) {
            Ok(request) => request,
            Err(error) => return then(self, Err(Error::new(ErrorCode::InvalidParams, error.to_string()))),
        };
        let parse = move |json: Box<RawValue>| {
            let parsed = machine.reading(|| serde_json::from_str(json.get()));
            parsed.map_err(|error| Error::new(ErrorCode::Failed, format!("cannot understand the server: {error}")))
        };
        self.calls.last_id.0 += 1;
        let id = self.calls.last_id;
        self.calls.waiting.insert(id, Box::new(move |app, result| then(app, result.and_then(parse))));
        self.effects.push_back(Effect::Call(machine, Outgoing { request, delivery: Delivery::Awaited(id) }));
    }

    /// Gives every page of a list as one. A refusal is shown to the person.
    pub fn ask_list<M: Paged>(&mut self, params: M, then: impl FnOnce(&mut App, Page<M::Item>) + 'static) {
        self.try_ask_list(params, |app, result| match result {
            Ok(list) => then(app, list),
            Err(error) => app.show_error(error.message),
        });
    }

    pub fn try_ask_list<M: Paged>(
        &mut self,
        params: M,
        then: impl FnOnce(&mut App, Result<Page<M::Item>, Error>) + 'static,
    ) {
        self.follow_pages(self.machine_for(&params), params, Page::new(Vec::new(), None), then);
    }

    fn follow_pages<M: Paged>(
        &mut self,
        machine: Machine,
        mut params: M,
        mut so_far: Page<M::Item>,
        then: impl FnOnce(&mut App, Result<Page<M::Item>, Error>) + 'static,
    ) {
        *params.paging() = Paging { after: so_far.next.take(), limit: Some(Paging::MAX_LIMIT) };
        let was_holding = self.calls.hold.is_some();
        let is_first_page = params.paging().after.is_none();
        self.try_ask_on(machine, params.clone(), move |app, result| {
            let page = match result {
                Ok(page) => page,
                Err(error) => return then(app, Err(error)),
            };
            so_far.items.extend(page.items);
            if is_first_page {
                so_far.warnings = page.warnings;
            }
            so_far.next = page.next;
            if so_far.next.is_some() {
                app.follow_pages(machine, params, so_far, then);
            } else {
                then(app, Ok(so_far));
            }
        });
        if was_holding && !is_first_page {
            self.hold_input();
        }
    }

    /// Joins the lists of all machines that can be reached. One that refuses is named, and holds up no other.
    pub fn ask_all_machines<M: Paged>(
        &mut self,
        params: M,
        amount: Amount,
        then: impl FnOnce(&mut App, Vec<M::Item>) + 'static,
    ) {
        let reachable: Vec<_> = self.machines().filter(|machine| !self.is_stale(*machine)).collect();
        let gathering = Gathering { items: Vec::new(), unanswered: reachable.len(), then: Some(then) };
        let gathering = Rc::new(RefCell::new(gathering));
        for machine in reachable {
            let gathering = gathering.clone();
            let gather = move |app: &mut App, result: Result<Page<M::Item>, Error>| {
                let mut gathering = gathering.borrow_mut();
                match result {
                    Ok(page) => gathering.items.extend(page.items),
                    // The header already says that the machine is stale.
                    Err(error) if error.code == ErrorCode::Disconnected => {}
                    Err(error) => app.show_error(format!("{}: {error}", app.server(machine).name())),
                }
                gathering.unanswered -= 1;
                if gathering.unanswered == 0
                    && let Some(then) = gathering.then.take()
                {
                    then(app, std::mem::take(&mut gathering.items));
                }
            };
            match amount {
                Amount::FirstPage => self.try_ask_on(machine, params.clone(), gather),
                Amount::AllPages => self.follow_pages(machine, params.clone(), Page::new(Vec::new(), None), gather),
            }
        }
    }

    /// Sends housekeeping that a reconnect repeats, and whose failure a person can do nothing about.
    pub fn tell_quietly<M: Method>(&mut self, params: M) {
        self.send_unawaited(self.machine_for(&params), params, Delivery::Quiet);
    }

    pub fn tell_quietly_on<M: Method>(&mut self, machine: Machine, params: M) {
        self.send_unawaited(machine, params, Delivery::Quiet);
    }

    /// Sends what must not arrive late or twice, such as keys.
    pub fn tell_at_most_once<M: Method>(&mut self, params: M) {
        self.send_unawaited(self.machine_for(&params), params, Delivery::AtMostOnce);
    }

    fn send_unawaited<M: Method>(&mut self, machine: Machine, params: M, delivery: Delivery) {
        match Request::new(&params) {
            Ok(request) => self.effects.push_back(Effect::Call(machine, Outgoing { request, delivery })),
            Err(error) => self.show_error(format!("cannot call {}: {error}", M::INFO.name)),
        }
    }

    /// A call that names nothing on any machine goes where a message would.
    fn machine_for<M: Method>(&self, params: &M) -> Machine {
        params.machine().unwrap_or(self.machine())
    }

    /// Makes keys that are typed from now on wait for the reply to the last call.
    pub fn hold_input(&mut self) {
        let id = self.calls.last_id;
        if self.calls.waiting.contains_key(&id) {
            let deadline = self.now + MAX_HOLD;
            let hold = self.calls.hold.get_or_insert(Hold { calls: Vec::new(), deadline });
            hold.calls.push(id);
            hold.deadline = deadline;
        }
    }

    pub fn is_holding_input(&self) -> bool {
        self.calls.hold.is_some() || self.is_opening()
    }

    pub(super) fn take_reply(&mut self, id: CallId, result: Result<Box<RawValue>, Error>) {
        if let Some(then) = self.calls.waiting.remove(&id) {
            then(self, result);
            self.invalidate();
        }
        if let Some(hold) = &mut self.calls.hold {
            hold.calls.retain(|held| *held != id);
        }
        self.calls.hold.take_if(|hold| hold.calls.is_empty());
    }

    pub fn awaits_replies(&self) -> bool {
        !self.calls.waiting.is_empty() && self.server(HERE).why_disconnected.is_none()
    }

    /// Fails every call that still waits, so that a message among them becomes a draft again.
    pub fn abandon_calls(&mut self) {
        let ids: Vec<CallId> = self.calls.waiting.keys().copied().collect();
        for id in ids {
            self.take_reply(id, Err(Error::new(ErrorCode::Disconnected, "no answer")));
        }
    }
}
