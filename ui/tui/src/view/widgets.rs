//! The small parts that every view is made of: rows, rules, boxes and labels.

use ratatui::layout::{Alignment, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};
use unicode_width::UnicodeWidthStr;

use crate::outer::Canvas;
use crate::text;

/// Leaves a blank column on each side.
pub fn padded(area: Rect) -> Rect {
    Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(2), ..area }
}

/// Takes up to `rows` from the top of `area`.
pub fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    let taken = Rect { height, ..*area };
    area.y += height;
    area.height -= height;
    taken
}

/// Takes up to `rows` from the bottom of `area`.
pub fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// Gives up to `columns` at the right edge of `area`.
pub fn right_end(area: Rect, columns: usize) -> Rect {
    let width = columns.min(area.width.into()) as u16;
    Rect { x: area.right() - width, width, ..area }
}

/// Draws a line in the first row of `area`.
pub fn put<'a>(canvas: &mut Canvas, area: Rect, line: impl Into<Line<'a>>) {
    let area = area.intersection(canvas.buffer.area);
    if !area.is_empty() {
        canvas.buffer.set_line(area.x, area.y, &line.into(), area.width);
    }
}

/// Draws as many of the lines as there are rows.
pub fn put_lines<'a>(canvas: &mut Canvas, area: Rect, lines: impl IntoIterator<Item = impl Into<Line<'a>>>) {
    for (row, line) in area.rows().zip(lines) {
        put(canvas, row, line);
    }
}

/// Draws a note over whatever is at the right end of a row.
pub fn badge(canvas: &mut Canvas, row: Rect, note: Span) {
    let area = right_end(row, note.width());
    canvas.clear(area, canvas.base);
    put(canvas, area, note);
}

/// A row whose text is cut to leave room for what is before it, and for what is at the right edge.
pub struct FittedLine<'a, 'text> {
    lead: Vec<Span<'a>>,
    text: &'text str,
    style: Style,
    right: Vec<Span<'a>>,
}

pub fn fitted<'a>(text: &str, style: Style) -> FittedLine<'a, '_> {
    FittedLine { lead: Vec::new(), text, style, right: Vec::new() }
}

impl<'a> FittedLine<'a, '_> {
    pub fn lead(mut self, spans: impl IntoIterator<Item = Span<'a>>) -> Self {
        self.lead.extend(spans);
        self
    }

    pub fn right(mut self, spans: impl IntoIterator<Item = Span<'a>>) -> Self {
        self.right.extend(spans);
        self
    }

    pub fn line(self, width: u16) -> Line<'a> {
        let mut line = Line::from(self.lead);
        let right_width: usize = self.right.iter().map(Span::width).sum();
        let room = usize::from(width).saturating_sub(line.width() + right_width);
        let least_gap = if right_width > 0 { 1 } else { 0 };
        let text = Span::styled(text::fit(self.text, room.saturating_sub(least_gap)), self.style);
        let gap = " ".repeat(room - text.width());
        line.push_span(text);
        line.push_span(gap);
        line.extend(self.right);
        line
    }

    pub fn draw(self, canvas: &mut Canvas, row: Rect) {
        put(canvas, row, self.line(row.width));
    }
}

/// Puts a dot between each two parts.
pub fn dotted<'a>(parts: Vec<Span<'a>>, dot_style: Style) -> Line<'a> {
    let mut line = Line::default();
    for part in parts {
        if !line.spans.is_empty() {
            line.push_span(Span::styled(" · ", dot_style));
        }
        line.push_span(part);
    }
    line
}

/// Empties the place of a box that covers other things.
pub fn clear_for_box(canvas: &mut Canvas, area: Rect) {
    canvas.clear(area, canvas.base);
    // A wide character that ends under the border would push it aside.
    for row in area.rows().filter(|row| row.x > 0) {
        if canvas.buffer[(row.x - 1, row.y)].symbol().width() > 1 {
            canvas.clear(Rect { x: row.x - 1, width: 1, ..row }, canvas.base);
        }
    }
}

/// Draws a rounded box with words in its top and bottom borders, and gives the room inside.
pub fn boxed(canvas: &mut Canvas, area: Rect, style: Style, top: Line, bottom: Line) -> Rect {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
    let inner = block.inner(area);
    block.render(area, &mut canvas.buffer);
    label(canvas, Rect { y: area.y, height: area.height.min(1), ..inner }, top, Alignment::Left);
    label(canvas, bottom_border(area), bottom, Alignment::Right);
    inner
}

/// The bottom border of a box, without its corners.
pub fn bottom_border(area: Rect) -> Rect {
    Rect { y: area.bottom().saturating_sub(1), height: area.height.min(1), ..padded(area) }
}

/// Makes two labels for the ends of one border fit. The second gives way.
pub fn side_by_side<'a>(border: Rect, [first, second]: [Line<'a>; 2]) -> [Line<'a>; 2] {
    // Each has a blank on either side, and there is a piece of the border at both ends and between them.
    const DECORATION: usize = 7;
    let do_both_fit = first.width() == 0 || first.width() + second.width() + DECORATION <= usize::from(border.width);
    [first, if do_both_fit { second } else { Line::default() }]
}

/// Cuts a line to `width` columns, with a sign that it was cut.
fn cut_to(line: Line<'_>, width: usize) -> Line<'_> {
    if line.width() <= width {
        return line;
    }
    let mut kept = Line::default();
    for span in line.spans {
        let room = width - kept.width();
        if span.width() >= room {
            kept.push_span(Span::styled(text::fit(&format!("{}  ", span.content), room), span.style));
            break;
        }
        kept.push_span(span);
    }
    kept.style(line.style)
}

/// Sets words into a horizontal border, at its left or right end.
pub fn label(canvas: &mut Canvas, border: Rect, words: Line, alignment: Alignment) {
    if words.width() == 0 || border.width <= 4 {
        return;
    }
    let mut words = cut_to(words, usize::from(border.width) - 4);
    words.spans.insert(0, " ".into());
    words.push_span(" ");
    let mut area = right_end(padded(border), words.width());
    if alignment != Alignment::Right {
        area.x = padded(border).x;
    }
    let background = canvas.buffer.cell(area.as_position()).map(|cell| Style::new().bg(cell.bg)).unwrap_or_default();
    canvas.clear(area, canvas.base.patch(background));
    put(canvas, area, words);
}

pub fn horizontal_rule(canvas: &mut Canvas, row: Rect, style: Style) {
    put(canvas, row, Span::styled("─".repeat(row.width.into()), style));
}

pub fn vertical_rule(canvas: &mut Canvas, x: u16, area: Rect, style: Style) {
    for row in area.rows() {
        put(canvas, Rect { x, width: 1, ..row }, Span::styled("│", style));
    }
}
