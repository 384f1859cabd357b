//! Making, arranging and moving between the panes of a layout.

use ws_mux::layout::{Axis, Change, Pane, Placement};
use ws_mux::protocol::{NewTerminal, Request};
use ws_mux::view::TerminalView;

use super::{Action, command, cycled, in_workspace, layouts};
use crate::app::dialog::Picker;
use crate::app::plan::Plan;
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("shell", "Open a shell, or a command, in a new layout", |app, it| {
        start_shell(app, Placement::OwnLayout, it)
    })
    .when(in_workspace),
    command("split-right", "Open a shell to the right", |app, it| split(app, Axis::Row, it)).when(in_workspace),
    command("split-down", "Open a shell below", |app, it| split(app, Axis::Column, it)).when(in_workspace),
    command("zoom", "Fill the screen with this pane, or stop", |app, _| app.is_zoomed ^= true).when(can_zoom),
    command("next-pane", "Go to the next pane", next_pane).when(in_workspace),
    command("last-pane", "Go back to the pane before", last_pane).when(in_workspace),
    command("focus-left", "Go to the pane on the left", |app, _| focus_towards(app, Axis::Row, false))
        .when(in_workspace),
    command("focus-right", "Go to the pane on the right", |app, _| focus_towards(app, Axis::Row, true))
        .when(in_workspace),
    command("focus-up", "Go to the pane above", |app, _| focus_towards(app, Axis::Column, false)).when(in_workspace),
    command("focus-down", "Go to the pane below", |app, _| focus_towards(app, Axis::Column, true)).when(in_workspace),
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
    command("break-pane", "Move the pane to a layout of its own", |app, _| {
        app.arrange(Change::Place(app.pane(), Placement::OwnLayout))
    })
    .when(is_split),
    command("join-pane", "Bring a pane from another layout beside this one", join).when(layouts::has_several),
];

fn can_zoom(app: &App) -> bool {
    !app.is_solo && matches!(app.focus, Focus::Pane | Focus::Live(_) | Focus::Terminals(_))
}

fn is_split(app: &App) -> bool {
    app.focus == Focus::Pane && app.layout().is_some_and(|layout| layout.root.panes().len() > 1)
}

pub fn start_shell(app: &mut App, placement: Placement, command: &str) {
    let Some(size) = Plan::size_for(app, placement) else {
        return app.complain("There is no room for another pane here");
    };
    let shell = app.origin_on(app.machine()).env.get("SHELL").map_or("/bin/sh", String::as_str);
    let argv = if command.is_empty() { Vec::new() } else { [shell, "-c", command].map(String::from).into() };
    let wanted = NewTerminal { like: app.focused_terminal(), target: app.target(app.current), argv, size, placement };
    app.ask(Request::NewTerminal(wanted), |app, terminal: TerminalView| {
        // A draft begun before there was a session belongs to the one that this has made.
        let draft = app.current.is_none().then(|| app.seat_mut().editor.take());
        if draft.is_some() {
            app.forget_one_time_options();
        }
        app.open(Some(terminal.session));
        draft.into_iter().for_each(|draft| app.seat_mut().editor.set(&draft));
        app.focus_pane(Pane::Terminal(terminal.id));
    });
    app.hold_input();
}

fn split(app: &mut App, axis: Axis, command: &str) {
    start_shell(
        app,
        Placement::Beside { pane: if app.focus == Focus::Pane { app.pane() } else { Pane::Chat }, axis },
        command,
    );
}

fn go_to(app: &mut App, pane: Pane) {
    match pane {
        Pane::Terminal(id) => app.focus_terminal(id),
        Pane::Chat => app.focus_pane(pane),
    }
}

fn unzoom(app: &mut App) {
    app.is_zoomed = false;
    app.touch();
    app.settle();
}

fn can_take_focus(app: &App, pane: Pane) -> bool {
    !matches!(pane, Pane::Terminal(id) if app.has_ended(id) && app.plan.slot(pane).is_some_and(|slot| slot.is_live))
}

fn next_pane(app: &mut App, _: &str) {
    unzoom(app);
    let mut slots: Vec<_> = app.plan.slots.iter().filter(|slot| can_take_focus(app, slot.pane)).collect();
    slots.sort_by_key(|slot| slot.is_live);
    let panes: Vec<_> = slots.iter().map(|slot| slot.pane).collect();
    cycled(&panes, Some(app.focused_pane()), 1).into_iter().for_each(|pane| go_to(app, pane));
}

fn last_pane(app: &mut App, _: &str) {
    let is_beside =
        |pane: &Pane| *pane != app.focused_pane() && app.layout().is_some_and(|layout| layout.root.contains(*pane));
    let pane = app.recent_panes().find(is_beside);
    pane.into_iter().for_each(|pane| app.focus_pane(pane));
}

/// Among several neighbours, the one last visited.
fn focus_towards(app: &mut App, axis: Axis, forward: bool) {
    unzoom(app);
    let mut neighbours = app.plan.neighbours(app.focused_pane(), axis, forward);
    neighbours.retain(|pane| can_take_focus(app, *pane));
    let is_leaving_strip = matches!(app.focus, Focus::Live(_)) && axis == Axis::Column && !forward;
    let visited = app.recent_panes().find(|pane| neighbours.contains(pane));
    visited
        .or(neighbours.first().copied())
        .or(is_leaving_strip.then_some(Pane::Chat))
        .into_iter()
        .for_each(|pane| go_to(app, pane));
}

fn resize(app: &mut App, axis: Axis, cells: i16) {
    unzoom(app);
    let Some(corner) = app.plan.slot(app.pane()).map(|slot| slot.outer.as_position()) else { return };
    if let Some(divider) =
        app.plan.dividers.iter().rfind(|divider| divider.axis == axis && divider.area.contains(corner))
    {
        app.arrange(divider.moved_to(divider.at.saturating_add_signed(cells)));
    }
}

fn swap(app: &mut App, step: isize) {
    let panes = app.layout().map(|layout| layout.root.panes()).unwrap_or_default();
    cycled(&panes, Some(app.pane()), step).into_iter().for_each(|other| app.arrange(Change::Swap(app.pane(), other)));
}

/// The arrangement after the one that the layout has now.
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
    let mut choices = layouts::pane_choices(session);
    choices.retain(|(pane, _)| app.layout().is_none_or(|layout| !layout.root.contains(*pane)));
    let (panes, choices): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let values: Vec<_> = choices.iter().map(|choice| choice.value.clone()).collect();
    app.pick(Picker::new("Bring a pane here", choices, "", move |app, value| {
        if let Some(pane) = values.iter().position(|known| *known == value).map(|index| panes[index]) {
            app.arrange(Change::Place(pane, Placement::Beside { pane: app.pane(), axis: Axis::Row }));
            app.focus_pane(pane);
        }
    }));
}
