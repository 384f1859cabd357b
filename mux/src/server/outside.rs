//! The processes of agents that speak ACP: starting each, keeping a link to it, and letting it go.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::task::AbortHandle;
use ws_agent::access::{AccessRequest, Urgency};
use ws_agent::event::{Answer, Diff, Event, Kind, Purpose, Reach};
use ws_agent::ledger::OpenCall;
use ws_agent::mcp::{Definition, Transport};
use ws_agent::outside::acp::{self, Stage};
use ws_agent::outside::{self, Profile, Room, State as Seated, project_files};
use ws_agent::settings::Environment;
use ws_agent::{CallKey, SessionId, tools};
use ws_pty::pipes::Pipes;
use ws_pty::relay::{Door, Feed};

use super::host::AgentHost;
use super::state::{Agent, State};
use super::store::Write;
use super::{Server, confinement, environment};
use crate::config::Config;
use crate::paths::fingerprint;
use crate::repo::name_some;

/// The server's tasks for one outside agent.
#[derive(Default)]
pub struct Attendance {
    pub heard: u64,
    /// The link to its process, or the ending of that process.
    link: Option<AbortHandle>,
    is_leaving: bool,
    pub door: Option<AbortHandle>,
}

impl Attendance {
    pub fn new(heard: u64) -> Self {
        Self { heard, link: None, is_leaving: false, door: None }
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.link.iter().chain(&self.door).for_each(AbortHandle::abort);
    }
}

impl Agent {
    /// Whether ending its process would lose anything.
    pub fn is_needed_outside(&self) -> bool {
        let own = &self.ledger.borrow().outside;
        let holds_conversation = own.has_history && !own.can_resume;
        self.outside.link.is_some()
            && (self.outside.is_leaving || own.has_work() || !own.is_connected || holds_conversation)
    }
}

/// The events that start a new session's agent with the options of its profile, and then `model`.
pub fn first_choices(profile: &Profile, model: Option<String>) -> Vec<Event> {
    let choices = profile.config.options.clone().into_iter().chain(model.map(|model| ("model".into(), model)));
    choices.map(|(option, value)| Event::Outside(outside::Event::Chosen { option, value })).collect()
}

impl State {
    pub fn config(&self, agent: SessionId) -> Result<Config> {
        Config::for_project(&self.paths, self.ledger(agent)?.place.home_project())
    }

    /// `None` for any agent that does not speak ACP.
    pub fn profile(&self, agent: SessionId) -> Result<Option<Profile>> {
        let Kind::Acp(name) = &self.ledger(agent)?.kind else { return Ok(None) };
        self.config(agent)?.outside_agent(name)
    }

    /// After a restart.
    pub fn find_again(&mut self, id: SessionId) {
        let Ok((kind, own)) = self.ledger(id).map(|ledger| (ledger.kind.clone(), ledger.outside.clone())) else {
            return;
        };
        let is_running = matches!(kind, Kind::Acp(_)) && self.paths.pipes(id).is_alive();
        let runs_command = || {
            let mut terminals =
                self.agent(id).and_then(|it| self.session(it.root)).into_iter().flat_map(|it| it.open_terminals());
            terminals.any(|row| row.agent == Some(id)) && self.paths.door(id).exists()
        };
        if is_running
            || matches!(kind, Kind::Seated { .. }) && own.state != Seated::Gone
            || kind == Kind::Own && runs_command()
        {
            _ = self.open_door(id);
        }
        if is_running || own.handed.is_some() {
            self.attend(id);
        }
    }

    /// Makes sure that an agent which speaks ACP has a process and a link.
    pub fn attend(&mut self, id: SessionId) {
        let (server, is_stopping) = (self.server(), self.is_stopping);
        let Some(agent) = self.agents.get_mut(&id).filter(|agent| agent.outside.link.is_none() && !is_stopping) else {
            return;
        };
        let host = AgentHost { server, id, ledger: agent.ledger.subscribe() };
        let task = tokio::spawn(async move {
            let has_panicked = AssertUnwindSafe(acp::attend(&host)).catch_unwind().await.is_err();
            let mut state = host.server.state.lock();
            if has_panicked {
                let failure = format!("ws hit a bug; see {}", host.server.paths.log().display());
                _ = state.record(id, [Event::Outside(outside::Event::Returned { stop: None, failure: Some(failure) })]);
                state.dismiss(id);
            } else {
                state.note_departure(id);
            }
        });
        agent.outside.link = Some(task.abort_handle());
    }

    fn note_departure(&mut self, id: SessionId) {
        let Some(agent) = self.agents.get_mut(&id) else { return };
        (agent.outside.link, agent.outside.is_leaving) = (None, false);
        agent.outside.door.take().iter().for_each(AbortHandle::abort);
        let has_prompt = agent.ledger.borrow().outside.handed.is_some();
        self.notify();
        if has_prompt {
            self.attend(id);
        }
    }

    /// Ends an agent's process, if it has one. Its conversation resumes in the next.
    pub fn dismiss(&mut self, id: SessionId) {
        let server = self.server();
        let Some(own) = self.agents.get_mut(&id).map(|agent| &mut agent.outside).filter(|own| !own.is_leaving) else {
            return;
        };
        let Some(link) = own.link.take() else { return };
        link.abort();
        let task = tokio::spawn(async move {
            server.paths.pipes(id).quit().await;
            let mut state = server.state.lock();
            if state.ledger(id).is_ok_and(|ledger| ledger.outside.handed.as_ref().is_some_and(|it| it.is_cancelled)) {
                _ = state.record(id, [Event::Outside(outside::Event::Returned { stop: None, failure: None })]);
            }
            state.note_departure(id);
        });
        (own.link, own.is_leaving) = (Some(task.abort_handle()), true);
    }

    /// Tells whether there were any.
    pub fn dismiss_all(&mut self) -> bool {
        let linked: Vec<_> =
            self.agents.iter().filter(|(_, agent)| agent.outside.link.is_some()).map(|(id, _)| *id).collect();
        linked.iter().for_each(|id| self.dismiss(*id));
        !linked.is_empty()
    }

    /// Checks a choice where the agent has said what it offers. Gives it in words.
    pub fn choose(&mut self, id: SessionId, option: &str, value: &str) -> Result<String> {
        let own = self.ledger(id)?.outside.clone();
        let (option, value) = match own.is_connected.then(|| own.offer.choice(option, value)).transpose()? {
            Some((setting, value)) => (setting.id.clone(), value),
            None => (option.into(), value.into()),
        };
        let words = format!("The {option} is {value}");
        self.record(id, [Event::Outside(outside::Event::Chosen { option, value })]).map(|()| words)
    }

    pub fn forget_outside(&self, id: SessionId) {
        Door::remove(&self.paths.door(id));
        _ = std::fs::remove_dir_all(self.paths.outside(id));
    }
}

impl Server {
    /// An agent obeys a project's files as soon as it starts, so a person has to have read them.
    async fn require_trust(&self, agent: SessionId, profile: &Profile) -> Result<()> {
        let library = self.state.lock().library(agent)?;
        while let Some(recipe) = profile.recipe {
            let files = project_files::untrusted(recipe, &library.place, &library.trust);
            if files.is_empty() {
                break;
            }
            let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
            let mut request = AccessRequest::new(
                Urgency::Blocking,
                "start with this project's settings, which can run programs",
                name_some(&names),
                Vec::new(),
            );
            let shown = |(name, text): &(PathBuf, String)| {
                format!(
                    "@@\n {}:\n{}",
                    name.display(),
                    text.lines().map(|line| format!(" {line}\n")).collect::<String>()
                )
            };
            request.question.diff = Some(Diff { hunks: files.iter().map(shown).collect(), ..Diff::default() });
            ensure!(
                self.ask_person(agent, request).await?.is_approval(),
                "{} was not started, since it would obey {}, which is not trusted; `ws trust` shows it",
                profile.name,
                name_some(&names)
            );
            files.iter().try_for_each(|(name, text)| library.trust.grant(name, text))?;
        }
        Ok(())
    }

    /// Before a confined outside agent's turn, since its own process writes files too.
    pub(super) async fn guard_turn(&self, agent: SessionId) -> Result<()> {
        let (_, ledger) = self.standing(agent)?;
        if matches!(ledger.kind, Kind::Acp(_)) && ledger.settings.reach() == Reach::Contained {
            self.enter(agent, &self.policy(agent).await?, &ledger.place.cwd, true).await?;
        }
        Ok(())
    }

    /// A confined agent's risky command asks first, unless a person has just approved it. `call` is the agent's own id for it.
    pub(super) async fn vet_command(&self, agent: SessionId, command: &str, call: Option<&str>) -> Result<()> {
        let (_, ledger) = self.standing(agent)?;
        if !matches!(ledger.kind, Kind::Acp(_)) || ledger.settings.reach() != Reach::Contained {
            return Ok(());
        }
        let is_approved = |open: &OpenCall| {
            let is_it = Some(open.call.id.as_str()) == call || tools::subject(&open.call).trim() == command.trim();
            is_it && open.answer.is_some_and(Answer::is_approval)
        };
        if ledger.calls().iter().any(is_approved) {
            return Ok(());
        }
        let Some(question) = self.policy(agent).await?.question_about(command) else { return Ok(()) };
        let request = AccessRequest { question, urgency: Urgency::Blocking, grants: Vec::new(), set_aside: Vec::new() };
        match self.ask_person(agent, request).await? {
            Answer::Approved | Answer::AlwaysApproved => Ok(()),
            Answer::Denied => bail!("Denied: the user said no. Do not try to get around it."),
            Answer::NobodyToAsk => bail!("Denied: this needs approval, and a headless run has nobody to ask."),
        }
    }

    pub(super) async fn await_departures(&self, is_meant: impl Fn(&State, SessionId) -> bool) {
        let is_leaving =
            |state: &State| state.agents.iter().any(|(id, agent)| agent.outside.is_leaving && is_meant(state, *id));
        let mut changes = self.changes.clone();
        while is_leaving(&self.state.lock()) && changes.changed().await.is_ok() {}
    }
}

#[async_trait]
impl Stage for AgentHost {
    fn profile(&self) -> Result<Profile> {
        self.server.state.lock().profile(self.id)?.context("this is not an outside agent")
    }

    fn pipes(&self) -> Pipes {
        self.server.paths.pipes(self.id)
    }

    fn mcp_definitions(&self) -> Result<(Vec<Definition>, Vec<String>)> {
        let (mut definitions, problems) = self.server.state.lock().mcp_definitions(self.id)?;
        let (command, door) = (ws_pty::installed_executable()?.display().to_string(), self.server.paths.door(self.id));
        let args = vec![ws_agent::wakeup::SERVER.into(), door.display().to_string()];
        let transport = Transport::Stdio { command, args, env: Default::default() };
        definitions.push(Definition { name: "ws".into(), transport, cwd: "/".into(), inherited: Default::default() });
        Ok((definitions, problems))
    }

    async fn launch(&self) -> Result<()> {
        let (profile, paths) = (self.profile()?, &self.server.paths);
        self.server.require_trust(self.id, &profile).await?;
        let mut policy = self.server.policy(self.id).await?;
        let entrance = self.server.enter(self.id, &policy, &policy.place.cwd, true).await?;
        policy.confinement = entrance.as_ref().map(|entrance| entrance.confinement.clone());
        let mut state = self.server.state.lock();
        let config = state.config(self.id)?;
        let container = match &policy.settings.environment {
            Environment::Container(name) => {
                Some((confinement::container(&config, name)?, format!("ws-{}-{}", fingerprint(&paths.state), self.id)))
            }
            _ => None,
        };
        let (launch, env) = profile.launch(Room {
            policy,
            container,
            env: environment::for_person(paths, state.agent(self.id)?.root)?,
            door: state.open_door(self.id)?,
            home: paths.outside(self.id).join("home"),
            last_line: state.agent(self.id)?.outside.heard,
            mcp_servers: state.mcp_definitions(self.id)?.0,
            entry: entrance.as_ref().and_then(|entrance| entrance.entry.clone()),
        })?;
        self.pipes().start(&launch, &env)
    }

    async fn vet_command(&self, command: &str) -> Result<()> {
        self.server.vet_command(self.id, command, None).await
    }

    fn heard(&self) -> u64 {
        self.server.state.lock().agent(self.id).map_or(0, |agent| agent.outside.heard)
    }

    fn record_heard(&self, events: Vec<Event>, line: u64) -> Result<()> {
        let mut state = self.server.state.lock();
        state.commit(
            events.into_iter().map(|event| Write::Event(self.id, event)).chain([Write::Heard(self.id, line)]).collect(),
        )?;
        state.drive(self.id);
        Ok(())
    }

    fn open_view(&self, call: CallKey, command: &str) -> Result<Feed> {
        let (feed, wires) = Feed::new()?;
        self.server.state.lock().open_relayed(self.id, command.into(), Purpose::Tool(call), wires, true).map(|_| feed)
    }

    fn has_open_terminals(&self) -> bool {
        let state = self.server.state.lock();
        let session = state.agent(self.id).and_then(|agent| state.session(agent.root));
        session.is_ok_and(|session| session.open_terminals().any(|row| row.agent == Some(self.id)))
    }
}
