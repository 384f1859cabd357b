//! Keys that move through whatever has the focus.

use ws_mux::layout::Pane;

use super::{Action, key};
use crate::app::dialog::Dialog;
use crate::app::editor::Motion;
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    key("accept", "Accept", |app, _| app.accept_dialog()),
    key("open", "Open it", open).when(|app| app.focus != Focus::Sessions || app.draft().is_empty()),
    key("back", "Go back", back),
    key("up", "Up", |app, _| move_vertically(app, -1)),
    key("down", "Down", |app, _| move_vertically(app, 1)),
    key("page-up", "Up a page", |app, _| page(app, -2)),
    key("page-down", "Down a page", |app, _| page(app, 2)),
    key("half-page-up", "Up half a page", |app, _| page(app, -1)),
    key("half-page-down", "Down half a page", |app, _| page(app, 1)),
    key("top", "To the top", |app, _| move_vertically(app, isize::MIN)),
    key("bottom", "To the bottom", |app, _| move_vertically(app, isize::MAX)),
    key("left", "Left", |app, _| go(app, Motion::Left)),
    key("right", "Right", |app, _| go(app, Motion::Right)),
    key("word-left", "Back a word", |app, _| go(app, Motion::WordLeft)),
    key("word-right", "Forward a word", |app, _| go(app, Motion::WordRight)),
    key("word-end", "To the end of the word", |app, _| go(app, Motion::WordEnd)),
    key("line-start", "To the start of the line", |app, _| go(app, Motion::LineStart)),
    key("line-end", "To the end of the line", |app, _| go(app, Motion::LineEnd)),
];

fn go(app: &mut App, motion: Motion) {
    if let Some(Dialog::Pages(pages)) = &mut app.dialog {
        return pages.turn(match motion {
            Motion::Left => -1,
            Motion::LineStart => isize::MIN,
            Motion::LineEnd => isize::MAX,
            _ => 1,
        });
    }
    match (app.dialog.is_some(), app.copy_mode()) {
        (false, Some(copy)) => copy.go(motion),
        _ => app.edit(|editor| editor.go(motion)),
    }
}

fn page(app: &mut App, halves: isize) {
    let height = if app.dialog.is_some() || app.focus == Focus::Review {
        app.plan.body.height * 2 / 3
    } else {
        app.text_area(app.focused_pane()).height
    };
    move_vertically(app, halves * (height as isize - 1).max(4) / 2);
}

fn stepped<T: Copy + PartialEq>(items: impl Iterator<Item = T>, current: T, rows: isize) -> T {
    let items: Vec<T> = items.collect();
    let at = items.iter().position(|item| *item == current).unwrap_or(0).saturating_add_signed(rows);
    items.get(at).or(items.last()).copied().unwrap_or(current)
}

/// One row moves a cursor or a selection. More scroll a transcript, where one is in view.
pub fn move_vertically(app: &mut App, rows: isize) {
    let (pane, is_one_row) = (app.focused_pane(), rows.unsigned_abs() == 1);
    if app.dialog.is_some() {
        return app.move_in_dialog(rows);
    }
    if let Some(copy) = app.copy_mode() {
        copy.go_vertically(rows);
        return if rows > 1 {
            app.scroll_copy(pane, 0)
        };
    }
    match (app.focus, app.session()) {
        (Focus::Agents(id), Some(session)) => {
            app.set_focus(Focus::Agents(stepped(session.agents.iter().map(|it| it.id), id, rows)))
        }
        (Focus::Terminals(id), Some(session)) => {
            app.focus = Focus::Terminals(stepped(session.terminals.iter().map(|it| it.id), id, rows))
        }
        (Focus::Review, _) => app.review.iter_mut().for_each(|review| review.step_line(rows)),
        (Focus::Question(_), _) => app.question_scroll = app.question_scroll.saturating_add_signed(rows),
        (Focus::Sessions, _) if is_one_row && !app.completions().is_empty() => app.move_in_composer(rows),
        (Focus::Sessions, _) if is_one_row || !app.list.is_peeking => {
            let sessions = app.listed_sessions();
            app.list.selected = app.list.selected.map(|id| stepped(sessions.iter().map(|it| it.id), id, rows));
        }
        (Focus::Pane, _) if is_one_row && pane == Pane::Chat => app.move_in_composer(rows),
        _ => _ = app.with_transcript(|transcript, height, pen| transcript.scroll(rows, height, pen)),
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
    if app.copy_mode().is_some_and(|copy| copy.selection.take().is_some()) || app.copies.remove(&pane).is_some() {
        return;
    }
    match app.focus {
        _ if app.is_solo => app.detach(),
        _ if app.is_zoomed => app.is_zoomed = false,
        Focus::Sessions if app.list.is_peeking => app.list.is_peeking = false,
        Focus::Inspector(id) => app.set_focus(Focus::Agents(id)),
        Focus::Pane => app.focus_pane(Pane::Chat),
        _ => app.set_focus(Focus::Pane),
    }
}
