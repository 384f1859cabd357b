//! `ws log`, and what the log may hold.

use crate::harness::*;

const LOG: &str = "../state/server.log";
const ROTATED: &str = "../state/server.log.1";

#[test]
fn it_prints_the_older_file_first_with_no_server_and_sends_a_terminal_no_escape() {
    let world = World::new();
    assert_eq!(world.ws(&["log"]), "");
    world.write(ROTATED, "older\n");
    world.write(LOG, "newer \x1b]0;title\x07\n");
    assert_eq!(world.ws(&["log"]), "older\nnewer \x1b]0;title\x07");
    world.window(&["log"], 80, 24).sees("newer ␛]0;title␇");
    assert_has(world.refusal(&["server", "status"]), "no server is running");
}

#[test]
fn following_prints_each_line_once_across_a_rotation() {
    let world = World::new();
    world.write(LOG, "one\n");
    let mut window = world.window(&["log", "--follow"], 80, 24);
    window.sees("one");
    {
        // This is how ws's processes rotate the log, and `two` is only ever to be found in the copy.
        let lock = std::fs::File::open(world.project.join(LOG)).unwrap();
        lock.lock().unwrap();
        world.write(ROTATED, "one\ntwo\n");
        world.write(LOG, "three\n");
    }
    window.sees("three");
    world.sh(&format!("echo four >> {LOG}"));
    window.sees("four");
    assert_eq!(window.text().split_whitespace().collect::<Vec<_>>(), ["one", "two", "three", "four"]);
    window.press("\x03");
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn it_prints_a_hosts_log() {
    let mut near = World::new();
    let far = Far::new(&mut near, World::new());
    far.world.write(LOG, "from afar\n");
    assert_has(near.ws(&["--host", "box", "log"]), "from afar");
}

#[test]
fn a_variable_raises_the_level() {
    let mut world = World::with(&Model::replying([]));
    world.ws(&["run", "go"]);
    assert_has(world.ws(&["log"]), " INFO ");
    assert_lacks(world.ws(&["log"]), " DEBUG ");
    world.set("WS_LOG", "debug");
    world.ws(&["server", "restart"]);
    world.ws(&["run", "go"]);
    assert_has(world.ws(&["log"]), " DEBUG ");
}

#[test]
fn the_most_detailed_log_holds_no_prompt_command_output_or_key() {
    let model = Model::replying([
        vec![Step::Thinking("hush-thought".into()), shell("echo hush-command | tr c C; cat notes")],
        vec![say("hush-reply")],
        vec![Step::Status(400, json!({"error": {"message": "hush-refusal"}}))],
    ]);
    let mut world = World::with(&model);
    world.add_tables("api_key_env = 'MOCK_KEY'");
    world.set("MOCK_KEY", "sk-hush-key-0123456789abcdef");
    world.set("WS_LOG", "trace");
    world.write("notes", "hush-file\n");
    assert_eq!(world.ws(&["run", "--name", "hush-name", "my password is hush-prompt"]), "hush-reply");
    assert_has(model.last().text(), "hush-Command");
    assert_has(world.refusal(&["run", "--resume", "s1", "again"]), "hush-refusal");
    world.ws(&["run", "--resume", "s1", "!echo hush-shell"]);
    let terminal = world.ws(&["term", "new", "--", "sh", "-c", "read hush_argument; echo got $hush_argument"]);
    world.ws(&["term", "send", &terminal, "hush-typed", "--enter"]);
    world.await_output(&terminal, "got hush-typed");
    for mistake in [&["send", "s1", "/hush-unknown"][..], &["show", "hush-missing"], &["term", "new", "hush-program"]] {
        world.refusal(mistake);
    }
    let bad_call = json!({"jsonrpc": "2.0", "id": "hush-id", "method": "hush/method", "params": {"hush": 1}});
    let bad_params = json!({"jsonrpc": "2.0", "id": 1, "method": "session/get", "params": {"hush-field": 1}});
    world.ws_with_input(&["api"], &format!("{bad_call}\n{bad_params}\nhush-garbage\n"));
    world.ws(&["server", "stop"]);

    let log = world.ws(&["log"]);
    assert_has(&log, "message/send");
    assert_lacks(log, "hush");
}
