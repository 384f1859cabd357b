//! The OpenAI-compatible endpoint: a model is an agent in a project, and a request is a message to it.
//!
//! `chat` and `responses` read and write the two wire formats. `exchanges` remembers what was asked, so that a
//! conversation stays in its session and a retry joins the work that has begun. `starting` sends the message, and
//! `turn` follows it.

mod answer;
mod chat;
mod conversation;
mod error;
mod exchanges;
mod models;
mod responses;
mod starting;
mod turn;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use ws_pty::shortage::on_thread;

use self::conversation::Request;
use self::error::Refusal;
use self::exchanges::{Exchanges, RetryMarks};
use self::turn::{Answered, Heading, Progress, Turn};
use super::state_file::StateFile;
use super::{Device, Gate};
use crate::logged::Logged;

const FILE: &str = "endpoint.json";
/// Clients and proxies give up on a stream that is silent, as it is while a command runs or a request waits.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
const STARTING_LOCKS: usize = 64;

struct Endpoint {
    gate: Arc<Gate>,
    /// They are read when the first request comes.
    exchanges: OnceCell<Arc<StateFile<Exchanges>>>,
    /// Equal requests share a lock, so that a retry waits until the first attempt has sent its message.
    starting: [Mutex<()>; STARTING_LOCKS],
}

/// One of the wire formats, with what it has to remember while it writes one answer.
trait Format: Sized + Send + 'static {
    fn parse(body: &Value) -> Result<Request, Refusal>;
    fn new(heading: Heading, request: &Request) -> Self;
    /// The reply to a request that is not streamed.
    fn whole(&self, answered: &Answered) -> Value;
    fn opening(&mut self) -> Vec<Event>;
    fn events(&mut self, progress: &Progress) -> Vec<Event>;
    fn failure(&mut self, refusal: &Refusal) -> Vec<Event>;
}

/// The caller has put the `Device` that a request's token names into that request.
pub fn routes(gate: Arc<Gate>) -> Router {
    let endpoint = Endpoint { gate, exchanges: OnceCell::new(), starting: std::array::from_fn(|_| Mutex::new(())) };
    Router::new()
        .route("/v1/models", get(list_models))
        .route("/v1/models/{*name}", get(get_model))
        .route("/v1/chat/completions", post(answer::<chat::Chat>))
        .route("/v1/responses", post(answer::<responses::Responses>))
        .with_state(Arc::new(endpoint))
}

impl Endpoint {
    async fn exchanges(&self) -> anyhow::Result<Arc<StateFile<Exchanges>>> {
        let load = || {
            let paths = self.gate.core.paths.clone();
            on_thread(move || {
                let loaded = StateFile::load(&paths, FILE).or_warn("the endpoint has forgotten its conversations");
                Arc::new(loaded.unwrap_or_else(|| StateFile::new(&paths, FILE, Exchanges::default())))
            })
        };
        self.exchanges.get_or_try_init(load).await.cloned()
    }
}

async fn list_models(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(device): Extension<Device>,
) -> Result<Json<Value>, Refusal> {
    let models = models::list(&mut endpoint.gate.connect((&device).into())?).await?;
    Ok(Json(json!({"object": "list", "data": Vec::from_iter(models.iter().map(models::Model::to_json))})))
}

async fn get_model(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(device): Extension<Device>,
    Path(name): Path<String>,
) -> Result<Json<Value>, Refusal> {
    Ok(Json(models::find(&mut endpoint.gate.connect((&device).into())?, &name).await?.to_json()))
}

async fn answer<F: Format>(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(device): Extension<Device>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let bytes = body.map_err(|unread| Refusal::new(unread.status(), "unreadable_body", unread.body_text()))?;
    let request = Arc::new(on_thread(move || F::parse(&conversation::parse_json(&bytes)?)).await??);
    // This goes on if the client hangs up, so that its retry finds the message either sent or not sent.
    let starting = tokio::spawn(starting::start(endpoint, device, request.clone(), RetryMarks::of(&headers)));
    let turn = starting.await.map_err(anyhow::Error::from)??;

    let session = HeaderValue::try_from(turn.session().to_string()).map_err(anyhow::Error::from)?;
    let format = F::new(turn.heading(), &request);
    let mut response = if request.is_streamed {
        stream_answer(format, turn)
    } else {
        turn.finish().await.map(|answered| Json(format.whole(&answered))).into_response()
    };
    response.headers_mut().insert("x-ws-session", session);
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    Ok(response)
}

fn stream_answer(mut format: impl Format, turn: Turn) -> Response {
    let opening = format.opening();
    let rest = stream::unfold(Some((format, turn.with_drafts())), |open| async move {
        let (mut format, mut turn) = open?;
        Some(match turn.next().await {
            Ok(last @ Progress::Answered(_)) => (format.events(&last), None),
            Ok(progress) => (format.events(&progress), Some((format, turn))),
            Err(refusal) => (format.failure(&refusal), None),
        })
    });
    let events = stream::iter(opening).chain(rest.flat_map(stream::iter)).map(Ok::<_, Infallible>);
    Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE).text("working")).into_response()
}
