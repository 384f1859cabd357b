//! Moving copy mode's cursor along lines and by words, as vi does.

use super::Direction::{self, Backward, Forward};
use super::{CopyMode, Point};
use crate::app::editor::Motion;

/// A word is a run of cells of one class.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellClass {
    /// The end of a line is blank too.
    Blank,
    Letter,
    Punctuation,
}

impl CopyMode {
    pub(super) fn class(&self, point: Point) -> CellClass {
        let line = &self.line(point.line).line;
        match line.cells.get(point.cell).and_then(|cell| line.text[cell.bytes.clone()].chars().next()) {
            None | Some(' ') => CellClass::Blank,
            Some(character) if character.is_alphanumeric() || character == '_' => CellClass::Letter,
            Some(_) => CellClass::Punctuation,
        }
    }

    fn cell_count(&self, line: usize) -> usize {
        self.line(line).line.cells.len()
    }

    fn neighbour(&self, Point { line, cell }: Point, direction: Direction) -> Option<Point> {
        match direction {
            Forward if cell < self.cell_count(line) => Some(Point { line, cell: cell + 1 }),
            Forward if line + 1 < self.lines.len() => Some(Point { line: line + 1, cell: 0 }),
            Backward if cell > 0 => Some(Point { line, cell: cell - 1 }),
            Backward if line > 0 => Some(Point { line: line - 1, cell: self.cell_count(line - 1) }),
            Forward | Backward => None,
        }
    }

    /// The furthest point that can be reached from `point` through cells whose class passes the test.
    pub(super) fn skip_while(
        &self,
        mut point: Point,
        direction: Direction,
        passes: impl Fn(CellClass) -> bool,
    ) -> Point {
        while let Some(next) = self.neighbour(point, direction)
            && passes(self.class(next))
        {
            point = next;
        }
        point
    }

    fn word_edge(&self, point: Point, direction: Direction) -> Point {
        let own = self.class(point);
        self.skip_while(point, direction, |class| class == own)
    }

    /// The nearest cell past `point` that is not blank. Where there is none, it is `point` itself.
    fn next_nonblank(&self, point: Point, direction: Direction) -> Point {
        let last_blank = self.skip_while(point, direction, |class| class == CellClass::Blank);
        self.neighbour(last_blank, direction).unwrap_or(point)
    }

    /// Moves by words that only blanks divide, as vi's `B`, `W` and `E` do. Other motions do nothing.
    pub fn go_by_long_words(&mut self, motion: Motion) {
        let edge = |point, direction| match self.class(point) {
            CellClass::Blank => point,
            _ => self.skip_while(point, direction, |class| class != CellClass::Blank),
        };
        self.cursor = match motion {
            Motion::WordLeft => edge(self.next_nonblank(self.cursor, Backward), Backward),
            Motion::WordRight => self.next_nonblank(edge(self.cursor, Forward), Forward),
            Motion::WordEnd => edge(self.next_nonblank(self.cursor, Forward), Forward),
            _ => self.cursor,
        };
        self.reveal_cursor();
    }

    pub fn go(&mut self, motion: Motion) {
        let Point { line, cell } = self.cursor;
        let last = self.cell_count(line).saturating_sub(1);
        self.cursor = match motion {
            Motion::Left => Point { line, cell: cell.saturating_sub(1) },
            Motion::Right => Point { line, cell: (cell + 1).min(last) },
            Motion::LineStart => Point { line, cell: self.lines[line].margin.min(last) },
            Motion::LineEnd => Point { line, cell: last },
            Motion::WordLeft => self.word_edge(self.next_nonblank(self.cursor, Backward), Backward),
            Motion::WordRight => self.next_nonblank(self.word_edge(self.cursor, Forward), Forward),
            Motion::WordEnd => self.word_edge(self.next_nonblank(self.cursor, Forward), Forward),
        };
        self.reveal_cursor();
    }
}
