//! The folder in which `ws` keeps plugins.
//!
//! A plugin is first staged, under its hash, for the person to look at. Installing moves that very copy, and then writes
//! its record in one step, so a crash leaves the old plugin or the new.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tracing::warn;
use ws_sys::files::{private_folder, remove_tree, write_atomically};
use ws_sys::paths::Canonical;

use super::Plugin;
use super::copying::{self, Hashes};
use super::manifest::Manifest;
use crate::files::sha256;
use crate::library::plain_name;
use crate::safety::locate::readable_entries;

/// A copy that was staged and not installed goes after this long.
const STAGED_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub struct PluginStore(pub PathBuf);

/// A plugin's files where they were fetched to, or where their author has them.
pub(super) struct Original {
    pub folder: PathBuf,
    /// Links may lead anywhere in here.
    pub bounds: PathBuf,
    /// What its marketplace says of it, which stands in for what its manifest lacks.
    pub listing: Map<String, Value>,
    /// Its name if nothing else gives one.
    pub fallback_name: String,
    pub source: String,
}

/// The name is used for files and before a `:`.
pub(super) fn file_name(name: &str) -> Result<String> {
    let plain = plain_name(&name.replace(':', "-"));
    ensure!(!plain.is_empty() && plain.len() <= MAX_NAME_BYTES, "{name:?} cannot be the name of a plugin");
    Ok(plain)
}

pub(super) fn read_record<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("cannot read {}", path.display()))
}

/// The JSON files of a folder, in order.
pub(super) fn records_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = readable_entries(folder).into_iter().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
    paths.sort();
    paths
}

impl PluginStore {
    /// The sandbox can read this folder, and no other of the store.
    pub fn installed(&self) -> PathBuf {
        self.0.join("installed")
    }

    fn record(&self, name: &str) -> PathBuf {
        self.0.join(format!("records/{name}.json"))
    }

    fn hashes(&self, plugin: &Plugin) -> PathBuf {
        self.0.join(format!("hashes/{}.json", plugin.sha256))
    }

    fn staged(&self) -> PathBuf {
        self.0.join("staged")
    }

    /// A folder on the store's own file system, which goes when it is dropped.
    pub(super) fn scratch(&self) -> Result<tempfile::TempDir> {
        private_folder(&self.0)?;
        private_folder(&self.staged())?;
        Ok(tempfile::tempdir_in(self.staged().canonical()?)?)
    }

    fn located(&self, plugin: Plugin) -> Plugin {
        let root = self.installed().join(format!("{}-{:.12}", plugin.name, plugin.sha256));
        Plugin { root, data: self.0.join("data").join(&plugin.name), ..plugin }
    }

    pub fn plugins(&self) -> Vec<Result<Plugin>> {
        records_in(&self.0.join("records")).iter().map(|path| Ok(self.located(read_record(path)?))).collect()
    }

    pub fn plugin(&self, name: &str) -> Option<Plugin> {
        Some(self.located(read_record(&self.record(&file_name(name).ok()?)).ok()?))
    }

    /// Fails if any file is not as the person agreed to it.
    pub fn verify(&self, plugin: &Plugin) -> Result<()> {
        let hashes: Hashes = read_record(&self.hashes(plugin))?;
        let Some(changed) = copying::first_change(&plugin.root, &hashes) else { return Ok(()) };
        let name = &plugin.name;
        bail!("{} of the plugin {name} has changed; `ws plugin update {name}` installs it again", changed.display())
    }

    pub(super) fn stage(&self, original: Original) -> Result<Plugin> {
        let Original { folder, bounds, mut listing, fallback_name, source } = original;
        self.remove_stale_copies();
        let scratch = self.scratch()?;
        let files = scratch.path().join("files");
        let hashes = copying::copy(&folder, &bounds, &files)?;
        let listed_name = listing.remove("name");
        listing.extend(Manifest::of(&files)?.map(|manifest| manifest.0).unwrap_or_default());
        listing.extend(listed_name.map(|name| ("name".into(), name)));
        let manifest = Manifest(listing);
        let name = file_name(&manifest.text("name").unwrap_or(fallback_name))?;
        let parts = manifest.parts(&files)?;
        let sha256 = sha256(&serde_json::to_vec(&(&name, &source, &parts, &hashes))?);
        let staged = self.staged().join(&sha256);
        let plugin = Plugin {
            name,
            version: manifest.text("version"),
            description: manifest.text("description").unwrap_or_default(),
            source,
            sha256,
            parts,
            root: staged.join("files"),
            data: PathBuf::new(),
        };
        fs::write(scratch.path().join("hashes.json"), serde_json::to_vec(&hashes)?)?;
        fs::write(scratch.path().join("plugin.json"), serde_json::to_vec(&plugin)?)?;
        remove_tree(&staged)?;
        fs::rename(scratch.path(), &staged)?;
        Ok(plugin)
    }

    fn remove_stale_copies(&self) {
        for entry in readable_entries(&self.staged()) {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > STAGED_LIFETIME)
                && let Err(error) = remove_tree(&entry.path())
            {
                warn!(%error, "a staged plugin stays");
            }
        }
    }

    /// Installs the staged copy with this hash, in the place of any plugin of its name.
    pub fn install(&self, sha256: &str) -> Result<Plugin> {
        let staged = self.staged().join(sha256);
        let is_staged = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) && staged.is_dir();
        ensure!(is_staged, "no plugin with that hash is waiting to be installed; fetch it again");
        let plugin = self.located(read_record(&staged.join("plugin.json"))?);
        let earlier = self.plugin(&plugin.name);
        for folder in ["installed", "records", "hashes", "data"] {
            private_folder(&self.0.join(folder))?;
        }
        private_folder(&plugin.data)?;
        fs::rename(staged.join("hashes.json"), self.hashes(&plugin))?;
        remove_tree(&plugin.root)?;
        fs::rename(staged.join("files"), &plugin.root)?;
        write_atomically(&self.record(&plugin.name), &serde_json::to_vec(&plugin)?)?;
        remove_tree(&staged)?;
        if let Some(earlier) = earlier.filter(|earlier| earlier.sha256 != plugin.sha256) {
            self.remove_files(&earlier)?;
        }
        Ok(plugin)
    }

    /// Returns whether there was such a plugin. Its data stays, since nothing could bring that back.
    pub fn remove(&self, name: &str) -> Result<bool> {
        let record = self.record(&file_name(name)?);
        if !record.exists() {
            return Ok(false);
        }
        let plugin = self.plugin(name);
        fs::remove_file(record)?;
        if let Some(plugin) = plugin {
            self.remove_files(&plugin)?;
        }
        Ok(true)
    }

    fn remove_files(&self, plugin: &Plugin) -> Result<()> {
        remove_tree(&plugin.root)?;
        remove_tree(&self.staged().join(&plugin.sha256))?;
        Ok(remove_tree(&self.hashes(plugin))?)
    }
}
