//! Which connections out of a sandbox go through.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use url::Url;
use ws_agent::safety::network::{Proxies, target_of};
use ws_agent::safety::policy::Policy;
use ws_agent::safety::sandbox;
use ws_log::SessionId;
use ws_log::access::{AccessRequest, Grant, Urgency, settings_for};
use ws_log::event;
use ws_log::ledger::OpenCall;
use ws_log::settings::Environment;
use ws_pty::sandbox::{Answer, LOOPBACK, Network, Target, is_near};

use super::{Entrant, Sandboxes};
use crate::mcp;

fn grant_for(target: &Target) -> Grant {
    if target.host == LOOPBACK { Grant::Port(target.port) } else { Grant::Host(target.host.clone()) }
}

/// On the loopback each port is another service.
fn is_same_service(one: &Target, other: &Target) -> bool {
    one.host == other.host && (one.host != LOOPBACK || one.port == other.port)
}

fn is_named_host(url: &str) -> bool {
    target_of(url).is_some_and(|target| target.host != LOOPBACK && target.host.parse::<IpAddr>().is_err())
}

/// A person who has approved a call has seen its address.
fn is_approved_fetch_of(open: &OpenCall, target: &Target) -> bool {
    open.answer.is_some_and(event::Answer::is_approval)
        && open.call.name == "fetch"
        && open.question.as_ref().is_some_and(|(_, question)| target_of(&question.subject).as_ref() == Some(target))
}

/// Whoever owns a name can point it at the person's own machine. Gives the address if this one does.
async fn nearby_address_of(target: &Target) -> Option<Target> {
    let addresses = tokio::net::lookup_host((target.host.as_str(), target.port)).await.ok()?;
    let near = addresses.map(|address| address.ip()).filter(|address| is_near(*address));
    near.map(|address| Target::new(&address.to_string(), target.port)).find(|real| real != target)
}

impl Sandboxes {
    /// For `fetch`, which runs in the server and has to reach no more than a command would. Gives the URL that leads
    /// there from the host.
    pub async fn reach(self: &Arc<Self>, agent: SessionId, mut url: Url) -> Result<Url> {
        let policy = self.policy(agent).await?;
        let is_listed = policy.confinement.as_ref().is_some_and(|it| it.network == Network::Listed);
        if !is_listed || matches!(policy.settings.environment, Environment::Container(_)) {
            return Ok(url);
        }
        let target = target_of(url.as_str()).filter(Target::is_plain).context("it names no host")?;
        if target.host == LOOPBACK
            && let Some(port) = self.published_port(agent, &policy, target.port)
        {
            url.set_port(Some(port)).ok().context("it can have no port")?;
            return Ok(url);
        }
        if self.is_the_page(&target)
            || !self.core.read(agent, |ledger| ledger.calls().iter().any(|open| is_approved_fetch_of(open, &target)))?
        {
            self.require(agent, &target).await?;
        }
        if let Some(nearby) = nearby_address_of(&target).await {
            self.require(agent, &nearby).await?;
        }
        Ok(url)
    }

    pub(super) async fn judge_connection(
        self: &Arc<Self>,
        agent: SessionId,
        target: &Target,
        entrant: Entrant,
    ) -> Result<Answer> {
        if self.is_the_page(target) {
            self.note_refusal(agent, format!("{target} is ws's own page, which no sandbox may reach"));
            return Ok(Answer::No);
        }
        let env = self.core.env(agent)?;
        let proxies = Proxies::of(&env);
        if proxies.includes(target) {
            return Ok(Answer::ServeAsProxy);
        }
        let yes = proxies.way_to(target).map_or(Answer::Yes, Answer::Via);
        if entrant == Entrant::OutsideAgent {
            let profile = self.core.outside_profile(agent)?.context("it is no outside agent")?;
            if profile.may_reach(target, &env, &mcp::definitions(&self.core, agent)?.servers) {
                return Ok(yes);
            }
            if profile.can_do_without(target) {
                return Ok(if self.is_listed(agent, target).await? { yes } else { Answer::No });
            }
        }
        if self.allow(agent, target).await?.is_approval() {
            return Ok(yes);
        }
        self.note_refusal(
            agent,
            format!("ws's sandbox kept it from reaching {target}, which the user has not allowed"),
        );
        Ok(Answer::No)
    }

    /// Nobody is asked about it, and no setting allows it.
    fn is_the_page(&self, target: &Target) -> bool {
        target.host == LOOPBACK && *self.core.page_port.lock() == Some(target.port)
    }

    /// Whether the project's remotes, the person's tools or their config name it.
    async fn is_listed(self: &Arc<Self>, agent: SessionId, target: &Target) -> Result<bool> {
        let config = self.core.config_with_grants(agent)?;
        if config.sandbox.allows(target) {
            return Ok(true);
        }
        let session = self.core.root_of(agent)?;
        let Policy { place, confinement, .. } = self.policy(agent).await?;
        let remotes = confinement.map(|confinement| confinement.remotes.all).unwrap_or_default();
        let mut urls: Vec<_> = remotes.into_iter().map(|remote| remote.url).collect();
        if place.project.is_some() {
            let of_submodules = self.checkouts.with_guard(agent, |guard| Ok(guard.submodule_urls()))?.await?;
            // A clone must not name the person's own services for itself.
            urls.extend(of_submodules.into_iter().filter(|url| is_named_host(url)));
        }
        if urls.iter().filter_map(|url| target_of(url)).any(|known| is_same_service(&known, target)) {
            return Ok(true);
        }
        let env = self.core.environments.for_agent(session, &config)?;
        let path = sandbox::trusted_path(&place, &env, &config.sandbox);
        Ok(self.registries.include(target, &env, &path, &self.core.paths.scratch(session)).await)
    }

    /// Gives the person's answer where it took one, and otherwise an approval.
    async fn allow(self: &Arc<Self>, agent: SessionId, target: &Target) -> Result<event::Answer> {
        if self.is_listed(agent, target).await? {
            return Ok(event::Answer::Approved);
        }
        let grants = vec![grant_for(target)];
        let request = if target.host == LOOPBACK {
            AccessRequest::new(Urgency::Blocking, "reach a service on your machine", target.to_string(), grants)
        } else {
            AccessRequest::new(Urgency::Blocking, "reach a host", &target.host, grants)
        };
        self.access.ask(agent, request).await
    }

    async fn require(self: &Arc<Self>, agent: SessionId, target: &Target) -> Result<()> {
        ensure!(!self.is_the_page(target), "{target} is ws's own page, which no sandbox may reach");
        match self.allow(agent, target).await? {
            answer if answer.is_approval() => Ok(()),
            event::Answer::NobodyToAsk => {
                let setting = settings_for(&[grant_for(target)]).unwrap_or_default();
                bail!("{target} is out of the sandbox's reach, and there is nobody to ask; {setting} would allow it")
            }
            _ => bail!(
                "{target} is out of the sandbox's reach, and the user has not allowed it. Do not try to get around it"
            ),
        }
    }
}
