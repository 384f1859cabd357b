//! The sandbox's network: its list, its requests, and each session's own ports.
//!
//! Names end in `.test`, and are only ever handed to a proxy that the test runs.

use std::net::TcpListener;

use crate::harness::*;

fn behind_a_proxy(world: &mut World) -> Site {
    let proxy = Site::new(|visit| ("200 OK".into(), format!("proxied {}", visit.path())));
    world.set("http_proxy", proxy.url.replace("://", "://me:decoy-login@"));
    proxy
}

/// A port that nothing listens on, below those that the kernel hands out.
fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(20_000..29_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

fn serve(port: u16, text: &str) -> String {
    format!(
        "mkdir /tmp/site; echo {text} > /tmp/site/index.html; python3 -m http.server -d /tmp/site {port} >/dev/null 2>&1 & \
         until curl -s localhost:{port}; do sleep .05; done"
    )
}

fn link(world: &World, session: &str) -> String {
    world.await_session(session, |it| it["ports"][0].is_object())["ports"][0]["url"].as_str().unwrap().into()
}

#[test]
fn a_service_on_the_loopback_is_one_request_for_which_the_command_waits() {
    let (_model, world) = World::repository();
    let site = Site::saying("served");
    let session = world.ws(&["new", &format!("curl -s {0} & curl -s {0}; wait", site.url)]);
    let request = world.await_request(&session);
    assert_eq!(request["subject"], format!("localhost:{}", site.port()));
    world.crash_server();
    assert_eq!((world.list(&["requests"]).len(), site.visits().len()), (1, 0));
    world.ws(&["approve", &session]);
    assert_has(world.result(&session), "servedserved");
    assert_has(world.unasked(&session, &format!("curl -s {}", site.url)), "served");
    assert_has(world.ws(&["audit"]), "reach a service on your machine");

    let other = world.ws(&["new", &format!("curl -s {}", site.url)]);
    world.await_request(&other);
    world.ws(&["deny", &other]);
    assert_has(world.result(&other), "sandbox kept it from reaching localhost:");
    assert_eq!(site.visits().len(), 3);
}

#[test]
fn a_headless_run_is_refused_with_the_setting_to_add() {
    let (_model, world) = World::repository();
    let site = Site::saying("served");
    for text in [format!("curl -s {}", site.url), format!(r#"fetch {{"url": "{}"}}"#, site.url)] {
        let output = world.command(&["run", &text]).output().unwrap();
        assert_has(String::from_utf8_lossy(&output.stderr), &format!("sandbox.ports = [{}]", site.port()));
    }
    assert!(site.visits().is_empty());
    world.add_tables(&format!("[sandbox]\nports = [{}]", site.port()));
    assert_has(world.ws(&["run", &format!("curl -s {}", site.url)]), "served");
}

#[test]
fn true_opens_the_network_and_false_closes_it() {
    for (setting, is_reached) in [("true", true), ("false", false)] {
        let (_model, world) = World::repository();
        let site = Site::saying("served");
        world.add_tables(&format!(
            "[sandbox]\nnetwork = {setting}\nports = [{}]",
            if is_reached { "1" } else { site.port() }
        ));
        assert_eq!(world.ws(&["run", &format!("curl -s {}", site.url)]).contains("served"), is_reached);
    }
}

#[test]
fn always_holds_for_the_project_and_everywhere_for_all_through_the_persons_proxy() {
    let (_model, mut world) = World::repository();
    let proxy = behind_a_proxy(&mut world);
    for (host, option) in [("one.test", "--always"), ("two.test", "--everywhere")] {
        let session = world.ws(&["new", &format!("curl -s http://{host}/a; env")]);
        assert_eq!(world.await_request(&session)["subject"], host);
        world.ws(&["approve", &session, option]);
        let result = world.result(&session);
        assert_has(&result, &format!("proxied http://{host}/a"));
        assert_lacks(result, "me:");
    }
    assert_has(&proxy.visits()[0].head, "Proxy-Authorization: Basic");
    // A program that ignores the variable is carried to the proxy all the same.
    let both = "curl -s http://one.test/; curl -s http://two.test/; curl -s --noproxy '*' http://three.test/";
    assert_eq!(world.ws(&["run", both]).matches("proxied").count(), 2);
    world.sh("mkdir ../other");
    world.project = world.root.join("other");
    assert_eq!(world.ws(&["run", both]).matches("proxied").count(), 1);
    assert!(proxy.visits().iter().all(|visit| !visit.head.contains("three.test")));
}

#[test]
fn the_persons_registries_and_the_projects_git_hosts_need_no_question() {
    let (_model, mut world) = World::repository();
    let _proxy = behind_a_proxy(&mut world);
    world
        .write("../home/.npmrc", "@acme:registry=http://packages.test/\r\n//packages.test/:_authToken=decoy-token\r\n");
    world.write(".npmrc", "registry=http://planted.test/\n");
    world.write(".gitmodules", "[submodule \"a\"]\npath = a\nurl = http://modules.test/a\n");
    world.sh("git remote add origin http://forge.test/a.git");
    let told = world
        .ws(&["run", "cat ~/.npmrc; for host in packages forge modules planted; do curl -s http://$host.test/; done"]);
    assert_eq!(told.matches("proxied").count(), 3, "{told}");
    assert_has(&told, "reaching planted.test");
    assert_lacks(told, "_authToken");
}

#[test]
fn a_request_goes_when_its_command_does() {
    let (_model, world) = World::repository();
    let site = Site::saying("served");
    let session = world.ws(&["new", &format!("curl -s {}", site.url)]);
    world.await_request(&session);
    world.ws(&["term", "kill", "t1"]);
    world.await_session(&session, |it| it["state"] == "idle" && it["requests"] == json!([]));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS a sandbox shares its ports with the host")]
fn sessions_listen_on_one_port_and_each_has_its_link() {
    let (_model, world) = World::repository();
    let port = free_port();
    let mut links = Vec::new();
    for text in ["first", "second"] {
        let session = world.ws(&["new", "--worktree", &serve(port, text)]);
        assert_has(world.result(&session), text);
        let url = link(&world, &session);
        assert_eq!(
            (world.sh(&format!("curl -s {url}")).as_str(), &world.json(&["show", &session])["ports"][0]["port"]),
            (text, &json!(port))
        );
        assert_has(world.unasked(&session, &format!(r#"fetch {{"url": "http://localhost:{port}/"}}"#)), text);
        links.push(url);
    }
    assert_eq!(links[0], format!("http://localhost:{port}"));
    // Another address of this machine, which a listener on all of them would hold.
    drop(TcpListener::bind(("127.0.0.2", port)).unwrap());
    world.open_with(&["attach", "s2"], 150, 30).sees("PORTS").sees_row(&[&links[1], &format!("← {port}")]);

    world.crash_server();
    assert_eq!(link(&world, "s1"), links[0]);
    world.ws(&["stop", "s1"]);
    assert_eq!(world.json(&["show", "s1"])["ports"], json!([]));
    drop(TcpListener::bind(("127.0.0.1", port)).unwrap());
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS a sandbox shares its ports with the host")]
fn a_port_that_something_else_is_expected_on_is_never_taken() {
    let (_model, world) = World::repository();
    let [provider, listed] = [free_port(), free_port()];
    world.add_tables(&format!(
        "[providers.off]\napi = 'chat'\nbase_url = 'http://127.0.0.1:{provider}'\n[sandbox]\nports = [{listed}]"
    ));
    for port in [provider, listed] {
        let session = world.ws(&["new", &serve(port, "posing")]);
        assert_ne!(link(&world, &session), format!("http://localhost:{port}"));
    }
}
