//! New errors after a change, from real language servers and from scripted ones that misbehave.

use crate::browser::{TOOLS, running};
use crate::harness::*;

/// Publishes an error for each line with `bad` in it: first none, and then all, as servers with two passes do.
const SCRIPTED: &str = r#"#!/usr/bin/env python3
import json, sys
def send(**message):
    body = json.dumps(message)
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)
try:
    open("ran", "w")
except OSError:
    pass
while header := sys.stdin.buffer.readline():
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1]) + 2))
    given = message.get("params", {})
    if message.get("method") == "initialize":
        send(id=message["id"], result={"capabilities": {}})
    elif message.get("method") in ("textDocument/didOpen", "textDocument/didChange"):
        text = given.get("contentChanges", [given["textDocument"]])[0]["text"]
        if "crash" in text:
            sys.exit(1)
        errors = [{"range": {"start": {"line": n}}, "message": line} for n, line in enumerate(text.split("\n")) if "bad" in line]
        for found in [] if "hang" in text else [[], errors]:
            send(method="textDocument/publishDiagnostics", params={"uri": given["textDocument"]["uri"], "diagnostics": found})
"#;

fn set_up(settings: &str) -> (Model, World) {
    let model = Model::running();
    let mut world = World::with(&model);
    world.env.remove("WS_DIAGNOSTICS");
    world.configure(&format!("idle_exit_seconds = 600\nsandbox.readable = ['{TOOLS}']\n{settings}"));
    (model, world)
}

fn with_real_servers() -> (Model, World) {
    let (model, mut world) = set_up("diagnostics.wait_seconds = 55");
    world.set("PATH", format!("{TOOLS}/node_modules/.bin:{}", world.env["PATH"]));
    (model, world)
}

fn with_scripted_server(settings: &str) -> (Model, World) {
    let server = "diagnostics.servers.notes = { command = ['scripted-server'], extensions = ['txt'] }";
    let (model, mut world) = set_up(&format!("{server}\n{settings}"));
    world.install("scripted-server", SCRIPTED);
    (model, world)
}

fn edit(path: &str, old: &str, new: &str) -> String {
    format!("edit {}", json!({"path": path, "old": old, "new": new}))
}

fn write(path: &str, content: &str) -> String {
    format!("write {}", json!({"path": path, "content": content}))
}

/// The `path:line` of each error in a result.
fn places(result: &str) -> Vec<&str> {
    assert!(result.starts_with("Wrote "), "{result}");
    result.lines().filter_map(|line| Some(line.split_once(": ")?.0)).collect()
}

#[test]
#[ignore = "needs pyright, from scripts/test"]
fn pyright_reports_only_what_a_change_has_broken() {
    let (_model, world) = with_real_servers();
    world.write("my app.py", "old: int = 'wrong'\r\ncount = 1\r\n");
    let result = world.ws(&["run", &edit("my app.py", "old:", "print(missing)\nold:")]);
    assert_eq!(
        result,
        "Wrote my app.py (+1 -0).\nNew errors, by the language server:\nmy app.py:1: \"missing\" is not defined"
    );
    assert_eq!(world.ask("s1", &edit("my app.py", "count = 1", "count = 2")), "Wrote my app.py (+1 -1).");

    // The server has to hear of what commands do.
    world.ask("s1", "echo 'first = 1' > helper.py");
    assert!(places(&world.ask("s1", &write("b.py", "from helper import first\n"))).is_empty());
    world.ask("s1", "echo 'second = 2' >> helper.py");
    assert_eq!(places(&world.ask("s1", &write("b.py", "from helper import second\nsecond()\n"))), ["b.py:2"]);

    let patch =
        "*** Begin Patch\n*** Update File: my app.py\n*** Move to: moved.py\n*** Add File: c.py\n+def (\n*** End Patch";
    let result = world.ask("s1", &format!("apply_patch {}", json!({"input": patch})));
    assert_has(&result, "c.py:1: ");
    assert_lacks(&result, "moved.py:");

    assert!(running(&world, "pyright") > 0);
    world.ws(&["stop", "s1"]);
    until("the language server to end", || running(&world, "pyright") == 0);
}

#[test]
#[ignore = "needs typescript-language-server, from scripts/test"]
fn typescript_reports_only_what_a_change_has_broken() {
    let (_model, world) = with_real_servers();
    world.write("tsconfig.json", r#"{"compilerOptions": {"strict": true, "lib": ["es5"]}}"#);
    world.write("a.ts", "export const old: number = 'wrong';\n");
    let result = world.ws(&["run", &edit("a.ts", "export", "export const fresh: number = 'wrong';\nexport")]);
    assert_eq!(places(&result), ["a.ts:1"]);
    assert_has(result, "Type 'string' is not assignable to type 'number'");
    assert!(places(&world.ask("s1", &edit("a.ts", "fresh: number", "fresh: string"))).is_empty());
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn a_server_runs_in_the_sandbox_without_writing_and_on_the_host_only_if_allowed() {
    let (_model, world) = with_scripted_server("diagnostics.wait_seconds = 55");
    world.write("a.txt", "bad one\n");
    assert_eq!(places(&world.ws(&["run", &write("a.txt", "bad two\nbad one\n")])), ["a.txt:1"]);
    assert!(places(&world.ws(&["run", "--env", "host", &write("b.txt", "bad\n")])).is_empty());
    assert!(!world.has("ran"));

    world.configure("diagnostics.on_host = true");
    assert_eq!(places(&world.ws(&["run", "--env", "host", &write("c.txt", "bad\n")])), ["c.txt:1"]);
    assert!(world.has("ran"));
    world.crash_server();
    until("the language servers to end", || running(&world, "scripted-server") == 0);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn a_server_that_crashes_is_started_again_and_an_idle_one_ends() {
    let (_model, world) = with_scripted_server("diagnostics.wait_seconds = 55\ndiagnostics.idle_seconds = 2");
    assert_eq!(world.ws(&["run", &write("a.txt", "crash bad\n")]), "Wrote a.txt (+1 -0).");
    // The old text's errors are not known, so none can be called new.
    assert_eq!(world.ask("s1", &write("a.txt", "bad\n")), "Wrote a.txt (+1 -1).");
    assert_eq!(places(&world.ask("s1", &write("b.txt", "bad\n"))), ["b.txt:1"]);
    until("the language server to end", || running(&world, "scripted-server") == 0);
}

#[test]
fn a_silent_or_missing_server_does_not_hold_a_change_up() {
    let missing = "diagnostics.servers.other = { command = ['no-such-server'], extensions = ['md'] }";
    let (_model, world) = with_scripted_server(&format!("diagnostics.wait_seconds = 1\n{missing}"));
    assert_eq!(world.ws(&["run", &write("a.txt", "hang bad\n")]), "Wrote a.txt (+1 -0).");
    assert_eq!(world.ask("s1", &write("a.md", "bad\n")), "Wrote a.md (+1 -0).");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads /proc")]
fn all_that_a_server_has_started_ends_with_the_session_or_with_ws_in_either_kind_of_sandbox() {
    let family =
        "diagnostics.servers.x = { command = ['sh', '-c', 'setsid sleep 6007 & sleep 6007'], extensions = ['x'] }";
    for can_be_joined in [true, false] {
        let (_model, mut world) = set_up(&format!("diagnostics.wait_seconds = 5\n{family}"));
        if !can_be_joined {
            let real = world.sh("command -v bwrap");
            world.install("bwrap", &format!("#!/bin/sh\n[ \"$1\" != --info-fd ] && exec {real} \"$@\"\n"));
        }
        for session in ["s1", "s2"] {
            world.ws(&["run", &write("a.x", session)]);
            until("the family to start", || running(&world, "sleep\x006007") == 2);
            if session == "s1" {
                world.ws(&["stop", session]);
            } else {
                world.crash_server();
            }
            until("the family to end", || running(&world, "6007") == 0);
        }
    }
}
