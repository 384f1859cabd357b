//! What a person can restyle: the keymap and the theme, each built in as TOML with their own files laid over it.

mod files;
pub mod keymap;
pub mod keys;
pub mod mark;
pub mod theme;

use std::time::SystemTime;

use anyhow::Result;
use ws_api::Env;
use ws_client::Paths;
use ws_client::config::ClientConfig;

use self::files::{BuiltIn, FileKind};
use self::keymap::Keymap;
use self::theme::{Appearance, Theme};

/// One of these is set inside a multiplexer, which takes the usual prefix for itself.
const MULTIPLEXER_VARIABLES: &[&str] = &["TMUX", "STY", "ZELLIJ", "WS_TERMINAL"];

pub struct Look {
    pub config: ClientConfig,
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
        let config = ClientConfig::load(paths)?;
        Ok(Self { keymap: Keymap::default(), theme: Theme::load(paths, &config.theme, env, terminal)?, config })
    }

    /// This does nothing once the keymap is loaded.
    pub fn load_keys(&mut self, paths: &Paths, env: &Env) -> Result<()> {
        if !self.keymap.prefixes.is_empty() {
            return Ok(());
        }
        self.keymap = Keymap::load(paths, &self.config.keymap)?;
        if MULTIPLEXER_VARIABLES.iter().any(|name| env.get(*name).is_some_and(|value| !value.is_empty())) {
            self.keymap.add_nested_prefixes();
        }
        Ok(())
    }

    /// Gives a value that differs once any file that a look is made from has changed.
    pub fn stamp(paths: &Paths) -> Vec<SystemTime> {
        let files = [keymap::FILES.own_files(paths), theme::FILES.own_files(paths), vec![paths.config_file()]].concat();
        files.iter().filter_map(|path| path.metadata().ok()?.modified().ok()).collect()
    }
}
