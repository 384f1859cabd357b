//! Telling a person who is not looking.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

fn model() -> Model {
    Model::new(Api::Chat, |request| match (request.latest().as_str(), request.replies()) {
        ("ask", 0) => vec![shell("touch x")],
        ("fail", _) => vec![Step::Status(400, json!({"error": {"message": "no luck"}}))],
        (text, _) => vec![say(format!("<b>{text}\x1b]0;$(touch pwned)"))],
    })
}

#[test]
fn a_command_a_webhook_and_the_desktop_hear_of_needs_endings_and_failures() {
    let has_failed = AtomicBool::new(false);
    let site =
        Site::new(move |_| (if has_failed.swap(true, SeqCst) { "200 OK" } else { "503 Busy" }.into(), String::new()));
    let mut world = World::with(&model());
    let project = world.project.display().to_string();
    world.install("notify-send", &format!("#!/bin/sh\nprintf '%s\\n' \"$*\" >> {project}/desktop\n"));
    world.set("DISPLAY", ":none");
    world.add_tables(&format!("[notify]\ncommand = 'cat >> {project}/heard'\nwebhook = '{}/hook'", site.url));
    world.ws(&["run", "somebody waits for this one"]);
    for (number, task) in ["finish", "fail", "ask"].into_iter().enumerate() {
        world.ws(&["new", "--permissions", "manual", task]);
        site.await_visit(number + 1);
    }
    let posted: Vec<Value> =
        site.visits()[1..].iter().map(|visit| serde_json::from_str(&visit.body).unwrap()).collect();
    assert_eq!(posted.iter().map(|it| &it["event"]).collect::<Vec<_>>(), ["finished", "failed", "needs_you"]);
    assert_eq!((&posted[2]["session"], &posted[2]["text"]), (&json!("s4"), &json!("asks to run a command: touch x")));
    until("the command and the desktop", || {
        ["heard", "desktop"].iter().all(|name| world.read(name).lines().count() == 3)
    });
    assert_eq!(
        world.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>(),
        posted
    );
    assert_has(world.read("desktop"), "finish has finished &lt;b&gt;finish");
    assert!(!world.has("pwned"));
}

#[test]
fn a_caller_that_shows_alerts_on_the_desktop_takes_the_servers_place_until_it_leaves() {
    let mut world = World::with(&model());
    let project = world.project.display().to_string();
    world.install("notify-send", &format!("#!/bin/sh\nprintf '%s\\n' \"$*\" >> {project}/desktop\n"));
    world.set("DISPLAY", ":none");
    let mut reader = world.caller_with("read");
    assert_eq!(reader.outcome("alert/subscribe", json!({"as_desktop": true})), "forbidden");
    reader.call("alert/subscribe", json!({}));
    // The server tells its callers only after `notify-send` has ended.
    let mut alert_of = |task: &str| {
        world.ws(&["new", task]);
        let raised = reader.receive(|message| message["method"] == "alert/raised").unwrap();
        json!([raised["params"]["wants_desktop"], raised["params"]["is_on_desktop"]])
    };

    let mut app = world.caller();
    app.call("alert/subscribe", json!({"as_desktop": true}));
    assert_eq!(alert_of("claimed"), json!([true, true]));
    assert!(!world.has("desktop"));

    drop(app);
    until("the server to show alerts again", || {
        assert_eq!(alert_of("released"), json!([true, true]));
        world.has("desktop")
    });
    assert_lacks(world.read("desktop"), "claimed");

    world.add_tables("[notify]\ndesktop = false");
    assert_eq!(alert_of("unwanted"), json!([false, false]));
}

#[test]
fn the_terminal_is_told_unless_the_session_is_in_view() {
    let world = World::with(&model());
    let window = world.open(100, 30);
    window.enter("watched").sees("<b>watched");
    world.ws(&["new", "unwatched"]);
    window.receives("\x07\x1b]9;ws: unwatched has finished: <b>unwatched␛]0,");
    assert_eq!(window.output().matches("\x1b]9;").count(), 1);
    window.press("\x1b[O").enter("elsewhere").receives("ws: watched has finished: <b>elsewhere");
}

#[test]
fn a_failing_webhook_is_told_without_its_address() {
    let site = Site::new(|_| ("404 Gone".into(), String::new()));
    let world = World::with(&model());
    world.add_tables(&format!("[notify]\nwebhook = '{}/secret-path'", site.url));
    world.ws(&["new", "go"]);
    until("the notice", || world.notices("s1").contains("The notify webhook failed"));
    assert_lacks(world.notices("s1"), "secret-path");
}
