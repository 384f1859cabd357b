//! A value that a gateway keeps through restarts. It is changed in memory, and saved off the server's thread.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ws_pty::shortage::on_thread;

use super::saved;
use crate::paths::Paths;

pub struct StateFile<T> {
    paths: Paths,
    name: &'static str,
    value: Mutex<T>,
    /// The writing thread holds it, so that no write overtakes one whose caller has been cancelled.
    writing: Arc<tokio::sync::Mutex<()>>,
}

impl<T: Clone + Default + Serialize + DeserializeOwned + Send + 'static> StateFile<T> {
    pub fn new(paths: &Paths, name: &'static str, value: T) -> Self {
        Self { paths: paths.clone(), name, value: Mutex::new(value), writing: Arc::default() }
    }

    /// A file that is missing gives the default.
    pub fn load(paths: &Paths, name: &'static str) -> Result<Self> {
        Ok(Self::new(paths, name, saved::load(paths, name)?.unwrap_or_default()))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock()
    }

    /// Returns once every change that came before the call is on disk.
    pub async fn save(&self) -> Result<()> {
        let writing = self.writing.clone().lock_owned().await;
        let value = self.lock().clone();
        let paths = self.paths.clone();
        let name = self.name;
        on_thread(move || {
            let _writing = writing;
            saved::save(&paths, name, &value)
        })
        .await?
    }

    pub async fn remove(&self) -> Result<()> {
        let _writing = self.writing.lock().await;
        saved::remove(&self.paths, self.name)
    }
}
