//! A session as its agent's loop sees it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::sync::watch;
use url::Url;
use ws_agent::event::{Event, Kind, Purpose, Reach, Record};
use ws_agent::ledger::Ledger;
use ws_agent::library::{Library, Role};
use ws_agent::outside::Profile;
use ws_agent::provider::{Client, Model, Proxies};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox;
use ws_agent::safety::secrets::Mask;
use ws_agent::safety::secrets::variables::is_channel;
use ws_agent::tools::SeenFiles;
use ws_agent::wakeup::Wakeup;
use ws_agent::workflow::Assignment;
use ws_agent::{CallKey, EventId, Host, LastChange, OutsideAgent, Progress, SessionId, TerminalId, Writing, mcp};
use ws_pty::Terminal;

use super::outside::first_choices;
use super::sessions::title;
use super::state::{Agent, State};
use super::store::Write;
use super::{Server, environment};
use crate::protocol::PAGE;

pub struct AgentHost {
    pub(super) server: Arc<Server>,
    pub id: SessionId,
    pub ledger: watch::Receiver<Ledger>,
}

impl State {
    pub fn host(&self, id: SessionId) -> Result<AgentHost> {
        Ok(AgentHost { server: self.server(), id, ledger: self.agent(id)?.ledger.subscribe() })
    }
}

#[async_trait]
impl Host for AgentHost {
    fn ledger(&self) -> watch::Receiver<Ledger> {
        self.ledger.clone()
    }

    fn record(&self, event: Event) -> Result<()> {
        self.server.state.lock().record(self.id, [event])
    }

    fn events_after(&self, cursor: EventId) -> Result<Vec<Record>> {
        let lineage = self.ledger.borrow().lineage.clone();
        let state = self.server.state.lock();
        state.masked(self.id, state.store.path_after(self.id, &lineage, cursor.max(lineage.summarised()), PAGE)?)
    }

    fn show(&self, progress: Progress) {
        let mut state = self.server.state.lock();
        if matches!(progress, Progress::Started)
            && let Ok(Some(cut)) = state.agent_mut(self.id).map(Agent::cut)
        {
            _ = state.record(self.id, [cut]);
        }
        if let Progress::Limited(reason) = &progress {
            let text = format!("The work is {reason}, and goes on by itself");
            if !self.ledger.borrow().notices.contains(&text) {
                _ = state.record(self.id, [Event::Notice { text }]);
            }
        }
        let Some(agent) = state.agents.get_mut(&self.id) else { return };
        let (root, draft) = (agent.root, &mut agent.draft);
        let status = match progress {
            Progress::Started => {
                draft.clear();
                "waiting for the model".into()
            }
            Progress::Accepted => return draft.is_accepted = true,
            Progress::Thinking(piece) => {
                draft.thinking += piece;
                "thinking".into()
            }
            Progress::Text(piece) => {
                draft.text += piece;
                "writing".into()
            }
            Progress::Calling(tool) => format!("preparing {}", title(tool)),
            Progress::Delayed(reason) => reason,
            Progress::Limited(reason) => {
                draft.is_limited = true;
                self.server.dispatching.notify_one();
                reason
            }
        };
        if std::mem::replace(&mut draft.status, status) == draft.status {
            state.notify();
        } else {
            _ = state.session_mut(root);
        }
    }

    async fn model(&self) -> Result<Model> {
        let model = self.server.state.lock().model(self.id)?;
        if !model.endpoint.is_subscription {
            return Ok(model);
        }
        let env = self.server.state.lock().env(self.id)?;
        self.server.renew_sign_in(&env).await?;
        self.server.state.lock().model(self.id)
    }

    fn library(&self) -> Result<Library> {
        self.server.state.lock().library(self.id)
    }

    fn mcp_servers(&self) -> Result<(Vec<Arc<mcp::Server>>, Vec<String>)> {
        self.server.mcp_servers(self.id)
    }

    fn web_client(&self, url: &str) -> Result<Client> {
        self.server.http.get(url, Proxies::from_env(&self.server.state.lock().env(self.id)?))
    }

    async fn before_writing(&self) -> Result<()> {
        self.server.guard_turn(self.id).await?;
        self.server.begin_writing(self.id, None).await
    }

    async fn begin_writing(&self, writing: Writing) -> Result<()> {
        self.server.begin_writing(self.id, Some(writing)).await
    }

    async fn end_writing(&self, call: Option<CallKey>, folder_of: Option<SessionId>) -> Vec<String> {
        self.server.end_writing(self.id, call, folder_of.unwrap_or(self.id)).await
    }

    fn seen_files(&self) -> Result<SeenFiles> {
        Ok(self.server.paths.seen_files(self.server.state.lock().agent(self.id)?.root, self.id))
    }

    async fn last_change_of(&self, file: &Path) -> Result<LastChange> {
        self.server.last_change_of(self.id, file.into()).await
    }

    async fn policy(&self) -> Result<Policy> {
        self.server.policy(self.id).await
    }

    async fn policy_at(&self, agent: SessionId) -> Result<Policy> {
        self.server.policy_at(self.id, agent).await
    }

    async fn assign(&self, call: CallKey, assignment: &Assignment) -> Result<SessionId> {
        self.server.assign(self.id, call, assignment).await
    }

    fn schedule_wakeup(&self, wakeup: Wakeup) -> Result<String> {
        self.server.state.lock().schedule_wakeup(self.id, wakeup)
    }

    fn limit_reached(&self) -> Result<Option<String>> {
        self.server.state.lock().limit_reached(self.id)
    }

    async fn reserve_request(&self) -> Result<Option<Box<dyn Send>>> {
        self.server.reserve_request(self.id).await
    }

    fn mask(&self) -> Result<Arc<Mask>> {
        self.server.state.lock().mask(self.id)
    }

    fn withheld_variables(&self) -> Result<Vec<String>> {
        let state = self.server.state.lock();
        if state.ledger(self.id)?.settings.reach() == Reach::Host {
            return Ok(Vec::new());
        }
        let config = state.config_with_grants(self.id)?;
        let env = environment::for_agent(&self.server.paths, state.agent(self.id)?.root, &config)?;
        Ok(sandbox::withheld_from(&env, &config.sandbox).filter(|name| !is_channel(name)).cloned().collect())
    }

    async fn reach(&self, url: Url) -> Result<Url> {
        self.server.reach(self.id, url).await
    }

    async fn explain(&self, terminal: TerminalId, output: &str, has_failed: bool) -> Vec<String> {
        // The command's own result matters more than what can be said about it.
        self.server.explain(self.id, terminal, output, has_failed).await.unwrap_or_default()
    }

    async fn start_command(
        &self,
        purpose: Purpose,
        command: &str,
        cwd: &Path,
        policy: Option<&Policy>,
    ) -> Result<TerminalId> {
        self.server.run_for_agent(self.id, purpose, command, cwd, policy).await
    }

    fn terminal(&self, id: TerminalId) -> Result<(Terminal, Reach)> {
        let state = self.server.state.lock();
        let row = state.store.terminal(id)?.filter(|row| {
            row.agent.is_some_and(|owner| state.descends_from(owner, self.id) && !state.is_seated(owner))
        });
        Ok((self.server.paths.terminal(id), row.with_context(|| format!("{id} is not one of your terminals"))?.reach))
    }

    async fn start_agent(
        &self,
        call: CallKey,
        name: Option<String>,
        task: String,
        in_worktree: bool,
    ) -> Result<SessionId> {
        let (root, parent) = self.server.standing(self.id)?;
        let defined = name.as_ref().map(|name| self.library()?.role(name)).transpose()?.flatten();
        let role = Some(defined.unwrap_or_default().under(&parent.role)).filter(|role| *role != Role::default());
        let id = self.server.state.lock().new_session_id();
        let place = match in_worktree {
            true => self.server.plan_worktree(root, id, name.as_ref().unwrap_or(&task), &parent.place).await?,
            false => parent.place,
        };
        let mut state = self.server.state.lock();
        let numbered = format!("agent {}", state.session(root)?.agents.len());
        let outside =
            name.as_ref().map(|name| Profile::find(name, &state.config(self.id)?.agents)).transpose()?.flatten();
        let kind = outside.as_ref().map_or(Kind::Own, |profile| Kind::Acp(profile.name.clone()));
        let name = name.map(|name| title(&name)).filter(|name| !name.is_empty()).unwrap_or(numbered);
        let (settings, unattended) =
            (state.ledger(self.id)?.settings.clone(), parent.turn.is_some_and(|turn| turn.unattended));
        let created = [Event::Created { name, parent: Some(self.id), kind, place, settings }]
            .into_iter()
            .chain(in_worktree.then_some(Event::WorktreeAsked))
            .chain(role.map(|role| Event::Cast { role }));
        let choices = outside.iter().flat_map(|profile| first_choices(profile, None));
        let events =
            created.chain(choices).chain([Event::Queued { text: task, unattended }, Event::TurnStarted { unattended }]);
        let writes = [Write::Session { id, root }].into_iter().chain(events.map(|event| Write::Event(id, event)));
        state.commit(writes.chain([Write::Event(self.id, Event::AgentStarted { call, agent: id })]).collect())?;
        state.drive(id);
        Ok(id)
    }

    async fn commit_work(&self, agent: SessionId) -> Result<()> {
        self.server.clone().hand_in(agent).await
    }

    fn outside_agent(&self, name: &str, policy: &Policy) -> Result<Option<OutsideAgent>> {
        let agents = self.server.state.lock().config(self.id)?.agents;
        let Some(profile) = Profile::find(name, &agents)? else { return Ok(None) };
        Ok(Some(OutsideAgent { warning: profile.warning(policy)? }))
    }

    fn ledger_of(&self, agent: SessionId) -> Result<watch::Receiver<Ledger>> {
        Ok(self.server.state.lock().agent(agent)?.ledger.subscribe())
    }
}
