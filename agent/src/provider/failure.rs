//! Why a request failed, how to say so, and whether to try again.

use std::time::Duration;

use serde_json::Value;

const MAX_ATTEMPTS: u32 = 6;
/// A server that is not there, or says nothing for minutes, seldom changes its mind.
const MAX_HOPELESS_ATTEMPTS: u32 = 3;
const MAX_DELAY: Duration = Duration::from_secs(120);
const MAX_MESSAGE_CHARS: usize = 500;

/// Waiting does not help with these, whatever the status.
const OUT_OF_CREDIT: &[&str] =
    &["insufficient_quota", "credit_balance_exhausted", "spend_limit", "subscription_sharing_usage_limit"];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "exceeds the context window",
    "maximum context length",
    "greater than the context length",
    "input token count",
    "request_too_large",
];
const NO_IMAGES: &[&str] = &["image", "multimodal", "vision"];
const BAD_REQUEST: &[&str] =
    &["invalid_request_error", "authentication_error", "permission_error", "invalid_prompt", "INVALID_ARGUMENT"];

/// What is wrong with a request that could be made to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("use /compact, /rewind or /model")]
    TooLong,
    #[error("the model takes no images")]
    Images,
}

#[derive(Debug)]
pub enum Failure {
    Unreachable(String),
    Status {
        status: u16,
        body: String,
        retry_after: Option<Duration>,
        should_retry: Option<bool>,
    },
    /// An error event in a stream that began well, as its JSON.
    InStream(String),
    /// The stream ended before the reply did.
    Cut,
    Stalled(Duration),
    /// Trying again would give the same.
    Refused(String),
}

pub struct RateLimit {
    /// The pause that the provider asks for.
    pub retry_after: Option<Duration>,
}

fn mentions(body: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| body.contains(fragment))
}

impl Failure {
    pub fn rejection(&self) -> Option<Rejection> {
        match self {
            Self::Status { status: 413, .. } => Some(Rejection::TooLong),
            Self::Status { status: 429, .. } => None,
            Self::Status { body, .. } | Self::InStream(body) if mentions(body, OVERFLOW) => Some(Rejection::TooLong),
            Self::Status { status: 400 | 404 | 422 | 500, body, .. } if mentions(body, NO_IMAGES) => {
                Some(Rejection::Images)
            }
            _ => None,
        }
    }

    pub fn rate_limit(&self) -> Option<RateLimit> {
        match self {
            Self::Status { body, .. } | Self::InStream(body) if mentions(body, OUT_OF_CREDIT) => None,
            Self::Status { status: 429, retry_after, should_retry: None | Some(true), .. } => {
                Some(RateLimit { retry_after: *retry_after })
            }
            Self::InStream(body) if super::tells_of_rate_limit(body) => Some(RateLimit { retry_after: None }),
            _ => None,
        }
    }

    /// How long to wait after failed attempt number `attempt`, or `None` to give up.
    pub fn retry_delay(&self, attempt: u32) -> Option<Duration> {
        if self.rejection().is_some() {
            return None;
        }
        let mut asked = None;
        let attempts = match self {
            Self::Status { body, .. } | Self::InStream(body) if mentions(body, OUT_OF_CREDIT) => return None,
            Self::Status { status, retry_after, should_retry, .. } => {
                let is_passing = should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..));
                if !is_passing {
                    return None;
                }
                asked = *retry_after;
                MAX_ATTEMPTS
            }
            Self::InStream(body) if mentions(body, BAD_REQUEST) => return None,
            Self::InStream(_) | Self::Cut => MAX_ATTEMPTS,
            Self::Unreachable(_) | Self::Stalled(_) => MAX_HOPELESS_ATTEMPTS,
            Self::Refused(_) => return None,
        };
        let backoff = Duration::from_millis(250 << attempt.min(5)).mul_f64(1.0 - fastrand::f64() / 4.0);
        let delay = asked.unwrap_or(backoff);
        if attempt < attempts && delay <= MAX_DELAY { Some(delay) } else { None }
    }

    pub fn describe(&self, provider: &str, base_url: &str) -> String {
        match self {
            Self::Unreachable(cause) => format!("cannot reach {provider} at {base_url}: {cause}"),
            Self::Status { status: status @ (401 | 403), body, .. } => {
                format!(
                    "{provider} did not accept the API key ({status}): {}. Set a new key with /provider",
                    message_in(body)
                )
            }
            Self::Status { body, .. } | Self::InStream(body) if self.rejection() == Some(Rejection::TooLong) => {
                format!("the conversation is too long for this model: {}", message_in(body))
            }
            Self::Status { status, body, .. } => format!("{provider} answered {status}: {}", message_in(body)),
            Self::InStream(body) => format!("{provider} failed in mid-reply: {}", message_in(body)),
            Self::Cut => format!("the stream from {provider} ended before the reply did"),
            Self::Stalled(silence) => format!("{provider} sent no data for {} s", silence.as_secs()),
            Self::Refused(cause) => format!("{provider} at {base_url}: {cause}"),
        }
    }
}

/// The human part of an error body.
fn message_in(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let message = ["/error/message", "/response/error/message", "/error", "/message", "/detail"]
        .iter()
        .find_map(|at| json.pointer(at)?.as_str());
    message.unwrap_or(body).trim().trim_end_matches('.').chars().take(MAX_MESSAGE_CHARS).collect()
}
