//! Cost, limits and the audit.

use crate::harness::*;

/// Makes each of the scripted model's replies cost a dollar: 60 fresh tokens, 40 cached and 20 out.
const PRICE: &str = "prices.\"mock/m\" = { input = 10000, cached = 5000, output = 10000 }";

fn tireless() -> Model {
    Model::new(Api::Chat, |request| vec![call("search", json!({"glob": request.number.to_string()}))])
}

#[test]
fn cost_adds_up_by_agent_session_and_day_and_unknown_stays_unknown() {
    let model = Model::new(Api::Chat, |it| {
        if it.task() == "go" && it.replies() == 0 {
            vec![call("agent", json!({"task": "help"}))]
        } else {
            vec![say("Done.")]
        }
    });
    let world = World::with(&model);
    world.configure(PRICE);
    world.ws(&["run", "go"]);
    let session = world.json(&["show", "s1"]);
    assert_eq!(
        json!([session["cost_usd"], session["agents"][0]["cost_usd"], session["agents"][1]["cost_usd"]]),
        json!([3.0, 2.0, 1.0])
    );
    world.open(120, 30).sees("$3.00");
    assert_eq!(world.ws(&["usage"]).matches("300  60   $3.00").count(), 2, "{}", world.ws(&["usage"]));

    world.ws(&["run", "--resume", "s1", "--model", "mock/other", "more"]);
    assert_eq!(world.json(&["show", "s1"])["cost_usd"], Value::Null);
    assert_eq!(world.json(&["usage"])[0]["cost_usd"], Value::Null);
}

#[test]
fn each_limit_stops_a_headless_run() {
    for (limit, requests, cause) in [
        ("tokens = 200", 3, "240 tokens used"),
        ("dollars = 1.5", 2, "$2.00 spent"),
        ("turns = 4", 4, "4 turns"),
        ("minutes = 0", 0, "minutes"),
    ] {
        let model = tireless();
        let world = World::with(&model);
        world.configure(&format!("limits.{limit}\n{PRICE}"));
        assert_has(world.refusal(&["run", "go"]), cause);
        assert_eq!(model.requests().len(), requests, "{limit}");
    }
}

#[test]
fn unattended_work_has_a_limit_by_default_and_pauses_at_it() {
    let model = tireless();
    let world = World::with(&model);
    world.configure(PRICE);
    world.ws(&["new", "go"]);
    assert_eq!((world.wait("s1"), model.requests().len()), ("waiting".into(), 25));
    world.crash_server();
    let window = world.open(120, 30);
    window.sees("asks to go on past a limit").sees("$25.00 spent").prefixed("y");
    model.await_request(49);
    assert_eq!((world.wait("s1"), model.requests().len()), ("waiting".into(), 50));
    world.ws(&["deny", "s1"]);
    assert_eq!(world.wait("s1"), "failed");
}

#[test]
fn sub_agents_spend_one_budget_and_ask_one_question() {
    let model = Model::new(Api::Chat, |request| match request.task() {
        "go" => vec![call("agent", json!({"task": "a"})), call("agent", json!({"task": "b"}))],
        _ => vec![call("search", json!({"glob": request.number.to_string()}))],
    });
    let world = World::with(&model);
    world.configure("limits.turns = 6");
    world.ws(&["new", "go"]);
    let paused =
        world.await_session("s1", |it| it["agents"][1]["state"] == "waiting" && it["agents"][2]["state"] == "waiting");
    assert_eq!(paused["requests"].as_array().unwrap().len(), 1);
    assert!((6..=7).contains(&model.requests().len()));
}

#[test]
fn the_audit_says_who_did_what_and_why() {
    let steps = vec![
        shell("touch a"),
        call("write", json!({"path": "b", "content": "x\n"})),
        shell("date"),
        shell("ls"),
        shell("rm -r a"),
    ];
    let world = World::asking(&Model::replying([steps]));
    world.configure("rules = { allow = [\"ls\"], deny = [\"date\"] }");
    world.wait(&world.ws(&["new", "go"]));
    world.ws(&["approve", "s1"]);
    world.wait("s1");
    world.ws(&["send", "s1", "!true"]);
    let line = |it: &Value| ["who", "kind", "subject", "why"].map(|field| it[field].as_str().unwrap()).join(" | ");
    let expected = [
        "person | settings | code, auto, sandbox | ",
        "main | command | touch a | contained by sandbox (t1)",
        "main | edit | b +1 -0 | in the project",
        "main | refused | date | the user's rule `date` denies it",
        "main | command | ls | rule `ls` (t2)",
        "person | approval | run a command that may discard work: rm -r a | from the command line",
        "main | command | rm -r a | approved (t3)",
        "person | command | true | their own (t4, on the host)",
    ];
    assert_eq!(world.json(&["audit"]).as_array().unwrap().iter().map(line).collect::<Vec<_>>(), expected);
    assert_eq!(world.ws(&["audit", "--session", "s1"]).lines().count(), expected.len());
}

#[test]
fn sub_agents_that_start_at_once_do_not_overrun_a_limit() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => (0..8).map(|_| call("agent", json!({"task": "help"}))).collect(),
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.configure("limits.turns = 3");
    assert_has(world.refusal(&["run", "go"]), "the limit is 3");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn time_spent_waiting_for_a_person_is_not_counted() {
    let model = Model::replying([vec![shell("true")]]);
    let world = World::asking(&model);
    let session = world.ws(&["new", "--permissions", "manual", "go"]);
    let asked_after =
        world.await_session(&session, |it| it["state"] == "waiting")["agents"][0]["elapsed_ms"].as_i64().unwrap();
    world.await_session(&session, |it| it["agents"][0]["elapsed_ms"].as_i64() > Some(asked_after + 500));
    world.ws(&["approve", &session]);
    world.answer(&session);
    let counted_from = world.events(&session).into_iter().rfind(|event| event["type"] == "allowance").unwrap();
    assert!(counted_from["spent"]["millis"].as_i64() >= Some(500), "{counted_from}");
}
