//! A sandbox that lasts, and that commands join.
//!
//! A **holder** is a process of its own, like a keeper, so it outlives the server. It owns the namespaces and is the only
//! way in or out of the sandbox's network. It decides nothing: whatever a command may or may not do, it asks the server.
//! Like a keeper's, its protocol only grows.

mod holder;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

pub use self::holder::run;
pub(crate) use self::system::{Joined, Reaper};
pub use self::system::{run_first_process, run_joined, set_apart};
use crate::doorbell;
use crate::signals::Watchdog;
use crate::wire::{self, Lines};

/// The first arguments that make `ws` a holder, a sandbox's first process, and a command that joins with no terminal.
pub const ARGUMENT: &str = "__holder";
pub const FIRST_PROCESS: &str = "__init";
pub const JOIN: &str = "__join";
/// What the host's loopback is called in a [`Target`].
pub const LOOPBACK: &str = "localhost";

const SPEC: &str = "spec.json";
const DOORBELL: &str = "doorbell";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Network {
    /// The host's own.
    Open,
    Closed,
    /// Its own, with each connection out of it asked about.
    Listed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub bubblewrap: String,
    pub network: Network,
    /// Sandboxes with the same folder share their [`Layer`]s.
    pub shared: PathBuf,
    /// Also find out whether layers work here.
    pub is_trial: bool,
}

/// How one command gets in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub socket: PathBuf,
    pub member: Member,
    pub view: View,
    pub cwd: PathBuf,
}

/// A command, with all that it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Only the server reads it.
    pub name: String,
    /// It is an outside agent's own process, and not one of that agent's commands.
    pub is_agent: bool,
}

/// The files that a command sees. Commands with the same view share its mounts, and all share processes and network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// Bubblewrap's options for the mounts.
    pub mounts: Vec<String>,
    /// Changes when something that is mounted has been replaced.
    pub stamp: u64,
    pub layers: Vec<Layer>,
    /// `None` for the person's own git work, which may change those files.
    pub guarded: Option<Vec<Guarded>>,
}

/// A folder of the person's that commands may change, while the person's own stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub real: PathBuf,
    /// Takes what commands write.
    pub changes: PathBuf,
    /// An empty folder for the kernel's own use.
    pub work: PathBuf,
    /// Where the holder shows both together.
    pub merged: PathBuf,
    /// Where layers do not work, this shows `real` read-only, and a cache shows only `changes`.
    pub is_toolchain: bool,
}

/// A file in a writable folder that is kept read-only, also after the person has replaced it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guarded {
    pub path: PathBuf,
    pub kind: GuardedKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GuardedKind {
    /// Git's way of replacing it becomes [`Question::WriteConfig`].
    GitConfig,
    /// A checkout deletes it before it writes it anew, which becomes [`Question::Release`].
    Replaceable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// A name in lower case, an address, or [`LOOPBACK`].
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Connect {
        member: Member,
        target: Target,
    },
    /// Whether this port of the host's loopback may be taken.
    Publish(u16),
    /// The server writes it before it says yes.
    WriteConfig {
        member: Member,
        path: PathBuf,
        text: String,
    },
    /// The server deletes it before it says yes.
    Release(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    No,
    Yes,
    /// Yes, through the person's proxy.
    Via(Upstream),
    /// The target is the person's proxy, so the holder answers in its place.
    ServeAsProxy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub address: Target,
    /// The value of `Proxy-Authorization`.
    pub login: Option<String>,
}

/// What works on this machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mechanisms {
    /// Any connection is seen, and git can change its config. Without this, only programs that obey a proxy get out.
    pub sees_calls: bool,
    /// Only a trial finds out.
    pub has_layers: bool,
    /// Where commands reach the holder's HTTP proxy on their loopback.
    pub proxy_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub inside: u16,
    pub on_host: u16,
}

/// All that the server has to know. It is sent whole after each change, so a new server needs nothing from the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// Set when there is no sandbox, and the holder is about to leave.
    pub failure: Option<String>,
    pub mechanisms: Mechanisms,
    pub questions: Vec<(u64, Question)>,
    pub ports: Vec<Published>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The server's first line.
    Follow,
    Answer(u64, Answer),
    /// A command is about to join, so the holder must not leave for being idle.
    Stay,
    /// The guarded files are now these, also for commands that already run.
    Guard(Vec<Guarded>),
    /// Ends every process in the sandbox.
    Quit,
    /// A command's first line. The reply is a line with an error or null, and the namespaces beside it.
    Join {
        member: Member,
        view: View,
    },
    /// Another holder's first line. The reply is the same, with the namespaces that hold the layers.
    Share,
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub folder: PathBuf,
    pub socket: PathBuf,
}

pub struct Statuses {
    lines: Lines<OwnedReadHalf>,
    watchdog: Watchdog,
}

pub struct Orders(OwnedWriteHalf);

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Holder {
    pub fn start(&self, spec: &Spec) -> Result<()> {
        doorbell::private_folder(&self.folder)?;
        std::fs::write(self.folder.join(SPEC), serde_json::to_vec(&(spec, &self.socket))?)?;
        let mut holder = doorbell::resident(ARGUMENT, &self.folder, &self.folder.join(DOORBELL), &self.socket)?;
        holder.stderr(Stdio::null()).spawn().context("cannot start the sandbox's holder").map(drop)
    }

    pub fn is_alive(&self) -> bool {
        doorbell::is_held(&self.folder.join(DOORBELL))
    }

    /// `None` when the holder is gone. A new connection takes the place of the last.
    pub async fn follow(&self) -> Option<(Statuses, Orders)> {
        let (reader, writer) = doorbell::connect(&self.socket, &self.folder.join(DOORBELL)).await?.into_split();
        let mut orders = Orders(writer);
        // If it has just failed, its last status is still there to be read.
        _ = orders.send(&Order::Follow).await;
        let mut watchdog = Watchdog::new(&self.folder);
        watchdog.expect_answer();
        Some((Statuses { lines: Lines::new(reader), watchdog }, orders))
    }
}

impl Statuses {
    /// `None` once the holder has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<Status> {
        loop {
            if let Ok(status) = serde_json::from_slice(&self.watchdog.wait_for(self.lines.next()).await?) {
                return Some(status);
            }
        }
    }
}

impl Orders {
    pub async fn send(&mut self, order: &Order) -> io::Result<()> {
        self.0.write_all(&wire::to_line(order)?).await
    }
}
