//! The browsers and language servers that run between an agent's calls. Each ends with its session, or when idle.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use ws_agent::browser::{Browser, BrowserSeat};
use ws_agent::diagnostics::{Checker, LanguageServers};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox::trusted_path;
use ws_agent::safety::slot::Slot;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{Answer, Event, Question, Reach};
use ws_log::settings::Environment;
use ws_pty::sandbox::Network;

use super::Sandboxes;
use crate::core::Commit;

/// A session whose variable has the value `off` gets no diagnostics.
const DIAGNOSTICS_SWITCH: &str = "WS_DIAGNOSTICS";

/// A program serves only calls that would start it in the same confinement.
#[derive(Clone, PartialEq)]
struct Terms {
    session: SessionId,
    folder: PathBuf,
    environment: Environment,
    reach: Reach,
    network: Option<Network>,
}

#[derive(Default)]
pub(super) struct KeptPrograms {
    browsers: HashMap<SessionId, (Terms, Slot<Option<Browser>>)>,
    language_servers: Vec<(Terms, LanguageServers)>,
}

impl KeptPrograms {
    pub fn end(&mut self, is_meant: impl Fn(SessionId) -> bool) {
        self.browsers.retain(|agent, (terms, _)| !is_meant(*agent) && !is_meant(terms.session));
        self.language_servers.retain(|(terms, _)| !is_meant(terms.session));
    }

    /// A sub-agent's browser ends with its turn, since many of them could otherwise pile up.
    pub fn on_commit(&mut self, commit: &Commit) {
        for record in commit.records.iter().filter(|record| matches!(record.event, Event::TurnEnded { .. })) {
            self.browsers.retain(|agent, (terms, _)| *agent != record.session || *agent == terms.session);
        }
    }
}

impl Sandboxes {
    fn terms(&self, agent: SessionId, policy: &Policy) -> Result<Terms> {
        Ok(Terms {
            session: self.core.root_of(agent)?,
            folder: policy.place.project.as_ref().unwrap_or(&policy.place.cwd).clone(),
            environment: policy.settings.environment.clone(),
            reach: policy.reach(),
            network: policy.confinement.as_ref().map(|confinement| confinement.network),
        })
    }

    pub fn browser(&self, agent: SessionId, policy: &Policy) -> Result<BrowserSeat> {
        let terms = self.terms(agent, policy)?;
        let config = self.core.config(agent)?;
        let trusted_path = trusted_path(&policy.place, &self.env_on_host(agent)?, &config.sandbox);
        let temp = self.core.paths.scratch(terms.session);
        let mut kept = self.kept.lock();
        kept.browsers.retain(|other, (earlier, _)| *other != agent || *earlier == terms);
        let (_, slot) = kept.browsers.entry(agent).or_insert_with(|| (terms, Slot::default()));
        let name = format!("ws-browser-{agent}");
        Ok(BrowserSeat { slot: slot.clone(), config: config.browser.clone(), name, trusted_path, temp })
    }

    /// An outside agent's call is none of ours, so its question is a request of the sandbox's, which saves no rule.
    pub async fn ask_about_browser(&self, agent: SessionId, question: Question) -> Result<Answer> {
        let request = AccessRequest::new(Urgency::Blocking, question.action, question.subject, Vec::new());
        self.access.ask(agent, request).await
    }

    /// This is `None` where no language server may run. The agents of one checkout share theirs.
    pub fn checker(&self, agent: SessionId, policy: &Policy) -> Result<Option<Checker>> {
        let config = self.core.config(agent)?;
        let env = self.env_on_host(agent)?;
        let is_on = config.diagnostics.enabled && env.get(DIAGNOSTICS_SWITCH).is_none_or(|value| value != "off");
        // A project's settings can make a language server run its code.
        if !is_on || (policy.confinement.is_none() && !config.diagnostics.on_host) {
            return Ok(None);
        }
        let terms = self.terms(agent, policy)?;
        let all = &mut self.kept.lock().language_servers;
        all.retain(|(other, _)| *other == terms || other.session != terms.session || other.folder != terms.folder);
        let servers = match all.iter().find(|(other, _)| *other == terms) {
            Some((_, servers)) => servers.clone(),
            None => all.push_mut((terms, LanguageServers::default())).1.clone(),
        };
        Ok(Some(Checker { servers, config: config.diagnostics.clone(), env }))
    }
}
