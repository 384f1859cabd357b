//! Help, the palette, and how the screen looks.

use ws_mux::config::Config;

use super::{Action, command, key};
use crate::app::dialog::{Choice, Dialog, Picker};
use crate::app::{App, Effect};
use crate::look::keymap::{self, Keymap};
use crate::look::theme::{self, Theme};

pub const ACTIONS: &[Action] = &[
    command("help", "Show the keys", |app, _| app.dialog = Some(Dialog::Help { scroll: 0 })).also("keys"),
    key("commands", "Find a command by name", palette),
    command("settings", "See and change the settings", settings).when(super::in_workspace),
    command("theme", "Choose the colours", choose_theme),
    command("keymap", "Choose the keys", choose_keymap),
    command("mouse", "Let go of the mouse, or take it again", toggle_mouse),
    command("reload", "Read the config, keymap and theme again", reload),
    command("redraw", "Draw the whole screen again", |app, _| app.effects.push_back(Effect::Redraw)),
];

fn palette(app: &mut App, _: &str) {
    let choice = |action: &Action| Choice {
        keys: app.look.keymap.hint(action.name, app.contexts()).unwrap_or_default(),
        ..Choice::new(action.name, action.about)
    };
    let choices = super::all().filter(|action| action.is_command && (action.when)(app)).map(choice).collect();
    app.pick(Picker::new("Commands", choices, "", |app, name| {
        super::find(&name).into_iter().for_each(|action| (action.run)(app, ""))
    }));
}

/// Each row is the action that changes it.
fn settings(app: &mut App, _: &str) {
    let (own, config) = (app.settings(), &app.look.config);
    let switch = |is_on| if is_on { "on" } else { "off" }.to_owned();
    let rows = [
        ("model", own.model.unwrap_or_default()),
        ("reasoning", own.reasoning.into()),
        ("fast", switch(own.fast)),
        ("mode", own.mode.into()),
        ("permissions", own.permissions.into()),
        ("env", own.environment.into()),
        ("theme", config.theme.clone()),
        ("keymap", config.keymap.clone()),
        ("mouse", switch(config.mouse)),
    ];
    let rows = rows.into_iter().filter(|(name, _)| super::find(name).is_some_and(|action| (action.when)(app)));
    let choices = rows
        .chain([("config.toml", "all the rest, in your editor".into())])
        .map(|(name, value)| Choice::new(name, value));
    app.pick(Picker::new("Settings", choices.collect(), "", |app, name| match super::find(&name) {
        Some(action) => (action.run)(app, ""),
        None => app.effects.push_back(Effect::EditFile(app.paths.config_file())),
    }));
}

/// Saves a choice that has been seen to load.
fn keep(app: &mut App, setting: &str, name: &str, loaded: anyhow::Result<()>) {
    let saved = loaded.and_then(|()| Config::set(&app.paths, &[(&[setting], name)]));
    app.reload_look();
    if let Err(error) = saved {
        app.complain(format!("{error:#}"));
    }
}

fn choose_theme(app: &mut App, name: &str) {
    fn load(app: &App, name: &str) -> anyhow::Result<Theme> {
        Theme::load(&app.paths, name, &app.origin.env, app.appearance())
    }
    let apply = |app: &mut App, name: String| keep(app, "theme", &name, load(app, &name).map(drop));
    if !name.is_empty() {
        return apply(app, name.into());
    }
    let named = theme::SHELF.names(&app.paths).into_iter().map(|name| Choice::new(name, ""));
    let choices = [Choice::new(theme::AUTO, "dark or light, to suit the terminal")].into_iter().chain(named).collect();
    let mut picker = Picker::new("Theme", choices, &app.look.config.theme, apply);
    picker.preview = Some(|app, name| match load(app, name) {
        Ok(theme) => {
            app.look.theme = theme;
            app.restyle();
        }
        Err(error) => app.complain(format!("{error:#}")),
    });
    app.pick(picker);
}

fn choose_keymap(app: &mut App, name: &str) {
    let apply =
        |app: &mut App, name: String| keep(app, "keymap", &name, Keymap::load(&app.paths, &name, false).map(drop));
    if !name.is_empty() {
        return apply(app, name.into());
    }
    let choices = keymap::SHELF.names(&app.paths).into_iter().map(|name| Choice::new(name, "")).collect();
    app.pick(Picker::new("Keymap", choices, &app.look.config.keymap, apply));
}

fn toggle_mouse(app: &mut App, _: &str) {
    app.look.config.mouse ^= true;
    app.inform(if app.look.config.mouse { "ws has the mouse" } else { "Your terminal has the mouse" });
}

fn reload(app: &mut App, _: &str) {
    if app.reload_look() {
        app.inform("Reloaded");
    }
}
