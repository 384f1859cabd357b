//! A ratatui buffer, with room for what a terminal's cells have and ratatui's lack.

use std::collections::HashMap;
use std::rc::Rc;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;
use ws_pty::packed;
use ws_pty::style::{self as pty, Underline};

/// These live in bits that ratatui's modifiers leave free.
const UNDERLINE_SHIFT: u16 = 10;
const NARROW: Modifier = Modifier::from_bits_retain(1 << 13);
const WIDE: Modifier = Modifier::from_bits_retain(1 << 14);
const LINKED: Modifier = Modifier::from_bits_retain(1 << 15);

pub const NAMED_COLORS: [Color; 16] = {
    use Color::*;
    [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ]
};

#[derive(Default)]
pub struct Canvas {
    pub buffer: Buffer,
    /// How an empty cell looks.
    pub base: Style,
    links: HashMap<Position, Rc<str>>,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Cursor {
    pub position: Position,
    /// The number that DECSCUSR takes. Zero is the terminal's own shape.
    pub shape: u8,
}

impl Canvas {
    pub fn start_over(&mut self, area: Rect, base: Style) {
        self.buffer.resize(area);
        self.base = base;
        self.clear(area, base);
        self.links.clear();
        self.cursor = None;
    }

    pub fn clear(&mut self, area: Rect, base: Style) {
        let area = area.intersection(self.buffer.area);
        let mut blank = Cell::EMPTY;
        blank.set_style(base);
        for row in area.rows().filter(|row| !row.is_empty()) {
            let start = self.buffer.index_of(row.x, row.y);
            self.buffer.content[start..start + usize::from(row.width)].fill(blank.clone());
        }
    }

    /// Draws one cell of a terminal over a cleared one, whose colours stand in for the default ones.
    pub fn put(&mut self, at: Position, symbol: &str, source: &packed::Cell) {
        let Some(cell) = self.buffer.cell_mut(at) else { return };
        let style = &source.style;
        cell.modifier = Modifier::from_bits_retain((style.underline as u16) << UNDERLINE_SHIFT);
        cell.modifier.set(Modifier::BOLD, style.bold);
        cell.modifier.set(Modifier::DIM, style.dim);
        cell.modifier.set(Modifier::ITALIC, style.italic);
        cell.modifier.set(Modifier::REVERSED, style.inverse);
        cell.modifier.set(Modifier::HIDDEN, style.hidden);
        cell.modifier.set(Modifier::CROSSED_OUT, style.strike);
        cell.modifier.set(LINKED, source.link.is_some());
        // The program counted this width, whatever ratatui would say.
        if symbol.len() > 1 {
            cell.modifier.insert(if source.width == 1 { NARROW } else { WIDE });
        }
        cell.set_symbol(symbol);
        cell.fg = from_pty(style.fg).unwrap_or(cell.fg);
        cell.bg = from_pty(style.bg).unwrap_or(cell.bg);
        cell.underline_color = from_pty(style.underline_color).unwrap_or_default();
        if let Some(link) = &source.link {
            self.links.insert(at, link.clone());
        }
    }

    /// The address of the hyperlink that a cell is part of.
    pub fn link(&self, cell: &Cell, at: Position) -> Option<&Rc<str>> {
        if cell.modifier.contains(LINKED) { self.links.get(&at) } else { None }
    }
}

pub fn width_of(cell: &Cell) -> u16 {
    if cell.symbol().len() == 1 || cell.modifier.contains(NARROW) {
        1
    } else if cell.modifier.contains(WIDE) {
        2
    } else {
        cell.symbol().width().max(1) as u16
    }
}

fn from_pty(color: pty::Color) -> Option<Color> {
    match color {
        pty::Color::Default => None,
        pty::Color::Ansi(index) => NAMED_COLORS.get(usize::from(index)).copied(),
        pty::Color::Indexed(index) => Some(Color::Indexed(index)),
        pty::Color::Rgb(r, g, b) => Some(Color::Rgb(r, g, b)),
    }
}

pub fn to_pty(style: Style) -> pty::Style {
    let color = |color: Option<Color>| match color.unwrap_or_default() {
        Color::Reset => pty::Color::Default,
        Color::Rgb(r, g, b) => pty::Color::Rgb(r, g, b),
        Color::Indexed(index) => pty::Color::Indexed(index),
        named => pty::Color::Ansi(NAMED_COLORS.iter().position(|known| *known == named).unwrap_or_default() as u8),
    };
    let has = |modifier| style.add_modifier.contains(modifier);
    let underline = match style.add_modifier.bits() >> UNDERLINE_SHIFT & 0b111 {
        0 if !has(Modifier::UNDERLINED) => Underline::None,
        0 | 1 => Underline::Single,
        2 => Underline::Double,
        3 => Underline::Curly,
        4 => Underline::Dotted,
        _ => Underline::Dashed,
    };
    pty::Style {
        fg: color(style.fg),
        bg: color(style.bg),
        underline_color: color(style.underline_color),
        underline,
        bold: has(Modifier::BOLD),
        dim: has(Modifier::DIM),
        italic: has(Modifier::ITALIC),
        inverse: has(Modifier::REVERSED),
        hidden: has(Modifier::HIDDEN),
        strike: has(Modifier::CROSSED_OUT),
    }
}

/// Gives one of the screen's own lines as packed text, which is what copy mode reads.
pub fn to_packed(line: &Line) -> String {
    let mut packed = String::new();
    for span in &line.spans {
        to_pty(line.style.patch(span.style)).write_sgr(&mut packed);
        packed += &span.content;
    }
    packed
}
