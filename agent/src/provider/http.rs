//! HTTP clients, and the reading of a failed response.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Client, NoProxy, Proxy, RequestBuilder, Response};

use super::failure::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ERROR_BYTES: usize = 64 << 10;

/// The proxy settings of a session's environment; the server's own are never used.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    except: String,
}

impl Proxies {
    pub fn from_env(env: &BTreeMap<String, String>) -> Self {
        let get =
            |name: &str| env.get(name).or(env.get(&name.to_uppercase())).filter(|value| !value.is_empty()).cloned();
        let except = format!("localhost,127.0.0.0/8,::1,{}", get("no_proxy").unwrap_or_default());
        Self { http: get("http_proxy"), https: get("https_proxy"), except }
    }
}

/// Clients are shared, so that connections are reused and the system's certificates are read once.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<ClientKey, Client>>);

#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    proxies: Proxies,
    uses_tls: bool,
}

impl Clients {
    pub fn get(&self, base_url: &str, proxies: Proxies) -> Result<Client> {
        let url = reqwest::Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let uses_tls = url.with_context(|| format!("{base_url:?} is not an http or https URL"))?.scheme() == "https";
        let key = ClientKey { proxies, uses_tls };
        if let Some(client) = self.0.lock().get(&key) {
            return Ok(client.clone());
        }
        // A redirect could carry the key to another host.
        let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder = builder.connect_timeout(CONNECT_TIMEOUT).user_agent(concat!("ws/", env!("CARGO_PKG_VERSION")));
        if let Some(proxy) = if uses_tls { &key.proxies.https } else { &key.proxies.http } {
            let proxy = Proxy::all(proxy).context("the proxy in the environment is not a URL")?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&key.proxies.except)));
        } else if !uses_tls {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().context("cannot set up HTTP")?;
        self.0.lock().insert(key, client.clone());
        Ok(client)
    }
}

pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await.map_err(|error| {
        let kind = if error.is_builder() { Failure::Refused } else { Failure::Unreachable };
        kind(anyhow::Error::from(error).root_cause().to_string())
    })?;
    if response.status().is_success() {
        return Ok(response);
    }
    let retry_after = retry_after(response.headers());
    let should_retry = header(response.headers(), "x-should-retry").and_then(|text| text.parse().ok());
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let body = String::from_utf8_lossy(&body).into_owned();
    Err(Failure::Status { status: response.status().as_u16(), body, retry_after, should_retry })
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Servers give the pause in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
    if let Some(pause) = header(headers, "retry-after-ms").and_then(|text| number(text, 0.001)) {
        return Some(pause);
    }
    let text = header(headers, "retry-after")?;
    if let Some(pause) = number(text, 1.0) {
        return Some(pause);
    }
    httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()
}
