//! Waiting for a terminal, and telling the model what it shows and what a person did to it.

use std::time::Duration;

use anyhow::Result;
use tracing::debug;
use ws_log::TerminalId;
use ws_log::event::{CallStatus, KnownTerminal, ToolResult};
use ws_pty::Terminal;
use ws_pty::protocol::{Exit, Notice, Request, Status, Survivor};

use crate::host::Host;

/// The most output that one result carries.
pub const OUTPUT_BYTES: usize = 24_000;
const MAX_WAIT: Duration = Duration::from_secs(3600);
const ASK_INTERVAL: Duration = Duration::from_secs(2);

/// What the model has been told of a terminal so far.
pub fn seen(host: &dyn Host, terminal: TerminalId) -> KnownTerminal {
    host.ledger()
        .borrow()
        .terminals
        .get(&terminal)
        .copied()
        .unwrap_or(KnownTerminal { terminal, ..KnownTerminal::default() })
}

/// Whether the command has ended, or has gone quiet and takes input.
pub fn has_paused(status: &Status) -> bool {
    status.has_ended() || takes_input(status)
}

pub fn takes_input(status: &Status) -> bool {
    status.waiting.is_some() || status.is_listening
}

/// Returns when `is_done` says so, the keeper quits, or the time is up. Returns false in the last case.
pub async fn wait(terminal: &Terminal, milliseconds: u64, mut is_done: impl FnMut(&Status) -> bool) -> bool {
    let follow = async {
        let mut link = terminal.connect().await?;
        // A program can start to read with no sign of it, and a keeper does not poll by itself.
        let mut ask_again = tokio::time::interval(ASK_INTERVAL);
        loop {
            tokio::select! {
                _ = ask_again.tick() => link.requests.send(&[Request::Follow]).await.ok()?,
                notice = link.notices.next() => if matches!(notice?, Notice::Status(status) if is_done(&status)) {
                    return Some(());
                },
            }
        }
    };
    tokio::time::timeout(Duration::from_millis(milliseconds).min(MAX_WAIT), follow).await.is_ok()
}

/// What a terminal has shown since `before`, and the state that it is in.
pub async fn report(host: &dyn Host, terminal: &Terminal, before: KnownTerminal) -> Result<ToolResult> {
    let snapshot = terminal.snapshot().await?;
    let status = &snapshot.status;
    let id = before.terminal;
    let excerpt = terminal.excerpt(&snapshot, before.offset, OUTPUT_BYTES);
    let mut remark = String::new();
    let (ending, state) = match status.exit {
        Some(Exit::Code(0)) => (CallStatus::Done, "exit 0".into()),
        Some(exit) => {
            remark = exit.to_string();
            (CallStatus::Failed, exit.to_string())
        }
        None if status.closed => {
            remark = "lost".into();
            (CallStatus::Unknown, format!("{id} was lost; its outcome is unknown"))
        }
        None if status.waiting.is_some() => (CallStatus::Done, format!("{id} is waiting for input")),
        None if status.is_listening => {
            (CallStatus::Done, format!("{id} is still running; it takes input, and has asked for none"))
        }
        None => (CallStatus::Done, format!("{id} is still running")),
    };
    let obstacles = host.explain(id, &excerpt.text, ending == CallStatus::Failed).await;
    let mut lines = vec![excerpt.text, format!("[{state}]")];
    lines.extend(obstacles.iter().map(|obstacle| format!("[{obstacle}]")));
    if let Some(touches) = touches(before, status) {
        lines.push(format!("[{touches}]"));
    }
    if let Some(watch_exit) = status.watch_exit {
        lines.push(format!("[{}]", watch_exit.note()));
    }
    if !status.survivors.is_empty() {
        let names: Vec<_> = status
            .survivors
            .iter()
            .map(|survivor| Survivor { pid: survivor.pid_inside.or(survivor.pid), ..survivor.clone() }.to_string())
            .collect();
        lines.push(format!("[still running in the background of {id}: {}]", names.join(", ")));
    }
    let seen = KnownTerminal { offset: excerpt.next, waiting: takes_input(status), ..now_seen(before, status) };
    let output = lines.join("\n").trim_start_matches('\n').to_owned();
    Ok(ToolResult { output, ending, remark, seen: Some(seen), ..ToolResult::default() })
}

/// How a command ended and what it printed, however long that takes.
pub async fn outcome(terminal: &Terminal) -> Result<(Option<Exit>, String)> {
    loop {
        wait(terminal, u64::MAX, Status::has_ended).await;
        let snapshot = terminal.snapshot().await?;
        if snapshot.status.has_ended() {
            let mut text = terminal.excerpt(&snapshot, 0, OUTPUT_BYTES).text;
            if let Some(watch_exit) = snapshot.status.watch_exit {
                text += &format!("\n[{}]", watch_exit.note());
            }
            return Ok((snapshot.status.exit, text));
        }
    }
}

/// A terminal with background children is followed until they are gone too.
fn now_seen(before: KnownTerminal, status: &Status) -> KnownTerminal {
    KnownTerminal { touches: status.touches, ended: status.has_ended() && status.survivors.is_empty(), ..before }
}

/// What a person has done to the terminal since `before`, in words.
fn touches(before: KnownTerminal, status: &Status) -> Option<String> {
    status.touches.deeds_since(before.touches).map(|deeds| format!("The user {deeds} {}.", before.terminal))
}

pub struct TerminalNews {
    pub text: String,
    /// What the model knows once it has been told.
    pub seen: KnownTerminal,
}

/// What happened to a terminal since the model last heard of it, if anything did.
pub async fn terminal_news(host: &dyn Host, before: KnownTerminal) -> Option<TerminalNews> {
    let id = before.terminal;
    let status = match status_of(host, id).await {
        Ok(status) => status,
        Err(error) => {
            debug!(terminal = %id, %error, "cannot look for a terminal's news");
            return None;
        }
    };
    let seen = KnownTerminal { waiting: false, ..now_seen(before, &status) };
    let mut sentences = Vec::new();
    if let Some(touches) = touches(before, &status) {
        sentences.push(touches);
    }
    if seen.ended {
        let ending = status.exit.map_or("lost".into(), |exit| exit.to_string());
        sentences.push(format!("{id} has ended ({ending})."));
    }
    if sentences.is_empty() {
        return None;
    }
    Some(TerminalNews { text: sentences.join(" "), seen })
}

async fn status_of(host: &dyn Host, id: TerminalId) -> Result<Status> {
    let (terminal, _) = host.terminal(id)?;
    Ok(terminal.snapshot().await?.status)
}
