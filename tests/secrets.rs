//! The mask. Every secret here is a decoy.

use crate::harness::*;

const DOTENV: &str =
    "\u{feff}STRIPE_KEY=sk_live_decoy4242424242\r\n\r\nDB=postgres://me:decoy-password@db/x\r\nPORT=1\r\n";

#[test]
fn no_secret_reaches_a_model_an_event_an_export_a_search_or_a_notification() {
    let (model, mut world) = World::repository();
    world.set("ANTHROPIC_API_KEY", "sk-ant-decoy-0123456789abcdef");
    world.set("DEPLOY_TOKEN", "decoy-0123456789");
    world.write(".env", DOTENV);
    world.write("apps/web/.env.local", "export SESSION_SECRET='decoy of the web app'\n");
    world.add_tables(&format!("[notify]\ncommand = 'cat >> {}/told; echo >> {0}/told'", world.root.display()));
    let mut seen = String::new();
    for text in [
        "cat .env apps/web/.env.local",
        r#"read {"path": ".env"}"#,
        r#"search {"pattern": "KEY", "path": ".env"}"#,
        "true @.env",
    ] {
        seen += &world.ws(&["run", "--json", text]);
    }
    world.ws(&["run", "--resume", "s1", "!env"]);
    world.ws(&["send", "s1", "cat .env"]);
    seen += &world.await_file("../told");
    assert_has(world.ws(&["run", "grep -c decoy .env"]), "2\n");
    seen += &world.ws(&["search", "STRIPE_KEY"]);
    world.configure("moose = true");
    seen += &world.ws(&["export", "s1"]);
    seen.extend(model.requests().iter().take(model.requests().len() - 2).map(Request::text));
    seen += &json!(world.events("s1")).to_string();
    assert_lacks(&seen, "decoy");
    ["STRIPE_KEY=[secret:STRIPE_KEY]", "me:[secret:login]@db", "ANTHROPIC_API_KEY=[key]", "PORT=1"]
        .iter()
        .for_each(|it| assert_has(&seen, it));
}

#[test]
fn a_masked_value_is_never_written_over_the_real_one() {
    let (_model, world) = World::repository();
    world.write(".env", DOTENV);
    world.ws(&["run", r#"read {"path": ".env"}"#]);
    let shown = "STRIPE_KEY=[secret:STRIPE_KEY]\n\nDB=postgres://me:[secret:login]@db/x\nPORT=2\n";
    world.ask("s1", &format!("write {}", json!({"path": ".env", "content": shown})));
    assert_eq!(world.read(".env"), DOTENV.replace("PORT=1", "PORT=2"));
    assert_has(world.ask("s1", "echo STRIPE_KEY=[secret:STRIPE_KEY] > .env"), "only stands for a secret");
    assert_has(world.read(".env"), "sk_live_decoy");
}

#[test]
fn removing_a_session_leaves_no_prompt_on_disk() {
    let (_model, world) = World::repository();
    world.ws(&["run", "echo kept4242"]);
    let mut window = world.open(120, 30);
    window
        .prefixed("C")
        .enter("echo zebra4242")
        .sees("[exit 0]")
        .enter("!echo zebra4242 | wc")
        .sees("10")
        .prefixed("d");
    window.exit_code();
    assert_has(world.ws(&["search", "zebra4242"]), "s2");
    world.ws(&["rm", "s2"]);
    assert!(!world.has_stored("zebra4242") && world.has_stored("kept4242"));
    assert_has(world.ws(&["search", "kept4242"]), "s1");
}
