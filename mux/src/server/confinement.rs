//! Puts a session's settings, config and environment together into the policy that its agents work under.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ws_agent::SessionId;

use ws_agent::place::Place;
use ws_agent::policy::Policy;
use ws_agent::sandbox::container::Container;
use ws_agent::sandbox::{Confinement, Folders};
use ws_agent::settings::Environment;

use super::{Server, environment};
use crate::config::Config;
use crate::project::Project;
use crate::protocol::NoSandbox;

/// How long a failed probe is believed, so that a repaired sandbox is noticed without a restart.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether the sandbox starts, for one installation of it.
pub struct Probe {
    program: String,
    at: Instant,
    failure: Option<String>,
}

pub fn container<'a>(config: &'a Config, name: &str) -> Result<&'a Container> {
    let known = || config.environments.keys().map(|name| format!(", {name}")).collect::<String>();
    config
        .environments
        .get(name)
        .with_context(|| format!("no environment is called {name:?}; there are sandbox, host{}", known()))
}

/// Runs a command line to its end in the sandbox, with no terminal.
async fn output(argv: Vec<String>, confinement: &Confinement, cwd: &Path) -> Result<Output> {
    let argv = confinement.wrap(argv, cwd)?;
    let mut command = tokio::process::Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .env_clear()
        .envs(&confinement.env)
        .current_dir(Confinement::starting_folder(cwd))
        .stdin(Stdio::null());
    ws_pty::confine::prepare(command.as_std_mut())?;
    Ok(command.kill_on_drop(true).output().await?)
}

impl Server {
    pub(super) async fn policy(&self, agent: SessionId) -> Result<Policy> {
        self.policy_at(agent, agent).await
    }

    /// With the settings of `agent`, in the folder of `other`.
    pub(super) async fn policy_at(&self, agent: SessionId, other: SessionId) -> Result<Policy> {
        self.await_worktree(other).await?;
        let (root, settings, place, level) = {
            let state = self.state.lock();
            let (settings, place) = (state.ledger(agent)?.settings.clone(), state.ledger(other)?.place.clone());
            (state.agent(agent)?.root, settings, place, state.chain_of_command(agent).count())
        };
        let config = Config::for_project(&self.paths, place.home_project())?;
        let confine = || self.confine(root, &place, settings.is_read_only(), &config);
        let confinement = match &settings.environment {
            Environment::Host if !settings.is_read_only() => None,
            Environment::Container(name) => {
                Some(container(&config, name).and(confine().await)?.for_container(place.project.as_deref()))
            }
            // Only the sandbox can make a session on the host read-only.
            Environment::Sandbox | Environment::Host => {
                let confinement = confine().await?;
                self.probe(&confinement).await?;
                Some(confinement)
            }
        };
        Ok(Policy { is_at_depth_limit: level > config.limits.depth, settings, place, rules: config.rules, confinement })
    }

    pub(super) async fn confine(
        &self,
        session: SessionId,
        place: &Place,
        is_read_only: bool,
        config: &Config,
    ) -> Result<Confinement> {
        anyhow::ensure!(place.cwd.is_dir(), "the folder {} does not exist", place.cwd.display());
        let (paths, scratch) = (&self.paths, self.paths.scratch(session));
        let env = environment::for_agent(paths, session, config)?;
        let folders = Folders {
            skills: paths.library(place.clone(), &env).persons_skill_folders(),
            hidden: vec![paths.state.clone(), paths.config.clone(), paths.sockets().into()],
            temp: scratch.join("tmp"),
            caches: Project::new(paths, place.home_project().unwrap_or(&place.cwd)).caches(),
            git_config: scratch,
            private_git: if is_read_only { None } else { self.private_git(session, place).await? },
        };
        Confinement::new(place, is_read_only, env, &config.sandbox, folders, &self.git_settings)
            .await
            .context("cannot prepare the sandbox")
    }

    /// Tries the sandbox once, so that a broken one is explained once and never passed over.
    pub(super) async fn probe(&self, confinement: &Confinement) -> Result<()> {
        let program = confinement.find_program("bwrap").unwrap_or_default();
        let mut probes = self.probes.lock().await;
        probes.retain(|probe| probe.failure.is_none() || probe.at.elapsed() < FAILURE_MEMORY);
        if probes.iter().all(|probe| probe.program != program) {
            let attempt = async {
                let output = output(vec!["true".into()], confinement, Path::new("/")).await?;
                anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
                Ok(())
            };
            let failure = tokio::time::timeout(PROBE_TIMEOUT, attempt).await.context("it hangs").flatten().err();
            probes.push(Probe {
                program: program.clone(),
                at: Instant::now(),
                failure: failure.map(|error| format!("{error:#}")),
            });
        }
        let failure = probes.iter().find(|probe| probe.program == program).and_then(|probe| probe.failure.clone());
        self.state.lock().is_sandbox_broken = failure.is_some();
        match failure {
            Some(cause) => bail!(NoSandbox(cause)),
            None => Ok(()),
        }
    }
}
