//! The sessions that the screen knows of.
//!
//! They are never assumed to be all that there are. A server sends those that are at work or recent, and any that
//! changes. Older ones are fetched when the person reaches for them, and are kept up to date from then on.

use ws_api::request::RequestView;
use ws_api::session::{GetSession, ListSessions, SessionView, SessionsChanged};
use ws_api::{ErrorCode, Machine, Order, Paging, SessionId};

use super::{App, Focus};
use crate::figures;

/// The sessions of a server that have not been fetched.
pub enum OlderSessions {
    None,
    /// `after` is the cursor of their next page, and is `None` for the first.
    Unfetched {
        after: Option<String>,
    },
    Fetching,
}

impl App {
    /// The session that is open.
    pub fn session(&self) -> Option<&SessionView> {
        self.sessions.get(&self.current?)
    }

    /// The session that commands act on: the selected one in the list, otherwise the open one.
    pub fn subject(&self) -> Option<&SessionView> {
        let id = if self.focus == Focus::Sessions { self.list.selected } else { self.current };
        self.sessions.get(&id?)
    }

    pub fn subject_id(&self) -> Option<SessionId> {
        self.subject().map(|session| session.id)
    }

    /// The requests of all sessions, oldest first and without offers.
    pub fn waiting_requests(&self) -> Vec<&RequestView> {
        let all = self.sessions.values().flat_map(|session| &session.requests);
        let mut requests: Vec<_> = all.filter(|request| !request.is_offer()).collect();
        requests.sort_by_key(|request| (request.asked_at, request.id));
        requests
    }

    /// The newest come first within each project, so a row moves only when a session is added.
    pub fn listed_sessions(&self) -> Vec<&SessionView> {
        let mut sessions: Vec<_> = self.sessions.values().rev().filter(|session| self.is_listed(session)).collect();
        sessions.sort_by_key(|session| {
            let folder = session.project.as_ref().unwrap_or(&session.cwd);
            (session.id.machine(), !self.origin.cwd.starts_with(folder), folder)
        });
        sessions
    }

    fn is_listed(&self, session: &SessionView) -> bool {
        let filter = if self.focus == Focus::Sessions { self.list.filter.to_lowercase() } else { String::new() };
        let wants_archived = filter.split_whitespace().any(|word| word == "archived");
        if session.needs_person() || (self.focus != Focus::Sessions && self.current == Some(session.id)) {
            return true;
        }
        if filter.is_empty() {
            return !session.is_archived;
        }
        let facts = [
            session.name.clone(),
            session.state.to_string(),
            session.branch.clone().unwrap_or_default(),
            session.project.as_ref().unwrap_or(&session.cwd).file_name().unwrap_or_default().display().to_string(),
            figures::worker(session),
            figures::checks(session),
        ];
        let facts = facts.join(" ").to_lowercase();
        session.is_archived == wants_archived
            && filter.split_whitespace().all(|word| word == "archived" || facts.contains(word))
    }

    /// The sessions that a stop, an archive or a delete is for: in the list the marked ones, if any are.
    pub fn subjects(&self) -> Vec<&SessionView> {
        let mut marked = if self.focus == Focus::Sessions { self.listed_sessions() } else { Vec::new() };
        marked.retain(|session| self.list.marked.contains(&session.id));
        if marked.is_empty() { self.subject().into_iter().collect() } else { marked }
    }

    /// The attempts at a session's task that are still in the running. There are none for a task with only one.
    pub fn attempts_beside(&self, session: SessionId) -> Vec<&SessionView> {
        let first = self.sessions.get(&session).and_then(|session| session.first_attempt);
        let is_sibling =
            |other: &&SessionView| other.first_attempt == first && (!other.is_archived || other.id == session);
        let attempts: Vec<_> = self.sessions.values().filter(is_sibling).collect();
        if first.is_some() && attempts.len() > 1 { attempts } else { Vec::new() }
    }

    pub fn has_older_sessions(&self, machine: Machine) -> bool {
        !matches!(self.server(machine).older_sessions, OlderSessions::None)
    }

    /// Opens a session that may have to be fetched first, and then does `then`.
    pub fn fetch_and_open(&mut self, id: SessionId, then: impl FnOnce(&mut App) + 'static) {
        if self.sessions.contains_key(&id) {
            self.open(Some(id));
            return then(self);
        }
        self.ask(GetSession { session: id.into() }, |app, session| {
            app.open_fetched(session);
            then(app);
        });
        self.hold_input();
    }

    pub fn open_fetched(&mut self, session: SessionView) {
        let id = session.id;
        self.keep_fetched_session(session);
        self.open(Some(id));
    }

    /// What the subscription has said of a session is at least as new as any reply, so it wins.
    pub(super) fn keep_fetched_session(&mut self, session: SessionView) {
        if !self.removed_sessions.contains(&session.id) {
            self.sessions.entry(session.id).or_insert(session);
        }
    }

    /// Fetches one more page from each server that has one.
    pub fn load_older_sessions(&mut self) {
        for machine in self.machines() {
            let server = &mut self.servers[machine.0];
            let OlderSessions::Unfetched { after } = &server.older_sessions else { continue };
            let after = after.clone();
            server.older_sessions = OlderSessions::Fetching;
            let paging = Paging { after: after.clone(), limit: None };
            let params = ListSessions { order: Order::NewestFirst, paging, ..ListSessions::default() };
            self.try_ask_on(machine, params, move |app, page| {
                let older = match page {
                    Ok(page) => {
                        for session in page.items {
                            app.keep_fetched_session(session);
                        }
                        page.next.map_or(OlderSessions::None, |next| OlderSessions::Unfetched { after: Some(next) })
                    }
                    Err(error) => {
                        app.show_error(error.message);
                        OlderSessions::Unfetched { after }
                    }
                };
                // After a reconnect, the pages start over.
                let state = &mut app.servers[machine.0].older_sessions;
                if matches!(state, OlderSessions::Fetching) {
                    *state = older;
                }
            });
        }
    }

    pub(super) fn take_sessions(&mut self, machine: Machine, change: SessionsChanged) {
        if change.is_first {
            if self.server(machine).has_sent_sessions {
                self.forget_unconfirmed_sessions(machine, &change);
            }
            let server = &mut self.servers[machine.0];
            server.has_sent_sessions = true;
            server.older_sessions =
                if change.has_older { OlderSessions::Unfetched { after: None } } else { OlderSessions::None };
        }
        for id in change.removed {
            self.forget_removed_session(id);
        }
        self.sessions.extend(change.sessions.into_iter().map(|session| (session.id, session)));
        self.keep_dragging();
        self.finish_opening();
    }

    /// After a reconnect, a session that the server leaves out may have been removed, or may only be old.
    fn forget_unconfirmed_sessions(&mut self, machine: Machine, first: &SessionsChanged) {
        let is_unconfirmed =
            |id: &SessionId| id.machine() == machine && first.sessions.iter().all(|sent| sent.id != *id);
        let unconfirmed: Vec<SessionId> = self.sessions.keys().copied().filter(is_unconfirmed).collect();
        for id in unconfirmed {
            let is_in_use = self.current == Some(id) || self.list.selected == Some(id);
            if !first.has_older {
                self.forget_removed_session(id);
            } else if is_in_use {
                self.confirm_session(id);
            } else {
                self.sessions.remove(&id);
            }
        }
    }

    fn confirm_session(&mut self, id: SessionId) {
        self.try_ask(GetSession { session: id.into() }, move |app, found| match found {
            Ok(session) => {
                if let Some(known) = app.sessions.get_mut(&id).filter(|known| known.updated_at <= session.updated_at) {
                    *known = session;
                }
            }
            Err(error) if error.code == ErrorCode::NotFound => app.forget_removed_session(id),
            Err(error) => tracing::debug!(%id, code = error.code.name(), "cannot confirm a session"),
        });
    }

    fn forget_removed_session(&mut self, id: SessionId) {
        self.sessions.remove(&id);
        self.removed_sessions.insert(id);
    }
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Size;
    use serde_json::value::to_raw_value;
    use serde_json::{Value, json};
    use ws_api::{Env, Error, Notification};
    use ws_client::{Origin, Paths};

    use super::*;
    use crate::app::calls::Delivery;
    use crate::app::{Effect, HERE, Opening, Update};

    fn view(number: i64) -> Value {
        let id = SessionId(number);
        let agent = json!({
            "id": id, "name": "main", "task": "go", "state": "idle", "status": "", "cut_requests": 0, "tool_calls": 0,
            "elapsed_ms": 0, "queued": [], "files": [], "confinement": "",
        });
        json!({
            "id": id, "name": "a session", "cwd": "/", "permissions": "auto", "mode": "code", "environment": "host",
            "reasoning": "auto", "fast": false, "is_sandbox_broken": false, "is_workflow": false, "state": "idle",
            "unseen": false, "updated_at": number, "agents": [agent], "requests": [], "ports": [], "terminals": [],
            "layouts": ws_api::layout::Layouts::default(),
        })
    }

    /// Answers the latest call of that method, and gives its parameters.
    fn answer(app: &mut App, method: &str, result: Result<Value, Error>) -> Value {
        let is_wanted = |effect: &Effect| matches!(effect, Effect::Call(_, call) if call.request.method == method);
        let index = app.effects.iter().rposition(is_wanted).unwrap();
        let Some(Effect::Call(_, call)) = app.effects.remove(index) else { unreachable!() };
        let Delivery::Awaited(id) = call.delivery else { panic!("nothing waits for {method}") };
        app.apply(Update::Reply(id, result.map(|reply| to_raw_value(&reply).unwrap())));
        app.settle();
        serde_json::from_str(call.request.params.unwrap().get()).unwrap()
    }

    fn send_only_the_latest(app: &mut App) {
        let sessions = vec![serde_json::from_value(view(900)).unwrap()];
        let first = SessionsChanged { sessions, removed: Vec::new(), is_first: true, has_older: true };
        app.apply(Update::Notification(HERE, Notification::SessionsChanged(first)));
        app.settle();
    }

    fn opened_on_an_old_session(home: &tempfile::TempDir) -> App {
        let paths = Paths::new(home.path().into(), home.path().into());
        let origin = Origin { cwd: "/".into(), env: Env::new() };
        let mut app = App::new(paths, origin, Opening::Session(SessionId(1).into()), Size::new(80, 24)).unwrap();
        send_only_the_latest(&mut app);
        assert!(!app.is_ready());
        answer(&mut app, "session/get", Ok(view(1)));
        app
    }

    #[test]
    fn an_old_session_stays_open_across_a_reconnect_unless_it_was_removed() {
        let home = tempfile::tempdir().unwrap();
        let mut app = opened_on_an_old_session(&home);
        send_only_the_latest(&mut app);
        answer(&mut app, "session/get", Ok(view(1)));
        assert_eq!(app.current, Some(SessionId(1)));

        send_only_the_latest(&mut app);
        answer(&mut app, "session/get", Err(Error::new(ErrorCode::NotFound, "")));
        assert_eq!(app.current, None);
    }

    #[test]
    fn each_visit_to_the_end_of_the_list_loads_one_more_page() {
        let home = tempfile::tempdir().unwrap();
        let mut app = opened_on_an_old_session(&home);
        app.set_focus(Focus::Sessions);
        crate::actions::move_vertically(&mut app, isize::MAX);
        answer(&mut app, "session/list", Ok(json!({"items": [view(900), view(5)], "next": "second"})));
        crate::actions::move_vertically(&mut app, isize::MAX);
        let params = answer(&mut app, "session/list", Ok(json!({"items": [view(3)], "next": null})));
        assert_eq!(params["after"], "second");
        assert_eq!(app.listed_sessions().iter().map(|session| session.id.0).collect::<Vec<_>>(), [900, 5, 3, 1]);
        assert!(!app.has_older_sessions(HERE));
    }
}
