//! The methods that list, start, steer and remove sessions.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use ws_api::session::{
    AgentOption, ConfigureSession, Defaults, FocusSession, GetDefaults, GetSession, InterruptSession, ListOptions,
    ListSessions, MarkSeen, OptionRole, OptionValue, RemoveSession, Removed, SessionView, SetOption, StopSession,
    SubscribeToAlerts, SubscribeToSessions, UnsubscribeFromSessions, UseMcpServers, UseVariables,
};
use ws_api::table::Handle;
use ws_api::{Done, NewSession, Page, Report, Scope, SessionId};
use ws_log::outside::{Role, Setting};

use super::Context;
use crate::rpc::errors::invalid;
use crate::rpc::paging;
use crate::rpc::subscriptions::SessionFeed;
use crate::sessions::{Removal, UNNAMED, place_of};
use crate::store::{ListPosition, Selection};

impl Context {
    pub(super) async fn view(&self, agent: SessionId) -> Result<SessionView> {
        let mask = self.subjects.core.fresh_mask(agent).await?;
        let mut view = self.subjects.views.session(self.subjects.core.root_of(agent)?)?;
        mask.apply(&mut view)?;
        Ok(view)
    }
}

impl Handle<ListSessions> for Context {
    async fn handle(&self, params: ListSessions) -> Result<Page<SessionView>> {
        let mut project = None;
        if params.cwd.is_some() {
            let place = place_of(&self.origin(params.cwd)?)?;
            project = Some(place.project.unwrap_or(place.cwd));
        }
        let core = &self.subjects.core;
        let after = paging::cursor::<SessionCursor>(&params.paging)?.map(|cursor| cursor.0);
        let size = params.paging.size();
        // One more tells whether there is a next page.
        let selection = Selection { folder: project.as_deref(), order: params.order, after, limit: size + 1 };
        let listed = if params.in_turn { core.select_in_turn(selection) } else { core.select_sessions(selection)? };
        let cursor_of = |id| listed.iter().find(|it| it.id == id).map(|it| format!("{}/{id}", it.updated_at));
        let views = self.subjects.views.sessions(listed.iter().take(size).map(|it| it.id).collect::<Vec<_>>()).await?;
        let mut page = paging::take_page(views.into_iter().map(Ok), &params.paging, |view| {
            cursor_of(view.id).unwrap_or_default()
        })?;
        if page.next.is_none() && listed.len() > size {
            page.next = cursor_of(listed[size - 1].id);
        }
        Ok(page)
    }
}

/// It is written as `UPDATED_AT/ID`.
struct SessionCursor(ListPosition);

impl FromStr for SessionCursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (updated_at, id) = text.split_once('/').ok_or(())?;
        Ok(Self(ListPosition { updated_at: updated_at.parse().map_err(drop)?, id: id.parse().map_err(drop)? }))
    }
}

impl Handle<GetSession> for Context {
    async fn handle(&self, params: GetSession) -> Result<SessionView> {
        self.view(self.agent(&params.session)?).await
    }
}

impl Handle<NewSession> for Context {
    async fn handle(&self, params: NewSession) -> Result<SessionView> {
        let target = self.target(ws_api::Target::New(params))?;
        let sessions = &self.subjects.sessions;
        let session =
            sessions.in_session(target, UNNAMED, async |session| sessions.warm_up(session).map(|()| session)).await?;
        self.view(session).await
    }
}

impl Handle<GetDefaults> for Context {
    async fn handle(&self, params: GetDefaults) -> Result<Defaults> {
        let origin = self.origin(params.cwd)?;
        let planning = self.subjects.sessions.on_thread(move |sessions| {
            sessions.ensure_config_is_sound(&origin)?;
            sessions.defaults(&origin, params.agent.as_deref())
        });
        let plan = planning.await?;
        Ok(Defaults { settings: plan.settings, outside_agent: plan.profile.map(|profile| profile.name) })
    }
}

impl Handle<ConfigureSession> for Context {
    async fn handle(&self, params: ConfigureSession) -> Result<SessionView> {
        let agent = self.agent(&params.session)?;
        let options = params.into_options();
        // The change reaches agents whose settings differ, such as a workflow's steps.
        for member in self.subjects.core.members(agent) {
            let before = member.ledger().settings.clone();
            self.caller.require_for_change(&before, &options.over(before.clone()))?;
        }
        let name = options.name.clone();
        self.subjects.sessions.configure(agent, options)?;
        if let Some(name) = name {
            self.subjects.sessions.rename(agent, &name)?;
        }
        self.view(agent).await
    }
}

impl Handle<UseVariables> for Context {
    async fn handle(&self, params: UseVariables) -> Result<Done> {
        let session = self.session(&params.session)?;
        let variables = self.caller.variables.as_ref().ok_or_else(|| invalid("initialize gave no variables"))?;
        if params.only_in_same_project {
            let origin = self.origin(None)?;
            self.subjects.sessions.take_variables(session, &origin)?;
        } else {
            self.subjects.core.environments.save(session, variables)?;
        }
        Ok(Done {})
    }
}

impl Handle<UseMcpServers> for Context {
    async fn handle(&self, params: UseMcpServers) -> Result<Done> {
        let subjects = &self.subjects;
        let session = subjects.core.root_of(self.session(&params.session)?)?;
        if !subjects.mcp.set_editors(session, &params.servers)? {
            return Ok(Done {});
        }
        if !subjects.core.kind(session)?.is_outside() {
            // They start while the person writes the first message.
            subjects.mcp.of_agent(session)?;
        } else if subjects.core.ledger_is(session, |ledger| {
            ledger.turn.is_none() && (ledger.outside.can_resume || !ledger.outside.has_history)
        }) {
            // An outside agent is told its servers as it starts.
            subjects.outside.end_process(session);
        }
        Ok(Done {})
    }
}

impl Handle<InterruptSession> for Context {
    async fn handle(&self, params: InterruptSession) -> Result<Done> {
        let agent = self.agent(&params.session)?;
        self.subjects.agents.interrupt(agent)?;
        Ok(Done {})
    }
}

impl Handle<StopSession> for Context {
    async fn handle(&self, params: StopSession) -> Result<Done> {
        self.subjects.sessions.stop(self.agent(&params.session)?).await?;
        Ok(Done {})
    }
}

impl Handle<RemoveSession> for Context {
    async fn handle(&self, params: RemoveSession) -> Result<Removed> {
        let removal = if params.force { Removal::Forced } else { Removal::UnlessWorkIsLost };
        Ok(Removed { kept_worktrees: self.subjects.sessions.remove(self.agent(&params.session)?, removal).await? })
    }
}

impl Handle<MarkSeen> for Context {
    async fn handle(&self, params: MarkSeen) -> Result<Done> {
        let ssh_agent = self.caller.variables.as_ref().and_then(|variables| variables.get("SSH_AUTH_SOCK"));
        let sessions = &self.subjects.sessions;
        let Some(session) = self.optional_session(params.session.as_ref())? else {
            sessions.mark_all_seen().await?;
            return Ok(Done {});
        };
        if let Some(socket) = ssh_agent {
            sessions.use_ssh_agent(session, Path::new(socket));
        }
        sessions.mark_seen(&[session])?;
        Ok(Done {})
    }
}

impl Handle<FocusSession> for Context {
    async fn handle(&self, params: FocusSession) -> Result<Done> {
        let focus = self.optional_session(params.session.as_ref())?.map(|session| self.subjects.notifier.view(session));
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
    async fn handle(&self, params: SubscribeToAlerts) -> Result<Done> {
        if params.as_desktop {
            self.caller.require(Scope::Admin, "taking the desktop's notifications over")?;
        }
        let mut subscriptions = self.connection.subscriptions.lock();
        subscriptions.wants_alerts = true;
        subscriptions.desktop_claim = params.as_desktop.then(|| self.subjects.notifier.claim_desktop());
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
        let offer = self.subjects.core.read(agent, |ledger| ledger.outside.offer.clone())?;
        paging::by_position(offer.settings.iter().map(option_view), &params.paging)
    }
}

impl Handle<SetOption> for Context {
    async fn handle(&self, params: SetOption) -> Result<Report> {
        let agent = self.agent(&params.session)?;
        ensure!(self.subjects.core.outside_profile(agent)?.is_some(), "only an outside agent has options of its own");
        Ok(self.subjects.outside.choose(agent, &params.option, &params.value)?.into())
    }
}
