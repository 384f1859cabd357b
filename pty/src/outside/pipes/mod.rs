//! A program that talks in lines over its standard streams, held by a keeper of its own so that it outlives the server.
//!
//! The keeper numbers the program's lines and keeps each until it is released, so a restarted server hears again
//! whatever the last one had not stored. Like a terminal's, its protocol only grows.

mod backlog;
mod keeper;
mod program;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use ws_sys::sockets::{ReadHalf, WriteHalf};

pub use self::keeper::run;
use crate::protocol::Exit;
use crate::sandbox::Entry;
use crate::signals::Watchdog;
use crate::wire::{self, Lines};
use crate::{Guest, resident};

/// The first argument that makes `ws` such a keeper.
pub const ARGUMENT: &str = "__pipes";
/// The keeper stops reading the program while it keeps this much.
pub const MAX_KEPT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// `argv` starts a sandbox.
    pub is_sandbox: bool,
    /// The sandbox that `argv` joins.
    pub entry: Option<Entry>,
    pub guest: Option<Guest>,
    /// The program's lines are numbered from the one after this.
    pub last_line: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// A line for the program, unless one with this key has been sent.
    Send { key: String, line: String },
    /// Keep this line, whatever is released, until it is answered.
    Hold(u64),
    /// A line for the program, unless that held line has been answered.
    Answer { to: u64, line: String },
    /// Forget the lines up to this one.
    Release(u64),
    /// End the program and everything that it started.
    Quit,
}

#[derive(Debug)]
pub enum News {
    Line(u64, Vec<u8>),
    Ended(Ending),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    pub exit: Option<Exit>,
    /// The end of the program's standard error.
    pub stderr: String,
}

#[derive(Clone, Debug)]
pub struct Pipes {
    pub folder: PathBuf,
    pub socket: PathBuf,
}

/// The one connection to a keeper: a new one takes the place of the last.
pub struct Link {
    lines: Lines<ReadHalf>,
    writer: WriteHalf,
    watchdog: Watchdog,
}

impl Pipes {
    pub fn start(&self, launch: &Launch, env: &BTreeMap<String, String>) -> Result<()> {
        let spec = resident::Spec::new(launch, &self.socket);
        let mut keeper = resident::command(ARGUMENT, &self.folder, &self.socket, &spec)?;
        keeper.envs(env).spawn().context("cannot start a keeper")?;
        Ok(())
    }

    pub fn is_alive(&self) -> bool {
        resident::is_alive(&self.folder)
    }

    /// `None` when the keeper is gone.
    pub async fn connect(&self) -> Option<Link> {
        let (reader, writer) = resident::connect(&self.folder, &self.socket).await?.into_split();
        Some(Link { lines: Lines::new(reader), writer, watchdog: Watchdog::new(&self.folder) })
    }

    /// Ends the program, if there is one, and waits until its keeper is gone. Gives how it ended.
    pub async fn quit(&self) -> Ending {
        let mut ending = Ending::default();
        while let Some(mut link) = self.connect().await {
            if let Err(error) = link.send(&Order::Quit).await {
                tracing::debug!(%error, "a keeper of pipes is leaving already");
            }
            while let Some(news) = link.next().await {
                if let News::Ended(said) = news {
                    ending = said;
                }
            }
        }
        ending
    }
}

impl Link {
    pub async fn send(&mut self, order: &Order) -> io::Result<()> {
        self.watchdog.expect_answer();
        self.watchdog.wait_for(self.writer.write_all(&wire::to_line(order)?)).await?;
        if matches!(order, Order::Send { .. } | Order::Answer { .. } | Order::Quit) {
            self.watchdog.expect_answer();
        }
        Ok(())
    }

    /// `None` once the keeper has gone. Safe to cancel.
    pub async fn next(&mut self) -> Option<News> {
        let mut line = self.watchdog.wait_for(self.lines.next()).await?;
        let rest = line.split_off(memchr::memchr(b' ', &line)? + 1);
        let number: u64 = str::from_utf8(&line).ok()?.trim_end().parse().ok()?;
        if number == 0 {
            return Some(News::Ended(wire::parse(&rest).unwrap_or_default()));
        }
        Some(News::Line(number, rest))
    }
}
