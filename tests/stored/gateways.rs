//! The page's settings, devices, tokens, push, the Telegram bot and the endpoint, with a request that is still open.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};

use aws_lc_rs::agreement::{ECDH_P256, PrivateKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};

use super::packing::*;
use crate::harness::*;
use crate::telegram::parrot;
use crate::telegram::service::{Service, TOKEN};
use crate::web::client::{Response, Served};

fn listener() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn head_of_next_push(service: &TcpListener) -> String {
    let (stream, _) = eventually("a push", || service.accept().map_err(|error| error.to_string()));
    stream.set_nonblocking(false).unwrap();
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The texts are the user's and the assistant's in turn.
fn chat(served: &Served, token: &str, texts: &[&str]) -> Response {
    let turns = texts.iter().zip(["user", "assistant"].iter().cycle());
    let messages: Vec<_> = turns.map(|(text, role)| json!({"role": role, "content": text})).collect();
    let body = json!({"model": "project", "messages": messages}).to_string();
    served.request("POST /v1/chat/completions", &[&format!("authorization: Bearer {token}")], &body)
}

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_gateways() {
    let model = parrot();
    let telegram = Service::new();
    let (push_service, push_address) = listener();
    let mut world = World::asking(&model);
    world.configure("environment = 'host'");
    world.add_tables(&format!("[telegram]\nbase_url = '{}/'", telegram.url));
    world.set("TELEGRAM_BOT_TOKEN", TOKEN);
    world.ws(&["new"]);

    let served = Served::start(&world, &["--push-service", &format!("http://{push_address}")]);
    let phone = served.pair(&served.code, "Phone");
    let browser_key = PrivateKey::generate(&ECDH_P256).unwrap().compute_public_key().unwrap();
    let endpoint = format!("http://{push_address}/send");
    let subscription =
        json!({"endpoint": endpoint, "p256dh": BASE64.encode(browser_key), "auth": BASE64.encode([7; 16])});
    served.call(&phone, "push/subscribe", subscription);
    let push_key = served.call(&phone, "push/get_key", json!({}))["key"].clone();
    let token = served.token("read,message");
    let revoked = served.token("read");
    world.ws(&["web", "revoke", "d3"]);
    assert_eq!(chat(&served, &token, &["one"]).header("x-ws-session"), "s2");

    let code = world.json(&["telegram"])["code"].clone();
    telegram.write(&format!("/start {}", code.as_str().unwrap()));
    telegram.sees("Paired");
    telegram.write("run: echo once >> log");
    telegram.sees("asks to run a command");
    head_of_next_push(&push_service);
    telegram.settle();
    until("the card to be saved", || !world.read("../state/gateways/telegram.json").contains("\"cards\":{}"));

    let mut notes = json!({
        "addresses": [model.url, telegram.url, push_address, served.address],
        "tokens": [phone, token, revoked],
        "push_key": push_key,
        "updates": telegram.state().updates.clone(),
        "devices": world.json(&["web", "devices"]),
    });
    notes["messages"] = telegram.state().messages.clone().into();
    // Stopping the server would take the request back.
    world.sh("mkdir ../stopped");
    let store = rusqlite::Connection::open(world.state.join("ws.db")).unwrap();
    store.execute("VACUUM INTO ?", [world.root.join("stopped/ws.db").to_str()]).unwrap();
    world.sh("cd ../state; cp -Rp config.toml gateways environments ../stopped");
    pack(&world, "gateways", "--transform s/^stopped/state/ stopped", notes);
}

#[test]
fn the_sample_of_gateways_lets_the_same_devices_in_and_finishes_their_work() {
    let model = parrot();
    let telegram = Service::new();
    let (push_service, push_address) = listener();
    let (_, address) = listener();
    let world = World::new();
    let notes = unpack(&world, "gateways", &[&model.url, &telegram.url, &push_address, &address]);
    edit_json(&world, "../state/gateways/telegram.json", |state| state["handled"]["at"] = ws_api::now().into());
    telegram.state().updates = notes["updates"].as_array().unwrap().clone();
    telegram.state().messages = notes["messages"].as_array().unwrap().clone();
    let [phone, token, revoked] = [0, 1, 2].map(|number| notes["tokens"][number].as_str().unwrap());

    assert_eq!(world.wait("s3"), "waiting");
    let devices = world.list(&["web", "devices"]);
    let old_devices = notes["devices"].as_array().unwrap();
    assert_eq!(devices.len(), 3);
    for field in ["id", "name", "kind", "scopes", "created_at", "has_push"] {
        assert!(devices.iter().zip(old_devices).all(|(new, old)| new[field] == old[field]), "{field}");
    }
    until("the page to be on", || TcpStream::connect(&address).is_ok());
    let served = Served::at(&world, &address);
    assert_eq!([phone, token, revoked].map(|token| served.status_with(token)), [200, 200, 401]);
    assert_eq!(served.outcome(token, "shell/run", json!({"session": "s1", "command": "true"})), "forbidden");
    assert_eq!(chat(&served, token, &["one", "Heard one", "two"]).header("x-ws-session"), "s2");

    assert_eq!(telegram.press(&telegram.sees("asks to run a command"), "Approve"), "Approved.");
    telegram.sees("It gave");
    assert_eq!(world.read("log"), "once\n");
    assert_eq!(telegram.count("asks to run a command"), 1);
    assert_eq!(world.list(&["ls"]).len(), 3, "no message of the chat was taken twice");
    assert_has(head_of_next_push(&push_service), &format!("k={}", notes["push_key"].as_str().unwrap()));
    until("the push to be withdrawn", || world.read("../state/gateways/pushed.json") == "[]");
}
