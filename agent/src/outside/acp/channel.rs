//! JSON-RPC with an agent, through the keeper of its pipes.

use agent_client_protocol::v1::schema::{Error, JsonRpcMessage as Wrapped, Request, RequestId, Response};
use agent_client_protocol::{JsonRpcNotification, JsonRpcRequest, UntypedMessage};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tracing::debug;
use ws_pty::pipes::{self, Ending, News, Order};

use crate::tools::clip;

/// Banners and stray logging are common, but an agent that says nothing else is broken.
const MAX_JUNK_LINES: usize = 200;
const STDERR_LINES: usize = 8;

pub enum Incoming {
    Request { id: RequestId, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: String, result: Result<Value, Error> },
    Junk,
}

pub struct Channel {
    link: pipes::Link,
    name: String,
    /// The number of the last line.
    pub line: u64,
    /// How many bytes the keeper has held on to since the last release.
    pub unreleased: usize,
    junk_in_a_row: usize,
    pub last_junk: Option<String>,
    /// This is set once the process has ended.
    pub ending: Option<Ending>,
}

/// The end of what an agent wrote to standard error, to go after a message.
pub fn stderr_tail(ending: &Ending) -> String {
    let plain = ws_pty::packed::plain(ending.stderr.as_bytes());
    let lines: Vec<_> = plain.lines().filter(|line| !line.trim().is_empty()).collect();
    let tail: String = lines[lines.len().saturating_sub(STDERR_LINES)..]
        .iter()
        .map(|line| format!("\n  {}", clip(line, 300)))
        .collect();
    if tail.is_empty() { tail } else { format!("\nIts last errors:{tail}") }
}

fn line(message: impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Wrapped::wrap(message))?)
}

impl Channel {
    pub fn new(link: pipes::Link, name: &str) -> Self {
        Self { link, name: name.into(), line: 0, unreleased: 0, junk_in_a_row: 0, last_junk: None, ending: None }
    }

    /// A keeper that has gone shows at the next read.
    async fn order(&mut self, order: Order) {
        if let Err(error) = self.link.send(&order).await {
            debug!(%error, "the keeper of an agent's pipes takes no order");
        }
    }

    /// The agent gets one request with this id, however often it is sent.
    pub async fn request(&mut self, id: &str, request: &impl JsonRpcRequest) -> Result<()> {
        let line = line(Request {
            id: RequestId::Str(id.into()),
            method: request.method().into(),
            params: Some(request.to_untyped_message()?.params),
        })?;
        self.order(Order::Send { key: id.into(), line }).await;
        Ok(())
    }

    /// The same, for a request that the crate has no type for.
    pub async fn request_untyped(&mut self, id: &str, method: &str, params: Value) -> Result<()> {
        self.request(id, &UntypedMessage::new(method, params)?).await
    }

    pub async fn notify(&mut self, key: String, notification: &(impl JsonRpcNotification + Serialize)) -> Result<()> {
        let line = line(json!({"method": notification.method(), "params": notification}))?;
        self.order(Order::Send { key, line }).await;
        Ok(())
    }

    /// Has the last line told again after a restart, until it is answered.
    pub async fn hold(&mut self) {
        self.order(Order::Hold(self.line)).await;
    }

    pub async fn answer(&mut self, to: u64, id: RequestId, result: Result<Value, Error>) -> Result<()> {
        let line = line(Response::new(id, result))?;
        self.order(Order::Answer { to, line }).await;
        Ok(())
    }

    pub async fn release(&mut self) {
        self.unreleased = 0;
        self.order(Order::Release(self.line)).await;
    }

    /// Waits for the agent's next line, and fails once it has ended. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming> {
        let bytes = match self.link.next().await.unwrap_or(News::Ended(Ending::default())) {
            News::Line(number, bytes) => {
                self.line = number;
                self.unreleased += bytes.len();
                bytes
            }
            News::Ended(ending) => {
                let how = ending.exit.map(|exit| format!(" ({exit})")).unwrap_or_default();
                self.ending = Some(ending);
                bail!("{} ended{how}", self.name);
            }
        };
        let incoming = parse(&bytes);
        if let Incoming::Junk = incoming {
            self.junk_in_a_row += 1;
            self.last_junk = Some(clip(String::from_utf8_lossy(&bytes).trim(), 200));
            ensure!(self.junk_in_a_row <= MAX_JUNK_LINES, "{} does not speak ACP", self.name);
        } else {
            self.junk_in_a_row = 0;
            self.last_junk = None;
        }
        Ok(incoming)
    }
}

fn parse(line: &[u8]) -> Incoming {
    let Ok(mut message) = serde_json::from_slice::<Map<String, Value>>(line) else { return Incoming::Junk };
    let id = message.remove("id").and_then(|id| serde_json::from_value::<RequestId>(id).ok());
    if let Some(method) = message.remove("method") {
        let Value::String(method) = method else { return Incoming::Junk };
        let params = message.remove("params").unwrap_or_default();
        return match id {
            Some(id) => Incoming::Request { id, method, params },
            None => Incoming::Notification { method, params },
        };
    }
    let Some(id) = id else { return Incoming::Junk };
    let result = if let Some(error) = message.remove("error") {
        Err(serde_json::from_value(error.clone()).unwrap_or_else(|_| Error::internal_error().data(error)))
    } else if let Some(result) = message.remove("result") {
        Ok(result)
    } else {
        return Incoming::Junk;
    };
    Incoming::Response { id: id.to_string(), result }
}
