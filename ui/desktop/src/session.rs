//! The little that the app knows of sessions: which of them need the person, and where the page shows each.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use crate::text;

const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Machine {
    Here,
    Host(String),
}

/// One session on one machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub machine: Machine,
    pub session: String,
}

impl Place {
    /// The fragment of the page's address that shows it.
    pub fn route(&self) -> String {
        let machine = match &self.machine {
            Machine::Here => "~".into(),
            Machine::Host(name) => byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20"),
        };
        format!("/session/{machine}/{}", self.session)
    }

    /// Whether `route` shows the session, or any part of it.
    pub fn is_shown_by(&self, route: &str) -> bool {
        route.strip_prefix(&self.route()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// What a menu or a notification calls the session, whose own name is `name`.
    pub fn label(&self, name: &str) -> String {
        let name = text::one_line(name, MAX_NAME_CHARS);
        match &self.machine {
            Machine::Here => name,
            Machine::Host(host) => format!("{name} on {}", text::one_line(host, MAX_NAME_CHARS)),
        }
    }
}

/// The API's `session/changed`.
#[derive(Deserialize)]
pub struct SessionsChanged {
    sessions: Vec<Session>,
    removed: Vec<String>,
}

#[derive(Deserialize)]
struct Session {
    id: String,
    name: String,
    state: String,
    unseen: bool,
    is_archived: bool,
    is_following_up: bool,
    pull_request: Option<PullRequest>,
}

#[derive(Deserialize)]
struct PullRequest {
    state: String,
    checks: String,
    has_conflicts: bool,
    review: Option<String>,
}

impl PullRequest {
    fn is_blocked(&self) -> bool {
        let is_refused = self.review.as_deref() == Some("changes_requested");
        self.state == "open" && (self.checks == "failed" || self.has_conflicts || is_refused)
    }
}

impl Session {
    /// This has to agree with `SessionView::needs_person` and the page's `needsPerson`.
    fn needs_person(&self) -> bool {
        let is_blocked = self.pull_request.as_ref().is_some_and(PullRequest::is_blocked) && !self.is_following_up;
        match self.state.as_str() {
            "waiting" => true,
            "failed" => self.unseen && !self.is_archived,
            "idle" => is_blocked && !self.is_archived,
            _ => false,
        }
    }
}

/// The sessions that need the person, each with its label.
#[derive(Clone, Default, PartialEq)]
pub struct Needing(pub BTreeMap<Place, String>);

impl Needing {
    /// Gives the sessions that needed the person until now.
    pub fn update(&mut self, machine: &Machine, changed: SessionsChanged) -> Vec<Place> {
        let place_of = |session| Place { machine: machine.clone(), session };
        let mut calm: Vec<_> = changed.removed.into_iter().map(place_of).collect();
        for session in changed.sessions {
            let place = place_of(session.id.clone());
            if session.needs_person() {
                let label = place.label(&session.name);
                self.0.insert(place, label);
            } else {
                calm.push(place);
            }
        }
        calm.retain(|place| self.0.remove(place).is_some());
        calm
    }

    /// Drops all that was known of a machine, and gives those sessions.
    pub fn forget(&mut self, machine: &Machine) -> Vec<Place> {
        self.0.extract_if(.., |place, _| place.machine == *machine).map(|(place, _)| place).collect()
    }
}

/// The API's `alert/raised`.
#[derive(Deserialize)]
pub struct AlertRaised {
    pub alert: Alert,
    pub wants_desktop: bool,
}

#[derive(Deserialize)]
pub struct Alert {
    event: String,
    pub session: String,
    name: String,
    pub text: String,
}

impl Alert {
    pub fn title(&self, place: &Place) -> String {
        let what = match self.event.as_str() {
            "finished" => "has finished",
            "failed" => "has failed",
            _ => "needs you",
        };
        format!("{} {what}", place.label(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn changed(differences: &Value) -> SessionsChanged {
        let mut session = json!({
            "id": "s1", "name": "fix", "state": "idle",
            "unseen": false, "is_archived": false, "is_following_up": false, "pull_request": null,
        });
        session.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
        serde_json::from_value(json!({"sessions": [session], "removed": []})).unwrap()
    }

    #[test]
    fn waiting_an_unseen_failure_and_a_blocked_pull_request_need_the_person() {
        let red = json!({"state": "open", "checks": "failed", "has_conflicts": false, "review": null});
        let merged = json!({"state": "merged", "checks": "failed", "has_conflicts": false, "review": null});
        let cases = [
            (json!({"state": "waiting"}), 1),
            (json!({"state": "failed", "unseen": true}), 1),
            (json!({"pull_request": red}), 1),
            (json!({"unseen": true}), 0),
            (json!({"state": "failed"}), 0),
            (json!({"state": "failed", "unseen": true, "is_archived": true}), 0),
            (json!({"pull_request": red, "is_following_up": true}), 0),
            (json!({"pull_request": red, "state": "working"}), 0),
            (json!({"pull_request": merged}), 0),
        ];
        for (differences, count) in cases {
            let mut needing = Needing::default();
            needing.update(&Machine::Here, changed(&differences));
            assert_eq!(needing.0.len(), count, "{differences}");
        }
    }

    #[test]
    fn machines_count_their_sessions_apart() {
        let host = Machine::Host("big box/2".into());
        let mut needing = Needing::default();
        for machine in [&Machine::Here, &host] {
            needing.update(machine, changed(&json!({"state": "waiting"})));
        }
        let calm = needing.update(&host, changed(&json!({})));
        assert_eq!(calm.iter().map(Place::route).collect::<Vec<_>>(), ["/session/big%20box%2F2/s1"]);
        assert_eq!(needing.forget(&host), []);
        assert_eq!(needing.forget(&Machine::Here).len(), 1);
    }

    #[test]
    fn a_route_shows_one_session() {
        let place = Place { machine: Machine::Here, session: "s1".into() };
        assert!(place.is_shown_by("/session/~/s1") && place.is_shown_by("/session/~/s1/review"));
        assert!(!place.is_shown_by("/session/~/s12") && !place.is_shown_by("/session/box/s1"));
    }
}
