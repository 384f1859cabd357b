//! All that an outside agent can say over ACP beside text and calls: questions, plans, sub-agents, limits and sign-in.

use super::{start, world};
use crate::harness::*;

const STORE_FORM: &str = r#"form {"kind": {"type": "string", "title": "Kind", "oneOf": [
    {"const": "pg", "title": "Postgres", "description": "A server"}, {"const": "lite", "title": "SQLite"}]},
    "kind_custom": {"type": "string"}, "size": {"type": "integer", "title": "Size"}}"#;

fn store_form() -> String {
    STORE_FORM.replace('\n', "")
}

fn transcript(world: &World, session: &str) -> Vec<Value> {
    world.caller().list("transcript/list", json!({"session": session}))
}

fn texts_of(world: &World, session: &str, kind: &str) -> Vec<Value> {
    transcript(world, session).iter().filter(|item| item["kind"] == kind).map(|item| item["text"].clone()).collect()
}

#[test]
fn a_mode_or_a_model_that_is_chosen_before_the_first_message_holds() {
    for (choice, recalled) in
        [("/mode bold", "small bold"), ("/model large", "large careful"), ("/set m large", "large careful")]
    {
        let world = world();
        world.open_with(&["--agent", "fake"], 120, 30).enter(choice).enter("recall").sees(recalled);
    }
}

#[test]
fn a_choice_outlasts_a_start_that_fails() {
    let mut world = world();
    world.set("FAULT", "junk");
    world.refusal(&["run", "--agent", "fake", "--model", "large", "recall"]);
    world.set("FAULT", "");
    assert_has(world.ws(&["run", "--resume", "s1"]), "large careful");
}

#[test]
fn a_form_is_a_question_for_each_field_and_its_answers_outlast_a_crash() {
    let world = world();
    let session = start(&world, &store_form());
    let asked = world.await_session(&session, |it| it["requests"][1].is_object())["requests"].clone();
    assert_eq!(asked[0]["choices"], json!(["Postgres", "SQLite"]));
    assert_eq!(asked[0]["choice_notes"], json!(["A server", ""]));
    assert_has(world.ws(&["requests"]), "2. SQLite");
    assert_has(world.refusal(&["approve", &session, asked[0]["id"].as_str().unwrap()]), "is a question");
    let window = world.window(&["attach", &session], 100, 30);
    window.sees_row(&["1", "Postgres", "A server"]).sees("Your answer, or its number").enter("2").loses("A server");

    world.crash_server();
    world.ws(&["send", &session, "big"]);
    let again = world.await_session(&session, |it| it["requests"][0]["subject"].to_string().contains("whole number"));
    world.caller().call("request/reply", json!({"request": again["requests"][0]["id"], "text": "12"}));
    assert_eq!(world.answer(&session), r#"{"action": "accept", "content": {"kind": "lite", "size": 12}}"#);
    window.sees_row(&["✓ ask", "Kind", "SQLite"]);
}

#[test]
fn a_question_takes_other_words_or_no_answer() {
    let world = world();
    let session = start(&world, &store_form());
    world.await_session(&session, |it| it["requests"][1].is_object());
    world.ws(&["send", &session, "flat files"]);
    world.ws(&["deny", &session]);
    assert_eq!(world.answer(&session), r#"{"action": "accept", "content": {"kind_custom": "flat files"}}"#);
    assert_eq!(world.ws(&["run", "--agent", "fake", &store_form()]), r#"{"action": "decline"}"#);
}

#[test]
fn a_plan_is_markdown_with_the_agents_own_options_and_no_always() {
    let world = world();
    let plan = "propose # The plan||1. **Read** it|2. Write it";
    let session = start(&world, plan);
    let request = world.await_request(&session);
    assert_eq!(request["choices"], json!(["Yes, and ask", "Yes, and never ask", "No, think on"]));
    assert_has(world.refusal(&["approve", "--always", &session]), "the agent's own choices");
    let mut writer = world.caller_with("read,message");
    assert_eq!(writer.outcome("message/send", json!({"session": session, "text": "2"})), "forbidden");
    assert_eq!(writer.outcome("request/reply", json!({"request": request["id"], "text": "2"})), "forbidden");
    let window = world.window(&["attach", &session], 100, 30);
    window.sees("asks to carry out a plan").sees("1. Read it").sees_row(&["3", "No, think on"]).enter("2");
    assert_eq!(world.answer(&session), "Yes, and never ask");
    window.loses("asks to carry out a plan").sees("1. Read it");
    assert_has(world.ws(&["audit"]), "Yes, and never ask");

    for (command, chosen) in [("approve", "Yes, and ask"), ("deny", "No, think on")] {
        world.ws(&["send", &session, plan]);
        world.await_request(&session);
        world.ws(&[command, &session]);
        assert_eq!(world.answer(&session), chosen);
    }
    world.ws(&["send", &session, plan]);
    world.await_request(&session);
    world.ws(&["send", &session, "say shorter"]);
    world.await_session(&session, |it| it["state"] == "idle" && it["agents"][0]["status"] == "shorter");
    assert!(texts_of(&world, &session, "reply").ends_with(&[json!("No, think on"), json!("shorter")]));
}

#[test]
fn a_request_that_is_withdrawn_leaves_the_queue() {
    for (asking, told) in [("ask make it".into(), "cancelled"), (store_form(), r#"{"action": "cancel"}"#)] {
        let world = world();
        let session = start(&world, &format!("withdraw now\n{asking}\ngate end"));
        world.await_request(&session);
        world.crash_server();
        world.await_request(&session);
        world.write("now", "");
        world.await_session(&session, |it| it["state"] == "working" && it["requests"] == json!([]));
        world.write("end", "");
        assert_eq!(world.answer(&session), told);
    }
}

#[test]
fn a_message_in_mid_turn_arrives_at_the_next_step_and_once() {
    for steering in ["request", "prompt"] {
        let mut world = world();
        world.set("STEERING", steering);
        let session = start(&world, "run true\nlisten\ngate end");
        world.await_terminal("t1", "exited");
        world.ws(&["send", &session, "turn left"]);
        world.await_session(&session, |it| it["agents"][0]["task"] == "turn left");
        world.crash_server();
        world.write("end", "");
        assert_has(world.answer(&session), "heard turn left");
        assert_eq!(world.events(&session).iter().filter(|event| event["type"] == "turn_started").count(), 1);
        assert_lacks(world.ws(&["run", "--resume", &session, "recall"]), "turn left");
    }
}

#[test]
fn a_message_that_the_agent_cannot_take_is_shown_to_wait_for_the_next_turn() {
    for (steering, fault) in [("", ""), ("request", "deaf")] {
        let mut world = world();
        world.set("STEERING", steering);
        world.set("FAULT", fault);
        let window = world.open_with(&["--agent", "fake"], 100, 30);
        window.enter("say begun\ngate end").sees("  begun").enter("say later");
        window.sees_row(&["say later", "waits for the turn to end"]);
        world.write("end", "");
        window.sees("  later").loses("waits for the turn to end");
    }
}

#[test]
fn a_sub_agent_has_its_own_commands_requests_and_tokens_through_a_crash() {
    let world = world();
    let session =
        start(&world, "spend\ndelegate scout run echo looked; ask make it; say found it\nsay one \njoin\nsay two");
    let request = world.await_request(&session);
    let window = world.window(&["attach", &session], 160, 40);
    window.sees("scout asks to run a command").sees_row(&["└", "scout"]).sees_row(&["agent", "scout", "needs you"]);
    assert_has(world.refusal(&["send", "s2", "hello"]), "write to s1");
    world.crash_server();
    world.ws(&["approve", &session, request["id"].as_str().unwrap()]);
    world.answer(&session);

    let shown = world.json(&["show", &session]);
    assert_eq!(shown["agents"].as_array().unwrap().len(), 2);
    let scout = &shown["agents"][1];
    assert_eq!([&request["agent"], &shown["terminals"][0]["agent"]], [&scout["id"]; 2]);
    assert_eq!(
        [&scout["input_tokens"], &scout["tool_calls"], &shown["cost_usd"]],
        [&json!(7), &json!(2), &json!(0.25)]
    );
    assert_has(scout["task"].as_str().unwrap(), "run echo looked");
    assert_eq!(texts_of(&world, "s2", "reply").len(), 2);
    assert_eq!(texts_of(&world, &session, "reply"), ["one two"], "a sub-agent does not cut its parent's sentence");
    assert_has(texts_of(&world, &session, "tool")[0].as_str().unwrap(), "found it");
}

#[test]
fn a_sub_agent_outlives_the_turn_until_it_is_interrupted_or_its_process_ends() {
    let world = world();
    let session = start(&world, "delegate first halt\ndelegate second halt\nsay started");
    let has_states = |it: &Value, states: [&str; 3]| (0..3).all(|place| it["agents"][place]["state"] == states[place]);
    world.await_session(&session, |it| has_states(it, ["idle", "working", "working"]));
    world.window(&["attach", &session], 120, 30).sees_row(&["agent", "second", "in the background"]);
    world.ws(&["interrupt", "s2"]);
    until("the agent to end it", || world.events("s2").iter().any(|event| event["what"] == "returned"));
    world.await_session(&session, |it| has_states(it, ["idle", "idle", "working"]));
    world.refusal(&["run", "--resume", &session, "crash"]);
    world.await_session(&session, |it| has_states(it, ["failed", "idle", "idle"]));
}

#[test]
fn signing_in_is_a_request_and_then_a_pane_and_the_message_goes_on() {
    let mut world = world();
    world.set("FAULT", "signed-out");
    assert_has(world.refusal(&["run", "--agent", "plain", "say never"]), "plain is not logged in");
    let session = world.ws(&["new", "--agent", "plain", "say at last"]);
    assert_eq!(world.await_request(&session)["subject"], "fake-agent --sign-in");
    world.ws(&["deny", &session]);
    assert_has(world.answer(&session), "plain is not logged in");

    world.ws(&["send", &session, "/retry"]);
    world.await_request(&session);
    world.ws(&["approve", &session]);
    world.await_terminal("t1", "waiting");
    world.crash_server();
    let window = world.window(&["attach", &session], 120, 30);
    window.sees("Your code:").sees("waiting for you to sign in, in t1");
    world.ws(&["term", "send", "t1", "right", "--enter"]);
    window.sees("  at last").loses("Your code:");
}

#[test]
fn the_fullest_limit_is_in_the_header_and_in_usage() {
    let world = world();
    let window = world.open_with(&["--agent", "fake"], 120, 30);
    window.enter("quota 82.4").sees("5-hour limit 82%, resets ");
    world.crash_server();
    let usage = world.ws(&["send", "s1", "/usage"]);
    assert_has(&usage, "5-hour limit  82% used, resets in");
    assert_lacks(usage, "Old limit");
}

#[test]
fn a_result_is_shown_without_what_wraps_it() {
    let world = world();
    let script = "tool ```|<tool_use_error>No such file</tool_use_error>|```\ntool {\"found\": false, \"tried\": 2}";
    world.ws(&["run", "--agent", "fake", script]);
    assert_eq!(texts_of(&world, "s1", "tool"), ["No such file", "found: false\ntried: 2"]);
}
