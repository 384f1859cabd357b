//! The API as an OpenRPC document, made from the table.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::notification::NOTIFICATIONS;
use crate::table::{METHODS, MethodInfo, Repeat, Schemas};
use crate::{ErrorCode, Scope, VERSION};

fn settings() -> SchemaSettings {
    SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into())
}

/// Doc comments are wrapped for the source, and a reader wraps them anew.
fn unwrap_descriptions(json: &mut Value) {
    match json {
        Value::Object(members) => {
            for (key, member) in members {
                match member {
                    Value::String(text) if key == "description" => {
                        let paragraphs: Vec<_> = text.split("\n\n").map(|lines| lines.replace('\n', " ")).collect();
                        *text = paragraphs.join("\n\n");
                    }
                    other => unwrap_descriptions(other),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(unwrap_descriptions),
        _ => {}
    }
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
    fn method(&mut self, method: &MethodInfo, schemas: Schemas) -> Value {
        let params = (schemas.params)(&mut self.params);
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
}

pub fn document() -> Value {
    let mut generators = Generators {
        params: settings().for_deserialize().into_generator(),
        replies: settings().for_serialize().into_generator(),
    };
    let mut methods = Vec::new();
    for method in METHODS {
        if let Some(schemas) = method.schemas {
            methods.push(generators.method(method, schemas));
        }
    }
    let mut notifications = Vec::new();
    for notification in NOTIFICATIONS {
        notifications
            .push(json!({"name": notification.name, "params": (notification.params)(&mut generators.replies)}));
    }
    generators.replies.subschema_for::<Scope>();
    let mut schemas = generators.params.take_definitions(false);
    schemas.extend(generators.replies.take_definitions(false));
    schemas.sort_keys();
    let mut errors = Map::new();
    for code in ErrorCode::ALL {
        errors.insert(code.name().into(), json!({"code": code.number(), "message": code.meaning()}));
    }
    let mut document = json!({
        "openrpc": "1.3.2",
        "info": {"title": "ws", "version": VERSION},
        "methods": methods,
        "x-notifications": notifications,
        "components": {"schemas": schemas, "errors": errors},
    });
    unwrap_descriptions(&mut document);
    document
}
