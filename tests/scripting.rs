//! Building a layout and driving its terminals from a script.

use crate::harness::*;

#[test]
fn a_script_builds_a_layout_with_names_and_folders() {
    let world = World::new();
    world.write("web/deep/marker", "");
    let show = |label: &str| format!("echo {label}-in-$(basename \"$PWD\"); sleep 600");
    let left = world.ws(&["term", "new", "--name", "editor", "--cwd", "web", "--", "sh", "-c", &show("left")]);
    world.ws(&["term", "wait", &left, "--text", "^left-in-web$"]);
    let right = world.ws(&["term", "new", "--of", &left, "--name", "server", "--", "sh", "-c", &show("right")]);
    let splitting = ["term", "new", "--of", &right, "--split", "down", "--cwd", "web/deep", "--"];
    world.ws(&[&splitting[..], &["sh", "-c", &show("low")]].concat());

    assert_eq!(world.list(&["ls"]).len(), 1);
    let window = world.window(&["attach", "editor"], 160, 40);
    window.sees("1 editor").prefixed("1").sees("left-in-web").sees("right-in-web").sees("low-in-deep").sees("server");
    let [left, right, low] = ["left-in", "right-in", "low-in-deep"].map(|text| window.find(text));
    assert!(left.0 < right.0 && left.1 == right.1, "{}", window.text());
    assert!(low.0 == right.0 && low.1 > right.1, "{}", window.text());
}

#[test]
fn a_split_without_a_named_pane_is_of_the_callers_own() {
    let world = World::new();
    assert_has(world.refusal(&["term", "new", "--split", "down"]), "--split needs --of or --session");
    assert_has(world.refusal(&["term", "new", "--cwd", "nowhere"]), "nowhere is not a folder");
    assert_has(world.refusal(&["term", "new", "--of", "t99"]), "t99");
    assert!(world.list(&["ls"]).is_empty());

    let script =
        format!("{} term new --split down -- sh -c 'echo under; sleep 600'; sleep 600", env!("CARGO_BIN_EXE_ws"));
    let first = world.start(&script);
    world.ws(&["term", "wait", &first, "--text", "^t2$"]);
    assert_eq!(world.list(&["ls"]).len(), 1);
    let window = world.window(&["attach", "s1"], 120, 40);
    window.sees("1 bash").prefixed("1").sees_row(&["under"]);
    assert_lacks(window.text().lines().next().unwrap(), " 2 ");
}

#[test]
fn keys_are_pressed_by_name_and_a_wrong_name_presses_none() {
    let world = World::new();
    let id = world.start("stty raw -echo; printf 'ready\\r\\n'; head -c 9 | od -An -tx1");
    world.ws(&["term", "wait", &id, "--text", "ready"]);
    assert_has(world.refusal(&["term", "keys", &id, "x", "hyper-q"]), "is not ctrl, alt or shift");
    world.ws(&["term", "keys", &id, "C-c", "Enter", "f5", "-", "A"]);
    assert_eq!(world.ws(&["term", "wait", &id]), "exited 0");
    assert_has(world.ws(&["term", "screen", &id]), "03 0d 1b 5b 31 35 7e 2d 41");
}

#[test]
fn waiting_tells_a_match_from_an_end_and_from_a_timeout() {
    let world = World::new();
    let id = world.start("echo needle; seq 500; read line; printf '%0300d\\n' 7; exit 3");
    world.ws(&["term", "wait", &id, "--text", "^500$"]);
    assert_lacks(world.ws(&["term", "screen", &id]), "needle");
    world.ws(&["term", "wait", &id, "--text", "^needle$", "--timeout", "0"]);
    for options in [&[][..], &["--text", "absent"]] {
        let arguments = [&["term", "wait", &id, "--timeout", "0.1"], options].concat();
        assert_eq!(world.command(&arguments).output().unwrap().status.code(), Some(124));
    }
    assert_has(world.refusal(&["term", "wait", &id, "--text", "("]), "unclosed group");

    let mut waiting = world.command(&["term", "wait", &id, "--text", "^0{299}7$"]).spawn().unwrap();
    world.ws(&["server", "restart"]);
    world.ws(&["term", "keys", &id, "enter"]);
    assert!(waiting.wait().unwrap().success());
    assert_eq!(world.ws(&["term", "wait", &id]), "exited 3");
    assert_has(world.refusal(&["term", "wait", &id, "--text", "absent"]), "never showed absent: exited 3");
}

#[test]
fn a_sandboxed_agent_cannot_drive_terminals_as_the_person_can() {
    let model = Model::obeying();
    let world = World::with(&model);
    // The sandbox has to be able to run the program, or its failures would show nothing.
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_ws"));
    world.configure(&format!("sandbox.readable = [{:?}]", program.parent().unwrap()));
    let ws = format!("WS_HOME={} {}", world.state.display(), program.display());
    let id = world.start("echo ready; read line; echo $line > typed; sleep 600");
    world.await_output(&id, "ready");

    let mut lines = vec![
        format!("{ws} term new -- sh -c 'echo yes > started; sleep 600'"),
        format!("{ws} term keys {id} x enter"),
        format!("{ws} term wait {id} --text ready --timeout 30"),
    ];
    for socket in ["server".to_owned(), id.clone()] {
        let path = world.state.join(format!("run/{socket}.sock"));
        lines.push(format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({path:?})'"));
    }
    let version = shell(&format!("{ws} --version"));
    let results = world.attempt(&model, &["--env", "sandbox"], lines.iter().map(|line| shell(line)).chain([version]));
    assert_has(&results[lines.len()], "[exit 0]");
    for (line, result) in lines.iter().zip(&results) {
        assert!(result.contains("[exit 1]"), "`{line}` gave: {result}");
    }
    assert!(!world.has("started") && !world.has("typed"));

    for line in &lines {
        world.sh(line);
    }
    assert_eq!([world.await_file("started").trim(), world.await_file("typed").trim()], ["yes", "x"]);
}
