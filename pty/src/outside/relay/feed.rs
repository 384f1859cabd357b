//! A terminal with no command behind it, which shows text that it is given.

use std::io;

use tokio::io::AsyncWriteExt;
use ws_sys::pipes::{self, Writer};

use super::{Report, Wires, bytes, message};
use crate::protocol::Exit;

const FRAME_BYTES: usize = 16 << 10;

/// Dropping a feed ends its terminal with no exit status.
pub struct Feed(Writer);

impl Feed {
    pub fn new() -> io::Result<(Self, Wires)> {
        let (up, writer) = pipes::pair()?;
        // Nobody reads what the keeper sends down.
        let (_reader, down) = pipes::pair()?;
        Ok((Self(Writer::new(writer)?), Wires { up, down }))
    }

    /// A keeper that has gone shows nothing, which is no reason to stop the agent.
    pub async fn show(&mut self, text: &str) {
        for part in text.replace('\n', "\r\n").as_bytes().chunks(FRAME_BYTES) {
            if let Err(error) = self.0.write_all(&bytes(part)).await {
                tracing::debug!(%error, "a feed's keeper has gone");
                return;
            }
        }
    }

    pub async fn end(mut self, exit: Exit) {
        let report = Report { exit: Some(exit), ..Report::default() };
        if let Err(error) = async { self.0.write_all(&message(&report)?).await }.await {
            tracing::debug!(%error, "a feed's keeper has gone before its end");
        }
    }
}
