//! A service refuses one optional thing: the request is adapted, the person is told once, and the model's next session knows.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::rules::{Server, Service};
use super::{chat_delta, chat_finish, either_id_or_url, offer_tools, refusal};
use crate::harness::*;

/// Each is an API, a part of its request, and a service's refusal of that part.
const REFUSED_FIELDS: &[(Api, &str, &str)] = &[
    (Api::Responses, "/reasoning/summary", "Your organization must be verified to generate reasoning summaries."),
    (
        Api::Responses,
        "/reasoning/effort",
        "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
    ),
    (Api::Responses, "/reasoning", "Unknown parameter: 'reasoning'."),
    (Api::Responses, "/prompt_cache_key", "Unknown parameter: 'prompt_cache_key'."),
    (Api::Chat, "/stream_options", "Unrecognized request argument supplied: stream_options"),
    (Api::Chat, "/reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"),
    (Api::Anthropic, "/cache_control", "cache_control: Extra inputs are not permitted"),
    (Api::Anthropic, "/thinking/display", "thinking.adaptive.display: Extra inputs are not permitted"),
    (Api::Anthropic, "/output_config", "This model does not support the effort parameter."),
    (Api::Gemini, "/generationConfig/thinkingConfig/thinkingLevel", "Thinking level is not supported for this model."),
    (Api::Ollama, "/think", "\"m\" does not support thinking"),
];

#[test]
fn a_refused_field_is_dropped_told_once_and_remembered_for_that_model_alone() {
    for (api, pointer, words) in REFUSED_FIELDS {
        let model = Model::new(*api, |request| match request.body.pointer(pointer) {
            Some(_) => refusal(words),
            None => vec![say("Done.")],
        });
        let world = World::with(&model);
        world.add_provider("second", &model);
        world.configure("reasoning = 'high'");
        assert_eq!(world.ws(&["run", "go"]), "Done.", "{pointer}");
        world.ask("s1", "more");
        world.ws(&["server", "restart"]);
        world.ws(&["run", "again"]);
        assert_eq!(model.requests().len(), 4, "{pointer}");
        assert_eq!(world.notices("s1").matches(words.trim_end_matches('.')).count(), 1, "{pointer}");
        assert_eq!(world.notices("s2"), "");

        world.ws(&["run", "--model", "second/m", "go"]);
        assert!(model.requests()[4].body.pointer(pointer).is_some(), "{pointer}");
    }
}

#[test]
fn a_change_that_did_not_help_is_forgotten_and_a_quirk_lasts_a_week() {
    let model = Model::new(Api::Responses, |request| match request.number {
        0 | 1 | 3 => refusal("The summary of your reasoning is not what is wrong"),
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    assert_has(world.refusal(&["run", "go"]), "is not what is wrong");
    assert_eq!(world.notices("s1"), "");
    let asks_for_summaries = || {
        world.ws(&["run", "go"]);
        model.last().body["reasoning"]["summary"] == "auto"
    };
    assert!(asks_for_summaries());
    assert!(!asks_for_summaries());

    world.ws(&["server", "stop"]);
    let mut stored: Value = serde_json::from_str(&world.read("../state/quirks.json")).unwrap();
    let learnt = &mut stored.as_object_mut().unwrap().values_mut().next().unwrap()[0];
    learnt["at"] = json!(learnt["at"].as_i64().unwrap() - 7 * 24 * 3_600_000);
    world.write("../state/quirks.json", stored.to_string());
    assert!(asks_for_summaries());
}

#[test]
fn every_level_of_reasoning_becomes_the_nearest_that_the_model_has() {
    for (service, pointer, expected) in [
        (Service::Gemini, "/generationConfig/thinkingConfig/thinkingLevel", ["LOW", "HIGH", "HIGH"]),
        (Service::OpenAi, "/reasoning/effort", ["minimal", "xhigh", "xhigh"]),
        (Service::Anthropic, "/output_config/effort", ["low", "high", "max"]),
    ] {
        let server = Server::new(service, |_| vec![say("Done.")]);
        let world = World::with(&server.model);
        let sent = ["off", "xhigh", "max"].map(|level| {
            world.ws(&["run", "--reasoning", level, "go"]);
            server.model.last().body.pointer(pointer).unwrap().clone()
        });
        assert_eq!(sent, expected);
    }
}

#[test]
fn claudes_alias_and_levels_are_looked_up() {
    let site = Site::new(|visit| {
        let effort = json!({"supported": true, "low": {"supported": true}, "high": {"supported": false}});
        let capabilities = json!({"effort": effort, "thinking": {"types": {"adaptive": {"supported": true}}}});
        match visit.path() {
            "/v1/models" => ("200 OK".into(), json!({"data": []}).to_string()),
            "/v1/models/alias" => {
                ("200 OK".into(), json!({"id": "m", "max_tokens": 9000, "capabilities": capabilities}).to_string())
            }
            _ => ("400 No".into(), "{}".into()),
        }
    });
    let mut world = World::new();
    world.set("ANTHROPIC_BASE_URL", &site.url);
    world.refusal(&["run", "--model", "anthropic/alias", "--reasoning", "high", "go"]);
    let body: Value = serde_json::from_str(&site.await_visit(2).body).unwrap();
    assert_eq!((&body["max_tokens"], &body["output_config"]["effort"]), (&json!(9000), &json!("low")));
}

#[test]
fn a_claude_that_nobody_lists_gets_the_thinking_and_the_output_limit_that_it_takes() {
    let model = Model::new(Api::Anthropic, |request| {
        let asked = request.body["max_tokens"].as_u64().unwrap();
        if asked > 8192 {
            refusal(&format!(
                "max_tokens: {asked} > 8192, which is the maximum allowed number of output tokens for claude-20241022"
            ))
        } else if request.body["thinking"]["type"] == "adaptive" {
            refusal("thinking: Input tag 'adaptive' found using 'type' does not match any of the expected tags")
        } else {
            vec![say("Done.")]
        }
    });
    World::with(&model).ws(&["run", "--model", "mock/claude-old", "go"]);
    assert_eq!(model.last().body["thinking"], json!({"type": "enabled", "budget_tokens": 2048}));
}

#[test]
fn a_refused_fast_tier_runs_at_the_usual_speed_and_price() {
    let model = Model::new(Api::Chat, |request| match request.body.get("service_tier") {
        Some(_) => refusal("Invalid service_tier argument"),
        None => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.add_tables("[prices.'mock/m']\ninput = 1000\noutput = 0");
    world.ws(&["new"]);
    world.ws(&["send", "s1", "/fast"]);
    world.ask("s1", "go");
    assert_has(world.notices("s1"), "has no faster tier");
    assert!((world.json(&["show", "s1"])["cost_usd"].as_f64().unwrap() - 0.1).abs() < 1e-9);
}

#[test]
fn a_refused_schema_is_simplified_and_a_tool_that_is_still_refused_costs_that_tool_alone() {
    let model = Model::new(Api::Gemini, |request| {
        let declarations = request.body["tools"][0]["functionDeclarations"].as_array().unwrap();
        let is_bad = |tool: &Value| tool["name"] == "mcp__s__t2" || tool["parametersJsonSchema"]["anyOf"].is_array();
        match declarations.iter().position(is_bad) {
            Some(place) => refusal(&format!(
                "* GenerateContentRequest.tools[0].function_declarations[{place}].parameters: invalid"
            )),
            None => vec![say("Done.")],
        }
    });
    let world = World::with(&model);
    let fine = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}});
    offer_tools(&world, "s", &[fine.clone(), either_id_or_url(), fine.clone(), either_id_or_url()]);
    world.ws(&["run", "go"]);
    let body = model.last().body;
    let offered =
        |name: &str| body["tools"][0]["functionDeclarations"].as_array().unwrap().iter().find(|it| it["name"] == name);
    assert_eq!((&offered("mcp__s__t0").unwrap()["parametersJsonSchema"], offered("mcp__s__t2")), (&fine, None));
    for name in ["mcp__s__t1", "mcp__s__t3"] {
        let tool = offered(name).unwrap();
        assert_eq!(tool["parametersJsonSchema"]["properties"], either_id_or_url()["properties"]);
        assert_has(tool["description"].as_str().unwrap(), "anyOf");
    }
    assert_has(world.notices("s1"), "refused the tool mcp__s__t2");
}

#[test]
fn thinking_that_is_bound_elsewhere_is_dropped_by_the_service_or_else_by_ws() {
    for has_controls in [true, false] {
        let model = Model::new(Api::Anthropic, move |request| {
            let is_told = request.body["thinking"]["block_binding"].is_object();
            if is_told && !has_controls {
                refusal("thinking.adaptive.block_binding: Extra inputs are not permitted")
            } else if !is_told && request.text().contains("thought 0") {
                refusal(
                    "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
                )
            } else {
                vec![Step::Thinking(format!("thought {}", request.replies())), say("Done.")]
            }
        });
        let world = World::with(&model);
        world.ws(&["run", "go"]);
        world.ask("s1", "more");
        let before = model.requests().len();
        world.ws(&["server", "restart"]);
        world.ask("s1", "and more");
        assert_eq!(model.requests().len(), before + 1);
        assert_eq!(model.last().text().contains("thought 0"), has_controls);
        assert_has(model.last().text(), "thought 1");
    }
}

#[test]
fn reasoning_that_another_account_encrypted_is_left_behind() {
    let has_moved = Arc::new(AtomicBool::new(false));
    let moved = has_moved.clone();
    let model =
        Model::new(Api::Responses, move |request| match moved.load(SeqCst) && request.text().contains("sig/+==") {
            true => refusal("The encrypted content gAAA... could not be verified."),
            false if request.replies() == 0 => vec![Step::Thinking("hm".into()), shell("echo kept")],
            false => vec![say("Done.")],
        });
    let world = World::with(&model);
    world.ws(&["run", "go"]);
    has_moved.store(true, SeqCst);
    assert_eq!(world.ask("s1", "more"), "Done.");
    assert_has(&model.last().results()[0], "kept");
}

#[test]
fn reasoning_content_goes_back_to_those_who_insist_and_not_to_those_who_refuse() {
    let insisting =
        Server::new(Service::DeepSeek, |it| vec![if it.replies() == 0 { shell("true") } else { say("Done.") }]);
    assert_eq!(World::with(&insisting.model).ws(&["run", "go"]), "Done.");
    assert_eq!(insisting.refusals().len(), 1);

    let refusing = Model::new(Api::Chat, |request| match request.replies() {
        _ if request.text().contains("reasoning_content") => {
            refusal("messages.2.assistant.reasoning_content: property is unsupported")
        }
        0 => vec![Step::Thinking("hm".into()), shell("true")],
        _ => vec![say("Done.")],
    });
    assert_eq!(World::with(&refusing).ws(&["run", "go"]), "Done.");
}

#[test]
fn openrouter_gets_whole_signed_blocks_back_and_only_for_the_model_that_made_them() {
    let detail = |more: Value| {
        let mut detail = json!({"type": "reasoning.text", "format": "anthropic-claude-v1"});
        detail.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        detail
    };
    let pieces = [
        json!({"index": 0, "text": "One ", "signature": ""}),
        json!({"index": 0, "text": "thing.", "signature": null}),
        json!({"index": 0, "signature": "S"}),
        json!({"index": 1, "text": "Never signed."}),
    ];
    let mut first: Vec<_> = pieces.map(|piece| chat_delta(json!({"reasoning_details": [detail(piece)]}))).into();
    first.extend([shell("true"), chat_finish("tool_calls")]);
    let model = Model::replying([first]);
    let world = World::with(&model);
    world.ws(&["run", "--model", "mock/openrouter/auto", "go"]);
    let whole = detail(json!({"index": 0, "text": "One thing.", "signature": "S"}));
    assert_eq!(model.last().messages()[2]["reasoning_details"], json!([whole]));
    assert_eq!(model.last().body["cache_control"]["type"], "ephemeral");
    world.ws(&["run", "--resume", "s1", "--model", "mock/google/other", "more"]);
    assert_lacks(model.last().text(), "reasoning_details");
}
