//! The same keys move between an editor's splits and the panes. The keymap and the editor's lines are the manual's.

use std::path::Path;

use crate::harness::*;

const LEFT: &str = "\x08";
const DOWN: &str = "\n";
const UP: &str = "\x0b";
const RIGHT: &str = "\x0c";

/// The first block of code in the manual's part on editors that is in this language.
fn from_manual(language: &str) -> &'static str {
    let (_, part) = include_str!("../docs/tmux.md").split_once("## Editors").unwrap();
    let (_, block) = part.split_once(&format!("```{language}\n")).unwrap();
    block.split_once("```").unwrap().0
}

fn world_with_keys() -> World {
    let world = World::new();
    world.write("../state/keymaps/tmux.toml", from_manual("toml"));
    world.write("vimrc", from_manual("vim"));
    // A login shell sets its PATH anew.
    let folder = Path::new(env!("CARGO_BIN_EXE_ws")).parent().unwrap();
    let profile = format!("{}/.profile", world.env["HOME"]);
    world.write(&profile, format!("{}\nPATH='{}':$PATH\n", world.read(&profile), folder.display()));
    world
}

#[track_caller]
fn has_keyboard(window: &Window, id: &str) {
    window.until(&format!("the keyboard in {id}"), |screen| {
        let text = screen.contents();
        text.split('╭').skip(1).any(|border| {
            let border = border.split('╮').next().unwrap();
            border.contains(&format!(" {id} ")) && border.contains("typing")
        })
    });
}

#[test]
fn the_keys_move_between_shells_and_what_is_typed_after_them_follows() {
    let world = world_with_keys();
    let window = world.open(120, 30);
    window.shell("c").shell("%").shell("\"");
    let say = |word: &str| format!("echo {word}-$WS_TERMINAL\r");
    window.press(&[UP, &say("up"), DOWN, DOWN, &say("down"), LEFT, &say("left"), RIGHT, &say("right")].concat());
    window.sees("up-t2").sees("down-t3").sees("left-t1").sees("right-t3");

    window.enter("echo reading-$?; cat -v").sees("reading-0").prefixed(RIGHT).sees("^L");
    window.prefixed("z").sees("zoomed").press(UP).sees("^L^K");
}

#[test]
fn by_default_the_keys_are_the_programs() {
    let world = World::new();
    let window = world.open(120, 30);
    window.shell("c").shell("%").enter("echo reading-$?; cat -v").sees("reading-0");
    window.press(UP).press(RIGHT).sees("^K^L");
    assert_has(world.refusal(&["term", "focus", "left"]), "works in a terminal of ws");
}

fn moves_through(editor: &str) {
    let world = world_with_keys();
    world.write("one", "first file\n");
    world.write("two", "second file\n");
    let window = world.open(160, 30);
    // Under another program, as when git starts it.
    let line = format!("sh -c '{editor} -N -n -u vimrc -i NONE -O one two; true'; echo ended-$?");
    window.shell("c").shell("%").press(LEFT).enter(&line).sees("second file");
    window.press(RIGHT).enter(":echo 'in-' . bufname()").sees("in-two").press(RIGHT);
    has_keyboard(&window, "t2");
    window.press(LEFT).press(LEFT).enter(":echo 'in-' . bufname()").sees("in-one");
    window.enter(":qa").sees("ended-0").press(RIGHT);
    has_keyboard(&window, "t2");
}

#[test]
fn vim_gets_the_keys_until_it_is_at_its_edge() {
    moves_through("vim");
}

#[test]
fn neovim_gets_the_keys_until_it_is_at_its_edge() {
    moves_through("nvim");
}

#[test]
fn a_pane_without_the_keyboard_cannot_move_the_focus() {
    let world = world_with_keys();
    world.sh("mkfifo gate");
    let window = world.open(160, 30);
    window.shell("c").shell("%").shell("\"").press(LEFT);
    window.enter("cat gate; ws term focus up; echo asked-$?").press(RIGHT);
    has_keyboard(&window, "t3");
    world.write("gate", "");
    window.sees("asked-0").enter("echo still-$WS_TERMINAL").sees("still-t3");
}

#[test]
fn the_keys_and_the_editors_command_work_on_a_host() {
    let mut near = world_with_keys();
    let _far = Far::new(&mut near, World::new());
    let window = near.window(&["--host", "box"], 160, 30);
    window.sees("Message, /command").shell("c").shell("%").press(LEFT).enter("echo left-$WS_TERMINAL").sees("left-t1");
    window.enter(&format!("{} term focus right", env!("CARGO_BIN_EXE_ws")));
    has_keyboard(&window, "t2");
}
