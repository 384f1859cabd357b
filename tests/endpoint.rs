//! The OpenAI-compatible endpoint, over plain HTTP and through the official Python client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::*;

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";

struct Endpoint {
    world: World,
    address: String,
    token: String,
}

struct Reply {
    status: u16,
    head: String,
    body: Value,
}

/// It fails for `fail`, runs what follows `run: `, and repeats anything else. For `slow` it stops halfway, at `gate`.
fn model(gate: &Gate) -> Model {
    let gate = gate.clone();
    Model::new(Api::Chat, move |request| {
        let latest = request.latest();
        let words = latest.lines().last().unwrap().rsplit("</note>").next().unwrap().trim();
        match (request.items().pop(), words.strip_prefix("run: ")) {
            (Some(Item::Result(..)), _) => vec![say("It ran.")],
            (_, Some(command)) => vec![say("I will run it."), shell(command)],
            _ if words == "fail" => vec![Step::Status(400, json!({"error": {"message": "out of order"}}))],
            _ if words == "slow" => vec![say("Half"), gate.step(), say(" and whole.")],
            _ => vec![say(format!("Heard {words}"))],
        }
    })
}

/// The texts are the user's and the assistant's in turn.
fn chat(texts: &[&str]) -> Value {
    let messages = texts.iter().zip(["user", "assistant"].iter().cycle());
    json!({"model": "project", "messages": Vec::from_iter(messages.map(|(text, role)| json!({"role": role, "content": text})))})
}

fn streamed(mut body: Value) -> Value {
    body["stream"] = true.into();
    body
}

#[track_caller]
fn read_until(stream: &mut BufReader<TcpStream>, words: &str) -> String {
    let mut text = String::new();
    while !text.contains(words) {
        assert_ne!(stream.read_line(&mut text).unwrap(), 0, "{words:?} is not in:\n{text}");
    }
    text
}

impl Reply {
    fn read(mut stream: BufReader<TcpStream>) -> Self {
        let head = read_until(&mut stream, "\r\n\r\n");
        let mut body = String::new();
        stream.read_to_string(&mut body).unwrap();
        Self { status: head[9..12].parse().unwrap(), body: serde_json::from_str(&body).expect(&body), head }
    }

    #[track_caller]
    fn session(&self) -> &str {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix("x-ws-session: "))
            .unwrap_or_else(|| panic!("{}", self.body))
    }

    fn text(&self) -> &str {
        self.body["choices"][0]["message"]["content"].as_str().unwrap_or_else(|| panic!("{}", self.body))
    }
}

impl Endpoint {
    /// Every command asks, and `s1` has made the project known.
    fn new(model: &Model) -> Self {
        let world = World::asking(model);
        world.configure("environment = \"host\"");
        world.caller().call("session/create", json!({}));
        let url = world.json(&["web", "--listen", "127.0.0.1:0"])["url"].as_str().unwrap().to_owned();
        let token = world.ws(&["web", "token", "--scope", "read,message"]);
        Self { world, address: url.trim_start_matches("http://").trim_end_matches('/').into(), token }
    }

    /// An empty body makes a GET. Each of `headers` ends with its line.
    fn open(&self, path: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
        let mut stream =
            eventually("the server", || TcpStream::connect(&self.address).map_err(|error| error.to_string()));
        stream.set_read_timeout(Some(patience())).unwrap();
        let Self { address, token, .. } = self;
        let method = if body.is_empty() { "GET" } else { "POST" };
        let head = format!("host: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n{headers}");
        write!(stream, "{method} {path} HTTP/1.1\r\n{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
        BufReader::new(stream)
    }

    fn post_with(&self, path: &str, headers: &str, body: &Value) -> Reply {
        Reply::read(self.open(path, headers, &body.to_string()))
    }

    fn post(&self, path: &str, body: &Value) -> Reply {
        self.post_with(path, "", body)
    }

    fn model_names(&self) -> Vec<String> {
        let list = Reply::read(self.open("/v1/models", "", "")).body;
        list["data"].as_array().unwrap().iter().map(|model| model["id"].as_str().unwrap().into()).collect()
    }

    fn prompts(&self, session: &str) -> Vec<String> {
        let queued = self.world.events(session).into_iter().filter(|event| event["type"] == "queued");
        queued.map(|event| event["text"].as_str().unwrap().into()).collect()
    }

    fn session_count(&self) -> usize {
        self.world.list(&["ls"]).len()
    }
}

#[test]
#[ignore = "needs openai, from requirements.txt"]
fn the_python_sdk_of_openai_talks_to_an_agent() {
    let gate = Gate::default();
    let mut endpoint = Endpoint::new(&model(&gate));
    endpoint.world.set("OPENAI_BASE_URL", format!("http://{}/v1", endpoint.address));
    endpoint.world.set("OPENAI_API_KEY", &endpoint.token);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/openai_client.py");
    let mut child = endpoint.world.program(PYTHON, &["-u", script]).spawn().unwrap();
    // It prints a line once it has timed out on a turn and is trying again.
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    gate.open();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let sessions =
        Vec::from_iter((2..=endpoint.session_count()).map(|id| endpoint.prompts(&format!("s{id}")).join(" ")));
    assert_eq!(sessions, ["one two three", "four five six", "fail", "fail", "fail", "slow"]);
}

#[test]
fn a_conversation_stays_one_session_also_across_a_restart() {
    let endpoint = Endpoint::new(&model(&Gate::default()));
    let with_system = |words: &str, mut body: Value| {
        body["messages"].as_array_mut().unwrap().insert(0, json!({"role": "system", "content": words}));
        body
    };
    let first = endpoint.post(CHAT, &with_system("Be brief.", chat(&["!touch ran"])));
    assert_eq!((first.session(), first.text()), ("s2", "Heard !touch ran"));
    assert_eq!(endpoint.world.json(&["show", "s2"])["name"], "!touch ran");
    let response = endpoint.post(RESPONSES, &json!({"model": "project", "input": "one"}));

    endpoint.world.crash_server();
    let second = endpoint.post(CHAT, &with_system("Be brief.", chat(&["!touch ran", "Heard !touch ran\n", "/clear"])));
    assert_eq!(second.body["usage"]["total_tokens"], 120);
    let history = ["!touch ran", first.text(), "/clear", second.text(), "more"];
    endpoint.post(CHAT, &with_system("Be kind.", chat(&history)));
    let instructed = |words: &str, text: &str| format!("<instructions>\n{words}\n</instructions>\n\n{text}");
    assert_eq!(
        endpoint.prompts("s2"),
        [instructed("Be brief.", "!touch ran"), "/clear".into(), instructed("Be kind.", "more")]
    );
    assert!(!endpoint.world.has("ran"));
    let next = json!({"input": "two", "previous_response_id": response.body["id"]});
    assert_eq!(endpoint.post(RESPONSES, &next).session(), "s3");

    // An edit takes back what the first session has heard.
    let edited = endpoint.post(CHAT, &chat(&["!touch ran", first.text(), "edited"]));
    let quoted =
        "<earlier_conversation>\nUser: !touch ran\n\nAssistant: Heard !touch ran\n</earlier_conversation>\n\nedited";
    assert_eq!(endpoint.prompts(edited.session()), [quoted]);

    for session in ["s3", "s4"] {
        endpoint.world.ws(&["rm", session]);
    }
    assert_eq!(endpoint.post(RESPONSES, &next).body["error"]["code"], "previous_response_not_found");
    assert_eq!(
        endpoint.post(CHAT, &chat(&["!touch ran", first.text(), "edited", edited.text(), "on"])).session(),
        "s5"
    );
}

#[test]
fn a_request_waits_in_the_queue_while_the_stream_stays_alive() {
    let endpoint = Endpoint::new(&model(&Gate::default()));
    let mut stream = endpoint.open(CHAT, "", &streamed(chat(&["run: touch ran"])).to_string());
    assert_has(read_until(&mut stream, "Waiting for you in ws"), "I will run it.");
    read_until(&mut stream, "\n: working");
    assert!(!endpoint.world.has("ran"));
    endpoint.world.ws(&["approve", "s2"]);
    let rest = read_until(&mut stream, "data: [DONE]");
    assert_has(&rest, r#""finish_reason":"stop""#);
    assert_lacks(rest, "tool_calls");
    assert!(endpoint.world.has("ran"));
    assert_eq!(endpoint.post(CHAT, &chat(&["run: touch ran", "I will run it.\n\nIt ran.", "thanks"])).session(), "s2");
}

#[test]
fn a_retry_never_repeats_the_work() {
    let gate = Gate::default();
    let endpoint = Endpoint::new(&model(&gate));
    let slow = chat(&["slow"]);
    let mut attempts = [(); 3].map(|()| endpoint.open(CHAT, "", &streamed(slow.clone()).to_string()));
    for attempt in &mut attempts {
        read_until(attempt, "Half");
    }
    endpoint.world.crash_server();
    let retry = endpoint.open(CHAT, "", &slow.to_string());
    gate.open();
    let answered = Reply::read(retry);
    assert_eq!(answered.text(), "Half and whole.");
    assert_eq!(endpoint.post_with(CHAT, "x-stainless-retry-count: 1\r\n", &slow).body, answered.body);

    // This is the state that a crash leaves just after the agent has been given the message.
    endpoint.world.ws(&["server", "stop"]);
    let mut state: Value = serde_json::from_str(&endpoint.world.read("../state/gateways/endpoint.json")).unwrap();
    state["exchanges"][0]["sent"].take();
    state["exchanges"][0]["outcome"] = "untold".into();
    endpoint.world.write("../state/gateways/endpoint.json", state.to_string());
    assert_eq!(endpoint.session_count(), 2);
    assert_eq!(endpoint.post(CHAT, &slow).text(), "Half and whole.");
    assert_eq!((endpoint.session_count(), endpoint.prompts("s2").len()), (2, 1));

    // Once the answer has been given, the same words are a new question.
    assert_eq!(endpoint.post(CHAT, &slow).session(), "s3");
    let with_key = |body: &Value| endpoint.post_with(CHAT, "idempotency-key: k\r\n", body);
    assert_eq!([with_key(&slow).session(), with_key(&slow).session()], ["s4", "s4"]);
    assert_eq!(with_key(&chat(&["other"])).body["error"]["code"], "idempotency_key_reused");
}

#[test]
fn a_turn_that_fails_or_is_interrupted_never_looks_like_success() {
    let gate = Gate::default();
    let endpoint = Endpoint::new(&model(&gate));
    for _retry in 0..2 {
        let failed = endpoint.post(CHAT, &chat(&["fail"]));
        assert_eq!((failed.status, failed.session()), (500, "s2"));
        assert_has(&failed.head, "x-should-retry: false");
        assert_has(failed.body["error"]["message"].as_str().unwrap(), "out of order");
    }
    let mut after_failure = chat(&["fail", "", "try this"]);
    after_failure["messages"][1]["content"].take();
    assert_eq!(endpoint.post(CHAT, &after_failure).session(), "s2");
    assert_eq!(endpoint.prompts("s2"), ["fail", "try this"]);

    let requests = [(CHAT, chat(&["slow"]), "s3"), (RESPONSES, json!({"model": "project/ws", "input": "slow"}), "s4")];
    for (path, body, session) in requests {
        let mut stream = endpoint.open(path, "", &streamed(body).to_string());
        read_until(&mut stream, "Half");
        endpoint.world.ws(&["interrupt", session]);
        let mut rest = String::new();
        stream.read_to_string(&mut rest).unwrap();
        assert_has(&rest, "turn_interrupted");
        for success in ["[DONE]", "\"stop\"", "completed"] {
            assert_lacks(&rest, success);
        }
    }
    gate.open();
}

#[test]
fn a_models_name_leads_to_one_known_project_and_its_agent() {
    let mut endpoint = Endpoint::new(&model(&Gate::default()));
    endpoint.world.write(".agents/critic.yaml", "prompt: Find faults.");
    assert!(
        ["project", "project/ws", "project/critic"]
            .iter()
            .all(|name| endpoint.model_names().contains(&name.to_string()))
    );
    assert_eq!(Reply::read(endpoint.open("/v1/models/project/critic", "", "")).body["id"], "project/critic");

    let twin = endpoint.world.root.join("twin/project");
    endpoint.world.write(twin.join("file"), "");
    let ask = |endpoint: &Endpoint, name: &str| endpoint.post(RESPONSES, &json!({"model": name, "input": "hi"}));
    for unknown in [twin.to_str().unwrap(), "../twin/project", "project/nobody", "project/ws,ws", "gpt-5"] {
        assert_eq!(ask(&endpoint, unknown).body["error"]["code"], "model_not_found");
    }
    endpoint.world.caller().call("session/create", json!({"cwd": twin}));
    assert_has(ask(&endpoint, "project").body.to_string(), "several projects");
    let latest = endpoint.model_names().remove(0);
    assert_eq!(endpoint.world.folder_of(ask(&endpoint, &latest).session()), twin);

    for scope in ["read", "message"] {
        endpoint.token = endpoint.world.ws(&["web", "token", "--scope", scope]);
        assert_eq!(ask(&endpoint, &latest).status, 403);
    }
    endpoint.token = "wrong".into();
    assert_eq!(ask(&endpoint, &latest).status, 401);
    assert_eq!(endpoint.session_count(), 3);
}

#[test]
fn an_outside_agent_is_a_model_too() {
    let mut endpoint = Endpoint::new(&model(&Gate::default()));
    endpoint.world.add_fake_agent();
    endpoint.world.caller().call("session/use_variables", json!({"session": "s1"}));
    let ask = |texts: &[&str]| json!({"model": "project/fake", "messages": chat(texts)["messages"]});
    assert_eq!(endpoint.post(CHAT, &ask(&["say one"])).text(), "one");
    let mut stream = endpoint.open(CHAT, "", &streamed(ask(&["say one", "one", "say two"])).to_string());
    let events = read_until(&mut stream, "[DONE]");
    assert_has(&events, "x-ws-session: s2");
    assert_eq!(events.matches(r#""content":"two""#).count(), 1, "{events}");
}

#[test]
fn what_cannot_be_done_is_refused_by_name_and_starts_nothing() {
    let endpoint = Endpoint::new(&model(&Gate::default()));
    let image = json!([{"role": "user", "content": [{"type": "text", "text": "see"}, {"type": "image_url"}]}]);
    let cases = [
        (CHAT, "model", Value::Null),
        (CHAT, "messages", json!([])),
        (CHAT, "messages", json!("hi")),
        (CHAT, "messages", json!([7])),
        (CHAT, "messages", image),
        (CHAT, "messages", chat(&["hi", "Hello."])["messages"].take()),
        (CHAT, "n", json!(2)),
        (CHAT, "stream", json!("yes")),
        (CHAT, "tool_choice", json!("required")),
        (CHAT, "response_format", json!({"type": "json_object"})),
        (RESPONSES, "input", json!(" ")),
        (RESPONSES, "background", json!(true)),
        (RESPONSES, "previous_response_id", json!("resp_0")),
    ];
    for (path, param, value) in cases {
        let mut body = chat(&["hi"]);
        body["input"] = "hi".into();
        body[param] = value;
        let reply = endpoint.post(path, &body);
        let error = &reply.body["error"];
        assert_eq!(
            json!([reply.status, error["param"], error["type"]]),
            json!([400, param, "invalid_request_error"]),
            "{body}"
        );
    }
    assert_eq!(Reply::read(endpoint.open(CHAT, "", "{")).body["error"]["code"], "invalid_json");
    assert_has(endpoint.post(CHAT, &chat(&[&"x".repeat(9 << 20)])).body.to_string(), "8 MiB");
    assert_eq!(endpoint.session_count(), 1);
}
