//! Follows `docs/tutorial.md` as a reader does, in one window. Every command and key comes from the page.
//!
//! A block of shell is pasted. In a row of a table, the code after "type" or "press" in the first cell is the reader's
//! input, and all the code in the second cell has to appear on the screen.

use std::path::Path;

use crate::harness::*;

const PAGE: &str = include_str!("../docs/tutorial.md");

/// Does what the tutorial's messages ask for.
fn model() -> Model {
    Model::new(Api::Chat, |request| {
        let is_only_a_note = |item: &Item| matches!(item, Item::User(text) if text.ends_with("</note>"));
        let last = request.items().into_iter().rfind(|item| !is_only_a_note(item));
        let Some(Item::User(message)) = last else { return vec![say("That is done.")] };
        let step = if message.contains("Fix the spelling") {
            call("edit", json!({"path": "greet.sh", "old": "Helo", "new": "Hello"}))
        } else if message.contains("Run greet.sh") {
            shell("sh greet.sh")
        } else if message.contains("git restore") {
            shell("git restore greet.sh")
        } else if message.contains("README.md") {
            call("write", json!({"path": "README.md", "content": "Greets you by name.\n"}))
        } else {
            say("The tutorial has a message that this model does not know.")
        };
        vec![step]
    })
}

/// The bytes of keys as the page writes them, such as `Ctrl+B a`.
fn bytes_of(keys: &str) -> Vec<u8> {
    let byte_of = |key: &str| match key.as_bytes() {
        [b'C', b't', b'r', b'l', b'+', letter] => letter & 0x1f,
        [character] => *character,
        _ => panic!("this test cannot press {key}"),
    };
    keys.split(' ').map(byte_of).collect()
}

fn follow_row(window: &Window, action: &str, outcome: &str) {
    let expected: Vec<_> = outcome.split('`').skip(1).step_by(2).collect();
    let before = window.text();
    let proves_nothing = !expected.is_empty() && expected.iter().all(|text| before.contains(text));
    assert!(!proves_nothing, "{expected:?} is on the screen before {action:?}:\n{before}");

    let pieces: Vec<_> = action.split('`').collect();
    for pair in pieces.chunks_exact(2) {
        match pair[0].trim().trim_start_matches("and ").to_lowercase().as_str() {
            "type" => window.enter(pair[1]),
            "press" => window.press_bytes(&bytes_of(pair[1])),
            verb => panic!("this test cannot {verb:?}"),
        };
    }
    for text in expected {
        window.sees(text);
    }
    // Review takes no keys while it reloads.
    window.loses("Asking git");
}

/// The shell exits at a command that fails, and then never prints the last line.
fn paste_block(world: &World, window: &Window, script: &str) {
    world.write("../block.sh", script);
    window.enter(&format!("set -e; . {}/block.sh; set +e; echo pasted-{}-$?", world.root.display(), script.len()));
    window.sees(&format!("pasted-{}-0", script.len()));
}

#[test]
fn the_tutorial_works_as_written() {
    let model = model();
    let mut world = World::asking(&model);
    let installed = Path::new(env!("CARGO_BIN_EXE_ws")).parent().unwrap();
    world.set("PATH", format!("{}:{}", installed.display(), world.env["PATH"]));
    world.init_git();
    let tour = Path::new(&world.env["HOME"]).join("ws-tour");
    let window = Window::open(&world, "sh", &[], 100, 30);

    let mut lines = PAGE.lines();
    while let Some(line) = lines.next() {
        if line == "```sh" {
            let script: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
            paste_block(&world, &window, &script.join("\n"));
        } else if line == "|---|---|" {
            for row in lines.by_ref().take_while(|line| line.starts_with('|')) {
                let (action, outcome) = row.trim_matches('|').split_once(" | ").unwrap();
                until("the agent to finish", || world.list(&["ls"]).iter().all(|it| it["state"] != "working"));
                follow_row(&window, action, outcome);
            }
        } else if line == "## Clean up" {
            assert!(world.has_stored("Hello, Ada."));
            assert_has(world.read(tour.join("README.md")), "Greets you");
            assert_eq!(world.sh("git -C ~/ws-tour status --porcelain"), "");
        }
    }
    assert_has(model.last().text(), "README.md");
    assert!(world.list(&["ls"]).is_empty());
    assert!(!tour.exists());
}
