//! The other programs of the story. Each is a copy of the test's own, which goes by its name.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

use crate::harness::{Value, json};

pub const NAMES: &[&str] = &["sleeper", "arguments", "agent-main", "ssh", "wsl"];
/// `tests/tools/wine_host.py` sets this to its address on loopback and its token.
pub const LINUX_HOST: &str = "WS_TEST_LINUX_HOST";

pub fn run_if_named() -> bool {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match std::env::current_exe().unwrap().file_stem().unwrap().to_str().unwrap() {
        "sleeper" => sleep(&arguments),
        "arguments" => std::fs::write("arguments.json", json!(arguments).to_string()).unwrap(),
        "agent-main" => serve_acp(&arguments),
        name @ ("ssh" | "wsl") => reach_linux(name, &arguments),
        _ => return false,
    }
    true
}

/// Holds the file of the first name for as long as it lives. For the others it starts a child that leaves its console.
#[expect(clippy::zombie_processes, reason = "the child is meant to be left behind")]
fn sleep(names: &[String]) {
    const DETACHED_PROCESS: u32 = 8;
    if names.len() > 1 {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(&names[1..]).creation_flags(DETACHED_PROCESS);
        child.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    }
    if names[0] != "-" {
        let _held = ws_sys::doorbell::open_to_hold(names[0].as_ref()).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(600));
    }
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn receive() -> Option<Value> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).unwrap();
    serde_json::from_str(&line).ok()
}

fn ask(method: &str, mut params: Value) -> Value {
    params["sessionId"] = "one".into();
    send(json!({"id": method, "method": method, "params": params}));
    std::iter::from_fn(receive).find(|message| message["id"] == method).unwrap()["result"].clone()
}

fn update(update: Value) {
    send(json!({"method": "session/update", "params": {"sessionId": "one", "update": update}}));
}

/// In each turn it asks to run a command, has `ws` run it, reports one of its own, and says what it was started with.
fn serve_acp(arguments: &[String]) {
    while let Some(request) = receive() {
        let result = match request["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": 1, "agentCapabilities": {}}),
            Some("session/new") => json!({"sessionId": "one"}),
            Some("session/prompt") => take_turn(arguments),
            _ => continue,
        };
        send(json!({"id": request["id"], "result": result}));
    }
}

fn take_turn(arguments: &[String]) -> Value {
    let mut call = json!({"toolCallId": "c", "title": "make", "kind": "execute", "rawInput": {"command": "make"}});
    let options = json!([{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]);
    ask("session/request_permission", json!({"toolCall": call, "options": options}));
    call["sessionUpdate"] = "tool_call".into();
    call["toolCallId"] = "own".into();
    call["status"] = "in_progress".into();
    call["_meta"] = json!({"terminal_info": {"terminal_id": "own"}});
    update(call);
    let meta = json!({"terminal_output": {"data": "made it myself\n"}, "terminal_exit": {"exit_code": 3}});
    while !std::path::Path::new("may-finish").exists() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "own", "status": "failed", "_meta": meta}));

    let terminal =
        ask("terminal/create", json!({"command": "set GREETING", "env": [{"name": "GREETING", "value": "a & b"}]}));
    ask("terminal/wait_for_exit", terminal.clone());
    let text = format!("{} {}", json!(arguments), ask("terminal/output", terminal)["output"]);
    update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    json!({"stopReason": "end_turn"})
}

/// Has Linux run the last argument, with this process's standard streams. It notes the others in a file.
fn reach_linux(name: &str, arguments: &[String]) {
    let (line, options) = arguments.split_last().unwrap();
    std::fs::write(format!("{name}.txt"), options.join(" ")).unwrap();
    let host = std::env::var(LINUX_HOST).unwrap();
    let (address, token) = host.split_once(' ').unwrap();
    let mut down = TcpStream::connect(address).unwrap();
    let mut up = down.try_clone().unwrap();
    write!(up, "{token}\n{line}\n").unwrap();
    std::thread::spawn(move || io::copy(&mut io::stdin(), &mut up).and_then(|_| up.shutdown(Shutdown::Write)));
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = down.read(&mut buffer)
        && io::stdout().write_all(&buffer[..length]).and_then(|()| io::stdout().flush()).is_ok()
    {}
}
