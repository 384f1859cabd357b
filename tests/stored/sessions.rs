//! Archived sessions, with a worktree's set-up, a merged pull request and a schedule that repeats.

use super::packing::*;
use crate::archive::{archived, push_out};
use crate::harness::*;

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_sessions() {
    let (model, mut world) = World::repository();
    let _github = GitHub::new(&mut world);
    world.configure("worktree.setup = 'echo ready'");
    world.await_task(&world.ws(&["queue", "add", "echo marigold"]), "done");
    world.ws(&["run", "--worktree", "--base", "main", "echo apart > b"]);
    world.ws(&["review", "s2", "--pr", "--title", "Add b"]);
    assert_has(world.ws(&["review", "s2", "--merge"]), "Merged pull request #1");
    world.ws(&["schedule", "add", "--cron", "0 9 1 1 *", "--zone", "Asia/Tokyo", "echo yearly"]);
    push_out(&world, 2);

    let outputs = outputs(&world, &["queue ls", "away", "search marigold", "export s1", "export s2"]);
    let schedules = world.json(&["schedule", "ls"]);
    let notes = json!({
        "addresses": [model.url],
        "listed": world.list(&["ls"])[..2],
        "schedule": schedules[0],
        "outputs": outputs,
    });
    assert_eq!(notes["listed"][1]["pull_request"]["state"], "merged");
    pack(&world, "sessions", "state/ws.db state/config.toml state/environments", notes);
}

#[test]
fn the_sample_of_archived_sessions_is_listed_and_goes_on() {
    let model = Model::running();
    let world = World::new();
    let mut notes = unpack(&world, "sessions", &[&model.url]);
    // Its stored next run would one day be due. One that is too far off is worked out again.
    let far_off = 32_472_144_000_000_i64;
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    store.execute("UPDATE schedule SET body = json_replace(body, '$.next', ?)", [far_off]).unwrap();
    notes["schedule"].as_object_mut().unwrap().remove("next_at");

    assert_keeps(&json!(world.list(&["ls"])[..2]), &notes["listed"], "ls");
    assert_keeps(&world.json(&["schedule", "ls"])[0], &notes["schedule"], "schedule ls");
    assert_same_outputs(&world, &notes["outputs"]);
    assert_eq!(archived(&world), [1, 2]);

    assert_has(world.ask("s1", "echo again"), "again");
    assert_has(model.last().text(), "echo marigold");
}
