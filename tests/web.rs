//! The page's server: turning it on, its files, and the API over HTTP and WebSockets.

mod admission;
pub mod client;
mod methods;
mod projects;
mod push;

use std::net::{TcpListener, TcpStream};

use self::client::Served;
use crate::harness::*;

const PAGE_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ui/web/dist");

#[test]
fn the_page_is_off_until_asked_for_and_stays_on_its_address_through_restarts() {
    let world = World::new();
    assert_eq!(world.caller().outcome("device/pair", json!({})), "failed");
    assert!(!world.state.join("gateways").exists());

    let served = Served::start(&world, &[]);
    let token = served.pair(&served.code, "Phone");
    let mut socket = served.socket(&token);
    // Pairing another browser leaves the first connected.
    assert_eq!(world.json(&["web"])["url"], served.url);
    socket.call("server/get", json!({}));

    let pid = || served.call(&token, "server/get", json!({}))["pid"].clone();
    assert_eq!(world.json(&["server", "restart"])["pid"], pid());
    world.crash_server();
    until("the page to come back by itself", || TcpStream::connect(&served.address).is_ok());
    assert_eq!(pid(), world.server_pid());

    let mut socket = served.socket(&token);
    world.ws(&["web", "off"]);
    assert_eq!(socket.close_code(), 1012);
    world.ws(&["server", "restart"]);
    assert!(TcpStream::connect(&served.address).is_err());
    assert_eq!(world.json(&["web"])["url"], served.url);
    assert_eq!(pid(), world.server_pid());
}

#[test]
fn the_page_keeps_the_server_up_and_lets_it_go_when_turned_off() {
    let world = World::new();
    world.configure("idle_exit_seconds = 1");
    let served = Served::start(&world, &[]);
    // A server that began to idle later has left, so ours has had the time to.
    let idle = World::new();
    idle.configure("idle_exit_seconds = 2");
    idle.ws(&["web", "devices"]);
    until("a server without the page to leave", || idle.processes("server").is_empty());
    assert_eq!(served.request("GET /", &[], "").status, 200);
    world.ws(&["web", "off"]);
    until("the server to leave", || world.processes("server").is_empty());
}

#[test]
fn an_address_that_is_taken_is_refused_or_waited_for() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = other.local_addr().unwrap().to_string();
    assert_has(world.refusal(&["web", "--listen", &taken]), &format!("cannot listen on {taken}"));
    assert_eq!(served.request("GET /", &[], "").status, 200);

    world.ws(&["server", "stop"]);
    let squatter = TcpListener::bind(&served.address).unwrap();
    assert_has(world.refusal(&["web"]), "cannot listen on");
    drop(squatter);
    until("the page to take its address", || TcpStream::connect(&served.address).is_ok());
    assert_eq!(served.request("GET /", &[], "").status, 200);
}

#[test]
fn a_token_comes_with_the_local_address_only_while_the_server_has_it() {
    let world = World::new();
    let local_url = || {
        let issued = world.caller().call("web/create_token", json!({"name": "app", "scopes": ["read"]}));
        issued["local_url"].as_str().map(String::from)
    };
    assert_eq!(local_url(), None);
    let served = Served::start(&world, &["--url", "https://desk.example.com"]);
    let own = Some(format!("http://{}", served.address));
    assert_eq!(local_url(), own);
    world.ws(&["server", "restart"]);
    assert_eq!(local_url(), own);

    world.ws(&["server", "stop"]);
    let squatter = TcpListener::bind(&served.address).unwrap();
    assert_eq!(local_url(), None);
    drop(squatter);
    until("the page to take its address", || local_url() == own);
    world.ws(&["web", "off"]);
    assert_eq!(local_url(), None);
}

#[test]
fn a_program_that_wants_the_page_for_itself_does_not_open_it_to_other_machines_again() {
    let world = World::new();
    let comes_back = || {
        world.ws(&["web", "off"]);
        world.caller().call("web/turn_on", json!({"push_services": [], "unless_public": true}));
        world.caller().call("web/create_token", json!({"name": "app", "scopes": ["read"]}))["url"].is_string()
    };
    Served::start(&world, &[]);
    assert!(comes_back());
    Served::start(&world, &["--url", "https://desk.example.com"]);
    assert!(!comes_back());
}

#[test]
fn the_command_prints_a_link_its_code_and_a_qr_code() {
    let world = World::new();
    let printed = world.ws(&["web", "--listen", "0", "--url", "https://Desk.example.com:443/"]);
    let code = printed.split("https://desk.example.com/#pair=").nth(1).unwrap().lines().next().unwrap();
    assert_has(&printed, &format!("type the code {code}."));
    assert_has(&printed, "█▀▀▀▀▀█");
    for (url, why) in [("desk", "an address such as"), ("https://desk.example.com/ws", "no path")] {
        assert_has(world.refusal(&["web", "--url", url]), why);
    }
}

#[test]
fn the_files_come_compressed_and_are_not_sent_twice() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let script = std::fs::read(format!("{PAGE_FOLDER}/app.js")).unwrap();
    let plain = served.request("GET /app.js", &["accept-encoding: gzip;q=0"], "");
    assert!(plain.body == script);
    assert_has(plain.header("content-type"), "text/javascript");

    let compressed = served.request("GET /app.js", &["accept-encoding: br, gzip"], "");
    assert_eq!(compressed.header("content-encoding"), "gzip");
    world.write("app.js.gz", &compressed.body);
    world.sh(&format!("gunzip app.js.gz; cmp app.js '{PAGE_FOLDER}/app.js'"));

    let known = format!("if-none-match: {}", compressed.header("etag"));
    assert_eq!(served.request("GET /app.js", &[&known], "").status, 304);
    let front = served.request("GET /?from=home", &[&known], "");
    assert!(front.status == 200 && front.body == std::fs::read(format!("{PAGE_FOLDER}/index.html")).unwrap());
}

#[test]
fn a_post_is_one_call_and_its_key_makes_it_once_for_its_device() {
    let (_model, world) = World::repository();
    world.ws(&["run", "true"]);
    let served = Served::start(&world, &[]);
    let token = served.token("read,message");
    let sent = served.call(&token, "message/send", json!({"session": "s1", "text": "echo over-http"}));
    assert_has(served.call(&token, "turn/wait", json!({"turn": sent["turn"]}))["answer"].to_string(), "over-http");
    assert_eq!(served.outcome(&token, "session/subscribe", json!({})), "ok");
    assert_eq!(served.post(&token, "{").json()["error"]["data"]["name"], "parse_error");

    let rename = json!({"jsonrpc": "2.0", "method": "session/configure", "params": {"session": "s1", "name": "a\nb"}});
    assert_eq!(served.post(&token, &format!("{rename:#}")).status, 204);
    assert_eq!(world.json(&["show", "s1"])["name"], "a b");

    let params = json!({"cwd": world.project});
    let create =
        json!({"jsonrpc": "2.0", "id": 1, "method": "session/create", "params": params, "idempotency_key": "k"});
    let made = |token: &str| served.post(token, &create.to_string()).json()["result"]["id"].clone();
    assert_eq!([made(&token), made(&token), made(&served.token("read,message"))], ["s2", "s2", "s3"]);
}

#[test]
fn a_request_is_answered_over_a_websocket_and_the_audit_names_the_device() {
    let model = Model::running();
    let world = World::asking(&model);
    world.configure("permissions = 'manual'");
    let served = Served::start(&world, &[]);
    let mut socket = served.socket(&served.pair(&served.code, "Ann's \u{1b}phone (d9)"));
    socket.call("session/subscribe", json!({}));
    world.ws(&["new", "touch approved"]);
    let changed = socket.notification("session/changed", |it| it["sessions"][0]["requests"][0].is_object());
    socket
        .call("request/answer", json!({"request": changed["sessions"][0]["requests"][0]["id"], "verdict": "approve"}));
    world.wait("s1");
    assert!(world.has("approved"));
    assert_has(world.json(&["audit"]).to_string(), "from a test, through Ann's phone d9 (d1)");
}

#[test]
fn a_host_is_reached_through_the_page_with_the_devices_limits() {
    let model = Model::running();
    let mut near = World::with(&model);
    let far = Far::new(&mut near, World::with(&model));
    far.world.ws(&["run", "true"]);
    let served = Served::start(&near, &[]);
    let token = served.token("read,message");
    assert_eq!(served.call(&token, "host/list", json!({}))["items"], json!([{"name": "box"}]));

    let mut socket = served.open("/api?host=box");
    let scopes = json!(["read", "message", "shell", "admin"]);
    let given = socket.call("initialize", json!({"client": "a test", "token": token, "scopes": scopes}));
    assert_eq!(given["scopes"], json!(["read", "message"]));
    assert_eq!(socket.call("session/create", json!({"cwd": far.world.project}))["id"], "s2");
    assert_eq!(socket.outcome("session/create", json!({"cwd": far.world.root.join("home")})), "forbidden");
    assert_eq!(socket.outcome("shell/run", json!({"session": "s1", "command": "true"})), "forbidden");
    assert!(!far.world.has_stored(&token));
    near.ws(&["web", "revoke", "d1"]);
    assert_eq!(socket.close_code(), 4401);

    // Any other name would be one that the person's `ssh` knows.
    let token = served.token("read");
    far.cut();
    for (host, code) in [("other", 4404), ("box", 4502)] {
        let mut socket = served.open(&format!("/api?host={host}"));
        assert_eq!(socket.outcome("initialize", json!({"client": "a test", "token": token})), "disconnected");
        assert_eq!(socket.close_code(), code);
    }
}
