//! What goes over each of the five wire formats, and between them.

use crate::harness::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nnot much of a picture";

fn thinking_then_running(api: Api) -> Model {
    Model::replying_on(api, [vec![Step::Thinking("pondering".into()), say("Looking."), shell("echo hi")]])
}

#[test]
fn every_format_runs_a_call_counts_its_tokens_and_only_appends() {
    for api in Api::ALL {
        let model = thinking_then_running(api);
        let world = World::with(&model);
        assert_eq!(world.ws(&["run", "go"]), "Done.");
        world.ask("s1", "more");
        assert_eq!((model.last().api, model.last().results()), (api, vec!["hi\n[exit 0]".into()]));
        assert!(model.requests().windows(2).all(|pair| pair[1].messages().starts_with(pair[0].messages())), "{api:?}");
        let agent = &world.json(&["show", "s1"])["agents"][0];
        assert_eq!((&agent["input_tokens"], &agent["output_tokens"]), (&json!(300), &json!(60)), "{api:?}");
    }
}

#[test]
fn a_signature_survives_a_restart_and_goes_to_its_own_provider_alone() {
    for (api, signature) in [(Api::Gemini, "c2lnLys9PQ=="), (Api::Responses, "sig/+=="), (Api::Anthropic, "sig/+==")] {
        let own = thinking_then_running(api);
        let world = World::with(&own);
        world.ws(&["run", "go"]);
        for other in Api::ALL.map(|api| Model::replying_on(api, [])) {
            world.add_provider(&other.api.name(), &other);
            world.ws(&["run", "--resume", "s1", "--model", &format!("{}/m", other.api.name()), "over to you"]);
            assert_eq!(other.last().results(), ["hi\n[exit 0]"]);
            [signature, "pondering"].iter().for_each(|private| assert_lacks(other.last().text(), private));
        }
        world.crash_server();
        world.ws(&["run", "--resume", "s1", "--model", "mock/m", "and back"]);
        assert_has(own.last().text(), &format!("\"{signature}\""));
    }
}

#[test]
fn reasoning_and_the_fast_tier_are_said_in_each_formats_own_way() {
    for (api, effort, fast) in [
        (Api::Chat, "/reasoning_effort", Some("/service_tier")),
        (Api::Anthropic, "/output_config/effort", Some("/speed")),
        (Api::Responses, "/reasoning/effort", Some("/service_tier")),
        (Api::Gemini, "/generationConfig/thinkingConfig/thinkingLevel", Some("/serviceTier")),
        (Api::Ollama, "/think", None),
    ] {
        let model = Model::replying_on(api, []);
        let world = World::with(&model);
        world.ws(&["run", "go"]);
        assert!(fast.is_none_or(|at| model.last().body.pointer(at).is_none()));
        assert_eq!(world.ws(&["send", "s1", "/reasoning High"]), "Reasoning is high");
        world.ws(&["send", "s1", "/fast"]);
        world.ask("s1", "more");
        let body = model.last().body;
        assert_eq!(body.pointer(effort).and_then(Value::as_str).map(str::to_lowercase), Some("high".into()), "{body}");
        assert!(fast.is_none_or(|at| body.pointer(at).is_some()), "{body}");
    }
}

#[test]
fn a_model_gets_the_tools_that_it_was_trained_on() {
    let patch =
        "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-old\n+new\n*** Add File: c\n+c\n*** End Patch";
    let model = Model::replying_on(
        Api::Responses,
        [
            vec![
                call("apply_patch", json!({"input": patch})),
                call("exec_command", json!({"cmd": "read x; echo got $x"})),
            ],
            vec![call("write_stdin", json!({"session_id": 1, "chars": "it\n"}))],
        ],
    );
    let world = World::with(&model);
    world.write("a", "\u{feff}old\r\nrest\r\n");
    world.ws(&["run", "--model", "mock/gpt-5.6", "go"]);
    assert_eq!(
        (world.has("a"), world.read("b"), world.read("c")),
        (false, "\u{feff}new\r\nrest\r\n".into(), "c\n".into())
    );
    assert_has(&model.last().results()[2], "got it");
    let offers = |name: &str| model.last().tools().contains(&name.into());
    assert!(offers("apply_patch") && offers("exec_command") && !offers("shell") && !offers("edit"));
    world.ws(&["run", "--resume", "s1", "--model", "mock/gemini-3", "more"]);
    assert!(offers("run_shell_command") && offers("replace") && !offers("apply_patch"));
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing() {
    let model = Model::obeying();
    let world = World::with(&model);
    world.write("a", "one\n");
    let patch = "*** Begin Patch\n*** Add File: new\n+x\n*** Update File: a\n@@\n-two\n+three\n*** End Patch";
    assert_has(
        &world.attempt(&model, &[], [call("apply_patch", json!({"input": patch}))])[0],
        "these lines are not there",
    );
    assert!(!world.has("new"));
}

#[test]
fn ollama_is_told_its_window_and_a_server_that_cuts_the_prompt_is_named() {
    let model = Model::replying_on(Api::Ollama, []);
    World::with(&model).ws(&["run", "go"]);
    assert_eq!(model.last().body["options"]["num_ctx"], 32_768);

    let cut = json!({"choices": [{"delta": {"content": "Eh?"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 4096, "completion_tokens": 2}});
    let world = World::with(&Model::replying([vec![Step::Raw(cut)]]));
    world.ws(&["run", &"word ".repeat(8000)]);
    ["read only 4096 tokens of about 1", "OLLAMA_CONTEXT_LENGTH"]
        .iter()
        .for_each(|part| assert_has(world.notices("s1"), part));
}

#[test]
fn a_stored_key_reaches_no_shell_log_or_export_even_when_a_command_prints_it() {
    let key = "dummy-0123456789-abcdef";
    let model = Model::obeying();
    let world = World::with(&model);
    world.write("../state/keys.json", json!({"mock": {"base_url": model.url, "key": key}}).to_string());
    let read = format!("env; cat {}/keys.json", world.state.display());
    assert_has(&world.attempt(&model, &[], [shell(&read)])[0], HIDDEN);
    assert_has(&world.attempt(&model, &["--env", "host"], [shell(&read)])[0], "\"key\":\"[key]\"");
    assert_has(model.last().headers, key);
    world.ask("s2", &format!("my key is {key}"));
    for text in [world.ws(&["export", "s2"]), world.ws(&["export", "s2", "--json"]), world.read("../state/server.log")]
    {
        assert_lacks(text, key);
    }
}

#[test]
fn an_image_reaches_every_format_by_path_and_by_the_read_tool() {
    use base64::Engine;
    for api in Api::ALL {
        let model = Model::replying_on(api, [vec![call("read", json!({"path": "other.png"}))]]);
        let world = World::with(&model);
        ["my shot.png", "other.png"].iter().for_each(|name| world.write(name, PNG));
        world.ws(&["run", "what is in 'my shot.png'?"]);
        assert_eq!(model.last().text().matches(&base64::prelude::BASE64_STANDARD.encode(PNG)).count(), 2, "{api:?}");
    }
}

#[test]
fn a_model_that_refuses_images_goes_on_without_them() {
    let refusal = Step::Status(400, json!({"error": {"message": "image input is not supported"}}));
    let model = Model::new(Api::Chat, move |it| {
        vec![if it.text().contains("base64") { refusal.clone() } else { say("Blind.") }]
    });
    let world = World::with(&model);
    world.write("a.png", PNG);
    assert_eq!(world.ws(&["run", "see a.png"]), "Blind.");
    assert_has(world.notices("s1"), "refused an image");
}

#[test]
#[ignore = "needs the makers' SDKs, from requirements.txt"]
fn each_makers_python_sdk_takes_our_requests_and_reads_the_streams_as_we_do() {
    for api in Api::ALL {
        let first = vec![Step::Thinking("pondering".into()), say("Looking."), call("read", json!({"path": "a.png"}))];
        let model = Model::replying_on(api, [first]);
        let world = World::with(&model);
        world.write("a.png", PNG);
        world.ws(&["run", "--reasoning", "high", "look at a.png"]);
        world.ws(&["send", "s1", "/fast"]);
        world.ask("s1", "more");
        world.write("requests.json", json!(model.requests().iter().map(|it| &it.body).collect::<Vec<_>>()).to_string());
        let output =
            world.program(PYTHON, &["-c", include_str!("harness/sdks.py"), &api.name(), &model.url]).output().unwrap();
        assert!(output.status.success(), "{api:?}: {}", String::from_utf8_lossy(&output.stderr));

        let ours = world.events("s1").into_iter().find(|event| event["type"] == "reply").unwrap();
        let call = &ours["blocks"][2]["call"];
        let arguments: Value = serde_json::from_str(call["arguments"].as_str().unwrap()).unwrap();
        let read = json!([
            ours["blocks"][1]["text"],
            call["name"],
            arguments,
            ours["usage"]["input"],
            ours["usage"]["output"]
        ]);
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), read, "{api:?}");
    }
}
