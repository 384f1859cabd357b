//! Finds a model's provider in the config or in a session's environment. A key only ever goes to the
//! address that was given together with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use ws_agent::provider::Price;
use ws_agent::provider::chatgpt::{self, Login};
use ws_agent::provider::{Api, Clients, Endpoint, Model, Proxies};
use ws_log::settings::Toolkit;

use super::ProviderSetup;
use crate::config::{self, Config, MAKERS, Maker, OPENAI_URL, Provider};
use crate::paths::Paths;
use crate::refusals::NoModel;
use ws_api::Env;

/// The provider that "Continue with ChatGPT" sets up.
pub(super) const CHATGPT: &str = "chatgpt";

#[derive(Serialize, Deserialize)]
struct StoredKey {
    base_url: String,
    key: String,
}

/// The ChatGPT sign-in, with the address that its tokens are for.
pub struct SavedLogin {
    pub base_url: String,
    pub login: Login,
}

pub struct SignInAddresses {
    pub issuer: String,
    /// Where the models are after signing in.
    pub base_url: String,
}

/// The providers and models that one config and one environment offer.
pub struct Catalog<'a> {
    pub config: Arc<Config>,
    pub(super) paths: &'a Paths,
    pub(super) env: &'a Env,
    pub(super) clients: &'a Clients,
}

impl Catalog<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        config::variable(self.env, name)
    }

    pub fn default_name(&self) -> Option<String> {
        let from_key = || MAKERS.iter().find(|maker| self.variable(maker.key_variable).is_some());
        self.config.model.clone().or_else(|| from_key().map(|maker| format!("{}/{}", maker.name, maker.default_model)))
    }

    /// The providers that are set up.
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

    pub fn model(&self, name: Option<String>) -> Result<Model> {
        let name = name.or_else(|| self.default_name()).ok_or(NoModel)?;
        let parts = name.trim().split_once('/').filter(|(_, id)| !id.is_empty());
        let (provider, id) = parts.with_context(|| format!("{name:?} is not a model; write it as PROVIDER/MODEL"))?;
        let provider = provider.to_lowercase();
        let configured = self.config.providers.get(&provider);
        let mut endpoint = self.endpoint(&provider)?;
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

    pub fn endpoint(&self, name: &str) -> Result<Endpoint> {
        let maker = MAKERS.iter().find(|maker| maker.name == name);
        let (api, base_url, key) = match (self.config.providers.get(name), maker) {
            (Some(Provider { issuer: Some(_), api, base_url, .. }), _) => {
                let saved = self.login().filter(|it| it.base_url == *base_url && !it.login.access_token.is_empty());
                let saved = saved.with_context(|| format!("{name} needs a sign-in; use /provider"))?;
                let key = Some(saved.login.access_token);
                let setup = ProviderSetup { name: name.into(), api: *api, base_url: base_url.clone(), key };
                return Ok(Endpoint { is_subscription: true, ..self.connect(setup)? });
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
        self.connect(ProviderSetup { name: name.into(), api, base_url, key })
    }

    pub fn connect(&self, setup: ProviderSetup) -> Result<Endpoint> {
        let ProviderSetup { name, api, base_url, key } = setup;
        let client = self.clients.get(&base_url, Proxies::from_env(self.env))?;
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

    pub fn login(&self) -> Option<SavedLogin> {
        let (base_url, login) = serde_json::from_slice(&std::fs::read(self.paths.login()).ok()?).ok()?;
        Some(SavedLogin { base_url, login })
    }

    pub fn save_login(&self, base_url: &str, login: &Login) -> Result<()> {
        Ok(ws_sys::files::write_atomically(&self.paths.login(), &serde_json::to_vec(&(base_url, login))?)?)
    }

    pub fn sign_in_addresses(&self) -> SignInAddresses {
        match self.config.providers.get(CHATGPT) {
            Some(Provider { issuer: Some(issuer), base_url, .. }) => {
                SignInAddresses { issuer: issuer.clone(), base_url: base_url.clone() }
            }
            _ => SignInAddresses { issuer: chatgpt::ISSUER.into(), base_url: OPENAI_URL.into() },
        }
    }

    /// Gives the provider's name.
    pub fn save_subscription(&self, login: &Login) -> Result<&'static str> {
        let SignInAddresses { issuer, base_url } = self.sign_in_addresses();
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
        if let Some(key) = key {
            keys.insert(name, StoredKey { base_url, key });
        }
        Ok(ws_sys::files::write_atomically(&self.paths.keys(), &serde_json::to_vec(&keys)?)?)
    }
}
