//! Several windows at once.

use rustix::process::Signal;

use crate::harness::*;

#[test]
fn only_taking_the_keyboard_resizes_an_agents_terminal() {
    let world = World::with(&Model::replying([vec![shell("while read n; do echo \"$n: $(stty size)\"; done")]]));
    world.ws(&["run", "go"]);
    let ask = |n: u32| {
        world.ws(&["term", "send", "t1", &n.to_string(), "--enter"]);
        world
            .await_output("t1", &format!("{n}: "))
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{n}: ")))
            .unwrap()
            .to_owned()
    };
    assert_eq!(ask(1), "40 120");
    let desktop = world.open(200, 50);
    desktop.sees("1: 40 120");
    assert_eq!(ask(2), "40 120");
    let phone = world.open(40, 20);
    phone.sees("2: 40 120");
    assert_eq!(ask(3), "40 120");

    phone.prefixed("o").enter("4").sees("4: 4 38");
    desktop.sees("4: 4 38").press("own focus").sees("› own focus");
    phone.prefixed("m").loses("typing");
    assert_eq!(ask(5), "40 120");
}

#[test]
fn a_phone_shrinks_a_shell_only_while_it_is_the_one_typing() {
    let world = World::new();
    let desktop = world.open(200, 50);
    desktop.shell("c").enter("echo $(seq 100 130) finis").sees("130 finis");
    let phone = world.open(40, 20);
    phone.prefixed("1").sees("finis");
    desktop.enter("echo a $(stty size)").sees("a 47 200");
    phone.enter("echo b $(stty size)").sees("b 17 40");
    drop(phone);
    desktop.sees_row(&["100 101", "130 finis"]).enter("echo c $(stty size)").sees("c 47 200");
}

#[test]
fn a_stalled_window_delays_nobody_and_catches_up() {
    let words = (0..3000).map(|n| say(format!("{n} {}\n\n", "filler ".repeat(40))));
    let flood = call(
        "shell",
        json!({"command": "sleep 1; for n in $(seq 60); do seq -f \"$n %0100g\" 2000; done; echo flood-$?; sleep 600", "wait_ms": 0}),
    );
    let gate = Gate::default();
    let world = World::with(&Model::replying([
        vec![flood],
        [gate.step()].into_iter().chain(words).chain([say("All said.")]).collect(),
    ]));
    let stalled = world.open(200, 50);
    stalled.enter("go").sees("╭─ t1");
    signal(stalled.pid(), Signal::STOP);
    gate.open();
    world.open(120, 40).sees("All said.").sees("flood-0").enter("!echo mine-$?").sees("mine-0");
    signal(stalled.pid(), Signal::CONT);
    stalled.sees("All said.").sees("flood-0").sees("mine-0");
}

#[test]
fn ws_inside_ws_does_not_show_itself() {
    let world = World::new();
    let window = world.open(100, 30);
    window.shell("c").enter(&format!("{0} term attach t1; {0}", env!("CARGO_BIN_EXE_ws"))).sees("^] ").press("\x1d1");
    window.sees("This ws is running in this terminal").press("\x1dd").sees("t1 is the terminal that this runs in");
}

#[test]
fn a_session_too_old_to_be_sent_at_first_can_be_opened_listed_and_found() {
    let world = World::with(&Model::replying([]));
    world.ws(&["run", "--name", "ancient", "remember the quince"]);
    world.ws(&["run", "--name", "elderly", "go"]);
    let create = |id| json!({"jsonrpc": "2.0", "id": id, "method": "session/create", "params": {"name": "newer"}});
    let calls: String = (0..130).map(|id| format!("{}\n", create(id))).collect();
    world.ws_with_input(&["api"], &calls);
    assert_eq!(world.list(&["ls"]).len(), 132);

    let window = world.open_with(&["attach", "ancient"], 100, 30);
    window.sees("remember the quince");
    world.ws(&["server", "restart"]);
    window.loses("reconnecting").enter("!echo still $((1+1))").sees("still 2").sees("remember the quince");

    world.open(100, 30).enter("/sessions").sees("newer").press(&"\x1b[6~".repeat(20)).sees("elderly");
    world.open(100, 30).enter("/new").enter("/resume").sees("Resume").press("elde").sees("elderly");
    world.open(100, 30).enter("/new").enter("/resume elderly").sees("› go");
}
