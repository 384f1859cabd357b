//! Sessions that the server has let go from memory behave like any other.

use crate::harness::*;

/// As many as the server keeps in memory.
const CURRENT_SESSIONS: usize = 100;

pub fn archived(world: &World) -> Vec<i64> {
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    let mut query = store.prepare("SELECT session FROM archive ORDER BY session").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Makes enough later sessions, in another folder, to push out the first `count`.
pub fn push_out(world: &World, count: i64) {
    let elsewhere = world.root.join("elsewhere");
    std::fs::create_dir_all(&elsewhere).unwrap();
    for _ in 0..CURRENT_SESSIONS {
        assert!(world.command(&["new"]).current_dir(&elsewhere).output().unwrap().status.success());
    }
    until("the old sessions are archived", || archived(world) == Vec::from_iter(1..=count));
}

#[test]
fn every_list_is_the_same_after_archiving_and_after_a_restart() {
    let (_model, world) = World::repository();
    world.ws(&["run", "--name", "first", "echo marigold > a"]);
    world.await_task(&world.ws(&["queue", "add", "echo queued"]), "done");
    world.ws(&["run", "--worktree", "--name", "apart", "echo apart > b"]);
    until("the keepers have left", || world.processes("__keeper").is_empty());
    let outputs = || {
        let lines =
            ["queue ls", "away", "audit --session s2", "term ls", "search marigold", "show first", "export apart"];
        let mut outputs = lines.map(|line| world.json(&line.split(' ').collect::<Vec<_>>())).to_vec();
        outputs.push(json!(world.list(&["ls"])[..3]));
        outputs
    };
    let before = outputs();
    assert!(before.iter().all(|output| output.as_array().is_none_or(|items| !items.is_empty())), "{before:?}");

    push_out(&world, 3);
    assert_eq!(outputs(), before);
    world.ws(&["server", "restart"]);
    assert_eq!(outputs(), before);
    assert_eq!(world.list(&["ls"]).len(), 3 + CURRENT_SESSIONS);
    assert_eq!(archived(&world), [1, 2, 3], "looking changes nothing");

    world.ws(&["away", "--clear"]);
    assert_lacks(world.json(&["away"]).to_string(), "echo queued");
}

#[test]
fn an_archived_session_goes_on_rolls_back_and_is_removed() {
    let (model, world) = World::repository();
    world.ws(&["run", "--name", "first", "echo changed > a"]);
    world.ws(&["run", "--worktree", "--name", "apart", "true"]);
    world.ws(&["send", "apart", "/branch twin"]);
    let worktree = world.folder_of("apart");
    push_out(&world, 3);
    world.crash_server();

    assert_has(world.ws(&["send", "first", "/rollback"]), "Put back a");
    world.ws(&["run", "--resume", "first", "echo again"]);
    assert_has(model.last().text(), "echo changed > a");
    assert!(!archived(&world).contains(&1));

    // The twin is still archived, and works in the same worktree.
    assert_has(world.ws(&["rm", "apart"]), "s3 uses it");
    assert!(worktree.exists());
    assert_has(world.refusal(&["show", "apart"]), "no session is called");
    assert!(!archived(&world).contains(&2));
}

#[test]
fn the_screen_opens_on_a_projects_last_session_however_old() {
    let model = Model::new(Api::Chat, |_| vec![say("The answer of long ago.")]);
    let world = World::with(&model);
    world.init_git();
    world.ws(&["run", "an old question"]);
    push_out(&world, 1);
    world.ws(&["server", "restart"]);
    world.open(120, 40).sees("The answer of long ago.");
}

#[test]
fn a_session_that_waits_for_a_person_or_has_a_shell_is_never_archived() {
    let model = Model::running();
    let world = World::asking(&model);
    world.ws(&["new"]);
    world.await_request(&world.ws(&["new", "--permissions", "manual", "--env", "host", "echo allowed > a"]));
    let terminal = world.start("read line; echo got $line; sleep 600");
    push_out(&world, 1);
    world.crash_server();

    world.ws(&["approve", "s2"]);
    assert_eq!(world.await_file("a").trim(), "allowed");
    world.ws(&["term", "send", &terminal, "this", "--enter"]);
    world.await_output(&terminal, "got this");
}
