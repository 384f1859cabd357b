//! What agents may do: modes, permissions, where commands run, and trust in a project's settings.

use std::str::FromStr;

use ws_agent::settings::{Environment, Mode, Permissions};
use ws_mux::config::Config;
use ws_mux::protocol::{Options, Request};

use super::{Action, command, cycled, in_workspace, key};
use crate::app::App;
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};

pub const ACTIONS: &[Action] = &[
    key("next-mode", "Complete the /command, else go to the next mode", next_mode),
    command("mode", "Choose code, researcher, plan or objective", mode).when(in_workspace),
    command("objective", "Work until a command passes", |app, check| objective(app, check, |_| {})).when(in_workspace),
    command("permissions", "Choose what asks first", permissions).when(in_workspace),
    command("yolo", "Stop asking, or start again", yolo).when(in_workspace),
    command("env", "Choose where commands run", environment).when(in_workspace),
    command("ports", "Open one of the session's servers in the browser", ports)
        .when(|app| app.subject().is_some_and(|it| !it.ports.is_empty())),
    command("trust", "Read the project's own settings, and use them", trust).when(|app| app.untrusted.is_some()),
];

/// Changes the open session, or the one that is about to start.
pub fn configure(app: &mut App, change: impl Fn(&mut Options)) {
    let Some(id) = app.configured_session() else { return change(&mut app.options) };
    let mut options = Options::default();
    change(&mut options);
    app.tell(Request::Configure { session: id, options });
    app.hold_input();
}

fn next_mode(app: &mut App, _: &str) {
    if app.completions().is_empty() && app.outside_agent().is_some() {
        super::outside::next_mode(app);
    } else if app.completions().is_empty() {
        let mode = cycled(Mode::ALL, Some(app.settings().mode), 1);
        configure(app, |options| options.mode = mode);
    } else {
        app.complete();
    }
}

/// Sets an option from the words after a `/command`, or from a picker.
pub fn choose<T: FromStr<Err = String> + Clone + 'static>(
    app: &mut App,
    name: &str,
    picker: (&str, Vec<Choice>, String),
    field: fn(&mut Options) -> &mut Option<T>,
) {
    let apply = move |app: &mut App, name: String| match name.parse::<T>() {
        Ok(value) => configure(app, |options| *field(options) = Some(value.clone())),
        Err(error) => app.complain(error),
    };
    let (title, choices, current) = picker;
    if name.is_empty() { app.pick(Picker::new(title, choices, &current, apply)) } else { apply(app, name.into()) }
}

fn mode(app: &mut App, name: &str) {
    if app.outside_agent().is_some() {
        return super::outside::choose(app, ws_agent::outside::acp::Role::Mode, name);
    }
    let choices = Mode::ALL.iter().map(|mode| Choice::new(*mode, mode.about())).collect();
    choose(app, name, ("Mode", choices, app.settings().mode.into()), |options| &mut options.mode);
}

fn permissions(app: &mut App, name: &str) {
    let choices = Permissions::ALL.iter().map(|permissions| Choice::new(*permissions, permissions.about())).collect();
    choose(app, name, ("Permissions", choices, app.settings().permissions.into()), |options| &mut options.permissions);
}

fn environment(app: &mut App, name: &str) {
    let containers =
        Config::for_project(&app.paths, app.project().as_deref()).map(|config| config.environments).unwrap_or_default();
    let built_in =
        [Choice::new(Environment::Sandbox, "writes only to the project"), Choice::new(Environment::Host, "unconfined")];
    let choices = built_in
        .into_iter()
        .chain(containers.into_iter().map(|(name, container)| Choice::new(name, container.image)))
        .collect();
    choose(app, name, ("Environment", choices, app.settings().environment.into()), |options| &mut options.environment);
}

fn ports(app: &mut App, _: &str) {
    let ports = app.subject().map(|session| session.ports.clone()).unwrap_or_default();
    let choices = ports.iter().map(|it| Choice::new(&it.url, format!("port {}", it.port))).collect();
    let open = move |app: &mut App, url: String| {
        ports.iter().position(|it| it.url == url).into_iter().for_each(|index| app.open_port(index))
    };
    app.pick(Picker::new("Ports", choices, "", open));
}

fn yolo(app: &mut App, _: &str) {
    let permissions = app.settings().permissions.toggled();
    app.inform(format!("{permissions}: {}", permissions.about()));
    configure(app, |options| options.permissions = Some(permissions));
}

pub fn objective(app: &mut App, check: &str, then: fn(&mut App)) {
    let apply = move |app: &mut App, check: String| {
        if !check.trim().is_empty() {
            configure(app, |options| (options.mode, options.check) = (Some(Mode::Objective), Some(check.clone())));
            then(app);
        }
    };
    if !check.is_empty() {
        return apply(app, check.into());
    }
    let mut prompt = Prompt::new("The check that has to pass", &app.settings().check.unwrap_or_default(), apply);
    prompt.note =
        "A command such as `cargo test`. The agent goes on until it exits with 0, or a limit is reached.".into();
    app.prompt(prompt);
}

fn trust(app: &mut App, _: &str) {
    let Some(untrusted) = app.untrusted.clone() else { return };
    let (question, text) = (format!("Trust {}?", untrusted.names()), untrusted.text());
    let then = Box::new(move |app: &mut App, _| match untrusted.trust() {
        Ok(()) => {
            app.inform("Trusted, until a file changes");
            app.ask_for_defaults();
        }
        Err(error) => app.complain(format!("{error:#}")),
    });
    app.dialog = Some(Dialog::Agree { question, text, scroll: 0, then });
}
