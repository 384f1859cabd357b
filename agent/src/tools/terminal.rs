//! `terminal`: reading and steering a command that is still running.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use ws_pty::input::Input;
use ws_pty::protocol::{Actor, Request, Status};

use super::{Entry, Job, Tool, parse, report};
use crate::TerminalId;
use crate::event::{Ending, ToolResult};
use crate::safety::policy::Need;
use crate::settings::Toolkit;

pub const ENTRY: Entry = Entry {
    name: "terminal",
    description: "Act on a terminal that shell started, and get its new output.",
    parameters: &[
        ("id", "string", ""),
        ("action", "string", "read, send, interrupt or kill"),
        ("text?", "string", "keys to send; end with \\n to press Enter"),
        ("wait_ms?", "integer", "how long to wait for it to exit or need input"),
    ],
    parse: parse::<Control>,
    variant: None,
};

pub const WRITE_STDIN: Entry = Entry {
    name: "write_stdin",
    description: "Type into a terminal that exec_command started, and get its new output.",
    parameters: &[
        ("session_id", "integer", "4 for t4"),
        ("chars?", "string", "empty to only read; \\n is Enter, \\u0003 interrupts"),
        ("yield_time_ms?", "integer", "how long to wait for it to exit or need input"),
        ("kill?", "boolean", ""),
    ],
    parse: |arguments| Ok(Box::new(Control::from(serde_json::from_str::<WriteStdin>(arguments)?))),
    variant: Some((Toolkit::Openai, &["terminal"])),
};

/// A read that waited this long was patience, not a loop.
const PATIENT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Control {
    id: TerminalId,
    action: Action,
    text: Option<String>,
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

#[derive(Deserialize)]
struct WriteStdin {
    session_id: i64,
    chars: Option<String>,
    yield_time_ms: Option<u64>,
    kill: Option<bool>,
}

impl From<WriteStdin> for Control {
    fn from(WriteStdin { session_id, chars, yield_time_ms, kill }: WriteStdin) -> Self {
        let action = match chars.as_deref() {
            _ if kill == Some(true) => Action::Kill,
            None | Some("") => Action::Read,
            Some("\x03") => Action::Interrupt,
            Some(_) => Action::Send,
        };
        let text = chars.filter(|_| action == Action::Send);
        Self { id: TerminalId(session_id), action, text, wait_ms: yield_time_ms.or(Some(10_000)) }
    }
}

impl Control {
    fn text(&self) -> Result<&str> {
        self.text.as_deref().context("send needs text")
    }
}

#[async_trait]
impl Tool for Control {
    fn subject(&self) -> String {
        let action = format!("{:?}", self.action).to_lowercase();
        format!("{action} {} {}", self.id, self.text.as_deref().unwrap_or_default()).trim_end().into()
    }

    async fn need(&self, job: &Job) -> Result<Need> {
        let (_, reach) = job.host.terminal(self.id)?;
        Ok(if self.action == Action::Send {
            job.host.mask()?.check_command(self.text()?)?;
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

    async fn run(&self, job: &Job) -> Result<ToolResult> {
        let (terminal, seen, started) =
            (job.host.terminal(self.id)?.0, report::seen(job.host, self.id), Instant::now());
        let wait_ms = self.wait_ms.unwrap_or(if self.action == Action::Read { 0 } else { 10_000 });
        match self.action {
            Action::Read => {
                // The model already knows of this prompt, so it is waiting for the person to answer it.
                let mut is_known_prompt = seen.waiting;
                let has_news = |status: &Status| {
                    is_known_prompt &= status.waiting.is_some() && status.touches == seen.touches;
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
                _ = terminal.send(Request::Interrupt(Actor::Agent)).await;
                report::wait(&terminal, wait_ms, report::has_paused).await;
            }
            Action::Kill => {
                _ = terminal.send(Request::Kill { force: false, by: Actor::Agent }).await;
                report::wait(&terminal, wait_ms.max(5_000), |status| status.closed).await;
            }
        }
        let mut result = report::report(job.host, &terminal, seen).await?;
        result.progressed =
            started.elapsed() >= PATIENT || result.seen.is_some_and(|now| now.offset > seen.offset && !now.ended);
        if matches!(self.action, Action::Interrupt | Action::Kill) {
            result.ending = Ending::Done;
        }
        Ok(result)
    }
}
