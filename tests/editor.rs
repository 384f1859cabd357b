//! `ws acp`, the own agent served to an editor.

use crate::harness::*;

fn asking_twice() -> Model {
    Model::replying([
        vec![Step::Thinking("hmm".into()), say("Running it."), shell("echo from-the-pane")],
        vec![say("It ran.")],
    ])
}

/// Here the editor is `ws` itself.
#[test]
fn an_editors_session_shows_in_the_workspace_with_its_panes() {
    let model = asking_twice();
    let world = World::asking(&model);
    world.configure(&format!("agents.inner.acp = ['{}', 'acp', '--permissions', 'manual']", env!("CARGO_BIN_EXE_ws")));
    let editor = world.ws(&["new", "--env", "host", "--agent", "inner", "do it"]);
    let asked = world.await_session(&editor, |it| it["state"] == "waiting");
    assert_eq!(asked["requests"][0]["subject"], "echo from-the-pane");
    world.ws(&["approve", &editor]);
    assert_eq!(world.answer(&editor), "It ran.");
    let served = world.json(&["show", "s2"]);
    assert_eq!(served["name"], "do it");
    assert_eq!(served["terminals"][0]["command"], "echo from-the-pane");
    assert_has(world.ws(&["audit", "--session", "s2"]), "an editor");
    assert_eq!(json!(world.events(&editor)).to_string().matches("Running it.").count(), 1);
}

#[test]
#[ignore = "needs the protocol's Python SDK, from requirements.txt"]
fn the_python_sdk_can_prompt_approve_cancel_and_load() {
    let gate = Gate::default();
    let model = Model::replying([
        vec![say("Running it."), shell("echo from-the-pane")],
        vec![say("It ran.")],
        vec![say("Slowly"), gate.step()],
    ]);
    let world = World::asking(&model);

    let output =
        world.program(PYTHON, &["-c", include_str!("harness/editor.py"), env!("CARGO_BIN_EXE_ws")]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(world.await_terminal("t1", "exited")["command"], "echo from-the-pane");
    assert_lacks(model.last().text(), "The user ran");
}
