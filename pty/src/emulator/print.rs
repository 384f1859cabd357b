//! Puts one character on the grid: in cells of its own, or in the cell before the cursor.

use alacritty_terminal::index::{Column, Point};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::vte::ansi::Handler;
use unicode_width::UnicodeWidthChar;

use super::grid::Grid;
use crate::screen::cluster::{self, Joining};

/// Writing this makes the room for any wide cell.
const WIDE_BLANK: char = '\u{3000}';

/// Why a row wraps.
#[derive(Clone, Copy, PartialEq)]
enum Wrap {
    RowIsFull,
    /// One cell is left, which stays blank.
    WideCharacter,
}

impl Grid {
    pub fn print(&mut self, character: char) {
        let Some(width) = character.width() else { return };
        self.touch_cursor_row();
        if character.is_ascii() || !self.join_previous_cell(character, width) {
            self.print_apart(character, width);
        }
    }

    fn print_apart(&mut self, character: char, width: usize) {
        let cursor = &self.term.grid().cursor;
        if cursor.input_needs_wrap {
            self.wrap_at_bottom(Wrap::RowIsFull);
        } else if width > 1 && cursor.point.column.0 + 1 == usize::from(self.size.cols) {
            self.wrap_at_bottom(Wrap::WideCharacter);
        }
        self.term.input(character);
        self.touch_cursor_row();
    }

    /// Wraps by hand when that scrolls, so that the row can be kept on its way out.
    fn wrap_at_bottom(&mut self, wrap: Wrap) {
        let at_bottom = self.term.grid().cursor.point.line.0 + 1 == self.region.end;
        if !at_bottom || !self.term.mode().contains(TermMode::LINE_WRAP) {
            return;
        }
        if wrap == Wrap::WideCharacter {
            self.term.input(' ');
            self.term.grid_mut().cursor_cell().flags.insert(Flags::LEADING_WIDE_CHAR_SPACER);
        }
        self.term.grid_mut().cursor_cell().flags.insert(Flags::WRAPLINE);
        // As in tmux, a coloured word that wraps does not colour the rest of the new row.
        let pen = std::mem::take(&mut self.term.grid_mut().cursor.template);
        self.linefeed();
        self.term.grid_mut().cursor.template = pen;
        self.term.carriage_return();
    }

    /// Where the character before the cursor is, if that is in the cursor's row.
    fn previous_cell(&self) -> Option<Point> {
        let grid = self.term.grid();
        let Point { line, column } = grid.cursor.point;
        // At the right margin, the cursor stays on the character that was written last.
        let mut column = if grid.cursor.input_needs_wrap { column.0 } else { column.0.checked_sub(1)? };
        if grid[line][Column(column)].flags.contains(Flags::WIDE_CHAR_SPACER) {
            column = column.checked_sub(1)?;
        }
        Some(Point::new(line, Column(column)))
    }

    /// Tells whether that has dealt with the character.
    fn join_previous_cell(&mut self, character: char, width: usize) -> bool {
        let Some(point) = self.previous_cell() else { return width == 0 };
        let cell = &self.term.grid()[point];
        let marks = cell.zerowidth().unwrap_or_default();
        if width > 0 && !cluster::may_join(*marks.last().unwrap_or(&cell.c), character) {
            return false;
        }
        let text: String = [cell.c].iter().chain(marks).collect();
        match cluster::joining(&text, character) {
            Joining::OwnCell => return false,
            Joining::Dropped => {}
            Joining::Emoji if !cell.flags.contains(Flags::WIDE_CHAR) => self.widen(point, character),
            Joining::Emoji | Joining::Mark => self.term.grid_mut()[point].push_zerowidth(character),
        }
        true
    }

    /// Writes the narrow cell at `point` again as a wide one, which may take it to the next row.
    fn widen(&mut self, point: Point, joined: char) {
        let mode = *self.term.mode();
        if point.column.0 + 1 == usize::from(self.size.cols) && !mode.contains(TermMode::LINE_WRAP) {
            return;
        }
        let grid = self.term.grid_mut();
        let mut cell = grid[point].clone();
        cell.push_zerowidth(joined);
        cell.flags.remove(Flags::WRAPLINE | Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER);
        cell.flags.insert(Flags::WIDE_CHAR);
        grid.cursor.point = point;
        grid.cursor.input_needs_wrap = false;
        if mode.contains(TermMode::INSERT) {
            self.term.delete_chars(1);
        }
        self.print_apart(WIDE_BLANK, 2);
        if let Some(point) = self.previous_cell() {
            self.term.grid_mut()[point] = cell;
        }
    }
}
