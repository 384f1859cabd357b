//! What the real agents say over ACP beside text and commands.

use super::{is_a_turn, obedient, set_up};
use crate::harness::*;

/// Answers a message that has `trigger` with the steps that `calls` gives, one in each reply, and then says so.
pub fn calling(trigger: &'static str, calls: impl Fn(&Request) -> Vec<Step> + Send + Sync + 'static) -> Model {
    Model::new(Api::Chat, move |request| {
        let items = request.items();
        let has_words = |item: &Item, words: &str| matches!(item, Item::User(text) if text.contains(words));
        let asked = items.iter().rposition(|item| has_words(item, trigger)).filter(|_| is_a_turn(request));
        let Some(at) = asked.filter(|at| !items[*at..].iter().any(|item| has_words(item, "job-"))) else {
            return obedient(request);
        };
        let made = items[at..].iter().filter(|item| matches!(item, Item::Result(..))).count();
        vec![calls(request).get(made).cloned().unwrap_or(say(format!("finished {trigger}")))]
    })
}

pub fn has_heard(model: &Model, words: &str) -> bool {
    model.requests().iter().any(|request| is_a_turn(request) && request.text().contains(words))
}

/// Approves whatever is asked until the condition holds.
#[track_caller]
pub fn approve_until(world: &World, session: &str, condition: impl Fn(&Value) -> bool) -> Value {
    world.await_session(session, |shown| {
        assert_ne!(shown["state"], "failed", "{shown:#}");
        let holds = condition(shown);
        if let Some(request) = shown["requests"][0]["id"].as_str().filter(|_| !holds) {
            world.command(&["approve", session, request]).output().unwrap();
        }
        holds
    })
}

#[track_caller]
pub fn approve_until_said(world: &World, session: &str, words: &str) -> Value {
    approve_until(world, session, |shown| {
        let has_said = |agent: &Value| agent["status"].as_str().unwrap().contains(words);
        shown["state"] == "idle" && shown["agents"].as_array().unwrap().iter().any(has_said)
    })
}

pub fn asks_a_question(agent: &'static str) {
    let model = calling("ask-me", move |_| {
        let options =
            json!([{"label": "Postgres", "description": "A server"}, {"label": "SQLite", "description": "A file"}]);
        let mut question = json!({"question": "Which store?", "header": "Store", "options": options});
        match agent {
            "claude" => {
                question["multiSelect"] = false.into();
                vec![call("AskUserQuestion", json!({"questions": [question]}))]
            }
            "codex" => {
                question["id"] = "store".into();
                vec![call("request_user_input", json!({"questions": [question]}))]
            }
            _ => vec![call("question", json!({"questions": [question]}))],
        }
    });
    let world = set_up(&model);
    world.ws(&["new", "--agent", agent]);
    if agent == "codex" {
        world.ws(&["send", "s1", "/set collaboration_mode plan"]);
    }
    world.ws(&["send", "s1", "ask-me"]);
    let request = world.await_request("s1");
    assert_has(request["subject"].as_str().unwrap(), "Which store?");
    assert_eq!([&request["choices"][0], &request["choices"][1]], ["Postgres", "SQLite"]);
    world.ws(&["send", "s1", "2"]);
    assert_has(world.answer("s1"), "finished ask-me");
    assert_eq!(world.json(&["show", "s1"])["ports"], json!([]));
    let told = model.requests().into_iter().rfind(is_a_turn).unwrap().results().concat();
    assert!(told.contains("SQLite") && !told.contains("Postgres"), "{told}");
}

pub fn proposes_a_plan(agent: &'static str) {
    const PLAN: &str = "# The plan\n\n1. **Read** it\n2. Write it\n";
    let model = calling("plan-it", move |request| {
        let text = request.text();
        let path_with = |part: &str| {
            let mut words = text.split(|it: char| !it.is_alphanumeric() && !"/._-".contains(it));
            words.find(|word| word.starts_with('/') && word.contains(part)).unwrap().trim_end_matches('.').to_owned()
        };
        match agent {
            "claude" => vec![
                call("Write", json!({"file_path": path_with("/plans/"), "content": PLAN})),
                call("ExitPlanMode", json!({})),
            ],
            "codex" => vec![say(format!("<proposed_plan>\n{PLAN}</proposed_plan>"))],
            _ => {
                let path = format!("{}/plan.md", path_with("/plans").split_inclusive("/plans").next().unwrap());
                vec![
                    call("write_file", json!({"file_path": path, "content": PLAN})),
                    call("exit_plan_mode", json!({"plan_filename": "plan.md"})),
                ]
            }
        }
    });
    let world = set_up(&model);
    let window = world.open_with(&["--agent", agent], 120, 40);
    window.enter(if agent == "codex" { "/set collaboration_mode plan" } else { "/mode plan" }).enter("plan-it");
    until("the session", || world.list(&["ls"]).len() == 1);
    let shown = approve_until(&world, "s1", |it| it["requests"][0]["choices"].is_array());
    println!("{agent} offers {}", shown["requests"][0]["choices"]);
    window.sees("asks to carry out a plan").sees("1. Read it");
    assert_has(world.refusal(&["approve", "--always", "s1"]), "the agent's own choices");
    window.enter("1").loses("asks to carry out a plan");
}

pub fn takes_a_message_in_mid_turn(agent: &'static str) {
    let model = Model::new(Api::Chat, obedient);
    let world = set_up(&model);
    world.ws(&["new", "--agent", agent, "job-prompt"]);
    approve_until(&world, "s1", |it| it["terminals"][0]["state"] == "waiting");
    world.ws(&["send", "s1", "turn-left"]);
    if agent == "gemini" {
        world.open_with(&["attach", "s1"], 120, 40).sees_row(&["turn-left", "waits for the turn to end"]);
    } else {
        world.await_session("s1", |it| it["agents"][0]["task"] == "turn-left");
    }
    world.ws(&["term", "send", "t1", "ada", "--enter"]);
    until("the message", || has_heard(&model, "turn-left"));
    world.answer("s1");
    let first = model.requests().into_iter().find(|it| is_a_turn(it) && it.text().contains("turn-left")).unwrap();
    assert_eq!(first.text().contains("finished job-prompt"), agent == "gemini", "only Gemini ends its turn first");
}

pub fn has_a_sub_agent(agent: &'static str) {
    let model = calling("delegate-it", move |request| {
        let task = |kind| json!({"description": "scout", "prompt": "job-prompt", "subagent_type": kind});
        match agent {
            "claude" => vec![call("Agent", task("general-purpose"))],
            "codex" => {
                let mut tools = request.body["tools"].as_array().unwrap().iter();
                let namespace = tools.rfind(|tool| tool.to_string().contains("\"spawn_agent\"")).unwrap();
                let name = format!("{}.spawn_agent", namespace["name"].as_str().unwrap());
                vec![call(&name, json!({"message": "job-prompt"}))]
            }
            _ => vec![call("task", task("general"))],
        }
    });
    let world = set_up(&model);
    world.ws(&["new", "--agent", agent, "--env", "host", "delegate-it"]);
    let shown = approve_until(&world, "s1", |it| it["terminals"][0]["state"] == "waiting");
    assert_eq!(shown["terminals"][0]["agent"], "s2", "{shown:#}");
    world.ws(&["term", "send", "t1", "ada", "--enter"]);
    let shown = approve_until(&world, "s1", |it| it["agents"][1]["state"] == "idle" && it["state"] == "idle");
    println!("{agent}'s sub-agent: {}", shown["agents"][1]);
    assert!(has_heard(&model, "hello-ada"));
    assert_eq!(shown["agents"][1]["tool_calls"].as_u64().map(|count| count > 0), Some(true));
}

pub fn creates_a_file(agent: &'static str) {
    let model = calling("create-it", move |_| {
        vec![match agent {
            "claude" => call("Write", json!({"file_path": "made.txt", "content": "new\n"})),
            "codex" => call(
                "exec_command",
                json!({"cmd": "apply_patch <<'E'\n*** Begin Patch\n*** Add File: made.txt\n+new\n*** End Patch\nE"}),
            ),
            "opencode" => call("write", json!({"filePath": "made.txt", "content": "new\n"})),
            _ => call("write_file", json!({"file_path": "made.txt", "content": "new\n"})),
        }]
    });
    let world = set_up(&model);
    for (session, environment) in [("s1", "host"), ("s2", "sandbox")] {
        world.sh("rm -f made.txt");
        world.ws(&["new", "--agent", agent, "--env", environment, "create-it"]);
        approve_until_said(&world, session, "finished create-it");
        assert_eq!(world.read("made.txt"), "new\n");
        for item in world.caller().list("transcript/list", json!({"session": session})) {
            let text = item["text"].as_str().unwrap();
            assert!(!text.starts_with(['{', '<']) && !text.contains("```"), "{item}");
        }
    }
}

pub fn obeys_deny_rules_in_another_shell(agent: &'static str) {
    let model = calling("wipe-it", |_| {
        vec![call("exec_command", json!({"cmd": "touch denied", "shell": "/bin/sh", "login": false}))]
    });
    let world = set_up(&model);
    world.configure("rules.deny = ['touch *']");
    for environment in ["host", "sandbox"] {
        world.ws(&["run", "--agent", agent, "--env", environment, "--permissions", "accept-all", "wipe-it"]);
        assert_has(
            model.requests().into_iter().rfind(is_a_turn).unwrap().results().concat(),
            "the user's rule `touch *`",
        );
    }
    world.open(160, 50).shell("c").enter("codex wipe-it").sees("finished wipe-it");
    assert!(!world.has("denied"));
}

pub fn leaves_a_server_in_the_background(agent: &'static str) {
    let model = calling("serve-it", move |_| {
        let command = "echo press h for help; while read -r key; do :; done; sleep 600";
        vec![match agent {
            "claude" => call("Bash", json!({"command": command, "run_in_background": true})),
            _ => call("exec_command", json!({"cmd": command, "yield_time_ms": 1000})),
        }]
    });
    let world = set_up(&model);
    world.ws(&["new", "--agent", agent, "serve-it"]);
    let shown = approve_until_said(&world, "s1", "finished serve-it");
    assert_eq!(shown["terminals"][0]["state"], "running");
    world.await_output("t1", "press h for help");
    world.ws(&["term", "kill", "t1"]);
}

pub fn offers_to_sign_in(agent: &'static str) {
    let model = Model::new(Api::Chat, obedient);
    let mut world = set_up(&model);
    world.env.retain(|name, _| !name.ends_with("_API_KEY") && !name.ends_with("_BASE_URL"));
    world.sh("rm ~/.codex/config.toml ~/.gemini/settings.json");
    world.ws(&["new", "--agent", agent, "hello"]);
    let request = world.await_request("s1");
    assert_has(request["action"].as_str().unwrap(), "sign in");
    world.ws(&["approve", "s1"]);
    world.await_session("s1", |it| it["terminals"][0].is_object());
    let screen = eventually("its first words", || {
        Some(world.ws(&["term", "screen", "t1"])).filter(|it| it.len() > 40).ok_or_else(String::new)
    });
    println!("{agent} signs in with `{}`:\n{screen}", request["subject"]);
}

/// The agents of the registry have no recipe, so their commands have panes that only show.
pub fn runs_from_the_registry(agent: &'static str) {
    let model = calling("make-it", move |request| {
        let tool = request.tools().into_iter().find(|tool| ["bash", "run_shell_command"].contains(&tool.as_str()));
        tool.map(|tool| call(&tool, json!({"command": "echo it-ran | tee made; until [ -e seen ]; do sleep 0.1; done", "description": "Make a file"}))).into_iter().collect()
    });
    let mut world = set_up(&model);
    world.write("../home/.config/kilo/kilo.json", world.read("../home/.config/opencode/opencode.json"));
    world.write("../home/.qwen/settings.json", json!({"security": {"auth": {"selectedType": "openai"}}}).to_string());
    for (name, value) in [
        ("OPENAI_BASE_URL", model.url.as_str()),
        ("OPENAI_MODEL", "m"),
        ("KILO_DISABLE_MODELS_FETCH", "1"),
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_PROVIDER_BASE_URL", &model.url),
        ("COPILOT_MODEL", "m"),
    ] {
        world.set(name, value);
    }
    world.ws(&["new", "--agent", agent, "--env", "host", "make-it"]);
    // Copilot never says that a command has started.
    approve_until(&world, "s1", |it| {
        it["terminals"][0].is_object() || (agent.contains("copilot") && world.has("made"))
    });
    world.write("seen", "");
    approve_until_said(&world, "s1", "finished make-it");
    assert_eq!(world.read("made"), "it-ran\n");
    assert_has(world.ws(&["export", "s1"]), "it-ran | tee");
}
