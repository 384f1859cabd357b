//! Works out the bytes that turn what the terminal shows into what a canvas holds.

use std::ops::Range;
use std::rc::Rc;

use ratatui::buffer::Cell;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style as CellStyle;
use ws_api::Env;
use ws_pty::packed::write_link;
use ws_pty::screen::MouseMode;
use ws_pty::style::{Color, Style, Underline, xterm_rgb};

use super::canvas::{Canvas, Cursor, to_pty, width_of};

/// What is asked of the terminal besides its cells.
#[derive(Clone, Default, PartialEq)]
pub struct WindowState {
    pub title: String,
    pub mouse: MouseMode,
}

/// A cell as the terminal shows it.
#[derive(Clone)]
struct ShownCell {
    cell: Cell,
    link: Option<Rc<str>>,
}

/// What the terminal is known to show.
pub struct Display {
    has_true_color: bool,
    area: Rect,
    cells: Vec<ShownCell>,
    /// It is `None` while it is not known.
    window_state: Option<WindowState>,
    cursor: Option<Cursor>,
    /// A hidden cursor keeps its shape.
    cursor_shape: u8,
}

fn move_to(Position { x, y }: Position) -> String {
    format!("\x1b[{};{}H", y + 1, x + 1)
}

/// Terminals disagree on the width of emoji, the more so where one has several characters.
fn has_disputed_width(symbol: &str, width: u16) -> bool {
    let is_older_emoji = width > 1 && symbol.starts_with(|first| ('\u{2300}'..'\u{2c00}').contains(&first));
    symbol.len() > 3 || is_older_emoji
}

/// Leaves nothing old in `columns`, and the cursor after them, however wide the terminal takes `symbol` to be.
fn write_within(symbol: &str, columns: Range<u16>, out: &mut String) {
    if columns.len() > 1 {
        *out += &format!("  \x1b[{}G", columns.start + 1);
    }
    *out += &format!("{symbol}\x1b[{}G", columns.end + 1);
}

impl Display {
    pub fn new(env: &Env) -> Self {
        let ends_with = |name: &str, endings: &[&str]| {
            env.get(name).is_some_and(|value| endings.iter().any(|ending| value.ends_with(ending)))
        };
        // `ssh` does not pass COLORTERM on, but these terminals' own names say as much.
        let has_true_color = ends_with("COLORTERM", &["truecolor", "24bit"])
            || ends_with("TERM", &["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot"]);
        Self { has_true_color, area: Rect::ZERO, cells: Vec::new(), window_state: None, cursor: None, cursor_shape: 0 }
    }

    /// The next frame draws every cell. The screen is never cleared first, since that flickers.
    pub fn forget(&mut self) {
        self.area = Rect::ZERO;
        self.window_state = None;
    }

    /// `rows` are the only ones that may have changed.
    pub fn present(&mut self, canvas: &Canvas, rows: impl IntoIterator<Item = u16>, window: WindowState) -> String {
        let mut out = String::new();
        let is_unknown = self.area != canvas.buffer.area;
        if is_unknown {
            self.area = canvas.buffer.area;
            self.cells = vec![ShownCell { cell: Cell::new("\0"), link: None }; canvas.buffer.content.len()];
        }
        let mut drawn_rows = 0;
        for y in rows {
            if let Some(columns) = self.changed_columns(canvas, y) {
                self.draw_row(canvas, y, columns, &mut out);
                drawn_rows += 1;
            }
        }
        if let Some(cursor) = canvas.cursor
            && (drawn_rows > 0 || canvas.cursor != self.cursor)
        {
            self.place_cursor(cursor, &mut out);
        }
        if is_unknown || canvas.cursor.is_some() != self.cursor.is_some() {
            out += if canvas.cursor.is_some() { "\x1b[?25h" } else { "\x1b[?25l" };
        }
        self.cursor = canvas.cursor;
        self.set_window_state(window, &mut out);
        // These make the terminal show all the rows at once.
        if drawn_rows > 1 { format!("\x1b[?2026h{out}\x1b[?2026l") } else { out }
    }

    fn place_cursor(&mut self, cursor: Cursor, out: &mut String) {
        *out += &move_to(cursor.position);
        if self.cursor_shape != cursor.shape {
            self.cursor_shape = cursor.shape;
            *out += &format!("\x1b[{} q", cursor.shape);
        }
    }

    fn set_window_state(&mut self, wanted: WindowState, out: &mut String) {
        let known = self.window_state.as_ref();
        if known.is_none_or(|known| known.mouse != wanted.mouse) {
            *out += match wanted.mouse {
                MouseMode::Off => "\x1b[?1003l\x1b[?1002l\x1b[?1006l",
                MouseMode::Clicks | MouseMode::Drags => "\x1b[?1003l\x1b[?1002h\x1b[?1006h",
                MouseMode::Motion => "\x1b[?1003h\x1b[?1006h",
            };
        }
        if known.is_none_or(|known| known.title != wanted.title) {
            *out += &format!("\x1b]2;{}\x1b\\", wanted.title.replace(char::is_control, " "));
        }
        self.window_state = Some(wanted);
    }

    /// Notes the row as shown, and gives the columns that have to be drawn for that.
    fn changed_columns(&mut self, canvas: &Canvas, y: u16) -> Option<Range<u16>> {
        let width = self.area.width;
        let start = usize::from(y) * usize::from(width);
        let wanted = canvas.buffer.content.get(start..start + usize::from(width))?;
        let mut changed: Option<Range<u16>> = None;
        for ((x, cell), shown) in (0..).zip(wanted).zip(&mut self.cells[start..]) {
            let link = canvas.link(cell, Position { x, y });
            if *cell != shown.cell || link != shown.link.as_ref() {
                let end = x + width_of(cell).max(width_of(&shown.cell));
                let columns = changed.get_or_insert(x..end);
                columns.end = columns.end.max(end).min(width);
                *shown = ShownCell { cell: cell.clone(), link: link.cloned() };
            }
        }
        changed
    }

    fn draw_row(&self, canvas: &Canvas, y: u16, mut columns: Range<u16>, out: &mut String) {
        let cell_at = |x: u16| &canvas.buffer[(x, y)];
        if columns.start > 0 && width_of(cell_at(columns.start - 1)) > 1 {
            columns.start -= 1;
        }
        let blank_from = (0..self.area.width).rfind(|x| *cell_at(*x) != Cell::EMPTY).map_or(0, |x| x + 1);
        let mut x = columns.start;
        *out += &move_to(Position { x, y });
        // Comparing this is quicker than converting each cell's style.
        let mut last_cell_style: Option<CellStyle> = None;
        let mut style = Style::default();
        let mut link = None;
        while x < columns.end.min(blank_from) {
            let cell = cell_at(x);
            if last_cell_style != Some(cell.style()) {
                last_cell_style = Some(cell.style());
                let wanted = self.supported(to_pty(cell.style()));
                if style != wanted {
                    style = wanted;
                    style.write_sgr(out);
                }
            }
            let wanted_link = canvas.link(cell, Position { x, y });
            if link != wanted_link {
                link = wanted_link;
                write_link(link.map(|uri| &**uri), out);
            }
            let symbol = cell.symbol();
            let start = x;
            x += width_of(cell);
            if symbol.contains(char::is_control) || x > self.area.width {
                out.push(' ');
            } else if has_disputed_width(symbol, x - start) {
                write_within(symbol, start..x, out);
                // A terminal that shows the parts of an emoji one by one spills over what follows.
                if symbol.chars().nth(1).is_some() {
                    columns.end = self.area.width;
                }
            } else {
                *out += symbol;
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
    }

    /// A terminal without true colour gets the nearest of 256, and is not trusted with styled underlines.
    fn supported(&self, style: Style) -> Style {
        if self.has_true_color {
            return style;
        }
        let underline = if style.underline == Underline::None { Underline::None } else { Underline::Single };
        Style { fg: indexed(style.fg), bg: indexed(style.bg), underline, underline_color: Color::Default, ..style }
    }
}

/// Gives the nearer of the palette's colour cube and its ramp of greys.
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
            let mut display = Display::new(&Env::new());
            let mut canvas = Canvas::default();
            let mut terminal = vt100::Parser::new(4.try_into().unwrap(), 24.try_into().unwrap(), 0);
            for _ in 0..30 {
                canvas.start_over(area, CellStyle::new());
                let line = |_| {
                    (0..rng.usize(..12)).map(|_| ["a", " ", "漢", "🚀", "é", "bc"][rng.usize(..6)]).collect::<String>()
                };
                let lines: Vec<_> = (0..4).map(line).collect();
                for (y, line) in (0..).zip(&lines) {
                    canvas.buffer.set_string(0, y, line, CellStyle::new());
                }
                terminal.process(display.present(&canvas, 0..4, WindowState::default()).as_bytes());
                let shown: Vec<_> = terminal.screen().rows(0, 24).map(|row| row.trim_end().to_owned()).collect();
                assert_eq!(shown, lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>(), "seed {seed}");
                assert_eq!(display.present(&canvas, 0..4, WindowState::default()), "");
            }
        }
    }
}
