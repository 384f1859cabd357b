//! A screen of plain text that holds its lines back while a program may still draw over them.
//!
//! What has gone to an agent cannot be taken back. So a line goes when it scrolls off, or has been still for a while.
//! One that changes after that goes again.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::row::{Row, column_after};
use crate::screen::Size;

/// A finished line goes after this. Progress that takes several lines is redrawn at least once a second.
pub const SETTLED_AFTER: Duration = Duration::from_millis(1200);
/// An unfinished line, or one that the cursor has come back to, goes after this.
const STALLED_AFTER: Duration = Duration::from_secs(5);
/// A screen that is cleared again this soon was a frame of an animation.
const FRAME_TIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub row: usize,
    /// This is the screen's width once the row is full, and the next character wraps.
    pub column: usize,
}

struct Line {
    row: Row,
    /// The text goes on in the next line.
    is_wrapped: bool,
    is_revisited: bool,
    changed_at: Instant,
    /// What the agent has been given of this line.
    given: Option<String>,
    /// The agent's text ends with `given`, so the rest of the line can follow it.
    is_open: bool,
}

impl Line {
    fn new(now: Instant) -> Self {
        Self {
            row: Row::default(),
            is_wrapped: false,
            is_revisited: false,
            changed_at: now,
            given: None,
            is_open: false,
        }
    }

    /// A line that was given and then erased has nothing to tell.
    fn has_news(&self) -> bool {
        self.given.as_ref().is_none_or(|given| *given != self.row.text && !self.row.text.is_empty())
    }
}

/// Whether the program has gone on to a later line.
#[derive(Clone, Copy, PartialEq)]
enum Completion {
    Finished,
    Unfinished,
}

/// The text on its way to the agent.
#[derive(Default)]
pub struct Outbox {
    pub text: String,
    /// All text so far ends in the middle of a line.
    is_mid_line: bool,
    /// That line goes on in the next row.
    is_wrapping: bool,
}

impl Outbox {
    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.text.push('\n');
        }
        self.is_mid_line = false;
        self.is_wrapping = false;
    }

    fn add(&mut self, line: &Line, completion: Completion) {
        let mut text = line.row.text.as_str();
        let rest = line.given.as_deref().filter(|_| line.is_open).and_then(|given| text.strip_prefix(given));
        if let Some(rest) = rest {
            text = rest;
        } else if !line.has_news() {
            if line.is_open {
                self.end_line();
            }
            return;
        } else if !self.is_wrapping {
            self.end_line();
        }
        let is_ended = completion == Completion::Finished && !line.is_wrapped;
        if line.row.is_overwritten && is_ended {
            text = text.trim_end_matches(' ');
        }
        self.text.push_str(text);
        if is_ended {
            self.text.push('\n');
        }
        self.is_mid_line = !is_ended && (self.is_mid_line || !text.is_empty());
        self.is_wrapping = line.is_wrapped;
    }
}

pub struct Page {
    lines: VecDeque<Line>,
    pub width: usize,
    pub cursor: Point,
    /// The rows that scroll.
    region: Range<usize>,
    pub wraps: bool,
    /// A full-screen program is showing, and what it shows leaves no trace.
    pub is_alternate: bool,
    cleared_at: Option<Instant>,
    pub outbox: Outbox,
    /// When the output that is being drawn arrived.
    pub now: Instant,
}

impl Page {
    pub fn new(size: Size, now: Instant) -> Self {
        let mut page = Self {
            lines: VecDeque::new(),
            width: 0,
            cursor: Point::default(),
            region: 0..0,
            wraps: true,
            is_alternate: false,
            cleared_at: None,
            outbox: Outbox::default(),
            now,
        };
        page.resize(size);
        page
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn resize(&mut self, size: Size) {
        let size = size.clamped();
        let height = usize::from(size.rows);
        self.region = 0..self.height();
        while self.cursor.row >= height {
            self.scroll_up();
            self.cursor.row -= 1;
        }
        self.lines.resize_with(height, || Line::new(self.now));
        self.width = size.cols.into();
        self.region = 0..height;
    }

    pub fn set_region(&mut self, rows: Range<usize>) {
        let rows = rows.start..rows.end.min(self.height());
        if !rows.is_empty() {
            self.region = rows;
            self.cursor = Point::default();
        }
    }

    pub fn print(&mut self, character: char) {
        let mut column = self.cursor.column;
        if !character.is_ascii()
            && let Some(end) = self.edit().join(column, character)
        {
            self.cursor.column = end;
            return;
        }
        let width = column_after(0, character);
        // A mark with no cell before it has nowhere to go.
        if width == 0 {
            return;
        }
        if column + width > self.width {
            if !self.wraps {
                return;
            }
            self.wrap();
            column = 0;
        }
        self.edit().put(column, character);
        self.cursor.column = column + width;
    }

    fn wrap(&mut self) {
        self.lines[self.cursor.row].is_wrapped = true;
        self.line_feed();
        self.cursor.column = 0;
    }

    /// A tab moves over the text that is there. One past the row's end is kept too, though a terminal would drop it.
    pub fn tab(&mut self) {
        if self.cursor.column >= self.width {
            self.wrap();
        }
        let column = self.cursor.column;
        let end = column_after(column, '\t');
        let row = self.edit();
        if column >= row.width() {
            row.put(column, '\t');
        }
        self.cursor.column = end;
    }

    /// Gives the cursor's row, to be changed.
    pub fn edit(&mut self) -> &mut Row {
        let line = &mut self.lines[self.cursor.row];
        line.changed_at = self.now;
        &mut line.row
    }

    pub fn line_feed(&mut self) {
        self.lines[self.cursor.row].changed_at = self.now;
        if self.cursor.row + 1 == self.region.end {
            self.scroll_up();
        } else if self.cursor.row + 1 < self.height() {
            self.cursor.row += 1;
        }
    }

    fn scroll_up(&mut self) {
        let Some(line) = self.lines.remove(self.region.start) else { return };
        if !self.is_alternate {
            self.outbox.add(&line, Completion::Finished);
        }
        // The room for its text is used again, which spares a flood one allocation for each line.
        let mut row = line.row;
        row.clear();
        self.lines.insert(self.region.end - 1, Line { row, ..Line::new(self.now) });
    }

    pub fn move_to(&mut self, row: usize, column: usize) {
        let row = row.min(self.height() - 1);
        // A status line below the region is visited without any line between being redrawn.
        if self.cursor.row < self.region.end {
            for line in self.lines.range_mut(row.min(self.cursor.row)..self.cursor.row) {
                line.is_revisited = true;
                line.changed_at = self.now;
            }
        }
        self.cursor = Point { row, column: column.min(self.width - 1) };
    }

    /// Erases the cursor's row from `column` on.
    pub fn erase_from(&mut self, column: usize) {
        self.edit().erase(column..usize::MAX);
        self.lines[self.cursor.row].is_wrapped = false;
    }

    pub fn erase_rows(&mut self, rows: Range<usize>) {
        for line in self.lines.range_mut(rows) {
            line.row.clear();
            line.is_wrapped = false;
        }
    }

    /// Adds blank rows at the cursor, and those at the region's end go.
    pub fn insert_rows(&mut self, count: usize) {
        if self.region.contains(&self.cursor.row) {
            for _ in 0..count.min(self.height()) {
                self.lines.remove(self.region.end - 1);
                self.lines.insert(self.cursor.row, Line::new(self.now));
            }
        }
    }

    pub fn delete_rows(&mut self, count: usize) {
        if self.region.contains(&self.cursor.row) {
            for _ in 0..count.min(self.height()) {
                self.lines.remove(self.cursor.row);
                self.lines.insert(self.region.end - 1, Line::new(self.now));
            }
        }
    }

    /// What a program clears away was there to be read, and through a pipe the agent would have had it.
    pub fn clear(&mut self) {
        let is_frame = self.cleared_at.is_some_and(|at| self.now - at < FRAME_TIME);
        if !is_frame && !self.is_alternate {
            self.give_written();
        }
        self.cleared_at = Some(self.now);
        self.start_afresh();
    }

    pub fn enter_alternate(&mut self) {
        if !self.is_alternate {
            self.give_written();
            self.start_afresh();
            self.is_alternate = true;
        }
    }

    pub fn leave_alternate(&mut self) {
        if self.is_alternate {
            self.start_afresh();
            self.cursor = Point::default();
            self.is_alternate = false;
        }
    }

    fn start_afresh(&mut self) {
        self.outbox.end_line();
        for line in &mut self.lines {
            *line = Line::new(self.now);
        }
        // The rows above the cursor are not blank lines of the output.
        for line in self.lines.range_mut(..self.cursor.row) {
            line.given = Some(String::new());
        }
    }

    fn last_written_row(&self) -> Option<usize> {
        self.lines.iter().rposition(|line| !line.row.text.is_empty())
    }

    fn give_written(&mut self) {
        let Some(last) = self.last_written_row() else { return };
        for index in 0..=last {
            self.give(index, Completion::Finished);
        }
    }

    /// Gives all that the screen shows.
    pub fn give_all(&mut self) {
        let last = self.last_written_row().unwrap_or(0).max(self.cursor.row);
        for index in 0..last {
            self.give(index, Completion::Finished);
        }
        self.give(last, Completion::Unfinished);
    }

    /// Gives the lines down to the cursor that have been still for long enough, and tells when the next one will have.
    pub fn give_settled(&mut self, now: Instant) -> Option<Instant> {
        for index in 0..=self.cursor.row {
            let line = &self.lines[index];
            let completion = if index < self.cursor.row { Completion::Finished } else { Completion::Unfinished };
            let may_change = line.is_revisited || self.is_alternate || completion == Completion::Unfinished;
            let due_at = line.changed_at + if may_change { STALLED_AFTER } else { SETTLED_AFTER };
            let is_blank_end = completion == Completion::Unfinished && line.row.text.is_empty();
            if line.has_news() && !is_blank_end && due_at > now {
                return Some(due_at);
            }
            self.give(index, completion);
        }
        None
    }

    fn give(&mut self, index: usize, completion: Completion) {
        let line = &self.lines[index];
        let is_blank_end = completion == Completion::Unfinished && line.row.text.is_empty();
        if is_blank_end || (!line.has_news() && !line.is_open) {
            return;
        }
        self.outbox.add(line, completion);
        for line in &mut self.lines {
            line.is_open = false;
        }
        let line = &mut self.lines[index];
        line.given = Some(line.row.text.clone());
        line.is_open = completion == Completion::Unfinished;
    }
}
