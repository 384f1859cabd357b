//! Models behind HTTP. Each wire format is one module and one entry in `wire_format`.
//!
//! A request goes from `recovery`, which adapts it to what a service refuses, through `exchange`, which waits out passing
//! failures, to `endpoint`, which adds the address and the key.

mod anthropic;
pub(crate) mod callback;
mod chat;
pub mod chatgpt;
mod clients;
pub mod credentials;
mod diagnosis;
mod endpoint;
mod exchange;
mod failure;
mod framing;
mod gemini;
mod history;
mod http;
mod levels;
mod listing;
mod ollama;
mod pauses;
mod price;
mod progress;
mod quirks;
mod quota;
mod recent;
mod recovery;
mod responses;
mod schemas;
mod service_error;
#[cfg(test)]
mod tests;
mod web_search;

use std::borrow::Cow;
use std::time::Duration;

pub use reqwest::Client;
use serde_json::Value;
use ws_log::context::Entry;
use ws_log::event::{Call, Reply, ToolSpec};
use ws_log::model::Fingerprint;
pub use ws_log::model::{Api, ModelFacts, Quirk, Thinking};
use ws_log::settings::{Effort, Toolkit};

pub use self::clients::{Clients, Proxies};
pub use self::endpoint::{Cloud, Endpoint, Header, secrets_in_query};
use self::failure::Failure;
pub(crate) use self::failure::TooLong;
pub(crate) use self::history::History;
pub use self::pauses::{Pauses, tells_of_rate_limit};
pub use self::price::Price;
pub use self::progress::Progress;
pub use self::quirks::Quirks;
pub(crate) use self::recent::KeptConversation;
pub use self::recent::RecentConversations;
pub use self::schemas::MCP_PREFIX;
pub(crate) use self::web_search::WEB_SEARCH_TOOL;
pub use self::web_search::WebSearch;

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
    /// Where the API's paths start, from a base URL as people write it.
    root: fn(&str) -> String,
    /// In `authorization`, the key goes as a bearer token.
    key_header: &'static str,
    models_path: &'static str,
    envelope: fn(&Prompt) -> Envelope,
    messages_field: &'static str,
    /// Encodes a run of entries, which starts with a reply unless it starts the conversation.
    messages: fn(&Model, &ModelFacts, &[Entry]) -> Vec<Value>,
    decoder: fn() -> Box<dyn Decoder>,
}

/// What a request is made from, apart from the conversation.
struct Prompt<'a> {
    model: &'a Model,
    facts: &'a ModelFacts,
    system: &'a str,
    tools: Vec<Cow<'a, ToolSpec>>,
    /// Whether what came before some reply is no longer as it was when that reply was made.
    is_rebased: bool,
}

impl Prompt<'_> {
    fn level(&self, offered: &[&'static str]) -> Option<&'static str> {
        levels::nearest(self.model.reasoning, offered, self.facts)
    }
}

/// All of a request but the conversation.
#[derive(Default)]
struct Envelope {
    path: String,
    headers: Vec<(&'static str, String)>,
    /// An object, with at least one field.
    fields: Value,
    /// The level of reasoning that is among the fields.
    level: Option<&'static str>,
    /// The system prompt, for an API that takes it as a message.
    first_message: Option<Value>,
    amend_last_message: Option<fn(&mut Value)>,
}

pub(crate) type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

/// Builds a reply from the events of one stream.
pub(crate) trait Decoder: Send {
    /// Returns true when the stream has said its last word.
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure>;

    /// If the reply goes on in another stream, gives the field to send the request again with.
    fn continuation(&mut self) -> Option<(&'static str, Value)> {
        None
    }

    /// Returns `None` when the stream ended before the reply did. The stop is `Partial` where that cannot be told.
    fn finish(self: Box<Self>) -> Option<Reply>;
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
    pub web_search: WebSearch,
    /// This is the same for all requests of one conversation.
    pub cache_key: String,
    pub pauses: Pauses,
    pub quirks: Quirks,
    pub recent: RecentConversations,
}

impl Model {
    pub fn name(&self) -> String {
        format!("{}/{}", self.endpoint.provider, self.id)
    }

    /// The reply as this model's API sent it, if it did.
    fn native<'a>(&self, reply: &'a Reply) -> Option<&'a [Value]> {
        let native = reply.native.as_ref()?;
        if native.api == self.endpoint.api && self.is_same_provider(reply) { Some(&native.items) } else { None }
    }

    /// Whether the opaque parts of `reply` may be sent to this model.
    fn is_same_provider(&self, reply: &Reply) -> bool {
        reply.model.split_once('/').is_some_and(|(provider, _)| provider == self.endpoint.provider)
    }
}

fn fingerprint(bytes: &[u8]) -> Fingerprint {
    let mut hash = crate::files::sha256(bytes);
    hash.truncate(16);
    Fingerprint(hash)
}

/// A call's arguments as an object. Some servers refuse a whole conversation over one broken call in it.
fn sendable_arguments(call: &Call) -> Value {
    Value::Object(serde_json::from_str(&call.arguments).unwrap_or_default())
}

/// The text in a field, which is empty if there is none.
pub(crate) fn text_at(value: &Value, name: &str) -> String {
    value[name].as_str().unwrap_or_default().into()
}

/// The elements of a list. Any other value has none.
pub(crate) fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
