//! JSON lines over a socket.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// The longest message that either socket accepts.
pub const MAX_LINE_BYTES: usize = 64 << 20;

pub fn to_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// `None` for a message that this program does not know, as one from a newer `ws`. Such messages are skipped.
pub(crate) fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let message = serde_json::from_slice(line).ok();
    if message.is_none() {
        // The parser's error may quote the line.
        tracing::debug!(bytes = line.len(), "skipped a message that is not understood");
    }
    message
}

pub struct Lines<R> {
    reader: BufReader<R>,
    partial: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::new(reader), partial: Vec::new() }
    }

    /// The next line, or `None` once the peer is gone or has passed the limit. Safe to cancel.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let room = (MAX_LINE_BYTES - self.partial.len()) as u64;
        if let Err(error) = (&mut self.reader).take(room).read_until(b'\n', &mut self.partial).await {
            tracing::debug!(%error, "a connection has broken");
            return None;
        }
        if !self.partial.ends_with(b"\n") {
            return None;
        }
        Some(std::mem::take(&mut self.partial))
    }
}
