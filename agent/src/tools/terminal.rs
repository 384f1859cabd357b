//! `terminal`: reading and steering a command that is still running.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug;
use ws_log::TerminalId;
use ws_log::event::{CallStatus, ToolResult};
use ws_log::settings::Toolkit;
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request, Status};

use super::{CallContext, Tool, ToolDefinition, Variant, parse, report, schema};
use crate::safety::policy::Need;

pub(super) const TERMINAL: ToolDefinition = ToolDefinition {
    name: "terminal",
    description: "Act on a terminal that shell started, and get its new output.",
    schema: schema::of::<TerminalCall>,
    parse: parse::<TerminalCall>,
    variant: None,
};

pub(super) const WRITE_STDIN: ToolDefinition = ToolDefinition {
    name: "write_stdin",
    description: "Type into a terminal that exec_command started, and get its new output.",
    schema: schema::of::<WriteStdin>,
    parse: |arguments| Ok(Box::new(TerminalCall::from(serde_json::from_str::<WriteStdin>(arguments)?))),
    variant: Some(Variant { toolkit: Toolkit::Openai, replaces: &["terminal"], renames: &[] }),
};

const DEFAULT_WAIT_MS: u64 = 10_000;
const KILL_WAIT_MS: u64 = 5_000;
/// A read that waited this long was patience, not a loop.
const PATIENT: Duration = Duration::from_secs(5);

#[derive(Deserialize, JsonSchema)]
struct TerminalCall {
    #[schemars(with = "String")]
    id: TerminalId,
    /// read, send, interrupt or kill
    #[schemars(with = "String")]
    action: Action,
    /// keys to send; end with \n to press Enter
    text: Option<String>,
    /// how long to wait for it to exit or need input
    wait_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read,
    Send,
    Interrupt,
    Kill,
}

#[derive(Deserialize, JsonSchema)]
struct WriteStdin {
    /// 4 for t4
    session_id: i64,
    /// empty to only read; \n is Enter, \u0003 interrupts
    chars: Option<String>,
    /// how long to wait for it to exit or need input
    yield_time_ms: Option<u64>,
    kill: Option<bool>,
}

impl From<WriteStdin> for TerminalCall {
    fn from(WriteStdin { session_id, chars, yield_time_ms, kill }: WriteStdin) -> Self {
        let action = match chars.as_deref() {
            _ if kill == Some(true) => Action::Kill,
            None | Some("") => Action::Read,
            Some("\x03") => Action::Interrupt,
            Some(_) => Action::Send,
        };
        let text = if action == Action::Send { chars } else { None };
        Self { id: TerminalId(session_id), action, text, wait_ms: yield_time_ms.or(Some(DEFAULT_WAIT_MS)) }
    }
}

impl TerminalCall {
    fn text(&self) -> Result<&str> {
        self.text.as_deref().context("send needs text")
    }
}

#[async_trait]
impl Tool for TerminalCall {
    fn subject(&self) -> String {
        let action = format!("{:?}", self.action).to_lowercase();
        format!("{action} {} {}", self.id, self.text.as_deref().unwrap_or_default()).trim_end().into()
    }

    async fn need(&self, context: &CallContext) -> Result<Need> {
        let (_, reach) = context.host.terminal(self.id)?;
        Ok(if self.action == Action::Send {
            context.host.mask()?.check_command(self.text()?)?;
            Need::Type { terminal: self.id, text: self.text()?.into(), reach }
        } else {
            Need::Nothing
        })
    }

    fn waits_on_command(&self) -> bool {
        true
    }

    fn is_resumable(&self) -> bool {
        matches!(self.action, Action::Read | Action::Kill)
    }

    async fn run(&self, context: &CallContext) -> Result<ToolResult> {
        let (terminal, _) = context.host.terminal(self.id)?;
        let seen = report::seen(context.host, self.id);
        let started = Instant::now();
        let wait_ms = self.wait_ms.unwrap_or(if self.action == Action::Read { 0 } else { DEFAULT_WAIT_MS });
        match self.action {
            Action::Read => {
                // The model already knows of this prompt, so it is waiting for the person to answer it.
                let mut is_known_prompt = seen.waiting;
                let has_news = |status: &Status| {
                    is_known_prompt &= report::takes_input(status) && status.touches == seen.touches;
                    report::has_paused(status) && !is_known_prompt
                };
                report::wait(&terminal, wait_ms, has_news).await;
            }
            Action::Send => {
                let keys = Input::Text(self.text()?.replace("\r\n", "\r").replace('\n', "\r"));
                terminal
                    .send(Request::Input(keys, Actor::Agent))
                    .await
                    .with_context(|| format!("cannot type into {}", self.id))?;
                report::wait(&terminal, wait_ms, report::has_paused).await;
            }
            // A terminal that has already ended needs neither, and the report says so.
            Action::Interrupt => {
                if let Err(error) = terminal.send(Request::Interrupt(Actor::Agent)).await {
                    debug!(terminal = %self.id, %error, "cannot interrupt a terminal");
                }
                report::wait(&terminal, wait_ms, report::has_paused).await;
            }
            Action::Kill => {
                if let Err(error) = terminal.send(Request::Kill { force: false, by: Actor::Agent }).await {
                    debug!(terminal = %self.id, %error, "cannot kill a terminal");
                }
                report::wait(&terminal, wait_ms.max(KILL_WAIT_MS), |status| status.closed).await;
            }
        }
        let mut result = report::report(context.host, &terminal, seen).await?;
        result.progressed =
            started.elapsed() >= PATIENT || result.seen.is_some_and(|now| now.offset > seen.offset && !now.ended);
        if matches!(self.action, Action::Interrupt | Action::Kill) {
            result.ending = CallStatus::Done;
        }
        Ok(result)
    }
}
