//! `POST /api`: one call and its reply, on a connection of their own.

use std::sync::Arc;

use anyhow::Result;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use ws_api::wire::{Request, ServerMessage};
use ws_client::connection::{Connection, Start};

use super::admission::NO_TOKEN;
use super::routes::{Refusal, Site};
use crate::gateways::Device;

/// Which machine's server a call is for.
#[derive(Deserialize)]
pub struct Destination {
    host: Option<String>,
}

impl Site {
    pub(super) async fn connect(&self, device: &Device, destination: &Destination) -> Result<Connection, Refusal> {
        let gate = &self.web.gate;
        let Some(name) = &destination.host else { return Ok(gate.open(device.into())?) };
        let host = gate.hosts()?.into_iter().find(|host| host.name.eq_ignore_ascii_case(name));
        let host = host.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "the config has no host of that name"))?;
        let opened = gate.open_host(&host, device.into(), Start::Now, &self.web.variables()).await;
        opened.map_err(|error| Refusal::new(StatusCode::BAD_GATEWAY, format!("{error:#}")))
    }
}

/// The server takes a message to a line. To JSON a carriage return is what a line feed is: space outside a string, and a
/// mistake inside one.
pub fn as_line(message: &[u8]) -> Vec<u8> {
    let mut line: Vec<u8> = message.iter().map(|byte| if *byte == b'\n' { b'\r' } else { *byte }).collect();
    line.push(b'\n');
    line
}

/// Gives the line of the reply, and leaves out the notifications before it.
async fn exchange(mut server: Connection, request: &Request) -> Option<Vec<u8>> {
    server.writer.write_all(&as_line(&serde_json::to_vec(request).ok()?)).await.ok()?;
    loop {
        let line = server.lines.next().await?;
        if matches!(ServerMessage::parse(&line), Ok(Some(ServerMessage::Response(_)))) {
            return Some(line);
        }
    }
}

fn json_response(line: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], line).into_response()
}

pub async fn call(
    State(site): State<Arc<Site>>,
    Extension(device): Extension<Device>,
    Query(destination): Query<Destination>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    let body = body.map_err(|rejection| Refusal::new(rejection.status(), "a request has at most 16 MiB"))?;
    let mut request = match Request::parse(&body) {
        Ok(request) => request,
        Err(refusal) => {
            return Ok(json_response(ServerMessage::Response(refusal).to_line().map_err(anyhow::Error::from)?));
        }
    };
    // Only a reply shows that the call has been made.
    let wants_reply = request.id.is_some();
    request.id.get_or_insert_default();

    let devices = &site.web.gate.devices;
    let calling = async {
        let server = site.connect(&device, &destination).await?;
        Ok::<_, Refusal>(if devices.get(device.id).is_some() { exchange(server, &request).await } else { None })
    };
    let reply = tokio::select! {
        // A device that has revoked itself gets its reply.
        biased;
        reply = calling => reply?,
        () = devices.revoked(device.id) => None,
    };
    match reply {
        Some(line) if wants_reply => Ok(json_response(line)),
        Some(_) => Ok(StatusCode::NO_CONTENT.into_response()),
        None if devices.get(device.id).is_none() => Err(Refusal::new(StatusCode::UNAUTHORIZED, NO_TOKEN)),
        None => Err(Refusal::new(StatusCode::BAD_GATEWAY, "the server went away; check whether that took effect")),
    }
}
