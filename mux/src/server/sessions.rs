//! Making, addressing and removing sessions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_agent::SessionId;
use ws_agent::event::{Event, Kind, Outcome};
use ws_agent::ledger::Ledger;
use ws_agent::library::Role;
use ws_agent::outside::Profile;
use ws_agent::place::Place;
use ws_agent::settings::{Environment, Settings};
use ws_agent::task::{self, Order};
use ws_agent::workflow::Workflow;

use super::outside::first_choices;
use super::state::State;
use super::store::Write;
use super::{Server, confinement, disk, environment};
use crate::config::OWN_LOOP;

use crate::layout::Change;
use crate::models::Models;
use crate::protocol::{Env, KeptWorktree, Options, Origin, Target};

const MAX_NAME_CHARS: usize = 48;

/// One short line of `text`.
pub fn title(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut title = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if !title.is_empty() && title.chars().count() + word.chars().count() >= MAX_NAME_CHARS {
            return title + "…";
        }
        title.extend((!title.is_empty()).then_some(' ').into_iter().chain(word.chars().take(MAX_NAME_CHARS)));
    }
    title
}

/// How a new session would start.
pub struct Outset {
    pub place: Place,
    pub settings: Settings,
    pub outside: Option<Profile>,
    pub role: Option<Role>,
    /// An outside agent's own options.
    pub choices: Vec<Event>,
}

/// What a new session is stored with.
#[derive(Default)]
pub struct Beginning {
    /// Unless the options name it.
    pub name: String,
    pub workflow: Option<Arc<Workflow>>,
    pub order: Option<Order>,
    pub also: Vec<Write>,
}

impl Server {
    /// Makes a session for `work` if `target` asks for one, and takes it back if `work` fails.
    pub(super) async fn in_session<T>(
        &self,
        target: Target,
        name: &str,
        work: impl AsyncFnOnce(SessionId) -> Result<T>,
    ) -> Result<T> {
        let id = match target {
            Target::Existing(name) => {
                let id = self.state.lock().find(&name)?;
                return work(id).await;
            }
            Target::New(origin, options) => {
                self.create(origin, options, Beginning { name: name.into(), ..Beginning::default() }).await?
            }
        };
        let result = async { self.await_worktree(id).await.map(|()| work(id))?.await }.await;
        if result.is_err() {
            _ = self.halt(id).await;
            _ = self.remove(id, false).await;
        }
        result
    }

    pub(super) fn defaults(&self, origin: &Origin, agent: Option<&str>) -> Result<Outset> {
        let place = ws_agent::place::find(&origin.cwd, origin.env.get("HOME").map(Path::new))
            .with_context(|| format!("cannot use the folder {}", origin.cwd.display()))?;
        let models = Models::load(&self.paths, &origin.env, place.home_project())?;
        let (mut model, config) = (models.default_name(), models.config);
        let (name, library) =
            (agent.or(config.agent.as_deref()).unwrap_or(OWN_LOOP), self.paths.library(place.clone(), &origin.env));
        let (outside, is_plain) = (Profile::find(name, &config.agents)?, name.eq_ignore_ascii_case(OWN_LOOP));
        let mut role = if is_plain || outside.is_some() { None } else { library.role(name)? };
        let known = || [Profile::names(&config.agents), library.role_names().into_iter().collect()].concat().join(", ");
        ensure!(
            is_plain || outside.is_some() || role.is_some(),
            "no agent is called {name:?}; there are {OWN_LOOP}, {}",
            known()
        );
        let mut environment = config.environment;
        if let Some(profile) = &outside {
            model = None;
            environment = profile.config.environment.clone().unwrap_or(environment);
        }
        let mut settings = Settings {
            model,
            permissions: config.permissions,
            environment,
            reasoning: config.reasoning,
            ..Settings::default()
        };
        role.iter_mut().for_each(|role| role.take_settings(&mut settings));
        Ok(Outset { place, settings, outside, role, choices: Vec::new() })
    }

    /// The defaults with `options` over them, if such a session could start.
    pub(super) fn plan(&self, origin: &Origin, mut options: Options) -> Result<Outset> {
        let outset = self.defaults(origin, options.agent.as_deref())?;
        let choices =
            outset.outside.as_ref().map(|profile| first_choices(profile, options.model.take())).unwrap_or_default();
        self.check(&options, &origin.env, &outset.place)?;
        let settings = options.over(outset.settings);
        if !matches!(settings.environment, Environment::Container(_)) {
            outset.outside.iter().try_for_each(|profile| profile.check_installed(&origin.env))?;
        }
        Ok(Outset { settings, choices, ..outset })
    }

    pub(super) fn check_model(&self, origin: &Origin, outset: &Outset) -> Result<()> {
        if outset.outside.is_none() {
            let models = Models::load(&self.paths, &origin.env, outset.place.home_project())?;
            models.model(outset.settings.model.clone(), &self.http)?;
        }
        Ok(())
    }

    pub(super) async fn create(&self, origin: Origin, options: Options, beginning: Beginning) -> Result<SessionId> {
        let Outset { mut place, settings, outside, role, choices } = self.plan(&origin, options.clone())?;
        let Beginning { name, workflow, order, also } = beginning;
        let name = options.name.map_or_else(|| title(&name), |name| name.replace(char::is_control, " "));
        let id = self.state.lock().new_session_id();
        let store = async {
            environment::save(&self.paths, id, &origin.env)?;
            if options.worktree {
                place = self.plan_worktree(id, id, &name, &place).await?;
            }
            let kind =
                if workflow.is_some() { Kind::Workflow } else { outside.map_or(Kind::Own, |it| Kind::Acp(it.name)) };
            let events = [Event::Created { name, parent: None, kind, place, settings }]
                .into_iter()
                .chain(options.worktree.then_some(Event::WorktreeAsked))
                .chain(role.map(|role| Event::Cast { role }))
                .chain(choices)
                .chain(workflow.map(|workflow| Event::Scripted { workflow }))
                .chain(order.map(|order| Event::Task(task::Event::Filed(order))));
            let writes = [Write::Session { id, root: id }].into_iter().chain(events.map(|it| Write::Event(id, it)));
            self.state.lock().commit(writes.chain(also).collect())
        };
        store.await.inspect_err(|_| environment::forget(&self.paths, id)).map(|()| id)
    }

    /// Refuses options that name what does not exist.
    fn check(&self, options: &Options, env: &Env, place: &Place) -> Result<()> {
        let models = || Models::load(&self.paths, env, place.home_project());
        if let Some(Environment::Container(name)) = &options.environment {
            confinement::container(&models()?.config, name)?;
        }
        options.model.iter().try_for_each(|model| models()?.model(Some(model.clone()), &self.http).map(drop))
    }

    /// An agent's session and its ledger as it is now.
    pub(super) fn standing(&self, agent: SessionId) -> Result<(SessionId, Ledger)> {
        let state = self.state.lock();
        let ledger = state.ledger(agent)?.clone();
        Ok((state.agent(agent)?.root, ledger))
    }

    /// Deletes a session whose turns and terminals have ended. Gives the worktrees that are kept.
    pub(super) async fn remove(&self, session: SessionId, force: bool) -> Result<Vec<KeptWorktree>> {
        if !force {
            self.ensure_nothing_is_lost(session).await?;
        }
        let kept = self.remove_worktrees(session).await?;
        let forgetting = self.forget_changes(&mut self.state.lock(), session)?;
        forgetting.await;
        self.end_sandboxes(Some(session)).await;
        self.state.lock().remove(session)?;
        Ok(kept)
    }
}

impl State {
    pub fn adopt(&mut self, session: SessionId, env: &Env, options: Options) -> Result<()> {
        ensure!(!options.worktree && options.agent.is_none(), "only a new session can be given a worktree or an agent");
        environment::save(&self.paths, self.agent(session)?.root, env)?;
        self.record(session, options.name.clone().map(|name| Event::Renamed { name }))?;
        self.configure(session, options)
    }

    /// For the next turn, takes the variables of the screen that a person is typing into, if that is in the same project.
    pub fn take_variables(&mut self, agent: SessionId, origin: &Origin) -> Result<()> {
        let session = self.agent(agent)?.root;
        let own = self.ledger(session)?.place.clone();
        let screens = ws_agent::place::find(&origin.cwd, origin.env.get("HOME").map(Path::new))?;
        let is_same_project = match &screens.project {
            Some(project) => [own.home_project(), own.project.as_deref()].contains(&Some(project)),
            None => screens.cwd == own.cwd,
        };
        let is_at_rest = self.ensure_at_rest(session).is_ok();
        if is_same_project && is_at_rest && self.env(session).ok().as_ref() != Some(&origin.env) {
            environment::save(&self.paths, session, &origin.env)?;
        }
        Ok(())
    }

    /// Settings belong to the whole session, or to a whole step of a workflow, so no sub-agent can have more than its parent.
    pub fn configure(&mut self, agent: SessionId, mut options: Options) -> Result<()> {
        let (root, is_outside) = (self.agent(agent)?.root, matches!(self.ledger(agent)?.kind, Kind::Acp(_)));
        options
            .model
            .take_if(|_| is_outside)
            .iter()
            .try_for_each(|model| self.choose(agent, "model", model).map(drop))?;
        let place = self.ledger(root)?.place.clone();
        self.server().check(&options, &environment::load(&self.paths, root)?, &place)?;
        let mut writes = Vec::new();
        for id in self.family(self.chain_of_command(agent).last().unwrap_or(root))? {
            let (kind, before) = self.ledger(id).map(|ledger| (ledger.kind.clone(), ledger.settings.clone()))?;
            let settings = options.over(before.clone());
            // An outside agent's whole process is confined, so it has to start again.
            if matches!(kind, Kind::Acp(_))
                && (settings.reach(), &settings.environment) != (before.reach(), &before.environment)
            {
                self.close_turn(id, Outcome::Interrupted, false)?;
                self.dismiss(id);
            }
            writes.extend((settings != before).then_some(Write::Event(id, Event::Configured { settings })));
        }
        self.commit(writes)
    }

    /// The agent and those that it works for, without a workflow.
    pub fn chain_of_command(&self, agent: SessionId) -> impl Iterator<Item = SessionId> {
        self.lineage(agent).filter(|id| self.ledger(*id).is_ok_and(|ledger| ledger.kind != Kind::Workflow))
    }

    /// The agent, then all that work for it.
    pub fn family(&self, agent: SessionId) -> Result<Vec<SessionId>> {
        let members = &self.session(self.agent(agent)?.root)?.agents;
        Ok(members.iter().copied().filter(|member| self.descends_from(*member, agent)).collect())
    }

    pub fn rival(&self, session: SessionId) -> Result<Option<SessionId>> {
        let own = self.session_view(session)?;
        let is_working =
            |members: &[SessionId]| members.iter().any(|id| self.ledger(*id).is_ok_and(|it| it.turn.is_some()));
        let others = self
            .sessions
            .iter()
            .filter(|(id, it)| **id != session && own.is_writing_in_place() && is_working(&it.agents));
        let mut views = others.filter_map(|(id, _)| self.session_view(*id).ok());
        Ok(views.find(|other| other.project == own.project && other.is_writing_in_place()).map(|other| other.id))
    }

    pub fn visit(&mut self, session: SessionId, ssh_agent: Option<PathBuf>) -> Result<()> {
        if let Some(socket) = ssh_agent {
            let is_stale = |id: SessionId| self.paths.ssh_agent(id).is_symlink() && !self.paths.ssh_agent(id).exists();
            for id in self.sessions.keys().filter(|id| **id == session || is_stale(**id)) {
                environment::link_ssh_agent(&self.paths, *id, &socket);
            }
        }
        let mut desk = self.session(session)?.desk.clone();
        let ended = self.last_ending(session)?;
        if ended > desk.seen {
            desk.seen = ended;
            self.commit(vec![Write::Desk(session, desk)])?;
        }
        Ok(())
    }

    pub fn arranged(&self, session: SessionId, change: Change) -> Result<Write> {
        let mut desk = self.session(session)?.desk.clone();
        desk.layouts.apply(change);
        Ok(Write::Desk(session, desk))
    }

    fn remove(&mut self, session: SessionId) -> Result<()> {
        if let Err(error) = self.forget_prompts(session) {
            super::log::note(format_args!("the messages of {session} are still in the composer's history: {error:#}"));
        }
        let agents = self.family(session)?;
        let mut folders = vec![self.paths.scratch(session)];
        for row in self.store.terminals(session, u32::MAX)? {
            folders.push(self.paths.terminal(row.id).folder().into());
        }
        if let Err(error) = self.commit(vec![Write::Remove(session)]) {
            if !disk::is_full_error(&error) {
                return Err(error);
            }
            // Deleting rows takes room too, so the files go first, and then the log a little at a time.
            for folder in &folders {
                // What stays is reported below.
                _ = ws_pty::remove_tree(folder);
            }
            self.make_room();
            let advice = "its terminals' output is deleted, but its log is not; free a few MiB, and try again";
            self.store.delete_log_in_steps(session).context(advice)?;
            self.commit(vec![Write::Remove(session)])?;
        }
        for agent in agents {
            self.forget_outside(agent);
            folders.push(self.paths.outside(agent));
        }
        _ = std::fs::remove_file(self.paths.seat(Some(session)));
        environment::forget(&self.paths, session);
        self.masks.forget(session);
        let mut removed = Ok(());
        for folder in &folders {
            let left = || format!("{session} is removed, but {} could not be deleted", folder.display());
            removed = removed.and(ws_pty::remove_tree(folder).with_context(left));
        }
        self.give_room_back();
        removed
    }
}
