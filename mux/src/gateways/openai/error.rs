//! Errors, in the shape that OpenAI's clients read.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use ws_api::ErrorCode;

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    pub message: String,
    param: Option<&'static str>,
    pub code: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), param: None, code: Some(code) }
    }

    pub fn invalid(param: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", message).about(param)
    }

    pub fn about(self, param: &'static str) -> Self {
        Self { param: Some(param), ..self }
    }

    /// Gives the `error` field of OpenAI's replies.
    pub fn to_json(&self) -> Value {
        let kind = match self.status {
            StatusCode::FORBIDDEN => "permission_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        json!({"message": self.message, "type": kind, "param": self.param, "code": self.code})
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let code = ws_client::error_code(&error);
        let status = match code {
            Some(ErrorCode::Forbidden) => StatusCode::FORBIDDEN,
            Some(ErrorCode::NotFound) => StatusCode::NOT_FOUND,
            Some(ErrorCode::Busy) => StatusCode::CONFLICT,
            Some(ErrorCode::Overloaded) => StatusCode::SERVICE_UNAVAILABLE,
            Some(ErrorCode::Internal | ErrorCode::Disconnected) | None => StatusCode::INTERNAL_SERVER_ERROR,
            Some(_) => StatusCode::BAD_REQUEST,
        };
        Self { status, message: format!("{error:#}"), param: None, code: code.map(ErrorCode::name) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.to_json()}))).into_response()
    }
}
