//! A server that has an address: what each request to it carries, and what its refusals mean.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode, Url};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp_sse_stream::SseStream;

use super::logins::Logins;
use super::web::{MAX_BODY_BYTES, Web, body_of, status_in_words};
use crate::safety::sandbox::Env;

pub const EVENT_STREAM: &str = "text/event-stream";

/// Why a request to a server came to nothing.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("it needs you to sign in")]
    SignIn,
    #[error("it answered {}", status_in_words(*status, body))]
    Status { status: StatusCode, body: Vec<u8> },
    #[error("{0:#}")]
    Other(anyhow::Error),
}

impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

pub struct Remote {
    pub url: Url,
    pub web: Web,
    client: Client,
    headers: HeaderMap,
    logins: Arc<Logins>,
    /// The `WWW-Authenticate` of the last refusal that a sign-in would mend. It may be empty.
    challenge: Mutex<Option<String>>,
}

impl Remote {
    pub fn new(url: &str, headers: &Env, web: Web, logins: Arc<Logins>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("its url has to start with http:// or https://")?;
        let mut checked = HeaderMap::new();
        for (name, value) in headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, value) = header.with_context(|| format!("its header {name:?} is not valid"))?;
            checked.insert(name, value);
        }
        let client = web.client(url.as_str())?;
        Ok(Self { url, web, client, headers: checked, logins, challenge: Mutex::default() })
    }

    pub fn challenge(&self) -> Option<String> {
        self.challenge.lock().clone()
    }

    /// Whether its definition says who the person is, which leaves no room for a sign-in's token.
    pub fn has_own_authorization(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION) || !self.url.username().is_empty()
    }

    /// The tokens of its sign-in, which is nothing without one.
    pub fn secrets(&self) -> Vec<String> {
        self.logins.get(&self.url).ok().flatten().map(|login| login.secrets()).unwrap_or_default()
    }

    /// `url` has to be on the server's origin.
    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).headers(self.headers.clone())
    }

    /// Gives only a response that succeeded. A token that is refused is renewed once.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, HttpError> {
        let request = request.build().ok().context("a request to it cannot be made")?;
        let mut token = None;
        if !self.has_own_authorization() {
            token = self.logins.token(&self.url, &self.web).await?;
        }
        let mut response = self.send_with(&request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(refused) = token
            && let Some(renewed) = self.logins.token_in_place_of(&self.url, &self.web, refused).await?
        {
            response = self.send_with(&request, Some(&renewed)).await?;
        }
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if let Some(challenge) = self.challenge_in(&response) {
            *self.challenge.lock() = Some(challenge);
            return Err(HttpError::SignIn);
        }
        Err(HttpError::Status { status, body: body_of(response).await.unwrap_or_default() })
    }

    async fn send_with(&self, request: &Request, token: Option<&str>) -> Result<Response> {
        let mut request = request.try_clone().context("a request cannot be repeated")?;
        if let Some(token) = token {
            let value = HeaderValue::try_from(format!("Bearer {token}")).ok().context("its token is not valid")?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        self.web.send(request).await
    }

    fn challenge_in(&self, response: &Response) -> Option<String> {
        let header = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let asks_for_sign_in = match response.status() {
            // With no challenge, it is more likely that a key among the definition's headers is wrong.
            StatusCode::UNAUTHORIZED => header.is_some() || self.headers.is_empty(),
            StatusCode::FORBIDDEN => header.is_some_and(|header| header.contains("insufficient_scope")),
            _ => false,
        };
        (asks_for_sign_in && !self.has_own_authorization()).then(|| header.unwrap_or_default().into())
    }
}

pub fn is_event_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| media_type.to_lowercase().starts_with(EVENT_STREAM))
}

/// The events of a response. One that is too large is an error.
pub fn events_of(response: Response) -> BoxedSseResponse {
    let since_event = Arc::new(AtomicUsize::new(0));
    let counter = since_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| anyhow!("its answer broke off"))?;
        if counter.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_BODY_BYTES {
            return Err(HttpError::Other(anyhow!("its answer is larger than {} MiB", MAX_BODY_BYTES >> 20)));
        }
        Ok(chunk)
    });
    SseStream::from_bytes_stream(bytes).inspect(move |_| since_event.store(0, Ordering::Relaxed)).boxed()
}
