//! What people have already written for Claude Code and Codex, and the commands that they know from there.

use crate::harness::*;

fn read(path: &str) -> Step {
    call("read", json!({"path": path}))
}

#[test]
fn every_instruction_file_is_read_once() {
    let model = Model::replying([vec![read("README")], vec![read("src/a.ts")], vec![read("src/b.ts")]]);
    let mut world = World::with(&model);
    world.set("CODEX_HOME", world.root.join("moved"));
    let always = [
        "../home/.claude/CLAUDE.md",
        "../home/.claude/rules/tone.md",
        "../moved/AGENTS.md",
        "AGENTS.override.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/CLAUDE.md",
        ".claude/rules/deep/style.md",
    ];
    for (number, name) in always.iter().enumerate() {
        world.write(name, format!("rule-{number}"));
    }
    world.write("AGENTS.md", "rule-overridden");
    world.write(".claude/rules/copy.md", "rule-4\r\n");
    world.write(".claude/rules/ts.md", "---\r\npaths:\r\n  - \"src/**/*.{ts,tsx}\"\r\n---\r\nrule-scoped");
    for name in ["README", "src/a.ts", "src/b.ts"] {
        world.write(name, "text");
    }
    world.ws(&["run", "go"]);
    let first = model.requests()[0].text();
    for (number, name) in always.iter().enumerate() {
        assert_eq!(first.matches(&format!("rule-{number}")).count(), 1, "{name}");
    }
    assert_lacks(first, "rule-overridden");
    let counts: Vec<_> = model.requests().iter().map(|it| it.text().matches("rule-scoped").count()).collect();
    assert_eq!(counts, [0, 0, 1, 1]);
}

#[test]
fn their_sub_agents_are_roles_with_their_limits() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let checker = "---\nname: sql-checker\ndescription: Use when: a query changes <example>long</example>\n\
                   tools: Read, Grep, Bash(psql *)\nmodel: sonnet\n---\nLook at every join.";
    world.write(".claude/agents/db/checker.md", checker);
    world.write("../home/.claude/agents/careful.md", "---\ndisallowedTools: [Bash, Write]\n---\nGo slowly.");
    let scout = "description = 'Scouts'\nsandbox_mode = 'read-only'\ndeveloper_instructions = 'Map it.'";
    world.write(".codex/agents/scout.toml", scout);

    world.ws(&["run", "go"]);
    assert_has(model.last().text(), "- sql-checker: Use when: a query changes\\n");
    world.ws(&["run", "--agent", "sql-checker", "go"]);
    assert_has(model.last().text(), "Look at every join.");
    assert_eq!(model.last().tools(), ["shell", "terminal", "read", "search"]);
    world.ws(&["run", "--agent", "careful", "go"]);
    let has = |tool: &str| model.last().tools().iter().any(|it| it == tool);
    assert!(has("edit") && !has("shell") && !has("write"));
    world.ws(&["run", "--agent", "scout", "go"]);
    assert!(model.last().text().contains("Map it.") && model.last().text().contains("You cannot change files"));
}

#[test]
fn their_deny_rules_hold_with_no_trust_and_their_allow_rules_do_not() {
    let model = Model::obeying();
    let world = World::with(&model);
    let deny = ["Bash(mkdir:*)", "Read(./notes/**)", "Edit(*.lock)", "WebFetch(domain:a.test)"];
    let permissions = json!({"deny": deny, "ask": ["Bash(touch asked)"], "allow": ["Bash(touch:*)"]});
    world.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
    world.write("../home/.codex/rules/default.rules", "prefix_rule(pattern = ['ln', '-s'], decision = 'forbidden')");
    world.write("notes/plan", "decoy-words");
    let denied = [
        shell("cd . && mkdir made"),
        shell("ln -s a made"),
        read("notes/plan"),
        shell("cat notes/plan"),
        call("write", json!({"path": "deep/a.lock", "content": ""})),
        call("fetch", json!({"url": "http://a.test/"})),
    ];
    for result in world.attempt(&model, &[], denied) {
        assert_has(result, "denies it");
    }
    let results = world.attempt(&model, &[], [shell("touch asked"), call("search", json!({"pattern": "decoy"}))]);
    assert!(results[0].contains("nobody to ask") && !results[1].contains("decoy-words"), "{results:?}");
    assert_has(&world.attempt(&model, &["--permissions", "manual"], [shell("touch made")])[0], "nobody to ask");

    world.write(".claude/settings.json", "{broken");
    assert_has(&world.attempt(&model, &[], [shell("mkdir made")])[0], "denies it");
    assert_has(world.notices("s4"), "settings.json: key must be a string");
    assert!(!world.has("made") && !world.has("asked"));
}

#[test]
fn a_skills_front_matter_says_who_may_use_it() {
    let model = Model::obeying();
    let world = World::with(&model);
    let skill = |name: &str, front: &str| {
        world.write(format!("../home/.claude/skills/{name}/SKILL.md"), format!("---\n{front}\n---\nsteps-of-{name}"));
    };
    skill("deploy", "description: about-deploy\ndisable-model-invocation: true");
    skill("legacy", &format!("description: Use for: {} END\nuser-invocable: false", "old code. ".repeat(90)));
    for number in 0..150 {
        skill(&format!("many-{number}"), &format!("description: {}", "words ".repeat(30)));
    }
    world.write(".claude/skills/ours/SKILL.md", "---\ndescription: about-ours\n---\n");
    let loads = [json!({"name": "deploy"}), json!({"name": "deploy", "file": "SKILL.md"})];
    for result in world.attempt(&model, &[], loads.map(|it| call("skill", it))) {
        assert_has(result, "only the user can start this one");
    }
    let prompt = model.requests()[0].text();
    assert!(prompt.contains("old code. END") && prompt.contains("about-ours") && prompt.contains("- many-99"));
    assert!(!prompt.contains("about-deploy") && prompt.matches("words words").count() < 900);

    world.ws(&["run", "/deploy"]);
    assert_has(model.last().text(), "steps-of-deploy");
    let names = json!(world.caller().list("command/list", json!({"session": "s1"}))).to_string();
    assert!(names.contains("\"deploy\"") && !names.contains("\"legacy\""));
}

#[test]
fn a_commands_shell_lines_need_trust_run_in_the_sandbox_and_take_words_as_data() {
    let model = Model::replying([]);
    let world = World::with(&model);
    world.configure("rules.deny = ['mkdir *']");
    world.write("../home/diary", "decoy-secret");
    let text = "Ticket $1: !`printf '<%s>' $ARGUMENTS` !`cat ~/diary` !`mkdir made`";
    world.write(".claude/commands/ops/triage_it.md", text);
    world.ws(&["run", "/triage_it 77"]);
    assert!(model.last().text().contains("Ticket 77") && !model.last().text().contains("<77>"));
    assert_has(world.notices("s1"), "triage_it.md is not trusted");

    world.ws(&["trust", "--yes"]);
    world.ws(&["run", "/ops:triage_it 77 'a b' $(touch made); !`touch made`"]);
    assert_has(model.last().text(), "<77><a b><$(touch>");
    assert!(!model.last().text().contains("decoy-secret") && !world.has("made"));
}

#[test]
fn status_names_what_is_found_and_not_used() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let settings = json!({
        "env": {"TOKEN": "decoy-secret"},
        "enabledPlugins": {"kit@shop": true, "off@shop": false},
        "hooks": {"Stop": [{"hooks": [{"command": "true"}]}]},
        "permissions": {"allow": ["Bash"], "deny": ["NotebookEdit", "Bash(rm:*)"]},
    });
    world.write("../home/.claude/settings.json", settings.to_string());
    world.write("../home/.claude.json", r#"{"mcpServers": {"tracker": {"command": "x"}}}"#);
    world.write("../home/.codex/config.toml", "approval_policy = 'never'");
    world.write(".claude/commands/review.md", "---\nallowed-tools: Bash\n---\nReview.");
    world.write(".claude/agents/fast.md", "---\nmodel: haiku\n---\n");
    world.write("CLAUDE.md", "rule");
    world.ws(&["run", "go"]);
    let status = world.ws(&["send", "s1", "/status"]);
    let (used, unused) = status.split_once("Found, and not used:").unwrap();
    assert!(used.contains("CLAUDE.md") && used.contains("1 of Claude Code and Codex"), "{status}");
    for part in [
        "~/.claude/settings.json: env",
        "ws plugin add kit@shop",
        "the hooks of ~/.claude/settings.json",
        "NotebookEdit, the rules that allow",
        "approval_policy",
        "allowed-tools of review",
        "/skill review",
        "the model of fast",
        "tracker",
    ] {
        assert_has(unused, part);
    }
    assert!(!status.contains("decoy-secret") && !status.contains("off@shop"));
}

#[test]
fn familiar_commands_do_what_people_expect() {
    let writing = call("write", json!({"path": "notes.txt", "content": "fresh-line\n"}));
    let model = Model::new(Api::Chat, move |request| match request.replies() {
        0 if request.task() == "first-task" => vec![writing.clone()],
        _ => vec![say(format!("Answer to {}.", request.task().lines().next().unwrap().split(' ').next().unwrap()))],
    });
    let world = World::with(&model);
    world.init_git();
    let mut window = world.open(110, 34);
    window.enter("first-task").sees("Answer to first-task.");
    window.enter("/cost").sees("200 in").press(ESC).loses("200 in");
    assert_has(world.ws(&["send", "s1", "/diff"]), "+fresh-line");
    window.enter("/undo").sees("Put the files back?").press("y");
    until("the file to go", || !world.has("notes.txt"));
    window.enter("/clear").sees("Cleared").loses("Answer to first-task.");
    window.enter("/init").sees("Answer to Write.");
    assert!(model.last().text().contains("AGENTS.md") && !model.last().text().contains("first-task"));
    assert_has(world.ws(&["send", "s1", "/rewind"]), "tip: first-task");
    window.enter("/exit");
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn a_task_in_quotes_starts_a_session_and_a_mistyped_command_does_not() {
    let model = Model::replying([]);
    let world = World::with(&model);
    for (arguments, hint) in [
        (&["reviw", "s1"][..], "'review'"),
        (&["please", "fix", "it"], "a task goes in quotes"),
        (&["ды"], "unrecognized subcommand"),
        (&["term", "new shell"], "ws term"),
        (&["fix it", "ls"], "takes no command"),
    ] {
        assert_has(world.refusal(arguments), hint);
    }
    assert!(model.requests().is_empty());
    world.open_with(&["--name", "mine", "review my diff"], 100, 30).sees("Done.").sees("mine");
    assert_eq!(model.last().task(), "review my diff");
    assert_eq!(world.ws(&["fix the tests", "--permissions", "plan"]), "Done.");
}
