//! Help, the palette, and how the screen looks.

use anyhow::Result;

use super::{Action, command, key};
use crate::app::dialog::{Choice, Dialog, Picker};
use crate::app::{App, Effect};
use crate::look::keymap::{self, Keymap};
use crate::look::theme::{self, Theme};

pub const ACTIONS: &[Action] = &[
    command("help", "Show the keys", |app, _| app.dialog = Some(Dialog::Help { scroll: 0, query: None }))
        .also(&["keys"]),
    key("commands", "Find a command by name", palette),
    command("settings", "See and change the settings", settings).when(super::in_workspace),
    command("theme", "Choose the colours", choose_theme),
    command("keymap", "Choose the keys", choose_keymap),
    command("import-tmux", "Take the prefix, keys and options of your tmux config", crate::tmux::offer::import)
        .when(super::in_workspace),
    command("mouse", "Let go of the mouse, or take it again", toggle_mouse),
    command("reload", "Read the config, keymap and theme again", reload),
    command("redraw", "Draw the whole screen again", |app, _| app.effects.push_back(Effect::Redraw)),
];

fn palette(app: &mut App, _: &str) {
    let actions = super::all().filter(|action| action.is_command && (action.when)(app)).collect();
    let choice = |app: &App, action: &&Action| {
        let keys = app.look.keymap.hint(action.name, app.contexts()).unwrap_or_default();
        Choice::new(action.name, action.about).with_aside(keys)
    };
    app.pick_from("Commands", actions, choice, |app, action| (action.run)(app, ""));
}

/// Each row has the name of the action that changes it.
fn settings(app: &mut App, _: &str) {
    let settings = app.settings();
    let config = &app.look.config;
    let on_or_off = |is_on| if is_on { "on" } else { "off" };
    let mut choices = vec![
        Choice::new("model", settings.model.unwrap_or_default()),
        Choice::new("reasoning", settings.reasoning),
        Choice::new("fast", on_or_off(settings.fast)),
        Choice::new("mode", settings.mode),
        Choice::new("permissions", settings.permissions),
        Choice::new("env", settings.environment),
        Choice::new("theme", &config.theme),
        Choice::new("keymap", &config.keymap),
        Choice::new("mouse", on_or_off(config.mouse)),
    ];
    choices.retain(|choice| super::find(&choice.value).is_some_and(|action| (action.when)(app)));
    choices.push(Choice::new("config.toml", "all the rest, in your editor"));
    app.pick(Picker::new("Settings", choices, "", |app, name| match super::find(&name) {
        Some(action) => (action.run)(app, ""),
        None => app.effects.push_back(Effect::EditFile(app.paths.config_file())),
    }));
}

/// Saves the name of a theme or a keymap in the config, if that has been seen to load.
fn save_if_loaded<T>(app: &mut App, setting: &str, name: &str, loaded: Result<T>) {
    let saved = loaded.and_then(|_| ws_client::config::set(&app.paths, &[(&[setting], name)]));
    app.reload_look();
    if let Err(error) = saved {
        app.show_error(format!("{error:#}"));
    }
}

fn load_theme(app: &App, name: &str) -> Result<Theme> {
    Theme::load(&app.paths, name, &app.origin.env, app.appearance())
}

fn preview_theme(app: &mut App, name: &str) {
    match load_theme(app, name) {
        Ok(theme) => {
            app.look.theme = theme;
            app.restyle();
        }
        Err(error) => app.show_error(format!("{error:#}")),
    }
}

fn choose_theme(app: &mut App, name: &str) {
    let apply = |app: &mut App, name: String| save_if_loaded(app, "theme", &name, load_theme(app, &name));
    if !name.is_empty() {
        return apply(app, name.into());
    }
    let mut choices = vec![Choice::new(theme::AUTO, "dark or light, to suit the terminal")];
    choices.extend(theme::FILES.names(&app.paths).into_iter().map(|name| Choice::new(name, "")));
    let mut picker = Picker::new("Theme", choices, &app.look.config.theme, apply);
    picker.preview = Some(preview_theme);
    app.pick(picker);
}

fn choose_keymap(app: &mut App, name: &str) {
    let apply = |app: &mut App, name: String| save_if_loaded(app, "keymap", &name, Keymap::load(&app.paths, &name));
    if !name.is_empty() {
        return apply(app, name.into());
    }
    let choices = keymap::FILES.names(&app.paths).into_iter().map(|name| Choice::new(name, "")).collect();
    app.pick(Picker::new("Keymap", choices, &app.look.config.keymap, apply));
}

fn toggle_mouse(app: &mut App, _: &str) {
    app.look.config.mouse = !app.look.config.mouse;
    app.show_info(if app.look.config.mouse { "ws has the mouse" } else { "Your terminal has the mouse" });
}

fn reload(app: &mut App, _: &str) {
    // A mistake in any of the files takes the place of this.
    app.show_info("Reloaded");
    app.reload_config();
}
