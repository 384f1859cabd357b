//! Searching in copy mode.

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use ws_pty::packed::{self, Line};

use super::{CopyMode, Direction, Point};

pub(super) struct Search {
    pattern: Regex,
    direction: Direction,
}

impl CopyMode {
    /// The query is plain text. It ignores case unless it has a capital. One that is too long matches nothing.
    pub fn set_search(&mut self, query: &str, direction: Direction) {
        let has_capital = query.contains(char::is_uppercase);
        let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(!has_capital).build();
        self.search = pattern.ok().map(|pattern| Search { pattern, direction });
    }

    /// The cells of each match in a line.
    pub fn matches(&self, line: &Line) -> Vec<Range<usize>> {
        let Some(search) = &self.search else { return Vec::new() };
        let cell_at = |byte: usize| line.cells.partition_point(|cell| cell.bytes.end <= byte);
        search.pattern.find_iter(&line.text).map(|found| cell_at(found.start())..cell_at(found.end() - 1) + 1).collect()
    }

    /// Goes to the next match, around the ends, and gives false when there is none. `Forward` is the search's own way.
    pub fn find(&mut self, relative: Direction) -> bool {
        let Some(found) = self.next_match(relative) else { return false };
        self.cursor = found;
        self.reveal_cursor_at(self.height() / 2);
        true
    }

    fn next_match(&self, relative: Direction) -> Option<Point> {
        let search = self.search.as_ref()?;
        let is_upward = search.direction != relative;
        let count = self.lines.len();
        // The cursor's own line comes first for what is past the cursor, and last for the rest.
        for distance in 0..=count {
            let line = (self.cursor.line + if is_upward { count - distance } else { distance }) % count;
            // This is much quicker than unpacking the line.
            if !search.pattern.is_match(&packed::plain(&self.packed[self.lines[line].bytes.clone()])) {
                continue;
            }
            let mut starts = self.matches(&self.line(line).line).into_iter().map(|cells| cells.start);
            let cell = if is_upward {
                starts.rfind(|start| distance > 0 || *start < self.cursor.cell)
            } else {
                starts.find(|start| distance > 0 || *start > self.cursor.cell)
            };
            if let Some(cell) = cell {
                return Some(Point { line, cell });
            }
        }
        None
    }
}
