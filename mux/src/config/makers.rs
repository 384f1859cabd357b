//! The providers that need no config, and the places where a key to any provider can be.

use std::path::PathBuf;

use ws_agent::provider::{Api, Header, secrets_in_query};
pub use ws_agent::safety::variable;
use ws_client::toml_file::TomlFile;

use super::Config;
use super::provider::CloudName;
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

pub const BEDROCK: &str = "bedrock";
pub const VERTEX: &str = "vertex";
/// It holds a header on each line.
pub const CUSTOM_HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

const OTHER_KEY_VARIABLES: &[&str] = &[
    "ANTHROPIC_AUTH_TOKEN",
    "GOOGLE_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
];
/// These are for much besides models, so commands on the host lose them only where the cloud is a provider.
const AWS_KEY_VARIABLES: &[&str] = &["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const GOOGLE_KEY_VARIABLES: &[&str] = &["CLOUDSDK_AUTH_ACCESS_TOKEN"];

pub fn is_on(env: &Env, name: &str) -> bool {
    variable(env, name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
}

pub fn uses_bedrock(env: &Env) -> bool {
    let is_set = |name: &&str| variable(env, name).is_some();
    is_on(env, "CLAUDE_CODE_USE_BEDROCK")
        || ["AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"].iter().any(is_set)
}

pub fn uses_gemini_on_vertex(env: &Env) -> bool {
    is_on(env, "GOOGLE_GENAI_USE_VERTEXAI") || is_on(env, "GOOGLE_GENAI_USE_ENTERPRISE")
}

pub fn uses_vertex(env: &Env) -> bool {
    is_on(env, "CLAUDE_CODE_USE_VERTEX")
        || uses_gemini_on_vertex(env)
        || variable(env, "ANTHROPIC_VERTEX_PROJECT_ID").is_some()
}

/// Reads lines of the form `NAME: VALUE`, and skips any others.
pub fn headers_in(text: &str) -> Vec<Header> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.map(|(name, value)| Header { name: name.trim().into(), value: value.trim().into() }).collect()
}

fn usual_key_variables<'a>() -> impl Iterator<Item = &'a str> {
    MAKERS.iter().map(|maker| maker.key_variable).chain(OTHER_KEY_VARIABLES.iter().copied())
}

impl Config {
    /// The variables that agents' commands do not get.
    pub(crate) fn key_variables(&self, env: &Env) -> Vec<&str> {
        let mut names: Vec<_> = usual_key_variables().chain([CUSTOM_HEADERS]).collect();
        for provider in self.providers.values() {
            names.extend(provider.api_key_env.as_deref());
            let is_secret = |name: &str, variable: &str| {
                !Header { name: name.into(), value: env.get(variable).cloned().unwrap_or_default() }
                    .secrets()
                    .is_empty()
            };
            let secret_headers = provider.headers_env.iter().filter(|(name, variable)| is_secret(name, variable));
            names.extend(secret_headers.map(|(_, variable)| variable.as_str()));
        }
        if uses_bedrock(env) || self.names_cloud(BEDROCK, CloudName::Bedrock) {
            names.extend(AWS_KEY_VARIABLES);
        }
        if uses_vertex(env) || self.names_cloud(VERTEX, CloudName::Vertex) {
            names.extend(GOOGLE_KEY_VARIABLES);
        }
        names
    }

    fn names_cloud(&self, provider: &str, cloud: CloudName) -> bool {
        let is_default = self.model.as_ref().is_some_and(|model| model.split('/').next() == Some(provider));
        is_default || self.providers.values().any(|provider| provider.cloud == Some(cloud))
    }
}

/// The files in which `ws` itself keeps keys and tokens.
pub fn key_files(paths: &Paths) -> [PathBuf; 4] {
    [paths.keys(), paths.login(), paths.mcp_logins(), super::telegram::bot_file(paths)]
}

/// Every key and token that this environment could use. Files are searched as text, so that a mistake hides no key.
pub fn keys_in_use(paths: &Paths, env: &Env) -> Vec<String> {
    let config = std::fs::read_to_string(paths.config_file()).unwrap_or_default();
    let naming_lines = config.lines().filter(|line| line.to_lowercase().contains("api_key_env"));
    let configured = naming_lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let mut keys: Vec<_> = usual_key_variables().chain(configured).filter_map(|name| variable(env, name)).collect();
    let mut headers = headers_in(&variable(env, CUSTOM_HEADERS).unwrap_or_default());
    for provider in provider_tables(&config) {
        let texts = |name: &str| {
            let table = provider.get(name).and_then(toml::Value::as_table).into_iter().flatten();
            table.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        };
        headers.extend(texts("headers").map(|(name, value)| Header { name, value }));
        headers.extend(
            texts("headers_env").filter_map(|(name, from)| Some(Header { name, value: variable(env, &from)? })),
        );
        keys.extend(secrets_in_query(provider.get("base_url").and_then(toml::Value::as_str).unwrap_or_default()));
    }
    keys.extend(headers.iter().flat_map(Header::secrets));
    for file in key_files(paths) {
        let json = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
        for field in ["key\":", "token\":", "secret\":"] {
            keys.extend(json.split(field).skip(1).filter_map(leading_string));
        }
    }
    keys
}

/// Each table is also read by itself, so that a mistake elsewhere in the file hides none.
fn provider_tables(config: &str) -> Vec<toml::Value> {
    let parse = |text: &str| TomlFile::new("", text).parse::<toml::Table>().ok();
    let tables = match parse(config) {
        Some(whole) => vec![whole],
        None => config.split("\n[").filter_map(|part| parse(&format!("[{part}")).or_else(|| parse(part))).collect(),
    };
    let providers = tables.iter().filter_map(|table| table.get("providers")?.as_table());
    providers.flat_map(|providers| providers.values().cloned()).collect()
}

fn leading_string(json: &str) -> Option<String> {
    Some(json.trim_start().strip_prefix('"')?.split('"').next()?.into())
}
