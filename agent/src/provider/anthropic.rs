//! Anthropic's Messages API.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use ws_log::context::Entry;
use ws_log::event::{Block, Call, Image, Reply, Stop, Usage};
use ws_log::settings::Effort;

use super::{
    Cloud, Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, Quirk, Thinking, WireFormat,
    sendable_arguments,
};

pub const FORMAT: WireFormat = WireFormat {
    root: |base| format!("{}/v1", base.trim_end_matches("/v1")),
    key_header: "x-api-key",
    models_path: "models?limit=1000",
    envelope,
    messages_field: "messages",
    messages,
    decoder: || Box::<Stream>::default(),
};

/// A request asks for this many when the provider does not say what the model can write.
const DEFAULT_OUTPUT_TOKENS: u64 = 16_000;
const MAX_OUTPUT_TOKENS: u64 = 64_000;
/// Some of these models cannot stop thinking altogether, so there is no level for that.
const LEVELS: &[&str] = &["low", "medium", "high", "xhigh", "max"];
/// On Bedrock, a model's id may be an ARN with slashes in it.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');

fn blocks(text: &str, images: &[Image]) -> Vec<Value> {
    // A blank block is refused.
    let text = if text.trim().is_empty() { "[No text.]" } else { text };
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

fn messages(model: &Model, _: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
    let mut messages: Vec<Message> = Vec::new();
    let mut push = |role, block| match messages.last_mut() {
        Some(last) if last.role == role => last.content.push(block),
        _ => messages.push(Message { role, content: vec![block] }),
    };
    for entry in entries {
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
                    let id = &call.id;
                    let input = sendable_arguments(call);
                    push("assistant", json!({"type": "tool_use", "id": id, "name": call.name, "input": input}));
                }
            }
        }
        for result in results {
            let id = &result.call_id;
            let is_error = result.is_error;
            let content = if result.images.is_empty() {
                json!(result.output)
            } else {
                blocks(&result.output, &result.images).into()
            };
            push("user", json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}));
        }
    }
    messages.into_iter().map(Value::from).collect()
}

fn envelope(prompt: &Prompt) -> Envelope {
    let Prompt { model, facts, .. } = prompt;
    let tools = prompt.tools.iter();
    let tools =
        tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let mut max_tokens = facts.max_output.unwrap_or(DEFAULT_OUTPUT_TOKENS).min(MAX_OUTPUT_TOKENS);
    for quirk in &facts.quirks {
        if let Quirk::MaxOutput(limit) = quirk {
            max_tokens = max_tokens.min(*limit);
        }
    }
    let fields = json!({"max_tokens": max_tokens, "system": prompt.system, "tools": tools.collect::<Vec<_>>()});
    let mut envelope = Envelope { fields, ..Envelope::default() };
    ask_for_caching(prompt, &mut envelope);
    ask_for_thinking(prompt, max_tokens, &mut envelope);
    let mut betas = Vec::new();
    // Thinking is bound to all that came before it, and would be refused once that has changed.
    if (prompt.is_rebased || facts.has(&Quirk::BindsThinking))
        && !facts.has(&Quirk::NoBindingControls)
        && let Some(thinking) = envelope.fields.get_mut("thinking")
    {
        thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        betas.push("thinking-binding-controls-2026-08-01");
    }
    if model.is_fast {
        envelope.fields["speed"] = "fast".into();
        betas.push("fast-mode-2026-02-01");
    }
    address(model, &betas, &mut envelope);
    envelope
}

fn ask_for_caching(prompt: &Prompt, envelope: &mut Envelope) {
    if prompt.facts.has(&Quirk::NoCaching) {
        return;
    }
    if prompt.model.endpoint.cloud.is_none() && !prompt.facts.has(&Quirk::NoAutomaticCaching) {
        envelope.fields["cache_control"] = json!({"type": "ephemeral"});
        return;
    }
    envelope.fields["system"] =
        json!([{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}]);
    envelope.amend_last_message = Some(|message| {
        if let Some(block) = message["content"].as_array_mut().and_then(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    });
}

fn ask_for_thinking(prompt: &Prompt, max_tokens: u64, envelope: &mut Envelope) {
    let Prompt { model, facts, .. } = prompt;
    let Some(thinking) = facts.thinking.filter(|_| !facts.has(&Quirk::NoThinking)) else { return };
    let fields = &mut envelope.fields;
    if thinking == Thinking::Adaptive && !facts.has(&Quirk::NoAdaptiveThinking) {
        fields["thinking"] = json!({"type": "adaptive"});
        if !facts.has(&Quirk::NoThinkingSummaries) {
            fields["thinking"]["display"] = "summarized".into();
        }
        envelope.level = prompt.level(LEVELS);
        if let Some(level) = envelope.level {
            fields["output_config"] = json!({"effort": level});
        }
        return;
    }
    let share = match model.reasoning {
        Effort::Off => return,
        Effort::Low => 16,
        Effort::Auto | Effort::Medium => 4,
        _ => 2,
    };
    fields["thinking"] = json!({"type": "enabled", "budget_tokens": (max_tokens / share).max(1024)});
}

/// The clouds take the model in the path, and the API's version in the body.
fn address(model: &Model, betas: &[&str], envelope: &mut Envelope) {
    let id = utf8_percent_encode(&model.id, ESCAPED_IN_PATH);
    let fields = &mut envelope.fields;
    match model.endpoint.cloud {
        Some(Cloud::Bedrock { .. }) => {
            envelope.path = format!("model/{id}/invoke-with-response-stream");
            fields["anthropic_version"] = "bedrock-2023-05-31".into();
            if !betas.is_empty() {
                fields["anthropic_beta"] = betas.into();
            }
            return;
        }
        Some(Cloud::Vertex) => {
            envelope.path = format!("publishers/anthropic/models/{id}:streamRawPredict");
            fields["anthropic_version"] = "vertex-2023-10-16".into();
        }
        None => {
            envelope.path = "messages".into();
            fields["model"] = model.id.as_str().into();
        }
    }
    fields["stream"] = true.into();
    if !betas.is_empty() {
        envelope.headers.push(("anthropic-beta", betas.join(",")));
    }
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
            "error" => return Err(Failure::in_stream(data)),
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
                    Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => {
                        self.stop = Stop::OutputLimit
                    }
                    Some(reason @ "schema_enforcement_failed") => return Err(Failure::in_stream(reason)),
                    Some("tool_use") if self.blocks.values().all(|block| block["type"] != "tool_use") => {
                        return Err(Failure::Cut);
                    }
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
