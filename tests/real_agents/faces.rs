//! The real agents' own interfaces, and conversations that move between those and `ws`'s screen.

use super::conversations::{approve_until, approve_until_said, calling, has_heard};
use super::{JOBS, is_a_turn, obedient, set_up};
use crate::harness::*;

/// What each interface shows once it takes a message.
fn ready(agent: &str) -> &'static str {
    match agent {
        "claude" => "❯",
        "codex" => "for shortcuts",
        "opencode" => "ctrl+p",
        _ => "Type your message",
    }
}

fn type_into_a_shell(world: &World, agent: &str) -> Window {
    let window = world.open(160, 50);
    let command = if agent == "claude" { "claude --permission-mode default" } else { agent };
    window.shell("c").enter(command).sees(ready(agent));
    world.await_session("s1", |it| it["agents"][1]["name"] == agent);
    window
}

/// Says "echo WORD" to a message whose last "word-" is followed by WORD.
fn echoing() -> Model {
    Model::new(Api::Chat, |request| {
        let said =
            request.items().into_iter().filter_map(|item| if let Item::User(text) = item { Some(text) } else { None });
        let said: String = said.collect::<Vec<_>>().join(" ");
        match said.rsplit_once("word-").filter(|_| is_a_turn(request)) {
            Some((_, rest)) => {
                vec![say(format!("echo {}", rest.split(|it: char| !it.is_alphabetic()).next().unwrap()))]
            }
            None => vec![say("A title")],
        }
    })
}

/// Sends a word, and checks that the model is told the earlier ones with it.
#[track_caller]
fn say_and_recall(world: &World, model: &Model, session: &str, words: &[&str]) {
    let last = words.last().unwrap();
    world.ws(&["send", session, &format!("word-{last}")]);
    approve_until_said(world, session, &format!("echo {last}"));
    let request = model.requests().into_iter().rfind(|it| is_a_turn(it) && it.text().contains(&format!("word-{last}")));
    let told = request.unwrap().text();
    for word in words {
        assert_has(&told, &format!("word-{word}"));
    }
}

pub fn in_a_shell(agent: &'static str) {
    let model = Model::new(Api::Chat, obedient);
    let world = set_up(&model);
    let window = type_into_a_shell(&world, agent);
    let send = |text: &str| world.caller().call("message/send", json!({"session": "s1", "text": text}));
    send("/job-prompt");
    if agent != "codex" {
        window.sees("1 needs you");
        send("!touch held");
    }
    if agent == "gemini" {
        window.sees("needs you in its terminal");
        // It ignores keys for a moment after asking.
        world.await_session("s1", |it| {
            let is_asking = it["terminals"][0]["needs_person"] == true && it["terminals"][1].is_null();
            window.press(if is_asking { ENTER } else { "" });
            it["terminals"][1].is_object()
        });
    } else if agent != "codex" {
        assert_has(world.await_request("s1")["subject"].as_str().unwrap(), "read -p");
        world.ws(&["approve", "s1"]);
    }
    assert_eq!(world.await_terminal("t2", "waiting")["command"], JOBS[0].1);
    window.sees("t2 is waiting for input").sees("│your name:").prefixed("a").enter("ada");
    world.await_session("s1", |it| {
        let seat = &it["agents"][1];
        it["state"] == "idle" && seat["status"] == "finished job-prompt" && seat["input_tokens"].as_u64() >= Some(200)
    });
    assert!(has_heard(&model, "hello-ada"));
    if agent != "codex" {
        until("the message that was held", || has_heard(&model, "Message: !touch held"));
    }
    assert!(!world.has("held"));
    assert_has(world.ws(&["export", "s1"]), "finished job-prompt");
}

pub fn moves_between_faces(agent: &'static str) {
    let model = echoing();
    let world = set_up(&model);
    let window = world.open_with(&["--agent", agent], 160, 50);
    window.enter("word-one").sees("echo one");
    world.answer("s1");
    window.prefixed("F").sees("outside the sandbox").press("y").sees(ready(agent)).sees("echo one");
    say_and_recall(&world, &model, "s1", &["one", "two"]);
    window.prefixed("F");
    world.await_session("s1", |it| it["lead"].is_null());
    say_and_recall(&world, &model, "s1", &["one", "two", "three"]);
    window.sees("echo one").sees("echo two").sees("echo three");
    assert_eq!(window.text().matches("  echo one").count(), 1);

    if agent == "gemini" {
        assert_has(world.refusal(&["send", "s1", "/branch"]), "cannot copy a conversation");
        return;
    }
    world.ws(&["send", "s1", "/branch twig"]);
    say_and_recall(&world, &model, "twig", &["one", "three", "four"]);
    assert_has(world.ws(&["export", "twig"]), "echo two");
    say_and_recall(&world, &model, "s1", &["three", "five"]);
    assert_lacks(model.requests().into_iter().rfind(is_a_turn).unwrap().text(), "word-four");
}

pub fn is_reopened_after_a_reboot_and_moves_to_the_screen(agent: &'static str) {
    let model = echoing();
    let world = set_up(&model);
    let window = type_into_a_shell(&world, agent);
    say_and_recall(&world, &model, "s1", &["one"]);
    drop(window);
    world.reboot();

    let window = world.open_with(&["attach", "s1"], 160, 50);
    window.sees("1 cut off").prefixed("U").loses("cut off");
    say_and_recall(&world, &model, "s1", &["one", "two"]);
    window.prefixed("F");
    until("a session of its own", || world.list(&["ls"]).len() == 2);
    say_and_recall(&world, &model, "s3", &["one", "two", "three"]);
    window.sees("echo one").sees("echo three");
}

pub fn is_imported(agent: &'static str) {
    let model = echoing();
    let world = set_up(&model);
    let headless = match agent {
        "codex" => "exec",
        "opencode" => "run",
        _ => "-p",
    };
    assert_has(world.sh(&format!("{agent} {headless} word-one")), "echo one");
    let listed = world.list(&["import"]);
    assert_eq!((listed.len(), &listed[0]["agent"]), (1, &json!(agent)), "{listed:#?}");
    let session = world.ws(&["import", listed[0]["id"].as_str().unwrap()]);
    until("its history", || world.ws(&["export", &session]).contains("echo one"));
    say_and_recall(&world, &model, &session, &["one", "two"]);

    let other = if agent == "codex" { "claude" } else { "codex" };
    world.ws(&["send", &session, &format!("/handover {other} review")]);
    approve_until_said(&world, "s2", "echo two");
    assert!(has_heard(&model, "Review the work below"));
}

pub fn is_followed_into_its_worktree(agent: &'static str) {
    let model = calling("change-it", |_| vec![call("Bash", json!({"command": "echo two >> a"}))]);
    let world = set_up(&model);
    world.sh("echo one > a; git add a; git commit -qm one");
    let window = world.open(160, 50);
    window.shell("c").enter(&format!("{agent} --permission-mode default --worktree side")).sees(ready(agent));
    world.ws(&["send", "s1", "change-it"]);
    approve_until(&world, "s1", |it| it["state"] == "idle" && it["agents"][1]["status"] == "finished change-it");
    assert_eq!(world.read("a"), "one\n");
    window
        .prefixed("D")
        .sees("+ two")
        .press(ENTER)
        .sees("Comment on")
        .enter("RENAME-THIS")
        .sees("1 comment")
        .press("s");
    until("the comment", || has_heard(&model, "RENAME-THIS"));
}
