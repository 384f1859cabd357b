//! The block between `---` lines at the top of a Markdown file.
//!
//! It is meant to be YAML, but other agents forgive `description: Use for: tags`, so people write that. What is not YAML is
//! read as lines of `key: value`.

use serde_json::{Map, Value};

use super::yaml;

/// Keys are in lower case, with `_` for `-`.
#[derive(Default)]
pub struct FrontMatter(Map<String, Value>);

/// A Markdown file in its two parts.
pub struct Document {
    pub front: FrontMatter,
    pub body: String,
}

impl Document {
    pub fn parse(text: &str) -> Self {
        let text = text.replace('\r', "\n");
        let is_fence = |line: &&str| line.trim_end().len() >= 3 && line.trim_end().chars().all(|sign| sign == '-');
        let lines: Vec<_> = text.trim_start().lines().collect();
        if lines.first().is_some_and(is_fence)
            && let Some(length) = lines[1..].iter().position(is_fence)
        {
            let front = &lines[1..=length];
            let fields = yaml::parse("", &front.join("\n")).unwrap_or_else(|_| loose_fields(front));
            return Self { front: FrontMatter(fields), body: lines[length + 2..].join("\n").trim().into() };
        }
        Self { front: FrontMatter::default(), body: text.trim().into() }
    }
}

/// The keys that can follow a description that goes on without an indent. Its own lines often look like `user: …`.
const KNOWN_KEYS: &[&str] = &[
    "allowed_tools",
    "argument_hint",
    "color",
    "description",
    "disable_model_invocation",
    "disallowedtools",
    "effort",
    "license",
    "metadata",
    "model",
    "name",
    "paths",
    "permissionmode",
    "tools",
    "user_invocable",
    "version",
    "when_to_use",
];

fn loose_fields(lines: &[&str]) -> Map<String, Value> {
    let mut written: Vec<(String, String)> = Vec::new();
    for line in lines {
        let (key, value) = line.split_once(':').unwrap_or_default();
        let key = key.trim_end().to_lowercase().replace('-', "_");
        if KNOWN_KEYS.contains(&key.as_str()) {
            written.push((key, value.into()));
        } else if let Some((last_key, last_value)) = written.last_mut() {
            let starts_other_key = !key.is_empty() && !key.contains(' ') && last_key != "description";
            if starts_other_key {
                written.push((key, value.into()));
            } else {
                *last_value += &format!("\n{line}");
            }
        }
    }
    let mut fields = Map::new();
    for (key, text) in written {
        // One field's mistake leaves the lists and quotes of the others as they are meant.
        let by_itself = yaml::parse::<Map<String, Value>>("", &format!("value:{text}")).ok();
        let value = by_itself.filter(|fields| fields.len() == 1).and_then(|mut fields| fields.remove("value"));
        fields.insert(key, value.unwrap_or_else(|| text.trim().into()));
    }
    fields
}

fn one_line(value: &Value) -> String {
    match value {
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        // A hint such as `[file]` is a list to YAML.
        Value::Array(items) => format!("[{}]", items.iter().map(one_line).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}

/// Splits at the commas that are outside brackets, as in `Read, Bash(a, b)` or `*.{ts,js}, *.md`.
fn split_list(line: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |sign: char| {
        match sign {
            '(' | '{' => depth += 1,
            ')' | '}' => depth -= 1,
            _ => {}
        }
        sign == ',' && depth <= 0
    };
    line.split(is_separator).map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

impl FrontMatter {
    /// The value on one line, unless it is missing or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(one_line).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.text(key)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A list, or one line with commas.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        match self.0.get(key)? {
            Value::Array(items) => Some(items.iter().map(one_line).collect()),
            _ => Some(split_list(&self.text(key)?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_yaml_is_read_as_it_is_meant() {
        let text = "---\nName: db\ndescription: Use for: joins.\nuser: \"why slow?\"\nassistant: I look\n\
                    tools:\n  - Read\n  - Bash(a, b)\ncolor: red\nother: x\nmodel: 'opus'\n---\nBody\n---\nmore";
        for text in [text.to_owned(), text.replace('\n', "\r")] {
            let Document { front, body } = Document::parse(&text);
            assert_eq!(front.text("description").unwrap(), "Use for: joins. user: \"why slow?\" assistant: I look");
            assert_eq!(front.list("tools").unwrap(), ["Read", "Bash(a, b)"]);
            assert_eq!(["name", "color", "model"].map(|key| front.text(key).unwrap()), ["db", "red", "opus"]);
            assert_eq!(body, "Body\n---\nmore");
        }
    }

    #[test]
    fn hints_flags_and_lists_take_the_forms_that_people_use() {
        let front = |lines: &str| Document::parse(&format!("---\n{lines}\n---\n")).front;
        assert_eq!(front("argument-hint: [file]").text("argument_hint").unwrap(), "[file]");
        assert_eq!(front("argument-hint: [a] [b]").text("argument_hint").unwrap(), "[a] [b]");
        assert_eq!(front("user-invocable: \"False\"").flag("user_invocable"), Some(false));
        assert_eq!(front("paths: **/*.{ts,js}, docs/**").list("paths").unwrap(), ["**/*.{ts,js}", "docs/**"]);
    }

    #[test]
    fn any_front_matter_leaves_the_body_whole() {
        let pieces = ["name", "description", ":", " ", "\n", "[", "\"", "- x", "é", "#", "|", "&a", "{"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let front: String = (0..12).filter_map(|_| random.choice(pieces)).collect();
            assert_eq!(Document::parse(&format!("---\n{front}\n---\nBody")).body, "Body", "{front:?}");
        }
    }
}
