//! The holder's process: its connections, and when it leaves.

pub(super) mod dial;
pub(super) mod proxy;
mod proxy_request;
mod server;

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tokio::io::AsyncWriteExt;
use tokio::task::{LocalSet, spawn_local};
use ws_sys::signals::{Signal, Signals};
use ws_sys::sockets::{Listener, Stream};

pub(super) use self::server::Server;
use super::system::Sandbox;
use super::{Order, Spec, Status};
use crate::wire::{self, Lines};
use crate::{logging, resident};

/// With no process in it a sandbox holds nothing, and making it again takes a moment.
const IDLE_PATIENCE: Duration = Duration::from_secs(30);
/// With no server either, the holder stays only for a keeper that the last one started.
const ALONE_PATIENCE: Duration = Duration::from_secs(2);

/// Runs the holder in `folder`. The process must have been started by a [`Holder`](super::Holder).
pub fn run(folder: PathBuf) -> Result<()> {
    ws_sys::processes::detach()?;
    let spec: resident::Spec<Spec> = resident::read_spec(&folder)?;
    if let Some(log) = &spec.log {
        log.start("holder");
    }
    // All tasks run on this thread, and so in this span.
    let _span = tracing::info_span!("sandbox", id = %resident::id(&folder)).entered();
    tracing::debug!(network = ?spec.work.network, is_trial = spec.work.is_trial, "started");
    resident::log_end(hold(&spec.work, &spec.socket))
}

fn hold(spec: &Spec, socket: &Path) -> Result<()> {
    // This comes before the runtime, since a process can enter a user namespace only while it has one thread.
    let made = Sandbox::make(spec, socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let tasks = LocalSet::new();
    let served = tasks.block_on(&runtime, serve(made, socket));
    // Connections close with the process, so whoever waits for that finds the doorbell free.
    std::mem::forget(tasks);
    std::mem::forget(runtime);
    served
}

fn open(made: Result<Sandbox>, server: &Rc<Server>) -> Result<Rc<Sandbox>> {
    let sandbox = Rc::new(made?);
    sandbox.open(server)?;
    Ok(sandbox)
}

async fn serve(made: Result<Sandbox>, socket: &Path) -> Result<()> {
    let mut doorbell = ws_sys::resident::inherit_doorbell()?;
    let mut listener = ws_sys::resident::inherit_listener()?;
    let mut terminate = Signals::listen(&[Signal::Terminate])?;
    let server = Rc::new(Server::default());
    let sandbox = match open(made, &server) {
        Ok(sandbox) => sandbox,
        Err(error) => return report_failure(&error, &listener, socket).await,
    };
    loop {
        tokio::select! {
            biased;
            _ = terminate.next() => break,
            () = server.told_to_quit.notified() => break,
            accepted = listener.accept() => match accepted {
                Ok(stream) => {
                    spawn_local(attend(stream, server.clone(), sandbox.clone()));
                }
                Err(error) => resident::pause_after_failed_accept(error).await,
            },
            () = doorbell.rung() => {
                if !socket.exists() {
                    listener = Listener::bind(socket)?;
                }
            }
            () = server.activity.notified() => {}
            () = tokio::time::sleep(patience(&server)) => break,
        }
    }
    resident::remove_socket(socket);
    Ok(sandbox.end()?)
}

/// How long the holder stays if nothing happens.
fn patience(server: &Server) -> Duration {
    if server.has_members() {
        Duration::MAX
    } else if server.is_connected() {
        IDLE_PATIENCE
    } else {
        ALONE_PATIENCE
    }
}

/// Tells the first to connect why there is no sandbox.
async fn report_failure(error: &anyhow::Error, listener: &Listener, socket: &Path) -> Result<()> {
    tracing::warn!(error = %logging::system_error(error), "cannot make the sandbox");
    let line = wire::to_line(&Status { failure: Some(format!("{error:#}")), ..Status::default() })?;
    let mut stream = tokio::time::timeout(ALONE_PATIENCE, listener.accept()).await??;
    stream.write_all(&line).await?;
    resident::remove_socket(socket);
    Ok(())
}

/// Serves one connection, whose first line says whether it is the server's, a command's or another holder's.
async fn attend(stream: Stream, server: Rc<Server>, sandbox: Rc<Sandbox>) {
    let (reader, writer) = stream.into_split();
    let mut lines = Lines::new(reader);
    match lines.next().await.and_then(|line| wire::parse(&line)) {
        Some(Order::Follow) => server.follow(lines, writer, &sandbox).await,
        Some(order) => {
            let _present = server.members.clone();
            server.activity.notify_one();
            if let Err(error) = sandbox.admit(order, &writer, &server).await {
                tracing::debug!(%error, "a member has gone");
            }
        }
        None => {}
    }
    server.activity.notify_one();
}

/// Carries a command's network connection in a task of its own.
pub(super) fn spawn_connection(work: impl Future<Output = io::Result<()>> + 'static) {
    spawn_local(async move {
        if let Err(error) = work.await {
            // The error's own words may be those of the person's proxy.
            tracing::debug!(error = %error.kind(), "a command's connection has failed");
        }
    });
}
