//! A terminal's output as text. History and screen together form one stream, addressed by offset.

use crate::protocol::Snapshot;
use crate::terminal::Terminal;
use crate::{history, packed};

/// How far to look for the edge of a line before cutting through it.
const LINE_SEARCH_BYTES: usize = 4096;

/// Rendered output from some offset on, cut in the middle if it is long.
pub struct Excerpt {
    pub text: String,
    /// Where the cursor's line starts: the offset to read from next time.
    pub next: u64,
}

impl Terminal {
    /// The history that scrollback shows, as packed text.
    pub fn history(&self, snapshot: &Snapshot) -> Vec<u8> {
        let (start, mut packed) = history::read(self.folder(), snapshot.history.clone());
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
        let visible = screen.packed(screen.used_rows());
        let (boundary, end) = (snapshot.history.end, snapshot.history.end + visible.len() as u64);
        let read = |from: u64, to: u64| {
            let (start, mut bytes) = history::read(self.folder(), from.min(boundary)..to.min(boundary));
            bytes.extend(
                &visible.as_bytes()[from.saturating_sub(boundary) as usize..to.saturating_sub(boundary) as usize],
            );
            (start, bytes)
        };
        // A program may have redrawn these rows since the offset was taken.
        let from = from.min(end);
        let (_, before) = read(from.saturating_sub(LINE_SEARCH_BYTES as u64), from);
        let from = from - memchr::memrchr(b'\n', &before).map_or(before.len(), |at| before.len() - at - 1) as u64;

        let above_cursor = screen.packed(screen.header.cursor.row.into());
        let next = boundary + above_cursor.rfind('\n').map_or(0, |at| at + 1) as u64;
        if end - from <= limit as u64 {
            return Excerpt { text: packed::plain(&read(from, end).1).trim_end().to_owned(), next };
        }
        let (head_bytes, tail_bytes) = (limit / 3, limit - limit / 3);
        let (start, mut head) = read(from, from + head_bytes as u64);
        if start > from && from < boundary {
            head = history::read_head(self.folder()).into_iter().skip(from as usize).take(head_bytes).collect();
        }
        head.truncate(memchr::memrchr(b'\n', &head).map_or(head.len(), |at| at + 1));
        let (_, tail) = read(end - tail_bytes as u64, end);
        let tail = &tail[whole_lines_start(&tail)..];
        let left_out = end - from - (head.len() + tail.len()) as u64;
        let (head, tail) = (packed::plain(&head), packed::plain(tail));
        Excerpt { text: format!("{}\n[… {left_out} bytes left out …]\n{}", head.trim_end(), tail.trim_end()), next }
    }
}

/// Where to start in text that was cut at an arbitrary byte: at a line, or failing that at a character.
fn whole_lines_start(packed: &[u8]) -> usize {
    let near = &packed[..packed.len().min(LINE_SEARCH_BYTES)];
    let character = || near.iter().position(|byte| !matches!(byte, 0x80..0xc0));
    memchr::memchr(b'\n', near).map(|at| at + 1).or_else(character).unwrap_or(0)
}
