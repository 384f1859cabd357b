//! HTTP for MCP servers and their sign-ins: a request stays on its origin, and a failure is put in plain words.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::LOCATION;
use reqwest::{Client, Request, Response, StatusCode};
use serde_json::Value;
use ws_log::clip;

use crate::provider::{Clients, Proxies};
use crate::safety::sandbox::Env;

const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_CHARS: usize = 300;
pub const MAX_BODY_BYTES: usize = 16 << 20;

/// The way to the network that one session's variables give.
#[derive(Clone)]
pub struct Web {
    clients: Arc<Clients>,
    env: Arc<Env>,
}

impl Web {
    pub fn new(clients: Arc<Clients>, env: &Env) -> Self {
        Self { clients, env: Arc::new(env.clone()) }
    }

    /// The client follows no redirect by itself.
    pub fn client(&self, url: &str) -> Result<Client> {
        self.clients.get(url, Proxies::from_env(&self.env))
    }

    /// Sends a request, and gives a redirect as it comes.
    pub async fn send_once(&self, request: Request) -> Result<Response> {
        // The rest of an address can hold a key.
        let origin = request.url().origin().ascii_serialization();
        let sent = self.client(&origin)?.execute(request).await;
        sent.map_err(|error| {
            let cause = anyhow::Error::from(error.without_url());
            anyhow!("it cannot be reached at {origin}: {}", cause.root_cause())
        })
    }

    /// Sends a request, and sends it again as it is wherever its own origin redirects it.
    pub async fn send(&self, mut request: Request) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(request.try_clone().context("a request cannot be repeated")?).await?;
            // A 303 says that the request was carried out.
            if !matches!(response.status().as_u16(), 301 | 302 | 307 | 308) {
                return Ok(response);
            }
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            let next = location.and_then(|location| request.url().join(location).ok());
            let next = next.context("it redirects, and does not say where to")?;
            ensure!(
                next.origin() == request.url().origin(),
                "it redirects to {}, which is another site; if you trust that, put its address into the definition",
                next.origin().ascii_serialization()
            );
            *request.url_mut() = next;
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }
}

pub async fn body_of(mut response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.ok().context("its answer broke off")? {
        body.extend(chunk);
        ensure!(body.len() <= MAX_BODY_BYTES, "its answer is larger than {} MiB", MAX_BODY_BYTES >> 20);
    }
    Ok(body)
}

/// A status, with what its body says unless that is a web page.
pub fn status_in_words(status: StatusCode, body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    let fields = [&json["error"]["message"], &json["error_description"], &json["message"], &json["error"]];
    let words = fields.into_iter().find_map(Value::as_str).unwrap_or(&text).trim();
    if words.is_empty() || words.starts_with('<') || Some(words) == status.canonical_reason() {
        return status.to_string();
    }
    format!("{status}: {}", clip(words, MAX_ERROR_CHARS))
}
