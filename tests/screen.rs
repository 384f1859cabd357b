//! The screen as a whole: its lists, its stillness, and what it survives.

use rustix::process::Signal;

use crate::harness::*;

const PAGE_UP: &str = "\x1b[5~";

#[test]
fn the_session_list_starts_peeks_replies_and_stops() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("slow job", _) => vec![shell("sleep 600")],
        (_, 0) => vec![say("Which colour?")],
        _ => vec![say("Painted.")],
    });
    let world = World::with(&model);
    let window = world.open(80, 24);
    window.press("\x07").sees("None yet").enter("paint it").sees_row(&["✓ paint it", "Which colour?"]);
    window.enter("slow job").sees_row(&["● slow job", "running sleep 600"]);
    window
        .press("\x1b[B ")
        .sees("Reply to paint it")
        .sees("› paint it")
        .enter("blue")
        .sees_row(&["○ paint it", "Painted."]);
    window.press(ESC).press("\x1b[A\x18").sees("Stop “slow job”").press("y").sees_row(&["slow job", "interrupted"]);
    window.press("\x1b[3~").sees("Delete “slow job”").press("y").loses("slow job");
    window.enter("").sees("Message, /command").sees("› blue").press("\x1b[D").sees("SESSIONS");
}

#[test]
fn markdown_is_rendered_and_highlighted_while_it_streams() {
    let gate = Gate::default();
    let reply = vec![
        Step::Thinking("Let me think.\nSecond thought.".into()),
        say("# Plan\n- **bold** move\n```rust\nfn main() {}\n"),
        gate.step(),
        say("```\nEnd."),
    ];
    let world = World::with(&Model::replying([reply]));
    let window = world.open(100, 30);
    window.enter("go").sees("• bold move").sees("│ fn main() {}").sees("Let me think.");
    assert!(window.cell("bold").bold());
    assert_ne!(window.cell("fn main").fgcolor(), window.cell("main()").fgcolor());
    assert_lacks(window.text(), "Second thought");
    gate.open();
    window.sees("End.").press("\x0f").sees("Second thought");
}

#[test]
fn the_readers_place_holds_through_streaming_and_resizing() {
    let gate = Gate::default();
    let lines = |range: std::ops::Range<u32>| range.map(|n| say(format!("line {n:04} {}\n\n", "word ".repeat(14))));
    let world = World::with(&Model::replying([lines(0..1000).chain([gate.step()]).chain(lines(1000..2000)).collect()]));
    let window = world.open(120, 30);
    window.enter("go").sees("line 0999").press(&PAGE_UP.repeat(5)).press("x").sees("› x").sees("more below");
    let top_line =
        |window: &Window| window.text().split_once("line 0").map(|(_, rest)| format!("line 0{}", &rest[..3])).unwrap();
    let top = top_line(&window);
    let place = window.find(&top_line(&window));
    gate.open();
    window.sees("new below").sees("○ main");
    assert_eq!(window.find(&top), place);
    assert!(!window.output().contains("\x1b[2J") && window.output().contains("\x1b[?2026h"));

    window.resize(200, 50);
    window.sees_row(&["line 0", "word ".repeat(14).trim_end()]).sees(&top);
    window.press("\x1b[1;5F").sees("line 1999").loses("below");
}

#[test]
fn earlier_pages_load_as_the_reader_scrolls_up() {
    let model = Model::new(Api::Chat, |request| match request.replies() {
        n @ ..250 => vec![say(format!("step {n}.")), call("search", json!({"glob": format!("{n}")}))],
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.ws(&["run", "the very first words"]);
    let window = world.open(100, 30);
    window.sees("Done.");
    until("the beginning", || window.press("\x1b[1;5H").text().contains("› the very first words"));
    window.sees("step 0.");
}

#[test]
fn absurd_sizes_under_output_end_in_a_right_screen() {
    let model = Model::replying([vec![say("漢字 👩‍👩‍👧 text"), shell("while :; do echo 漢字 $RANDOM; done")]]);
    let world = World::with(&model);
    let window = world.open(80, 24);
    window.enter("go").sees("│漢字").prefixed("%").sees("typing");
    for keys in ["", "\x02?", "q\x02:", "\x03\x02[", "q\x02T", "\x02s ", "\x03\x02A\r"] {
        window.press(if keys.starts_with('\x03') { ESC } else { "" }).press(keys.trim_start_matches('\x03'));
        for (cols, rows) in [(200, 50), (1, 1), (0, 0), (2, 3), (5, 40), (130, 2), (710, 202)] {
            let drawn = window.output().len();
            window.resize(cols, rows);
            until("a redraw", || window.output()[drawn..].contains("\x1b]2;"));
        }
    }
    window.resize(80, 24);
    window.prefixed("m").sees("Message, /command").sees("│漢字");
    window.until("whole borders", |screen| screen.cell(22, 79).is_some_and(|corner| corner.contents() == "╯"));
}

#[test]
fn wide_and_joined_characters_keep_borders_straight_at_every_width() {
    let text = "👩‍👩‍👧 🇳🇴 e\u{301} 漢字 ❤\u{fe0f} end";
    let script = format!(r#"perl -e '$| = 1; print for split //, "\e]2;{text}\a" . "{text}\n" x 3'; sleep 600"#);
    let world = World::with(&Model::replying([vec![say(text), shell(&script)]]));
    let window = world.open(80, 24);
    window.enter("go").sees("╭─ t1");
    text.bytes().for_each(|byte| _ = window.press_bytes(&[byte]));
    window.sees("漢字");
    for cols in 1..=80 {
        let drawn = window.output().len();
        window.resize(cols, 24);
        until("a redraw", || window.output()[drawn..].contains("\x1b]2;"));
        if cols > 10 {
            let is = |screen: &vt100::Screen, row, symbols: &str| {
                screen.cell(row, cols - 1).is_some_and(|it| symbols.contains(it.contents()) && it.has_contents())
            };
            window.until(&format!("a straight border at {cols}"), |screen| (16..23).all(|row| is(screen, row, "╮│╯")));
        }
    }
    world.ws(&["server", "restart"]);
    world.await_output("t1", text);
}

#[test]
fn escapes_from_a_model_or_a_name_stay_text() {
    let attack = "\x1b]52;c;ZXZpbA==\x07\x1b[2J";
    let world = World::with(&Model::replying([
        vec![say(format!("a{attack}b")), shell(&format!("echo '{attack}' > /dev/null"))],
        vec![say(attack)],
    ]));
    let run = world.window(&["run", "--name", attack, "go"], 100, 30);
    run.sees("␛]52");
    let window = world.open(120, 30);
    window.sees("a␛]52;c;ZXZpbA==␇␛[2Jb").sees("echo '␛]52");
    assert_lacks(run.output() + &window.output(), "\x1b]52");
}

#[test]
fn an_idle_screen_draws_nothing_while_a_working_one_ticks_once_a_second() {
    let model =
        Model::new(
            Api::Chat,
            |request| if request.task() == "busy" { vec![shell("sleep 600")] } else { vec![say("Done.")] },
        );
    let world = World::with(&model);
    for n in 0..20 {
        world.ws(&["run", &format!("idle {n}")]);
    }
    world.ws(&["term", "new", "--session", "s20"]);
    let busy = world.ws(&["new", "busy"]);
    let idle = world.window(&["attach", "s20"], 160, 40);
    let ticking = world.window(&["attach", &busy], 160, 40);
    idle.sees("Done.").sees("1 working");
    let seconds = || {
        ticking
            .text()
            .lines()
            .find_map(|row| row.split_once("● main")?.1.split_once(':')?.1.get(..2)?.parse::<usize>().ok())
    };
    until("the pane to open", || seconds() >= Some(2));

    let first = seconds().unwrap();
    let idle_bytes = idle.output().len();
    let busy_bytes = ticking.output().len();
    until("three ticks", || seconds() >= Some(first + 3));
    assert_eq!(idle.output().len(), idle_bytes);
    let frames = ticking.output()[busy_bytes..].matches("\x1b[?2026h").count();
    assert!((1..=seconds().unwrap() - first + 1).contains(&frames), "{frames} frames");
}

#[test]
fn the_terminal_is_given_back_however_ws_ends() {
    let world = World::new();
    for ending in [None, Some(Signal::TERM), Some(Signal::HUP), Some(Signal::INT)] {
        let window = Window::open(
            &world,
            "sh",
            &["-c", "sh -c 'echo $$ > pid; exec \"$0\"' \"$0\"; echo over; read x", env!("CARGO_BIN_EXE_ws")],
            80,
            24,
        );
        window.sees("New session");
        assert!(!window.is_cooked());
        match ending {
            None => _ = window.prefixed("d"),
            Some(ending) => signal(world.await_file("pid").trim().parse().unwrap(), ending),
        }
        window.sees("over").until("the usual modes", |screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
        });
        assert!(window.is_cooked());
    }
}
