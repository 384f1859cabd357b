//! The methods that list, start, steer and remove sessions.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, ensure};
use ws_api::session::{
    AgentOption, ConfigureSession, Defaults, FocusSession, GetDefaults, GetSession, InterruptSession, ListOptions,
    ListSessions, MarkSeen, OptionRole, OptionValue, RemoveSession, Removed, SessionView, SetOption, StopSession,
    SubscribeToAlerts, SubscribeToSessions, UnsubscribeFromSessions, UseVariables,
};
use ws_api::table::Handle;
use ws_api::{Done, NewSession, Order, Page, Report, SessionId};
use ws_log::event::Event;
use ws_log::outside::{Role, Setting};

use super::Context;
use crate::server::environment;
use crate::server::rpc::errors::invalid;
use crate::server::rpc::paging;
use crate::server::rpc::subscriptions::SessionFeed;
use crate::server::sending::UNNAMED;

impl Context {
    pub(super) fn view(&self, agent: SessionId) -> Result<SessionView> {
        let state = self.server.state.lock();
        let session = state.agent(agent)?.root;
        let mut view = state.session_view(session)?;
        state.mask(session)?.apply(&mut view)?;
        Ok(view)
    }
}

impl Handle<ListSessions> for Context {
    async fn handle(&self, params: ListSessions) -> Result<Page<SessionView>> {
        let mut project = None;
        if params.folder.is_some() {
            let origin = self.origin(params.folder)?;
            let place = ws_agent::place::find(&origin.cwd, origin.env.get("HOME").map(Path::new))?;
            project = Some(place.project.unwrap_or(place.cwd));
        }
        let state = self.server.state.lock();
        let mut listed = Vec::new();
        for (id, session) in &state.sessions {
            let ledger = state.ledger(*id)?;
            let folder = ledger.place.home_project().unwrap_or(&ledger.place.cwd);
            let is_in_turn = |agent: &SessionId| state.ledger(*agent).is_ok_and(|ledger| ledger.turn.is_some());
            if project.as_ref().is_none_or(|project| project == folder)
                && (!params.in_turn || session.agents.iter().any(is_in_turn))
            {
                listed.push((*id, ledger.updated_at));
            }
        }
        if params.order == Order::NewestFirst {
            listed.sort_by_key(|(id, updated_at)| Reverse((*updated_at, *id)));
        }
        let page = paging::by_position(listed.into_iter().map(|(id, _)| id), &params.paging)?;
        let views = page.items.into_iter().map(|id| state.session_view(id)).collect::<Result<_>>()?;
        Ok(Page::new(views, page.next))
    }
}

impl Handle<GetSession> for Context {
    async fn handle(&self, params: GetSession) -> Result<SessionView> {
        self.view(self.agent(&params.session)?)
    }
}

impl Handle<NewSession> for Context {
    async fn handle(&self, params: NewSession) -> Result<SessionView> {
        let target = self.target(ws_api::Target::New(params))?;
        let session = self
            .server
            .in_session(target, UNNAMED, async |session| self.server.warm_up(session).map(|()| session))
            .await?;
        self.view(session)
    }
}

impl Handle<GetDefaults> for Context {
    async fn handle(&self, params: GetDefaults) -> Result<Defaults> {
        let defaults = self.server.defaults(&self.origin(params.cwd)?, params.agent.as_deref())?;
        Ok(Defaults { settings: defaults.settings, outside_agent: defaults.outside.map(|profile| profile.name) })
    }
}

impl Handle<ConfigureSession> for Context {
    async fn handle(&self, params: ConfigureSession) -> Result<SessionView> {
        let agent = self.agent(&params.session)?;
        let options = params.into_options();
        {
            let mut state = self.server.state.lock();
            // The change reaches agents whose settings differ, such as a workflow's steps.
            for member in state.session(state.agent(agent)?.root)?.agents.iter() {
                let before = state.ledger(*member)?.settings.clone();
                self.caller.require_for_change(&before, &options.over(before.clone()))?;
            }
            let renamed =
                options.name.as_ref().map(|name| Event::Renamed { name: name.replace(char::is_control, " ") });
            state.configure(agent, options)?;
            state.record(agent, renamed)?;
        }
        self.view(agent)
    }
}

impl Handle<UseVariables> for Context {
    async fn handle(&self, params: UseVariables) -> Result<Done> {
        let session = self.session(&params.session)?;
        let variables = self.caller.variables.as_ref().ok_or_else(|| invalid("initialize gave no variables"))?;
        if params.only_in_same_project {
            let origin = self.origin(None)?;
            self.server.state.lock().take_variables(session, &origin)?;
        } else {
            environment::save(&self.server.paths, session, variables)?;
        }
        Ok(Done {})
    }
}

impl Handle<InterruptSession> for Context {
    async fn handle(&self, params: InterruptSession) -> Result<Done> {
        let agent = self.agent(&params.session)?;
        self.server.state.lock().interrupt(agent)?;
        Ok(Done {})
    }
}

impl Handle<StopSession> for Context {
    async fn handle(&self, params: StopSession) -> Result<Done> {
        self.server.halt(self.agent(&params.session)?).await?;
        Ok(Done {})
    }
}

impl Handle<RemoveSession> for Context {
    async fn handle(&self, params: RemoveSession) -> Result<Removed> {
        let agent = self.agent(&params.session)?;
        let session = self.session(&params.session)?;
        ensure!(agent == session, "{agent} is a sub-agent of {session}, and goes when that session does");
        self.server.state.lock().make_room_to_remove(session)?;
        self.server.halt(session).await?;
        Ok(Removed { kept_worktrees: self.server.remove(session, params.force).await? })
    }
}

impl Handle<MarkSeen> for Context {
    async fn handle(&self, params: MarkSeen) -> Result<Done> {
        let ssh_agent = self.caller.variables.as_ref().and_then(|variables| variables.get("SSH_AUTH_SOCK"));
        match self.optional_session(params.session.as_ref())? {
            Some(session) => self.server.state.lock().visit(session, ssh_agent.map(Into::into))?,
            None => self.server.state.lock().see_all()?,
        }
        Ok(Done {})
    }
}

impl Handle<FocusSession> for Context {
    async fn handle(&self, params: FocusSession) -> Result<Done> {
        let mut focus = None;
        if let Some(session) = self.optional_session(params.session.as_ref())? {
            focus = Some(self.server.state.lock().session(session)?.viewers.clone());
        }
        self.connection.subscriptions.lock().focus = focus;
        Ok(Done {})
    }
}

impl Handle<SubscribeToSessions> for Context {
    async fn handle(&self, params: SubscribeToSessions) -> Result<Done> {
        let only = self.optional_session(params.session.as_ref())?;
        self.connection.subscriptions.lock().sessions = Some(SessionFeed::new(only));
        Ok(Done {})
    }
}

impl Handle<UnsubscribeFromSessions> for Context {
    async fn handle(&self, _: UnsubscribeFromSessions) -> Result<Done> {
        self.connection.subscriptions.lock().sessions = None;
        Ok(Done {})
    }
}

impl Handle<SubscribeToAlerts> for Context {
    async fn handle(&self, _: SubscribeToAlerts) -> Result<Done> {
        self.connection.subscriptions.lock().wants_alerts = true;
        Ok(Done {})
    }
}

fn option_view(setting: &Setting) -> AgentOption {
    let role = match setting.role {
        Role::Mode => OptionRole::Mode,
        Role::Model => OptionRole::Model,
        Role::Other => OptionRole::Other,
    };
    let values = setting.values.iter().map(|(id, name)| OptionValue { id: id.clone(), name: name.clone() }).collect();
    AgentOption { id: setting.id.clone(), name: setting.name.clone(), role, current: setting.current.clone(), values }
}

impl Handle<ListOptions> for Context {
    async fn handle(&self, params: ListOptions) -> Result<Page<AgentOption>> {
        let agent = self.agent(&params.session)?;
        let offer = self.server.state.lock().ledger(agent)?.outside.offer.clone();
        paging::by_position(offer.settings.iter().map(option_view), &params.paging)
    }
}

impl Handle<SetOption> for Context {
    async fn handle(&self, params: SetOption) -> Result<Report> {
        let agent = self.agent(&params.session)?;
        let mut state = self.server.state.lock();
        ensure!(state.profile(agent)?.is_some(), "only an outside agent has options of its own");
        Ok(state.choose(agent, &params.option, &params.value)?.into())
    }
}
