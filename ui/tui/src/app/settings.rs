//! The session that the next message would go to, and the settings that it would work under.

use std::path::PathBuf;

use ws_api::session::{AgentView, GetDefaults, SessionView};
use ws_api::{ErrorCode, NewSession, Options, SessionId, Settings, Target};

use super::{App, Focus};

impl App {
    /// The server reads the config, so this is also how a mistake in it comes to be shown.
    pub fn ask_for_defaults(&mut self) {
        if self.is_lone_terminal {
            return;
        }
        let params = GetDefaults { cwd: None, agent: self.options.agent.clone() };
        self.try_ask_on(self.chosen_machine, params, |app, defaults| match defaults {
            Ok(defaults) => app.defaults = Some(defaults),
            // The next connection asks again.
            Err(error) if error.code == ErrorCode::Disconnected => {}
            Err(error) => app.show_error(error.message),
        });
        // What `/mode` and `/model` mean depends on the agent.
        if self.defaults.is_none() && self.current.is_none() {
            self.hold_input();
        }
    }

    /// The session that a message would go to. `None` is a new one.
    pub fn recipient_id(&self) -> Option<SessionId> {
        if self.focus == Focus::Sessions { self.list.selected.filter(|_| self.list.is_peeking) } else { self.current }
    }

    pub fn recipient(&self) -> Option<&SessionView> {
        self.sessions.get(&self.recipient_id()?)
    }

    /// `None` is a new session, with the options that the person has chosen for it.
    pub fn target(&self, session: Option<SessionId>) -> Target {
        match session {
            Some(id) => id.into(),
            None => Target::New(NewSession { cwd: self.project_for_new_session(), options: self.options.clone() }),
        }
    }

    /// The one that the person has chosen, or in the list the selected session's. `None` is the screen's own folder.
    pub fn project_for_new_session(&self) -> Option<PathBuf> {
        let selected =
            self.subject().filter(|it| self.focus == Focus::Sessions && it.id.machine() == self.chosen_machine);
        let project = self.chosen_project.clone().or(selected.and_then(|session| session.project.clone()));
        project.filter(|project| !self.origin_on(self.chosen_machine).cwd.starts_with(project))
    }

    /// A name, a project, a worktree, attempts and an objective are for one session. The other options are for all that this client starts.
    pub fn forget_one_time_options(&mut self) {
        let Options { agent, model, reasoning, permissions, environment, .. } = std::mem::take(&mut self.options);
        self.chosen_project = None;
        let [agent, model] = [agent, model].map(|names| Some(names?.split(',').next()?.to_owned()));
        self.options = Options { agent, model, reasoning, permissions, environment, ..Options::default() };
    }

    pub fn settings(&self) -> Settings {
        let defaults = self.defaults.clone().unwrap_or_default().settings;
        match self.recipient() {
            Some(session) => {
                Settings { model: session.settings.model.clone().or(defaults.model), ..session.settings.clone() }
            }
            None => self.options.over(defaults),
        }
    }

    /// The agent in a terminal that a message would go to.
    pub fn seat(&self) -> Option<&AgentView> {
        let session = self.recipient()?;
        session.agent(session.lead?)
    }

    /// The name of the outside agent that a message would go to.
    pub fn outside_agent(&self) -> Option<String> {
        match self.recipient() {
            Some(session) => session.agents[0].outside.as_ref().map(|outside| outside.name.clone()),
            None => self.defaults.as_ref()?.outside_agent.clone(),
        }
    }
}
