//! The project's own commands for a checkout: `setup`, `run`, `check` and `teardown`. They are confined as its agent is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ws_log::delivery::{self, SetupState};
use ws_log::event::Purpose;
use ws_log::{SessionId, TerminalId};
use ws_pty::protocol::{Actor, Exit, Request};

use super::Changes;
use crate::terminals::Extent;

const QUOTED_LINES: usize = 5;
/// A server that takes longer still gets its link, on the rail.
const PORT_PATIENCE: Duration = Duration::from_secs(15);

impl Changes {
    pub(super) async fn start_script(&self, agent: SessionId, command: &str) -> Result<TerminalId> {
        let policy = self.sandboxes.policy(agent).await?;
        let top = policy.place.project.as_ref().unwrap_or(&policy.place.cwd);
        self.sandboxes.start_command(agent, Purpose::Script, command, top, Some(&policy)).await
    }

    /// The error's first line says how it ended, and the rest are its last words.
    pub(super) async fn await_script(&self, agent: SessionId, terminal: TerminalId) -> Result<()> {
        let exit = self.terminals.await_exit(terminal).await;
        if exit == Some(Exit::Code(0)) {
            return Ok(());
        }
        let screen = self.terminals.text(terminal, Extent::Screen).await.unwrap_or_default();
        let lines: Vec<_> = screen.trim_end().lines().collect();
        let last_words = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        let ending = exit.map_or("lost".into(), |exit| exit.to_string());
        let command = self.core.terminal(terminal)?.command;
        bail!("`{command}` failed in {terminal} ({ending})\n{}", self.core.mask(agent)?.text(&last_words))
    }

    /// Starts the project's server unless that runs already, and says where it listens. `command` takes the place of `run`.
    pub async fn run(&self, agent: SessionId, command: &str) -> Result<String> {
        self.await_setup(agent).await?;
        let given = Some(command.to_owned()).filter(|command| !command.is_empty());
        let command = given.or(self.core.config(agent)?.worktree.run.clone());
        let command = command.context("set `run` under [worktree] in .agents/config.toml, or give /run a command")?;
        let session = self.core.session_of(agent)?;
        let is_it = |row: &&crate::store::TerminalRow| {
            row.agent == Some(agent) && row.purpose == Purpose::Script && row.command == command && row.exit.is_none()
        };
        let terminal = match session.open_terminals().find(is_it) {
            Some(row) => row.id,
            None => self.start_script(agent, &command).await?,
        };
        let links = || self.sandboxes.ports(session.id).into_iter().map(|port| port.url).collect::<Vec<_>>();
        // On the host, nothing tells which ports are its own.
        let is_on_host = self.core.terminal(terminal)?.reach == ws_log::event::Reach::Host;
        let listening = tokio::time::timeout(PORT_PATIENCE, self.core.wait_until(|| is_on_host || !links().is_empty()));
        tokio::select! {
            _ = listening => {}
            ended = self.await_script(agent, terminal) => return ended.map(|()| format!("`{command}` has ended")),
        }
        Ok(if links().is_empty() { format!("`{command}` runs in {terminal}") } else { links().join("  ") })
    }

    /// Runs a command whose outcome shows when attempts are compared.
    pub async fn check(self: &Arc<Self>, agent: SessionId, command: &str) -> Result<bool> {
        self.await_setup(agent).await?;
        let terminal = self.start_script(agent, command).await?;
        let has_passed = self.terminals.await_exit(terminal).await == Some(Exit::Code(0));
        self.core.record(agent, [delivery::Event::Checked { has_passed }.into()])?;
        Ok(has_passed)
    }

    /// A worktree that was never set up has nothing to tear down.
    pub(super) fn teardown_command(&self, agent: SessionId) -> Option<String> {
        let was_set_up = self.core.ledger_is(agent, |ledger| ledger.delivery.setup == SetupState::Done);
        self.core.config(agent).ok()?.worktree.teardown.clone().filter(|_| was_set_up)
    }

    pub(super) async fn tear_down(&self, agent: SessionId, command: &str) -> Result<()> {
        let terminal = self.start_script(agent, command).await?;
        let ended = self.await_script(agent, terminal).await;
        self.terminals.control(terminal, Request::Kill { force: false, by: Actor::Person }).await?;
        // It would take the removal for the script's work, and put the guarded files back.
        self.checkouts.finish_guarding(agent).await?;
        ended
    }
}
