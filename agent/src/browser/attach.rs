//! Connecting to a browser that the person has started with a debugging port.

use std::future::ready;

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use url::Url;

use super::connection::{Connection, MAX_MESSAGE_BYTES};
use super::journal::{Dialogs, Journal};
use super::{Browser, Origin};

/// Asks the debugging port for its WebSocket. Only the path is taken, so that the answer cannot lead to another host.
async fn socket_behind(address: &Url) -> Result<Url> {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let response = client.get(address.join("/json/version")?).send().await?;
    ensure!(
        response.status().is_success(),
        "it does not list its WebSocket. Give ws://HOST:PORT/PATH, from the file DevToolsActivePort in the browser's profile"
    );
    let version: Value = response.json().await.ok().context("it is not a browser's debugging port")?;
    let named = Url::parse(version["webSocketDebuggerUrl"].as_str().context("it is not a browser's debugging port")?)?;
    let mut socket = address.clone();
    socket.set_path(named.path());
    socket.set_scheme("ws").ok().context("it is not an address")?;
    Ok(socket)
}

impl Browser {
    /// Opens a tab of its own there. When this is dropped, the browser and that tab stay.
    pub async fn attach(address: &Url) -> Result<Self> {
        let socket = if address.scheme() == "ws" { address.clone() } else { socket_behind(address).await? };
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (stream, _) = tokio_tungstenite::connect_async_with_config(socket.as_str(), Some(config), true).await?;
        let (outgoing, incoming) = stream.split();
        let incoming = incoming.take_while(|message| ready(message.is_ok()));
        let incoming = incoming.filter_map(|message| ready(message.ok().filter(Message::is_text)));
        let incoming = incoming.map(|message| Vec::from(message.into_data()));
        let outgoing = outgoing.with(|text: String| ready(Ok::<_, Error>(Message::text(text))));
        let connection = Connection::new(incoming, outgoing, Journal::new(Dialogs::Dismiss));
        Self::with_new_tab(connection, Origin::Attached { address: address.to_string() }).await
    }
}
