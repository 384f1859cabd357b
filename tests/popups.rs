//! A terminal that floats over the panes.

use rustix::process::Signal;

use crate::harness::*;

const IS_OPEN: &str = "f hide";

#[test]
fn a_popup_shell_opens_in_the_panes_folder_hides_comes_back_and_closes() {
    let world = World::new();
    world.write("deep/file", "");
    let window = world.open(100, 32);
    window.shell("c").enter("cd deep; echo under-$?").sees("under-0").shell("f").sees(IS_OPEN);
    window.enter("echo \"<$WS_TERMINAL $(stty size) ${PWD##*/}>\"").sees("│<t2 22 78 deep>").sees("under-0");
    assert_lacks(window.text().lines().next().unwrap(), " 2 ");

    window.prefixed("f").loses("<t2").enter("echo \"<$WS_TERMINAL $(stty size)>\"").sees("<t1 29 100>");
    window.prefixed("f").sees("│<t2 22 78 deep>").enter("exit 3").loses(IS_OPEN);
    window.enter("echo \"back in $WS_TERMINAL\"").sees("back in t1");
    assert_lacks(window.text(), "exit 3");
}

#[test]
fn a_popup_outlasts_a_detach_and_crashes_and_can_become_a_layout() {
    let world = World::new();
    let mut window = world.open(100, 32);
    window.shell("f").enter("kept=$((6*7)); echo set-$?").sees("│set-0").prefixed("d");
    assert_eq!(window.exit_code(), 0);

    let window = world.open(100, 32);
    window.sees("│set-0").sees(IS_OPEN);
    signal(window.pid(), Signal::KILL);
    world.crash_server();
    let window = world.open(100, 32);
    window.sees(IS_OPEN).enter("echo still-$kept").sees("│still-42");
    window.prefixed("!").sees("1 sh").loses(IS_OPEN).enter("echo \"<$kept $(stty size)>\"").sees("<42 29 100>");
}

#[test]
fn a_key_runs_fzf_in_a_popup_which_takes_the_keys_that_panes_lose() {
    let world = World::new();
    let keymap = "[terminal]\n'/popup seq 11 19 | fzf > chosen' = 'f2'\nzoom = 'ctrl+k'\n";
    world.write("../state/keymaps/tmux.toml", keymap);
    let f2 = "\x1bOQ";
    let window = world.open(100, 32);
    window.shell("c").press(f2).sees("t2 seq 11 19").sees("> 11").press("\x0b").sees("> 12");
    window.press(f2).loses("> 12").press(f2).sees("> 12").press(ENTER).loses(IS_OPEN);
    assert_eq!(world.read("chosen"), "12\n");

    // To cancel is no failure.
    window.press(f2).sees("> 11").press("\x03").loses(IS_OPEN).sees("c shell");
}

#[test]
fn a_popup_that_fails_says_so_and_keeps_its_output() {
    let world = World::new();
    let window = world.open(100, 32);
    window.enter("/popup no-such-program").sees("no-such-program: exit 127. ^B T has its output");
    window.prefixed("T").sees("not found");
}

#[test]
fn output_and_clicks_do_not_get_through_a_popup() {
    let world = World::new();
    world.sh("mkfifo gate");
    let window = world.open(100, 32);
    window.shell("c").enter("cat gate").sees("1 cat").shell("f").enter("echo over-$((6*7))").sees("│over-42");
    world.write("gate", format!("{}\n", "#".repeat(99)).repeat(28) + "last-line\n");
    window.sees("last-line").sees("#│over-42");
    window.click("over-42").click("t2 sh").enter("echo \"in $WS_TERMINAL\"").sees("│in t2");
    window.click("last-line").loses(IS_OPEN);
}

#[test]
fn a_zoomed_pane_stays_so_under_a_popup() {
    let world = World::new();
    let window = world.open(100, 32);
    window.shell("c").enter("echo other-$?").sees("other-0").shell("%").prefixed("z").loses("other-0");
    window.shell("f").sees(IS_OPEN);
    assert_lacks(window.text(), "other-0");
    window.enter("exit").loses(IS_OPEN).enter("echo \"<$WS_TERMINAL $(stty size)>\"").sees("<t2 29 100>");
}
