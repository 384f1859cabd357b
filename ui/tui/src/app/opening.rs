//! Finding the session that the screen opens on. Nothing is drawn until it and the first sessions have come.

use ws_api::session::{GetSession, ListSessions, SessionView};
use ws_api::{Error, ErrorCode, Name, Options, Order, Paging, SessionId, TerminalId};

use super::App;

/// What the screen opens on.
pub enum Opening {
    /// The latest session of this project, or a new one. Any option asks for a new one.
    Here(Options),
    /// A new session, which is given this task.
    Task { options: Options, task: String },
    /// The latest session of any project.
    Latest,
    /// The screen ends with an error if there is no such session.
    Session(Name),
    /// That terminal alone.
    Terminal(TerminalId),
}

/// How far the opening has come.
pub(super) enum Startup {
    Asking(Opening),
    /// `None` is a new session.
    Found(Option<SessionId>),
    Done,
}

impl App {
    pub(super) fn is_opening(&self) -> bool {
        !matches!(self.startup, Startup::Done)
    }

    /// This goes out together with the subscription, so the first frame waits for one round trip.
    pub(super) fn ask_for_first_session(&mut self) {
        let Startup::Asking(opening) = &self.startup else { return };
        let machine = self.chosen_machine;
        let folder = match opening {
            Opening::Session(name) => {
                let params = GetSession { session: name.clone() };
                return self.try_ask_on(machine, params, |app, found| app.take_first_session(found.map(Some)));
            }
            Opening::Here(options) if *options == Options::default() => Some(".".into()),
            Opening::Latest => None,
            Opening::Here(_) | Opening::Task { .. } | Opening::Terminal(_) => return self.take_first_session(Ok(None)),
        };
        let latest = ListSessions { cwd: folder, in_turn: false, order: Order::NewestFirst, paging: Paging::first(1) };
        self.try_ask_on(machine, latest, |app, page| app.take_first_session(page.map(|mut page| page.items.pop())));
    }

    fn take_first_session(&mut self, found: Result<Option<SessionView>, Error>) {
        if !matches!(self.startup, Startup::Asking(_)) {
            return;
        }
        match found {
            Ok(Some(session)) => {
                self.startup = Startup::Found(Some(session.id));
                self.keep_fetched_session(session);
            }
            Ok(None) => self.startup = Startup::Found(None),
            // The next connection asks again.
            Err(error) if error.code == ErrorCode::Disconnected => return,
            Err(error) if matches!(self.startup, Startup::Asking(Opening::Session(_))) => {
                self.exit_message = Some(Err(error.into()));
                return;
            }
            Err(error) => {
                self.startup = Startup::Found(None);
                self.show_error(error.message);
            }
        }
        self.finish_opening();
    }

    pub(super) fn finish_opening(&mut self) {
        if let Startup::Found(session) = self.startup
            && self.server(self.chosen_machine).has_sent_sessions
        {
            self.load_keymap();
            if self.exit_message.is_some() {
                return;
            }
            self.startup = Startup::Done;
            self.open(session);
            if let Some(task) = self.first_task.take() {
                self.send_as_draft(&task);
            }
        }
    }
}
