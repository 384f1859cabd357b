//! An outside agent's commands on our PTYs, and an agent's own interface in a person's shell.

mod upgrades;

use crate::harness::*;
use crate::outside::{start, world};

#[test]
fn a_person_answers_a_prompt_in_the_pane_of_its_call() {
    let world = world();
    let window = world.open_with(&["--agent", "fake"], 140, 36);
    window.enter(r"run printf '\033[31mname: \033[0m'; read name; printf '1%%\r2%%\r%s\n' $name; exit 7");
    window
        .sees_row(&["◆ shell", "t1", "waiting for input"])
        .sees("1 needs you")
        .prefixed("a")
        .sees("typing")
        .enter("shop");
    window.sees_row(&["✗ shell", "t1", "exit 7"]);
    assert_eq!(world.answer("s1"), r"status 7: 'name: shop\nshop\n[The user typed into this command (exit 7).]\n'");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn a_question_that_follows_a_steady_log_is_noticed() {
    let world = world();
    let session = start(&world, "run for n in 1 2 3; do sleep 0.5; echo line $n; done; echo 'Go on?'; read a; exit $a");
    world.await_session(&session, |it| it["terminals"][0]["needs_person"] == true);
    world.ws(&["term", "keys", "t1", "7", "enter"]);
    assert_has(world.answer(&session), r"status 7: 'line 1\nline 2\nline 3\nGo on?\n");
}

#[test]
fn the_agent_hears_of_an_interrupt_and_a_kill() {
    let world = world();
    let session = start(&world, "run echo ready; exec sleep 600");
    world.await_output("t1", "ready");
    world.ws(&["term", "interrupt", "t1"]);
    assert_has(world.answer(&session), r"status 130: 'ready\n^C\n[The user interrupted this command (signal 2).]");
    world.ws(&["send", &session, &format!("run {}", STUBBORN_FAMILY.replace('\n', " "))]);
    world.kill_the_stubborn_family("t2");
    assert_has(world.answer(&session), "[The user killed this command (signal 15).]");
}

#[test]
fn a_cancel_ends_a_command_that_the_agent_leaves_running() {
    let world = world();
    let session = start(&world, "run trap '' INT; echo ready; sleep 600");
    world.await_output("t1", "ready");
    world.ws(&["interrupt", &session]);
    assert_eq!(world.await_terminal("t1", "exited")["signal"], 15);
    assert_eq!(world.ws(&["run", "--resume", &session, "say back"]), "back");
}

#[test]
fn a_background_child_outlives_its_command_and_no_pager_waits() {
    let mut world = world();
    world.set("PAGER", "less");
    world.set("MARK", "the session's");
    let session = start(&world, "run sleep 600 & echo $PAGER $MARK $SHELL $WS_DOOR");
    assert_eq!(world.answer(&session), r#"status 0: "cat the session's /bin/bash\n""#);
    world.await_session(&session, |it| it["terminals"][0]["background"][0]["name"] == "sleep");
    world.ws(&["term", "kill", "t1"]);
    assert_eq!(world.json(&["term", "ls"])[0]["background"], json!([]));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "macOS does not show which program reads a terminal")]
fn with_nobody_there_a_read_gets_the_end_of_file_and_deny_rules_hold() {
    let world = world();
    world.configure("rules.deny = ['touch *']");
    assert_eq!(world.ws(&["run", "--agent", "fake", "run cat; echo over"]), r"status 0: 'over\n'");
    assert_has(
        world.ws(&["run", "--agent", "fake", "run true && touch m"]),
        "status 126: \"Denied: the user's rule `touch *`",
    );
    assert!(!world.has("m"));
}

#[test]
fn a_flood_reaches_both_the_agent_and_the_pane_whole() {
    let world = world();
    let answer = world.ws(&["run", "--agent", "fake", "run seq 100000"]);
    assert_eq!(answer, format!("status 0: '{}'", (1..=100_000).map(|n| format!(r"{n}\n")).collect::<String>()));
    world.await_terminal("t1", "exited");
    assert!(world.ws(&["term", "screen", "t1", "--history"]).contains("\n91000\n91001\n"));
}

#[test]
fn an_unknown_form_or_no_server_runs_the_command_untouched() {
    let mut world = world();
    let session = start(&world, "say ready");
    world.answer(&session);
    let door = world.state.join("outside/s1/door");
    world.set("WS_DOOR", &door);
    let probe = format!("echo in | {}/bash/bash -c 'cat; test -t 1 || echo piped; exit 5' || echo $?", door.display());
    world.set("WS_AGENT", "claude");
    assert_eq!(world.sh(&probe), "in\npiped\n5");
    world.set("WS_AGENT", "opencode");
    assert_eq!(world.sh(&probe), "in\nin\n5");
    assert_eq!(world.await_terminal("t1", "exited")["agent"], session);
    world.ws(&["server", "stop"]);
    assert_eq!(world.sh(&probe), "in\npiped\n5");
}

/// Publishes its state in its title and its tokens in a log, and runs commands, as Gemini CLI does.
const GEMINI: &str = r#"#!/bin/sh
[ "$1" = --session-id ] || { echo "plain $*"; exit; }
mkdir -p ~/.gemini/tmp/p/chats
title() { printf '\033]0;%s\007' "$1"; }
log() { echo "{\"timestamp\":\"2999-01-01T00:00:00Z\",$1}" >> ~/.gemini/tmp/p/chats/session-"${id%%-*}".jsonl; }
id=$2
printf 'task> '; read -r task
log "\"type\":\"user\",\"content\":[{\"text\":\"$task\"}]"
title '✦ Working'; printf 'thinking> '; read -r _
title '✋ Action Required'; printf 'allow> '; read -r _
title '✦ Working'
said=$(bash -c "_bgpids_file=f
(
  trap 'true' EXIT
read -p 'name: ' name; echo hello \$name
)
__code=\$?" </dev/null)
log '"id":"a","type":"gemini","content":"greeted","tokens":{"input":700,"output":77},"toolCalls":[{"id":"c"}]'
title '◇ Ready'; echo "$said" | grep hello | tr a-z A-Z; read -r _
exit 4"#;

#[test]
fn an_agent_typed_into_any_shell_joins_the_rail_with_its_commands() {
    for shell in ["sh", "bash", "zsh", "fish"] {
        let mut world = World::new();
        world.install("gemini", GEMINI);
        world.set("SHELL", world.sh(&format!("command -v {shell}")));
        let profile = format!("PATH={}; PS1='$ '; export OWN=profile", world.env["PATH"]);
        [".profile", ".zshenv", ".zshrc"].iter().for_each(|name| world.write(format!("../home/{name}"), &profile));
        world.write("../home/.config/fish/config.fish", "set -x OWN profile");
        let terminal = world.ws(&["term", "new"]);
        let type_in = |terminal: &str, prompt: &str, line: &str| {
            world.await_output(terminal, prompt);
            world.ws(&["term", "send", terminal, line, "--enter"]);
        };
        type_in(&terminal, "", "gemini mcp $OWN; gemini");
        world.await_output(&terminal, "plain mcp profile");
        type_in(&terminal, "task>", "greet");
        world.await_session("s1", |it| it["state"] == "working" && it["agents"][1]["task"] == "greet");
        type_in(&terminal, "thinking>", "");
        world.await_session("s1", |it| it["state"] == "waiting" && it["terminals"][0]["needs_person"] == true);
        world.crash_server();
        world.ws(&["ls"]);
        type_in(&terminal, "allow>", "");
        assert_eq!(world.await_terminal("t2", "waiting")["agent"], "s2");
        type_in("t2", "name:", "you");
        world.await_output(&terminal, "HELLO YOU");
        let done = world.await_session("s1", |it| it["state"] == "idle" && it["agents"][1]["input_tokens"] == 700);
        assert_eq!(
            (&done["unseen"], &done["agents"][1]["name"], &done["agents"][1]["tool_calls"]),
            (&json!(true), &json!("gemini"), &json!(1))
        );
        type_in(&terminal, "", "");
        world.await_session("s1", |it| it["agents"][1]["outside"]["terminal"].is_null());
    }
}

#[test]
fn what_an_agent_in_a_shell_changes_can_be_reviewed_and_rolled_back() {
    let (_, mut world) = World::repository();
    let works =
        "title '✦ Working'; printf 'thinking> '; read -r _; echo agent > a; rm .env; title '◇ Ready'; read -r _";
    world.install("gemini", &format!("{}{works}", &GEMINI[..GEMINI.find("title '✦").unwrap()]));
    world.write("../home/.profile", format!("PATH={}; PS1='$ '", world.env["PATH"]));
    world.write(".env", "KEY=real\n");
    let terminal = world.ws(&["term", "new"]);
    for (prompt, line) in [("$", "gemini"), ("task>", "change it")] {
        world.await_output(&terminal, prompt);
        world.ws(&["term", "send", &terminal, line, "--enter"]);
    }
    until("the snapshot", || world.events("s1").iter().any(|event| event["type"] == "snapshot"));
    world.ws(&["term", "send", &terminal, "", "--enter"]);
    world.await_session("s1", |it| it["state"] == "idle");
    until("its turn to be on the record", || world.ws(&["review", "s1"]).contains("+agent"));
    world.write("notes", "mine\n");
    assert_lacks(world.ws(&["review", "s1"]), "notes");
    assert_has(world.ws(&["send", "s1", "/rollback"]), "Put back .env, a.");
    assert_eq!(world.sh("cat .env notes"), "KEY=real\nmine");
}
