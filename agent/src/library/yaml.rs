//! Reads the YAML that people write. Keys may be in any letter case, and errors name the file and the place.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The keys below these are another program's, and stay as they are.
const VERBATIM: &[&str] = &["mcp_arguments", "inputs", "options"];

pub fn parse<T: DeserializeOwned>(file: &str, text: &str) -> Result<T> {
    let value = serde_saphyr::from_str(text).map_err(|error| anyhow!("{file}: {}", error.without_snippet()))?;
    let value = if value == Value::Null { Value::Object(Default::default()) } else { tidied(value) };
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => anyhow!("{file}: {}", error.inner()),
        place => anyhow!("{file}: {place}: {}", error.inner()),
    })
}

/// A key with no value counts as left out.
fn tidied(value: Value) -> Value {
    match value {
        Value::Object(map) => {
            let mut tidy = Map::new();
            for (key, value) in map.into_iter().filter(|(_, value)| !value.is_null()) {
                let key = key.trim().to_lowercase().replace('-', "_");
                let value = if VERBATIM.contains(&key.as_str()) { value } else { tidied(value) };
                tidy.insert(key, value);
            }
            Value::Object(tidy)
        }
        Value::Array(items) => items.into_iter().map(tidied).collect(),
        other => other,
    }
}

/// Reads names in lower case, from a list or from one line with commas.
pub fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    let names: Vec<String> = match Value::deserialize(deserializer)? {
        Value::String(line) => line.split(',').map(Into::into).collect(),
        list => Vec::deserialize(list).map_err(serde::de::Error::custom)?,
    };
    Ok(Some(names.iter().map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect()))
}
