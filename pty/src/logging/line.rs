//! The form of a line: `TIME LEVEL PROCESS[PID] span{field=value}: message field=value`.

use std::fmt::{self, Write};

use jiff::Timestamp;
use tracing::Level;
use tracing::field::{Field, Visit};

/// A longer line is cut, so that no event can fill the log.
const MAX_LINE_BYTES: usize = 4096;

/// What every line starts with.
#[derive(Debug)]
pub struct Head<'a> {
    pub time: Timestamp,
    pub level: Level,
    pub process_name: &'a str,
    pub pid: u32,
}

impl<'a> Head<'a> {
    /// Splits a line into its head and the rest. `None` for a line that came through a standard error.
    pub fn parse(line: &'a str) -> Option<(Self, &'a str)> {
        let (time, rest) = line.split_once(' ')?;
        let (level, rest) = rest.split_once(' ')?;
        let (process, rest) = rest.trim_start().split_once(' ')?;
        let (process_name, pid) = process.strip_suffix(']')?.split_once('[')?;
        let head = Self { time: time.parse().ok()?, level: level.parse().ok()?, process_name, pid: pid.parse().ok()? };
        Some((head, rest))
    }

    /// The whole line, with its line feed. Nothing in `text` can start another line or act on a terminal.
    pub(super) fn line(&self, text: &str) -> String {
        let mut line = format!("{:.3} {:<5} {}[{}] ", self.time, self.level.as_str(), self.process_name, self.pid);
        for character in text.chars() {
            if line.len() >= MAX_LINE_BYTES {
                line.push('…');
                break;
            }
            if needs_escape(character) {
                line.extend(character.escape_default());
            } else {
                line.push(character);
            }
        }
        line.push('\n');
        line
    }
}

/// Beside control characters, these are Unicode's line breaks and the marks that reorder text.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The fields of an event or a span, as text.
#[derive(Default)]
pub(super) struct Fields {
    pub message: String,
    /// Each is a space, a name, `=` and a value.
    pub named: String,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let written = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.named, " {name}={value:?}"),
        };
        if written.is_err() {
            self.named.push_str(" (a value could not be shown)");
        }
    }
}
