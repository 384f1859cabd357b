//! The key by which push services know this server, as RFC 8292 says. Browsers' subscriptions are tied to it.

use anyhow::{Context, Result};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::json;
use url::Url;

use crate::gateways::saved;
use crate::paths::Paths;

const FILE: &str = "push-key.json";
/// Services take a day at most, and clocks differ.
const LIFETIME_SECONDS: i64 = 12 * 3600;
/// Apple wants a contact, and takes no address of the loopback for one.
const NO_CONTACT: &str = "mailto:ws@example.com";

pub struct Vapid(EcdsaKeyPair);

impl Vapid {
    /// Makes the key if there is none yet.
    pub fn load(paths: &Paths) -> Result<Self> {
        if let Some(saved) = saved::load::<String>(paths, FILE)? {
            let key = BASE64.decode(saved).ok().and_then(|pkcs8| EcdsaKeyPair::from_pkcs8(&ES256, &pkcs8).ok());
            return Ok(Self(key.with_context(|| format!("{} is damaged", paths.gateways().join(FILE).display()))?));
        }
        let key = EcdsaKeyPair::generate(&ES256).ok().context("no key can be made")?;
        saved::save(paths, FILE, &BASE64.encode(key.to_pkcs8v1().ok().context("the key cannot be written")?))?;
        Ok(Self(key))
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    /// The `Authorization` of a push to `endpoint`.
    pub fn authorization(&self, endpoint: &Url, page_url: &str) -> Result<String> {
        let has_name = |url: Url| url.scheme() == "https" && url.domain().is_some_and(|name| name.contains('.'));
        let claims = json!({
            "aud": endpoint.origin().ascii_serialization(),
            "exp": ws_api::now() / 1000 + LIFETIME_SECONDS,
            "sub": if Url::parse(page_url).is_ok_and(has_name) { page_url } else { NO_CONTACT },
        });
        let signed =
            format!("{}.{}", BASE64.encode(r#"{"typ":"JWT","alg":"ES256"}"#), BASE64.encode(claims.to_string()));
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes()).ok().context("a push cannot be signed")?;
        Ok(format!("vapid t={signed}.{}, k={}", BASE64.encode(signature), self.public_key()))
    }
}
