//! Moving between sessions, and starting and ending them.

use ws_agent::{Machine, SessionId};
use ws_mux::layout::Pane;
use ws_mux::protocol::{KeptWorktree, Refusal, Remedy, Request};
use ws_mux::view::SessionView;

use super::{Action, command, cycled, has_subject, in_workspace, key};
use crate::app::dialog::{Choice, Prompt};
use crate::app::{App, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("new", "Start a new session", new).when(in_workspace),
    command("sessions", "Show the session list", toggle_list).when(in_workspace),
    command("detach", "Leave; everything keeps running", |app, _| app.detach()).also("quit"),
    command("next-needing", "Go to the next thing that needs you", next_needing).when(in_workspace),
    command("next-session", "Open the next session", |app, _| step(app, 1)).when(|app| !app.fleet.is_empty()),
    command("previous-session", "Open the previous session", |app, _| step(app, -1)).when(|app| !app.fleet.is_empty()),
    command("rename-session", "Rename the session", rename).when(has_subject),
    command("stop", "End the session's turn and all its terminals", stop).when(has_subject),
    command("remove", "Delete the session", remove)
        .when(|app| has_subject(app) && (app.draft().is_empty() || app.draft().starts_with('/'))),
    command("host", "Choose the machine for a new session", host).when(|app| in_workspace(app) && app.links.len() > 1),
    key("peek", "Peek at the session, and reply to it", |app, _| app.list.is_peeking ^= true)
        .when(|app| has_subject(app) && app.draft().is_empty()),
    key("leave-draft", "On an empty draft, show the session list", toggle_list).when(|app| app.draft().is_empty()),
];

fn new(app: &mut App, task: &str) {
    app.open(None);
    if !task.is_empty() {
        app.send(task.into());
    }
}

fn host(app: &mut App, name: &str) {
    let take = |app: &mut App, machine| {
        (app.chosen_machine, app.list.is_peeking) = (machine, false);
        if app.focus != Focus::Sessions {
            app.open(None);
        }
        app.ask_for_defaults();
    };
    if let Some(machine) = app.machines().find(|machine| app.link(*machine).name().eq_ignore_ascii_case(name)) {
        return take(app, machine);
    }
    let choice = |app: &App, machine: &Machine| {
        let link = app.link(*machine);
        Choice::new(
            link.name(),
            link.trouble.clone().unwrap_or_else(|| app.place(*machine, &app.origin_on(*machine).cwd)),
        )
    };
    app.pick_from("Machine for a new session", app.machines().collect(), choice, take);
}

fn toggle_list(app: &mut App, _: &str) {
    (app.list.selected, app.list.is_peeking) = (app.current.or(app.list.selected), false);
    app.set_focus(if app.focus == Focus::Sessions { Focus::Pane } else { Focus::Sessions });
}

fn step(app: &mut App, step: isize) {
    let ids: Vec<_> = app.listed_sessions().iter().map(|session| session.id).collect();
    app.open(cycled(&ids, app.current, step));
}

/// Requests and prompts first; when there are none, sessions that ended unseen.
fn next_needing(app: &mut App, _: &str) {
    let mut sessions = app.listed_sessions();
    let open = sessions.iter().position(|session| Some(session.id) == app.current).unwrap_or(0);
    sessions.rotate_left(open);
    let needs_of = |session: &&SessionView| {
        let prompts =
            session.terminals.iter().filter(|terminal| terminal.needs_person).map(|terminal| Focus::Live(terminal.id));
        session
            .requests
            .iter()
            .map(|request| Focus::Question(request.id))
            .chain(prompts)
            .map(|need| (session.id, need))
            .collect::<Vec<_>>()
    };
    let needs: Vec<(SessionId, Focus)> = sessions.iter().flat_map(needs_of).collect();
    let here = app.current.map(|id| (id, app.keyboard().map_or(app.focus, Focus::Live)));
    let unseen = sessions.iter().find(|session| session.unseen).map(|session| (session.id, Focus::Pane));
    let Some((session, need)) = cycled(&needs, here, 1).or(unseen) else { return app.inform("Nothing needs you") };
    app.open(Some(session));
    match need {
        Focus::Live(terminal) => app.focus_terminal(terminal),
        Focus::Pane => app.focus_pane(Pane::Chat),
        other => app.set_focus(other),
    }
}

pub fn rename(app: &mut App, name: &str) {
    let send = |app: &mut App, name: String| app.send(format!("/rename {name}"));
    match app.subject() {
        Some(session) if name.is_empty() => app.prompt(Prompt::new("Rename the session", &session.name.clone(), send)),
        _ => send(app, name.into()),
    }
}

fn stop(app: &mut App, _: &str) {
    let Some(SessionView { id, name, .. }) = app.subject() else { return };
    let session = (*id).into();
    app.confirm(format!("Stop “{}” and end its terminals?", text::fit(name, 40)), |app| {
        app.tell(Request::Halt { session })
    });
}

fn remove(app: &mut App, _: &str) {
    let Some(SessionView { id, name, .. }) = app.subject() else { return };
    let id = *id;
    app.confirm(format!("Delete “{}” with its conversation and terminals?", text::fit(name, 40)), move |app| {
        delete(app, id, false)
    });
}

fn delete(app: &mut App, id: SessionId, force: bool) {
    app.ask_or(
        Request::Remove { session: id.into(), force },
        move |app, kept: Result<Vec<KeptWorktree>, _>| match kept {
            Ok(kept) if kept.is_empty() => {}
            Ok(kept) => app.complain(kept.iter().map(ToString::to_string).collect::<Vec<_>>().join(". ")),
            Err(Refusal { remedy: Some(Remedy::Force), message }) => {
                app.agree("Delete it anyway?", message, move |app| delete(app, id, true))
            }
            Err(refusal) => app.complain(refusal.message),
        },
    );
}
