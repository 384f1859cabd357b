//! Where a provider is, and how a request gets its address, its headers and its key.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

use super::credentials::{Credential, KeySource, Keyring, aws};
use super::failure::{FailedService, Failure, TooLong};
use super::{Api, http, wire_format};
use crate::safety::secrets::{variables, without_url_logins};

/// A cloud that serves a maker's API at paths of its own, and has no list of models there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cloud {
    Bedrock {
        region: String,
    },
    /// Its base URL goes as far as the project and the location.
    Vertex,
}

/// A header that a person has set for a provider.
#[derive(Clone)]
pub struct Header {
    pub name: String,
    pub value: String,
}

impl Header {
    /// What of the value has to be masked: all of it, and the token alone where it follows a word such as `Bearer`.
    pub fn secrets(&self) -> Vec<String> {
        let Self { name, value } = self;
        let token = value.split_whitespace().next_back().unwrap_or_default();
        let is_secret = name.to_lowercase().ends_with("authorization")
            || variables::is_secret(name, value)
            || variables::looks_random(token);
        if is_secret { vec![value.clone(), token.into()] } else { Vec::new() }
    }
}

/// The keys in the query of an address.
pub fn secrets_in_query(url: &str) -> Vec<String> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let is_secret = |(name, value): &(&str, &str)| {
        ["code", "sig"].contains(name) || variables::is_secret(name, value) || variables::looks_random(value)
    };
    pairs.filter(is_secret).map(|(_, value)| value.into()).collect()
}

#[derive(Clone)]
pub struct Endpoint {
    pub provider: String,
    pub api: Api,
    pub base_url: String,
    pub cloud: Option<Cloud>,
    pub key: KeySource,
    /// The header that takes the key, where that is not the API's usual one.
    pub key_header: Option<String>,
    pub headers: Vec<Header>,
    pub keyring: Keyring,
    pub client: Client,
    /// Whether the key is from "Continue with ChatGPT".
    pub is_subscription: bool,
}

/// A request without what the endpoint adds. It is cheap to send again.
#[derive(Clone, Default)]
pub(super) struct Outgoing {
    /// This starts below the API's root, and may have a query.
    pub path: String,
    /// A request without one is a GET.
    pub body: Option<Bytes>,
    pub headers: Vec<(&'static str, String)>,
    pub timeout: Option<Duration>,
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let forbidden =
        || Failure::Refused(format!("the header {name:?}, or its value, has a character that HTTP forbids"));
    let name = HeaderName::try_from(name).map_err(|_| forbidden())?;
    let value = match headers.get(&name).and_then(|known| known.to_str().ok()) {
        Some(known) if name == "anthropic-beta" => format!("{known},{value}"),
        _ => value.into(),
    };
    headers.insert(name, HeaderValue::try_from(value).map_err(|_| forbidden())?);
    Ok(())
}

impl Endpoint {
    /// The base URL without its query.
    fn address(&self) -> &str {
        self.base_url.split('?').next().unwrap_or_default()
    }

    pub fn is_openrouter(&self) -> bool {
        self.api == Api::Chat && (self.provider == "openrouter" || self.address().contains("//openrouter.ai/"))
    }

    fn url(&self, path: &str) -> String {
        let address = self.address().trim_end_matches('/');
        let root = if self.cloud.is_some() { address.into() } else { (wire_format(self.api).root)(address) };
        match self.base_url.split_once('?') {
            Some((_, query)) if path.contains('?') => format!("{root}/{path}&{query}"),
            Some((_, query)) => format!("{root}/{path}?{query}"),
            None => format!("{root}/{path}"),
        }
    }

    /// A key that was fetched may have been withdrawn before its time, so a refusal of it fetches another, once.
    pub(super) async fn send(&self, outgoing: &Outgoing) -> Result<Response, Failure> {
        let result = self.send_once(outgoing).await;
        if let Err(failure) = &result
            && let KeySource::Fetched(fetcher) = &self.key
            && matches!(failure.status(), Some(401 | 403))
        {
            self.keyring.forget(fetcher);
            return self.send_once(outgoing).await;
        }
        result
    }

    pub(super) async fn credential(&self) -> Result<Option<Credential>, Failure> {
        self.keyring.note(self.own_secrets());
        self.keyring.get(&self.key).await.map_err(|error| Failure::Refused(format!("{error:#}")))
    }

    async fn send_once(&self, outgoing: &Outgoing) -> Result<Response, Failure> {
        let url = Url::parse(&self.url(&outgoing.path)).map_err(|error| Failure::Refused(error.to_string()))?;
        let method = if outgoing.body.is_some() { Method::POST } else { Method::GET };
        let credential = self.credential().await?;
        let mut headers = self.headers_for(outgoing, credential.as_ref())?;
        if let (Some(Credential::Aws(keys)), Some(Cloud::Bedrock { region })) = (&credential, &self.cloud) {
            let body = outgoing.body.as_deref().unwrap_or_default();
            let signed = aws::sign(keys, region, &method, &url, body);
            for Header { name, value } in signed.map_err(|error| Failure::Refused(format!("{error:#}")))? {
                add_header(&mut headers, &name, &value)?;
            }
        }
        let mut request: RequestBuilder = self.client.request(method, url).headers(headers);
        if let Some(body) = &outgoing.body {
            request = request.body(body.clone());
        }
        if let Some(timeout) = outgoing.timeout {
            request = request.timeout(timeout);
        }
        http::send(request).await
    }

    /// The person's own headers come last, and so win.
    fn headers_for(&self, outgoing: &Outgoing, credential: Option<&Credential>) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        if outgoing.body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        if self.api == Api::Anthropic && self.cloud.is_none() {
            add_header(&mut headers, "anthropic-version", "2023-06-01")?;
        }
        for (name, value) in &outgoing.headers {
            add_header(&mut headers, name, value)?;
        }
        if let Some(Credential::Key(key)) = credential {
            for name in self.key_headers(key) {
                let is_bearer = name.eq_ignore_ascii_case(AUTHORIZATION.as_str());
                add_header(&mut headers, name, &if is_bearer { format!("Bearer {key}") } else { key.clone() })?;
            }
        }
        for Header { name, value } in &self.headers {
            add_header(&mut headers, name, value)?;
        }
        Ok(headers)
    }

    fn key_headers(&self, key: &str) -> Vec<&str> {
        let bearer = "authorization";
        let usual = wire_format(self.api).key_header;
        let is_azure = self.address().contains("/openai/deployments/") || self.address().contains(".azure.com/openai");
        let is_json_web_token = key.starts_with("eyJ");
        if let Some(name) = &self.key_header {
            vec![name]
        } else if self.cloud.is_some() {
            vec![bearer]
        } else if is_azure && !is_json_web_token {
            vec!["api-key"]
        } else if self.api == Api::Anthropic && matches!(self.key, KeySource::Fetched(_)) {
            // Claude Code sends what a command prints in both, and gateways have come to read either.
            vec![usual, bearer]
        } else {
            vec![usual]
        }
    }

    fn own_secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = self.headers.iter().flat_map(Header::secrets).collect();
        secrets.extend(secrets_in_query(&self.base_url));
        secrets
    }

    fn as_failed_service<T>(&self, describe: impl FnOnce(&FailedService) -> T) -> T {
        let key_advice = match (&self.key, &self.cloud) {
            _ if self.is_subscription => "Sign in again with /provider",
            (KeySource::Fetched(_), _) | (_, Some(_)) => "Renew the sign-in that it comes from",
            _ => "Set a new key with /provider",
        };
        let address = without_url_logins(self.address());
        describe(&FailedService {
            provider: &self.provider,
            address: &address,
            key_advice,
            secrets: &self.keyring.secrets(),
        })
    }

    /// A service's words, fit to be stored and shown.
    pub(super) fn quote(&self, words: &str) -> String {
        self.as_failed_service(|service| service.quote(words))
    }

    pub(super) fn explain(&self, failure: &Failure) -> anyhow::Error {
        let message = self.as_failed_service(|service| failure.describe(service));
        if failure.service_error().is_some_and(|error| error.is_too_long()) {
            return anyhow::Error::new(TooLong).context(message);
        }
        anyhow::Error::msg(message)
    }
}
