//! Searching in copy mode.

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use ws_pty::packed::{self, Line};

use super::{CopyMode, Direction, Point};

pub(super) struct Search {
    pattern: Regex,
    direction: Direction,
}

/// How a query is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    PlainText,
    Regex,
}

/// Case is ignored unless the query has a capital. That of an escape, such as `\S`, does not count.
pub fn pattern(query: &str, syntax: Syntax) -> Result<Regex, regex::Error> {
    let source = if syntax == Syntax::Regex { query.into() } else { regex::escape(query) };
    let mut characters = source.chars();
    let mut has_capital = false;
    while let Some(character) = characters.next() {
        has_capital |= character.is_uppercase();
        if character == '\\' {
            characters.next();
        }
    }
    RegexBuilder::new(&source).case_insensitive(!has_capital).build()
}

impl CopyMode {
    pub fn set_search(&mut self, pattern: Regex, direction: Direction) {
        self.search = Some(Search { pattern, direction });
    }

    /// The cells of each match in a line.
    pub fn matches(&self, line: &Line) -> Vec<Range<usize>> {
        let Some(search) = &self.search else { return Vec::new() };
        let cell_at = |byte: usize| line.cells.partition_point(|cell| cell.bytes.end <= byte);
        let found = search.pattern.find_iter(&line.text).filter(|found| !found.is_empty());
        found.map(|found| cell_at(found.start())..cell_at(found.end() - 1) + 1).collect()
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
            let text = packed::plain(&self.packed[self.lines[line].bytes.clone()]);
            if !search.pattern.is_match(&text) && !search.pattern.is_match(text.trim_end()) {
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
