//! Answering what agents ask of a person.

use ws_api::request::{AnswerRequest, ReplyToRequest, RequestView, Verdict};

use super::{Action, command, server_command};
use crate::app::dialog::{Choice, Picker};
use crate::app::{App, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    server_command("approve", |app, id| answer(app, id, Verdict::Approve)).when(has_requests),
    server_command("always", |app, id| answer(app, id, Verdict::Always)).when(has_rule),
    server_command("everywhere", |app, id| answer(app, id, Verdict::Everywhere)).when(has_rule),
    server_command("deny", |app, id| answer(app, id, Verdict::Deny)).when(has_requests),
    command("requests", "List the requests of all sessions", list).when(|app| !app.waiting_requests().is_empty()),
];

fn has_requests(app: &App) -> bool {
    app.subject().is_some_and(|session| !session.requests.is_empty())
}

fn has_rule(app: &App) -> bool {
    app.subject().is_some_and(|session| session.requests.iter().any(|request| request.rule.is_some()))
}

fn show(app: &mut App, request: RequestView) {
    app.open(Some(request.session));
    app.set_focus(Focus::Question(request.id));
}

fn list(app: &mut App, _: &str) {
    let choice = |app: &App, request: &RequestView| {
        let name = app.sessions.get(&request.session).map_or("", |session| &session.name);
        Choice::new(text::fit(name, 28), format!("{}: {}", request.action, request.subject))
    };
    app.pick_from("Requests", app.waiting_requests().into_iter().cloned().collect(), choice, show);
}

fn answer_picker(request: &RequestView) -> Picker {
    let mut choices = Vec::new();
    for (place, choice) in request.choices.iter().flatten().enumerate() {
        choices.push(Choice::new(choice, request.choice_notes.get(place).cloned().unwrap_or_default()));
    }
    let title = if request.is_multiple_choice { "Your answer, or several numbers with commas" } else { "Your answer" };
    let id = request.id;
    let session = request.session;
    let mut picker = Picker::new(title, choices, "", move |app, text| {
        app.tell(ReplyToRequest { request: id, text, session: Some(session.into()) });
    });
    picker.takes_any = !request.is_plan;
    picker
}

/// Nothing is approved unseen: a request that is not wholly on screen is brought there first.
fn answer(app: &mut App, named: &str, verdict: Verdict) {
    let Some(first) = app.subject().and_then(|session| session.requests.first()).cloned() else { return };
    let session = first.session;
    let shown = app.last_frame.request;
    let id = if !named.is_empty() {
        match named.parse() {
            Ok(id) => id,
            Err(error) => return app.show_error(error),
        }
    } else if let Focus::Question(focused) = app.focus {
        // A key that was typed ahead must not answer the request after the one that it was meant for.
        if shown.is_none_or(|shown| shown.id != focused) {
            return;
        }
        focused
    } else if let Some(shown) = shown.filter(|shown| shown.is_whole || verdict == Verdict::Deny) {
        shown.id
    } else {
        return show(app, first);
    };

    let request = app.subject().and_then(|session| session.requests.iter().find(|request| request.id == id));
    if verdict != Verdict::Deny
        && let Some(request) = request.filter(|request| request.choices.is_some())
    {
        return app.pick(answer_picker(request));
    }

    let is_going_through_all = app.focus == Focus::Question(id);
    app.ask(AnswerRequest { request: Some(id), verdict, session: Some(session.into()) }, move |app, report| {
        app.show_report(report);
        let next = app.waiting_requests().into_iter().find(|next| next.id != id || next.session != session).cloned();
        if is_going_through_all && let Some(next) = next {
            show(app, next);
        }
    });
    app.hold_input();
}
