//! What `ws` keeps about a project, and the asking for trust in its files.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ws_agent::library::{self, Library, Trust};
use ws_agent::outside::{RECIPES, project_files};
use ws_api::project::{TrustedFile, UntrustedFile};
use ws_pty::doorbell::private_folder;

use crate::config::{self, ListEntry};
use crate::paths::Paths;
use crate::toml_file::TomlFile;

const SETTINGS: &str = ".agents/config.toml";

pub struct Project {
    root: PathBuf,
    folder: PathBuf,
}

impl Project {
    pub fn new(paths: &Paths, root: &Path) -> Self {
        Self { root: root.into(), folder: paths.project(root) }
    }

    /// With whether it is trusted. A link out of the project counts as no file.
    pub(crate) fn settings(&self) -> Option<(TomlFile, bool)> {
        let path = self.root.join(SETTINGS).canonicalize().ok().filter(|path| path.starts_with(&self.root))?;
        let text = library::read(&path).ok()??;
        let is_trusted = Trust(self.folder.join("trusted")).covers(Path::new(SETTINGS), &text);
        Some((TomlFile::new(path.display().to_string(), text), is_trusted))
    }

    /// What "always allow" has saved, in the form of a config.
    pub(crate) fn saved_rules(&self) -> PathBuf {
        self.folder.join("rules.toml")
    }

    pub(crate) fn add_to_lists(&self, entries: &[ListEntry]) -> Result<()> {
        private_folder(&self.folder)?;
        config::edit_file(&self.saved_rules(), |document| config::add_entries(document, entries))
    }

    pub(crate) fn caches(&self) -> PathBuf {
        self.folder.join("caches")
    }
}

/// Whose files count as needing trust.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    OwnAgent,
    /// Also those that only an outside agent would obey.
    EveryAgent,
}

pub fn untrusted_files(library: &Library, audience: Audience) -> Vec<UntrustedFile> {
    let mut files = library.untrusted();
    for recipe in RECIPES.iter().filter(|_| audience == Audience::EveryAgent) {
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
    let present = untrusted_files(library, Audience::EveryAgent);
    let mut agreed = Vec::new();
    for file in shown {
        let same = present.iter().find(|now| now.path == file.path && now.sha256 == file.sha256);
        let changed = || anyhow::anyhow!("{} has changed since it was shown; look at it again", file.path.display());
        let same = same.ok_or_else(changed)?;
        if same.path == Path::new(SETTINGS) {
            TomlFile::new(SETTINGS, &same.text).parse::<crate::config::Config>()?;
        }
        agreed.push(same);
    }
    agreed.into_iter().try_for_each(|file| library.trust.grant(&file.path, &file.text))
}

/// A project's files that are being ignored until the person has read them.
#[derive(Clone)]
pub struct Untrusted {
    library: Library,
    files: Vec<(PathBuf, String)>,
    has_outside_agents: bool,
}

impl Untrusted {
    pub fn of(library: Library) -> Option<Self> {
        Self::listed(library, false)
    }

    /// With the files that only an outside agent would obey.
    pub fn for_every_agent(library: Library) -> Option<Self> {
        Self::listed(library, true)
    }

    fn listed(library: Library, has_outside_agents: bool) -> Option<Self> {
        let mut files = library.untrusted();
        for recipe in RECIPES.iter().filter(|_| has_outside_agents) {
            let theirs = project_files::untrusted(recipe, &library.place, &library.trust);
            files.extend(theirs.into_iter().filter(|file| !files.contains(file)).collect::<Vec<_>>());
        }
        (!files.is_empty()).then_some(Self { library, files, has_outside_agents })
    }

    pub fn names(&self) -> String {
        self.files.iter().map(|(name, _)| name.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn text(&self) -> String {
        self.files.iter().map(|(name, text)| format!("── {} ──\n{}\n\n", name.display(), text.trim_end())).collect()
    }

    /// Only what the person was shown.
    pub fn trust(&self) -> Result<()> {
        ensure!(
            Self::listed(self.library.clone(), self.has_outside_agents).is_some_and(|now| now.files == self.files),
            "{} has changed since it was shown; look at it again",
            self.names()
        );
        for (_, text) in self.files.iter().filter(|(name, _)| name == Path::new(SETTINGS)) {
            TomlFile::new(SETTINGS, text).parse::<crate::config::Config>()?;
        }
        self.files.iter().try_for_each(|(name, text)| self.library.trust.grant(name, text))
    }
}
