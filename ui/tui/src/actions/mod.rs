//! Everything a key, a click or a `/command` can do. Help, the footer, completion, the palette and the
//! key reference are all made from these tables.

mod agents;
mod copying;
mod editing;
mod faces;
mod fleet;
mod help;
mod history;
mod layouts;
mod library;
mod mcp;
mod models;
mod moving;
mod outside;
mod panes;
mod plugins;
mod policy;
mod pull_requests;
mod queue;
mod requests;
mod review;
mod review_tools;
mod schedules;
mod search;
mod sessions;
mod settings;
mod terminals;

pub use self::help::{help, reference};
pub use self::models::set_up_provider;
pub use self::moving::move_vertically;
pub use self::panes::{can_navigate, focus_towards};
pub use self::policy::{ask_for_objective, configure};
pub use self::queue::greet;
pub use self::review::reload_review;
use crate::app::App;

const TABLES: &[&[Action]] = &[
    sessions::ACTIONS,
    models::ACTIONS,
    outside::ACTIONS,
    faces::ACTIONS,
    requests::ACTIONS,
    agents::ACTIONS,
    history::ACTIONS,
    search::ACTIONS,
    library::ACTIONS,
    mcp::ACTIONS,
    plugins::ACTIONS,
    policy::ACTIONS,
    review::ACTIONS,
    review_tools::ACTIONS,
    pull_requests::ACTIONS,
    fleet::ACTIONS,
    queue::ACTIONS,
    schedules::ACTIONS,
    terminals::ACTIONS,
    copying::ACTIONS,
    panes::ACTIONS,
    layouts::ACTIONS,
    settings::ACTIONS,
    editing::ACTIONS,
    moving::ACTIONS,
];

pub struct Action {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub about: &'static str,
    /// It gets the words after a `/command`.
    pub run: fn(&mut App, &str),
    /// While this is false, the action's keys do what they would do without it.
    pub when: fn(&App) -> bool,
    /// It is offered as a `/command` and in the palette.
    pub is_command: bool,
    /// It can be pressed again without the prefix.
    pub repeats: bool,
    /// In copy mode, a number before it says how often to do it.
    pub is_counted: bool,
}

/// Makes an action that only makes sense on a key.
const fn key(name: &'static str, about: &'static str, run: fn(&mut App, &str)) -> Action {
    Action { name, aliases: &[], about, run, when: |_| true, is_command: false, repeats: false, is_counted: false }
}

/// Makes an action that is also a `/command` of this screen's own.
const fn command(name: &'static str, about: &'static str, run: fn(&mut App, &str)) -> Action {
    Action { is_command: true, ..key(name, about, run) }
}

/// Makes the action for one of the server's commands. A name that the server's table lacks does not compile.
const fn server_command(name: &'static str, run: fn(&mut App, &str)) -> Action {
    match ws_api::command::find(name) {
        Some(info) => command(name, info.description, run),
        None => panic!("the server has no command of this name"),
    }
}

impl Action {
    const fn when(self, when: fn(&App) -> bool) -> Self {
        Self { when, ..self }
    }

    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn counted(self) -> Self {
        Self { is_counted: true, ..self }
    }

    const fn repeating(self) -> Self {
        Self { repeats: true, ..self }
    }
}

fn in_workspace(app: &App) -> bool {
    !app.is_lone_terminal
}

fn in_session(app: &App) -> bool {
    app.current.is_some()
}

fn has_subject(app: &App) -> bool {
    app.subject().is_some()
}

/// An outside agent has its own commands for these.
fn has_own_loop(app: &App) -> bool {
    app.subject().is_some_and(|session| session.lead().outside.is_none())
}

pub fn all() -> impl Iterator<Item = &'static Action> {
    TABLES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Action> {
    all().find(|action| action.name == name).or_else(|| all().find(|action| action.aliases.contains(&name)))
}

/// The action that `/name` stands for, in any letter case.
pub fn find_command(name: &str) -> Option<&'static Action> {
    let name = name.to_lowercase();
    all().find(|action| action.is_command && (action.name == name || action.aliases.contains(&name.as_str())))
}

/// The item `step` places from `current`, around the ends. Without a current one, it is the first or the last.
fn cycled<T: Copy + PartialEq>(items: &[T], current: Option<T>, step: isize) -> Option<T> {
    let index = match items.iter().position(|item| Some(*item) == current) {
        Some(index) => index as isize + step,
        None => step.min(0),
    };
    items.get(index.checked_rem_euclid(items.len() as isize)? as usize).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Otherwise the keys of one would run the other.
    #[test]
    fn no_two_actions_have_one_name() {
        let mut names = std::collections::HashSet::new();
        for action in all() {
            assert!(names.insert(action.name), "{}", action.name);
        }
    }
}
