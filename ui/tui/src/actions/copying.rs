//! Copy mode, and pasting what was copied.

use super::{Action, command, key};
use crate::app::copy::Direction::{self, Backward, Forward};
use crate::app::copy::{Jump, Landing, SelectionUnit, Syntax};
use crate::app::dialog::Choice;
use crate::app::editor::Motion;
use crate::app::{App, CopyStart};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("copy-mode", "Scroll, search and copy", |app, _| enter(app, CopyStart::Keys)),
    command("scroll-back", "Scroll up a page", |app, _| enter(app, CopyStart::PageUp)),
    command("find", "Search upward", |app, _| enter(app, CopyStart::Search)),
    command("paste", "Paste what was last copied", |app, _| app.paste(app.copied[0].clone())).when(has_copied),
    command("paste-earlier", "Choose an earlier copy to paste", paste_earlier).when(has_copied),
    key("select", "Select characters", |app, _| select(app, SelectionUnit::Characters)),
    key("select-lines", "Select lines", |app, _| select(app, SelectionUnit::Lines)),
    key("select-block", "Select a rectangle", |app, _| select(app, SelectionUnit::Block)),
    key("copy", "Copy the selection, or the line, and leave", copy),
    key("search-down", "Search downward", |app, _| app.ask_what_to_find(Forward, Syntax::PlainText)),
    key("search-up", "Search upward", |app, _| app.ask_what_to_find(Backward, Syntax::PlainText)),
    key("regex-down", "Search downward for a regular expression", |app, _| {
        app.ask_what_to_find(Forward, Syntax::Regex)
    }),
    key("regex-up", "Search upward for a regular expression", |app, _| app.ask_what_to_find(Backward, Syntax::Regex)),
    key("search-again", "Go to the next match", |app, _| app.find_again(Forward)),
    key("search-reverse", "Go to the previous match", |app, _| app.find_again(Backward)),
    key("long-word-left", "Back a word, as spaces divide them", |app, _| by_long_words(app, Motion::WordLeft))
        .counted(),
    key("long-word-right", "Forward such a word", |app, _| by_long_words(app, Motion::WordRight)).counted(),
    key("long-word-end", "To the end of such a word", |app, _| by_long_words(app, Motion::WordEnd)).counted(),
    key("jump-right", "Forward to the character typed next", |app, _| jump(app, Forward, Landing::On)),
    key("jump-left", "Back to the character typed next", |app, _| jump(app, Backward, Landing::On)),
    key("jump-right-before", "Forward to just before it", |app, _| jump(app, Forward, Landing::Beside)),
    key("jump-left-after", "Back to just after it", |app, _| jump(app, Backward, Landing::Beside)),
    key("jump-again", "Repeat the jump", |app, _| jump_again(app, Forward)).counted(),
    key("jump-reverse", "Repeat the jump the other way", |app, _| jump_again(app, Backward)).counted(),
    key("previous-prompt", "Back to the prompt before", |app, _| go_to_prompt(app, Backward)).counted(),
    key("next-prompt", "Forward to the next prompt", |app, _| go_to_prompt(app, Forward)).counted(),
];

/// A copy is listed and searched by this much of its start.
const LABEL_WIDTH: usize = 200;

fn has_copied(app: &App) -> bool {
    !app.copied.is_empty()
}

fn enter(app: &mut App, start: CopyStart) {
    app.start_copy_mode(app.focused_pane(), start);
}

fn paste_earlier(app: &mut App, _: &str) {
    let choice = |_: &App, copied: &String| Choice::new(text::fit(copied, LABEL_WIDTH), "");
    app.pick_from("Paste", app.copied.clone(), choice, App::paste);
}

fn select(app: &mut App, unit: SelectionUnit) {
    if let Some(copy) = app.copy_mode() {
        copy.toggle_selection(unit);
    }
}

fn copy(app: &mut App, _: &str) {
    app.copy_selection(app.focused_pane());
    app.copies.remove(&app.focused_pane());
}

fn by_long_words(app: &mut App, motion: Motion) {
    if let Some(copy) = app.copy_mode() {
        copy.go_by_long_words(motion);
    }
}

fn jump(app: &mut App, direction: Direction, landing: Landing) {
    let count = app.take_count();
    if let Some(copy) = app.copy_mode() {
        copy.motions.awaited = Some(Jump { direction, landing, count });
    }
}

fn go_to_prompt(app: &mut App, direction: Direction) {
    if app.copy_mode().is_some_and(|copy| !copy.go_to_prompt(direction)) {
        app.show_info(if direction == Backward { "No earlier prompt" } else { "No later prompt" });
    }
}

fn jump_again(app: &mut App, relative: Direction) {
    if let Some(copy) = app.copy_mode() {
        copy.jump_again(relative);
    }
}
