//! The end of a sign-in with OAuth, where the browser comes back to a port on the loopback.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// The browser's request at the end of a sign-in, which waits to be told how that went.
pub struct Visit {
    browser: TcpStream,
    query: HashMap<String, String>,
}

/// Waits for the request for `path` that has this `state`.
///
/// Browsers open connections that they never use, and any page can send one to a port.
pub async fn await_browser(listener: &TcpListener, path: &'static str, state: &str) -> Result<Visit> {
    let mut visitors = JoinSet::new();
    let mut deadline = std::pin::pin!(tokio::time::sleep(SIGN_IN_TIMEOUT));
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(visitors.spawn(Visit::read(accepted?.0, path))),
            Some(read) = visitors.join_next() => match read {
                Ok(Some(visit)) if visit.parameter("state") == Some(state) => return Ok(visit),
                Ok(Some(visit)) => visit.answer("That is from another sign-in. Use the newest link of ws.").await,
                Ok(None) | Err(_) => {}
            },
            () = &mut deadline => bail!("the browser did not come back in 10 minutes"),
        }
    }
}

impl Visit {
    async fn read(mut browser: TcpStream, path: &str) -> Option<Self> {
        let mut head = String::new();
        let mut reader = BufReader::new((&mut browser).take(MAX_REQUEST_BYTES));
        while reader.read_line(&mut head).await.ok()? > "\r\n".len() {}
        let query = head.split(' ').nth(1)?.strip_prefix(path)?.strip_prefix('?')?;
        Some(Self { query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(), browser })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Why the service refused, if it did.
    pub fn refusal(&self) -> Option<&str> {
        self.parameter("error_description").or(self.parameter("error"))
    }

    pub async fn answer(mut self, words: &str) {
        let head = "HTTP/1.0 200 OK\r\ncontent-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff";
        if let Err(error) = self.browser.write_all(format!("{head}\r\n\r\n{words}\n").as_bytes()).await {
            tracing::debug!(%error, "the browser left before the end of a sign-in");
        }
    }
}
