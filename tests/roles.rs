//! Agents as files, and skills.

use crate::harness::*;

fn delegate(name: &str, task: &str) -> Step {
    call("agent", json!({"name": name, "task": task}))
}

#[test]
fn a_role_inherits_and_its_limits_bind_it_and_its_sub_agents() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => vec![shell("touch ran"), delegate("tester", "no"), delegate("coder", "inner")],
        ("inner", 0) => vec![shell("touch ran")],
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.write(".agents/base.yaml", "prompt_file: prompts/base.md\ntools: [read, agent]\nreasoning: low");
    world.write(".agents/prompts/base.md", "from-the-file");
    world.write(".agents/Lead.YML", "\u{feff}Extends: Base\r\n\r\nPrompt: from-the-child\r\nagents: Coder\r\n");
    world.ws(&["run", "--agent", "lead", "go"]);

    assert_eq!(model.last().tools(), ["read", "agent"]);
    assert_has(model.last().text(), "from-the-file\\n\\nfrom-the-child");
    assert_eq!(model.last().body["reasoning_effort"], "low");
    assert!(!world.has("ran"));
    assert_has(&model.last().results()[1], "one of these: coder");
    assert_eq!(world.json(&["show", "s1"])["agents"].as_array().unwrap().len(), 2);
}

#[test]
fn the_built_in_roles_are_offered_and_those_that_only_read_cannot_write() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => ["coder", "researcher", "planner", "reviewer", "tester"].map(|name| delegate(name, name)).into(),
        (name, 0) => vec![shell(&format!("touch {name}"))],
        _ => vec![say("Done.")],
    });
    let world = World::with(&model);
    world.ws(&["run", "go"]);
    assert_eq!(world.sh("ls"), "coder\ntester");
    assert_has(model.last().text(), "- objective: ");
}

#[test]
fn a_role_that_picks_a_model_needs_trust_only_in_a_project() {
    let model = Model::replying([]);
    let world = World::with(&model);
    ["../state/agents/mine.yaml", ".agents/theirs.yaml"].iter().for_each(|name| world.write(name, "model: mock/other"));
    world.ws(&["run", "--agent", "mine", "go"]);
    assert_eq!(model.last().body["model"], "other");
    assert_has(world.refusal(&["run", "--agent", "theirs", "go"]), ".agents/theirs.yaml is not trusted");
    world.ws(&["trust", "--yes"]);
    world.ws(&["run", "--agent", "theirs", "go"]);
}

#[test]
fn a_broken_role_is_named_and_harms_no_other() {
    let model = Model::obeying();
    let world = World::with(&model);
    let bomb: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (name, text, cause) in [
        ("a", "extends: b".into(), ""),
        ("b", "extends: a".into(), "cycle: b → a → b"),
        ("bad", "prompt: [\n".into(), "bad.yaml: "),
        ("typo", "promt: x".into(), "unknown field `promt`"),
        ("tool", "tools: [hammer]".into(), "\"hammer\" is not one of"),
        ("lost", "prompt_file: gone.md".into(), "gone.md does not exist"),
        ("huge", "#".repeat(2 << 20), "larger than 1 MiB"),
        ("binary", "\0".into(), "not UTF-8"),
        ("deep", "[".repeat(100_000), "deep.yaml: "),
        ("bomb", format!("a0: &a0 x\n{bomb}"), "bomb.yaml: "),
    ] {
        world.write(format!(".agents/{name}.yaml"), text);
        assert_has(world.refusal(&["run", "--agent", name, "go"]), cause);
    }
    assert_has(&world.attempt(&model, &[], [delegate("b", "x")])[0], "cycle");
}

#[test]
fn one_sub_agent_is_messaged_and_another_stopped_from_the_inspector() {
    let model = Model::new(Api::Chat, |request| match (request.task(), request.replies()) {
        ("go", 0) => vec![delegate("left", "wait"), delegate("right", "wait")],
        ("wait", 0) => vec![call("shell", json!({"command": "until [ -e go ]; do sleep 0.05; done"}))],
        _ => vec![say(format!("heard {}", request.latest()))],
    });
    let world = World::with(&model);
    let window = world.open(140, 40);
    window.enter("go").sees("t1 until").sees("t2 until");
    window.press(F6).press("\x1b[B\r").sees("policy").press("m").sees("Message to left").enter("use tabs");
    window.press(ESC).press("\x1b[Bx").sees("Stop right").press("y");
    world.await_session("s1", |it| it["agents"][2]["status"] == "interrupted");
    world.write("go", "");
    world.answer("s1");
    assert_eq!(model.last().results(), ["heard use tabs", "The user interrupted this sub-agent."]);
}

#[test]
fn skills_are_found_everywhere_and_loaded_only_on_demand() {
    let model = Model::obeying();
    let world = World::with(&model);
    let skill = |about: &str| format!("\u{feff}---\r\nDescription: {about}\r\n---\r\nbody-of-{about} $ARGUMENTS\r\n");
    world.write("tools/deep/deploy/SKILL.md", skill("ours"));
    world.write("tools/deep/deploy/steps.txt", "a step");
    world.write("../home/.claude/skills/deploy/SKILL.md", skill("hidden"));
    world.write("../home/.codex/skills/group/lint/skill.md", skill("theirs"));
    world.write(".agents/skills/broken/SKILL.md", "---\nname: [\n---\nstill usable");
    let load = |file: &str| call("skill", json!({"name": "Deploy", "file": file}));
    let results = world.attempt(&model, &[], [load(""), load("steps.txt"), load("../../../../home/.profile")]);
    for (result, part) in results.iter().zip(["body-of-ours", "a step", "no file"]) {
        assert_has(result, part);
    }
    let first = model.requests()[0].text();
    assert!(first.contains("- deploy: ours") && first.contains("- lint: theirs") && !first.contains("body-of"));
    assert_has(first, "- broken: still usable");

    assert_has(world.ws(&["skill"]), "lint");
    world.ws(&["skill", "lint", "src", "only"]);
    assert_has(model.last().text(), "body-of-theirs src only");
    assert_has(world.refusal(&["skill", "nope"]), "no skill is called \"nope\"; there are broken, deploy, lint, ws");
    world.open(100, 30).enter("/skills").sees("theirs").enter("deploy").sees("› /skill deploy");
}
