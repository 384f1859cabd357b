//! The schema of a tool's arguments, as a model is sent it.
//!
//! It comes from the struct that reads the arguments, and the doc comments of its fields are the descriptions. Every
//! request carries them, so they are terse. The schema keeps only the few keywords that every provider understands.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// An argument that a toolkit's models know by another name. The struct has to accept that as an alias.
pub struct Rename {
    pub field: &'static str,
    pub to: &'static str,
}

pub fn of<T: JsonSchema>(renames: &[Rename]) -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let full = settings.into_generator().into_root_schema_for::<T>().to_value();

    let mut properties = Map::new();
    for (field, schema) in full["properties"].as_object().into_iter().flatten() {
        let mut property = plain(schema, renames);
        if let Some(description) = schema.get("description") {
            property["description"] = description.clone();
        }
        properties.insert(offered_name(field, renames), property);
    }
    serde_json::json!({"type": "object", "properties": properties, "required": required(&full, renames)})
}

fn offered_name(field: &str, renames: &[Rename]) -> String {
    renames.iter().find(|rename| rename.field == field).map_or(field, |rename| rename.to).to_owned()
}

fn required(schema: &Value, renames: &[Rename]) -> Value {
    elements(&schema["required"]).filter_map(Value::as_str).map(|field| offered_name(field, renames)).collect()
}

/// Keeps the shape of a value and nothing else. An optional argument is one that is left out, so `null` is dropped too.
fn plain(schema: &Value, renames: &[Rename]) -> Value {
    // An enum whose variants have doc comments comes as one schema for each.
    if let Some(variants) = schema["oneOf"].as_array() {
        let names: Vec<_> = variants.iter().map(|variant| &variant["const"]).collect();
        return serde_json::json!({"type": "string", "enum": names});
    }
    let kind = elements(&schema["type"]).find(|kind| *kind != "null").unwrap_or(&schema["type"]);
    let mut kept = serde_json::json!({"type": kind});
    if let Some(names) = schema.get("enum") {
        kept["enum"] = names.clone();
    }
    if schema.get("required").is_some() {
        kept["required"] = required(schema, renames);
    }
    if let Some(items) = schema.get("items") {
        kept["items"] = plain(items, renames);
    }
    if let Some(properties) = schema["properties"].as_object() {
        let offered = |(name, property): (&String, &Value)| (offered_name(name, renames), plain(property, renames));
        kept["properties"] = properties.iter().map(offered).collect();
    }
    kept
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
