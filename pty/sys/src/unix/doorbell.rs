//! A doorbell is a FIFO that a process holds open for as long as it lives.
//!
//! Opening it for writing succeeds only while the process is there, so it tells life from death with no stored pid.
//! Ringing it asks the process to bind its socket again, with no polling on that side.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tokio::io::AsyncReadExt;

use super::pipes;
use super::shortage::is_shortage;

/// The doorbell of a process that has no async runtime. It never blocks, and has a byte for each ring.
pub type Polled = File;

/// Holds the doorbell at `path` as a file that never blocks.
pub fn open_to_hold(path: &Path) -> io::Result<File> {
    pipes::make_named(path)?;
    pipes::open_both_ways(path)
}

/// The doorbell of this process, which is held until this is dropped.
pub struct Doorbell(pub(super) pipes::Reader);

impl Doorbell {
    pub fn hold(path: &Path) -> io::Result<Self> {
        Ok(Self(pipes::Reader::new(open_to_hold(path)?)?))
    }

    /// Waits for the next ring. Safe to cancel.
    pub async fn rung(&mut self) {
        if let Err(error) = self.0.read_u8().await {
            tracing::warn!(%error, "cannot hear the doorbell any more");
            std::future::pending().await
        }
    }
}

/// Rings, and tells whether anybody holds the doorbell. With no descriptor to find out, it counts as held.
pub fn ring(path: &Path) -> bool {
    let mut bell = match pipes::open_to_write(path) {
        Ok(bell) => bell,
        Err(error) => return is_shortage(&error),
    };
    // A full FIFO has rung already.
    if let Err(error) = bell.write(b"!")
        && error.kind() != ErrorKind::WouldBlock
    {
        tracing::debug!(%error, path = %path.display(), "cannot ring a doorbell");
    }
    true
}

/// With no descriptor to find out, the doorbell counts as held.
pub fn is_held(path: &Path) -> bool {
    match pipes::open_to_write(path) {
        Ok(_) => true,
        Err(error) => is_shortage(&error),
    }
}
