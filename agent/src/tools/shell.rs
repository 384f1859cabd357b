//! `shell`: a command in a fresh terminal.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use ws_log::event::{Purpose, ToolResult};
use ws_log::settings::Toolkit;

use super::patch::Patch;
use super::{CallContext, Rename, Tool, ToolDefinition, Variant, parse, patch_in_shell, report, schema};
use crate::safety::policy::Need;

pub(super) const SHELL: ToolDefinition = ToolDefinition {
    name: "shell",
    description: "Run a command in a new terminal. Returns when it exits, waits for input, or outlasts wait_ms; \
                  in the last two cases it keeps running under a terminal id.",
    schema: schema::of::<Shell>,
    parse: parse::<Shell>,
    variant: None,
};

pub(super) const EXEC_COMMAND: ToolDefinition = ToolDefinition {
    name: "exec_command",
    description: "Run a command in a new terminal. Returns when it exits, waits for input, or outlasts yield_time_ms; \
        in the last two cases it keeps running, and its id, such as t4, is the session_id for write_stdin.",
    variant: Some(Variant {
        toolkit: Toolkit::Openai,
        replaces: &["shell"],
        renames: &[
            Rename { field: "command", to: "cmd" },
            Rename { field: "cwd", to: "workdir" },
            Rename { field: "wait_ms", to: "yield_time_ms" },
        ],
    }),
    ..SHELL
};

pub(super) const RUN_SHELL_COMMAND: ToolDefinition = ToolDefinition {
    name: "run_shell_command",
    variant: Some(Variant {
        toolkit: Toolkit::Gemini,
        replaces: &["shell"],
        renames: &[Rename { field: "cwd", to: "dir_path" }],
    }),
    ..SHELL
};

const DEFAULT_WAIT_MS: u64 = 60_000;

#[derive(Deserialize, JsonSchema)]
struct Shell {
    #[serde(alias = "cmd", deserialize_with = "line_or_words")]
    command: String,
    #[serde(alias = "workdir", alias = "dir_path")]
    cwd: Option<String>,
    /// default 60000
    #[serde(alias = "yield_time_ms")]
    wait_ms: Option<u64>,
    /// to ask to run it outside the sandbox: your reason
    outside: Option<String>,
}

/// Some of OpenAI's models were taught a tool whose command is a list of words.
fn line_or_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    use serde::de::Error;
    let words: Vec<String> = match Value::deserialize(deserializer)? {
        list @ Value::Array(_) => serde_json::from_value(list).map_err(Error::custom)?,
        other => return serde_json::from_value(other).map_err(Error::custom),
    };
    match &words[..] {
        [line] => Ok(line.clone()),
        [shell, option, line] if patch_in_shell::runs_a_line(shell, option) => Ok(line.clone()),
        _ => shlex::try_join(words.iter().map(String::as_str)).map_err(Error::custom),
    }
}

impl Shell {
    fn reason_to_leave(&self, context: &CallContext) -> Option<String> {
        self.outside.clone().filter(|reason| !reason.trim().is_empty() && context.policy.confinement.is_some())
    }
}

#[async_trait]
impl Tool for Shell {
    fn subject(&self) -> String {
        self.command.clone()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        ensure!(!self.command.trim().is_empty(), "the command is empty");
        context.host.mask()?.check_command(&self.command)?;
        let command = self.command.clone();
        let cwd = context.resolve(self.cwd.as_deref().unwrap_or("."))?;
        Ok(match self.reason_to_leave(context) {
            Some(reason) => Need::RunOutside { command, cwd, reason },
            None => Need::Run { command, cwd },
        })
    }

    fn is_resumable(&self) -> bool {
        true
    }

    fn as_patch(&self) -> Option<Patch> {
        let mut patch = patch_in_shell::find(&self.command)?;
        if let Some(cwd) = &self.cwd {
            patch.folder = std::path::Path::new(cwd).join(patch.folder);
        }
        Some(patch)
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let id = match context.open.terminal {
            Some(id) => id,
            None => {
                let cwd = context.resolve(self.cwd.as_deref().unwrap_or("."))?;
                let policy = if self.reason_to_leave(context).is_some() { None } else { Some(&context.policy) };
                context.host.start_command(Purpose::Tool(context.open.key), &self.command, &cwd, policy).await?
            }
        };
        let (terminal, _) = context.host.terminal(id)?;
        let wait_ms = self.wait_ms.unwrap_or(DEFAULT_WAIT_MS);
        let mut ledger = context.host.ledger();
        // While the sandbox holds a command for a person's answer, the model has nothing to do but ask again.
        while !report::wait(&terminal, wait_ms, report::has_paused).await && ledger.borrow().access.is_blocked() {
            tokio::select! {
                answered = ledger.wait_for(|ledger| !ledger.access.is_blocked()) => {
                    answered?;
                }
                _ = report::wait(&terminal, u64::MAX, report::has_paused) => {}
            }
        }
        report::report(context.host, &terminal, report::seen(context.host, id)).await
    }
}
