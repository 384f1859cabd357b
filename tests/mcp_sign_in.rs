//! Signing in to an MCP server with OAuth. These need the protocol's Python SDK, from requirements.txt.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const BROWSER: &str = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())";
const SIGN_IN: &str = "sign in, with /mcp login notes";

/// Starts the server in the session s1, and gives its address.
pub fn start_service(world: &World, arguments: &str) -> String {
    world.write("service.py", include_str!("harness/mcp_sdk.py"));
    let output = world.await_output(&world.start(&format!("exec {PYTHON} service.py {arguments}")), "listening");
    output.split_whitespace().find(|word| word.starts_with("http://")).unwrap().into()
}

fn define(world: &World, servers: Value) {
    world.write("../state/mcp.json", servers.to_string());
}

fn mcp(world: &World, words: &str) -> String {
    world.ws(&["send", "s1", format!("/mcp {words}").trim()])
}

pub fn begin_sign_in(world: &World) -> String {
    mcp(world, "login notes").lines().nth(1).unwrap().into()
}

/// Follows a link to its end, and gives the page there.
pub fn browse(world: &World, link: &str) -> String {
    let output = world.program(PYTHON, &["-c", BROWSER, link]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn await_state(world: &World, words: &str) {
    eventually(words, || {
        let report = mcp(world, "");
        if report.contains(words) { Ok(()) } else { Err(report) }
    });
}

fn show_token() -> Step {
    call("mcp__notes__show_token", json!({}))
}

#[test]
#[ignore = "needs the SDK"]
fn a_sign_in_lasts_is_renewed_and_ends_and_its_tokens_stay_private() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.set("WS_LOG", "debug");
    define(&world, json!({"notes": {"url": start_service(&world, "")}}));
    assert_has(&world.attempt(&model, &[], [show_token()])[0], SIGN_IN);
    assert_has(world.notices("s2"), SIGN_IN);
    assert_has(mcp(&world, ""), SIGN_IN);

    assert_has(browse(&world, &begin_sign_in(&world)), "You are signed in to notes");
    assert_has(world.notices("s1"), "You are signed in to notes");
    await_state(&world, "notes: connected and signed in, with 2 tools");
    let file = world.project.join("../state/mcp-logins.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world.crash_server();
    let expire = |for_good: bool| call("mcp__notes__expire", json!({"for_good": for_good}));
    let results = world.attempt(&model, &[], [expire(false), show_token(), expire(false), show_token()]);
    assert!(results[1].starts_with("you sent") && results[3].starts_with("you sent"), "{results:?}");
    assert_eq!(world.read("grants"), "code\nrefresh\nrefresh\n");
    for text in [model.last().text(), json!(world.events("s3")).to_string(), world.read("../state/server.log")] {
        assert_lacks(&text, "access-");
        assert_lacks(&text, "refresh-");
    }

    assert_has(&world.attempt(&model, &[], [expire(true), show_token()])[1], SIGN_IN);
    assert_has(browse(&world, &begin_sign_in(&world)), "signed in");
    assert_has(&world.attempt(&model, &[], [show_token()])[0], "you sent");
    assert_has(mcp(&world, "logout notes"), "You are signed out of notes");
    assert!(world.read("grants").ends_with("revoked\n"));
    assert_eq!(world.read(&file), "{}");
    await_state(&world, SIGN_IN);
}

#[test]
#[ignore = "needs the SDK"]
fn a_token_is_renewed_before_it_ends_and_goes_to_its_own_address_alone() {
    let model = Model::obeying();
    let world = World::with(&model);
    let url = start_service(&world, "sse brief");
    define(&world, json!({"notes": {"url": url}}));
    assert_has(browse(&world, &begin_sign_in(&world)), "signed in");
    // This server goes on taking its old tokens, so no refusal prompts the renewal.
    until("a renewal", || {
        assert_has(&world.attempt(&model, &[], [show_token()])[0], "you sent");
        world.read("grants").contains("refresh")
    });

    let other = Site::new(|_| ("401 Unauthorized".into(), String::new()));
    define(&world, json!({"notes": {"url": format!("{}/sse", other.url)}}));
    await_state(&world, SIGN_IN);
    assert_has(world.refusal(&["send", "s1", "/mcp login notes"]), "it offers no sign-in");
    assert!(other.visits().iter().all(|visit| !visit.head.to_lowercase().contains("authorization:")));
}

#[test]
#[ignore = "needs the SDK"]
fn a_registered_client_signs_in_from_a_browser_on_another_machine() {
    let model = Model::obeying();
    let world = World::with(&model);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = start_service(&world, &port.to_string());
    define(&world, json!({"notes": {"url": url}}));
    assert_has(world.refusal(&["send", "s1", "/mcp login notes"]), "needs oauth.clientId");

    let oauth = json!({"clientId": "fixed", "clientSecret": "the-clients-secret", "callbackPort": port});
    define(&world, json!({"notes": {"url": url, "oauth": oauth}}));
    world.write("unwilling", "");
    assert_has(browse(&world, &begin_sign_in(&world)), "its service refused: access_denied");
    std::fs::remove_file(world.project.join("unwilling")).unwrap();

    let old_link = begin_sign_in(&world);
    let link = begin_sign_in(&world);
    assert_has(browse(&world, &old_link), "from another sign-in");
    let redirect = "import httpx, sys; print(httpx.get(sys.argv[1]).headers['location'], end='')";
    let address = String::from_utf8(world.program(PYTHON, &["-c", redirect, &link]).output().unwrap().stdout).unwrap();
    assert_has(mcp(&world, &format!("login notes {address}")), "You are signed in to notes");
    let results = world.attempt(&model, &[], [call("mcp__notes__expire", json!({})), show_token()]);
    assert_has(&results[1], "you sent");
}

#[test]
#[ignore = "needs the SDK"]
fn the_screen_opens_the_link_and_says_when_the_sign_in_is_done() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    for opener in ["xdg-open", "open"] {
        world.install(opener, &format!("#!/bin/sh\nexec {PYTHON} -c '{BROWSER}' \"$1\""));
    }
    define(&world, json!({"notes": {"url": start_service(&world, "")}}));
    world.ws(&["new", "hello"]);
    let window = world.open_with(&["attach", "s2"], 120, 40);
    window.sees(SIGN_IN).enter("/mcp login notes").sees("Sign in to notes with your browser");
    window.press("q").sees("You are signed in to notes");
}
