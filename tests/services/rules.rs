//! Servers that refuse what the real services are known to refuse, in their words.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use super::{chat_delta, chat_finish, images_in, refusal};
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Anthropic,
    OpenAi,
    Gemini,
    OpenRouter,
    DeepSeek,
    Ollama,
    /// It numbers the calls of each reply from nought, and wants the roles to alternate.
    Local,
}

pub struct Server {
    pub service: Service,
    pub model: Model,
    refusals: Arc<Mutex<Vec<String>>>,
}

type Verdict = Result<(), String>;

fn rule(holds: bool, words: impl Into<String>) -> Verdict {
    if holds { Ok(()) } else { Err(words.into()) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Server {
    /// `script` gives words and calls. The server adds the thinking, signed as its service signs it.
    pub fn new(service: Service, script: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let refusals = Arc::<Mutex<Vec<String>>>::default();
        let noted = refusals.clone();
        let model = Model::new(service.api(), move |request| match service.judge(request) {
            Ok(()) => service.dress(request, script(request)),
            Err(words) => {
                noted.lock().unwrap().push(words.clone());
                refusal(&words)
            }
        });
        Self { service, model, refusals }
    }

    pub fn refusals(&self) -> Vec<String> {
        self.refusals.lock().unwrap().clone()
    }
}

impl Service {
    pub const ALL: [Self; 7] =
        [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::OpenRouter, Self::DeepSeek, Self::Ollama, Self::Local];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn api(self) -> Api {
        match self {
            Self::Anthropic => Api::Anthropic,
            Self::OpenAi => Api::Responses,
            Self::Gemini => Api::Gemini,
            Self::Ollama => Api::Ollama,
            Self::OpenRouter | Self::DeepSeek | Self::Local => Api::Chat,
        }
    }

    fn judge(self, request: &Request) -> Verdict {
        let items = request.items();
        rule(matches!(items.first(), Some(Item::User(_))), "the first message must be the user's")?;
        rule(matches!(items.last(), Some(Item::User(_) | Item::Result(..))), "the last message must be the user's")?;
        for image in images_in(request) {
            let sides = [16, 20].map(|at| u32::from_be_bytes(image[at..at + 4].try_into().unwrap()));
            rule(
                sides.iter().all(|side| *side <= 8000),
                "At least one of the image dimensions exceed max allowed size",
            )?;
        }
        let mut ids = HashSet::new();
        if matches!(self, Self::Anthropic | Self::OpenAi | Self::OpenRouter | Self::DeepSeek) {
            for id in items.iter().filter_map(|item| if let Item::Call(id) = item { id.as_str() } else { None }) {
                rule(ids.insert(id), "`tool_use` ids must be unique")?;
                let is_plain = id.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
                rule(is_plain && (1..=40).contains(&id.len()), "tool_use.id: String should match pattern")?;
            }
        }
        match self {
            Self::Anthropic => judge_as_anthropic(request),
            Self::OpenAi => judge_as_openai(request),
            Self::Gemini => judge_as_gemini(request),
            Self::Ollama => rule(request.body["truncate"] == false, "the oldest messages would be dropped in silence"),
            Self::OpenRouter | Self::DeepSeek | Self::Local => self.judge_chat(request),
        }
    }

    fn judge_chat(self, request: &Request) -> Verdict {
        let messages = request.messages();
        for (before, message) in messages.iter().zip(&messages[1..]) {
            let is_reply = message["role"] == "assistant";
            match self {
                Self::DeepSeek => {
                    let words = "The `reasoning_content` in the thinking mode must be passed back to the API.";
                    rule(!is_reply || message["reasoning_content"].is_string(), words)?;
                    let words = "Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`";
                    rule(message["content"].is_string(), words)?;
                }
                Self::OpenRouter => {
                    let is_whole = |detail: &Value| detail["text"] == "Let me see." && detail["signature"] == "signed";
                    rule(
                        list(&message["reasoning_details"]).iter().all(is_whole),
                        "Invalid `signature` in `thinking` block",
                    )?;
                }
                _ => {
                    rule(
                        before["role"] != message["role"] || message["role"] == "tool",
                        "Conversation roles must alternate",
                    )?;
                    let is_plain = message.get("reasoning_content").or(message.get("reasoning_details")).is_none();
                    rule(is_plain, "Extra inputs are not permitted")?;
                }
            }
        }
        Ok(())
    }

    fn dress(self, request: &Request, mut steps: Vec<Step>) -> Vec<Step> {
        if matches!(steps[..], [Step::Status(..)]) {
            return steps;
        }
        match self {
            Self::Anthropic => steps.insert(0, Step::Thinking(binding(request, request.messages().len()))),
            Self::DeepSeek if request.number.is_multiple_of(2) => {}
            Self::OpenRouter => {
                let pieces = [json!({"text": "Let me "}), json!({"text": "see."}), json!({"signature": "signed"})];
                let details = pieces.map(|mut piece| {
                    piece["type"] = "reasoning.text".into();
                    piece["format"] = "anthropic-claude-v1".into();
                    piece["index"] = 0.into();
                    chat_delta(json!({"reasoning_details": [piece]}))
                });
                steps.splice(..0, details);
                steps.push(chat_finish("stop"));
            }
            Self::Local => {
                for (index, step) in steps.iter_mut().enumerate() {
                    if let Step::Call(name, arguments) = step {
                        let function = json!({"name": name, "arguments": arguments});
                        let call =
                            json!({"index": index, "id": format!("functions.{name}:{index}"), "function": function});
                        *step = chat_delta(json!({"tool_calls": [call]}));
                    }
                }
                steps.push(chat_finish("stop"));
            }
            _ => steps.insert(0, Step::Thinking(format!("{self:?} thinks"))),
        }
        steps
    }
}

/// Stands for all that comes before message number `end`. The servers put it in the text of their thinking.
fn binding(request: &Request, end: usize) -> String {
    let mut hasher = DefaultHasher::new();
    json!([request.body["system"], request.body["tools"], request.messages()[..end]]).to_string().hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

fn judge_as_anthropic(request: &Request) -> Verdict {
    let body = &request.body;
    for (place, tool) in list(&body["tools"]).iter().enumerate() {
        let schema = &tool["input_schema"];
        let is_plain = schema["type"] == "object" && ["oneOf", "anyOf", "allOf"].iter().all(|it| schema[it].is_null());
        rule(
            is_plain,
            format!("tools.{place}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf"),
        )?;
    }
    let effort = &body["output_config"]["effort"];
    rule(
        effort != "xhigh",
        "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium.",
    )?;
    let drops = body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let has_beta = request.header("anthropic-beta").is_some_and(|betas| betas.contains("thinking-binding-controls"));
    rule(!drops || has_beta, "thinking.adaptive.block_binding: Extra inputs are not permitted")?;
    for (place, message) in request.messages().iter().enumerate() {
        let blocks = list(&message["content"]);
        rule(
            message["role"] == ["user", "assistant"][place % 2] && !blocks.is_empty(),
            "messages: roles must alternate",
        )?;
        rule(blocks.is_sorted_by_key(|block| block["type"] != "tool_result"), "`tool_result` blocks must come first")?;
        for block in blocks {
            rule(
                block["text"].as_str().is_none_or(|text| !text.trim().is_empty()),
                "text content blocks must be non-empty",
            )?;
            if block["type"] == "thinking" {
                let words = format!("messages.{place}.content.0: Invalid `signature` in `thinking` block");
                rule(block["signature"] == "sig/+==", &words)?;
                let is_bound_here = block["thinking"] == binding(request, place);
                rule(drops || is_bound_here, format!("{words}. The block is bound to a different conversation."))?;
            }
        }
    }
    Ok(())
}

fn judge_as_openai(request: &Request) -> Verdict {
    let body = &request.body;
    rule(body["store"] == false, "Store must be set to false")?;
    rule(
        body["reasoning"]["summary"].is_null(),
        "Your organization must be verified to generate reasoning summaries.",
    )?;
    if let Some(level @ ("none" | "max")) = body["reasoning"]["effort"].as_str() {
        return Err(format!("Unsupported value: '{level}' is not supported with the 'm' model."));
    }
    for tool in list(&body["tools"]) {
        let words = format!(
            "Invalid schema for function '{}': schema must not have 'anyOf' at the top level.",
            tool["name"].as_str().unwrap()
        );
        rule(tool["parameters"]["anyOf"].is_null(), words)?;
    }
    let input = request.messages();
    for (item, next) in input.iter().zip(&input[1..]).filter(|(item, _)| item["type"] == "reasoning") {
        rule(item["encrypted_content"] == "sig/+==", "The encrypted content could not be verified.")?;
        let is_followed = next["role"] == "assistant" || next["type"] == "function_call";
        rule(is_followed, "Item of type 'reasoning' was provided without its required following item.")?;
    }
    Ok(())
}

fn judge_as_gemini(request: &Request) -> Verdict {
    let level = request.body["generationConfig"]["thinkingConfig"]["thinkingLevel"].as_str().unwrap_or("LOW");
    rule(
        ["LOW", "MEDIUM", "HIGH"].contains(&level),
        format!("Thinking level {level} is not supported for this model."),
    )?;
    let contents = request.messages();
    for (content, next) in contents.iter().zip(&contents[1..]) {
        let parts = list(&content["parts"]);
        rule(!parts.is_empty(), "contents.parts must not be empty.")?;
        let calls: Vec<_> = parts.iter().filter(|part| part["functionCall"].is_object()).collect();
        let results = list(&next["parts"]).iter().filter(|part| part["functionResponse"].is_object());
        rule(
            calls.len() == results.count(),
            "the number of function response parts must equal that of function call parts",
        )?;
        let is_signed = |part: &&Value| {
            ["c2lnLys9PQ==", "skip_thought_signature_validator"].iter().any(|known| part["thoughtSignature"] == *known)
        };
        rule(
            calls.first().is_none_or(is_signed),
            "Function call is missing a thought_signature in functionCall parts.",
        )?;
    }
    Ok(())
}
