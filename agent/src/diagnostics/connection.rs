//! The messages of the Language Server Protocol, on a server's pipes.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;

use crate::files::blocking;
use crate::safety::piped::{Pipes, Process, read_tail};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// A longer message is parsed off the server's thread.
const SMALL_MESSAGE_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: u64 = 4096;
/// With this many unread, a language server is made to wait.
const MAX_UNREAD: usize = 1024;

pub struct Connection {
    _process: Process,
    stdin: ChildStdin,
    incoming: mpsc::Receiver<Value>,
}

async fn read_message(source: &mut (impl AsyncBufRead + Unpin)) -> Result<Value> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        ensure!((&mut *source).take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await? > 0, "it has ended");
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        // Any other line is passed over, such as one that a wrapper prints.
        if let Some(number) = line.strip_prefix("content-length:") {
            length = Some(number.trim().parse::<usize>()?);
        } else if let Some(length) = length.filter(|_| line.is_empty()) {
            ensure!(length <= MAX_MESSAGE_BYTES, "a message is too long");
            let mut body = vec![0; length];
            source.read_exact(&mut body).await?;
            let parse = move || Ok(serde_json::from_slice(&body)?);
            return if length > SMALL_MESSAGE_BYTES { blocking(parse).await } else { parse() };
        }
    }
}

impl Connection {
    pub fn new(process: Process, pipes: Pipes) -> Self {
        let Pipes { stdin, stdout, stderr } = pipes;
        let (sender, incoming) = mpsc::channel(MAX_UNREAD);
        // Both tasks end with the process. A server whose log is not read would stop.
        tokio::spawn(read_tail(stderr));
        tokio::spawn(async move {
            let mut source = BufReader::new(stdout);
            while let Ok(message) = read_message(&mut source).await {
                let is_chatter = matches!(message["method"].as_str(), Some("window/logMessage" | "$/progress"));
                if !is_chatter && sender.send(message).await.is_err() {
                    break;
                }
            }
        });
        Self { _process: process, stdin, incoming }
    }

    pub async fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        Ok(self.stdin.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Value> {
        self.incoming.recv().await.context("the language server has ended")
    }

    pub fn next_if_there(&mut self) -> Option<Value> {
        self.incoming.try_recv().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn messages_survive_any_size_of_read_and_stray_lines() {
        let stream = "Starting up\n\ncontent-length: 4\r\nContent-Type: x\r\n\r\n\"é\"Content-Length: 1\r\n\r\n7\
            Content-Length: 99999999999\r\n\r\n";
        for capacity in 1..20 {
            let mut source = BufReader::with_capacity(capacity, stream.as_bytes());
            assert_eq!(read_message(&mut source).await.unwrap(), "é");
            assert_eq!(read_message(&mut source).await.unwrap(), 7);
            assert!(read_message(&mut source).await.unwrap_err().to_string().contains("too long"));
        }
    }
}
