//! Loading a workflow for a new session, and giving its steps their agents.

use anyhow::{Context, Result, ensure};
use ws_agent::library::MAX_FILE_BYTES;
use ws_agent::outside;
use ws_agent::workflow::{Assignment, Step, StepConfig, Work, Workflow, parse_without_inputs};
use ws_log::event::Event;
use ws_log::task::{self, Order, Source};
use ws_log::{CallKey, SessionId};

use super::Queue;
use crate::agents::task_event;
use crate::config::OWN_LOOP;
use crate::core::NewAgent;
use crate::sessions::{Sessions, library_at};
use crate::store::Write;
use ws_api::Options;
use ws_api::queue::WorkflowView;
use ws_client::Origin;

fn options_of(config: &StepConfig) -> Options {
    let StepConfig { model, reasoning, mode, permissions, environment, .. } = config.clone();
    Options { model, reasoning, mode, permissions, environment, ..Options::default() }
}

/// `words` are a name or a file, and then `KEY=VALUE` for each input. The agent in `options` becomes that of the steps.
pub(super) fn load(sessions: &Sessions, origin: &Origin, options: &mut Options, words: &str) -> Result<Workflow> {
    let words = shlex::split(words).context("a quote in /workflow's words is not closed")?;
    let (name, words) = words.split_first().context("/workflow needs a name; `ws workflow ls` lists them")?;
    ensure!(options.check.is_none(), "a workflow has its own checks, and takes no --check");
    let mut inputs = Vec::new();
    for word in words {
        let (key, value) = word.split_once('=').with_context(|| format!("{word:?} is not KEY=VALUE"))?;
        inputs.push((key.into(), value.into()));
    }
    let mut workflow = library_at(&sessions.core, origin)?.workflow(name, &inputs)?;
    workflow.agent = options.agent.replace(OWN_LOOP.into());
    workflow.is_environment_chosen = options.environment.is_some();
    let for_steps = Options { agent: workflow.agent.clone(), ..options.clone() };
    for step in workflow.steps.iter().flat_map(Step::flattened) {
        check_step(sessions, origin, &for_steps, step).with_context(|| format!("{name}: step {}", step.id))?;
    }
    Ok(workflow)
}

/// Refuses a step that names what does not exist. `inherited` holds for whatever the step leaves open.
fn check_step(sessions: &Sessions, origin: &Origin, inherited: &Options, step: &Step) -> Result<()> {
    match &step.work {
        Work::Prompt { agent, config, .. } => {
            let mut options = options_of(config);
            options.agent = agent.clone().or(inherited.agent.clone());
            options.environment = options.environment.or(inherited.environment.clone());
            let mut plan = sessions.plan(origin, options)?;
            plan.settings.model = plan.settings.model.or(inherited.model.clone());
            sessions.check_model(origin, &plan)
        }
        Work::Mcp { server, .. } => {
            let (defined, _) = library_at(&sessions.core, origin)?.mcp_servers(&origin.env);
            ensure!(
                defined.iter().any(|it| it.name.eq_ignore_ascii_case(server)),
                "no MCP server is called {server:?}"
            );
            Ok(())
        }
        _ => Ok(()),
    }
}

impl Queue {
    /// The project's workflows, the person's, and those built in.
    pub async fn workflows(&self, origin: Origin) -> Result<Vec<WorkflowView>> {
        let listed =
            self.sessions.on_thread(move |sessions| Ok(library_at(&sessions.core, &origin)?.workflows())).await?;
        Ok(listed.into_iter().map(|(name, (description, inputs))| WorkflowView { name, description, inputs }).collect())
    }

    /// Gives the first mistake that would keep a workflow from starting, whatever its inputs. `file` is for its words.
    pub async fn mistake_in_workflow(&self, origin: Origin, file: String, text: String) -> Result<Option<String>> {
        let check = move |sessions: &Sessions| {
            ensure!(text.len() <= MAX_FILE_BYTES, "{file} is larger than 1 MiB");
            let workflow = parse_without_inputs(&file, &text)?;
            for step in workflow.steps.iter().flat_map(Step::flattened) {
                check_step(sessions, &origin, &Options::default(), step)
                    .with_context(|| format!("step {}", step.id))?;
            }
            Ok(())
        };
        self.sessions.on_thread(move |sessions| Ok(check(sessions).err().map(|error| format!("{error:#}")))).await
    }

    /// Queues a step as a task, and gives its agent. The task and the call's note of that agent are stored together, so a
    /// restart never files a step twice.
    pub async fn assign(&self, workflow: SessionId, call: CallKey, step: &Assignment) -> Result<SessionId> {
        let mut writes = Vec::new();
        let agent = match step.continues {
            Some(agent) => {
                self.sessions.configure(agent, options_of(&step.config))?;
                agent
            }
            None => {
                let new = self.new_step_agent(workflow, step).await?;
                let agent = new.id;
                writes = new.into_writes(self.core.root_of(workflow)?);
                agent
            }
        };
        for (option, value) in step.config.options.clone() {
            writes.push(Write::Event(agent, Event::Outside(outside::Event::Chosen { option, value })));
        }
        let order = Order {
            text: step.prompt.as_str().into(),
            source: Source::Workflow,
            command: step.command.clone(),
            is_narrowed: false,
        };
        writes.push(task_event(agent, task::Event::Filed(order)));
        writes.push(Write::Event(workflow, Event::AgentStarted { call, agent }));
        self.core.commit(writes)?;
        Ok(agent)
    }

    async fn new_step_agent(&self, workflow: SessionId, step: &Assignment) -> Result<NewAgent> {
        let id = self.core.new_session_id();
        let origin = Origin { cwd: self.core.place(workflow)?.origin().cwd, env: (*self.core.env(workflow)?).clone() };
        let name = step.agent.clone();
        let in_order = self.planning_step.lock().await;
        let usual = self.sessions.on_thread(move |sessions| sessions.defaults(&origin, name.as_deref())).await?;
        drop(in_order);

        let place = self.core.place(step.folder_of.unwrap_or(workflow))?;
        let mut agent = NewAgent::new(id, step.step.clone(), place, self.core.settings(workflow)?);
        let mut options = options_of(&step.config);
        agent.parent = Some(workflow);
        agent.role = usual.role;
        if let Some(role) = &mut agent.role {
            role.take_settings(&mut agent.settings);
        }
        if let Some(profile) = &usual.profile {
            agent.use_profile(profile, options.model.take());
            if !self.core.read(workflow, |ledger| ledger.run.workflow.is_environment_chosen)? {
                agent.settings.environment = usual.settings.environment;
            }
        }
        agent.settings = options.over(agent.settings);
        if step.config.worktree {
            self.changes
                .plan_worktree(self.core.root_of(workflow)?, &mut agent, &step.step, Default::default())
                .await?;
        }
        Ok(agent)
    }
}
