//! Packed text: UTF-8 with SGR and OSC 8 sequences inline, each line starting in the default style.
//!
//! Rows on the wire and history on disk share this form. Unpacking keeps text, styles and links and drops
//! everything else, so nothing a program writes can reach a person's terminal as an escape sequence.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use alacritty_terminal::term::cell::{Cell as GridCell, Flags};
use alacritty_terminal::vte::ansi::{Attr, Handler, Hyperlink, Processor};
use unicode_width::UnicodeWidthChar;

use super::Screen;
use super::style::Style;

/// A cell keeps this many combining marks.
pub(crate) const MAX_MARKS: usize = 12;

/// One character with its combining marks, one or two columns wide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub bytes: Range<usize>,
    pub width: u8,
    pub style: Style,
    pub link: Option<Rc<str>>,
}

/// An unpacked row or line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub text: String,
    pub cells: Vec<Cell>,
}

impl Line {
    pub fn unpack(packed: &[u8]) -> Self {
        let mut unpacker = Unpacker::default();
        parse(packed, &mut unpacker);
        unpacker.line
    }

    /// Drops the blanks at the end that look like empty screen.
    pub fn trimmed(mut self) -> Self {
        while let Some(last) = self.cells.last()
            && &self.text[last.bytes.clone()] == " "
            && last.style == Style::default()
        {
            self.text.truncate(last.bytes.start);
            self.cells.pop();
        }
        self
    }

    /// The cells of each row when wrapped at `columns`. An empty line has one empty row.
    pub fn wrap(&self, columns: usize) -> Vec<Range<usize>> {
        let mut rows = Vec::new();
        let mut start = 0;
        let mut used = 0;
        for (index, cell) in self.cells.iter().enumerate() {
            if used + usize::from(cell.width) > columns && index > start {
                rows.push(start..index);
                start = index;
                used = 0;
            }
            used += usize::from(cell.width);
        }
        rows.push(start..self.cells.len());
        rows
    }
}

/// The text alone, with no blanks at the ends of lines.
pub fn plain(packed: &[u8]) -> String {
    struct Plain(String);
    impl Handler for Plain {
        fn input(&mut self, character: char) {
            if !character.is_control() {
                self.0.push(character);
            }
        }
        fn linefeed(&mut self) {
            self.0.truncate(self.0.trim_end_matches(' ').len());
            self.0.push('\n');
        }
    }
    let mut text = Plain(String::with_capacity(packed.len()));
    parse(packed, &mut text);
    text.0
}

/// A screen as plain text, a line a row.
pub fn screen_text(screen: &Screen) -> String {
    screen.rows.iter().map(|row| format!("{}\n", plain(row.text.as_bytes()).trim_end_matches(' '))).collect()
}

/// Whether `byte` is one of those after the first in a character of UTF-8.
pub(crate) fn continues_character(byte: u8) -> bool {
    matches!(byte, 0x80..0xc0)
}

fn parse(packed: &[u8], handler: &mut impl Handler) {
    // A parser reserves 2 MiB, too much to repeat for every row.
    thread_local!(static PARSER: RefCell<Processor> = RefCell::default());
    const CANCEL: &[u8] = b"\x18";
    PARSER.with_borrow_mut(|parser| {
        parser.advance(handler, packed);
        // In a damaged file, the start of a synchronised update would hold back every later row.
        if parser.sync_timeout().sync_timeout().is_some() {
            parser.stop_sync(handler);
        }
        parser.advance(handler, CANCEL);
    });
}

#[derive(Default)]
struct Unpacker {
    line: Line,
    style: Style,
    link: Option<Rc<str>>,
}

impl Handler for Unpacker {
    fn input(&mut self, character: char) {
        let Line { text, cells } = &mut self.line;
        match (character.width(), cells.last_mut()) {
            (Some(0), Some(last)) if text[last.bytes.clone()].chars().count() <= MAX_MARKS => {
                text.push(character);
                last.bytes.end = text.len();
            }
            (Some(0) | None, _) => {}
            (Some(width), _) => {
                let start = text.len();
                text.push(character);
                cells.push(Cell {
                    bytes: start..text.len(),
                    width: width.min(2) as u8,
                    style: self.style,
                    link: self.link.clone(),
                });
            }
        }
    }

    fn terminal_attribute(&mut self, attribute: Attr) {
        self.style.apply(attribute);
    }

    fn set_hyperlink(&mut self, link: Option<Hyperlink>) {
        self.link = link.filter(|link| !link.uri.contains(char::is_control)).map(|link| link.uri.into());
    }
}

/// Appends a row of the emulator's grid, and tells whether its line goes on in the next row.
pub(crate) fn pack_row(row: &[GridCell], out: &mut String) -> bool {
    let blank = GridCell::default();
    let wrapped = row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
    let length = if wrapped { row.len() } else { row.iter().rposition(|cell| *cell != blank).map_or(0, |at| at + 1) };
    let mut previous = &blank;
    let mut style = Style::default();
    let mut link = None;
    let mut column = 0;
    while column < length {
        let cell = &row[column];
        // Most cells are a letter that looks like the one before it.
        if matches!(cell.c, '!'..='~') && cell.extra.is_none() && previous.extra.is_none() && look_alike(cell, previous)
        {
            out.push(cell.c);
            column += 1;
            continue;
        }
        let is_last = column + 1 == row.len();
        if is_last && wrapped && cell.flags.contains(Flags::LEADING_WIDE_CHAR_SPACER) {
            break;
        }
        if !look_alike(cell, previous) || cell.extra != previous.extra {
            let next_style = Style::of(cell);
            let next_link = cell.hyperlink();
            if next_style != style {
                next_style.write_sgr(out);
            }
            if next_link != link {
                write_link(next_link.as_ref().map(|link| link.uri()), out);
            }
            previous = cell;
            style = next_style;
            link = next_link;
        }
        // Deleting or inserting cells can leave half of a wide character, which shows as a blank.
        let is_wide = !cell.c.is_ascii() && cell.c.width().is_some_and(|width| width > 1);
        let is_whole = is_wide && !is_last && row[column + 1].flags.contains(Flags::WIDE_CHAR_SPACER);
        out.push(if cell.c == '\t' || is_wide != is_whole { ' ' } else { cell.c });
        out.extend(cell.zerowidth().unwrap_or_default());
        column += if is_whole { 2 } else { 1 };
    }
    if style != Style::default() {
        Style::default().write_sgr(out);
    }
    if link.is_some() {
        write_link(None, out);
    }
    wrapped
}

#[inline(always)]
fn look_alike(one: &GridCell, other: &GridCell) -> bool {
    one.flags == other.flags && one.fg == other.fg && one.bg == other.bg
}

/// Appends the sequence that starts a hyperlink, or ends one.
pub fn write_link(uri: Option<&str>, out: &mut String) {
    out.extend(["\x1b]8;;", uri.unwrap_or_default(), "\x1b\\"]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_history_gives_no_control_character_and_spoils_no_later_row() {
        assert_eq!(plain(b"\x7f1p"), "1p");
        assert_eq!([plain(b"a\x1b[?2026h"), plain(b"b")], ["a", "b"]);
        assert_eq!(plain(format!("a\x1b]11;#{}\x07b", "0".repeat(60)).as_bytes()), "ab");
    }
}
