//! Moving between sessions, and starting and ending them.

use ws_api::layout::Pane;
use ws_api::session::{RemoveSession, StopSession};
use ws_api::{ErrorCode, Machine, SessionId};

use super::fleet::confirm_for_each;
use super::{Action, command, cycled, has_subject, in_workspace, key, server_command};
use crate::app::dialog::{Choice, Prompt};
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("new", "Start a new session", new).when(in_workspace),
    command("sessions", "Show the session list", toggle_list).when(in_workspace),
    command("detach", "Leave; everything keeps running", |app, _| app.detach()).also(&["quit", "exit"]),
    command("next-needing", "Go to the next thing that needs you", next_needing).when(in_workspace),
    command("next-session", "Open the next session", |app, _| step(app, 1)).when(has_sessions),
    command("previous-session", "Open the previous session", |app, _| step(app, -1)).when(has_sessions),
    server_command("rename-session", rename).when(has_subject),
    server_command("stop", stop).when(has_subject),
    command("remove", "Delete the session", confirm_removal)
        .when(|app| has_subject(app) && (app.draft().is_empty() || app.draft().starts_with('/'))),
    command("host", "Choose the machine for a new session", host)
        .when(|app| in_workspace(app) && app.servers.len() > 1),
    key("peek", "Peek at the session, and reply to it", |app, _| app.list.is_peeking = !app.list.is_peeking)
        .when(|app| has_subject(app) && app.draft().is_empty()),
    key("leave-draft", "On an empty draft, show the session list", toggle_list).when(|app| app.draft().is_empty()),
];

/// A place where the person is needed.
#[derive(Clone, Copy, PartialEq)]
struct Need {
    session: SessionId,
    focus: Focus,
}

fn has_sessions(app: &App) -> bool {
    !app.sessions.is_empty()
}

fn new(app: &mut App, task: &str) {
    app.open(None);
    if !task.is_empty() {
        app.send_typed(task);
    }
}

fn host(app: &mut App, name: &str) {
    if let Some(machine) = app.machines().find(|machine| app.server(*machine).name().eq_ignore_ascii_case(name)) {
        return use_machine(app, machine);
    }
    let choice = |app: &App, machine: &Machine| {
        let server = app.server(*machine);
        let folder = || app.place(*machine, &app.origin_on(*machine).cwd);
        Choice::new(server.name(), server.why_disconnected.clone().unwrap_or_else(folder))
    };
    app.pick_from("Machine for a new session", app.machines().collect(), choice, use_machine);
}

fn use_machine(app: &mut App, machine: Machine) {
    app.chosen_machine = machine;
    app.list.is_peeking = false;
    if app.focus != Focus::Sessions {
        app.open(None);
    }
    app.ask_for_defaults();
}

fn toggle_list(app: &mut App, _: &str) {
    app.list.selected = app.current.or(app.list.selected);
    app.list.is_peeking = false;
    app.set_focus(if app.focus == Focus::Sessions { Focus::Pane } else { Focus::Sessions });
}

fn step(app: &mut App, step: isize) {
    let ids: Vec<_> = app.listed_sessions().iter().map(|session| session.id).collect();
    app.open(cycled(&ids, app.current, step));
    if app.current == ids.last().copied() {
        app.load_older_sessions();
    }
}

/// Requests and programs that wait for input come first. When there are none, it goes to sessions that ended unseen.
fn next_needing(app: &mut App, _: &str) {
    let mut sessions = app.listed_sessions();
    let open = sessions.iter().position(|session| Some(session.id) == app.current).unwrap_or(0);
    sessions.rotate_left(open);
    let mut needs = Vec::new();
    for session in &sessions {
        for request in &session.requests {
            needs.push(Need { session: session.id, focus: Focus::Question(request.id) });
        }
        for terminal in session.terminals.iter().filter(|terminal| terminal.needs_person) {
            needs.push(Need { session: session.id, focus: Focus::Live(terminal.id) });
        }
    }
    let here = app.current.map(|session| Need { session, focus: app.keyboard().map_or(app.focus, Focus::Live) });
    if let Some(need) = cycled(&needs, here, 1) {
        app.open(Some(need.session));
        match need.focus {
            Focus::Live(terminal) => app.focus_terminal(terminal),
            other => app.set_focus(other),
        }
    } else if let Some(unseen) =
        sessions.iter().find(|it| it.unseen || (it.needs_person() && Some(it.id) != app.current))
    {
        app.open(Some(unseen.id));
        app.focus_pane(Pane::Chat);
    } else {
        app.show_info("Nothing needs you");
    }
}

pub fn rename(app: &mut App, name: &str) {
    let apply = |app: &mut App, name: String| app.run_command("rename", name.trim());
    match app.subject() {
        Some(session) if name.is_empty() => app.prompt(Prompt::new("Rename the session", &session.name, apply)),
        _ => apply(app, name.into()),
    }
}

fn stop(app: &mut App, _: &str) {
    let question = |called: &str| format!("Stop {called} and end the terminals?");
    confirm_for_each(app, question, |app, id| app.tell(StopSession { session: id.into() }));
}

fn confirm_removal(app: &mut App, _: &str) {
    let question = |called: &str| format!("Delete {called}, with conversation and terminals?");
    confirm_for_each(app, question, |app, id| remove(app, RemoveSession { session: id.into(), force: false }));
}

fn remove(app: &mut App, params: RemoveSession) {
    app.try_ask(params.clone(), move |app, removed| match removed {
        Ok(removed) => {
            let kept: Vec<_> = removed.kept_worktrees.iter().map(ToString::to_string).collect();
            if !kept.is_empty() {
                app.show_error(kept.join(". "));
            }
        }
        Err(error) if error.code == ErrorCode::WouldLoseWork => {
            app.agree(&format!("Delete {} anyway?", &*params.session), error.message, |app| {
                remove(app, RemoveSession { force: true, ..params })
            });
        }
        Err(error) => app.show_error(error.message),
    });
}
