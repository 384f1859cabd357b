//! Commands on PTYs: how they end, what waits for input, and what a signal reaches.

mod pauses;
mod real_programs;

use crate::harness::*;

/// What the model is told about each command, run one after the other.
fn results(world_setup: impl FnOnce(&World), commands: &[&str]) -> (World, Vec<String>) {
    let model = Model::replying([commands.iter().map(|command| shell(command)).collect()]);
    let world = World::with(&model);
    world_setup(&world);
    world.ws(&["run", "go"]);
    (world, model.last().results())
}

#[test]
fn git_opens_no_pager_or_editor_for_an_agent_but_does_for_a_person() {
    let history = |world: &World| {
        world.init_git();
        world.sh(r"git config core.pager less
            for n in $(seq 300); do printf 'commit refs/heads/main\ncommitter t <t@t> 1 +0000\ndata <<E\nchange %s\nE\n' $n; done | git fast-import --quiet
            touch new; git add new");
    };
    let (world, results) = results(history, &["git log --oneline", "git commit"]);
    assert!(results[0].contains("change 300") && results[0].ends_with("change 1\n[exit 0]"), "{}", results[0]);
    assert_has(&results[1], "There is no editor here");
    assert_has(&results[1], "[exit 1]");

    world.ws(&["send", "s1", "!git log"]);
    world.await_terminal("t3", "waiting");
}

#[test]
fn a_background_child_outlives_its_command_and_can_be_killed() {
    let (world, results) = results(|_| {}, &["sleep 300 & echo ok", "(while :; do echo t; sleep 0.1; done) & echo ok"]);
    for result in &results {
        assert!(result.contains("ok\n") && result.contains("[exit 0]\n[still running in the background"), "{result}");
    }
    let child = world.await_terminal("t1", "exited")["background"][0].clone();
    let pid = child["pid"].as_i64().unwrap() as i32;
    assert!(is_alive(pid));
    world.ws(&["term", "kill", "t1"]);
    assert!(!is_alive(pid));
}

#[test]
fn a_password_goes_to_the_program_and_nowhere_else() {
    let ask = "printf Password: >/dev/tty; read -rs secret </dev/tty; echo; echo \"length ${#secret}\"";
    let model = Model::replying([
        vec![shell(ask)],
        vec![say("It needs you.")],
        vec![call("terminal", json!({"id": "t1", "action": "read"}))],
    ]);
    let world = World::with(&model);
    assert_eq!(world.ws(&["run", "go"]), "It needs you.");
    assert_eq!(model.last().results(), ["Password:\n[t1 is waiting for input]"]);

    let window = world.open(120, 30);
    window.sees("◆ main").sees("waiting for input").prefixed("a").sees("typing").enter("dummy-123");
    world.await_terminal("t1", "exited");
    window.loses("typing").enter("go on").sees("Done.");
    assert_has(model.last().text(), "The user typed into t1. t1 has ended (exit 0).");
    assert_has(model.last().text(), "length 9");
    assert!(model.requests().iter().all(|request| !request.text().contains("dummy-123")));
    assert!(world.has_stored("length 9") && !world.has_stored("dummy-123"));
}

#[test]
fn keys_typed_after_a_prompt_has_died_do_not_land_in_the_draft() {
    let model = Model::replying([vec![shell("read -rs secret")]]);
    let world = World::with(&model);
    let window = world.open(120, 30);
    window.enter("go").sees("1 needs you").prefixed("a").sees("typing").press("first-half");
    world.await_terminal("t1", "running");
    world.ws(&["term", "kill", "t1"]);
    window.sees("killed").press("second-half").press(ENTER).press("visible").sees("› visible");
    assert_lacks(window.text(), "half");
}

#[test]
fn a_terminal_query_gets_one_reply_however_many_watch() {
    let world = World::new();
    for watchers in 0..3 {
        let id = world.start(
            r"echo ready; read; printf '\033[6n'; read -rsd R p; read -rst 0.3 -n1 extra; echo done ${p#??} [$extra]",
        );
        let windows: Vec<_> = (0..watchers).map(|_| world.window(&["term", "attach", &id], 80, 24)).collect();
        windows.iter().for_each(|window| _ = window.sees("ready"));
        world.ws(&["term", "send", &id, "--enter"]);
        world.await_output(&id, "done 3;1 []");
        windows.iter().for_each(|window| assert_lacks(window.output(), "\x1b[6n"));
    }
}

#[test]
fn the_model_reads_rendered_text() {
    let (_, results) =
        results(|_| {}, &[r"printf '\033[6n'; read -rsd R p; printf '\r\033[K\033[31m10%%\r100%%\033[0m\n'; exit 3"]);
    assert_eq!(results, ["100%\n[exit 3]"]);
}

const FAMILY: &str = r#"sleep 600 & echo $! >> pids
    (trap '' INT TERM HUP; exec sleep 600) & echo $! >> pids
    perl -e 'use POSIX; fork and exit; setsid; open P, ">>pids"; print P "$$\n"; close P; exec "sleep", 600'
    wait"#;

#[test]
#[cfg_attr(target_os = "macos", ignore = "with no subreapers, macOS loses an orphan that calls setsid")]
fn kill_reaches_every_descendant_and_no_one_else() {
    for (arguments, signal) in [(&["term", "kill"][..], 15), (&["term", "kill", "--force"], 9)] {
        let world = World::new();
        let (bystander, id) = (world.start("sleep 600"), world.start(FAMILY));
        until("three children", || world.read("pids").lines().count() == 3);
        world.ws(&[arguments, &[&id]].concat());
        assert!(world.read("pids").lines().all(|pid| !is_alive(pid.parse().unwrap())));
        let ended = world.await_terminal(&id, "exited");
        assert_eq!((&ended["signal"], &ended["exit_code"]), (&json!(signal), &Value::Null));
        world.await_terminal(&bystander, "running");
    }
}

#[test]
fn interrupt_reaches_a_child_in_another_process_group() {
    let world = World::new();
    let id = world.start(r#"trap 'exit 7' INT; perl -e 'setpgrp; $| = 1; print "apart\n"; sleep 600'"#);
    world.await_output(&id, "apart");
    world.ws(&["term", "interrupt", &id]);
    assert_eq!(world.await_terminal(&id, "exited")["exit_code"], 7);
}

#[test]
fn interrupt_in_a_shell_spares_its_background_jobs() {
    let world = World::new();
    let id = world.ws(&["term", "new", "--", "bash", "--norc"]);
    world.ws(&[
        "term",
        "send",
        &id,
        "sleep 600 & echo $! > pid; sh -c 'echo front-$0; exec sleep 600' runs",
        "--enter",
    ]);
    world.await_output(&id, "front-runs");
    world.ws(&["term", "interrupt", &id]);
    world.ws(&["term", "send", &id, "echo status-$?", "--enter"]);
    world.await_output(&id, "status-130");
    assert!(is_alive(world.read("pid").trim().parse().unwrap()));
    world.await_terminal(&id, "waiting");
    assert_eq!(world.json(&["show", "bash"])["state"], "idle", "a shell at its prompt needs nobody");
}

#[test]
fn endless_output_is_capped_and_the_model_gets_both_ends() {
    let commands = [
        "echo FIRST; yes 'a line of a build log, about this long' | head -c 500000000; echo; echo LAST",
        r"echo FIRST; head -c 50000000 /dev/zero | tr '\0' x; echo LAST",
        r#"echo FIRST; perl -e 'srand 1; print map { chr rand 256 } 1..5000000'; printf '\030\033cLAST'"#,
    ];
    let calls = commands.map(|command| call("shell", json!({"command": command, "wait_ms": 600_000})));
    let model = Model::replying([calls.into()]);
    let world = World::with(&model);
    world.ws(&["run", "go"]);
    for (number, result) in (1..).zip(model.last().results()) {
        assert!(result.starts_with("FIRST") && result.ends_with("LAST\n[exit 0]"), "t{number}: {result}");
        assert!(result.contains("bytes left out") && result.len() < 25_000 && !result.contains('\x1b'), "t{number}");
        let kib: u32 = world.sh(&format!("du -sk $WS_HOME/terminals/t{number} | cut -f1")).parse().unwrap();
        assert!(kib < 17 * 1024, "t{number} takes {kib} KiB");
    }
    let left_out =
        model.last().results()[0].split("[… ").nth(1).unwrap().split(' ').next().unwrap().parse::<u64>().unwrap();
    assert!(left_out > 499_000_000, "{left_out}");
}

#[test]
fn keys_still_work_in_a_flood() {
    let world = World::new();
    let id = world.start("trap 'echo stopped; exec sleep 600' INT; yes flooding");
    world.window(&["term", "attach", &id], 80, 24).sees("flooding").press("\x03").sees("stopped");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn reading_is_told_from_working() {
    let world = World::new();
    let busy = ["sleep 600", "stty -echo; sleep 600", "sleep 600 | cat"].map(|script| world.start(script));
    let reading = [
        "read x",
        "cat",
        "read -t 600 x",
        "less /etc/passwd",
        "sleep 2; read x",
        "for n in 1 2 3; do sleep 0.6; echo $n; done; read x",
        "perl -e 'vec($r, 0, 1) = 1; select $r, undef, undef, undef'",
    ];
    for id in reading.map(|script| world.start(script)) {
        world.await_terminal(&id, "waiting");
    }
    assert_eq!(
        [world.wait("s4"), world.wait("s7")],
        ["waiting", "idle"],
        "a prompt needs a person, and their own pager does not"
    );
    let listed = world.json(&["term", "ls"]);
    assert!(
        listed.as_array().unwrap()[..busy.len()].iter().all(|terminal| terminal["state"] == "running"),
        "{listed:#}"
    );
}

#[test]
fn an_agent_drives_a_repl_but_not_a_persons_shell() {
    let act =
        |id: &str, action: &str, text: &str| vec![call("terminal", json!({"id": id, "action": action, "text": text}))];
    let model = Model::replying([
        vec![shell("python3 -q")],
        act("t2", "send", "print(6 * 7)\n"),
        act("t1", "send", "touch intruded\n"),
        act("t2", "interrupt", ""),
        act("t2", "kill", ""),
    ]);
    let mut world = World::with(&model);
    world.set("PYTHON_BASIC_REPL", "1");
    world.ws(&["term", "new"]);
    world.ws(&["run", "--resume", "s1", "go"]);
    let results = model.last().results();
    assert_eq!(results[1], ">>> print(6 * 7)\n42\n>>>\n[t2 is waiting for input]");
    assert_eq!(results[2], "Error: t1 is not one of your terminals");
    assert_has(&results[3], "KeyboardInterrupt");
    assert_has(&results[4], "[signal 15]");
    assert_lacks(results.concat(), "The user");
}

#[test]
fn the_model_is_told_when_a_person_kills_its_command() {
    let model = Model::replying([vec![shell("echo started; sleep 600")]]);
    let world = World::with(&model);
    let window = world.open(120, 30);
    window.enter("go").sees("│started").press(F8).press("k").sees("Kill t1").press("y").sees("Done.");
    assert_eq!(model.last().results(), ["started\n[signal 15]\n[The user killed t1.]"]);
}

#[test]
fn only_a_single_bang_is_shared_with_the_model() {
    let model = Model::replying([]);
    let world = World::with(&model);
    world.ws(&["new", "--name", "x"]);
    for text in ["!echo shared-$((1 + 1))", "!!echo private-$((1 + 1))", "hello"] {
        world.ws(&["send", "x", text]);
        assert_eq!(world.wait("x"), "idle");
    }
    assert_has(model.last().text(), "shared-2");
    assert_lacks(model.last().text(), "private");
    assert_eq!(model.requests().len(), 1, "a !cmd starts no turn");
}
