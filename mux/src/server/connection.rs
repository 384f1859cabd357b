//! One client. What to send is worked out only after the last write has finished, from what that client
//! already has. So a stalled client costs a fixed amount of memory and delays nobody.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use ws_pty::shortage::{self, DESCRIPTOR_ADVICE, has_spare_descriptors};
use ws_pty::wire::{self, Lines};
use ws_sys::sockets::{Stream, WriteHalf};

use super::Clients;
use super::subscriptions::Subscriptions;
use crate::protocol::{Envelope, Hello, Message, PROTOCOL, Refusal, Request, VERSION};

/// The gap between updates under load; the first after a pause goes out at once.
const UPDATE_INTERVAL: Duration = Duration::from_millis(33);
const REMEMBERED_TOKENS: usize = 4096;
/// With fewer descriptors free than this, a new client may only list and end things, and may not stay.
const SPARE_DESCRIPTORS: u64 = 8;
/// How long such a client may be silent.
const SHORT_VISIT: Duration = Duration::from_millis(500);

type Answer = Shared<BoxFuture<'static, Result<Value, Refusal>>>;

/// By token, for a client whose link dropped before it heard.
#[derive(Default)]
pub struct Answers(Mutex<VecDeque<(u64, Answer)>>);

struct Answered {
    id: u64,
    result: Result<Value, Refusal>,
    ends_server: bool,
}

pub(super) fn spawn(clients: Arc<Clients>, stream: Stream) {
    clients.count.fetch_add(1, Ordering::Relaxed);
    let is_crowded = !has_spare_descriptors(SPARE_DESCRIPTORS);
    tokio::spawn(async move {
        // A panic has logged itself, and an error could quote what the client sent.
        if let Ok(Err(_)) = std::panic::AssertUnwindSafe(serve(&clients, stream, is_crowded)).catch_unwind().await {
            tracing::debug!("a connection ended with an error");
        }
        clients.count.fetch_sub(1, Ordering::Relaxed);
        clients.service.subjects.core.notify();
    });
}

/// Whether a request is one that a person needs to get out of a shortage of descriptors.
fn relieves_shortage(request: &Request) -> bool {
    request.is_in_every_version()
        || matches!(
            request,
            Request::Terminals { .. } | Request::Control { .. } | Request::Halt { .. } | Request::Remove { .. }
        )
}

async fn serve(clients: &Arc<Clients>, stream: Stream, is_crowded: bool) -> Result<()> {
    let (reader, mut writer) = stream.into_split();
    let subjects = &clients.service.subjects;
    let hello = Hello { pid: std::process::id(), version: VERSION.into(), protocol: PROTOCOL };
    writer.write_all(&wire::to_line(&hello)?).await?;

    let mut lines = Lines::new(reader);
    let first_line = tokio::time::timeout(if is_crowded { SHORT_VISIT } else { Duration::MAX }, lines.next()).await?;
    let Some(first_line) = first_line else { return Ok(()) };
    let is_old = serde_json::from_slice::<Envelope<Request>>(&first_line).is_ok();
    if !is_old {
        let room = if is_crowded { crate::rpc::connection::Room::Short } else { crate::rpc::connection::Room::Enough };
        return crate::rpc::connection::serve(clients.service.clone(), first_line, lines, writer, room).await;
    }
    let mut first_line = Some(first_line);
    let (mut changes, mut alerts) = (subjects.core.subscribe(), subjects.notifier.subscribe());
    let (mut subscriptions, mut pending) = (Subscriptions::default(), FuturesUnordered::new());
    let (sender, mut sights) = mpsc::channel(1);
    let mut next_update = Instant::now();
    let mut leave_at = Instant::now() + SHORT_VISIT;
    loop {
        let update_due = async {
            if Instant::now() < next_update {
                tokio::time::sleep_until(next_update).await;
            }
            changes.changed().await
        };
        let answered = tokio::select! {
            line = async { match first_line.take() { Some(line) => Some(line), None => lines.next().await } } => {
                let Some(line) = line else { return Ok(()) };
                let Envelope { id, token, request } = serde_json::from_slice::<Envelope<Value>>(&line)?;
                let result = match serde_json::from_value::<Request>(request) {
                    Ok(request) if is_crowded && !relieves_shortage(&request) => Err(anyhow!(DESCRIPTOR_ADVICE).into()),
                    Ok(request) => {
                        let (is_answered, ends_server) = (request.is_answered(), matches!(request, Request::Stop | Request::Restart));
                        let other = subscriptions.change(request, subjects, &sender);
                        match other {
                            None if is_answered => Ok(Value::Null),
                            None => continue,
                            Some(request) => {
                                pending.push(answer(clients, token, request).map(move |result| Answered { id, result, ends_server }));
                                continue;
                            }
                        }
                    }
                    Err(error) => Err(anyhow!("the server does not understand this request: {error}").into()),
                };
                Some(Answered { id, result, ends_server: false })
            }
            Some(answered) = pending.next() => Some(answered),
            Some(sight) = sights.recv() => {
                write(&mut writer, &[sight]).await?;
                continue;
            }
            alert = alerts.recv() => {
                write(&mut writer, alert.ok().map(|it| Message::Alert { alert: it.alert, is_on_desktop: it.is_on_desktop }).filter(|_| subscriptions.wants_alerts).as_slice()).await?;
                continue;
            }
            _ = update_due => None,
            () = tokio::time::sleep_until(leave_at), if is_crowded && pending.is_empty() => return Ok(()),
        };
        if answered.is_some() {
            leave_at = Instant::now() + SHORT_VISIT;
        }
        // Updates go first, so that a reply never names something that the client has not heard of.
        let (mut messages, has_more) = subscriptions.updates(subjects)?;
        if has_more {
            changes.mark_changed();
        } else if answered.is_none() {
            next_update = Instant::now() + UPDATE_INTERVAL;
        }
        let ends_server = answered.as_ref().is_some_and(|answered| answered.ends_server);
        messages.extend(answered.map(|Answered { id, result, .. }| Message::Reply { id, result }));
        let written = write(&mut writer, &messages).await;
        if ends_server {
            clients.service.quit();
        }
        written?;
    }
}

/// The work is a task of its own, so that a client who leaves cannot cut a request short.
fn answer(clients: &Arc<Clients>, token: Option<u64>, request: Request) -> Answer {
    let mut known = clients.answers.0.lock();
    if let Some((_, first)) = token.and_then(|token| known.iter().find(|(known, _)| *known == token)) {
        return first.clone();
    }
    let service = clients.service.clone();
    let work = tokio::spawn(async move { super::requests::handle(&service, request).await.map_err(shortage::explain) });
    let answer = async { Ok(work.await.map_err(|_| anyhow!("ws hit a bug; see its log"))??) }.boxed().shared();
    known.extend(token.map(|token| (token, answer.clone())));
    if known.len() > REMEMBERED_TOKENS {
        known.pop_front();
    }
    answer
}

async fn write(writer: &mut WriteHalf, messages: &[Message]) -> std::io::Result<()> {
    writer.write_all(&messages.iter().map(wire::to_line).collect::<Result<Vec<_>, _>>()?.concat()).await
}
