//! What `ws` keeps about a project, and the asking for trust in its files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ws_agent::library::{self, Library, Trust};
use ws_agent::outside::{RECIPES, project_files};
use ws_api::project::{TrustedFile, UntrustedFile};
use ws_sys::files::private_folder;
use ws_sys::paths::Canonical;

use super::{Config, ListEntry, edit};
use crate::paths::Paths;
use ws_client::toml_file::TomlFile;

const SETTINGS: &str = ".agents/config.toml";

pub struct Project {
    root: PathBuf,
    folder: PathBuf,
}

impl Project {
    pub fn new(paths: &Paths, root: &Path) -> Self {
        Self { root: root.into(), folder: paths.project(root) }
    }

    pub(super) fn settings_file(&self) -> PathBuf {
        self.root.join(SETTINGS)
    }

    pub(super) fn trust_folder(&self) -> PathBuf {
        self.folder.join("trusted")
    }

    /// A link out of the project counts as no file.
    pub(super) fn read_settings(&self) -> Result<Option<TomlFile>> {
        let Ok(path) = self.settings_file().canonical() else { return Ok(None) };
        if !path.starts_with(&self.root) {
            return Ok(None);
        }
        Ok(library::read(&path)?.map(|text| TomlFile::new(path.display().to_string(), text)))
    }

    pub(super) fn trusts(&self, settings: &TomlFile) -> bool {
        Trust(self.trust_folder()).covers(Path::new(SETTINGS), settings.text())
    }

    /// What "always allow" has saved, in the form of a config.
    pub(crate) fn saved_rules(&self) -> PathBuf {
        self.folder.join("rules.toml")
    }

    pub(crate) fn add_to_lists(&self, entries: &[ListEntry]) -> Result<()> {
        private_folder(&self.folder)?;
        ws_client::config::edit_file(&self.saved_rules(), |document| edit::add_entries(document, entries))
    }

    /// The set-up command that a person has agreed to, which is empty if they refused.
    pub(crate) fn proposed_setup(&self) -> Option<String> {
        std::fs::read_to_string(self.folder.join("setup")).ok()
    }

    pub(crate) fn settle_setup(&self, command: &str) -> Result<()> {
        private_folder(&self.folder)?;
        Ok(ws_sys::files::write_atomically(&self.folder.join("setup"), command.as_bytes())?)
    }

    pub(crate) fn caches(&self) -> PathBuf {
        self.folder.join("caches")
    }
}

/// Whose files count as needing trust.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustFor {
    OwnAgent,
    /// Also those that only an outside agent would obey.
    EveryAgent,
}

pub fn untrusted_files(library: &Library, trust_for: TrustFor) -> Vec<UntrustedFile> {
    let mut files = library.untrusted();
    for recipe in RECIPES.iter().filter(|_| trust_for == TrustFor::EveryAgent) {
        for file in project_files::untrusted(recipe, &library.place, &library.trust) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
    }
    let describe =
        |(path, text): (PathBuf, String)| UntrustedFile { path, sha256: ws_agent::sha256(text.as_bytes()), text };
    files.into_iter().map(describe).collect()
}

/// Trusts only what the person was shown, and nothing if any of that has changed.
pub fn trust(library: &Library, shown: &[TrustedFile]) -> Result<()> {
    let present = untrusted_files(library, TrustFor::EveryAgent);
    let mut agreed = Vec::new();
    for file in shown {
        let same = present.iter().find(|now| now.path == file.path && now.sha256 == file.sha256);
        let changed = || anyhow::anyhow!("{} has changed since it was shown; look at it again", file.path.display());
        let same = same.ok_or_else(changed)?;
        if same.path == Path::new(SETTINGS) {
            TomlFile::new(SETTINGS, &same.text).parse::<Config>()?;
        }
        agreed.push(same);
    }
    for file in agreed {
        library.trust.grant(&file.path, &file.text)?;
    }
    Ok(())
}
