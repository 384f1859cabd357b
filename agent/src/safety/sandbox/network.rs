//! Which hosts a sandbox may reach, and by which way.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;
use ws_pty::sandbox::{LOOPBACK, Network, Target, Upstream};

use super::{Env, SandboxConfig, tool_settings};

pub const PROXY_VARIABLES: &[&str] =
    &["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

impl SandboxConfig {
    pub fn network(&self) -> Network {
        match self.network {
            Some(true) => Network::Open,
            Some(false) => Network::Closed,
            None => Network::Listed,
        }
    }

    pub fn allows(&self, target: &Target) -> bool {
        target.host == LOOPBACK && self.ports.contains(&target.port) || self.hosts.iter().any(|it| matches(it, target))
    }
}

/// A pattern is a host or `*.DOMAIN`, with or without a port. People also paste whole URLs.
pub fn matches(pattern: &str, target: &Target) -> bool {
    let bare = pattern.trim().rsplit("://").next().unwrap_or_default().split('/').next().unwrap_or_default();
    let with_port = bare.rsplit_once(':').filter(|_| bare.parse::<IpAddr>().is_err());
    let (host, port) =
        with_port.and_then(|(host, port)| Some((host, port.parse().ok()?))).unwrap_or((bare, target.port));
    let wanted = Target::new(host, port);
    match wanted.host.strip_prefix('*') {
        Some(ending) => ending.starts_with('.') && target.host.ends_with(ending) && port == target.port,
        None => wanted == *target,
    }
}

/// Where a URL leads. Git's `host:path` and Cargo's `sparse+https://` count too.
pub fn target_of(url: &str) -> Option<Target> {
    let Some((scheme, rest)) = url.split_once("://") else {
        let (authority, _) = url.split_once(':').filter(|(authority, _)| !authority.contains('/'))?;
        return Some(Target::new(authority.rsplit('@').next()?, 22));
    };
    let url = Url::parse(&format!("{}://{rest}", scheme.rsplit('+').next()?)).ok()?;
    let usual = match url.scheme() {
        "ssh" => Some(22),
        "git" => Some(9418),
        _ => None,
    };
    Some(Target::new(url.host_str()?, url.port_or_known_default().or(usual)?))
}

/// Every HTTP URL in a text of any format.
pub fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("http").map(|(at, _)| &text[at..]);
    let urls = starts.filter(|rest| rest.starts_with("http://") || rest.starts_with("https://"));
    urls.filter_map(|rest| rest.split(|it: char| it.is_whitespace() || "\"'`<>(),|\\".contains(it)).next())
}

/// Only proxies that speak plain HTTP.
fn upstream_at(text: &str) -> Option<Upstream> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok()?;
    let decoded = |part: &str| percent_encoding::percent_decode_str(part).collect::<Vec<_>>();
    let pair = [decoded(url.username()), decoded(url.password().unwrap_or_default())].join(&b':');
    Some(Upstream {
        address: Target::new(url.host_str().filter(|_| url.scheme() == "http")?, url.port_or_known_default()?),
        login: (!url.username().is_empty()).then(|| format!("Basic {}", BASE64_STANDARD.encode(pair))),
    })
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
        let variable = |name: &str| env.get(name).or(env.get(&name.to_uppercase())).filter(|value| !value.is_empty());
        let proxy = |name: &str| variable(name).or(variable("all_proxy")).and_then(|text| upstream_at(text));
        let mut in_settings = Vec::new();
        for (_, _, text) in tool_settings::read_all(env) {
            let settings = text
                .lines()
                .filter(|line| !line.trim_start().starts_with(['#', ';']))
                .map(tool_settings::split_setting);
            let is_proxy = |key: &str| {
                ["proxy", "https-proxy", "http-proxy", "httpproxy", "httpsproxy"].contains(&&*key.to_lowercase())
            };
            in_settings.extend(settings.filter(|(key, _)| is_proxy(key)).filter_map(|(_, value)| upstream_at(value)));
        }
        let exceptions = variable("no_proxy").map_or("", String::as_str).split([',', ' ']).filter(|it| !it.is_empty());
        Self {
            for_http: proxy("http_proxy"),
            for_the_rest: proxy("https_proxy"),
            in_settings,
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
    fn a_pattern_covers_its_host_and_no_lookalike() {
        let target = Target::new("api.example.com", 443);
        for pattern in [
            "api.example.com",
            " API.Example.com. ",
            "*.example.com",
            "api.example.com:443",
            "https://api.example.com/v1",
        ] {
            assert!(matches(pattern, &target), "{pattern}");
        }
        for pattern in
            ["example.com", "*example.com", "*.api.example.com", "api.example.com:80", "*", "pi.example.com", ""]
        {
            assert!(!matches(pattern, &target), "{pattern}");
        }
        assert!(
            matches("2001:db8::1", &Target::new("2001:db8::1", 80)) && matches("127.0.0.1:80", &Target::new("::1", 80))
        );
    }

    #[test]
    fn each_way_of_writing_a_remote_leads_to_its_host() {
        let urls = ["git@a.test:b/c", "ssh://git@a.test:2222/b", "sparse+https://me:pw@a.test/", "git://a.test/b"];
        let ports = urls.map(|url| target_of(url).filter(|target| target.host == "a.test").unwrap().port);
        assert_eq!(ports, [22, 2222, 443, 9418]);
        assert_eq!((target_of("../a:b"), target_of("file:///a")), (None, None));
    }
}
