//! Tasks that wait their turn, and the record of how they went.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

fn add(world: &World, task: &str) -> String {
    world.ws(&["queue", "add", task])
}

fn started(model: &Model) -> Vec<String> {
    model.requests().iter().map(|request| request.task().to_owned()).collect()
}

#[test]
fn tasks_keep_to_the_limit_and_their_order_through_a_move_a_cancel_and_a_crash() {
    let gate = Gate::default();
    let model = Model::replying([vec![gate.step(), say("Done.")]]);
    let world = World::with(&model);
    world.add_tables("[limits]\nagents = 1");
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|task| add(&world, task));
    model.await_request(0);
    world.ws(&["queue", "move", &d, "1"]);
    world.ws(&["queue", "cancel", &b]);
    assert_has(world.refusal(&["queue", "move", &a, "2"]), "is working");
    world.crash_server();
    model.await_request(1);
    assert_eq!(world.ws(&["ls"]).matches("working").count(), 3);
    gate.open();
    world.await_task(&c, "done");
    assert_eq!(started(&model), ["a", "a", "d", "c"]);
    world.ws(&["queue", "retry", &b]);
    assert_eq!(world.await_task(&b, "done")["attempts"], 1);
}

#[test]
fn tasks_that_would_write_in_one_folder_take_turns_and_others_run_beside_them() {
    let gate = Gate::default();
    let model = Model::replying([vec![gate.step(), say("Done.")]]);
    let world = World::with(&model);
    world.add_tables("[limits]\nagents = 9");
    world.init_git();
    world.sh("mkdir inner ../other; git commit -qm first --allow-empty");
    let add_in =
        |folder: &str, task: &str| world.sh(&format!("cd {folder}; {} queue add {task}", env!("CARGO_BIN_EXE_ws")));
    add(&world, "first");
    let second = add_in("inner", "second");
    world.ws(&["queue", "add", "--permissions", "plan", "reads"]);
    world.ws(&["queue", "add", "--worktree", "apart"]);
    add_in("../other", "elsewhere");
    model.await_request(3);
    let mut at_once = started(&model);
    at_once.sort();
    assert_eq!(at_once, ["apart", "elsewhere", "first", "reads"]);
    world.await_task(&second, "queued");
    gate.open();
    world.await_task(&second, "done");
}

#[test]
fn a_task_records_its_source_attempts_result_files_and_cost() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let broken = is_broken.clone();
    let model = Model::new(Api::Chat, move |request| match request.replies() {
        0 => vec![shell("echo new > made; rm old"), call("write", json!({"path": "src/b", "content": "b"}))],
        _ if broken.load(SeqCst) => vec![Step::Status(400, json!({"error": {"message": "not today"}}))],
        _ => vec![say("All made.")],
    });
    let world = World::with(&model);
    world.add_tables("[prices.\"mock/m\"]\ninput = 1000\noutput = 0");
    ["old", "untouched"].iter().for_each(|name| world.write(name, "x"));
    world.sh("until [ $(( $(date +%s%N) - $(stat -c %.9Z untouched | tr -d .) )) -gt 50000000 ]; do :; done");
    let task = add(&world, "make them");
    assert_has(world.await_task(&task, "failed")["result"].as_str().unwrap(), "not today");
    assert_has(world.ws(&["away"]), "1 failed");

    is_broken.store(false, SeqCst);
    world.ws(&["queue", "retry", &task]);
    let done = world.await_task(&task, "done");
    assert_eq!(
        (&done["source"], &done["attempts"], &done["result"]),
        (&json!("person"), &json!(2), &json!("All made."))
    );
    assert_eq!(done["files"], json!(["made", "old", "src/b"]));
    assert!((done["cost_usd"].as_f64().unwrap() - 0.2).abs() < 1e-9, "{done}");
    assert_eq!(model.last().text().matches("make them").count(), 1);
    assert_has(world.ws(&["away", "--clear"]), "changed made, old, src/b");
    assert_has(world.ws(&["away"]), "Nothing has happened");
}

#[test]
fn a_task_that_waits_for_a_person_leaves_its_place_and_leads_the_morning_view() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("risky", 0) => vec![shell("echo ran > risk")],
        _ => vec![say("Tidied up.")],
    });
    let world = World::asking(&model);
    world.add_tables("[limits]\nagents = 1");
    let risky = world.ws(&["queue", "add", "--permissions", "manual", "risky"]);
    let plain = world.ws(&["queue", "add", "--permissions", "plan", "plain"]);
    world.ws(&["new", "--name", "latest"]);
    world.await_task(&plain, "done");
    assert_has(world.await_task(&risky, "waiting")["result"].as_str().unwrap(), "echo ran > risk");

    let window = world.open(100, 30);
    window.sees("While you were away: 1 waiting for you, 1 done").enter("/away");
    assert!(window.find("◆ risky").1 < window.find("✓ plain").1);
    window
        .press("y")
        .loses("Mark it as seen")
        .enter("/queue")
        .sees_row(&["risky", "waiting"])
        .press(ENTER)
        .sees("cancel")
        .enter("cancel");
    world.await_task(&risky, "cancelled");
    window.press(ESC).loses("Queue ").enter("/queue one more").sees("› one more");
    assert!(!world.has("risk"));
}

#[test]
fn a_rate_limit_pauses_that_providers_work_and_fails_none_of_it() {
    let is_limited = Arc::new(AtomicBool::new(true));
    let limited = is_limited.clone();
    let model = Model::new(Api::Chat, move |_| match limited.load(SeqCst) {
        true => vec![Step::Status(429, json!({"error": {"message": "Rate limit reached"}}))],
        false => vec![say("Through.")],
    });
    let (other, world) = (Model::replying([]), World::with(&model));
    world.add_provider("other", &other);
    world.add_tables("[limits]\nagents = 1");
    let first = add(&world, "first");
    model.await_request(7);
    world.await_session("s1", |it| it["agents"][0]["status"] == "paused by mock's rate limit");
    assert_eq!(world.notices("s1").matches("goes on by itself").count(), 1);
    let second = add(&world, "second");
    world.await_task(&world.ws(&["queue", "add", "--model", "other/m", "--permissions", "plan", "elsewhere"]), "done");
    is_limited.store(false, SeqCst);
    for task in [first, second] {
        assert_eq!(world.await_task(&task, "done")["attempts"], 1);
    }
}

#[test]
fn an_outside_agents_rate_limit_puts_its_task_back() {
    let mut world = World::new();
    world.add_fake_agent();
    let task = world.ws(&["queue", "add", "--agent", "fake", "say through"]);
    world.await_task(&task, "done");
    world.write("../home/limited", "");
    let task = world.ws(&["queue", "add", "--session", "s1", "say again"]);
    let done = world.await_task(&task, "done");
    assert_eq!((&done["attempts"], &done["result"]), (&json!(2), &json!("again")));
}

#[test]
fn what_could_not_run_is_refused_when_it_is_queued() {
    let world = World::new();
    assert_has(world.refusal(&["queue", "add", "go"]), "no model is set up");
    assert_has(world.refusal(&["queue", "add", "--agent", "nobody", "go"]), "no agent is called");
    assert_has(world.refusal(&["queue", "add", "!rm x"]), "a task is a message");
    assert_has(world.refusal(&["queue", "retry", "q9"]), "no task is called q9");
    assert!(world.list(&["ls"]).is_empty());
}
