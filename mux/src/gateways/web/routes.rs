//! What is served where, and what stands in front of each route.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;
use tokio::sync::{Semaphore, watch};

use super::settings::Settings;
use super::{Web, admission, api, files, pairing, socket};
use crate::gateways::openai;

/// It leaves room for the longest message, escaped as JSON.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// This many WebSockets may be open that have shown no token yet. Each can make the server hold a whole request.
const MAX_STRANGERS: usize = 16;

const CONTENT_POLICY: &str = "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; frame-src 'none'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SAFETY_HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", CONTENT_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// What the routes of one listener share.
pub struct Site {
    pub web: Arc<Web>,
    pub settings: Settings,
    pub strangers: Arc<Semaphore>,
    open: watch::Receiver<()>,
}

impl Site {
    /// The site is closed when the second value is dropped.
    pub fn new(web: Arc<Web>, settings: Settings) -> (Arc<Self>, watch::Sender<()>) {
        let (holder, open) = watch::channel(());
        (Arc::new(Self { web, settings, strangers: Arc::new(Semaphore::new(MAX_STRANGERS)), open }), holder)
    }

    /// Returns once the page has been turned off, or has moved.
    pub async fn closed(&self) {
        let mut open = self.open.clone();
        while open.changed().await.is_ok() {}
    }
}

/// Why a request gets no answer. Its body has the form that OpenAI's clients expect too.
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let kind = if self.status.is_server_error() { "server_error" } else { "invalid_request_error" };
        let body = json!({"error": {"message": self.message, "type": kind, "param": null, "code": null}});
        let mut response = (self.status, Json(body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

async fn add_safety_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in SAFETY_HEADERS {
        headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

async fn unknown_route() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is no such route")
}

pub fn router(site: Arc<Site>) -> Router {
    let token_check = from_fn_with_state(site.clone(), admission::require_token);
    // Every route of these needs a token, and its handler finds the `Device` among the request's extensions.
    let endpoint = openai::routes(site.web.gate.clone()).route("/v1/{*rest}", axum::routing::any(unknown_route));
    Router::new()
        .route("/pair", post(pairing::pair))
        // A browser can put no header on a WebSocket, so there the token is in the first message.
        .route("/api", get(socket::upgrade).post(api::call.layer(token_check.clone())))
        .fallback(files::serve)
        .with_state(site.clone())
        .merge(endpoint.route_layer(token_check))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(from_fn_with_state(site, admission::require_own_origin))
        .layer(map_response(add_safety_headers))
}
