//! What a model is given besides the conversation, and the tools that bring it more.

use crate::harness::*;

#[test]
fn instructions_come_from_the_person_the_parents_and_each_subfolder_once_it_is_touched() {
    let read = |path: &str| call("read", json!({"path": path}));
    let model = Model::replying([vec![read("inner/deep/file")], vec![read("inner/AGENTS.md.txt")]]);
    let world = World::with(&model);
    world.write("../home/.claude/CLAUDE.md", "rule-personal");
    world.write("../AGENTS.md", "rule-above");
    world.write("CLAUDE.md", "\u{feff}rule-root, see @docs/style.md and not `@docs/code.md`\r\n");
    world.write("docs/style.md", "rule-imported @more.md");
    world.write("docs/more.md", "rule-nested");
    world.write("docs/code.md", "rule-in-a-code-span");
    world.write("inner/AGENTS.md", "rule-inner");
    world.write("inner/deep/file", "text");
    world.ws(&["run", "go"]);

    let (first, last) = (model.requests()[0].text(), model.last().text());
    let places =
        ["personal", "above", "root", "imported", "nested"].map(|it| first.find(&format!("rule-{it}")).unwrap());
    assert!(places.is_sorted());
    assert!(!first.contains("rule-inner") && last.matches("rule-inner").count() == 1);
    assert_lacks(last, "rule-in-a-code-span");
}

#[test]
fn a_bad_import_is_named_and_the_session_goes_on() {
    let model = Model::replying([]);
    let world = World::with(&model);
    world.write("AGENTS.md", "@a.md @huge.md @binary.md @missing.md @~/secret.md");
    world.write("a.md", "@b.md");
    world.write("b.md", "@a.md");
    world.write("huge.md", "x".repeat(5 << 20));
    world.write("binary.md", [0, 159, 146, 150]);
    world.write("../home/secret.md", "decoy-secret");
    assert_eq!(world.ws(&["run", "go"]), "Done.");
    for cause in [
        "in a cycle",
        "huge.md is larger than 64 KiB",
        "binary.md: it is not UTF-8",
        "missing.md, which does not",
        "needs /trust",
    ] {
        assert_has(world.notices("s1"), cause);
    }
    assert!(model.last().text().len() < 100_000 && !model.last().text().contains("decoy-secret"));
    world.ws(&["trust", "--yes"]);
    world.ws(&["run", "go"]);
    assert_has(model.last().text(), "decoy-secret");
}

#[test]
fn a_file_is_completed_after_an_at_sign_and_goes_with_the_message() {
    let model = Model::replying([]);
    let world = World::with(&model);
    world.write("src/checkout cart.rs", "fn pay() {}");
    world.write("blob.bin", [0, 1, 2]);
    world.write("../home/secret", "decoy-secret");
    let window = world.open(100, 30);
    window.press("explain @~/secret @chec").sees("src/checkout cart.rs").press("\t").enter("please").sees("Done.");
    assert_has(model.last().text(), "fn pay() {}");
    assert_lacks(model.last().text(), "decoy-secret");
    window.enter("and @blob.bin too").sees("cannot attach blob.bin: it is not text").sees("› and @blob.bin too");
}

#[test]
fn an_image_on_the_clipboard_is_pasted() {
    let model = Model::replying([]);
    let mut world = World::with(&model);
    world.install("wl-paste", "#!/bin/sh\nprintf '\\211PNG\\r\\n\\032\\npixels'");
    world.open(120, 30).press("\x16").sees(".png").enter("what is it?").sees("Done.");
    assert_has(model.last().text(), "data:image/png;base64,");
}

#[test]
fn the_plan_is_shown_and_a_question_waits_for_words_across_a_crash() {
    let steps =
        json!([{"step": "read the cart", "status": "completed"}, {"step": "fix the lock", "status": "in_progress"}]);
    let question = call("ask", json!({"question": "Which database?", "choices": ["SQLite", "Postgres"]}));
    let model = Model::replying([vec![call("plan", json!({"steps": steps})), question]]);
    let world = World::with(&model);
    let window = world.open(120, 36);
    window.enter("go").sees("fix the lock").sees("Which database?").sees("1 needs you");
    assert_has(world.refusal(&["approve", "s1"]), "is a question");
    world.crash_server();
    world.ws(&["send", "s1", "2"]);
    window.sees("Done.");
    assert_eq!(model.last().results()[1], "The user replied: Postgres");
    world.ws(&["run", "with nobody there"]);
    assert_has(&model.last().results()[1], "Nobody is there");
}

#[test]
fn a_page_is_fetched_as_text_under_the_network_policy() {
    let site = Site::new(|visit| match visit.path() {
        "/old" => ("302 Found\r\nlocation: /page".into(), String::new()),
        "/sly" => ("302 Found\r\nlocation: /private".into(), String::new()),
        _ => ("200 OK\r\ncontent-type: text/html".into(), "<script>x()</script><h1>Hello</h1><p>a &amp; b</p>".into()),
    });
    let model = Model::obeying();
    let world = World::asking(&model);
    world.configure(&format!("rules.deny = ['fetch {}/private']\nsandbox.ports = [{}]", site.url, site.port()));
    let fetch = |path: &str| call("fetch", json!({"url": format!("{}{path}", site.url)}));
    let results = world.attempt(
        &model,
        &[],
        [fetch("/old"), fetch("/private"), fetch("/sly"), call("fetch", json!({"url": "file:///etc/passwd"}))],
    );
    for (result, part) in results.iter().zip(["# Hello\n\na & b", "Denied", "it has moved to", "not a plain http"]) {
        assert_has(result, part);
    }
    world.configure("sandbox.network = false");
    assert_has(&world.attempt(&model, &[], [fetch("/page")])[0], "the network is off");
    assert_eq!(site.visits().iter().map(Visit::path).collect::<Vec<_>>(), ["/old", "/page", "/sly"]);
}

#[test]
fn memory_is_a_plain_file_that_later_sessions_start_with() {
    let model = Model::obeying();
    let mut world = World::with(&model);
    world.attempt(&model, &[], [call("remember", json!({"text": "The tests need\nPostgres"}))]);
    assert_eq!(world.sh("cat $WS_HOME/memory/*.md"), "- The tests need Postgres");
    world.install("edit", "#!/bin/sh\necho '- and Redis' >> \"$1\"; echo > edited");
    world.set("EDITOR", "edit");
    let window = world.open(100, 30);
    window.enter("/memory");
    world.await_file("edited");
    world.attempt(&model, &[], []);
    assert_has(model.last().text(), "- The tests need Postgres\\n- and Redis");
}

#[test]
fn the_agent_can_read_the_manual() {
    let model = Model::obeying();
    let pages = [json!({"name": "ws"}), json!({"name": "ws", "file": "docs/safety.md"})].map(|it| call("skill", it));
    let results = World::with(&model).attempt(&model, &[], pages);
    assert!(results[0].starts_with("# ws") && results[1].starts_with("# Safety"));
}

#[test]
fn reports_tell_the_models_window_cost_and_settings() {
    let model = Model::replying([]);
    let world = World::with(&model);
    let window = world.open(120, 36);
    window.enter("go").sees("Done.");
    for (command, seen) in [
        ("/context", "120 tokens, 0% of 100000"),
        ("/usage", "100 in, 40 cached, 20 out"),
        ("/status", "mock/m at http"),
    ] {
        window.enter(command).sees(seen).press(ESC).loses(seen);
    }
    window.enter("/settings").sees_row(&["reasoning", "auto"]).enter("reasoning").enter("low");
    world.await_session("s1", |it| it["reasoning"] == "low");
}
