//! "Continue with ChatGPT": OpenAI's sign-in for open-source tools, which is OAuth with PKCE and a loopback redirect.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpListener;
use uuid::Uuid;
use ws_log::event::{Millis, now};

use super::callback::{self, Visit};
use super::failure::FailedService;
use super::http;

pub const ISSUER: &str = "https://auth.openai.com";
const RESOURCE: &str = "https://api.openai.com/v1";
const NEEDED_SCOPE: &str = "chatgpt.tokens.use.direct";
const SCOPES: &str = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
/// This id stands in at the first sign-in, whose callback brings the real id.
const FIRST_CLIENT: &str = "dynamic_agent_client";
const CALLBACK: &str = "/auth/callback";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const REFRESH_MARGIN: Millis = 5 * 60_000;

/// What is kept between sign-ins.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    issuer: String,
    host_id: String,
    client_id: String,
    pub access_token: String,
    /// A refresh token works only once.
    pub refresh_token: String,
    expires_at: Millis,
    /// Whether the latest sign-in failed. After a consent was declined, the page asks again only if it is told to.
    #[serde(default)]
    pub needs_consent: bool,
}

/// Whose plan a sign-in is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Account {
    Same,
    Another,
}

/// A sign-in that waits for the browser.
pub struct Attempt {
    pub url: String,
    /// The login that this renews. At a first sign-in it has no tokens yet.
    pub login: Login,
    listener: TcpListener,
    redirect: String,
    state: String,
    nonce: String,
    verifier: String,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    id_token: Option<String>,
    scope: Option<String>,
    expires_in: Option<i64>,
}

fn secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Attempt {
    pub async fn begin(issuer: &str, earlier: Option<Login>, account: Account) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.context("cannot listen for the browser")?;
        let redirect = format!("http://{}{CALLBACK}", listener.local_addr()?);
        let mut login = earlier.filter(|login| login.issuer == issuer).unwrap_or_else(|| Login {
            issuer: issuer.into(),
            host_id: Uuid::new_v4().urn().to_string(),
            client_id: FIRST_CLIENT.into(),
            access_token: String::new(),
            refresh_token: String::new(),
            expires_at: 0,
            needs_consent: false,
        });
        // A client id belongs to the account that it was made for.
        if account == Account::Another {
            login.client_id = FIRST_CLIENT.into();
        }
        let state = secret();
        let nonce = secret();
        let verifier = secret();
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        let mut query = vec![
            ("response_type", "code"),
            ("client_id", &login.client_id),
            ("redirect_uri", &redirect),
            ("scope", SCOPES),
            ("resource", RESOURCE),
            ("state", &state),
            ("nonce", &nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("ext_agent_host_id", &login.host_id),
        ];
        if login.client_id == FIRST_CLIENT {
            query.push(("agent_name_hint", "ws"));
        }
        if login.needs_consent {
            query.push(("prompt", "consent"));
        }
        let url = Url::parse_with_params(&format!("{issuer}/api/accounts/authorize"), query)?.into();
        Ok(Self { url, listener, login, redirect, state, nonce, verifier })
    }

    pub async fn finish(self, client: &Client) -> Result<Login> {
        let visit = callback::await_browser(&self.listener, CALLBACK, &self.state).await?;
        let result = self.redeem(client, &visit).await;
        let words =
            if result.is_ok() { "You are signed in. Go back to ws." } else { "The sign-in failed. ws says why." };
        visit.answer(words).await;
        result
    }

    /// Exchanges the code that the browser brought for tokens.
    async fn redeem(&self, client: &Client, visit: &Visit) -> Result<Login> {
        if let Some(error) = visit.refusal() {
            bail!("ChatGPT refused the sign-in: {error}");
        }
        let mut login = Login { refresh_token: String::new(), needs_consent: false, ..self.login.clone() };
        login.client_id = visit.parameter("client_id").map_or(login.client_id, Into::into);
        let code = visit.parameter("code").context("the sign-in brought no code")?;
        let grant = [("code", code), ("redirect_uri", &self.redirect), ("code_verifier", &self.verifier)];
        let tokens = login.exchange(client, "authorization_code", &grant).await?;
        let id_token = tokens.id_token.as_deref().unwrap_or_default();
        self.verify(client, &login, id_token).await.context("the ID token is not valid")?;
        let is_granted = tokens.scope.is_some_and(|scopes| scopes.split(' ').any(|scope| scope == NEEDED_SCOPE));
        ensure!(is_granted, "this account did not let ws use its ChatGPT plan");
        Ok(login)
    }

    async fn verify(&self, client: &Client, login: &Login, token: &str) -> Result<()> {
        let request = client.get(format!("{}/.well-known/jwks.json", login.issuer)).timeout(REQUEST_TIMEOUT);
        let keys: JwkSet = request.send().await?.error_for_status()?.json().await?;
        let key =
            keys.find(&jsonwebtoken::decode_header(token)?.kid.unwrap_or_default()).context("its key is unknown")?;
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_issuer(&[&login.issuer]);
        rules.set_audience(&[&login.client_id]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        let claims = jsonwebtoken::decode::<Value>(token, &DecodingKey::from_jwk(key)?, &rules)?.claims;
        ensure!(claims["nonce"] == self.nonce, "it is from another sign-in");
        Ok(())
    }
}

impl Login {
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    pub fn is_stale(&self) -> bool {
        self.expires_at - now() < REFRESH_MARGIN
    }

    /// The caller stores the result before anything else, since the old refresh token is spent.
    pub async fn refreshed(mut self, client: &Client) -> Result<Self> {
        let token = self.refresh_token.clone();
        let renewed = self.exchange(client, "refresh_token", &[("refresh_token", &token)]).await;
        renewed.context("cannot renew the ChatGPT sign-in; /provider signs in again")?;
        Ok(self)
    }

    async fn exchange(&mut self, client: &Client, kind: &str, grant: &[(&str, &str)]) -> Result<Tokens> {
        let form = [&[("grant_type", kind), ("client_id", &self.client_id), ("resource", RESOURCE)], grant].concat();
        let request = client.post(format!("{}/api/accounts/oauth/token", self.issuer)).form(&form);
        let response = http::send(request.timeout(REQUEST_TIMEOUT)).await;
        let secrets = std::slice::from_ref(&self.refresh_token);
        let service =
            FailedService { provider: "ChatGPT", address: &self.issuer, key_advice: "The sign-in has ended", secrets };
        let response = response.map_err(|failure| anyhow!(failure.describe(&service)))?;
        let tokens: Tokens = response.json().await.ok().context("ChatGPT sent no tokens")?;
        self.access_token = tokens.access_token.clone();
        self.refresh_token = tokens.refresh_token.clone().unwrap_or(self.refresh_token.clone());
        self.expires_at = now().saturating_add(tokens.expires_in.unwrap_or(3600).saturating_mul(1000));
        Ok(tokens)
    }
}
