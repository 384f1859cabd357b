//! Puts a session's settings, config and environment together into the policy that its agents work under.

use anyhow::{Context, Result};
use ws_agent::SessionId;
use ws_agent::place::Place;
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::container::Container;
use ws_agent::safety::sandbox::{Confinement, Env, Folders, Holding, Premises};
use ws_agent::settings::Environment;
use ws_pty::sandbox::Network;

use super::{Server, environment};
use crate::config::Config;
use crate::project::Project;

pub fn container<'a>(config: &'a Config, name: &str) -> Result<&'a Container> {
    let known = || config.environments.keys().map(|name| format!(", {name}")).collect::<String>();
    config
        .environments
        .get(name)
        .with_context(|| format!("no environment is called {name:?}; there are sandbox, host{}", known()))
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
        let is_read_only = settings.is_read_only();
        let confine = |holding| self.confine(root, &place, (holding, is_read_only), &config);
        let confinement = match &settings.environment {
            Environment::Host if !is_read_only => None,
            Environment::Container(name) => {
                container(&config, name)?;
                Some(confine(Holding::Container).await?.for_container(place.project.as_deref()))
            }
            // Only the sandbox can make a session on the host read-only.
            Environment::Sandbox | Environment::Host => {
                let mut confinement = confine(Holding::Sandbox).await?;
                self.check_sandbox(agent, &place, &confinement).await?;
                let has_remote = !confinement.remotes.all.is_empty() && confinement.network != Network::Closed;
                if has_remote && !is_read_only && agent == other {
                    let door = self.state.lock().open_door(agent)?;
                    confinement.offer_transfers(&door)?;
                }
                Some(confinement)
            }
        };
        let umask_in = |env: &Env| u32::from_str_radix(env.get(ws_pty::UMASK)?, 8).ok();
        let umask = match &confinement {
            Some(confinement) => umask_in(&confinement.env),
            None => umask_in(&environment::load(&self.paths, root).unwrap_or_default()),
        };
        Ok(Policy {
            is_at_depth_limit: level > config.limits.depth,
            settings,
            place,
            rules: config.rules,
            confinement,
            umask,
        })
    }

    /// With all that a person has granted the session.
    pub(super) async fn confine(
        &self,
        session: SessionId,
        place: &Place,
        (holding, is_read_only): (Holding, bool),
        config: &Config,
    ) -> Result<Confinement> {
        anyhow::ensure!(place.cwd.is_dir(), "the folder {} does not exist", place.cwd.display());
        let (paths, scratch) = (&self.paths, self.paths.scratch(session));
        let mut config = config.clone();
        self.state.lock().grants(session).iter().for_each(|grant| config.sandbox.allow(grant));
        let env = environment::for_agent(paths, session, &config)?;
        let folders = Folders {
            skills: paths.library(place.clone(), &env).persons_skill_folders(),
            hidden: vec![paths.state.clone(), paths.config.clone(), paths.sockets().into()],
            temp: scratch.join("tmp"),
            caches: Project::new(paths, place.home_project().unwrap_or(&place.cwd)).caches(),
            generated: scratch.join("generated"),
            private_git: if is_read_only { None } else { self.private_git(session, place).await? },
        };
        let premises = Premises { place: place.clone(), holding, is_read_only, env, config: config.sandbox, folders };
        self.surveys.confinement(premises).await.context("cannot prepare the sandbox")
    }
}
