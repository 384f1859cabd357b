//! Following each terminal's keeper until it quits, and storing how its command ended.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tracing::Instrument;
use ws_agent::tools;
use ws_log::event::{self, Event, Purpose};
use ws_log::{SessionId, TerminalId};
use ws_pty::Terminal;
use ws_pty::protocol::{Exit, Notice, Request, Status};
use ws_pty::shortage::has_spare_descriptors;

use super::{SPARE_DESCRIPTORS, Terminals};
use crate::core::STORE_RETRY;
use crate::logged::Logged;
use crate::store::Write;
use ws_api::layout::Change;

/// How long an agent has to answer its own command's prompt before a person is called.
pub const AGENTS_TURN: Duration = Duration::from_secs(2);
/// How often a terminal is asked for its status while no descriptor can be spared to follow it.
const ASKING_INTERVAL: Duration = Duration::from_secs(1);

struct Follower {
    terminals: Arc<Terminals>,
    session: SessionId,
    id: TerminalId,
    terminal: Terminal,
}

impl Terminals {
    pub(super) fn follow(self: &Arc<Self>, session: SessionId, id: TerminalId) {
        let follower = Follower { terminals: self.clone(), session, id, terminal: self.core.paths.terminal(id) };
        tokio::spawn(follower.run().instrument(tracing::info_span!(parent: None, "terminal", %id, %session)));
    }
}

impl Follower {
    async fn run(self) {
        tracing::debug!("following its keeper");
        let status = self.follow_until_closed().await;
        if status.is_lost() {
            tracing::warn!("{} is lost: its keeper ended without saying how its command did", self.id);
            let env = self.terminals.core.environments.load(self.session).unwrap_or_default();
            self.terminal.remove_guest(&env, &self.terminals.marks(self.id)).await;
        }
        self.note(status).await;
        tracing::debug!("closed");
        self.terminals.closed.notify_one();
    }

    /// Gives the last status. A shortage of descriptors delays the news, and is never taken for the keeper's end.
    async fn follow_until_closed(&self) -> Status {
        let mut last_asked = None;
        loop {
            if !has_spare_descriptors(SPARE_DESCRIPTORS) {
                match self.terminal.snapshot().await.or_debug("cannot ask the keeper").map(|it| it.status) {
                    Some(status) if status.closed && !self.terminal.is_alive() => return status,
                    Some(status) if !status.closed && last_asked.as_ref() != Some(&status) => {
                        last_asked = Some(status.clone());
                        self.note(status).await;
                    }
                    _ => {}
                }
                tokio::time::sleep(ASKING_INTERVAL).await;
            } else if let Some(mut link) = self.terminal.connect().await {
                link.requests.send(&[Request::Follow]).await.or_debug("the keeper has gone");
                while let Some(notice) = link.notices.next().await {
                    if let Notice::Status(status) = notice {
                        self.note(status).await;
                    }
                }
            } else if let Some(saved) = self.terminal.try_saved().or_debug("cannot read the last screen") {
                return saved.status;
            } else {
                tokio::time::sleep(ASKING_INTERVAL).await;
            }
        }
    }

    async fn note(&self, status: Status) {
        let output = if status.has_ended() { self.unreported_output().await } else { None };
        if status.waiting.is_some() {
            // The session's view changes by itself when the agent's time to answer is up.
            let core = self.terminals.core.clone();
            let session = self.session;
            tokio::spawn(async move {
                tokio::time::sleep(AGENTS_TURN + Duration::from_millis(10)).await;
                core.touch(session);
            });
        }
        while self.store(&status, output.clone()).or_warn("the terminal's status is not stored yet").is_none() {
            tokio::time::sleep(STORE_RETRY).await;
        }
    }

    /// The output of a person's `!cmd` whose end is not in the log yet.
    async fn unreported_output(&self) -> Option<String> {
        let core = &self.terminals.core;
        let row = core.open_terminal(self.id)?.row;
        if !matches!(row.purpose, Purpose::Command { .. }) || row.ended_at.is_some() {
            return None;
        }
        core.fresh_mask(self.session).await.or_debug("the session has no mask");
        let snapshot = self.terminal.snapshot().await.or_warn("cannot read the command's output").unwrap_or_default();
        Some(self.terminal.excerpt(&snapshot, 0, tools::OUTPUT_BYTES).text)
    }

    fn store(&self, status: &Status, output: Option<String>) -> Result<()> {
        let core = &self.terminals.core;
        // A session that was removed has nothing left to note.
        let Some(before) = core.update_terminal_status(self.session, self.id, |known| known.clone_from(status)) else {
            return Ok(());
        };
        let mut row = before.clone();
        let mut writes = Vec::new();
        row.closed = status.closed;
        if status.has_ended() && row.ended_at.is_none() {
            row.ended_at = Some(event::now());
            row.exit = status.exit;
            if let Purpose::Command { shared } = row.purpose
                && let Some(output) = output
            {
                let command = row.command.clone();
                let ended = Event::CommandEnded { terminal: self.id, command, exit: row.exit, output, shared };
                writes.push(Write::Event(self.session, ended));
            }
        }
        if row == before {
            return Ok(());
        }
        // A shell that died in a shutdown keeps its pane, so that the layout is there afterwards.
        let was_left = matches!(status.exit, Some(Exit::Code(_))) || status.touches.killed > 0;
        if row.purpose == Purpose::Shell && status.has_ended() && was_left && !core.is_stopping() {
            writes.push(core.session(self.session)?.rearranged(Change::Close(self.id)));
        }
        writes.push(Write::Terminal(row));
        core.commit(writes)
    }
}
