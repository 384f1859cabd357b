//! How the page is served, as a person has asked for it and as it is saved.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::{Host, Url};
use ws_api::Env;
use ws_api::device::{DEFAULT_PORT, TlsFiles, TurnOnWeb};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), DEFAULT_PORT);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub listen: SocketAddr,
    /// An origin, as browsers write it.
    pub url: Option<String>,
    pub tls: Option<TlsFiles>,
    /// More origins that pushes may go to.
    pub push_services: Vec<String>,
}

/// It stays while the page is off, since a browser keeps its token for one address.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub is_on: bool,
    pub settings: Settings,
    /// The variables of whoever turned it on, for `ssh` and for proxies.
    pub variables: Env,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `option` is what the error calls it.
fn origin_of(text: &str, option: &str) -> Result<String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.with_context(|| format!("{option} has to be an address such as https://desk.example.com"))?;
    let origin = url.origin().ascii_serialization();
    ensure!(url.as_str() == format!("{origin}/"), "{option} takes a host and a port, and no path or user");
    ensure!(url.scheme() == "https" || is_loopback(&url), "beyond this machine, {option} has to begin with https://");
    Ok(origin)
}

impl Settings {
    pub fn of(wish: TurnOnWeb, earlier: Option<Self>) -> Result<Self> {
        let earlier_address = match earlier {
            Some(earlier) if wish == TurnOnWeb::default() => return Ok(earlier),
            earlier => earlier.map(|earlier| earlier.listen),
        };
        let listen = wish.listen.or(earlier_address).unwrap_or(DEFAULT_ADDRESS);
        if !listen.ip().is_loopback() && wish.tls.is_none() {
            bail!(
                "{listen} is beyond this machine, so it needs TLS: give --cert and --key, \
                 or use --listen {DEFAULT_ADDRESS} behind `tailscale serve` or `ssh -L`"
            );
        }
        let has_name = wish.url.is_some() || !listen.ip().is_unspecified();
        ensure!(has_name, "on {listen} it needs --url, with the name that the certificate is for");
        let push_services = wish.push_services.iter().map(|service| origin_of(service, "--push-service"));
        Ok(Self {
            listen,
            url: wish.url.map(|url| origin_of(&url, "--url")).transpose()?,
            push_services: push_services.collect::<Result<_>>()?,
            tls: wish.tls,
        })
    }

    /// Whether other machines reach the page, directly or through a proxy.
    pub fn is_public(&self) -> bool {
        self.url.is_some() || !self.listen.ip().is_loopback()
    }

    /// Of the listener itself. A proxy in front of it may have another.
    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Where a browser finds the page.
    pub fn origin(&self) -> String {
        let own = format!("{}://{}", self.scheme(), self.listen);
        // This leaves out a port that is the scheme's usual one, as browsers do.
        self.url.clone().unwrap_or_else(|| Url::parse(&own).map_or(own, |url| url.origin().ascii_serialization()))
    }

    /// The listener's own address, unless it has a certificate, which holds only for the public name.
    pub fn local_origin(&self) -> String {
        if self.tls.is_some() { self.origin() } else { format!("http://{}", self.listen) }
    }
}
