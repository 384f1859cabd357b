//! Calls to the Bot API. The token is part of each address, so no error from here has an address in it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ws_agent::provider::Proxies;
use ws_api::Env;
use ws_log::clip;

use crate::gateways::Gate;

/// It is longer than the service holds a poll.
const POLL_PATIENCE: Duration = Duration::from_secs(70);
const PATIENCE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub token: String,
    /// The variables that name proxies and certificate authorities.
    network: Env,
}

#[derive(Deserialize)]
pub struct Me {
    pub username: String,
    #[serde(default)]
    pub has_topics_enabled: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The same call would fail again.
    #[error("Telegram refused: {0}")]
    Refused(String),
    #[error("Telegram asks for a pause of {} s", .0.as_secs())]
    TooFast(Duration),
    /// The link or the service is down, or the bot is blocked, revoked or in use elsewhere.
    #[error("{0}")]
    Unavailable(String),
}

/// The pause between tries, which grows while they fail.
#[derive(Default)]
pub struct Backoff(Option<Duration>);

pub struct Bot {
    gate: Arc<Gate>,
    credentials: Credentials,
}

impl Credentials {
    pub fn new(token: &str, env: &Env) -> Result<Self> {
        let token = token.trim_start_matches('\u{feff}').trim();
        let is_sound = token.split_once(':').is_some_and(|(id, secret)| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
            id.parse::<u64>().is_ok() && !secret.is_empty() && secret.bytes().all(is_plain)
        });
        ensure!(is_sound, "that is not a bot's token, which has digits, a colon and letters; @BotFather gives one");
        let mut network = env.clone();
        network.retain(|name, _| Proxies::reads(name));
        Ok(Self { token: token.into(), network })
    }

    /// It stays when the bot gets a new token.
    pub fn bot_id(&self) -> &str {
        self.token.split(':').next().unwrap_or_default()
    }
}

impl Backoff {
    /// Only the first failure of a row is logged.
    pub async fn wait(&mut self, failure: &Failure) {
        if let Failure::TooFast(pause) = failure {
            return tokio::time::sleep(*pause).await;
        }
        if self.0.is_none() {
            tracing::warn!("the Telegram bot will try again: {failure}");
        }
        let pause = self.0.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
        self.0 = Some(pause);
        tokio::time::sleep(pause).await;
    }
}

impl Bot {
    pub fn new(gate: Arc<Gate>, credentials: Credentials) -> Self {
        Self { gate, credentials }
    }

    pub async fn describe(&self) -> Result<Me, Failure> {
        self.call("getMe", json!({})).await
    }

    pub async fn keep_trying<T, F: Future<Output = Result<T, Failure>>>(&self, call: impl Fn() -> F) -> T {
        let mut backoff = Backoff::default();
        loop {
            match call().await {
                Ok(result) => return result,
                Err(failure) => backoff.wait(&failure).await,
            }
        }
    }

    /// Parameters that are null are left out.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, mut params: Value) -> Result<T, Failure> {
        if let Some(params) = params.as_object_mut() {
            params.retain(|_, value| !value.is_null());
        }
        let posted = self.post(method, &params).await;
        let mut reply = posted.map_err(|error| Failure::Unavailable(self.without_token(&format!("{error:#}"))))?;
        if reply["ok"] == true {
            let strange = |_| Failure::Refused(format!("its reply to {method} cannot be understood"));
            return serde_json::from_value(reply["result"].take()).map_err(strange);
        }
        let description = self.without_token(reply["description"].as_str().unwrap_or("it gave no reason"));
        let pause = reply["parameters"]["retry_after"].as_u64().unwrap_or(1);
        Err(match reply["error_code"].as_u64() {
            Some(400) => Failure::Refused(description),
            Some(429) => Failure::TooFast(Duration::from_secs(pause.clamp(1, 86_400))),
            Some(401) => {
                Failure::Unavailable("Telegram does not accept the token; @BotFather has the right one".into())
            }
            Some(409) => {
                Failure::Unavailable(format!("another program uses this bot, and ws needs its own ({description})"))
            }
            _ => Failure::Unavailable(format!("Telegram said: {description}")),
        })
    }

    async fn post(&self, method: &str, params: &Value) -> Result<Value> {
        let config = self.gate.core.configs.get(None)?;
        let base_url = config.telegram.base_url.trim().trim_end_matches('/');
        let http = self.gate.http.get(base_url, Proxies::from_env(&self.credentials.network))?;
        let patience = if method == "getUpdates" { POLL_PATIENCE } else { PATIENCE };
        let request = http.post(format!("{base_url}/bot{}/{method}", self.credentials.token));
        let unreachable = |error: reqwest::Error| anyhow!(error.without_url()).context("cannot reach Telegram");
        let response = request.timeout(patience).json(params).send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        serde_json::from_slice(&body)
            .map_err(|_| anyhow!("[telegram] base_url answered {status}, and not as the Bot API does"))
    }

    fn without_token(&self, text: &str) -> String {
        // An address may be quoted with its colon escaped.
        let secret = self.credentials.token.rsplit(':').next().unwrap_or_default();
        clip(&text.replace(secret, "[key]"), 300)
    }
}
