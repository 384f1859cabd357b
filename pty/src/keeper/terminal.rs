//! The handle to a terminal, whether its keeper lives or has left only files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncWriteExt;
use ws_sys::process_table;
use ws_sys::resident::PipeEnds;
use ws_sys::sockets::{ReadHalf, Stream, WriteHalf};

use super::ending::AutoEnd;
use super::folder::{FORMAT, Folder, Spec};
use super::guest::{self, Guest};
use super::program::BUBBLEWRAP;
use crate::protocol::{Notice, Request, Snapshot};
use crate::relay::Wires;
use crate::sandbox::Entry;
use crate::screen::Size;
use crate::signals::Watchdog;
use crate::wire::{self, Lines};
use crate::{logging, resident};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Terminal {
    folder: Folder,
    socket: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub size: Size,
    /// The terminal goes back to `size` when no viewer wants a say.
    pub keeps_size: bool,
    /// The keeper finds out when the command waits for input.
    pub detects_waiting: bool,
    /// `argv` starts a sandbox.
    pub is_sandbox: bool,
    /// The sandbox that `argv` joins.
    pub entry: Option<Entry>,
    /// An agent's command is the first to go when memory runs out.
    pub is_agents: bool,
    pub auto_end: AutoEnd,
    pub guest: Option<Guest>,
}

impl Launch {
    /// Finds what would stop the command from starting, while someone is still there to be told.
    pub fn check(&self) -> Result<()> {
        ensure!(self.cwd.is_dir(), "the folder {} does not exist", self.cwd.display());
        let program = self.argv.first().context("no command was given")?;
        let path = self.env.get("PATH").map_or("/usr/bin:/bin", String::as_str);
        ensure!(which::which_in(program, Some(path), &self.cwd).is_ok(), "{program}: command not found");
        Ok(())
    }
}

impl Terminal {
    pub fn at(folder: PathBuf, socket: PathBuf) -> Self {
        Self { folder: Folder(folder), socket }
    }

    pub fn folder(&self) -> &Path {
        &self.folder.0
    }

    /// Starts a keeper. It inherits its doorbell and its socket, so it can be reached from this moment on.
    pub fn start(&self, launch: Launch) -> Result<()> {
        let Launch { argv, cwd, env, size, keeps_size, detects_waiting, is_sandbox, entry, is_agents, auto_end, guest } =
            launch;
        let spec = Spec {
            format: FORMAT,
            argv,
            cwd,
            size,
            keeps_size,
            detects_waiting,
            is_sandbox,
            entry,
            is_agents,
            auto_end,
            guest,
            is_relayed: false,
            socket: self.socket.clone(),
            log: logging::Settings::current(),
        };
        self.keeper(&spec)?.envs(env).spawn().context("cannot start a keeper")?;
        Ok(())
    }

    /// Starts a keeper for a command that somebody else runs.
    pub fn start_relayed(&self, wires: Wires, auto_end: AutoEnd) -> Result<()> {
        let mut keeper = self.keeper(&Spec {
            format: FORMAT,
            keeps_size: true,
            detects_waiting: true,
            auto_end,
            is_relayed: true,
            socket: self.socket.clone(),
            log: logging::Settings::current(),
            ..Spec::default()
        })?;
        ws_sys::resident::pass_pipes(keeper.as_std_mut(), PipeEnds { incoming: wires.up, outgoing: wires.down })?;
        keeper.spawn().context("cannot start a keeper")?;
        Ok(())
    }

    fn keeper(&self, spec: &Spec) -> io::Result<tokio::process::Command> {
        resident::command(super::ARGUMENT, self.folder(), &self.socket, spec)
    }

    /// Ends the container or the sandbox of a keeper that was killed before it could. Its processes have `marks` in
    /// their environment.
    pub async fn remove_guest(&self, env: &BTreeMap<String, String>, marks: &[(String, String)]) {
        let spec: Spec = match resident::read_spec(self.folder()) {
            Ok(spec) => spec,
            Err(error) => {
                tracing::debug!(error = %error.kind(), id = %resident::id(self.folder()), "cannot read a terminal's spec");
                return;
            }
        };
        if spec.is_sandbox {
            let variables: Vec<String> = marks.iter().map(|(name, value)| format!("{name}={value}")).collect();
            // All in a sandbox ends with its bubblewrap.
            process_table::kill_by_environment(BUBBLEWRAP, &variables);
        }
        if let Some(guest) = spec.guest {
            for argv in [guest.kill, guest.remove] {
                let mut engine = tokio::process::Command::from(guest::command(&argv));
                guest::has_succeeded(engine.env_clear().envs(env).status().await);
            }
        }
    }

    pub fn is_alive(&self) -> bool {
        resident::is_alive(self.folder())
    }

    /// `None` when the keeper is gone. It waits out a shortage of descriptors.
    pub async fn connect(&self) -> Option<Link> {
        Some(self.link(resident::connect(self.folder(), &self.socket).await?))
    }

    fn link(&self, stream: Stream) -> Link {
        let (reader, writer) = stream.into_split();
        let mut watchdog = Watchdog::new(self.folder());
        // Whoever connects begins by asking for a status, a frame or a snapshot.
        watchdog.expect_answer();
        Link {
            notices: Notices { lines: Lines::new(reader), watchdog },
            requests: Requests { writer, watchdog: Watchdog::new(self.folder()) },
        }
    }

    /// The terminal as it is, or as its keeper left it.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        match self.ask(Vec::new()).await? {
            Some(snapshot) => Ok(snapshot),
            None => Ok(self.try_saved()?),
        }
    }

    /// What the keeper saved last, which is of use once it is gone. This fails only when descriptors are short.
    pub fn try_saved(&self) -> io::Result<Snapshot> {
        self.folder.saved()
    }

    /// Does as [`Self::try_saved`] for drawing, and gives an empty screen when descriptors are short.
    pub fn saved(&self) -> Snapshot {
        self.try_saved().unwrap_or_else(|_| Snapshot::default().into_closed())
    }

    /// Has the keeper carry out `request`.
    pub async fn send(&self, request: Request) -> Result<()> {
        self.send_all(vec![request]).await
    }

    /// Has the keeper carry out `requests`, in order.
    pub async fn send_all(&self, requests: Vec<Request>) -> Result<()> {
        self.ask(requests).await?.context("it has ended")?;
        Ok(())
    }

    /// Sends `batch`, and gives the snapshot from after it. `None` when the keeper is gone.
    async fn ask(&self, mut batch: Vec<Request>) -> Result<Option<Snapshot>> {
        let exchange = async {
            let Some(stream) = resident::try_connect(self.folder(), &self.socket).await? else {
                return Ok(None);
            };
            let Link { mut notices, mut requests } = self.link(stream);
            batch.push(Request::Snapshot);
            // A long paste fills the socket of a stopped keeper, so the wait for an answer starts with the write.
            if notices.watchdog.wait_for(requests.send(&batch)).await.is_err() {
                return Ok(None);
            }
            notices.watchdog.expect_answer();
            while let Some(notice) = notices.next().await {
                if let Notice::Snapshot(snapshot) = notice {
                    return Ok(Some(*snapshot));
                }
            }
            Ok(None)
        };
        let Ok(answer) = tokio::time::timeout(ANSWER_TIMEOUT, exchange).await else {
            bail!("its keeper does not answer")
        };
        answer
    }
}

/// An open connection to a keeper.
pub struct Link {
    pub notices: Notices,
    pub requests: Requests,
}

pub struct Notices {
    lines: Lines<ReadHalf>,
    watchdog: Watchdog,
}

impl Notices {
    /// `None` once the keeper has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Notice> {
        loop {
            let line = self.watchdog.wait_for(self.lines.next()).await?;
            if let Some(notice) = wire::parse(&line) {
                return Some(notice);
            }
        }
    }
}

pub struct Requests {
    writer: WriteHalf,
    watchdog: Watchdog,
}

impl Requests {
    /// Sends them in one write, so that the keeper acts on all before it looks at anything else.
    pub async fn send(&mut self, requests: &[Request]) -> io::Result<()> {
        let lines = requests.iter().map(wire::to_line).collect::<io::Result<Vec<_>>>()?;
        self.watchdog.expect_reading(&self.writer);
        self.writer.write_all(&lines.concat()).await
    }
}
