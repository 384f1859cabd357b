//! Signing in with a ChatGPT plan, and keeping that sign-in fresh.

use std::sync::Arc;

use anyhow::{Context, Result};
use ws_agent::provider::Proxies;
use ws_agent::provider::chatgpt::Attempt;

use super::ModelList;
use super::catalog::SavedLogin;
use super::{Models, model_names};
use ws_api::Env;

impl Models {
    /// Gives the page to open in a browser.
    pub async fn begin_sign_in(&self, env: &Env) -> Result<String> {
        let catalog = self.catalog_for_person(env)?;
        let addresses = catalog.sign_in_addresses();
        let earlier = catalog.login().map(|saved| saved.login);
        let attempt = Attempt::begin(&addresses.issuer, earlier.clone()).await?;
        // This machine's id has to last, even if this sign-in fails.
        if earlier.is_none() {
            catalog.save_login(&addresses.base_url, &attempt.login)?;
        }
        Ok(self.sign_in.lock().insert(attempt).url.clone())
    }

    /// Waits for the browser to come back.
    pub async fn finish_sign_in(&self, env: &Env) -> Result<ModelList> {
        let attempt = self.sign_in.lock().take().context("no sign-in has begun")?;
        let client = self.http.get(attempt.login.issuer(), Proxies::from_env(env))?;
        let login = attempt.finish(&client).await?;
        let provider = self.catalog_for_person(env)?.save_subscription(&login)?;
        let endpoint = self.catalog_for_person(env)?.endpoint(provider)?;
        Ok(ModelList { models: model_names(endpoint).await?, errors: Vec::new() })
    }

    /// This runs in a task of its own, since an interrupt in the middle would lose the new refresh token.
    pub async fn renew_sign_in(self: &Arc<Self>, env: &Env) -> Result<()> {
        tokio::spawn(self.clone().renew_if_stale(env.clone())).await?
    }

    async fn renew_if_stale(self: Arc<Self>, env: Env) -> Result<()> {
        let _alone = self.renewing.lock().await;
        let catalog = self.catalog(&env, None)?;
        let Some(SavedLogin { base_url, login }) = catalog.login() else { return Ok(()) };
        if !login.is_stale() || login.refresh_token.is_empty() {
            return Ok(());
        }
        let client = self.http.get(login.issuer(), Proxies::from_env(&env))?;
        catalog.save_login(&base_url, &login.refreshed(&client).await?)
    }
}
