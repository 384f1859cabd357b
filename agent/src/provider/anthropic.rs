//! Anthropic's Messages API.

use std::collections::BTreeMap;

use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};
use ws_log::context::{Context, Entry};
use ws_log::event::{Block, Call, Image, Reply, Stop, Usage};
use ws_log::settings::Effort;

use super::{
    Decoder, Endpoint, Failure, Model, ModelFacts, OnProgress, Progress, Thinking, WireFormat, sendable_arguments,
};

pub const FORMAT: WireFormat =
    WireFormat { request, models_path: "models?limit=1000", completion, decoder: || Box::<Stream>::default() };

/// A request asks for this many when the provider does not say what the model can write.
const DEFAULT_OUTPUT_TOKENS: u64 = 16_000;
const MAX_OUTPUT_TOKENS: u64 = 64_000;

fn request(endpoint: &Endpoint, method: Method, path: &str) -> RequestBuilder {
    let base = endpoint.base_url.trim_end_matches('/').trim_end_matches("/v1");
    let request =
        endpoint.client.request(method, format!("{base}/v1/{path}")).header("anthropic-version", "2023-06-01");
    match &endpoint.key {
        Some(key) => request.header("x-api-key", key),
        None => request,
    }
}

fn blocks(text: &str, images: &[Image]) -> Vec<Value> {
    let mut blocks = vec![json!({"type": "text", "text": text})];
    for image in images {
        let source = json!({"type": "base64", "media_type": image.media_type, "data": image.data});
        blocks.push(json!({"type": "image", "source": source}));
    }
    blocks
}

/// The roles have to alternate, so the blocks that one has in a row are one message.
struct Message {
    role: &'static str,
    content: Vec<Value>,
}

impl From<Message> for Value {
    /// `json!` would copy the content.
    fn from(message: Message) -> Self {
        Self::from_iter([("role", Self::from(message.role)), ("content", message.content.into())])
    }
}

fn messages(model: &Model, context: &Context) -> Value {
    let mut messages: Vec<Message> = Vec::new();
    let mut push = |role, block| match messages.last_mut() {
        Some(last) if last.role == role => last.content.push(block),
        _ => messages.push(Message { role, content: vec![block] }),
    };
    for entry in &context.entries {
        let (reply, results) = match entry {
            Entry::User(message) => {
                for block in blocks(&message.text, &message.images) {
                    push("user", block);
                }
                continue;
            }
            Entry::Assistant(reply, results) => (reply, results),
        };
        for block in &reply.blocks {
            match block {
                Block::Text(text) => push("assistant", json!({"type": "text", "text": text})),
                Block::Thinking { raw, .. } if model.is_same_provider(reply) && raw["type"].is_string() => {
                    push("assistant", raw.clone());
                }
                Block::Thinking { .. } => {}
                Block::Call(call) => {
                    let id = safe_id(&call.id);
                    let input = sendable_arguments(call);
                    push("assistant", json!({"type": "tool_use", "id": id, "name": call.name, "input": input}));
                }
            }
        }
        for result in results {
            let id = safe_id(&result.call_id);
            let is_error = result.is_error;
            let content = if result.images.is_empty() {
                json!(result.output)
            } else {
                blocks(&result.output, &result.images).into()
            };
            push("user", json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}));
        }
    }
    messages.into()
}

fn completion(model: &Model, facts: &ModelFacts, context: &Context) -> RequestBuilder {
    let tools = context.tools.iter();
    let tools =
        tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let max_tokens = facts.max_output.unwrap_or(DEFAULT_OUTPUT_TOKENS).min(MAX_OUTPUT_TOKENS);
    let mut body = json!({
        "model": model.id,
        "max_tokens": max_tokens,
        "stream": true,
        "cache_control": {"type": "ephemeral"},
        "system": context.system,
        "tools": tools.collect::<Vec<_>>(),
    });
    body["messages"] = messages(model, context);
    match (facts.thinking, model.reasoning) {
        (None, _) | (Some(Thinking::Budgeted), Effort::Off) => {}
        (Some(Thinking::Adaptive), effort) => {
            body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
            // Some of these models cannot stop thinking altogether.
            if effort != Effort::Auto {
                body["output_config"] = json!({"effort": if effort == Effort::Off { Effort::Low } else { effort }});
            }
        }
        (Some(Thinking::Budgeted), effort) => {
            let share = match effort {
                Effort::Low => 16,
                Effort::Auto | Effort::Medium => 4,
                _ => 2,
            };
            body["thinking"] = json!({"type": "enabled", "budget_tokens": (max_tokens / share).max(1024)});
        }
    }
    let mut betas = Vec::new();
    // Thinking is bound to all that came before it, and would be refused now that this has changed.
    if context.is_rebased
        && let Some(thinking) = body.get_mut("thinking")
    {
        thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        betas.push("thinking-binding-controls-2026-08-01");
    }
    if model.is_fast {
        body["speed"] = "fast".into();
        betas.push("fast-mode-2026-02-01");
    }
    let request = model.endpoint.request(Method::POST, "messages").json(&body);
    if betas.is_empty() { request } else { request.header("anthropic-beta", betas.join(",")) }
}

/// Calls made through another provider may have ids that this API refuses.
fn safe_id(id: &str) -> String {
    id.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

#[derive(Default)]
struct Stream {
    blocks: BTreeMap<u64, Value>,
    /// Later events repeat these counts, so each replaces the last.
    usage: Map<String, Value>,
    stop: Stop,
    is_complete: bool,
}

impl Stream {
    fn note_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "error" => return Err(Failure::InStream(data.into())),
            "message_start" => self.note_usage(&event["message"]["usage"]),
            "content_block_start" if event["content_block"].is_object() => {
                if let Some(name) = event["content_block"]["name"].as_str() {
                    show(Progress::Calling(name));
                }
                self.blocks.insert(index, event["content_block"].clone());
            }
            "content_block_delta" => {
                let Some(block) = self.blocks.get_mut(&index) else { return Ok(false) };
                for field in ["text", "thinking", "signature", "partial_json"] {
                    let Some(piece) = event["delta"][field].as_str() else { continue };
                    match &mut block[field] {
                        Value::String(text) => text.push_str(piece),
                        other => *other = piece.into(),
                    }
                    match field {
                        "text" => show(Progress::Text(piece)),
                        "thinking" => show(Progress::Thinking(piece)),
                        _ => {}
                    }
                }
            }
            "message_delta" => {
                self.note_usage(&event["usage"]);
                match event["delta"]["stop_reason"].as_str() {
                    Some("max_tokens" | "model_context_window_exceeded") => self.stop = Stop::OutputLimit,
                    Some("refusal") => self.stop = Stop::Refused,
                    _ => {}
                }
            }
            "message_stop" => self.is_complete = true,
            _ => {}
        }
        Ok(self.is_complete)
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        if !self.is_complete {
            return None;
        }
        let block = |raw: Value| {
            let field = |name: &str| raw[name].as_str().unwrap_or_default().to_owned();
            match raw["type"].as_str()? {
                "text" => Some(Block::Text(field("text"))),
                "thinking" | "redacted_thinking" => Some(Block::Thinking { text: field("thinking"), raw }),
                "tool_use" => {
                    let mut arguments = field("partial_json");
                    if arguments.is_empty()
                        && let Some(input) = raw.get("input")
                    {
                        arguments = input.to_string();
                    }
                    Some(Block::Call(Call { id: field("id"), name: field("name"), arguments, ..Call::default() }))
                }
                _ => None,
            }
        };
        let count = |name: &str| self.usage.get(name).and_then(Value::as_u64).unwrap_or_default();
        let cached = count("cache_read_input_tokens");
        let cache_written = count("cache_creation_input_tokens");
        let input = count("input_tokens").saturating_add(cached).saturating_add(cache_written);
        let output = count("output_tokens");
        let usage = if self.usage.is_empty() { None } else { Some(Usage { input, cached, cache_written, output }) };
        let blocks = self.blocks.into_values().filter_map(block).collect();
        Some(Reply { blocks, usage, stop: self.stop, ..Reply::default() })
    }
}
