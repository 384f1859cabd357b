//! Why a server failed, in words for a person. `rmcp`'s own messages are full of Rust's type names.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::remote::HttpError;

const ENDED: &str = "it ended before it answered";
const NOT_MCP: &str = "its answer is not valid MCP";
const TOO_LARGE: &str = "its answer is larger than 16 MiB";

fn transport_error_in(error: &anyhow::Error) -> Option<&DynamicTransportError> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(error),
        (_, Some(ServiceError::TransportSend(error))) => Some(error),
        _ => None,
    }
}

pub fn http_error_in(error: &anyhow::Error) -> Option<&HttpError> {
    let Some(transport) = transport_error_in(error) else { return error.downcast_ref() };
    match transport.error.downcast_ref() {
        Some(StreamableHttpError::<HttpError>::Client(error)) => Some(error),
        _ => transport.error.downcast_ref(),
    }
}

/// Gives a clause about the server, such as "it ended before it answered".
pub fn in_words(error: &anyhow::Error, server: &str) -> String {
    match http_error_in(error) {
        Some(HttpError::SignIn) => return format!("it needs you to sign in, with /mcp login {server}"),
        Some(error) => return error.to_string(),
        None => {}
    }
    if let Some(transport) = transport_error_in(error) {
        return match transport.error.downcast_ref::<StreamableHttpError<HttpError>>() {
            Some(StreamableHttpError::SessionExpired) => "it forgets its session at once".into(),
            Some(StreamableHttpError::UnexpectedEndOfStream | StreamableHttpError::TransportChannelClosed) | None => {
                ENDED.into()
            }
            Some(error) => format!("its connection failed: {error}"),
        };
    }
    if let Some(error) = error.downcast_ref::<ClientInitializeError>() {
        return match error {
            ClientInitializeError::ConnectionClosed(_) => ENDED.into(),
            ClientInitializeError::JsonRpcError(refusal) => format!("it refused to start: {}", refusal.message),
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => "it speaks another version of MCP".into(),
            ClientInitializeError::ResponseTooLarge { .. } => TOO_LARGE.into(),
            ClientInitializeError::ResponseDecode { .. } => format!("{NOT_MCP}: {error}"),
            _ => NOT_MCP.into(),
        };
    }
    match error.downcast_ref() {
        Some(ServiceError::McpError(refusal)) => refusal.message.to_string(),
        Some(ServiceError::TransportClosed) => ENDED.into(),
        Some(ServiceError::UnexpectedResponse) => NOT_MCP.into(),
        Some(ServiceError::ResponseTooLarge { .. }) => TOO_LARGE.into(),
        Some(error @ ServiceError::ResponseDecode { .. }) => format!("{NOT_MCP}: {error}"),
        _ => format!("{error:#}"),
    }
}
