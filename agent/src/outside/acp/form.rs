//! An agent's form (an elicitation), as the questions that a person is asked and the answer that the agent gets.

use serde_json::{Map, Value, json};
use ws_log::CallKey;
use ws_log::event::{Answer, Call, Event, Question, QuestionKind};
use ws_log::ledger::OpenCall;

use super::permission;
use crate::Host;
use crate::outside::watch::{items, text};

pub const METHOD: &str = "elicitation/create";

/// Claude Code and Codex follow a choice with a field for other words, whose name has one of these endings.
const OTHER_WORDS_ENDINGS: &[&str] = &["_custom", "_note"];
/// Codex wants this choice together with other words, and a person need not see it.
const NONE_OF_THE_ABOVE: &str = "None of the above";
/// These messages say nothing that the questions do not.
pub const ONLY_QUESTIONS: &str = "Please answer the following questions.";
const EMPTY_MESSAGES: &[&str] = &[ONLY_QUESTIONS, "Codex needs your input to continue."];

pub struct Form {
    /// There is at least one.
    pub fields: Vec<Field>,
}

pub struct Field {
    name: String,
    pub question: Question,
    /// What the agent gets for each of the question's choices.
    values: Vec<Value>,
    other_words: OtherWords,
    is_required: bool,
}

/// What becomes of an answer that is none of the choices.
enum OtherWords {
    Refused,
    Text,
    Integer,
    Number,
    /// It goes in another field, and this one gets `choice`.
    InField {
        name: String,
        choice: Option<Value>,
    },
}

struct Choice {
    value: Value,
    label: String,
    note: String,
}

fn choices_of(schema: &Value) -> Vec<Choice> {
    let plain = |value: Value, label: &str| Choice { value, label: label.into(), note: String::new() };
    if schema["type"] == "boolean" {
        return vec![plain(true.into(), "Yes"), plain(false.into(), "No")];
    }
    let schema = schema.get("items").unwrap_or(schema);
    let label_of = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut choices = Vec::new();
    for option in items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"])) {
        let label = label_of(option.get("title").unwrap_or(&option["const"]));
        choices.push(Choice { value: option["const"].clone(), label, note: text(&option["description"]) });
    }
    for (place, value) in items(&schema["enum"]).iter().enumerate() {
        choices.push(plain(value.clone(), &label_of(schema["enumNames"].get(place).unwrap_or(value))));
    }
    choices
}

/// Claude Code and Codex put a short heading beside a question, each in the place where the other has the question.
fn subject_of(name: &str, schema: &Value, message: &str) -> String {
    let title = text(&schema["title"]);
    let description = text(&schema["description"]);
    if EMPTY_MESSAGES.contains(&message) {
        return if title.len() > description.len() { title } else { description };
    }
    if name == "question_0" {
        return message.into();
    }
    let title = if title.is_empty() { name } else { &title };
    if description.is_empty() { format!("{message}\n{title}") } else { format!("{message}\n{title}: {description}") }
}

impl Field {
    fn new(name: &str, properties: &Map<String, Value>, params: &Value) -> Self {
        let schema = &properties[name];
        let mut choices = choices_of(schema);
        let mut twins = OTHER_WORDS_ENDINGS.iter().map(|ending| format!("{name}{ending}"));
        let other_words = if choices.is_empty() {
            match schema["type"].as_str() {
                Some("integer") => OtherWords::Integer,
                Some("number") => OtherWords::Number,
                _ => OtherWords::Text,
            }
        } else if let Some(twin) = twins.find(|twin| properties.get(twin).is_some_and(is_free_text)) {
            let choice = choices.pop_if(|choice| choice.label == NONE_OF_THE_ABOVE).map(|choice| choice.value);
            OtherWords::InField { name: twin, choice }
        } else {
            OtherWords::Refused
        };
        let mut choice_notes: Vec<_> = choices.iter().map(|choice| choice.note.clone()).collect();
        if choice_notes.iter().all(String::is_empty) {
            choice_notes.clear();
        }
        let question = Question {
            action: "have an answer".into(),
            subject: subject_of(name, schema, params["message"].as_str().unwrap_or_default()),
            choices: Some(choices.iter().map(|choice| choice.label.clone()).collect()),
            choice_notes,
            kind: if schema["type"] == "array" { QuestionKind::MultipleChoice } else { QuestionKind::Plain },
            ..Question::default()
        };
        Self {
            name: name.into(),
            question,
            values: choices.into_iter().map(|choice| choice.value).collect(),
            other_words,
            is_required: items(&params["requestedSchema"]["required"]).iter().any(|required| required == name),
        }
    }

    /// A form with nothing to fill in takes a yes or a no.
    fn confirmation(params: &Value) -> Self {
        let message = text(&params["message"]);
        let question = match params["url"].as_str() {
            Some(url) => Question {
                action: "have you open a page".into(),
                subject: format!("{message}\n{url}"),
                ..Question::default()
            },
            None => Question { action: "go on".into(), subject: message, ..Question::default() },
        };
        Self { name: String::new(), question, values: Vec::new(), other_words: OtherWords::Refused, is_required: true }
    }

    /// Adds a person's reply to `content`. If the field cannot take it, this says what it would take.
    fn fill(&self, reply: &str, content: &mut Map<String, Value>) -> Result<(), &'static str> {
        let value = match self.question.find_choices(reply) {
            Some(places) if self.question.kind == QuestionKind::MultipleChoice => {
                places.iter().map(|place| self.values[*place].clone()).collect()
            }
            Some(places) => self.values[places[0]].clone(),
            None => match &self.other_words {
                OtherWords::Refused => return Err("The answer has to be one of the choices."),
                OtherWords::Text => reply.into(),
                OtherWords::Integer => reply.parse::<i64>().or(Err("The answer has to be a whole number."))?.into(),
                OtherWords::Number => {
                    reply.parse::<serde_json::Number>().or(Err("The answer has to be a number."))?.into()
                }
                OtherWords::InField { name, choice } => {
                    content.insert(name.clone(), reply.into());
                    let Some(choice) = choice else { return Ok(()) };
                    choice.clone()
                }
            },
        };
        content.insert(self.name.clone(), value);
        Ok(())
    }

    /// Waits for an answer that the field can take, and asks again after any other. Gives `None` if none will come.
    async fn await_answer(&self, host: &dyn Host, call: CallKey, content: &mut Map<String, Value>) -> Option<Answer> {
        loop {
            let OpenCall { answer, reply, .. } = permission::settled(host, call).await?;
            let Some(reply) = reply else { return answer };
            let Err(hint) = self.fill(&reply, content) else { return answer };
            let question = Question { subject: format!("{}\n{hint}", self.question.subject), ..self.question.clone() };
            if let Err(error) = host.record(Event::Asked { call, question }) {
                tracing::warn!(%error, "an agent's question cannot be asked again");
                return None;
            }
        }
    }
}

fn is_free_text(schema: &Value) -> bool {
    schema["type"] == "string" && choices_of(schema).is_empty()
}

/// Whether a call is for nothing but a form's questions. One of an MCP server's tools may raise a form too.
pub fn asks_questions(call: &Call) -> bool {
    serde_json::from_str::<Value>(&call.arguments).is_ok_and(|arguments| arguments["questions"].is_array())
}

pub fn cancelled() -> Value {
    json!({"action": "cancel"})
}

impl Form {
    pub fn read(params: &Value) -> Self {
        let properties = params["requestedSchema"]["properties"].as_object().cloned().unwrap_or_default();
        let mut fields: Vec<_> = properties.keys().map(|name| Field::new(name, &properties, params)).collect();
        let mut twins = Vec::new();
        for field in &fields {
            if let OtherWords::InField { name, .. } = &field.other_words {
                twins.push(name.clone());
            }
        }
        fields.retain(|field| !twins.contains(&field.name));
        if fields.is_empty() {
            fields.push(Field::confirmation(params));
        }
        Self { fields }
    }

    /// Gives the agent's answer, once a person has dealt with `calls`, which has a call for each field.
    pub async fn await_response(&self, host: &dyn Host, calls: &[CallKey]) -> Value {
        let declined = json!({"action": "decline"});
        let mut content = Map::new();
        let mut has_answer = false;
        for (field, call) in self.fields.iter().zip(calls) {
            match field.await_answer(host, *call, &mut content).await {
                None => return cancelled(),
                Some(answer) if answer.is_approval() => has_answer = true,
                Some(_) if field.is_required => return declined,
                Some(_) => {}
            }
        }
        if has_answer { json!({"action": "accept", "content": content}) } else { declined }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(properties: Value, reply: &str) -> Result<Value, &'static str> {
        let form = Form::read(&json!({"message": "Which?", "requestedSchema": {"properties": properties}}));
        assert_eq!(form.fields.len(), 1);
        let mut content = Map::new();
        form.fields[0].fill(reply, &mut content)?;
        Ok(content.into())
    }

    #[test]
    fn a_reply_becomes_the_value_that_its_field_takes() {
        let options = json!([{"const": "a", "title": "Ay"}, {"const": "b", "title": "Bee"}]);
        let words = json!({"type": "string"});
        let with_twin = json!({"q": {"type": "string", "oneOf": options}, "q_custom": words});
        assert_eq!(filled(with_twin.clone(), "2"), Ok(json!({"q": "b"})));
        assert_eq!(filled(with_twin.clone(), "ay"), Ok(json!({"q": "a"})));
        assert_eq!(filled(with_twin, "3"), Ok(json!({"q_custom": "3"})));

        let several = json!({"q": {"type": "array", "items": {"anyOf": options}}});
        for reply in ["2, 1", "1 2 2", "Ay,Bee"] {
            assert_eq!(filled(several.clone(), reply), Ok(json!({"q": ["a", "b"]})));
        }
        assert!(filled(several, "1, 9").is_err());

        let of_codex = json!({"q": {"type": "string", "enum": ["a", NONE_OF_THE_ABOVE]}, "q_note": words});
        assert_eq!(filled(of_codex, "mine"), Ok(json!({"q_note": "mine", "q": NONE_OF_THE_ABOVE})));
        assert_eq!(filled(json!({"q": {"type": "boolean"}}), "no"), Ok(json!({"q": false})));
        assert_eq!(filled(json!({"q": {"type": "number"}}), "1.5"), Ok(json!({"q": 1.5})));
        assert!(filled(json!({"q": {"type": "integer"}}), "1.5").is_err());
    }
}
