//! How a cell looks, and the SGR sequence that says so.

use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::{self, Attr, NamedColor, Rgb};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Color {
    #[default]
    Default,
    /// One of the sixteen named colours.
    Ansi(u8),
    Indexed(u8),
    Rgb(u8, u8, u8),
}

/// The variants are numbered as in `SGR 4:n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Underline {
    #[default]
    None,
    Single,
    Double,
    Curly,
    Dotted,
    Dashed,
}

const UNDERLINES: [(Flags, Underline); 5] = [
    (Flags::UNDERLINE, Underline::Single),
    (Flags::DOUBLE_UNDERLINE, Underline::Double),
    (Flags::UNDERCURL, Underline::Curly),
    (Flags::DOTTED_UNDERLINE, Underline::Dotted),
    (Flags::DASHED_UNDERLINE, Underline::Dashed),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    pub underline: Underline,
    pub bold: bool,
    pub dim: bool,
    pub italic: bool,
    pub inverse: bool,
    pub hidden: bool,
    pub strike: bool,
}

impl Style {
    /// Appends a sequence that sets this style whatever the style was before.
    pub fn write_sgr(&self, out: &mut String) {
        const FOREGROUND: u8 = 30;
        const BACKGROUND: u8 = 40;
        out.push_str("\x1b[0");
        let switches = [
            (self.bold, ";1"),
            (self.dim, ";2"),
            (self.italic, ";3"),
            (self.inverse, ";7"),
            (self.hidden, ";8"),
            (self.strike, ";9"),
        ];
        for (is_on, code) in switches {
            if is_on {
                out.push_str(code);
            }
        }
        match self.underline {
            Underline::None => {}
            Underline::Single => out.push_str(";4"),
            other => write_number(";4:", other as u8, out),
        }
        self.fg.write_sgr(FOREGROUND, out);
        self.bg.write_sgr(BACKGROUND, out);
        // With colons, a terminal that lacks underline colours skips the whole parameter.
        match self.underline_color {
            Color::Default => {}
            Color::Ansi(index) | Color::Indexed(index) => write_number(";58:5:", index, out),
            Color::Rgb(r, g, b) => {
                write_number(";58:2::", r, out);
                write_number(":", g, out);
                write_number(":", b, out);
            }
        }
        out.push('m');
    }

    pub(crate) fn of(cell: &Cell) -> Self {
        let has = |flag| cell.flags.contains(flag);
        Self {
            fg: cell.fg.into(),
            bg: cell.bg.into(),
            underline_color: cell.underline_color().map_or(Color::Default, Color::from),
            underline: UNDERLINES.iter().find(|(flag, _)| has(*flag)).map_or(Underline::None, |(_, kind)| *kind),
            bold: has(Flags::BOLD),
            dim: has(Flags::DIM),
            italic: has(Flags::ITALIC),
            inverse: has(Flags::INVERSE),
            hidden: has(Flags::HIDDEN),
            strike: has(Flags::STRIKEOUT),
        }
    }

    /// An empty cell of the emulator's grid in this style.
    pub(crate) fn blank_cell(&self) -> Cell {
        let mut cell = Cell::default();
        cell.fg = self.fg.for_grid().unwrap_or(cell.fg);
        cell.bg = self.bg.for_grid().unwrap_or(cell.bg);
        cell.set_underline_color(self.underline_color.for_grid());
        for (flag, kind) in UNDERLINES {
            cell.flags.set(flag, self.underline == kind);
        }
        cell.flags.set(Flags::BOLD, self.bold);
        cell.flags.set(Flags::DIM, self.dim);
        cell.flags.set(Flags::ITALIC, self.italic);
        cell.flags.set(Flags::INVERSE, self.inverse);
        cell.flags.set(Flags::HIDDEN, self.hidden);
        cell.flags.set(Flags::STRIKEOUT, self.strike);
        cell
    }

    #[inline(always)]
    pub(crate) fn apply(&mut self, attribute: Attr) {
        match attribute {
            Attr::Reset => *self = Self::default(),
            Attr::Bold => self.bold = true,
            Attr::Dim => self.dim = true,
            Attr::Italic => self.italic = true,
            Attr::Reverse => self.inverse = true,
            Attr::Hidden => self.hidden = true,
            Attr::Strike => self.strike = true,
            Attr::Underline => self.underline = Underline::Single,
            Attr::DoubleUnderline => self.underline = Underline::Double,
            Attr::Undercurl => self.underline = Underline::Curly,
            Attr::DottedUnderline => self.underline = Underline::Dotted,
            Attr::DashedUnderline => self.underline = Underline::Dashed,
            Attr::CancelBold => self.bold = false,
            Attr::CancelBoldDim => {
                self.bold = false;
                self.dim = false;
            }
            Attr::CancelItalic => self.italic = false,
            Attr::CancelUnderline => self.underline = Underline::None,
            Attr::CancelReverse => self.inverse = false,
            Attr::CancelHidden => self.hidden = false,
            Attr::CancelStrike => self.strike = false,
            Attr::Foreground(color) => self.fg = color.into(),
            Attr::Background(color) => self.bg = color.into(),
            Attr::UnderlineColor(color) => self.underline_color = color.map_or(Color::Default, Color::from),
            Attr::BlinkSlow | Attr::BlinkFast | Attr::CancelBlink => {}
        }
    }
}

impl Color {
    /// The default has no colour of its own.
    fn for_grid(self) -> Option<ansi::Color> {
        match self {
            Self::Default => None,
            Self::Ansi(index) => Some(named_color(index.into())),
            Self::Indexed(index) => Some(ansi::Color::Indexed(index)),
            Self::Rgb(r, g, b) => Some(ansi::Color::Spec(Rgb { r, g, b })),
        }
    }

    /// `black` is the parameter that chooses the first colour, for the foreground or for the background.
    fn write_sgr(self, black: u8, out: &mut String) {
        let bright_black = black + 60;
        let extended = black + 8;
        match self {
            Self::Default => {}
            Self::Ansi(index @ 0..8) => write_number(";", black + index, out),
            Self::Ansi(index) => write_number(";", bright_black + (index - 8), out),
            Self::Indexed(index) => {
                write_number(";", extended, out);
                write_number(";5;", index, out);
            }
            Self::Rgb(r, g, b) => {
                write_number(";", extended, out);
                write_number(";2;", r, out);
                write_number(";", g, out);
                write_number(";", b, out);
            }
        }
    }
}

/// `index` is below 16.
#[inline(always)]
pub(crate) fn named_color(index: u16) -> ansi::Color {
    use NamedColor::*;
    const COLORS: [[NamedColor; 8]; 2] = [
        [Black, Red, Green, Yellow, Blue, Magenta, Cyan, White],
        [BrightBlack, BrightRed, BrightGreen, BrightYellow, BrightBlue, BrightMagenta, BrightCyan, BrightWhite],
    ];
    ansi::Color::Named(COLORS.as_flattened()[usize::from(index)])
}

/// With `write!`, numbers would be most of the cost of packing a coloured row.
#[inline(always)]
fn write_number(before: &str, number: u8, out: &mut String) {
    out.push_str(before);
    for unit in [100, 10] {
        if number >= unit {
            out.push(char::from(b'0' + number / unit % 10));
        }
    }
    out.push(char::from(b'0' + number % 10));
}

impl From<ansi::Color> for Color {
    fn from(color: ansi::Color) -> Self {
        match color {
            ansi::Color::Named(name) if (name as usize) < 16 => Self::Ansi(name as u8),
            ansi::Color::Named(_) => Self::Default,
            ansi::Color::Indexed(index) => Self::Indexed(index),
            ansi::Color::Spec(rgb) => Self::Rgb(rgb.r, rgb.g, rgb.b),
        }
    }
}

/// The colour that xterm gives a palette index.
pub fn xterm_rgb(index: u8) -> [u8; 3] {
    const NAMED: [u32; 16] = [
        0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00,
        0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
    ];
    match index {
        0..16 => {
            let [_, red, green, blue] = NAMED[usize::from(index)].to_be_bytes();
            [red, green, blue]
        }
        // These form a cube with six steps of each colour.
        16..232 => {
            let position = index - 16;
            let level = |step: u8| if step == 0 { 0 } else { 55 + step * 40 };
            [level(position / 36), level(position / 6 % 6), level(position % 6)]
        }
        // The rest are greys.
        _ => [8 + (index - 232) * 10; 3],
    }
}
