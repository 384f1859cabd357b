//! What a service said when it refused or failed.
//!
//! Only the error object is read. The body around it can echo the whole request, whose words mean nothing here.

use std::time::Duration;

use serde_json::Value;

use super::elements;

const MAX_MESSAGE_CHARS: usize = 4000;
const ERROR_OBJECTS: &[&str] = &["/error", "/response/error", "/0/error", "/choices/0/error", "/detail"];
const LABELS: &[&str] = &["/type", "/code", "/status", "/param", "/metadata/error_type", "/details/error_code"];

/// Waiting does not help with these, whatever the status.
const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "subscription_sharing_usage_limit",
    "exceeded_current_quota",
    "insufficient balance",
    "budget_exceeded",
];
/// Google gives a short delay even with these, which lasts until the next day all the same.
const GOOGLES_DAILY_QUOTA: &[&str] = &["perday", "per_day"];
const DAILY_QUOTA: &[&str] = &["per-day", "per day", "daily"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "input is too long",
    "exceeds the context",
    "exceed context limit",
    "maximum context length",
    "maximum prompt length",
    "than the context length",
    "available context size",
    "input token count",
    "request_too_large",
];
/// The labels by which an error in a stream, which has no status of its own, is the request's fault.
const BAD_REQUEST: &[&str] = &["invalid", "unsupported", "not_found", "validationexception", "policy"];
const NOT_ALLOWED: &[&str] = &["authentication_error", "permission_error", "permission_denied"];

#[derive(Clone, Debug, Default)]
pub struct ServiceError {
    /// For an error in a stream, this is the status that it would have come with.
    pub status: u16,
    pub is_in_stream: bool,
    pub message: String,
    /// The error's codes and its message, in lower case.
    pub words: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

impl ServiceError {
    pub fn new(status: u16, body: &str) -> Self {
        let mut error = Self { status, ..Self::default() };
        error.read(body);
        error.message = error.message.trim().trim_end_matches('.').chars().take(MAX_MESSAGE_CHARS).collect();
        let labels = error.words.trim().to_owned();
        error.words = format!("{labels} {}", error.message).to_lowercase();
        if error.status == 0 {
            error.status = error.status_by_labels(&labels.to_lowercase());
        }
        if error.message.is_empty() {
            error.message = if labels.is_empty() { "it gave no reason".into() } else { labels };
        }
        error.retry_after = error.retry_after.or_else(|| delay_in(&error.words));
        error
    }

    /// An error event in a stream that began well.
    pub fn in_stream(event: &str) -> Self {
        Self { is_in_stream: true, ..Self::new(0, event) }
    }

    fn read(&mut self, body: &str) {
        let Ok(json) = serde_json::from_str::<Value>(body) else {
            self.add_message(&without_markup(body));
            return;
        };
        let mut objects = ERROR_OBJECTS.iter().filter_map(|at| json.pointer(at));
        let object = objects.find(|object| !object.is_null()).unwrap_or(&json);
        if object.is_object() {
            self.read_object(object);
            return;
        }
        // Python's servers list each mistake with the input that had it.
        for mistake in elements(object) {
            let place: Vec<_> = elements(&mistake["loc"]).filter_map(Value::as_str).collect();
            self.add_message(&format!("{} {}", place.join("."), mistake["msg"].as_str().unwrap_or_default()));
        }
        for text in [object, &json["message"], &json["error_description"]] {
            self.add_message(text.as_str().unwrap_or_default());
        }
    }

    fn read_object(&mut self, object: &Value) {
        self.add_message(object["message"].as_str().or(object["Message"].as_str()).unwrap_or_default());
        for label in LABELS.iter().filter_map(|at| object.pointer(at)) {
            self.add_label(label);
        }
        if self.status == 0
            && let Some(code @ 400..600) = object["code"].as_u64()
        {
            self.status = code as u16;
        }
        // These are Google's.
        for detail in elements(&object["details"]) {
            self.add_label(&detail["reason"]);
            for violation in elements(&detail["violations"]) {
                self.add_label(&violation["quotaId"]);
            }
            self.retry_after = self.retry_after.or(detail["retryDelay"].as_str().and_then(duration));
        }
        // OpenRouter says only "Provider returned error", and passes the real one on here.
        match &object["metadata"]["raw"] {
            Value::Null => {}
            Value::String(inner) => self.read(inner),
            inner => self.read(&inner.to_string()),
        }
    }

    fn add_label(&mut self, label: &Value) {
        if let Some(label) = label.as_str() {
            self.words += " ";
            self.words += label;
        }
    }

    fn add_message(&mut self, text: &str) {
        if !self.message.is_empty() && !text.trim().is_empty() {
            self.message += ": ";
        }
        self.message += text.trim();
    }

    fn status_by_labels(&self, labels: &str) -> u16 {
        let is_labelled = |kinds: &[&str]| kinds.iter().any(|kind| labels.contains(kind));
        if super::tells_of_rate_limit(labels) || is_labelled(&["throttling", "slow_down"]) {
            429
        } else if is_labelled(NOT_ALLOWED) {
            403
        } else if is_labelled(BAD_REQUEST) {
            400
        } else if super::tells_of_rate_limit(&self.words) {
            429
        } else {
            500
        }
    }

    pub fn mentions(&self, fragments: &[&str]) -> bool {
        fragments.iter().any(|fragment| self.words.contains(fragment))
    }

    /// Like [`Self::mentions`], for what would also be found inside other words.
    pub fn has_word(&self, word: &str) -> bool {
        self.words.split(|character: char| !character.is_alphanumeric() && character != '_').any(|it| it == word)
    }

    pub fn is_too_long(&self) -> bool {
        match self.status {
            413 => true,
            // This request alone is more than OpenAI lets the account send in a minute.
            429 => self.mentions(&["request too large"]),
            _ => self.mentions(OVERFLOW),
        }
    }

    /// Whether the account has nothing left, or never had anything, so that waiting would take hours or not help.
    pub fn is_out_of_quota(&self) -> bool {
        let mut after_zero = self.words.split("limit: 0").skip(1);
        let is_zero = after_zero.any(|rest| !rest.trim_start_matches('.').starts_with(|it: char| it.is_ascii_digit()));
        let is_daily = self.mentions(GOOGLES_DAILY_QUOTA) || (self.mentions(DAILY_QUOTA) && self.retry_after.is_none());
        self.mentions(OUT_OF_CREDIT) || (self.status == 429 && (is_zero || is_daily))
    }

    pub fn is_rate_limit(&self) -> bool {
        // With a delay, OpenRouter's 402 means that the requests under way have reserved the credit.
        let is_limit = self.status == 429 || (self.status == 402 && self.retry_after.is_some());
        is_limit && self.should_retry != Some(false) && !self.is_out_of_quota() && !self.is_too_long()
    }

    /// Whether the service minds something in the request, so that another request might pass.
    pub fn is_about_the_request(&self) -> bool {
        matches!(self.status, 400 | 403 | 404 | 415 | 422)
    }

    /// llama.cpp and Ollama answer an image that they cannot use with a 500.
    pub fn is_about_images(&self) -> bool {
        let names_images = self.mentions(&["image", "multimodal", "multi-modal"]) || self.has_word("vision");
        names_images && (self.is_about_the_request() || self.status == 500)
    }
}

/// A proxy's error is often a whole web page.
fn without_markup(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.into();
    }
    let body = body.split_once("</head>").map_or(body, |(_, rest)| rest);
    let texts = body.split('<').filter_map(|piece| piece.split_once('>'));
    let shown = texts.filter(|(tag, _)| !tag.starts_with("script") && !tag.starts_with("style"));
    shown.flat_map(|(_, text)| text.split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// Reads a time such as `1.5s`, `250ms` or `1m30s`.
fn duration(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

/// In a stream there are no headers, and the delay is only in the message.
fn delay_in(words: &str) -> Option<Duration> {
    let (_, rest) = words.split_once("try again in ").or_else(|| words.split_once("retry in "))?;
    duration(rest.split_whitespace().next()?.trim_end_matches(['.', ',']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_is_waited_out_for_as_long_as_its_error_says() {
        for (error, millis) in [
            (json!({"message": "Limit reached on tokens per day. Please try again in 7m1.5s."}), Some(421_500)),
            (json!({"message": "Please try again in 250ms. Visit our site"}), Some(250)),
            (json!({"message": "Quota exceeded, limit: 0.5", "details": [{"retryDelay": "34s"}]}), Some(34_000)),
            (json!({"message": "Rate limit exceeded: free-models-per-day"}), None),
            (json!({"message": "Quota exceeded, limit: 0. Please retry in 3s."}), None),
        ] {
            let error = ServiceError::new(429, &json!({"error": error}).to_string());
            let wait = if error.is_rate_limit() { Some(error.retry_after.unwrap().as_millis()) } else { None };
            assert_eq!(wait, millis, "{}", error.message);
        }
    }

    #[test]
    fn nothing_beside_the_error_object_changes_the_verdict() {
        let bait =
            [OUT_OF_CREDIT, OVERFLOW, DAILY_QUOTA, &["rate limit", "image", "limit: 0", "try again in 9s"]].concat();
        let verdict = |event: &Value| {
            let error = ServiceError::in_stream(&event.to_string());
            (error.status, error.words, error.retry_after)
        };
        let events = [
            json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}}),
            json!({"type": "response.failed", "response": {"error": null}}),
            json!({"type": "error", "code": "invalid_prompt", "message": "No"}),
            json!({"error": {"code": 502, "message": "Upstream"}}),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for event in events.iter().cycle().take(200) {
            let mut echoing = event.clone();
            echoing["response"]["instructions"] = json!(rng.choice(&bait));
            echoing["choices"] = json!([{"delta": {"content": rng.choice(&bait)}}]);
            assert_eq!(verdict(&echoing), verdict(event));
        }
    }
}
