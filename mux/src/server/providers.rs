//! Listing, checking and choosing models, and signing in, on a client's behalf.

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use ws_agent::SessionId;
use ws_agent::provider::chatgpt::Attempt;
use ws_agent::provider::{Endpoint, Model, Proxies};
use ws_agent::settings::Settings;

use super::Server;
use super::state::State;
use crate::config::Config;
use crate::models::Models;
use crate::paths::fingerprint;
use crate::protocol::{Env, ModelList, ProviderSetup};

async fn names(endpoint: Endpoint) -> Result<Vec<String>> {
    Ok(endpoint.models().await?.into_iter().map(|(id, _)| format!("{}/{id}", endpoint.provider)).collect())
}

impl State {
    pub fn model(&self, agent: SessionId) -> Result<Model> {
        let (env, ledger) = (self.env(agent)?, self.ledger(agent)?);
        let Settings { model, reasoning, fast, .. } = ledger.settings.clone();
        let model = Models::load(&self.paths, &env, ledger.place.home_project())?.model(model, &self.server().http)?;
        Ok(Model {
            reasoning,
            is_fast: fast,
            pauses: self.pauses.clone(),
            cache_key: format!("ws-{}-{agent}", fingerprint(&self.paths.state)),
            ..model
        })
    }
}

impl Server {
    pub(super) async fn list_models(&self, env: &Env) -> Result<ModelList> {
        let models = Models::load(&self.paths, env, None)?;
        let providers = models.providers();
        let mut list = ModelList::default();
        list.errors.extend(self.renew_sign_in(env).await.err().map(|error| format!("{error:#}")));
        for answer in join_all(providers.iter().map(async |name| names(models.endpoint(name, &self.http)?).await)).await
        {
            match answer {
                Ok(names) => list.models.extend(names),
                Err(error) => list.errors.push(format!("{error:#}")),
            }
        }
        Ok(list)
    }

    pub(super) async fn add_provider(&self, env: &Env, setup: ProviderSetup) -> Result<ModelList> {
        let is_plain =
            |character: char| character.is_ascii_lowercase() || character.is_ascii_digit() || "-_".contains(character);
        ensure!(
            !setup.name.is_empty() && setup.name.chars().all(is_plain),
            "a provider's name has only a-z, 0-9, - and _"
        );
        let models = Models::load(&self.paths, env, None)?;
        let names = names(models.connect(setup.clone(), &self.http)?).await?;
        models.save(setup)?;
        Ok(ModelList { models: names, errors: Vec::new() })
    }

    pub(super) async fn begin_sign_in(&self, env: &Env) -> Result<String> {
        let models = Models::load(&self.paths, env, None)?;
        let ((issuer, base_url), earlier) = (models.sign_in_addresses(), models.login().map(|(_, login)| login));
        let attempt = Attempt::begin(&issuer, earlier.clone()).await?;
        // This machine's id has to last, even if this sign-in fails.
        if earlier.is_none() {
            models.save_login(&base_url, &attempt.login)?;
        }
        Ok(self.sign_in.lock().insert(attempt).url.clone())
    }

    pub(super) async fn finish_sign_in(&self, env: &Env) -> Result<ModelList> {
        let attempt = self.sign_in.lock().take().context("no sign-in has begun")?;
        let client = self.http.get(attempt.login.issuer(), Proxies::from_env(env))?;
        let login = attempt.finish(&client).await?;
        let provider = Models::load(&self.paths, env, None)?.save_subscription(&login)?;
        let endpoint = Models::load(&self.paths, env, None)?.endpoint(provider, &self.http)?;
        Ok(ModelList { models: names(endpoint).await?, errors: Vec::new() })
    }

    /// In a task of its own, since an interrupt in the middle would lose the new refresh token.
    pub(super) async fn renew_sign_in(&self, env: &Env) -> Result<()> {
        let (server, env) = (self.state.lock().server(), env.clone());
        let renew = async move {
            let _alone = server.renewing.lock().await;
            let models = Models::load(&server.paths, &env, None)?;
            let stale = models.login().filter(|(_, login)| login.is_stale() && !login.refresh_token.is_empty());
            let Some((base_url, login)) = stale else { return Ok(()) };
            let client = server.http.get(login.issuer(), Proxies::from_env(&env))?;
            models.save_login(&base_url, &login.refreshed(&client).await?)
        };
        tokio::spawn(renew).await?
    }

    pub(super) fn choose_model(&self, env: &Env, session: Option<SessionId>, model: String) -> Result<()> {
        let name = Models::load(&self.paths, env, None)?.model(Some(model), &self.http)?.name();
        if let Some(session) = session {
            super::commands::model(&mut self.state.lock(), session, &name)?;
        }
        Config::set(&self.paths, &[(&["model"], &name)])
    }
}
