//! One row of a [page](super::page): plain text, addressed by column. Unlike a terminal's cells, it keeps its tabs.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

const TAB_WIDTH: usize = 8;

/// The column after `character`, where that stands at `column`.
pub fn column_after(column: usize, character: char) -> usize {
    match character {
        ' '..='~' => column + 1,
        '\t' => (column / TAB_WIDTH + 1) * TAB_WIDTH,
        _ => column + character.width().unwrap_or(0),
    }
}

#[derive(Default)]
pub struct Row {
    pub text: String,
    /// The number of columns that the text takes.
    pub width: usize,
    /// Some of the text has been replaced or erased, so blanks at its end are only padding.
    pub is_overwritten: bool,
}

impl Row {
    pub fn clear(&mut self) {
        self.text.clear();
        self.width = 0;
        self.is_overwritten = false;
    }

    /// `end` is the column after the character.
    pub fn put(&mut self, column: usize, end: usize, character: char) {
        if column == self.width {
            self.text.push(character);
            self.width = end;
        } else {
            self.replace(column..end, character.encode_utf8(&mut [0; 4]), end - column);
        }
    }

    pub fn erase(&mut self, columns: Range<usize>) {
        if columns.start >= self.width {
            return;
        }
        let blanks = if columns.end >= self.width { 0 } else { columns.len() };
        self.replace(columns, &" ".repeat(blanks), blanks);
    }

    /// Puts `text`, which takes `width` columns, in the place of `columns`. What follows moves to fit.
    pub fn replace(&mut self, columns: Range<usize>, text: &str, width: usize) {
        if columns.start >= self.width {
            if !text.is_empty() {
                self.text.extend(std::iter::repeat_n(' ', columns.start - self.width));
                self.text.push_str(text);
                self.width = columns.start + width;
            }
            return;
        }
        self.is_overwritten = true;
        let columns = columns.start..columns.end.min(self.width);
        // A character that is cut through, such as a tab, leaves blanks.
        let mut bytes = self.text.len()..self.text.len();
        let mut covered = self.width..self.width;
        let mut column = 0;
        for (index, character) in self.text.char_indices() {
            let next = column_after(column, character);
            if column <= columns.start && next > columns.start {
                bytes.start = index;
                covered.start = column;
            }
            if column >= columns.end && next > column {
                bytes.end = index;
                covered.end = column;
                break;
            }
            column = next;
        }
        let before = " ".repeat(columns.start - covered.start);
        let after = " ".repeat(covered.end - columns.end);
        self.text.replace_range(bytes, &[before.as_str(), text, &after].concat());
        self.width = self.text.chars().fold(0, column_after);
    }
}
