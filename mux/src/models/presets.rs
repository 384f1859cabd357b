//! The providers that a person can choose to set up.

use ws_api::model::{Api, Preset, Setup};

use super::catalog::CHATGPT;
use crate::config::MAKERS;

fn local(name: &str, description: &str, api: Api, base_url: &str) -> Preset {
    Preset { name: name.into(), description: description.into(), api, base_url: base_url.into(), setup: Setup::Address }
}

/// `has_account` says whether there is a sign-in with ChatGPT that a person could want to change.
pub fn all(has_account: bool) -> Vec<Preset> {
    let mut presets = Vec::new();
    for maker in MAKERS {
        let preset = Preset { setup: Setup::Key, ..local(maker.name, maker.description, maker.api, maker.base_url) };
        presets.push(preset.clone());
        if maker.name == "openai" {
            let description = "Continue with ChatGPT".into();
            presets.push(Preset { name: CHATGPT.into(), description, setup: Setup::SignIn, ..preset.clone() });
            if has_account {
                let description = "Continue with ChatGPT, on another account".into();
                presets.push(Preset { name: CHATGPT.into(), description, setup: Setup::AnotherAccount, ..preset });
            }
        }
    }
    presets.extend([
        local("ollama", "Ollama", Api::Ollama, "http://127.0.0.1:11434"),
        local("llama-cpp", "llama.cpp", Api::Chat, "http://127.0.0.1:8080/v1"),
        local("lm-studio", "LM Studio", Api::Chat, "http://127.0.0.1:1234/v1"),
        local("vllm", "vLLM", Api::Chat, "http://127.0.0.1:8000/v1"),
        local("other", "Any OpenAI-compatible server", Api::Chat, ""),
        local("other-anthropic", "Any Anthropic-compatible server", Api::Anthropic, ""),
    ]);
    presets
}
