//! The express lane: lines that would only scroll through the screen go straight to history.
//!
//! A *simple* line holds printable text and SGR sequences, ends in the default style and closes with CR LF. It may
//! erase what is blank anyway, as `grep` does after each colour.
//! That is already packed text, so a flood of them needs no grid. Only the last screenful is emulated,
//! when someone looks or something else arrives.

use super::csi::Csi;
use super::grid::Grid;
use super::sequence::ESC;
use crate::style::{Color, Style};

const BATCH_BYTES: usize = 48 << 10;
/// An unfinished line is scanned again with each read, so a long one takes the ordinary way.
const MAX_LINE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Express {
    backlog: Vec<u8>,
    /// How much of the backlog is whole simple lines.
    checked: usize,
    /// The rows that were on the screen when the flood began have gone to history.
    screen_is_retired: bool,
}

impl Express {
    /// Queues `bytes`, and tells whether they are simple. If not, the backlog has to be emulated.
    pub fn offer(&mut self, bytes: &[u8], grid: &mut Grid) -> bool {
        self.backlog.extend_from_slice(bytes);
        let unchecked = &self.backlog[self.checked..];
        let Some(length) = simple_lines(unchecked) else { return false };
        if simdutf8::basic::from_utf8(&unchecked[..length]).is_err() {
            return false;
        }
        self.checked += length;
        if self.checked >= BATCH_BYTES {
            self.send_to_history(grid);
        }
        self.backlog.len() - self.checked <= MAX_LINE_BYTES
    }

    fn send_to_history(&mut self, grid: &mut Grid) {
        // The lines kept back fill the screen again, and bring the cursor to its last row.
        let Some(newline) = memchr::memrchr_iter(b'\n', &self.backlog[..self.checked]).nth(grid.size.rows.into())
        else {
            return;
        };
        if !self.screen_is_retired {
            self.screen_is_retired = true;
            grid.retire_screen();
        }
        grid.history.push(&self.backlog[..=newline]);
        self.backlog.drain(..=newline);
        self.checked -= newline + 1;
    }

    /// What is left to emulate: at most a screenful of simple lines, and whatever came after them.
    pub fn finish(mut self, grid: &mut Grid) -> Vec<u8> {
        self.send_to_history(grid);
        self.backlog
    }
}

/// The length of the whole lines in `bytes`, if they and the unfinished one after them are all simple.
fn simple_lines(bytes: &[u8]) -> Option<usize> {
    let mut rest = after_wipe(bytes);
    let mut whole = 0;
    let mut csi = Csi::default();
    // This is `None` from a rare attribute until the next reset.
    let mut style = Some(Style::default());
    loop {
        rest = match &rest[ordinary_run(rest)..] {
            [ESC, b'[', b'0', b'm', rest @ ..] | [ESC, b'[', b'm', rest @ ..] => {
                style = Some(Style::default());
                rest
            }
            [ESC, b'[', b'K', rest @ ..] if style.as_ref()?.bg == Color::Default => rest,
            [ESC, b'[', parameters @ ..] => {
                if let Some(rest) = csi.read(parameters)
                    && csi.action == b'm'
                    && let Some(style) = &mut style
                    && csi.attributes(|attribute| style.apply(attribute)).is_some()
                {
                    rest
                } else {
                    let Some(length) = parameters.iter().position(|byte| !(b'0'..=b';').contains(byte)) else {
                        return Some(whole);
                    };
                    style = (&parameters[..length] == b"00").then(Style::default);
                    parameters[length..].strip_prefix(b"m")?
                }
            }
            [b'\r', b'\n', rest @ ..] if style == Some(Style::default()) => {
                whole = bytes.len() - rest.len();
                after_wipe(rest)
            }
            [C1_LEAD, 0xa0..=0xbf, rest @ ..] => rest,
            [] | [b'\r' | ESC | C1_LEAD] => return Some(whole),
            _ => return None,
        };
    }
}

/// Skips what a program starts a line with to wipe its progress bar. There is none on a new row.
fn after_wipe(mut line: &[u8]) -> &[u8] {
    while let [b'\r', rest @ ..] | [ESC, b'[', b'2', b'K', rest @ ..] = line
        && !line.starts_with(b"\r\n")
    {
        line = rest;
    }
    line
}

/// The first byte of the C1 controls in UTF-8, and of `©` and its neighbours.
const C1_LEAD: u8 = 0xc2;

/// How many bytes come before the first control, DEL or [`C1_LEAD`], looking at eight at a time.
fn ordinary_run(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 255;
    // These set the top bit of the first byte that matches. Later bytes may be marked wrongly, which does not matter.
    let below = |word: u64, limit: u8| word.wrapping_sub(EACH * u64::from(limit)) & !word & (EACH * 0x80);
    let equal = |word: u64, byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let special = below(word, b' ') | equal(word, 0x7f) | equal(word, C1_LEAD);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(**byte, 0..b' ' | 0x7f | C1_LEAD)).count()
}
