//! The wire format of `/v1/chat/completions`.

use axum::response::sse::Event;
use serde_json::{Value, json};

use super::Format;
use super::conversation::{Request, refuse_structured_output};
use super::error::Refusal;
use super::turn::{Answered, Heading, Progress, Usage};

pub struct Chat {
    heading: Heading,
    wants_usage: bool,
}

fn usage_json(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.total(),
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    })
}

fn event(data: Value) -> Event {
    Event::default().data(data.to_string())
}

impl Chat {
    fn object(&self, kind: &str, choices: Value, usage: Option<Usage>) -> Value {
        let Heading { id, model, created } = &self.heading;
        json!({
            "id": format!("chatcmpl-{id}"),
            "object": kind,
            "created": created,
            "model": model,
            "choices": choices,
            "usage": usage.map(usage_json),
        })
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Event {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        event(self.object("chat.completion.chunk", choices, None))
    }
}

impl Format for Chat {
    fn parse(body: &Value) -> Result<Request, Refusal> {
        if !body["n"].is_null() && body["n"] != 1 {
            return Err(Refusal::invalid("n", "an agent gives one answer, so n has to be 1"));
        }
        refuse_structured_output(&body["response_format"], "response_format")?;
        let messages = body["messages"].as_array();
        let messages = messages.ok_or_else(|| Refusal::invalid("messages", "messages has to be a list"))?;
        let wants_usage = body["stream_options"]["include_usage"] == true;
        Request { wants_usage, ..Request::new(body)? }.with_messages(messages, "messages")
    }

    fn new(heading: Heading, request: &Request) -> Self {
        Self { heading, wants_usage: request.wants_usage }
    }

    fn whole(&self, answered: &Answered) -> Value {
        let message = json!({"role": "assistant", "content": answered.text, "refusal": null});
        let choices = json!([{"index": 0, "message": message, "finish_reason": "stop", "logprobs": null}]);
        self.object("chat.completion", choices, answered.usage)
    }

    fn opening(&mut self) -> Vec<Event> {
        vec![self.chunk(json!({"role": "assistant", "content": ""}), None)]
    }

    fn events(&mut self, progress: &Progress) -> Vec<Event> {
        match progress {
            Progress::Text(text) => vec![self.chunk(json!({"content": text}), None)],
            // Chat clients show this field apart from the answer. `tool_calls` would ask them to run something.
            Progress::Notes(notes) => vec![self.chunk(json!({"reasoning_content": notes}), None)],
            Progress::Answered(answered) => {
                let mut events = vec![self.chunk(json!({}), Some("stop"))];
                if self.wants_usage {
                    events.push(event(self.object("chat.completion.chunk", json!([]), answered.usage)));
                }
                events.push(Event::default().data("[DONE]"));
                events
            }
        }
    }

    fn failure(&mut self, refusal: &Refusal) -> Vec<Event> {
        vec![event(json!({"error": refusal.to_json()}))]
    }
}
