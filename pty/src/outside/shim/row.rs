//! One row of a [page](super::page): plain text, addressed by column. Unlike a terminal's cells, it keeps its tabs.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use crate::screen::cluster::{self, Joining};

const TAB_WIDTH: usize = 8;
/// A character that would join a cell is dropped once its row is this long.
const MAX_ROW_BYTES: usize = 16 << 10;

/// The column after `character`, where that starts a cell at `column`.
pub fn column_after(column: usize, character: char) -> usize {
    match character {
        ' '..='~' => column + 1,
        '\t' => (column / TAB_WIDTH + 1) * TAB_WIDTH,
        _ => column + character.width().unwrap_or(0),
    }
}

/// A tab, or the characters that the emulator would put in one cell.
#[derive(Clone, Default)]
struct Cell {
    bytes: Range<usize>,
    columns: Range<usize>,
}

impl Cell {
    /// This cell of `text` with `next` added, or `None` if `next` starts a cell of its own.
    fn joined(&self, text: &str, next: char) -> Option<Self> {
        if next.is_ascii() {
            return None;
        }
        let end = match cluster::joining(&text[self.bytes.clone()], next) {
            Joining::OwnCell => return None,
            Joining::Mark | Joining::Dropped => self.columns.end,
            Joining::Emoji => self.columns.end.max(self.columns.start + 2),
        };
        Some(Self { bytes: self.bytes.start..self.bytes.end + next.len_utf8(), columns: self.columns.start..end })
    }

    /// The cell that `next` starts after this one.
    fn followed_by(&self, next: char) -> Self {
        let column = self.columns.end;
        Self { bytes: self.bytes.end..self.bytes.end + next.len_utf8(), columns: column..column_after(column, next) }
    }
}

fn cells(text: &str) -> impl Iterator<Item = Cell> {
    let mut characters = text.chars().peekable();
    let mut cell = Cell::default();
    std::iter::from_fn(move || {
        cell = cell.followed_by(characters.next()?);
        while let Some(joined) = characters.peek().and_then(|next| cell.joined(text, *next)) {
            cell = joined;
            characters.next();
        }
        Some(cell.clone())
    })
}

#[derive(Default)]
pub struct Row {
    pub text: String,
    /// It is kept so that adding to the row's end never has to read the row.
    last_cell: Cell,
    /// Some of the text has been replaced or erased, so blanks at its end are only padding.
    pub is_overwritten: bool,
}

impl Row {
    /// The number of columns that the text takes.
    pub fn width(&self) -> usize {
        self.last_cell.columns.end
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.last_cell = Cell::default();
        self.is_overwritten = false;
    }

    /// Gives `character` a cell of its own at `column`.
    pub fn put(&mut self, column: usize, character: char) {
        if column == self.width() {
            self.text.push(character);
            self.last_cell = self.last_cell.followed_by(character);
        } else {
            self.replace(column..column_after(column, character), character.encode_utf8(&mut [0; 4]));
        }
    }

    /// Adds `character` to the cell that ends at `column`, if it belongs there, and gives the column after that cell.
    pub fn join(&mut self, column: usize, character: char) -> Option<usize> {
        let is_at_end = column == self.width();
        let cell = if is_at_end {
            self.last_cell.clone()
        } else {
            cells(&self.text).find(|cell| cell.columns.end == column)?
        };
        let joined = cell.joined(&self.text, character)?;
        if self.text.len() >= MAX_ROW_BYTES {
            return Some(column);
        }
        let end = joined.columns.end;
        if is_at_end {
            self.text.push(character);
            self.last_cell = joined;
        } else {
            let text = format!("{}{character}", &self.text[cell.bytes]);
            self.replace(joined.columns, &text);
        }
        Some(end)
    }

    pub fn erase(&mut self, columns: Range<usize>) {
        if columns.start >= self.width() {
            return;
        }
        let blanks = if columns.end >= self.width() { 0 } else { columns.len() };
        self.replace(columns, &" ".repeat(blanks));
    }

    /// Puts `text` in the place of `columns`. What follows moves to fit.
    pub fn replace(&mut self, columns: Range<usize>, text: &str) {
        let width = self.width();
        if columns.start < width {
            self.overwrite(columns.start..columns.end.min(width), text);
        } else if !text.is_empty() {
            self.text.extend(std::iter::repeat_n(' ', columns.start - width));
            self.text.push_str(text);
        }
        self.last_cell = cells(&self.text).last().unwrap_or_default();
    }

    /// A cell that is cut through, such as a tab, leaves blanks.
    fn overwrite(&mut self, columns: Range<usize>, text: &str) {
        self.is_overwritten = true;
        let mut bytes = self.text.len()..self.text.len();
        let mut covered = self.width()..self.width();
        for cell in cells(&self.text) {
            if cell.columns.contains(&columns.start) {
                bytes.start = cell.bytes.start;
                covered.start = cell.columns.start;
            }
            if cell.columns.start >= columns.end && !cell.columns.is_empty() {
                bytes.end = cell.bytes.start;
                covered.end = cell.columns.start;
                break;
            }
        }
        let before = " ".repeat(columns.start - covered.start);
        let after = " ".repeat(covered.end - columns.end);
        self.text.replace_range(bytes, &[before.as_str(), text, &after].concat());
    }
}
