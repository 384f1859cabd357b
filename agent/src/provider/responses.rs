//! OpenAI's Responses API. Nothing is stored on their side, so every output item is sent back.

use serde_json::{Value, json};
use ws_log::context::Entry;
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, ToolSpec, Usage};

use super::{
    Api, Decoder, Envelope, Failure, Model, ModelFacts, OnProgress, Progress, Prompt, Quirk, WireFormat, elements,
    levels, sendable_arguments, text_at,
};

pub const FORMAT: WireFormat = WireFormat {
    root: str::to_owned,
    key_header: "authorization",
    models_path: "models",
    envelope,
    messages_field: "input",
    messages,
    decoder: || Box::<Stream>::default(),
};

/// A ChatGPT plan takes functions only inside a namespace.
const NAMESPACE: &str = "ws";

fn content(text: &str, images: &[Image]) -> Value {
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    for image in images {
        parts.push(json!({"type": "input_image", "image_url": image.url(), "detail": "auto"}));
    }
    parts.into()
}

/// A block as an item, for a reply whose own items cannot be sent.
fn rebuilt(model: &Model, block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({"type": "message", "role": "assistant", "content": text})),
        Block::Thinking { .. } => None,
        Block::Call(call) => {
            let arguments = sendable_arguments(call).to_string();
            let mut item =
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments});
            if model.endpoint.is_subscription {
                item["namespace"] = NAMESPACE.into();
            }
            Some(item)
        }
    }
}

fn declaration(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn messages(model: &Model, _: &ModelFacts, entries: &[Entry]) -> Vec<Value> {
    let mut input = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(message) => {
                input.push(json!({"role": "user", "content": content(&message.text, &message.images)}))
            }
            Entry::Assistant(reply, results) => {
                match model.native(reply) {
                    Some(items) => input.extend_from_slice(items),
                    None => input.extend(reply.blocks.iter().filter_map(|block| rebuilt(model, block))),
                }
                for result in results {
                    let output = if result.images.is_empty() {
                        json!(result.output)
                    } else {
                        content(&result.output, &result.images)
                    };
                    input.push(json!({"type": "function_call_output", "call_id": result.call_id, "output": output}));
                }
            }
        }
    }
    input
}

fn envelope(prompt: &Prompt) -> Envelope {
    let Prompt { model, facts, .. } = prompt;
    let mut tools: Value = prompt.tools.iter().map(|tool| declaration(tool)).collect();
    if model.endpoint.is_subscription && !prompt.tools.is_empty() {
        tools =
            json!([{"type": "namespace", "name": NAMESPACE, "description": "The workspace's tools.", "tools": tools}]);
    }
    let mut fields = json!({"model": model.id, "stream": true, "store": false, "instructions": prompt.system});
    fields["tools"] = tools;
    if !facts.has(&Quirk::NoCaching) {
        fields["prompt_cache_key"] = model.cache_key.as_str().into();
    }
    let mut level = None;
    // The models from before reasoning refuse the field.
    if !model.id.starts_with("gpt-4") && !facts.has(&Quirk::NoThinking) {
        if !facts.has(&Quirk::NoThinkingSummaries) {
            fields["reasoning"]["summary"] = "auto".into();
        }
        level = prompt.level(levels::ALL);
    }
    if let Some(level) = level {
        fields["reasoning"]["effort"] = level.into();
    }
    if model.is_fast {
        fields["service_tier"] = "priority".into();
    }
    Envelope { path: "responses".into(), fields, level, ..Envelope::default() }
}

#[derive(Default)]
struct Stream {
    /// Only finished items are kept: an item's encrypted reasoning can be incomplete before that.
    items: Vec<Value>,
    ending: Option<Value>,
}

impl Decoder for Stream {
    fn feed(&mut self, data: &str, show: OnProgress) -> Result<bool, Failure> {
        let mut event: Value = serde_json::from_str(data).unwrap_or_default();
        let delta = event["delta"].as_str().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "error" | "response.failed" => return Err(Failure::in_stream(data)),
            "response.output_text.delta" | "response.refusal.delta" => show(Progress::Text(delta)),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                show(Progress::Thinking(delta))
            }
            "response.reasoning_summary_part.done" => show(Progress::Thinking("\n\n")),
            "response.output_item.added" => {
                if let Some(name) = event["item"]["name"].as_str() {
                    show(Progress::Calling(name));
                }
            }
            "response.output_item.done" if event["item"].is_object() => self.items.push(event["item"].take()),
            "response.completed" if event["response"]["error"].is_object() => return Err(Failure::in_stream(data)),
            "response.completed" | "response.incomplete" => self.ending = Some(event["response"].take()),
            _ if event["error"].is_object() => return Err(Failure::in_stream(data)),
            _ => {}
        }
        Ok(self.ending.is_some())
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let ending = self.ending?;
        let mut items = self.items;
        // Some gateways give the items only here.
        if items.is_empty() {
            items.extend(elements(&ending["output"]).filter(|item| item.is_object()).cloned());
        }
        // Reasoning is refused without the item that followed it.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        let blocks: Vec<_> = items.iter().filter_map(block).collect();
        let count = |at: &str| ending["usage"].pointer(at).and_then(Value::as_u64);
        let usage = count("/input_tokens").map(|input| Usage {
            input,
            cached: count("/input_tokens_details/cached_tokens").unwrap_or_default(),
            cache_written: count("/input_tokens_details/cache_write_tokens").unwrap_or_default(),
            output: count("/output_tokens").unwrap_or_default(),
        });
        let stop = match ending["incomplete_details"]["reason"].as_str() {
            None if ending["status"] == "incomplete" => Stop::OutputLimit,
            None => Stop::Finished,
            Some("content_filter") => Stop::Refused,
            Some(_) => Stop::OutputLimit,
        };
        // Some servers refuse a whole conversation over one broken call in it.
        let native =
            if blocks.iter().any(is_broken_call) { None } else { Some(NativeReply { api: Api::Responses, items }) };
        let cost = super::price::reported_cost(&ending["usage"]);
        Some(Reply { blocks, usage, cost, stop, native, ..Reply::default() })
    }
}

fn is_broken_call(block: &Block) -> bool {
    let Block::Call(call) = block else { return false };
    call.id.is_empty() || serde_json::from_str::<Value>(&call.arguments).is_err()
}

fn block(item: &Value) -> Option<Block> {
    let texts =
        |name: &str| elements(&item[name]).filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
    match item["type"].as_str()? {
        "message" => Some(Block::Text(texts("content").collect())),
        "reasoning" => {
            let text = texts("summary").chain(texts("content")).collect::<Vec<_>>().join("\n\n");
            Some(Block::Thinking { text, raw: Value::Null })
        }
        "function_call" => {
            let [id, name, arguments] = ["call_id", "name", "arguments"].map(|field| text_at(item, field));
            Some(Block::Call(Call { id, name, arguments, ..Call::default() }))
        }
        _ => None,
    }
}
