//! Finds a model's provider in the config or in a session's environment. A key only ever goes to the
//! address that was given together with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use ws_agent::provider::chatgpt::{self, Login};
use ws_agent::provider::{Api, Clients, Endpoint, Model, Proxies};
use ws_agent::settings::Toolkit;
use ws_agent::spend::Price;

use crate::config::{Config, Provider};
use crate::paths::Paths;
use crate::protocol::{Env, NoModel, ProviderSetup};

/// A provider that works from its maker's variables alone.
pub struct Maker {
    pub name: &'static str,
    pub description: &'static str,
    pub api: Api,
    key_variable: &'static str,
    url_variable: &'static str,
    pub base_url: &'static str,
    default_model: &'static str,
}

const OPENAI_URL: &str = "https://api.openai.com/v1";
/// The provider that "Continue with ChatGPT" sets up.
pub const CHATGPT: &str = "chatgpt";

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

#[derive(Serialize, Deserialize)]
struct StoredKey {
    base_url: String,
    key: String,
}

pub struct Models<'a> {
    pub config: Config,
    paths: &'a Paths,
    env: &'a Env,
}

/// The variables that agents' commands do not get.
pub fn key_variables(config: &Config) -> impl Iterator<Item = &str> {
    let configured = config.providers.values().filter_map(|provider| provider.api_key_env.as_deref());
    MAKERS.iter().map(|maker| maker.key_variable).chain(OTHER_KEY_VARIABLES.iter().copied()).chain(configured)
}

/// Every key and token that this environment could use. A mistake in the config or a damaged file hides none.
pub fn keys_in_use(paths: &Paths, env: &Env) -> Vec<String> {
    let models = Models { config: Config::default(), paths, env };
    let config = std::fs::read_to_string(paths.config_file()).unwrap_or_default();
    let naming_lines = config.lines().filter(|line| line.to_lowercase().contains("api_key_env"));
    let configured = naming_lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    let mut keys: Vec<_> =
        key_variables(&models.config).chain(configured).filter_map(|name| models.variable(name)).collect();
    for file in [paths.keys(), paths.login()] {
        let json = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
        for field in ["key\":", "token\":"] {
            keys.extend(
                json.split(field)
                    .skip(1)
                    .filter_map(|rest| Some(rest.trim_start().strip_prefix('"')?.split('"').next()?.into())),
            );
        }
    }
    keys
}

impl<'a> Models<'a> {
    pub fn load(paths: &'a Paths, env: &'a Env, project: Option<&Path>) -> Result<Self> {
        Ok(Self { config: Config::for_project(paths, project)?, paths, env })
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn default_name(&self) -> Option<String> {
        let from_key = || MAKERS.iter().find(|maker| self.variable(maker.key_variable).is_some());
        self.config.model.clone().or_else(|| from_key().map(|maker| format!("{}/{}", maker.name, maker.default_model)))
    }

    /// Those that are set up.
    pub fn providers(&self) -> BTreeSet<String> {
        let is_set_up =
            |maker: &&Maker| self.variable(maker.key_variable).or(self.variable(maker.url_variable)).is_some();
        MAKERS
            .iter()
            .filter(is_set_up)
            .map(|maker| maker.name.into())
            .chain(self.config.providers.keys().cloned())
            .collect()
    }

    pub fn model(&self, name: Option<String>, clients: &Clients) -> Result<Model> {
        let name = name.or_else(|| self.default_name()).ok_or(NoModel)?;
        let parts = name.trim().split_once('/').filter(|(_, id)| !id.is_empty());
        let (provider, id) = parts.with_context(|| format!("{name:?} is not a model; write it as PROVIDER/MODEL"))?;
        let provider = provider.to_lowercase();
        let (configured, mut endpoint) = (self.config.providers.get(&provider), self.endpoint(&provider, clients)?);
        let toolkit = configured.and_then(|provider| provider.tools).unwrap_or(Toolkit::for_model(id));
        // People point OPENAI_BASE_URL at other makers' models, and those servers all speak Chat Completions.
        if configured.is_none()
            && endpoint.api == Api::Responses
            && endpoint.base_url != OPENAI_URL
            && toolkit != Toolkit::Openai
        {
            endpoint.api = Api::Chat;
        }
        Ok(Model {
            endpoint,
            id: id.into(),
            price: self
                .config
                .prices
                .get(&name.trim().to_lowercase())
                .cloned()
                .or_else(|| Price::listed(&provider, id)),
            context: configured.and_then(|provider| provider.context),
            stall_timeout: Duration::from_secs(self.config.stall_seconds.get().into()),
            toolkit,
            reasoning: Default::default(),
            is_fast: false,
            cache_key: String::new(),
            pauses: Default::default(),
        })
    }

    pub fn endpoint(&self, name: &str, clients: &Clients) -> Result<Endpoint> {
        let maker = MAKERS.iter().find(|maker| maker.name == name);
        let (api, base_url, key) = match (self.config.providers.get(name), maker) {
            (Some(Provider { issuer: Some(_), api, base_url, .. }), _) => {
                let login = self.login().filter(|(url, login)| url == base_url && !login.access_token.is_empty());
                let key = Some(login.with_context(|| format!("{name} needs a sign-in; use /provider"))?.1.access_token);
                let setup = ProviderSetup { name: name.into(), api: *api, base_url: base_url.clone(), key };
                return Ok(Endpoint { is_subscription: true, ..self.connect(setup, clients)? });
            }
            (Some(provider), _) => {
                let stored = self.stored_keys()?.remove(name).filter(|stored| stored.base_url == provider.base_url);
                // The maker's variable is safe to use only where it would have gone anyway.
                let usual =
                    maker.filter(|maker| self.maker_url(maker) == provider.base_url).map(|maker| maker.key_variable);
                let key = match (stored, provider.api_key_env.as_deref()) {
                    (Some(stored), _) => Some(stored.key),
                    (None, Some(variable)) => Some(self.required(variable, name)?),
                    (None, None) => usual.and_then(|variable| self.variable(variable)),
                };
                (provider.api, provider.base_url.clone(), key)
            }
            (None, Some(maker)) if self.variable(maker.url_variable).is_some() => {
                (maker.api, self.maker_url(maker), self.variable(maker.key_variable))
            }
            (None, Some(maker)) => (maker.api, self.maker_url(maker), Some(self.required(maker.key_variable, name)?)),
            (None, None) => bail!(
                "no provider is called {name:?}; add it with /provider or in {}",
                self.paths.config_file().display()
            ),
        };
        self.connect(ProviderSetup { name: name.into(), api, base_url, key }, clients)
    }

    pub fn connect(&self, setup: ProviderSetup, clients: &Clients) -> Result<Endpoint> {
        let ProviderSetup { name, api, base_url, key } = setup;
        let client = clients.get(&base_url, Proxies::from_env(self.env))?;
        Ok(Endpoint { provider: name, api, base_url, key, client, is_subscription: false })
    }

    fn maker_url(&self, maker: &Maker) -> String {
        self.variable(maker.url_variable).unwrap_or_else(|| maker.base_url.into())
    }

    fn required(&self, variable: &str, provider: &str) -> Result<String> {
        self.variable(variable).with_context(|| format!("{provider} needs a key: set {variable}, or use /provider"))
    }

    fn stored_keys(&self) -> Result<BTreeMap<String, StoredKey>> {
        let path = self.paths.keys();
        let Ok(json) = std::fs::read(&path) else { return Ok(BTreeMap::new()) };
        // The parser's message could quote a key.
        serde_json::from_slice(&json)
            .ok()
            .with_context(|| format!("{} is damaged; delete it and use /provider", path.display()))
    }

    /// The ChatGPT sign-in, after the address that its tokens are for.
    pub fn login(&self) -> Option<(String, Login)> {
        serde_json::from_slice(&std::fs::read(self.paths.login()).ok()?).ok()
    }

    pub fn save_login(&self, base_url: &str, login: &Login) -> Result<()> {
        Ok(ws_pty::write_atomically(&self.paths.login(), &serde_json::to_vec(&(base_url, login))?)?)
    }

    /// Where to sign in, and where the models then are.
    pub fn sign_in_addresses(&self) -> (String, String) {
        let configured =
            self.config.providers.get(CHATGPT).and_then(|it| Some((it.issuer.clone()?, it.base_url.clone())));
        configured.unwrap_or((chatgpt::ISSUER.into(), OPENAI_URL.into()))
    }

    /// Gives the provider's name.
    pub fn save_subscription(&self, login: &Login) -> Result<&'static str> {
        let (issuer, base_url) = self.sign_in_addresses();
        self.save_login(&base_url, login)?;
        let path = |key| ["providers", CHATGPT, key];
        Config::set(
            self.paths,
            &[(&path("api"), "responses"), (&path("base_url"), &base_url), (&path("issuer"), &issuer)],
        )?;
        Ok(CHATGPT)
    }

    pub fn save(&self, setup: ProviderSetup) -> Result<()> {
        let ProviderSetup { name, api, base_url, key } = setup;
        let api = serde_json::to_value(api)?;
        let api = api.as_str().unwrap_or_default();
        Config::set(
            self.paths,
            &[(&["providers", &name, "api"], api), (&["providers", &name, "base_url"], &base_url)],
        )?;
        let mut keys = self.stored_keys()?;
        keys.remove(&name);
        keys.extend(key.map(|key| (name, StoredKey { base_url, key })));
        Ok(ws_pty::write_atomically(&self.paths.keys(), &serde_json::to_vec(&keys)?)?)
    }
}
