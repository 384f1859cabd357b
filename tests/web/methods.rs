//! The methods that a client without a disk or a keeper needs: keys, scrollback, images, workflows and MCP servers.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::client::Served;
use crate::harness::*;

const WORKFLOW: &str = "inputs:\n  word:\nsteps:\n  - id: one\n    check: echo {{trigger.payload.word}}\n";

fn has_row(changed: &Value, text: &str) -> bool {
    changed["changed_rows"].as_array().unwrap().iter().any(|row| row["text"].as_str().unwrap().contains(text))
}

#[test]
fn keys_reach_a_program_in_order_as_it_asked_for_them_and_resize_nothing() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    for subscribes in [false, true] {
        let terminal = world.start(r"stty raw -echo; printf '\033[?1h\033[?2004hready'; cat -v");
        world.await_output(&terminal, "ready");
        let mut socket = served.socket(&served.token("read,shell"));
        if subscribes {
            socket.call("terminal/subscribe", json!({"terminal": terminal}));
        }
        for wrong in [json!({"key": "hyper-x"}), json!({}), json!({"key": "a", "text": "a"})] {
            let params = json!({"terminal": terminal, "inputs": [{"text": "never"}, wrong]});
            assert_eq!(socket.outcome("terminal/input", params), "invalid_params");
        }
        let inputs =
            json!([{"key": "up"}, {"key": "C-a"}, {"key": "S-tab"}, {"key": "M-x"}, {"paste": "p"}, {"key": "f5"}]);
        socket.send("terminal/input", json!({"terminal": terminal, "inputs": inputs}));
        for number in 0..30 {
            socket.send("terminal/input", json!({"terminal": terminal, "inputs": [{"text": number.to_string()}]}));
        }
        let numbers: String = (0..30).map(|number| number.to_string()).collect();
        let echo = format!("ready^[OA^A^[[Z^[x^[[200~p^[[201~^[[15~{numbers}");
        world.await_output(&terminal, &echo);
        if subscribes {
            let changed = socket.notification("terminal/changed", |it| has_row(it, &echo));
            assert_eq!([&changed["cols"], &changed["rows"]], [120, 40]);
        }
        world.ws(&["term", "kill", &terminal]);
        let late = json!({"terminal": terminal, "inputs": [{"key": "a"}]});
        assert_eq!(served.outcome(&served.token("shell"), "terminal/input", late), "failed");
    }
}

#[test]
fn rows_have_their_widths_and_scrollback_comes_newest_first() {
    let world = World::new();
    let terminal = world.start(r"printf '\033[31m%0130d\033[0m\n日e\314\201\n'; seq 100; printf 'a日👍🏽'; cat");
    world.await_output(&terminal, "a日");
    let mut caller = world.caller_with("read");
    caller.call("terminal/subscribe", json!({"terminal": terminal}));
    let first = caller.receive(|message| message["method"] == "terminal/changed").unwrap();
    let on_screen = &first["params"]["changed_rows"];
    assert_eq!([&on_screen[0]["widths"], &on_screen[39]["widths"]], [&Value::Null, &json!("1220")]);

    let rows = caller.list("terminal/list_history", json!({"terminal": terminal, "limit": 7}));
    let texts: Vec<_> = rows.iter().map(|row| row["text"].as_str().unwrap()).collect();
    let mut expected: Vec<_> = (1..=61).rev().map(|number| number.to_string()).collect();
    expected.extend(["日e\u{301}".into(), "0".repeat(10), "0".repeat(120)]);
    assert_eq!(texts, expected);
    assert_eq!(rows[61]["widths"], "210");
    assert_has(rows[62]["styled"].as_str().unwrap(), "31m0000000000\x1b[");
}

#[test]
fn a_transcripts_images_and_events_are_fetched_one_at_a_time() {
    let model = Model::replying([vec![call("read", json!({"path": "read.png"}))]]);
    let world = World::with(&model);
    let png = |name: &str| [b"\x89PNG\r\n\x1a\n", name.as_bytes()].concat();
    for name in ["sent.png", "read.png"] {
        world.write(name, png(name));
    }
    world.ws(&["run", "what is in sent.png? decoy-0123456789"]);
    world.ws(&["run", "another session"]);
    world.write(".env", "LATE_SECRET=decoy-0123456789\n");
    world.ask("s1", "again");

    let mut caller = world.caller_with("read");
    let items = caller.list("transcript/list", json!({"session": "s1"}));
    assert!(items[2].get("images").is_none());
    for (item, name) in items.iter().zip(["sent.png", "read.png"]) {
        let id = item["images"][0].as_str().unwrap();
        let image = caller.call("image/get", json!({"session": "s1", "image": id}));
        assert_eq!(image, json!({"media_type": "image/png", "data": BASE64_STANDARD.encode(png(name))}));
        assert_eq!(caller.outcome("image/get", json!({"session": "s2", "image": id})), "not_found");
        let event = caller.call("event/get", json!({"session": "s1", "event": id.split('.').next()}));
        assert_lacks(event.to_string(), image["data"].as_str().unwrap());
    }
    assert_eq!(caller.outcome("image/get", json!({"session": "s1", "image": items[2]["id"]})), "not_found");
    let prompt = items[0]["id"].as_str().unwrap().split('.').next();
    let event = caller.call("event/get", json!({"session": "s1", "event": prompt}));
    assert_eq!([&event["type"], &event["text"]], ["prompt", "what is in sent.png? [secret:LATE_SECRET]"]);
}

#[test]
fn a_workflow_is_saved_only_when_sound_and_unchanged_since_it_was_read() {
    let world = World::with(&Model::replying([]));
    let mut caller = world.caller();
    let mut mistake = |text: &str| caller.call("workflow/check", json!({"text": text}))["error"].clone();
    assert_eq!(mistake(WORKFLOW), Value::Null);
    assert_has(mistake("steps:\n  - id: one\n").to_string(), "steps[0] (one): it needs one of");
    assert_has(mistake("steps:\n  - {id: one, prompt: a, agent: nobody}\n").to_string(), "no agent is called");

    let mut save = |name: &str, text: &str, sha256: &Value| {
        caller.outcome("workflow/save", json!({"name": name, "text": text, "sha256": sha256}))
    };
    assert_eq!(save("mine", "steps: []", &Value::Null), "invalid_params");
    assert_eq!(save("../mine", WORKFLOW, &Value::Null), "failed");
    assert!(!world.has(".agents"));
    assert_eq!(save("Mine", WORKFLOW, &Value::Null), "ok");
    assert_eq!(save("mine", WORKFLOW, &Value::Null), "failed");
    assert_has(world.ws(&["workflow", "run", "mine", "--input", "word=flowed"]), "flowed");

    let get = |name: &str| world.caller_with("read").call("workflow/get", json!({"name": name}));
    let read = get("mine");
    assert_eq!(
        [&read["text"], &read["path"]],
        [&json!(WORKFLOW), &json!(world.project.join(".agents/workflows/mine.yaml"))]
    );
    let by_hand = format!("{WORKFLOW}# by hand\n").replace('\n', "\r\n");
    world.write(".agents/workflows/mine.yaml", &by_hand);
    assert_eq!(save("mine", WORKFLOW, &read["sha256"]), "failed");
    assert_eq!(world.read(".agents/workflows/mine.yaml"), by_hand);
    assert_eq!(save("mine", WORKFLOW, &get("mine")["sha256"]), "ok");
    assert_eq!(world.read(".agents/workflows/mine.yaml"), WORKFLOW.replace('\n', "\r\n"));

    world.write("../state/workflows/own.yml", "steps: []");
    let own = get("own");
    assert_has(own["error"].to_string(), "there are no steps");
    assert_eq!(save("own", WORKFLOW, &own["sha256"]), "ok");
    assert_eq!(world.read("../state/workflows/own.yml"), WORKFLOW);

    let built_in = get("implement-review");
    assert_eq!([&built_in["path"], &built_in["error"]], [&Value::Null; 2]);
    assert_eq!(save("implement-review", WORKFLOW, &built_in["sha256"]), "ok");
    assert_eq!(world.read(".agents/workflows/implement-review.yaml"), WORKFLOW);
}

#[test]
fn editing_workflows_leads_neither_out_of_the_project_nor_around_trust() {
    let world = World::with(&Model::replying([]));
    let mut caller = world.caller();
    world.write("../other/workflows/far.yaml", WORKFLOW);
    world.sh("ln -s ../other .agents");
    for name in ["far", "../other/workflows/far.yaml"] {
        assert_ne!(caller.outcome("workflow/get", json!({"name": name})), "ok");
    }
    assert_eq!(caller.outcome("workflow/save", json!({"name": "new", "text": WORKFLOW})), "failed");
    assert!(!world.has("../other/workflows/new.yaml"));

    world.sh("rm .agents");
    let loose = "steps:\n  - {id: one, prompt: a, session_config: {permissions: accept-all}}\n";
    world.write(".agents/workflows/strangers.yaml", loose);
    let sha256 = caller.call("workflow/get", json!({"name": "strangers"}))["sha256"].clone();
    caller.call("workflow/save", json!({"name": "strangers", "text": format!("{loose}\n"), "sha256": sha256}));
    caller.call("workflow/save", json!({"name": "mine", "text": loose}));
    assert_eq!(caller.call("project/get", json!({}))["untrusted"], json!([".agents/workflows/strangers.yaml"]));
}

#[test]
fn listing_mcp_servers_starts_none_and_shows_no_key() {
    let mut world = World::with(&Model::replying([]));
    let site = Site::saying("no MCP here");
    let servers = json!({
        "mock": {"command": "mcp-mock", "env": {"KEY": "decoy"}},
        "remote": {"url": format!("{}/decoy?key=decoy", site.url), "headers": {"x-key": "decoy"}},
    });
    crate::mcp::define(&mut world, "../state/mcp.json", servers);
    let mut caller = world.caller_with("read");
    assert_eq!(
        caller.list("mcp_server/list", json!({"cwd": world.project})),
        [
            json!({"name": "mock", "state": "not started", "description": "mcp-mock", "tools": 0}),
            json!({"name": "remote", "state": "not started", "description": "127.0.0.1", "tools": 0}),
        ]
    );
    assert!(!world.has("pids") && site.visits().is_empty());

    world.ws(&["run", "hello"]);
    let listed = eventually("the servers to settle", || {
        let listed = caller.list("mcp_server/list", json!({"cwd": world.project}));
        let is_settled = listed[0]["state"] == "connected" && listed[1]["state"] == "failed";
        if is_settled { Ok(listed) } else { Err(format!("{listed:?}")) }
    });
    assert!(listed[0]["tools"].as_u64().unwrap() > 0);
}
