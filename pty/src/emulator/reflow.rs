//! Wraps the main screen's lines at another size. No text changes and none is lost: what does not fit goes to
//! history, and a larger screen takes lines back from there.

use std::ops::Range;

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{self, Column, Point};

use super::grid::Cells;
use crate::packed::{self, Line, pack_row, unpack_row};
use crate::screen::history::History;
use crate::screen::{Row, Size};

/// A line of text, however many rows it takes.
struct WholeLine {
    line: Line,
    is_prompt: bool,
}

/// One of the rows that a line is wrapped into.
struct Piece<'a> {
    whole: &'a WholeLine,
    cells: Range<usize>,
}

impl Piece<'_> {
    fn is_prompt(&self) -> bool {
        self.whole.is_prompt && self.cells.start == 0
    }

    fn is_wrapped(&self) -> bool {
        self.cells.end < self.whole.line.cells.len()
    }

    fn width(&self) -> usize {
        packed::width(&self.whole.line.cells[self.cells.clone()])
    }
}

/// The screen's lines, after those that were taken back from history.
struct Text {
    lines: Vec<WholeLine>,
    /// The index of the line that the screen began with, or in.
    first_shown: usize,
    /// How many rows at the bottom were empty and below the cursor.
    spare_rows: usize,
    cursor_line: usize,
    /// How many columns of its line come before the cursor.
    cursor_offset: usize,
}

impl Text {
    fn read(cells: &Cells, mut packed: Vec<u8>) -> Self {
        let count_lines = |packed: &[u8]| memchr::memchr_iter(b'\n', packed).count();
        let first_shown = count_lines(&packed);
        let cursor = cells.cursor.point;
        let mut rows = vec![Row::default(); cells.screen_lines()];
        for (index, row) in (0..).zip(&mut rows) {
            pack_row(&cells[index::Line(index)][..], row);
        }
        let cursor_row = cursor.line.0 as usize;
        let used_rows = rows.iter().rposition(|row| !row.text.is_empty()).unwrap_or(0).max(cursor_row) + 1;
        let append =
            |rows: &[Row], packed: &mut Vec<u8>| packed.extend(rows.iter().flat_map(Row::packed).flat_map(str::bytes));
        append(&rows[..cursor_row], &mut packed);
        let cursor_line = count_lines(&packed);
        let line_start = memchr::memrchr(b'\n', &packed).map_or(0, |newline| newline + 1);
        let cursor_offset = packed::width(&Line::unpack(&packed[line_start..]).cells) + cursor.column.0;
        append(&rows[cursor_row..used_rows], &mut packed);

        let unpack = |line| WholeLine { line: Line::unpack(line).trimmed(), is_prompt: packed::is_prompt(line) };
        let mut lines: Vec<WholeLine> = packed.split_inclusive(|byte| *byte == b'\n').map(unpack).collect();
        lines[cursor_line].line.pad(cursor_offset + 1);
        Self { lines, first_shown, spare_rows: rows.len() - used_rows, cursor_line, cursor_offset }
    }
}

pub fn reflow(old: &Cells, size: Size, history: &mut History) -> Cells {
    let height = usize::from(size.rows);
    let width = usize::from(size.cols);
    let grows = height > old.screen_lines() || width > old.columns();
    let text = Text::read(old, if grows { history.take_last_lines(height) } else { Vec::new() });

    let mut pieces = Vec::new();
    let mut first_shown = 0;
    let mut cursor_row = 0;
    for (index, whole) in text.lines.iter().enumerate() {
        if index == text.first_shown {
            first_shown = pieces.len();
        }
        if index == text.cursor_line {
            cursor_row = pieces.len();
        }
        pieces.extend(whole.line.wrap(width).into_iter().map(|cells| Piece { whole, cells }));
    }
    let mut cursor_column = text.cursor_offset;
    while cursor_column >= pieces[cursor_row].width() {
        cursor_column -= pieces[cursor_row].width();
        cursor_row += 1;
    }

    // New room goes to history, and spare rows are used up before any line leaves.
    let top = (pieces.len() + text.spare_rows).saturating_sub(height).min(first_shown);
    let top = top.max(pieces.len().saturating_sub(height));
    for piece in &pieces[..top] {
        let text = piece.whole.line.pack(piece.cells.clone());
        history.push_row(&Row { text, wrapped: piece.is_wrapped(), is_prompt: piece.is_prompt() });
    }
    let mut new = Cells::new(height, width, 0);
    for (index, piece) in (0..).zip(&pieces[top..]) {
        let row = &mut new[index::Line(index)][..];
        unpack_row(&piece.whole.line, piece.cells.clone(), row);
        if piece.is_wrapped() {
            packed::mark_wrapped(row, piece.width());
        }
        row[0].flags.set(packed::PROMPT_FLAG, piece.is_prompt());
    }
    // With more than a screenful below it, the cursor's own row has gone to history.
    let point = match cursor_row.checked_sub(top) {
        Some(row) => Point::new(index::Line(row as i32), Column(cursor_column)),
        None => Point::default(),
    };
    carry_cursors(old, &mut new, point);
    new
}

/// `point` is where the cell under the cursor has gone.
fn carry_cursors(old: &Cells, new: &mut Cells, point: Point) {
    new.cursor = old.cursor.clone();
    new.cursor.point = point;
    if old.cursor.input_needs_wrap && point.column < new.last_column() {
        new.cursor.point.column += 1;
        new.cursor.input_needs_wrap = false;
    }
    let saved = old.saved_cursor.point;
    let line = (saved.line + (point.line - old.cursor.point.line)).clamp(index::Line(0), new.bottommost_line());
    new.saved_cursor = old.saved_cursor.clone();
    new.saved_cursor.point = Point::new(line, saved.column.min(new.last_column()));
    new.saved_cursor.input_needs_wrap &= new.columns() == old.columns();
}
