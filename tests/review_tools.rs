//! Ways to look at a review, and taking or dropping parts of it.

use crate::harness::*;

const TWO_HUNKS: &str = "sed -i 's/^line 2 of many$/line 2 of few/; s/^line 28 /LINE 28 /' long";

fn with_a_long_file() -> (Model, World) {
    let (model, world) = World::repository();
    world.sh("seq -f 'line %g of many' 30 > long; seq 50 > old; git add .; git commit -qm long");
    (model, world)
}

#[test]
fn renames_words_context_and_search_show_with_a_worktree_and_without() {
    for options in [&[][..], &["--worktree"]] {
        let (_model, world) = with_a_long_file();
        world
            .ws(&[&["run", "--name", "edits"], options, &[&format!("{TWO_HUNKS}; mv old new; echo 51 >> new")]]
                .concat());
        let window = world.open_with(&["attach", "s1"], 120, 40);
        window.prefixed("D").sees("2 files").sees_row(&["→ new", "+1 −0"]).sees("+ line 2 of few");
        assert!(window.cell("few").underline() && !window.cell("2 of few").underline());
        assert_lacks(window.text(), "line 15");
        window
            .press("+")
            .sees("line 15 of")
            .press("/")
            .enter("51")
            .sees("renamed from old")
            .sees_row(&["›", "51", "+ 51"]);
    }
}

#[test]
fn what_has_been_seen_is_remembered_until_it_changes() {
    let (_model, world) = with_a_long_file();
    world.ws(&["run", "--name", "edits", "--worktree", &format!("{TWO_HUNKS}; echo three >> a")]);
    let window = world.open_with(&["attach", "s1"], 120, 40);
    window
        .prefixed("D")
        .sees("+ three")
        .press("v")
        .sees("+ line 2 of few")
        .press("v")
        .sees("2 of 2 files seen")
        .prefixed("d");
    window.sees("detached");
    world.ask("s1", "sed -i 's/^line 15 /fifteen /' long");
    let window = world.open_with(&["attach", "s1"], 120, 40);
    window.prefixed("D").sees("1 of 2 files seen").sees("✓ a").sees("• long");
    window.press("l").sees("since your last look").sees("+ fifteen").loses("✓ a").loses("of few");
}

#[test]
fn a_hunk_or_a_file_is_taken_or_dropped_and_the_bin_keeps_what_goes() {
    let (_model, mut world) = with_a_long_file();
    world.install("editor", "#!/bin/sh\necho \"$1\" > ~/line; echo edited >> \"$2\"");
    world.set("EDITOR", "editor");
    world.ws(&["run", "--name", "edits", "--worktree", &format!("{TWO_HUNKS}; printf 'crlf\\r\\n' > made")]);
    let window = world.open_with(&["attach", "s1"], 120, 40);
    window
        .prefixed("D")
        .sees("+ line 2 of few")
        .press("t")
        .sees("Take this hunk")
        .press("y")
        .sees("Took a hunk of long");
    assert_eq!(world.sh("git diff --numstat; grep -c few long"), "1\t1\tlong\n1");
    window.loses("Asking git").press("d").sees("Drop this hunk?").press("y").loses("of few").sees("LINE 28");
    assert_has(&world.binned()[0].1, "line 2 of few");
    window.loses("Asking git").press("e").sees("+ edited");
    assert_eq!(world.read("../home/line"), "+28\n");

    window.press("\t").sees("+ crlf");
    world.sh_in("s1", "echo unseen >> made");
    window.press("D").sees("Drop the changes to made?").press("y").sees("made has changed").sees("+ unseen");
    window.press("D").sees("Drop the changes to made?").press("y").sees("1 file ");
    assert_eq!(world.binned()[0], ("made".into(), "crlf\r\nunseen\n".into()));
}

#[test]
fn in_a_shared_checkout_a_part_is_staged_or_dropped_and_the_persons_lines_stay() {
    let (_model, world) = with_a_long_file();
    world.ws(&["run", TWO_HUNKS]);
    world.sh("sed -i 's/^line 15 /mine /' long");
    let mut caller = world.caller();
    let mut decide = |method: &str, hunk: usize| {
        let digest = caller.call("review/get", json!({"session": "s1"}))["files"][0]["digest"].clone();
        caller.call(method, json!({"session": "s1", "part": {"path": "long", "digest": digest, "hunk": hunk}}));
    };
    decide("review/take", 0);
    decide("review/drop", 1);
    assert_eq!(
        world.sh("git diff --cached -U0 | grep '^+l'; git diff -U0 | grep -i '^+[lm]'"),
        "+line 2 of few\n+mine of many"
    );
    assert_lacks(world.ws(&["review", "s1"]), "28");
}
