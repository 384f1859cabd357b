//! Who is answered. A request has to name this site and come from no other, and most need a token.
//!
//! The peer's address counts for nothing: a proxy connects from the loopback, and so can any program of the machine.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use url::Url;

use super::routes::{Refusal, Site};
use super::settings::{Settings, is_loopback};

pub const NO_TOKEN: &str =
    "the token is missing, wrong or revoked; `ws web` pairs a browser, and `ws web token` makes one";

/// A header that is there twice, or is not text, counts as one that matches nothing.
fn only_value(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?;
    Some(first.to_str().ok().filter(|_| values.next().is_none()).unwrap_or_default())
}

fn parse_host(scheme: &str, host: &str) -> Option<Url> {
    let is_plain = host.chars().all(|character| character.is_ascii_alphanumeric() || ".-_:[]".contains(character));
    Url::parse(&format!("{scheme}://{host}")).ok().filter(|_| is_plain)
}

/// Whoever owns any other name can point it at this machine, and their page would then be of the same origin as ours.
/// Nobody owns the loopback's names, and `ssh -L` may give them any port.
fn check_origin(settings: &Settings, host: &str, origin: Option<&str>) -> Result<(), &'static str> {
    let public = settings.origin();
    let public_scheme = if public.starts_with("https:") { "https" } else { "http" };
    let origin_of = |url: Url| url.origin().ascii_serialization();
    let local = parse_host(settings.scheme(), host).filter(is_loopback).map(origin_of);
    if local.is_none() && parse_host(public_scheme, host).map(origin_of).as_ref() != Some(&public) {
        return Err("this is not an address of the page; `ws web --url` names the one that a proxy gives it");
    }
    // Programs send no `Origin`. A proxy may have changed `Host`, but it leaves this.
    if origin.is_some_and(|origin| origin != public && Some(origin) != local.as_deref()) {
        return Err("a page of another origin may not call ws");
    }
    Ok(())
}

pub async fn require_own_origin(
    State(site): State<Arc<Site>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = only_value(request.headers(), header::HOST).unwrap_or_default();
    let origin = only_value(request.headers(), header::ORIGIN);
    check_origin(&site.settings, host, origin).map_err(|why| Refusal::new(StatusCode::FORBIDDEN, why))?;
    Ok(next.run(request).await)
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = only_value(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// It comes before the body is read.
pub async fn require_token(
    State(site): State<Arc<Site>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let device = bearer_token(request.headers()).and_then(|token| site.web.gate.devices.recognise(token));
    request.extensions_mut().insert(device.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, NO_TOKEN))?);
    Ok(next.run(request).await)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn behind_a_proxy() -> Settings {
        let url = Some("https://desk.example.com".into());
        Settings { listen: "127.0.0.1:7727".parse().unwrap(), url, tls: None, push_services: Vec::new() }
    }

    #[test]
    fn only_the_pages_own_names_and_origins_pass() {
        let passes = |host, origin| check_origin(&behind_a_proxy(), host, origin).is_ok();
        for host in ["127.0.0.1:7727", "localhost:9000", "[::1]:7727", "DESK.example.com", "desk.example.com:443"] {
            assert!(passes(host, None) && passes(host, Some("https://desk.example.com")), "{host}");
        }
        assert!(passes("localhost:9000", Some("http://localhost:9000")));
        for host in ["", "desk.example.com:8443", "localhost.example.com", "a.localhost", "a@localhost", "localhost/a"]
        {
            assert!(!passes(host, None), "{host}");
        }
        for origin in ["", "null", "http://127.0.0.1:3000", "http://localhost:7727", "http://desk.example.com"] {
            assert!(!passes("127.0.0.1:7727", Some(origin)), "{origin}");
        }
        assert!(!passes("other.example.com:7727", Some("http://other.example.com:7727")));
    }
}
