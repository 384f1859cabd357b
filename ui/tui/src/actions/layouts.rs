//! A session's layouts, which are what tmux calls windows.

use ws_mux::layout::{Change, Pane};
use ws_mux::view::SessionView;

use super::{Action, command, in_session, key, sessions, terminals};
use crate::app::App;
use crate::app::dialog::{Choice, Picker, Prompt};
use crate::text;

pub const ACTIONS: &[Action] = &[
    command("next-layout", "Go to the next layout", |app, _| step(app, 1)).when(has_several),
    command("previous-layout", "Go to the previous layout", |app, _| step(app, -1)).when(has_several),
    command("last-layout", "Go back to the layout before", last).when(has_several),
    key("layout-number", "Go to the layout with this number", by_number).when(in_session),
    command("choose", "Find any pane of any session", choose).when(|app| !app.fleet.is_empty()),
    command("rename", "Rename the layout; in the conversation, the session", rename).when(in_session),
    command("close-layout", "End all terminals of the layout", close).when(|app| !own_terminals(app).is_empty()),
];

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
    if let Some(ws_pty::input::KeyCode::Char(digit)) = app.keys.last.map(|key| key.code) {
        digit.to_digit(10).into_iter().for_each(|number| app.focus_layout(number as usize));
    }
}

pub fn pane_choices(session: &SessionView) -> Vec<(Pane, Choice)> {
    let mut choices = Vec::new();
    for (number, layout) in session.layouts.all().iter().enumerate() {
        for pane in layout.root.panes() {
            let what = match pane {
                Pane::Chat => "conversation".into(),
                Pane::Terminal(id) => format!("{id} {}", session.terminal(id).map_or("", |terminal| terminal.title())),
            };
            let label =
                format!("{} › {number} {}", text::fit(&session.name, 28), layout.name.as_deref().unwrap_or_default());
            choices.push((pane, Choice { label, ..Choice::new(format!("{} {what}", session.id), what) }));
        }
    }
    choices
}

fn choose(app: &mut App, _: &str) {
    let of_session = |session: &SessionView| {
        pane_choices(session).into_iter().map(|(pane, choice)| (session.id, pane, choice)).collect::<Vec<_>>()
    };
    let places: Vec<_> = app.listed_sessions().into_iter().flat_map(of_session).collect();
    let current = places
        .iter()
        .find(|(id, pane, _)| Some(*id) == app.current && *pane == app.pane())
        .map(|(.., it)| it.value.clone());
    let choices = places.iter().map(|(.., choice)| choice.clone()).collect();
    app.pick(Picker::new("Go to", choices, &current.unwrap_or_default(), move |app, value| {
        if let Some((session, pane, _)) = places.into_iter().find(|(.., choice)| choice.value == value) {
            app.open(Some(session));
            app.focus_pane(pane);
        }
    }));
}

fn rename(app: &mut App, name: &str) {
    let apply = |app: &mut App, name: String| app.arrange(Change::Rename(app.pane(), text::fit(name.trim(), 40)));
    match app.layout() {
        Some(layout) if layout.root.contains(Pane::Chat) => sessions::rename(app, name),
        Some(layout) if name.is_empty() => {
            app.prompt(Prompt::new("Rename the layout", &layout.name.clone().unwrap_or_default(), apply))
        }
        _ => apply(app, name.into()),
    }
}

fn own_terminals(app: &App) -> Vec<ws_agent::TerminalId> {
    let panes = app.layout().into_iter().flat_map(|layout| layout.root.panes());
    panes.filter_map(|pane| if let Pane::Terminal(id) = pane { Some(id) } else { None }).collect()
}

fn close(app: &mut App, _: &str) {
    let ids = own_terminals(app);
    app.confirm(format!("Kill the {} of this layout?", text::count(ids.len(), "terminal")), |app| {
        ids.into_iter().for_each(|id| terminals::end(app, id, false));
    });
}
