//! What a stranger needs: the doctor, the log, completions, man pages and current references.

use crate::harness::*;

#[derive(Debug, PartialEq)]
struct Failure {
    subject: String,
    /// This is what failed, and then its fix.
    words: String,
}

fn failures(world: &World) -> Vec<Failure> {
    let output = world.command(&["doctor", "--json"]).output().unwrap();
    let mut failures = Vec::new();
    for finding in serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap() {
        if finding["state"] == "failed" {
            let words = format!("{} {}", finding["text"], finding["fix"].as_str().unwrap());
            failures.push(Failure { subject: finding["subject"].as_str().unwrap().into(), words });
        }
    }
    assert_eq!(output.status.success(), failures.is_empty());
    failures
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it uses bubblewrap")]
fn the_doctor_passes_a_sound_machine_and_gives_a_fix_for_each_fault() {
    let mut world = World::with(&Model::obeying());
    assert_eq!(failures(&world), []);
    world.window(&["doctor"], 120, 40).sees("✓ terminal  xterm-256color, 120x40").sees("✓ sandbox").sees("✓ mock");

    world.install("bwrap", "#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n");
    world.add_tables("[providers.down]\napi = 'chat'\nbase_url = 'http://127.0.0.1:1'\napi_key_env = 'UNSET'\n[agents.mine]\nacp = ['missing']");
    let found = failures(&world);
    assert_eq!(found.iter().map(|failure| &failure.subject).collect::<Vec<_>>(), ["sandbox", "down", "mine"]);
    for (failure, part) in found.iter().zip(["no user namespaces", "set UNSET", "check agents.mine.acp"]) {
        assert_has(&failure.words, part);
    }

    world.configure("moose = true");
    assert_has(&failures(&world)[0].words, "config.toml:1: moose");
    world.ws(&["server", "stop"]);
    world.sh("cd ../state; rm -f ws.db-*; seq 1000 > ws.db");
    assert_has(&failures(&world).pop().unwrap().words, "ws.db");
}

#[test]
fn the_log_tells_what_the_server_did_and_holds_nobodys_text() {
    let mut world =
        World::with(&Model::replying([vec![Step::Status(400, json!({"error": {"message": "quoting hunter2"}}))]]));
    world.set("TOKEN", "hunter2");
    world.refusal(&["run", "my password is hunter2"]);
    world.crash_server();
    world.ws(&["ls"]);
    let log = world.read("../state/server.log");
    for part in ["started, pid", "a turn of s1 failed", "the server crashed"] {
        assert_has(&log, part);
    }
    assert_lacks(log, "hunter2");
}

#[test]
fn completions_work_in_their_shells_and_each_command_has_a_man_page() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        world.write(shell, world.ws(&["completions", shell]));
        world.sh(&format!("{shell} -n ./{shell}"));
    }
    assert_has(world.sh("fish -c 'source ./fish; complete -C \"ws sched\"'"), "schedule");
    world.ws(&["man", "pages"]);
    assert_has(world.read("pages/ws.1"), "terminal workspace");
    assert_has(world.read("pages/ws-schedule-add.1"), "cron");
}

#[test]
fn the_references_in_the_docs_are_current() {
    let world = World::new();
    for (page, command) in
        [(include_str!("../docs/commands.md"), "commands"), (include_str!("../docs/settings.md"), "config")]
    {
        assert!(page.contains(&world.ws(&[command])), "run scripts/references");
    }
}
