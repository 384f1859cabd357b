//! Terminals: starting each under its keeper, following it until the keeper quits, and pruning old output.
//!
//! A terminal's end is a commit of its row, which is how the folders above hear of it.

mod doors;
mod following;
mod kept_program;
mod pruning;
mod shells;
mod starting;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::Notify;
use ws_log::TerminalId;
use ws_pty::protocol::{Exit, Request};

pub use self::doors::{DoorHandler, Doors};
pub use self::following::AGENTS_TURN;
pub use self::starting::{NewPane, Sharing, TerminalSpec, script};
use crate::core::{Core, title};
use crate::logged::Logged;
use crate::store::{TerminalRow, Write};
use ws_api::terminal::VIEW_ONLY;

/// This is longer than a keeper takes to go from SIGTERM to SIGKILL.
const KILL_PATIENCE: Duration = Duration::from_secs(10);
/// Following terminals leaves this many descriptors free, for clients and for files.
const SPARE_DESCRIPTORS: u64 = 24;

pub struct Terminals {
    core: Arc<Core>,
    /// Wakes the pruning when a terminal has closed.
    closed: Notify,
}

/// How much of a terminal's text to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Screen,
    WithHistory,
    /// The history and the screen, as the program wrote their lines.
    Unwrapped,
}

impl Terminals {
    pub fn new(core: Arc<Core>) -> Arc<Self> {
        Arc::new(Self { core, closed: Notify::new() })
    }

    /// Finds the keepers of the last server again, has what runs in them use this `ws`, and starts the pruning.
    pub fn start(self: &Arc<Self>) {
        if self.core.paths.kept_program().symlink_metadata().is_ok() {
            kept_program::keep(&self.core.paths).or_warn("running shells and agents keep the earlier ws");
        }
        for row in self.core.open_terminals() {
            self.follow(row.session, row.id);
        }
        tokio::spawn(self.clone().keep_pruning());
    }

    /// Sends a request without waiting for it to be carried out.
    pub fn signal(&self, id: TerminalId, request: Request) {
        self.signal_after(Duration::ZERO, id, request);
    }

    pub fn signal_after(&self, delay: Duration, id: TerminalId, request: Request) {
        let terminal = self.core.paths.terminal(id);
        tokio::spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            terminal.send(request).await.or_debug(format_args!("cannot reach {id}"));
        });
    }

    /// Sends a person's request. A kill returns once the terminal has closed.
    pub async fn control(&self, id: TerminalId, request: Request) -> Result<()> {
        let terminal = self.core.paths.terminal(id);
        if matches!(request, Request::Input(..) | Request::Interrupt(_)) {
            self.expect_input(id)?;
        } else {
            self.steerable(id)?;
        }
        if matches!(request, Request::Kill { .. }) {
            terminal.send(request).await.or_debug(format_args!("cannot reach {id}"));
            return self.await_closed(&[id]).await;
        }
        terminal.send(request).await.with_context(|| format!("cannot reach {id}"))
    }

    /// Comes before a person's input is sent, and refuses a terminal that cannot take any.
    pub fn expect_input(&self, id: TerminalId) -> Result<()> {
        let row = self.steerable(id)?;
        let entry = self.core.open_terminal(id).with_context(|| format!("cannot reach {id}: it has ended"))?;
        // A script that answers a prompt and then waits must not see the old prompt.
        if entry.status.waiting.is_some() {
            self.core.update_terminal_status(row.session, id, |status| status.waiting = None);
        }
        Ok(())
    }

    fn steerable(&self, id: TerminalId) -> Result<TerminalRow> {
        let row = self.core.terminal(id)?;
        ensure!(!row.is_view_only, "{id} {VIEW_ONLY}");
        Ok(row)
    }

    pub fn rename(&self, id: TerminalId, name: &str) -> Result<()> {
        let name = Some(title(name)).filter(|name| !name.is_empty());
        let row = TerminalRow { name, ..self.core.terminal(id)? };
        self.core.commit(vec![Write::Terminal(row)])
    }

    pub async fn text(&self, id: TerminalId, extent: Extent) -> Result<String> {
        self.core.terminal(id)?;
        let terminal = self.core.paths.terminal(id);
        ensure!(terminal.folder().exists(), "the output of {id} is gone: only the latest keep_output_mib is kept");
        let snapshot = terminal.snapshot().await?;
        let screen = match extent {
            Extent::Screen | Extent::WithHistory => ws_pty::packed::screen_text(&snapshot.screen),
            Extent::Unwrapped => ws_pty::packed::plain(snapshot.screen.packed(snapshot.screen.used_rows()).as_bytes()),
        };
        if extent == Extent::Screen {
            return Ok(screen);
        }
        let mut text = ws_pty::shortage::on_thread(move || ws_pty::packed::plain(&terminal.history(&snapshot))).await?;
        if extent == Extent::WithHistory && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text + &screen)
    }

    /// Waits until the keepers of terminals that were killed have quit, and names what survived if they do not.
    pub async fn await_closed(&self, terminals: &[TerminalId]) -> Result<()> {
        let closing = self.core.wait_until(|| terminals.iter().all(|id| self.core.open_terminal(*id).is_none()));
        if tokio::time::timeout(KILL_PATIENCE, closing).await.is_ok() {
            return Ok(());
        }
        let mut survivors = Vec::new();
        for entry in terminals.iter().filter_map(|id| self.core.open_terminal(*id)) {
            let processes: String = entry.status.survivors.iter().map(|process| format!(" {process}")).collect();
            survivors.push(format!("{}{processes}", entry.row.id));
        }
        ensure!(survivors.is_empty(), "these would not end: {}", survivors.join(", "));
        Ok(())
    }

    /// Waits for a command to exit. One that was killed has to be gone with all that it started.
    pub async fn await_exit(&self, id: TerminalId) -> Option<Exit> {
        let has_ended = || self.core.open_terminal(id).is_none_or(|it| matches!(it.row.exit, Some(Exit::Code(_))));
        self.core.wait_until(has_ended).await;
        self.core.terminal(id).ok()?.exit
    }
}
