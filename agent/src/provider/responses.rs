//! OpenAI's Responses API. Nothing is stored on their side, so every output item is sent back.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use ws_log::context::{Context, Entry};
use ws_log::event::{Block, Call, Image, NativeReply, Reply, Stop, ToolSpec, Usage};

use super::{
    Api, Decoder, Failure, Model, ModelFacts, OnProgress, Progress, WireFormat, elements, sendable_arguments, text_at,
};

pub const FORMAT: WireFormat = WireFormat {
    request: |endpoint, method, path| endpoint.with_bearer(method, &endpoint.base_url, path),
    models_path: "models",
    completion,
    decoder: || Box::<Stream>::default(),
};

fn content(text: &str, images: &[Image]) -> Value {
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    for image in images {
        parts.push(json!({"type": "input_image", "image_url": image.url(), "detail": "auto"}));
    }
    parts.into()
}

/// A block as an item, for a reply whose own items cannot be sent.
fn rebuilt(block: &Block) -> Option<Value> {
    match block {
        Block::Text(text) => Some(json!({"type": "message", "role": "assistant", "content": text})),
        Block::Thinking { .. } => None,
        Block::Call(call) => {
            let arguments = sendable_arguments(call).to_string();
            Some(json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}))
        }
    }
}

fn declaration(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn completion(model: &Model, _: &ModelFacts, context: &Context) -> RequestBuilder {
    let mut input = Vec::new();
    for entry in &context.entries {
        match entry {
            Entry::User(message) => {
                input.push(json!({"role": "user", "content": content(&message.text, &message.images)}))
            }
            Entry::Assistant(reply, results) => {
                match model.native(reply) {
                    Some(items) => input.extend_from_slice(items),
                    None => input.extend(reply.blocks.iter().filter_map(rebuilt)),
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
    let mut tools: Value = context.tools.iter().map(declaration).collect();
    if model.endpoint.is_subscription && !context.tools.is_empty() {
        tools = json!([{"type": "namespace", "name": "ws", "description": "The workspace's tools.", "tools": tools}]);
    }
    let mut body = json!({
        "model": model.id,
        "stream": true,
        "store": false,
        "prompt_cache_key": model.cache_key,
        "instructions": context.system,
        "tools": tools,
    });
    body["input"] = input.into();
    // The models from before reasoning refuse the field.
    if !model.id.starts_with("gpt-4") {
        body["reasoning"] = json!({"summary": "auto"});
        if let Some(effort) = model.effort_name() {
            body["reasoning"]["effort"] = effort.into();
        }
    }
    if model.is_fast {
        body["service_tier"] = "priority".into();
    }
    model.endpoint.request(Method::POST, "responses").json(&body)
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
            "error" | "response.failed" => return Err(Failure::InStream(data.into())),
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
            "response.completed" | "response.incomplete" => self.ending = Some(event["response"].take()),
            _ if event["error"].is_object() => return Err(Failure::InStream(data.into())),
            _ => {}
        }
        Ok(self.ending.is_some())
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let ending = self.ending?;
        let blocks: Vec<_> = self.items.iter().filter_map(block).collect();
        let count = |at: &str| ending["usage"].pointer(at).and_then(Value::as_u64);
        let usage = count("/input_tokens").map(|input| Usage {
            input,
            cached: count("/input_tokens_details/cached_tokens").unwrap_or_default(),
            cache_written: count("/input_tokens_details/cache_write_tokens").unwrap_or_default(),
            output: count("/output_tokens").unwrap_or_default(),
        });
        let stop = match ending["incomplete_details"]["reason"].as_str() {
            None => Stop::Finished,
            Some("content_filter") => Stop::Refused,
            Some(_) => Stop::OutputLimit,
        };
        // Some servers refuse a whole conversation over one broken call in it.
        let native = if blocks.iter().any(is_broken_call) {
            None
        } else {
            Some(NativeReply { api: Api::Responses, items: self.items })
        };
        Some(Reply { blocks, usage, stop, native, ..Reply::default() })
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
