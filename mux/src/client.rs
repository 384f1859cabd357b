//! A connection to a server, here or over SSH, which starts one when there is none.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use ws_agent::Machine;
pub use ws_client::Disconnected;
use ws_client::connection::{Connection, Start};
use ws_client::launch::try_lock;
use ws_pty::wire;

use crate::paths::Paths;
use crate::protocol::{Envelope, Hello, Message, Origin, Request};
use crate::server;

const LINK_PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    pub server: Hello,
    /// Marks the ids that it reads.
    pub machine: Machine,
    /// Set over SSH: the folder and the environment of the login there.
    pub far_origin: Option<Origin>,
    paths: Paths,
    pipe: Connection,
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

    async fn reach(paths: &Paths, start: Start) -> Result<Option<Self>> {
        let Some(pipe) = Connection::reach(paths, start).await? else { return Ok(None) };
        let (server, far_origin) = (pipe.server.clone(), pipe.far_origin.clone());
        let (machine, next_id, unread, unanswered) = Default::default();
        Ok(Some(Self { server, machine, far_origin, paths: paths.clone(), pipe, next_id, unread, unanswered }))
    }

    pub fn check_version(&self) -> Result<()> {
        self.pipe.check_version(&self.paths)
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
