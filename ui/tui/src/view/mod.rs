//! Drawing. A change to a terminal's text repaints only its rows, and anything else repaints the canvas.

mod chat;
mod composer;
mod dialog;
mod fleet_row;
mod footer;
mod header;
mod inspector;
mod list;
mod pane;
mod question;
mod rail;
mod review;
mod review_diff;
mod sessions;
mod widgets;

use ratatui::style::Style;
use ws_api::layout::Pane;

use self::widgets::{clear_for_box, padded};
use crate::app::{App, Focus, LastFrame};
use crate::outer::Canvas;

/// Gives the rows of the canvas that may have changed, or `None` when nothing has.
pub fn draw(app: &mut App, canvas: &mut Canvas) -> Option<Vec<u16>> {
    let damage = std::mem::take(&mut app.damage);
    if !app.is_ready() || (!damage.is_everything && damage.terminals.is_empty()) {
        return None;
    }
    let is_covered = app.dialog.is_some() || app.toast.is_some() || (app.is_lone_terminal && app.keys.is_prefixed);
    let is_under_popup = app.popup().is_some_and(|popup| damage.terminals.keys().any(|id| *id != popup));
    if damage.is_everything || is_covered || is_under_popup {
        draw_everything(app, canvas);
        return Some((0..canvas.buffer.area.height).collect());
    }
    let mut rows = Vec::new();
    for (id, changed) in &damage.terminals {
        if let Some(slot) = app.geometry.slot(Pane::Terminal(*id)).filter(|slot| !app.copies.contains_key(&slot.pane)) {
            rows.extend(pane::screen(app, canvas, *id, slot.inner, Some(changed)));
        }
    }
    Some(rows)
}

fn draw_everything(app: &mut App, canvas: &mut Canvas) {
    app.last_frame = LastFrame::default();
    let whole = app.geometry.header.union(app.geometry.body).union(app.geometry.footer);
    canvas.start_over(whole, app.look.theme.base);
    match app.focus {
        Focus::Sessions => sessions::full_list(app, canvas),
        Focus::Review => review::draw(app, canvas),
        _ => {}
    }
    let mut slots = app.geometry.slots.clone();
    let popup = slots.pop_if(|slot| app.popup().map(Pane::Terminal) == Some(slot.pane));
    for slot in slots {
        match (slot.pane, app.focus) {
            (Pane::Terminal(id), _) => pane::draw(app, canvas, id, &slot),
            (Pane::Chat, Focus::Inspector(agent)) => inspector::draw(app, canvas, agent, padded(slot.inner)),
            (Pane::Chat, _) => chat::draw(app, canvas, padded(slot.inner)),
        }
    }
    if let Some(area) = app.geometry.sidebar {
        sessions::sidebar(app, canvas, area);
    }
    if let Some(area) = app.geometry.rail {
        rail::draw(app, canvas, area);
    }
    if let Some((id, slot)) = app.popup().zip(popup) {
        canvas.buffer.set_style(app.geometry.body, Style::new().dim());
        clear_for_box(canvas, slot.outer);
        pane::draw(app, canvas, id, &slot);
    }
    header::draw(app, canvas);
    footer::draw(app, canvas);
    dialog::draw(app, canvas);
    footer::toast(app, canvas);
}
