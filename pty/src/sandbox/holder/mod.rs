//! The holder's process: its connections, its questions for the server, and when it leaves.

pub(super) mod dial;
pub(super) mod proxy;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::{LocalSet, spawn_local};

use super::system::Sandbox;
use super::{Answer, Order, Question, SPEC, Spec, Status};
use crate::doorbell;
use crate::wire::{self, Lines};

/// With no process in it a sandbox holds nothing, and making it again takes a moment.
const IDLE_PATIENCE: Duration = Duration::from_secs(30);
/// The same with no server, which leaves time for a keeper that the last one started.
const ALONE_PATIENCE: Duration = Duration::from_secs(2);

/// The holder's side of its talk with the server.
#[derive(Default)]
pub(super) struct Server {
    pub status: watch::Sender<Status>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    last_question: Cell<u64>,
    /// Each connection that keeps the holder here holds a clone.
    servers: Rc<()>,
    pub members: Rc<()>,
    stirred: Notify,
    told_to_quit: Notify,
}

/// Takes a question back when nobody waits for its answer any more.
struct OpenQuestion<'a> {
    server: &'a Server,
    number: u64,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.server.waiting.borrow_mut().remove(&self.number);
        self.server.status.send_modify(|status| status.questions.retain(|(number, _)| *number != self.number));
    }
}

impl Server {
    /// Waits for as long as it takes, also for a server to come back.
    pub async fn ask(&self, question: Question) -> Answer {
        let number = self.last_question.get() + 1;
        self.last_question.set(number);
        let (sender, answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(number, sender);
        self.status.send_modify(|status| status.questions.push((number, question)));
        let _open = OpenQuestion { server: self, number };
        answer.await.unwrap_or(Answer::No)
    }

    pub fn has_members(&self) -> bool {
        Rc::strong_count(&self.members) > 1
    }

    async fn follow(&self, mut orders: Lines<OwnedReadHalf>, mut writer: OwnedWriteHalf, sandbox: &Rc<Sandbox>) {
        let _present = self.servers.clone();
        self.stirred.notify_one();
        let mut status = self.status.subscribe();
        status.mark_changed();
        loop {
            tokio::select! {
                _ = status.changed() => {
                    let line = wire::to_line(&*status.borrow_and_update()).unwrap_or_default();
                    if writer.write_all(&line).await.is_err() {
                        return;
                    }
                }
                line = orders.next() => match line.map(|line| serde_json::from_slice(&line)) {
                    None => return,
                    Some(Ok(Order::Answer(number, answer))) => {
                        let asker = self.waiting.borrow_mut().remove(&number);
                        _ = asker.map(|asker| asker.send(answer));
                    }
                    // If it fails, the next command tries again and does not start.
                    Some(Ok(Order::Guard(files))) => drop(sandbox.guard(&files)),
                    Some(Ok(Order::Quit)) => self.told_to_quit.notify_one(),
                    Some(_) => self.stirred.notify_one(),
                },
            }
        }
    }

    fn patience(&self) -> Duration {
        match Rc::strong_count(&self.servers) {
            _ if self.has_members() => Duration::MAX,
            1 => ALONE_PATIENCE,
            _ => IDLE_PATIENCE,
        }
    }
}

/// Its doorbell is standard input, and its socket standard output.
pub fn run(folder: PathBuf) -> Result<()> {
    rustix::process::setsid()?;
    let (spec, socket): (Spec, PathBuf) = serde_json::from_slice(&std::fs::read(folder.join(SPEC))?)?;
    // Before the runtime, since a process can enter a user namespace only while it has one thread.
    let made = Sandbox::make(&spec, &socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let tasks = LocalSet::new();
    let served = tasks.block_on(&runtime, serve(made, socket));
    // Connections close with the process, so whoever waits for that finds the doorbell free.
    std::mem::forget((tasks, runtime));
    served
}

async fn serve(made: Result<Sandbox>, socket: PathBuf) -> Result<()> {
    let mut bell = pipe::Receiver::from_file(File::from(io::stdin().as_fd().try_clone_to_owned()?))?;
    let mut listener = UnixListener::from_std(io::stdout().as_fd().try_clone_to_owned()?.into())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let server = Rc::new(Server::default());
    let sandbox = match made.map(Rc::new).and_then(|sandbox| sandbox.open(&server).map(|()| sandbox)) {
        Ok(sandbox) => sandbox,
        Err(error) => {
            let line = wire::to_line(&Status { failure: Some(format!("{error:#}")), ..Status::default() })?;
            let (mut stream, _) = tokio::time::timeout(ALONE_PATIENCE, listener.accept()).await??;
            stream.write_all(&line).await?;
            std::fs::remove_file(socket)?;
            return Ok(());
        }
    };
    loop {
        tokio::select! {
            biased;
            _ = terminate.recv() => break,
            () = server.told_to_quit.notified() => break,
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(spawn_local(attend(stream, server.clone(), sandbox.clone()))),
                // Out of descriptors, most likely; some may be free in a moment.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            _ = bell.read_u8() => {
                if !socket.exists() {
                    listener = UnixListener::from_std(doorbell::bind(&socket)?)?;
                }
            }
            () = server.stirred.notified() => {}
            () = tokio::time::sleep(server.patience()) => break,
        }
    }
    _ = std::fs::remove_file(socket);
    sandbox.end();
    Ok(())
}

async fn attend(stream: UnixStream, server: Rc<Server>, sandbox: Rc<Sandbox>) {
    let (reader, writer) = stream.into_split();
    let mut lines = Lines::new(reader);
    match lines.next().await.and_then(|line| serde_json::from_slice(&line).ok()) {
        Some(Order::Follow) => server.follow(lines, writer, &sandbox).await,
        Some(order) => {
            let _present = server.members.clone();
            server.stirred.notify_one();
            // It fails only when the other end has gone.
            _ = sandbox.admit(order, writer.as_ref(), &server).await;
        }
        None => {}
    }
    server.stirred.notify_one();
}
