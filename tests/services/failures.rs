//! Errors are judged by their error object and shown in their own words, and a reply that did not end is not an answer.

use super::{chat_delta, chat_finish};
use crate::harness::*;

#[test]
fn what_a_failed_response_echoes_of_the_request_means_nothing() {
    let model = Model::new(Api::Responses, |request| {
        let error = json!({"code": "invalid_prompt", "message": "It was flagged"});
        let response = json!({"instructions": request.body["instructions"], "error": error});
        vec![Step::Raw(json!({"type": "response.failed", "response": response}))]
    });
    let world = World::with(&model);
    world.write("AGENTS.md", "Mind the rate limit, the image, insufficient_quota and the maximum context length.");
    assert_has(world.refusal(&["run", "go"]), "mock failed in mid-reply: It was flagged");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn an_error_that_waiting_cannot_mend_fails_at_once_in_the_services_words() {
    let daily =
        json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}, {"retryDelay": "3s"}]);
    let upstream = json!({"error": {"message": "the real reason"}}).to_string();
    for (status, body, shown) in [
        (429, json!({"error": {"message": "Quota exceeded for metric: requests, limit: 0, model: m"}}), "limit: 0"),
        (429, json!([{"error": {"message": "You exceeded your quota", "details": daily}}]), "exceeded your quota"),
        (
            429,
            json!({"error": {"message": "Spent", "details": {"error_code": "enforced_spend_limit_reached"}}}),
            "Spent",
        ),
        (429, json!({"error": {"message": "Request too large for m on tokens per min: Limit 10"}}), "Limit 10"),
        (402, json!({"error": {"message": "Insufficient credits"}}), "Insufficient credits"),
        (
            403,
            json!({"error": {"message": "This account is not eligible"}}),
            "answered 403: This account is not eligible",
        ),
        (
            400,
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": upstream}}}),
            "the real reason",
        ),
        (
            422,
            json!({"detail": [{"loc": ["body", "x"], "msg": "is wrong", "input": "prompt is too long"}]}),
            "422: body.x is wrong",
        ),
    ] {
        let model = Model::new(Api::Chat, move |_| vec![Step::Status(status, body.clone())]);
        assert_has(World::with(&model).refusal(&["run", "go"]), shown);
        assert_eq!(model.requests().len(), 1, "{shown}");
    }
}

#[test]
fn a_200_that_is_no_stream_is_shown_for_what_it_is() {
    for (body, shown) in [
        (r#"{"error": {"code": 400, "message": "no such route"}}"#, "no such route"),
        (
            "<html><head><style>p {}</style></head><body><h1>Sign in to\n the proxy</h1></body>",
            "model API: Sign in to the proxy",
        ),
    ] {
        let site = Site::saying(body);
        let mut world = World::new();
        world.set("DEEPSEEK_BASE_URL", &site.url);
        assert_has(world.refusal(&["run", "--model", "deepseek/m", "go"]), shown);
    }
}

#[test]
fn a_rate_limit_is_told_in_its_words_and_pauses_that_model_alone() {
    let model = Model::new(Api::Responses, |request| {
        let error = json!({"code": "rate_limit_exceeded", "message": "Slow down. Please try again in 30m5s."});
        match request.body["model"] == "m" {
            true => vec![Step::Raw(json!({"type": "response.failed", "response": {"error": error}}))],
            false => vec![say("Through.")],
        }
    });
    let world = World::with(&model);
    for session in ["s1", "s2"] {
        world.ws(&["new"]);
        world.ws(&["send", session, "go"]);
        world.await_session(session, |it| it["agents"][0]["status"] == "paused by mock's rate limit");
        assert_has(world.notices(session), "It said: Slow down");
    }
    assert_eq!(world.ws(&["run", "--model", "mock/other", "go"]), "Through.");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn an_empty_reply_is_asked_for_again_counted_and_in_the_end_a_failure() {
    for api in Api::ALL {
        let model = Model::new(api, |request| match request.number {
            1 => vec![say("The answer.")],
            2 => vec![Step::Thinking("only this".into())],
            _ => vec![say(" ")],
        });
        let world = World::with(&model);
        assert_eq!(world.ws(&["run", "go"]), "The answer.");
        assert_has(model.last().latest(), "Your reply was empty");
        let agent = &world.json(&["show", "s1"])["agents"][0];
        assert_eq!(agent["input_tokens"], 200);
        assert!(world.events("s1").iter().all(|event| event["type"] != "cut"));
        assert_has(world.refusal(&["run", "go"]), "mock/m sent an empty reply 3 times");
    }
}

#[test]
fn a_reply_that_was_broken_off_is_asked_for_again() {
    let done = || Step::Raw(json!("[DONE]"));
    for ending in [chat_finish("insufficient_system_resource"), chat_finish("abort"), chat_finish("tool_calls"), done()]
    {
        let model = Model::new(Api::Chat, move |request| match request.number {
            0 => vec![say("I will now"), ending.clone()],
            _ => vec![say("All of it.")],
        });
        assert_eq!(World::with(&model).ws(&["run", "go"]), "All of it.");
    }

    let never_says_why = Model::new(Api::Chat, move |_| vec![say("Whole."), done()]);
    let world = World::with(&never_says_why);
    assert_eq!([world.ws(&["run", "go"]), world.ask("s1", "more")], ["Whole."; 2]);
    assert_eq!(never_says_why.requests().len(), 3);
}

#[test]
fn the_calls_of_a_reply_that_ends_in_a_refusal_do_not_run() {
    let stop = [json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}), json!({"type": "message_stop"})];
    let model =
        Model::replying_on(Api::Anthropic, [[shell("touch ran")].into_iter().chain(stop.map(Step::Raw)).collect()]);
    let world = World::with(&model);
    assert_has(world.refusal(&["run", "go"]), "refused to go on");
    assert!(!world.has("ran"));
}

#[test]
fn gemini_goes_on_from_a_continuation_token() {
    let model = Model::new(Api::Gemini, |request| {
        if request.body["continuationToken"] == "next" {
            return vec![say("second half.")];
        }
        let candidate = json!({"finishReason": "CONTINUATION", "continuationToken": "next"});
        let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 7});
        vec![say("First half, "), Step::Raw(json!({"candidates": [candidate], "usageMetadata": usage}))]
    });
    let world = World::with(&model);
    assert_eq!(world.ws(&["run", "go"]), "First half, second half.");
    assert_eq!(world.json(&["show", "s1"])["agents"][0]["output_tokens"], 27);
}

#[test]
fn content_in_parts_is_read_and_a_reported_cost_beats_the_table() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "add them"}]});
    let usage =
        json!({"prompt_tokens": 9, "cost": 0.5, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}});
    let contents = [json!([thought]), json!([{"type": "text", "text": "It is"}]), json!(" 4")];
    let mut reply: Vec<_> = contents.map(|content| chat_delta(json!({"content": content}))).into();
    reply.extend([chat_finish("stop"), Step::Raw(json!({"usage": usage}))]);
    let world = World::with(&Model::replying([reply]));
    world.add_tables("[prices.'mock/m']\ninput = 1\noutput = 1");
    assert_eq!(world.ws(&["run", "go"]), "It is 4");
    assert_eq!(world.json(&["show", "s1"])["cost_usd"], 2.5);
}

#[test]
fn openrouters_key_is_checked_where_it_is_needed() {
    let site = Site::new(|visit| match visit.path() {
        "/key" => ("401 No".into(), json!({"error": {"message": "User not found"}}).to_string()),
        _ => ("200 OK".into(), json!({"data": [{"id": "m"}]}).to_string()),
    });
    let mut world = World::new();
    world.set("OPENROUTER_BASE_URL", &site.url);
    world.set("OPENROUTER_API_KEY", "dummy");
    let report = world.command(&["doctor"]).output().unwrap().stdout;
    assert_has(String::from_utf8_lossy(&report), "did not accept the API key (401): User not found");
}

#[test]
fn a_secret_that_becomes_known_between_turns_is_masked_in_what_came_before() {
    const SECRET: &str = "4f9a1c7e2b8d6f3a5c0e9b7d1f";
    let model = Model::replying([]);
    let world = World::with(&model);
    world.ws(&["run", &format!("remember {SECRET}")]);
    world.ask("s1", "more");
    assert_has(model.last().text(), SECRET);
    world.write(".env", format!("API_TOKEN={SECRET}\n"));
    world.ask("s1", "and more");
    assert_lacks(model.last().text(), SECRET);
}
