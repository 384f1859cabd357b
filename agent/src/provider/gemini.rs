//! Gemini's `generateContent`. A thought signature has to go back on the very part that carried it.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Api, Decoder, Endpoint, Failure, Model, ModelFacts, Show, Wire, elements, text_at};
use crate::Progress;
use crate::context::{CallResult, Context, Entry};
use crate::event::{Block, Call, Reply, Stop, ToolSpec, Usage};
use crate::image::Image;
use crate::settings::Effort;

pub const WIRE: Wire =
    Wire { request, models_path: "models?pageSize=1000", completion, decoder: || Box::<Stream>::default() };

/// What Google accepts on a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";
/// The model slipped, and may well not again.
const SLIPS: &[&str] = &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE", "OTHER"];

fn request(endpoint: &Endpoint, method: Method, path: &str) -> RequestBuilder {
    let base = endpoint.base_url.trim_end_matches('/');
    let version = if base.ends_with("/v1") || base.ends_with("/v1beta") { "" } else { "/v1beta" };
    let request = endpoint.client.request(method, format!("{base}{version}/{path}"));
    endpoint.key.iter().fold(request, |request, key| request.header("x-goog-api-key", key))
}

fn image(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.data}})
}

fn rebuilt(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({"text": text})),
        Block::Thinking { .. } => None,
        Block::Call(call) => {
            let call = json!({"name": call.name, "args": super::sendable_arguments(call)});
            Some(json!({"functionCall": call, "thoughtSignature": FOREIGN_SIGNATURE}))
        }
    }
}

fn response((call, result): (&Value, &CallResult)) -> Value {
    let outcome = if result.is_error { "error" } else { "output" };
    let mut response = json!({"name": result.tool, "response": {outcome: result.output}});
    call.get("id").into_iter().for_each(|id| response["id"] = id.clone());
    json!({"functionResponse": response})
}

fn completion(model: &Model, facts: &ModelFacts, context: &Context) -> RequestBuilder {
    let mut contents: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut push = |role, parts: Vec<Value>| match contents.last_mut() {
        _ if parts.is_empty() => {}
        Some((last, earlier)) if *last == role && earlier[0].get("functionResponse").is_none() => earlier.extend(parts),
        _ => contents.push((role, parts)),
    };
    for entry in &context.entries {
        match entry {
            Entry::User(said) => {
                push("user", [json!({"text": said.text})].into_iter().chain(said.images.iter().map(image)).collect());
            }
            Entry::Assistant(reply, results) => {
                let parts =
                    model.native(reply).map_or_else(|| reply.blocks.iter().filter_map(rebuilt).collect(), Vec::from);
                let responses =
                    parts.iter().filter_map(|part| part.get("functionCall")).zip(results).map(response).collect();
                push("model", parts);
                push("user", responses);
                push("user", results.iter().flat_map(|result| &result.images).map(image).collect());
            }
        }
    }
    let mut body = json!({"systemInstruction": {"parts": [{"text": context.system}]}});
    if !context.tools.is_empty() {
        let declare = |ToolSpec { name, description, parameters }: &ToolSpec| json!({"name": name, "description": description, "parametersJsonSchema": parameters});
        body["tools"] = json!([{"functionDeclarations": context.tools.iter().map(declare).collect::<Vec<_>>()}]);
    }
    body["contents"] = contents.into_iter().map(|(role, parts)| json!({"role": role, "parts": parts})).collect();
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
    fn add(&mut self, part: &Value, show: Show) {
        let is_unsigned = |part: &Value| part.get("thoughtSignature").is_none();
        match (part["text"].as_str(), part["functionCall"]["name"].as_str()) {
            (Some(text), _) if part["thought"] == true => show(Progress::Thinking(text)),
            (Some(text), _) => show(Progress::Text(text)),
            (_, Some(name)) => show(Progress::Calling(name)),
            _ => {}
        }
        let last = self.parts.last_mut().filter(|last| is_unsigned(last) && last["thought"] == part["thought"]);
        match (part["text"].as_str().filter(|_| is_unsigned(part)), last.and_then(|last| last.get_mut("text"))) {
            (Some(""), _) => {}
            (Some(piece), Some(Value::String(text))) => text.push_str(piece),
            _ => self.parts.push(part.clone()),
        }
    }
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: Show) -> Result<bool, Failure> {
        let chunk: Value = serde_json::from_str(data).unwrap_or_default();
        let (candidate, usage) = (&chunk["candidates"][0], &chunk["usageMetadata"]);
        if !chunk["error"].is_null() {
            return Err(Failure::InStream(data.into()));
        }
        let count = |name: &str| usage[name].as_u64().unwrap_or_default();
        if let Some(input) = usage["promptTokenCount"].as_u64() {
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            self.usage = Some(Usage { input, cached: count("cachedContentTokenCount"), cache_written: 0, output });
        }
        elements(&candidate["content"]["parts"]).filter(|part| part.is_object()).for_each(|part| self.add(part, show));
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
        let mut blocks: Vec<_> = self.parts.iter().map(block).collect();
        blocks.dedup_by(|later, earlier| match (earlier, later) {
            (Block::Text(text), Block::Text(more)) => {
                text.push_str(more);
                true
            }
            _ => false,
        });
        let native = Some((Api::Gemini, self.parts));
        Some(Reply { blocks, usage: self.usage, stop: self.stop?, native, ..Reply::default() })
    }
}
