//! Outside agents over ACP, played by a scripted one.

mod conversation;
mod seats;

use crate::harness::*;

pub fn world() -> World {
    let mut world = World::new();
    world.add_fake_agent();
    world
}

pub fn start(world: &World, script: &str) -> String {
    world.ws(&["new", "--agent", "fake", script])
}

fn count(world: &World, session: &str, text: &str) -> usize {
    world.events(session).iter().filter(|event| event["type"] == "reply" && event.to_string().contains(text)).count()
}

#[test]
fn everything_that_an_agent_says_is_in_the_transcript_and_the_rail() {
    let world = world();
    let window = world.open(160, 40);
    window
        .press("\x07")
        .sees("None yet")
        .press("\x0f")
        .sees("Agent for a new session")
        .sees_row(&["plain", "fake-agent"]);
    window.enter("plain").sees("plain · host").press(ESC).sees("Message, /command");
    window.enter("think weighing it\nplan write the parser\nedit a.rs\nspend\nsay **All** done");
    window.sees("∴ weighing it").sees("● write the parser").sees_row(&["✓ edit", "a.rs", "+1 −1"]).sees("  All done");
    window.sees_row(&["plain", "120", "1"]).sees("host, by its own rules").sees("context 25%").sees("$0.25");
    window.enter("spend").sees("$0.50").sees_row(&["plain", "240"]);
    let agent = &world.json(&["show", "s1"])["agents"][0];
    assert_eq!(
        [&agent["input_tokens"], &agent["cached_tokens"], &agent["files"][0]],
        [&json!(200), &json!(80), &json!("a.rs")]
    );
    assert_eq!(world.json(&["usage"])[0]["cost_usd"], 0.5);
}

#[test]
fn its_modes_models_and_commands_are_offered_in_the_composer() {
    let world = world();
    let window = world.open_with(&["--agent", "fake"], 120, 30);
    window.enter("say hello").sees("fake · careful").press("\t").sees("fake · bold");
    window.enter("/model").sees("Large").enter("large").sees("The m is large");
    window.press("/ti").sees("Tidy the code").press("\t").enter("all").sees("tidied all");
    window.enter("recall").sees("large bold");
    assert_has(world.refusal(&["send", "s1", "/model huge"]), "it has: small, large");
    assert_has(world.refusal(&["run", "--agent", "fake", "--model", "huge", "say no"]), "it has: small, large");
    assert_has(world.ws(&["run", "--agent", "fake", "--model", "Large", "recall"]), "large careful");
}

#[test]
fn figures_that_cannot_be_known_stay_unknown() {
    let world = world();
    world.ws(&["run", "--agent", "fake", "run true"]);
    let agent = &world.json(&["show", "s1"])["agents"][0];
    assert_eq!(
        [&agent["input_tokens"], &agent["cost_usd"], &agent["tool_calls"]],
        [&Value::Null, &Value::Null, &json!(1)]
    );
}

#[test]
fn requests_join_the_queue_and_are_answered_by_kind() {
    let world = world();
    world.configure("rules.deny = ['rm *']\nrules.allow = ['make *']");
    let session = start(&world, "ask make it");
    for (command, kind) in
        [(&["approve"][..], "allow_once"), (&["approve", "--always"], "allow_always"), (&["deny"], "reject_once")]
    {
        assert_eq!(world.await_session(&session, |it| it["state"] == "waiting")["requests"][0]["subject"], "make it");
        world.ws(&[command, &[&session]].concat());
        assert_eq!(world.answer(&session), kind);
        world.ws(&["send", &session, "ask make it"]);
    }
    assert_eq!(world.ws(&["run", "--agent", "fake", "ask make it"]), "reject_once");
    assert_eq!(world.ws(&["run", "--agent", "fake", "--permissions", "accept-all", "ask make it"]), "allow_once");
    assert_eq!(world.ws(&["run", "--agent", "fake", "--permissions", "accept-all", "ask true; rm x"]), "reject_once");
}

#[test]
fn a_cancel_answers_the_request_and_keeps_the_process() {
    let world = world();
    let session = start(&world, "pid");
    let pid = world.answer(&session);
    world.ws(&["send", &session, "ask make it"]);
    world.await_session(&session, |it| it["state"] == "waiting");
    world.ws(&["interrupt", &session]);
    assert_eq!(world.await_file("../home/outcome"), "cancelled\n");
    assert_eq!((world.answer(&session).as_str(), world.wait(&session).as_str()), ("interrupted", "idle"));
    assert_eq!(world.ws(&["run", "--resume", &session, "pid"]), pid);
}

#[test]
fn a_crash_of_the_server_loses_and_repeats_nothing() {
    let world = world();
    let session =
        start(&world, "say before\nrun echo ran >> log; read -s line; echo got $line\nsay  half\ngate go\nask make it");
    world.await_terminal("t1", "waiting");
    world.crash_server();
    world.ws(&["term", "send", "t1", "this", "--enter"]);
    let window = world.open(120, 30);
    window.sees("got this").sees("half");
    world.crash_server();
    world.write("go", "");
    world.await_session(&session, |it| it["requests"][0].is_object());
    world.crash_server();
    world.ws(&["approve", &session]);
    assert_eq!(world.answer(&session), "allow_once");
    assert_eq!(
        (world.read("log").as_str(), count(&world, &session, "before"), count(&world, &session, "half")),
        ("ran\n", 1, 1)
    );
    assert_eq!(world.read("../home/conversation").matches("say before").count(), 1);
}

#[test]
fn a_conversation_resumes_in_a_new_process_with_its_choices() {
    let mut world = world();
    let session = start(&world, "say one");
    world.answer(&session);
    world.ws(&["send", &session, "/mode bold"]);
    world.await_session(&session, |it| it["agents"][0]["outside"]["mode"] == "bold");
    world.ws(&["server", "stop"]);
    assert!(world.processes("pipes").is_empty());
    assert_eq!(world.ws(&["run", "--resume", &session, "recall"]), "small bold 'say one;recall;'");
    assert_eq!(count(&world, &session, "replayed history"), 0);
    world.ws(&["stop", &session]);
    world.set("FAULT", "forgets");
    let output = world.command(&["run", "--resume", &session, "recall"]).output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "fake starts afresh");
}

#[test]
fn a_broken_agent_gets_its_fix_and_its_stderr_and_others_go_on() {
    let mut world = world();
    let healthy = start(&world, "gate go\nsay still here");
    assert_has(
        world.refusal(&["run", "--agent", "nobody", "x"]),
        "there are ws, claude, codex, opencode, gemini, confined, fake, plain",
    );
    let crashed = world.refusal(&["run", "--agent", "fake", "say partly\ncrash"]);
    ["fake ended (exit 3)", "panic: out of cheese"].iter().for_each(|part| assert_has(&crashed, part));
    for (fault, parts) in [
        ("login", ["`opencode auth login`", "no credentials found"]),
        ("junk", ["It printed: junk", "usage: fake-agent"]),
    ] {
        world.set("FAULT", fault);
        let refusal = world.refusal(&["run", "--name", fault, "--agent", "fake", "say kept"]);
        parts.iter().for_each(|part| assert_has(&refusal, part));
    }
    world.set("FAULT", "");
    assert_eq!(world.ws(&["run", "--resume", "login"]), "kept");
    world.write("go", "");
    assert_eq!(world.answer(&healthy), "still here");
    world.set("PATH", "/nowhere");
    let missing = world.refusal(&["run", "--agent", "claude", "x"]);
    assert_has(missing, "`npm install -g @agentclientprotocol/claude-agent-acp` installs it");
    world.set("PATH", "/usr/bin:/bin");
}

#[test]
fn a_command_out_of_reach_gets_a_view_only_pane() {
    let world = world();
    let window = world.open_with(&["--agent", "plain"], 140, 36);
    window.enter("late go").sees_row(&["t1 make slow", "view only"]).sees("output comes at exit").sees_row(&[
        "t1 make slow",
        "plain",
        "0:0",
    ]);
    for refused in [&["term", "send", "t1", "x"][..], &["term", "kill", "t1"]] {
        assert_has(world.refusal(refused), "t1 is view-only: its agent runs the command itself");
    }
    window.press(F8).sees("i type").press("k").sees("t1 is view-only");
    world.write("go", "");
    assert_eq!(world.await_terminal("t1", "exited")["exit_code"], 3);
    world.await_output("t1", "all at once");
}

#[test]
fn snapshots_replace_and_deltas_append_and_neither_is_stored() {
    for way in ["deltas", "snapshots"] {
        let world = world();
        let session = world.ws(&["new", "--agent", "plain", &format!("flood {way}")]);
        world.await_output("t1", "line 1999");
        let history = world.ws(&["term", "screen", "t1", "--history"]);
        let numbers: Vec<usize> =
            history.lines().filter_map(|line| line.strip_prefix("line ")?.split(' ').next()?.parse().ok()).collect();
        assert_eq!(numbers, (0..2000).collect::<Vec<_>>(), "{way}");
        world.write("go", "");
        world.answer(&session);
        assert!(json!(world.events(&session)).to_string().len() < 50_000);
    }
}

#[test]
fn files_and_terminals_are_served_within_the_agents_own_reach() {
    let world = world();
    world.write("a.txt", "one\ntwo\nthree\n");
    world.write("../home/secret", "decoy\ndecoy\n");
    let run = |options: &[&str], script: &str| world.ws(&[&["run", "--agent", "plain"], options, &[script]].concat());
    assert_eq!(run(&[], "read a.txt"), r#"{"content": "two\n"}"#);
    assert_has(run(&[], "read nothing"), "-32002");
    assert_eq!((run(&[], "write b.txt").as_str(), world.read("b.txt").as_str()), ("{}", "new\n"));
    let ran: Value = serde_json::from_str(&run(&[], "terminal echo \"$V\"; exit 4")).unwrap();
    assert_eq!((&ran["output"], &ran["exitStatus"]["exitCode"]), (&json!("a 'b"), &json!(4)));
    assert_has(run(&[], "read ../home/secret"), "decoy");
    assert_has(run(&["--env", "sandbox"], "read ../home/secret"), "beyond the sandbox");
    assert_has(run(&["--mode", "plan"], "write c.txt"), "beyond the sandbox");
    assert!(!world.has("c.txt"));
}

#[test]
fn what_an_agent_says_unprompted_is_a_turn_of_its_own() {
    let world = world();
    let session = start(&world, "later go\nsay soon");
    assert_eq!(world.answer(&session), "soon");
    world.write("go", "");
    world.await_session(&session, |it| it["state"] == "idle" && it["agents"][0]["status"] == "unprompted");
}

fn delegating(script: &str) -> (Model, World) {
    let model = Model::replying([vec![call("agent", json!({"name": "fake", "task": script}))]]);
    let mut world = World::asking(&model);
    world.add_fake_agent();
    world.write("../home/secret", "decoy");
    world.write("../home/.local/share/opencode/auth.json", "its-login");
    (model, world)
}

#[test]
fn a_sub_agent_stays_in_its_parents_sandbox() {
    let (model, world) = delegating(
        "run cat ~/secret; touch made ../escaped; read -s line; echo $line\nopen $XDG_DATA_HOME/opencode/auth.json",
    );
    let session = world.ws(&["new", "go"]);
    assert_eq!(world.await_terminal("t1", "waiting")["reach"], "contained");
    assert_eq!(world.json(&["show", &session])["agents"][1]["confinement"], "ws's sandbox");
    world.ws(&["term", "send", "t1", "typed", "--enter"]);
    world.answer(&session);
    let result = &model.last().results()[0];
    ["its-login", "typed"].iter().for_each(|part| assert_has(result, part));
    assert_lacks(result, "decoy");
    assert!(world.has("made") && !world.has("../escaped"));
    until("the sub-agent's process to go", || world.processes("pipes").is_empty());
}

#[test]
fn a_sub_agent_keeps_its_parents_mode_or_is_refused() {
    let (model, world) = delegating("run touch made");
    world.ws(&["run", "--env", "host", "go"]);
    assert_has(&model.last().results()[0], "nobody to ask");
    world.ws(&["run", "--permissions", "accept-all", "--mode", "researcher", "go"]);
    assert_has(&model.last().results()[0], READ_ONLY);
    world.configure("sandbox.network = false");
    world.ws(&["run", "--permissions", "accept-all", "go"]);
    assert_has(&model.last().results()[0], "needs the network");
    assert!(!world.has("made"));
}

#[test]
fn a_limit_pauses_an_outside_agent_too() {
    let world = world();
    world.configure("limits.turns = 2");
    let session = start(&world, "run true\nrun true\nrun sleep 1\nrun sleep 1\nrun touch too-far");
    assert_eq!(
        world.await_session(&session, |it| it["state"] == "waiting")["requests"][0]["action"],
        "go on past a limit"
    );
    world.ws(&["approve", &session]);
    world.answer(&session);
    assert!(!world.has("too-far") && world.read("../home/conversation").ends_with("Continue.;"));
}
