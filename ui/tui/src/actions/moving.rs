//! Keys that move through whatever has the focus.

use ws_api::layout::Pane;

use super::{Action, key};
use crate::app::dialog::Dialog;
use crate::app::editor::Motion;
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    key("accept", "Accept", |app, _| app.accept_dialog()),
    key("open", "Open it", open).when(|app| app.focus != Focus::Sessions || app.draft().is_empty()),
    key("back", "Go back", back),
    key("up", "Up", |app, _| move_vertically(app, -1)).counted(),
    key("down", "Down", |app, _| move_vertically(app, 1)).counted(),
    key("page-up", "Up a page", |app, _| page(app, -2)).counted(),
    key("page-down", "Down a page", |app, _| page(app, 2)).counted(),
    key("half-page-up", "Up half a page", |app, _| page(app, -1)).counted(),
    key("half-page-down", "Down half a page", |app, _| page(app, 1)).counted(),
    key("top", "To the top", |app, _| move_vertically(app, isize::MIN)),
    key("bottom", "To the bottom", |app, _| move_vertically(app, isize::MAX)),
    key("left", "Left", |app, _| go(app, Motion::Left)).counted(),
    key("right", "Right", |app, _| go(app, Motion::Right)).counted(),
    key("word-left", "Back a word", |app, _| go(app, Motion::WordLeft)).counted(),
    key("word-right", "Forward a word", |app, _| go(app, Motion::WordRight)).counted(),
    key("word-end", "To the end of the word", |app, _| go(app, Motion::WordEnd)).counted(),
    key("line-start", "To the start of the line", |app, _| go(app, Motion::LineStart)),
    key("line-end", "To the end of the line", |app, _| go(app, Motion::LineEnd)),
];

fn go(app: &mut App, motion: Motion) {
    if let Some(Dialog::Pages(pages)) = &mut app.dialog {
        pages.turn(match motion {
            Motion::Left => -1,
            Motion::LineStart => isize::MIN,
            Motion::LineEnd => isize::MAX,
            _ => 1,
        });
    } else if app.dialog.is_none()
        && let Some(copy) = app.copy_mode()
    {
        copy.go(motion);
    } else {
        app.edit(|editor| editor.go(motion));
    }
}

fn page(app: &mut App, half_pages: isize) {
    let height = if app.dialog.is_some() || app.focus == Focus::Review {
        app.geometry.body.height * 2 / 3
    } else {
        app.text_area(app.focused_pane()).height
    };
    move_vertically(app, half_pages * (height as isize - 1).max(4) / 2);
}

/// The item `rows` places from `current`. It stops at the ends.
fn stepped<T: Copy + PartialEq>(items: &[T], current: T, rows: isize) -> T {
    let index = items.iter().position(|item| *item == current).unwrap_or(0).saturating_add_signed(rows);
    items.get(index).or(items.last()).copied().unwrap_or(current)
}

/// One row moves a cursor or a selection. More scroll a transcript, where one is in view.
pub fn move_vertically(app: &mut App, rows: isize) {
    let pane = app.focused_pane();
    let is_one_row = rows.unsigned_abs() == 1;
    if app.dialog.is_some() {
        return app.move_in_dialog(rows);
    }
    if let Some(copy) = app.copy_mode() {
        copy.go_vertically(rows);
        if rows > 1 {
            app.leave_copy_mode_at_end(pane);
        }
        return;
    }
    match app.focus {
        Focus::Agents(id) if let Some(session) = app.session() => {
            let ids: Vec<_> = session.agents.iter().map(|agent| agent.id).collect();
            app.set_focus(Focus::Agents(stepped(&ids, id, rows)));
        }
        Focus::Terminals(id) if let Some(session) = app.session() => {
            let ids: Vec<_> = session.terminals.iter().map(|terminal| terminal.id).collect();
            // Unlike `set_focus`, this keeps the zoom.
            app.focus = Focus::Terminals(stepped(&ids, id, rows));
        }
        Focus::Review if let Some(review) = &mut app.review => review.step_line(rows),
        Focus::Question(_) => app.question_scroll = app.question_scroll.saturating_add_signed(rows),
        Focus::Sessions if is_one_row && !app.completions().is_empty() => app.move_in_composer(rows),
        Focus::Sessions if is_one_row || !app.list.is_peeking => move_in_session_list(app, rows),
        Focus::Pane if is_one_row && pane == Pane::Chat => app.move_in_composer(rows),
        _ => app.scroll_transcript(rows),
    }
}

fn move_in_session_list(app: &mut App, rows: isize) {
    let Some(selected) = app.list.selected else { return };
    let ids: Vec<_> = app.listed_sessions().iter().map(|session| session.id).collect();
    let selected = stepped(&ids, selected, rows);
    app.list.selected = Some(selected);
    if rows > 0 && ids.last() == Some(&selected) {
        app.load_older_sessions();
    }
}

fn open(app: &mut App, _: &str) {
    match app.focus {
        Focus::Sessions => app.open(app.list.selected),
        Focus::Agents(id) => match app.session().and_then(|session| session.agent(id)?.outside.as_ref()?.terminal) {
            Some(terminal) => app.focus_terminal(terminal),
            None => app.set_focus(Focus::Inspector(id)),
        },
        _ => {}
    }
}

fn back(app: &mut App, _: &str) {
    let pane = app.focused_pane();
    if app.dialog.is_some() {
        return app.cancel_dialog();
    }
    if let Some(copy) = app.copy_mode() {
        if copy.selection.is_some() {
            copy.selection = None;
        } else {
            app.copies.remove(&pane);
        }
        return;
    }
    match app.focus {
        _ if app.is_lone_terminal => app.detach(),
        _ if app.is_zoomed => app.is_zoomed = false,
        Focus::Sessions if app.list.is_peeking => app.list.is_peeking = false,
        Focus::Sessions if !app.list.marked.is_empty() => app.list.marked.clear(),
        Focus::Sessions if !app.list.filter.is_empty() => app.list.filter.clear(),
        Focus::Inspector(id) => app.set_focus(Focus::Agents(id)),
        Focus::Pane => app.focus_pane(Pane::Chat),
        _ => app.set_focus(Focus::Pane),
    }
}
