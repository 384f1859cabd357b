//! The server: one thread, one [`State`], and a task for each connection, turn and live terminal.
//!
//! Every change is committed to the store before it is announced or acted on, so starting up after a
//! crash is the same as any other start.

mod access;
mod alerts;
mod approvals;
mod changes;
mod commands;
mod confinement;
mod connection;
mod disk;
mod dispatcher;
mod doctor;
mod doors;
mod environment;
mod history;
mod host;
pub mod launch;
mod limits;
mod log;
mod masks;
mod mcp;
mod notifiers;
mod outside;
mod prompt_history;
mod providers;
mod pruning;
mod removal_watch;
mod reports;
mod requests;
mod rpc;
mod sandboxes;
pub(crate) mod schedules;
mod seats;
mod sending;
mod sessions;
mod shells;
mod state;
mod subscriptions;
mod summary;
mod tasks;
mod terminals;
mod turns;
mod used_ids;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use interprocess::local_socket::tokio::{Listener, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::Instant;
use ws_agent::library::Manual;
use ws_agent::mcp::Pool;
use ws_agent::provider::chatgpt::Attempt;
use ws_agent::provider::{Clients, Proxies};
use ws_agent::safety::network::registries::Registries;
use ws_agent::safety::sandbox::Surveys;
use ws_pty::{doorbell, signals};

pub(crate) use self::disk::merge_abandoned_wal;
use self::removal_watch::RemovalWatch;
use self::removal_watch::is_removed;
pub use self::shells::SEATED;
use self::state::State;
use crate::config::Config;
use crate::paths::Paths;
use crate::protocol::{Message, VERSION};
use crate::store;

struct Server {
    paths: Paths,
    /// Never held across an await.
    state: Mutex<State>,
    changes: watch::Receiver<()>,
    http: Clients,
    surveys: Surveys,
    registries: Registries,
    quit: Notify,
    dispatching: Notify,
    pruning: Notify,
    alerts: broadcast::Sender<Message>,
    answers: connection::Answers,
    replies: rpc::RememberedReplies,
    reader: store::Reader,
    probes: tokio::sync::Mutex<Vec<sandboxes::Probe>>,
    /// Keeps messages in the order in which they came, although each waits for its checks.
    sending: tokio::sync::Mutex<()>,
    /// A refresh token works once, so only one task may renew the sign-in.
    renewing: tokio::sync::Mutex<()>,
    sign_in: Mutex<Option<Attempt>>,
    mcp: Pool,
    manual: Manual,
}

/// Runs until it is told to stop or has had nothing to do for a while. The caller holds the lock.
pub async fn run(paths: Paths, manual: Manual) -> Result<()> {
    let (changed, mut changes) = watch::channel(());
    let store = disk::open_store(&paths).with_context(|| format!("cannot open {}", paths.database().display()))?;
    let reader = store.reader()?;
    let mut removal = RemovalWatch::new(&paths);
    let server = Arc::new_cyclic(|server| Server {
        state: Mutex::new(State::new(store, paths.clone(), server.clone(), changed)),
        paths: paths.clone(),
        changes: changes.clone(),
        http: Clients::default(),
        surveys: Surveys::default(),
        registries: Registries::new(|url, env| Clients::default().get(url, Proxies::from_env(env))),
        quit: Notify::new(),
        dispatching: Notify::new(),
        pruning: Notify::new(),
        alerts: broadcast::Sender::new(64),
        answers: Default::default(),
        replies: Default::default(),
        reader,
        probes: Default::default(),
        sending: Default::default(),
        renewing: Default::default(),
        sign_in: Default::default(),
        mcp: Pool::default(),
        manual,
    });
    let mut terminate = signal(SignalKind::terminate())?;
    let mut child_changes = signal(SignalKind::child())?;
    server.state.lock().recover()?;
    log::note(format_args!("ws {VERSION} started, pid {}", std::process::id()));
    tokio::spawn(pruning::run(server.clone()));
    tokio::spawn(alerts::run(server.clone()));
    tokio::spawn(dispatcher::run(server.clone()));
    let mut bell = pipe::Receiver::from_file(doorbell::hold(&paths.doorbell())?)?;
    let mut listener = listen(&paths)?;

    let mut idle_until = None;
    loop {
        if server.state.lock().is_busy() {
            idle_until = None;
        } else if idle_until.is_none() {
            let seconds = Config::load(&paths).unwrap_or_default().idle_exit_seconds;
            idle_until = Some(Instant::now() + Duration::from_secs(seconds.get().into()));
        }
        tokio::select! {
            biased;
            () = server.quit.notified() => break,
            _ = terminate.recv() => break,
            () = removal.removed() => break,
            _ = child_changes.recv() => {
                if signals::has_newly_stopped_child() {
                    signals::continue_keepers(&paths.state);
                }
            }
            accepted = listener.accept() => match accepted {
                Ok(stream) => connection::spawn(server.clone(), stream),
                // Out of descriptors, most likely; some may be free in a moment.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            _ = bell.read_u8() => {
                if !paths.socket().exists() && !is_removed(&paths) {
                    match listen(&paths) {
                        Ok(bound) => listener = bound,
                        // The client rings until it gets through.
                        Err(error) => log::note(format_args!("{error:#}")),
                    }
                }
            }
            _ = changes.changed() => {}
            () = tokio::time::sleep_until(idle_until.unwrap_or_else(Instant::now)), if idle_until.is_some() => {
                if !server.state.lock().dismiss_all() {
                    break;
                }
            }
        }
    }
    let was_removed = removal.has_happened();
    if was_removed {
        signals::abandon_keepers(&paths.state);
        if !paths.sockets().starts_with(&paths.state) {
            _ = ws_pty::remove_tree(paths.sockets());
        }
    } else {
        _ = std::fs::remove_file(paths.socket());
    }
    // Nothing else may run while the servers end: a turn would take that for their failure.
    server.state.lock().freeze();
    server.mcp.end_all(None).await;
    if !was_removed {
        server.state.lock().close_store();
    }
    log::note(format_args!("stopped"));
    Ok(())
}

fn listen(paths: &Paths) -> Result<Listener> {
    let socket = paths.socket();
    doorbell::prepare_socket(&socket)?;
    let options = ListenerOptions::new().name(socket.as_path().to_fs_name::<GenericFilePath>()?).reclaim_name(false);
    options.create_tokio().with_context(|| format!("cannot listen on {}", socket.display()))
}
