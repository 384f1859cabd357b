//! Choosing an outside agent, and the options that it advertises.

use ws_agent::outside::Profile;
use ws_agent::outside::acp::{Role, Setting};
use ws_mux::config::{Config, OWN_LOOP};
use ws_mux::protocol::{Request, Sent};

use super::{Action, command, cycled, in_workspace};
use crate::app::dialog::{Choice, Picker};
use crate::app::{App, Focus};

pub const ACTIONS: &[Action] = &[
    command("agent", "Choose the agent for a new session", agent).when(in_workspace),
    command("set", "Set one of an outside agent's own options", set).when(|app| app.outside_agent().is_some()),
];

fn agent(app: &mut App, name: &str) {
    let config = match Config::for_project(&app.paths, app.project().as_deref()) {
        Ok(config) => config,
        Err(error) => return app.complain(format!("{error:#}")),
    };
    if !name.is_empty() {
        return take(app, name.into());
    }
    let choice = |name: String| {
        let profile = config.outside_agent(&name).ok()??;
        let about = profile.recipe.map_or_else(|| profile.config.acp.join(" "), |recipe| recipe.title.into());
        Some(Choice::new(
            name,
            about
                + if !app.is_here() || profile.check_installed(&app.origin.env).is_ok() {
                    ""
                } else {
                    "; not installed"
                },
        ))
    };
    let own = [Choice::new(OWN_LOOP, "ws's own agent, on any model")];
    let library = app.library();
    let role = |name: String| {
        Choice::new(
            &name,
            library.role(&name).map_or_else(|error| format!("{error:#}"), |it| it.unwrap_or_default().description),
        )
    };
    let outside = Profile::names(&config.agents).into_iter().filter_map(choice);
    let choices = own.into_iter().chain(outside).chain(library.role_names().into_iter().map(role)).collect();
    app.pick(Picker::new("Agent for a new session", choices, &app.outside_agent().unwrap_or_default(), take));
}

fn take(app: &mut App, name: String) {
    app.ask(Request::Defaults { origin: app.origin.clone(), agent: Some(name.clone()) }, |app, defaults| {
        (app.options.agent, app.options.model, app.defaults) = (Some(name), None, Some(defaults));
        if app.focus == Focus::Sessions { app.list.is_peeking = false } else { app.open(None) }
    });
    app.hold_input();
}

/// What an agent offers is known only once it runs, so asking starts it.
fn settings(app: &mut App) -> Option<Vec<Setting>> {
    let name = app.outside_agent()?;
    let known = app.offer().map(|offer| offer.settings.clone()).filter(|settings| !settings.is_empty());
    if known.is_none() {
        let target = app.target(app.configured_session());
        app.ask(Request::Send { target, text: None, unattended: false }, move |app, sent: Sent| {
            app.forget_one_time_options();
            app.open(Some(sent.session));
            app.inform(format!("{name} has offered no options yet"));
        });
        app.hold_input();
    }
    known
}

fn pick_value(app: &mut App, setting: Setting) {
    let choice = |(id, name): (String, String)| Choice::new(id.clone(), if name == id { String::new() } else { name });
    let choices = setting.values.into_iter().map(choice).collect();
    app.pick(Picker::new(&setting.name, choices, &setting.current, move |app, value| {
        app.send(format!("/set {} {value}", setting.id))
    }));
}

fn set(app: &mut App, words: &str) {
    let Some(settings) = settings(app) else { return };
    if words.contains(' ') {
        return app.send(format!("/set {words}"));
    }
    let choices = settings.iter().map(|it| Choice::new(&it.id, format!("{}: {}", it.name, it.current))).collect();
    let picker = Picker::new("Option", choices, words, |app, id| {
        settings.into_iter().filter(|it| it.id == id).for_each(|it| pick_value(app, it))
    });
    app.pick(picker);
}

/// `/mode` and `/model` for an outside agent.
pub fn choose(app: &mut App, role: Role, name: &str) {
    let Some(settings) = settings(app) else { return };
    let noun = if role == Role::Mode { "mode" } else { "model" };
    match settings.into_iter().find(|setting| setting.role == role) {
        _ if !name.is_empty() => app.send(format!("/{noun} {name}")),
        Some(setting) => pick_value(app, setting),
        None => app.complain(format!("This agent offers no choice of {noun}")),
    }
}

pub fn next_mode(app: &mut App) {
    let Some(Setting { id, current, values, .. }) =
        settings(app).into_iter().flatten().find(|it| it.role == Role::Mode)
    else {
        return;
    };
    let ids: Vec<_> = values.iter().map(|(id, _)| id).collect();
    cycled(&ids, Some(&current), 1).into_iter().for_each(|next| app.send(format!("/set {id} {next}")));
}
