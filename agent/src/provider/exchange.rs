//! One request to a model: putting its body together, sending it again while that may help, and reading the reply.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::Response;
use serde_json::Value;
use tracing::debug;
use ws_log::context::Context;
use ws_log::event::{Block, Call, Reply, Stop};

use super::endpoint::Outgoing;
use super::framing::Framing;
use super::history::{self, History};
use super::{
    Api, Cloud, Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, http, quota, schemas,
    wire_format,
};

const STALL_NOTICE: Duration = Duration::from_secs(30);
const MAX_RATE_LIMITED: Duration = Duration::from_secs(24 * 3600);
/// More than any model writes in one reply; a server that sends more is broken.
const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_CONTINUATIONS: usize = 20;

/// A request before its parts are joined.
pub(super) struct Draft {
    pub envelope: Envelope,
    /// The messages that follow the history's settled ones.
    latest: Vec<Value>,
}

impl Draft {
    pub fn new(model: &Model, facts: &ModelFacts, context: &Context, history: &mut History) -> Self {
        let api = model.endpoint.api;
        let mut latest = history.update(model, facts, context);
        let tools = schemas::as_sent(&context.tools, api, facts);
        let is_rebased = context.is_rebased || history.has_left_images_out();
        let envelope =
            (wire_format(api).envelope)(&Prompt { model, facts, system: &context.system, tools, is_rebased });
        if let (Some(amend), Some(last)) = (envelope.amend_last_message, latest.last_mut()) {
            amend(last);
        }
        Self { envelope, latest }
    }

    pub fn outgoing(&self, api: Api, history: &History) -> Outgoing {
        let Envelope { path, fields, headers, first_message, .. } = &self.envelope;
        let mut body = fields.to_string().into_bytes();
        body.reserve(history.settled_json().len() + body.len());
        body.pop();
        body.extend(format!(r#","{}":["#, wire_format(api).messages_field).bytes());
        history::append(&mut body, first_message.as_slice());
        body.extend(history.settled_json());
        history::append(&mut body, &self.latest);
        body.pop_if(|last| *last == b',');
        body.extend(b"]}");
        Outgoing { path: path.clone(), body: Some(body.into()), headers: headers.clone(), timeout: None }
    }
}

/// The same request, with one more field.
fn continued(request: &Outgoing, name: &str, value: &Value) -> Outgoing {
    let mut body = request.body.as_deref().unwrap_or_default().to_vec();
    body.pop();
    body.extend(format!(r#","{name}":{value}}}"#).bytes());
    Outgoing { body: Some(body.into()), ..request.clone() }
}

/// Makes a decoder for each attempt.
pub(super) type NewDecoder<'a> = &'a (dyn Fn() -> Box<dyn Decoder> + Sync);

impl Model {
    /// Waits out rate limits and passing failures.
    pub(super) async fn exchange(
        &self,
        request: &Outgoing,
        decoder: NewDecoder<'_>,
        show: OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        let provider = &self.endpoint.provider;
        let name = self.name();
        let began = tokio::time::Instant::now();
        let mut attempt = 0;
        let mut limits = 0;
        loop {
            while let Some(pause) = self.pauses.current(&name) {
                show(Progress::Limited { status: format!("paused by {provider}'s rate limit"), words: pause.words });
                tokio::time::sleep_until(pause.until).await;
            }
            show(Progress::Started);
            let failure = match self.attempt(request, decoder(), show).await {
                Ok(reply) => return Ok(self.tidy(reply)),
                Err(failure) => failure,
            };
            if let Some(limit) = failure.service_error().filter(|error| error.is_rate_limit())
                && began.elapsed() < MAX_RATE_LIMITED
            {
                debug!(provider, "a request met a rate limit");
                limits += 1;
                self.pauses.begin_with_words(&name, limit.retry_after, limits, self.endpoint.quote(&limit.message));
                show(Progress::Started);
                continue;
            }
            attempt += 1;
            let Some(delay) = failure.retry_delay(attempt) else { return Err(failure) };
            debug!(provider, attempt, ?delay, "a request failed and will be sent again");
            show(Progress::Started);
            show(Progress::Delayed(format!("retrying: {}", self.endpoint.explain(&failure))));
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(
        &self,
        request: &Outgoing,
        mut decoder: Box<dyn Decoder>,
        show: OnProgress<'_>,
    ) -> Result<Reply, Failure> {
        self.stream(request, &mut *decoder, show).await?;
        for _ in 0..MAX_CONTINUATIONS {
            let Some((name, value)) = decoder.continuation() else { break };
            self.stream(&continued(request, name, &value), &mut *decoder, show).await?;
        }
        decoder.finish().ok_or(Failure::Cut)
    }

    fn framing(&self, response: &Response) -> Framing {
        let is_server_sent =
            http::header(response.headers(), "content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        match (&self.endpoint.cloud, self.endpoint.api) {
            (Some(Cloud::Bedrock { .. }), _) if !is_server_sent => Framing::Aws,
            (_, Api::Ollama) => Framing::Lines,
            _ => Framing::ServerSent,
        }
    }

    async fn stream(&self, request: &Outgoing, decoder: &mut dyn Decoder, show: OnProgress<'_>) -> Result<(), Failure> {
        let response = self.unless_stalled(self.endpoint.send(request), show).await??;
        show(Progress::Accepted);
        if self.endpoint.is_subscription
            && let quotas = quota::in_headers(response.headers())
            && !quotas.is_empty()
        {
            show(Progress::Quotas(quotas));
        }
        let framing = self.framing(&response);
        let mut received = 0;
        let mut start = Vec::new();
        let chunks = response.bytes_stream().map_err(std::io::Error::other).take_while(|chunk| {
            let bytes = chunk.as_deref().unwrap_or_default();
            if received < http::MAX_ERROR_BYTES {
                start.extend(bytes);
            }
            received += bytes.len();
            std::future::ready(received <= MAX_STREAM_BYTES)
        });
        let mut events = framing.events(chunks);
        let mut has_events = false;
        while let Some(Some(data)) = self.unless_stalled(events.next(), show).await? {
            has_events |= !data.is_empty();
            if decoder.feed(&data, show)? {
                break;
            }
        }
        drop(events);
        // Gateways answer 200 with an error, or with a page to sign in on.
        let start = String::from_utf8_lossy(&start);
        match start.trim_start().chars().next() {
            Some('{' | '[') if !has_events => Err(Failure::in_stream(&start)),
            Some('<') if !has_events => {
                let page = super::service_error::ServiceError::new(200, &start).message;
                Err(Failure::Refused(format!("the answer is a web page, and not from a model API: {page}")))
            }
            _ => Ok(()),
        }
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

    /// Fills in what no decoder knows, and drops what could not be sent back or must not be run.
    fn tidy(&self, mut reply: Reply) -> Reply {
        reply.model = self.name();
        // The faster tiers cost more, by amounts that the table does not have.
        if reply.cost.is_none()
            && !self.is_fast
            && let Some(price) = &self.price
        {
            reply.cost = reply.usage.map(|usage| price.of(usage));
        }
        reply.blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
        if reply.stop == Stop::Refused {
            reply.blocks.retain(|block| matches!(block, Block::Text(_)));
            reply.native = None;
        }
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
}
