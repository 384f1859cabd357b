//! Making sessions and sub-agents.

use std::sync::Arc;

use anyhow::Result;
use ws_agent::library::Role;
use ws_agent::outside::Profile;
use ws_agent::tools::blocking;
use ws_agent::workflow::Workflow;
use ws_log::event::{AgentKind, Event};
use ws_log::task::{self, Order};
use ws_log::{CallKey, SessionId, TerminalId};

use super::{Removal, Sessions};
use crate::agents::{Audience, Message};
use crate::changes::Wish;
use crate::core::{NewAgent, title};
use crate::logged::Logged;
use crate::store::Write;
use crate::terminals::NewPane;
use ws_api::{Env, Options};
use ws_client::Origin;

/// The session or sub-agent that some work goes to, or what a new session for it is made from.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "one lives on the stack for a moment")]
pub enum Target {
    Existing(SessionId),
    New(Origin, Options),
}

/// What a new session is for, which is stored with it in one commit.
#[derive(Default)]
pub struct FirstWork {
    /// The session is named after this, unless the options name it.
    pub topic: String,
    pub workflow: Option<Arc<Workflow>>,
    pub order: Option<Order>,
    pub other_writes: Vec<Write>,
}

impl Sessions {
    /// Makes a session for a person's `work` if `target` asks for one, and takes it back if `work` fails.
    pub async fn in_session<T>(
        self: &Arc<Self>,
        target: Target,
        topic: &str,
        work: impl AsyncFnOnce(SessionId) -> Result<T>,
    ) -> Result<T> {
        self.in_session_with(target, FirstWork { topic: topic.into(), ..FirstWork::default() }, work).await
    }

    /// Opens a pane, in a new session if `target` asks for one. The two then wait for the disk once.
    pub async fn open_pane(self: &Arc<Self>, target: Target, topic: &str, pane: NewPane) -> Result<TerminalId> {
        let first = FirstWork { topic: topic.into(), other_writes: vec![Write::SyncWithNext], ..FirstWork::default() };
        self.in_session_with(target, first, async |agent| self.terminals.open_pane(agent, pane).await).await
    }

    async fn in_session_with<T>(
        self: &Arc<Self>,
        target: Target,
        first: FirstWork,
        work: impl AsyncFnOnce(SessionId) -> Result<T>,
    ) -> Result<T> {
        let id = match target {
            Target::Existing(agent) => return work(agent).await,
            Target::New(origin, options) => {
                self.ensure_config_is_sound(&origin)?;
                self.create(origin, options, first).await?
            }
        };
        let result = match self.core.await_worktree(id).await {
            Ok(()) => work(id).await,
            Err(error) => Err(error),
        };
        if result.is_err() {
            self.stop(id).await.or_warn(format_args!("{id} did not start, and was not stopped"));
            self.delete(id, Removal::UnlessWorkIsLost).await.or_warn(format_args!("{id} did not start, and stays"));
        }
        result
    }

    pub async fn create(self: &Arc<Self>, origin: Origin, options: Options, work: FirstWork) -> Result<SessionId> {
        let env = origin.env.clone();
        let name = match &options.name {
            Some(name) => name.replace(char::is_control, " "),
            None => title(&work.topic),
        };
        let wish = options.wants_worktree().then(|| Wish::from(&options));
        let plan = self.on_thread(move |sessions| sessions.plan(&origin, options)).await?;
        self.core.search_place_for_secrets(&plan.place).await;

        let id = self.core.new_session_id();
        let mut agent = NewAgent::new(id, name.clone(), plan.place, plan.settings);
        agent.role = plan.role;
        if let Some(profile) = &plan.profile {
            agent.use_profile(profile, plan.outside_model);
        }
        if let Some(workflow) = work.workflow {
            agent.kind = AgentKind::Workflow;
            agent.events.push(Event::Scripted { workflow });
        }
        if let Some(order) = work.order {
            agent.events.push(Event::Task(task::Event::Filed(order)));
        }
        let storing = async {
            self.core.environments.save(id, &env)?;
            if let Some(wish) = wish {
                self.changes.plan_worktree(id, &mut agent, &name, wish).await?;
            }
            self.store_session(agent, work.other_writes)
        };
        storing.await.inspect_err(|_| self.core.environments.forget(id))
    }

    /// Makes a session whose events are known already, as a branch's are.
    pub fn create_from(&self, agent: NewAgent, env: &Env) -> Result<SessionId> {
        let id = agent.id;
        self.core.environments.save(id, env)?;
        self.store_session(agent, Vec::new()).inspect_err(|_| self.core.environments.forget(id))
    }

    fn store_session(&self, agent: NewAgent, other_writes: Vec<Write>) -> Result<SessionId> {
        let id = agent.id;
        let mut writes = agent.into_writes(id);
        writes.extend(other_writes);
        self.core.commit(writes)?;
        tracing::info!("{id} was made");
        Ok(id)
    }

    /// Makes a sub-agent for a call of `parent`, and opens its turn. `name` may be that of a role or an outside agent.
    pub async fn start_sub_agent(&self, parent: SessionId, call: CallKey, wanted: SubAgent) -> Result<SessionId> {
        let SubAgent { name, task, in_worktree } = wanted;
        let session = self.core.root_of(parent)?;
        let id = self.core.new_session_id();
        let mut agent = NewAgent::new(id, String::new(), self.core.place(parent)?, self.core.settings(parent)?);
        agent.parent = Some(parent);
        let mut role = Role::default();
        if let Some(name) = name.clone() {
            if let Some(profile) = Profile::find(&name, &self.core.config(parent)?.agents)? {
                agent.use_profile(&profile, None);
            }
            agent.name = title(&name);
            let library = self.core.library(parent)?;
            role = blocking(move || library.role(&name)).await?.unwrap_or_default();
        }
        let role = self.core.read(parent, |ledger| role.under(&ledger.role))?;
        agent.role = Some(role).filter(|role| *role != Role::default());
        if in_worktree {
            self.changes.plan_worktree(session, &mut agent, name.as_ref().unwrap_or(&task), Wish::default()).await?;
        }
        // Both of these may have changed while the files were read.
        agent.settings = self.core.settings(parent)?;
        if agent.name.is_empty() {
            agent.name = format!("agent {}", self.core.session(session)?.agents.len());
        }
        let audience = Audience::from_unattended(self.core.agent(parent)?.is_unattended());
        agent.events.extend(Message::plain(task).into_events(audience));
        agent.events.push(audience.turn_started());
        let mut writes = agent.into_writes(session);
        writes.push(Write::Event(parent, Event::AgentStarted { call, agent: id }));
        self.core.commit(writes)?;
        Ok(id)
    }
}

/// What a model asks for in a sub-agent.
pub struct SubAgent {
    pub name: Option<String>,
    pub task: String,
    pub in_worktree: bool,
}
