//! The direct way to the grid: text and the commonest sequences skip the general parser, and text is written a run
//! at a time. It changes the grid exactly as the parser would.

use alacritty_terminal::index::Column;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{CharsetIndex, Handler, LineClearMode, StandardCharset};

use super::csi::Csi;
use super::grid::Grid;
use super::sequence::ESC;

/// How far the direct way got.
pub struct Progress<'a> {
    /// This starts with something that only the parser knows, or that has not all arrived.
    pub rest: &'a [u8],
    pub last_printed: Option<char>,
}

impl Grid {
    /// The parser must be between sequences and between characters.
    pub fn write_directly<'a>(&mut self, mut bytes: &'a [u8]) -> Progress<'a> {
        let mut last_printed = None;
        let mut csi = Csi::default();
        loop {
            bytes = match bytes {
                [b' '..=b'~', ..] => {
                    let length = self.write_ascii(bytes);
                    last_printed = Some(bytes[length - 1].into());
                    &bytes[length..]
                }
                [ESC, b'[', rest @ ..] => {
                    let Some(rest) = csi.read(rest) else { break };
                    let Some(()) = self.perform(&csi) else { break };
                    rest
                }
                [ESC, b'(', b'B', rest @ ..] => {
                    self.configure_charset(CharsetIndex::G0, StandardCharset::Ascii);
                    rest
                }
                [b'\r', rest @ ..] => {
                    self.carriage_return();
                    rest
                }
                [b'\n', rest @ ..] => {
                    self.linefeed();
                    rest
                }
                [0xc2..=0xf4, ..] => {
                    let Some(character) = first_character(bytes).filter(|first| !first.is_control()) else { break };
                    self.input(character);
                    last_printed = Some(character);
                    &bytes[character.len_utf8()..]
                }
                _ => break,
            };
        }
        Progress { rest: bytes, last_printed }
    }

    /// `None` leaves the sequence to the parser. Attributes that were set by then do no harm when set again.
    #[inline(always)]
    fn perform(&mut self, csi: &Csi) -> Option<()> {
        let at_least_one = |number: &u16| usize::from(*number).max(1);
        match (csi.action, csi.numbers()) {
            (b'm', _) => csi.attributes(|attribute| self.set_attribute(attribute))?,
            (b'H', [row]) => self.goto(at_least_one(row) as i32 - 1, 0),
            (b'H', [row, column]) => self.goto(at_least_one(row) as i32 - 1, at_least_one(column) - 1),
            (b'K', [0]) => self.clear_line(LineClearMode::Right),
            (b'K', [2]) => self.clear_line(LineClearMode::All),
            (b'A', [count]) => self.move_up(at_least_one(count)),
            (b'C', [count]) => self.move_forward(at_least_one(count)),
            (b'G', [column]) => self.goto_col(at_least_one(column) - 1),
            (b'X', [count]) => self.erase_chars(at_least_one(count)),
            _ => return None,
        }
        Some(())
    }

    /// Writes some of the printable ASCII that `bytes` starts with, and tells how much.
    #[inline(always)]
    fn write_ascii(&mut self, bytes: &[u8]) -> usize {
        let inserts = self.term.mode().contains(TermMode::INSERT);
        let grid = self.term.grid_mut();
        let point = grid.cursor.point;
        let Cell { fg, bg, flags, ref extra, .. } = grid.cursor.template;
        let mut length = 0;
        if !inserts && extra.is_none() && !grid.cursor.input_needs_wrap && grid.cursor.charsets == Default::default() {
            // The last column, and cells that are more than one narrow character, take the ordinary way.
            let cells = &mut grid[point.line][point.column..Column(usize::from(self.size.cols) - 1)];
            for (cell, &byte) in cells.iter_mut().zip(bytes) {
                let is_wide = cell.flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER);
                if !matches!(byte, b' '..=b'~') || is_wide || cell.extra.is_some() {
                    break;
                }
                cell.c = byte.into();
                cell.fg = fg;
                cell.bg = bg;
                cell.flags = flags;
                length += 1;
            }
        }
        if length == 0 {
            self.input(bytes[0].into());
            return 1;
        }
        grid.cursor.point.column += length;
        self.touch_cursor_row();
        length
    }
}

/// The character of two to four bytes that `bytes` starts with, if it is whole and valid.
fn first_character(bytes: &[u8]) -> Option<char> {
    let length = bytes[0].leading_ones() as usize;
    str::from_utf8(bytes.get(..length)?).ok()?.chars().next()
}
