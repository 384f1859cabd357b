//! An agent typed into a shell is its session's agent, and its conversation can be taken elsewhere.

use crate::harness::*;

/// A repository, and the scripted interface as `gemini`. The own agent has a model too, which has to stay unused.
fn world_with_an_interface() -> (Model, World) {
    let (model, mut world) = World::repository();
    world.add_fake_agent();
    world.install("gemini", include_str!("../harness/interface.py"));
    world.add_tables("[agents.gemini]\nenvironment = 'host'");
    world.write("../home/.profile", format!("PATH={}; PS1='$ '", world.env["PATH"]));
    (model, world)
}

/// Starts it in t1 of s1.
fn type_it_into_a_shell(world: &World) {
    world.ws(&["term", "new"]);
    type_when(world, "$", "gemini");
    world.await_output("t1", "Type your message");
}

fn type_when(world: &World, shown: &str, line: &str) {
    world.await_output("t1", shown);
    world.ws(&["term", "send", "t1", line, "--enter"]);
}

fn typed(world: &World) -> Vec<Value> {
    world.read("../typed").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn await_answer(world: &World, answer: &str) -> Value {
    world.await_session("s1", |it| it["state"] == "idle" && it["agents"][1]["status"] == answer)
}

#[test]
fn a_reply_goes_to_the_agent_in_the_shell_and_both_show_in_peek() {
    let (model, world) = world_with_an_interface();
    type_it_into_a_shell(&world);
    type_when(&world, "Type your message", "echo first");
    assert_eq!(await_answer(&world, "said first")["lead"], "s2");
    assert_eq!(world.ask("s1", "echo two\necho lines"), "said two\nlines");
    assert_eq!(typed(&world), ["echo first", "echo two\necho lines "]);
    let transcript = world.caller().list("transcript/list", json!({"session": "s1"}));
    let texts: Vec<_> =
        transcript.iter().map(|item| item["text"].as_str().unwrap()).filter(|it| !it.is_empty()).collect();
    assert_eq!(texts[1..], ["echo first", "said first", "echo two\necho lines", "said two\nlines"]);
    world.open(160, 40).prefixed("s").sees("said two").press(" ").sees("echo first");
    assert!(model.requests().is_empty());
}

#[test]
fn nothing_is_typed_into_a_shell_for_a_caller_that_may_only_send_messages() {
    let (_model, world) = world_with_an_interface();
    type_it_into_a_shell(&world);
    type_when(&world, "Type your message", "echo first");
    await_answer(&world, "said first");
    let task = world.ws(&["queue", "add", "--session", "s2", "echo queued"]);
    world.await_task(&task, "done");

    let mut caller = world.caller_with("read,message");
    let outcomes = [
        ("message/send", json!({"session": "s1", "text": "echo refused"})),
        ("task/add", json!({"session": "s2", "text": "echo refused"})),
        ("task/retry", json!({"task": task})),
        ("schedule/add", json!({"session": "s2", "text": "echo refused", "at": "in 1s"})),
        ("command/run", json!({"session": "s2", "name": "Queue", "argument": "echo refused"})),
    ]
    .map(|(method, params)| caller.outcome(method, params));
    assert_eq!(outcomes, ["forbidden"; 5]);
    assert_eq!(typed(&world), ["echo first", "echo queued "]);
}

#[test]
fn a_message_is_held_at_a_dialog_at_a_draft_and_in_the_background() {
    let (_model, world) = world_with_an_interface();
    type_it_into_a_shell(&world);
    let window = world.open_with(&["attach", "s1"], 160, 40);
    type_when(&world, "Type your message", "ask");
    world.await_session("s1", |it| it["state"] == "waiting");
    world.ws(&["send", "s1", "echo after the dialog"]);
    window.prefixed("0").sees("waits until it can be typed");
    world.crash_server();
    world.ws(&["term", "send", "t1", "1"]);
    await_answer(&world, "said after the dialog");

    world.ws(&["term", "send", "t1", "echo my dr"]);
    world.await_output("t1", "echo my dr");
    world.ws(&["send", "s1", "echo after the draft"]);
    window.sees("waits until it can be typed");
    type_when(&world, "echo my dr", "aft");
    await_answer(&world, "said after the draft");
    let expected = json!(["ask", {"dialog": "1"}, "echo after the dialog ", "echo my draft", "echo after the draft "]);
    assert_eq!(json!(typed(&world)), expected);

    // The agent stops itself and its watcher as Ctrl+Z would, and the shell has the keyboard.
    type_when(&world, "Type your message", "kill -STOP 0");
    world.await_output("t1", "Stopped");
    world.ws(&["send", "s1", "touch ran"]);
    type_when(&world, "$", "echo shell-$?");
    world.await_output("t1", "shell-1");
    assert!(!world.has("ran"));
    world.ws(&["term", "kill", "t1"]);
}

#[test]
fn a_message_is_never_taken_for_a_command() {
    let (_model, world) = world_with_an_interface();
    type_it_into_a_shell(&world);
    let mut caller = world.caller();
    for text in ["/quit", "!rm -r a", "exit"] {
        caller.ask(json!("s1"), text);
    }
    assert_eq!(typed(&world), ["Message: /quit ", "Message: !rm -r a ", "Message: exit "]);
}

#[test]
fn review_comments_go_to_the_agent_that_made_the_change() {
    let (model, world) = world_with_an_interface();
    let window = world.open(160, 40);
    window.shell("c").enter("gemini").sees("Type your message").enter("echo two >> a; echo done");
    await_answer(&world, "said done");
    until("its turn to be on the record", || world.ws(&["review", "s1"]).contains("+two"));
    window
        .prefixed("D")
        .sees("+ two")
        .press(ENTER)
        .sees("Comment on")
        .enter("RENAME-THIS")
        .sees("1 comment")
        .press("s");
    until("the comment", || world.read("../typed").contains("RENAME-THIS"));
    assert!(model.requests().is_empty());
}

#[test]
fn one_key_reopens_what_a_reboot_cut_off_and_a_message_reopens_what_was_left() {
    let (_model, world) = world_with_an_interface();
    type_it_into_a_shell(&world);
    world.ask("s1", "echo before");
    let halted = world.ws(&["new", "--agent", "fake", "run touch begun\ngate end\nsay went on"]);
    until("the other agent's turn", || world.has("begun"));
    world.reboot();
    world.write("end", "");

    let window = world.open_with(&["attach", "s1"], 160, 40);
    window.sees("cut off").prefixed("U").sees("--resume").sees("Type your message").loses("cut off");
    world.await_session(&halted, |it| it["state"] == "idle");
    assert_eq!(world.ask("s1", "echo after"), "said after");
    window.enter("/quit");
    world.await_session("s1", |it| it["agents"][1]["outside"]["terminal"].is_null());
    assert_eq!(world.ask("s1", "echo again"), "said again");
    let shown = world.json(&["show", "s1"]);
    assert_eq!((shown["agents"].as_array().unwrap().len(), &shown["agents"][1]["input_tokens"]), (2, &json!(30)));
}

#[test]
fn a_conversation_begun_without_ws_is_listed_and_taken_up_once() {
    let (_model, world) = world_with_an_interface();
    let id = "0a1b2c3d-0000-4000-8000-000000000000";
    let mut bare = Window::open(&world, "../bin/gemini", &["--session-id", id], 80, 24);
    bare.sees("Type your message").enter("echo begun elsewhere");
    until("the message", || world.has("../typed"));
    bare.sees("Type your message").enter("/quit");
    bare.exit_code();

    let listed = world.list(&["import"]);
    assert_eq!([&listed[0]["id"], &listed[0]["agent"], &listed[0]["title"]], [id, "gemini", "echo begun elsewhere"]);
    assert_has(world.refusal(&["import", "../../x"]), "`ws import` lists them");
    let window = world.open(140, 36);
    window.enter("/resume").sees_row(&["echo begun elsewhere", "gemini"]).press(ENTER).sees("replayed history");
    assert_eq!(world.list(&["import"]), [] as [Value; 0]);
}

#[test]
fn a_conversation_moves_from_a_shell_to_the_screen_and_back() {
    let (_model, world) = world_with_an_interface();
    let window = world.open(160, 40);
    window.shell("c").enter("gemini").sees("Type your message").enter("echo in the shell");
    await_answer(&world, "said in the shell");
    window.prefixed("F").sees("replayed history").enter("say on the screen").sees("  on the screen");
    type_when(&world, "$", "echo shell-$?");
    world.await_output("t1", "shell-0");
    world.answer("s3");
    window.prefixed("F").sees("--resume").sees("Type your message");
    assert_eq!(world.ask("s3", "echo typed"), "said typed");
    assert_eq!(world.ws(&["send", "s3", "/switch"]), "");
    assert_eq!(world.ask("s3", "say over ACP"), "over ACP");
}

#[test]
fn a_handover_gives_another_agent_the_folder_and_a_summary_without_secrets() {
    let model = Model::replying([]);
    let mut world = World::with(&model);
    world.add_fake_agent();
    world.set("SERVICE_TOKEN", "very-secret-value-1234");
    world.init_git();
    world.sh("echo one > a; git add a; git commit -qm one");
    let first =
        world.ws(&["new", "--agent", "fake", "--worktree", "run echo two >> a\nsay Added very-secret-value-1234"]);
    world.answer(&first);
    assert_has(world.refusal(&["send", &first, "/handover nobody"]), "nobody");
    let window = world.open_with(&["attach", &first], 140, 36);
    window.enter("/handover").sees("Hand over to").enter("ws").sees("ws is to").enter("review").sees("Done.");

    let told = model.last().latest();
    for part in ["Change no file", "User: run echo two >> a", "Agent: ", "- a (+1 -0)"] {
        assert_has(&told, part);
    }
    assert_lacks(told, "very-secret-value-1234");
    assert_eq!(world.folder_of("s2"), world.folder_of(&first));
    assert_has(world.notices(&first), "Handed over to");
}

#[test]
fn any_program_in_a_shell_can_say_what_it_does() {
    let world = World::new();
    assert_has(world.refusal(&["term", "report", "working"]), "WS_TERMINAL");
    let report = format!("{} term report --name deploy", env!("CARGO_BIN_EXE_ws"));
    let steps = ["working --task 'ship it'", "waiting", "idle --answer shipped", "gone"];
    let terminal = world.start(&steps.map(|step| format!("{report} {step}; read -s _;")).concat());
    for (state, status) in [("working", ""), ("waiting", ""), ("idle", "shipped")] {
        let shown = world.await_session("s1", |it| it["agents"][1]["state"] == state);
        assert_eq!([&shown["agents"][1]["name"], &shown["agents"][1]["task"]], ["deploy", "ship it"]);
        assert_has(shown["agents"][1]["status"].as_str().unwrap(), status);
        world.ws(&["term", "send", &terminal, "", "--enter"]);
    }
    world.await_session("s1", |it| it["agents"][1]["outside"]["terminal"].is_null());
}

#[test]
fn a_missing_agent_is_installed_after_one_question() {
    let mut world = World::new();
    world.add_fake_agent();
    world.install("npm", "#!/bin/sh\nmkdir -p \"$4/bin\" && cp \"$(command -v fake-agent)\" \"$4/bin/qwen\"");
    world.add_tables("[agents.qwen-code]\nenvironment = 'host'");
    let window = world.open(140, 36);
    window.enter("/agent").sees("claude").press("qwen").sees_row(&["qwen-code", "npm install -g @qwen-code/qwen-code"]);
    assert_has(world.refusal(&["run", "--agent", "qwen-code", "say never"]), "`npm install -g @qwen-code/qwen-code`");

    let session = world.ws(&["new", "--agent", "qwen-code", "say installed"]);
    assert_has(world.await_request(&session)["subject"].as_str().unwrap(), "/home/.local @qwen-code/qwen-code");
    assert!(!world.has("../home/.local/bin"));
    world.ws(&["approve", &session]);
    assert_eq!(world.answer(&session), "installed");
}
