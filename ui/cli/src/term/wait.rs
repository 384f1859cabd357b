//! `ws term wait`. It outlasts restarts of the server and drops of the link.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use regex::{Regex, RegexBuilder};
use ws_api::TerminalId;
use ws_api::terminal::{ReadTerminal, WaitForTerminal};
use ws_client::Paths;

use super::state_in_words;
use crate::rpc;
use crate::stdio::Format;
use crate::wait::{TIMED_OUT, parse_seconds};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// A pause is this many times as long as the search before it, so a long history takes a small share of a core.
const PAUSE_FACTOR: u32 = 9;

#[derive(Args)]
pub struct Wait {
    term: TerminalId,
    /// Wait for this, on the screen or above it, and fail if the command ends without it. ^ and $ are a line's ends
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern, allow_hyphen_values = true)]
    text: Option<Regex>,
    /// Give up after this many seconds, with exit status 124
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}

impl Wait {
    pub async fn execute(self, paths: &Paths) -> Result<ExitCode> {
        let mut client = rpc::connect(paths).await?;
        let started = Instant::now();
        let time_left = || self.timeout.map(|limit| limit.saturating_sub(started.elapsed()));
        let mut pause = Some(Duration::ZERO);
        loop {
            let patience = [pause, time_left()].into_iter().flatten().min();
            let waiting = WaitForTerminal { terminal: self.term, timeout_seconds: patience.map(|it| it.as_secs_f64()) };
            let terminal = client.call_until_answered(waiting).await?;
            let mut is_done = !terminal.is_running();
            pause = None;
            // The text is read after the state, so a command's last words are never missed.
            if let Some(pattern) = &self.text {
                let reading = Instant::now();
                let whole = ReadTerminal { terminal: self.term, history: true, unwrapped: true };
                let screen = client.call_until_answered(whole).await?;
                is_done = pattern.is_match(&screen.lines.join("\n"));
                let state = state_in_words(&terminal);
                ensure!(is_done || terminal.is_running(), "{} never showed {pattern}: {state}", self.term);
                pause = Some(SHORTEST_PAUSE.max(reading.elapsed() * PAUSE_FACTOR));
            }
            if is_done || time_left() == Some(Duration::ZERO) {
                self.format.print(&terminal, || state_in_words(&terminal))?;
                return Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::from(TIMED_OUT) });
            }
        }
    }
}
