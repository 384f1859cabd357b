//! A terminal in its pane. A pane smaller than the terminal re-wraps line output, and crops a full-screen program.

use std::ops::Range;
use std::rc::Rc;

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ws_agent::TerminalId;
use ws_mux::layout::Pane;
use ws_mux::view::TerminalState;
use ws_pty::packed;
use ws_pty::screen::Screen;

use super::{boxed, label, put};
use crate::app::App;
use crate::app::plan::{Frame, Slot};
use crate::look::keymap::Context;
use crate::look::mark::{self, Mark};
use crate::outer::Canvas;
use crate::text;

pub fn draw(app: &mut App, canvas: &mut Canvas, id: TerminalId, slot: &Slot) {
    frame(app, canvas, id, slot);
    if app.copies.contains_key(&slot.pane) {
        copy_mode(app, canvas, slot.pane, slot.inner);
    } else if app.is_own_terminal(id) {
        put(canvas, slot.inner, Span::styled(" This ws is running in this terminal.", app.look.theme.muted));
    } else {
        screen(app, canvas, id, slot.inner, None);
    }
}

fn frame(app: &App, canvas: &mut Canvas, id: TerminalId, slot: &Slot) {
    let (theme, terminal) = (&app.look.theme, app.terminal(id));
    let (is_focused, needs_person) =
        (app.focused_pane() == slot.pane, terminal.is_some_and(|terminal| terminal.needs_person));
    let border = if is_focused {
        theme.accent
    } else if needs_person {
        theme.attention
    } else {
        theme.border
    };
    let mut notes = Vec::new();
    match terminal {
        Some(terminal) if terminal.state == TerminalState::Waiting && (needs_person || terminal.agent.is_some()) => {
            notes.push(Span::styled(
                "waiting for input",
                if needs_person { theme.attention.bold() } else { theme.muted },
            ));
        }
        Some(terminal) if !terminal.is_running() => {
            notes.push(Span::styled(mark::ending(terminal), Mark::of_terminal(terminal).style(theme)));
            notes.extend(
                terminal
                    .background
                    .first()
                    .map(|it| Span::styled(format!("{} runs on", text::fit(&it.name, 16)), theme.working)),
            );
        }
        _ => {}
    }
    if is_focused && app.contexts() == [Context::Terminal] {
        // A narrow pane has room for its title or for both notes.
        notes.retain(|_| slot.outer.width >= 60);
        notes.push(Span::styled("typing", theme.accent.bold()));
    }
    notes.extend(terminal.filter(|it| it.is_view_only).map(|_| Span::styled("view only", theme.muted)));
    notes.extend(app.is_zoomed.then(|| Span::styled("zoomed", theme.muted)));
    let notes: Line = notes.into_iter().flat_map(|note| [Span::styled(" · ", theme.muted), note]).skip(1).collect();

    let own_title =
        app.screens.get(&id).map(|watched| watched.screen.header.title.as_str()).filter(|title| !title.is_empty());
    let agents = app.session().into_iter().flat_map(|session| &session.agents);
    let seated = agents.filter_map(|agent| agent.outside.as_ref()).rfind(|outside| outside.terminal == Some(id));
    let own_title = seated.map(|outside| outside.name.as_str()).or(own_title);
    let title =
        terminal.and_then(|it| it.name.as_deref().or(own_title.filter(|_| it.agent.is_none())).or(Some(it.title())));
    let owner = terminal
        .and_then(|it| app.session()?.agent(it.agent?))
        .map(|agent| Span::styled(text::fit(&agent.name, 20), theme.muted));
    let room = usize::from(slot.outer.width)
        .saturating_sub(notes.width() + id.to_string().len() + if notes.width() > 0 { 10 } else { 7 });
    let title = Span::styled(
        text::fit(title.unwrap_or_default(), room),
        if is_focused { Style::new().bold() } else { Style::new() },
    );
    let title = Line::from(vec![Span::styled(format!("{id} "), theme.muted), title]);
    let top = Rect { y: slot.outer.y, height: slot.outer.height.min(1), ..slot.inner };
    match slot.frame {
        Frame::None => return,
        Frame::Box => _ = boxed(canvas, slot.outer, border, title, owner.map(Line::from).unwrap_or_default()),
        Frame::Rule => {
            put(canvas, top, Span::styled("─".repeat(top.width.into()), border));
            label(canvas, top, title, false);
        }
    }
    label(canvas, top, notes, true);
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

/// Draws a terminal's screen, or only its `changed` rows where that is enough. Gives the canvas rows it drew on.
pub fn screen(app: &App, canvas: &mut Canvas, id: TerminalId, area: Rect, changed: Option<&[u16]>) -> Vec<u16> {
    let Some(screen) = app.screens.get(&id).map(|watched| &watched.screen).filter(|_| !area.is_empty()) else {
        return Vec::new();
    };
    let (size, cursor) = (screen.header.size, screen.header.cursor);
    let fits = size.cols <= area.width && size.rows <= area.height;
    let is_wanted = |index: &u16| changed.is_none_or(|changed| !fits || changed.contains(index));
    let rows: Vec<_> =
        (0..area.height).filter(is_wanted).map(|index| Rect { y: area.y + index, height: 1, ..area }).collect();
    if changed.is_some() {
        rows.iter().for_each(|row| canvas.clear(*row, canvas.base));
    }
    let at = if fits || screen.header.alternate {
        let window = |at: u16, room: u16, length: u16| at.saturating_sub(room / 2).min(length.saturating_sub(room));
        let (left, top) = (window(cursor.col, area.width, size.cols), window(cursor.row, area.height, size.rows));
        for (row, source) in
            rows.iter().filter_map(|row| Some((row, screen.rows.get(usize::from(top + row.y - area.y))?)))
        {
            let line = packed::Line::unpack(source.text.as_bytes());
            paint(canvas, *row, &line, 0..line.cells.len(), left);
        }
        Some((cursor.col - left, cursor.row - top))
    } else {
        rewrap(canvas, screen, area, app.has_ended(id))
    };
    if app.keyboard() == Some(id) && app.dialog.is_none() {
        let at = at.filter(|_| cursor.visible).map(|(x, y)| Position::new(area.x + x.min(area.width - 1), area.y + y));
        canvas.cursor = at.map(|at| (at, cursor.shape));
    }
    rows.iter().map(|row| row.y).collect()
}

/// Draws the last lines of the screen at the pane's width. Gives where the cursor is among them.
fn rewrap(canvas: &mut Canvas, screen: &Screen, area: Rect, has_ended: bool) -> Option<(u16, u16)> {
    let (cursor, height) = (screen.header.cursor, usize::from(area.height));
    let mut end = screen.used_rows();
    if has_ended && end > 0 && screen.rows[end - 1].text.is_empty() {
        end -= 1;
    }
    // From the bottom up, each with the cursor's column if it is there.
    let mut rows: Vec<(Rc<packed::Line>, Range<usize>, Option<u16>)> = Vec::new();
    while end > 0 && rows.len() < height {
        let start = screen.rows[..end - 1].iter().rposition(|row| !row.wrapped).map_or(0, |last| last + 1);
        let source: String = screen.rows[start..end].iter().map(|row| row.text.as_str()).collect();
        let line = Rc::new(packed::Line::unpack(source.as_bytes()));
        let is_cursors = (start..end).contains(&usize::from(cursor.row));
        let mut column = is_cursors.then(|| {
            (usize::from(cursor.row) - start) * usize::from(screen.header.size.cols) + usize::from(cursor.col)
        });
        let (wrapped, first) = (line.wrap(area.width.into()), rows.len());
        for cells in wrapped {
            let width: usize = line.cells[cells.clone()].iter().map(|cell| usize::from(cell.width)).sum();
            let here = column.take_if(|column| *column < width || cells.end == line.cells.len());
            column = column.map(|column| column - width);
            rows.insert(first, (line.clone(), cells, here.map(|column| column as u16)));
        }
        end = start;
    }
    let mut found = None;
    for (row, (line, cells, column)) in area.rows().zip(rows.into_iter().take(height).rev()) {
        paint(canvas, row, &line, cells, 0);
        found = found.or(column.map(|column| (column, row.y - area.y)));
    }
    found
}

pub fn copy_mode(app: &mut App, canvas: &mut Canvas, pane: Pane, area: Rect) {
    let (theme, has_cursor) = (&app.look.theme, app.focused_pane() == pane && app.dialog.is_none());
    let Some(copy) = app.copies.get_mut(&pane) else { return };
    copy.resize(area.as_size());
    let selected = copy.selected_cells();
    for (row, (index, wrapped, cells)) in area.rows().zip(copy.visible()) {
        let line = &wrapped.line;
        paint(canvas, row, line, cells.clone(), 0);
        let (matches, selected) = (copy.matches(line), selected(index));
        let mut x = row.x;
        for number in cells.start..cells.end + usize::from(cells.end == line.cells.len()) {
            let cell = line.cells.get(number);
            let spot = Rect { x, width: cell.map_or(1, |cell| cell.width.into()), ..row }.intersection(row);
            if cell.is_some() && selected.contains(&number) {
                canvas.buffer.set_style(spot, Style::new().reversed());
            } else if matches.iter().any(|found| found.contains(&number)) {
                canvas.buffer.set_style(spot, theme.attention.reversed());
            }
            if has_cursor && copy.cursor == (index, number) && !spot.is_empty() {
                canvas.cursor = Some((spot.as_position(), 0));
            }
            x = x.saturating_add(spot.width);
        }
    }
    let (line, lines) = copy.position();
    let note = Span::styled(format!(" {line}/{lines} "), theme.attention.reversed());
    let width = (note.width() as u16).min(area.width);
    let corner = Rect { x: area.right() - width, width, height: area.height.min(1), ..area };
    canvas.clear(corner, theme.base);
    put(canvas, corner, note);
}
