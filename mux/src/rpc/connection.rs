//! One client. What to send is worked out only after the last write has finished, from what that client already has.
//! So a stalled client costs a fixed amount of memory and delays nobody.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::time::Instant;
use ws_api::server::{Initialize, RestartServer, StopServer};
use ws_api::session::{ListSessions, RemoveSession, StopSession};
use ws_api::terminal::{InterruptTerminal, KillTerminal, ListTerminals, WriteTerminal};
use ws_api::wire::{Hello, PROTOCOL, Request, Response, ServerMessage, VersionlessCall, VersionlessRequest};
use ws_api::{Error, ErrorCode, Method, Notification, VERSION};
use ws_pty::shortage::DESCRIPTOR_ADVICE;
use ws_pty::wire::{self, Lines};

use super::caller::Caller;
use super::calls::{self, Outcome};
use super::methods::Context;
use super::subscriptions::Subscriptions;
use super::{Service, versionless};
use crate::gateways::Visitor;

/// The gap between updates under load. The first after a pause goes out at once.
const UPDATE_INTERVAL: Duration = Duration::from_millis(33);
/// How long a client may be silent while descriptors are short.
const SHORT_VISIT: Duration = Duration::from_millis(500);
const MAX_OPEN_CALLS: usize = 1024;
/// What a person needs in order to get out of a shortage of descriptors.
const ALLOWED_IN_SHORTAGE: &[&str] = &[
    Initialize::INFO.name,
    ListSessions::INFO.name,
    StopSession::INFO.name,
    RemoveSession::INFO.name,
    ListTerminals::INFO.name,
    WriteTerminal::INFO.name,
    InterruptTerminal::INFO.name,
    KillTerminal::INFO.name,
    RestartServer::INFO.name,
    StopServer::INFO.name,
];
const ENDING_THE_SERVER: &[&str] = &[RestartServer::INFO.name, StopServer::INFO.name];

/// How many descriptors the server had to spare when a client came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// The client may only list and end things, and may not stay.
    Short,
}

/// The part of a connection that its calls can change.
pub struct Shared {
    pub caller: Mutex<Caller>,
    pub subscriptions: Mutex<Subscriptions>,
    /// Is held while input goes to a terminal, which keeps keys in their order.
    pub typing: tokio::sync::Mutex<()>,
}

struct Finished {
    /// `None` for a call that wants no reply.
    id: Option<Value>,
    outcome: Outcome,
    ends_server: bool,
}

struct Connection<W> {
    service: Arc<Service>,
    shared: Arc<Shared>,
    writer: W,
    room: Room,
    open_calls: FuturesUnordered<BoxFuture<'static, Finished>>,
    /// Replies wait until the subscriptions have caught up, so that none names what the client has not heard of.
    unsent: Vec<Finished>,
}

/// Returns when the client has gone.
pub async fn serve(
    service: Arc<Service>,
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    room: Room,
) -> Result<()> {
    let hello = Hello { pid: std::process::id(), version: VERSION.into(), protocol: PROTOCOL };
    writer.write_all(&wire::to_line(&hello)?).await?;
    serve_caller(service, Caller::on_socket(), reader, writer, room).await
}

/// The same for a gateway's client, which gets no greeting and starts with the limits of its visitor.
pub async fn serve_visitor(service: Arc<Service>, visitor: Visitor, pipe: DuplexStream) -> Result<()> {
    let (reader, writer) = tokio::io::split(pipe);
    serve_caller(service, Caller::visiting(visitor), reader, writer, Room::Enough).await
}

async fn serve_caller(
    service: Arc<Service>,
    caller: Caller,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
    room: Room,
) -> Result<()> {
    let mut lines = Lines::new(reader);
    let (frame_sender, mut frames) = mpsc::channel(1);
    let subscriptions = Mutex::new(Subscriptions::new(frame_sender));
    let shared = Arc::new(Shared { caller: Mutex::new(caller), subscriptions, typing: Default::default() });
    let mut changes = service.subjects.core.subscribe();
    let mut alerts = service.subjects.notifier.subscribe();
    let mut connection =
        Connection { service, shared, writer, room, open_calls: FuturesUnordered::new(), unsent: Vec::new() };
    let mut next_update = Instant::now();
    let mut leave_at = Instant::now() + SHORT_VISIT;
    loop {
        let update_due = async {
            if Instant::now() < next_update {
                tokio::time::sleep_until(next_update).await;
            }
            changes.changed().await
        };
        let is_catching_up = !connection.unsent.is_empty();
        let may_be_sent_away = room == Room::Short && connection.open_calls.is_empty();
        tokio::select! {
            () = std::future::ready(()), if is_catching_up => {}
            line = lines.next(), if !is_catching_up => {
                let Some(line) = line else { return Ok(()) };
                connection.take_line(&line).await?;
                continue;
            }
            Some(finished) = connection.open_calls.next() => {
                connection.unsent.push(finished);
                leave_at = Instant::now() + SHORT_VISIT;
            }
            Some(frame) = frames.recv() => {
                connection.write(Vec::from_iter(frame), Vec::new()).await?;
                continue;
            }
            alert = alerts.recv() => {
                if let Ok(alert) = alert
                    && connection.shared.subscriptions.lock().wants_alerts
                {
                    let raised = Notification::AlertRaised(alert);
                    connection.write(vec![raised], Vec::new()).await?;
                }
                continue;
            }
            _ = update_due => next_update = Instant::now() + UPDATE_INTERVAL,
            () = tokio::time::sleep_until(leave_at), if may_be_sent_away => return Ok(()),
        }
        if connection.send_news().await? == Progress::Behind {
            changes.mark_changed();
            next_update = Instant::now();
            // Other tasks get their turn between the batches of a long log.
            tokio::task::yield_now().await;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    CaughtUp,
    Behind,
}

impl<W: AsyncWrite + Unpin> Connection<W> {
    async fn take_line(&mut self, line: &[u8]) -> Result<()> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let context = Context::new(self.service.clone(), self.shared.clone());
        // These have no scopes, so a connection that may have given some up cannot make them.
        if !context.caller.is_initialized()
            && let Ok(request) = serde_json::from_slice::<VersionlessRequest>(line)
        {
            return self.answer_versionless(request).await;
        }
        match Request::parse(line) {
            Ok(request) => self.begin(context, request),
            Err(Response { id, result }) => {
                self.unsent.push(Finished { id: Some(id), outcome: result, ends_server: false });
            }
        }
        Ok(())
    }

    fn begin(&mut self, context: Context, request: Request) {
        let id = request.id.clone();
        let admitted =
            calls::admit(&context, &request).and_then(|method| self.check_room(method.name).map(|()| method));
        let method = match admitted {
            Ok(method) => method,
            Err(error) => return self.unsent.push(Finished { id, outcome: Err(error), ends_server: false }),
        };
        let mut finishing = calls::begin(context, method, request)
            .map(|outcome| Finished {
                id,
                ends_server: outcome.is_ok() && ENDING_THE_SERVER.contains(&method.name),
                outcome,
            })
            .boxed();
        match (&mut finishing).now_or_never() {
            Some(finished) => self.unsent.push(finished),
            None => self.open_calls.push(finishing),
        }
    }

    fn check_room(&self, method: &str) -> Result<(), Error> {
        if self.room == Room::Short && !ALLOWED_IN_SHORTAGE.contains(&method) {
            return Err(Error::new(ErrorCode::Overloaded, DESCRIPTOR_ADVICE));
        }
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            let why = format!("this connection has {MAX_OPEN_CALLS} open calls; wait for some of their replies");
            return Err(Error::new(ErrorCode::Overloaded, why));
        }
        Ok(())
    }

    async fn answer_versionless(&mut self, request: VersionlessRequest) -> Result<()> {
        let ends_server = request.request != VersionlessCall::Sessions;
        let reply = versionless::answer(self.service.clone(), request).await;
        let written = self.writer.write_all(&wire::to_line(&reply)?).await;
        if ends_server {
            self.service.quit();
        }
        Ok(written?)
    }

    async fn send_news(&mut self) -> Result<Progress> {
        let news = Subscriptions::news(&self.shared.subscriptions, &self.service.subjects).await?;
        if news.has_more {
            self.write(news.notifications, Vec::new()).await?;
            return Ok(Progress::Behind);
        }
        let replies = std::mem::take(&mut self.unsent);
        let ends_server = replies.iter().any(|reply| reply.ends_server);
        let written = self.write(news.notifications, replies).await;
        if ends_server {
            self.service.quit();
        }
        written.map(|()| Progress::CaughtUp)
    }

    async fn write(&mut self, notifications: Vec<Notification>, replies: Vec<Finished>) -> Result<()> {
        let mut bytes = Vec::new();
        for notification in notifications {
            bytes.extend(ServerMessage::Notification(notification).to_line()?);
        }
        for Finished { id, outcome, .. } in replies {
            if let Some(id) = id {
                bytes.extend(ServerMessage::Response(Response { id, result: outcome }).to_line()?);
            }
        }
        Ok(self.writer.write_all(&bytes).await?)
    }
}
