//! The requests of MCP's HTTP transport. `rmcp` decides which to make, and keeps the session.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Posted,
};

use super::connection::Changes;
use super::remote::{EVENT_STREAM, HttpError, Remote, events_of, is_event_stream};
use super::web::body_of;

const SESSION_HEADER: &str = "mcp-session-id";
/// A stream that broke off is asked for again this often, with a pause that doubles. Then its call has failed.
const MAX_RESUMES: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<HttpError>>;

#[derive(Clone)]
pub struct Streamable {
    pub remote: Arc<Remote>,
    pub changes: Changes,
}

impl From<HttpError> for StreamableHttpError<HttpError> {
    fn from(error: HttpError) -> Self {
        Self::Client(error)
    }
}

/// The protocol asks for a 404. Servers that are built on its SDK's examples answer 400.
fn means_forgotten_session(error: &HttpError) -> bool {
    match error {
        HttpError::Status { status: StatusCode::NOT_FOUND, .. } => true,
        HttpError::Status { status: StatusCode::BAD_REQUEST, .. } => {
            let words = error.to_string().to_lowercase();
            words.contains("session id") || words.contains("not initialized")
        }
        _ => false,
    }
}

impl Streamable {
    pub fn into_transport(self) -> StreamableHttpClientTransport<Self> {
        let mut retries = ExponentialBackoff::default();
        retries.max_times = Some(MAX_RESUMES);
        retries.base_duration = FIRST_PAUSE;
        // Requests go to the remote's own address. This one can only end up in an error.
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.remote.url.origin().ascii_serialization());
        config.retry_config = Arc::new(retries);
        StreamableHttpClientTransport::with_client(self, config)
    }

    fn request(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let mut headers: reqwest::header::HeaderMap = headers.into_iter().collect();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let request = self.remote.request(method, &self.remote.url).headers(headers);
        match session {
            Some(session) => request.header(SESSION_HEADER, session),
            None => request,
        }
    }

    /// `rmcp` then opens a new session, in which the server may have other tools.
    fn session_expired(&self) -> StreamableHttpError<HttpError> {
        self.changes.announce();
        StreamableHttpError::SessionExpired
    }
}

impl StreamableHttpClient for Streamable {
    type Error = HttpError;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<Posted> {
        let request = self.request(Method::POST, session.as_deref(), headers).json(&message);
        let response = match self.remote.send(request).await {
            Ok(response) => response,
            Err(error) if session.is_some() && means_forgotten_session(&error) => return Err(self.session_expired()),
            Err(error) => {
                if let HttpError::Status { body, .. } = &error
                    && let JsonRpcMessage::Request(request) = &message
                    && let Ok(ServerJsonRpcMessage::Error(answer)) = serde_json::from_slice(body)
                    && answer.id.as_ref() == Some(&request.id)
                {
                    return Ok(Posted::Json(JsonRpcMessage::Error(answer), None));
                }
                return Err(error.into());
            }
        };
        if !matches!(message, JsonRpcMessage::Request(_)) || response.status() == StatusCode::ACCEPTED {
            return Ok(Posted::Accepted);
        }
        let session = response.headers().get(SESSION_HEADER).and_then(|value| value.to_str().ok()).map(Into::into);
        if is_event_stream(&response) {
            return Ok(Posted::Sse(events_of(response), session));
        }
        let body = body_of(response).await.map_err(HttpError::Other)?;
        let Ok(mut answer) = serde_json::from_slice(&body) else {
            let what = if body.trim_ascii().starts_with(b"<") { "a web page" } else { "something other than MCP" };
            return Err(HttpError::Other(anyhow!("it answered with {what}; check its url")).into());
        };
        // An error that names no request can only be about this one, which would otherwise go on waiting.
        if let (JsonRpcMessage::Error(error), JsonRpcMessage::Request(request)) = (&mut answer, message) {
            error.id = Some(request.id);
        }
        Ok(Posted::Json(answer, session))
    }

    async fn delete_session(&self, _: Arc<str>, session: Arc<str>, _: Option<String>, headers: Headers) -> Outcome<()> {
        match self.remote.send(self.request(Method::DELETE, Some(&session), headers)).await {
            Ok(_) | Err(HttpError::Status { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        if let Some(id) = last_event.and_then(|id| HeaderValue::try_from(id).ok()) {
            headers.insert(HeaderName::from_static("last-event-id"), id);
        }
        match self.remote.send(self.request(Method::GET, session.as_deref(), headers)).await {
            Ok(response) if is_event_stream(&response) => Ok(events_of(response)),
            Ok(_) => Err(StreamableHttpError::UnexpectedContentType(Some(format!("not {EVENT_STREAM}")))),
            // The stream is optional, and servers refuse it in many ways. The next POST finds a forgotten session.
            Err(HttpError::Status { status, .. }) if status.is_client_error() && status != StatusCode::CONFLICT => {
                Err(StreamableHttpError::ServerDoesNotSupportSse)
            }
            Err(error) => Err(error.into()),
        }
    }
}
