use serde_json::json;

use ws_log::context::Context;
use ws_log::event::{Block, CallStatus, Event, Image, Record, ToolResult};
use ws_log::{CallKey, EventId, SessionId};

use super::exchange::Draft;
use super::service_error::ServiceError;
use super::*;

fn decode(api: Api, events: &[Value]) -> Option<Reply> {
    let mut decoder = decoder(api);
    for event in events {
        decoder.feed(&event.to_string(), &|_| {}).ok()?;
    }
    decoder.finish()
}

fn chat_fragment(fragment: Value) -> Value {
    json!({"choices": [{"delta": {"tool_calls": [fragment]}}]})
}

#[test]
fn chat_calls_come_out_whole_however_they_are_cut_and_numbered() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let numbering = rng.usize(..3);
        let has_ids = rng.bool();
        let arguments: Vec<_> =
            (0..rng.usize(1..4)).map(|n| json!({"command": format!("echo {n} é")}).to_string()).collect();
        let mut events = Vec::new();
        for (n, text) in arguments.iter().enumerate() {
            let index = [json!(n), json!(0), Value::Null][numbering].clone();
            let id = if has_ids { json!(format!("id{n}")) } else { Value::Null };
            events.push(chat_fragment(json!({"index": index, "id": id, "function": {"name": "shell"}})));
            for piece in text.chars().collect::<Vec<_>>().chunks(rng.usize(1..30)) {
                events
                    .push(chat_fragment(json!({"index": index, "function": {"arguments": String::from_iter(piece)}})));
            }
        }
        assert_eq!(decode(Api::Chat, &events), None, "a stream without its end has failed");
        events.push(json!({"choices": [{"finish_reason": "stop"}]}));
        let reply = decode(Api::Chat, &events).unwrap();
        assert_eq!(reply.calls().map(|call| call.arguments.clone()).collect::<Vec<_>>(), arguments, "seed {seed}");
    }
}

#[test]
fn chat_calls_whose_fragments_alternate_are_told_apart_by_index_or_by_id() {
    let addresses = [
        [json!({"index": 0}), json!({"index": 1})],
        [json!({"id": "a"}), json!({"id": "b"})],
        [json!({"index": 0, "id": "a"}), json!({"index": 0, "id": "b"})],
    ];
    for pair in addresses {
        let mut events = Vec::new();
        for (call, piece) in [(0, "[1"), (1, "[2"), (0, "1]"), (1, "2]")] {
            let mut fragment = pair[call].clone();
            fragment["function"] = json!({"arguments": piece});
            events.push(chat_fragment(fragment));
        }
        events.push(json!({"choices": [{"finish_reason": "stop"}]}));
        let reply = decode(Api::Chat, &events).unwrap();
        assert_eq!(reply.calls().map(|call| &call.arguments).collect::<Vec<_>>(), ["[11]", "[22]"], "{pair:?}");
    }
}

fn junk(rng: &mut fastrand::Rng, depth: u32) -> Value {
    const WORDS: &[&str] = &[
        "type",
        "index",
        "delta",
        "text",
        "content_block",
        "content_block_start",
        "content_block_delta",
        "usage",
        "choices",
        "tool_calls",
        "function",
        "arguments",
        "tool_use",
        "thinking",
        "message_delta",
        "input_tokens",
        "partial_json",
        "candidates",
        "content",
        "parts",
        "functionCall",
        "thought",
        "message",
        "item",
        "response.output_item.done",
        "summary",
    ];
    let word = |rng: &mut fastrand::Rng| WORDS[rng.usize(..WORDS.len())];
    match rng.u32(..depth + 3) {
        0 => [json!(u64::MAX), json!(0), json!(-1), Value::Null][rng.usize(..4)].clone(),
        1 | 2 => word(rng).into(),
        3 => json!([junk(rng, depth - 1)]),
        _ => (0..8).map(|_| (word(rng), junk(rng, depth - 1))).collect(),
    }
}

#[test]
fn events_of_the_wrong_shape_are_skipped() {
    let mut rng = fastrand::Rng::with_seed(1);
    let endings = [
        (Api::Anthropic, json!({"type": "message_stop"})),
        (Api::Chat, json!({"choices": [{"finish_reason": "stop"}]})),
        (Api::Responses, json!({"type": "response.completed"})),
        (Api::Gemini, json!({"candidates": [{"finishReason": "STOP"}]})),
        (Api::Ollama, json!({"done": true})),
    ];
    for (api, ending) in endings {
        let events: Vec<_> = (0..1500).map(|_| junk(&mut rng, 4)).chain([ending]).collect();
        assert!(decode(api, &events).is_some());
    }
}

#[test]
fn only_passing_failures_are_retried() {
    let status = |status, body: &str, retry_after| {
        Failure::Service(ServiceError { retry_after, ..ServiceError::new(status, body) })
    };
    assert!(status(529, "", None).retry_delay(1).is_some());
    assert_eq!(status(529, "", None).retry_delay(6), None);
    assert_eq!(status(429, "", Some(Duration::from_secs(7))).retry_delay(1), Some(Duration::from_secs(7)));
    assert_eq!(status(429, r#"{"error":{"code":"insufficient_quota"}}"#, None).retry_delay(1), None);
    assert_eq!(status(401, "", None).retry_delay(1), None);
}

#[test]
fn gemini_text_is_whole_and_each_signature_stays_on_its_part() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let part = |n: usize| match rng.u8(..4) {
            0 => json!({"text": format!("{n} "), "thoughtSignature": n.to_string()}),
            _ => json!({"text": format!("{n} ")}),
        };
        let parts: Vec<_> = (0..12).map(part).collect();
        let chunks = parts.iter().map(|part| json!({"candidates": [{"content": {"parts": [part]}}]}));
        let events: Vec<_> = chunks.chain([json!({"candidates": [{"finishReason": "STOP"}]})]).collect();
        let reply = decode(Api::Gemini, &events).unwrap();
        assert_eq!(reply.text(), "0 1 2 3 4 5 6 7 8 9 10 11");
        let signed = |parts: &[Value]| {
            parts.iter().filter(|part| part["thoughtSignature"].is_string()).cloned().collect::<Vec<_>>()
        };
        assert_eq!(signed(&reply.native.unwrap().items), signed(&parts), "seed {seed}");
    }
}

fn model(api: Api) -> Model {
    let base_url = "http://unused.invalid";
    let endpoint = Endpoint {
        provider: "p".into(),
        api,
        base_url: base_url.into(),
        cloud: None,
        key: Default::default(),
        key_header: None,
        headers: Vec::new(),
        keyring: Default::default(),
        client: Clients::default().get(base_url, Proxies::default()).unwrap(),
        is_subscription: false,
    };
    Model {
        endpoint,
        id: "m".into(),
        context: None,
        stall_timeout: Duration::ZERO,
        price: None,
        toolkit: Toolkit::Standard,
        reasoning: Effort::Auto,
        is_fast: false,
        web_search: WebSearch::Off,
        cache_key: String::new(),
        pauses: Default::default(),
        quirks: Default::default(),
        recent: Default::default(),
    }
}

fn random_event(rng: &mut fastrand::Rng, last_reply: EventId) -> Event {
    let text = "word ".repeat(rng.usize(1..80));
    match rng.u8(..20) {
        0 => Event::Trimmed { spares_latest: rng.bool() },
        1 => Event::Compacted { summary: text, kept: Vec::new() },
        2..6 => Event::Note { text, seen: Vec::new() },
        6..13 => {
            let call = |n| Block::Call(Call { id: format!("call_{n}"), name: "read".into(), ..Call::default() });
            let blocks = [Block::Text(text)].into_iter().chain((0..rng.usize(..3)).map(call)).collect();
            Event::Reply(Reply { model: rng.choice(["p/m", "other/m"]).unwrap().into(), blocks, ..Reply::default() })
        }
        _ => {
            let images = vec![Image { media_type: "image/png".into(), data: text.clone() }; rng.usize(..3)];
            let result = ToolResult { images, ..ToolResult::new(CallStatus::Done, text) };
            Event::ToolFinished { call: CallKey { reply: last_reply, index: rng.usize(..2) }, result }
        }
    }
}

#[test]
fn a_history_that_was_kept_up_gives_the_request_that_a_new_one_does() {
    for api in [Api::Anthropic, Api::Chat, Api::Responses, Api::Gemini, Api::Ollama] {
        let model = model(api);
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let facts = ModelFacts { quirks: vec![Quirk::MaxImages(rng.usize(1..12))], ..ModelFacts::default() };
            let body = |context: &Context, history: &mut History| {
                let body = Draft::new(&model, &facts, context, history).outgoing(api, history).body.unwrap();
                serde_json::from_slice::<Value>(&body).unwrap()
            };
            let mut context = Context::default();
            let mut kept = History::default();
            let mut last_reply = EventId(0);
            for id in (1..40).map(EventId) {
                let event = random_event(&mut rng, last_reply);
                if matches!(event, Event::Reply(_)) {
                    last_reply = id;
                }
                context.apply(Record { id, session: SessionId(1), at: 0, event });
                assert_eq!(body(&context, &mut kept), body(&context, &mut History::default()), "{api:?}, seed {seed}");
            }
        }
    }
}
