//! Writing and sending text.

use super::{Action, agents, key};
use crate::app::editor::{Editor, Motion};
use crate::app::{App, Effect, Focus};

pub const ACTIONS: &[Action] = &[
    key("send", "Send, or queue during a turn", |app, _| app.send_draft()),
    key("newline", "Start a new line", |app, _| app.edit(|editor| editor.insert("\n"))),
    key("cancel", "Clear the draft, else interrupt, else detach", cancel),
    key("edit-draft", "Edit the draft in $EDITOR", |app, _| {
        app.effects.push_back(Effect::EditDraft(app.draft().into()))
    })
    .when(App::is_composing),
    key("earlier-message", "Search what you have sent before", |app, _| app.search_prompts()),
    key("delete-left", "Delete the character before", |app, _| delete(app, Motion::Left)),
    key("delete-right", "Delete the character after", |app, _| delete(app, Motion::Right)),
    key("cut-word-left", "Cut the word before", |app, _| delete(app, Motion::WordLeft)),
    key("cut-word-right", "Cut the word after", |app, _| delete(app, Motion::WordRight)),
    key("cut-line-left", "Cut to the start of the line", |app, _| delete(app, Motion::LineStart)),
    key("cut-line-right", "Cut to the end of the line", |app, _| delete(app, Motion::LineEnd)),
    key("yank", "Put back what was cut", |app, _| app.edit(Editor::yank)),
    key("undo", "Undo", |app, _| app.edit(Editor::undo)),
];

fn delete(app: &mut App, motion: Motion) {
    app.edit(|editor| editor.delete(motion));
}

fn cancel(app: &mut App, _: &str) {
    let was_warned = std::mem::take(&mut app.keys.is_leaving) && app.keys.previous_action == Some("cancel");
    if !app.draft().is_empty() {
        app.edit(Editor::clear);
    } else if app.focus == Focus::Sessions || was_warned {
        app.detach();
    } else if agents::can_interrupt(app) {
        agents::interrupt(app, "");
    } else {
        app.keys.is_leaving = true;
        app.show_info("Press it again to detach");
    }
}
