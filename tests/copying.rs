//! Scrollback, search, selection and the clipboard.

use crate::harness::*;

#[test]
fn after_a_flood_the_screen_is_exact_and_history_is_whole() {
    let world = World::new();
    let line = |n: u32| format!("{n} 漢字 {}", "wide ".repeat(n as usize % 40).trim_end()).trim_end().to_owned();
    world.write("log", (0..150_000).map(|n| format!("\x1b[3{}m{}\x1b[0m\n", n % 8, line(n))).collect::<String>());
    let id = world.start("echo ready; read; cat log; printf the-end; sleep 600");
    let window = world.window(&["term", "attach", &id], 220, 40);
    window.sees("ready").enter("").sees("the-end");
    let expected: Vec<_> = (140_000..150_000).map(line).chain(["the-end".into()]).collect();
    assert_eq!(window.text().lines().map(str::trim_end).collect::<Vec<_>>(), expected[expected.len() - 40..]);
    assert!(world.ws(&["term", "screen", &id, "--history"]).ends_with(&expected.join("\n")));
}

#[test]
fn copy_mode_searches_and_copies_with_vi_and_emacs_keys() {
    let world = World::new();
    let window = world.open(80, 24);
    window.shell("c").enter("seq -f 'row %g of many' 500").sees("row 500 of");
    window
        .prefixed("[")
        .sees("v select")
        .press("?")
        .enter("ROW 42 ")
        .sees("No match")
        .press("?")
        .enter("row 42 ")
        .sees("row 41 of");
    window.press("wvej$y").has_copied("42 of many\nrow 43 of many").sees("row 500 of");
    window.prefixed("[").press("\x12").enter("row 7 ").press("\0\x05\x1bw").has_copied("row 7 of many");
    window.prefixed("[").press("gjR").press("jjll").press("y").has_copied("row\nrow\nrow");
    window
        .prefixed("[")
        .press("gjy")
        .has_copied("row 1 of many")
        .press("echo got ")
        .prefixed("]")
        .enter("")
        .sees("\ngot row 1 of many");
}

#[test]
fn the_wheel_scrolls_back_while_output_goes_on_and_history_rewraps() {
    let world = World::new();
    world.sh("mkfifo gate");
    let id = world.start("echo $(seq 100 140) finis; seq 40; cat gate; sleep 600");
    let window = world.window(&["term", "attach", &id], 80, 24);
    window.sees("40");
    (0..10).for_each(|_| _ = window.mouse(64, (5, 5), false));
    window.sees("\n120 121 ");
    world.write("gate", "newer output\n");
    world.await_output(&id, "newer output");
    window.resize(200, 24);
    window.sees_row(&["100 101", "140 finis"]);
    (0..10).for_each(|_| _ = window.mouse(65, (5, 5), false));
    window.sees("newer output");
}

#[test]
fn a_finished_terminal_stays_searchable() {
    let world = World::with(&Model::replying([vec![shell("seq -f 'line %g.' 3000")]]));
    world.ws(&["run", "go"]);
    world.ws(&["server", "stop"]);
    world
        .open(120, 30)
        .press(F8)
        .sees("line 3000.")
        .enter("")
        .sees("zoomed")
        .press("/")
        .enter("line 17.")
        .sees("line 18.")
        .press("y")
        .has_copied("line 17.");
}

#[test]
fn a_mouse_selection_is_the_source_line_without_borders_or_breaks() {
    let command = format!("START {} END", "--an-option=value ".repeat(16).trim_end());
    let world = World::with(&Model::replying([vec![say(format!("```\n{command}\n```"))]]));
    world.write("command", format!("{command}\n"));
    let window = world.open(200, 50);
    window.enter("go").sees("END");
    let select = || {
        let (end, row) = window.find("END");
        window.drag(window.find("START"), (end + 2, row)).has_copied(&command);
    };
    select();
    window.enter("/new").sees("New session").shell("%").enter("cat command").sees("END");
    let (col, row) = window.find("START");
    (0..2).for_each(|_| _ = window.mouse(0, (col + 9, row), false).mouse(0, (col + 9, row), true));
    window.has_copied("--an-option=value");
    select();
}

#[test]
fn mouse_capture_can_be_turned_off() {
    let has_mouse = |screen: &vt100::Screen| screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
    let world = World::new();
    world.open(80, 24).until("capture", has_mouse).enter("/mouse").until("no capture", |screen| !has_mouse(screen));
    world.configure("mouse = false");
    assert_lacks(world.open(80, 24).receives("\x1b]2;").output(), "\x1b[?1002h");
}

#[test]
fn clear_hides_the_scrollback() {
    let world = World::new();
    let id = world.start(r"seq 100; printf '\033[H\033[2J\033[3Jfresh'; sleep 600");
    world.await_output(&id, "fresh");
    assert_eq!(world.ws(&["term", "screen", &id, "--history"]).trim_end(), "fresh");
}

#[test]
fn copy_mode_takes_counts_jumps_long_words_and_regular_expressions() {
    let world = World::new();
    let id = world.start("seq -f 'row %g: /usr/lib/a-b.so x=1,y=2' 30; sleep 600");
    let window = world.window(&["term", "attach", &id], 80, 24);
    window.sees("row 30:");
    let cases = [
        ("g11jvEEy", "row 12:"),
        ("g2WvEy", "/usr/lib/a-b.so"),
        ("g$Bvt,y", "x=1"),
        ("g2f/v;y", "/lib/"),
        ("gvt/;;y", "row 1: /usr/lib"),
        ("g$vT=y", "2"),
        ("g$F=v;,;y", "=1,y="),
        // A jump that finds nothing stays, and its character is never a command.
        ("gfqvey", "row"),
        ("g10l0vly", "ro"),
    ];
    for (keys, copied) in cases {
        window.prefixed("[").press(keys).has_copied(copied);
    }
    window.prefixed("[").press("\x1b?").enter("(").sees("unclosed group");
    window.press("\x1b?").enter("z*").sees("No match");
    window.press("\x1b?").enter(r"^ROW|^row 1\d: \S+ X").sees("No match");
    window.press("\x1b?").enter(r"1[0-7]: \S+ x.*2$").press("vEy").has_copied("17:");
}

#[test]
fn an_earlier_copy_can_be_pasted() {
    let world = World::new();
    let window = world.open(80, 24);
    window.shell("c").enter("clear; printf 'ap%sle\\npe%sr\\n' p a").sees("pear");
    window.prefixed("[").press("2ky").has_copied("apple").prefixed("[").press("ky").has_copied("pear");
    window.press("echo got-").prefixed("#").sees("Paste").enter("apple").enter("").sees("\ngot-apple");
}

#[test]
fn copy_mode_jumps_between_the_prompts_of_a_plain_shell() {
    let world = World::new();
    let window = world.open(80, 24);
    window.shell("c");
    for name in ["first", "second", "third"] {
        window.enter(&format!("seq -f '{name} %g' 40")).sees(&format!("{name} 40"));
        window.until("the prompt", |screen| {
            let (row, column) = screen.cursor_position();
            screen.cell(row, column.saturating_sub(2)).is_some_and(|cell| cell.contents() == "$")
        });
    }
    window.prefixed("[").press("3[").sees("first 2").press("]").sees("second 2");
    window.press("jy").has_copied("second 1");
    window.prefixed("[").press("g[").sees("No earlier prompt").press("9]").sees("third 40");
}

#[test]
fn emoji_keep_borders_straight_and_are_copied_whole() {
    let world = World::new();
    let window = world.open(80, 24);
    let emoji = "⚠\u{fe0f}👨\u{200d}👩\u{200d}👧👍🏽🇺🇦";
    world.write("emoji", format!("plain....|\n{emoji}.|\n"));
    window.shell("c").shell("%").prefixed("o").enter("clear; printf 'xxxxxxxxx\\n%.0s' 1 2").sees("xxxxxxxxx\u{20}");
    window.enter("printf '\\033[H'; cat emoji").sees("plain....|").sees_row(&["⚠", ".|"]);
    // The test's own terminal gives these emoji other widths: 1, 6, 4 and 2.
    let (left, top) = window.find("plain");
    window.until("the rows to line up", |screen| {
        let text = |row, column| screen.cell(row, column).unwrap().contents();
        text(top + 1, left + 1).trim().is_empty()
            && (left + 8..=40).all(|column| text(top, column).trim() == text(top + 1, column).trim())
    });
    window.prefixed("[").press("?").enter("👩").press("vly").has_copied("👨\u{200d}👩\u{200d}👧👍🏽");
}
