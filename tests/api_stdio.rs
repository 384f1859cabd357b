//! `ws api`: the API on standard input and output.

use std::io::{BufRead, BufReader, Write};

use crate::harness::*;

fn request(id: impl Into<Value>, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params}).to_string()
}

fn parse_lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn reply_to(replies: &[Value], id: impl Into<Value>) -> &Value {
    let id = id.into();
    replies.iter().find(|reply| reply["id"] == id).unwrap_or_else(|| panic!("no reply to {id} in {replies:?}"))
}

#[test]
fn a_piped_script_gets_a_reply_to_each_call_and_nothing_else() {
    let world = World::new();
    let lines = [
        format!("\u{feff}{}\r", request(0, "server/get", json!({}))),
        " \r".into(),
        String::new(),
        "not json".into(),
        request("own", "initialize", json!({"client": "a test"})),
        request(1, "session/create", json!({"name": "piped"})),
    ];
    let replies = parse_lines(&world.ws_with_input(&["api"], &lines.join("\n")));
    assert_eq!(replies.len(), 4, "{replies:?}");
    assert_eq!(reply_to(&replies, 0)["result"]["pid"], world.server_pid());
    assert_eq!(reply_to(&replies, Value::Null)["error"]["code"], -32700);
    assert_eq!(reply_to(&replies, "own")["result"]["scopes"].as_array().unwrap().len(), 5);
    assert_eq!(reply_to(&replies, 1)["result"]["cwd"], json!(world.project));
}

#[test]
fn a_last_call_that_wants_no_reply_still_arrives() {
    let world = World::new();
    let call = json!({"jsonrpc": "2.0", "method": "session/create", "params": {"name": "quiet"}});
    assert_eq!(world.ws_with_input(&["api"], &call.to_string()), "");
    until("the session", || world.ws(&["ls"]).contains("quiet"));
}

#[test]
fn the_schema_needs_no_server() {
    let world = World::new();
    let schema: Value = serde_json::from_str(&world.ws(&["api", "--schema"])).unwrap();
    assert!(schema["methods"].as_array().unwrap().iter().any(|method| method["name"] == "message/send"));
    assert_has(world.refusal(&["server", "status"]), "no server is running");
}

#[test]
fn scopes_that_were_left_out_cannot_be_had_again() {
    let world = World::new();
    let lines = [
        request(1, "initialize", json!({"client": "a test", "scopes": ["read", "shell"]})),
        request(2, "terminal/create", json!({"session": {}})),
        request(3, "session/list", json!({})),
    ];
    let replies = parse_lines(&world.ws_with_input(&["api", "--scope", "read,message"], &lines.join("\n")));
    assert_eq!(reply_to(&replies, 1)["result"]["scopes"], json!(["read"]));
    assert_eq!(reply_to(&replies, 2)["error"]["data"]["name"], "forbidden");
    assert_eq!(reply_to(&replies, 3)["result"]["items"], json!([]));
    assert_has(world.refusal(&["api", "--scope", "read,all"]), "\"all\" is not one of");
}

#[test]
fn a_line_past_the_limit_is_refused_by_its_id_and_the_next_one_works() {
    let world = World::new();
    let long = format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "{}"}}"#, "x".repeat(64 << 20));
    let replies = parse_lines(&world.ws_with_input(&["api"], &[long, request(2, "server/get", json!({}))].join("\n")));
    assert_eq!(replies.len(), 2);
    assert_has(reply_to(&replies, 1)["error"]["message"].as_str().unwrap(), "longer than 64 MiB");
    assert!(reply_to(&replies, 2)["result"].is_object());
}

#[test]
fn a_caller_can_write_far_more_than_the_pipes_hold_before_it_reads() {
    const CALLS: usize = 20_000;
    let world = World::new();
    let lines: Vec<_> = (0..CALLS).map(|id| request(id, "server/get", json!({}))).collect();
    let replies = parse_lines(&world.ws_with_input(&["api"], &lines.join("\n")));
    let mut ids: Vec<_> = replies.iter().map(|reply| reply["id"].as_u64().unwrap() as usize).collect();
    ids.sort();
    assert!(ids.into_iter().eq(0..CALLS));
    assert_eq!(replies.iter().find(|reply| reply.get("error").is_some()), None);
}

#[test]
fn open_calls_are_answered_when_the_server_goes_away() {
    let world = World::new();
    let terminal = world.start("sleep 600");
    let mut api = world.command(&["api"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut input = api.stdin.take().unwrap();
    let mut output = BufReader::new(api.stdout.take().unwrap()).lines();
    let mut next_reply = || output.next().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    writeln!(input, "{}", request("open", "terminal/wait", json!({"terminal": terminal}))).unwrap();
    writeln!(input, "{}", request("quick", "server/get", json!({}))).unwrap();
    assert_eq!(next_reply().unwrap()["id"], "quick");

    world.crash_server();
    let reply = next_reply().unwrap();
    assert_eq!(reply["id"], "open");
    assert_eq!(reply["error"]["data"]["name"], "disconnected");
    assert_eq!(next_reply(), None);
    let ended = api.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert_has(String::from_utf8_lossy(&ended.stderr), "the server went away");
}

#[test]
fn a_caller_that_reconnects_leaves_a_stopped_server_stopped() {
    let world = World::new();
    let call = request(1, "server/get", json!({}));
    world.ws_with_input(&["api"], &call);
    world.crash_server();
    let replies = parse_lines(&world.ws_with_input(&["api", "--reconnect"], &call));
    assert_eq!(reply_to(&replies, 1)["result"]["pid"], world.server_pid());

    world.ws(&["server", "stop"]);
    assert_has(world.refusal(&["api", "--reconnect"]), "the server has been stopped");
    assert_has(world.refusal(&["server", "status"]), "no server is running");
}

#[test]
fn it_works_on_a_host_in_the_folder_there() {
    let mut near = World::new();
    let far = Far::new(&mut near, World::new());
    let output = near.ws_with_input(&["--host", "box", "api"], &request(1, "session/create", json!({})));
    assert_eq!(reply_to(&parse_lines(&output), 1)["result"]["cwd"], json!(far.world.project));
}
