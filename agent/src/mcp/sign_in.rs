//! Signing in to an MCP server: OAuth with PKCE, and a redirect to the loopback. `rmcp` finds the service and registers.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use tokio::net::TcpListener;
use ws_log::clip;

use super::OAuthSettings;
use super::logins::{Login, REQUEST_TIMEOUT, Registration};
use super::remote::Remote;
use super::web::{Web, body_of};
use crate::provider::callback::{self, Visit};

const CALLBACK: &str = "/callback";
const MAX_ERROR_CHARS: usize = 300;

impl OAuthHttpClient for Web {
    fn execute(&self, oauth: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(oauth.request)?;
            *request.timeout_mut() = Some(REQUEST_TIMEOUT);
            let response = match oauth.redirect_policy {
                OAuthHttpRedirectPolicy::Follow => self.send(request).await?,
                _ => self.send_once(request).await?,
            };
            let mut whole = http::Response::new(Vec::new());
            *whole.status_mut() = response.status();
            *whole.headers_mut() = response.headers().clone();
            *whole.body_mut() = body_of(response).await?;
            Ok(whole)
        })
    }
}

/// A sign-in that waits for the browser.
pub struct Attempt {
    /// The page that the person opens.
    pub page: Url,
    /// Where the browser comes back to.
    pub callback: Url,
    listener: TcpListener,
    oauth: AuthorizationManager,
    registration: Registration,
}

fn in_words(error: AuthError) -> anyhow::Error {
    match error {
        AuthError::DiscoveryRequestFailed { source, .. } => anyhow!("{source}"),
        error => anyhow!(clip(&error.to_string(), MAX_ERROR_CHARS)),
    }
}

/// One of these goes to a browser, and the others get secrets.
fn check_endpoints(service: &AuthorizationMetadata, revocation: Option<&str>, server: &Url) -> Result<()> {
    let endpoints = [&*service.authorization_endpoint, &*service.token_endpoint];
    for endpoint in endpoints.into_iter().chain(service.registration_endpoint.as_deref()).chain(revocation) {
        let is_safe = Url::parse(endpoint).is_ok_and(|url| ["https", server.scheme()].contains(&url.scheme()));
        ensure!(is_safe, "its sign-in uses {:?}, which is not an https address", clip(endpoint, MAX_ERROR_CHARS));
    }
    Ok(())
}

fn sends_secret_in_body(service: &AuthorizationMetadata) -> bool {
    let methods = service.additional_fields.get("token_endpoint_auth_methods_supported");
    let has = |name: &str| methods.and_then(|list| list.as_array()).is_some_and(|list| list.contains(&name.into()));
    has("client_secret_post") && !has("client_secret_basic")
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl Attempt {
    /// `earlier_scopes` are asked for again, so that a sign-in for one more right loses none.
    pub async fn begin(remote: &Remote, settings: &OAuthSettings, earlier_scopes: Vec<String>) -> Result<Self> {
        let web = Arc::new(remote.web.clone());
        let mut oauth = AuthorizationManager::new_with_oauth_http_client(remote.url.clone(), web).await?;
        let challenge = remote.challenge().filter(|challenge| !challenge.is_empty());
        let found = oauth.resolve_metadata_from_challenge(challenge.as_deref()).await.map_err(in_words)?;
        let service = found.metadata;
        let revocation_endpoint = service.additional_fields.get("revocation_endpoint").and_then(|url| url.as_str());
        check_endpoints(&service, revocation_endpoint, &remote.url)?;
        oauth.set_metadata(service.clone());

        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = [earlier_scopes, oauth.select_initial_scopes(&[]).await].concat();
            scopes.sort();
            scopes.dedup();
        }
        let scope_names: Vec<_> = scopes.iter().map(String::as_str).collect();

        let port = settings.callback_port.unwrap_or(0);
        let listener = TcpListener::bind(("127.0.0.1", port)).await;
        let listener = listener.with_context(|| format!("cannot listen for the browser on port {port}"))?;
        // A client that was registered for another program has this name in its address.
        let host = if settings.client_id.is_some() { "localhost" } else { "127.0.0.1" };
        let callback = format!("http://{host}:{}{CALLBACK}", listener.local_addr()?.port());

        let client = match &settings.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, &callback);
                client.client_secret = settings.client_secret.clone();
                oauth.configure_client(client.clone()).map_err(in_words)?;
                client
            }
            None => match oauth.register_client("ws", &callback, &scope_names).await {
                Ok(client) => client,
                Err(_) if !found.source.is_discovered() => {
                    bail!("it offers no sign-in; if it takes a key, put that into its definition's headers")
                }
                Err(error) => bail!(
                    "its service did not let ws register, so its definition needs oauth.clientId ({})",
                    in_words(error)
                ),
            },
        };
        let page = Url::parse(&oauth.get_authorization_url(&scope_names).await.map_err(in_words)?)?;
        let registration = Registration {
            client_id: client.client_id,
            client_secret: client.client_secret,
            sends_secret_in_body: sends_secret_in_body(&service),
            token_endpoint: service.token_endpoint.clone(),
            revocation_endpoint: revocation_endpoint.map(Into::into),
            resource: parameter(&page, "resource").unwrap_or(remote.url.to_string()),
            scopes,
        };
        Ok(Self { page, callback: Url::parse(&callback)?, listener, oauth, registration })
    }

    pub async fn await_browser(&self) -> Result<Visit> {
        let state = parameter(&self.page, "state").context("the sign-in has no state")?;
        callback::await_browser(&self.listener, CALLBACK, &state).await
    }

    /// Exchanges the code that the browser brought for tokens.
    pub async fn redeem(&self, visit: &Visit) -> Result<Login> {
        let get = |name: &str| visit.parameter(name);
        if let Some(error) = visit.refusal() {
            bail!("its service refused: {}", clip(error, MAX_ERROR_CHARS));
        }
        let (code, state) = get("code").zip(get("state")).context("the browser brought no code")?;
        let tokens = self.oauth.exchange_code_for_token_with_issuer(code, state, get("iss")).await.map_err(in_words)?;
        Ok(Login::new(self.registration.clone(), serde_json::from_value(serde_json::to_value(tokens)?)?))
    }
}
