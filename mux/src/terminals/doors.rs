//! Keeping agents' doors open. A door is a folder of FIFOs through which one agent's shim and git call the server.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use ws_log::SessionId;
use ws_pty::relay::{Caller, Door, Listing};
use ws_sys::System;
use ws_sys::files::private_folder;

use super::kept_program;
use crate::core::Core;
use crate::logged::Logged;

const MAX_CALLERS: usize = 32;

/// Whoever decides what a caller gets.
#[async_trait]
pub trait DoorHandler: Send + Sync {
    /// Where this fails before it has answered, the caller's command runs without a terminal.
    async fn serve(&self, agent: SessionId, caller: Caller) -> Result<()>;
}

pub struct Doors {
    core: Arc<Core>,
    handler: Weak<dyn DoorHandler>,
    listening: Mutex<HashMap<SessionId, AbortHandle>>,
}

impl Doors {
    pub fn new(core: Arc<Core>, handler: Weak<dyn DoorHandler>) -> Arc<Self> {
        Arc::new(Self { core, handler, listening: Mutex::default() })
    }

    /// Opens an agent's door unless it is open, and gives its folder.
    pub fn open(&self, agent: SessionId) -> Result<PathBuf> {
        let folder = self.core.paths.door(agent);
        // Nothing would knock there, with no shim and no sandbox.
        if System::is_windows() {
            return Ok(folder);
        }
        // The door of one of ws's own agents serves only git.
        let listing = if self.core.kind(agent)?.is_outside() { Listing::Refused } else { Listing::Allowed };
        if let Entry::Vacant(entry) = self.listening.lock().entry(agent) {
            let handler = self.handler.upgrade().context("the server is stopping")?;
            private_folder(&folder)?;
            Door::link_program(&folder, &kept_program::keep(&self.core.paths)?)?;
            let task = tokio::spawn(listen(handler, agent, Door::open(&folder, listing)?));
            entry.insert(task.abort_handle());
        }
        Ok(folder)
    }

    /// Stops listening, and drops the callers that wait.
    pub fn close(&self, agent: SessionId) {
        if let Some(task) = self.listening.lock().remove(&agent) {
            task.abort();
        }
    }
}

async fn listen(handler: Arc<dyn DoorHandler>, agent: SessionId, mut door: Door) {
    let mut callers = FuturesUnordered::new();
    loop {
        tokio::select! {
            hearing = door.next(), if callers.len() < MAX_CALLERS => {
                let Some(hearing) = hearing.or_warn(format_args!("the door of {agent} has broken")) else { return };
                callers.push(async { handler.serve(agent, hearing.await?).await });
            }
            Some(served) = callers.next() => {
                // The error can quote what the caller sent.
                if served.is_err() {
                    tracing::debug!("a caller at the door of {agent} was not served");
                }
            }
        }
    }
}
