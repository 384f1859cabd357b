//! The tokens of sign-ins to MCP servers. They are kept in one private file, each under its server's whole address, and
//! are renewed only here.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Response, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::byte_serialize;
use ws_log::event::{Millis, now};

use super::web::{Web, body_of, status_in_words};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const RENEWAL_MARGIN: Millis = 60_000;

/// `ws` as one authorization server knows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Otherwise the secret goes in a header.
    pub sends_secret_in_body: bool,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// The MCP server's name for itself, which its tokens are made out to.
    pub resource: String,
    pub scopes: Vec<String>,
}

/// An answer of the token endpoint.
#[derive(Deserialize)]
pub struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    /// This is a number of seconds, which some services put in quotes.
    #[serde(default)]
    expires_in: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub registration: Registration,
    access_token: String,
    /// Many services let this be used only once.
    refresh_token: Option<String>,
    renew_at: Option<Millis>,
}

impl Registration {
    async fn post(&self, web: &Web, endpoint: &str, fields: &[(&str, &str)]) -> Result<Response> {
        let mut request = web.client(endpoint)?.post(endpoint).timeout(REQUEST_TIMEOUT);
        let mut fields = fields.to_vec();
        match &self.client_secret {
            Some(secret) if self.sends_secret_in_body => {
                fields.extend([("client_id", &*self.client_id), ("client_secret", secret)]);
            }
            Some(secret) => {
                let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(&self.client_id), Some(encoded(secret)));
            }
            None => fields.push(("client_id", &self.client_id)),
        }
        web.send(request.header("accept", "application/json").form(&fields).build()?).await
    }
}

impl Login {
    pub fn new(registration: Registration, tokens: Tokens) -> Self {
        let seconds = tokens.expires_in.as_i64().or_else(|| tokens.expires_in.as_str()?.parse().ok());
        let lifetime = seconds.filter(|seconds| *seconds > 0).map(|seconds| seconds.saturating_mul(1000));
        let renew_at = lifetime.map(|lifetime| now().saturating_add(lifetime - RENEWAL_MARGIN.min(lifetime / 2)));
        Self { registration, access_token: tokens.access_token, refresh_token: tokens.refresh_token, renew_at }
    }

    pub fn secrets(self) -> Vec<String> {
        [Some(self.access_token), self.refresh_token, self.registration.client_secret].into_iter().flatten().collect()
    }

    /// Gives `None` when the service has ended the sign-in.
    async fn renewed(&self, refresh_token: &str, web: &Web) -> Result<Option<Self>> {
        let Registration { token_endpoint, resource, .. } = &self.registration;
        let fields = [("grant_type", "refresh_token"), ("refresh_token", refresh_token), ("resource", resource)];
        let response = self.registration.post(web, token_endpoint, &fields).await?;
        let status = response.status();
        let body = body_of(response).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if matches!(answer["error"].as_str(), Some("invalid_grant" | "invalid_client" | "unauthorized_client")) {
            return Ok(None);
        }
        ensure!(status.is_success(), "its service answered {}", status_in_words(status, &body));
        let Ok(mut tokens) = Tokens::deserialize(answer) else { bail!("its service sent no token") };
        tokens.refresh_token.get_or_insert(refresh_token.into());
        Ok(Some(Self::new(self.registration.clone(), tokens)))
    }

    /// Asks the service to end the sign-in, if it has a way to.
    pub async fn revoke(&self, web: &Web) -> Result<()> {
        let Some(endpoint) = &self.registration.revocation_endpoint else { return Ok(()) };
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        let status = self.registration.post(web, endpoint, &[("token", token)]).await?.status();
        ensure!(status.is_success(), "its service answered {status}");
        Ok(())
    }
}

pub struct Logins {
    file: PathBuf,
    renewing: tokio::sync::Mutex<()>,
}

impl Logins {
    pub fn new(file: PathBuf) -> Self {
        Self { file, renewing: tokio::sync::Mutex::default() }
    }

    /// A damaged file has no logins, and the next sign-in replaces it.
    fn all(&self) -> Result<BTreeMap<String, Login>> {
        match std::fs::read(&self.file) {
            Ok(json) => Ok(serde_json::from_slice(&json).unwrap_or_default()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", self.file.display())),
        }
    }

    pub fn get(&self, server: &Url) -> Result<Option<Login>> {
        Ok(self.all()?.remove(server.as_str()))
    }

    /// `None` forgets the login.
    pub fn set(&self, server: &Url, login: Option<Login>) -> Result<()> {
        let mut all = self.all()?;
        all.remove(server.as_str());
        all.extend(login.map(|login| (server.to_string(), login)));
        ws_sys::files::write_atomically(&self.file, &serde_json::to_vec(&all)?).context("cannot save the sign-in")
    }

    /// The token to send now, if the person has signed in.
    pub async fn token(self: &Arc<Self>, server: &Url, web: &Web) -> Result<Option<String>> {
        let Some(login) = self.get(server)? else { return Ok(None) };
        if login.renew_at.is_none_or(|at| now() < at) {
            return Ok(Some(login.access_token));
        }
        // The old token may have a moment left. If not, its refusal leads to another try, whose failure is told.
        let renewed = self.token_in_place_of(server, web, login.access_token.clone()).await;
        Ok(renewed.ok().flatten().or(Some(login.access_token)))
    }

    /// Gives `None` when only a new sign-in can help.
    pub async fn token_in_place_of(self: &Arc<Self>, server: &Url, web: &Web, old: String) -> Result<Option<String>> {
        // This has a task of its own, since an interrupt in the middle would lose the new refresh token.
        let renewal = tokio::spawn(self.clone().renew(server.clone(), web.clone(), old));
        renewal.await?.context("its sign-in could not be renewed")
    }

    async fn renew(self: Arc<Self>, server: Url, web: Web, old: String) -> Result<Option<String>> {
        let _alone = self.renewing.lock().await;
        if let Some(login) = self.get(&server)?
            && login.access_token == old
        {
            let Some(refresh_token) = &login.refresh_token else { return Ok(None) };
            let renewed = login.renewed(refresh_token, &web).await?;
            // The person may have signed out, or in again, meanwhile.
            if self.get(&server)?.is_some_and(|current| current.access_token == old) {
                self.set(&server, renewed)?;
            }
        }
        Ok(self.get(&server)?.map(|login| login.access_token))
    }
}
