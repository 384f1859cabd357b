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
