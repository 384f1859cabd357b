//! The ports of the host that lead into sandboxes, and those that a sandbox may not take.

use anyhow::Result;
use ws_agent::outside::Profile;
use ws_agent::safety::network::registries;
use ws_agent::safety::network::{Proxies, target_of, urls_in};
use ws_agent::safety::policy::Policy;
use ws_log::SessionId;
use ws_pty::sandbox::{LOOPBACK, Target};
use ws_pty::shortage::on_thread;

use super::Sandboxes;
use crate::core::Core;
use crate::mcp;
use ws_api::device::DEFAULT_PORT;
use ws_api::session::PortView;

/// Where Ollama and LM Studio listen, and where Codex and OpenCode wait for a browser's sign-in.
const WELL_KNOWN_PORTS: &[u16] = &[11434, 1234, 1455];
/// Sessions that are older than these and at rest read the same files as these.
const LATEST_SESSIONS: usize = 20;

fn names_a_models_address(variable: &str) -> bool {
    let makers = ["ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER", "DEEPSEEK", "OLLAMA"];
    ["_BASE_URL", "_ENDPOINT", "_HOST"].iter().any(|end| variable.ends_with(end))
        && makers.iter().any(|maker| variable.contains(maker))
}

/// Whether anything in a session's config or environment names a port of the loopback. This reads several files.
fn expects_a_service(core: &Core, session: SessionId, port: u16) -> bool {
    let wanted = Target::new(LOOPBACK, port);
    let names_it = |text: &str| urls_in(text).any(|url| target_of(url).as_ref() == Some(&wanted));
    let env = core.env(session).unwrap_or_default();
    let servers = mcp::definitions(core, session).map(|found| found.servers).unwrap_or_default();
    let config = core.config_with_grants(session).unwrap_or_default();
    let mut profiles =
        Profile::names(&config.agents).into_iter().filter_map(|name| config.outside_agent(&name).ok()?);
    config.sandbox.ports.contains(&port)
        || servers.iter().any(|server| server.callback_port() == Some(port))
        || config.providers.values().any(|it| names_it(&it.base_url) || it.issuer.as_deref().is_some_and(names_it))
        || config.notify.webhook.as_deref().is_some_and(names_it)
        || env.iter().any(|(name, value)| names_a_models_address(name) && names_it(value))
        || Proxies::of(&env).includes(&wanted)
        || registries::configured(&env).iter().any(|url| names_it(url))
        || profiles.any(|profile| profile.configured_addresses(&env, &servers).contains(&wanted))
}

impl Sandboxes {
    pub fn ports(&self, session: SessionId) -> Vec<PortView> {
        let mut ports = Vec::new();
        for sandbox in self.running.lock().values().filter(|sandbox| sandbox.key.session == session) {
            let Some(status) = &*sandbox.status.borrow() else { continue };
            for published in &status.ports {
                ports.push(PortView { port: published.inside, url: format!("http://localhost:{}", published.on_host) });
            }
        }
        ports
    }

    /// The port of the host that leads to one in the sandbox of `agent`.
    pub(super) fn published_port(&self, agent: SessionId, policy: &Policy, port: u16) -> Option<u16> {
        let id = self.sandbox_of(agent, &policy.place, policy.confinement.as_ref()?).ok()?;
        let running = self.running.lock();
        let status = running.get(&id.name)?.status.borrow();
        status.as_ref()?.ports.iter().find(|published| published.inside == port).map(|published| published.on_host)
    }

    /// Whoever connects to such a port expects another program there, and may send it a key.
    pub(super) async fn is_port_reserved(&self, port: u16) -> Result<bool> {
        // A page served from the same origin as ours could read a browser's token.
        let is_for_page = port == DEFAULT_PORT || *self.core.page_port.lock() == Some(port);
        if is_for_page || WELL_KNOWN_PORTS.contains(&port) {
            return Ok(true);
        }
        let mut sessions = self.core.active_sessions();
        sessions.extend(self.running.lock().values().map(|sandbox| sandbox.key.session));
        sessions.extend(self.core.latest_sessions(LATEST_SESSIONS));
        let core = self.core.clone();
        on_thread(move || sessions.into_iter().any(|session| expects_a_service(&core, session, port))).await
    }
}
