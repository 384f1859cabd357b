//! What a person gathers around a project: trust, rules, memory, plugins, the bin, drafts, and keys from tmux.

use super::packing::*;
use crate::harness::*;
use crate::hooks::hook;
use crate::plugins::{commit_all, write_plugin};

#[test]
#[ignore = "writes a sample into WS_SAMPLE"]
fn write_a_sample_of_a_project() {
    let (model, world) = World::repository();
    world.write(".agents/config.toml", "limits.turns = 77\n");
    world.write(".agents/hooks.json", hook("UserPromptSubmit", "", "echo from-a-trusted-hook"));
    world.sh("rm .git/hooks/*; git add .; git commit -qm settings");
    world.ws(&["trust", "--yes"]);

    world.ws(&["run", "echo agent > a; echo tool > run; chmod 750 run"]);
    world.ws(&["send", "s1", "/rollback"]);
    world.ws(&["run", r#"remember {"text": "Deploys go out on Tuesdays."}"#]);
    world.await_request(&world.ws(&["new", "--permissions", "manual", "git status"]));
    world.ws(&["approve", "--always", "s3"]);
    world.answer("s3");
    world.ws(&["run", "--worktree", "--branch", "topic", "echo apart > a"]);

    write_plugin(&world, "shop/kit");
    let catalogue = json!({"name": "shop", "plugins": [{"name": "kit", "source": "./kit"}]});
    world.write("../shop/.claude-plugin/marketplace.json", catalogue.to_string());
    commit_all(&world, "shop");
    world.ws(&["plugin", "add", &format!("file://{}/shop", world.root.display())]);
    world.ws(&["plugin", "add", "kit@shop", "--yes"]);

    world.write("../home/.tmux.conf", "set -g prefix C-a\nbind | split-window -h\nset -g mouse off\n");
    let mut window = world.open_with(&["attach", "s4"], 120, 30);
    window
        .sees("/import-tmux to take")
        .enter("/import-tmux")
        .sees("to take")
        .sees("split-right")
        .press("y")
        .sees("Took");
    window.enter("echo sent-earlier").sees("│ › Message");
    until("the turn", || model.last().results().iter().any(|result| result.contains("sent-earlier")));
    world.answer("s4");
    window.enter("/review").sees("+ apart").enter("").sees("Comment on").enter("keep me").sees("1 comment");
    window.press("q").sees("Message").press("half a thought").sees("› half a thought").press("\x01d");
    assert_eq!(window.exit_code(), 0);

    world.ws(&["server", "stop"]);
    let lines = ["bin ls", "plugin ls", "plugin search kit", "export s1", "export s3", "export s4"];
    let mut outputs = outputs(&world, &lines);
    // The test has to change the time, or the bin would have been emptied by then.
    for item in outputs["bin ls"].as_array_mut().unwrap() {
        item.as_object_mut().unwrap().remove("at");
    }
    pack(&world, "project", "home/.tmux.conf project state", json!({"addresses": [model.url], "outputs": outputs}));
}

#[test]
fn the_sample_of_a_project_keeps_all_that_the_person_gathered() {
    let model = Model::running();
    let world = World::new();
    let notes = unpack(&world, "project", &[&model.url]);
    edit_json(&world, "../state/bin/1/items.json", |batch| batch["at"] = ws_api::now().into());
    assert_same_outputs(&world, &notes["outputs"]);

    world.ws(&["bin", "restore", "b2", "--to", "../restored"]);
    assert_eq!(world.sh("cat ../restored; ls -l ../restored | cut -c1-10"), "tool\n-rwxr-x---");

    let session = world.ws(&["new", "--permissions", "manual", "git status --short"]);
    assert_eq!(world.wait(&session), "idle", "the saved rule allows it");
    let sent = model.last().text();
    for part in ["from-a-trusted-hook", "Deploys go out on Tuesdays.", "greeting-one", "kit:audit"] {
        assert_has(&sent, part);
    }

    let window = world.open_with(&["attach", "s4"], 120, 30);
    window.sees("› half a thought").press("\x15\x1b[A\x1b[A").sees("│ › echo sent-earlier");
    assert_lacks(window.text(), "/import-tmux");
    window.press("\x01D").sees("◆ keep me").press("q").loses("◆ keep me").press("\x01|").sees(" sh");
    until("the shell", || world.list(&["term", "ls"]).iter().any(|terminal| terminal["purpose"] == "shell"));
}
