//! Models behind HTTP. Each wire format is one module and one entry in `wire_format`.

mod anthropic;
mod chat;
pub mod chatgpt;
mod failure;
mod gemini;
mod http;
mod listing;
mod ollama;
mod pauses;
mod price;
mod progress;
mod quota;
mod responses;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};
pub use reqwest::Client;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;
use tracing::debug;
use ws_log::context::Context;
use ws_log::event::{Block, Call, Reply, Stop};
pub use ws_log::model::{Api, ModelFacts, Thinking};
use ws_log::settings::{Effort, Toolkit};

use self::failure::Failure;
pub(crate) use self::failure::Rejection;
pub use self::http::{Clients, Proxies};
pub use self::pauses::{Pauses, tells_of_rate_limit};
pub use self::price::Price;
pub use self::progress::Progress;

const STALL_NOTICE: Duration = Duration::from_secs(30);
const MAX_RATE_LIMITED: Duration = Duration::from_secs(24 * 3600);
/// More than any model writes in one reply; a server that sends more is broken.
const MAX_STREAM_BYTES: usize = 128 << 20;

/// Makes the decoder for one stream of an API.
pub(crate) fn decoder(api: Api) -> Box<dyn Decoder> {
    (wire_format(api).decoder)()
}

fn wire_format(api: Api) -> &'static WireFormat {
    match api {
        Api::Anthropic => &anthropic::FORMAT,
        Api::Chat => &chat::FORMAT,
        Api::Responses => &responses::FORMAT,
        Api::Gemini => &gemini::FORMAT,
        Api::Ollama => &ollama::FORMAT,
    }
}

struct WireFormat {
    /// Builds a request for a path below the base URL, with the key on it.
    request: fn(&Endpoint, Method, &str) -> RequestBuilder,
    models_path: &'static str,
    completion: fn(&Model, &ModelFacts, &Context) -> RequestBuilder,
    decoder: fn() -> Box<dyn Decoder>,
}

type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

/// Builds a reply from the events of one stream.
pub(crate) trait Decoder: Send {
    /// Returns true when the stream has said its last word.
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure>;

    /// Returns `None` when the stream ended before the reply did.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

/// Where a provider is, and the key that goes there.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: String,
    pub api: Api,
    pub base_url: String,
    pub key: Option<String>,
    pub client: reqwest::Client,
    /// Whether the key is from "Continue with ChatGPT".
    pub is_subscription: bool,
}

#[derive(Clone)]
pub struct Model {
    pub endpoint: Endpoint,
    pub id: String,
    /// The context window, where the config states it.
    pub context: Option<u64>,
    /// The silence after which a request is given up and tried again.
    pub stall_timeout: Duration,
    pub price: Option<Price>,
    pub toolkit: Toolkit,
    pub reasoning: Effort,
    pub is_fast: bool,
    /// This is the same for all requests of one conversation.
    pub cache_key: String,
    pub pauses: Pauses,
}

impl Endpoint {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        (wire_format(self.api).request)(self, method, path)
    }

    /// Builds a request for the APIs that take the key as a bearer token.
    fn with_bearer(&self, method: Method, base: &str, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}/{path}", base.trim_end_matches('/')));
        match &self.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Some servers quote the key in their errors, and these words are stored and shown.
    fn explain(&self, failure: &Failure) -> anyhow::Error {
        let mut message = failure.describe(&self.provider, &self.base_url);
        if let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) {
            message = message.replace(key, "[key]");
        }
        match failure.rejection() {
            Some(rejection) => anyhow::Error::new(rejection).context(message),
            None => anyhow::Error::msg(message),
        }
    }
}

impl Model {
    pub fn name(&self) -> String {
        format!("{}/{}", self.endpoint.provider, self.id)
    }

    pub(crate) async fn complete(&self, context: &Context, facts: &ModelFacts, show: OnProgress<'_>) -> Result<Reply> {
        let request = (wire_format(self.endpoint.api).completion)(self, facts, context);
        let provider = &self.endpoint.provider;
        let began = tokio::time::Instant::now();
        let mut attempt = 0;
        let mut limits = 0;
        loop {
            while let Some(until) = self.pauses.end_of(provider) {
                show(Progress::Limited(format!("paused by {provider}'s rate limit")));
                tokio::time::sleep_until(until).await;
            }
            show(Progress::Started);
            let failure = match self.stream(&request, show).await {
                Ok(reply) => return Ok(self.tidy(reply)),
                Err(failure) => failure,
            };
            if let Some(limit) = failure.rate_limit()
                && began.elapsed() < MAX_RATE_LIMITED
            {
                debug!(provider, "a request met a rate limit");
                limits += 1;
                self.pauses.begin(provider, limit.retry_after, limits);
                show(Progress::Started);
                continue;
            }
            attempt += 1;
            let error = self.endpoint.explain(&failure);
            let Some(delay) = failure.retry_delay(attempt) else { return Err(error) };
            debug!(provider, attempt, ?delay, "a request failed and will be sent again");
            show(Progress::Started);
            show(Progress::Delayed(format!("retrying: {error}")));
            tokio::time::sleep(delay).await;
        }
    }

    async fn stream(&self, request: &RequestBuilder, show: OnProgress<'_>) -> Result<Reply, Failure> {
        let request = request
            .try_clone()
            .ok_or(Failure::Refused("the key or the address has a character that HTTP forbids".into()))?;
        let response = self.unless_stalled(http::send(request), show).await??;
        show(Progress::Accepted);
        if self.endpoint.is_subscription
            && let quotas = quota::in_headers(response.headers())
            && !quotas.is_empty()
        {
            show(Progress::Quotas(quotas));
        }
        let mut received = 0;
        let chunks = response.bytes_stream().take_while(|chunk| {
            received += chunk.as_ref().map_or(0, |bytes| bytes.len());
            std::future::ready(received <= MAX_STREAM_BYTES)
        });
        let mut events = match self.endpoint.api {
            Api::Ollama => {
                let reader = StreamReader::new(chunks.map_err(std::io::Error::other));
                FramedRead::new(reader, LinesCodec::new()).map(Result::ok).boxed()
            }
            _ => sse_stream::SseByteStream::new(chunks).map(|event| Some(event.ok()?.data.unwrap_or_default())).boxed(),
        };
        let mut decoder = decoder(self.endpoint.api);
        while let Some(Some(data)) = self.unless_stalled(events.next(), show).await? {
            if decoder.feed(&data, show)? {
                break;
            }
        }
        decoder.finish().ok_or(Failure::Cut)
    }

    /// Waits for `work`, saying so when it takes long and giving up when it takes too long.
    async fn unless_stalled<T>(&self, work: impl Future<Output = T>, show: OnProgress<'_>) -> Result<T, Failure> {
        let mut work = std::pin::pin!(work);
        let notice = STALL_NOTICE.min(self.stall_timeout / 2);
        if let Ok(done) = tokio::time::timeout(notice, &mut work).await {
            return Ok(done);
        }
        show(Progress::Delayed(format!("no data for {} s", notice.as_secs())));
        tokio::time::timeout(self.stall_timeout - notice, work).await.map_err(|_| Failure::Stalled(self.stall_timeout))
    }

    /// Fills in what no decoder knows, and drops what could not be sent back.
    fn tidy(&self, mut reply: Reply) -> Reply {
        reply.model = self.name();
        // The faster tiers cost more, by amounts that the table does not have.
        if !self.is_fast
            && let Some(price) = &self.price
        {
            reply.cost = reply.usage.map(|usage| price.of(usage));
        }
        reply.blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
        if reply.stop == Stop::OutputLimit
            && let Some(Block::Call(last)) = reply.blocks.last_mut()
        {
            last.cut = true;
            last.arguments.clear();
            reply.native = None;
        }
        for block in &mut reply.blocks {
            if let Block::Call(Call { id, .. }) = block
                && id.is_empty()
            {
                *id = format!("call_{:016x}", fastrand::u64(..));
            }
        }
        reply
    }

    /// The reply as this model's API sent it, if it did.
    fn native<'a>(&self, reply: &'a Reply) -> Option<&'a [Value]> {
        let native = reply.native.as_ref()?;
        if native.api == self.endpoint.api && self.is_same_provider(reply) { Some(&native.items) } else { None }
    }

    /// The effort as OpenAI's APIs and their imitators name it.
    fn effort_name(&self) -> Option<String> {
        match self.reasoning {
            Effort::Auto => None,
            Effort::Off => Some("none".into()),
            effort => Some(effort.into()),
        }
    }

    /// Whether the opaque parts of `reply` may be sent to this model.
    fn is_same_provider(&self, reply: &Reply) -> bool {
        reply.model.split_once('/').is_some_and(|(provider, _)| provider == self.endpoint.provider)
    }
}

/// A call's arguments as an object. Some servers refuse a whole conversation over one broken call in it.
fn sendable_arguments(call: &Call) -> Value {
    Value::Object(serde_json::from_str(&call.arguments).unwrap_or_default())
}

/// The text in a field, which is empty if there is none.
fn text_at(value: &Value, name: &str) -> String {
    value[name].as_str().unwrap_or_default().into()
}

/// The elements of a list. Any other value has none.
fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
