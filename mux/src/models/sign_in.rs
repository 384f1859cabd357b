//! Signing in with a ChatGPT plan, and keeping that sign-in fresh.

use std::sync::Arc;

use anyhow::{Context, Result};
use ws_agent::provider::Proxies;
use ws_agent::provider::chatgpt::{Account, Attempt};

use super::ModelList;
use super::catalog::SavedLogin;
use super::{Models, model_names};
use ws_api::Env;

impl Models {
    /// Whether a sign-in has ever been finished here.
    pub fn has_account(&self) -> bool {
        let env = Env::new();
        let saved = self.catalog(&env, None).ok().and_then(|catalog| catalog.login());
        saved.is_some_and(|saved| !saved.login.access_token.is_empty())
    }

    /// Gives the page to open in a browser.
    pub async fn begin_sign_in(&self, env: &Env, account: Account) -> Result<String> {
        let catalog = self.catalog_for_person(env)?;
        let addresses = catalog.sign_in_addresses();
        let earlier = catalog.login().map(|saved| saved.login);
        let attempt = Attempt::begin(&addresses.issuer, earlier.clone(), account).await?;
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
        let finished = attempt.finish(&client).await;
        // A renewal of the earlier sign-in must not overwrite this one, nor be overwritten.
        let alone = self.renewing.lock().await;
        let catalog = self.catalog_for_person(env)?;
        if finished.is_err()
            && let Some(SavedLogin { base_url, mut login }) = catalog.login()
        {
            login.needs_consent = true;
            catalog.save_login(&base_url, &login)?;
        }
        let provider = catalog.save_subscription(&finished?)?;
        drop(alone);
        self.quirks.forget(provider).await;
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
