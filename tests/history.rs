//! Rewinding, branching, searching, replaying and exporting.

use crate::harness::*;

/// Writes each prompt into a file of that name, and repeats it.
pub fn scribe() -> Model {
    Model::new(Api::Chat, |request| match (request.items().pop().unwrap(), request.latest()) {
        (Item::Result(..), word) => vec![say(format!("wrote {word}"))],
        (_, word) => vec![shell(&format!("echo {word} > {word}"))],
    })
}

fn point(world: &World, text: &str) -> String {
    let listed = world.ws(&["send", "s1", "/rewind"]);
    listed.lines().find(|line| line.ends_with(&format!("  {text}"))).unwrap().split(' ').next().unwrap().into()
}

#[test]
fn esc_esc_goes_back_to_a_prompt_with_its_files_and_a_tip_comes_forward_again() {
    let model = scribe();
    let world = World::with(&model);
    let window = world.open(120, 36);
    ["apple", "banana"].iter().for_each(|word| _ = window.enter(word).sees(&format!("wrote {word}")).loses("working"));
    window.press(ESC).press(ESC).sees("Rewind to before").enter("banana").sees("What goes back").enter("files");
    window.sees("Deletes:").sees("  banana").press("y");
    window.loses("wrote banana").sees("› banana").sees("wrote apple");
    assert!(world.has("apple") && !world.has("banana"));

    window.press("\x15").enter("cherry").sees("wrote cherry");
    assert_lacks(model.last().text(), "echo banana");
    assert_eq!(world.json(&["show", "s1"])["agents"][0]["input_tokens"], 600, "a rewind refunds nothing");
    world.wait("s1");
    world.ws(&["send", "s1", &format!("/rewind {} files", point(&world, "tip: banana"))]);
    window.sees("wrote banana").loses("wrote cherry");
    assert!(world.has("banana") && !world.has("cherry"));
    world.crash_server();
    world.ask("s1", "date");
    assert!(model.last().text().contains("wrote banana") && !model.last().text().contains("wrote cherry"));
    assert_has(world.ws(&["export", "s1", "--json"]), "wrote cherry");
}

#[test]
fn a_branch_goes_its_own_way_and_outlives_its_origin() {
    let model = scribe();
    let world = World::with(&model);
    world.ws(&["run", "apple"]);
    assert_eq!(world.ws(&["send", "s1", "/branch other"]), "s2");
    world.ask("s1", "banana");
    world.ws(&["rm", "s1"]);
    world.ask("other", "cherry");
    assert_eq!(model.last().results().len(), 2);
    assert!(model.last().text().contains("wrote apple") && !model.last().text().contains("banana"));
    assert_eq!(world.json(&["show", "other"])["agents"][0]["input_tokens"], 200);
}

#[test]
fn words_are_found_in_all_sessions_and_lead_to_a_replay() {
    let model = scribe();
    let world = World::with(&model);
    ["apple", "Bänana", "cherry"].iter().for_each(|word| _ = world.ws(&["run", "--name", "chore", word]));
    let sessions = |query: &str| {
        let mut ids: Vec<_> =
            world.json(&["search", query]).as_array().unwrap().iter().map(|hit| hit["session"].clone()).collect();
        ids.dedup();
        ids
    };
    assert_eq!(sessions("wrote"), ["s3", "s2", "s1"]);
    assert_eq!(sessions("banan"), ["s2"]);
    assert!(sessions("\"wrote OR (").is_empty());
    world.ws(&["rm", "s3"]);
    assert!(sessions("cherry").is_empty());

    let window = world.open(120, 36);
    window.enter("/search wrote apple").sees("Found").enter("").sees("3 of 3 · Agent");
    window.press("\x1b[D").sees("2 of 3 · Tool: shell").press(ESC).enter("/replay").sees("1 of 3 · You").press(ESC);
    window.enter("/resume").sees("Resume").enter("").sees("wrote Bänana");
}

#[test]
fn an_export_keeps_output_inside_its_fences() {
    let model = Model::replying([vec![shell("printf '```\\n# not a heading\\n'")]]);
    let world = World::with(&model);
    world.ws(&["run", "go"]);
    assert_has(world.ws(&["export", "s1"]), "````\n```\n# not a heading\n[exit 0]\n````");
    assert_eq!(world.json(&["export", "s1"])["events"].as_array().unwrap().len(), world.events("s1").len());
}
