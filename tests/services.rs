//! The own agent against servers that keep the hosted services' rules.

mod conversations;
mod failures;
mod images;
mod quirks;
mod rules;
mod web_search;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::*;

fn refusal(message: &str) -> Vec<Step> {
    vec![Step::Status(400, json!({"error": {"type": "invalid_request_error", "message": message}}))]
}

fn chat_delta(delta: Value) -> Step {
    Step::Raw(json!({"choices": [{"delta": delta}]}))
}

fn chat_finish(reason: &str) -> Step {
    Step::Raw(json!({"choices": [{"delta": {}, "finish_reason": reason}]}))
}

/// A grey PNG file of at most 30,000 pixels.
fn png(width: u32, height: u32, shade: u8) -> Vec<u8> {
    let rows = [vec![0], vec![shade; width as usize]].concat().repeat(height as usize);
    let (mut low, mut high) = (1, 0);
    for byte in &rows {
        low = (low + u32::from(*byte)) % 65521;
        high = (high + low) % 65521;
    }
    let length = u16::try_from(rows.len()).unwrap();
    let stored =
        [&[0x78, 1, 1], &length.to_le_bytes()[..], &(!length).to_le_bytes(), &rows, &(high << 16 | low).to_be_bytes()];
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, 0, 0, 0, 0]].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, data) in [(b"IHDR", header), (b"IDAT", stored.concat()), (b"IEND", Vec::new())] {
        let chunk = [&kind[..], &data].concat();
        file.extend([&(data.len() as u32).to_be_bytes()[..], &chunk, &Api::crc32(&chunk).to_be_bytes()].concat());
    }
    file
}

/// The PNG files in a request, whatever its format.
fn images_in(request: &Request) -> Vec<Vec<u8>> {
    let text = request.text();
    let starts = text.match_indices("iVBORw0KGgo").map(|(at, _)| &text[at..]);
    starts.map(|rest| BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap()).collect()
}

/// Gives the session an MCP server with one tool for each of these schemas, named `t0`, `t1` and so on.
fn offer_tools(world: &World, server: &str, schemas: &[Value]) {
    const SERVER: &str = r#"
import json, sys
tools = [{"name": f"t{n}", "inputSchema": schema} for n, schema in enumerate(json.loads(sys.argv[1]))]
for line in sys.stdin:
    asked = json.loads(line)
    about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    result = {"initialize": about, "tools/list": {"tools": tools}}.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer), flush=True)
"#;
    let definition = json!({"command": "python3", "args": ["-c", SERVER, json!(schemas).to_string()]});
    world.write("../state/mcp.json", json!({"mcpServers": {server: definition}}).to_string());
}

fn either_id_or_url() -> Value {
    let properties = json!({"id": {"type": "string"}, "url": {"type": "string"}});
    json!({"type": "object", "properties": properties, "anyOf": [{"required": ["id"]}, {"required": ["url"]}]})
}
