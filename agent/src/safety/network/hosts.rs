//! Hosts as patterns and URLs name them.

use std::net::IpAddr;

use url::Url;
use ws_pty::sandbox::Target;

const SSH_PORT: u16 = 22;
const GIT_PORT: u16 = 9418;

/// A pattern is a host or `*.DOMAIN`, with or without a port. People also paste whole URLs.
pub fn matches(pattern: &str, target: &Target) -> bool {
    let without_scheme = pattern.trim().rsplit("://").next().unwrap_or_default();
    let authority = without_scheme.split('/').next().unwrap_or_default();
    let mut host = authority;
    let mut port = target.port;
    // The colons of an IPv6 address do not start a port.
    if authority.parse::<IpAddr>().is_err()
        && let Some((named_host, named_port)) = authority.rsplit_once(':')
        && let Ok(named_port) = named_port.parse()
    {
        host = named_host;
        port = named_port;
    }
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
        return Some(Target::new(authority.rsplit('@').next()?, SSH_PORT));
    };
    let url = Url::parse(&format!("{}://{rest}", scheme.rsplit('+').next()?)).ok()?;
    let usual = match url.scheme() {
        "ssh" => Some(SSH_PORT),
        "git" => Some(GIT_PORT),
        _ => None,
    };
    Some(Target::new(url.host_str()?, url.port_or_known_default().or(usual)?))
}

/// Every HTTP URL in a text of any format.
pub fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("http").map(|(at, _)| &text[at..]);
    let urls = starts.filter(|rest| rest.starts_with("http://") || rest.starts_with("https://"));
    urls.filter_map(|rest| {
        rest.split(|character: char| character.is_whitespace() || "\"'`<>(),|\\".contains(character)).next()
    })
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
