//! The provider's own search of the web.

use super::refusal;
use crate::harness::*;

const PAGE: &str = "https://example.com/notes";

/// Asks for a search when its task is `search`, and answers the request that makes the search with `found`.
fn searching(api: Api, found: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) -> Model {
    Model::new(api, move |request| {
        if request.task() == "latest release" {
            found(request)
        } else if request.replies() == 0 && request.task() == "search" {
            vec![call("web_search", json!({"query": "latest release"}))]
        } else {
            vec![say("Done.")]
        }
    })
}

fn world_with(provider: &str, model: &Model) -> World {
    let world = World::new();
    world.configure(&format!("model = '{provider}/m'"));
    world.add_provider(provider, model);
    world
}

fn is_offered(model: &Model) -> bool {
    model.last().tools().contains(&"web_search".into())
}

#[test]
fn each_providers_search_gets_only_the_query_and_gives_its_sources_to_the_transcript() {
    let source = json!({"url": PAGE, "title": "Notes"});
    let result = json!({"type": "web_search_tool_result", "content": [source]});
    let grounding = json!({"groundingMetadata": {"groundingChunks": [{"web": {"uri": PAGE, "title": "Notes"}}]}, "finishReason": "STOP"});
    let cases = [
        (
            "anthropic",
            Api::Anthropic,
            "/tools/0/max_uses",
            vec![
                json!({"type": "content_block_start", "index": 5, "content_block": result}),
                json!({"type": "message_stop"}),
            ],
        ),
        (
            "openai",
            Api::Responses,
            "/tools/0/external_web_access",
            vec![
                json!({"type": "response.output_text.annotation.added", "annotation": source}),
                json!({"type": "response.completed", "response": {}}),
            ],
        ),
        ("gemini", Api::Gemini, "/tools/0/googleSearch", vec![json!({"candidates": [grounding]})]),
        (
            "openrouter",
            Api::Chat,
            "/plugins/0/id",
            vec![json!({"choices": [{"delta": {"annotations": [{"url_citation": source}]}, "finish_reason": "stop"}]})],
        ),
    ];
    for (provider, api, switch, ending) in cases {
        let model = searching(api, move |_| {
            [say("It is 2.0.")].into_iter().chain(ending.iter().cloned().map(Step::Raw)).collect()
        });
        let world = world_with(provider, &model);
        world.write("AGENTS.md", "Private instructions.");
        world.ws(&["run", "search"]);
        let [first, search, last] = &model.requests()[..] else { panic!("{:?}", model.requests()) };
        assert!(first.tools().contains(&"web_search".into()));
        assert!(search.body.pointer(switch).is_some_and(|value| value != true), "{}", search.body);
        assert_lacks(search.text(), "Private instructions");
        assert_eq!(last.results(), [format!("It is 2.0.\n\nSources:\n- Notes: {PAGE}")]);
        for part in ["latest release", PAGE] {
            assert_has(world.ws(&["export", "s1"]), part);
        }
        assert_has(world.ws(&["audit"]), "latest release");
    }
}

#[test]
fn a_search_goes_on_from_a_continuation_token() {
    let model = searching(Api::Gemini, |request| {
        if request.body["continuationToken"] == "next" {
            return vec![say("2.0.")];
        }
        let candidate = json!({"finishReason": "CONTINUATION", "continuationToken": "next"});
        vec![say("It is "), Step::Raw(json!({"candidates": [candidate]}))]
    });
    world_with("gemini", &model).ws(&["run", "search"]);
    assert_has(&model.last().results()[0], "It is 2.0.");
}

#[test]
fn search_is_off_without_the_network_without_fetch_and_for_other_providers() {
    let model = searching(Api::Anthropic, |_| vec![say("Found.")]);
    for (provider, tables, role) in [
        ("anthropic", "[sandbox]\nnetwork = false", "prompt: x"),
        ("anthropic", "web_search = false", "prompt: x"),
        ("anthropic", "", "tools: [read]"),
        ("gateway", "", "prompt: x"),
    ] {
        let world = world_with(provider, &model);
        world.add_tables(tables);
        world.write("../state/agents/own.yaml", role);
        world.ws(&["run", "--agent", "own", "search"]);
        assert!(!is_offered(&model), "{provider} {tables} {role}");
    }
    assert!(model.requests().iter().all(|request| request.task() == "search"));

    let world = world_with("gateway", &model);
    world.add_tables("web_search = true");
    world.ws(&["run", "--permissions", "manual", "search"]);
    assert!(is_offered(&model));
    assert_has(&model.last().results()[0], "needs approval");
}

#[test]
fn a_refused_search_is_dropped_and_remembered() {
    let model = searching(Api::Anthropic, |_| refusal("Web search is not enabled for this organization"));
    let world = world_with("anthropic", &model);
    assert_eq!(world.ws(&["run", "search"]), "Done.");
    assert_has(&model.last().results()[0], "is not enabled");
    assert_has(world.notices("s1"), "refused to search the web");
    world.ws(&["server", "restart"]);
    world.ws(&["run", "hello"]);
    assert!(!is_offered(&model));
    world.ws(&["run", "--model", "anthropic/other", "hello"]);
    assert!(is_offered(&model));
}
