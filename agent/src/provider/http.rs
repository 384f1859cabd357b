//! Sending a request, and the reading of a failed response.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response};

use super::failure::Failure;
use super::service_error::ServiceError;

pub const MAX_ERROR_BYTES: usize = 64 << 10;

pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await.map_err(|error| {
        let kind = if error.is_builder() { Failure::Refused } else { Failure::Unreachable };
        kind(anyhow::Error::from(error).root_cause().to_string())
    })?;
    if response.status().is_success() {
        return Ok(response);
    }
    let retry_after = retry_after(response.headers());
    let should_retry = header(response.headers(), "x-should-retry").and_then(|text| text.parse().ok());
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let error = ServiceError::new(response.status().as_u16(), &String::from_utf8_lossy(&body));
    Err(Failure::Service(ServiceError { retry_after: retry_after.or(error.retry_after), should_retry, ..error }))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Servers give the pause in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
    if let Some(pause) = header(headers, "retry-after-ms").and_then(|text| number(text, 0.001)) {
        return Some(pause);
    }
    let text = header(headers, "retry-after")?;
    if let Some(pause) = number(text, 1.0) {
        return Some(pause);
    }
    httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()
}
