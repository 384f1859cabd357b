//! What each model API streams. Every reply counts 100 tokens in, 40 of them cached, and 20 out.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Step, Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Anthropic,
    Responses,
    Gemini,
    Ollama,
}

pub const BEDROCK_PATH: &str = "/invoke-with-response-stream";

/// An event in AWS's binary framing. One with `exception` becomes an exception of that name.
pub fn aws_frame(event: &Value) -> Vec<u8> {
    let (kinds, payload) = match event["exception"].as_str() {
        Some(name) => {
            ([(":message-type", "exception"), (":exception-type", name)], json!({"message": event["message"]}))
        }
        None => (
            [(":message-type", "event"), (":event-type", "chunk")],
            json!({"bytes": BASE64_STANDARD.encode(event.to_string())}),
        ),
    };
    let mut headers = Vec::new();
    for (name, value) in kinds {
        headers.extend([&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat());
    }
    let payload = payload.to_string().into_bytes();
    let mut frame =
        [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(Api::crc32(&frame).to_be_bytes());
    frame.extend([headers, payload].concat());
    frame.extend(Api::crc32(&frame).to_be_bytes());
    frame
}

/// The answer to any request that is not for a reply.
pub fn description(path: &str) -> Value {
    let thinking = json!({"thinking": {"types": {"adaptive": {"supported": true}}}});
    match path {
        "/api/tags" => json!({"models": [{"name": "m"}, {"name": "other"}]}),
        "/api/show" => json!({"model_info": {"llama.context_length": 131072}, "capabilities": ["tools", "thinking"]}),
        _ => json!({
            "data": [{"id": "m", "max_input_tokens": 100_000, "capabilities": thinking}, {"id": "other"}],
            "models": [{"name": "models/m", "inputTokenLimit": 100_000, "thinking": true}, {"name": "models/other"}],
        }),
    }
}

impl Api {
    pub const ALL: [Self; 5] = [Self::Chat, Self::Anthropic, Self::Responses, Self::Gemini, Self::Ollama];

    pub fn at(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/messages", Self::Anthropic),
            (BEDROCK_PATH, Self::Anthropic),
            (":streamRawPredict", Self::Anthropic),
            ("/responses", Self::Responses),
            (":streamGenerateContent", Self::Gemini),
            ("/api/chat", Self::Ollama),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, api)| api)
    }

    /// The checksum of AWS's frames, and of PNG.
    pub fn crc32(bytes: &[u8]) -> u32 {
        let mut crc = u32::MAX;
        for byte in bytes {
            crc ^= u32::from(*byte);
            for _ in 0..8 {
                crc = (crc >> 1) ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
            }
        }
        !crc
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn frame(self, event: &Value) -> String {
        match event["type"].as_str() {
            _ if self == Self::Ollama => format!("{event}\n"),
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        }
    }

    pub fn opening(self, request: usize) -> Vec<Value> {
        let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1});
        let message = json!({"id": format!("msg_{request}"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
        match self {
            Self::Anthropic => vec![json!({"type": "message_start", "message": message})],
            Self::Responses => {
                vec![json!({"type": "response.created", "response": {"id": format!("resp_{request}"), "output": []}})]
            }
            _ => Vec::new(),
        }
    }

    pub fn events(self, step: &Step, earlier: &[&Step], request: usize) -> Vec<Value> {
        let index = earlier.len();
        let id = format!("call_{request}_{index}");
        let object = |arguments: &str| serde_json::from_str::<Value>(arguments).unwrap();
        let part = |part: Value| vec![json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})];
        let message =
            |field: &str, value: Value| vec![json!({"message": {"role": "assistant", field: value}, "done": false})];
        match (self, step) {
            (Self::Chat, _) => chat(step, count_calls(earlier), id),
            (Self::Anthropic, _) => anthropic(step, index, format!("toolu_{request}_{index}")),
            (Self::Responses, _) => responses(step, index, id),
            (Self::Gemini, Step::Text(text)) => part(json!({"text": text})),
            (Self::Gemini, Step::Thinking(text)) => part(json!({"text": text, "thought": true})),
            (Self::Gemini, Step::Call(name, arguments)) => part(
                json!({"functionCall": {"name": name, "args": object(arguments)}, "thoughtSignature": "c2lnLys9PQ=="}),
            ),
            (Self::Ollama, Step::Text(text)) => message("content", json!(text)),
            (Self::Ollama, Step::Thinking(text)) => message("thinking", json!(text)),
            (Self::Ollama, Step::Call(name, arguments)) => {
                message("tool_calls", json!([{"function": {"name": name, "arguments": object(arguments)}}]))
            }
            _ => unreachable!(),
        }
    }

    pub fn closing(self, sent: &[&Step], request: usize) -> Vec<Value> {
        let has_calls = count_calls(sent) > 0;
        match self {
            Self::Chat => vec![
                json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}),
                json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}}}),
            ],
            Self::Anthropic => vec![
                json!({"type": "message_delta", "delta": {"stop_reason": if has_calls { "tool_use" } else { "end_turn" }},
                    "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}}),
                json!({"type": "message_stop"}),
            ],
            Self::Responses => {
                let item = |at| self.events(sent[at], &sent[..at], request).pop().unwrap()["item"].take();
                let output: Vec<_> = (0..sent.len()).map(item).collect();
                vec![
                    json!({"type": "response.completed", "response": {"id": format!("resp_{request}"), "output": output, "usage":
                {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 20, "total_tokens": 120}}}),
                ]
            }
            Self::Gemini => vec![
                json!({"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}], "usageMetadata":
                {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 15, "thoughtsTokenCount": 5, "totalTokenCount": 120}}),
            ],
            Self::Ollama => vec![
                json!({"message": {"role": "assistant", "content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}),
            ],
        }
    }
}

fn count_calls(steps: &[&Step]) -> usize {
    steps.iter().filter(|step| matches!(step, Step::Call(..))).count()
}

fn chat(step: &Step, index: usize, id: String) -> Vec<Value> {
    let deltas = match step {
        Step::Text(text) => vec![json!({"content": text})],
        Step::Thinking(text) => vec![json!({"reasoning_content": text})],
        Step::Call(name, arguments) => vec![
            json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name}}]}),
            json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}),
        ],
        _ => unreachable!(),
    };
    deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect()
}

fn anthropic(step: &Step, index: usize, id: String) -> Vec<Value> {
    let (block, deltas) = match step {
        Step::Text(text) => (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})]),
        Step::Thinking(text) => (
            json!({"type": "thinking", "thinking": ""}),
            vec![
                json!({"type": "thinking_delta", "thinking": text}),
                json!({"type": "signature_delta", "signature": "sig/+=="}),
            ],
        ),
        Step::Call(name, arguments) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            vec![json!({"type": "input_json_delta", "partial_json": arguments})],
        ),
        _ => unreachable!(),
    };
    let deltas = deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta}));
    let start = json!({"type": "content_block_start", "index": index, "content_block": block});
    [start].into_iter().chain(deltas).chain([json!({"type": "content_block_stop", "index": index})]).collect()
}

fn responses(step: &Step, index: usize, id: String) -> Vec<Value> {
    let (item, delta) = match step {
        Step::Text(text) => (
            json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "phase": "final_answer", "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}]}),
            Some(("response.output_text.delta", text)),
        ),
        Step::Thinking(text) => (
            json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [{"type": "summary_text", "text": text}], "encrypted_content": "sig/+=="}),
            Some(("response.reasoning_summary_text.delta", text)),
        ),
        Step::Call(name, arguments) => {
            let mut item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
            if let Some((namespace, inner)) = name.split_once('.') {
                (item["namespace"], item["name"]) = (namespace.into(), inner.into());
            }
            (item, None)
        }
        _ => unreachable!(),
    };
    let mut begun = item.clone();
    begun.as_object_mut().unwrap().extend([("content".into(), json!([])), ("encrypted_content".into(), json!("si"))]);
    let event = |kind: &str, field: &str, value: Value| json!({"type": kind, "item_id": item["id"], "output_index": index, "content_index": 0, "summary_index": 0, field: value});
    let part = json!({"type": "output_text", "text": "", "annotations": []});
    let events = [
        Some(event("response.output_item.added", "item", begun)),
        matches!(step, Step::Text(_)).then(|| event("response.content_part.added", "part", part)),
        delta.map(|(kind, text)| event(kind, "delta", json!(text))),
        Some(event("response.output_item.done", "item", item.clone())),
    ];
    events.into_iter().flatten().collect()
}
