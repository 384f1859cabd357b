//! The wire format of `/v1/responses`. An answer is one message with one part.

use axum::response::sse::Event;
use serde_json::{Value, json};

use super::Format;
use super::conversation::{Request, optional_text, refuse_structured_output};
use super::error::Refusal;
use super::turn::{Answered, Heading, Progress, Usage};

pub struct Responses {
    heading: Heading,
    previous_response: Option<String>,
    next_sequence_number: u64,
}

fn usage_json(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.total(),
    })
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

impl Responses {
    fn item_id(&self) -> String {
        format!("msg_{}", self.heading.id)
    }

    fn item(&self, status: &str, content: Value) -> Value {
        json!({"id": self.item_id(), "type": "message", "role": "assistant", "status": status, "content": content})
    }

    fn response(&self, status: &str) -> Value {
        let Heading { id, model, created } = &self.heading;
        json!({
            "id": format!("resp_{id}"),
            "object": "response",
            "created_at": created,
            "model": model,
            "status": status,
            "error": null,
            "incomplete_details": null,
            "previous_response_id": self.previous_response,
            "output": [],
            "usage": null,
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": false,
        })
    }

    fn event(&mut self, kind: &str, mut fields: Value) -> Event {
        fields["type"] = kind.into();
        fields["sequence_number"] = self.next_sequence_number.into();
        self.next_sequence_number += 1;
        Event::default().event(kind).data(fields.to_string())
    }

    fn event_of_part(&mut self, kind: &str, mut fields: Value) -> Event {
        fields["item_id"] = self.item_id().into();
        fields["output_index"] = 0.into();
        fields["content_index"] = 0.into();
        self.event(kind, fields)
    }
}

impl Format for Responses {
    fn parse(body: &Value) -> Result<Request, Refusal> {
        if body["background"] == true {
            return Err(Refusal::invalid("background", "there is no background mode; stream the response instead"));
        }
        if !body["conversation"].is_null() {
            return Err(Refusal::invalid(
                "conversation",
                "there are no stored conversations; use previous_response_id",
            ));
        }
        refuse_structured_output(&body["text"]["format"], "text.format")?;
        let request = Request {
            instructions: optional_text(body, "instructions")?.unwrap_or_default(),
            previous_response: optional_text(body, "previous_response_id")?,
            ..Request::new(body)?
        };
        match &body["input"] {
            Value::String(text) => request.with_messages(&[json!({"role": "user", "content": text})], "input"),
            Value::Array(items) => request.with_messages(items, "input"),
            _ => Err(Refusal::invalid("input", "input has to be a string or a list")),
        }
    }

    fn new(heading: Heading, request: &Request) -> Self {
        Self { heading, previous_response: request.previous_response.clone(), next_sequence_number: 0 }
    }

    fn whole(&self, answered: &Answered) -> Value {
        let mut response = self.response("completed");
        response["output"] = json!([self.item("completed", json!([part(&answered.text)]))]);
        response["usage"] = answered.usage.map(usage_json).into();
        response
    }

    fn opening(&mut self) -> Vec<Event> {
        let begun = json!({"response": self.response("in_progress")});
        let item = json!({"output_index": 0, "item": self.item("in_progress", json!([]))});
        vec![
            self.event("response.created", begun.clone()),
            self.event("response.in_progress", begun),
            self.event("response.output_item.added", item),
            self.event_of_part("response.content_part.added", json!({"part": part("")})),
        ]
    }

    fn events(&mut self, progress: &Progress) -> Vec<Event> {
        match progress {
            Progress::Text(text) => {
                vec![self.event_of_part("response.output_text.delta", json!({"delta": text, "logprobs": []}))]
            }
            Progress::Notes(_) => Vec::new(),
            Progress::Answered(answered) => {
                let response = self.whole(answered);
                vec![
                    self.event_of_part("response.output_text.done", json!({"text": answered.text, "logprobs": []})),
                    self.event_of_part("response.content_part.done", json!({"part": part(&answered.text)})),
                    self.event("response.output_item.done", json!({"output_index": 0, "item": response["output"][0]})),
                    self.event("response.completed", json!({"response": response})),
                ]
            }
        }
    }

    fn failure(&mut self, refusal: &Refusal) -> Vec<Event> {
        let mut response = self.response("failed");
        response["error"] = json!({"code": "server_error", "message": refusal.message});
        // A program that reads only the text would miss `response.failed`. The field `error` makes its client raise.
        let error =
            json!({"code": refusal.code, "message": refusal.message, "param": null, "error": refusal.to_json()});
        vec![self.event("response.failed", json!({"response": response})), self.event("error", error)]
    }
}
