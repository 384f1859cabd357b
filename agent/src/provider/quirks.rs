//! What each model's service has refused, remembered across sessions and restarts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ws_log::event::{Millis, now};
use ws_log::model::Quirk;

use super::{Model, fingerprint};

/// Accounts get verified and services change, so after a week the thing is tried again.
const LIFE: Millis = 7 * 24 * 3600 * 1000;
const MAX_FOR_A_MODEL: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
struct Learnt {
    quirk: Quirk,
    at: Millis,
}

impl Learnt {
    fn holds(&self) -> bool {
        now().saturating_sub(self.at) < LIFE
    }
}

type ByModel = BTreeMap<String, Vec<Learnt>>;

#[derive(Clone, Default)]
pub struct Quirks {
    by_model: Arc<Mutex<ByModel>>,
    /// This is locked while the file is written, so that the latest write is of the latest state.
    file: Arc<Mutex<Option<PathBuf>>>,
}

/// The same name at another address is another service. The address itself may hold a key.
fn key_of(model: &Model) -> String {
    format!("{} {}", model.name(), fingerprint(model.endpoint.base_url.as_bytes()).0)
}

impl Quirks {
    /// All of this can be learnt again, so a file that cannot be read counts as empty.
    pub fn stored_in(file: PathBuf) -> Self {
        let stored = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { by_model: Arc::new(Mutex::new(stored.unwrap_or_default())), file: Arc::new(Mutex::new(Some(file))) }
    }

    pub(crate) fn of(&self, model: &Model) -> Vec<Quirk> {
        let by_model = self.by_model.lock();
        let learnt = by_model.get(&key_of(model)).into_iter().flatten();
        learnt.filter(|learnt| learnt.holds()).map(|learnt| learnt.quirk.clone()).collect()
    }

    pub(super) async fn remember(&self, model: &Model, quirks: impl IntoIterator<Item = Quirk>) {
        {
            let mut by_model = self.by_model.lock();
            let known = by_model.entry(key_of(model)).or_default();
            for quirk in quirks {
                known.retain(|learnt| learnt.quirk != quirk);
                known.push(Learnt { quirk, at: now() });
            }
            known.drain(..known.len().saturating_sub(MAX_FOR_A_MODEL));
        }
        self.save().await;
    }

    /// A provider that is set up anew may have another account.
    pub async fn forget(&self, provider: &str) {
        self.by_model.lock().retain(|key, _| !key.starts_with(&format!("{provider}/")));
        self.save().await;
    }

    async fn save(&self) {
        let quirks = self.clone();
        if let Err(error) = crate::files::blocking(move || quirks.write()).await {
            tracing::warn!("what models have refused was not stored: {error:#}");
        }
    }

    fn write(&self) -> Result<()> {
        let file = self.file.lock();
        let Some(path) = &*file else { return Ok(()) };
        let mut by_model = self.by_model.lock().clone();
        by_model.retain(|_, known| known.iter().any(Learnt::holds));
        Ok(ws_sys::files::write_atomically(path, &serde_json::to_vec(&by_model)?)?)
    }
}
