//! Ollama's own API. Only this one lets a client set the window, past which Ollama cuts a prompt in silence.

use serde_json::{Value, json};
use ws_log::context::Entry;
use ws_log::event::{Block, Call, Image, Reply, Stop, Usage};
use ws_log::settings::Effort;

use super::{
    Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, Quirk, WireFormat, elements,
    sendable_arguments, text_at,
};

pub const FORMAT: WireFormat = WireFormat {
    root: |base| format!("{}/api", base.trim_end_matches("/v1").trim_end_matches("/api")),
    key_header: "authorization",
    models_path: "tags",
    envelope,
    messages_field: "messages",
    messages,
    decoder: || Box::<Stream>::default(),
};

const LEVELS: &[&str] = &["low", "medium", "high"];

fn message(role: &str, text: &str, images: &[Image]) -> Value {
    let mut message = json!({"role": role, "content": text});
    if !images.is_empty() {
        message["images"] = images.iter().map(|image| image.data.as_str()).collect();
    }
    message
}

fn messages(model: &Model, _: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
    let mut messages = Vec::new();
    for entry in entries {
        let (reply, results) = match entry {
            Entry::User(content) => {
                messages.push(message("user", &content.text, &content.images));
                continue;
            }
            Entry::Assistant(reply, results) => (reply, results),
        };
        let mut sent = message("assistant", &reply.text(), &[]);
        if model.is_same_provider(reply)
            && let Some(Block::Thinking { text, .. }) = reply.blocks.first()
        {
            sent["thinking"] = json!(text);
        }
        if !results.is_empty() {
            let call = |call: &Call| json!({"function": {"name": call.name, "arguments": sendable_arguments(call)}});
            sent["tool_calls"] = reply.calls().map(call).collect();
        }
        messages.push(sent);
        for result in results {
            let mut sent = message("tool", &result.output, &result.images);
            sent["tool_name"] = json!(result.tool);
            messages.push(sent);
        }
    }
    messages
}

fn envelope(prompt: &Prompt) -> Envelope {
    let Prompt { model, facts, .. } = prompt;
    let tools: Value = prompt.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    // With `truncate` off, a conversation that is too long is an error, which a summary mends.
    let mut fields = json!({"model": model.id, "stream": true, "truncate": false, "tools": tools});
    if let Some(window) = model.context.or(facts.context) {
        fields["options"] = json!({"num_ctx": window});
    }
    let mut level = None;
    if facts.thinking.is_some() && !facts.has(&Quirk::NoThinking) {
        let thinks = model.reasoning != Effort::Off;
        level = prompt.level(LEVELS).filter(|_| thinks);
        fields["think"] = level.map_or(json!(thinks), Value::from);
    }
    let first_message = Some(message("system", prompt.system, &[]));
    Envelope { path: "chat".into(), fields, level, first_message, ..Envelope::default() }
}

#[derive(Default)]
struct Stream {
    text: String,
    thinking: String,
    calls: Vec<Block>,
    ending: Option<Value>,
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        if !chunk["error"].is_null() {
            return Err(Failure::in_stream(data));
        }
        let piece = |name: &str| chunk["message"][name].as_str().filter(|piece| !piece.is_empty());
        if let Some(piece) = piece("thinking") {
            self.thinking += piece;
            show(Progress::Thinking(piece));
        }
        if let Some(piece) = piece("content") {
            self.text += piece;
            show(Progress::Text(piece));
        }
        for function in elements(&chunk["message"]["tool_calls"]).map(|call| &call["function"]) {
            let arguments = function.get("arguments").map(Value::to_string).unwrap_or_default();
            self.calls.push(Block::Call(Call { name: text_at(function, "name"), arguments, ..Call::default() }));
        }
        if chunk["done"] == true {
            self.ending = Some(chunk);
        }
        Ok(self.ending.is_some())
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let ending = self.ending?;
        let output = ending["eval_count"].as_u64().unwrap_or_default();
        let usage = ending["prompt_eval_count"].as_u64().map(|input| Usage { input, output, ..Usage::default() });
        let mut blocks = Vec::new();
        if !self.thinking.is_empty() {
            blocks.push(Block::Thinking { text: self.thinking, raw: Value::Null });
        }
        blocks.push(Block::Text(self.text));
        blocks.extend(self.calls);
        let stop = if ending["done_reason"] == "length" { Stop::OutputLimit } else { Stop::Finished };
        Some(Reply { blocks, usage, stop, ..Reply::default() })
    }
}
