//! OpenCode's questions as a form of ACP, and a filled form as its answers.

use serde_json::{Map, Value, json};

use crate::outside::acp::form;
use crate::outside::watch::items;

fn field_name(place: usize) -> String {
    format!("question_{place}")
}

pub fn request(asked: &Value) -> Value {
    let mut fields = Map::new();
    for (place, question) in items(&asked["questions"]).iter().enumerate() {
        let choice = |option: &Value| json!({"const": option["label"], "description": option["description"]});
        let choices: Vec<_> = items(&question["options"]).iter().map(choice).collect();
        let field = if question["multiple"] == true {
            json!({"type": "array", "title": question["question"], "items": {"anyOf": choices}})
        } else {
            json!({"type": "string", "title": question["question"], "oneOf": choices})
        };
        fields.insert(field_name(place), field);
        if question["custom"] != false {
            fields.insert(format!("{}_custom", field_name(place)), json!({"type": "string"}));
        }
    }
    let params = json!({
        "sessionId": asked["sessionID"],
        "toolCallId": asked["tool"]["callID"],
        "mode": "form",
        "message": form::ONLY_QUESTIONS,
        "requestedSchema": {"type": "object", "properties": fields},
    });
    json!({"jsonrpc": "2.0", "id": asked["id"], "method": form::METHOD, "params": params})
}

/// Each of the `count` questions gets a list of labels, which is empty where the person gave none.
pub fn answers(content: &Value, count: usize) -> Vec<Value> {
    let answer = |place| {
        let name = field_name(place);
        match content.get(format!("{name}_custom")).or(content.get(name)) {
            Some(Value::Array(labels)) => json!(labels),
            Some(label) => json!([label]),
            None => json!([]),
        }
    };
    (0..count).map(answer).collect()
}
