//! Models and their providers: finding an agent's, listing and adding them, and signing in.

mod catalog;
mod clouds;
mod endpoints;
pub mod presets;
mod sign_in;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use parking_lot::Mutex;
use ws_agent::provider::chatgpt::Attempt;
use ws_agent::provider::{Clients, Endpoint, Model, Pauses, Quirks, RecentConversations};
use ws_log::SessionId;

pub use self::catalog::Catalog;
use crate::config::Config;
use crate::core::Core;
use ws_api::Env;
use ws_client::fingerprint;

#[derive(Clone)]
pub struct ProviderSetup {
    pub name: String,
    pub api: ws_agent::provider::Api,
    pub base_url: String,
    pub key: Option<String>,
}

#[derive(Default)]
pub struct ModelList {
    pub models: Vec<String>,
    /// Each provider that did not answer has an error here.
    pub errors: Vec<String>,
}

pub struct Models {
    core: Arc<Core>,
    http: Arc<Clients>,
    /// The models and outside agents whose rate limit holds all their work back.
    pub pauses: Pauses,
    quirks: Quirks,
    recent: RecentConversations,
    sign_in: Mutex<Option<Attempt>>,
    /// A refresh token works once, so only one task may renew the sign-in.
    renewing: tokio::sync::Mutex<()>,
}

async fn model_names(endpoint: Endpoint) -> Result<Vec<String>> {
    Ok(endpoint.models().await?.into_iter().map(|(id, _)| format!("{}/{id}", endpoint.provider)).collect())
}

impl Models {
    pub fn new(core: Arc<Core>, http: Arc<Clients>) -> Arc<Self> {
        Arc::new(Self {
            quirks: Quirks::stored_in(core.paths.state.join("quirks.json")),
            recent: RecentConversations::default(),
            core,
            http,
            pauses: Pauses::default(),
            sign_in: Mutex::default(),
            renewing: Default::default(),
        })
    }

    pub fn catalog<'a>(&'a self, env: &'a Env, project: Option<&Path>) -> Result<Catalog<'a>> {
        Ok(self.catalog_of(self.core.configs.get(project)?, env, project))
    }

    /// A person who sets up providers is there to mend a mistake in the config.
    fn catalog_for_person<'a>(&'a self, env: &'a Env) -> Result<Catalog<'a>> {
        Ok(self.catalog_of(self.core.configs.without_mistakes(None)?, env, None))
    }

    fn catalog_of<'a>(&'a self, config: Arc<Config>, env: &'a Env, project: Option<&Path>) -> Catalog<'a> {
        let project = project.map(Into::into);
        Catalog { config, paths: &self.core.paths, env, project, clients: &self.http, keyring: self.core.keyring() }
    }

    /// The model that an agent's settings name.
    pub fn of_agent(&self, agent: SessionId) -> Result<Model> {
        let env = self.core.env(agent)?;
        let settings = self.core.settings(agent)?;
        let model = self.catalog(&env, self.core.place(agent)?.home_project())?.model(settings.model)?;
        Ok(Model {
            reasoning: settings.reasoning,
            is_fast: settings.fast,
            pauses: self.pauses.clone(),
            quirks: self.quirks.clone(),
            recent: self.recent.clone(),
            cache_key: format!("ws-{}-{agent}", fingerprint(&self.core.paths.state)),
            ..model
        })
    }

    /// The same, with a sign-in that is good for a request.
    pub async fn ready_for(self: &Arc<Self>, agent: SessionId) -> Result<Model> {
        let model = self.of_agent(agent)?;
        if !model.endpoint.is_subscription {
            return Ok(model);
        }
        self.renew_sign_in(&*self.core.env(agent)?).await?;
        self.of_agent(agent)
    }

    /// Gives the full name of a model, if its provider is set up.
    pub fn check_name(&self, env: &Env, model: String) -> Result<String> {
        Ok(self.catalog_for_person(env)?.model(Some(model))?.name())
    }

    pub async fn list(self: &Arc<Self>, env: &Env) -> Result<ModelList> {
        let catalog = self.catalog_for_person(env)?;
        let mut list = ModelList::default();
        if let Err(error) = self.renew_sign_in(env).await {
            list.errors.push(format!("{error:#}"));
        }
        let providers = catalog.providers();
        for answer in join_all(providers.iter().map(async |name| model_names(catalog.endpoint(name)?).await)).await {
            match answer {
                Ok(names) => list.models.extend(names),
                Err(error) => list.errors.push(format!("{error:#}")),
            }
        }
        list.models.extend(catalog.clouds().into_iter().filter_map(|cloud| catalog.default_in_cloud(cloud)));
        Ok(list)
    }

    /// Saves the provider only if it answers.
    pub async fn add_provider(&self, env: &Env, setup: ProviderSetup) -> Result<ModelList> {
        let is_plain =
            |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || "-_".contains(character);
        ensure!(
            !setup.name.is_empty() && setup.name.chars().all(is_plain),
            "a provider's name has only a-z, 0-9, - and _"
        );
        let catalog = self.catalog_for_person(env)?;
        let models = model_names(catalog.connect(setup.clone())?).await?;
        self.quirks.forget(&setup.name).await;
        catalog.save(setup)?;
        Ok(ModelList { models, errors: Vec::new() })
    }
}
