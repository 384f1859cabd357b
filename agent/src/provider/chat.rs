//! OpenAI's Chat Completions, as the many servers that imitate it really speak it.

use std::collections::HashMap;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use ws_log::context::{Context, Entry};
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, Usage};

use super::{Api, Decoder, Failure, Model, ModelFacts, OnProgress, Progress, WireFormat, elements, sendable_arguments};

pub const FORMAT: WireFormat = WireFormat {
    request: |endpoint, method, path| endpoint.with_bearer(method, &endpoint.base_url, path),
    models_path: "models",
    completion,
    decoder: || Box::<Stream>::default(),
};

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

fn completion(model: &Model, _: &ModelFacts, context: &Context) -> RequestBuilder {
    let mut messages = vec![json!({"role": "system", "content": context.system})];
    let mut user = UserMessage::default();
    for entry in &context.entries {
        match entry {
            Entry::User(message) => {
                user.texts.push(&message.text);
                user.images.extend(&message.images);
            }
            Entry::Assistant(reply, results) => {
                user.flush(&mut messages);
                messages.push(assistant_message(model, reply));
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
    let mut body = json!({"model": model.id, "stream": true, "stream_options": {"include_usage": true}});
    if !context.tools.is_empty() {
        body["tools"] = context.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    body["messages"] = messages.into();
    if let Some(effort) = model.effort_name() {
        body["reasoning_effort"] = effort.into();
    }
    if model.is_fast {
        body["service_tier"] = "priority".into();
    }
    // OpenRouter caches for Anthropic's models only when it is asked to.
    if model.id.starts_with("anthropic/") {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    model.endpoint.request(Method::POST, "chat/completions").json(&body)
}

fn assistant_message(model: &Model, reply: &Reply) -> Value {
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
    if !model.is_same_provider(reply) {
        return message;
    }
    for block in &reply.blocks {
        let Block::Thinking { raw, .. } = block else { continue };
        for field in ["reasoning_content", "reasoning_details"] {
            if !raw[field].is_null() {
                message[field] = raw[field].clone();
            }
        }
    }
    message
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
    stop: Option<Stop>,
}

impl Stream {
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
            self.stop.get_or_insert_default();
            return Ok(true);
        }
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        let choice = &chunk["choices"][0];
        let usage = &chunk["usage"];
        if !chunk["error"].is_null() || choice["finish_reason"] == "error" {
            return Err(Failure::InStream(data.into()));
        }
        if let Some(input) = usage["prompt_tokens"].as_u64() {
            let cached =
                usage["prompt_tokens_details"]["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
            let output = usage["completion_tokens"].as_u64().unwrap_or_default();
            let cache_written = usage["prompt_tokens_details"]["cache_write_tokens"].as_u64().unwrap_or_default();
            self.usage = Some(Usage { input, cached: cached.unwrap_or_default(), cache_written, output });
        }
        let delta = &choice["delta"];
        self.returns_thinking |= delta["reasoning_content"].is_string();
        if let Some(piece) = delta["reasoning_content"].as_str().or(delta["reasoning"].as_str()) {
            self.thinking += piece;
            show(Progress::Thinking(piece));
        }
        self.details.extend(elements(&delta["reasoning_details"]).cloned());
        if let Some(piece) = delta["content"].as_str() {
            self.text += piece;
            show(Progress::Text(piece));
        }
        for fragment in elements(&delta["tool_calls"]) {
            self.add_fragment(fragment, show);
        }
        match choice["finish_reason"].as_str() {
            None | Some("") => {}
            Some("length") => self.stop = Some(Stop::OutputLimit),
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
        Some(Reply { blocks, usage: self.usage, stop: self.stop?, native, ..Reply::default() })
    }
}
