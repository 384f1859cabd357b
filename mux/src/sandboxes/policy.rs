//! Puts a session's settings, config and environment together into the policy that its agents work under.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::{Confinement, ConfinementInputs, Env, Folders, Isolation};
use ws_log::SessionId;
use ws_log::place::Place;
use ws_log::settings::Environment;
use ws_pty::sandbox::Network;
use ws_sys::System;

use super::Sandboxes;
use crate::checkouts::private_git;
use crate::config::Project;
use crate::refusals::NoSandbox;

/// What holds a confined process, and whether that may write in the project.
#[derive(Clone, Copy)]
pub struct Enclosure {
    holding: Isolation,
    is_read_only: bool,
}

impl Enclosure {
    pub const WRITABLE_SANDBOX: Self = Self { holding: Isolation::Sandbox, is_read_only: false };
}

fn umask_in(env: &Env) -> Option<u32> {
    u32::from_str_radix(env.get(ws_pty::UMASK)?, 8).ok()
}

impl Sandboxes {
    pub async fn policy(self: &Arc<Self>, agent: SessionId) -> Result<Policy> {
        self.policy_at(agent, agent).await
    }

    /// The policy with the settings of `agent`, in the folder of `other`.
    pub async fn policy_at(self: &Arc<Self>, agent: SessionId, other: SessionId) -> Result<Policy> {
        self.core.await_worktree(other).await?;
        let session = self.core.root_of(agent)?;
        let settings = self.core.settings(agent)?;
        let place = self.core.place(other)?;
        let config = self.core.config(other)?;
        let is_read_only = settings.is_read_only();
        let confine = |holding| self.confine(session, &place, Enclosure { holding, is_read_only });
        let confinement = match &settings.environment {
            // With no sandbox to hold them, the policy refuses the commands of a read-only session.
            Environment::Host if !is_read_only || System::is_windows() => None,
            Environment::Container(name) => {
                config.container(name)?;
                Some(confine(Isolation::Container).await?.for_container(place.project.as_deref()))
            }
            // Only the sandbox can make a session on the host read-only.
            Environment::Sandbox | Environment::Host => {
                let mut confinement = confine(Isolation::Sandbox).await?;
                self.prepare(agent, &place, &confinement).await?;
                let has_remote = !confinement.remotes.all.is_empty() && confinement.network != Network::Closed;
                if has_remote && !is_read_only && agent == other {
                    confinement.offer_transfers(&self.doors.open(agent)?)?;
                }
                Some(confinement)
            }
        };
        let umask = match &confinement {
            Some(confinement) => umask_in(&confinement.env),
            None => umask_in(&self.core.environments.load(session).unwrap_or_default()),
        };
        let is_at_depth_limit = self.core.chain_of_command(agent).count() > config.limits.depth;
        let mut rules = config.rules.clone();
        self.core.borrow_rules(other, &mut rules)?;
        Ok(Policy { is_at_depth_limit, settings, place, rules, confinement, umask })
    }

    /// What a process of the session can reach in `place`, with all that a person has granted.
    pub async fn confine(&self, session: SessionId, place: &Place, enclosure: Enclosure) -> Result<Confinement> {
        ensure!(place.cwd.is_dir(), "the folder {} does not exist", place.cwd.display());
        let Enclosure { holding, is_read_only } = enclosure;
        if holding == Isolation::Container {
            System::require_unix("running commands in a container")?;
        }
        ensure!(!System::is_windows(), NoSandbox("Windows has none".into()));
        let paths = &self.core.paths;
        let scratch = paths.scratch(session);
        let config = self.core.with_grants(session, self.core.configs.get(place.home_project())?);
        let env = self.core.environments.for_agent(session, &config)?;
        let folders = Folders {
            skills: paths.library(place.clone(), &env).persons_skill_folders(),
            hidden: vec![paths.state.clone(), paths.config.clone(), paths.sockets().into()],
            temp: scratch.join("tmp"),
            caches: Project::new(paths, place.home_project().unwrap_or(&place.cwd)).caches(),
            generated: scratch.join("generated"),
            private_git: if is_read_only { None } else { private_git(&self.core, session, place).await? },
        };
        let config = config.sandbox.clone();
        let premises = ConfinementInputs { place: place.clone(), holding, is_read_only, env, config, folders };
        self.surveys.confinement(premises).await.context("cannot prepare the sandbox")
    }
}
