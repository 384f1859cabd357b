//! Typing a message.

use crate::harness::*;

const UP: &str = "\x1b[A";

#[test]
fn a_paste_is_one_draft_and_runs_nothing() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let window = world.open(100, 30);
    let paste = format!("\x1b[200~!touch x\r\n{}last\x1b[201~", "a line\r\n".repeat(498));
    paste.as_bytes().chunks(333).for_each(|chunk| _ = window.press(str::from_utf8(chunk).unwrap()));
    window.sees("500 lines");
    assert_eq!(world.json(&["ls"]), json!([]));

    let megabyte = "0123456789 abcdefghijklmnopqrst\n".repeat(1 << 15) + "end";
    window.press("\x03").press(&format!("\x1b[200~{megabyte}\x1b[201~")).sees("32769 lines").enter("").sees("Done.");
    assert!(model.last().task() == megabyte && !world.has("x"));
}

#[test]
fn every_way_of_asking_for_a_new_line_works() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let mut window = world.open(100, 30);
    window.receives("\x1b[>5u").receives("\x1b[>4;2m").press("a").sees("^J new line");
    window.press("\x1b[?5u").press("\x1b[13;2ub").sees("Shift+Enter new line");
    window.enter("\x1b[27;2;13~c\x1b\rd\ne\\\rf").sees("Done.").prefixed("d");
    assert_eq!(model.last().task(), "a\nb\nc\nd\ne\nf");
    window.exit_code();
    window.receives("\x1b[<u").receives("\x1b[>4m");
}

#[test]
fn a_sequence_split_after_its_escape_interrupts_nothing() {
    let gate = Gate::default();
    let world = World::with(&Model::replying([vec![say("Working. "), gate.step(), say("Finished.")]]));
    // Far above the default, so that a busy machine cannot turn this test's pause into a lone Esc.
    world.configure("escape_ms = 30000");
    let window = world.open(100, 30);
    window.enter("go").sees("Working.");
    for rest in ["[<0;10;5M", "[<0;10;5m", "[C"] {
        window.press("\x1b");
        std::thread::sleep(std::time::Duration::from_millis(40));
        window.press(rest);
    }
    window.press("typed").sees("› typed ");
    gate.open();
    window.sees("Working. Finished.");
}

#[test]
fn readline_keys_history_and_the_editor() {
    let model = Model::replying([]);
    let mut world = World::with(&model);
    world.set("EDITOR", "perl -pi -e s/draft/edited/");
    let window = world.open(100, 30);
    window.press("one two three\x17\x01\x19 \x05").sees("› three one two").enter("").sees("Done.").enter("second");
    model.await_request(1);
    drop(window);

    let window = world.open(100, 30);
    window
        .press("a draft")
        .press(UP)
        .sees("│ › second")
        .press(UP)
        .sees("│ › three one two")
        .press("\x1b[B\x1b[B")
        .sees("│ › a draft");
    window.press("\x18\x05").sees("│ › a edited");
}

#[test]
fn slash_commands_complete_and_a_wrong_one_is_kept() {
    let world = World::with(&Model::replying([]));
    let mut window = world.open(100, 30);
    window
        .enter("first")
        .sees("Done.")
        .press("/he")
        .sees_row(&["/help", "Show the keys"])
        .enter("")
        .sees("Common keys")
        .press("q");
    window.loses("Common keys").press("/rename-s\t").sees("› /rename-session").enter("better name").sees("better name");
    window.enter("/nonsense here").sees("There is no command /nonsense").sees("› /nonsense here").press("\x03");
    window.enter("/new").sees("New session").enter("/quit");
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn ctrl_c_clears_then_interrupts_then_detaches() {
    let never = Gate::default();
    let world = World::with(&Model::replying([vec![say("Half a reply"), never.step()]]));
    let mut window = world.open(100, 30);
    window.enter("go").sees("Half a reply").press("draft").sees("› draft").press("\x03").loses("› draft");
    assert_eq!(world.json(&["ls"])[0]["state"], "working");
    window.press("\x03").sees("Interrupted").sees("Half a reply").press("\x03").sees("again to detach").press("\x03");
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn a_key_typed_straight_after_part_of_a_path_completes_that_very_part() {
    let model = Model::replying([]);
    let world = World::with(&model);
    for name in ["readme.txt", "r.txt", "zebra.txt"] {
        world.write(name, "words");
    }
    let window = world.open(100, 30);
    window.press("see @rea\tand @zeb\rand @r.txt\r").sees("Done.");
    assert_has(model.last().text(), "see @readme.txt and @zebra.txt and @r.txt");
}

#[test]
fn a_message_to_an_agent_on_the_rail_is_only_text() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let window = world.open(120, 30);
    window.enter("go").sees("Done.").enter("/agents").press("m").sees("Message to").enter("!touch ran");
    assert_eq!(model.await_request(1).latest(), "!touch ran");
    assert!(!world.has("ran"));
}

#[test]
fn asking_for_an_outside_agents_modes_starts_it_in_a_session_that_began_with_a_command() {
    let mut world = World::new();
    world.add_fake_agent();
    let window = world.open_with(&["--agent", "fake"], 120, 30);
    window.enter("!echo $((6*7))").sees("42").enter("/mode").sees("fake has offered no options yet");
    world.await_session("s1", |session| session["agents"][0]["outside"]["mode"].is_string());
}

#[test]
fn ctrl_r_finds_an_earlier_message_and_undo_brings_the_draft_back() {
    let model = Model::new(Api::Chat, |request| vec![say(format!("Reply {}.", request.replies()))]);
    let world = World::with(&model);
    let window = world.open(100, 30);
    window.press("\x12").sees("Nothing has been sent yet");
    window.enter("polish the lantern").sees("Reply 0.").enter("sweep the yard").sees("Reply 1.");
    window.press("half a thought\x12").sees("Earlier messages").enter("lantern").loses("half a thought");
    window.sees("│ › polish the lantern").press("\x1a").sees("half a thought");
    window.press("\x12").enter("lantern").enter(" again").sees("Reply 2.");
    assert_has(model.last().text(), "polish the lantern again");
}
