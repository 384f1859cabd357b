//! The API through `ws api`: errors, text that stays text, paging, cursors and idempotency keys.

use std::io::Write;
use std::process::Stdio;

use ws_api::table::METHODS;

use crate::harness::*;

#[test]
fn the_schema_that_it_prints_is_the_published_one_and_needs_no_server() {
    let world = World::new();
    assert_eq!(world.ws(&["api", "--schema"]), include_str!("../mux/api/openrpc.json").trim_end());
    assert_has(world.refusal(&["server", "status"]), "no server");
}

#[test]
fn each_error_has_its_code_and_its_name_and_the_connection_goes_on() {
    let world = World::new();
    let mut caller = world.caller_with("read,message,approve");
    let request = |method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": "x", "method": method, "params": params}).to_string()
    };
    for (line, code, name) in [
        ("{".into(), -32700, "parse_error"),
        ("[]".into(), -32600, "invalid_request"),
        (r#"{"id": 1, "method": "server/get"}"#.into(), -32600, "invalid_request"),
        (request("session/lost", json!({})), -32601, "method_not_found"),
        (request("session/get", json!({})), -32602, "invalid_params"),
        (request("session/get", json!(["s1"])), -32602, "invalid_params"),
        (request("session/list", json!({"after": "no cursor"})), -32602, "invalid_params"),
        (request("server/stop", json!({})), 2, "forbidden"),
        (request("session/get", json!({"session": "s99"})), 3, "not_found"),
        (request("turn/wait", json!({"turn": "u99"})), 3, "not_found"),
        (request("terminal/read", json!({"terminal": "t99"})), 3, "not_found"),
        (request("request/answer", json!({"request": "e99", "verdict": "deny"})), 3, "not_found"),
        (request("task/cancel", json!({"task": "q99"})), 3, "not_found"),
        (request("message/send", json!({"session": {}, "text": "hello"})), 5, "no_model"),
    ] {
        let error = caller.exchange(&line)["error"].clone();
        assert_eq!((&error["code"], &error["data"]["name"]), (&json!(code), &json!(name)), "{line} gave {error}");
        assert_ne!(error["message"], "");
    }
    assert_eq!(world.caller().outcome("command/run", json!({"session": {}, "name": "lost"})), "not_found");
    assert!(caller.list("session/list", json!({})).is_empty(), "a call that failed has left a session");
}

#[test]
fn a_wrong_parameter_is_named() {
    let world = World::new();
    let mut caller = world.caller();
    for (method, params, named) in [
        ("session/list", json!({"limt": 1}), "limt"),
        ("session/get", json!({}), "session"),
        ("session/create", json!({"permisions": "plan"}), "permisions"),
        ("session/create", json!({"permissions": "never"}), "never"),
        ("message/send", json!({"session": {"wortree": true}, "text": "hi"}), "wortree"),
        ("message/send", json!({"session": "s1", "text": 5}), "text"),
        ("history/rewind", json!({"session": "s1", "point": "e1", "files": {"previw": true}}), "previw"),
        ("history/roll_back", json!({"session": "s1", "previw": true}), "previw"),
    ] {
        let error = caller.request(json!({"method": method, "params": params}))["error"].clone();
        assert_eq!(error["data"]["name"], "invalid_params", "{method} {params}");
        assert_has(error["message"].as_str().unwrap(), named);
    }
    for method in METHODS {
        assert_eq!(caller.outcome(method.name, json!({"stray": true})), "invalid_params", "{}", method.name);
    }
}

#[test]
fn a_line_of_the_versionless_protocol_stops_nothing() {
    let world = World::new();
    let terminal = world.start("sleep 600");
    let pid = world.server_pid();
    let mut caller = world.caller_with("read");
    for line in [
        r#"{"id":1,"request":"Stop"}"#,
        r#"{"id":1,"request":"Restart"}"#,
        r#"{"id":1,"request":"Stop","jsonrpc":"2.0","method":"server/get"}"#,
    ] {
        assert_eq!(caller.exchange(line)["error"]["data"]["name"], "invalid_request", "{line}");
    }
    assert_eq!(caller.call("server/get", json!({}))["pid"], pid);
    world.await_terminal(&terminal, "running");
}

#[test]
fn a_message_that_looks_like_a_command_reaches_the_model_as_text() {
    let model = Model::replying([]);
    let world = World::asking(&model);
    let mut caller = world.caller();
    let session = caller.call("session/create", json!({}))["id"].clone();
    for text in ["!touch ran", "!!touch ran", "/yolo", "/workflow best-of task=x", "/skill ws"] {
        assert_eq!(caller.ask(session.clone(), text)["answer"], "Done.");
        assert!(model.last().latest().ends_with(text), "{:?}", model.last().latest());

        let asked_before = model.requests().len();
        let task = caller.call("task/add", json!({"session": session, "text": text}));
        world.await_task(task["id"].as_str().unwrap(), "done");
        assert_eq!(model.requests().len(), asked_before + 1);
        assert!(model.last().latest().ends_with(text), "{:?}", model.last().latest());
    }
    assert!(!world.has("ran"));
    assert!(caller.list("terminal/list", json!({})).is_empty());
    let sessions = caller.list("session/list", json!({}));
    assert_eq!((sessions.len(), &sessions[0]["permissions"]), (1, &json!("auto")));
}

#[test]
fn small_pages_give_each_item_once_and_in_order() {
    let model = Model::running();
    let world = World::with(&model);
    let mut caller = world.caller();
    for number in 0..5 {
        caller.call("session/create", json!({"name": format!("session {number}")}));
        caller.ask(json!("s1"), &format!("echo marker {number}"));
        caller.call("schedule/add", json!({"session": "s1", "text": "later", "at": "in 2h"}));
        world.write(format!("file{number}"), "");
    }
    for (method, mut params) in [
        ("session/list", json!({})),
        ("session/list", json!({"order": "newest_first"})),
        ("transcript/list", json!({"session": "s1"})),
        ("transcript/list", json!({"session": "s1", "order": "newest_first"})),
        ("transcript/search", json!({"query": "marker"})),
        ("event/list", json!({"session": "s1"})),
        ("history/list", json!({"session": "s1"})),
        ("terminal/list", json!({})),
        ("schedule/list", json!({})),
        ("audit/list", json!({})),
        ("command/list", json!({})),
        ("file/search", json!({"query": "file"})),
    ] {
        let whole = caller.list(method, params.clone());
        assert!(whole.len() >= 5, "{method} gave {whole:?}");
        params["limit"] = json!(2);
        assert!(caller.call(method, params.clone())["next"].is_string(), "{method} ignores its limit");
        assert_eq!(caller.list(method, params), whole, "{method}");
    }
}

#[test]
fn a_transcript_that_grows_between_pages_gives_each_item_once() {
    let model = Model::running();
    let world = World::with(&model);
    let mut caller = world.caller();
    caller.ask(json!({}), "echo one");
    caller.ask(json!("s1"), "echo two");
    let whole = caller.list("transcript/list", json!({"session": "s1", "order": "newest_first"}));
    let first = caller.call("transcript/list", json!({"session": "s1", "order": "newest_first", "limit": 2}));
    caller.ask(json!("s1"), "echo three");
    let rest =
        caller.list("transcript/list", json!({"session": "s1", "order": "newest_first", "after": first["next"]}));
    assert!(!rest.is_empty());
    assert_eq!([first["items"].as_array().unwrap().clone(), rest].concat(), whole);
}

/// What a subscriber to one session's transcript and events has put together.
#[derive(Default)]
struct Follower {
    items: Vec<Value>,
    cursor: Value,
    events: Vec<Value>,
}

impl Follower {
    fn subscribe(&self, caller: &mut Caller) {
        caller.call("transcript/subscribe", json!({"session": "s1", "after": self.cursor}));
        caller.call("event/subscribe", json!({"session": "s1", "after": self.events.last().map(|event| &event["id"])}));
    }

    /// Also ends when `ws api` does.
    fn read_until(&mut self, caller: &mut Caller, is_enough: impl Fn(&Self) -> bool) {
        while !is_enough(self)
            && let Some(message) = caller.receive(|_| true)
        {
            let params = &message["params"];
            if message["method"] == "event/added" {
                self.events.extend(params["events"].as_array().unwrap().iter().cloned());
            } else if message["method"] == "transcript/changed" {
                assert_eq!(params["is_fresh"], self.cursor.is_null(), "{params}");
                self.cursor = params["cursor"].clone();
                for item in params["items"].as_array().unwrap() {
                    self.take(item);
                }
            }
        }
    }

    fn take(&mut self, item: &Value) {
        let Some(known) = self.items.iter_mut().find(|known| known["id"] == item["id"]) else {
            return self.items.push(item.clone());
        };
        assert!(known["status"] == "pending" || known["status"] == "running", "{item} came again after its end");
        *known = item.clone();
    }
}

#[test]
fn a_subscription_goes_on_from_its_cursor_after_a_restart() {
    let model = Model::replying([
        vec![say("First."), shell("echo one")],
        vec![say("Second."), shell("until [ -e go ]; do sleep 0.05; done; echo two")],
        vec![say("Third."), shell("echo three | tee three")],
    ]);
    let world = World::with(&model);
    let mut caller = world.caller();
    caller.call("session/create", json!({}));
    let mut follower = Follower::default();
    follower.subscribe(&mut caller);
    let sent = caller.call("message/send", json!({"session": "s1", "text": "go"}));
    follower.read_until(&mut caller, |it| it.items.iter().any(|item| item["terminal"] == "t2"));

    world.ws(&["server", "restart"]);
    follower.read_until(&mut caller, |_| false);
    assert_eq!(follower.items.last().unwrap()["status"], "running");
    world.write("go", "");
    model.await_request(2);

    let mut caller = world.caller();
    follower.subscribe(&mut caller);
    let turn = caller.call("turn/wait", json!({"turn": sent["turn"]}));
    assert_eq!((&turn["state"], &turn["answer"]), (&json!("done"), &json!("Done.")));
    // The session's changes are measured after its turn, which adds the last event.
    world.await_session("s1", |it| it["diff"]["added"] == 1);
    let events = caller.list("event/list", json!({"session": "s1"}));
    let items = caller.list("transcript/list", json!({"session": "s1"}));
    // All that was due has come before those replies.
    caller.end_input();
    follower.read_until(&mut caller, |_| false);
    assert_eq!(follower.events, events);
    assert_eq!(follower.items, items);
    assert_eq!(follower.items.iter().filter(|item| item["kind"] == "tool" && item["status"] == "done").count(), 3);
}

#[test]
fn a_call_with_an_idempotency_key_acts_once_even_on_another_connection() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let send =
        |key: &str| json!({"method": "message/send", "params": {"session": {}, "text": "hi"}, "idempotency_key": key});
    let mut caller = world.caller();
    let first = caller.request(send("one"))["result"].clone();
    assert_eq!(first["session"], "s1");
    assert_eq!(caller.request(send("one"))["result"], first);
    assert_eq!(world.caller().request(send("one"))["result"], first);
    assert_eq!(world.caller_with("read").request(send("one"))["error"]["data"]["name"], "forbidden");
    caller.call("turn/wait", json!({"turn": first["turn"]}));
    assert_eq!((caller.list("session/list", json!({})).len(), model.requests().len()), (1, 1));

    let mut changed = send("one");
    changed["params"]["text"] = json!("bye");
    assert_has(caller.request(changed)["error"]["message"].to_string(), "other parameters");

    // The repeat is on its way before the first has been answered.
    for id in ["a", "b"] {
        let mut request = send("two");
        request["jsonrpc"] = json!("2.0");
        request["id"] = json!(id);
        caller.send_line(&request.to_string());
    }
    for id in ["a", "b"] {
        assert_eq!(caller.receive(|reply| reply["id"] == id).unwrap()["result"]["session"], "s2");
    }
    assert_eq!(caller.list("session/list", json!({})).len(), 2);
}

#[test]
fn the_audit_names_the_client_that_answered() {
    let model = Model::replying([vec![shell("echo approved")]]);
    let world = World::asking(&model);
    let session = world.ws(&["new", "--permissions", "manual", "go"]);
    let request = world.await_request(&session);
    let mut caller = world.caller();
    caller.call("initialize", json!({"client": "pocket-approver"}));
    let answer = json!({"request": request["id"], "verdict": "approve"});
    caller.call("request/answer", answer.clone());
    assert_eq!(caller.outcome("request/answer", answer), "not_found");
    assert_has(world.result(&session), "approved");
    let audit = caller.list("audit/list", json!({}));
    assert!(audit.iter().any(|entry| entry["why"].as_str().unwrap().contains("pocket-approver")), "{audit:#?}");
    assert_has(world.ws(&["audit"]), "pocket-approver");
}

#[test]
fn a_key_gives_no_caller_the_reply_of_one_with_other_scopes() {
    let world = World::new();
    let status = json!({
        "method": "command/run",
        "params": {"session": world.ws(&["new"]), "name": "status"},
        "idempotency_key": "shared",
    });
    let mut without = world.caller_with("shell");
    assert_eq!(without.request(status.clone())["error"]["data"]["name"], "forbidden");
    assert!(world.caller().request(status.clone())["result"]["text"].is_string());
    assert_eq!(without.request(status)["error"]["data"]["name"], "forbidden");
    let unknown = json!({"session": "s1", "name": "nonesuch"});
    assert_eq!(world.caller_with("message").outcome("command/run", unknown), "not_found");
}

#[test]
fn removing_sessions_between_two_pages_skips_no_other() {
    let world = World::new();
    let mut caller = world.caller();
    for _ in 0..4 {
        caller.call("session/create", json!({}));
    }
    let first = caller.call("session/list", json!({"limit": 2}));
    for session in ["s1", "s2"] {
        caller.call("session/remove", json!({"session": session}));
    }
    let rest = caller.list("session/list", json!({"after": first["next"]}));
    assert_eq!(rest.iter().map(|session| &session["id"]).collect::<Vec<_>>(), ["s3", "s4"]);
}

#[test]
fn it_leaves_when_its_caller_dies_during_a_wait() {
    let world = World::new();
    let terminal = world.start("sleep 600");
    let wait = json!({"jsonrpc": "2.0", "id": 1, "method": "terminal/wait", "params": {"terminal": terminal}});
    let mut api = world.command(&["api"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(api.stdin.take().unwrap(), "{wait}").unwrap();
    drop(api.stdout.take());
    until("it has left", || api.try_wait().unwrap().is_some());
    api.wait().unwrap();
}
