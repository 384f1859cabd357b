//! A terminal's output as text. History and screen together form one stream, addressed by offset.

use std::ops::Range;
use std::path::Path;

use super::history::{self, Part};
use super::packed;
use crate::Terminal;
use crate::protocol::Snapshot;

/// How far to look for the edge of a line before cutting through it.
const LINE_SEARCH_BYTES: usize = 4096;

/// Rendered output from some offset on, cut in the middle if it is long.
pub struct Excerpt {
    pub text: String,
    /// Where the cursor's line starts: the offset to read from next time.
    pub next: u64,
}

/// A terminal's history with its screen after it, as packed text.
struct Output<'a> {
    folder: &'a Path,
    /// The offset at which the history ends and the screen begins.
    boundary: u64,
    screen: String,
}

impl Output<'_> {
    fn end(&self) -> u64 {
        self.boundary + self.screen.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Part {
        let mut part = history::read(self.folder, range.start.min(self.boundary)..range.end.min(self.boundary));
        let on_screen = |offset: u64| offset.saturating_sub(self.boundary) as usize;
        part.packed.extend(&self.screen.as_bytes()[on_screen(range.start)..on_screen(range.end)]);
        part
    }

    /// Where the line that has `offset` in it starts.
    fn line_start(&self, offset: u64) -> u64 {
        let before = self.read(offset.saturating_sub(LINE_SEARCH_BYTES as u64)..offset).packed;
        let in_earlier_lines = memchr::memrchr(b'\n', &before).map_or(0, |newline| newline + 1);
        offset - (before.len() - in_earlier_lines) as u64
    }

    /// The whole lines in the `length` bytes from `from` on.
    fn head(&self, from: u64, length: usize) -> Vec<u8> {
        let Part { start, packed: mut head } = self.read(from..from + length as u64);
        if start > from && from < self.boundary {
            head = history::read_head(self.folder).into_iter().skip(from as usize).take(length).collect();
        }
        if let Some(newline) = memchr::memrchr(b'\n', &head) {
            head.truncate(newline + 1);
        }
        head
    }

    /// The whole lines in the last `length` bytes.
    fn tail(&self, length: usize) -> Vec<u8> {
        let mut tail = self.read(self.end() - length as u64..self.end()).packed;
        tail.split_off(whole_lines_start(&tail))
    }
}

impl Terminal {
    /// The history that scrollback shows, as packed text.
    pub fn history(&self, snapshot: &Snapshot) -> Vec<u8> {
        let Part { start, mut packed } = history::read(self.folder(), snapshot.history.clone());
        if start > snapshot.history.start {
            packed.drain(..whole_lines_start(&packed));
        }
        packed
    }

    /// Deletes the history, of a terminal that is about to be removed.
    pub fn discard_history(&self) -> std::io::Result<()> {
        history::discard(self.folder())
    }

    /// The output from offset `from`, in about `limit` bytes. A full-screen program gives its screen.
    pub fn excerpt(&self, snapshot: &Snapshot, from: u64, limit: usize) -> Excerpt {
        let screen = &snapshot.screen;
        if screen.header.alternate {
            return Excerpt { text: packed::screen_text(screen).trim_end().to_owned(), next: from };
        }
        let output =
            Output { folder: self.folder(), boundary: snapshot.history.end, screen: screen.packed(screen.used_rows()) };
        let end = output.end();
        // A program may have redrawn these rows since the offset was taken.
        let from = output.line_start(from.min(end));
        let above_cursor = screen.packed(screen.header.cursor.row.into());
        let next = output.boundary + above_cursor.rfind('\n').map_or(0, |newline| newline + 1) as u64;
        if end - from <= limit as u64 {
            return Excerpt { text: trimmed_text(&output.read(from..end).packed), next };
        }
        let head = output.head(from, limit / 3);
        let tail = output.tail(limit - limit / 3);
        let left_out = end - from - (head.len() + tail.len()) as u64;
        Excerpt {
            text: format!("{}\n[… {left_out} bytes left out …]\n{}", trimmed_text(&head), trimmed_text(&tail)),
            next,
        }
    }
}

fn trimmed_text(packed: &[u8]) -> String {
    packed::plain(packed).trim_end().to_owned()
}

/// Where to start in text that was cut at an arbitrary byte: at a line, or failing that at a character.
pub(super) fn whole_lines_start(packed: &[u8]) -> usize {
    let near = &packed[..packed.len().min(LINE_SEARCH_BYTES)];
    match memchr::memchr(b'\n', near) {
        Some(newline) => newline + 1,
        None => near.iter().position(|byte| !packed::continues_character(*byte)).unwrap_or(0),
    }
}
