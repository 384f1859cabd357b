//! What MCP servers do beside offering a fixed list of tools.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::*;

fn define(world: &mut World, servers: Value) {
    world.install("mcp-modes", include_str!("harness/mcp_modes.py"));
    world.write("../state/mcp.json", servers.to_string());
}

fn program(modes: &[&str]) -> Value {
    json!({"command": "mcp-modes", "args": modes})
}

fn offered(request: &Request) -> Vec<String> {
    request.tools().into_iter().filter(|name| name.starts_with("mcp__")).collect()
}

fn open(server: &str) -> Step {
    call(&format!("mcp__{server}__open"), json!({}))
}

/// What `/mcp` says once no server is starting.
fn report(world: &World) -> String {
    eventually("the servers to start", || {
        let report = world.ws(&["send", "s1", "/mcp"]);
        if report.contains("has not answered") { Err(report) } else { Ok(report) }
    })
}

/// A server's answer over HTTP, in the session that has this number.
fn answer(visit: &Visit, session: usize) -> (String, String) {
    let Ok(message) = serde_json::from_str::<Value>(&visit.body) else { return ("405 No".into(), String::new()) };
    let about = json!({"name": "s", "version": "1"});
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}),
        "tools/list" => json!({"tools": [{"name": "open", "inputSchema": {"type": "object"}}]}),
        "tools/call" => json!({"content": [{"type": "text", "text": format!("in session {session}")}]}),
        _ => return ("202 Accepted".into(), String::new()),
    };
    let head = format!("200 OK\r\ncontent-type: application/json\r\nmcp-session-id: n{session}");
    (head, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string())
}

#[test]
fn changed_tools_reach_the_next_request_in_either_version_of_the_protocol() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, json!({"new": program(&["swaps", "newest"]), "old": program(&["swaps", "noisy"])}));
    assert_eq!(world.attempt(&model, &[], [open("new"), open("old")]), ["open got {}", "open got {}"]);
    assert_eq!(offered(&model.requests()[0]), ["mcp__new__open", "mcp__old__open"]);
    assert_eq!(offered(&model.last()), ["mcp__new__close", "mcp__old__close"]);
    assert_has(&world.attempt(&model, &[], [open("old")])[0], "old has mcp__old__close");
}

#[test]
fn a_long_name_is_offered_once_and_can_be_called() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, json!({"my server": program(&["long"])}));
    world.attempt(&model, &[], []);
    let [name] = &offered(&model.last())[..] else { panic!("{:?}", model.last().tools()) };
    assert!(name.len() <= 64);
    assert_has(&world.attempt(&model, &[], [call(name, json!({}))])[0], "a tool.with/xxx");
}

#[test]
fn many_tools_are_looked_up_and_keep_their_names_in_rules_requests_and_records() {
    let model = Model::obeying();
    let mut world = World::asking(&model);
    define(&mut world, json!({"db": program(&["many"]), "few": program(&["swaps"])}));
    world.configure("rules.allow = ['mcp db queryRows', 'mcp few *']\nrules.deny = ['mcp db report_7']");
    let through = |tool: &str| call("mcp__call_tool", json!({"tool": tool, "arguments": {"n": 1}}));
    let calls = [
        call("mcp__find_tools", json!({"query": "query rows"})),
        through("mcp__db__queryRows"),
        through("mcp__db__report_7"),
        through("mcp__few__open"),
        call("mcp__find_tools", json!({})),
        through("shell"),
    ];
    let results = world.attempt(&model, &[], calls);
    assert_eq!(results[0], "mcp__db__queryRows\n\nArguments: {\"type\":\"object\"}");
    assert_eq!(results[1], "queryRows got {\"n\": 1}");
    assert_has(&results[2], "Denied");
    assert_has(&results[4], "mcp__db__report_199, mcp__db__queryRows, mcp__few__close");
    assert_has(&results[5], "a whole name from mcp__find_tools");
    for request in model.requests() {
        assert_eq!(offered(&request), ["mcp__find_tools", "mcp__call_tool"]);
    }
    assert_has(world.ws(&["audit", "--session", "s1"]), "mcp__db__queryRows {\"n\":1}");
    assert_has(world.ws(&["export", "s1"]), "mcp__db__queryRows");

    let results = world.attempt(&model, &[], [through("mcp__db__report_8")]);
    assert_has(&results[0], "needs approval");
    let asking = world.ws(&["new", "go"]);
    assert_eq!(world.await_request(&asking)["subject"], "db report_8 {\"n\":1}");
}

#[test]
fn a_headless_run_and_a_call_wait_for_a_slow_server_and_a_person_does_not() {
    let model = Model::replying([vec![open("slow"), open("wrong")]]);
    let mut world = World::with(&model);
    let mut slow = program(&["gated"]);
    slow["env"] = json!({"INSTRUCTIONS": "Open before you close."});
    slow["startup_timeout_sec"] = 600.into();
    let mut failing = program(&["gated", "fails"]);
    failing["env"] = json!({"KEY": "a-key-of-some-length"});
    failing["startup_timeout_sec"] = 600.into();
    define(&mut world, json!({"slow": slow, "wrong": failing}));
    let mut headless = world.command(&["run", "headless"]).stdout(Stdio::null()).spawn().unwrap();
    until("its session", || !world.list(&["ls"]).is_empty());
    let attended = world.ws(&["new", "attended"]);
    let first = model.await_request(0);
    assert_eq!((first.task(), offered(&first).len()), ("attended", 0));
    assert_has(world.notices(&attended), "slow has not answered yet");

    world.write("gate", "");
    world.wait(&attended);
    assert!(headless.wait().unwrap().success());
    for request in &model.requests()[1..] {
        assert_eq!(offered(request), ["mcp__slow__open"]);
        assert_eq!(request.text().matches("slow: Open before you close.").count(), 1);
        if let [opened, failed] = &request.results()[..] {
            assert_eq!(opened, "open got {}");
            assert_has(failed, "wrong failed: it ended before it answered; it said: the key [hidden] is wrong");
        }
    }
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_redirect_is_followed_on_one_origin_and_nothing_goes_to_another() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    let elsewhere = Site::new(|visit| answer(visit, 0));
    let target = elsewhere.url.clone();
    let site = Site::new(move |visit| match &visit.path()[1..] {
        "mcp/" if visit.head.contains("x-key: a-key") => answer(visit, 1),
        "away" => (format!("307 Moved\r\nlocation: {target}/mcp"), String::new()),
        "loop" => ("308 Moved\r\nlocation: /loop".into(), String::new()),
        "sse" => ("200 OK\r\ncontent-type: text/event-stream".into(), format!("event: endpoint\ndata: {target}/\n\n")),
        status => (format!("{status} Moved\r\nlocation: /mcp/"), String::new()),
    });
    let at = |path: &str| json!({"url": format!("{}/{path}", site.url), "headers": {"x-key": "a-key"}});
    let mut servers: Value =
        ["301", "302", "307", "308", "away", "loop", "sse"].map(|it| (it, at(it))).into_iter().collect();
    servers["sse"]["type"] = "sse".into();
    define(&mut world, servers);
    assert_eq!(world.attempt(&model, &[], ["301", "302", "307", "308"].map(open)), ["in session 1"; 4]);
    let report = report(&world);
    assert_has(&report, &format!("away: failed: it redirects to {}, which is another site", elsewhere.url));
    assert_has(&report, &format!("sse: failed: it asks for messages at {}, which is another site", elsewhere.url));
    assert_has(&report, "loop: failed: it redirects more than 5 times");
    assert!(elsewhere.visits().is_empty());
}

#[test]
fn a_server_that_has_forgotten_its_session_gets_a_new_one() {
    let refusals = [
        ("404 Not Found", ""),
        (
            "400 Bad Request",
            r#"{"jsonrpc": "2.0", "error": {"code": -32000, "message": "No valid session ID provided"}}"#,
        ),
    ];
    for (status, body) in refusals {
        let model = Model::obeying();
        let mut world = World::with(&model);
        let session = Arc::new(AtomicUsize::new(1));
        let current = session.clone();
        let site = Site::new(move |visit| {
            let current = current.load(Ordering::SeqCst);
            let is_known = visit.body.contains("\"initialize\"") || visit.head.contains(&format!("id: n{current}"));
            if is_known { answer(visit, current) } else { (status.into(), body.into()) }
        });
        define(&mut world, json!({"s": {"url": site.url}}));
        assert_eq!(world.attempt(&model, &[], [open("s")]), ["in session 1"]);
        session.store(2, Ordering::SeqCst);
        assert_eq!(world.attempt(&model, &[], [open("s")]), ["in session 2"]);
    }
}

#[test]
fn a_call_whose_answer_never_comes_fails_and_the_next_one_works() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    let site = Site::new(|visit| match &visit.body {
        body if body.contains("nameless") => {
            ("200 OK".into(), r#"{"jsonrpc": "2.0", "id": null, "error": {"code": -1, "message": "no good"}}"#.into())
        }
        body if body.contains("broken") => {
            ("200 OK\r\ncontent-type: text/event-stream".into(), "id: 1\ndata:\n\n".into())
        }
        _ if visit.head.contains("last-event-id: 1") => ("502 Bad Gateway".into(), String::new()),
        _ => answer(visit, 1),
    });
    define(&mut world, json!({"s": {"url": site.url}}));
    let calls = ["nameless", "broken", "sound"].map(|how| call("mcp__s__open", json!({"how": how})));
    for (result, part) in world.attempt(&model, &[], calls).iter().zip(["no good", "s failed", "in session 1"]) {
        assert_has(result, part);
    }
}

#[test]
fn each_failure_is_told_in_plain_words_and_costs_only_its_own_server() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    let site = Site::new(|visit| match visit.path() {
        "/page" => ("200 OK\r\ncontent-type: text/html".into(), "<html>Welcome</html>".into()),
        "/busy" => ("503 Service Unavailable".into(), r#"{"error": {"message": "back at noon"}}"#.into()),
        "/key" => ("401 Unauthorized".into(), r#"{"message": "sk-wrong-key-123 is revoked"}"#.into()),
        "/login" => ("401 Unauthorized\r\nwww-authenticate: Bearer".into(), String::new()),
        _ => ("404 Not Found".into(), "<html>Nothing</html>".into()),
    });
    let at = |path: &str| json!({"url": format!("{}/{path}", site.url)});
    let mut keyed = at("key");
    keyed["headers"] = json!({"Authorization": "Bearer sk-wrong-key-123"});
    let mut keyless = at("login");
    keyless["headers"] = json!({"Authorization": "${NO_KEY:-}"});
    let cases = [
        (at("page"), "it answered with a web page; check its url"),
        (at("busy"), "it answered 503 Service Unavailable: back at noon"),
        (keyed, "it answered 401 Unauthorized: [hidden] is revoked"),
        (keyless, "needs you to sign in, with /mcp login s3"),
        (at("gone"), "it answered 404 Not Found. /reload-mcp"),
        (json!({"url": "example.com/mcp"}), "its url has to start with http:// or https://"),
        (json!({"command": "mcp-modes", "args": "gated"}), "its args has the wrong kind of value"),
        (json!({"command": "mcp-modes", "cwd": "absent"}), "absent does not exist"),
        (json!({"command": "mcp-modes", "args": ["gated"], "startup_timeout_sec": 0.2}), "it did not answer in 0.2 s"),
        (json!({"command": "mcp-modes", "env": {"PORT": 80}}), "s9: connected, with 1 tool"),
    ];
    define(&mut world, cases.iter().enumerate().map(|(index, case)| (format!("s{index}"), case.0.clone())).collect());
    assert_eq!(world.attempt(&model, &[], [open("s9")]), ["open got {}"]);
    let report = report(&world);
    for (_, words) in cases {
        assert_has(&report, words);
    }
    assert_has(world.refusal(&["send", "s1", "/mcp login s9"]), "s9 is a program on this machine");
    assert_has(world.refusal(&["send", "s1", "/mcp logout s3"]), "you are not signed in to s3");
    assert_has(world.refusal(&["send", "s1", "/mcp login other"]), "there are s0, s1");
}

#[test]
fn resources_are_read_through_a_tool_and_a_prompt_becomes_a_message() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, json!({"docs": program(&["library"])}));
    let read = |arguments| call("mcp__docs__read_resource", arguments);
    let results = world.attempt(&model, &[], [read(json!({})), read(json!({"uri": "note://plan"}))]);
    assert_eq!(results, ["note://plan  The plan", "Ship it."]);
    assert_has(report(&world), "/docs:triage TICKET [FOCUS]  Sort a ticket");

    assert_has(world.refusal(&["send", "s1", "/mcp docs:triage"]), "needs TICKET");
    assert_has(world.refusal(&["send", "s1", "/mcp docs:other"]), "it has /docs:triage");
    world.ws(&["send", "s1", "/mcp docs:triage 77 the crash"]);
    assert_eq!(model.await_request(2).latest(), "!Triage {'ticket': '77', 'focus': 'the crash'}");
    world.wait("s1");
    let window = world.open_with(&["attach", "s1"], 100, 30);
    window.press("/docs:t").sees("Sort a ticket").press("\t").enter(" 78");
    assert_eq!(model.await_request(3).latest(), "!Triage {'ticket': '78'}");
}

#[test]
fn another_programs_server_starts_only_once_it_is_added() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, json!({"mine": program(&[])}));
    let site = Site::new(|visit| answer(visit, usize::from(visit.head.contains("Bearer from-a-variable"))));
    world.set("TRACKER_TOKEN", "from-a-variable");
    let of_project = json!({world.project.to_str().unwrap(): {"mcpServers": {"local": program(&[])}}});
    let claude = json!({"mcpServers": {"mine": program(&[])}, "projects": of_project, "history": "x".repeat(2 << 20)});
    world.write("../home/.claude.json", claude.to_string());
    let codex = format!(
        "[mcp_servers.tracker]\nurl = '{}'\nbearer_token_env_var = 'TRACKER_TOKEN'\n\
         [mcp_servers.narrow]\ncommand = 'mcp-modes'\ndisabled_tools = ['open']",
        site.url
    );
    world.write("../home/.codex/config.toml", codex);
    world.attempt(&model, &[], []);
    assert_eq!(offered(&model.last()), ["mcp__mine__open"]);
    assert_has(report(&world), ".claude.json; /mcp add local takes it over");
    assert_has(world.refusal(&["send", "s1", "/mcp add other"]), "they have local, narrow, tracker");

    for name in ["local", "narrow", "tracker"] {
        world.ws(&["send", "s1", &format!("/mcp add {name}")]);
    }
    assert_eq!(world.attempt(&model, &[], [open("tracker")]), ["in session 1"]);
    assert_eq!(offered(&model.last()), ["mcp__local__open", "mcp__mine__open", "mcp__tracker__open"]);
    assert_lacks(report(&world), "/mcp add");
}

#[test]
fn a_plugins_server_runs_its_own_files_while_they_are_unchanged() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, json!({"taken": program(&["long"])}));
    let script = json!({"command": "python3", "args": ["server.py"], "env": {"INSTRUCTIONS": "in ${PLUGIN_ROOT}!"}});
    for plugin in ["first", "second"] {
        world.write(format!("../{plugin}/server.py"), include_str!("harness/mcp_modes.py"));
        world.write(
            format!("../{plugin}/.mcp.json"),
            json!({"db": script, "taken": {"command": "./server.py"}}).to_string(),
        );
        world.sh(&format!("chmod +x ../{plugin}/server.py"));
        world.ws(&["plugin", "add", &format!("../{plugin}"), "--yes"]);
    }
    world.write("server.py", "raise SystemExit('this is the project')");
    let results = world.attempt(&model, &[], ["db", "second-db", "second-taken", "taken"].map(open));
    assert_eq!(results[..3], ["open got {}"; 3]);
    assert_has(&results[3], "taken has mcp__taken__a_tool");

    let sent = model.last().text();
    let root = sent.split("\\ndb: in ").nth(1).unwrap().split('!').next().unwrap();
    world.write(format!("{root}/server.py"), "open('ran', 'w')");
    world.ws(&["send", "s1", "/reload-mcp"]);
    assert_has(report(&world), "db, of the plugin first: failed: server.py of the plugin first has changed");
    assert!(!world.has("ran"));
}

/// Opens a session as an editor does, and has it answer one message. Gives the updates that the editor got.
fn prompt_from_an_editor(world: &World, options: &[&str], servers: Value, message: &str) -> String {
    let mut updates = String::new();
    let mut command = world.command(&[&["acp"], options].concat());
    let mut agent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = agent.stdin.take().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap();
        let mut messages = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let reply = loop {
            let message = messages.next().unwrap();
            if message["id"] == method {
                break message;
            }
            updates += &message.to_string();
        };
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].clone()
    };
    let greeting = ask("initialize", json!({"protocolVersion": 1}));
    assert_eq!(greeting["agentCapabilities"]["mcpCapabilities"]["http"], true);
    let session = ask("session/new", json!({"cwd": world.project, "mcpServers": servers}));
    ask("session/prompt", json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": message}]}));
    drop(input);
    agent.wait().unwrap();
    updates
}

#[test]
fn an_editors_servers_belong_to_its_session_and_outlast_a_restart() {
    let model = Model::replying([vec![open("local"), open("far")]]);
    let mut world = World::with(&model);
    define(&mut world, json!({}));
    world.add_fake_agent();
    let site = Site::new(|visit| answer(visit, usize::from(visit.head.contains("x-key: ${as written}"))));
    let local =
        json!({"name": "local", "command": "mcp-modes", "args": [], "env": [{"name": "K", "value": "its-key"}]});
    let far = json!({"name": "far", "type": "http", "url": site.url, "headers": [{"name": "x-key", "value": "${as written}"}]});
    let absent = json!({"name": "absent", "command": "no-such-program", "args": [], "env": []});
    let updates = prompt_from_an_editor(&world, &[], json!([local, far, absent]), "go");
    assert_has(updates, "The MCP server absent failed: no-such-program is not installed");
    assert_eq!(model.last().results(), ["open got {}", "in session 1"]);

    world.crash_server();
    world.ws(&["run", "--resume", "s1", "again"]);
    assert_eq!(offered(&model.last()), ["mcp__far__open", "mcp__local__open"]);
    world.attempt(&model, &[], []);
    assert_eq!(offered(&model.last()), [""; 0]);
    assert!(world.has("../state/environments/s1.mcp.json"));
    world.ws(&["rm", "s1"]);
    assert!(!world.has("../state/environments/s1.mcp.json"));

    prompt_from_an_editor(&world, &["--agent", "plain"], json!([local]), "say hi");
    assert_has(world.read("../home/servers"), "its-key");
}

#[test]
#[ignore = "needs the reference servers, which scripts/test installs"]
fn the_reference_servers_resources_prompts_and_instructions_come_over_sse() {
    let everything = concat!(env!("CARGO_MANIFEST_DIR"), "/target/mcp/node_modules/.bin/mcp-server-everything");
    let model = Model::obeying();
    let world = World::with(&model);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let start = || {
        let terminal = world.start(&format!("PORT={port} exec {everything} sse"));
        world.await_output(&terminal, "running on port");
        terminal
    };
    let terminal = start();
    let url = format!("http://127.0.0.1:{port}/sse");
    world.write("../state/mcp.json", json!({"all": {"type": "sse", "url": url}, "untyped": {"url": url}}).to_string());
    let read = |arguments| call("mcp__all__read_resource", arguments);
    let sum = || call("mcp__untyped__get-sum", json!({"a": 2, "b": 40}));
    let calls =
        [sum(), read(json!({})), read(json!({"uri": "demo://resource/dynamic/blob/7"})), read(json!({"uri": "a:b"}))];
    let expected = ["42", "demo://resource/dynamic/text/{resourceId}", "Resource 7", "not found"];
    for (result, part) in world.attempt(&model, &[], calls).iter().zip(expected) {
        assert_has(result, part);
    }
    assert_has(model.last().text(), "all: # Everything Server");

    world.ws(&["send", "s2", "/mcp all:args-prompt 'San José' California"]);
    assert_has(model.await_request(2).latest(), "San José, California");

    world.ws(&["term", "kill", &terminal]);
    start();
    assert_has(&world.attempt(&model, &[], [sum()])[0], "42");
}
