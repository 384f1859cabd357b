//! How commands read standard input, and print for people and for scripts.

use std::io::{IsTerminal, Read, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;
use ws_mux::protocol::MAX_MESSAGE_BYTES;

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

pub fn warn(message: &str) {
    _ = writeln!(std::io::stderr(), "ws: {}", text::harmless(message));
}

impl Format {
    pub fn print(self, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(value)? } else { for_people() })
    }
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    const MAX_CELL_WIDTH: usize = 100;
    // A path is of no use without its end.
    let limits = headings.map(|heading| if matches!(heading, "PATH" | "FOLDER") { usize::MAX } else { MAX_CELL_WIDTH });
    let rows = rows.into_iter().map(|row| std::array::from_fn(|column| text::fit(&row[column], limits[column])));
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    let lines = rows.iter().map(|row| row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}
