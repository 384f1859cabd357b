//! Which connections out of a sandbox go through, and which of the host's ports a sandbox may take.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};
use url::Url;
use ws_agent::SessionId;
use ws_agent::access::{AccessRequest, Grant, Urgency, settings_for};
use ws_agent::event;
use ws_agent::safety::network::{Proxies, registries, target_of, urls_in};
use ws_agent::safety::sandbox;
use ws_agent::settings::Environment;
use ws_pty::sandbox::{Answer, LOOPBACK, Network, Target};

use crate::server::state::State;
use crate::server::{Server, environment};

/// Where Ollama and LM Studio listen, and where Codex and OpenCode wait for a browser's sign-in.
const WELL_KNOWN_PORTS: &[u16] = &[11434, 1234, 1455];

fn grant_for(target: &Target) -> Grant {
    if target.host == LOOPBACK { Grant::Port(target.port) } else { Grant::Host(target.host.clone()) }
}

/// On the loopback each port is another service.
fn is_same_service(one: &Target, other: &Target) -> bool {
    one.host == other.host && (one.host != LOOPBACK || one.port == other.port)
}

impl State {
    /// Whoever connects to one of these expects another program there, and may send it a key.
    pub(super) fn is_port_set_aside(&self, port: u16) -> bool {
        let wanted = Target::new(LOOPBACK, port);
        let names_it = |text: &str| urls_in(text).any(|url| target_of(url).as_ref() == Some(&wanted));
        let is_used_by = |agent: &SessionId| {
            let env = self.env(*agent).unwrap_or_default();
            let servers = self.mcp_definitions(*agent).unwrap_or_default().0;
            let is_a_service = |name: &str| ["_BASE_URL", "_ENDPOINT", "_HOST"].iter().any(|end| name.ends_with(end));
            let is_a_models = |name: &str| {
                ["ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER", "DEEPSEEK", "OLLAMA"].iter().any(|it| name.contains(it))
            };
            let config = self.config_with_grants(*agent).unwrap_or_default();
            let profiles = ws_agent::outside::Profile::names(&config.agents)
                .into_iter()
                .filter_map(|name| config.outside_agent(&name).ok()?);
            config.sandbox.ports.contains(&port)
                || config
                    .providers
                    .values()
                    .any(|it| names_it(&it.base_url) || it.issuer.as_deref().is_some_and(names_it))
                || config.notify.webhook.as_deref().is_some_and(names_it)
                || env.iter().any(|(name, value)| is_a_service(name) && is_a_models(name) && names_it(value))
                || Proxies::of(&env).includes(&wanted)
                || registries::configured(&env).iter().any(|url| names_it(url))
                || profiles.into_iter().any(|profile| profile.configured_addresses(&env, &servers).contains(&wanted))
        };
        // Sessions that are at rest read the same files as these.
        let at_work = self.sandboxes.0.values().map(|sandbox| sandbox.key.session);
        let in_turn = self.agents.values().filter(|agent| agent.turn.is_some()).map(|agent| agent.root);
        let latest = self.sessions.keys().rev().take(20).copied();
        let sessions: std::collections::BTreeSet<_> = at_work.chain(in_turn).chain(latest).collect();
        WELL_KNOWN_PORTS.contains(&port) || sessions.iter().any(is_used_by)
    }
}

impl Server {
    /// Whether the project's remotes, the person's tools or their config name it.
    async fn is_listed(&self, agent: SessionId, target: &Target) -> Result<bool> {
        let (session, ledger) = self.standing(agent)?;
        let config = self.state.lock().config_with_grants(agent)?;
        if config.sandbox.allows(target) {
            return Ok(true);
        }
        let remotes = self.policy(agent).await?.confinement.map(|it| it.remotes.all).unwrap_or_default();
        let mut urls: Vec<_> = remotes.into_iter().map(|remote| remote.url).collect();
        if ledger.place.project.is_some() {
            let asking = self.state.lock().with_guard(agent, |guard| Ok(guard.submodule_urls()))?;
            // A clone must not name the person's own services for itself.
            let is_far = |url: &String| {
                target_of(url).is_some_and(|it| it.host != LOOPBACK && it.host.parse::<IpAddr>().is_err())
            };
            urls.extend(asking.await?.into_iter().filter(is_far));
        }
        if urls.iter().filter_map(|url| target_of(url)).any(|known| is_same_service(&known, target)) {
            return Ok(true);
        }
        let env = environment::for_agent(&self.paths, session, &config)?;
        let path = sandbox::trusted_path(&ledger.place, &env, &config.sandbox);
        Ok(self.registries.include(target, &env, &path, &self.paths.scratch(session)).await)
    }

    /// Gives the person's answer where it took one, and otherwise an approval.
    async fn allow(&self, agent: SessionId, target: &Target) -> Result<event::Answer> {
        if self.is_listed(agent, target).await? {
            return Ok(event::Answer::Approved);
        }
        let request = match target.host.as_str() {
            LOOPBACK => AccessRequest::new(
                Urgency::Blocking,
                "reach a service on your machine",
                target.to_string(),
                vec![grant_for(target)],
            ),
            host => AccessRequest::new(Urgency::Blocking, "reach a host", host, vec![grant_for(target)]),
        };
        self.ask_person(agent, request).await
    }

    pub(super) async fn judge_connection(
        &self,
        agent: SessionId,
        target: &Target,
        is_agents_own: bool,
    ) -> Result<Answer> {
        let env = self.state.lock().env(agent)?;
        let proxies = Proxies::of(&env);
        if proxies.includes(target) {
            return Ok(Answer::ServeAsProxy);
        }
        let yes = proxies.way_to(target).map_or(Answer::Yes, Answer::Via);
        if is_agents_own {
            let profile = self.state.lock().profile(agent)?.context("it is no outside agent")?;
            let (servers, _) = self.state.lock().mcp_definitions(agent)?;
            if profile.may_reach(target, &env, &servers) {
                return Ok(yes);
            }
            if profile.can_do_without(target) {
                return Ok(if self.is_listed(agent, target).await? { yes } else { Answer::No });
            }
        }
        if self.allow(agent, target).await?.is_approval() {
            return Ok(yes);
        }
        self.state.lock().note_refusal(
            agent,
            format!("ws's sandbox kept it from reaching {target}, which the user has not allowed"),
        );
        Ok(Answer::No)
    }

    /// For `fetch`, which runs in the server and has to reach no more than a command would.
    pub(in crate::server) async fn reach(&self, agent: SessionId, mut url: Url) -> Result<Url> {
        let policy = self.policy(agent).await?;
        let is_listed = policy.confinement.as_ref().is_some_and(|it| it.network == Network::Listed);
        if !is_listed || matches!(policy.settings.environment, Environment::Container(_)) {
            return Ok(url);
        }
        let target = target_of(url.as_str()).context("it has no host")?;
        let own_server =
            self.state.lock().published_port(agent, &policy, target.port).filter(|_| target.host == LOOPBACK);
        if let Some(port) = own_server {
            _ = url.set_port(Some(port));
            return Ok(url);
        }
        // A person who has approved the call has seen the address.
        let is_approved = |open: &ws_agent::ledger::OpenCall| {
            let subject = open.question.as_ref().and_then(|(_, question)| target_of(&question.subject));
            open.call.name == "fetch"
                && open.answer.is_some_and(event::Answer::is_approval)
                && subject.as_ref() == Some(&target)
        };
        if !self.state.lock().ledger(agent)?.calls().iter().any(is_approved) {
            self.require(agent, &target).await?;
        }
        // Whoever owns a name can point it at the person's own machine.
        let addresses = tokio::net::lookup_host((target.host.as_str(), target.port)).await.into_iter().flatten();
        let near = addresses.map(|address| Target::new(&address.ip().to_string(), target.port));
        if let Some(near) = near
            .into_iter()
            .find(|real| *real != target && (real.host == LOOPBACK || real.host.starts_with("169.254.")))
        {
            self.require(agent, &near).await?;
        }
        Ok(url)
    }

    async fn require(&self, agent: SessionId, target: &Target) -> Result<()> {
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
