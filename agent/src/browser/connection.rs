//! Calls to a browser and its replies, over whatever carries the messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tracing::debug;

use super::journal::Journal;
use crate::files::blocking;

pub const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// A longer message is parsed off the server's thread.
const SMALL_MESSAGE_BYTES: usize = 64 << 10;
/// Only a browser that has stopped reading gets near this.
const MAX_UNSENT: usize = 4096;
const GONE: &str = "the browser has ended; open a page again";

pub struct Connection {
    pub journal: Arc<Mutex<Journal>>,
    outbox: Outbox,
    pump: AbortHandle,
}

#[derive(Clone)]
struct Outbox {
    messages: mpsc::Sender<String>,
    last_id: Arc<AtomicU64>,
    waiting: Arc<Mutex<HashMap<u64, oneshot::Sender<Value>>>>,
}

impl Outbox {
    /// `reply` gets the whole message that answers the call.
    fn send(&self, session: Option<&str>, method: &str, parameters: Value, reply: Option<oneshot::Sender<Value>>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut message = json!({"id": id, "method": method, "params": parameters});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        match self.messages.try_send(message.to_string()) {
            Ok(()) => self.waiting.lock().extend(reply.map(|reply| (id, reply))),
            Err(_) => debug!(method, "a browser takes no messages"),
        }
    }

    async fn receive(&self, bytes: Vec<u8>, journal: &Mutex<Journal>) -> Result<()> {
        let mut message =
            if bytes.len() > SMALL_MESSAGE_BYTES { blocking(move || parse(&bytes)).await? } else { parse(&bytes)? };
        if let Some(id) = message["id"].as_u64() {
            let reply = self.waiting.lock().remove(&id);
            if reply.is_some_and(|reply| reply.send(message).is_err()) {
                debug!("nobody waits for a browser's reply any more");
            }
            return Ok(());
        }
        let parameters = message["params"].take();
        let session = message["sessionId"].as_str();
        let response = journal.lock().note(session, message["method"].as_str().unwrap_or_default(), &parameters);
        if let Some((method, parameters)) = response {
            self.send(session, method, parameters, None);
        }
        Ok(())
    }
}

/// A page's text can have half of a surrogate pair, which JSON may escape and Rust's strings cannot hold.
fn parse(bytes: &[u8]) -> Result<Value> {
    if let Ok(message) = serde_json::from_slice(bytes) {
        return Ok(message);
    }
    let escape = regex::Regex::new(r"(?i)\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)")?;
    let whole = |found: &regex::Captures| if found.get(1).is_some() { r"\ufffd".into() } else { found[0].to_owned() };
    Ok(serde_json::from_str(&escape.replace_all(&String::from_utf8_lossy(bytes), whole))?)
}

impl Connection {
    pub fn new(
        mut incoming: impl Stream<Item = Vec<u8>> + Send + Unpin + 'static,
        mut outgoing: impl Sink<String> + Send + Unpin + 'static,
        journal: Journal,
    ) -> Self {
        let (messages, mut unsent) = mpsc::channel(MAX_UNSENT);
        let outbox = Outbox { messages, last_id: Arc::default(), waiting: Arc::default() };
        let journal = Arc::new(Mutex::new(journal));
        let pump_outbox = outbox.clone();
        let pump_journal = journal.clone();
        let pump = tokio::spawn(async move {
            let reading = async {
                while let Some(bytes) = incoming.next().await {
                    if pump_outbox.receive(bytes, &pump_journal).await.is_err() {
                        debug!("a browser's message cannot be read");
                    }
                    tokio::task::coop::consume_budget().await;
                }
            };
            let writing = async {
                while let Some(message) = unsent.recv().await {
                    if outgoing.send(message).await.is_err() {
                        break;
                    }
                }
            };
            tokio::select! {
                () = reading => {}
                () = writing => {}
            }
            unsent.close();
            pump_outbox.waiting.lock().clear();
        });
        Self { journal, outbox, pump: pump.abort_handle() }
    }

    pub fn is_closed(&self) -> bool {
        self.outbox.messages.is_closed()
    }

    /// Makes a call whose result does not matter.
    pub fn send(&self, session: Option<&str>, method: &str, parameters: Value) {
        self.outbox.send(session, method, parameters, None);
    }

    /// Without a `session`, the call is to the browser itself.
    pub async fn call(&self, session: Option<&str>, method: &str, parameters: Value) -> Result<Value> {
        let (sender, reply) = oneshot::channel();
        self.outbox.send(session, method, parameters, Some(sender));
        let mut reply = reply.await.ok().context(GONE)?;
        if let Some(why) = reply["error"]["message"].as_str() {
            bail!("the browser says: {why}");
        }
        Ok(reply["result"].take())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_a_surrogate_pair_costs_only_itself() {
        let parsed = super::parse(br#""\ud83d\ude00 \ud83d \\ud83d \ude00""#).unwrap();
        assert_eq!(parsed, "😀 \u{fffd} \\ud83d \u{fffd}");
    }
}
