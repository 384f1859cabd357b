//! OpenAI's Chat Completions, as the many servers that imitate it really speak it.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Api, Decoder, Failure, Model, ModelFacts, Show, Wire};
use crate::Progress;
use crate::context::{Context, Entry};
use crate::event::{Block, Call, Reply, Stop, Usage};
use crate::image::Image;

pub const WIRE: Wire = Wire {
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
    fn take(&mut self) -> Option<Value> {
        let Self { texts, images } = std::mem::take(self);
        let text = Some(texts.join("\n\n")).filter(|_| !texts.is_empty())?;
        let content = if images.is_empty() {
            text.into()
        } else {
            let images = images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.url()}}));
            Value::from_iter([json!({"type": "text", "text": text})].into_iter().chain(images))
        };
        Some(json!({"role": "user", "content": content}))
    }
}

fn completion(model: &Model, _: &ModelFacts, context: &Context) -> RequestBuilder {
    let (mut messages, mut user) = (vec![json!({"role": "system", "content": context.system})], UserMessage::default());
    for entry in &context.entries {
        match entry {
            Entry::User(said) => {
                user.texts.push(&said.text);
                user.images.extend(&said.images);
            }
            Entry::Assistant(reply, results) => {
                messages.extend(user.take().into_iter().chain([assistant_message(model, reply)]));
                let result =
                    results.iter().map(|it| json!({"role": "tool", "tool_call_id": it.call_id, "content": it.output}));
                messages.extend(result);
                // A tool's message cannot hold an image.
                user.images.extend(results.iter().flat_map(|result| &result.images));
                user.texts.extend((!user.images.is_empty()).then_some("<note>The images from those calls.</note>"));
            }
        }
    }
    messages.extend(user.take());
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
    let call = |call: &Call| {
        let function = json!({"name": call.name, "arguments": super::sendable_arguments(call).to_string()});
        json!({"id": call.id, "type": "function", "function": function})
    };
    if reply.calls().next().is_some() {
        message["tool_calls"] = reply.calls().map(call).collect();
    }
    let extras = model.native(reply).unwrap_or_default().iter();
    for (call, extra) in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten().zip(extras) {
        if !extra.is_null() {
            call["extra_content"] = extra.clone();
        }
    }
    for block in reply.blocks.iter().filter(|_| model.is_same_provider(reply)) {
        if let Block::Thinking { raw, .. } = block {
            for field in ["reasoning_content", "reasoning_details"].into_iter().filter(|field| !raw[field].is_null()) {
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
    /// The server used `reasoning_content`, and so may insist on getting it back.
    returns_thinking: bool,
    details: Vec<Value>,
    calls: Vec<(Option<u64>, Call)>,
    /// Gemini's signatures, by the place of their call.
    extras: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
}

impl Stream {
    /// Servers omit or reuse `index`, so a new id, or a name after whole arguments, also starts a call.
    fn add_fragment(&mut self, fragment: &Value, show: Show) {
        let index = fragment["index"].as_u64();
        let [id, name] = [&fragment["id"], &fragment["function"]["name"]].map(|text| text.as_str().unwrap_or_default());
        let continues = |(at, call): &(Option<u64>, Call)| {
            (index.is_none() || *at == index) && (id.is_empty() || call.id.is_empty() || call.id == id)
        };
        let is_whole = |call: &Call| serde_json::from_str::<Value>(&call.arguments).is_ok();
        let starts_anew = |call: &Call| !name.is_empty() && id.is_empty() && is_whole(call);
        let position = self.calls.iter().rposition(continues).filter(|at| !starts_anew(&self.calls[*at].1));
        let position = position.unwrap_or_else(|| {
            self.calls.push((index, Call::default()));
            self.calls.len() - 1
        });
        if let Some(extra) = fragment.get("extra_content") {
            self.extras.resize(self.calls.len(), Value::Null);
            self.extras[position] = extra.clone();
        }
        let call = &mut self.calls[position].1;
        if call.id.is_empty() {
            call.id = id.into();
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
    fn feed(&mut self, data: &str, show: Show) -> Result<bool, Failure> {
        if data.trim() == "[DONE]" {
            self.stop.get_or_insert_default();
            return Ok(true);
        }
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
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
        self.details.extend(delta["reasoning_details"].as_array().into_iter().flatten().cloned());
        if let Some(piece) = delta["content"].as_str() {
            self.text += piece;
            show(Progress::Text(piece));
        }
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|fragment| self.add_fragment(fragment, show));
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
            let raw = json!({
                "reasoning_content": self.returns_thinking.then_some(&self.thinking),
                "reasoning_details": (!self.details.is_empty()).then_some(&self.details),
            });
            blocks.push(Block::Thinking { text: self.thinking, raw });
        }
        blocks.push(Block::Text(self.text));
        blocks.extend(self.calls.into_iter().map(|(_, call)| Block::Call(call)));
        let native = (!self.extras.is_empty()).then_some((Api::Chat, self.extras));
        Some(Reply { blocks, usage: self.usage, stop: self.stop?, native, ..Reply::default() })
    }
}
