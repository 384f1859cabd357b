//! Working with many sessions: filtering and marking them, their projects and servers, and attempts at one task.

use ws_api::Paging;
use ws_api::command::RunCommand;
use ws_api::project::{KnownProject, ListProjects};

use super::pull_requests::run_slowly;
use super::review::reload_review;
use super::review_tools::has_attempts;
use super::{Action, command, has_subject, in_workspace, move_vertically, server_command};
use crate::app::dialog::{Choice, Prompt};
use crate::app::{App, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("filter", "List only the sessions that have these words; `archived` lists those", filter)
        .when(in_workspace),
    command("mark", "Mark the session, or with `all` every listed one, to stop, archive or delete them together", mark)
        .when(|app| app.focus == Focus::Sessions && has_subject(app)),
    server_command("archive", archive).when(has_subject),
    command("project", "Choose the project for the next new session", choose_project).when(in_workspace),
    server_command("move", |app, folder| app.run_command("move", folder)).when(has_subject),
    server_command("run", |app, command| app.run_command("run", command)).when(has_subject),
    command("attempts", "Give the next task to several agents or models, as in claude,codex", choose_attempts)
        .when(in_workspace),
    server_command("check", |app, command| run_slowly(app, "check", command, "Checking… Esc leaves it running"))
        .when(has_subject),
    server_command("keep", keep).when(has_attempts),
];

fn filter(app: &mut App, words: &str) {
    let apply = |app: &mut App, words: String| {
        app.list.filter = words.trim().into();
        app.set_focus(Focus::Sessions);
        app.load_older_sessions();
    };
    if words.is_empty() { app.prompt(Prompt::new("Filter", &app.list.filter, apply)) } else { apply(app, words.into()) }
}

fn mark(app: &mut App, words: &str) {
    if words.eq_ignore_ascii_case("all") {
        app.list.marked = app.listed_sessions().iter().map(|session| session.id).collect();
    } else if let Some(id) = app.subject_id() {
        if !app.list.marked.remove(&id) {
            app.list.marked.insert(id);
        }
        move_vertically(app, 1);
    }
}

/// Asks a question about the marked sessions or the one in view. It is worded by `question` from what they are called.
pub fn confirm_for_each(
    app: &mut App,
    question: impl Fn(&str) -> String,
    act: impl Fn(&mut App, ws_api::SessionId) + 'static,
) {
    let subjects = app.subjects();
    let called = match &subjects[..] {
        [] => return,
        [only] => format!("“{}”", text::fit(&only.name, 40)),
        several => text::count(several.len(), "session"),
    };
    let ids: Vec<_> = subjects.iter().map(|session| session.id).collect();
    app.confirm(question(&called), move |app| {
        app.list.marked.clear();
        for id in ids {
            act(app, id);
        }
    });
}

/// On sessions that are archived already, this brings them back.
fn archive(app: &mut App, _: &str) {
    let subjects = app.subjects();
    let argument = if subjects.iter().all(|session| session.is_archived) { "off" } else { "" };
    let act = move |app: &mut App, id| app.tell(RunCommand::new(id, "archive", argument));
    let is_running = |session: &&ws_api::session::SessionView| {
        session.agents.iter().any(|agent| agent.is_in_turn()) || session.terminals.iter().any(|it| it.has_processes())
    };
    if subjects.iter().any(is_running) {
        return confirm_for_each(app, |called| format!("Archive {called}, and end what runs there?"), act);
    }
    let ids: Vec<_> = subjects.iter().map(|session| session.id).collect();
    app.list.marked.clear();
    for id in ids {
        act(app, id);
    }
}

fn choose_project(app: &mut App, _: &str) {
    let machine = app.chosen_machine;
    app.try_ask_on(machine, ListProjects { paging: Paging::default() }, move |app, projects| {
        let projects = match projects {
            Ok(projects) => projects.items,
            Err(error) => return app.show_error(error.message),
        };
        let choice = move |app: &App, project: &KnownProject| {
            Choice::new(app.place(machine, &project.folder), text::count(project.sessions as usize, "session"))
        };
        app.pick_from("Project for a new session", projects, choice, |app, project| {
            app.chosen_project = Some(project.folder);
            leave_for_a_new_session(app);
        });
    });
    app.hold_input();
}

fn leave_for_a_new_session(app: &mut App) {
    app.list.is_peeking = false;
    if app.focus != Focus::Sessions {
        app.open(None);
    }
}

/// A model's name has its provider's in front, which is how it is told from an agent's.
fn choose_attempts(app: &mut App, names: &str) {
    if names.is_empty() {
        return app.prompt(Prompt::new("Agents or models, with commas", "", |app, names| {
            if !names.is_empty() {
                choose_attempts(app, &names);
            }
        }));
    }
    let names: Vec<_> = names.split([',', ' ']).filter(|name| !name.is_empty()).collect();
    let field =
        if names.iter().all(|name| name.contains('/')) { &mut app.options.model } else { &mut app.options.agent };
    *field = Some(names.join(","));
    leave_for_a_new_session(app);
}

fn keep(app: &mut App, _: &str) {
    let Some(session) = app.subject() else { return };
    let params = RunCommand::new(session.id, "keep", "");
    app.confirm(format!("Keep “{}”, and put the other attempts in the bin?", text::fit(&session.name, 30)), |app| {
        app.ask(params, |app, result| {
            app.show_info(result.text);
            reload_review(app);
        });
    });
}
