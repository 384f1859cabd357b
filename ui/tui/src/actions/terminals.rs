//! Acting on one terminal: typing, ending it, and reading back.

use ws_agent::TerminalId;
use ws_mux::layout::{Change, Pane, Placement};
use ws_mux::protocol::Request;
use ws_pty::protocol::{Actor, Request as Control};

use super::{Action, command, in_session, key, panes};
use crate::app::copy::Grain;
use crate::app::dialog::Prompt;
use crate::app::{App, Effect, Entrance, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("terminals", "Go to the list of terminals", toggle_list).when(in_session),
    key("type", "Type into the terminal", type_into)
        .when(|app| app.focused_terminal().is_some_and(|id| !app.has_ended(id))),
    command("kill", "End the terminal and close its pane", |app, _| kill(app, false)).when(has_terminal),
    command("force-kill", "End the terminal at once", |app, _| kill(app, true)).when(has_terminal),
    command("rename-pane", "Rename the terminal", rename).when(|app| in_session(app) && has_terminal(app)),
    key("respawn", "Start a shell in this pane, in the same folder", respawn).when(in_session),
    command("copy-mode", "Scroll, search and copy", |app, _| enter(app, Entrance::Keys)),
    command("scroll-back", "Scroll up a page", |app, _| enter(app, Entrance::PageUp)),
    command("find", "Search upward", |app, _| enter(app, Entrance::Search)),
    command("paste", "Paste what was last copied", |app, _| app.paste(app.clipboard.clone()))
        .when(|app| !app.clipboard.is_empty()),
    key("select", "Select characters", |app, _| select(app, Grain::Characters)),
    key("select-lines", "Select lines", |app, _| select(app, Grain::Lines)),
    key("select-block", "Select a rectangle", |app, _| select(app, Grain::Block)),
    key("copy", "Copy the selection, or the line, and leave", copy),
    key("search-down", "Search downward", |app, _| app.ask_what_to_find(false)),
    key("search-up", "Search upward", |app, _| app.ask_what_to_find(true)),
    key("search-again", "Go to the next match", |app, _| app.find_again(false)),
    key("search-reverse", "Go to the previous match", |app, _| app.find_again(true)),
    key("send-prefix", "Send the prefix to the program", |app, _| {
        app.look.keymap.prefixes.last().copied().into_iter().for_each(|prefix| app.press_unprefixed(prefix, None));
    }),
];

fn has_terminal(app: &App) -> bool {
    app.focused_terminal().is_some()
}

/// Starts on the terminal that is most likely meant.
fn toggle_list(app: &mut App, _: &str) {
    let terminals = app.session().into_iter().flat_map(|session| &session.terminals);
    match terminals.max_by_key(|it| (it.needs_person, it.has_processes(), it.agent.is_some(), it.id)).map(|it| it.id) {
        _ if matches!(app.focus, Focus::Terminals(_)) => app.set_focus(Focus::Pane),
        Some(id) => app.set_focus(Focus::Terminals(id)),
        None => app.inform("This session has no terminals yet"),
    }
}

fn type_into(app: &mut App, _: &str) {
    if app.refuse_if_view_only() {
        return;
    }
    let was_zoomed = app.is_zoomed;
    app.focused_terminal().into_iter().for_each(|id| app.focus_terminal(id));
    app.is_zoomed = was_zoomed;
}

pub fn end(app: &mut App, id: TerminalId, force: bool) {
    app.effects.push_back(Effect::Tell(id, Control::Kill { force, by: Actor::Person }));
    if app.session().is_some_and(|session| session.layouts.index_of(Pane::Terminal(id)).is_some()) {
        app.arrange(Change::Close(id));
    }
}

fn kill(app: &mut App, force: bool) {
    let Some(id) = app.focused_terminal().filter(|_| !app.refuse_if_view_only()) else { return };
    let terminal = app.terminal(id);
    if force || !terminal.map_or(!app.has_ended(id), |terminal| terminal.has_processes()) {
        return end(app, id, force);
    }
    let command = terminal.map(|terminal| format!(" ({})", text::fit(&terminal.command, 40))).unwrap_or_default();
    app.confirm(format!("Kill {id}{command}?"), move |app| end(app, id, false));
}

fn rename(app: &mut App, name: &str) {
    let Some(terminal) = app.focused_terminal() else { return };
    let apply = move |app: &mut App, name| app.tell(Request::RenameTerminal { terminal, name });
    if name.is_empty() {
        let current = app.terminal(terminal).and_then(|terminal| terminal.name.clone()).unwrap_or_default();
        app.prompt(Prompt::new("Rename the terminal", &current, apply));
    } else {
        apply(app, name.into());
    }
}

fn respawn(app: &mut App, _: &str) {
    match (app.focus, app.focused_terminal()) {
        (Focus::Pane, Some(id)) => panes::start_shell(app, Placement::InsteadOf(id), ""),
        _ => app.set_focus(Focus::Pane),
    }
}

fn enter(app: &mut App, entrance: Entrance) {
    app.start_copy_mode(app.focused_pane(), entrance);
}

fn select(app: &mut App, grain: Grain) {
    app.copy_mode().into_iter().for_each(|copy| copy.toggle_selection(grain));
}

fn copy(app: &mut App, _: &str) {
    app.copy_selection(app.focused_pane());
    app.copies.remove(&app.focused_pane());
}
