//! A session's past: rewinding, snapshots, branches, replay and search.

use ws_agent::event::Record;
use ws_agent::{EventId, SessionId};
use ws_mux::protocol::{Refusal, Remedy, Request, Sent};
use ws_mux::view::{Hit, Point, PointKind};

use super::{Action, command, has_own_loop, has_subject, in_workspace};
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::app::{App, Focus};
use crate::{export, text};

pub const ACTIONS: &[Action] = &[
    command("compact", "Summarise the conversation to make room", |app, focus| app.send(format!("/compact {focus}")))
        .when(has_own_loop),
    command("rewind", "Go back to an earlier prompt", rewind).when(has_own_loop),
    command("branch", "Copy the conversation into a new session", branch).when(has_own_loop),
    command("snapshot", "Save the project's files as they are", |app, label| app.send(format!("/snapshot {label}")))
        .when(has_subject),
    command("rollback", "Put the project's files back", rollback).when(has_subject),
    command("replay", "Go through the conversation step by step", replay).when(has_subject),
    command("resume", "Open an earlier session by its name", resume).when(|app| !app.fleet.is_empty()),
    command("search", "Find words in all sessions", search).when(in_workspace),
];

/// The latest first.
fn pick_point(app: &mut App, title: &'static str, of_files: bool, then: fn(&mut App, SessionId, Point)) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    app.ask(Request::Points(session), move |app, mut points: Vec<Point>| {
        points.retain(|point| (point.kind == PointKind::Snapshot) == of_files);
        if points.is_empty() {
            return app.inform("There is nothing to go back to yet");
        }
        let choice = |point: &Point| Choice {
            label: text::fit(&point.text, 56),
            keys: text::age(app.now - point.at),
            ..Choice::new(point.id, if point.kind == PointKind::Tip { "and its answer" } else { "" })
        };
        let choices = points.iter().rev().map(choice).collect();
        app.pick(Picker::new(title, choices, "", move |app, id| {
            points.into_iter().filter(|point| point.id.to_string() == id).for_each(|point| then(app, session, point));
        }));
    });
    app.hold_input();
}

/// Shows what a command would do to the files and runs it if the person agrees. On the way it asks what to do about files
/// that someone else changed, or that do not fit in the bin.
fn go_back(app: &mut App, session: SessionId, command: String, draft: Option<String>) {
    let request = Request::Send { target: session.into(), text: Some(format!("{command} preview")), unattended: false };
    app.ask_or(request, move |app, sent: Result<Sent, Refusal>| {
        let (title, choices, message) = match sent {
            Ok(sent) => {
                let preview = sent.notice.unwrap_or_default();
                return app.agree("Put the files back?", preview, move |app| run(app, session, command, draft));
            }
            Err(Refusal { remedy: Some(Remedy::ChooseFiles), message }) => {
                let choices = vec![
                    Choice::new("keep", "leave those files as they left them"),
                    Choice::new("lines", "take out only this session's lines, where that can be done"),
                    Choice::new("all", "put them back too; the bin keeps their versions"),
                ];
                ("Someone else changed some of the files", choices, message)
            }
            Err(Refusal { remedy: Some(Remedy::Force), message }) => {
                let choices =
                    vec![Choice::new("keep", "leave those files"), Choice::new("force", "keep no copy of them")];
                ("Some files do not fit in the bin", choices, message)
            }
            Err(refusal) => return app.complain(refusal.message),
        };
        app.pick(Picker::new(title, choices, "", move |app, how| {
            go_back(app, session, format!("{command} {how}"), draft)
        }));
        app.complain(message);
    });
    app.hold_input();
}

/// `draft` is put back in the composer afterwards.
fn run(app: &mut App, session: SessionId, command: String, draft: Option<String>) {
    app.ask(
        Request::Send { target: session.into(), text: Some(command), unattended: false },
        move |app, sent: Sent| {
            if let Some(notice) = sent.notice {
                app.inform(notice);
            }
            if let Some(text) = draft {
                app.edit(|editor| editor.restore(&text));
            }
        },
    );
    app.hold_input();
}

fn as_typed(app: &mut App, name: &str, words: &str) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    let has = |wanted: &str| words.split_whitespace().any(|word| word.eq_ignore_ascii_case(wanted));
    let changes_files = (name == "rollback" || has("files")) && !has("preview");
    let start = if changes_files { go_back } else { run };
    start(app, session, format!("/{name} {words}"), None);
}

fn rewind(app: &mut App, words: &str) {
    if !words.is_empty() {
        return as_typed(app, "rewind", words);
    }
    pick_point(app, "Rewind to before", false, |app, session, point| {
        let choices = vec![
            Choice::new("conversation", "the files stay as they are"),
            Choice::new("files", "and the conversation"),
        ];
        app.pick(Picker::new("What goes back", choices, "", move |app, what| {
            let draft = (point.kind == PointKind::Prompt).then_some(point.text);
            match what.as_str() {
                "files" => go_back(app, session, format!("/rewind {} files", point.id), draft),
                _ => run(app, session, format!("/rewind {}", point.id), draft),
            }
        }));
    });
}

fn rollback(app: &mut App, words: &str) {
    if !words.is_empty() {
        return as_typed(app, "rollback", words);
    }
    pick_point(app, "Put the files back as they were", true, |app, session, point| {
        go_back(app, session, format!("/rollback {}", point.id), None)
    });
}

fn branch(app: &mut App, name: &str) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    app.ask(Request::Branch { session, name: name.into() }, |app, id| app.open(Some(id)));
    app.hold_input();
}

fn replay(app: &mut App, _: &str) {
    if let Some(agent) = app.shown_agent().or(app.subject().map(|session| session.id)) {
        load(app, agent, Vec::new(), None);
    }
}

/// Fetches a conversation a page at a time, and shows it from the start or from the step that `from` is in.
fn load(app: &mut App, agent: SessionId, mut records: Vec<Record>, from: Option<Hit>) {
    let after = records.last().map_or(EventId(0), |last| last.id);
    app.ask(Request::History { agent, after, everything: false }, move |app, page: Vec<Record>| {
        if !page.is_empty() {
            records.extend(page);
            return load(app, agent, records, from);
        }
        let steps = export::steps(records);
        let title =
            |at: usize| format!("{} of {} · {} · {}", at + 1, steps.len(), steps[at].title, text::moment(steps[at].at));
        let pages: Vec<_> = steps.iter().enumerate().map(|(at, step)| (title(at), step.body.clone())).collect();
        if pages.is_empty() {
            return app.inform("Nothing has happened here yet");
        }
        app.show_pages(pages);
        if let (Some(hit), Some(crate::app::dialog::Dialog::Pages(pages))) = (from, &mut app.dialog) {
            pages.turn(steps.partition_point(|step| step.id < hit.event) as isize);
        }
    });
    app.hold_input();
}

fn resume(app: &mut App, name: &str) {
    let mut sessions: Vec<_> = app.fleet.values().collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    if let Some(named) = sessions.iter().find(|session| session.name == name || session.id.to_string() == name) {
        return app.open(Some(named.id));
    }
    if !name.is_empty() {
        return search(app, name);
    }
    let choice = |app: &App, id: &SessionId| {
        let session = &app.fleet[id];
        Choice {
            keys: text::age(app.now - session.updated_at),
            ..Choice::new(text::fit(&session.name, 40), app.place_of(session))
        }
    };
    app.pick_from("Resume", sessions.iter().map(|session| session.id).collect(), choice, |app, id| app.open(Some(id)));
}

fn search(app: &mut App, query: &str) {
    if query.trim().is_empty() {
        return app.prompt(Prompt::new("Find in all sessions", "", |app, query| search(app, &query)));
    }
    app.ask_all(Request::Search(query.into()), |app, mut hits: Vec<Hit>| {
        hits.sort_by_key(|hit| -hit.at);
        let choice = |app: &App, hit: &Hit| Choice {
            keys: text::age(app.now - hit.at),
            ..Choice::new(text::fit(&hit.name, 20), &hit.excerpt)
        };
        app.pick_from("Found", hits, choice, |app, hit| {
            app.open(Some(hit.session));
            if hit.agent != hit.session {
                app.set_focus(Focus::Inspector(hit.agent));
            }
            load(app, hit.agent, Vec::new(), Some(hit));
        });
    });
    app.hold_input();
}
