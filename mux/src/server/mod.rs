//! The server's process: it puts the subjects together, takes connections, and leaves when there is nothing to do.
//!
//! It has one thread, with a task for each connection, turn and live terminal. Every change is committed to the store
//! before it is announced or acted on, so starting up after a crash is the same as any other start.

mod assembly;
mod clients;
pub mod launch;
mod removal_watch;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::Instant;
use ws_agent::library::Manual;
use ws_api::VERSION;
use ws_pty::signals;
use ws_sys::doorbell::Doorbell;
use ws_sys::files::{remove_if_present, remove_tree};
use ws_sys::signals::{Signal, Signals, has_newly_stopped_child};
use ws_sys::sockets::Listener;

use self::assembly::Assembly;
use self::clients::Clients;
use self::removal_watch::RemovalWatch;
pub use crate::core::SEATED;
use crate::core::{merge_abandoned_wal, open_store};
pub use crate::gateways::PageFiles;
use crate::logged::Logged;
use crate::paths::Paths;

/// After a connection could not be accepted, most likely for lack of descriptors. Some may be free by then.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Leaves all of the store in `ws.db`, also when the last server crashed. It does nothing while a server runs.
pub fn settle_store(paths: &ws_client::Paths) -> Result<()> {
    if paths.remote.is_none()
        && paths.database().exists()
        && let Some(_lock) = ws_client::launch::try_lock(paths)?
    {
        merge_abandoned_wal(&paths.clone().into())?;
    }
    Ok(())
}

/// Runs until it is told to stop or has had nothing to do for a while. The caller holds the lock.
pub async fn run(paths: Paths, manual: Manual, page: PageFiles) -> Result<()> {
    ws_pty::logging::start(&paths.log(), "server");
    let store = open_store(&paths).with_context(|| format!("cannot open {}", paths.database().display()))?;
    let mut removal = RemovalWatch::new(&paths);
    let signals = Signals::listen(&[Signal::Terminate, Signal::ChildChanged])?;
    let assembly = Assembly::new(paths.clone(), store, manual, page)?;
    assembly.start()?;
    tracing::info!("ws {VERSION} started, pid {}", std::process::id());

    serve(&assembly, signals, &mut removal).await?;

    let subjects = &assembly.subjects;
    let was_removed = removal.has_happened();
    if was_removed {
        signals::abandon_keepers(&paths.state);
        if !paths.sockets().starts_with(&paths.state) {
            remove_tree(paths.sockets()).or_warn("the folder of sockets stays");
        }
    } else {
        remove_if_present(&paths.socket()).or_warn("the socket stays");
    }
    // Nothing else may run while the MCP servers end, since a turn would take that for their failure.
    subjects.runner.freeze();
    subjects.mcp.end_all().await;
    if !was_removed {
        subjects.core.close_store();
    }
    tracing::info!("stopped");
    Ok(())
}

/// Returns when the server is to leave.
async fn serve(assembly: &Assembly, mut signals: Signals, removal: &mut RemovalWatch) -> Result<()> {
    let subjects = &assembly.subjects;
    let paths = &subjects.core.paths;
    let service = &assembly.service;
    let clients = Clients::new(service.clone());
    let mut changes = subjects.core.subscribe();
    let mut doorbell = Doorbell::hold(&paths.doorbell())?;
    let mut listener = listen(paths)?;
    let mut idle_until = None;
    loop {
        if clients.has_any() || assembly.is_busy() {
            idle_until = None;
        } else if idle_until.is_none() {
            let seconds = subjects.core.configs.get(None).unwrap_or_default().idle_exit_seconds;
            idle_until = Some(Instant::now() + Duration::from_secs(seconds.get().into()));
        }
        tokio::select! {
            biased;
            () = service.quit_requested() => return Ok(()),
            signal = signals.next() => {
                if signal == Signal::Terminate {
                    return Ok(());
                }
                if has_newly_stopped_child() {
                    signals::continue_keepers(&paths.state);
                }
            }
            () = removal.removed() => return Ok(()),
            accepted = listener.accept() => match accepted.or_debug("cannot accept a client") {
                Some(stream) => clients.serve(stream),
                None => tokio::time::sleep(ACCEPT_RETRY).await,
            },
            () = doorbell.rung() => {
                // If this fails, the client rings until it gets through.
                if !paths.socket().exists()
                    && !paths.is_removed()
                    && let Some(bound) = listen(paths).or_warn("the socket was not bound again")
                {
                    listener = bound;
                }
            }
            _ = changes.changed() => {}
            () = tokio::time::sleep_until(idle_until.unwrap_or_else(Instant::now)), if idle_until.is_some() => {
                if !subjects.outside.end_all_processes() {
                    return Ok(());
                }
            }
        }
    }
}

fn listen(paths: &Paths) -> Result<Listener> {
    let socket = paths.socket();
    Listener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))
}
