//! Lines to and from a server that has said hello, on this machine or over SSH. It starts a server where there is none.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::process::Child;
use ws_api::VERSION;
use ws_api::wire::{Hello, PROTOCOL, VersionlessCall, VersionlessReply, VersionlessRequest};
use ws_pty::shortage;
use ws_pty::wire::{self, Lines};
use ws_sys::sockets::Stream;
use ws_sys::{doorbell, files};

use crate::{Disconnected, Origin, Paths, launch};

const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(3);
/// A client that lost its server leaves this long for a restart, which may bring a newer program.
const RESTART_GRACE: Duration = Duration::from_secs(2);

/// When to start a server, if none runs.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    Now,
    /// After time for a restart, and not if it was stopped on purpose.
    AfterGrace,
    Never,
}

pub struct Connection {
    pub server: Hello,
    /// Over SSH, the folder and the environment of the login there.
    pub far_origin: Option<Origin>,
    pub lines: Lines<Box<dyn AsyncRead + Unpin + Send + Sync>>,
    pub writer: Box<dyn AsyncWrite + Unpin + Send + Sync>,
    /// It is killed when the connection is dropped.
    pub ssh: Option<Child>,
}

impl Connection {
    pub async fn open(paths: &Paths) -> Result<Self> {
        Self::reach(paths, Start::Now).await?.context("no server started")
    }

    /// Gives `None` when no server runs and `start` starts none.
    pub async fn reach(paths: &Paths, start: Start) -> Result<Option<Self>> {
        if let Some(host) = &paths.remote {
            let greeted = tokio::time::timeout(2 * PATIENCE, host.connect(start)).await;
            return greeted.ok().with_context(|| format!("{} does not answer", host.name))?;
        }
        let reached = tokio::time::timeout(PATIENCE, Self::reach_here(paths, start)).await;
        let timed_out = || format!("the server does not answer; see {}", paths.log().display());
        reached.ok().with_context(timed_out)?.map_err(shortage::explain)
    }

    async fn reach_here(paths: &Paths, start: Start) -> Result<Option<Self>> {
        let began = Instant::now();
        let mut launched: Option<Child> = None;
        loop {
            if let Some(connection) = Self::greet(paths).await {
                return Ok(Some(connection));
            }
            if let Some(child) = &mut launched
                && child.try_wait()?.is_some_and(|status| !status.success())
            {
                let reason = ws_pty::logging::last_message(&paths.log(), &["server", "supervisor"]);
                bail!("the server cannot start: {}", reason.as_deref().unwrap_or("it left no reason"));
            }
            // Taking the lock would make the folder again.
            if start != Start::Now && paths.is_removed() {
                return Ok(None);
            }
            ensure!(shortage::has_spare_descriptors(2), shortage::DESCRIPTOR_ADVICE);
            if !doorbell::ring(&paths.doorbell())
                && let Some(lock) = launch::try_lock(paths)?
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
    }

    /// A server that has greeted a client does not stop for being idle, so no request is lost to that.
    async fn greet(paths: &Paths) -> Option<Self> {
        // The environment goes to whoever listens there, so it must be a folder of our own.
        if !paths.sockets().exists() || files::private_folder(paths.sockets()).is_err() {
            return None;
        }
        let (reader, writer) = Stream::connect(&paths.socket()).await.ok()?.into_split();
        let mut lines = Lines::new(Box::new(reader) as _);
        let server = serde_json::from_slice(&lines.next().await?).ok()?;
        Some(Self { server, far_origin: None, lines, writer: Box::new(writer), ssh: None })
    }

    /// Fails, naming the outdated side, unless both speak the same protocol.
    pub fn check_version(&self, paths: &Paths) -> Result<()> {
        let Hello { version, protocol, .. } = &self.server;
        let place = paths.remote.as_ref().map(|host| format!(" on {}", host.name)).unwrap_or_default();
        let fix = match &paths.remote {
            Some(host) => format!("install this version there, and then `ws --host {} server restart`", host.name),
            None => "`ws server restart`".into(),
        };
        ensure!(
            *protocol >= PROTOCOL,
            "the server{place} ({version}) is older than this ws ({VERSION}); {fix} upgrades it and keeps everything running"
        );
        ensure!(
            *protocol == PROTOCOL,
            "this ws ({VERSION}) is older than the server{place} ({version}); run the newer ws"
        );
        Ok(())
    }

    /// Works on a server of any version.
    pub async fn call_versionless(&mut self, call: VersionlessCall) -> Result<Value> {
        let request = wire::to_line(&VersionlessRequest { id: 1, request: call })?;
        self.writer.write_all(&request).await.map_err(|_| Disconnected)?;
        let line = self.lines.next().await.ok_or(Disconnected)?;
        let VersionlessReply::Reply { result, .. } =
            serde_json::from_slice(&line).context("cannot understand the server")?;
        result.map_err(|error| anyhow::anyhow!(error.message))
    }

    /// Sends `Stop` or `Restart`, and waits until that server is gone.
    pub async fn end_server(mut self, call: VersionlessCall) -> Result<()> {
        self.call_versionless(call).await?;
        while self.lines.next().await.is_some() {}
        Ok(())
    }
}
