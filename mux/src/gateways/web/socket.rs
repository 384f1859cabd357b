//! The WebSocket at `/api`. Once its first message has shown a token, frames and the API's lines pass each other as they are.
//!
//! Neither side is read faster than the other takes it, so a slow browser costs what a slow client on the socket does.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, interval_at, timeout};
use ws_api::server::Initialize;
use ws_api::wire::{self, Request, ServerMessage};
use ws_api::{Error, ErrorCode, Method};
use ws_client::connection::Connection;

use super::admission::{NO_TOKEN, bearer_token};
use super::api::{Destination, as_line};
use super::listener::{Place, STRANGERS_PATIENCE};
use super::routes::{MAX_REQUEST_BYTES, Refusal, Site};
use crate::gateways::Device;
use crate::logged::Logged;

/// A refusal closes the socket with this plus its HTTP status.
const REFUSAL_CODES: u16 = 4000;
const MAX_FIRST_MESSAGE_BYTES: usize = 1 << 20;
const READ_BUFFER_BYTES: usize = 8 << 10;
const PING_GAP: Duration = Duration::from_secs(20);
/// A phone that has gone to sleep or lost its network says nothing, not even goodbye.
const SILENCE_PATIENCE: Duration = Duration::from_secs(70);
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);

/// Why a WebSocket is closed.
enum Ending {
    NoToken,
    /// The host is unknown, or out of reach.
    NoServer(StatusCode),
    ServerGone,
    NotText,
    /// It has closed, fallen silent, or sent what cannot be read.
    ClientGone,
}

impl Ending {
    fn frame(&self) -> CloseFrame {
        let (code, reason) = match self {
            Self::NoToken => {
                (REFUSAL_CODES + StatusCode::UNAUTHORIZED.as_u16(), "the token is missing, wrong or revoked")
            }
            Self::NoServer(status) => (REFUSAL_CODES + status.as_u16(), "that host is unknown or out of reach"),
            Self::ServerGone => (close_code::RESTART, "the server went away"),
            Self::NotText => (close_code::UNSUPPORTED, "a message has to be text"),
            Self::ClientGone => (close_code::POLICY, "no message of at most 16 MiB came in time"),
        };
        CloseFrame { code, reason: reason.into() }
    }
}

pub async fn upgrade(
    State(site): State<Arc<Site>>,
    Extension(place): Extension<Place>,
    Query(destination): Query<Destination>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    let header_token = bearer_token(&headers).map(String::from);
    let Ok(upgrade) = upgrade else {
        return Err(match header_token.and_then(|token| site.web.gate.devices.recognise(&token)) {
            Some(_) => Refusal::new(StatusCode::BAD_REQUEST, "/api takes a POST or a WebSocket"),
            None => Refusal::new(StatusCode::UNAUTHORIZED, NO_TOKEN),
        });
    };
    let Ok(as_stranger) = site.strangers.clone().try_acquire_owned() else {
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many WebSockets have shown no token yet"));
    };
    let upgrade = upgrade
        .max_message_size(MAX_REQUEST_BYTES)
        .max_frame_size(MAX_REQUEST_BYTES)
        .read_buffer_size(READ_BUFFER_BYTES);
    Ok(upgrade.on_upgrade(async move |mut socket| {
        let _place = place;
        let ending = tokio::select! {
            ending = serve(&site, &mut socket, destination, header_token, as_stranger) => ending,
            () = site.closed() => Ending::ServerGone,
        };
        timeout(FAREWELL_PATIENCE, say_farewell(socket, ending)).await.or_debug("a WebSocket did not close in order");
    }))
}

/// Closing with unread input would reset the connection, and the client might never see the code.
async fn say_farewell(mut socket: WebSocket, ending: Ending) {
    socket.send(Message::Close(Some(ending.frame()))).await.or_debug("a WebSocket was closed already");
    while let Some(Ok(_)) = socket.recv().await {}
}

/// Gives the `initialize` that a client begins with, and apart from it the token that was in it.
async fn first_call(socket: &mut WebSocket) -> Option<(Request, Option<String>)> {
    let text = loop {
        match socket.recv().await?.ok()? {
            Message::Text(text) if text.len() <= MAX_FIRST_MESSAGE_BYTES => break text,
            Message::Ping(_) | Message::Pong(_) => {}
            _ => return None,
        }
    };
    let mut request = Request::parse(text.as_bytes()).ok().filter(|request| request.method == Initialize::INFO.name)?;
    let mut params: Value = serde_json::from_str(request.params.as_ref()?.get()).ok()?;
    let token = params.as_object_mut()?.remove("token");
    request.params = Some(serde_json::value::to_raw_value(&params).ok()?);
    Some((request, token.and_then(|token| token.as_str().map(String::from))))
}

async fn serve(
    site: &Site,
    socket: &mut WebSocket,
    destination: Destination,
    header_token: Option<String>,
    as_stranger: OwnedSemaphorePermit,
) -> Ending {
    let devices = &site.web.gate.devices;
    let Ok(Some((first, token))) = timeout(STRANGERS_PATIENCE, first_call(socket)).await else {
        return Ending::NoToken;
    };
    let Some(device) = token.or(header_token).and_then(|token| devices.recognise(&token)) else {
        return Ending::NoToken;
    };
    drop(as_stranger);
    let serving = async {
        match site.connect(&device, &destination).await {
            Ok(server) => relay(site, &device, socket, server, &first).await,
            Err(Refusal { status, message }) => {
                let result = Err(Error::new(ErrorCode::Disconnected, message));
                let reply =
                    ServerMessage::Response(wire::Response { id: first.id.clone().unwrap_or_default(), result });
                if let Some(frame) = reply.to_line().ok().and_then(as_frame) {
                    socket.send(frame).await.or_debug("a browser has left");
                }
                Ending::NoServer(status)
            }
        }
    };
    let ending = tokio::select! {
        // A device that has revoked itself gets its reply.
        biased;
        ending = serving => ending,
        () = devices.revoked(device.id) => Ending::NoToken,
    };
    if devices.get(device.id).is_some() { ending } else { Ending::NoToken }
}

fn as_frame(mut line: Vec<u8>) -> Option<Message> {
    line.pop();
    Some(Message::text(String::from_utf8(line).ok()?))
}

async fn relay(
    site: &Site,
    device: &Device,
    socket: &mut WebSocket,
    mut server: Connection,
    first: &Request,
) -> Ending {
    let devices = &site.web.gate.devices;
    let (mut to_client, mut from_client) = socket.split();
    let calls = async {
        let mut line = as_line(&serde_json::to_vec(first).unwrap_or_default());
        loop {
            // A host's server would not know.
            if devices.get(device.id).is_none() {
                return Ending::NoToken;
            }
            if server.writer.write_all(&line).await.is_err() {
                return Ending::ServerGone;
            }
            line = loop {
                match timeout(SILENCE_PATIENCE, from_client.next()).await {
                    Ok(Some(Ok(Message::Text(text)))) => break as_line(text.as_bytes()),
                    Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => devices.mark_seen(device.id),
                    Ok(Some(Ok(Message::Binary(_)))) => return Ending::NotText,
                    _ => return Ending::ClientGone,
                }
            };
        }
    };
    let replies = async {
        let mut pings = interval_at(Instant::now() + PING_GAP, PING_GAP);
        loop {
            let frame = tokio::select! {
                line = server.lines.next() => line.and_then(as_frame),
                _ = pings.tick() => Some(Message::Ping(Default::default())),
            };
            let Some(frame) = frame else { return Ending::ServerGone };
            if to_client.send(frame).await.is_err() {
                return Ending::ClientGone;
            }
        }
    };
    tokio::select! {
        biased;
        ending = calls => ending,
        ending = replies => ending,
    }
}
