//! Making, arranging and moving between the panes of a layout.

use ws_api::layout::{Axis, Change, Pane, Placement};
use ws_api::terminal::{CreateTerminal, TerminalView};
use ws_pty::protocol::Side;
use ws_sys::System;
use ws_sys::shell::{Dialect, POSIX_SHELL, persons_shell};

use super::layouts::{self, PaneChoice};
use super::{Action, command, cycled, in_workspace, key};
use crate::app::geometry::Geometry;
use crate::app::{App, Focus, HERE};

pub const ACTIONS: &[Action] = &[
    command("shell", "Open a shell, or a command, in a new layout", |app, line| {
        start_shell(app, Placement::OwnLayout, line)
    })
    .when(in_workspace),
    command("split-right", "Open a shell to the right", |app, line| split(app, Axis::Row, line)).when(in_workspace),
    command("split-down", "Open a shell below", |app, line| split(app, Axis::Column, line)).when(in_workspace),
    command("popup", "Open a shell, or a command, over the panes; or hide it", popup).when(in_workspace),
    command("zoom", "Fill the screen with this pane, or stop", |app, _| app.is_zoomed = !app.is_zoomed).when(can_zoom),
    command("next-pane", "Go to the next pane", next_pane).when(in_workspace),
    command("last-pane", "Go back to the pane before", last_pane).when(in_workspace),
    command("focus-left", "Go to the pane on the left", |app, _| focus_towards(app, Side::Left)).when(in_workspace),
    command("focus-right", "Go to the pane on the right", |app, _| focus_towards(app, Side::Right)).when(in_workspace),
    command("focus-up", "Go to the pane above", |app, _| focus_towards(app, Side::Above)).when(in_workspace),
    command("focus-down", "Go to the pane below", |app, _| focus_towards(app, Side::Below)).when(in_workspace),
    key("navigate-left", "Go left, in an editor or among the panes", |app, _| app.navigate(Side::Left))
        .when(can_navigate),
    key("navigate-right", "Go right, in an editor or among the panes", |app, _| app.navigate(Side::Right))
        .when(can_navigate),
    key("navigate-up", "Go up, in an editor or among the panes", |app, _| app.navigate(Side::Above)).when(can_navigate),
    key("navigate-down", "Go down, in an editor or among the panes", |app, _| app.navigate(Side::Below))
        .when(can_navigate),
    command("resize-left", "Move the pane's border left", |app, _| resize(app, Axis::Row, -4))
        .when(is_split)
        .repeating(),
    command("resize-right", "Move the pane's border right", |app, _| resize(app, Axis::Row, 4))
        .when(is_split)
        .repeating(),
    command("resize-up", "Move the pane's border up", |app, _| resize(app, Axis::Column, -2))
        .when(is_split)
        .repeating(),
    command("resize-down", "Move the pane's border down", |app, _| resize(app, Axis::Column, 2))
        .when(is_split)
        .repeating(),
    command("swap-next", "Swap with the next pane", |app, _| swap(app, 1)).when(is_split),
    command("swap-previous", "Swap with the previous pane", |app, _| swap(app, -1)).when(is_split),
    command("arrange", "Even out the panes: in a row, a column, a grid", arrange).when(is_split),
    command("break-pane", "Move the pane to a layout of its own", break_out)
        .when(|app| is_split(app) || app.popup().is_some()),
    command("join-pane", "Bring a pane from another layout beside this one", join).when(layouts::has_several),
];

fn can_zoom(app: &App) -> bool {
    !app.is_lone_terminal && matches!(app.focus, Focus::Pane | Focus::Live(_) | Focus::Terminals(_))
}

fn is_split(app: &App) -> bool {
    app.focus == Focus::Pane && app.layout().is_some_and(|layout| layout.root.panes().len() > 1)
}

/// With one pane in view, the keys keep their usual meaning.
pub fn can_navigate(app: &App) -> bool {
    is_split(app) && !app.is_zoomed
}

fn argv_for(app: &App, line: &str) -> Vec<String> {
    if line.is_empty() {
        return Vec::new();
    }
    let machine = app.current.map_or(app.chosen_machine, |session| session.machine());
    let env = &app.origin_on(machine).env;
    if System::is_windows() && machine == HERE {
        return Dialect::running(&persons_shell(env), line);
    }
    vec![env.get("SHELL").map_or(POSIX_SHELL, String::as_str).into(), "-c".into(), line.into()]
}

/// With an empty line, this starts the person's shell.
pub fn start_shell(app: &mut App, placement: Placement, line: &str) {
    let Some(size) = Geometry::size_for(app, placement) else {
        return app.show_error("There is no room for another pane here");
    };
    let params = CreateTerminal {
        session: app.target(app.current),
        argv: argv_for(app, line),
        cols: Some(size.cols),
        rows: Some(size.rows),
        placement: Some(placement),
        cwd_of: app.focused_terminal(),
        cwd: None,
        name: (!line.is_empty()).then(|| line.into()),
    };
    app.ask(params, move |app, terminal| {
        // A draft that was begun before there was a session belongs to the one that this has made.
        let mut draft = None;
        if app.current.is_none() {
            draft = Some(app.local_state_mut().editor.take());
            app.forget_one_time_options();
        }
        app.fetch_and_open(terminal.session, move |app| {
            if let Some(draft) = draft {
                app.local_state_mut().editor.set(&draft);
            }
            match placement {
                Placement::Popup => app.show_popup(terminal.id),
                _ => app.focus_pane(Pane::Terminal(terminal.id)),
            }
        });
    });
    app.hold_input();
}

fn split(app: &mut App, axis: Axis, line: &str) {
    let pane = if app.focus == Focus::Pane || app.popup().is_some() { app.pane() } else { Pane::Chat };
    start_shell(app, Placement::Beside { pane, axis }, line);
}

/// The same key hides a popup and brings it back. Without a line, that is the latest popup, whatever it runs.
fn popup(app: &mut App, line: &str) {
    let shell_line = argv_for(app, line);
    let command = shlex::try_join(shell_line.iter().map(String::as_str)).unwrap_or_default();
    let is_meant = |terminal: &TerminalView| {
        app.is_popup(terminal) && terminal.is_running() && (line.is_empty() || terminal.command == command)
    };
    if app.popup().and_then(|id| app.terminal(id)).is_some_and(is_meant) {
        return app.hide_popup();
    }
    match app.session().and_then(|session| session.terminals.iter().rfind(|terminal| is_meant(terminal))) {
        Some(hidden) => app.show_popup(hidden.id),
        None => start_shell(app, Placement::Popup, line),
    }
}

fn break_out(app: &mut App, _: &str) {
    let pane = app.focused_pane();
    app.arrange(Change::Place(pane, Placement::OwnLayout));
    app.focus_pane(pane);
}

fn go_to(app: &mut App, pane: Pane) {
    match pane {
        Pane::Terminal(id) => app.focus_terminal(id),
        Pane::Chat => app.focus_pane(pane),
    }
}

fn unzoom(app: &mut App) {
    app.is_zoomed = false;
    app.invalidate();
    app.settle();
}

/// The live pane of a command that has ended is about to close.
fn can_take_focus(app: &App, pane: Pane) -> bool {
    match pane {
        Pane::Chat => true,
        Pane::Terminal(id) => !app.has_ended(id) || !app.geometry.is_live(pane),
    }
}

fn next_pane(app: &mut App, _: &str) {
    unzoom(app);
    let mut slots: Vec<_> = app.geometry.slots.iter().filter(|slot| can_take_focus(app, slot.pane)).collect();
    slots.sort_by_key(|slot| slot.is_live);
    let panes: Vec<_> = slots.iter().map(|slot| slot.pane).collect();
    if let Some(next) = cycled(&panes, Some(app.focused_pane()), 1) {
        go_to(app, next);
    }
}

fn last_pane(app: &mut App, _: &str) {
    let Some(layout) = app.layout() else { return };
    let last = app.recent_panes().find(|pane| *pane != app.focused_pane() && layout.root.contains(*pane));
    if let Some(last) = last {
        app.focus_pane(last);
    }
}

/// Among several neighbours, it goes to the one that was last visited.
pub fn focus_towards(app: &mut App, side: Side) {
    if app.popup().is_some() {
        return app.hide_popup();
    }
    unzoom(app);
    let mut neighbours = app.geometry.neighbours(app.focused_pane(), side);
    neighbours.retain(|pane| can_take_focus(app, *pane));
    let visited = app.recent_panes().find(|pane| neighbours.contains(pane));
    if let Some(pane) = visited.or(neighbours.first().copied()) {
        go_to(app, pane);
    } else if matches!(app.focus, Focus::Live(_)) && side == Side::Above {
        // What is above this live pane is the rail or the session list.
        go_to(app, Pane::Chat);
    }
}

fn resize(app: &mut App, axis: Axis, cells: i16) {
    unzoom(app);
    let Some(corner) = app.geometry.slot(app.pane()).map(|slot| slot.outer.as_position()) else { return };
    if let Some(divider) =
        app.geometry.dividers.iter().rfind(|divider| divider.axis == axis && divider.area.contains(corner))
    {
        app.arrange(divider.moved_to(divider.at.saturating_add_signed(cells)));
    }
}

fn swap(app: &mut App, step: isize) {
    let panes = app.layout().map(|layout| layout.root.panes()).unwrap_or_default();
    if let Some(other) = cycled(&panes, Some(app.pane()), step) {
        app.arrange(Change::Swap(app.pane(), other));
    }
}

/// Goes to the arrangement after the one that the layout has now.
fn arrange(app: &mut App, _: &str) {
    let Some(session) = app.session() else { return };
    let changes = [Some(Axis::Row), Some(Axis::Column), None].map(|axis| Change::Even(app.pane(), axis));
    let is_current = |change: &Change| {
        let mut layouts = session.layouts.clone();
        layouts.apply(change.clone());
        layouts == session.layouts
    };
    let next = changes.iter().position(is_current).map_or(0, |current| (current + 1) % changes.len());
    app.arrange(changes[next].clone());
}

fn join(app: &mut App, _: &str) {
    let Some(session) = app.session() else { return };
    let mut panes = layouts::pane_choices(session);
    panes.retain(|offered| app.layout().is_none_or(|layout| !layout.root.contains(offered.pane)));
    let choice = |_: &App, offered: &PaneChoice| offered.choice.clone();
    app.pick_from("Bring a pane here", panes, choice, |app, PaneChoice { pane, .. }| {
        app.arrange(Change::Place(pane, Placement::Beside { pane: app.pane(), axis: Axis::Row }));
        app.focus_pane(pane);
    });
}
