//! Loading a workflow for a new session, and giving its steps their agents.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ws_agent::event::{Event, Kind};
use ws_agent::library::Library;
use ws_agent::task::{self, Order, Source};
use ws_agent::workflow::{Assignment, Step, StepConfig, Work, Workflow};
use ws_agent::{CallKey, SessionId, outside};

use super::Server;
use super::outside::first_choices;
use super::sessions::Outset;
use super::store::Write;
use super::tasks::about;
use crate::config::OWN_LOOP;
use crate::protocol::{Options, Origin};

fn options_of(config: &StepConfig) -> Options {
    let StepConfig { model, reasoning, mode, permissions, environment, .. } = config.clone();
    Options { model, reasoning, mode, permissions, environment, ..Options::default() }
}

impl Server {
    pub(super) fn library_at(&self, origin: &Origin) -> Result<Library> {
        let place = ws_agent::place::find(&origin.cwd, origin.env.get("HOME").map(Path::new));
        Ok(self
            .paths
            .library(place.with_context(|| format!("cannot use the folder {}", origin.cwd.display()))?, &origin.env))
    }

    /// `words` are a name or a file, and then `KEY=VALUE` for each input.
    pub(super) fn load_workflow(&self, origin: &Origin, options: &mut Options, words: &str) -> Result<Workflow> {
        let words = shlex::split(words).context("a quote in /workflow's words is not closed")?;
        let (name, inputs) = words.split_first().context("/workflow needs a name; `ws workflow ls` lists them")?;
        let pair = |word: &String| {
            let (key, value) = word.split_once('=').with_context(|| format!("{word:?} is not KEY=VALUE"))?;
            Ok((key.into(), value.into()))
        };
        ensure!(options.check.is_none(), "a workflow has its own checks, and takes no --check");
        let library = self.library_at(origin)?;
        let mut workflow = library.workflow(name, &inputs.iter().map(pair).collect::<Result<Vec<_>>>()?)?;
        workflow.agent = options.agent.replace(OWN_LOOP.into());
        workflow.is_environment_chosen = options.environment.is_some();
        for step in workflow.steps.iter().flat_map(Step::flattened) {
            let check = || match &step.work {
                Work::Prompt { agent, config, .. } => {
                    let own = Options { agent: agent.clone().or(workflow.agent.clone()), ..options_of(config) };
                    let own = Options { environment: own.environment.clone().or(options.environment.clone()), ..own };
                    let mut outset = self.plan(origin, own)?;
                    outset.settings.model = outset.settings.model.or(options.model.clone());
                    self.check_model(origin, &outset)
                }
                Work::Mcp { server, .. } => {
                    let is_defined =
                        library.mcp_servers(&origin.env).0.iter().any(|it| it.name.eq_ignore_ascii_case(server));
                    ensure!(is_defined, "no MCP server is called {server:?}");
                    Ok(())
                }
                _ => Ok(()),
            };
            check().with_context(|| format!("{name}: step {}", step.id))?;
        }
        Ok(workflow)
    }

    /// The task and the call's note of its agent are stored together, so a restart never files a step twice.
    pub(super) async fn assign(&self, flow: SessionId, call: CallKey, step: &Assignment) -> Result<SessionId> {
        let (id, mut writes) = match step.continues {
            Some(id) => self.state.lock().configure(id, options_of(&step.config)).map(|()| (id, Vec::new()))?,
            None => self.new_step_agent(flow, step).await?,
        };
        let choices =
            step.config.options.clone().into_iter().map(|(option, value)| outside::Event::Chosen { option, value });
        writes.extend(choices.map(|choice| Write::Event(id, Event::Outside(choice))));
        let order =
            Order { text: step.prompt.as_str().into(), source: Source::Workflow, command: step.command.clone() };
        writes.extend([
            about(id, task::Event::Filed(order)),
            Write::Event(flow, Event::AgentStarted { call, agent: id }),
        ]);
        self.state.lock().commit(writes).map(|()| id)
    }

    async fn new_step_agent(&self, flow: SessionId, step: &Assignment) -> Result<(SessionId, Vec<Write>)> {
        let ((root, parent), mut options) = (self.standing(flow)?, options_of(&step.config));
        let origin = Origin { cwd: parent.place.origin().cwd, env: self.state.lock().env(flow)? };
        let Outset { settings: usual, outside, mut role, .. } = self.defaults(&origin, step.agent.as_deref())?;
        let mut settings = parent.settings;
        role.iter_mut().for_each(|role| role.take_settings(&mut settings));
        if outside.is_some() && !parent.run.workflow.is_environment_chosen {
            settings.environment = usual.environment;
        }
        let choices = outside.as_ref().map(|profile| first_choices(profile, options.model.take())).unwrap_or_default();
        let (settings, id) = (options.over(settings), self.state.lock().new_session_id());
        let mut place = self.standing(step.folder_of.unwrap_or(flow))?.1.place;
        if step.config.worktree {
            place = self.plan_worktree(root, id, &step.step, &place).await?;
        }
        let kind = outside.map_or(Kind::Own, |profile| Kind::Acp(profile.name));
        let created = Event::Created { name: step.step.clone(), parent: Some(flow), kind, place, settings };
        let events = [created]
            .into_iter()
            .chain(step.config.worktree.then_some(Event::WorktreeAsked))
            .chain(role.map(|role| Event::Cast { role }))
            .chain(choices);
        Ok((id, [Write::Session { id, root }].into_iter().chain(events.map(|event| Write::Event(id, event))).collect()))
    }
}
