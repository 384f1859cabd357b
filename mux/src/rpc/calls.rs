//! One call: checking that its caller may make it, and making sure that it acts once.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tracing::Instrument;
use ws_api::server::Initialize;
use ws_api::table::{self, MethodInfo, Repeat};
use ws_api::wire::Request;
use ws_api::{Error, ErrorCode, Method, Scope};

use super::errors;
use super::methods::Context;
use crate::logged::Logged;

const REMEMBERED_KEYS: usize = 4096;
const MAX_KEY_BYTES: usize = 128;

pub type Outcome = Result<Box<RawValue>, Error>;
type Reply = BoxFuture<'static, Outcome>;

/// The replies to the latest calls that had an idempotency key, for a client whose link dropped before it heard.
#[derive(Default)]
pub struct RememberedReplies(Mutex<VecDeque<Remembered>>);

struct Remembered {
    method: &'static str,
    key: String,
    reply: Shared<Reply>,
}

/// Refuses a call that its caller may not make, whatever its parameters.
pub fn admit(context: &Context, request: &Request) -> Result<&'static MethodInfo, Error> {
    let method = table::find(&request.method)?;
    if !context.caller.is_initialized() && method.name != Initialize::INFO.name {
        return Err(Error::new(ErrorCode::InvalidRequest, "the first call has to be initialize"));
    }
    if let Some(scope) = method.scope {
        context.caller.require(scope, method.name)?;
    }
    if request.idempotency_key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES) {
        return Err(Error::new(
            ErrorCode::InvalidRequest,
            format!("an idempotency key has at most {MAX_KEY_BYTES} bytes"),
        ));
    }
    Ok(method)
}

/// Runs the call as far as it goes without waiting, so that calls take effect in the order that they came.
pub fn begin(context: Context, method: &'static MethodInfo, request: Request) -> Reply {
    let service = context.service.clone();
    let key = request.idempotency_key.filter(|_| method.repeat == Repeat::Unsafe);
    if let Some(first) = key.as_ref().and_then(|key| service.replies.find(method, key)) {
        return first.boxed();
    }
    let mut reply = run(context, method, request.params).boxed();
    if let Some(outcome) = (&mut reply).now_or_never() {
        reply = std::future::ready(outcome).boxed();
    } else if method.scope != Some(Scope::Read) {
        // A client that leaves cuts short only what it was reading or waiting for.
        reply = tokio::spawn(reply).map(|joined| joined.unwrap_or_else(|_| Err(bug()))).boxed();
    }
    match key {
        Some(key) => service.replies.remember(Remembered { method: method.name, key, reply: reply.shared() }).boxed(),
        None => reply,
    }
}

fn bug() -> Error {
    Error::new(ErrorCode::Internal, "ws hit a bug; see `ws log`")
}

/// A handler's look-up would load a long archived session on the server's own thread.
async fn load_named_session(context: &Context, params: &RawValue) {
    #[derive(serde::Deserialize)]
    struct Named {
        session: String,
    }
    let core = &context.subjects.core;
    // Whatever is wrong with the name, the handler says so.
    let Ok(Named { session }) = serde_json::from_str(params.get()) else { return };
    let Ok(agent) = core.find(&session) else { return };
    if !core.is_loaded(agent) {
        // Calls for the same session keep their order.
        let _in_order = context.service.loading.lock().await;
        core.load_ahead(agent).await.or_warn("a session was not loaded ahead");
    }
}

async fn run(context: Context, method: &'static MethodInfo, params: Option<Box<RawValue>>) -> Outcome {
    let work = async {
        let began = Instant::now();
        let params = match params {
            Some(params) => params,
            None => RawValue::from_string("{}".into()).map_err(|_| bug())?,
        };
        load_named_session(&context, &params).await;
        let outcome = match AssertUnwindSafe(table::dispatch(&context, method, &params)).catch_unwind().await {
            Ok(result) => result.map_err(errors::for_caller),
            Err(_) => Err(bug()),
        };
        // An error's message can quote what the caller sent, so only its code is logged.
        let result = outcome.as_ref().map_or_else(|error| error.code.name(), |_| "ok");
        tracing::debug!(result, micros = began.elapsed().as_micros(), "answered");
        outcome
    };
    work.instrument(tracing::info_span!("request", method = method.name)).await
}

impl RememberedReplies {
    fn find(&self, method: &MethodInfo, key: &str) -> Option<Shared<Reply>> {
        let known = self.0.lock();
        known.iter().find(|it| it.method == method.name && it.key == key).map(|it| it.reply.clone())
    }

    fn remember(&self, call: Remembered) -> Shared<Reply> {
        let reply = call.reply.clone();
        let mut known = self.0.lock();
        if known.len() >= REMEMBERED_KEYS {
            known.pop_front();
        }
        known.push_back(call);
        reply
    }
}
