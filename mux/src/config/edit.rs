//! Changing a config file while keeping the rest of it as the person wrote it.

use anyhow::Result;
use toml_edit::DocumentMut;
use ws_client::config::item_at;

use super::Config;
use crate::paths::Paths;

/// A value to add to a list of the config.
pub struct ListEntry {
    pub table: &'static str,
    pub key: &'static str,
    /// It is a text or a number.
    pub value: serde_json::Value,
}

impl Config {
    /// Sets values, each under its path of tables. A file with a mistake is left as it is.
    pub fn set(paths: &Paths, values: &[(&[&str], &str)]) -> Result<()> {
        Self::load(paths)?;
        ws_client::config::set(paths, values)
    }

    pub(crate) fn add_to_lists(paths: &Paths, entries: &[ListEntry]) -> Result<()> {
        Self::load(paths)?;
        ws_client::config::edit(paths, |document| add_entries(document, entries))
    }
}

pub(super) fn add_entries(document: &mut DocumentMut, entries: &[ListEntry]) -> Result<()> {
    for entry in entries {
        let item = item_at(document, &[entry.table, entry.key])?;
        let mut list = item.as_array().cloned().unwrap_or_default();
        match entry.value.as_i64() {
            Some(number) => list.push(number),
            None => list.push(entry.value.as_str().unwrap_or_default()),
        }
        *item = toml_edit::value(list);
    }
    Ok(())
}
