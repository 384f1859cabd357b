//! What the gateways keep through restarts: a private JSON file each, in a folder that no sandbox sees.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ws_sys::files::{private_folder, remove_if_present};

use crate::paths::Paths;
use crate::repo::save_json;

pub fn load<T: DeserializeOwned>(paths: &Paths, name: &str) -> Result<Option<T>> {
    let path = paths.gateways().join(name);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    // The parser's error may quote a secret.
    serde_json::from_slice(&bytes).map(Some).map_err(|_| anyhow!("{} is damaged", path.display()))
}

/// It is on the disk when this returns, so that a device that was revoked does not come back after a power cut.
pub fn save<T: Serialize>(paths: &Paths, name: &str, value: &T) -> Result<()> {
    let folder = paths.gateways();
    let write = || {
        private_folder(&folder)?;
        save_json(&folder.join(name), value)
    };
    write().with_context(|| format!("cannot write {}", folder.join(name).display()))
}

pub fn remove(paths: &Paths, name: &str) -> Result<()> {
    let path = paths.gateways().join(name);
    remove_if_present(&path).with_context(|| format!("cannot delete {}", path.display()))
}
