//! The handle to a terminal, whether its keeper lives or has left only files.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncWriteExt;

use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::folder::{FORMAT, Folder, Spec};
use crate::protocol::{Notice, Request, Snapshot};
use crate::relay::{DOWN_DESCRIPTOR, Wires};
use crate::sandbox::Entry;
use crate::screen::Size;
use crate::signals::Watchdog;
use crate::wire::{self, Lines};
use crate::{Guest, doorbell, guest, keeper};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Terminal {
    pub(crate) folder: Folder,
    socket: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub size: Size,
    /// Go back to `size` when no viewer wants a say.
    pub keeps_size: bool,
    pub detects_waiting: bool,
    /// `argv` starts a sandbox.
    pub is_sandbox: bool,
    /// The sandbox that `argv` joins.
    pub entry: Option<Entry>,
    /// An agent's command is the first to go when memory runs out.
    pub is_agents: bool,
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

/// This very program, even after an upgrade has replaced its file.
pub fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Where this program is installed, for others to run. After an upgrade, that is the new one.
pub fn installed_executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), Into::into))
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
        let Launch { argv, cwd, env, size, keeps_size, detects_waiting, is_sandbox, entry, is_agents, guest } = launch;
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
            guest,
            is_relayed: false,
            socket: self.socket.clone(),
        };
        self.keeper(&spec)?.envs(env).stderr(Stdio::null()).spawn().context("cannot start a keeper").map(drop)
    }

    /// Starts a keeper for a command that somebody else runs.
    #[expect(unsafe_code)]
    pub fn start_relayed(&self, Wires { up, down }: Wires) -> Result<()> {
        let mut keeper = self.keeper(&Spec {
            format: FORMAT,
            keeps_size: true,
            detects_waiting: true,
            is_relayed: true,
            socket: self.socket.clone(),
            ..Spec::default()
        })?;
        let down = rustix::io::fcntl_dupfd_cloexec(down, DOWN_DESCRIPTOR + 1)?;
        // SAFETY: between fork and exec this makes one system call.
        unsafe {
            keeper.pre_exec(move || match libc::dup2(down.as_raw_fd(), DOWN_DESCRIPTOR) {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            });
        }
        keeper.stderr(up).spawn().context("cannot start a keeper").map(drop)
    }

    fn keeper(&self, spec: &Spec) -> Result<tokio::process::Command> {
        doorbell::private_folder(self.folder())?;
        self.folder.write_spec(spec)?;
        Ok(doorbell::resident(keeper::ARGUMENT, self.folder(), &self.folder.doorbell(), &self.socket)?)
    }

    /// Ends the container or the sandbox of a keeper that was killed before it could. Its processes have `marks` in
    /// their environment.
    pub async fn remove_guest(&self, env: &BTreeMap<String, String>, marks: &[(String, String)]) {
        if self.folder.read_spec().is_ok_and(|spec| spec.is_sandbox) {
            crate::process::end_sandboxes(
                &marks.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            );
        }
        for argv in self
            .folder
            .read_spec()
            .ok()
            .and_then(|spec| spec.guest)
            .into_iter()
            .flat_map(|guest| [guest.kill, guest.remove])
        {
            _ = tokio::process::Command::from(guest::command(&argv)).env_clear().envs(env).status().await;
        }
    }

    pub fn is_alive(&self) -> bool {
        doorbell::is_held(&self.folder.doorbell())
    }

    /// `None` when the keeper is gone. It waits out a shortage of descriptors.
    pub async fn connect(&self) -> Option<Link> {
        Some(self.link(doorbell::connect(&self.socket, &self.folder.doorbell()).await?))
    }

    fn link(&self, stream: UnixStream) -> Link {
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
        match self.ask(None).await? {
            Some(snapshot) => Ok(snapshot),
            None => Ok(self.try_saved()?),
        }
    }

    /// What the keeper saved last. Only meaningful once it is gone. It fails only when descriptors are short.
    pub fn try_saved(&self) -> io::Result<Snapshot> {
        self.folder.saved()
    }

    /// The same for drawing, with an empty screen when descriptors are short.
    pub fn saved(&self) -> Snapshot {
        self.try_saved().unwrap_or_else(|_| Snapshot::default().into_closed())
    }

    /// Has the keeper carry out `request`.
    pub async fn send(&self, request: Request) -> Result<()> {
        self.ask(Some(request)).await?.map(drop).context("it has ended")
    }

    async fn ask(&self, first: Option<Request>) -> Result<Option<Snapshot>> {
        let exchange = async {
            let Some(stream) = doorbell::try_connect(&self.socket, &self.folder.doorbell()).await? else {
                return Ok(None);
            };
            let Link { mut notices, mut requests } = self.link(stream);
            let batch: Vec<_> = first.into_iter().chain([Request::Snapshot]).collect();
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
    lines: Lines<OwnedReadHalf>,
    watchdog: Watchdog,
}

impl Notices {
    /// `None` once the keeper has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Notice> {
        loop {
            if let Ok(notice) = serde_json::from_slice(&self.watchdog.wait_for(self.lines.next()).await?) {
                return Some(notice);
            }
        }
    }
}

pub struct Requests {
    writer: OwnedWriteHalf,
    watchdog: Watchdog,
}

impl Requests {
    /// Sends them in one write, so that the keeper acts on all before it looks at anything else.
    pub async fn send(&mut self, requests: &[Request]) -> io::Result<()> {
        let lines = requests.iter().map(wire::to_line).collect::<io::Result<Vec<_>>>()?;
        self.watchdog.expect_reading(self.writer.as_ref().as_fd());
        self.writer.write_all(&lines.concat()).await
    }
}
