//! What agents may do: modes, permissions, where commands run, and trust in a project's settings.

use std::fmt::Display;
use std::str::FromStr;

use ws_api::project::{EnvironmentView, GrantTrust, ListEnvironments, ListUntrusted, TrustedFile, UntrustedFile};
use ws_api::session::{ConfigureSession, OptionRole};
use ws_api::{Mode, Options, Paging, Permissions};

use super::{Action, command, cycled, in_workspace, key, outside, server_command};
use crate::app::App;
use crate::app::dialog::{Choice, Picker, Prompt};

pub const ACTIONS: &[Action] = &[
    key("next-mode", "Complete the /command, else go to the next mode", next_mode),
    server_command("mode", mode).when(in_workspace),
    server_command("objective", objective).when(in_workspace),
    server_command("permissions", permissions).when(in_workspace),
    server_command("yolo", yolo).when(in_workspace),
    server_command("env", environment).when(in_workspace),
    command("ports", "Open one of the session's servers in the browser", ports)
        .when(|app| app.subject().is_some_and(|session| !session.ports.is_empty())),
    command("trust", "Read the project's own settings, and use them", trust).when(in_workspace),
];

/// Changes the open session, or the one that is about to start.
pub fn configure(app: &mut App, change: impl FnOnce(&mut Options)) {
    let Some(session) = app.recipient_id() else { return change(&mut app.options) };
    let mut options = Options::default();
    change(&mut options);
    app.tell(ConfigureSession::new(session.into(), options));
    app.hold_input();
}

/// One of a session's settings, with the values that it can have.
pub struct Setting<T> {
    pub title: &'static str,
    pub choices: Vec<Choice>,
    pub current: T,
    pub field: fn(&mut Options) -> &mut Option<T>,
}

impl<T: FromStr<Err = String> + Display + 'static> Setting<T> {
    /// Sets it from the words after a `/command`, or from a picker where there are none.
    pub fn choose(self, app: &mut App, words: &str) {
        let field = self.field;
        if words.is_empty() {
            let current = self.current.to_string();
            app.pick(Picker::new(self.title, self.choices, &current, move |app, name| set(app, &name, field)));
        } else {
            set(app, words, field);
        }
    }
}

fn set<T: FromStr<Err = String>>(app: &mut App, name: &str, field: fn(&mut Options) -> &mut Option<T>) {
    match name.parse() {
        Ok(value) => configure(app, |options| *field(options) = Some(value)),
        Err(error) => app.show_error(error),
    }
}

fn next_mode(app: &mut App, _: &str) {
    if !app.completions().is_empty() {
        app.complete();
    } else if app.outside_agent().is_some() {
        outside::next_mode(app);
    } else {
        let mode = cycled(Mode::ALL, Some(app.settings().mode), 1);
        configure(app, |options| options.mode = mode);
    }
}

fn mode(app: &mut App, name: &str) {
    if app.outside_agent().is_some() {
        return outside::choose(app, OptionRole::Mode, name);
    }
    let setting = Setting {
        title: "Mode",
        choices: Mode::ALL.iter().map(|mode| Choice::new(*mode, mode.about())).collect(),
        current: app.settings().mode,
        field: |options| &mut options.mode,
    };
    setting.choose(app, name);
}

fn permissions(app: &mut App, name: &str) {
    let setting = Setting {
        title: "Permissions",
        choices: Permissions::ALL.iter().map(|permissions| Choice::new(*permissions, permissions.about())).collect(),
        current: app.settings().permissions,
        field: |options| &mut options.permissions,
    };
    setting.choose(app, name);
}

fn environment(app: &mut App, name: &str) {
    if !name.is_empty() {
        return set(app, name, |options| &mut options.environment);
    }
    app.ask_list(ListEnvironments { location: app.location(), paging: Paging::default() }, |app, list| {
        let choice = |environment: EnvironmentView| Choice::new(environment.name, environment.description);
        let setting = Setting {
            title: "Environment",
            choices: list.items.into_iter().map(choice).collect(),
            current: app.settings().environment,
            field: |options| &mut options.environment,
        };
        setting.choose(app, "");
    });
    app.hold_input();
}

fn ports(app: &mut App, _: &str) {
    let ports = app.subject().map(|session| session.ports.clone()).unwrap_or_default();
    let choices = ports.iter().map(|port| Choice::new(&port.url, format!("port {}", port.port))).collect();
    app.pick(Picker::new("Ports", choices, "", move |app, url| {
        if let Some(index) = ports.iter().position(|port| port.url == url) {
            app.open_port(index);
        }
    }));
}

fn yolo(app: &mut App, _: &str) {
    let permissions = app.settings().permissions.toggled();
    app.show_info(format!("{permissions}: {}", permissions.about()));
    configure(app, |options| options.permissions = Some(permissions));
}

fn objective(app: &mut App, check: &str) {
    if check.is_empty() { ask_for_objective(app, |_| {}) } else { set_objective(app, check.into()) }
}

fn set_objective(app: &mut App, check: String) {
    configure(app, |options| {
        options.mode = Some(Mode::Objective);
        options.check = Some(check);
    });
}

/// `then` runs only if the person gives a check.
pub fn ask_for_objective(app: &mut App, then: fn(&mut App)) {
    let current = app.settings().check.unwrap_or_default();
    let mut prompt = Prompt::new("The check that has to pass", &current, move |app, check| {
        if !check.trim().is_empty() {
            set_objective(app, check);
            then(app);
        }
    });
    prompt.note =
        "A command such as `cargo test`. The agent goes on until it exits with 0, or a limit is reached.".into();
    app.prompt(prompt);
}

/// The server trusts the files only as they were shown.
fn trust(app: &mut App, _: &str) {
    let machine = app.machine();
    let location = app.location();
    let params = ListUntrusted { location: location.clone(), outside_agents: false, paging: Paging::default() };
    app.ask_list(params, move |app, list| {
        if list.items.is_empty() {
            return app.show_error("/trust has nothing to act on here");
        }
        let names: Vec<_> = list.items.iter().map(|file| file.path.display().to_string()).collect();
        let section = |file: &UntrustedFile| format!("── {} ──\n{}\n\n", file.path.display(), file.text.trim_end());
        let text = list.items.iter().map(section).collect();
        let grant = GrantTrust { location, files: list.items.iter().map(TrustedFile::from).collect() };
        app.agree(&format!("Trust {}?", names.join(", ")), text, move |app| {
            app.try_ask_on(machine, grant, |app, granted| match granted {
                Ok(_) => {
                    app.project.has_untrusted_files = false;
                    app.show_info("Trusted, until a file changes");
                    app.ask_for_defaults();
                }
                Err(error) => app.show_error(error.message),
            });
            app.hold_input();
        });
    });
    app.hold_input();
}
