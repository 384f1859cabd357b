//! The person's own proxies, through which a sandbox's connections have to leave.

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;
use ws_pty::sandbox::{LOOPBACK, Target, Upstream};

use super::hosts::matches;
use crate::safety::{Env, tool_settings};

pub const PROXY_VARIABLES: &[&str] =
    &["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
/// Package managers name a proxy under these keys, which are in lower case here.
const PROXY_KEYS: &[&str] = &["proxy", "https-proxy", "http-proxy", "httpproxy", "httpsproxy"];

/// Reads a proxy's address. Only proxies that speak plain HTTP can be used.
fn upstream_at(text: &str) -> Option<Upstream> {
    let with_scheme = if text.contains("://") { text.into() } else { format!("http://{text}") };
    let url = Url::parse(&with_scheme).ok()?;
    if url.scheme() != "http" {
        return None;
    }
    let mut login = None;
    if !url.username().is_empty() {
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let decoded: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
        login = Some(format!("Basic {}", BASE64_STANDARD.encode(decoded)));
    }
    Some(Upstream { address: Target::new(url.host_str()?, url.port_or_known_default()?), login })
}

fn proxies_in_settings(env: &Env) -> Vec<Upstream> {
    let mut proxies = Vec::new();
    for file in tool_settings::read_all(env) {
        for line in file.text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            let setting = tool_settings::split_setting(line);
            if PROXY_KEYS.contains(&setting.key.to_lowercase().as_str()) {
                proxies.extend(upstream_at(setting.value));
            }
        }
    }
    proxies
}

/// The person's proxies, as their variables and their package managers' settings name them.
pub struct Proxies {
    for_http: Option<Upstream>,
    for_the_rest: Option<Upstream>,
    in_settings: Vec<Upstream>,
    exceptions: Vec<String>,
}

impl Proxies {
    pub fn of(env: &Env) -> Self {
        let exactly = |name: &str| env.get(name).filter(|value| !value.is_empty());
        let variable = |name: &str| exactly(name).or(exactly(&name.to_uppercase()));
        let proxy = |name: &str| variable(name).or(variable("all_proxy")).and_then(|text| upstream_at(text));
        let no_proxy = variable("no_proxy").map_or("", String::as_str);
        let exceptions = no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty());
        Self {
            for_http: proxy("http_proxy"),
            for_the_rest: proxy("https_proxy"),
            in_settings: proxies_in_settings(env),
            exceptions: exceptions.map(str::to_lowercase).collect(),
        }
    }

    /// Letting a command connect to a proxy would let it reach every host.
    pub fn includes(&self, target: &Target) -> bool {
        self.for_http.iter().chain(&self.for_the_rest).chain(&self.in_settings).any(|proxy| proxy.address == *target)
    }

    pub fn way_to(&self, target: &Target) -> Option<Upstream> {
        let is_exception = |entry: &String| {
            let domain = entry.trim_start_matches(['*', '.']);
            entry == "*" || matches(domain, target) || matches(&format!("*.{domain}"), target)
        };
        if target.host == LOOPBACK || self.exceptions.iter().any(is_exception) {
            return None;
        }
        let named = if target.port == 80 {
            self.for_http.as_ref()
        } else {
            self.for_the_rest.as_ref().or(self.for_http.as_ref())
        };
        named.or(self.in_settings.first()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_variable_does_not_hide_the_one_in_capitals() {
        let env = Env::from([("https_proxy".into(), String::new()), ("HTTPS_PROXY".into(), "proxy.test:81".into())]);
        assert!(Proxies::of(&env).includes(&Target::new("proxy.test", 81)));
    }
}
