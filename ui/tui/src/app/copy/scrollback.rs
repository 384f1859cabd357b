//! Lines of packed text with a view and a cursor on them. Lines are unpacked and wrapped only when they are reached.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use ratatui::layout::Size;
use ws_pty::packed::Line;
use ws_pty::screen::Screen;

use super::jumps::Motions;
use super::search::Search;
use super::selection::Selection;
use crate::outer::to_packed;
use crate::transcript::Row;

/// A longer line is taken in pieces, so that showing part of it stays quick.
const MAX_PIECE_BYTES: usize = 32 << 10;
/// A piece grows by up to this much, to end where a style starts.
const MAX_PIECE_OVERRUN: usize = 4096;
const MAX_CACHED_LINES: usize = 500;

/// A cell of the text. It stays the same however the lines are wrapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub line: usize,
    pub cell: usize,
}

/// One of the rows that a line is wrapped into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct RowPosition {
    line: usize,
    row: usize,
}

/// Where a line is in the packed text.
#[derive(Default)]
pub(super) struct PackedLine {
    pub bytes: Range<usize>,
    /// Cells of decoration, which copying leaves out.
    pub margin: usize,
    /// It goes on from the line before, with no line break in the source text.
    pub is_continuation: bool,
}

pub struct WrappedLine {
    pub line: Line,
    /// The cells of each row.
    rows: Vec<Range<usize>>,
}

pub struct VisibleRow {
    pub line_index: usize,
    pub wrapped: Rc<WrappedLine>,
    /// Those of the line's cells that are in this row.
    pub cells: Range<usize>,
}

/// Whether lines are wrapped to the width of the view.
#[derive(PartialEq)]
enum Wrapping {
    ToWidth,
    AlreadyDone,
}

pub struct CopyMode {
    pub(super) packed: Vec<u8>,
    /// There is always at least one.
    pub(super) lines: Vec<PackedLine>,
    wrapping: Wrapping,
    cache: RefCell<HashMap<usize, Rc<WrappedLine>>>,
    size: Size,
    top: RowPosition,
    /// How many rows the view holds when it shows what the pane does.
    last_page_rows: usize,
    pub cursor: Point,
    pub selection: Option<Selection>,
    pub(super) search: Option<Search>,
    pub motions: Motions,
    /// Scrolling back to the end leaves copy mode.
    pub leaves_at_end: bool,
}

/// The length of the next piece of a line. It ends where a style starts if one is near, and never inside a character.
fn piece_length(line: &[u8]) -> usize {
    let Some(rest) = line.get(MAX_PIECE_BYTES..) else { return line.len() };
    let style_start = rest.iter().take(MAX_PIECE_OVERRUN).position(|byte| *byte == 0x1b);
    let character_start = || rest.iter().position(|byte| !matches!(byte, 0x80..0xc0));
    MAX_PIECE_BYTES + style_start.or_else(character_start).unwrap_or(rest.len())
}

fn split_lines(packed: &[u8]) -> Vec<PackedLine> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in packed.split_inclusive(|byte| *byte == b'\n') {
        let line_start = start;
        let line_end = start + line.len();
        while start < line_end {
            let end = start + piece_length(&packed[start..line_end]);
            lines.push(PackedLine { bytes: start..end, margin: 0, is_continuation: start > line_start });
            start = end;
        }
    }
    lines
}

impl CopyMode {
    fn new(packed: Vec<u8>, mut lines: Vec<PackedLine>, wrapping: Wrapping, size: Size) -> Self {
        if lines.is_empty() {
            lines.push(PackedLine::default());
        }
        Self {
            packed,
            lines,
            wrapping,
            cache: RefCell::default(),
            size,
            top: RowPosition::default(),
            last_page_rows: size.height.into(),
            cursor: Point::default(),
            selection: None,
            search: None,
            motions: Motions::default(),
            leaves_at_end: false,
        }
    }

    /// `packed` is what has scrolled off the screen.
    pub fn of_terminal(mut packed: Vec<u8>, screen: &Screen, size: Size) -> Self {
        let visible = screen.packed(screen.used_rows());
        if screen.header.alternate && packed.last().is_some_and(|byte| *byte != b'\n') {
            packed.push(b'\n');
        }
        packed.extend(visible.bytes());
        let lines = split_lines(&packed);
        let mut copy = Self::new(packed, lines, Wrapping::ToWidth, size);
        let rows_of = |line: &str| Line::unpack(line.as_bytes()).trimmed().wrap(size.width.into()).len();
        copy.last_page_rows = visible.lines().map(rows_of).sum::<usize>().clamp(1, copy.height());
        copy.top = copy.last_page();
        let cursor = screen.header.cursor;
        let below_cursor = screen.used_rows().saturating_sub(usize::from(cursor.row) + 1);
        copy.point_at(copy.last_page_rows.saturating_sub(below_cursor + 1), cursor.col.into());
        copy
    }

    /// `top` is the index of the row at the top of the view.
    pub fn of_rows(rows: &[Row], top: usize, size: Size) -> Self {
        let mut packed = Vec::new();
        let mut lines = Vec::new();
        for row in rows {
            let start = packed.len();
            packed.extend(to_packed(&row.line).bytes());
            lines.push(PackedLine {
                bytes: start..packed.len(),
                margin: row.margin,
                is_continuation: row.is_continuation,
            });
        }
        let mut copy = Self::new(packed, lines, Wrapping::AlreadyDone, size);
        copy.top = RowPosition { line: top.min(copy.lines.len() - 1), row: 0 };
        copy.point_at(usize::MAX, 0);
        copy
    }

    pub(super) fn height(&self) -> usize {
        usize::from(self.size.height).max(1)
    }

    pub fn resize(&mut self, size: Size) {
        if self.size == size {
            return;
        }
        let first_in_view = Point { line: self.top.line, cell: self.line(self.top.line).rows[self.top.row].start };
        self.size = size;
        self.cache.get_mut().clear();
        self.last_page_rows = self.height();
        self.top = self.row_of(first_in_view).min(self.last_page());
    }

    pub(super) fn is_continued(&self, index: usize) -> bool {
        self.lines.get(index + 1).is_some_and(|next| next.is_continuation)
    }

    pub(super) fn line(&self, index: usize) -> Rc<WrappedLine> {
        let mut cache = self.cache.borrow_mut();
        if cache.len() > MAX_CACHED_LINES {
            cache.clear();
        }
        let unpack = || {
            let line = Line::unpack(&self.packed[self.lines[index].bytes.clone()]);
            let line = if self.is_continued(index) { line } else { line.trimmed() };
            let width = if self.wrapping == Wrapping::ToWidth { self.size.width.into() } else { usize::MAX };
            Rc::new(WrappedLine { rows: line.wrap(width), line })
        };
        cache.entry(index).or_insert_with(unpack).clone()
    }

    fn row_count(&self, line: usize) -> usize {
        self.line(line).rows.len()
    }

    fn row_of(&self, Point { line, cell }: Point) -> RowPosition {
        RowPosition { line, row: self.line(line).rows.iter().rposition(|row| row.start <= cell).unwrap_or(0) }
    }

    fn last_row(&self) -> RowPosition {
        self.row_of(Point { line: self.lines.len() - 1, cell: usize::MAX })
    }

    fn last_page(&self) -> RowPosition {
        self.step(self.last_row(), 1 - self.last_page_rows as isize)
    }

    fn bottom(&self) -> RowPosition {
        self.step(self.top, self.height() as isize - 1)
    }

    /// The row that is `rows` below `from`, or above it for a negative number. It stops at the ends.
    fn step(&self, from: RowPosition, rows: isize) -> RowPosition {
        let mut line = from.line;
        let mut row = match rows {
            isize::MIN => return RowPosition::default(),
            isize::MAX => return self.last_row(),
            _ => from.row as isize + rows,
        };
        while row < 0 && line > 0 {
            line -= 1;
            row += self.row_count(line) as isize;
        }
        while row >= self.row_count(line) as isize && line + 1 < self.lines.len() {
            row -= self.row_count(line) as isize;
            line += 1;
        }
        RowPosition { line, row: (row.max(0) as usize).min(self.row_count(line) - 1) }
    }

    pub fn visible(&self) -> Vec<VisibleRow> {
        let rows_of = |line_index: usize| {
            let wrapped = self.line(line_index);
            wrapped.rows.clone().into_iter().map(move |cells| VisibleRow {
                line_index,
                wrapped: wrapped.clone(),
                cells,
            })
        };
        (self.top.line..self.lines.len()).flat_map(rows_of).skip(self.top.row).take(self.height()).collect()
    }

    pub fn is_at_end(&self) -> bool {
        self.top >= self.last_page()
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    fn cursor_column(&self) -> usize {
        let wrapped = self.line(self.cursor.line);
        let row_start = wrapped.rows[self.row_of(self.cursor).row].start;
        wrapped.line.cells.iter().take(self.cursor.cell).skip(row_start).map(|cell| usize::from(cell.width)).sum()
    }

    /// Puts the cursor on the cell that covers the column, or on the row's last.
    fn put_cursor(&mut self, position: RowPosition, column: usize) {
        let wrapped = self.line(position.line);
        let cells = wrapped.rows[position.row].clone();
        let mut used = 0;
        let covers_column = |cell: &usize| {
            used += usize::from(wrapped.line.cells[*cell].width);
            used > column
        };
        let cell = cells.clone().find(covers_column).unwrap_or(cells.end.saturating_sub(1));
        self.cursor = Point { line: position.line, cell };
    }

    /// Puts the cursor on a row and column of the view.
    pub fn point_at(&mut self, row: usize, column: usize) {
        self.put_cursor(self.step(self.top, row.min(self.height() - 1) as isize), column);
    }

    /// Moves the view, and the cursor only as far as needed to stay in it.
    pub fn scroll(&mut self, rows: isize) {
        self.top = self.step(self.top, rows).min(self.last_page());
        let row = self.row_of(self.cursor);
        let in_view = row.clamp(self.top, self.bottom());
        if in_view != row {
            self.put_cursor(in_view, self.cursor_column());
        }
    }

    /// More than one row moves the view along with the cursor.
    pub fn go_vertically(&mut self, rows: isize) {
        let column = if matches!(rows, isize::MIN | isize::MAX) { 0 } else { self.cursor_column() };
        self.put_cursor(self.step(self.row_of(self.cursor), rows), column);
        if rows.unsigned_abs() > 1 {
            self.top = self.step(self.top, rows).min(self.last_page());
        }
        self.reveal_cursor();
    }

    /// Scrolls just far enough for the cursor to be in view.
    pub(super) fn reveal_cursor(&mut self) {
        let is_below = self.row_of(self.cursor) > self.top;
        self.reveal_cursor_at(if is_below { self.height() - 1 } else { 0 });
    }

    /// If the cursor is out of view, this brings it in at that row of the view.
    pub(super) fn reveal_cursor_at(&mut self, view_row: usize) {
        let row = self.row_of(self.cursor);
        if row < self.top || row > self.bottom() {
            self.scroll_cursor_to(view_row);
        }
    }

    /// Scrolls until the cursor is at that row of the view, or the text ends.
    pub(super) fn scroll_cursor_to(&mut self, view_row: usize) {
        self.top = self.step(self.row_of(self.cursor), -(view_row as isize)).min(self.last_page());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::copy::search::{Syntax, pattern};
    use crate::app::copy::{Direction, SelectionUnit};
    use crate::app::editor::Motion;

    fn over(text: &str, width: u16) -> CopyMode {
        CopyMode::of_terminal(text.into(), &Screen::default(), Size::new(width, 4))
    }

    #[test]
    fn a_selection_is_the_source_text_at_any_width() {
        let source = format!("first 漢字 line\n\n{}\nlast", "long ".repeat(10_000).trim_end());
        for width in [1, 2, 7, 80] {
            let mut copy = over(&source, width);
            copy.go_vertically(isize::MIN);
            copy.toggle_selection(SelectionUnit::Lines);
            copy.go_vertically(isize::MAX);
            assert!(copy.selected_text() == source, "width {width}");
        }
    }

    #[test]
    fn search_sees_through_styles_and_wraps_around() {
        let mut copy = over("a ne\x1b[31medle\x1b[0m\nnone\nNeedle b\n", 5);
        copy.set_search(pattern("needle", Syntax::PlainText).unwrap(), Direction::Backward);
        for expected in [Point { line: 2, cell: 0 }, Point { line: 0, cell: 2 }, Point { line: 2, cell: 0 }] {
            assert!(copy.find(Direction::Forward));
            assert_eq!(copy.cursor, expected);
        }
    }

    #[test]
    fn the_cursor_stays_in_view() {
        use Motion::*;
        let units = [SelectionUnit::Words, SelectionUnit::Block, SelectionUnit::Characters];
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..rng.usize(..60)).map(|_| ["word ", "\n", "漢", "--", "\x1b[1m"][rng.usize(..5)]).collect();
            let mut copy = over(&text, rng.u16(..12));
            for _ in 0..50 {
                match rng.u8(..4) {
                    0 => copy.go([Left, Right, WordLeft, WordRight, WordEnd, LineStart, LineEnd][rng.usize(..7)]),
                    1 => copy.go_vertically(rng.isize(-6..6)),
                    2 => copy.resize(Size::new(rng.u16(..12), rng.u16(..6))),
                    _ => copy.toggle_selection(units[rng.usize(..3)]),
                }
                copy.scroll(rng.isize(-3..3));
                assert!(copy.visible().iter().any(|row| row.line_index == copy.cursor.line), "seed {seed}");
                assert!(!copy.selected_text().contains('\x1b'));
            }
        }
    }
}
