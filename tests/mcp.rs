//! MCP servers.

use crate::harness::*;

pub fn define(world: &mut World, file: &str, servers: Value) {
    world.install("mcp-mock", include_str!("harness/mcp.py"));
    world.write(file, json!({"mcpServers": servers}).to_string());
}

fn variable(name: &str) -> Step {
    call("mcp__mock__variable", json!({"name": name}))
}

fn running(world: &World) -> Vec<i32> {
    world.read("pids").lines().map(|pid| pid.parse().unwrap()).filter(|pid| is_alive(*pid)).collect()
}

#[test]
fn a_projects_server_needs_trust_gets_only_its_own_variables_and_asks_first() {
    let model = Model::obeying();
    let mut world = World::asking(&model);
    define(&mut world, ".mcp.json", json!({"mock": {"command": "mcp-mock", "env": {"GIVEN": "${SOURCE}"}}}));
    world.set("SOURCE", "filled");
    assert_has(&world.attempt(&model, &[], [variable("GIVEN")])[0], "no running MCP server");
    assert!(!world.has("pids"));
    world.ws(&["trust", "--yes"]);
    assert_has(&world.attempt(&model, &[], [variable("GIVEN")])[0], "needs approval");
    world.configure("rules.allow = ['mcp mock variable']");
    assert_eq!(world.attempt(&model, &[], [variable("GIVEN"), variable("SOURCE")]), ["filled", "unset"]);
}

#[test]
fn servers_do_not_pile_up_and_a_stuck_one_blocks_no_prompt() {
    let model = Model::replying([vec![variable("X")]]);
    let mut world = World::with(&model);
    let servers = json!({"mock": {"command": "mcp-mock"}, "stuck": {"command": "mcp-mock", "args": ["stuck"]}});
    define(&mut world, "../state/mcp.json", servers);
    for _ in 0..20 {
        world.wait(&world.ws(&["new", "go"]));
        assert_eq!(model.last().results(), ["unset"]);
    }
    assert_eq!(running(&world).len(), 2);
    assert_has(world.ws(&["send", "s1", "/tools"]), "mock: variable, crash\n\nstuck: has not answered");
    (1..=20).for_each(|id| _ = world.ws(&["rm", &format!("s{id}")]));
    assert_eq!(running(&world), [0; 0]);

    world.wait(&world.ws(&["new", "go"]));
    world.crash_server();
    until("the servers of a crashed server to end", || running(&world).is_empty());
}

#[test]
fn a_dead_server_is_named_and_can_be_started_again() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let servers = json!({
        "mock": {"command": "mcp-mock"},
        "absent": {"command": "no-such-program"},
        "far": {"url": format!("http://{closed}/mcp")},
        "keyless": {"command": "mcp-mock", "args": ["${NO_KEY}"]},
    });
    define(&mut world, "../state/mcp.json", servers);
    assert_has(&world.attempt(&model, &[], [call("mcp__mock__crash", json!({}))])[0], "the MCP server mock failed");
    for cause in ["no-such-program is not installed", "far failed: it cannot be reached", "NO_KEY is not set"] {
        assert_has(world.notices("s1"), cause);
    }
    until("its last words", || world.ws(&["send", "s1", "/tools"]).contains("it said: out of luck"));
    assert_has(world.ws(&["send", "s1", "/reload-mcp"]), "mock: variable");

    world.attempt(&model, &[], [call("mcp__mock__crash", json!({}))]);
    until("its end", || world.ws(&["send", "s1", "/tools"]).contains("mock: failed"));
    assert_eq!(world.attempt(&model, &[], [variable("X")]), ["unset"]);
}

#[test]
fn a_server_is_defined_once_and_enabled_by_agent() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    define(&mut world, "../state/mcp.json", json!({"mock": {"command": "mcp-mock"}, "more": {"command": "mcp-mock"}}));
    world.write("../state/agents/narrow.yaml", "tools: read\nmcp: more");
    world.attempt(&model, &["--agent", "narrow"], []);
    assert_eq!(model.last().tools(), ["read", "mcp__more__variable", "mcp__more__crash"]);

    world.add_fake_agent();
    world.write("../state/config.toml", world.read("../state/config.toml") + "mcp = ['mock']");
    world.ws(&["run", "--agent", "plain", "say hi"]);
    assert!(world.read("../home/servers").contains("\"mock\"") && !world.read("../home/servers").contains("\"more\""));
}

#[test]
#[ignore = "needs the reference servers, which .ci/run installs from npm"]
fn the_reference_servers_work_over_stdio_and_http() {
    let program = |name: &str| format!("{}/target/mcp/node_modules/.bin/mcp-server-{name}", env!("CARGO_MANIFEST_DIR"));
    let model = Model::obeying();
    let world = World::with(&model);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let start = format!("PORT={port} exec {} streamableHttp", program("everything"));
    world.await_output(&world.start(&start), "listening");
    let servers = json!({"files": {"command": program("filesystem"), "args": ["."]}, "all": {"url": format!("http://127.0.0.1:{port}/mcp")}});
    world.write("../state/mcp.json", json!({"mcpServers": servers}).to_string());
    world.write("note", "from the file");
    until("both to start", || !world.ws(&["send", "s1", "/tools"]).contains("not answered"));
    let calls = [
        call("mcp__files__read_text_file", json!({"path": world.project.join("note")})),
        call("mcp__all__get-sum", json!({"a": 2, "b": 40})),
        call("mcp__all__get-tiny-image", json!({})),
        call("mcp__all__get-sum", json!({"a": "two"})),
    ];
    for (result, part) in world.attempt(&model, &[], calls).iter().zip(["from the file", "42", "[An image.]", "nvalid"])
    {
        assert_has(result, part);
    }
    assert_has(model.last().text(), "data:image/png;base64,");
}
