//! `shell`: a command in a fresh terminal.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Entry, Job, Tool, parse, report};
use crate::event::{Purpose, ToolResult};
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub const ENTRY: Entry = Entry {
    name: "shell",
    description: "Run a command in a new terminal. Returns when it exits, waits for input, or outlasts wait_ms; \
                  in the last two cases it keeps running under a terminal id.",
    parameters: &[
        ("command", "string", ""),
        ("cwd?", "string", ""),
        ("wait_ms?", "integer", "default 60000"),
        ("outside?", "string", "to ask to run it outside the sandbox: your reason"),
    ],
    parse: parse::<Shell>,
    variant: None,
};

pub const EXEC_COMMAND: Entry = Entry {
    name: "exec_command",
    description: "Run a command in a new terminal. Returns when it exits, waits for input, or outlasts yield_time_ms; \
        in the last two cases it keeps running, and its id, such as t4, is the session_id for write_stdin.",
    parameters: &[
        ("cmd", "string", ""),
        ("workdir?", "string", ""),
        ("yield_time_ms?", "integer", "default 60000"),
        ("outside?", "string", "to ask to run it outside the sandbox: your reason"),
    ],
    variant: Some((Toolkit::Openai, &["shell"])),
    ..ENTRY
};

pub const RUN_SHELL_COMMAND: Entry = Entry {
    name: "run_shell_command",
    parameters: &[
        ("command", "string", ""),
        ("dir_path?", "string", ""),
        ("wait_ms?", "integer", "default 60000"),
        ("outside?", "string", "to ask to run it outside the sandbox: your reason"),
    ],
    variant: Some((Toolkit::Gemini, &["shell"])),
    ..ENTRY
};

#[derive(Deserialize)]
struct Shell {
    #[serde(alias = "cmd")]
    command: String,
    #[serde(alias = "workdir", alias = "dir_path")]
    cwd: Option<String>,
    #[serde(alias = "yield_time_ms")]
    wait_ms: Option<u64>,
    outside: Option<String>,
}

impl Shell {
    fn reason_to_leave(&self, job: &Job) -> Option<String> {
        self.outside.clone().filter(|reason| !reason.trim().is_empty() && job.policy.confinement.is_some())
    }
}

#[async_trait]
impl Tool for Shell {
    fn subject(&self) -> String {
        self.command.clone()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        ensure!(!self.command.trim().is_empty(), "the command is empty");
        job.host.mask()?.check_command(&self.command)?;
        let (command, cwd) = (self.command.clone(), job.resolve(self.cwd.as_deref().unwrap_or("."))?);
        Ok(match self.reason_to_leave(job) {
            Some(reason) => Need::RunOutside { command, cwd, reason },
            None => Need::Run { command, cwd },
        })
    }

    fn is_resumable(&self) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let id = match job.open.terminal {
            Some(id) => id,
            None => {
                let cwd = job.resolve(self.cwd.as_deref().unwrap_or("."))?;
                let policy = self.reason_to_leave(job).is_none().then_some(&job.policy);
                job.host.start_command(Purpose::Tool(job.open.key), &self.command, &cwd, policy).await?
            }
        };
        let (terminal, _) = job.host.terminal(id)?;
        let wait_ms = self.wait_ms.unwrap_or(60_000);
        let mut ledger = job.host.ledger();
        // While the sandbox holds a command for a person's answer, the model has nothing to do but ask again.
        while !report::wait(&terminal, wait_ms, report::has_paused).await && ledger.borrow().access.is_blocked() {
            tokio::select! {
                answered = ledger.wait_for(|ledger| !ledger.access.is_blocked()) => drop(answered?),
                _ = report::wait(&terminal, u64::MAX, report::has_paused) => {}
            }
        }
        report::report(job.host, &terminal, report::seen(job.host, id)).await
    }
}
