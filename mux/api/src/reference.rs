//! The manual's page `api-reference.md`, made from the OpenRPC document. Only the test that keeps it current needs this.

use serde_json::Value;

const OPENING: &str = "# API reference

[The API](api.md) explains how to call it. `scripts/references` writes this page from `ws api --schema`.

A parameter or field with a `?` may be missing, and an optional parameter without a default may also be null. Fields called
`at`, or ending in `_at`, are Unix milliseconds.

[Methods](#methods) · [Notifications](#notifications) · [Objects](#objects) · [Errors](#errors)
";
/// Every list has these parameters, so they are explained once.
const PAGING: [&str; 2] = ["after", "limit"];

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}

fn elements(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn referred_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// The forms that a value may take. A schema with one form is its own.
fn alternatives(schema: &Value) -> &[Value] {
    match schema.get("oneOf").or(schema.get("anyOf")) {
        Some(listed) => elements(listed),
        None => std::slice::from_ref(schema),
    }
}

/// The type of the items, if this is the name of a page.
fn item_of_page(name: &str) -> Option<&str> {
    name.strip_suffix("Page")
}

fn link(name: &str) -> String {
    match item_of_page(name) {
        Some(item) => format!("[Page](#page) of {}", link(item)),
        None => format!("[{name}](#{})", name.to_lowercase()),
    }
}

fn type_in_words(schema: &Value) -> String {
    let mut forms = Vec::new();
    for alternative in alternatives(schema) {
        if let Some(name) = referred_name(alternative) {
            forms.push(link(name));
        } else if let Some(value) = alternative.get("const") {
            forms.push(format!("`{value}`"));
        } else if let Some(values) = alternative.get("enum") {
            forms.extend(elements(values).iter().map(|value| format!("`{value}`")));
        } else if let Value::Array(kinds) = &alternative["type"] {
            forms.extend(kinds.iter().map(|kind| kind_in_words(text(kind), alternative)));
        } else {
            forms.push(kind_in_words(text(&alternative["type"]), alternative));
        }
    }
    forms.join(" or ")
}

fn kind_in_words(kind: &str, schema: &Value) -> String {
    match (kind, schema["properties"].as_object()) {
        ("array", _) => format!("list of {}", type_in_words(&schema["items"])),
        ("object", Some(fields)) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, field)| format!("`{name}`: {}", type_in_words(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        ("object", None) => format!("map of {}", type_in_words(&schema["additionalProperties"])),
        _ => kind.into(),
    }
}

fn cell(description: &Value) -> String {
    text(description).replace('\n', " ").replace('|', "\\|")
}

/// A row of a table of parameters or fields.
struct Member<'a> {
    name: &'a str,
    schema: &'a Value,
    description: &'a Value,
    is_required: bool,
}

impl Member<'_> {
    fn row(&self) -> String {
        let mut kind = type_in_words(self.schema);
        let mut name = self.name.to_owned();
        if !self.is_required {
            name.push('?');
            kind = kind.trim_end_matches(" or null").into();
        }
        if let Some(default) = self.schema.get("default") {
            kind += &format!(" = `{default}`");
        }
        format!("| `{name}` | {kind} | {} |\n", cell(self.description))
    }
}

fn method_section(method: &Value) -> String {
    let mut section = format!("\n#### `{}`\n\n{}\n\n", text(&method["name"]), text(&method["description"]));
    section += &match method["x-scope"].as_str() {
        Some(scope) => format!("Scope: `{scope}`. "),
        None => "It has no scope of its own. ".into(),
    };
    section += if method["x-repeat-is-safe"] == true { "A repeat is safe. " } else { "A repeat needs a key. " };
    let reply = &method["result"]["schema"];
    section += &format!("Reply: {}.\n", type_in_words(reply));

    let has_paging = elements(&method["params"]).iter().any(|parameter| parameter["name"] == "limit");
    let mut rows = String::new();
    for parameter in elements(&method["params"]) {
        let name = text(&parameter["name"]);
        if !(has_paging && PAGING.contains(&name)) {
            let is_required = parameter["required"] == true;
            rows += &Member { name, schema: &parameter["schema"], description: &parameter["description"], is_required }
                .row();
        }
    }
    if has_paging {
        rows += "| `after?`, `limit?` | string, integer | See [paging](api.md#paging). |\n";
    }
    if !rows.is_empty() {
        section += &format!("\n| Parameter | Type | |\n|---|---|---|\n{rows}");
    }
    section
}

fn methods_section(methods: &[Value]) -> String {
    let subject_of = |method: &Value| match text(&method["name"]).split_once('/') {
        Some((subject, _)) => subject.to_owned(),
        None => "connection".into(),
    };
    let mut index = "\n## Methods\n\n| Subject | Methods |\n|---|---|\n".to_owned();
    let mut sections = String::new();
    for group in methods.chunk_by(|one, next| subject_of(one) == subject_of(next)) {
        let subject = subject_of(&group[0]);
        sections += &format!("\n### Methods: {subject}\n");
        let mut links = Vec::new();
        for method in group {
            let name = text(&method["name"]);
            links.push(format!("[{}](#{})", name.trim_start_matches(&format!("{subject}/")), name.replace('/', "")));
            sections += &method_section(method);
        }
        index += &format!("| {subject} | {} |\n", links.join(", "));
    }
    index + &sections
}

fn object_section(name: &str, schema: &Value) -> String {
    let mut section = format!("\n### {name}\n\n{}\n", text(&schema["description"]));
    if let Some(fields) = schema["properties"].as_object() {
        section += "\n| Field | Type | |\n|---|---|---|\n";
        for (name, field) in fields {
            let is_required = elements(&schema["required"]).iter().any(|required| required == name);
            section += &Member { name, schema: field, description: &field["description"], is_required }.row();
        }
    } else if alternatives(schema).len() > 1 {
        section += "\n| Value | |\n|---|---|\n";
        for alternative in alternatives(schema) {
            section += &format!("| {} | {} |\n", type_in_words(alternative), cell(&alternative["description"]));
        }
    } else if schema["type"] != "object" {
        section += &format!("\nType: {}.\n", type_in_words(schema));
    }
    section
}

pub fn page(document: &Value) -> String {
    let schemas = &document["components"]["schemas"];
    let mut page = OPENING.to_owned() + &methods_section(elements(&document["methods"]));

    page += "\n## Notifications\n\n| Notification | Parameters | |\n|---|---|---|\n";
    for notification in elements(&document["x-notifications"]) {
        let object = referred_name(&notification["params"]).unwrap();
        let description = cell(&schemas[object]["description"]);
        page += &format!("| `{}` | {} | {description} |\n", text(&notification["name"]), link(object));
    }

    page += "\n## Objects\n";
    // Pages differ only in their items, so one stands for all.
    let mut any_page = schemas["SessionPage"].clone();
    any_page["properties"]["items"]["items"] = serde_json::json!({"type": "the method's objects"});
    page += &object_section("Page", &any_page);
    for (name, schema) in schemas.as_object().unwrap() {
        if item_of_page(name).is_none() {
            page += &object_section(name, schema);
        }
    }

    page += "\n## Errors\n\n| `code` | `data.name` | |\n|---|---|---|\n";
    for (name, error) in document["components"]["errors"].as_object().unwrap() {
        page += &format!("| {} | `{name}` | {} |\n", error["code"], cell(&error["message"]));
    }
    page
}
