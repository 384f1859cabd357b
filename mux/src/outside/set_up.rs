//! Installing an outside agent, and signing in to it. Each is a request in the queue, and then a command in a pane.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ws_agent::outside::{self, Profile, find_program};
use ws_api::layout::{Axis, Change, Pane, Placement};
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{Event, Purpose, Reach};
use ws_log::{SessionId, TerminalId};
use ws_pty::Launch;
use ws_pty::protocol::Exit;

use super::OutsideAgents;
use crate::terminals::TerminalSpec;

impl OutsideAgents {
    /// If the person does not agree, the agent's start says what is missing.
    pub(super) async fn install_if_missing(&self, agent: SessionId, profile: &Profile) -> Result<()> {
        let env = self.core.env(agent)?;
        let Some(command) = profile.install_command(&env).filter(|_| !profile.is_installed(&env)) else {
            return Ok(());
        };
        let action = format!("install {}, in a pane on the host", profile.title());
        let Some(terminal) = self.ask_and_run(agent, &action, command).await? else { return Ok(()) };
        let has_installed = self.await_success(agent, terminal, format!("installing, in {terminal}")).await?;
        ensure!(has_installed, "{} was not installed; {terminal} says why", profile.title());
        Ok(())
    }

    /// Tells whether the command ran and ended well. After a restart, it goes on from where the ledger stands.
    pub async fn sign_in(&self, agent: SessionId) -> Result<bool> {
        let sign_in =
            self.core.read(agent, |ledger| ledger.outside.sign_in.clone())?.context("no sign-in is needed")?;
        let terminal = match sign_in.terminal {
            Some(terminal) => terminal,
            None => {
                let asking = self.ask_and_run(agent, "sign in, in a pane on the host", sign_in.command);
                let Some(terminal) = asking.await? else { return Ok(false) };
                self.core.record(agent, [Event::Outside(outside::Event::SignInStarted { terminal })])?;
                terminal
            }
        };
        self.await_success(agent, terminal, format!("waiting for you to sign in, in {terminal}")).await
    }

    /// What these commands make belongs in the person's own home, so they are the person's and are not confined.
    async fn ask_and_run(&self, agent: SessionId, action: &str, mut argv: Vec<String>) -> Result<Option<TerminalId>> {
        let line = shlex::try_join(argv.iter().map(String::as_str))?;
        let request = AccessRequest::new(Urgency::Blocking, action, &line, Vec::new());
        if !self.access.ask(agent, request).await?.is_approval() {
            return Ok(None);
        }
        let session = self.core.root_of(agent)?;
        let env = self.core.environments.for_person(session)?;
        if let Some(program) = find_program(&argv[0], &env) {
            argv[0] = program;
        }
        // In the project's folder, the command would obey the project's settings.
        let cwd = PathBuf::from(env.get("HOME").map_or("/", String::as_str));
        let launch = Launch { argv, cwd, env, detects_waiting: true, ..Launch::default() };
        let placement = Some(Placement::Beside { pane: Pane::Chat, axis: Axis::Column });
        let spec = TerminalSpec { placement, ..TerminalSpec::new(session, line, Purpose::Program, Reach::Host) };
        Ok(Some(self.terminals.open(spec, launch)?))
    }

    /// After a failure the pane stays, since it says what went wrong.
    async fn await_success(&self, agent: SessionId, terminal: TerminalId, status: String) -> Result<bool> {
        self.core.agent(agent)?.draft().status = status;
        self.core.touch(self.core.root_of(agent)?);
        if self.terminals.await_exit(terminal).await != Some(Exit::Code(0)) {
            return Ok(false);
        }
        self.core.commit(vec![self.core.session_of(agent)?.rearranged(Change::Close(terminal))])?;
        Ok(true)
    }
}
