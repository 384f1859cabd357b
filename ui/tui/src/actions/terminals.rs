//! Acting on one terminal: typing into it, naming it and ending it.

use ws_api::TerminalId;
use ws_api::layout::{Change, Pane, Placement};
use ws_api::terminal::{RenameTerminal, TerminalView};
use ws_pty::protocol::{Actor, Request};

use super::{Action, command, in_session, key, panes};
use crate::app::dialog::Prompt;
use crate::app::{App, Effect, Focus};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("terminals", "Go to the list of terminals", toggle_list).when(in_session),
    key("type", "Type into the terminal", type_into)
        .when(|app| app.focused_terminal().is_some_and(|id| !app.has_ended(id))),
    command("kill", "End the terminal and close its pane", |app, _| kill(app, Ending::Graceful)).when(has_terminal),
    command("force-kill", "End the terminal at once", |app, _| kill(app, Ending::Forced)).when(has_terminal),
    command("rename-pane", "Rename the terminal", rename).when(|app| in_session(app) && has_terminal(app)),
    key("respawn", "Start a shell in this pane, in the same folder", respawn).when(in_session),
    command("type-together", "Type into all of your panes in view, or stop", type_together).when(has_terminal),
    key("send-prefix", "Send the prefix to the program", send_prefix),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The processes get time to clean up.
    Graceful,
    Forced,
}

fn has_terminal(app: &App) -> bool {
    app.focused_terminal().is_some()
}

/// The list starts on the terminal that is most likely meant.
fn toggle_list(app: &mut App, _: &str) {
    if matches!(app.focus, Focus::Terminals(_)) {
        return app.set_focus(Focus::Pane);
    }
    let interest = |terminal: &&TerminalView| {
        (terminal.needs_person, terminal.has_processes(), terminal.agent.is_some(), terminal.id)
    };
    match app.session().and_then(|session| session.terminals.iter().max_by_key(interest)) {
        Some(terminal) => app.set_focus(Focus::Terminals(terminal.id)),
        None => app.show_info("This session has no terminals yet"),
    }
}

fn type_into(app: &mut App, _: &str) {
    let Some(id) = app.focused_terminal() else { return };
    if app.refuse_if_view_only() {
        return;
    }
    let was_zoomed = app.is_zoomed;
    app.focus_terminal(id);
    app.is_zoomed = was_zoomed;
}

fn send_prefix(app: &mut App, _: &str) {
    if let Some(prefix) = app.look.keymap.prefixes.last() {
        app.press_unprefixed(*prefix, None);
    }
}

/// Ends a terminal's processes, and closes its pane.
pub fn end(app: &mut App, id: TerminalId, ending: Ending) {
    let kill = Request::Kill { force: ending == Ending::Forced, by: Actor::Person };
    app.effects.push_back(Effect::TellKeeper(id, kill));
    if app.is_in_layouts(Pane::Terminal(id)) {
        app.arrange(Change::Close(id));
    }
}

fn kill(app: &mut App, ending: Ending) {
    let Some(id) = app.focused_terminal() else { return };
    if app.refuse_if_view_only() {
        return;
    }
    if ending == Ending::Forced || !app.has_processes(id) {
        return end(app, id, ending);
    }
    let question = match app.terminal(id) {
        Some(terminal) => format!("Kill {id} ({})?", text::fit(&terminal.command, 40)),
        None => format!("Kill {id}?"),
    };
    app.confirm(question, move |app| end(app, id, ending));
}

fn rename(app: &mut App, name: &str) {
    let Some(terminal) = app.focused_terminal() else { return };
    let apply = move |app: &mut App, name| app.tell(RenameTerminal { terminal, name });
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

fn type_together(app: &mut App, _: &str) {
    if app.typed_into().len() > 1 {
        return app.keys.together.clear();
    }
    let Some(session) = app.session() else { return };
    let is_in_view = |terminal: &TerminalView| app.geometry.slot(Pane::Terminal(terminal.id)).is_some();
    let own = session.terminals.iter().filter(|it| it.agent.is_none() && it.is_running() && is_in_view(it));
    app.keys.together = own.map(|terminal| terminal.id).collect();
    if app.typed_into().len() < 2 {
        app.keys.together.clear();
        app.show_info("This needs another of your panes beside this one");
    }
}
