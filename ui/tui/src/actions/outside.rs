//! Choosing an outside agent, and the options that it advertises.

use ws_api::command::RunCommand;
use ws_api::project::{AgentChoice, ListAgents};
use ws_api::session::{AgentOption, GetDefaults, OptionRole, OptionValue, SetOption};
use ws_api::{NewSession, Paging};

use super::{Action, command, cycled, in_workspace, server_command};
use crate::app::dialog::{Choice, Picker};
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("agent", "Choose the agent for a new session", agent).when(in_workspace),
    server_command("set", set).when(|app| app.outside_agent().is_some()),
];

pub fn agent_choice(agent: AgentChoice) -> Choice {
    let parts = [Some(agent.description).filter(|words| !words.is_empty()), agent.install.or(agent.problem)];
    Choice::new(agent.name, parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

fn agent(app: &mut App, name: &str) {
    if !name.is_empty() {
        return use_agent(app, name.into());
    }
    app.ask_list(ListAgents { location: app.location(), paging: Paging::default() }, |app, agents| {
        let choices = agents.items.into_iter().map(agent_choice).collect();
        app.pick(Picker::new("Agent for a new session", choices, &app.outside_agent().unwrap_or_default(), use_agent));
        app.show_warnings(&agents.warnings);
    });
    app.hold_input();
}

fn use_agent(app: &mut App, name: String) {
    app.ask(GetDefaults { cwd: None, agent: Some(name.clone()) }, |app, defaults| {
        app.options.agent = Some(name);
        app.options.model = None;
        app.defaults = Some(defaults);
        if app.focus == Focus::Sessions {
            app.list.is_peeking = false;
        } else {
            app.open(None);
        }
    });
    app.hold_input();
}

/// What an agent offers is known only once it runs. So where nothing is known, this starts it and gives `None`.
fn options_or_start(app: &mut App) -> Option<Vec<AgentOption>> {
    let name = app.outside_agent()?;
    if !app.offer.options.is_empty() {
        return Some(app.offer.options.clone());
    }
    let none_yet = format!("{name} has offered no options yet");
    match app.recipient_id() {
        Some(session) => app.ask(RunCommand::new(session, "set", ""), move |app, _| app.show_info(none_yet)),
        None => app.ask(NewSession::from(app.options.clone()), move |app, session| {
            app.forget_one_time_options();
            app.open_fetched(session);
            app.show_info(none_yet);
        }),
    }
    app.hold_input();
    None
}

fn set_option(app: &mut App, option: &str, value: &str) {
    let Some(session) = app.recipient_id() else { return };
    app.ask(SetOption { session: session.into(), option: option.into(), value: value.into() }, App::show_report);
}

fn pick_value(app: &mut App, option: AgentOption) {
    let choice = |value: &OptionValue| Choice::new(&value.id, if value.name == value.id { "" } else { &value.name });
    let choices = option.values.iter().map(choice).collect();
    app.pick(Picker::new(&option.name, choices, &option.current, move |app, value| {
        set_option(app, &option.id, &value)
    }));
}

fn set(app: &mut App, words: &str) {
    // The server keeps a value for an agent that has not started yet.
    if words.contains(char::is_whitespace) {
        return app.run_command("set", words);
    }
    let Some(options) = options_or_start(app) else { return };
    let choice = |option: &AgentOption| Choice::new(&option.id, format!("{}: {}", option.name, option.current));
    let choices = options.iter().map(choice).collect();
    app.pick(Picker::new("Option", choices, words, |app, id| {
        if let Some(option) = options.into_iter().find(|option| option.id == id) {
            pick_value(app, option);
        }
    }));
}

/// Does `/mode` or `/model` for an outside agent.
pub fn choose(app: &mut App, role: OptionRole, name: &str) {
    let command = if role == OptionRole::Mode { "mode" } else { "model" };
    if !name.is_empty() {
        // The server knows whether a mode by this name is the agent's or one of ws's own.
        return app.run_command(command, name);
    }
    let Some(options) = options_or_start(app) else { return };
    match options.into_iter().find(|option| option.role == role) {
        Some(option) => pick_value(app, option),
        None => app.show_error(format!("This agent offers no choice of {command}")),
    }
}

pub fn next_mode(app: &mut App) {
    let Some(options) = options_or_start(app) else { return };
    let Some(mode) = options.iter().find(|option| option.role == OptionRole::Mode) else { return };
    let ids: Vec<_> = mode.values.iter().map(|value| &value.id).collect();
    if let Some(next) = cycled(&ids, Some(&mode.current), 1) {
        set_option(app, &mode.id, next);
    }
}
