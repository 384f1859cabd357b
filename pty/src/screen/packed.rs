//! Packed text: UTF-8 with SGR and OSC 8 sequences inline, each line starting in the default style.
//! In history, a line that is a prompt also has a mark.
//!
//! Rows on the wire and history on disk share this form. Unpacking keeps text, styles and links and drops
//! everything else, so nothing a program writes can reach a person's terminal as an escape sequence.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use alacritty_terminal::term::cell::{self as grid_cell, Cell as GridCell, Flags};
use alacritty_terminal::vte::ansi::{Attr, Handler, Hyperlink, Processor};
use unicode_width::UnicodeWidthChar;

use super::cluster::{self, Joining};
use super::style::Style;
use super::{PROMPT_MARK, Row, Screen};

/// On the first cell of a row of the grid, this says that a prompt starts there. Alacritty leaves the bit unused.
pub(crate) const PROMPT_FLAG: Flags = Flags::from_bits_retain(1 << 15);
const _: () = assert!(!Flags::all().intersects(PROMPT_FLAG));

/// One character with its combining marks, or one emoji. It is one or two columns wide.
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

    /// Adds blanks until the line is `columns` wide.
    pub(crate) fn pad(&mut self, columns: usize) {
        for _ in width(&self.cells)..columns {
            let start = self.text.len();
            self.text.push(' ');
            self.cells.push(Cell { bytes: start..start + 1, width: 1, style: Style::default(), link: None });
        }
    }

    /// Some cells as a row, which starts and ends in the default style whatever the rest of the line has.
    pub(crate) fn pack(&self, cells: Range<usize>) -> String {
        let mut row = String::new();
        let mut style = Style::default();
        let mut link = None;
        for cell in &self.cells[cells] {
            if cell.style != style {
                style = cell.style;
                style.write_sgr(&mut row);
            }
            if cell.link.as_deref() != link {
                link = cell.link.as_deref();
                write_link(link, &mut row);
            }
            row.push_str(&self.text[cell.bytes.clone()]);
        }
        if style != Style::default() {
            Style::default().write_sgr(&mut row);
        }
        if link.is_some() {
            write_link(None, &mut row);
        }
        row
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

/// How many columns the cells take.
pub fn width(cells: &[Cell]) -> usize {
    cells.iter().map(|cell| usize::from(cell.width)).sum()
}

/// A digit for each character of plain `text`: the columns of the cell that it starts, or 0 if it joins one.
pub fn width_digits(text: &str) -> String {
    let line = Line::unpack(text.as_bytes());
    let mut cells = line.cells.iter().peekable();
    let mut kept = line.text.char_indices().peekable();
    let digit = |character: char| {
        let Some((at, _)) = kept.next_if(|(_, next)| *next == character) else { return '0' };
        cells.next_if(|cell| cell.bytes.start == at).map_or('0', |cell| char::from(b'0' + cell.width))
    };
    text.chars().map(digit).collect()
}

/// Whether a line of history is a prompt.
pub fn is_prompt(line: &[u8]) -> bool {
    memchr::memmem::find(line, PROMPT_MARK.as_bytes()).is_some()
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
        let Some(width) = character.width() else { return };
        let previous = cells.last().map_or("", |last| &text[last.bytes.clone()]);
        let joining = if character.is_ascii() { Joining::OwnCell } else { cluster::joining(previous, character) };
        match (joining, cells.last_mut()) {
            (Joining::OwnCell, _) => {
                let start = text.len();
                text.push(character);
                cells.push(Cell {
                    bytes: start..text.len(),
                    width: width.min(2) as u8,
                    style: self.style,
                    link: self.link.clone(),
                });
            }
            (Joining::Mark | Joining::Emoji, Some(last)) => {
                text.push(character);
                last.bytes.end = text.len();
                if joining == Joining::Emoji {
                    last.width = 2;
                }
            }
            _ => {}
        }
    }

    fn terminal_attribute(&mut self, attribute: Attr) {
        self.style.apply(attribute);
    }

    fn set_hyperlink(&mut self, link: Option<Hyperlink>) {
        self.link = link.filter(|link| !link.uri.contains(char::is_control)).map(|link| link.uri.into());
    }
}

/// Packs a row of the emulator's grid over what `packed` had.
pub(crate) fn pack_row(row: &[GridCell], packed: &mut Row) {
    let out = &mut packed.text;
    out.clear();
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
        let is_wide = cell.flags.contains(Flags::WIDE_CHAR);
        let is_whole = is_wide && !is_last && row[column + 1].flags.contains(Flags::WIDE_CHAR_SPACER);
        if is_wide == is_whole {
            out.push(if cell.c == '\t' { ' ' } else { cell.c });
            out.extend(cell.zerowidth().unwrap_or_default());
        } else {
            out.push(' ');
        }
        column += if is_whole { 2 } else { 1 };
    }
    if style != Style::default() {
        Style::default().write_sgr(out);
    }
    if link.is_some() {
        write_link(None, out);
    }
    packed.wrapped = wrapped;
    packed.is_prompt = row[0].flags.contains(PROMPT_FLAG);
}

/// Puts some cells of `line` on an empty row of the emulator's grid, which has room for them.
pub(crate) fn unpack_row(line: &Line, cells: Range<usize>, row: &mut [GridCell]) {
    let mut column = 0;
    for cell in &line.cells[cells] {
        let mut target = cell.style.blank_cell();
        target.set_hyperlink(cell.link.as_ref().map(|uri| grid_cell::Hyperlink::new(Some(""), uri.to_string())));
        if cell.width > 1 {
            row[column + 1] = GridCell { flags: target.flags | Flags::WIDE_CHAR_SPACER, ..target.clone() };
            target.flags.insert(Flags::WIDE_CHAR);
        }
        let mut characters = line.text[cell.bytes.clone()].chars();
        target.c = characters.next().unwrap_or(' ');
        for mark in characters {
            target.push_zerowidth(mark);
        }
        row[column] = target;
        column += usize::from(cell.width);
    }
}

/// Notes that the line goes on in the next row, after `used` columns of this one.
pub(crate) fn mark_wrapped(row: &mut [GridCell], used: usize) {
    let has_gap = used < row.len();
    if let Some(last) = row.last_mut() {
        last.flags.insert(Flags::WRAPLINE);
        last.flags.set(Flags::LEADING_WIDE_CHAR_SPACER, has_gap);
    }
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
    fn the_first_character_of_a_cell_has_its_width() {
        assert_eq!(width_digits("\u{301}a漢e\u{301}⚠\u{fe0f}👩🏽\u{200d}🚀🇺🇦!"), "01210202000201");
    }

    #[test]
    fn damaged_history_gives_no_control_character_and_spoils_no_later_row() {
        assert_eq!(plain(b"\x7f1p"), "1p");
        assert_eq!([plain(b"a\x1b[?2026h"), plain(b"b")], ["a", "b"]);
        assert_eq!(plain(format!("a\x1b]11;#{}\x07b", "0".repeat(60)).as_bytes()), "ab");
    }
}
