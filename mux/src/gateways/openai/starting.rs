//! Deciding where a request's message goes, and sending it once however often it is asked for.

use std::sync::Arc;

use anyhow::Result;
use axum::http::StatusCode;
use ws_api::message::{SendMessage, Sent, WaitForTurn};
use ws_api::session::GetSession;
use ws_api::{ErrorCode, NewSession, Options, Scope, Target};
use ws_client::{Client, error_code};

use super::conversation::{Request, digest};
use super::error::Refusal;
use super::exchanges::{Continuation, Exchange, Exchanges, Outcome, RetryMarks};
use super::models::{self, Model};
use super::turn::{Turn, Usage};
use super::{Endpoint, STARTING_LOCKS};
use crate::core::title;
use crate::gateways::state_file::StateFile;
use crate::gateways::{Device, lost_message};
use crate::logged::Logged;

pub fn new_exchange(
    caller: String,
    model_name: String,
    model: String,
    request: &Request,
    marks: &RetryMarks,
) -> Exchange {
    let now = ws_api::now();
    Exchange {
        id: format!("{:032x}", fastrand::u128(..)),
        caller,
        model_name,
        model,
        idempotency_key: marks.idempotency_key.clone(),
        request_digest: request.digest.clone(),
        history_digest: request.history_digest().into(),
        tail_digest: request.tail_digest(request.messages.len()),
        instructions_digest: digest([request.instructions.as_str()]),
        began_at: now,
        attended_at: now,
        continues: None,
        sent: None,
        usage_before: None,
        usage: None,
        outcome: Outcome::Untold,
    }
}

fn unknown_response() -> Refusal {
    let why = "no response has that id; it may be too old, or its session may have been removed";
    Refusal::new(StatusCode::BAD_REQUEST, "previous_response_not_found", why).about("previous_response_id")
}

/// Sends the request's message, unless an earlier attempt has.
pub async fn start(
    endpoint: Arc<Endpoint>,
    device: Device,
    request: Arc<Request>,
    marks: RetryMarks,
) -> Result<Turn, Refusal> {
    // With only one of them, work could begin whose answer cannot be read.
    if let Some(scope) = [Scope::Read, Scope::Message].iter().find(|scope| !device.scopes.contains(scope)) {
        let why =
            format!("this token lacks the {scope} scope; `ws web token --scope read,message` gives one that works");
        return Err(Refusal::new(StatusCode::FORBIDDEN, "forbidden", why));
    }
    let mut starter = Starter {
        client: endpoint.gate.connect((&device).into())?,
        exchanges: endpoint.exchanges().await?,
        request: request.clone(),
    };
    let previous = starter.previous_exchange()?;
    let name = request.model.as_ref().or(previous.as_ref().map(|previous| &previous.model_name));
    let name = name.ok_or_else(|| Refusal::invalid("model", "give a model; /v1/models lists them"))?;
    let model = models::find(&mut starter.client, name).await?;
    if let Some(previous) = previous.as_ref().filter(|previous| previous.model != model.identity()) {
        return Err(Refusal::invalid("model", format!("that conversation is with {}", previous.model_name)));
    }

    let lock = request.digest.bytes().map(usize::from).sum::<usize>() % STARTING_LOCKS;
    let _starting = endpoint.starting[lock].lock().await;
    let new = new_exchange(device.id.to_string(), model.name.clone(), model.identity(), &request, &marks);
    let mut exchange = match starter.first_attempt(&new, &marks).await? {
        Some(first) => first,
        None => new,
    };
    let sent = match exchange.sent.clone() {
        Some(sent) => sent,
        None => starter.send(&mut exchange, &model, previous).await?,
    };
    Ok(Turn::new(starter.exchanges, exchange, &sent, starter.client))
}

struct Starter {
    client: Client,
    exchanges: Arc<StateFile<Exchanges>>,
    request: Arc<Request>,
}

impl Starter {
    fn previous_exchange(&self) -> Result<Option<Exchange>, Refusal> {
        let Some(id) = &self.request.previous_response else { return Ok(None) };
        let found = id.strip_prefix("resp_").and_then(|id| self.exchanges.lock().get(id).cloned());
        found.map(Some).ok_or_else(unknown_response)
    }

    /// The exchange that `new` is a retry of.
    async fn first_attempt(&mut self, new: &Exchange, marks: &RetryMarks) -> Result<Option<Exchange>, Refusal> {
        let Some(twin) = self.exchanges.lock().twin_of(new).cloned() else { return Ok(None) };
        if twin.request_digest != new.request_digest || twin.model != new.model {
            let why = "that Idempotency-Key was used for another request";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "idempotency_key_reused", why));
        }
        let mut is_running = false;
        if let Some(sent) = &twin.sent {
            match self.client.call(WaitForTurn { turn: sent.turn, timeout_seconds: Some(0.0) }).await {
                Ok(turn) => is_running = turn.last_event.is_none(),
                Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
        Ok((is_running || twin.is_retried_by(marks, new.began_at)).then_some(twin))
    }

    /// The session that the conversation is in, if it still exists.
    async fn continuation(
        &mut self,
        exchange: &mut Exchange,
        previous: Option<Exchange>,
    ) -> Result<Option<Continuation>, Refusal> {
        let found = match &previous {
            Some(previous) => previous.continuation(0),
            None => self.exchanges.lock().continued_by(exchange, &self.request),
        };
        let Some(found) = found else { return Ok(None) };
        match self.client.call(GetSession { session: found.session.into() }).await {
            Ok(session) => {
                exchange.continues = Some(found.session);
                exchange.usage_before = Usage::of(&session);
                Ok(Some(found))
            }
            Err(error) if error_code(&error) == Some(ErrorCode::NotFound) => {
                self.exchanges.lock().forget_session(found.session);
                previous.map_or(Ok(None), |_| Err(unknown_response()))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn message(&self, exchange: &Exchange, model: &Model, continuation: Option<Continuation>) -> SendMessage {
        let request = &self.request;
        if let Some(Continuation { session, known_messages, instructions_digest }) = continuation {
            let text = request.text_for_agent(known_messages, instructions_digest != exchange.instructions_digest);
            return SendMessage { to_main_agent: true, ..SendMessage::new(session, text) };
        }
        let name = request.messages.last().map(|last| title(&last.text));
        let options = Options { name, agent: model.agent.clone(), ..Options::default() };
        let session = NewSession { cwd: Some(model.folder.clone()), options };
        SendMessage::new(Target::New(session), request.text_for_agent(0, true))
    }

    async fn send(
        &mut self,
        exchange: &mut Exchange,
        model: &Model,
        previous: Option<Exchange>,
    ) -> Result<Sent, Refusal> {
        // One that is on file with no reply was cut off by a crash, before or after its message was stored.
        let cut_off = self.exchanges.lock().get(&exchange.id).cloned();
        self.exchanges.lock().remove(&exchange.id);
        let continuation = self.continuation(exchange, previous).await?;
        let message = self.message(exchange, model, continuation);
        if let Some(cut_off) = &cut_off {
            exchange.usage_before = cut_off.usage_before;
        }
        self.exchanges.lock().add(exchange.clone());
        if cut_off.is_some() {
            exchange.sent = lost_message::find(&mut self.client, &message, exchange.began_at).await?;
        }
        let sending = async {
            if let Some(sent) = exchange.sent.clone() {
                return Ok(sent);
            }
            self.exchanges.save().await?;
            self.client.call(message).await
        };
        let sent = sending.await.inspect_err(|_| self.exchanges.lock().remove(&exchange.id))?;
        self.exchanges.lock().change(&exchange.id, |kept| kept.sent = Some(sent.clone()));
        self.exchanges.save().await.or_warn("the endpoint did not note where a message went");
        Ok(sent)
    }
}
