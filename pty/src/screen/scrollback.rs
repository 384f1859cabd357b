//! A terminal's history as rows of its screen's width, a page at a time from the newest.

use super::excerpt::whole_lines_start;
use super::history::{self, Part};
use super::packed::Line;
use crate::Terminal;
use crate::protocol::Snapshot;

/// How much history one page reads.
const WINDOW_BYTES: u64 = 128 << 10;

pub struct ScrollbackPage {
    /// Packed text, newest first.
    pub rows: Vec<String>,
    /// The offset at which the next page ends, if there is more.
    pub next: Option<u64>,
}

impl Terminal {
    /// Gives whole lines from before the offset `end`, until they make `count` rows.
    pub fn scrollback(&self, snapshot: &Snapshot, end: Option<u64>, count: usize) -> ScrollbackPage {
        let shown = &snapshot.history;
        let end = end.unwrap_or(shown.end).min(shown.end).max(shown.start);
        let from = end.saturating_sub(WINDOW_BYTES).max(shown.start);
        let Part { start, packed } = history::read(self.folder(), from..end);
        let starts_mid_line = start > shown.start;
        let skipped = if starts_mid_line { whole_lines_start(&packed) } else { 0 };
        let columns = snapshot.screen.header.size.cols.into();

        let mut rows = Vec::new();
        let mut unread = packed.len();
        for line in packed[skipped..].split_inclusive(|byte| *byte == b'\n').rev() {
            // The next page reads further back, and so may have all of this line.
            let may_be_cut = starts_mid_line && unread - line.len() == skipped && !rows.is_empty();
            if rows.len() >= count || may_be_cut {
                break;
            }
            unread -= line.len();
            let line = Line::unpack(line).trimmed();
            rows.extend(line.wrap(columns).into_iter().rev().map(|cells| line.pack(cells)));
        }
        let next = start + unread as u64;
        ScrollbackPage { next: (next > shown.start && !rows.is_empty()).then_some(next), rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::history::History;
    use crate::screen::packed::plain;

    #[test]
    fn pages_give_every_row_once_and_none_wider_than_the_screen() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..4 {
            let folder = tempfile::tempdir().unwrap();
            let mut history = History::new(folder.path());
            let mut written = String::new();
            for number in 0..1500 {
                let longest = if number % 700 == 1 { 90_000 } else { 100 };
                let line = format!("{number}{}", "é".repeat(random.usize(..longest)));
                history.push(format!("\x1b[0;31m{line}\x1b[0m\n").as_bytes());
                written += &line;
            }
            let snapshot = Snapshot { history: history.flush(), ..Snapshot::default() };
            let terminal = Terminal::at(folder.path().into(), "unused".into());
            let mut rows = Vec::new();
            let mut end = None;
            loop {
                let page = terminal.scrollback(&snapshot, end, random.usize(1..2000));
                rows.extend(page.rows.iter().map(|row| plain(row.as_bytes())));
                end = page.next;
                if end.is_none() {
                    break;
                }
            }
            assert!(rows.iter().all(|row| row.chars().count() <= 120));
            rows.reverse();
            assert!(rows.concat() == written);
        }
    }
}
