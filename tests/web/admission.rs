//! Who gets in: tokens, codes, origins, limits, TLS, and agents in their sandboxes.

use std::io::{Read, Write};

use tungstenite::Message;
use ws_api::table::METHODS;

use super::client::Served;
use crate::harness::*;

const GET_SERVER: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "server/get"}"#;
const UPGRADE: [&str; 4] = [
    "connection: upgrade",
    "upgrade: websocket",
    "sec-websocket-version: 13",
    "sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==",
];

#[test]
fn it_listens_on_the_loopback_and_beyond_that_only_with_tls() {
    let world = World::new();
    assert_has(world.json(&["web"])["listen"].as_str().unwrap(), "127.0.0.1:");
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert_has(world.refusal(&["web", "--listen", address, "--url", "https://desk.example.com"]), "needs TLS");
    }
    assert_has(world.refusal(&["web", "--url", "http://desk.example.com"]), "https://");

    let make = |name: &str| {
        world.sh(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ws -days 1 \
             -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        ))
    };
    make("page");
    make("other");
    assert_has(world.refusal(&["web", "--cert", "page.pem", "--key", "other.key"]), "is not the key of");
    assert_has(world.refusal(&["web", "--cert", "page.key", "--key", "page.key"]), "has no certificate");
    world.write("page.pem", format!("\u{feff}{}", world.read("page.pem").replace('\n', "\r\n")));
    let served = Served::start(&world, &["--cert", "page.pem", "--key", "page.key"]);
    assert_eq!(served.url, format!("https://{}", served.address));
    let token = served.token("read");
    let call = |trusted: &str| {
        let headers = format!("-H 'authorization: Bearer {token}' -H 'origin: {}'", served.url);
        world.sh(&format!(
            "tr -d '\\357\\273\\277\\r' < {trusted} > ca; curl -sS --cacert ca {headers} -d '{GET_SERVER}' {}/api",
            served.url
        ))
    };
    assert_has(call("page.pem"), "\"pid\"");
    world.sh("cp other.pem page.pem; cp other.key page.key");
    world.ws(&["web"]);
    assert_has(call("other.pem"), "\"pid\"");
}

#[test]
fn every_route_but_the_files_and_pairing_needs_a_token_in_its_own_place() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let token = served.token("read");
    let wrong = ["x: y".into(), "authorization: Bearer ws_wrong".into(), format!("cookie: token={token}")];
    for route in ["POST /api", "GET /api", "GET /v1/models", "POST /v1/chat/completions", "POST /v1/responses"] {
        for header in &wrong {
            let response = served.request(&format!("{route}?token={token}"), &[header], GET_SERVER);
            assert_eq!(response.status, 401, "{route} {header}");
            assert_has(response.json()["error"]["message"].to_string(), "ws web token");
        }
    }
    assert_eq!(served.status_with(&token), 200);
    assert_eq!(served.status_with(&served.code), 401);

    for (method, params) in [
        ("initialize", json!({"client": "a"})),
        ("initialize", json!({"client": "a", "token": "ws_wrong"})),
        ("server/get", json!({"token": token})),
    ] {
        let mut socket = served.open("/api");
        socket.send(method, params);
        socket.send("server/get", json!({}));
        assert_eq!(socket.close_code(), 4401);
    }
    // The socket's oldest calls have no scopes.
    let mut socket = served.socket(&token);
    socket.frames.send(Message::text(r#"{"id": 1, "request": "Stop"}"#)).unwrap();
    assert_eq!(socket.receive(|_| true)["error"]["data"]["name"], "invalid_request");
}

#[test]
fn a_code_pairs_once_and_its_token_is_stored_only_as_a_hash() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let paired = served.try_to_pair(&served.code.to_lowercase().replace('-', " "), "Phone");
    assert_eq!(paired.header("set-cookie"), "");
    assert_eq!(paired.header("cache-control"), "no-store");
    let token = paired.json()["token"].as_str().unwrap().to_owned();
    assert_eq!(paired.json()["device"]["kind"], "browser");
    assert_eq!(served.try_to_pair(&served.code, "Again").status, 401);
    assert_eq!(served.status_with(&token), 200);
    assert!(!world.has_stored(&token) && !world.has_stored(&served.code));
    assert_eq!(world.sh("find ../state/gateways -perm -040 -o -perm -004"), "");

    let unused = world.json(&["web"])["code"].as_str().unwrap().to_owned();
    world.ws(&["web", "off"]);
    world.ws(&["web"]);
    assert_eq!(served.try_to_pair(&unused, "Late").status, 401);
}

#[test]
fn a_token_only_reads_and_a_browser_lacks_admin_unless_more_is_asked_for() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let scopes = |token: &str| served.call(token, "initialize", json!({"client": "a"}))["scopes"].clone();
    let reader = world.ws(&["web", "token"]);
    assert_eq!(scopes(&reader), json!(["read"]));
    assert_eq!(served.outcome(&reader, "session/create", json!({"cwd": world.project})), "forbidden");
    let browser = served.pair(&served.code, "");
    assert_eq!(scopes(&browser), json!(["read", "message", "approve", "shell"]));
    assert_eq!(served.outcome(&browser, "device/pair", json!({})), "forbidden");
    assert_eq!(served.outcome(&browser, "server/stop", json!({})), "forbidden");

    let admin = served.pair(world.json(&["web", "--admin"])["code"].as_str().unwrap(), "");
    assert_eq!(scopes(&admin), json!(["read", "message", "approve", "shell", "admin"]));
    let passed_on = served.call(&admin, "device/pair", json!({}));
    assert_eq!(scopes(&served.pair(passed_on["code"].as_str().unwrap(), "")), scopes(&browser));
    assert_eq!(served.outcome(&served.token("admin"), "device/pair", json!({"scopes": ["shell"]})), "forbidden");

    for method in METHODS.iter().filter(|method| method.is_internal()) {
        assert_eq!(served.outcome(&admin, method.name, json!({})), "forbidden", "{}", method.name);
    }
}

#[test]
fn a_revoked_device_is_shut_out_at_once_and_for_good() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let [reader, admin, leaver] = ["read", "read,admin", "read"].map(|scopes| served.token(scopes));
    let listed = |token: &str| {
        let page = served.call(token, "device/list", json!({}));
        Vec::from_iter(page["items"].as_array().unwrap().iter().map(|it| json!([it["id"], it["is_current"]])))
    };
    assert_eq!(listed(&reader), [json!(["d1", true])]);
    assert_eq!(listed(&admin), [json!(["d1", false]), json!(["d2", true]), json!(["d3", false])]);
    assert_eq!(served.outcome(&reader, "device/revoke", json!({"device": "d2"})), "forbidden");

    let mut socket = served.socket(&leaver);
    socket.call("device/revoke", json!({"device": "d3"}));
    assert_eq!(socket.close_code(), 4401);

    let code = served.call(&admin, "device/pair", json!({}))["code"].as_str().unwrap().to_owned();
    let mut socket = served.socket(&admin);
    world.ws(&["web", "revoke", "d2"]);
    assert_eq!(socket.close_code(), 4401);
    assert_eq!(served.try_to_pair(&code, "Back").status, 401);

    world.ws(&["server", "restart"]);
    assert_eq!([&reader, &admin, &leaver].map(|token| served.status_with(token)), [200, 401, 401]);
    assert_eq!(world.json(&["web", "token"])["device"]["id"], "d4");
    assert_has(world.refusal(&["web", "revoke", "d2"]), "no device is called d2");
    assert_has(world.ws(&["web", "devices"]), "d4  token  token  read    never");
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_a_token() {
    let world = World::new();
    let served = Served::start(&world, &["--url", "https://desk.example.com"]);
    let bearer = format!("authorization: Bearer {}", served.token("read"));
    let rebound = format!("other.example.com:{}", served.port());
    let foreign = [
        vec![format!("host: {rebound}")],
        vec![format!("host: {rebound}"), format!("origin: http://{rebound}")],
        vec!["origin: http://127.0.0.1:3000".into()],
        vec!["origin: null".into()],
    ];
    for headers in &foreign {
        let headers: Vec<_> = headers.iter().chain([&bearer]).map(String::as_str).collect();
        for route in ["GET /", "POST /api", "OPTIONS /api", "POST /pair", "GET /v1/models"] {
            let response = served.request(route, &headers, GET_SERVER);
            assert_eq!(response.status, 403, "{route} {headers:?}");
            assert_lacks(response.head, "access-control");
        }
        assert_eq!(served.request("GET /api", &[&headers[..], &UPGRADE].concat(), "").status, 403);
    }
    for own in [
        ["host: desk.example.com", "origin: https://desk.example.com"],
        ["host: localhost:9000", "origin: http://localhost:9000"],
    ] {
        assert_eq!(served.request("POST /api", &[own[0], own[1], &bearer], GET_SERVER).status, 200);
    }
}

#[test]
fn only_the_pages_own_files_are_served_and_under_a_strict_policy() {
    let world = World::new();
    world.write("mine.html", "<script></script>");
    let served = Served::start(&world, &[]);
    let bearer = format!("authorization: Bearer {}", served.token("read"));
    let project = world.project.display();
    for path in ["/mine.html".into(), format!("{project}/mine.html"), format!("/../../..{project}/mine.html")] {
        assert_eq!(served.request(&format!("GET {path}"), &[&bearer], "").status, 404, "{path}");
    }
    for route in ["GET /", "GET /missing", "POST /api"] {
        let response = served.request(route, &[&bearer], GET_SERVER);
        let policy = response.header("content-security-policy");
        for rule in ["default-src 'self';", "frame-ancestors 'none'", "base-uri 'none'"] {
            assert_has(policy, rule);
        }
        assert_lacks(policy, "unsafe");
        assert_eq!(response.header("x-content-type-options"), "nosniff");
    }
}

#[test]
fn guesses_are_limited() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let token = served.token("read");
    for guess in 0..10 {
        assert_eq!(served.try_to_pair(&guess.to_string(), "").status, 401);
    }
    let refusal = served.try_to_pair(&served.code, "");
    assert_eq!(refusal.status, 429);
    assert_has(refusal.json()["error"]["message"].to_string(), "wait a minute");
    assert_eq!(served.status_with(&token), 200);
}

#[test]
fn sizes_are_limited() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let token = served.token("read");
    let padded = |bytes: usize| GET_SERVER.to_owned() + &" ".repeat(bytes - GET_SERVER.len());
    assert_eq!(served.try_to_pair(&served.code, &"a".repeat(5000)).status, 413);
    assert_eq!(served.request("GET /", &[&format!("x: {}", "a".repeat(200_000))], "").status, 431);
    assert_eq!(served.post(&token, &padded(16 << 20)).status, 200);
    assert_eq!(served.post(&token, &padded((16 << 20) + 1)).status, 413);

    let mut socket = served.socket(&token);
    socket.frames.send(Message::text(padded(16 << 20))).unwrap();
    assert!(socket.receive(|_| true)["result"].is_object());
    // Only the head of a longer frame is sent: text, masked, and its length.
    let head = [&[0x81, 0xff][..], &((16_u64 << 20) + 1).to_be_bytes(), &[0; 4]].concat();
    socket.frames.get_mut().write_all(&head).unwrap();
    assert_eq!(socket.close_code(), 1008);
}

#[test]
fn connections_are_limited_and_a_silent_one_loses_its_place() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let token = served.token("read");
    let mut known: Vec<_> = (0..200).map(|_| served.socket(&token)).collect();
    let mut strangers: Vec<_> = (0..16).map(|_| served.open("/api")).collect();
    assert_eq!(served.request("GET /api", &UPGRADE, "").status, 429);
    let mut silent: Vec<_> = (0..40).map(|_| served.connect()).collect();

    let mut one_too_many = served.connect();
    write!(one_too_many, "GET / HTTP/1.1\r\nhost: {}\r\n\r\n", served.address).unwrap();
    assert!(!matches!(one_too_many.read(&mut [0]), Ok(1)));
    known[0].call("server/get", json!({}));

    assert_eq!(strangers[0].close_code(), 4401);
    silent[0].read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(served.status_with(&token), 200);
}

#[test]
fn a_sandboxed_agent_gets_no_token_even_with_the_whole_network() {
    let (_model, world) = World::repository();
    world.add_tables("[sandbox]\nnetwork = true");
    let served = Served::start(&world, &[]);
    let ws = format!("WS_HOME={} {}", world.state.display(), env!("CARGO_BIN_EXE_ws"));
    let said = world.ws(&[
        "run",
        &format!(
            "timeout 5 env {ws} web token --scope approve; cat {}/gateways/*; curl -s -d '{GET_SERVER}' {}/api",
            world.state.display(),
            served.url
        ),
    ]);
    assert_has(&said, "the token is missing");
    assert_lacks(&said, "failed to run command");
    assert_lacks(&said, "is_on");
    assert_eq!(world.list(&["web", "devices"]).len(), 0);

    // What a person runs with `!` is shown to the agent.
    for words in ["web", "web token"] {
        let output = world.command(&["run", "--resume", "s1", &format!("!{ws} {words}")]).output().unwrap();
        assert_has(
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()),
            "the agent would read the secret",
        );
    }
    world.ws(&["run", "--resume", "s1", &format!("!!{ws} web token")]);
    assert_eq!(world.list(&["web", "devices"]).len(), 1);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS a sandbox shares its ports with the host")]
fn a_sandbox_neither_reaches_the_pages_port_nor_takes_it() {
    let (_model, world) = World::repository();
    let served = Served::start(&world, &[]);
    let port = served.port();
    world.add_tables(&format!("[sandbox]\nports = [{port}]"));
    world.ws(&["run", "true"]);
    for text in [format!("curl -s {}", served.url), format!(r#"fetch {{"url": "{}"}}"#, served.url)] {
        assert_has(world.unasked("s1", &text), "ws's own page, which no sandbox may reach");
    }

    // A browser would give its token to whatever is served there next.
    world.ws(&["web", "off"]);
    world.ws(&["server", "restart"]);
    world.write("../state/config.toml", world.read("../state/config.toml").replace(&format!("[{port}]"), "[]"));
    world.ws(&["send", "s1", &format!("python3 -m http.server {port} >/dev/null 2>&1 &")]);
    let published = world.await_session("s1", |it| it["ports"][0].is_object())["ports"][0].clone();
    assert_eq!(published["port"].to_string(), port);
    assert_ne!(published["url"], format!("http://localhost:{port}"));
}
