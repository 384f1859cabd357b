//! Ways to look at a review, and what can be done with one part of it.

use ws_api::review::{DropPart, ReviewPart, TakePart, USUAL_CONTEXT};

use super::review::{RUNNING_GIT, finish, has_changes, open_attempt, reload_review};
use super::{Action, cycled, key};
use crate::app::dialog::{Dialog, Prompt};
use crate::app::{App, Effect, HERE};

const CONTEXTS: [u32; 3] = [USUAL_CONTEXT, 20, 100_000];

pub const ACTIONS: &[Action] = &[
    key("more-context", "Show more unchanged lines, up to the whole file", |app, _| step_context(app, 1))
        .when(has_changes),
    key("less-context", "Show fewer unchanged lines", |app, _| step_context(app, -1)).when(has_changes),
    key("find-in-changes", "Find words in the changes", find).when(has_changes),
    key("find-again", "Go to where they are next", |app, _| find_next(app))
        .when(|app| app.review.as_ref().is_some_and(|review| !review.view.query.is_empty())),
    key("seen", "Mark the file as seen until it changes, and go to the next", mark_seen).when(has_changes),
    key("only-new", "Show only what has changed since your last look, or all", toggle_only_new)
        .when(|app| has_changes(app) && app.review.as_ref().is_some_and(|review| !review.view.last_look.is_empty())),
    key("edit", "Open the file at this line in your editor", edit).when(has_changes),
    key("take-hunk", "Copy the hunk into your checkout, or without a worktree stage it", take_hunk).when(has_changes),
    key("take-file", "The same for the file", take_file).when(has_changes),
    key("drop-hunk", "Undo the hunk; the bin keeps the file as it was", drop_hunk).when(has_changes),
    key("drop-file", "The same for the file", drop_file).when(has_changes),
    key("next-attempt", "Review the next attempt at the task", |app, _| step_attempt(app, 1)).when(has_attempts),
    key("previous-attempt", "Review the previous attempt", |app, _| step_attempt(app, -1)).when(has_attempts),
];

pub fn has_attempts(app: &App) -> bool {
    app.subject_id().is_some_and(|session| !app.attempts_beside(session).is_empty())
}

fn step_context(app: &mut App, step: isize) {
    let Some(review) = &mut app.review else { return };
    let place = CONTEXTS.iter().position(|context| *context == review.view.context).unwrap_or(0);
    review.view.context = CONTEXTS[place.saturating_add_signed(step).min(CONTEXTS.len() - 1)];
    reload_review(app);
}

fn find(app: &mut App, _: &str) {
    app.prompt(Prompt::new("Find in the changes", "", |app, query| {
        if let Some(review) = &mut app.review {
            review.view.query = query;
            find_next(app);
        }
    }));
}

fn find_next(app: &mut App) {
    if app.review.as_mut().is_some_and(|review| !review.view.query.is_empty() && !review.find_next()) {
        app.show_info("No line has that");
    }
}

fn mark_seen(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    let Some(file) = review.shown_file().cloned() else { return };
    let agent = review.agent;
    let looked = app.local_state_mut().looked.entry(agent).or_default();
    looked.toggle_mark(&file);
    let looked = looked.clone();
    let Some(review) = app.review.as_mut().filter(|_| looked.is_marked(&file)) else { return };
    let unmarked: Vec<_> = review.shown_files().filter(|index| !looked.is_marked(&review.files[*index])).collect();
    if let Some(next) = unmarked.iter().find(|index| **index > review.file).or(unmarked.first()) {
        review.show_file(*next);
    }
}

fn toggle_only_new(app: &mut App, _: &str) {
    let Some(review) = &mut app.review else { return };
    review.view.is_only_new = !review.view.is_only_new;
    let first = if review.shown_file().is_some() { None } else { review.shown_files().next() };
    review.show_file(first.unwrap_or(review.file));
}

fn edit(app: &mut App, _: &str) {
    let Some(review) = &app.review else { return };
    if review.agent.machine() != HERE {
        return app.show_error("The file is on another machine; open a shell there to edit it");
    }
    if let Some((folder, file)) = review.extent.folder.as_ref().zip(review.shown_file()) {
        app.effects.push_back(Effect::EditFileAt { path: folder.join(&file.path), line: review.number_at_cursor() });
    }
}

fn take_part(app: &mut App, part: ReviewPart) {
    let Some(review) = &app.review else { return };
    let params = TakePart { session: review.agent.into(), part };
    app.dialog = Some(Dialog::Busy(RUNNING_GIT.into()));
    app.try_ask(params, finish);
}

fn drop_part(app: &mut App, part: ReviewPart) {
    let Some(review) = &app.review else { return };
    let params = DropPart { session: review.agent.into(), part };
    app.dialog = Some(Dialog::Busy(RUNNING_GIT.into()));
    app.try_ask(params, finish);
}

fn taking(app: &App, what: &str) -> String {
    let is_of_worktree = app.review.as_ref().is_some_and(|review| review.is_of_worktree());
    if is_of_worktree { format!("Take {what} into your checkout?") } else { format!("Stage {what}?") }
}

fn take_hunk(app: &mut App, _: &str) {
    if let Some((part, text)) = app.review.as_ref().and_then(|review| review.hunk_as_part()) {
        app.agree(&taking(app, "this hunk"), text, |app| take_part(app, part));
    }
}

fn take_file(app: &mut App, _: &str) {
    if let Some(part) = app.review.as_ref().and_then(|review| review.file_as_part()) {
        app.confirm(taking(app, &format!("the changes to {}", part.path)), |app| take_part(app, part));
    }
}

fn drop_hunk(app: &mut App, _: &str) {
    if let Some((part, text)) = app.review.as_ref().and_then(|review| review.hunk_as_part()) {
        app.agree("Drop this hunk?", text, |app| drop_part(app, part));
    }
}

fn drop_file(app: &mut App, _: &str) {
    if let Some(part) = app.review.as_ref().and_then(|review| review.file_as_part()) {
        app.confirm(format!("Drop the changes to {}?", part.path), |app| drop_part(app, part));
    }
}

fn step_attempt(app: &mut App, step: isize) {
    let Some(session) = app.current else { return };
    let ids: Vec<_> = app.attempts_beside(session).iter().map(|attempt| attempt.id).collect();
    if let Some(next) = cycled(&ids, Some(session), step) {
        open_attempt(app, next);
    }
}
