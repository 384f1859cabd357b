//! Why a request failed, how to say so, and whether to try again.

use std::time::Duration;

use super::service_error::ServiceError;

const MAX_ATTEMPTS: u32 = 6;
/// A server that is not there, or says nothing for minutes, seldom changes its mind.
const MAX_HOPELESS_ATTEMPTS: u32 = 3;
const MAX_DELAY: Duration = Duration::from_secs(120);
const MAX_SHOWN_CHARS: usize = 500;
/// A shorter key is a dummy, and could be part of any word.
const MIN_SECRET_BYTES: usize = 8;

/// The cause of an error that a shorter conversation would not have met.
#[derive(Debug, thiserror::Error)]
#[error("use /compact, /rewind or /model")]
pub struct TooLong;

#[derive(Debug)]
pub enum Failure {
    Unreachable(String),
    Service(ServiceError),
    /// The stream ended before the reply did.
    Cut,
    Stalled(Duration),
    /// Trying again would give the same.
    Refused(String),
}

/// The service that a failure is about.
pub struct FailedService<'a> {
    pub provider: &'a str,
    pub address: &'a str,
    /// What a person can do about a key that is not accepted.
    pub key_advice: &'a str,
    /// Some servers quote the key in their errors, and these words are stored and shown.
    pub secrets: &'a [String],
}

impl FailedService<'_> {
    pub fn quote(&self, words: &str) -> String {
        let mut words = words.to_owned();
        for secret in self.secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
            words = words.replace(secret, "[key]");
        }
        words.chars().take(MAX_SHOWN_CHARS).collect()
    }
}

impl Failure {
    pub fn in_stream(event: &str) -> Self {
        Self::Service(ServiceError::in_stream(event))
    }

    pub fn service_error(&self) -> Option<&ServiceError> {
        if let Self::Service(error) = self { Some(error) } else { None }
    }

    pub fn status(&self) -> Option<u16> {
        self.service_error().map(|error| error.status)
    }

    /// How long to wait after failed attempt number `attempt`, or `None` to give up.
    pub fn retry_delay(&self, attempt: u32) -> Option<Duration> {
        let mut asked = None;
        let attempts = match self {
            Self::Service(error) => {
                let is_passing = error.should_retry.unwrap_or(matches!(error.status, 408 | 409 | 429 | 500..));
                if !is_passing || error.is_out_of_quota() || error.is_too_long() || error.is_about_images() {
                    return None;
                }
                asked = error.retry_after;
                MAX_ATTEMPTS
            }
            Self::Cut => MAX_ATTEMPTS,
            Self::Unreachable(_) | Self::Stalled(_) => MAX_HOPELESS_ATTEMPTS,
            Self::Refused(_) => return None,
        };
        let backoff = Duration::from_millis(250 << attempt.min(5)).mul_f64(1.0 - fastrand::f64() / 4.0);
        let delay = asked.unwrap_or(backoff);
        if attempt < attempts && delay <= MAX_DELAY { Some(delay) } else { None }
    }

    pub fn describe(&self, service: &FailedService) -> String {
        let FailedService { provider, address, .. } = service;
        match self {
            Self::Unreachable(cause) if cause.contains("UnknownIssuer") => format!(
                "cannot reach {provider} at {address}: its certificate is from an unknown authority. Set SSL_CERT_FILE to \
                 that authority's PEM file"
            ),
            Self::Unreachable(cause) => format!("cannot reach {provider} at {address}: {cause}"),
            Self::Service(error) => describe_service_error(error, service),
            Self::Cut => format!("the stream from {provider} ended before the reply did"),
            Self::Stalled(silence) => format!("{provider} sent no data for {} s", silence.as_secs()),
            Self::Refused(cause) => format!("{provider} at {address}: {}", service.quote(cause)),
        }
    }
}

fn describe_service_error(error: &ServiceError, service: &FailedService) -> String {
    let FailedService { provider, key_advice, .. } = service;
    let status = error.status;
    let words = service.quote(&error.message);
    // A 403 is more often about a plan, a region or a model than about the key.
    let is_about_the_key = match status {
        401 => true,
        400 | 403 => error.mentions(&["api_key_invalid", "invalid_api_key", "invalid api key", "security token"]),
        _ => false,
    };
    if is_about_the_key {
        format!("{provider} did not accept the API key ({status}): {words}. {key_advice}")
    } else if error.is_too_long() {
        format!("the conversation is too long for this model: {words}")
    } else if error.is_in_stream {
        format!("{provider} failed in mid-reply: {words}")
    } else {
        format!("{provider} answered {status}: {words}")
    }
}
