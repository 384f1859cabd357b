//! The server's life: starting, stopping, crashing, upgrading, and losing its socket or its store.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::process::Signal;

use crate::harness::*;

/// Three calls, of which the second runs until the test lets it go.
fn three_calls() -> (Model, World) {
    let model = Model::replying([vec![
        shell("echo 1 >> runs"),
        shell("echo 2 >> runs; echo holding; cat gate"),
        shell("echo 3 >> runs"),
    ]]);
    let world = World::with(&model);
    world.sh("mkfifo gate");
    (model, world)
}

#[test]
fn an_interrupt_gives_every_call_a_result() {
    let (model, world) = three_calls();
    let window = world.open(120, 30);
    window
        .enter("go")
        .sees("│holding")
        .press("\x1b")
        .sees("not run")
        .sees("Interrupted")
        .enter("continue")
        .sees("Done.");
    assert_eq!(model.last().results(), ["[exit 0]", "Interrupted by the user.", "Not run: the turn ended first."]);
    assert_eq!(world.await_terminal("t2", "exited")["exit_code"], 130);
    assert_eq!(world.read("runs"), "1\n2\n");
}

#[test]
fn a_turn_goes_on_through_a_crash_and_a_restart_and_runs_nothing_twice() {
    let (model, world) = three_calls();
    let run = world.command(&["run", "go"]).spawn().unwrap();
    let screen = world.await_output("t2", "holding");
    let window = world.open(120, 30);
    window.sees("│holding");

    let first = world.server_pid();
    world.crash_server();
    let second = world.server_pid();
    world.ws(&["server", "restart"]);
    assert!(first != second && second != world.server_pid());
    assert_eq!(world.await_output("t2", "holding"), screen);

    world.write("gate", "released\n");
    assert_eq!(String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap(), "Done.\n");
    window.sees("Done.").enter("!echo back-$((1 + 1))").sees("back-2");
    assert_eq!(world.read("runs"), "1\n2\n3\n");
    assert_eq!(model.last().results(), ["[exit 0]", "holding\nreleased\n[exit 0]", "[exit 0]"]);
}

#[test]
fn a_cut_reply_is_asked_for_again_with_nobody_attached() {
    let never = Gate::default();
    let model =
        Model::new(
            Api::Chat,
            move |request| if request.number == 0 { vec![say("Hal"), never.step()] } else { vec![say("Whole.")] },
        );
    let world = World::with(&model);
    world.ws(&["new", "go"]);
    model.await_request(0);
    world.crash_server();
    assert_eq!(model.await_request(1).body, model.requests()[0].body);
    assert_eq!(world.await_session("s1", |session| session["state"] == "idle")["agents"][0]["status"], "Whole.");
}

#[test]
fn a_command_that_ends_while_no_server_runs_keeps_its_status() {
    let (model, world) = three_calls();
    world.ws(&["new", "go"]);
    world.await_output("t2", "holding");
    signal(world.server_pid(), Signal::TERM);
    until("the server to go", || world.processes("s").is_empty());
    world.write("gate", "");
    until("the keeper to go", || world.processes("keeper").is_empty());
    assert_eq!(world.wait("s1"), "idle");
    assert_eq!(model.last().results()[1], "holding\n[exit 0]");
}

#[test]
fn a_command_whose_keeper_dies_is_lost_and_not_run_again() {
    let (model, world) = three_calls();
    world.ws(&["new", "go"]);
    world.await_output("t2", "holding");
    world.processes("keeper").into_iter().for_each(|(pid, _)| signal(pid, Signal::KILL));
    assert_eq!(world.wait("s1"), "idle");
    world.await_terminal("t2", "lost");
    assert_has(&model.last().results()[1], "outcome is unknown");
    assert_eq!(world.read("runs"), "1\n2\n3\n");
    assert_has(world.read("../state/server.log"), "t2 is lost");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "only a PID namespace ends with its first process")]
fn a_sandbox_whose_keeper_dies_leaves_no_process() {
    let world = World::with(&Model::replying([vec![shell(STUBBORN_FAMILY)]]));
    world.ws(&["new", "go"]);
    ["stubborn", "apart"].iter().for_each(|word| _ = world.await_output("t1", word));
    world.processes("keeper").into_iter().for_each(|(pid, _)| signal(pid, Signal::KILL));
    world.await_terminal("t1", "lost");
    until("the family to end", || !ws_pty::doorbell::is_held(&world.project.join("held")));
}

#[test]
fn typing_goes_on_while_the_server_is_frozen() {
    let world = World::new();
    let window = world.open(80, 24);
    window.shell("c");
    let server = world.server_pid();
    signal(server, Signal::STOP);
    window.enter("echo alive-$((1 + 1))").sees("alive-2");
    signal(server, Signal::CONT);
}

#[test]
fn removed_sockets_are_bound_again() {
    let mut world = World::new();
    world.set("XDG_RUNTIME_DIR", world.root.join("runtime"));
    let id = world.start("echo here; cat");
    let pid = world.server_pid();
    std::fs::remove_dir_all(world.state.join("run")).unwrap();
    world.env.remove("XDG_RUNTIME_DIR");
    world.open(80, 24).sees("\nhere").press("typed\r\x02d").sees("detached");
    world.await_output(&id, "typed\ntyped");
    assert_eq!((world.server_pid(), world.processes("server").len()), (pid, 1));
}

#[test]
fn a_deep_state_folder_works() {
    let mut world = World::new();
    world.state = world.root.join("deep/".repeat(30));
    world.set("WS_HOME", world.state.clone());
    let id = world.start("echo \"in $WS_TERMINAL\"; sleep 600");
    world.await_output(&id, "in t1");
}

#[test]
fn the_environment_belongs_to_the_session() {
    let model = Model::replying([vec![shell("echo \"[$MARK] $PATH\"")]]);
    let mut world = World::with(&model);
    world.set("MARK", "a");
    world.ws(&["run", "first"]);
    assert_has(&model.last().results()[0], "[a] ");

    world.env.remove("MARK");
    world.set("PATH", "/bin:/usr/bin:/other");
    world.ws(&["run", "second"]);
    assert_eq!(model.last().results(), ["[] /bin:/usr/bin:/other\n[exit 0]"]);
    world.ws(&["send", "first", "!echo \"[$MARK]\""]);
    world.await_output("t3", "[a]");
}

#[test]
fn running_shells_reach_the_ssh_agent_of_the_latest_attach() {
    let mut world = World::new();
    world.write("agent-a", "agent A\n");
    world.write("agent-b", "agent B\n");
    world.set("SSH_AUTH_SOCK", world.project.join("agent-a"));
    world.open(80, 24).shell("c").enter("cat $SSH_AUTH_SOCK").sees("agent A");
    world.sh("rm agent-a");

    world.set("SSH_AUTH_SOCK", world.project.join("agent-b"));
    let window = world.open(80, 24);
    until("the link to move", || world.read(world.state.join("run/s1.ssh")) == "agent B\n");
    window.enter("cat $SSH_AUTH_SOCK").sees("agent B");
    world.ws(&["send", "s1", "!cat $SSH_AUTH_SOCK"]);
    world.await_output("t2", "agent B");
}

#[test]
fn sixteen_runs_at_once_share_one_server() {
    let world = World::with(&Model::new(Api::Chat, |request| match request.replies() {
        0 => vec![shell(&format!("echo {}", request.task()))],
        _ => vec![say(&request.results()[0])],
    }));
    let runs: Vec<_> = (0..16).map(|n| world.command(&["run", &format!("task-{n}")]).spawn().unwrap()).collect();
    for (n, run) in runs.into_iter().enumerate() {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("task-{n}\n[exit 0]\n"));
    }
    assert_eq!((world.json(&["ls"]).as_array().unwrap().len(), world.processes("server").len()), (16, 1));
}

#[test]
fn a_failed_write_is_visible_and_the_turn_still_gets_its_ending() {
    let gate = Gate::default();
    let model = Model::replying([vec![gate.step(), shell("touch ran")]]);
    let world = World::with(&model);
    let run = world.command(&["run", "go"]).spawn().unwrap();
    model.await_request(0);
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    store
        .execute_batch("CREATE TRIGGER full BEFORE INSERT ON event BEGIN SELECT raise(FAIL, 'no space left'); END")
        .unwrap();
    gate.open();

    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(String::from_utf8(output.stderr).unwrap(), "cannot write to the store: no space left");
    let window = world.open(120, 30);
    window.sees("✗ cannot write to the store").enter("my words").sees("│ › my words");
    assert!(!world.has("ran"));

    store.execute_batch("DROP TRIGGER full").unwrap();
    window.sees("/retry tries again").enter("").sees("Done.");
}

#[test]
fn a_store_from_a_newer_ws_is_refused_untouched() {
    let world = World::new();
    let path = world.state.join("ws.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    let before = std::fs::read(&path).unwrap();
    assert_has(world.refusal(&["ls"]), "a newer ws wrote it");
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn the_server_leaves_when_nothing_needs_it() {
    let world = World::asking(&Model::replying([vec![shell("cat gate")]]));
    world.configure("idle_exit_seconds = 1\npermissions = \"manual\"");
    world.sh("mkfifo gate");
    assert_has(world.refusal(&["server", "status"]), "no server is running");
    world.ws(&["new", "go"]);
    let pid = world.server_pid();

    // Another server's leaving shows that the time has passed.
    let idle = World::new();
    idle.configure("idle_exit_seconds = 2");
    idle.ws(&["ls"]);
    until("the idle server to leave", || idle.processes("").is_empty());
    assert_eq!(world.server_pid(), pid, "an open question keeps the server");

    world.ws(&["approve", "s1"]);
    world.write("gate", "");
    until("the server to leave", || world.processes("").is_empty());
    assert_eq!(world.json(&["ls"])[0]["name"], "go");
}

#[test]
fn stop_ends_everything_and_no_client_undoes_it() {
    let world = World::new();
    let id = world.start("echo $$ > pid; exec sleep 600");
    let mut window = world.open(80, 24);
    let pid = world.await_file("pid").trim().parse().unwrap();
    world.ws(&["server", "stop"]);
    assert!(!is_alive(pid));
    assert_eq!(window.exit_code(), 0);
    window.sees("[the server was stopped]");
    world.refusal(&["server", "status"]);
    world.await_terminal(&id, "exited");
}

/// Puts a relay in the place of the server's socket, which claims another protocol in its greeting.
fn pose_as(world: &World, protocol: u32) {
    let (socket, real) = (world.state.join("run/server.sock"), world.state.join("run/real.sock"));
    std::fs::rename(&socket, &real).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Ok(mut server) = UnixStream::connect(&real) else { return };
            let (mut from_server, mut from_client) =
                (BufReader::new(server.try_clone().unwrap()), client.try_clone().unwrap());
            from_server.skip_until(b'\n').unwrap();
            writeln!(client, "{}", json!({"pid": 1, "version": "9.9.9", "protocol": protocol})).unwrap();
            std::thread::spawn(move || {
                (std::io::copy(&mut from_client, &mut server), server.shutdown(std::net::Shutdown::Both))
            });
            std::thread::spawn(move || {
                (std::io::copy(&mut from_server, &mut client), client.shutdown(std::net::Shutdown::Both))
            });
        }
    });
}

#[test]
fn a_version_mismatch_names_the_outdated_side_and_kills_nothing() {
    for (protocol, outdated) in
        [(0, "the server (9.9.9) is older than this ws"), (999, "is older than the server (9.9.9)")]
    {
        let (_, world) = three_calls();
        world.ws(&["new", "go"]);
        world.await_output("t2", "holding");
        pose_as(&world, protocol);
        assert_has(world.refusal(&["show", "s1"]), outdated);
        assert!(world.window(&[], 200, 24).sees(outdated).is_cooked());
        assert_eq!(world.json(&["ls"])[0]["state"], "working");
        if protocol == 0 {
            world.ws(&["server", "restart"]);
            world.write("gate", "");
            assert_eq!((world.wait("s1"), world.read("runs")), ("idle".into(), "1\n2\n3\n".into()));
        }
        world.ws(&["server", "stop"]);
        until("everything to stop", || world.processes("").is_empty());
    }
}

#[test]
fn a_server_whose_program_was_replaced_still_starts_terminals() {
    let world = World::new();
    world.sh(&format!("cp {} old-ws; ./old-ws term new -- sleep 600; rm old-ws", env!("CARGO_BIN_EXE_ws")));
    let id = world.start("echo new-$((1 + 1))");
    world.await_output(&id, "new-2");
}
