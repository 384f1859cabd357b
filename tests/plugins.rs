//! Installing plugins from folders, repositories and marketplaces, and using what they bring.

use crate::harness::*;
use crate::hooks::hook;

/// Writes a plugin with one of everything, beside the project.
pub fn write_plugin(world: &World, folder: &str) {
    let write = |name: &str, text: &str| world.write(format!("../{folder}/{name}"), text);
    write(".claude-plugin/plugin.json", r#"{"name": "Kit", "version": "1.0", "lspServers": {}}"#);
    write(
        "commands/ship.md",
        "---\ndescription: Ships it\n---\nShip $ARGUMENTS from !`cat ${CLAUDE_PLUGIN_ROOT}/port`.",
    );
    write("skills/audit/SKILL.md", "---\ndescription: Audits it\n---\nLook closely.");
    write("agents/critic.md", "---\nname: critic\ndescription: Finds fault\ntools: Read\n---\nBe harsh.");
    write("hooks/hooks.json", &hook("SessionStart", "startup", "sh \"${CLAUDE_PLUGIN_ROOT}/greet.sh\""));
    write("greet.sh", "echo greeting-one; cat ~/diary; echo kept > \"$CLAUDE_PLUGIN_DATA/note\" && echo has-data");
    write("port", "rotterdam");
}

pub fn commit_all(world: &World, folder: &str) -> String {
    world.sh(&format!("cd ../{folder}; git init -q; git add -A; git commit -qm change; git rev-parse HEAD"))
}

#[test]
fn installing_shows_what_it_can_run_and_needs_a_yes() {
    let world = World::new();
    write_plugin(&world, "kit");
    world.write("../kit/.mcp.json", r#"{"db": {"command": "dbserver", "args": ["--all"]}}"#);
    let output = world.command(&["plugin", "add", "../kit"]).output().unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    for part in
        ["kit 1.0", "SessionStart: sh", "cat ${CLAUDE_PLUGIN_ROOT}/port", "dbserver", "--all", "language servers"]
    {
        assert_has(&shown, part);
    }
    assert!(!output.status.success() && world.list(&["plugin", "ls"]).is_empty());

    world.ws(&["plugin", "add", "../kit", "--yes"]);
    assert_has(world.ws(&["plugin", "ls"]), "1 skill, 1 command, 1 agent, 1 hook, 1 MCP server");
    assert_eq!(world.ws(&["plugin", "add", "../kit"]), "kit is up to date.");
    world.ws(&["plugin", "rm", "KIT"]);
    assert!(world.list(&["plugin", "ls"]).is_empty() && !world.has_stored("rotterdam"));
    assert_has(world.refusal(&["plugin", "rm", "kit"]), "no plugin is called");
}

#[test]
fn installing_names_a_hook_that_cannot_be_read() {
    let world = World::new();
    write_plugin(&world, "kit");
    world.write("../kit/hooks/hooks.json", r#"{"hooks": {"PreToolUse": "check"}}"#);
    assert_has(world.ws(&["plugin", "add", "../kit", "--yes"]), "hooks.json: PreToolUse: invalid type");
}

#[test]
fn all_its_parts_work_and_its_programs_are_in_the_sandbox() {
    let model = Model::replying([]);
    let world = World::with(&model);
    world.write("../home/diary", "decoy-secret");
    write_plugin(&world, "kit");
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/mcp.py");
    world.write("../kit/server.py", std::fs::read(server).unwrap());
    let servers = json!({"mcpServers": {"db": {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}}});
    world.write("../kit/.mcp.json", servers.to_string());
    world.ws(&["plugin", "add", "../kit", "--yes"]);

    world.ws(&["run", "/kit:ship the crates"]);
    let sent = model.last().text();
    for part in
        ["Ship the crates from rotterdam.", "greeting-one", "has-data", "kit:audit: Audits it", "kit:critic: Finds"]
    {
        assert_has(&sent, part);
    }
    assert_lacks(&sent, "decoy-secret");
    assert!(model.last().tools().iter().any(|tool| tool.starts_with("mcp__")));
    world.ws(&["run", "--agent", "critic", "/audit"]);
    assert!(model.last().text().contains("Be harsh.") && model.last().tools() == ["read"]);
}

#[test]
fn only_the_files_that_were_shown_ever_run() {
    let model = Model::replying([]);
    let world = World::with(&model);
    write_plugin(&world, "kit");
    world.ws(&["plugin", "add", "../kit", "--yes"]);
    world.write("../kit/greet.sh", "echo greeting-two");
    assert_has(world.refusal(&["plugin", "update"]), "has to pass --yes");
    world.ws(&["run", "go"]);
    assert_has(model.last().text(), "greeting-one");

    let mut caller = world.caller();
    let shown = caller.call("plugin/fetch", json!({"source": "kit", "update": true}));
    world.write("../kit/greet.sh", "echo greeting-three");
    caller.call("plugin/install", json!({"sha256": shown["plugin"]["sha256"]}));
    world.ws(&["run", "go"]);
    assert_has(model.last().text(), "greeting-two");

    world.sh("for file in ../state/plugins/installed/*/greet.sh; do echo 'echo greeting-four' > $file; done");
    world.ws(&["run", "/ship"]);
    assert!(!model.last().text().contains("greeting-") && !model.last().text().contains("rotterdam"));
    assert_has(world.notices("s3"), "greet.sh of the plugin kit has changed");
    world.ws(&["plugin", "update", "kit", "--yes"]);
    world.ws(&["run", "go"]);
    assert_has(model.last().text(), "greeting-three");
}

#[test]
fn a_marketplace_leads_to_folders_and_to_pinned_commits() {
    let world = World::new();
    world.init_git();
    write_plugin(&world, "far/deep/kit");
    let pinned = commit_all(&world, "far");
    world.write("../far/deep/kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "2.0"}"#);
    commit_all(&world, "far");
    let url = |folder: &str| format!("file://{}/{folder}", world.root.display());
    let plugins = json!([
        {"name": "kit", "source": {"source": "git-subdir", "url": url("far"), "path": "deep/kit", "sha": pinned}},
        {"name": "bare", "description": "Has no manifest", "source": "./bare", "skills": ["./one"]},
        {"name": "escape", "source": "./../far/deep/kit"},
        {"name": "packed", "source": {"source": "npm", "package": "x"}},
    ]);
    world.write("../shop/.claude-plugin/marketplace.json", json!({"name": "shop", "plugins": plugins}).to_string());
    world.write("../shop/bare/one/SKILL.md", "---\ndescription: The one\n---\n");
    commit_all(&world, "shop");

    assert_has(world.ws(&["plugin", "add", &url("shop")]), "Added the marketplace shop");
    assert_eq!(world.list(&["plugin", "search", "MANIFEST"])[0]["source"], "bare@shop");
    world.ws(&["plugin", "add", "kit@shop", "--yes"]);
    world.ws(&["plugin", "add", "bare@shop", "--yes"]);
    assert_eq!(world.list(&["plugin", "ls"])[1]["version"], "1.0");
    assert_has(world.ws(&["skill"]), "bare:one");
    assert_has(world.refusal(&["plugin", "add", "escape@shop", "--yes"]), "is not in the repository");
    assert_has(world.refusal(&["plugin", "add", "packed@shop", "--yes"]), "comes from \"npm\"");
    assert_has(world.refusal(&["plugin", "add", "nope@shop"]), "has no plugin called");
    world.ws(&["plugin", "rm", "shop"]);
    assert_has(world.refusal(&["plugin", "add", "kit@shop"]), "no marketplace is called");

    let known = json!({"shop": {"installLocation": world.root.join("shop")}});
    world.write("../home/.claude/plugins/known_marketplaces.json", known.to_string());
    assert_eq!(world.ws(&["plugin", "add", "kit@shop"]), "kit is up to date.");
}

#[test]
fn a_bad_plugin_is_refused_with_its_cause() {
    let world = World::new();
    let refusal = |source: &str| world.refusal(&["plugin", "add", source, "--yes"]);
    world.write("../home/diary", "decoy-secret");
    world.write("../kit/README.md", "");
    assert_has(refusal("../kit"), "it is no plugin");
    write_plugin(&world, "kit");
    world.sh("ln -s ../../home/diary ../kit/commands/leak.md");
    assert_has(refusal("../kit"), "commands/leak.md leads out of it");
    world.sh("rm ../kit/commands/leak.md");
    world.write("../kit/.claude-plugin/plugin.json", "{name}");
    assert_has(refusal("../kit"), "plugin.json: key must be a string");
    world.write("../kit/.claude-plugin/plugin.json", r#"{"name": "../.."}"#);
    assert_has(refusal("../kit"), "cannot be the name of a plugin");
    assert_has(refusal("nothing"), "is no folder, git URL or NAME@MARKETPLACE");
    assert_has(refusal(&format!("file://{}/gone", world.root.display())), "git failed");
    assert!(world.list(&["plugin", "ls"]).is_empty() && !world.has_stored("decoy-secret"));
}

#[test]
fn the_screen_installs_one_and_completes_its_commands() {
    let model = Model::replying([]);
    let world = World::with(&model);
    write_plugin(&world, "kit");
    let window = world.open(100, 30);
    window
        .enter("/plugins")
        .sees("add one…")
        .press(ENTER)
        .enter("../kit")
        .sees("Install kit?")
        .sees("SessionStart: sh");
    window.press("y").sees("Installed kit");
    window.press("/shi").sees_row(&["/ship ", "Ships it"]).press("\t").enter("now").sees("Done.");
    assert_has(model.last().text(), "Ship now from rotterdam.");
    window.enter("/plugins").sees_row(&["kit", "installed"]).press(ENTER).sees("update").enter("remove");
    window.sees("Remove kit?").press("y").sees("Removed kit");
}
