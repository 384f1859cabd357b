use serde_json::{Value, json};
use ws_log::role::TOOL_NAMES;

use super::*;

/// Every request carries these, and a change to one also empties the prompt cache of each open conversation.
#[test]
fn models_are_sent_exactly_the_reviewed_specs() {
    let mut sent: Vec<_> = TOOLS.iter().map(|tool| serde_json::to_string(&tool.spec()).unwrap()).collect();
    sent.sort();
    assert_eq!(sent, include_str!("specs.jsonl").lines().collect::<Vec<_>>());
}

fn assert_plain(schema: &Value, tool: &str) {
    for (keyword, value) in schema.as_object().unwrap() {
        match keyword.as_str() {
            "type" => assert!(value.is_string() && value != "null", "{tool} has the type {value}"),
            "items" => assert_plain(value, tool),
            "properties" => {
                for property in value.as_object().unwrap().values() {
                    assert_plain(property, tool);
                }
            }
            "description" | "enum" | "required" => {}
            other => panic!("{tool} has the keyword {other}"),
        }
    }
}

#[test]
fn schemas_use_only_what_every_provider_understands() {
    for tool in TOOLS {
        assert_plain(&tool.spec().parameters, tool.name);
    }
}

/// A name that the struct did not know would be ignored, and the model's value lost.
#[test]
fn each_offered_argument_is_read() {
    for tool in TOOLS {
        for name in tool.spec().parameters["properties"].as_object().unwrap().keys() {
            let Err(error) = (tool.parse)(&json!({name: {}}).to_string()) else {
                panic!("{} ignores {name}", tool.name)
            };
            assert!(!error.to_string().starts_with("missing field"), "{} ignores {name}: {error}", tool.name);
        }
    }
}

#[test]
fn a_role_can_name_exactly_the_standard_tools() {
    let mut standard: Vec<_> = TOOLS.iter().filter(|tool| tool.variant.is_none()).map(|tool| tool.name).collect();
    standard.retain(|name| *name != web_search::WEB_SEARCH.name);
    assert_eq!(standard, TOOL_NAMES);
}
