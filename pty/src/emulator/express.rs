//! The express lane: lines that would only scroll through the screen go straight to history.
//!
//! A *simple* line holds printable text and SGR sequences, ends in the default style and closes with CR LF.
//! That is already packed text, so a flood of them needs no grid. Only the last screenful is emulated,
//! when someone looks or something else arrives.

use super::grid::Grid;
use super::sequence::ESC;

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
    let mut at = 0;
    let mut whole = 0;
    let mut styled = false;
    loop {
        at += ordinary_run(&bytes[at..]);
        match &bytes[at..] {
            [] | [b'\r' | ESC | C1_LEAD] => return Some(whole),
            [b'\r', b'\n', ..] if !styled => {
                at += 2;
                whole = at;
            }
            [C1_LEAD, 0xa0..=0xbf, ..] => at += 2,
            [ESC, b'[', rest @ ..] => {
                let Some(length) = rest.iter().position(|byte| !(b'0'..=b';').contains(byte)) else {
                    return Some(whole);
                };
                if rest[length] != b'm' {
                    return None;
                }
                styled = !matches!(&rest[..length], b"" | b"0" | b"00");
                at += length + 3;
            }
            _ => return None,
        }
    }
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
