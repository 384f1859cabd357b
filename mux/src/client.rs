//! A connection to a server, here or over SSH, which starts one when there is none.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use interprocess::local_socket::GenericFilePath;
use interprocess::local_socket::tokio::{Stream, prelude::*};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use ws_agent::Machine;
use ws_pty::wire::{self, Lines};
use ws_pty::{doorbell, shortage};

use crate::paths::Paths;
use crate::protocol::{Envelope, Hello, Message, Origin, PROTOCOL, Request, VERSION};
use crate::server::{self, launch};

const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(3);
/// A client that lost its server leaves this long for a restart, which may bring a newer program.
const RESTART_GRACE: Duration = Duration::from_secs(2);
/// How long a command tries to get a dropped link back.
const LINK_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Start {
    Now,
    AfterGrace,
    Never,
}

#[derive(Debug, thiserror::Error)]
#[error("the connection to the server was lost")]
pub struct Disconnected;

pub(crate) struct Pipe {
    pub lines: Lines<Box<dyn AsyncRead + Unpin + Send + Sync>>,
    pub writer: Box<dyn AsyncWrite + Unpin + Send + Sync>,
    /// Ends with the pipe.
    pub ssh: Option<tokio::process::Child>,
}

pub struct Client {
    pub server: Hello,
    /// Marks the ids that it reads.
    pub machine: Machine,
    /// Set over SSH: the folder and the environment of the login there.
    pub far_origin: Option<Origin>,
    paths: Paths,
    pipe: Pipe,
    next_id: u64,
    unread: VecDeque<Message>,
    /// By id, with the line of each that may be sent again: the server knows its token, and acts on it once.
    unanswered: BTreeMap<u64, Option<Vec<u8>>>,
}

impl Client {
    pub async fn connect(paths: &Paths) -> Result<Self> {
        Self::reach(paths, Start::Now).await?.context("no server started")
    }

    /// `None` when no server runs.
    pub async fn connect_if_running(paths: &Paths) -> Result<Option<Self>> {
        Self::reach(paths, Start::Never).await
    }

    /// One try after a lost connection. Every request still gets one reply. False when the server was stopped on purpose.
    pub async fn reconnect(&mut self) -> Result<bool> {
        let Some(Self { server, far_origin, pipe, .. }) = Self::reach(&self.paths, Start::AfterGrace).await? else {
            return Ok(false);
        };
        let is_same_server = std::mem::replace(&mut self.server, server).pid == self.server.pid;
        (self.pipe, self.far_origin) = (pipe, far_origin);
        for (id, _) in self.unanswered.extract_if(.., |_, line| line.is_none() || !is_same_server) {
            let lost = anyhow!("the server went away before it answered; check whether that took effect");
            self.unread.push_back(Message::Reply { id, result: Err(lost.into()) });
        }
        let again: Vec<_> = self.unanswered.values().flatten().flatten().copied().collect();
        self.write(&again).await.map(|()| true)
    }

    /// Tries for as long as a dropped link may take to come back.
    pub async fn recover(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            match self.reconnect().await {
                Ok(is_back) => return is_back.then_some(()).context("the server was stopped"),
                Err(error) if self.paths.remote.is_none() || began.elapsed() > LINK_PATIENCE => return Err(error),
                Err(_) => tokio::time::sleep(Duration::from_millis(200).max(began.elapsed() / 10)).await,
            }
        }
    }

    fn over(paths: &Paths, server: Hello, far_origin: Option<Origin>, pipe: Pipe) -> Self {
        let (machine, next_id, unread, unanswered) = Default::default();
        Self { server, machine, far_origin, paths: paths.clone(), pipe, next_id, unread, unanswered }
    }

    pub(crate) fn into_pipe(self) -> Pipe {
        self.pipe
    }

    pub(crate) async fn reach(paths: &Paths, start: Start) -> Result<Option<Self>> {
        if let Some(host) = &paths.remote {
            let greeted = tokio::time::timeout(2 * PATIENCE, host.connect(start)).await;
            let greeted = greeted.ok().with_context(|| format!("{} does not answer", host.name))??;
            return Ok(greeted.map(|(server, origin, pipe)| Self::over(paths, server, Some(origin), pipe)));
        }
        let (began, mut launched) = (Instant::now(), None::<tokio::process::Child>);
        let attempts = async {
            loop {
                if let Some(client) = Self::greet(paths).await {
                    return Ok(Some(client));
                }
                if let Some(child) = &mut launched
                    && child.try_wait()?.is_some_and(|status| !status.success())
                {
                    let log = fs::read_to_string(paths.log()).unwrap_or_default();
                    bail!("the server cannot start: {}", log.lines().last().unwrap_or("it left no reason"));
                }
                // Taking the lock would make the folder again.
                if start != Start::Now && server::is_removed(paths) {
                    return Ok(None);
                }
                ensure!(shortage::has_spare_descriptors(2), shortage::DESCRIPTOR_ADVICE);
                if !doorbell::ring(&paths.doorbell())
                    && let Some(lock) = try_lock(paths)?
                {
                    match start {
                        Start::Never => return Ok(None),
                        Start::AfterGrace if paths.stop_marker().exists() => return Ok(None),
                        Start::AfterGrace if began.elapsed() < RESTART_GRACE => {}
                        Start::Now | Start::AfterGrace => launched = Some(launch::start(paths, lock)?),
                    }
                }
                tokio::time::sleep(RETRY_PAUSE.max(began.elapsed() / 10)).await;
            }
        };
        let timed_out = || format!("the server does not answer; see {}", paths.log().display());
        tokio::time::timeout(PATIENCE, attempts).await.ok().with_context(timed_out)?.map_err(shortage::explain)
    }

    /// A server that has greeted a client does not stop for being idle, so no request is lost to that.
    async fn greet(paths: &Paths) -> Option<Self> {
        // The environment goes to whoever listens there, so it must be a folder of our own.
        paths.sockets().exists().then(|| doorbell::private_folder(paths.sockets()))?.ok()?;
        let (reader, writer) =
            tokio::io::split(Stream::connect(paths.socket().to_fs_name::<GenericFilePath>().ok()?).await.ok()?);
        let mut pipe = Pipe { lines: Lines::new(Box::new(reader)), writer: Box::new(writer), ssh: None };
        let server = serde_json::from_slice(&pipe.lines.next().await?).ok()?;
        Some(Self::over(paths, server, None, pipe))
    }

    /// Fails, naming the outdated side, unless both speak the same protocol.
    pub fn check_version(&self) -> Result<()> {
        let Hello { version, protocol, .. } = &self.server;
        let (place, fix) = match &self.paths.remote {
            Some(host) => {
                (format!(" on {}", host.name), format!("install this version there, and then `ws --host {}", host.name))
            }
            None => (String::new(), "`ws".into()),
        };
        ensure!(
            *protocol >= PROTOCOL,
            "the server{place} ({version}) is older than this ws ({VERSION}); {fix} server restart` upgrades it and keeps everything running"
        );
        ensure!(
            *protocol == PROTOCOL,
            "this ws ({VERSION}) is older than the server{place} ({version}); run the newer ws"
        );
        Ok(())
    }

    /// The id that the reply to the next request will carry.
    pub fn next_id(&self) -> u64 {
        self.next_id + 1
    }

    pub async fn send(&mut self, request: &Request) -> Result<()> {
        if !request.is_in_every_version() {
            self.check_version()?;
        }
        self.next_id += 1;
        let moved = self.far_origin.as_ref().map(|origin| request.clone().moved_to(origin));
        let token = (self.pipe.ssh.is_some() && request.has_lasting_effect()).then(|| fastrand::u64(..));
        let line = wire::to_line(&Envelope { id: self.next_id, token, request: moved.as_ref().unwrap_or(request) })?;
        if request.is_answered() {
            self.unanswered.insert(self.next_id, token.map(|_| line.clone()));
        }
        self.write(&line).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut writing = std::pin::pin!(self.pipe.writer.write_all(bytes));
        // The server does not read while it writes, so a long request has to keep listening.
        loop {
            tokio::select! {
                biased;
                written = &mut writing => return Ok(written.map_err(|_| Disconnected)?),
                line = self.pipe.lines.next() => self.unread.push_back(understand(line, self.machine, &mut self.unanswered)?),
            }
        }
    }

    pub async fn call<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        let (own, mut others) = (self.next_id(), VecDeque::new());
        let mut heard = self.send(&request).await.map(|()| None);
        loop {
            match heard {
                Ok(Some(Message::Reply { id, result })) if id == own => {
                    others.append(&mut self.unread);
                    self.unread = others;
                    return self.machine.reading(|| Ok(serde_json::from_value(result?)?));
                }
                Ok(other) => others.extend(other),
                Err(error) if error.is::<Disconnected>() && self.unanswered.get(&own).is_some_and(Option::is_some) => {
                    self.recover().await.context("the link dropped; check whether that took effect")?;
                }
                Err(error) => return Err(error),
            }
            heard = self.next().await.map(Some);
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Message> {
        match self.unread.pop_front() {
            Some(message) => Ok(message),
            None => understand(self.pipe.lines.next().await, self.machine, &mut self.unanswered),
        }
    }

    /// Sends `Stop` or `Restart`, and waits until that server is gone.
    pub async fn end_server(mut self, request: Request) -> Result<()> {
        self.call::<()>(request).await?;
        while self.pipe.lines.next().await.is_some() {}
        Ok(())
    }
}

/// Leaves all of the store in `ws.db`, also when the last server crashed. It does nothing while a server runs.
pub fn settle_store(paths: &Paths) -> Result<()> {
    if paths.remote.is_none()
        && paths.database().exists()
        && let Some(_lock) = try_lock(paths)?
    {
        server::merge_abandoned_wal(paths)?;
    }
    Ok(())
}

fn understand(
    line: Option<Vec<u8>>,
    machine: Machine,
    unanswered: &mut BTreeMap<u64, Option<Vec<u8>>>,
) -> Result<Message> {
    let line = line.ok_or(Disconnected)?;
    let message = machine.reading(|| serde_json::from_slice(&line)).context("cannot understand the server")?;
    if let Message::Reply { id, .. } = &message {
        unanswered.remove(id);
    }
    Ok(message)
}

/// The lock that makes a server the only one, unless a server holds it.
fn try_lock(paths: &Paths) -> Result<Option<File>> {
    doorbell::private_folder(&paths.state).with_context(|| format!("cannot use {}", paths.state.display()))?;
    let lock = File::options().create(true).append(true).open(paths.lock())?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error).context("cannot lock the state folder"),
    }
}
