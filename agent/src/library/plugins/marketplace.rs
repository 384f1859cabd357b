//! Marketplaces: lists of plugins, with where each is. Knowing one runs nothing.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ws_sys::files::{private_folder, remove_tree, write_atomically};
use ws_sys::paths::Canonical;

use super::PluginStore;
use super::manifest::read_json;
use super::store::{file_name, read_record, records_in};
use crate::library::{Library, inside};

const CATALOGUES: &[&str] = &[".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json"];

/// This is stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Marketplace {
    pub name: String,
    /// The person's own folder, or a clone.
    pub folder: PathBuf,
    /// Where `ws` cloned it from.
    pub url: Option<String>,
}

/// A marketplace's own file.
pub(super) struct Catalogue(Map<String, Value>);

/// A plugin that a marketplace lists.
pub struct Offer {
    /// It is `NAME@MARKETPLACE`.
    pub source: String,
    pub description: String,
}

impl Catalogue {
    /// Returns `None` where the folder is no marketplace.
    pub fn of(root: &Path) -> Result<Option<Self>> {
        for name in CATALOGUES {
            if let Some(path) = inside(&root.join(name), root) {
                return Ok(read_json(&path, name)?.map(Self));
            }
        }
        Ok(None)
    }

    pub fn name(&self) -> Result<String> {
        file_name(self.0.get("name").and_then(Value::as_str).context("the marketplace has no name")?)
    }

    /// The folder that the paths of its plugins start in.
    pub fn plugin_root(&self) -> Option<&str> {
        self.0.get("metadata")?.get("pluginRoot")?.as_str()
    }

    /// Each plugin's name, with all that is said of it.
    pub fn listings(&self) -> impl Iterator<Item = (&str, &Map<String, Value>)> {
        let all = self.0.get("plugins").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_object);
        all.filter_map(|listing| Some((listing.get("name")?.as_str()?, listing)))
    }
}

impl Marketplace {
    pub(super) fn catalogue(&self) -> Result<Catalogue> {
        let gone = || format!("the marketplace {} is no longer in {}", self.name, self.folder.display());
        Catalogue::of(&self.folder.canonical().with_context(gone)?)?.with_context(gone)
    }

    pub fn offers(&self) -> Result<Vec<Offer>> {
        let offer = |(name, listing): (&str, &Map<String, Value>)| Offer {
            source: format!("{name}@{}", self.name),
            description: listing.get("description").and_then(Value::as_str).unwrap_or_default().into(),
        };
        Ok(self.catalogue()?.listings().map(offer).collect())
    }
}

impl PluginStore {
    fn marketplaces_folder(&self) -> PathBuf {
        self.0.join("marketplaces")
    }

    /// Remembers the marketplace in `folder`. One that was cloned from `url` moves into the store.
    pub(super) fn keep_marketplace(&self, name: String, folder: &Path, url: Option<String>) -> Result<Marketplace> {
        private_folder(&self.0)?;
        private_folder(&self.marketplaces_folder())?;
        let own = self.marketplaces_folder().join(&name);
        let mut marketplace = Marketplace { name, folder: folder.into(), url };
        if marketplace.url.is_some() {
            remove_tree(&own)?;
            fs::rename(folder, &own)?;
            marketplace.folder = own.clone();
        }
        write_atomically(&own.with_extension("json"), &serde_json::to_vec(&marketplace)?)?;
        Ok(marketplace)
    }

    /// Returns whether there was one of that name. A folder of the person's stays, and so do the installed plugins.
    pub fn remove_marketplace(&self, name: &str) -> Result<bool> {
        let own = self.marketplaces_folder().join(file_name(name)?);
        let record = own.with_extension("json");
        let was_known = record.exists();
        remove_tree(&record)?;
        remove_tree(&own)?;
        Ok(was_known)
    }
}

impl Library {
    /// Those that were added to `ws`, and then those that Claude Code has.
    pub fn marketplaces(&self) -> Vec<Marketplace> {
        let records = records_in(&self.plugin_store.marketplaces_folder());
        let mut all: Vec<Marketplace> = records.iter().filter_map(|path| read_record(path).ok()).collect();
        let claudes = self.in_home(".claude/plugins/known_marketplaces.json");
        let claudes = claudes.and_then(|path| read_json(&path, "").ok().flatten()).unwrap_or_default();
        for (name, known) in claudes {
            if let Some(folder) = known["installLocation"].as_str()
                && let Ok(name) = file_name(&name)
                && all.iter().all(|own| own.name != name)
            {
                all.push(Marketplace { name, folder: folder.into(), url: None });
            }
        }
        all
    }
}
