//! One call: checking that its caller may make it, and making sure that it acts once.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tracing::Instrument;
use ws_api::device::DeviceId;
use ws_api::server::Initialize;
use ws_api::table::{self, MethodInfo, Repeat};
use ws_api::terminal::AskForSeat;
use ws_api::wire::Request;
use ws_api::{Error, ErrorCode, Method, Scope};

use super::errors;
use super::methods::Context;
use crate::core::narrowing;
use crate::logged::Logged;

const REMEMBERED_KEYS: usize = 4096;
const MAX_KEY_BYTES: usize = 128;

pub type Outcome = Result<Box<RawValue>, Error>;
type Reply = BoxFuture<'static, Outcome>;

/// The replies to the latest calls that had an idempotency key, for a client whose link dropped before it heard.
#[derive(Default)]
pub struct RememberedReplies(Mutex<VecDeque<Remembered>>);

struct Remembered {
    key: Key,
    /// Parameters can be large, so only this is kept of them.
    params_digest: String,
    reply: Shared<Reply>,
}

/// A reply is not for another device, or a caller with other limits, which might not have been given it.
#[derive(PartialEq)]
struct Key {
    method: &'static str,
    scopes: Vec<Scope>,
    is_narrowed: bool,
    device: Option<DeviceId>,
    text: String,
}

/// Refuses a call that its caller may not make, whatever its parameters.
pub fn admit(context: &Context, request: &Request) -> Result<&'static MethodInfo, Error> {
    let method = table::find(&request.method)?;
    if !context.caller.is_initialized() && method.name != Initialize::INFO.name {
        return Err(Error::new(ErrorCode::InvalidRequest, "the first call has to be initialize"));
    }
    if method.is_internal() && context.caller.is_narrowed() {
        return Err(Error::new(
            ErrorCode::Forbidden,
            format!("{} is only for ws's own screen and commands", method.name),
        ));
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
    let Some(text) = request.idempotency_key.filter(|_| method.repeat == Repeat::Unsafe) else {
        return start(context, method, request.params);
    };
    let service = context.service.clone();
    let caller = &context.caller;
    let key = Key {
        method: method.name,
        scopes: caller.scopes(),
        is_narrowed: caller.is_narrowed(),
        device: caller.device,
        text,
    };
    let params_digest = digest(request.params.as_deref());
    if let Some(first) = service.replies.repeat(&key, &params_digest) {
        return first;
    }
    let reply = start(context, method, request.params).shared();
    service.replies.remember(Remembered { key, params_digest, reply: reply.clone() });
    reply.boxed()
}

fn start(context: Context, method: &'static MethodInfo, params: Option<Box<RawValue>>) -> Reply {
    let mut reply = run(context, method, params).boxed();
    if let Some(outcome) = (&mut reply).now_or_never() {
        return std::future::ready(outcome).boxed();
    }
    // A client that leaves cuts short only what it was reading or waiting for.
    if method.scope == Some(Scope::Read) || method.name == AskForSeat::INFO.name {
        return reply;
    }
    tokio::spawn(reply).map(|joined| joined.unwrap_or_else(|_| Err(bug()))).boxed()
}

/// It is the same however the parameters are spaced and ordered.
fn digest(params: Option<&RawValue>) -> String {
    let mut params: Value = params.and_then(|params| serde_json::from_str(params.get()).ok()).unwrap_or(json!({}));
    params.sort_all_objects();
    ws_agent::sha256(params.to_string().as_bytes())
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
    let core = &context.service.subjects.core;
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
        let handling = narrowing::with(context.caller.is_narrowed(), table::dispatch(&context, method, &params));
        let outcome = match AssertUnwindSafe(handling).catch_unwind().await {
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
    /// Gives the reply for a call whose key was used before.
    fn repeat(&self, key: &Key, params_digest: &str) -> Option<Reply> {
        let known = self.0.lock();
        let first = known.iter().find(|known| known.key == *key)?;
        if first.params_digest != params_digest {
            let error = Error::new(ErrorCode::InvalidRequest, "that idempotency key was used with other parameters");
            return Some(std::future::ready(Err(error)).boxed());
        }
        Some(first.reply.clone().boxed())
    }

    fn remember(&self, call: Remembered) {
        let mut known = self.0.lock();
        if known.len() >= REMEMBERED_KEYS {
            known.pop_front();
        }
        known.push_back(call);
    }
}
