//! The providers that need no config, and the places where a key to any provider can be.

use ws_agent::provider::Api;

use super::Config;
use crate::paths::Paths;
use ws_api::Env;

/// A provider that works from its maker's variables alone.
pub struct Maker {
    pub name: &'static str,
    pub description: &'static str,
    pub api: Api,
    pub key_variable: &'static str,
    pub url_variable: &'static str,
    pub base_url: &'static str,
    pub default_model: &'static str,
}

pub const OPENAI_URL: &str = "https://api.openai.com/v1";

pub const MAKERS: &[Maker] = &[
    Maker {
        name: "anthropic",
        description: "Claude, with an API key",
        api: Api::Anthropic,
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: "ANTHROPIC_BASE_URL",
        base_url: "https://api.anthropic.com",
        default_model: "claude-sonnet-5-6",
    },
    Maker {
        name: "openai",
        description: "GPT, with an API key",
        api: Api::Responses,
        key_variable: "OPENAI_API_KEY",
        url_variable: "OPENAI_BASE_URL",
        base_url: OPENAI_URL,
        default_model: "gpt-5.6-sol",
    },
    Maker {
        name: "gemini",
        description: "Gemini, with an API key",
        api: Api::Gemini,
        key_variable: "GEMINI_API_KEY",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        base_url: "https://generativelanguage.googleapis.com",
        default_model: "gemini-3.8-flash",
    },
    Maker {
        name: "openrouter",
        description: "Many makers' models, with one key",
        api: Api::Chat,
        key_variable: "OPENROUTER_API_KEY",
        url_variable: "OPENROUTER_BASE_URL",
        base_url: "https://openrouter.ai/api/v1",
        default_model: "openrouter/auto",
    },
    Maker {
        name: "deepseek",
        description: "DeepSeek, with an API key",
        api: Api::Chat,
        key_variable: "DEEPSEEK_API_KEY",
        url_variable: "DEEPSEEK_BASE_URL",
        base_url: "https://api.deepseek.com",
        default_model: "deepseek-v4-pro",
    },
];

const OTHER_KEY_VARIABLES: &[&str] = &["ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"];

/// A variable that is set to blanks counts as not set.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    env.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn usual_key_variables<'a>() -> impl Iterator<Item = &'a str> {
    MAKERS.iter().map(|maker| maker.key_variable).chain(OTHER_KEY_VARIABLES.iter().copied())
}

impl Config {
    /// The variables that agents' commands do not get.
    pub(crate) fn key_variables(&self) -> impl Iterator<Item = &str> {
        let configured = self.providers.values().filter_map(|provider| provider.api_key_env.as_deref());
        usual_key_variables().chain(configured)
    }
}

/// Every key and token that this environment could use. Files are searched as text, so that a mistake hides no key.
pub fn keys_in_use(paths: &Paths, env: &Env) -> Vec<String> {
    let config = std::fs::read_to_string(paths.config_file()).unwrap_or_default();
    let naming_lines = config.lines().filter(|line| line.to_lowercase().contains("api_key_env"));
    let configured = naming_lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let mut keys: Vec<_> = usual_key_variables().chain(configured).filter_map(|name| variable(env, name)).collect();
    for file in [paths.keys(), paths.login()] {
        let json = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
        for field in ["key\":", "token\":"] {
            keys.extend(json.split(field).skip(1).filter_map(leading_string));
        }
    }
    keys
}

fn leading_string(json: &str) -> Option<String> {
    Some(json.trim_start().strip_prefix('"')?.split('"').next()?.into())
}
