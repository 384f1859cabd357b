//! Gemini's `generateContent`. A thought signature has to go back on the very part that carried it.

use serde_json::{Value, json};
use ws_log::context::{CallResult, Entry};
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, ToolSpec, Usage};

use super::{
    Api, Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, Quirk, WireFormat, elements,
    sendable_arguments, text_at,
};

pub const FORMAT: WireFormat = WireFormat {
    root,
    key_header: "x-goog-api-key",
    models_path: "models?pageSize=1000",
    envelope,
    messages_field: "contents",
    messages,
    decoder: || Box::<Stream>::default(),
};

const LEVELS: &[&str] = &["minimal", "low", "medium", "high", "xhigh"];
/// What Google accepts on a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";
/// With these reasons the model slipped, and may well not do so again.
const SLIPS: &[&str] = &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "OTHER"];

fn root(base: &str) -> String {
    let version = if base.ends_with("/v1") || base.ends_with("/v1beta") { "" } else { "/v1beta" };
    format!("{base}{version}")
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.data}})
}

/// A block as a part, for a reply whose own parts cannot be sent.
fn rebuilt(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({"text": text})),
        Block::Thinking { .. } => None,
        Block::Call(call) => {
            let call = json!({"name": call.name, "args": sendable_arguments(call)});
            Some(json!({"functionCall": call, "thoughtSignature": FOREIGN_SIGNATURE}))
        }
    }
}

fn response(call: &Value, result: &CallResult) -> Value {
    let outcome = if result.is_error { "error" } else { "output" };
    let mut response = json!({"name": result.tool, "response": {outcome: result.output}});
    if let Some(id) = call.get("id") {
        response["id"] = id.clone();
    }
    json!({"functionResponse": response})
}

fn declaration(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"name": name, "description": description, "parametersJsonSchema": parameters})
}

/// The parts that one role has in a row. The results of calls are not joined with what follows them.
struct Content {
    role: &'static str,
    parts: Vec<Value>,
}

fn messages(model: &Model, _: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
    let mut contents: Vec<Content> = Vec::new();
    let mut push = |role, parts: Vec<Value>| {
        if parts.is_empty() {
            return;
        }
        match contents.last_mut() {
            Some(last) if last.role == role && last.parts[0].get("functionResponse").is_none() => {
                last.parts.extend(parts)
            }
            _ => contents.push(Content { role, parts }),
        }
    };
    for entry in entries {
        match entry {
            Entry::User(message) => {
                let mut parts = vec![json!({"text": message.text})];
                parts.extend(message.images.iter().map(image));
                push("user", parts);
            }
            Entry::Assistant(reply, results) => {
                let parts = match model.native(reply) {
                    Some(parts) => parts.to_vec(),
                    None => reply.blocks.iter().filter_map(rebuilt).collect(),
                };
                let responses = parts
                    .iter()
                    .filter_map(|part| part.get("functionCall"))
                    .zip(results)
                    .map(|(call, result)| response(call, result))
                    .collect();
                push("model", parts);
                push("user", responses);
                push("user", results.iter().flat_map(|result| &result.images).map(image).collect());
            }
        }
    }
    contents.into_iter().map(|content| json!({"role": content.role, "parts": content.parts})).collect()
}

fn envelope(prompt: &Prompt) -> Envelope {
    let Prompt { model, facts, .. } = prompt;
    let mut fields = json!({"systemInstruction": {"parts": [{"text": prompt.system}]}});
    if !prompt.tools.is_empty() {
        let declarations: Vec<_> = prompt.tools.iter().map(|tool| declaration(tool)).collect();
        fields["tools"] = json!([{"functionDeclarations": declarations}]);
    }
    let mut level = None;
    if facts.thinking.is_some() && !facts.has(&Quirk::NoThinking) {
        if !facts.has(&Quirk::NoThinkingSummaries) {
            fields["generationConfig"]["thinkingConfig"]["includeThoughts"] = true.into();
        }
        level = prompt.level(LEVELS);
    }
    if let Some(level) = level {
        fields["generationConfig"]["thinkingConfig"]["thinkingLevel"] = level.to_uppercase().into();
    }
    if model.is_fast {
        fields["serviceTier"] = "priority".into();
    }
    let publisher = if model.endpoint.cloud.is_some() { "publishers/google/" } else { "" };
    let path = format!("{publisher}models/{}:streamGenerateContent?alt=sse", model.id);
    Envelope { path, fields, level, ..Envelope::default() }
}

#[derive(Default)]
struct Stream {
    parts: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
    continuation_token: Option<Value>,
    /// What the earlier streams of this reply used.
    earlier_usage: Usage,
}

impl Stream {
    /// Pieces of text are joined, unless one is signed.
    fn add(&mut self, part: &Value, show: OnProgress) {
        let is_unsigned = |part: &Value| part.get("thoughtSignature").is_none();
        if let Some(piece) = part["text"].as_str() {
            show(if part["thought"] == true { Progress::Thinking(piece) } else { Progress::Text(piece) });
            if is_unsigned(part) && piece.is_empty() {
                return;
            }
            if is_unsigned(part)
                && let Some(last) = self.parts.last_mut()
                && is_unsigned(last)
                && last["thought"] == part["thought"]
                && let Some(Value::String(text)) = last.get_mut("text")
            {
                text.push_str(piece);
                return;
            }
        } else if let Some(name) = part["functionCall"]["name"].as_str() {
            show(Progress::Calling(name));
        }
        self.parts.push(part.clone());
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        let candidate = &chunk["candidates"][0];
        let usage = &chunk["usageMetadata"];
        if !chunk["error"].is_null() {
            return Err(Failure::in_stream(data));
        }
        let count = |name: &str| usage[name].as_u64().unwrap_or_default();
        if let Some(input) = usage["promptTokenCount"].as_u64() {
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            let usage = Usage { input, cached: count("cachedContentTokenCount"), cache_written: 0, output };
            self.usage = Some(usage.plus(self.earlier_usage));
        }
        if candidate["continuationToken"].is_string() {
            self.continuation_token = Some(candidate["continuationToken"].clone());
        }
        for part in elements(&candidate["content"]["parts"]).filter(|part| part.is_object()) {
            self.add(part, show);
        }
        match candidate["finishReason"].as_str().or(chunk["promptFeedback"]["blockReason"].as_str()) {
            None | Some("FINISH_REASON_UNSPECIFIED") => {}
            Some("STOP") => self.stop = Some(Stop::Finished),
            Some("MAX_TOKENS" | "CONTINUATION") => self.stop = Some(Stop::OutputLimit),
            Some(reason) if SLIPS.contains(&reason) => return Err(Failure::in_stream(reason)),
            Some(reason @ "MISSING_THOUGHT_SIGNATURE") => {
                return Err(Failure::in_stream(&json!({"code": 400, "message": reason}).to_string()));
            }
            Some(_) => self.stop = Some(Stop::Refused),
        }
        Ok(false)
    }

    fn continuation(&mut self) -> Option<(&'static str, Value)> {
        let token = self.continuation_token.take().filter(|_| self.stop == Some(Stop::OutputLimit))?;
        self.earlier_usage = self.usage.unwrap_or_default();
        self.stop = None;
        Some(("continuationToken", token))
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let block = |part: &Value| match part.get("functionCall") {
            Some(call) => {
                let arguments = call.get("args").map(Value::to_string).unwrap_or_default();
                Block::Call(Call { id: text_at(call, "id"), name: text_at(call, "name"), arguments, ..Call::default() })
            }
            None if part["thought"] == true => Block::Thinking { text: text_at(part, "text"), raw: Value::Null },
            None => Block::Text(text_at(part, "text")),
        };
        let mut blocks = Vec::new();
        for part in &self.parts {
            match (blocks.last_mut(), block(part)) {
                (Some(Block::Text(text)), Block::Text(more)) => text.push_str(&more),
                (_, other) => blocks.push(other),
            }
        }
        let native = Some(NativeReply { api: Api::Gemini, items: self.parts });
        Some(Reply { blocks, usage: self.usage, stop: self.stop?, native, ..Reply::default() })
    }
}
