//! What a person can restyle: the keymap and the theme, each built in as TOML with their own files laid over it.

pub mod keymap;
pub mod keys;
pub mod mark;
pub mod theme;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use ws_mux::config::Config;
use ws_mux::paths::Paths;
use ws_mux::protocol::Env;
use ws_mux::toml_file::TomlFile;

use self::keymap::Keymap;
use self::theme::{Appearance, Theme};

/// A kind of file, and the ones that are built in. The first is the default.
pub struct Shelf {
    noun: &'static str,
    built_in: &'static [(&'static str, &'static str)],
}

impl Shelf {
    fn folder(&self, paths: &Paths) -> PathBuf {
        paths.config.join(format!("{}s", self.noun))
    }

    fn own_files(&self, paths: &Paths) -> impl Iterator<Item = PathBuf> + use<> {
        let files = std::fs::read_dir(self.folder(paths)).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")))
    }

    pub fn names(&self, paths: &Paths) -> Vec<String> {
        let mut names: Vec<String> = self.built_in.iter().map(|(name, _)| name.to_string()).collect();
        let own: BTreeSet<_> =
            self.own_files(paths).filter_map(|path| Some(path.file_stem()?.to_str()?.to_lowercase())).collect();
        names.extend(own.into_iter().filter(|name| self.built_in.iter().all(|(built_in, _)| built_in != name)));
        names
    }

    /// The files that make up `name`, the most basic first.
    fn layers(&self, paths: &Paths, name: &str) -> Result<Vec<TomlFile>> {
        #[derive(Deserialize)]
        struct Head {
            extends: Option<String>,
        }
        let (mut layers, mut visited, mut name) = (Vec::new(), Vec::new(), name.trim().to_lowercase());
        loop {
            ensure!(!visited.contains(&name), "the {} {name} extends itself", self.noun);
            let own = self
                .own_files(paths)
                .find(|path| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(&name)));
            let own = own.map(|path| TomlFile::read(&path)).transpose()?.flatten();
            let built_in = self.built_in.iter().find(|(known, _)| *known == name);
            layers.extend(own.into_iter().chain(built_in.map(|(name, text)| TomlFile::new(*name, *text))));
            let unknown = || format!("no {} is called {name:?}; there are {}", self.noun, self.names(paths).join(", "));
            let base = layers.last().filter(|_| layers.len() > visited.len()).with_context(unknown)?;
            if name == self.built_in[0].0 {
                layers.reverse();
                return Ok(layers);
            }
            let next = base.parse::<Head>()?.extends.map_or(self.built_in[0].0.into(), |name| name.to_lowercase());
            visited.resize(layers.len(), std::mem::replace(&mut name, next));
        }
    }
}

pub struct Look {
    pub config: Config,
    pub keymap: Keymap,
    pub theme: Theme,
}

impl Look {
    pub fn load(paths: &Paths, env: &Env, terminal: Option<Appearance>) -> Result<Self> {
        let mut look = Self::without_keys(paths, env, terminal)?;
        look.load_keys(paths, env)?;
        Ok(look)
    }

    /// The keymap is most of the work, and a lone terminal's first frame does not need it.
    pub fn without_keys(paths: &Paths, env: &Env, terminal: Option<Appearance>) -> Result<Self> {
        let config = Config::load(paths)?;
        Ok(Self { keymap: Keymap::default(), theme: Theme::load(paths, &config.theme, env, terminal)?, config })
    }

    pub fn load_keys(&mut self, paths: &Paths, env: &Env) -> Result<()> {
        let is_nested =
            ["TMUX", "STY", "ZELLIJ", "WS_TERMINAL"].iter().any(|name| env.get(*name).is_some_and(|it| !it.is_empty()));
        if self.keymap.prefixes.is_empty() {
            self.keymap = Keymap::load(paths, &self.config.keymap, is_nested)?;
        }
        Ok(())
    }

    /// Differs once any file that a look is made from has changed.
    pub fn stamp(paths: &Paths) -> Vec<SystemTime> {
        let files = keymap::SHELF.own_files(paths).chain(theme::SHELF.own_files(paths)).chain([paths.config_file()]);
        files.filter_map(|path| path.metadata().ok()?.modified().ok()).collect()
    }
}
