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

#[derive(Default)]
pub struct Editor {
    text: String,
    cursor: usize,
    cut: String,
    undo: Vec<(String, usize)>,
    /// As last drawn, for moving up and down.
    width: Cell<usize>,
}

/// The rows near the cursor, ready to draw.
pub struct Window {
    pub rows: Vec<String>,
    /// Row and column.
    pub cursor: (usize, usize),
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
        (self.text, self.cursor) = (text.into(), text.len());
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
        self.undo.push((self.text.clone(), self.cursor));
        while self.undo.len() > MAX_UNDO_STEPS
            || self.undo.iter().map(|(text, _)| text.len()).sum::<usize>() > MAX_UNDO_BYTES
        {
            self.undo.remove(0);
        }
    }

    pub fn undo(&mut self) {
        if let Some(earlier) = self.undo.pop() {
            (self.text, self.cursor) = earlier;
        }
    }

    pub fn word_before_cursor(&self) -> &str {
        self.text[..self.cursor].rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn follows(&self, character: char) -> bool {
        self.text[..self.cursor].ends_with(character)
    }

    fn reach(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        match motion {
            Motion::Left => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => before.trim_end_matches(|it| !is_word(it)).trim_end_matches(is_word).len(),
            Motion::WordRight | Motion::WordEnd => {
                self.text.len() - after.trim_start_matches(|it| !is_word(it)).trim_start_matches(is_word).len()
            }
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
        }
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor = self.reach(motion);
    }

    /// More than a character is kept for `yank`.
    pub fn delete(&mut self, motion: Motion) {
        let other = match (motion, self.reach(motion)) {
            (Motion::LineEnd, end) if end == self.cursor => self.reach(Motion::Right),
            (Motion::LineStart, start) if start == self.cursor => self.reach(Motion::Left),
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

    /// The rows of the lines within `reach` of the cursor's, so that a huge paste costs no more than a small one.
    fn rows(&self, reach: usize) -> (Vec<Range<usize>>, usize) {
        let start = self.text[..self.cursor].rmatch_indices('\n').nth(reach).map_or(0, |(at, _)| at + 1);
        let end =
            self.text[self.cursor..].match_indices('\n').nth(reach).map_or(self.text.len(), |(at, _)| self.cursor + at);
        let (mut rows, mut offset) = (Vec::new(), start);
        for line in self.text[start..end].split('\n') {
            rows.extend(
                text::wrap(line, self.width.get().max(2)).into_iter().map(|row| offset + row.start..offset + row.end),
            );
            offset += line.len() + 1;
        }
        let current = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        (rows, current)
    }

    /// One column for each control character, as the wrapping counted.
    fn shown(&self, range: Range<usize>) -> String {
        text::harmless(&self.text[range].replace('\t', " ")).into()
    }

    pub fn window(&self, width: usize, height: usize) -> Window {
        self.width.set(width);
        let (rows, current) = self.rows(height);
        let top = (current + 1).saturating_sub(height);
        Window {
            rows: rows.iter().skip(top).take(height).map(|row| self.shown(row.clone())).collect(),
            cursor: (current - top, self.shown(rows[current].start..self.cursor).width()),
            is_at_top: rows[top].start == 0,
        }
    }

    /// False when there is no row that way.
    pub fn go_vertically(&mut self, step: isize) -> bool {
        let (rows, current) = self.rows(1);
        let Some(index) = current.checked_add_signed(step).filter(|index| *index < rows.len()) else { return false };
        let (row, column) = (&rows[index], self.text[rows[current].start..self.cursor].width());
        let is_wrapped = rows.get(index + 1).is_some_and(|next| next.start == row.end);
        let stops = self.text[row.clone()]
            .grapheme_indices(true)
            .map(|(at, _)| row.start + at)
            .chain((!is_wrapped).then_some(row.end));
        self.cursor = stops.take_while(|at| self.text[row.start..*at].width() <= column).last().unwrap_or(row.start);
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
            let (mut rng, mut editor) = (fastrand::Rng::with_seed(seed), Editor::default());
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
                assert!(window.cursor.1 <= window.rows[window.cursor.0].width() + 1, "seed {seed}");
            }
        }
    }
}
