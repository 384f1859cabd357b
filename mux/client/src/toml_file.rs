//! Reads the TOML files that people write. Keys may be in any letter case, and errors name the file, line and key.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_BYTES: u64 = 1 << 20;

pub struct TomlFile {
    name: String,
    text: String,
}

impl TomlFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// `None` when there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut text = String::new();
        match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            result => _ = result.with_context(|| format!("cannot read {}", path.display()))?,
        }
        ensure!(text.len() as u64 <= MAX_BYTES, "{} is larger than 1 MiB", path.display());
        Ok(Some(Self::new(path.display().to_string(), text)))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut table = DeTable::parse(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = self.text.lines().nth(self.line(&span) - 1).unwrap_or_default();
            // The value is left out, in case it is a secret.
            let key: String = line.split('=').next().unwrap_or_default().trim().chars().take(60).collect();
            self.error(span, format!("{key}: {}", error.message()))
        })?;
        self.lower_keys(table.get_mut())?;
        serde_path_to_error::deserialize(toml::Deserializer::from(table)).map_err(|error| {
            let key = error.path().to_string().replace(".$__serde_spanned_private_value", "");
            self.error(error.inner().span().unwrap_or_default(), format!("{key}: {}", error.inner().message()))
        })
    }

    /// One value, whatever is wrong with the rest of the file.
    pub fn value<T: DeserializeOwned>(&self, keys: &[&str]) -> Option<T> {
        // An open quote or bracket can swallow what follows, so each table is also read by itself.
        let later_tables = self.text.match_indices("\n[").map(|(at, _)| at);
        let starts: Vec<_> = [0].into_iter().chain(later_tables).chain([self.text.len()]).collect();
        let mut parts = [&self.text[..]].into_iter().chain(starts.windows(2).map(|pair| &self.text[pair[0]..pair[1]]));
        parts.find_map(|text| {
            let (table, _) = DeTable::parse_recoverable(text);
            let mut value = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
            for key in keys {
                value = value
                    .get_ref()
                    .as_table()?
                    .iter()
                    .find(|(name, _)| name.get_ref().eq_ignore_ascii_case(key))?
                    .1
                    .clone();
            }
            T::deserialize(serde::de::IntoDeserializer::into_deserializer(value)).ok()
        })
    }

    fn lower_keys(&self, table: &mut DeTable) -> Result<()> {
        for (key, mut value) in std::mem::take(table) {
            if let DeValue::Table(inner) = value.get_mut() {
                self.lower_keys(inner)?;
            }
            // A keymap binds keys to command lines, in which case matters.
            let is_line = key.get_ref().starts_with(['!', '/']);
            let name = if is_line { key.get_ref().clone() } else { key.get_ref().to_lowercase().into() };
            if table.insert(Spanned::new(key.span(), name), value).is_some() {
                return Err(self.error(key.span(), format!("{}: duplicate key", key.get_ref())));
            }
        }
        Ok(())
    }

    pub fn line(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
    }

    pub fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {message}", self.name, self.line(&span))
    }
}
