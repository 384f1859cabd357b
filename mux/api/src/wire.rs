//! JSON-RPC 2.0 messages, one to a line, and the little that is the same in every version of `ws`.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Error, ErrorCode, Method, Notification};

/// A client and a server talk only if theirs are equal.
pub const PROTOCOL: u32 = 3;
const JSON_RPC: &str = "2.0";

/// The first line on the server's socket. It is the same in every version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub pid: u32,
    pub version: String,
    pub protocol: u32,
}

/// What `ws ls` and `ws server` ask of a server of any version, so that an upgrade can always be finished.
#[derive(Debug, Serialize, Deserialize)]
pub struct VersionlessRequest {
    pub id: u64,
    pub request: VersionlessCall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VersionlessCall {
    Sessions,
    Stop,
    Restart,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum VersionlessReply {
    Reply { id: u64, result: Result<Value, VersionlessError> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct VersionlessError {
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    jsonrpc: String,
    /// Without one, the call gets no reply.
    #[serde(default, deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub method: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Box<RawValue>>,
    /// A call whose key the server has seen gets the first reply again, and has no second effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

/// JSON-RPC tells a null member from a missing one.
fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Request {
    /// It has no id yet.
    pub fn new<M: Method>(params: &M) -> serde_json::Result<Self> {
        Ok(Self {
            jsonrpc: JSON_RPC.into(),
            id: None,
            method: M::INFO.name.into(),
            params: Some(serde_json::value::to_raw_value(params)?),
            idempotency_key: None,
        })
    }

    /// What is no request gets the reply that says so.
    pub fn parse(line: &[u8]) -> Result<Self, Response> {
        let is_usable_id = |id: &Value| id.is_string() || id.is_number() || id.is_null();
        let why = match serde_json::from_slice::<Self>(line) {
            Ok(_) if !line.trim_ascii_start().starts_with(b"{") => "a request is an object".into(),
            Ok(request) if request.jsonrpc != JSON_RPC => "jsonrpc has to be \"2.0\"".into(),
            Ok(Self { id: Some(id), .. }) if !is_usable_id(&id) => "id has to be a string or a number".into(),
            Ok(request) => return Ok(request),
            Err(error) => error.to_string(),
        };
        let (id, error) = match serde_json::from_slice::<Value>(line) {
            Err(error) => (Value::Null, Error::new(ErrorCode::ParseError, format!("the line is not JSON: {error}"))),
            Ok(Value::Array(_)) => {
                (Value::Null, Error::new(ErrorCode::InvalidRequest, "batches are not taken; send a request a line"))
            }
            Ok(json) => {
                let id = json.get("id").filter(|id| is_usable_id(id)).cloned().unwrap_or_default();
                (id, Error::new(ErrorCode::InvalidRequest, why))
            }
        };
        Err(Response { id, result: Err(error) })
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub id: Value,
    pub result: Result<Box<RawValue>, Error>,
}

/// What a server sends after its [`Hello`].
#[derive(Clone, Debug)]
pub enum ServerMessage {
    Response(Response),
    Notification(Notification),
}

/// The members of any message from the server.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Members {
    jsonrpc: String,
    #[serde(deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<Box<RawValue>>,
}

impl ServerMessage {
    pub fn to_line(self) -> serde_json::Result<Vec<u8>> {
        let mut members = Members { jsonrpc: JSON_RPC.into(), ..Members::default() };
        match self {
            Self::Response(Response { id, result }) => {
                members.id = Some(id);
                match result {
                    Ok(reply) => members.result = Some(reply),
                    Err(error) => members.error = Some(error),
                }
            }
            Self::Notification(notification) => {
                members.method = Some(notification.name().into());
                members.params = Some(notification.params()?);
            }
        }
        let mut line = serde_json::to_vec(&members)?;
        line.push(b'\n');
        Ok(line)
    }

    /// Gives `None` for a notification that this version does not know.
    pub fn parse(line: &[u8]) -> serde_json::Result<Option<Self>> {
        match serde_json::from_slice(line)? {
            Members { id: Some(id), error: Some(error), .. } => {
                Ok(Some(Self::Response(Response { id, result: Err(error) })))
            }
            Members { id: Some(id), result: Some(reply), .. } => {
                Ok(Some(Self::Response(Response { id, result: Ok(reply) })))
            }
            Members { method: Some(name), params: Some(params), .. } => {
                Ok(Notification::parse(&name, &params)?.map(Self::Notification))
            }
            _ => Err(serde::de::Error::custom("it is neither a reply nor a notification")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(line: &str) -> (Value, ErrorCode) {
        let response = Request::parse(line.as_bytes()).unwrap_err();
        (response.id, response.result.unwrap_err().code)
    }

    #[test]
    fn what_is_no_request_gets_the_right_error_and_its_id_back() {
        assert_eq!(refusal("{"), (Value::Null, ErrorCode::ParseError));
        assert_eq!(refusal(r#"["2.0", 1, "a"]"#), (Value::Null, ErrorCode::InvalidRequest));
        assert_eq!(refusal(r#"{"id": 3, "method": "a"}"#), (3.into(), ErrorCode::InvalidRequest));
        assert_eq!(refusal(r#"{"jsonrpc": "1.0", "id": "x", "method": "a"}"#), ("x".into(), ErrorCode::InvalidRequest));
        assert_eq!(refusal(r#"{"jsonrpc": "2.0", "id": {}, "method": "a"}"#), (Value::Null, ErrorCode::InvalidRequest));
    }

    #[test]
    fn a_null_id_is_told_from_none() {
        let id_of = |line: &str| Request::parse(line.as_bytes()).unwrap().id;
        assert_eq!(id_of(r#"{"jsonrpc": "2.0", "id": null, "method": "a"}"#), Some(Value::Null));
        assert_eq!(id_of(r#"{"jsonrpc": "2.0", "method": "a"}"#), None);
    }

    #[test]
    fn a_damaged_line_is_a_request_or_gets_a_reply_that_can_be_read() {
        let whole = br#"{"jsonrpc":"2.0","id":7,"method":"message/send","params":{"session":"s1","text":"[a]"}}"#;
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let mut line = whole.to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..line.len());
                line[at] = whole[random.usize(..whole.len())];
            }
            let Err(response) = Request::parse(&line) else { continue };
            let sent = response.result.clone().unwrap_err();
            let reply = ServerMessage::Response(response).to_line().unwrap();
            let Ok(Some(ServerMessage::Response(read))) = ServerMessage::parse(&reply) else { panic!() };
            assert_eq!(read.result.unwrap_err(), sent);
        }
    }
}
