//! What scripts rely on: output, JSON and exit statuses.

use crate::harness::*;

#[test]
fn run_takes_its_task_from_stdin_and_streams_events() {
    let model = Model::replying([vec![shell("true")]]);
    let world = World::with(&model);
    let lines = world.ws_with_input(&["run", "--json", "--name", "piped"], "\u{feff}from a pipe\r\n");
    let events = event_lines(lines.as_bytes());
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        kinds[kinds.len() - 6..],
        ["snapshot", "tool_started", "terminal_opened", "tool_finished", "reply", "turn_ended"]
    );
    assert_eq!(model.last().task(), "from a pipe");

    let session = &world.json(&["ls"])[0];
    assert_eq!(
        json!([session["id"], session["name"], session["cwd"], session["state"]]),
        json!(["s1", "piped", world.project, "idle"])
    );
    let terminal = &world.json(&["term", "ls", "--session", "piped"])[0];
    let fields =
        ["id", "session", "agent", "command", "state", "exit_code", "signal"].map(|field| terminal[field].clone());
    assert_eq!(json!(fields), json!(["t1", "s1", "s1", "true", "exited", 0, null]));
    assert_eq!(world.json(&["server", "status"])["version"], env!("CARGO_PKG_VERSION"));
}

fn event_lines(output: &[u8]) -> Vec<Value> {
    String::from_utf8_lossy(output).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn run_prints_each_event_of_its_own_turn_once_through_a_restart_and_a_crash() {
    let model = Model::replying([vec![shell("echo started; read go")], vec![say("First.")], vec![say("Second.")]]);
    let world = World::with(&model);
    let run = world.command(&["run", "--json", "go"]).spawn().unwrap();
    model.await_request(0);
    world.await_output("t1", "started");
    world.ws(&["server", "restart"]);
    world.crash_server();
    // This task's turn starts the moment that the first one ends.
    let task = world.ws(&["queue", "add", "--session", "s1", "next"]);
    world.ws(&["term", "send", "t1", "--enter"]);
    let output = run.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    world.await_task(&task, "done");

    let printed = event_lines(&output.stdout);
    let all = world.json(&["export", "s1"])["events"].as_array().unwrap().clone();
    let first = all.iter().position(|event| event["id"] == printed[0]["id"]).unwrap();
    let last = all.iter().position(|event| event["type"] == "turn_ended").unwrap();
    assert_eq!(printed, all[first..=last]);
}

#[test]
fn run_gives_a_shell_lines_output_and_whether_it_passed() {
    let world = World::new();
    assert_eq!(world.ws(&["run", "!echo first"]), "first");
    let failed = world.command(&["run", "--resume", "s1", "!!echo second; exit 3"]).output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert_eq!(failed.stdout, b"second\n");
    let events = event_lines(world.ws(&["run", "--resume", "s1", "--json", "!true"]).as_bytes());
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["terminal_opened", "command_ended"]);
}

#[test]
fn run_ends_when_its_session_is_removed() {
    let never = Gate::default();
    let model = Model::replying([vec![never.step()]]);
    let world = World::with(&model);
    let run = world.command(&["run", "go"]).spawn().unwrap();
    model.await_request(0);
    world.ws(&["rm", "s1"]);
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(String::from_utf8_lossy(&output.stderr), "s1 was ");
}

#[test]
fn a_current_folder_that_is_gone_stops_only_what_needs_it() {
    let world = World::with(&Model::replying([]));
    let in_gone_folder = |command: &str| {
        world.sh(&format!("mkdir gone; cd gone; rmdir ../gone; '{}' {command} 2>&1 || true", env!("CARGO_BIN_EXE_ws")))
    };
    for command in ["run go", "new", "term new", "queue add go", "trust"] {
        assert_has(in_gone_folder(command), "the current folder no longer exists");
    }
    assert_eq!(in_gone_folder("ls --json"), "[]");
}

#[test]
fn the_bin_of_a_host_restores_into_the_folder_there() {
    let model = Model::replying([vec![shell("echo new > made")]]);
    let mut near = World::new();
    let far = Far::new(&mut near, World::with(&model));
    far.world.init_git();
    near.ws(&["--host", "box", "run", "--env", "host", "go"]);
    near.ws(&["--host", "box", "send", "s1", "/rollback"]);
    assert_has(near.ws(&["--host", "box", "bin", "ls"]), "made");
    near.ws(&["--host", "box", "bin", "restore", "b1", "--to", "copy"]);
    assert_eq!(far.world.read("copy"), "new\n");
    assert_eq!(near.ws(&["--host", "box", "bin", "rm", "--all"]), "Deleted 1 file.");
}

#[test]
fn wait_times_out_and_interrupt_stop_and_rm_each_go_further() {
    let never = Gate::default();
    let model =
        Model::replying([vec![call("shell", json!({"command": "sleep 600", "wait_ms": 0}))], vec![never.step()]]);
    let world = World::with(&model);
    let id = world.ws(&["new", "a", "long", "task"]);
    model.await_request(1);
    let timed_out = world.command(&["wait", &id, "--timeout", "0.1"]).output().unwrap();
    assert_eq!(timed_out.status.code(), Some(124));
    assert_eq!(timed_out.stdout, b"working\n");

    world.ws(&["interrupt", "a long task"]);
    assert_eq!(world.wait(&id), "idle");
    world.await_terminal("t1", "running");
    world.ws(&["stop", &id]);
    assert_eq!(world.json(&["term", "ls"])[0]["state"], "exited");
    world.ws(&["rm", &id]);
    assert_eq!(world.json(&["ls"]), json!([]));
    assert_eq!(world.json(&["term", "ls"]), json!([]));
    assert_eq!(world.sh("ls $WS_HOME/terminals $WS_HOME/environments | grep -c '^[st][0-9]' || true"), "0");
    world.ws(&["server", "restart"]);
    assert_eq!(world.ws(&["new"]), "s2", "ids are not used again");
}

#[test]
fn ctrl_c_on_a_run_interrupts_its_turn() {
    let world = World::with(&Model::replying([vec![shell("echo started; sleep 600")]]));
    let mut window = world.window(&["run", "go"], 80, 24);
    world.await_output("t1", "started");
    window.press("\x03").sees("interrupted");
    assert_eq!(window.exit_code(), 1);
    world.await_terminal("t1", "exited");
}

#[test]
fn a_terminal_can_be_scripted() {
    let world = World::new();
    let id = world.ws(&[
        "term",
        "new",
        "--size",
        "40x5",
        "--",
        "sh",
        "-c",
        "seq 8; while read x; do echo \"$x $(stty size)\"; done",
    ]);
    world.await_output(&id, "8");
    assert_eq!(world.ws(&["term", "screen", &id]), "5\n6\n7\n8\n");
    assert_eq!(world.ws(&["term", "screen", &id, "--history"]), "1\n2\n3\n4\n5\n6\n7\n8\n");
    world.ws(&["term", "resize", &id, "50x6"]);
    world.ws(&["term", "send", &id, "-n", "--enter"]);
    world.await_output(&id, "-n 6 50");
    world.ws(&["term", "send", &id, "\x04"]);
    world.await_terminal(&id, "exited");
    assert_has(world.ws(&["term", "screen", &id, "--history"]), "1\n2\n");
    assert_has(world.refusal(&["term", "send", &id, "more"]), "it has ended");
}

#[test]
fn bad_input_is_named() {
    let world = World::with(&Model::replying([]));
    world.ws(&["new", "--name", "twin"]);
    world.ws(&["new", "--name", "twin"]);
    let cases: [(&[&str], &str); 10] = [
        (&["show", "nope"], "no session is called \"nope\""),
        (&["send", "twin", "hi"], "use an id: s1, s2"),
        (&["send", "s1", "/dance"], "no command /dance"),
        (&["approve", "s1"], "nothing in s1 is waiting"),
        (&["term", "screen", "t9"], "no terminal is called t9"),
        (&["term", "attach", "t9"], "no terminal is called t9"),
        (&["term", "new", "--", "no-such-program"], "no-such-program: command not found"),
        (&["term", "new", "--size", "0x99999"], "from 2x1 to 1000x500"),
        (&["run", "--permissions", "sure", "x"], "accept-all"),
        (&[], "this needs a terminal"),
    ];
    for (arguments, cause) in cases {
        assert_has(world.refusal(arguments), cause);
    }
    let mut window = world.window(&["attach", "s9"], 80, 24);
    window.sees("no session is called \"s9\"");
    assert_ne!(window.exit_code(), 0);
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 2);
}

#[test]
fn a_session_whose_folder_is_gone_says_so() {
    let mut world = World::with(&Model::replying([]));
    world.ws(&["new"]);
    let gone = std::mem::replace(&mut world.project, world.root.clone());
    std::fs::remove_dir(&gone).unwrap();
    for text in ["hello", "!ls"] {
        assert_has(world.refusal(&["send", "s1", text]), &format!("the folder {} does not exist", gone.display()));
    }
}

#[test]
fn a_broken_config_names_its_file_line_and_key_and_still_lets_the_server_stop() {
    let world = World::new();
    world.start("sleep 600");
    world.configure("theme = \"dark\"\n\npermissions = \"sometimes\"");
    let cause = format!("{}/config.toml:3: permissions: \"sometimes\" is not one of", world.state.display());
    assert_has(world.refusal(&["run", "go"]), &cause);
    world.configure("mouse = \"sometimes\"");
    assert_has(world.refusal(&[]), "config.toml:1: mouse");
    world.ws(&["server", "stop"]);
}

#[test]
fn a_turn_goes_on_under_the_last_good_config_and_is_told_of_the_mistake_once() {
    let waiting = "echo waiting; until [ -e go ]; do sleep 0.05; done";
    let model = Model::replying([vec![shell(waiting)], vec![shell("touch denied")], vec![shell("echo > allowed")]]);
    let world = World::with(&model);
    world.add_tables("[rules]\ndeny = ['touch *']");
    world.ws(&["new", "go"]);
    world.await_output("t1", "waiting");

    world.write("../state/config.toml", "modle = 'hunter2'");
    world.write("go", "");
    assert_eq!(world.wait("s1"), "idle");
    assert!(world.has("allowed") && !world.has("denied"));
    assert_eq!(world.notices("s1").matches("config.toml:1: modle").count(), 1);
    assert_has(world.refusal(&["run", "another"]), "config.toml:1: modle");
    let log = world.read("../state/server.log");
    assert_eq!(log.matches("config.toml has a mistake").count(), 1, "{log}");
    assert_lacks(log, "hunter2");
}

#[test]
fn the_key_reference_in_the_docs_is_current() {
    let printed = World::new().ws(&["keys"]);
    assert!(
        include_str!("../docs/keys.md").ends_with(&format!("{printed}\n")),
        "end docs/keys.md with the output of `ws keys`"
    );
}
