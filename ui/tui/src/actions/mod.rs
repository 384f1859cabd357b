//! Everything a key, a click or a `/command` can do. Help, the footer, completion, the palette and the
//! key reference are all made from these tables.

mod agents;
mod editing;
mod history;
mod layouts;
mod library;
mod models;
mod moving;
mod outside;
mod panes;
mod policy;
mod queue;
mod review;
mod schedules;
mod sessions;
mod settings;
mod terminals;

use std::fmt::Write;

use ws_mux::protocol::{Request, Sent};

pub use self::models::set_up_provider;
pub use self::moving::move_vertically;
pub use self::policy::{configure, objective};
pub use self::queue::greet;
use crate::app::App;
use crate::look::keymap::Keymap;

const TABLES: &[&[Action]] = &[
    sessions::ACTIONS,
    models::ACTIONS,
    outside::ACTIONS,
    agents::ACTIONS,
    history::ACTIONS,
    library::ACTIONS,
    policy::ACTIONS,
    review::ACTIONS,
    queue::ACTIONS,
    schedules::ACTIONS,
    terminals::ACTIONS,
    panes::ACTIONS,
    layouts::ACTIONS,
    settings::ACTIONS,
    editing::ACTIONS,
    moving::ACTIONS,
];

pub struct Action {
    pub name: &'static str,
    pub alias: Option<&'static str>,
    pub about: &'static str,
    /// Gets the words after a `/command`.
    pub run: fn(&mut App, &str),
    /// While this is false, the action's keys do what they would do without it.
    pub when: fn(&App) -> bool,
    /// It is offered as a `/command` and in the palette.
    pub is_command: bool,
    /// It can be pressed again without the prefix.
    pub repeats: bool,
}

/// An action that only makes sense on a key.
const fn key(name: &'static str, about: &'static str, run: fn(&mut App, &str)) -> Action {
    Action { name, alias: None, about, run, when: |_| true, is_command: false, repeats: false }
}

const fn command(name: &'static str, about: &'static str, run: fn(&mut App, &str)) -> Action {
    Action { is_command: true, ..key(name, about, run) }
}

impl Action {
    const fn when(self, when: fn(&App) -> bool) -> Self {
        Self { when, ..self }
    }

    const fn also(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    const fn repeating(self) -> Self {
        Self { repeats: true, ..self }
    }
}

fn in_workspace(app: &App) -> bool {
    !app.is_solo
}

fn in_session(app: &App) -> bool {
    app.current.is_some()
}

fn has_subject(app: &App) -> bool {
    app.subject().is_some()
}

/// An outside agent has its own commands for these.
fn has_own_loop(app: &App) -> bool {
    app.subject().is_some_and(|session| session.agents[0].outside.is_none())
}

/// Runs one of the session's commands, and shows all that it says.
fn report(app: &mut App, title: &'static str, command: &str) {
    let Some(session) = app.subject().map(|session| session.id) else { return };
    app.ask(
        Request::Send { target: session.into(), text: Some(command.into()), unattended: false },
        move |app, sent: Sent| {
            app.show_pages(vec![(title.into(), sent.notice.unwrap_or_default())]);
        },
    );
    app.hold_input();
}

pub fn all() -> impl Iterator<Item = &'static Action> {
    TABLES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Action> {
    all().find(|action| action.name == name || action.alias == Some(name))
}

/// Every binding, as Markdown.
pub fn reference(keymap: &Keymap) -> String {
    let mut text = String::new();
    for (heading, rows) in keymap.reference() {
        _ = write!(text, "## {heading}\n\n| Keys | Action | What it does |\n|---|---|---|\n");
        for (keys, action) in rows {
            let keys: Vec<_> = keys.split("  ").map(|key| format!("`{}`", key.replace('|', "\\|"))).collect();
            let slash = if action.is_command { "/" } else { "" };
            _ = writeln!(text, "| {} | `{slash}{}` | {} |", keys.join(" "), action.name, action.about);
        }
        text.push('\n');
    }
    text.trim_end().into()
}

/// The item `step` places from `current`, going around the ends.
fn cycled<T: Copy + PartialEq>(items: &[T], current: Option<T>, step: isize) -> Option<T> {
    let from = items.iter().position(|item| Some(*item) == current).map_or(step.min(0), |at| at as isize + step);
    items.get(from.checked_rem_euclid(items.len() as isize)? as usize).copied()
}
