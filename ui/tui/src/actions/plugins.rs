//! `/plugins`: looking at, installing, updating and removing them.

use ws_api::plugin::{FetchPlugin, FetchedPlugin, InstallPlugin, ListPlugins, PluginView, RemovePlugin, SearchPlugins};

use super::{Action, command, in_workspace};
use crate::app::App;
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};
use crate::text;

pub const ACTIONS: &[Action] =
    &[command("plugins", "Install, update or remove plugins; it takes a SOURCE to add", open)
        .also(&["plugin"])
        .when(in_workspace)];

/// No plugin's name has a space.
const ADD: &str = "add one…";
/// The longest name sets the column, and would leave the descriptions no room.
const NAME_CELLS: usize = 26;

fn open(app: &mut App, words: &str) {
    // These are the words that Claude Code takes.
    match words.split_whitespace().collect::<Vec<_>>()[..] {
        [] => list(app),
        ["rm" | "remove" | "uninstall", name] => confirm_removal(app, name.into()),
        ["update", name] => update(app, name),
        ["add" | "install", source] | ["marketplace", "add", source] => add(app, source),
        _ => add(app, words),
    }
}

fn list(app: &mut App) {
    app.ask_list(ListPlugins::default(), |app, installed| {
        app.ask_list(SearchPlugins::default(), move |app, offers| {
            let mut choices = Vec::new();
            for plugin in &installed.items {
                let state = if plugin.problem.is_some() { "changed" } else { "installed" };
                choices.push(Choice::new(&plugin.name, plugin.contents()).with_aside(state));
            }
            choices.push(Choice::new(ADD, "from a folder, a git URL or a marketplace"));
            for offer in offers.items {
                let name = text::fit(offer.source.split('@').next().unwrap_or_default(), NAME_CELLS);
                if installed.items.iter().all(|plugin| plugin.source != offer.source) {
                    choices.push(Choice { label: name, ..Choice::new(offer.source, offer.description) });
                }
            }
            app.show_warnings(&installed.warnings);
            app.pick(Picker::new("Plugins", choices, "", move |app, chosen| {
                match installed.items.iter().find(|plugin| plugin.name == chosen) {
                    Some(plugin) => manage(app, plugin.clone()),
                    None if chosen == ADD => {
                        let title = "A folder, a git URL or NAME@MARKETPLACE";
                        app.prompt(Prompt::new(title, "", |app, source| add(app, &source)));
                    }
                    None => add(app, &chosen),
                }
            }));
        });
        app.hold_input();
    });
    app.hold_input();
}

fn manage(app: &mut App, plugin: PluginView) {
    let choices = vec![
        Choice::new("show", "what it has, and what it can run"),
        Choice::new("update", format!("from {}", plugin.source)),
        Choice::new("remove", ""),
    ];
    app.pick(Picker::new(&plugin.name.clone(), choices, "", move |app, chosen| match chosen.as_str() {
        "show" => app.show_text(&plugin.name, plugin.describe()),
        "update" => update(app, &plugin.name),
        _ => confirm_removal(app, plugin.name),
    }));
}

fn add(app: &mut App, source: &str) {
    let cwd = app.recipient().map(|session| session.cwd.clone()).or_else(|| app.location().cwd);
    fetch(app, FetchPlugin { source: source.into(), update: false, cwd });
}

fn update(app: &mut App, name: &str) {
    fetch(app, FetchPlugin { source: name.into(), update: true, cwd: None });
}

fn fetch(app: &mut App, params: FetchPlugin) {
    app.dialog = Some(Dialog::Busy(format!("Fetching {}…", params.source)));
    app.try_ask(params, |app, fetched| {
        if !app.end_busy() {
            return;
        }
        match fetched {
            Ok(fetched) => offer(app, fetched),
            Err(error) => app.show_error(error.message),
        }
    });
}

fn offer(app: &mut App, fetched: FetchedPlugin) {
    let machine = app.machine();
    match &fetched.plugin {
        None => list(app),
        Some(plugin) if fetched.is_installed() => app.show_info(format!("{} is up to date", plugin.name)),
        Some(plugin) => {
            let params = InstallPlugin { sha256: plugin.sha256.clone() };
            let verb = if fetched.installed.is_some() { "Replace" } else { "Install" };
            app.agree(&format!("{verb} {}?", plugin.name), plugin.describe(), move |app| {
                app.try_ask_on(machine, params, |app, installed| match installed {
                    Ok(plugin) => app.show_info(format!("Installed {}: {}", plugin.name, plugin.contents())),
                    Err(error) => app.show_error(error.message),
                });
                app.hold_input();
            });
        }
    }
}

fn confirm_removal(app: &mut App, name: String) {
    app.confirm(format!("Remove {name}?"), move |app| {
        app.ask(RemovePlugin { name: name.clone() }, move |app, _| app.show_info(format!("Removed {name}")));
    });
}
