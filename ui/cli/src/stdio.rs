//! How commands read standard input, and print for people and for scripts.

use std::io::{IsTerminal, Read, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;
use ws_api::MAX_MESSAGE_BYTES;
use ws_tui::text;

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn read_stdin() -> Result<String> {
    let mut text = String::new();
    std::io::stdin()
        .take(MAX_MESSAGE_BYTES as u64 + 1)
        .read_to_string(&mut text)
        .context("cannot read standard input")?;
    ensure!(text.len() <= MAX_MESSAGE_BYTES, "the message is longer than 8 MiB");
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}

/// Prints the text and a line feed.
pub fn print(text: &str) -> Result<()> {
    print_part(&format!("{text}\n"))
}

/// A pipe gets the text as it is; a terminal gets no escape sequences.
pub fn print_part(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    let shown = if stdout.is_terminal() { text::harmless(text) } else { text.into() };
    stdout.write_all(shown.as_bytes())?;
    Ok(stdout.flush()?)
}

/// Prints a reply's words, and no empty line where it has none.
pub fn print_if_any(text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    print(text)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

pub fn warn(message: &str) {
    // Unlike `eprintln`, this does not panic when standard error is closed.
    if let Err(error) = writeln!(std::io::stderr(), "ws: {}", text::harmless(message)) {
        tracing::debug!(%error, "cannot write to standard error");
    }
}

impl Format {
    pub fn print(self, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        if self.json { print_json(value) } else { print(&for_people()) }
    }
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    const MAX_CELL_WIDTH: usize = 100;
    const GAP: usize = 2;
    let mut widths = headings.map(UnicodeWidthStr::width);
    let mut all_rows = vec![headings.map(String::from)];
    for mut row in rows {
        for (column, cell) in row.iter_mut().enumerate() {
            // A path is of no use without its end.
            let is_path = matches!(headings[column], "PATH" | "FOLDER");
            *cell = text::fit(cell, if is_path { usize::MAX } else { MAX_CELL_WIDTH });
            widths[column] = widths[column].max(cell.width());
        }
        all_rows.push(row);
    }
    let mut lines = Vec::new();
    for row in all_rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += cell;
            line += &" ".repeat(width + GAP - cell.width());
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

/// Asks at the terminal. Anything but a yes is a no.
pub fn is_confirmed(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
