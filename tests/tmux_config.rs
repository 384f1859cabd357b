//! Taking keys and options from a tmux config.

use std::path::PathBuf;

use crate::harness::*;

const CONFIG: &str = "\u{feff}# Mine\r\nunbind C-b\r\nset -g prefix C-a\r\nbind | \\\r\n  split-window -h\r\n\
    bind -n M-c new-window\r\nset -g status-style bg=red\r\nrun 'touch ran'\r\nif 'touch ran' 'set -g mouse off'\r\n";

fn home(world: &World) -> PathBuf {
    world.sh("echo $HOME").trim().into()
}

#[test]
fn the_first_window_offers_the_keys_of_tmux_and_they_work_at_once() {
    let world = World::new();
    world.write(home(&world).join(".tmux.conf"), CONFIG);
    world.ws(&["ls"]);
    let window = world.open(100, 30);
    window.sees("/import-tmux to take").press("a task").sees("a task").press("\x15").enter("/import-tmux");
    window.sees("7 commands: 3 to take").sees_row(&["^A |", "split-right"]).sees_row(&["8", "run 'touch ran'"]);
    assert!(!world.state.join("keymaps").exists());
    window.press("y").sees("Took 3 lines").loses("/import-tmux");
    window.press("\x01|").sees("t1 sh").press("\x1bc").sees("t2 sh");
    assert!(!world.has("ran"));
}

#[test]
fn the_offer_is_made_once() {
    let world = World::new();
    world.write(home(&world).join(".config/tmux/tmux.conf"), CONFIG);
    let mut first = world.open(100, 30);
    first.sees("/import-tmux to take").prefixed("d");
    assert_eq!(first.exit_code(), 0);
    assert_lacks(world.open(100, 30).sees("^B ? keys").text(), "/import-tmux");
}
