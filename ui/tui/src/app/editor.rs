//! A text with a cursor, edited by grapheme as readline does.

use std::cell::Cell;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text;

const MAX_UNDO_STEPS: usize = 100;
const MAX_UNDO_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    WordEnd,
    LineStart,
    LineEnd,
}

/// A state to undo to.
struct Snapshot {
    text: String,
    cursor: usize,
}

#[derive(Default)]
pub struct Editor {
    text: String,
    /// A byte offset into the text.
    cursor: usize,
    /// What was last cut, for `yank`.
    cut: String,
    undo: Vec<Snapshot>,
    /// The width that it was last drawn at, for moving up and down.
    width: Cell<usize>,
}

/// The rows near the cursor, ready to draw.
pub struct Window {
    pub rows: Vec<String>,
    pub cursor_row: usize,
    pub cursor_column: usize,
    pub is_at_top: bool,
}

impl Editor {
    pub fn with(text: &str) -> Self {
        Self { text: text.into(), cursor: text.len(), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn insert(&mut self, text: &str) {
        // A word typed letter by letter is undone as one.
        if text.chars().nth(1).is_some() || text.starts_with(char::is_whitespace) || self.text.is_empty() {
            self.remember();
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.text.insert_str(self.cursor, &text);
        self.cursor += text.len();
    }

    pub fn set(&mut self, text: &str) {
        self.remember();
        self.text = text.into();
        self.cursor = text.len();
    }

    pub fn clear(&mut self) {
        self.set("");
    }

    pub fn take(&mut self) -> String {
        self.remember();
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    /// Gives back a text that could not be sent, ahead of whatever was typed since.
    pub fn restore(&mut self, text: &str) {
        self.set(&if self.text.is_empty() { text.into() } else { format!("{text}\n{}", self.text) });
    }

    fn remember(&mut self) {
        self.undo.push(Snapshot { text: self.text.clone(), cursor: self.cursor });
        while self.undo.len() > MAX_UNDO_STEPS
            || self.undo.iter().map(|snapshot| snapshot.text.len()).sum::<usize>() > MAX_UNDO_BYTES
        {
            self.undo.remove(0);
        }
    }

    pub fn undo(&mut self) {
        if let Some(earlier) = self.undo.pop() {
            self.text = earlier.text;
            self.cursor = earlier.cursor;
        }
    }

    pub fn word_before_cursor(&self) -> &str {
        self.text[..self.cursor].rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn follows(&self, character: char) -> bool {
        self.text[..self.cursor].ends_with(character)
    }

    fn destination(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let is_gap = |character: char| !is_word(character);
        match motion {
            Motion::Left => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => before.trim_end_matches(is_gap).trim_end_matches(is_word).len(),
            Motion::WordRight | Motion::WordEnd => {
                self.text.len() - after.trim_start_matches(is_gap).trim_start_matches(is_word).len()
            }
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
        }
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor = self.destination(motion);
    }

    /// What it deletes is kept for `yank`, unless that is a single character.
    pub fn delete(&mut self, motion: Motion) {
        let other = match (motion, self.destination(motion)) {
            (Motion::LineEnd, end) if end == self.cursor => self.destination(Motion::Right),
            (Motion::LineStart, start) if start == self.cursor => self.destination(Motion::Left),
            (_, other) => other,
        };
        let range = self.cursor.min(other)..self.cursor.max(other);
        if !matches!(motion, Motion::Left | Motion::Right) {
            self.remember();
            self.cut = self.text[range.clone()].into();
        }
        self.cursor = range.start;
        self.text.drain(range);
    }

    pub fn yank(&mut self) {
        self.insert(&self.cut.clone());
    }

    /// Wraps only the lines within `distance` of the cursor's, so that a huge paste costs no more than a small one.
    fn rows_near_cursor(&self, distance: usize) -> Vec<Range<usize>> {
        let (before, after) = self.text.split_at(self.cursor);
        let start = before.rmatch_indices('\n').nth(distance).map_or(0, |(at, _)| at + 1);
        let end = self.cursor + after.match_indices('\n').nth(distance).map_or(after.len(), |(at, _)| at);
        let mut rows = Vec::new();
        let mut line_start = start;
        for line in self.text[start..end].split('\n') {
            for row in text::wrap(line, self.width.get().max(2)) {
                rows.push(line_start + row.start..line_start + row.end);
            }
            line_start += line.len() + 1;
        }
        rows
    }

    fn cursor_row(&self, rows: &[Range<usize>]) -> usize {
        rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0)
    }

    /// Each control character gets one column, as the wrapping counted.
    fn shown(&self, range: Range<usize>) -> String {
        text::harmless(&self.text[range].replace('\t', " ")).into()
    }

    pub fn window(&self, width: usize, height: usize) -> Window {
        self.width.set(width);
        let rows = self.rows_near_cursor(height);
        let current = self.cursor_row(&rows);
        let top = (current + 1).saturating_sub(height);
        Window {
            rows: rows.iter().skip(top).take(height).map(|row| self.shown(row.clone())).collect(),
            cursor_row: current - top,
            cursor_column: self.shown(rows[current].start..self.cursor).width(),
            is_at_top: rows[top].start == 0,
        }
    }

    /// Gives false when there is no row that way.
    pub fn go_vertically(&mut self, step: isize) -> bool {
        let rows = self.rows_near_cursor(1);
        let current = self.cursor_row(&rows);
        let Some(index) = current.checked_add_signed(step).filter(|index| *index < rows.len()) else { return false };
        let row = &rows[index];
        let column = self.text[rows[current].start..self.cursor].width();
        let mut stops: Vec<_> = self.text[row.clone()].grapheme_indices(true).map(|(at, _)| row.start + at).collect();
        // The end of a wrapped row is the start of the next.
        if rows.get(index + 1).is_none_or(|next| next.start != row.end) {
            stops.push(row.end);
        }
        self.cursor = stops.into_iter().rfind(|at| self.text[row.start..*at].width() <= column).unwrap_or(row.start);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backspace_takes_a_whole_grapheme() {
        let mut editor = Editor::with("a👩‍👩‍👧e\u{301}");
        editor.delete(Motion::Left);
        editor.delete(Motion::Left);
        assert_eq!(editor.text(), "a");
    }

    #[test]
    fn cut_words_can_be_yanked_and_undone() {
        let mut editor = Editor::with("one two");
        editor.delete(Motion::WordLeft);
        editor.go(Motion::LineStart);
        editor.yank();
        assert_eq!(editor.text(), "twoone ");
        editor.undo();
        editor.undo();
        assert_eq!(editor.text(), "one two");
    }

    #[test]
    fn the_cursor_is_always_in_its_window() {
        use Motion::*;
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut editor = Editor::default();
            for _ in 0..100 {
                let motion = [Left, Right, WordLeft, WordRight, LineStart, LineEnd][rng.usize(..6)];
                match rng.u8(..8) {
                    0 => editor.go(motion),
                    1 => editor.delete(motion),
                    2 => _ = editor.go_vertically(if rng.bool() { 1 } else { -1 }),
                    3 => editor.undo(),
                    _ => editor.insert(["word ", "\r\n", "漢字", "\u{301}", "🇳🇴", "\t\x1b"][rng.usize(..6)]),
                }
                let window = editor.window(rng.usize(..20), rng.usize(1..5));
                assert!(window.cursor_column <= window.rows[window.cursor_row].width() + 1, "seed {seed}");
            }
        }
    }
}
