//! Whether the project that a message would go to has files that wait for trust.
//!
//! Nothing tells of a change to such a file. So the server is asked when the project changes and after a key, which
//! costs nothing while nobody is there.

use ws_api::project::GetProject;
use ws_api::{Location, Machine, Millis, SessionId};

use super::App;

/// However fast a person types, the server is asked only this often.
const CHECK_GAP: Millis = 500;

#[derive(Clone, Copy, PartialEq)]
struct Subject {
    machine: Machine,
    session: Option<SessionId>,
}

#[derive(Default)]
pub struct ProjectStatus {
    subject: Option<Subject>,
    checked_at: Millis,
    pub check_at: Option<Millis>,
    pub has_untrusted_files: bool,
    pub branch: Option<String>,
}

impl ProjectStatus {
    pub fn mark_stale(&mut self, now: Millis) {
        self.check_at.get_or_insert((self.checked_at + CHECK_GAP).clamp(now, now + CHECK_GAP));
    }
}

impl App {
    /// The folder of the session that a message would go to, or the one that a new session would start in.
    pub fn location(&self) -> Location {
        match self.recipient_id() {
            Some(session) => Some(session).into(),
            None => Location { session: None, cwd: self.project_for_new_session() },
        }
    }

    pub(super) fn refresh_project(&mut self) {
        let subject = Subject { machine: self.machine(), session: self.recipient_id() };
        let is_due = self.project.check_at.is_some_and(|at| at <= self.now);
        if self.project.subject == Some(subject) && !is_due {
            return;
        }
        self.project.subject = Some(subject);
        self.project.checked_at = self.now;
        self.project.check_at = None;
        self.try_ask(GetProject { location: self.location() }, move |app, project| {
            if app.project.subject != Some(subject) {
                return;
            }
            app.project.branch = project.as_ref().ok().and_then(|project| project.branch.clone());
            app.project.has_untrusted_files = match project {
                Ok(project) => !project.untrusted.is_empty(),
                Err(error) => {
                    tracing::debug!(code = error.code.name(), "cannot look at the project");
                    false
                }
            };
        });
    }
}
