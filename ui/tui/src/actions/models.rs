//! Choosing a provider, a model, and how it works.

use ws_agent::provider::Api;
use ws_agent::settings::Effort;
use ws_mux::protocol::{ModelList, ProviderSetup, Request};

use super::{Action, command, in_workspace};
use crate::app::dialog::{Choice, Dialog, Picker, Prompt};
use crate::app::{App, Effect};

pub const ACTIONS: &[Action] = &[
    command("model", "Switch the model", model).when(in_workspace),
    command("provider", "Set up a hosted or local model", set_up_provider).when(in_workspace),
    command("reasoning", "Choose how hard the model thinks", reasoning).when(is_own_loop),
    command("fast", "Pay for the provider's faster tier, or stop", fast).when(is_own_loop),
];

struct Preset {
    name: &'static str,
    about: &'static str,
    api: Api,
    base_url: &'static str,
    is_hosted: bool,
}

const fn hosted(name: &'static str, about: &'static str, api: Api, base_url: &'static str) -> Preset {
    Preset { name, about, api, base_url, is_hosted: true }
}

const fn local(name: &'static str, about: &'static str, api: Api, base_url: &'static str) -> Preset {
    Preset { is_hosted: false, ..hosted(name, about, api, base_url) }
}

const PRESETS: &[Preset] = &[
    hosted("anthropic", "Claude, with an API key", Api::Anthropic, "https://api.anthropic.com"),
    hosted("openai", "GPT, with an API key", Api::Responses, "https://api.openai.com/v1"),
    hosted("gemini", "Gemini, with an API key", Api::Gemini, "https://generativelanguage.googleapis.com"),
    hosted("openrouter", "Many makers' models, with one key", Api::Chat, "https://openrouter.ai/api/v1"),
    hosted("deepseek", "DeepSeek, with an API key", Api::Chat, "https://api.deepseek.com"),
    local("ollama", "Ollama", Api::Ollama, "http://127.0.0.1:11434"),
    local("llama-cpp", "llama.cpp", Api::Chat, "http://127.0.0.1:8080/v1"),
    local("lm-studio", "LM Studio", Api::Chat, "http://127.0.0.1:1234/v1"),
    local("vllm", "vLLM", Api::Chat, "http://127.0.0.1:8000/v1"),
    local("other", "Any OpenAI-compatible server", Api::Chat, ""),
    local("other-anthropic", "Any Anthropic-compatible server", Api::Anthropic, ""),
];

fn is_own_loop(app: &App) -> bool {
    in_workspace(app) && app.outside_agent().is_none()
}

fn reasoning(app: &mut App, name: &str) {
    let choices = Effort::ALL.iter().map(|effort| Choice::new(*effort, effort.about())).collect();
    super::policy::choose(app, name, ("Reasoning", choices, app.settings().reasoning.into()), |options| {
        &mut options.reasoning
    });
}

fn fast(app: &mut App, switch: &str) {
    let fast = if switch.is_empty() { !app.settings().fast } else { switch.eq_ignore_ascii_case("on") };
    super::configure(app, |options| options.fast = Some(fast));
}

pub fn set_up_provider(app: &mut App, _: &str) {
    let mut choices: Vec<_> = PRESETS.iter().map(|preset| Choice::new(preset.name, preset.about)).collect();
    choices.insert(2, Choice::new("chatgpt", "Continue with ChatGPT"));
    app.pick(Picker::new("Set up a provider", choices, "", |app, name| {
        let Some(preset) = PRESETS.iter().find(|preset| preset.name == name) else { return sign_in(app) };
        let setup = ProviderSetup { name, api: preset.api, base_url: preset.base_url.into(), key: None };
        if preset.is_hosted { ask_for_key(app, preset, setup) } else { ask_for_address(app, preset, setup) }
    }));
}

fn sign_in(app: &mut App) {
    app.ask(Request::BeginSignIn { env: app.origin.env.clone() }, |app, url: String| {
        app.dialog = Some(Dialog::Busy(format!(
            "Sign in with your browser. If none opens, this address is on the clipboard: {url}"
        )));
        app.copy(url.clone());
        app.effects.push_back(Effect::OpenBrowser(url));
        app.ask_or(Request::FinishSignIn { env: app.origin.env.clone() }, |app, list| match list {
            _ if !app.end_busy() => {}
            Ok(list) => pick_model(app, list, Some("chatgpt".into())),
            Err(refusal) => app.complain(refusal.message),
        });
    });
}

fn ask_for_address(app: &mut App, preset: &'static Preset, setup: ProviderSetup) {
    let prompt = Prompt::new("Base URL", &setup.base_url.clone(), move |app, address| {
        ask_for_key(app, preset, ProviderSetup { base_url: address.trim().into(), ..setup });
    });

    app.prompt(prompt);
}

fn ask_for_key(app: &mut App, preset: &'static Preset, setup: ProviderSetup) {
    let mut prompt = Prompt::new(&format!("API key for {}", setup.name), "", move |app, key| {
        check(app, preset, ProviderSetup { key: Some(key.trim().to_owned()).filter(|key| !key.is_empty()), ..setup });
    });
    prompt.note = if preset.is_hosted {
        "It is stored in a file that only you can read."
    } else {
        "Leave it empty if the server needs none."
    }
    .into();
    prompt.is_secret = true;
    app.prompt(prompt);
}

fn check(app: &mut App, preset: &'static Preset, setup: ProviderSetup) {
    app.dialog = Some(Dialog::Busy(format!("Checking {}…", setup.base_url)));
    app.ask_or(
        Request::AddProvider { env: app.origin.env.clone(), setup: setup.clone() },
        move |app, list| match list {
            _ if !app.end_busy() => {}
            Ok(list) => pick_model(app, list, Some(setup.name)),
            Err(refusal) => {
                if preset.is_hosted {
                    ask_for_key(app, preset, setup)
                } else {
                    ask_for_address(app, preset, setup)
                }
                app.complain(refusal.message);
            }
        },
    );
}

fn model(app: &mut App, name: &str) {
    if app.outside_agent().is_some() {
        return super::outside::choose(app, ws_agent::outside::acp::Role::Model, name);
    }
    if !name.is_empty() {
        return choose(app, name.into());
    }
    app.dialog = Some(Dialog::Busy("Asking for the list of models…".into()));
    app.ask_or(Request::Models { env: app.origin.env.clone() }, |app, list: Result<ModelList, _>| match list {
        _ if !app.end_busy() => {}
        Ok(list) if list.models.is_empty() && list.errors.is_empty() => set_up_provider(app, ""),
        Ok(list) => pick_model(app, list, None),
        Err(refusal) => app.complain(refusal.message),
    });
}

/// A name that is in no list can be typed.
fn pick_model(app: &mut App, list: ModelList, provider: Option<String>) {
    let choices = list.models.into_iter().map(|name| Choice::new(name, "")).collect();
    let mut picker = Picker::new("Model", choices, &app.settings().model.unwrap_or_default(), move |app, name| {
        let prefix = provider.map(|provider| format!("{provider}/")).filter(|prefix| !name.starts_with(prefix));
        choose(app, prefix.unwrap_or_default() + &name);
    });
    picker.takes_any = true;
    app.pick(picker);
    if !list.errors.is_empty() {
        app.complain(list.errors.join("\n"));
    }
}

fn choose(app: &mut App, model: String) {
    let request = Request::ChooseModel { env: app.origin.env.clone(), session: app.current, model: model.clone() };
    app.ask(request, |app, ()| {
        app.inform(format!("The model is {model}"));
        app.options.model = None;
        app.defaults.get_or_insert_default().settings.model = Some(model);
    });
}
