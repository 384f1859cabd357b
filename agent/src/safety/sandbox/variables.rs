//! The variables that a sandboxed command gets.

use std::path::Path;

use tracing::warn;
use ws_pty::sandbox::{Mechanisms, Network};
use ws_sys::System;
use ws_sys::paths::Canonical;

use super::home::{REDIRECTED_CACHES, RedirectedCache};
use super::{Access, Confinement, Env, SandboxConfig, tool_settings};
use crate::safety::network::PROXY_VARIABLES;
use crate::safety::secrets::{variables, without_url_logins};

/// The names of the variables that a sandbox withholds and a project could miss.
pub fn withheld_from<'a>(env: &'a Env, config: &'a SandboxConfig) -> impl Iterator<Item = &'a String> {
    let is_withheld = |(name, value): &(&String, &String)| {
        variables::is_withheld(name, value) && !config.env.contains(name) && !PROXY_VARIABLES.contains(&name.as_str())
    };
    env.iter().filter(is_withheld).map(|(name, _)| name).filter(|name| !name.starts_with("WS_"))
}

impl Confinement {
    pub(super) fn withhold_variables(&mut self, config: &SandboxConfig) {
        self.withheld = withheld_from(&self.env, config).cloned().collect();
        for (name, value) in std::mem::take(&mut self.env) {
            // A proxy's address, with any login in it, has to stay where the holder will not take its place.
            let is_proxy = PROXY_VARIABLES.contains(&name.as_str());
            if config.env.contains(&name) || !variables::is_withheld(&name, &value) {
                self.env.insert(name, value);
            } else if is_proxy {
                self.env.insert(name, without_url_logins(&value).into());
            } else if let Some(bare) = tool_settings::registry_without_login(&name, &value) {
                self.env.insert(name, bare);
            }
        }
        // `ws`'s own link to the person's agent is out of sight, and the socket itself may have been granted.
        if let Some(socket) = self.env.get_mut("SSH_AUTH_SOCK")
            && let Ok(real) = Path::new(socket).canonical()
        {
            *socket = real.display().to_string();
        }
        let temp = if System::is_macos() { self.temp.display().to_string() } else { "/tmp".into() };
        self.env.insert("TMPDIR".into(), temp);
    }

    pub(super) fn redirect_caches(&mut self) {
        // Each folder is granted alone. The layers beside them are the sandbox's own, and a holder follows paths in there.
        for RedirectedCache { variable, folder } in REDIRECTED_CACHES {
            let path = self.caches.join(folder);
            let is_inside_another = folder.contains('/');
            if !is_inside_another {
                match std::fs::create_dir_all(&path) {
                    Ok(()) => self.grant(&path, Access::Write),
                    Err(error) => {
                        warn!(%error, path = %path.display(), "a folder for a tool's downloads cannot be made")
                    }
                }
            }
            self.env.insert(variable.to_string(), path.display().to_string());
        }
    }

    /// Points programs at the holder's proxy, where they would look for the person's, or nothing else gets out.
    pub fn use_holder(&mut self, mechanisms: &Mechanisms) {
        let Some(port) = mechanisms.proxy_port else { return };
        if self.network != Network::Listed {
            return;
        }
        self.loopback_ports.push(port);
        let has_proxy = PROXY_VARIABLES.iter().any(|name| self.env.get(*name).is_some_and(|value| !value.is_empty()));
        if mechanisms.sees_calls && !has_proxy {
            return;
        }
        self.env.retain(|name, _| !name.eq_ignore_ascii_case("all_proxy"));
        let proxy = format!("http://127.0.0.1:{port}");
        // On macOS a command's own servers are on the host's loopback, so those too are reached through the proxy.
        let direct = if System::is_macos() { "" } else { "localhost,127.0.0.1,::1" };
        for (name, value) in [("http_proxy", &*proxy), ("https_proxy", &proxy), ("no_proxy", direct)] {
            self.env.insert(name.into(), value.into());
            self.env.insert(name.to_uppercase(), value.into());
        }
        if !mechanisms.sees_calls {
            self.env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        }
    }
}
