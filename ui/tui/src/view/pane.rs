//! A terminal in its pane. A pane smaller than the terminal re-wraps line output, and crops a full-screen program.

use std::ops::Range;
use std::rc::Rc;

use ratatui::layout::{Alignment, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_api::TerminalId;
use ws_api::layout::Pane;
use ws_api::terminal::{TerminalState, TerminalView};
use ws_pty::packed;
use ws_pty::screen::Screen;

use super::widgets::{badge, boxed, dotted, horizontal_rule, label, put, side_by_side, take_top};
use crate::app::App;
use crate::app::copy::Point;
use crate::app::geometry::{Border, Slot};
use crate::look::keymap::Context;
use crate::look::mark::{self, Mark};
use crate::look::theme::Theme;
use crate::outer::{Canvas, Cursor};
use crate::text;

/// A narrower pane has room for its title or for two notes, and not for both.
const TWO_NOTES_FROM_WIDTH: u16 = 60;

/// One row of a line that has been wrapped to a pane's width.
struct RewrappedRow {
    line: Rc<packed::Line>,
    cells: Range<usize>,
    /// It is `None` unless the cursor is in this row.
    cursor_column: Option<u16>,
}

pub fn draw(app: &mut App, canvas: &mut Canvas, id: TerminalId, slot: &Slot) {
    draw_border(app, canvas, id, slot);
    if app.copies.contains_key(&slot.pane) {
        copy_mode(app, canvas, slot.pane, slot.inner);
    } else if app.is_own_terminal(id) {
        put(canvas, slot.inner, Span::styled(" This ws is running in this terminal.", app.look.theme.muted));
    } else {
        screen(app, canvas, id, slot.inner, None);
    }
}

fn state_notes(terminal: &TerminalView, theme: &Theme) -> Vec<Span<'static>> {
    let mut notes = Vec::new();
    if !terminal.is_running() {
        notes.push(Span::styled(mark::ending(terminal), Mark::of_terminal(terminal).style(theme)));
        if let Some(process) = terminal.background.first() {
            notes.push(Span::styled(format!("{} runs on", text::fit(&process.name, 16)), theme.working));
        }
    } else if terminal.state == TerminalState::Waiting && (terminal.needs_person || terminal.agent.is_some()) {
        let style = if terminal.needs_person { theme.attention.bold() } else { theme.muted };
        notes.push(Span::styled("waiting for input", style));
    }
    notes
}

fn notes(app: &App, id: TerminalId, slot: &Slot) -> Line<'static> {
    let theme = &app.look.theme;
    let terminal = app.terminal(id);
    let mut notes = terminal.map(|terminal| state_notes(terminal, theme)).unwrap_or_default();
    if app.contexts() == [Context::Terminal] && app.typed_into().contains(&id) {
        if slot.outer.width < TWO_NOTES_FROM_WIDTH {
            notes.clear();
        }
        notes.push(Span::styled("typing", theme.accent.bold()));
    }
    if terminal.is_some_and(|terminal| terminal.is_view_only) {
        notes.push(Span::styled("view only", theme.muted));
    }
    if app.is_zoomed {
        notes.push(Span::styled("zoomed", theme.muted));
    }
    dotted(notes, theme.muted)
}

/// An agent's terminal is called by its command, whatever title its program sets.
fn title(app: &App, id: TerminalId) -> Option<String> {
    let session = app.session()?;
    let terminal = session.terminal(id)?;
    if terminal.name.is_some() || terminal.agent.is_some() {
        return Some(terminal.title().into());
    }
    let mut outside_agents = session.agents.iter().filter_map(|agent| agent.outside.as_ref());
    if let Some(agent) = outside_agents.rfind(|agent| agent.terminal == Some(id)) {
        return Some(agent.name.clone());
    }
    let programs_title = app.screens.get(&id).map(|watched| watched.screen.header.title.as_str());
    Some(match (programs_title.filter(|title| !title.is_empty()), &terminal.job) {
        // A shell's title stays while its jobs run.
        (Some(title), Some(job)) if !title.starts_with(job.as_str()) => format!("{job} · {title}"),
        (Some(title), _) => title.into(),
        (None, _) => terminal.title().into(),
    })
}

fn draw_border(app: &App, canvas: &mut Canvas, id: TerminalId, slot: &Slot) {
    let theme = &app.look.theme;
    let terminal = app.terminal(id);
    let is_focused = app.focused_pane() == slot.pane;
    let style = if is_focused {
        theme.accent
    } else if terminal.is_some_and(|terminal| terminal.needs_person) {
        theme.attention
    } else {
        theme.border
    };
    let notes = notes(app, id, slot);
    let decoration = if notes.width() > 0 { 10 } else { 7 };
    let room = usize::from(slot.outer.width).saturating_sub(notes.width() + id.to_string().len() + decoration);
    let title_style = if is_focused { Style::new().bold() } else { Style::new() };
    let title = Span::styled(text::fit(&title(app, id).unwrap_or_default(), room), title_style);
    let title = Line::from(vec![Span::styled(format!("{id} "), theme.muted), title]);
    let top = Rect { y: slot.outer.y, height: slot.outer.height.min(1), ..slot.inner };
    let [notes, title] = side_by_side(top, [notes, title]);
    match slot.border {
        Border::None => return,
        Border::Box => {
            let owner = terminal.and_then(|terminal| app.session()?.agent(terminal.agent?));
            let owner = Span::styled(text::fit(owner.map_or("", |agent| &agent.name), 20), theme.muted);
            boxed(canvas, slot.outer, style, title, owner.into());
        }
        Border::Rule => {
            horizontal_rule(canvas, top, style);
            label(canvas, top, title, Alignment::Left);
        }
    }
    label(canvas, top, notes, Alignment::Right);
}

/// Draws the cells of `line` that lie `skipped` columns or more into `cells`.
fn paint(canvas: &mut Canvas, row: Rect, line: &packed::Line, cells: Range<usize>, skipped: u16) {
    let mut column = 0;
    for cell in &line.cells[cells] {
        let end = column + u16::from(cell.width);
        if end > skipped + row.width {
            break;
        }
        if column >= skipped {
            canvas.put(Position::new(row.x + column - skipped, row.y), &line.text[cell.bytes.clone()], cell);
        }
        column = end;
    }
}

/// Draws a terminal's screen, or only its `changed` rows where that is enough. It gives the canvas rows that it drew on.
pub fn screen(app: &App, canvas: &mut Canvas, id: TerminalId, area: Rect, changed: Option<&[u16]>) -> Vec<u16> {
    let Some(screen) = app.screens.get(&id).map(|watched| &watched.screen).filter(|_| !area.is_empty()) else {
        return Vec::new();
    };
    let header = &screen.header;
    let fits = header.size.cols <= area.width && header.size.rows <= area.height;
    let mut rows: Vec<Rect> = area.rows().collect();
    if let Some(changed) = changed {
        if fits {
            rows.retain(|row| changed.contains(&(row.y - area.y)));
        }
        for row in &rows {
            canvas.clear(*row, canvas.base);
        }
    }
    let cursor = if fits || header.alternate {
        Some(draw_cropped(canvas, screen, area, &rows))
    } else {
        // A command that has ended leaves its cursor on an empty line, which is not worth a row.
        let mut used_rows = screen.used_rows();
        if app.has_ended(id) && used_rows > 0 && screen.rows[used_rows - 1].text.is_empty() {
            used_rows -= 1;
        }
        draw_rewrapped(canvas, screen, used_rows, area)
    };
    if app.keyboard() == Some(id) && app.dialog.is_none() {
        canvas.cursor = cursor.filter(|_| header.cursor.visible).map(|cursor| Cursor {
            position: Position::new(area.x + cursor.x.min(area.width - 1), area.y + cursor.y),
            shape: header.cursor.shape,
        });
    }
    rows.iter().map(|row| row.y).collect()
}

/// Draws those `rows` of the part of the screen that is around its cursor. It gives the cursor's place in the pane.
fn draw_cropped(canvas: &mut Canvas, screen: &Screen, area: Rect, rows: &[Rect]) -> Position {
    let size = screen.header.size;
    let cursor = screen.header.cursor;
    let left = cursor.col.saturating_sub(area.width / 2).min(size.cols.saturating_sub(area.width));
    let top = cursor.row.saturating_sub(area.height / 2).min(size.rows.saturating_sub(area.height));
    for row in rows {
        if let Some(source) = screen.rows.get(usize::from(top + row.y - area.y)) {
            let line = packed::Line::unpack(source.text.as_bytes());
            paint(canvas, *row, &line, 0..line.cells.len(), left);
        }
    }
    Position::new(cursor.col - left, cursor.row - top)
}

/// Joins the screen's `rows`, which are one line, and wraps that at another width.
fn rewrap_line(screen: &Screen, rows: Range<usize>, width: u16) -> Vec<RewrappedRow> {
    let source: String = screen.rows[rows.clone()].iter().map(|row| row.text.as_str()).collect();
    let line = Rc::new(packed::Line::unpack(source.as_bytes()));
    let cursor = screen.header.cursor;
    let mut columns_to_cursor = None;
    if rows.contains(&usize::from(cursor.row)) {
        let rows_before = usize::from(cursor.row) - rows.start;
        columns_to_cursor = Some(rows_before * usize::from(screen.header.size.cols) + usize::from(cursor.col));
    }
    let mut rewrapped = Vec::new();
    for cells in line.wrap(width.into()) {
        let row_width: usize = line.cells[cells.clone()].iter().map(|cell| usize::from(cell.width)).sum();
        let is_last = cells.end == line.cells.len();
        let cursor_column = columns_to_cursor.take_if(|columns| *columns < row_width || is_last);
        if let Some(columns) = &mut columns_to_cursor {
            *columns -= row_width;
        }
        rewrapped.push(RewrappedRow { line: line.clone(), cells, cursor_column: cursor_column.map(|at| at as u16) });
    }
    rewrapped
}

/// Draws the last lines before the screen's row `end` at the pane's width. It gives the cursor's place among them.
fn draw_rewrapped(canvas: &mut Canvas, screen: &Screen, mut end: usize, area: Rect) -> Option<Position> {
    let height = usize::from(area.height);
    let mut from_bottom = Vec::new();
    while end > 0 && from_bottom.len() < height {
        let start = screen.rows[..end - 1].iter().rposition(|row| !row.wrapped).map_or(0, |last| last + 1);
        from_bottom.extend(rewrap_line(screen, start..end, area.width).into_iter().rev());
        end = start;
    }
    let mut cursor = None;
    for (row, rewrapped) in area.rows().zip(from_bottom.into_iter().take(height).rev()) {
        paint(canvas, row, &rewrapped.line, rewrapped.cells, 0);
        if let Some(column) = rewrapped.cursor_column {
            cursor = Some(Position::new(column, row.y - area.y));
        }
    }
    cursor
}

pub fn copy_mode(app: &mut App, canvas: &mut Canvas, pane: Pane, mut area: Rect) {
    let theme = &app.look.theme;
    let has_cursor = app.focused_pane() == pane && app.dialog.is_none();
    let Some(copy) = app.copies.get_mut(&pane) else { return };
    copy.resize(area.as_size());
    let selection = copy.selected_range();
    for (row, visible) in area.rows().zip(copy.visible()) {
        let line = &visible.wrapped.line;
        let mut cells = visible.cells;
        paint(canvas, row, line, cells.clone(), 0);
        let matches = copy.matches(line);
        let selected = selection.map_or(0..0, |range| copy.selected_cells(range, visible.line_index));
        // The cursor can stand past the end of a line.
        if cells.end == line.cells.len() {
            cells.end += 1;
        }
        let mut x = row.x;
        for index in cells {
            let cell = line.cells.get(index);
            let cell_area = Rect { x, width: cell.map_or(1, |cell| cell.width.into()), ..row }.intersection(row);
            if cell.is_some() && selected.contains(&index) {
                canvas.buffer.set_style(cell_area, Style::new().reversed());
            } else if matches.iter().any(|found| found.contains(&index)) {
                canvas.buffer.set_style(cell_area, theme.attention.reversed());
            }
            if has_cursor && copy.cursor == (Point { line: visible.line_index, cell: index }) && !cell_area.is_empty() {
                canvas.cursor = Some(Cursor { position: cell_area.as_position(), shape: 0 });
            }
            x = x.saturating_add(cell_area.width);
        }
    }
    let position = format!(" {}/{} ", copy.cursor.line + 1, copy.line_count());
    badge(canvas, take_top(&mut area, 1), Span::styled(position, theme.attention.reversed()));
}
