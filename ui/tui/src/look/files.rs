//! Finding the files that a keymap or a theme is made of: those built in, and the person's own.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use ws_client::Paths;
use ws_client::toml_file::TomlFile;

pub struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
}

/// Keymaps or themes.
pub struct FileKind {
    pub(super) noun: &'static str,
    /// The first is the default, which all others extend in the end.
    pub(super) built_in: &'static [BuiltIn],
}

/// The one key that files of every kind have.
#[derive(Deserialize)]
struct Extends {
    extends: Option<String>,
}

impl FileKind {
    fn folder(&self, paths: &Paths) -> PathBuf {
        paths.config.join(format!("{}s", self.noun))
    }

    pub(super) fn own_files(&self, paths: &Paths) -> Vec<PathBuf> {
        let folder = self.folder(paths);
        let entries = match std::fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(error) => {
                if error.kind() != ErrorKind::NotFound {
                    tracing::warn!(folder = %folder.display(), %error, "cannot list a folder of the config");
                }
                return Vec::new();
            }
        };
        let is_toml = |path: &PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        entries.flatten().map(|entry| entry.path()).filter(is_toml).collect()
    }

    /// Those that are built in come first.
    pub fn names(&self, paths: &Paths) -> Vec<String> {
        let mut names: Vec<String> = self.built_in.iter().map(|file| file.name.into()).collect();
        let own_files = self.own_files(paths);
        let own: BTreeSet<_> =
            own_files.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.to_lowercase())).collect();
        for name in own {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    fn find_own_file(&self, paths: &Paths, name: &str) -> Option<PathBuf> {
        let is_called = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name));
        self.own_files(paths).into_iter().find(is_called)
    }

    /// Where the person's file of that name is, or would be.
    pub fn own_file(&self, paths: &Paths, name: &str) -> PathBuf {
        self.find_own_file(paths, name).unwrap_or_else(|| self.folder(paths).join(format!("{name}.toml")))
    }

    /// The files of that name. The person's own comes first, since it is laid over the one that is built in.
    fn files_called(&self, paths: &Paths, name: &str) -> Result<Vec<TomlFile>> {
        let mut files = Vec::new();
        if let Some(path) = self.find_own_file(paths, name) {
            files.extend(TomlFile::read(&path)?);
        }
        if let Some(file) = self.built_in.iter().find(|file| file.name == name) {
            files.push(TomlFile::new(file.name, file.text));
        }
        Ok(files)
    }

    /// The files that make up `name`, the most basic first.
    pub(super) fn layers(&self, paths: &Paths, name: &str) -> Result<Vec<TomlFile>> {
        let default = self.built_in[0].name;
        let mut layers = Vec::new();
        let mut visited = Vec::new();
        let mut name = name.trim().to_lowercase();
        while name != default {
            ensure!(!visited.contains(&name), "the {} {name} extends itself", self.noun);
            let files = self.files_called(paths, &name)?;
            let Some(lowest) = files.last() else {
                bail!("no {} is called {name:?}; there are {}", self.noun, self.names(paths).join(", "));
            };
            let base = lowest.parse::<Extends>()?.extends;
            layers.extend(files);
            visited.push(name);
            name = base.as_deref().unwrap_or(default).to_lowercase();
        }
        layers.extend(self.files_called(paths, default)?);
        layers.reverse();
        Ok(layers)
    }
}
