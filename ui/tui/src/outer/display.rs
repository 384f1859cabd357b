//! Works out the bytes that turn what the terminal shows into what a canvas holds.

use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use ratatui::buffer::Cell;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style as CellStyle;
use ws_mux::protocol::Env;
use ws_pty::packed::write_link;
use ws_pty::screen::MouseMode;
use ws_pty::style::{Color, Style, Underline, xterm_rgb};

use super::canvas::{Canvas, to_pty, width_of};

/// What is asked of the terminal besides its cells.
#[derive(Clone, Default, PartialEq)]
pub struct Extras {
    pub title: String,
    pub mouse: MouseMode,
}

pub struct Display {
    has_true_color: bool,
    area: Rect,
    cells: Vec<(Cell, Option<Rc<str>>)>,
    /// `None` while it is not known what the terminal shows.
    extras: Option<Extras>,
    cursor: Option<(Position, u8)>,
    shape: u8,
}

impl Display {
    pub fn new(env: &Env) -> Self {
        let is = |name: &str, endings: &[&str]| {
            env.get(name).is_some_and(|value| endings.iter().any(|it| value.ends_with(it)))
        };
        // `ssh` does not pass COLORTERM on, but these terminals' own names say as much.
        let has_true_color = is("COLORTERM", &["truecolor", "24bit"])
            || is("TERM", &["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot"]);
        Self { has_true_color, area: Rect::ZERO, cells: Vec::new(), extras: None, cursor: None, shape: 0 }
    }

    /// The next frame draws every cell. The screen is never cleared first, since that flickers.
    pub fn forget(&mut self) {
        (self.area, self.extras) = (Rect::ZERO, None);
    }

    /// `rows` are the only ones that may have changed.
    pub fn present(&mut self, canvas: &Canvas, rows: impl IntoIterator<Item = u16>, extras: Extras) -> String {
        let mut out = String::new();
        let was_known = self.area == canvas.buffer.area;
        if !was_known {
            self.area = canvas.buffer.area;
            self.cells = vec![(Cell::new("\0"), None); canvas.buffer.content.len()];
        }
        let drawn = rows.into_iter().filter(|row| self.draw_row(canvas, *row, &mut out)).count();
        if drawn > 0 || canvas.cursor != self.cursor {
            self.place_cursor(canvas.cursor, was_known, &mut out);
        }
        let before = self.extras.replace(extras.clone());
        if before.as_ref().is_none_or(|before| before.mouse != extras.mouse) {
            out += match extras.mouse {
                MouseMode::Off => "\x1b[?1003l\x1b[?1002l\x1b[?1006l",
                MouseMode::Clicks | MouseMode::Drags => "\x1b[?1003l\x1b[?1002h\x1b[?1006h",
                MouseMode::Motion => "\x1b[?1003h\x1b[?1006h",
            };
        }
        if before.is_none_or(|before| before.title != extras.title) {
            _ = write!(out, "\x1b]2;{}\x1b\\", extras.title.replace(char::is_control, " "));
        }
        if drawn > 1 { format!("\x1b[?2026h{out}\x1b[?2026l") } else { out }
    }

    fn place_cursor(&mut self, cursor: Option<(Position, u8)>, was_known: bool, out: &mut String) {
        let was_visible = was_known.then_some(std::mem::replace(&mut self.cursor, cursor).is_some());
        if let Some((at, shape)) = cursor {
            _ = write!(out, "\x1b[{};{}H", at.y + 1, at.x + 1);
            if std::mem::replace(&mut self.shape, shape) != shape {
                _ = write!(out, "\x1b[{shape} q");
            }
        }
        self.cursor = cursor;
        if was_visible != Some(cursor.is_some()) {
            *out += if cursor.is_some() { "\x1b[?25h" } else { "\x1b[?25l" };
        }
    }

    /// Notes the row as shown, and gives the columns that have to be drawn for that.
    fn changed_columns(&mut self, canvas: &Canvas, y: u16) -> Option<Range<u16>> {
        let (width, start) = (self.area.width, usize::from(y) * usize::from(self.area.width));
        let wanted = canvas.buffer.content.get(start..start + usize::from(width))?;
        let mut changed: Option<Range<u16>> = None;
        for ((x, cell), shown) in (0..).zip(wanted).zip(&mut self.cells[start..]) {
            let link = canvas.link(cell, Position { x, y });
            if *cell != shown.0 || link != shown.1.as_ref() {
                let end = x + width_of(cell).max(width_of(&shown.0));
                changed = Some(changed.map_or(x..end, |changed| changed.start..changed.end.max(end)));
                *shown = (cell.clone(), link.cloned());
            }
        }
        changed.map(|changed| changed.start..changed.end.min(width))
    }

    fn draw_row(&mut self, canvas: &Canvas, y: u16, out: &mut String) -> bool {
        let Some(mut columns) = self.changed_columns(canvas, y) else { return false };
        let cell = |x: u16| &canvas.buffer[(x, y)];
        if columns.start > 0 && width_of(cell(columns.start - 1)) > 1 {
            columns.start -= 1;
        }
        let blank_from = (0..self.area.width).rfind(|x| *cell(*x) != Cell::EMPTY).map_or(0, |x| x + 1);
        _ = write!(out, "\x1b[{};{}H", y + 1, columns.start + 1);
        let (mut x, mut pen, mut style, mut link) = (columns.start, None::<CellStyle>, Style::default(), None);
        while x < columns.end.min(blank_from) {
            let (cell, width) = (cell(x), width_of(cell(x)));
            if pen.replace(cell.style()) != pen {
                let wanted = self.within_reach(to_pty(cell.style()));
                if std::mem::replace(&mut style, wanted) != wanted {
                    style.write_sgr(out);
                }
            }
            let wanted = canvas.link(cell, Position { x, y });
            if std::mem::replace(&mut link, wanted) != wanted {
                write_link(link.map(|uri| &**uri), out);
            }
            let symbol = cell.symbol();
            *out += if symbol.contains(char::is_control) || x + width > self.area.width { " " } else { symbol };
            x += width;
            // Terminals disagree on the width of emoji. Say where we are, and draw over any spill.
            let is_cluster = symbol.len() > 3 && symbol.chars().nth(1).is_some();
            if (is_cluster || symbol.len() == 4) && x < self.area.width {
                _ = write!(out, "\x1b[{}G", x + 1);
                columns.end = if is_cluster { self.area.width } else { columns.end };
            }
        }
        if link.is_some() {
            write_link(None, out);
        }
        if style != Style::default() {
            *out += "\x1b[m";
        }
        if x < columns.end {
            *out += "\x1b[K";
        }
        true
    }

    /// A terminal without true colour gets the nearest of 256, and is not trusted with styled underlines.
    fn within_reach(&self, style: Style) -> Style {
        if self.has_true_color {
            return style;
        }
        let underline = if style.underline == Underline::None { Underline::None } else { Underline::Single };
        Style { fg: indexed(style.fg), bg: indexed(style.bg), underline, underline_color: Color::Default, ..style }
    }
}

fn indexed(color: Color) -> Color {
    let Color::Rgb(r, g, b) = color else { return color };
    let step = |value: u8| if value < 48 { 0 } else { ((value - 35) / 40).max(1) };
    let in_cube = 16 + 36 * step(r) + 6 * step(g) + step(b);
    let mean = ((u16::from(r) + u16::from(g) + u16::from(b)) / 3) as u8;
    let grey = 232 + (mean.saturating_sub(3) / 10).min(23);
    let distance =
        |index: &u8| xterm_rgb(*index).iter().zip([r, g, b]).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>();
    Color::Indexed(std::cmp::min_by_key(in_cube, grey, distance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_palette_colour_falls_back_to_itself() {
        for index in 16..=255 {
            let [r, g, b] = xterm_rgb(index);
            assert_eq!(indexed(Color::Rgb(r, g, b)), Color::Indexed(index));
        }
    }

    #[test]
    fn differences_add_up_to_the_canvas() {
        let area = Rect::new(0, 0, 24, 4);
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut display, mut canvas) = (Display::new(&Env::new()), Canvas::default());
            let mut terminal = vt100::Parser::new(4.try_into().unwrap(), 24.try_into().unwrap(), 0);
            for _ in 0..30 {
                canvas.start_over(area, CellStyle::new());
                let line = |_| {
                    (0..rng.usize(..12)).map(|_| ["a", " ", "漢", "🚀", "é", "bc"][rng.usize(..6)]).collect::<String>()
                };
                let lines: Vec<_> = (0..4).map(line).collect();
                (0..).zip(&lines).for_each(|(y, line)| canvas.buffer.set_string(0, y, line, CellStyle::new()));
                terminal.process(display.present(&canvas, 0..4, Extras::default()).as_bytes());
                let shown: Vec<_> = terminal.screen().rows(0, 24).map(|row| row.trim_end().to_owned()).collect();
                assert_eq!(shown, lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>(), "seed {seed}");
                assert_eq!(display.present(&canvas, 0..4, Extras::default()), "");
            }
        }
    }
}
