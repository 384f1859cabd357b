//! A provider's address, key and headers, from the config or from a session's variables. A key only ever goes to the
//! address that was given together with it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ws_agent::files::paths::find_place;
use ws_agent::provider::credentials::{FetchMethod, Fetcher, KeySource};
use ws_agent::provider::{Api, Cloud, Endpoint, Header, Proxies};
use ws_agent::safety::sandbox::trusted_path;

use super::{Catalog, ProviderSetup};
use crate::config::makers::{CUSTOM_HEADERS, headers_in};
use crate::config::provider::CloudName;
use crate::config::{MAKERS, Maker, Provider};

impl Catalog<'_> {
    pub fn endpoint(&self, name: &str) -> Result<Endpoint> {
        self.endpoint_for(name, None)
    }

    /// A cloud may have another address for each maker's models.
    pub(super) fn endpoint_for(&self, name: &str, model: Option<&str>) -> Result<Endpoint> {
        let maker = MAKERS.iter().find(|maker| maker.name == name);
        match (self.config.providers.get(name), maker) {
            (Some(provider), _) => self.configured_endpoint(name, provider, maker),
            (None, Some(maker)) => {
                let endpoint = self.makers_endpoint(maker)?;
                let needs_key = matches!(endpoint.key, KeySource::None) && self.variable(maker.url_variable).is_none();
                ensure!(!needs_key, "{name} needs a key: set {}, or use /provider", maker.key_variable);
                Ok(endpoint)
            }
            (None, None) => self.cloud_endpoint(name, model).unwrap_or_else(|| {
                let config = self.paths.config_file();
                bail!("no provider is called {name:?}; add it with /provider or in {}", config.display())
            }),
        }
    }

    /// The endpoint that a provider would have once it is saved.
    pub(super) fn connect(&self, setup: ProviderSetup) -> Result<Endpoint> {
        let ProviderSetup { name, api, base_url, key } = setup;
        let mut endpoint = Endpoint { key: key.into(), ..self.plain_endpoint(&name, api, base_url)? };
        if let Some(known) = self.config.providers.get(&name) {
            endpoint.headers = self.configured_headers(&name, known)?;
            endpoint.key_header = known.api_key_header.clone();
            let is_plain = endpoint.headers.is_empty() && known.api_key_command.is_none() && known.cloud.is_none();
            ensure!(
                is_plain || known.base_url == endpoint.base_url,
                "{name} has headers or credentials that are meant for its present address; change it in {}",
                self.paths.config_file().display()
            );
        }
        Ok(endpoint)
    }

    /// An endpoint with no key.
    pub(super) fn plain_endpoint(&self, name: &str, api: Api, base_url: String) -> Result<Endpoint> {
        Ok(Endpoint {
            provider: name.into(),
            api,
            client: self.clients.get(&base_url, Proxies::from_env(self.env))?,
            base_url,
            cloud: None,
            key: KeySource::None,
            key_header: None,
            headers: Vec::new(),
            keyring: self.keyring.clone(),
            is_subscription: false,
        })
    }

    fn configured_endpoint(&self, name: &str, provider: &Provider, maker: Option<&Maker>) -> Result<Endpoint> {
        // The maker's variables are safe to use only where they would have gone anyway.
        let mut endpoint = match maker.filter(|maker| self.maker_url(maker) == provider.base_url) {
            Some(maker) => Endpoint { api: provider.api, ..self.makers_endpoint(maker)? },
            None => self.plain_endpoint(name, provider.api, provider.base_url.clone())?,
        };
        endpoint.headers.extend(self.configured_headers(name, provider)?);
        endpoint.is_subscription = provider.issuer.is_some();
        endpoint.cloud = match (provider.cloud, provider.api) {
            (None, _) => None,
            (Some(CloudName::Bedrock), Api::Anthropic) => {
                Some(Cloud::Bedrock { region: self.bedrock_region(provider.region.clone())? })
            }
            (Some(CloudName::Vertex), Api::Anthropic | Api::Gemini) => Some(Cloud::Vertex),
            (Some(_), _) => bail!("{name} is in a cloud, so its api has to be anthropic, or on Vertex gemini"),
        };
        if let Some(key) = self.configured_key(name, provider)? {
            endpoint.key = key;
            endpoint.key_header = None;
        }
        endpoint.key_header = provider.api_key_header.clone().or(endpoint.key_header);
        Ok(endpoint)
    }

    fn configured_key(&self, name: &str, provider: &Provider) -> Result<Option<KeySource>> {
        if provider.issuer.is_some() {
            let saved = self.login().filter(|it| it.base_url == provider.base_url && !it.login.access_token.is_empty());
            let saved = saved.with_context(|| format!("{name} needs a sign-in; use /provider"))?;
            return Ok(Some(Some(saved.login.access_token).into()));
        }
        if let Some(stored) = self.stored_keys()?.remove(name).filter(|stored| stored.base_url == provider.base_url) {
            return Ok(Some(Some(stored.key).into()));
        }
        if let Some(line) = &provider.api_key_command {
            return self.fetched(FetchMethod::Command(line.clone())).map(Some);
        }
        if let Some(variable) = &provider.api_key_env {
            let missing = || format!("{name} needs a key: set {variable}, or use /provider");
            return Ok(Some(Some(self.variable(variable).with_context(missing)?).into()));
        }
        match provider.cloud {
            Some(CloudName::Bedrock) => self.aws_key().map(Some),
            Some(CloudName::Vertex) => self.google_key().map(Some),
            None => Ok(None),
        }
    }

    fn configured_headers(&self, provider_name: &str, provider: &Provider) -> Result<Vec<Header>> {
        let mut headers = Vec::new();
        for (name, value) in &provider.headers {
            headers.push(Header { name: name.clone(), value: value.trim().into() });
        }
        for (name, variable) in &provider.headers_env {
            let missing = || format!("{provider_name} needs its header {name}: set {variable}");
            headers.push(Header { name: name.clone(), value: self.variable(variable).with_context(missing)? });
        }
        Ok(headers)
    }

    fn maker_url(&self, maker: &Maker) -> String {
        self.variable(maker.url_variable).unwrap_or_else(|| maker.base_url.into())
    }

    fn makers_endpoint(&self, maker: &Maker) -> Result<Endpoint> {
        let mut endpoint = self.plain_endpoint(maker.name, maker.api, self.maker_url(maker))?;
        let mut key = self.variable(maker.key_variable);
        match maker.name {
            "anthropic" => {
                endpoint.headers = self.anthropic_headers()?;
                // Beside a gateway's address, the token is the gateway's and the key is Anthropic's own.
                if let Some(token) = self.variable("ANTHROPIC_AUTH_TOKEN")
                    && (key.is_none() || self.variable(maker.url_variable).is_some())
                {
                    key = Some(token);
                    endpoint.key_header = Some("authorization".into());
                }
            }
            "openai" => {
                for (name, variable) in
                    [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")]
                {
                    endpoint.headers.extend(self.variable(variable).map(|value| Header { name: name.into(), value }));
                }
            }
            "gemini" => key = key.or_else(|| self.variable("GOOGLE_API_KEY")),
            _ => {}
        }
        Ok(Endpoint { key: key.into(), ..endpoint })
    }

    pub(super) fn anthropic_headers(&self) -> Result<Vec<Header>> {
        let text = self.variable(CUSTOM_HEADERS).unwrap_or_default();
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let headers = headers_in(&text);
        ensure!(headers.len() == lines.count(), "each line of {CUSTOM_HEADERS} has to be NAME: VALUE");
        Ok(headers)
    }

    /// Fetching may run a program on the host, which must not be one that an agent has put on the `PATH`.
    pub(super) fn fetched(&self, method: FetchMethod) -> Result<KeySource> {
        let home = self.env.get("HOME").map(Path::new);
        let folder = self.project.as_deref().or(self.env.get("PWD").map(Path::new)).filter(|folder| folder.is_dir());
        let place = find_place(folder.unwrap_or(Path::new("/")), home)?;
        let path = std::env::join_paths(trusted_path(&place, self.env, &self.config.sandbox))?;
        let mut env = self.env.clone();
        env.insert("PATH".into(), path.to_string_lossy().into());
        Ok(KeySource::Fetched(Arc::new(Fetcher { method, env, clients: self.clients.clone() })))
    }
}
