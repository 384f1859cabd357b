//! Schedules, wake-ups, and starting at login.

use crate::harness::*;

fn echoing() -> Model {
    Model::new(Api::Chat, |request| vec![say(format!("heard {}", request.latest()))])
}

fn await_tasks(world: &World, count: usize) -> Vec<Value> {
    eventually("finished tasks", || {
        let all = world.list(&["queue", "ls"]);
        if all.iter().filter(|it| it["state"] == "done").count() >= count { Ok(all) } else { Err(format!("{all:#?}")) }
    })
}

#[test]
fn a_schedule_runs_into_new_sessions_or_an_old_one_and_survives_a_crash() {
    let model = echoing();
    let world = World::with(&model);
    let output =
        world.command(&["schedule", "add", "--cron", "* * * * * *", "--zone", "asia/tokyo", "tick"]).output().unwrap();
    assert_eq!(output.stdout, b"c1\n");
    assert_eq!(String::from_utf8(output.stderr).unwrap().matches("JST").count(), 5);
    await_tasks(&world, 1);
    world.crash_server();
    let before = world.list(&["queue", "ls"]).len();
    let tasks = await_tasks(&world, before + 1);
    assert_eq!((&tasks[0]["source"], &tasks[0]["schedule"]), (&json!("schedule"), &json!("c1")));
    assert_ne!(tasks[0]["session"], tasks[1]["session"]);
    world.ws(&["schedule", "rm", "c1"]);
    assert!(!world.state.join("environments/c1.json").exists());

    world.ws(&["schedule", "add", "--at", "in 1s", "--session", "s1", "once more"]);
    world.await_session("s1", |it| it["agents"][0]["status"] == "heard once more");
    assert!(world.list(&["schedule", "ls"]).is_empty());
}

#[test]
fn hours_without_a_server_make_one_run_and_a_pending_schedule_keeps_the_server() {
    let model = echoing();
    let world = World::with(&model);
    world.configure("idle_exit_seconds = 1");
    world.ws(&["schedule", "add", "--cron", "0 0 1 1 *", "rare"]);
    world.ws(&["server", "stop"]);
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    let eight_hours_ago = ws_log::event::now() - 8 * 3_600_000;
    // Every 5 minutes, in an hour that has gone by since.
    let hour = (eight_hours_ago / 3_600_000 + 2) % 24;
    let timing = json!({"cron": {"spec": format!("*/5 {hour} * * *"), "zone": "UTC"}}).to_string();
    store
        .execute(
            "UPDATE schedule SET body = json_set(body, '$.next', ?, '$.timing', json(?))",
            (eight_hours_ago, timing),
        )
        .unwrap();
    await_tasks(&world, 1);
    assert!(world.list(&["schedule", "ls"])[0]["next_at"].as_i64().unwrap() > ws_log::event::now());
    assert_eq!(world.list(&["queue", "ls"]).len(), 1);

    let pid = world.server_pid();
    world.ws(&["schedule", "add", "--at", "in 3s", "late"]);
    model.await_request(1);
    assert!(is_alive(pid));
}

#[test]
fn a_schedule_follows_a_clock_that_was_years_ahead_and_waits_out_a_small_step_back() {
    let world = World::with(&echoing());
    for name in ["years", "seconds"] {
        world.ws(&["schedule", "add", "--cron", "0 0 1 1 *", name]);
    }
    world.ws(&["server", "stop"]);
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    let now = ws_log::event::now();
    let every_second = json!({"cron": {"spec": "* * * * * *", "zone": "UTC"}}).to_string();
    for (id, next) in [(1, now + 5 * 365 * 86_400_000), (2, now + 100_000)] {
        let update = "UPDATE schedule SET body = json_set(body, '$.next', ?, '$.timing', json(?)) WHERE id = ?";
        store.execute(update, (next, &every_second, id)).unwrap();
    }
    assert!(await_tasks(&world, 2).iter().all(|task| task["schedule"] == "c1"));
    assert_eq!(world.list(&["schedule", "ls"])[1]["next_at"], now + 100_000);
}

#[test]
fn a_run_that_waits_for_approval_is_not_overlapped() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("ask", 0) => vec![shell("echo ran >> log")],
        _ => vec![say("Done.")],
    });
    let world = World::asking(&model);
    world.ws(&["schedule", "add", "--cron", "* * * * * *", "--permissions", "manual", "ask"]);
    model.await_request(0);
    world.ws(&["schedule", "add", "--cron", "* * * * * *", "--permissions", "plan", "clock"]);
    let tasks = await_tasks(&world, 3);
    assert_eq!(tasks.iter().filter(|it| it["text"] == "ask").map(|it| &it["state"]).collect::<Vec<_>>(), ["waiting"]);
    world.ws(&["schedule", "rm", "c1"]);
    world.ws(&["approve", "s1"]);
    assert_eq!(world.await_file("log"), "ran\n");
}

#[test]
fn a_run_that_cannot_start_is_told() {
    let world = World::with(&echoing());
    world.sh(&format!(
        "mkdir gone; cd gone; {} schedule add --cron '* * * * * *' go; rmdir ../gone",
        env!("CARGO_BIN_EXE_ws")
    ));
    until("the failure", || world.ws(&["schedule", "ls"]).contains("its last run failed: cannot use the folder"));
}

#[test]
fn bad_schedules_are_refused_with_their_place() {
    let world = World::with(&echoing());
    let refusal = |words: &[&str]| world.refusal(&[&["schedule", "add"], words, &["go"]].concat());
    assert_has(refusal(&["--cron", "0 9 * * FUN"]), "field 5 of \"0 9 * * FUN\", the day of the week");
    assert_has(
        refusal(&["--cron", "0 9 * * *", "--zone", "Europe/Pariss"]),
        "no time zone is called \"Europe/Pariss\"",
    );
    assert_has(refusal(&["--at", "soon"]), "is no time");
    assert_has(refusal(&["--at", "in 1h", "--session", "s7"]), "no session is called");
    assert_has(world.ws(&["schedule", "add", "--dry-run", "--cron", "0 9 * * MON", "go"]), "Mon ");
    assert!(world.list(&["schedule", "ls"]).is_empty());
}

#[test]
fn the_screen_shows_the_next_runs_before_it_saves() {
    let world = World::with(&echoing());
    let window = world.open(100, 30);
    window.enter("/cron morning report").sees("When").enter("0 25 * * *").sees("the hour");
    window
        .press("\x15")
        .enter("30 7 * * MON Europe/Paris")
        .sees("Save this schedule?")
        .sees_row(&["Mon", "07:30:00 CE"]);
    assert!(world.list(&["schedule", "ls"]).is_empty());
    window
        .press("y")
        .sees("Scheduled as c1")
        .enter("/cron")
        .sees_row(&["morning report", "30 7 * * MON (Europe/Paris)"]);
    window.enter("morning").sees("Remove").press("y");
    until("the schedule to go", || world.list(&["schedule", "ls"]).is_empty());
}

#[test]
fn an_agent_wakes_when_its_terminal_ends_although_the_server_was_restarted() {
    let model = Model::replying([
        vec![call("shell", json!({"command": "until [ -e go ]; do sleep 0.01; done", "wait_ms": 0}))],
        vec![call("schedule_wakeup", json!({"prompt": "read the build", "terminal": "latest"}))],
        vec![say("Waiting.")],
        vec![call("schedule_wakeup", json!({"prompt": "much later", "delay_seconds": 9000}))],
    ]);
    let world = World::with(&model);
    assert_eq!(world.ws(&["run", "build"]), "Waiting.");
    assert_eq!(world.answer("s1"), "wakes when t1 ends");
    world.ws(&["server", "restart"]);
    world.write("go", "");
    assert_has(model.await_request(3).text(), "when t1 ends] read the build");
    assert_eq!(await_tasks(&world, 1)[0]["source"], "agent");
    assert_eq!(world.list(&["schedule", "ls"]).len(), 1);
    world.ws(&["stop", "s1"]);
    assert!(world.list(&["schedule", "ls"]).is_empty());
}

#[test]
fn an_outside_agent_can_ask_to_be_woken_from_inside_the_sandbox() {
    let mut world = World::new();
    world.add_fake_agent();
    let wish =
        |arguments: Value| world.ws(&["run", "--agent", "fake", "--env", "sandbox", &format!("wake {arguments}")]);
    assert_has(wish(json!({"prompt": "\nsay awake", "delay_seconds": 0.5})), "You will be woken");
    world.await_session("s1", |it| it["agents"][0]["status"] == "awake");
    assert_has(wish(json!({"prompt": "x", "terminal": "t9"})), "t9 is not one of your terminals");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it reads a unit of systemd")]
fn the_units_command_starts_the_server_and_leaves_keepers_alive() {
    let world = World::new();
    let terminal = world.start("echo alive; cat");
    world.ws(&["server", "install"]);
    let path = "../home/.config/systemd/user/default.target.wants/ws.service";
    let unit = world.read(path);
    assert_has(&unit, "KillMode=process");
    assert_has(&unit, &format!("Environment=\"WS_HOME={}\"", world.state.display()));
    let before = world.server_pid();
    world.sh(unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap());
    assert_ne!(world.server_pid(), before);
    world.ws(&["term", "send", &terminal, "still", "--enter"]);
    world.await_output(&terminal, "still\nstill");
    world.ws(&["server", "uninstall"]);
    assert!(!world.has(path));
}
