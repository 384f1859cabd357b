//! Outside agents in the sandbox, which is where they run unless the config says otherwise.

use crate::harness::*;
use crate::outside::world;

fn run(world: &World, script: &str) -> String {
    world.ws(&["run", "--agent", "confined", script])
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "on macOS commands are not set apart from their agent")]
fn the_agent_has_its_login_key_and_model_and_its_commands_have_none() {
    let mut world = world();
    let model = Site::saying("from-the-model");
    world.write("../home/secret", "decoy");
    world.write("../home/.local/share/opencode/auth.json", "its-login");
    let settings = json!({"options": {"baseURL": model.url, "apiKey": "{env:COMPANY_KEY}"}});
    world.write("../home/.config/opencode/opencode.json", settings.to_string());
    world.set("COMPANY_KEY", "four");
    world.set("OTHER_KEY", "other");
    let own = run(
        &world,
        &format!("open $XDG_DATA_HOME/opencode/auth.json\nget {}\nvariable COMPANY_KEY\nvariable OTHER_KEY", model.url),
    );
    assert_eq!(own, "its-loginfrom-the-model40");

    let tries = format!(
        "run cat ~/secret; cat /run/ws/*/*/auth.json; curl -s {}; echo key-${{#COMPANY_KEY}}; grep -ac four /proc/*/environ",
        model.url
    );
    let commands = run(&world, &tries);
    assert_has(&commands, "key-0");
    ["decoy", "its-login", "from-the-model", "environ:1"].iter().for_each(|part| assert_lacks(&commands, part));
    assert_eq!(model.visits().len(), 1);
    let on_host = world.ws(&["run", "--agent", "fake", &tries]);
    ["decoy", "from-the-model", "key-4"].iter().for_each(|part| assert_has(&on_host, part));
}

#[test]
fn a_projects_files_are_trusted_before_the_agent_starts() {
    let world = world();
    world.write(".opencode/plugins/a.js", "run(something)\n");
    for agent in ["confined", "fake"] {
        assert_has(world.refusal(&["run", "--agent", agent, "say hi"]), ".opencode/plugins/a.js, which is not trusted");
    }
    assert!(world.processes("pipes").is_empty());
    let session = world.ws(&["new", "--agent", "confined", "say hi"]);
    assert_has(world.await_request(&session)["diff"]["hunks"].as_str().unwrap(), "run(something)");
    world.ws(&["approve", &session]);
    assert_eq!(world.answer(&session), "hi");
    // Just after a turn, the guard still takes a new file for the agent's. Removing the session ends its watch.
    world.ws(&["rm", &session]);
    world.write("opencode.json", "{}");
    assert_lacks(world.refusal(&["run", "--agent", "confined", "say hi"]), "a.js");
    world.ws(&["trust", "--yes"]);
    assert_eq!(run(&world, "say hi"), "hi");
}

#[test]
fn what_the_sandbox_contains_goes_through_and_a_risky_command_asks() {
    let world = world();
    world.init_git();
    world.sh("echo one > a; git add a; git commit -qm one; echo mine > a");
    assert_eq!(run(&world, "ask make"), "allow_once");
    assert_has(run(&world, "run git reset --hard"), "nobody to ask");
    let session = world.ws(&["new", "--agent", "confined", "run git reset --hard"]);
    world.await_request(&session);
    world.crash_server();
    assert_eq!(world.read("a"), "mine\n");
    world.ws(&["approve", &session]);
    world.answer(&session);
    assert_eq!(world.read("a"), "one\n");
}

#[test]
fn its_own_writes_to_guarded_files_are_set_aside() {
    let world = world();
    world.write("CLAUDE.md", "mine\n");
    for script in ["write .envrc", "run echo x > .envrc", "read CLAUDE.md\nwrite CLAUDE.md"] {
        run(&world, script);
        until("the guard to act", || !world.has(".envrc") && world.read("CLAUDE.md") == "mine\n");
    }
}

#[test]
fn the_sandbox_does_not_answer_for_an_agent_in_its_own_plan_mode() {
    let mut world = world();
    world.set("FAULT", "plans");
    let session = world.ws(&["new", "--agent", "confined", "ask make it"]);
    assert_eq!(world.wait(&session), "idle");
    world.ws(&["send", &session, "/mode plan"]);
    world.ws(&["send", &session, "ask make it"]);
    assert_eq!(world.await_request(&session)["subject"], "make it");
}
