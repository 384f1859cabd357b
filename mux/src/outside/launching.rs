//! Starting the process of an agent that speaks ACP.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ws_agent::outside::{LaunchContext, Profile, project_files};
use ws_agent::tools::blocking;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::Diff;
use ws_log::settings::Environment;

use super::OutsideAgents;
use crate::access::joined_diff;
use crate::mcp;
use crate::repo::name_some;
use crate::sandboxes::Entrant;
use ws_client::fingerprint;

/// A whole file, as a diff that changes nothing.
fn unchanged(name: &Path, text: &str) -> Diff {
    let hunks = text.lines().map(|line| format!(" {line}\n")).collect();
    Diff { path: name.display().to_string(), hunks, ..Diff::default() }
}

impl OutsideAgents {
    pub fn profile(&self, agent: SessionId) -> Result<Profile> {
        self.core.outside_profile(agent)?.context("this is not an outside agent")
    }

    pub async fn launch(&self, agent: SessionId) -> Result<()> {
        let profile = self.profile(agent)?;
        self.ensure_holds_conversation(agent)?;
        if !matches!(self.core.settings(agent)?.environment, Environment::Container(_)) {
            self.install_if_missing(agent, &profile).await?;
        }
        self.require_trust(agent, &profile).await?;
        let mut policy = self.sandboxes.policy(agent).await?;
        if policy.settings.is_read_only() {
            ws_sys::System::require_unix("keeping an outside agent read-only")?;
        }
        let entrance = self.sandboxes.enter(agent, &policy, &policy.place.cwd, Entrant::OutsideAgent).await?;
        policy.confinement = entrance.as_ref().map(|entrance| entrance.confinement.clone());
        let paths = &self.core.paths;
        let config = self.core.config(agent)?;
        let mut container = None;
        if let Environment::Container(name) = &policy.settings.environment {
            container = Some((config.container(name)?, format!("ws-{}-{agent}", fingerprint(&paths.state))));
        }
        // A sub-agent that works again in the new process must not take its lines for ones that it has heard.
        let mut last_line = self.core.agent(agent)?.last_heard_line();
        for sub_agent in self.sub_agents_of(agent) {
            last_line = last_line.max(self.core.agent(sub_agent)?.last_heard_line());
        }
        self.end_sub_agents(agent)?;
        let (launch, env) = profile.launch(LaunchContext {
            policy,
            container,
            env: self.core.environments.for_person(self.core.root_of(agent)?)?,
            door: self.doors.open(agent)?,
            home: paths.private_home(agent),
            last_line,
            mcp_servers: mcp::definitions(&self.core, agent)?.servers,
            entry: entrance.as_ref().and_then(|entrance| entrance.entry.clone()),
        })?;
        paths.pipes(agent).start(&launch, &env)
    }

    /// Two processes must not write one conversation.
    pub fn ensure_holds_conversation(&self, agent: SessionId) -> Result<()> {
        let is_held = self.core.seat_holding(agent).is_some();
        ensure!(!is_held, "its conversation has gone on in its own interface; /switch brings it back");
        Ok(())
    }

    /// An agent obeys a project's files as soon as it starts, so a person has to have read them.
    async fn require_trust(&self, agent: SessionId, profile: &Profile) -> Result<()> {
        let Some(recipe) = profile.recipe else { return Ok(()) };
        let library = self.core.library(agent)?;
        loop {
            let searched = library.clone();
            let files =
                blocking(move || Ok(project_files::untrusted(recipe, &searched.place, &searched.trust))).await?;
            if files.is_empty() {
                return Ok(());
            }
            let names = name_some(&files.iter().map(|(name, _)| name).collect::<Vec<_>>());
            let action = "start with this project's settings, which can run programs";
            let mut request = AccessRequest::new(Urgency::Blocking, action, &names, Vec::new());
            let shown: Vec<_> = files.iter().map(|(name, text)| unchanged(name, text)).collect();
            request.question.diff = Some(joined_diff(&shown));
            ensure!(
                self.access.ask(agent, request).await?.is_approval(),
                "{} was not started, since it would obey {names}, which is not trusted; `ws trust` shows it",
                profile.name,
            );
            for (name, text) in &files {
                library.trust.grant(name, text)?;
            }
        }
    }
}
