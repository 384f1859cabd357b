//! A sandbox that lasts, and that commands join.
//!
//! A **holder** is a process of its own, like a keeper, so it outlives the server. It owns the namespaces and is the only
//! way in or out of the sandbox's network. It decides nothing: whatever a command may or may not do, it asks the server.
//!
//! `holder` is what every system has. `linux` builds the sandbox from the kernel's mechanisms, and `elsewhere` takes its place.

mod holder;
mod protocol;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
pub use ws_sys::confine::set_apart;
use ws_sys::sockets::{ReadHalf, WriteHalf};

pub use self::holder::run;
pub use self::protocol::*;
pub(crate) use self::system::{Joined, Reaper, join};
pub use self::system::{keep_unpublished, run_first_process, run_joined};
use crate::resident;
use crate::signals::Watchdog;
use crate::wire::{self, Lines};

/// The first arguments that make `ws` a holder, a sandbox's first process, and a command that joins with no terminal.
pub const ARGUMENT: &str = "__holder";
pub const FIRST_PROCESS: &str = "__init";
pub const JOIN: &str = "__join";

/// The handle to a holder, whether it lives or not.
#[derive(Clone, Debug)]
pub struct Holder {
    pub folder: PathBuf,
    pub socket: PathBuf,
}

pub struct Statuses {
    lines: Lines<ReadHalf>,
    watchdog: Watchdog,
}

pub struct Orders(WriteHalf);

impl Holder {
    pub fn start(&self, spec: &Spec) -> Result<()> {
        let spec = resident::Spec::new(spec, &self.socket);
        let mut holder = resident::command(ARGUMENT, &self.folder, &self.socket, &spec)?;
        holder.spawn().context("cannot start the sandbox's holder")?;
        Ok(())
    }

    pub fn is_alive(&self) -> bool {
        resident::is_alive(&self.folder)
    }

    /// `None` when the holder is gone. A new connection takes the place of the last.
    pub async fn follow(&self) -> Option<(Statuses, Orders)> {
        let (reader, writer) = resident::connect(&self.folder, &self.socket).await?.into_split();
        let mut orders = Orders(writer);
        // If the holder has just failed, its last status is still there to be read.
        if let Err(error) = orders.send(&Order::Follow).await {
            tracing::debug!(%error, "a holder has gone before its first order");
        }
        let mut watchdog = Watchdog::new(&self.folder);
        watchdog.expect_answer();
        Some((Statuses { lines: Lines::new(reader), watchdog }, orders))
    }
}

impl Statuses {
    /// `None` once the holder has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Status> {
        loop {
            let line = self.watchdog.wait_for(self.lines.next()).await?;
            if let Some(status) = wire::parse(&line) {
                return Some(status);
            }
        }
    }
}

impl Orders {
    pub async fn send(&mut self, order: &Order) -> io::Result<()> {
        self.0.write_all(&wire::to_line(order)?).await
    }
}
