//! Sending a draft. What it starts with chooses the method: a message, a shell line or a command.

use ws_api::command::RunCommand;
use ws_api::composer::Typed;
use ws_api::message::SendMessage;
use ws_api::project::{GetProject, ProjectView};
use ws_api::queue::RunWorkflow;
use ws_api::session::{SessionView, UseVariables};
use ws_api::terminal::RunShell;
use ws_api::{Environment, Error, ErrorCode, Mode, SessionId, Target};

use super::dialog::{Choice, Picker};
use super::editor::{Editor, Motion};
use super::{App, Focus, HERE, prompt_history};
use crate::{actions, text};

/// Where something was sent from and to. The focus may have moved by the time of the reply.
#[derive(Clone, Copy)]
struct Route {
    /// `None` starts a session.
    session: Option<SessionId>,
    is_from_list: bool,
}

impl App {
    /// Does what Enter does in the composer.
    pub fn send_draft(&mut self) {
        if self.draft_editor().follows('\\') {
            return self.edit(|editor| {
                editor.delete(Motion::Left);
                editor.insert("\n");
            });
        }
        let was_naming_file = !self.files.matches.is_empty();
        self.complete();
        if was_naming_file {
            return;
        }
        if self.draft().trim().is_empty() {
            if self.focus == Focus::Sessions {
                self.open(self.list.selected);
            }
        } else if matches!(Typed::parse(self.draft()), Typed::Message(_)) {
            self.settle_choices_and_submit();
        } else {
            self.submit_draft();
        }
    }

    /// Sends text as Enter would, with its questions. A draft that was there stays.
    pub(super) fn send_as_draft(&mut self, text: &str) {
        if self.draft().is_empty() && matches!(Typed::parse(text), Typed::Message(_)) {
            self.draft_editor().set(text);
            self.settle_choices_and_submit();
        } else {
            self.send_typed(text);
        }
    }

    /// A message may have to wait until the person has chosen an objective's check, or where to work.
    fn settle_choices_and_submit(&mut self) {
        let settings = self.settings();
        if settings.mode == Mode::Objective && settings.check.is_none() {
            return actions::ask_for_objective(self, App::submit_draft);
        }
        let would_write_in_place =
            self.recipient().is_none() && !self.options.attempts()[0].wants_worktree() && !settings.is_read_only();
        if !would_write_in_place || self.sessions_writing_in_place().next().is_none() {
            return self.submit_draft();
        }
        self.ask(GetProject { location: self.location() }, App::offer_worktree_or_submit);
        self.hold_input();
    }

    fn sessions_writing_in_place(&self) -> impl Iterator<Item = &SessionView> {
        self.sessions.values().filter(|session| session.id.machine() == self.machine() && session.is_writing_in_place())
    }

    fn offer_worktree_or_submit(&mut self, project: ProjectView) {
        let other = self.sessions_writing_in_place().find(|session| project.is_git && session.project == project.root);
        let Some(other) = other else { return self.submit_draft() };
        let title = format!("“{}” is already working here", text::fit(&other.name, 40));
        let choices = vec![
            Choice::new("worktree", "a branch of its own, from your last commit"),
            Choice::new("here", "the same files"),
        ];
        self.pick(Picker::new(&title, choices, "", |app, choice| {
            app.options.worktree = choice == "worktree";
            app.submit_draft();
        }));
    }

    fn submit_draft(&mut self) {
        let text = self.draft().trim_end().to_owned();
        let typed = Typed::parse(&text);
        // An outside agent may have a command of its own by the name of an action.
        if let Typed::Slash { name, .. } = typed
            && self.outside_agent().is_none()
            && actions::find_command(name).is_some_and(|action| !(action.when)(self))
        {
            return self.show_error(format!("/{name} has nothing to act on here"));
        }
        let action = match typed {
            Typed::Slash { name, argument } => self.available_command(name).map(|action| (action, argument)),
            _ => None,
        };
        self.edit(Editor::clear);
        prompt_history::remember(&self.paths.prompt_history(), &text);
        match action {
            Some((action, argument)) => (action.run)(self, argument),
            None => self.send_typed(&text),
        }
    }

    /// Sends text to the session in view, or starts one with it. If that fails, the text is the draft again.
    pub fn send_typed(&mut self, text: &str) {
        let unsent = text.to_owned();
        match Typed::parse(text) {
            Typed::Message(text) => {
                let route = self.route(self.recipient_id());
                let params = SendMessage::new(self.prepare(route), text);
                self.try_ask(params, move |app, sent| {
                    app.finish_sending(route, sent.map(|sent| route.session.unwrap_or(sent.session)), &unsent)
                });
                self.hold_input_for_new_session(route);
            }
            Typed::Shell { command, shared } => {
                let route = self.route(self.recipient_id());
                let params = RunShell { session: self.prepare(route), command: command.into(), private: !shared };
                self.try_ask(params, move |app, ran| {
                    app.finish_sending(route, ran.map(|terminal| terminal.session), &unsent)
                });
                self.hold_input_for_new_session(route);
            }
            Typed::Slash { name, argument } => self.run_command_or_restore(name, argument, unsent),
        }
    }

    /// Runs one of the server's commands in the session that commands act on, or in a new one.
    pub fn run_command(&mut self, name: &str, argument: &str) {
        self.run_command_or_restore(name, argument, String::new());
    }

    /// `unsent` becomes the draft again if there is no such command, since it may have been meant as a message.
    fn run_command_or_restore(&mut self, name: &str, argument: &str, unsent: String) {
        let route = self.route(self.subject_id());
        let params = RunCommand::new(self.prepare(route), name, argument);
        let no_such_command = format!("There is no command /{name}; a space before the / sends it as a message");
        let is_known = self.offer.commands.iter().any(|command| command.name.eq_ignore_ascii_case(name));
        self.try_ask(params, move |app, result| match result {
            Ok(result) => {
                if !result.text.is_empty() {
                    app.show_info(result.text);
                }
                app.go_to_started(route, result.session);
            }
            Err(error) if error.code == ErrorCode::NotFound && !is_known && !unsent.is_empty() => {
                app.restore_draft(route, &unsent);
                app.show_error(no_such_command);
            }
            Err(error) => app.offer_remedy(error),
        });
        if route.session.is_none() || !is_known {
            self.hold_input();
        }
    }

    pub fn run_workflow(&mut self, name: String, inputs: std::collections::BTreeMap<String, String>) {
        let route = self.route(self.subject_id());
        let params = RunWorkflow { session: self.prepare(route), name, inputs };
        self.try_ask(params, move |app, sent| app.finish_sending(route, sent.map(|sent| sent.session), ""));
        self.hold_input();
    }

    fn route(&self, session: Option<SessionId>) -> Route {
        Route { session, is_from_list: self.focus == Focus::Sessions }
    }

    /// Gets the session and the view ready for what is about to be sent, and gives its target.
    fn prepare(&mut self, route: Route) -> Target {
        if let Some(session) = route.session.filter(|id| id.machine() == HERE) {
            self.tell_quietly(UseVariables { session: session.into(), only_in_same_project: true });
        }
        self.scroll_transcript(isize::MAX);
        self.target(route.session)
    }

    fn hold_input_for_new_session(&mut self, route: Route) {
        if route.session.is_none() {
            self.hold_input();
        }
    }

    fn finish_sending(&mut self, route: Route, session: Result<SessionId, Error>, unsent: &str) {
        match session {
            Ok(session) => self.go_to_started(route, session),
            Err(error) => {
                self.restore_draft(route, unsent);
                self.offer_remedy(error);
            }
        }
    }

    /// A session that is started from the list works in the background, and is only selected.
    fn go_to_started(&mut self, route: Route, session: SessionId) {
        if route.session.is_none() {
            self.forget_one_time_options();
        }
        if route.session.is_none() && route.is_from_list {
            self.list.selected = Some(session);
        } else if route.session != Some(session) {
            self.fetch_and_open(session, |_| {});
        }
    }

    fn restore_draft(&mut self, route: Route, unsent: &str) {
        if unsent.is_empty() {
            return;
        }
        let editor =
            if route.is_from_list { &mut self.list.editor } else { &mut self.local_state_in(route.session).editor };
        editor.restore(unsent);
    }

    /// Offers the way out of a refusal to send, if it has one.
    fn offer_remedy(&mut self, error: Error) {
        match error.code {
            ErrorCode::NoModel => actions::set_up_provider(self, ""),
            ErrorCode::NoSandbox if !self.settings().is_read_only() => {
                self.confirm(format!("{error}. Run on the host?"), |app| {
                    actions::configure(app, |options| options.environment = Some(Environment::Host));
                    app.submit_draft();
                });
            }
            _ => self.show_error(error.message),
        }
    }
}
