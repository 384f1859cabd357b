//! The API as an OpenRPC document, made from the table.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::notification::NOTIFICATIONS;
use crate::table::{METHODS, MethodInfo, Repeat, Schemas};
use crate::{ErrorCode, VERSION};

const ABOUT: &str = "The API of ws, which `ws api` serves on its standard input and output, a message to a line. \
    A method's `x-scope` is the scope that it needs, and `x-repeat-is-safe` tells whether it may be sent again without \
    an `idempotency_key`. `x-notifications` lists what the server sends to subscribers. Fields called `at`, or ending \
    in `_at`, are Unix milliseconds. Later releases may add methods, fields and enum values.";

fn settings() -> SchemaSettings {
    let mut settings = SchemaSettings::draft07();
    settings.definitions_path = "/components/schemas".into();
    // One of these would wrap each `$ref` that has a description in an `allOf`, which generators take for a new type.
    settings.transforms.clear();
    settings
}

/// Doc comments are wrapped for the source, and a reader wraps them anew. Paragraphs and lists keep their breaks.
fn unwrapped(description: &str) -> String {
    let paragraphs: Vec<_> = description
        .split("\n\n")
        .map(|lines| if lines.starts_with("- ") { lines.into() } else { lines.replace('\n', " ") })
        .collect();
    paragraphs.join("\n\n")
}

/// Takes out what speaks of Rust and not of the API.
fn tidy(schema: &mut Schema) {
    // Formats such as `uint16` are no part of JSON Schema, and strict validators refuse them.
    schema.remove("format");
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = unwrapped(description);
    }
}

/// A default means nothing in a reply, whose fields the server fills in.
fn tidy_reply(schema: &mut Schema) {
    tidy(schema);
    schema.remove("default");
}

/// OpenRPC lists parameters one by one, the required ones first.
fn parameters(object: &Schema) -> Vec<Value> {
    let required = object.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let mut parameters = Vec::new();
    for (name, schema) in object.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let mut schema = schema.clone();
        let description = schema.as_object_mut().and_then(|members| members.shift_remove("description"));
        let mut parameter = json!({"name": name, "required": required.contains(&json!(name)), "schema": schema});
        if let Some(description) = description {
            parameter["description"] = description;
        }
        parameters.push(parameter);
    }
    parameters.sort_by_key(|parameter| parameter["required"] == false);
    parameters
}

/// A parameter with a default may be left out, while a reply always has its fields. So each side has its own generator.
struct Generators {
    params: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Generators {
    fn new() -> Self {
        Self {
            params: settings().for_deserialize().with_transform(RecursiveTransform(tidy)).into_generator(),
            replies: settings().for_serialize().with_transform(RecursiveTransform(tidy_reply)).into_generator(),
        }
    }

    fn method(&mut self, method: &MethodInfo, schemas: Schemas) -> Value {
        let mut params = (schemas.params)(&mut self.params);
        RecursiveTransform(tidy).transform(&mut params);
        json!({
            "name": method.name,
            "description": params.get("description"),
            "paramStructure": "by-name",
            "params": parameters(&params),
            "result": {"name": "result", "schema": (schemas.reply)(&mut self.replies)},
            "x-scope": method.scope,
            "x-repeat-is-safe": method.repeat == Repeat::Safe,
        })
    }

    fn methods(&mut self) -> Vec<Value> {
        let mut methods = Vec::new();
        for method in METHODS {
            if let Some(schemas) = method.schemas {
                methods.push(self.method(method, schemas));
            }
        }
        methods
    }

    fn notifications(&mut self) -> Vec<Value> {
        let mut notifications = Vec::new();
        for notification in NOTIFICATIONS {
            notifications.push(json!({"name": notification.name, "params": (notification.params)(&mut self.replies)}));
        }
        notifications
    }
}

/// What `ws api --schema` prints. OpenRPC has no place for scopes or for what a server sends unasked, so those are
/// extensions.
pub fn document() -> Value {
    let mut generators = Generators::new();
    let methods = generators.methods();
    let notifications = generators.notifications();
    let mut schemas = generators.params.take_definitions(true);
    schemas.extend(generators.replies.take_definitions(true));
    schemas.sort_keys();
    let mut errors = Map::new();
    for code in ErrorCode::ALL {
        let error = json!({"code": code.number(), "message": code.meaning(), "data": {"name": code.name()}});
        errors.insert(code.name().into(), error);
    }
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "ws", "version": VERSION, "description": ABOUT},
        "methods": methods,
        "x-notifications": notifications,
        "components": {"schemas": schemas, "errors": errors},
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// With `WS_RENEW` set, it writes the file first.
    fn assert_is_current(path_from_crate: &str, text: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path_from_crate);
        if std::env::var_os("WS_RENEW").is_some() {
            std::fs::write(&path, text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == text,
            "{} is out of date. Run scripts/references, and check in its diff that the API only grows.",
            path.display()
        );
    }

    #[test]
    fn the_published_schema_is_current() {
        assert_is_current("openrpc.json", &format!("{:#}\n", document()));
    }

    #[test]
    fn the_reference_is_current() {
        assert_is_current("../../docs/api-reference.md", &crate::reference::page(&document()));
    }

    #[test]
    fn a_name_stands_for_one_type() {
        let mut generators = Generators::new();
        generators.methods();
        generators.notifications();
        let params = generators.params.take_definitions(true);
        let replies = generators.replies.take_definitions(true);
        for (name, schema) in params.iter().chain(&replies) {
            // A generator numbers the second type that has a name.
            assert!(!name.ends_with(|last: char| last.is_ascii_digit()), "{name} needs a name of its own");
            assert_eq!(schema, replies.get(name).unwrap_or(schema), "{name} differs as a parameter and in a reply");
        }
    }

    #[test]
    fn every_reference_leads_to_a_schema() {
        let document = document();
        let text = document.to_string();
        let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).collect();
        assert_eq!(references.len(), text.matches("$ref").count());
        for rest in references {
            let (pointer, _) = rest.split_once('"').unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer} is missing");
        }
    }

    #[test]
    fn every_method_and_object_is_described() {
        let document = document();
        for method in document["methods"].as_array().unwrap() {
            assert!(method["description"].is_string(), "{} needs a doc comment", method["name"]);
        }
        for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
            assert!(schema["description"].is_string(), "{name} needs a doc comment");
        }
    }
}
