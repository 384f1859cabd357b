//! Drawing. A change to a terminal's text repaints only its rows; anything else repaints the canvas.

mod bars;
mod chat;
mod composer;
mod dialog;
mod inspector;
mod pane;
mod question;
mod rail;
mod review;
mod sessions;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};
use ws_mux::layout::Pane;

use crate::app::{App, Focus, Shown};
use crate::outer::Canvas;
use crate::text;

/// Gives the rows of the canvas that may have changed, or `None` when nothing has.
pub fn draw(app: &mut App, canvas: &mut Canvas) -> Option<Vec<u16>> {
    if !app.is_ready() {
        app.damage = Default::default();
        return None;
    }
    let damage = std::mem::take(&mut app.damage);
    let is_covered = app.dialog.is_some() || app.toast.is_some() || (app.is_solo && app.keys.is_prefixed);
    if damage.is_everything || (is_covered && !damage.terminals.is_empty()) {
        everything(app, canvas);
        return Some((0..canvas.buffer.area.height).collect());
    }
    let mut rows = Vec::new();
    for (id, changed) in &damage.terminals {
        if let Some(slot) = app.plan.slot(Pane::Terminal(*id)).filter(|slot| !app.copies.contains_key(&slot.pane)) {
            rows.extend(pane::screen(app, canvas, *id, slot.inner, Some(changed)));
        }
    }
    (!damage.terminals.is_empty()).then_some(rows)
}

fn everything(app: &mut App, canvas: &mut Canvas) {
    app.shown = Shown::default();
    canvas.start_over(app.plan.header.union(app.plan.body).union(app.plan.footer), app.look.theme.base);
    match app.focus {
        Focus::Sessions => sessions::list(app, canvas),
        Focus::Review => review::draw(app, canvas),
        _ => {}
    }
    for slot in app.plan.slots.clone() {
        match (slot.pane, app.focus) {
            (Pane::Terminal(id), _) => pane::draw(app, canvas, id, &slot),
            (Pane::Chat, Focus::Inspector(agent)) => inspector::draw(app, canvas, agent, padded(slot.inner)),
            (Pane::Chat, _) => chat::draw(app, canvas, padded(slot.inner)),
        }
    }
    app.plan.sidebar.into_iter().for_each(|area| sessions::sidebar(app, canvas, area));
    app.plan.rail.into_iter().for_each(|area| rail::draw(app, canvas, area));
    bars::header(app, canvas);
    bars::footer(app, canvas);
    dialog::draw(app, canvas);
    bars::toast(app, canvas);
}

/// With a blank column on each side.
fn padded(area: Rect) -> Rect {
    Rect { x: area.x + area.width.min(1), width: area.width.saturating_sub(2), ..area }
}

/// Takes up to `rows` from the top of `area`.
fn take_top(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    let taken = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    taken
}

fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

fn put<'a>(canvas: &mut Canvas, area: Rect, line: impl Into<Line<'a>>) {
    let area = area.intersection(canvas.buffer.area);
    if !area.is_empty() {
        canvas.buffer.set_line(area.x, area.y, &line.into(), area.width);
    }
}

/// `lead`, then as much of `text` as fits, and `right` at the right edge.
fn spread<'a>(lead: Vec<Span<'a>>, text: &str, style: Style, right: Vec<Span<'a>>, width: u16) -> Line<'a> {
    let (mut line, right_width) = (Line::from(lead), right.iter().map(Span::width).sum::<usize>());
    let room = usize::from(width).saturating_sub(line.width() + right_width);
    let text = Span::styled(text::fit(text, room.saturating_sub(usize::from(right_width > 0))), style);
    let gap = " ".repeat(room - text.width());
    line.extend([text, gap.into()].into_iter().chain(right));
    line
}

/// Draws a rounded box with words in its top and bottom borders, and gives the room inside.
fn boxed(canvas: &mut Canvas, area: Rect, style: Style, top: Line, bottom: Line) -> Rect {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
    let inner = block.inner(area);
    block.render(area, &mut canvas.buffer);
    label(canvas, Rect { y: area.y, height: area.height.min(1), ..inner }, top, false);
    label(canvas, Rect { y: area.bottom().saturating_sub(1), height: area.height.min(1), ..inner }, bottom, true);
    inner
}

/// Words set into a horizontal border.
fn label(canvas: &mut Canvas, border: Rect, mut words: Line, is_at_right: bool) {
    if words.width() > 0 && border.width > 2 {
        words.spans.insert(0, " ".into());
        words.push_span(" ");
        let width = words.width().min(usize::from(border.width - 2)) as u16;
        let area = Rect { x: if is_at_right { border.right() - width - 1 } else { border.x + 1 }, width, ..border };
        let base = canvas.buffer.cell(area.as_position()).map(|cell| Style::new().bg(cell.bg)).unwrap_or_default();
        canvas.clear(area, canvas.base.patch(base));
        put(canvas, area, words);
    }
}

fn vertical_rule(canvas: &mut Canvas, x: u16, area: Rect, style: Style) {
    area.rows().for_each(|row| put(canvas, Rect { x, width: 1, ..row }, Span::styled("│", style)));
}

/// The first of `count` rows to show so that `wanted` is among the `height` shown.
fn first_shown(wanted: usize, count: usize, height: usize) -> usize {
    (wanted + 2).saturating_sub(height).min(count.saturating_sub(height)).min(wanted)
}
