//! Choosing a provider, a model, and how it works.

use ws_api::model::{
    AddProvider, BeginSignIn, ChooseModel, FinishSignIn, ListModels, ListProviders, ModelView, Preset, Setup,
};
use ws_api::session::OptionRole;
use ws_api::{Effort, Name, Page};

use super::policy::{self, Setting};
use super::{Action, command, in_workspace, outside, server_command};
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};
use crate::app::{App, Effect};

pub const ACTIONS: &[Action] = &[
    server_command("model", model).when(in_workspace),
    command("provider", "Set up a hosted or local model", set_up_provider).when(in_workspace),
    server_command("reasoning", reasoning).when(is_own_loop),
    server_command("fast", fast).when(is_own_loop),
];

fn is_own_loop(app: &App) -> bool {
    in_workspace(app) && app.outside_agent().is_none()
}

fn reasoning(app: &mut App, name: &str) {
    let setting = Setting {
        title: "Reasoning",
        choices: Effort::ALL.iter().map(|effort| Choice::new(*effort, effort.about())).collect(),
        current: app.settings().reasoning,
        field: |options| &mut options.reasoning,
    };
    setting.choose(app, name);
}

fn fast(app: &mut App, switch: &str) {
    let fast = if switch.is_empty() { !app.settings().fast } else { switch.eq_ignore_ascii_case("on") };
    policy::configure(app, |options| options.fast = Some(fast));
}

pub fn set_up_provider(app: &mut App, _: &str) {
    app.ask_list(ListProviders::default(), |app, presets| {
        let choice = |_: &App, preset: &Preset| Choice::new(&preset.name, &preset.description);
        app.pick_from("Set up a provider", presets.items, choice, set_up);
    });
    app.hold_input();
}

fn set_up(app: &mut App, preset: Preset) {
    match preset.setup {
        Setup::Key => ask_for_key(app, preset),
        Setup::Address => ask_for_address(app, preset),
        Setup::SignIn | Setup::AnotherAccount => sign_in(app, preset),
    }
}

fn sign_in(app: &mut App, preset: Preset) {
    let provider = preset.name;
    app.ask(BeginSignIn { another_account: preset.setup == Setup::AnotherAccount }, |app, sign_in| {
        let url = sign_in.url;
        let waiting = format!("Sign in with your browser. If none opens, this address is on the clipboard: {url}");
        app.dialog = Some(Dialog::Busy(waiting));
        app.copy(url.clone());
        app.effects.push_back(Effect::OpenBrowser(url));
        app.try_ask(FinishSignIn {}, |app, models| {
            if !app.end_busy() {
                return;
            }
            match models {
                Ok(models) => pick_model(app, models, Some(provider)),
                Err(error) => app.show_error(error.message),
            }
        });
    });
}

fn ask_for_address(app: &mut App, preset: Preset) {
    let usual = preset.base_url.clone();
    app.prompt(Prompt::new("Base URL", &usual, move |app, address| {
        ask_for_key(app, Preset { base_url: address.trim().into(), ..preset });
    }));
}

fn ask_for_key(app: &mut App, preset: Preset) {
    let note = match preset.setup {
        Setup::Key => "It is stored in a file that only you can read.",
        Setup::Address | Setup::SignIn | Setup::AnotherAccount => "Leave it empty if the server needs none.",
    };
    let title = format!("API key for {}", preset.name);
    let mut prompt = Prompt::new(&title, "", move |app, key| add_provider(app, preset, key.trim()));
    prompt.note = note.into();
    prompt.is_secret = true;
    app.prompt(prompt);
}

/// If the provider does not answer, the person is asked again, with the address that they gave.
fn add_provider(app: &mut App, preset: Preset, key: &str) {
    app.dialog = Some(Dialog::Busy(format!("Checking {}…", preset.base_url)));
    let key = (!key.is_empty()).then(|| key.to_owned());
    let params = AddProvider { name: preset.name.clone(), api: preset.api, base_url: preset.base_url.clone(), key };
    app.try_ask(params, move |app, models| {
        if !app.end_busy() {
            return;
        }
        match models {
            Ok(models) => pick_model(app, models, Some(preset.name)),
            Err(error) => {
                set_up(app, preset);
                app.show_error(error.message);
            }
        }
    });
}

fn model(app: &mut App, name: &str) {
    if app.outside_agent().is_some() {
        return outside::choose(app, OptionRole::Model, name);
    }
    if !name.is_empty() {
        return choose_model(app, name.into());
    }
    app.dialog = Some(Dialog::Busy("Asking for the list of models…".into()));
    app.try_ask_list(ListModels::default(), |app, models| {
        if !app.end_busy() {
            return;
        }
        match models {
            Ok(models) if models.items.is_empty() && models.warnings.is_empty() => set_up_provider(app, ""),
            Ok(models) => pick_model(app, models, None),
            Err(error) => app.show_error(error.message),
        }
    });
}

/// A name that is in no list can be typed. It is taken for one of `provider`'s, if that is given.
fn pick_model(app: &mut App, models: Page<ModelView>, provider: Option<String>) {
    let choices = models.items.into_iter().map(|model| Choice::new(model.name, "")).collect();
    let prefix = provider.map(|provider| format!("{provider}/")).unwrap_or_default();
    let mut picker = Picker::new("Model", choices, &app.settings().model.unwrap_or_default(), move |app, name| {
        choose_model(app, if name.starts_with(&prefix) { name } else { prefix + &name });
    });
    picker.takes_any = true;
    app.pick(picker);
    app.show_warnings(&models.warnings);
}

fn choose_model(app: &mut App, model: String) {
    app.ask(ChooseModel { model: model.clone(), session: app.current.map(Name::from) }, |app, _| {
        app.show_info(format!("The model is {model}"));
        app.options.model = None;
        app.defaults.get_or_insert_default().settings.model = Some(model);
    });
}
