//! OpenAI's Chat Completions, as the many servers that imitate it really speak it.

use std::collections::HashMap;

use serde_json::{Value, json};
use ws_log::context::Entry;
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, Usage};

use super::{
    Api, Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, Quirk, WireFormat, elements,
    levels, price, sendable_arguments,
};

pub const FORMAT: WireFormat = WireFormat {
    root: str::to_owned,
    key_header: "authorization",
    models_path: "models",
    envelope,
    messages_field: "messages",
    messages,
    decoder: || Box::<Stream>::default(),
};

/// With these reasons the server gave up in the middle of a reply.
const BROKEN_OFF: &[&str] =
    &["abort", "aborted", "cancelled", "insufficient_system_resource", "network_error", "timeout"];
/// The makers who refuse reasoning that has lost its signature, as OpenRouter names their formats.
const SIGNED_FORMATS: &[&str] = &["anthropic-claude-v1", "google-gemini-v1"];

/// Many chat templates insist that the roles alternate, so what the user says in a row is one message.
#[derive(Default)]
struct UserMessage<'a> {
    texts: Vec<&'a str>,
    images: Vec<&'a Image>,
}

impl UserMessage<'_> {
    /// Adds what has been collected to `messages`, if there is anything, and starts again.
    fn flush(&mut self, messages: &mut Vec<Value>) {
        let Self { texts, images } = std::mem::take(self);
        if texts.is_empty() {
            return;
        }
        let text = texts.join("\n\n");
        let content = if images.is_empty() {
            Value::from(text)
        } else {
            let mut parts = vec![json!({"type": "text", "text": text})];
            parts.extend(images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.url()}})));
            Value::from(parts)
        };
        messages.push(json!({"role": "user", "content": content}));
    }
}

fn messages(model: &Model, facts: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut user = UserMessage::default();
    for entry in entries {
        match entry {
            Entry::User(message) => {
                user.texts.push(&message.text);
                user.images.extend(&message.images);
            }
            Entry::Assistant(reply, results) => {
                user.flush(&mut messages);
                messages.push(assistant_message(model, facts, reply));
                for result in results {
                    messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": result.output}));
                    // A tool's message cannot hold an image.
                    user.images.extend(&result.images);
                }
                if !user.images.is_empty() {
                    user.texts.push("<note>The images from those calls.</note>");
                }
            }
        }
    }
    user.flush(&mut messages);
    messages
}

fn envelope(prompt: &Prompt) -> Envelope {
    let Prompt { model, facts, .. } = prompt;
    let mut fields = json!({"model": model.id, "stream": true});
    if !facts.has(&Quirk::NoStreamOptions) {
        fields["stream_options"] = json!({"include_usage": true});
    }
    if !prompt.tools.is_empty() {
        fields["tools"] = prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    let level = prompt.level(levels::ALL);
    if let Some(level) = level {
        fields["reasoning_effort"] = level.into();
    }
    if model.is_fast {
        fields["service_tier"] = "priority".into();
    }
    // OpenRouter caches for Anthropic's models only when it is asked to, and its routers may choose one of those.
    let may_be_claude = ["anthropic/", "~anthropic/", "openrouter/"].iter().any(|maker| model.id.starts_with(maker));
    if may_be_claude && !facts.has(&Quirk::NoAutomaticCaching) {
        fields["cache_control"] = json!({"type": "ephemeral"});
    }
    let first_message = Some(json!({"role": "system", "content": prompt.system}));
    Envelope { path: "chat/completions".into(), fields, level, first_message, ..Envelope::default() }
}

fn assistant_message(model: &Model, facts: &ModelFacts, reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text()});
    let extras = model.native(reply).unwrap_or_default();
    let mut calls = Vec::new();
    for (position, call) in reply.calls().enumerate() {
        let function = json!({"name": call.name, "arguments": sendable_arguments(call).to_string()});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if let Some(extra) = extras.get(position).filter(|extra| !extra.is_null()) {
            sent["extra_content"] = extra.clone();
        }
        calls.push(sent);
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    for block in reply.blocks.iter().filter(|_| model.is_same_provider(reply)) {
        let Block::Thinking { raw, .. } = block else { continue };
        if raw["reasoning_content"].is_string() && !facts.has(&Quirk::NoReasoningContent) {
            message["reasoning_content"] = raw["reasoning_content"].clone();
        }
        // One provider serves many makers' models, and none can read another's signatures.
        if reply.model == model.name()
            && let details = whole_details(&raw["reasoning_details"])
            && !details.is_empty()
        {
            message["reasoning_details"] = details.into();
        }
    }
    let needs_reasoning = model.endpoint.provider == "deepseek" || facts.has(&Quirk::NeedsReasoningContent);
    if needs_reasoning && !facts.has(&Quirk::NoReasoningContent) && message.get("reasoning_content").is_none() {
        // Some count an empty text as none.
        message["reasoning_content"] = " ".into();
    }
    message
}

fn is_signed(detail: &Value) -> bool {
    detail["signature"].as_str().is_some_and(|signature| !signature.is_empty())
}

/// OpenRouter streams each block of reasoning in pieces, and takes only whole blocks back.
fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let field = match piece["type"].as_str() {
        Some("reasoning.text") => Some("text"),
        Some("reasoning.summary") => Some("summary"),
        _ => None,
    };
    let goes_on =
        |last: &&mut Value| last["type"] == piece["type"] && last["index"] == piece["index"] && !is_signed(last);
    let (Some(field), Some(last)) = (field, details.last_mut().filter(goes_on)) else {
        details.push(piece.clone());
        return;
    };
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match (&mut last[name], value) {
            (Value::String(text), Value::String(more)) if name == field => text.push_str(more),
            (known, _) => *known = value.clone(),
        }
    }
}

/// The blocks that can be sent back. Older logs have them in pieces.
fn whole_details(stored: &Value) -> Vec<Value> {
    let mut details = Vec::new();
    for piece in elements(stored) {
        add_detail(&mut details, piece);
    }
    details.retain(|detail| {
        let needs_signature = detail["format"].as_str().is_none_or(|format| SIGNED_FORMATS.contains(&format));
        detail["type"] != "reasoning.text" || !needs_signature || is_signed(detail)
    });
    details
}

#[derive(Default)]
struct Stream {
    text: String,
    thinking: String,
    /// Whether the server used `reasoning_content`, and so may insist on getting it back.
    returns_thinking: bool,
    details: Vec<Value>,
    calls: Vec<Call>,
    /// The place among `calls` of the latest call with each index.
    by_index: HashMap<u64, usize>,
    /// The place of the latest call with each index and id. Every call is also listed as having no index.
    by_id: HashMap<(Option<u64>, String), usize>,
    /// Gemini's signatures, by the place of their call.
    extras: Vec<Value>,
    usage: Option<Usage>,
    cost: Option<f64>,
    stop: Option<Stop>,
}

impl Stream {
    fn add_text(&mut self, piece: &str, show: OnProgress) {
        self.text += piece;
        show(Progress::Text(piece));
    }

    fn add_thinking(&mut self, piece: &str, show: OnProgress) {
        self.thinking += piece;
        show(Progress::Thinking(piece));
    }

    /// Mistral and Databricks send content as a list of parts, with the thinking among them.
    fn add_part(&mut self, part: &Value, show: OnProgress) {
        if !matches!(part["type"].as_str(), Some("thinking" | "reasoning")) {
            if let Some(piece) = part["text"].as_str().or(part["refusal"].as_str()).or(part.as_str()) {
                self.add_text(piece, show);
            }
            return;
        }
        let inner = elements(&part["thinking"]).chain(elements(&part["summary"])).map(|inner| &inner["text"]);
        for piece in inner.chain([&part["thinking"], &part["text"]]).filter_map(Value::as_str) {
            self.add_thinking(piece, show);
        }
    }

    /// The place of the call that a fragment belongs to, unless it starts one.
    ///
    /// Servers omit or reuse `index`, so a new id, or a name after whole arguments, also starts a call.
    fn continued_call(&self, index: Option<u64>, id: &str, name: &str) -> Option<usize> {
        let latest = match index {
            Some(index) => *self.by_index.get(&index)?,
            None => self.calls.len().checked_sub(1)?,
        };
        let call = &self.calls[latest];
        if id.is_empty() {
            let starts_anew = !name.is_empty() && serde_json::from_str::<Value>(&call.arguments).is_ok();
            return if starts_anew { None } else { Some(latest) };
        }
        if call.id.is_empty() || call.id == id {
            return Some(latest);
        }
        self.by_id.get(&(index, id.into())).copied()
    }

    fn add_fragment(&mut self, fragment: &Value, show: OnProgress) {
        let index = fragment["index"].as_u64();
        let id = fragment["id"].as_str().unwrap_or_default();
        let name = fragment["function"]["name"].as_str().unwrap_or_default();
        let position = self.continued_call(index, id, name).unwrap_or(self.calls.len());
        if position == self.calls.len() {
            self.calls.push(Call::default());
            if let Some(index) = index {
                self.by_index.insert(index, position);
            }
        }
        if let Some(extra) = fragment.get("extra_content") {
            self.extras.resize(self.calls.len(), Value::Null);
            self.extras[position] = extra.clone();
        }
        let call = &mut self.calls[position];
        if call.id.is_empty() && !id.is_empty() {
            call.id = id.into();
            self.by_id.insert((index, id.into()), position);
            self.by_id.insert((None, id.into()), position);
        }
        if call.name.is_empty() {
            call.name = name.into();
            show(Progress::Calling(name));
        }
        match &fragment["function"]["arguments"] {
            Value::String(piece) => call.arguments += piece,
            Value::Null => {}
            whole => call.arguments = whole.to_string(),
        }
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        if data.trim() == "[DONE]" {
            self.stop.get_or_insert(if self.usage.is_some() { Stop::Finished } else { Stop::Partial });
            return Ok(true);
        }
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        let choice = &chunk["choices"][0];
        let usage = &chunk["usage"];
        if !chunk["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(Failure::in_stream(data));
        }
        if let Some(input) = usage["prompt_tokens"].as_u64() {
            let cached =
                usage["prompt_tokens_details"]["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
            let output = usage["completion_tokens"].as_u64().unwrap_or_default();
            let cache_written = usage["prompt_tokens_details"]["cache_write_tokens"].as_u64().unwrap_or_default();
            self.usage = Some(Usage { input, cached: cached.unwrap_or_default(), cache_written, output });
        }
        self.cost = price::reported_cost(usage).or(self.cost);
        let delta = &choice["delta"];
        self.returns_thinking |= delta["reasoning_content"].is_string();
        if let Some(piece) = delta["reasoning_content"].as_str().or(delta["reasoning"].as_str()) {
            self.add_thinking(piece, show);
        }
        for piece in elements(&delta["reasoning_details"]).filter(|piece| piece.is_object()) {
            add_detail(&mut self.details, piece);
        }
        for part in [&delta["content"], &delta["refusal"]].into_iter().chain(elements(&delta["content"])) {
            self.add_part(part, show);
        }
        for fragment in elements(&delta["tool_calls"]) {
            self.add_fragment(fragment, show);
        }
        match choice["finish_reason"].as_str() {
            None | Some("") => {}
            Some("length" | "model_length" | "max_tokens") => self.stop = Some(Stop::OutputLimit),
            Some("tool_calls") if self.calls.is_empty() => return Err(Failure::Cut),
            Some(reason) if BROKEN_OFF.contains(&reason) => return Err(Failure::in_stream(reason)),
            Some("content_filter") => self.stop = Some(Stop::Refused),
            Some(_) => self.stop = Some(Stop::Finished),
        }
        Ok(false)
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let mut blocks = Vec::new();
        if !self.thinking.is_empty() || !self.details.is_empty() {
            let content = if self.returns_thinking { json!(self.thinking) } else { Value::Null };
            let details = if self.details.is_empty() { Value::Null } else { Value::Array(self.details) };
            let raw = json!({"reasoning_content": content, "reasoning_details": details});
            blocks.push(Block::Thinking { text: self.thinking, raw });
        }
        blocks.push(Block::Text(self.text));
        blocks.extend(self.calls.into_iter().map(Block::Call));
        let native =
            if self.extras.is_empty() { None } else { Some(NativeReply { api: Api::Chat, items: self.extras }) };
        Some(Reply { blocks, usage: self.usage, cost: self.cost, stop: self.stop?, native, ..Reply::default() })
    }
}
