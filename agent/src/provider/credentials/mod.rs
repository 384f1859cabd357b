//! Keys: those that are given, and those that are fetched and last a while.
//!
//! No cloud's metadata service is ever asked for one. Every key that is used is noted, for the sessions' masks.

pub mod aws;
mod command;
mod google;

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use ws_log::event::{Millis, now};

use super::Clients;
use crate::safety::Env;

/// How long a key is used when its source does not say.
const USUAL_LIFE: Duration = Duration::from_mins(5);
/// A key is replaced this long before it expires.
const MARGIN: Millis = 60_000;
const MAX_NOTED_SECRETS: usize = 256;

#[derive(Clone)]
pub enum Credential {
    Key(String),
    Aws(aws::Keys),
}

impl Credential {
    fn secrets(&self) -> Vec<String> {
        match self {
            Self::Key(key) => vec![key.clone()],
            Self::Aws(keys) => [&keys.secret_access_key].into_iter().chain(&keys.session_token).cloned().collect(),
        }
    }
}

#[derive(Clone, Default)]
pub enum KeySource {
    #[default]
    None,
    Given(Credential),
    Fetched(Arc<Fetcher>),
}

impl From<Option<String>> for KeySource {
    fn from(key: Option<String>) -> Self {
        key.map_or(Self::None, |key| Self::Given(Credential::Key(key)))
    }
}

#[derive(Hash)]
pub enum FetchMethod {
    /// A line of shell that prints the key.
    Command(String),
    /// The profile in AWS's own files.
    AwsProfile,
    /// Google's application default credentials.
    GoogleDefault,
}

pub struct Fetcher {
    pub method: FetchMethod,
    /// The session's variables. Their `PATH` must have no folder that an agent can write to.
    pub env: Env,
    pub clients: Arc<Clients>,
}

#[derive(Clone)]
struct Fetched {
    credential: Credential,
    renew_at: Millis,
}

impl Fetched {
    fn new(credential: Credential, expires_at: Option<Millis>) -> Self {
        let renew_at = expires_at.map_or(now() + USUAL_LIFE.as_millis() as Millis, |end| end.saturating_sub(MARGIN));
        Self { credential, renew_at }
    }

    fn is_fresh(&self) -> bool {
        now() < self.renew_at
    }
}

impl Fetcher {
    /// Sessions share a key only if all that could decide it is the same.
    fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.method, &self.env).hash(&mut hasher);
        hasher.finish()
    }

    async fn fetch(&self, keyring: &Keyring) -> Result<Fetched> {
        match &self.method {
            FetchMethod::Command(line) => {
                let printed = command::output("api_key_command", line, &self.env).await?;
                let key = printed.trim_start_matches('\u{feff}').trim();
                ensure!(!key.is_empty(), "api_key_command printed nothing");
                ensure!(!key.contains(char::is_control), "api_key_command printed more than one line");
                Ok(Fetched::new(Credential::Key(key.into()), None))
            }
            FetchMethod::AwsProfile => aws::from_profile(&self.env).await,
            FetchMethod::GoogleDefault => google::access_token(self, keyring).await,
        }
    }
}

/// Whoever holds the lock fetches, so that many agents run a command once.
type Slot = Arc<tokio::sync::Mutex<Option<Fetched>>>;

/// The keys of a server. They are kept in memory alone.
#[derive(Clone, Default)]
pub struct Keyring(Arc<Mutex<Keys>>);

#[derive(Default)]
struct Keys {
    slots: HashMap<u64, Slot>,
    secrets: VecDeque<String>,
    revision: u64,
}

impl Keyring {
    pub(super) async fn get(&self, source: &KeySource) -> Result<Option<Credential>> {
        let credential = match source {
            KeySource::None => return Ok(None),
            KeySource::Given(credential) => credential.clone(),
            KeySource::Fetched(fetcher) => {
                let slot = self.slot(fetcher);
                let mut slot = slot.lock().await;
                match &*slot {
                    Some(fetched) if fetched.is_fresh() => fetched.credential.clone(),
                    _ => slot.insert(fetcher.fetch(self).await?).credential.clone(),
                }
            }
        };
        self.note(credential.secrets());
        Ok(Some(credential))
    }

    fn slot(&self, fetcher: &Fetcher) -> Slot {
        let is_spent = |slot: &Slot| slot.try_lock().is_ok_and(|held| !held.as_ref().is_some_and(Fetched::is_fresh));
        let slots = &mut self.0.lock().slots;
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || !is_spent(slot));
        slots.entry(fetcher.identity()).or_default().clone()
    }

    pub(super) fn forget(&self, fetcher: &Fetcher) {
        self.0.lock().slots.remove(&fetcher.identity());
    }

    pub(super) fn note(&self, secrets: Vec<String>) {
        let mut keys = self.0.lock();
        for secret in secrets {
            if keys.secrets.contains(&secret) {
                continue;
            }
            if keys.secrets.len() == MAX_NOTED_SECRETS {
                keys.secrets.pop_front();
            }
            keys.secrets.push_back(secret);
            keys.revision += 1;
        }
    }

    /// The keys, tokens and secret headers that requests have lately carried.
    pub fn secrets(&self) -> Vec<String> {
        self.0.lock().secrets.iter().cloned().collect()
    }

    /// This changes whenever [`Self::secrets`] does.
    pub fn revision(&self) -> u64 {
        self.0.lock().revision
    }
}
