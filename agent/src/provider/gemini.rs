//! Gemini's `generateContent`. A thought signature has to go back on the very part that carried it.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use ws_log::context::{CallResult, Context, Entry};
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, ToolSpec, Usage};
use ws_log::settings::Effort;

use super::{
    Api, Decoder, Endpoint, Failure, Model, ModelFacts, OnProgress, Progress, WireFormat, elements, sendable_arguments,
    text_at,
};

pub const FORMAT: WireFormat =
    WireFormat { request, models_path: "models?pageSize=1000", completion, decoder: || Box::<Stream>::default() };

/// What Google accepts on a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";
/// With these reasons the model slipped, and may well not do so again.
const SLIPS: &[&str] = &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "OTHER"];

fn request(endpoint: &Endpoint, method: Method, path: &str) -> RequestBuilder {
    let base = endpoint.base_url.trim_end_matches('/');
    let version = if base.ends_with("/v1") || base.ends_with("/v1beta") { "" } else { "/v1beta" };
    let request = endpoint.client.request(method, format!("{base}{version}/{path}"));
    match &endpoint.key {
        Some(key) => request.header("x-goog-api-key", key),
        None => request,
    }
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

fn completion(model: &Model, facts: &ModelFacts, context: &Context) -> RequestBuilder {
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
    for entry in &context.entries {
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
    let mut body = json!({"systemInstruction": {"parts": [{"text": context.system}]}});
    if !context.tools.is_empty() {
        body["tools"] = json!([{"functionDeclarations": context.tools.iter().map(declaration).collect::<Vec<_>>()}]);
    }
    body["contents"] =
        contents.into_iter().map(|content| json!({"role": content.role, "parts": content.parts})).collect();
    if facts.thinking.is_some() {
        let mut thinking = json!({"includeThoughts": true});
        match model.reasoning {
            Effort::Auto => {}
            Effort::Off => thinking["thinkingLevel"] = "MINIMAL".into(),
            Effort::Max => thinking["thinkingLevel"] = "XHIGH".into(),
            effort => thinking["thinkingLevel"] = effort.to_string().to_uppercase().into(),
        }
        body["generationConfig"] = json!({"thinkingConfig": thinking});
    }
    if model.is_fast {
        body["serviceTier"] = "priority".into();
    }
    model.endpoint.request(Method::POST, &format!("models/{}:streamGenerateContent?alt=sse", model.id)).json(&body)
}

#[derive(Default)]
struct Stream {
    parts: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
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
            return Err(Failure::InStream(data.into()));
        }
        let count = |name: &str| usage[name].as_u64().unwrap_or_default();
        if let Some(input) = usage["promptTokenCount"].as_u64() {
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            self.usage = Some(Usage { input, cached: count("cachedContentTokenCount"), cache_written: 0, output });
        }
        for part in elements(&candidate["content"]["parts"]).filter(|part| part.is_object()) {
            self.add(part, show);
        }
        match candidate["finishReason"].as_str().or(chunk["promptFeedback"]["blockReason"].as_str()) {
            None | Some("FINISH_REASON_UNSPECIFIED") => {}
            Some("STOP") => self.stop = Some(Stop::Finished),
            Some("MAX_TOKENS" | "CONTINUATION") => self.stop = Some(Stop::OutputLimit),
            Some(reason) if SLIPS.contains(&reason) => return Err(Failure::InStream(reason.into())),
            Some(reason @ "MISSING_THOUGHT_SIGNATURE") => return Err(Failure::Refused(reason.into())),
            Some(_) => self.stop = Some(Stop::Refused),
        }
        Ok(false)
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
