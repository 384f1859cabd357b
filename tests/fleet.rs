//! Many sessions at once: attempts at one task, the list, and room for the work.

use crate::harness::*;

#[test]
fn attempts_are_compared_side_by_side_and_one_is_kept() {
    let model = Model::new(Api::Chat, |request| match request.replies() {
        0 => vec![shell(&format!("sed -i s/one/by-{}/ a", request.body["model"].as_str().unwrap()))],
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.init_git();
    world.sh("echo one > a; git add a; git commit -qm first");
    assert_has(world.refusal(&["new", "--agent", "ws,nobody", "go"]), "nobody");
    assert_eq!(world.list(&["ls"]), [] as [Value; 0]);
    let started = world.ws(&["new", "--model", "mock/small, mock/large", "rename it"]);
    let [small, large] = started.lines().collect::<Vec<_>>()[..] else { panic!("{started}") };
    for session in [small, large] {
        let shown = world.await_session(session, |it| it["diff"]["files"] == 1 && it["state"] == "idle");
        assert_eq!(shown["overlaps"], json!([]));
    }
    let checked = world.list(&["attempts", small, "--check", "grep large a"]);
    assert_eq!([&checked[0]["has_passed_check"], &checked[1]["has_passed_check"]], [false, true]);

    let window = world.open_with(&["attach", small], 160, 40);
    window
        .prefixed("D")
        .sees_row(&["small", "+1 −1", "failed"])
        .sees_row(&["large", "passed"])
        .sees_row(&["+ by-small", "+ by-large"]);
    window
        .press("]")
        .sees(&format!("-{large}, for main"))
        .press("K")
        .sees("Keep “rename it (2)”")
        .press("y")
        .loses("by-small");
    world.await_session(small, |it| it["is_archived"] == true);
    assert_eq!(world.binned(), [("a".into(), "by-small\n".into())]);
    world.ws(&["review", large, "--merge"]);
    assert_eq!(world.read("a"), "by-large\n");
}

#[test]
fn the_list_has_columns_a_filter_an_archive_and_marks() {
    let (_model, world) = World::repository();
    for (name, task) in [("alpha", "echo new >> a"), ("beta", "echo new >> a"), ("gamma", "true")] {
        world.ws(&["run", "--name", name, "--branch", &format!("me/{name}"), task]);
    }
    let window = world.open_with(&["attach", "alpha"], 160, 40);
    window.sees("/project · me/alpha").press("\x07").sees_row(&[
        "beta",
        "same lines as “alpha” in a",
        "m",
        "me/beta",
        "+1 −0",
    ]);
    window
        .press("\x13")
        .enter("ME/ a")
        .sees("filter: ME/ a")
        .press("\x13\x15")
        .enter("gam")
        .loses("beta")
        .press(ESC)
        .sees("beta");
    window
        .press("\0\0")
        .sees("2 marked")
        .press("\x1ba")
        .sees("2 archived")
        .loses("gamma")
        .loses("beta")
        .loses("same lines");
    window
        .enter("/filter archived")
        .sees("gamma")
        .enter("/mark all")
        .press("\x1b[3~")
        .sees("Delete 2 sessions")
        .press("y");
    until("both to go", || world.list(&["ls"]).len() == 1);
}

#[test]
fn what_needs_the_person_is_never_out_of_sight() {
    let (_model, world) = World::repository();
    world.ws(&["new", "--name", "asking", "--permissions", "manual", "touch b"]);
    world.await_request("s1");
    for number in 0..20 {
        world.ws(&["new", "--name", &format!("idle {number}")]);
    }
    let window = world.open_with(&["attach", "idle 19"], 80, 24);
    window.press("\x07").sees("1 more: asking").enter("/filter nothing-has-this").sees_row(&["◆ asking", "touch b"]);
}

#[test]
fn a_task_from_the_list_starts_in_the_selected_project_or_a_chosen_one() {
    let (_model, world) = World::repository();
    world.sh("git init -q ../other");
    world.ws(&["run", "--name", "far", "--cwd", "../other", "true"]);
    world.ws(&["run", "--name", "near", "true"]);
    let window = world.open(120, 30);
    window.press("\x07").sees("far").press("\x1b[B").sees("Type a task to start it in").enter("touch made");
    until("the task", || world.has("../other/made"));
    window.press("\x1bp").sees("Project for a new session").enter("/project").loses("Project for").enter("touch made");
    until("the task", || world.has("made"));
}

#[test]
fn the_conversation_has_the_room_and_a_failure_shows_its_cause() {
    let (_model, world) = World::repository();
    let window = world.open(120, 35);
    window.enter("printf 'start\\nError: the cause\\n'; seq 5 | sed 's/^/    at frame /'; exit 1");
    window.sees_row(&["    Error: the cause"]).sees("more lines");
    assert!(window.find("│ AGENTS").0 >= 80);

    window.enter("/run seq 40; echo listening; sleep 600").sees("│listening");
    let rows_of_pane = |screen: &vt100::Screen| screen.rows(0, 1).filter(|row| row == "│").count();
    window
        .until("a tall pane", |screen| rows_of_pane(screen) > 6)
        .until("a low pane", |screen| rows_of_pane(screen) == 2);
    window.sees("│listening");
}
