//! The settings of `config.toml` that are a client's own, and editing that file. The server reads and checks all the rest.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::Paths;
use crate::paths::real_path;
use crate::ssh::Host;
use crate::toml_file::TomlFile;

/// The server's `Config` describes these settings, and takes their defaults from here.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct ClientConfig {
    pub keymap: String,
    pub theme: String,
    pub mouse: bool,
    pub escape_ms: u32,
    pub notify: ClientNotify,
    pub hosts: BTreeMap<String, Host>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct ClientNotify {
    pub terminal: bool,
}

impl Default for ClientNotify {
    fn default() -> Self {
        Self { terminal: true }
    }
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            keymap: "tmux".into(),
            theme: "auto".into(),
            mouse: true,
            escape_ms: 100,
            notify: ClientNotify::default(),
            hosts: BTreeMap::new(),
        }
    }
}

impl ClientConfig {
    pub fn load(paths: &Paths) -> Result<Self> {
        match TomlFile::read(&paths.config_file())? {
            Some(file) => file.parse(),
            None => Ok(Self::default()),
        }
    }

    /// Each has its name filled in.
    pub fn hosts(&self) -> Vec<Host> {
        self.hosts.iter().map(|(name, host)| host.clone().named(name)).collect()
    }
}

/// Sets values, each under its path of tables, and keeps the rest of the file as the person wrote it.
pub fn set(paths: &Paths, values: &[(&[&str], &str)]) -> Result<()> {
    edit(paths, |document| {
        for (keys, text) in values {
            let item = item_at(document, keys)?;
            let mut value = toml_edit::Value::from(*text);
            if let Some(old) = item.as_value() {
                *value.decor_mut() = old.decor().clone();
            }
            *item = Item::Value(value);
        }
        Ok(())
    })
}

/// A config that is a link, as into a folder of dotfiles, stays one.
pub fn edit(paths: &Paths, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    // This names the line of a mistake, which the editor's own parser would not.
    ClientConfig::load(paths)?;
    std::fs::create_dir_all(&paths.config)?;
    edit_file(&real_path(&paths.config_file()), change)
}

pub fn edit_file(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let mut document: DocumentMut = TomlFile::read(path)?.as_ref().map_or("", TomlFile::text).parse()?;
    change(&mut document)?;
    ws_sys::files::write_atomically(path, document.to_string().as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Makes the tables on the way to it where they are missing.
pub fn item_at<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> Result<&'a mut Item> {
    let mut item = document.as_item_mut();
    for key in keys {
        item = entry(item.as_table_like_mut().with_context(|| format!("{key} is not in a table"))?, key);
    }
    Ok(item)
}

fn entry<'a>(table: &'a mut dyn TableLike, key: &str) -> &'a mut Item {
    let spelling =
        table.iter().map(|(name, _)| name).find(|name| name.eq_ignore_ascii_case(key)).unwrap_or(key).to_owned();
    let mut empty = Table::new();
    empty.set_implicit(true);
    table.entry(&spelling).or_insert(Item::Table(empty))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_value_keeps_comments() {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths::new(home.path().into(), home.path().into());
        std::fs::write(paths.config_file(), "# mine\nTheme = \"dark\" # for now\n").unwrap();
        set(&paths, &[(&["theme"], "light"), (&["providers", "a", "api"], "chat")]).unwrap();
        let text = std::fs::read_to_string(paths.config_file()).unwrap();
        assert_eq!(text, "# mine\nTheme = \"light\" # for now\n\n[providers.a]\napi = \"chat\"\n");
    }
}
