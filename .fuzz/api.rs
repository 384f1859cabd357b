//! One JSON-RPC request, from its bytes to the parameters that its handler is given, and the reply to a bad one.

#![no_main]

use futures_util::FutureExt;
use serde_json::Value;
use serde_json::value::RawValue;
use ws_api::table::{self, Failure, Handle};
use ws_api::wire::{Request, Response, ServerMessage, VersionlessRequest};
use ws_api::{Error, ErrorCode, Method};

/// Takes the place of the server, and does nothing but check each call's parameters.
struct Checker;

impl Failure for Checker {
    type Error = anyhow::Error;
}

impl<M: Method> Handle<M> for Checker {
    /// A client that passes a call on, as to a host, writes the parameters anew. They have to mean the same there.
    async fn handle(&self, params: M) -> anyhow::Result<M::Reply> {
        let written = serde_json::to_string(&params).unwrap();
        let passed_on: M = serde_json::from_str(&written).unwrap_or_else(|error| panic!("{written}: {error}"));
        assert_eq!(roughly(&serde_json::to_string(&passed_on).unwrap()), roughly(&written));
        assert_eq!(passed_on.machine(), params.machine());
        Err(Error::new(ErrorCode::Failed, "nothing is carried out here").into())
    }
}

/// Writing a fraction and reading it again may change its last digit.
fn roughly(json: &str) -> Value {
    fn round(value: &mut Value) {
        match value {
            Value::Number(number) if number.is_f64() => *value = format!("{:.6e}", number.as_f64().unwrap()).into(),
            Value::Array(items) => items.iter_mut().for_each(round),
            Value::Object(fields) => fields.values_mut().for_each(round),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(json).unwrap();
    round(&mut value);
    value
}

fn error_of(request: &Request) -> Error {
    let method = match table::find(&request.method) {
        Ok(method) => method,
        Err(error) => return error,
    };
    let params = request.params.clone().unwrap_or_else(|| RawValue::from_string("{}".into()).unwrap());
    let outcome = table::dispatch(&Checker, method, &params).now_or_never().unwrap();
    let error: Error = outcome.unwrap_err().downcast().unwrap();
    let names_its_method = error.code == ErrorCode::InvalidParams && error.message.starts_with(method.name);
    assert!(error.code == ErrorCode::Failed || names_its_method, "{error:?}");
    error
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let response = match Request::parse(bytes) {
        Ok(request) => {
            // Those calls have no scopes, and are tried first.
            assert!(serde_json::from_slice::<VersionlessRequest>(bytes).is_err());
            let passed_on = Request::parse(&serde_json::to_vec(&request).unwrap()).unwrap();
            assert_eq!(passed_on.method, request.method);
            assert_eq!(passed_on.id.is_some(), request.id.is_some());
            assert_eq!(passed_on.idempotency_key, request.idempotency_key);
            Response { result: Err(error_of(&request)), id: request.id.unwrap_or_default() }
        }
        Err(refusal) => refusal,
    };
    assert!(response.id.is_null() || response.id.is_string() || response.id.is_number());

    let line = ServerMessage::Response(response.clone()).to_line().unwrap();
    assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
    let Ok(Some(ServerMessage::Response(read))) = ServerMessage::parse(&line) else { panic!("{response:?}") };
    assert_eq!(roughly(&read.id.to_string()), roughly(&response.id.to_string()));
    assert_eq!(read.result.unwrap_err(), response.result.unwrap_err());
});
