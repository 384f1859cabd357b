//! What a request says, whichever wire format it came in, and the digests by which a conversation is known again.

use aws_lc_rs::digest::{Context, SHA256};
use axum::http::StatusCode;
use serde_json::Value;

use super::error::Refusal;

const MAX_MESSAGES: usize = 10_000;
const DIGEST_BYTES: usize = 16;
/// A conversation whose start the client has dropped is known by this many messages before its last answer.
const TAIL_MESSAGES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
}

#[derive(Debug)]
pub struct Message {
    pub role: Role,
    pub text: String,
    /// It is of this message alone, less its white space, which clients trim and convert.
    pub digest: String,
    /// It is of all the messages up to and including this one.
    pub history_digest: String,
}

#[derive(Debug, Default)]
pub struct Request {
    pub model: Option<String>,
    /// The system and developer messages. They are no part of the history, since many clients put the time in them.
    pub instructions: String,
    /// The last one is the user's.
    pub messages: Vec<Message>,
    pub previous_response: Option<String>,
    pub is_streamed: bool,
    pub wants_usage: bool,
    /// It is of all that the agent could be sent, exactly as it came.
    pub digest: String,
}

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_le_bytes());
        context.update(part.as_bytes());
    }
    hex::encode(&context.finish().as_ref()[..DIGEST_BYTES])
}

pub fn digest_of_words(text: &str) -> String {
    digest([text.split_whitespace().collect::<String>().as_str()])
}

pub fn parse_json(bytes: &[u8]) -> Result<Value, Refusal> {
    let refusal = |why: String| Refusal::new(StatusCode::BAD_REQUEST, "invalid_json", why);
    match serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(refusal("the body has to be a JSON object".into())),
        Err(error) => Err(refusal(format!("the body is not JSON: {error}"))),
    }
}

pub fn optional_text(body: &Value, param: &'static str) -> Result<Option<String>, Refusal> {
    match &body[param] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        _ => Err(Refusal::invalid(param, format!("{param} has to be a string"))),
    }
}

/// `format` is the value of `param`, which may ask for JSON.
pub fn refuse_structured_output(format: &Value, param: &'static str) -> Result<(), Refusal> {
    if format.is_null() || format["type"] == "text" {
        return Ok(());
    }
    Err(Refusal::invalid(param, "an agent answers in text, and cannot be held to JSON"))
}

struct Content {
    text: String,
    /// The type of a part that is not text.
    other_part: Option<String>,
}

fn read_content(content: &Value, param: &'static str) -> Result<Content, Refusal> {
    let parts = match content {
        Value::Null => &[][..],
        Value::Array(parts) => parts,
        Value::String(_) => std::slice::from_ref(content),
        _ => return Err(Refusal::invalid(param, "a message's content has to be a string or a list of parts")),
    };
    let mut texts = Vec::new();
    let mut other_part = None;
    for part in parts {
        match part.as_str().or(part["text"].as_str()) {
            Some(text) => texts.push(text),
            None => other_part = Some(ws_log::clip(part["type"].as_str().unwrap_or("unknown"), 40)),
        }
    }
    Ok(Content { text: texts.join("\n"), other_part })
}

impl Request {
    /// Reads the fields that both formats have. Those that tune a model, and the client's own tools, are ignored.
    pub fn new(body: &Value) -> Result<Self, Refusal> {
        if !body["stream"].is_null() && !body["stream"].is_boolean() {
            return Err(Refusal::invalid("stream", "stream has to be true or false"));
        }
        if body["tool_choice"] == "required" || body["tool_choice"].is_object() {
            return Err(Refusal::invalid("tool_choice", "an agent runs its own tools, and never calls the client's"));
        }
        Ok(Self { model: optional_text(body, "model")?, is_streamed: body["stream"] == true, ..Self::default() })
    }

    /// Takes the list of messages that `param` names.
    pub fn with_messages(mut self, list: &[Value], param: &'static str) -> Result<Self, Refusal> {
        if list.len() > MAX_MESSAGES {
            return Err(Refusal::invalid(param, format!("there are more than {MAX_MESSAGES} messages")));
        }
        let mut unreadable_part = None;
        let mut ends_with_user = false;
        for item in list {
            let role = item["role"].as_str().unwrap_or_default().to_lowercase();
            let is_tool_result = matches!(role.as_str(), "tool" | "function");
            if is_tool_result || item["type"].as_str().is_some_and(|kind| kind != "message") {
                ends_with_user = false;
                continue;
            }
            let Content { text, other_part } = read_content(&item["content"], param)?;
            match role.as_str() {
                "system" | "developer" => self.instructions.extend(["\n\n", &text]),
                "user" => {
                    // An earlier one has been refused already, and must not spoil the rest of the conversation.
                    unreadable_part = other_part;
                    ends_with_user = !text.trim().is_empty();
                    self.push(Role::User, text);
                }
                "assistant" if text.trim().is_empty() => {}
                "assistant" => {
                    ends_with_user = false;
                    self.push(Role::Assistant, text);
                }
                _ => return Err(Refusal::invalid(param, "a message's role is system, developer, user or assistant")),
            }
        }
        if let Some(kind) = unreadable_part {
            let why = format!("only text is taken, and not {kind}; write @PATH to attach a file of the project");
            return Err(Refusal::invalid(param, why));
        }
        if !ends_with_user {
            return Err(Refusal::invalid(param, "the last message has to be the user's, and have some text"));
        }
        self.instructions = self.instructions.trim().into();
        let texts = self.messages.iter().map(|message| message.text.as_str());
        self.digest = digest([self.instructions.as_str(), self.history_digest()].into_iter().chain(texts));
        Ok(self)
    }

    fn push(&mut self, role: Role, text: String) {
        let own = digest_of_words(&text);
        let history_digest = digest([self.history_digest(), role.label(), &own]);
        self.messages.push(Message { role, text, digest: own, history_digest });
    }

    pub fn history_digest(&self) -> &str {
        match self.messages.last() {
            Some(last) => &last.history_digest,
            None => self.previous_response.as_deref().unwrap_or_default(),
        }
    }

    /// The digest of the last few of the first `count` messages, if there are that many.
    pub fn tail_digest(&self, count: usize) -> Option<String> {
        let tail = &self.messages[count.checked_sub(TAIL_MESSAGES)?..count];
        Some(digest(tail.iter().map(|message| message.digest.as_str())))
    }

    /// How many messages there are up to and including the last answer.
    pub fn answered_count(&self) -> usize {
        self.messages.iter().rposition(|message| message.role == Role::Assistant).map_or(0, |last| last + 1)
    }

    /// The message for an agent that has the first `known` messages already.
    pub fn text_for_agent(&self, known: usize, with_instructions: bool) -> String {
        let mut paragraphs = Vec::new();
        if with_instructions && !self.instructions.is_empty() {
            paragraphs.push(format!("<instructions>\n{}\n</instructions>", self.instructions));
        }
        let (earlier, new) = self.messages[known..].split_at(self.answered_count().saturating_sub(known));
        if !earlier.is_empty() {
            let quoted = earlier.iter().map(|message| format!("{}: {}", message.role.label(), message.text));
            let quoted = Vec::from_iter(quoted).join("\n\n");
            paragraphs.push(format!("<earlier_conversation>\n{quoted}\n</earlier_conversation>"));
        }
        paragraphs.extend(new.iter().map(|message| message.text.clone()));
        paragraphs.join("\n\n")
    }
}

impl Role {
    fn label(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Assistant => "Assistant",
        }
    }
}
