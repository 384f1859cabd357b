//! Laying one config file over another.

use anyhow::Result;
use ws_log::settings::{Environment, Permissions};

use super::Config;
use ws_client::toml_file::TomlFile;

impl Config {
    /// A later file wins over an earlier one, but lists add up, so a project cannot take a deny rule away.
    pub(super) fn merged(files: &[&TomlFile]) -> Result<Self> {
        let mut merged = toml::Table::new();
        for file in files {
            file.parse::<Self>()?;
            merge(&mut merged, file.parse()?);
        }
        Ok(merged.try_into()?)
    }

    /// Takes from `file` only what makes agents less free. Each setting counts by itself, so that a mistake elsewhere in
    /// the file takes none away.
    pub(super) fn tighten(&mut self, file: &TomlFile) {
        let rules = file.value::<Vec<toml::Value>>(&["rules", "deny"]).unwrap_or_default();
        self.rules.deny.extend(rules.into_iter().filter_map(|rule| rule.try_into().ok()));
        let limits = &mut self.limits;
        limits.tokens = limits.tokens.min(file.value(&["limits", "tokens"]).unwrap_or(u64::MAX));
        limits.dollars = limits.dollars.min(file.value(&["limits", "dollars"]).unwrap_or(f64::MAX));
        limits.minutes = limits.minutes.min(file.value(&["limits", "minutes"]).unwrap_or(f64::MAX));
        limits.turns = limits.turns.min(file.value(&["limits", "turns"]).unwrap_or(u64::MAX));
        limits.depth = limits.depth.min(file.value(&["limits", "depth"]).unwrap_or(usize::MAX));
        if file.value(&["sandbox", "network"]) == Some(false) {
            self.sandbox.network = Some(false);
        }
        if file.value(&["environment"]) == Some(Environment::Sandbox) && self.environment == Environment::Host {
            self.environment = Environment::Sandbox;
        }
        if let Some(permissions) = file.value(&["permissions"])
            && strictness(permissions) > strictness(self.permissions)
        {
            self.permissions = permissions;
        }
    }
}

fn strictness(permissions: Permissions) -> u8 {
    match permissions {
        Permissions::AcceptAll => 0,
        Permissions::Auto => 1,
        Permissions::Manual => 2,
        Permissions::Plan => 3,
    }
}

fn merge(below: &mut toml::Table, above: toml::Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => merge(below, above),
            (Some(toml::Value::Array(below)), toml::Value::Array(above)) => below.extend(above),
            (_, value) => {
                below.insert(key, value);
            }
        }
    }
}
