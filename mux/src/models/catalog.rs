//! The providers and models that one config and one environment offer, and the keys and sign-ins that are stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use ws_agent::provider::Price;
use ws_agent::provider::chatgpt::{self, Login};
use ws_agent::provider::credentials::Keyring;
use ws_agent::provider::{Api, Clients, Model, WebSearch};
use ws_log::settings::Toolkit;

use super::ProviderSetup;
use crate::config::{self, Config, MAKERS, Maker, OPENAI_URL, Provider};
use crate::paths::Paths;
use crate::refusals::NoModel;
use ws_api::Env;

/// The provider that "Continue with ChatGPT" sets up.
pub(super) const CHATGPT: &str = "chatgpt";

#[derive(Serialize, Deserialize)]
pub(super) struct StoredKey {
    pub base_url: String,
    pub key: String,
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
    pub(super) project: Option<PathBuf>,
    pub(super) clients: &'a Arc<Clients>,
    pub(super) keyring: &'a Keyring,
}

impl Catalog<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        config::variable(self.env, name)
    }

    fn has_key(&self, maker: &Maker) -> bool {
        let has_token = maker.name == "anthropic" && self.variable("ANTHROPIC_AUTH_TOKEN").is_some();
        has_token || self.variable(maker.key_variable).is_some()
    }

    pub fn default_name(&self) -> Option<String> {
        if let Some(model) = &self.config.model {
            return Some(model.clone());
        }
        if let Some(cloud) = self.demanded_cloud() {
            return self.default_in_cloud(cloud);
        }
        let Some(maker) = MAKERS.iter().find(|maker| self.has_key(maker)) else {
            return self.clouds().into_iter().find_map(|cloud| self.default_in_cloud(cloud));
        };
        let chosen = self.claude_in_variables().filter(|_| maker.name == "anthropic");
        Some(format!("{}/{}", maker.name, chosen.as_deref().unwrap_or(maker.default_model)))
    }

    /// The providers that are set up.
    pub fn providers(&self) -> BTreeSet<String> {
        let is_set_up = |maker: &&Maker| self.has_key(maker) || self.variable(maker.url_variable).is_some();
        let from_variables = MAKERS.iter().filter(is_set_up).map(|maker| maker.name).chain(self.clouds());
        from_variables.map(String::from).chain(self.config.providers.keys().cloned()).collect()
    }

    /// A provider's search is outside the sandbox's list of hosts, so it opens pages only where the network is open anyway.
    fn web_search(&self, provider: &str, api: Api) -> WebSearch {
        let is_usual = match api {
            Api::Chat => provider == "openrouter",
            _ => ["anthropic", "openai", CHATGPT, "gemini"].contains(&provider),
        };
        let is_wanted = self.config.providers.get(provider).and_then(|provider| provider.web_search);
        match self.config.sandbox.network {
            _ if !is_wanted.unwrap_or(is_usual) || api == Api::Ollama => WebSearch::Off,
            Some(false) => WebSearch::Off,
            Some(true) => WebSearch::Live,
            None => WebSearch::Index,
        }
    }

    pub fn model(&self, name: Option<String>) -> Result<Model> {
        let name = name.or_else(|| self.default_name()).ok_or(NoModel)?;
        let parts = name.trim().split_once('/').filter(|(_, id)| !id.is_empty());
        let (provider, id) = parts.with_context(|| format!("{name:?} is not a model; write it as PROVIDER/MODEL"))?;
        let provider = provider.to_lowercase();
        let configured = self.config.providers.get(&provider);
        let mut endpoint = self.endpoint_for(&provider, Some(id))?;
        let toolkit = configured.and_then(|provider| provider.tools).unwrap_or(Toolkit::for_model(id));
        // People point OPENAI_BASE_URL at other makers' models, and those servers all speak Chat Completions.
        if configured.is_none() && provider == "openai" && endpoint.base_url != OPENAI_URL && toolkit != Toolkit::Openai
        {
            endpoint.api = Api::Chat;
        }
        Ok(Model {
            web_search: self.web_search(&provider, endpoint.api),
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
            quirks: Default::default(),
            recent: Default::default(),
        })
    }

    pub(super) fn stored_keys(&self) -> Result<BTreeMap<String, StoredKey>> {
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
