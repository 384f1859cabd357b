//! A session's layouts, which are what tmux calls windows.

use ws_api::layout::{Change, Pane};
use ws_api::session::SessionView;
use ws_api::{SessionId, TerminalId};
use ws_pty::input::KeyCode;

use super::terminals::Ending;
use super::{Action, command, in_session, key, sessions, terminals};
use crate::app::App;
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("next-layout", "Go to the next layout", |app, _| step(app, 1)).when(has_several),
    command("previous-layout", "Go to the previous layout", |app, _| step(app, -1)).when(has_several),
    command("last-layout", "Go back to the layout before", last).when(has_several),
    key("layout-number", "Go to the layout with this number", by_number).when(in_session),
    command("choose", "Find any pane of any session", choose).when(|app| !app.sessions.is_empty()),
    command("rename", "Rename the layout; in the conversation, the session", rename).when(in_session),
    command("close-layout", "End all terminals of the layout", close).when(|app| !own_terminals(app).is_empty()),
];

/// A pane, as a picker offers it.
pub struct PaneChoice {
    session: SessionId,
    pub pane: Pane,
    pub choice: Choice,
}

pub fn has_several(app: &App) -> bool {
    app.session().is_some_and(|session| session.layouts.all().len() > 1)
}

fn step(app: &mut App, step: isize) {
    if let Some(layouts) = app.session().map(|session| &session.layouts) {
        let index = layouts.index_of(app.pane()).unwrap_or(0) as isize;
        app.focus_layout((index + step).rem_euclid(layouts.all().len() as isize) as usize);
    }
}

fn last(app: &mut App, _: &str) {
    let elsewhere = app.recent_panes().find(|pane| app.layout().is_some_and(|layout| !layout.root.contains(*pane)));
    app.focus_pane(elsewhere.unwrap_or(Pane::Chat));
}

fn by_number(app: &mut App, _: &str) {
    if let Some(KeyCode::Char(digit)) = app.keys.last.map(|key| key.code)
        && let Some(number) = digit.to_digit(10)
        && let Some(session) = app.session()
    {
        match session.layouts.all().iter().position(|layout| layout.number == number as usize) {
            Some(index) => app.focus_layout(index),
            None => app.show_info(format!("There is no layout {number}")),
        }
    }
}

pub fn pane_choices(session: &SessionView) -> Vec<PaneChoice> {
    let mut choices = Vec::new();
    for layout in session.layouts.all() {
        let layout_name = layout.name.as_deref().unwrap_or_default();
        let label = format!("{} › {} {layout_name}", text::fit(&session.name, 28), layout.number);
        for pane in layout.root.panes() {
            let what = match pane {
                Pane::Chat => "conversation".into(),
                Pane::Terminal(id) => format!("{id} {}", session.terminal(id).map_or("", |terminal| terminal.title())),
            };
            // The id's number tells the machine too.
            let choice = Choice { label: label.clone(), ..Choice::new(format!("{} {what}", session.id.0), what) };
            choices.push(PaneChoice { session: session.id, pane, choice });
        }
    }
    choices
}

fn choose(app: &mut App, _: &str) {
    let panes: Vec<_> = app.listed_sessions().into_iter().flat_map(pane_choices).collect();
    let current = panes.iter().find(|offered| Some(offered.session) == app.current && offered.pane == app.pane());
    let current = current.map(|offered| offered.choice.value.clone()).unwrap_or_default();
    let choices = panes.iter().map(|offered| offered.choice.clone()).collect();
    app.pick(Picker::new("Go to", choices, &current, move |app, value| {
        if let Some(chosen) = panes.iter().find(|offered| offered.choice.value == value) {
            app.open(Some(chosen.session));
            app.focus_pane(chosen.pane);
        }
    }));
}

fn rename(app: &mut App, name: &str) {
    let apply = |app: &mut App, name: String| app.arrange(Change::Rename(app.pane(), text::fit(name.trim(), 40)));
    match app.layout() {
        Some(layout) if layout.root.contains(Pane::Chat) => sessions::rename(app, name),
        Some(layout) if name.is_empty() => {
            app.prompt(Prompt::new("Rename the layout", layout.name.as_deref().unwrap_or_default(), apply));
        }
        _ => apply(app, name.into()),
    }
}

fn own_terminals(app: &App) -> Vec<TerminalId> {
    let panes = app.layout().map(|layout| layout.root.panes()).unwrap_or_default();
    panes.into_iter().filter_map(|pane| if let Pane::Terminal(id) = pane { Some(id) } else { None }).collect()
}

fn close(app: &mut App, _: &str) {
    let ids = own_terminals(app);
    app.confirm(format!("Kill the {} of this layout?", text::count(ids.len(), "terminal")), |app| {
        for id in ids {
            terminals::end(app, id, Ending::Graceful);
        }
    });
}
