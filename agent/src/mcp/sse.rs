//! MCP's older HTTP transport: one stream of events has all the answers, and its first event says where to post.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use futures_util::StreamExt;
use reqwest::header::ACCEPT;
use reqwest::{Method, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;

use super::remote::{EVENT_STREAM, HttpError, Remote, events_of, is_event_stream};

pub struct Sse {
    remote: Arc<Remote>,
    endpoint: Url,
    events: BoxedSseResponse,
}

impl Sse {
    pub async fn open(remote: Arc<Remote>) -> Result<Self, HttpError> {
        let response = remote.send(remote.request(Method::GET, &remote.url).header(ACCEPT, EVENT_STREAM)).await?;
        if !is_event_stream(&response) {
            return Err(anyhow!("it answered with no stream of events; check its url").into());
        }
        let base = response.url().clone();
        let mut events = events_of(response);
        let named = loop {
            let event = events.next().await.and_then(Result::ok).context("it did not say where it takes messages")?;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        let mut endpoint = base.join(named.trim()).ok().context("its address for messages is not valid")?;
        if endpoint.origin() != remote.url.origin() {
            let origin = endpoint.origin().ascii_serialization();
            return Err(anyhow!("it asks for messages at {origin}, which is another site").into());
        }
        // A login in the definition's address is for the whole origin. Only an address with no host refuses one.
        if endpoint.set_username(remote.url.username()).and(endpoint.set_password(remote.url.password())).is_err() {
            return Err(anyhow!("its address for messages is not valid").into());
        }
        Ok(Self { remote, endpoint, events })
    }
}

impl Transport<RoleClient> for Sse {
    type Error = HttpError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let remote = self.remote.clone();
        let request = remote.request(Method::POST, &self.endpoint).json(&message);
        async move { remote.send(request).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if event.event.as_deref().is_none_or(|kind| kind == "message")
                && let Ok(message) = serde_json::from_str(event.data.as_deref().unwrap_or_default())
            {
                return Some(message);
            }
        }
    }

    /// The stream closes when this is dropped.
    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
