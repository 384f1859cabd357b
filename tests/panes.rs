//! Splits and layouts, by keyboard and by mouse, and across restarts.

use rustix::process::Signal;

use crate::harness::*;

/// A window with one shell in a layout of its own.
fn with_shell(world: &World) -> Window {
    let window = world.open(100, 30);
    window.shell("c");
    window
}

/// Has the focused shell say which it is and how large, as `ID ROWS COLS`.
#[track_caller]
fn reports(window: &Window, expected: &str) {
    window.enter("clear; echo \"<$WS_TERMINAL $(stty size)>\"").sees(&format!("<{expected}>"));
}

#[test]
fn panes_split_resize_zoom_swap_and_close() {
    let world = World::new();
    let window = with_shell(&world);
    reports(&window, "t1 27 100");
    reports(window.prefixed("%"), "t2 26 48");
    reports(window.prefixed("\""), "t3 12 48");
    reports(window.prefixed("\x1b[D"), "t1 26 48");
    reports(window.prefixed("\x1b[1;5C").press("\x1b[1;5C"), "t1 26 56");
    reports(window.prefixed("\x1b[C"), "t3 12 40");
    reports(window.prefixed("z").sees("zoomed"), "t3 27 100");
    reports(window.prefixed("z").prefixed("}"), "t3 26 56");
    reports(window.prefixed("o"), "t2 12 40");
    reports(window.prefixed(" "), "t2 26 32");
    window.prefixed("x").sees("Kill t2").press("n").loses("Kill t2").prefixed("x").press("y").loses("t2 sh");
    world.await_terminal("t2", "exited");
    window.enter("exit").loses("t3 sh");
    reports(&window, "t1 27 100");
    window.enter("exit").sees("Message, /command");
}

#[test]
fn layouts_are_named_switched_broken_and_joined() {
    let world = World::new();
    let window = with_shell(&world);
    window
        .prefixed(",")
        .enter("build")
        .prefixed("c")
        .prefixed(".")
        .enter("logs")
        .sees_row(&["0 chat", "1 build", "2 logs"]);
    reports(window.prefixed("1"), "t1 27 100");
    reports(window.prefixed("l"), "t2 27 100");
    window.prefixed("\t").sees("Message, /command").prefixed("w").enter("build").sees("t1 sh");
    reports(window.prefixed("@").enter("logs"), "t2 26 48");
    reports(window.loses(" 2 logs").prefixed("!").sees(" 2 logs"), "t2 27 100");
    window.prefixed("&").press("y").loses(" 2 logs");
    world.await_terminal("t2", "exited");
}

#[test]
fn a_new_shell_opens_in_the_focused_ones_folder() {
    let world = World::new();
    world.write("deep/er/file", "");
    let window = with_shell(&world);
    window
        .enter("cd deep/er; echo moved-$?")
        .sees("moved-0")
        .shell("%")
        .enter("echo \"in ${PWD##*project}\"")
        .sees("in /deep/er");
}

#[test]
fn the_prefix_twice_reaches_the_program_and_nesting_adds_another() {
    let mut world = World::new();
    world.set("TMUX", "/nowhere,1,0");
    let window = world.open(100, 30);
    window.sees("^] ? keys").press("\x1dc").enter("echo \"[$TMUX]\"; cat -v").sees("[]");
    window.prefixed(PREFIX).press("\x1d\x1d").press(F6).enter("\x07").sees("^B^]^[[17~^G");
}

#[test]
fn after_a_reboot_layouts_folders_and_screens_are_back_and_nothing_runs() {
    let world = World::new();
    world.write("sub/file", "");
    let window = with_shell(&world);
    window
        .prefixed(",")
        .enter("work")
        .enter("cd sub; echo left-$?")
        .sees("left-0")
        .shell("%")
        .enter("echo right-$?")
        .sees("right-0");
    world.ws(&["term", "new", "--session", "s1", "--", "sh", "-c", "echo once >> runs; echo third; sleep 600"]);
    let has_saved = |id: &str, text| world.read(world.state.join(format!("terminals/{id}/saved.json"))).contains(text);
    until("the screens to be saved", || {
        has_saved("t1", "left-0") && has_saved("t2", "right-0") && has_saved("t3", "third")
    });
    drop(window);
    for mode in ["supervisor", "server", "keeper"] {
        world.processes(mode).into_iter().for_each(|(pid, _)| signal(pid, Signal::KILL));
    }
    until("the power to be off", || world.processes("").is_empty());

    let window = world.open(100, 30);
    window.sees("1 work").sees("left-0").sees("right-0").sees("lost").sees("new shell here");
    assert_eq!((world.read("runs"), world.processes("keeper")), ("once\n".into(), Vec::new()));
    window.enter("").enter("echo \"$WS_TERMINAL in ${PWD##*/}\"").sees("t4 in sub").sees("left-0");
}

#[test]
fn the_mouse_focuses_inspects_and_drags_borders() {
    let world = World::with(&Model::replying([vec![shell("echo quick-$((1 + 1))")]]));
    world.ws(&["run", "other session"]);
    let window = world.open_with(&["--name", "mine"], 140, 30);
    window.enter("go").sees("Done.").click("○ main").sees("policy").press(ESC).press(ESC).loses("policy");
    window.click("shell  echo quick").sees("│quick-2").press(ESC).click("other session").sees("› other session");

    window.click("c shell").sees("$ ").prefixed("%").sees("t4 sh").click("t3 sh");
    reports(&window, "t3 26 68");
    window.drag((70, 10), (90, 10));
    reports(&window, "t3 26 88");
    window.click("0 chat").sees("Message, /command");
}

#[test]
fn a_program_that_asks_for_the_mouse_gets_it_in_its_own_coordinates() {
    let world = World::new();
    let window = with_shell(&world);
    window.shell("%").enter(r"printf '\033[?1002h\033[?1006hlisten%s\n' ing; cat -v").sees("listening");
    window.drag((55, 4), (56, 5)).mouse(64, (55, 4), false).sees("^[[<0;5;3M^[[<32;6;4M^[[<0;6;4m^[[<64;5;3M");
}

#[test]
fn keys_work_on_a_russian_layout() {
    let world = World::new();
    let window = world.open(120, 40);
    // Ctrl+B, as kitty reports it there, and then the letter on the C key.
    window.press("\x1b[1080::98;5uс").sees("typing").sees("$").enter("echo да-$((6*7)); sleep 600").sees("да-42");
    window.press("\x1b[1089::99;5u").sees("^C").enter("echo back-$((6*7))").sees("back-42");
}

#[test]
fn a_tab_is_named_after_its_job_and_marked_by_its_bell() {
    let world = World::new();
    world.sh("mkfifo gate");
    let window = world.open(120, 40);
    window.shell("c").enter("cat gate; echo rang-$((6*7))").sees("1 cat").shell("c");
    assert_lacks(window.text(), "!");
    world.write("gate", "\x07");
    window.sees("1 sh!").prefixed("1").sees("rang-42").loses("sh!");

    // One that rang in view marks nothing afterwards.
    window.enter("printf '\\a'; echo again-$((6*7)); cat gate").sees("again-42").prefixed("2").sees("1 cat ");
    assert_lacks(window.text(), "!");
    window.prefixed("1").prefixed(",").enter("mine").sees("1 mine");
}

#[test]
fn tabs_that_do_not_fit_are_counted() {
    let world = World::new();
    world.ws(&["new"]);
    for name in ["first-of-many", "second-of-many", "third-of-many", "fourth-of-many", "fifth-of-many"] {
        world.ws(&["term", "new", "--session", "s1", "--name", name, "--", "sleep", "600"]);
    }
    let window = world.window(&["attach", "s1"], 60, 20);
    window.sees("fifth-of-many").prefixed("0").sees_row(&["0 chat", "1 first-of-many", "4›"]);
    window.prefixed("5").sees_row(&["‹4", "4 fourth-of-many", "5 fifth-of-many"]).click("‹4").sees("3 third-of-many");
}

#[test]
fn typing_together_reaches_the_panes_in_view_and_no_others() {
    let world = World::new();
    let window = world.open(160, 40);
    window.shell("c").prefixed("*").sees("needs another").shell("c").shell("%").prefixed("*");
    window.until("two panes that take keys", |screen| screen.contents().matches("typing").count() == 2);
    window.enter("touch both-$WS_TERMINAL").prefixed("*").enter("touch one-$WS_TERMINAL");
    for name in ["both-t2", "both-t3", "one-t3"] {
        until(name, || world.has(name));
    }
    // The other shells have read all that they were sent once they answer this.
    for id in ["t1", "t2"] {
        world.ws(&["term", "send", id, "--enter", "echo done-$((6*7))"]);
        world.await_output(id, "done-42");
    }
    assert!(!world.has("both-t1") && !world.has("one-t2"));
}

#[test]
fn a_key_runs_a_shell_line_or_a_command_with_words() {
    let world = World::new();
    let keymap = "[after_prefix]\n'!echo Built-$((6*7)) | cat' = 'b'\n'/rename My Tab' = 'h'\n";
    world.write("../state/keymaps/tmux.toml", keymap);
    let window = world.open(200, 50);
    window.prefixed("b").sees("Built-42").prefixed("h").sees("1 My Tab");
    // The action's own key is still there.
    window.shell("c").sees("2 sh");
    assert_has(world.ws(&["keys"]), "| `h` | `/rename` | My Tab |");
}

#[test]
fn a_layout_keeps_its_number_and_a_new_one_takes_the_lowest_free() {
    let world = World::new();
    let window = with_shell(&world);
    window.shell("c").shell("c").sees("3 sh").prefixed("2").enter("exit").loses("2 sh").sees_row(&["1 sh", "3 sh"]);
    window.prefixed("2").sees("There is no layout 2");
    reports(window.prefixed("3"), "t3 27 100");
    drop(window);

    world.ws(&["server", "restart"]);
    let window = world.open(100, 30);
    window.sees_row(&["1 sh", "3 sh"]).shell("c").prefixed(",").enter("new").sees_row(&["1 sh", "2 new", "3 sh"]);
    reports(window.prefixed("\t"), "t3 27 100");
    reports(window.prefixed("2"), "t4 27 100");
}

#[test]
fn a_pane_is_named_after_its_job_whatever_title_its_shell_has_left() {
    let world = World::new();
    let window = with_shell(&world);
    window.enter("printf '\\033]2;at home\\007'").sees("t1 at home").enter("cat").sees("t1 cat · at home");
    window.press("\x04").sees("t1 at home");
}

#[test]
fn a_tab_is_marked_until_its_new_output_has_been_seen() {
    let world = World::new();
    world.sh("mkfifo gate other");
    let window = world.open(120, 40);
    window
        .shell("c")
        .enter("cat other; sleep 600")
        .sees("1 cat")
        .shell("c")
        .enter("cat gate; echo over-$?")
        .sees("2 cat");
    window.shell("c");
    // This changes nothing that shows, as an editor's answer to losing the focus does not.
    world.write("other", "\x1b[0m");
    world.write("gate", "news\n");
    window.sees_row(&["1 sleep ", "2 sh•", "3 sh "]);
    drop(window);

    world.ws(&["server", "restart"]);
    let window = world.open(120, 40);
    window.sees("2 sh•").prefixed("2").sees("over-0").prefixed("0").sees("Message, /command").loses("•");
}

#[test]
fn a_command_that_ends_out_of_sight_marks_its_tab_once() {
    let world = World::new();
    world.sh("mkfifo gate");
    let mut window = world.open(120, 40);
    window.enter("/shell cat gate").sees("typing").prefixed("0").sees("Message, /command").sees("1 cat gate ");
    world.write("gate", "built\n");
    world.await_terminal("t1", "exited");
    window.sees("1 cat gate•").prefixed("1").sees("exit 0").prefixed("0").sees("Message, /command").prefixed("d");
    assert_eq!(window.exit_code(), 0);
    world.open(120, 40).sees("1 cat gate ");
}

#[test]
fn help_starts_with_the_common_keys_and_can_be_searched() {
    let world = World::new();
    let window = world.open(80, 24);
    window.prefixed("?").sees("Common keys, after ^B").sees_row(&["%", "/split-right"]).sees_row(&["d", "/detach"]);
    window.press("/PANE swap").sees("Panes and terminals, after ^B").sees("/swap-next").loses("/detach");
    window.press("q").sees("Nothing matches").press(ESC).loses("Nothing matches");
}
