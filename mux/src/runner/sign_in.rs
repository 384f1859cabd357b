//! Signing in to an outside agent: a request in the queue, and then the agent's own command in a pane.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ws_agent::{Progress, outside};
use ws_api::layout::{Axis, Change, Pane, Placement};
use ws_log::access::{AccessRequest, Urgency};
use ws_log::event::{Event, Purpose, Reach};
use ws_log::{SessionId, TerminalId};
use ws_pty::Launch;
use ws_pty::protocol::Exit;

use super::Runner;
use crate::terminals::TerminalSpec;

impl Runner {
    /// Tells whether the command ran and ended well. After a restart, it goes on from where the ledger stands.
    pub(super) async fn sign_in(&self, agent: SessionId) -> Result<bool> {
        let sign_in = self.core.read(agent, |ledger| ledger.outside.sign_in.clone())?.context("no sign-in is needed")?;
        let terminal = match sign_in.terminal {
            Some(terminal) => terminal,
            None => {
                let line = shlex::try_join(sign_in.command.iter().map(String::as_str))?;
                let request = AccessRequest::new(Urgency::Blocking, "sign in, in a pane on the host", &line, Vec::new());
                if !self.outside.ask(agent, request).await?.is_approval() {
                    return Ok(false);
                }
                self.open_sign_in(agent, sign_in.command, line)?
            }
        };
        self.show(agent, Progress::Delayed(format!("waiting for you to sign in, in {terminal}")))?;
        if self.terminals.await_exit(terminal).await != Some(Exit::Code(0)) {
            // The pane stays, since it says what went wrong.
            return Ok(false);
        }
        self.core.commit(vec![self.core.session_of(agent)?.rearranged(Change::Close(terminal))])?;
        Ok(true)
    }

    /// A login belongs in the person's own home, so the command is theirs and is not confined.
    fn open_sign_in(&self, agent: SessionId, argv: Vec<String>, line: String) -> Result<TerminalId> {
        let session = self.core.root_of(agent)?;
        let env = self.core.environments.for_person(session)?;
        // In the project's folder, the agent would obey the project's settings while it is not confined.
        let cwd = PathBuf::from(env.get("HOME").map_or("/", String::as_str));
        let launch = Launch { argv, cwd, env, detects_waiting: true, ..Launch::default() };
        let placement = Some(Placement::Beside { pane: Pane::Chat, axis: Axis::Column });
        let spec = TerminalSpec { placement, ..TerminalSpec::new(session, line, Purpose::Program, Reach::Host) };
        let terminal = self.terminals.open(spec, launch)?;
        self.core.record(agent, [Event::Outside(outside::Event::SignInStarted { terminal })])?;
        Ok(terminal)
    }
}
