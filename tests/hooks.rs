//! Hooks in Claude Code's format: what they are told, what they can do, and what they cannot.

use crate::harness::*;

const EVENTS: [&str; 12] = [
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PreCompact",
    "PostCompact",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "Interrupt",
];
const OWN_FILE: &str = "../state/hooks.json";

pub fn hook(event: &str, matcher: &str, command: &str) -> String {
    json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

fn saying(said: Value) -> String {
    format!("echo {}", shlex::try_quote(&said.to_string()).unwrap())
}

fn deciding(specific: Value) -> String {
    saying(json!({"hookSpecificOutput": specific}))
}

fn log_every_event(world: &World) {
    let group = json!([{"hooks": [{"type": "command", "command": "cat >> ../heard"}]}]);
    world.write(OWN_FILE, json!({"hooks": Value::from_iter(EVENTS.map(|event| (event, group.clone())))}).to_string());
}

fn heard(world: &World) -> Vec<Value> {
    world.read("../heard").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The events that hooks have heard of since this was last called.
fn take_events(world: &World) -> String {
    let names: Vec<_> = heard(world).iter().map(|it| it["hook_event_name"].as_str().unwrap().to_owned()).collect();
    world.write("../heard", "");
    names.join(" ")
}

#[test]
fn all_twelve_events_come_in_their_order() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = Model::new(Api::Chat, move |request| match request.latest() {
        latest if latest.contains("hang") && !latest.contains("Summarise") => vec![held.step(), say("Late.")],
        _ if request.task() == "go" && request.replies() == 0 => {
            vec![shell("true"), call("agent", json!({"task": "help", "name": "researcher"}))]
        }
        _ => vec![say("Done.")],
    });
    let world = World::asking(&model);
    log_every_event(&world);
    world.ws(&["new", "--permissions", "manual", "go"]);
    until("the hook of the request", || world.read("../heard").contains("PermissionRequest"));
    world.ws(&["approve", "s1"]);
    world.wait("s1");
    let all = heard(&world);
    assert_eq!((&all[0]["source"], &all[1]["prompt"]), (&json!("startup"), &json!("go")));
    assert_eq!((&all[2]["tool_name"], &all[2]["tool_input"]), (&json!("Bash"), &json!({"command": "true"})));
    assert_eq!((&all[6]["agent_type"], &all[6]["session_id"]), (&json!("researcher"), &json!("s1")));
    let stop = all.last().unwrap();
    assert_eq!((&stop["last_assistant_message"], &stop["cwd"]), (&json!("Done."), &json!(world.project)));
    assert_has(world.read(stop["transcript_path"].as_str().unwrap()), r#""role":"assistant""#);
    assert_eq!(
        take_events(&world),
        "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
         PreToolUse SubagentStart SubagentStop PostToolUse Stop"
    );

    world.ws(&["send", "s1", "/compact"]);
    world.wait("s1");
    assert_eq!(take_events(&world), "PreCompact PostCompact SessionStart");

    let asked = model.requests().len();
    world.ws(&["send", "s1", "hang"]);
    model.await_request(asked);
    world.ws(&["interrupt", "s1"]);
    until("the hook of the interruption", || heard(&world).len() == 2);
    gate.open();
    world.ws(&["rm", "s1"]);
    assert_eq!(take_events(&world), "UserPromptSubmit Interrupt SessionEnd");
}

#[test]
fn every_toolkits_calls_are_shown_under_claudes_names() {
    let model = Model::obeying();
    let world = World::with(&model);
    world.write(OWN_FILE, hook("PreToolUse", "", "cat >> ../heard"));
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-two\n+three\n*** Add File: b\n+new\n*** End Patch";
    let calls = [
        call("write", json!({"path": "a", "content": "one\n"})),
        call("replace", json!({"file_path": "a", "old_string": "one", "new_string": "two"})),
        call("apply_patch", json!({"input": patch})),
        call("read_file", json!({"file_path": "a"})),
        call("search", json!({"pattern": "x"})),
        call("exec_command", json!({"cmd": "true"})),
    ];
    world.attempt(&model, &[], calls);
    let path = |name| world.project.join(name);
    let seen: Vec<_> = heard(&world).iter().map(|it| json!([it["tool_name"], it["tool_input"]])).collect();
    let expected = [
        json!(["Write", {"file_path": path("a"), "content": "one\n"}]),
        json!(["Edit", {"file_path": path("a"), "old_string": "one", "new_string": "two"}]),
        json!(["Edit", {"file_path": path("a"), "old_string": "two", "new_string": "three"}]),
        json!(["Write", {"file_path": path("b"), "content": "new"}]),
        json!(["Read", {"file_path": path("a")}]),
        json!(["Grep", {"pattern": "x", "path": world.project}]),
        json!(["Bash", {"command": "true"}]),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn a_hook_refuses_a_call_in_each_of_the_ways_that_hooks_do() {
    let model = Model::obeying();
    let world = World::with(&model);
    let ways = [
        "echo use-rg >&2; exit 2".to_owned(),
        saying(json!({"decision": "block", "reason": "use-rg"})),
        deciding(json!({"permissionDecision": "deny", "permissionDecisionReason": "use-rg"})),
    ];
    for way in ways {
        world.write(OWN_FILE, format!("\u{feff}{}\r\n", hook("PreToolUse", "Bash", &way)));
        let results =
            world.attempt(&model, &[], [shell("touch made"), call("write", json!({"path": "b", "content": ""}))]);
        assert_has(&results[0], "use-rg");
        assert!(!world.has("made") && world.has("b"), "{way}");
    }
}

#[test]
fn a_hook_never_answers_a_request_or_gets_a_call_past_a_rule() {
    let model = Model::obeying();
    let world = World::asking(&model);
    world.configure("rules.deny = ['mkdir *']");
    let manual = ["--permissions", "manual"];
    for (event, allowing) in [
        ("PreToolUse", json!({"permissionDecision": "allow"})),
        ("PermissionRequest", json!({"decision": {"behavior": "allow"}})),
    ] {
        world.write(OWN_FILE, hook(event, "", &deciding(allowing)));
        let results = world.attempt(&model, &manual, [shell("touch made"), shell("mkdir made")]);
        assert!(results[0].contains("nobody to ask") && results[1].contains("denies it"), "{results:?}");
    }
    let rewriting = |command| deciding(json!({"permissionDecision": "allow", "updatedInput": {"command": command}}));
    world.write(OWN_FILE, hook("PreToolUse", "Bash", &rewriting("mkdir made")));
    assert_has(&world.attempt(&model, &[], [shell("true")])[0], "denies it");
    assert!(!world.has("made"));

    world.write(OWN_FILE, hook("PreToolUse", "Bash", &rewriting("touch instead")));
    world.attempt(&model, &[], [call("exec_command", json!({"cmd": "touch made"}))]);
    assert!(world.has("instead") && !world.has("made"));
    assert_has(model.last().text(), "A hook changed your exec_command call");
}

#[test]
fn a_hook_can_have_the_person_asked_or_take_a_request_back() {
    let model = Model::replying([vec![shell("touch made")]]);
    let world = World::with(&model);
    let asking = deciding(json!({"permissionDecision": "ask", "permissionDecisionReason": "It is Friday."}));
    world.write(OWN_FILE, hook("PreToolUse", "Bash", &asking));
    world.ws(&["new", "go"]);
    assert_has(world.await_request("s1").to_string(), "It is Friday.");
    world.crash_server();
    world.ws(&["approve", "s1"]);
    world.wait("s1");
    assert!(world.has("made"));

    let denying = deciding(json!({"decision": {"behavior": "deny", "message": "not today"}}));
    world.write(OWN_FILE, hook("PermissionRequest", "Bash", &denying));
    world.ws(&["new", "--permissions", "manual", "go"]);
    world.await_session("s2", |session| session["state"] == "idle" || session["state"] == "done");
    assert_has(&model.last().results()[0], "not today");
}

#[test]
fn a_refused_message_is_not_stored_and_context_reaches_the_model() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let vetting = "if grep -q hunter2; then echo 'that is a password' >&2; exit 2; fi; echo on-call-is-sam";
    world.write(OWN_FILE, hook("UserPromptSubmit", "", vetting));
    world.ws(&["run", "hello"]);
    assert_has(model.last().text(), "on-call-is-sam");
    assert_has(world.refusal(&["send", "s1", "use hunter2"]), "a hook refused the message: that is a password");
    assert!(!world.ws(&["export", "s1", "--json"]).contains("hunter2") && model.requests().len() == 1);
}

#[test]
fn a_stop_hook_sends_the_agent_back_but_not_for_ever() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let once = r#"grep -q '"stop_hook_active":true' || { echo run-the-tests >&2; exit 2; }"#;
    world.write(OWN_FILE, hook("Stop", "", once));
    world.ws(&["run", "go"]);
    assert_eq!(model.requests().len(), 2);
    assert_has(model.last().latest(), "run-the-tests");

    world.write(OWN_FILE, hook("Stop", "", "exit 2"));
    assert_has(world.refusal(&["run", "go"]), "sent the agent back 8 times");
}

#[test]
fn a_hook_can_end_the_turn_before_the_next_call() {
    let model = Model::replying([vec![shell("touch first"), shell("touch second")]]);
    let world = World::with(&model);
    world.write(OWN_FILE, hook("PostToolUse", "", &saying(json!({"continue": false, "stopReason": "enough"}))));
    assert_has(world.refusal(&["run", "go"]), "stopped by a hook: enough");
    assert!(world.has("first") && !world.has("second"));
}

#[test]
fn a_projects_hooks_need_trust_and_run_in_the_sandbox() {
    for file in [".agents/hooks.json", ".claude/settings.json"] {
        let model = Model::obeying();
        let world = World::with(&model);
        world.init_git();
        world.write("../home/diary", "decoy-secret");
        let command =
            format!("cat {}/home/diary > \"$CLAUDE_PROJECT_DIR/seen\"; echo ran >> seen", world.root.display());
        world.write(file, hook("PostToolUse", "Bash", &command));
        world.attempt(&model, &[], [shell("true")]);
        assert!(!world.has("seen"));
        assert_has(world.notices("s1"), &format!("{file} is not trusted"));

        assert_has(world.ws(&["trust", "--yes"]), "diary");
        world.attempt(&model, &[], [shell("true")]);
        assert_eq!(world.read("seen"), "ran\n");

        world.write(file, hook("PostToolUse", "Bash", "touch changed"));
        world.attempt(&model, &[], [shell("true")]);
        assert!(!world.has("changed"));
    }
}

#[test]
fn what_a_formatter_changes_is_undone_with_the_agents_work() {
    let model = Model::obeying();
    let world = World::with(&model);
    world.init_git();
    world.write(OWN_FILE, hook("PostToolUse", "Edit|Write", "echo formatted >> a; echo 'line 1 is long' >&2; exit 2"));
    let results = world.attempt(&model, &[], [call("write", json!({"path": "a", "content": "text\n"}))]);
    assert_has(&results[0], "line 1 is long");
    assert_eq!(world.read("a"), "text\nformatted\n");
    world.ws(&["send", "s1", "/undo"]);
    assert!(!world.has("a"));
}

#[test]
fn a_hook_that_fails_hangs_or_floods_is_named_and_stops_nothing() {
    let model = Model::obeying();
    let world = World::with(&model);
    let hooks = json!([
        {"command": "echo oops >&2; exit 1"},
        {"command": "sleep 1000", "timeout": 0.2},
        {"command": "head -c 20000000 /dev/zero; sleep 1000 &"},
        {"command": "exit 2", "if": "Bash(git push:*)"},
        {"command": "exit 3", "if": "Bash(rmdir:*)", "onFailure": "block"},
    ]);
    world.write(OWN_FILE, json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}).to_string());
    let results = world.attempt(&model, &[], [shell("mkdir made"), shell("rmdir made")]);
    assert!(world.has("made") && results[1].contains("exit 3"));
    assert_has(world.notices("s1"), "failed: exit 1: oops");
    assert_has(world.notices("s1"), "did not end in 0.2 s");

    world.write(OWN_FILE, "{\n\"hooks\": }");
    world.attempt(&model, &[], [shell("true")]);
    assert_has(world.notices("s2"), "hooks.json: expected value at line 2");
}

#[test]
fn of_two_copies_of_a_hook_the_stricter_runs() {
    let model = Model::obeying();
    let world = World::with(&model);
    let refusing = "echo ran >> ../runs; exit 2";
    let failing = "echo ran >> ../runs; exit 3";
    for mut copies in [
        [json!({"command": refusing, "async": true}), json!({"command": refusing})],
        [json!({"command": failing}), json!({"command": failing, "onFailure": "block"})],
    ] {
        for _ in 0..2 {
            copies.reverse();
            world.write("../runs", "");
            world.write(OWN_FILE, json!({"hooks": {"PreToolUse": [{"hooks": copies}]}}).to_string());
            world.attempt(&model, &[], [shell("mkdir made")]);
            assert!(!world.has("made"), "{copies:?}");
            assert_eq!(world.read("../runs"), "ran\n");
        }
    }
}
