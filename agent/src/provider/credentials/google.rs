//! Google's application default credentials: a file that holds a person's sign-in or a service account's key.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde::Deserialize;
use serde_json::json;
use ws_log::event::now;

use super::{Credential, Env, Fetched, Fetcher, Keyring};
use crate::provider::failure::FailedService;
use crate::provider::{Proxies, http};
use crate::safety::locate::Location;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TIMEOUT: Duration = Duration::from_secs(30);
const ADVICE: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";

#[derive(Deserialize)]
struct File {
    token_uri: Option<String>,
    #[serde(flatten)]
    account: Account,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Account {
    AuthorizedUser { client_id: String, client_secret: String, refresh_token: String },
    ServiceAccount { client_email: String, private_key: String, private_key_id: Option<String> },
}

#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: Option<i64>,
}

fn path(env: &Env) -> Option<PathBuf> {
    if let Some(named) = env.get("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty()) {
        return Some(PathBuf::from(env.get("PWD").map_or("/", String::as_str)).join(named));
    }
    Some(Location::new("CLOUDSDK_CONFIG", ".config/gcloud").find(env)?.join("application_default_credentials.json"))
}

fn read(env: &Env) -> Result<File> {
    let path = path(env).with_context(|| format!("there are no credentials for Google Cloud; {ADVICE}"))?;
    let text = crate::files::read_text(&path)?.with_context(|| format!("there is no {}; {ADVICE}", path.display()))?;
    // The parser's message could quote a key.
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().with_context(|| {
        format!(
            "{} is neither a person's sign-in nor a service account's key; for other kinds, set the provider's \
             api_key_command to `gcloud auth print-access-token`",
            path.display()
        )
    })
}

pub(super) async fn access_token(fetcher: &Fetcher, keyring: &Keyring) -> Result<Fetched> {
    let File { token_uri, account } = read(&fetcher.env)?;
    let url = token_uri.as_deref().unwrap_or(TOKEN_URL);
    let form = match account {
        Account::AuthorizedUser { client_id, client_secret, refresh_token } => {
            keyring.note(vec![refresh_token.clone()]);
            vec![
                ("grant_type", "refresh_token".into()),
                ("client_id", client_id),
                ("client_secret", client_secret),
                ("refresh_token", refresh_token),
            ]
        }
        Account::ServiceAccount { client_email, private_key, private_key_id } => {
            // The key is printed with real line breaks, or with escaped ones as in its file.
            let pem = private_key.trim();
            keyring.note(vec![pem.into(), pem.replace('\n', "\\n")]);
            let signed = assertion(&client_email, pem, private_key_id, url);
            let signed = signed.context("the service account's private key cannot be used")?;
            vec![("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer".into()), ("assertion", signed)]
        }
    };
    let request = fetcher.clients.get(url, Proxies::from_env(&fetcher.env))?.post(url).form(&form).timeout(TIMEOUT);
    let response = http::send(request).await.map_err(|failure| {
        let secrets = &keyring.secrets();
        let service =
            FailedService { provider: "Google's sign-in", address: url, key_advice: "It has to be renewed", secrets };
        anyhow!("{}; {ADVICE}", failure.describe(&service))
    })?;
    let token: Token = response.json().await.ok().context("Google's sign-in sent no token")?;
    let expires_at = token.expires_in.map(|seconds| now().saturating_add(seconds.saturating_mul(1000)));
    Ok(Fetched::new(Credential::Key(token.access_token), expires_at))
}

/// The signed JSON Web Token that a service account exchanges for an access token.
fn assertion(email: &str, pem: &str, key_id: Option<String>, audience: &str) -> Result<String> {
    let encoded: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    let key = RsaKeyPair::from_pkcs8(&BASE64_STANDARD.decode(encoded)?)?;
    let seconds = now() / 1000;
    let header = json!({"alg": "RS256", "typ": "JWT", "kid": key_id.unwrap_or_default()});
    let claims = json!({"iss": email, "scope": SCOPE, "aud": audience, "iat": seconds, "exp": seconds + 3600});
    let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
