//! The names by which a model knows the tools of MCP servers.

use serde_json::{Map, Value};
use ws_log::event::Call;

pub use crate::provider::MCP_PREFIX as PREFIX;

/// With many tools, a model is offered only this one and [`CALL_TOOL`]. No server's tool can have either name.
pub const FIND_TOOLS: &str = "mcp__find_tools";
pub const CALL_TOOL: &str = "mcp__call_tool";

const MAX_NAME_BYTES: usize = 64;
/// A name that had to be changed keeps this much, and ends with a hash.
const KEPT_BYTES: usize = 55;

fn plain(text: &str) -> String {
    text.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

/// Providers take only short, plain names.
pub fn plain_name(server: &str, tool: &str) -> String {
    let whole = format!("{PREFIX}{server}__{tool}");
    let plain = plain(&whole);
    if plain == whole && plain.len() <= MAX_NAME_BYTES {
        return plain;
    }
    format!("{plain:.KEPT_BYTES$}_{:.8}", crate::files::sha256(whole.as_bytes()))
}

/// Whether a name could be that of one of this server's tools. This is known before the server has started.
pub fn may_be_tool_of(server: &str, name: &str) -> bool {
    name.starts_with(&format!("{:.KEPT_BYTES$}", plain(&format!("{PREFIX}{server}__"))))
}

/// The tool that a call of [`CALL_TOOL`] is for, with that tool's arguments.
pub fn wrapped_call(arguments: &str) -> Option<(String, Map<String, Value>)> {
    let mut fields: Map<String, Value> = serde_json::from_str(arguments).ok()?;
    let Value::String(tool) = fields.shift_remove("tool")? else { return None };
    if !tool.strip_prefix(PREFIX)?.contains('_') || [FIND_TOOLS, CALL_TOOL].contains(&&*tool) {
        return None;
    }
    // Small models write the arguments as text, or beside the tool's name.
    let arguments = match fields.shift_remove("arguments") {
        Some(Value::Object(arguments)) => arguments,
        Some(Value::String(json)) => serde_json::from_str(&json).ok()?,
        Some(Value::Null) | None => fields,
        Some(_) => return None,
    };
    Some((tool, arguments))
}

/// A call as the model would have made it with every tool on offer. That is what people and hooks are shown.
pub fn real_call(call: Call) -> Call {
    if call.name == CALL_TOOL
        && let Some((name, arguments)) = wrapped_call(&call.arguments)
    {
        return Call { name, arguments: Value::Object(arguments).to_string(), ..call };
    }
    call
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_tool_has_a_plain_name_that_leads_back_to_its_server_and_through_a_look_up() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["a", "_", "__", "-", ".", " ", "é", "find_tools", "call_tool", "a-rather-long-part-of-a-name"];
        let mut word = || (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        for _ in 0..2000 {
            let server = word();
            let name = plain_name(&server, &word());
            assert!(name.len() <= MAX_NAME_BYTES && name == plain(&name), "{name}");
            assert!(may_be_tool_of(&server, &name), "{server} {name}");
            let wrapped = wrapped_call(&json!({"tool": name, "arguments": {"a": 1}}).to_string());
            assert_eq!(wrapped, Some((name, json!({"a": 1}).as_object().unwrap().clone())));
        }
    }
}
