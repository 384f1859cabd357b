//! Allow and deny rules, and the commands that ask even in the sandbox.

use crate::harness::*;

#[test]
fn a_denied_command_never_runs_wherever_it_stands() {
    let model = Model::obeying();
    let world = World::asking(&model);
    world.init_git();
    let lines = [
        "git status && touch m",
        "git status; touch m",
        "git status\ntouch m",
        "git log $(touch m)",
        "env touch m",
        "touch m '",
    ];
    let typed = |text: &str| call("terminal", json!({"id": "t1", "action": "send", "text": text, "wait_ms": 0}));
    world.configure("rules = { allow = [\"git *\", \"sh\"], deny = [\"touch *\"] }");
    let keys = [shell("sh"), typed("touch m\n"), typed("tou"), typed("t\x7ftouch m\n")];
    let results = world.attempt(
        &model,
        &["--env", "host", "--permissions", "accept-all"],
        keys.into_iter().chain(lines.map(shell)),
    );
    assert!(results[1..].iter().all(|result| result.starts_with("Denied")), "{results:#?}");
    assert_has(&results[1], "the user's rule `touch *` denies it");
    assert_has(results.last().unwrap(), "needs approval");
    assert!(!world.has("m"));
    assert_has(&world.attempt(&model, &["--env", "host"], [shell("git status && git diff")])[0], "[exit 0]");
}

#[test]
fn by_default_routine_work_goes_through_and_discarding_asks() {
    let model = Model::obeying();
    let world = World::asking(&model);
    world.init_git();
    let results = world.attempt(
        &model,
        &[],
        ["echo work > a; mkdir build; rm -rf build", "git clean -fdx", "git push"].map(shell),
    );
    assert!(
        results[0] == "[exit 0]" && results[1..].iter().all(|result| result.contains("needs approval")),
        "{results:#?}"
    );
    assert!(world.has("a"));
    assert_has(&world.attempt(&model, &["--permissions", "manual"], [shell("true")])[0], "needs approval");
}

#[test]
fn always_allow_saves_a_narrow_rule_for_the_project() {
    let model =
        Model::replying([vec![shell("git status")], vec![shell("git status --short")], vec![shell("git init")]]);
    let world = World::asking(&model);
    world.init_git();
    let window = world.open_with(&["--permissions", "manual"], 120, 30);
    window.enter("go").sees("Always would allow: git status *").prefixed("Y").sees("Always would allow: git init *");
    assert_eq!(world.json(&["term", "ls"]).as_array().unwrap().len(), 2);
    assert_eq!(world.sh("ls -A"), ".git", "the rule is not in the project, where an agent could add to it");
}

#[test]
fn the_requests_of_all_sessions_form_one_queue() {
    let world = World::asking(&Model::new(Api::Chat, |it| {
        if it.replies() == 0 { vec![shell(&format!("rm -r {}", it.task()))] } else { vec![say("Done.")] }
    }));
    world.sh("mkdir first second");
    for task in ["first", "second"] {
        assert_eq!(world.wait(&world.ws(&["new", task])), "waiting");
    }
    let queue = world.json(&["requests"]);
    assert_eq!(
        json!([queue[0]["session"], queue[0]["subject"], queue[1]["session"]]),
        json!(["s1", "rm -r first", "s2"])
    );
    let window = world.open(100, 30);
    window
        .enter("/requests")
        .sees_row(&["first", "may discard work: rm -r first"])
        .enter("")
        .sees("│ rm -r first")
        .sees("Esc later");
    window.press("n").sees("│ rm -r second").press("y").sees("Done.");
    assert!(world.has("first") && !world.has("second"));
}

#[test]
fn a_sub_agent_has_exactly_its_parents_settings() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => vec![call("agent", json!({"task": "try"}))],
        ("try", 0) => vec![
            shell("touch a"),
            call("shell", json!({"command": "touch b", "outside": "please"})),
            call("agent", json!({"task": "x", "worktree": true})),
        ],
        _ => vec![say(request.results().join("|"))],
    });
    let world = World::with(&model);
    let answer = world.ws(&["run", "--mode", "researcher", "go"]);
    assert_eq!((answer.matches(READ_ONLY).count(), answer.matches("Denied").count()), (1, 2), "{answer}");
    world.ws(&["send", "s2", "/permissions manual"]);
    assert_eq!(world.json(&["show", "s1"])["permissions"], "manual");
}
