//! Tools as one model is told of them. MCP allows any JSON Schema, and each service takes a different part of it.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use ws_log::event::ToolSpec;
use ws_log::model::{Api, Fingerprint, ModelFacts, Quirk};

use super::elements;

/// What the names of MCP servers' tools start with, for a model.
pub const MCP_PREFIX: &str = "mcp__";
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MAX_QUOTED_SCHEMA_CHARS: usize = 4000;
const MAX_DEPTH: usize = 4;

/// A tool whose server mends its schema counts as another tool.
pub fn fingerprint(tool: &ToolSpec) -> Fingerprint {
    super::fingerprint(format!("{}{}", tool.name, tool.parameters).as_bytes())
}

pub fn as_sent<'a>(tools: &'a [ToolSpec], api: Api, facts: &ModelFacts) -> Vec<Cow<'a, ToolSpec>> {
    let minds_some = facts.quirks.iter().any(|quirk| matches!(quirk, Quirk::RefusesSchema(_) | Quirk::RefusesTool(_)));
    let mut sent = Vec::new();
    for tool in tools {
        if minds_some && facts.has(&Quirk::RefusesTool(fingerprint(tool))) {
            continue;
        }
        let is_combined = COMBINERS.iter().any(|combiner| tool.parameters.get(combiner).is_some());
        let is_refused = (minds_some && facts.has(&Quirk::RefusesSchema(fingerprint(tool))))
            || (facts.has(&Quirk::PlainSchemas) && is_from_a_server(tool))
            || (api == Api::Anthropic && (is_combined || tool.parameters["type"] != "object"));
        sent.push(if is_refused { Cow::Owned(simplified(tool)) } else { Cow::Borrowed(tool) });
    }
    sent
}

pub fn is_from_a_server(tool: &ToolSpec) -> bool {
    tool.name.starts_with(MCP_PREFIX)
}

/// The whole schema moves into the description, so the model still knows the rules that the plain one leaves out.
fn simplified(tool: &ToolSpec) -> ToolSpec {
    let schema = &tool.parameters;
    let quoted = ws_log::clip(&schema.to_string(), MAX_QUOTED_SCHEMA_CHARS);
    ToolSpec {
        name: tool.name.clone(),
        description: format!("{}\nIts arguments have to fit this JSON Schema: {quoted}", tool.description),
        parameters: plain_object(schema, schema, 0),
    }
}

/// Follows a reference within the schema.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    target.unwrap_or(schema)
}

fn branches<'a>(schema: &'a Value, root: &'a Value) -> impl Iterator<Item = &'a Value> {
    let schema = resolved(schema, root);
    let combined = COMBINERS.iter().flat_map(|combiner| elements(&schema[combiner]));
    [schema].into_iter().chain(combined.map(|branch| resolved(branch, root)))
}

/// An object with the properties of every branch.
fn plain_object(schema: &Value, root: &Value, depth: usize) -> Value {
    let mut properties = Map::new();
    for branch in branches(schema, root).filter(|_| depth < MAX_DEPTH) {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| plain(property, root, depth + 1));
        }
    }
    let is_known = |name: &&Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    let required: Vec<_> = elements(&resolved(schema, root)["required"]).filter(is_known).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

/// A schema with one type, and nothing but what every service takes.
fn plain(schema: &Value, root: &Value, depth: usize) -> Value {
    let mut simple = json!({"type": "string"});
    for branch in branches(schema, root) {
        let mut kinds = [&branch["type"]].into_iter().chain(elements(&branch["type"])).filter_map(Value::as_str);
        let implied = if branch["properties"].is_object() { Some("object") } else { None };
        simple = match kinds.find(|kind| *kind != "null").or(implied) {
            Some("object") => plain_object(schema, root, depth),
            Some("array") if depth < MAX_DEPTH => {
                json!({"type": "array", "items": plain(&branch["items"], root, depth + 1)})
            }
            Some(kind @ ("string" | "number" | "integer" | "boolean")) => json!({"type": kind}),
            _ => continue,
        };
        break;
    }
    if let Some(description) = schema["description"].as_str() {
        simple["description"] = description.into();
    }
    simple
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_schema_has_every_branchs_properties_and_ends_where_references_go_round() {
        let schema = json!({
            "$defs": {"node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}},
            "required": ["id", "gone"],
            "oneOf": [
                {"properties": {"id": {"type": ["null", "integer"], "minimum": 1, "description": "which"}}},
                {"properties": {"tags": {"anyOf": [{"type": "null"}, {"type": "array"}]}, "tree": {"$ref": "#/$defs/node"}}},
            ],
        });
        let plain = plain_object(&schema, &schema, 0);
        assert_eq!(plain["required"], json!(["id"]));
        assert_eq!(plain["properties"]["id"], json!({"type": "integer", "description": "which"}));
        assert_eq!(plain["properties"]["tags"], json!({"type": "array", "items": {"type": "string"}}));
        assert_eq!(plain.to_string().matches("next").count(), MAX_DEPTH - 1);
    }
}
