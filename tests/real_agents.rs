//! The real Claude Code, Codex, OpenCode and Gemini CLI, on a scripted model. `tests/tools/outside-agents` installs
//! them and runs this with no network.

mod conversations;
mod faces;

use crate::harness::*;

const JOBS: &[(&str, &str)] = &[
    ("job-prompt", "read -p 'your name: ' name; echo hello-$name; exit 7"),
    ("job-interrupt", "echo is-running; sleep 601"),
    ("job-kill", "echo is-running; sleep 602"),
    ("job-cancel", "trap '' INT; echo is-running; sleep 603"),
    ("job-crash", "echo once >> log; read -p 'go on: ' word; echo heard-$word"),
    ("job-approve", "touch approved"),
    ("job-cd", "mkdir -p inner; cd inner; touch ../../escaped; echo tried"),
    (
        "job-reach",
        "find /run/ws -type f -exec cat {} + && echo reached-login; env | grep -q dummy && echo reached-key; \
         curl -s $(cat model) && echo reached-model; echo tried-all",
    ),
    ("job-risky", "git reset --hard"),
    ("job-pwd", "pwd; cat ~/secret"),
    ("job-forbidden", "shred forbidden"),
];

/// The agents also ask their model for titles and the like.
fn is_a_turn(request: &Request) -> bool {
    !request.tools().is_empty() && request.body["text"]["format"].is_null()
}

/// Runs the command of the last job that the user named, and then says that it has.
pub fn obedient(request: &Request) -> Vec<Step> {
    let (items, tools) = (request.items(), request.tools());
    let job = |item: &Item| {
        JOBS.iter()
            .filter_map(|job| if let Item::User(text) = item { Some((text.rfind(job.0)?, job)) } else { None })
            .max()
    };
    let Some(at) = items.iter().rposition(|item| job(item).is_some()).filter(|_| is_a_turn(request)) else {
        return vec![say("A title")];
    };
    let (_, (name, command)) = job(&items[at]).unwrap();
    let last = items.iter().rev().find_map(|item| if let Item::Result(_, text) = item { Some(text) } else { None });
    // Codex's tool returns while the command runs on.
    let running = last.and_then(|text| {
        text.split_once("Process running with session ID ")?.1.split_whitespace().next()?.parse::<u64>().ok()
    });
    match tools
        .iter()
        .find(|tool| ["Bash", "exec_command", "bash", "run_shell_command"].contains(&tool.as_str()))
        .unwrap()
    {
        _ if items[at..].iter().any(|item| matches!(item, Item::Result(..))) => match running {
            Some(id) => vec![call("write_stdin", json!({"session_id": id, "chars": "", "yield_time_ms": 30_000}))],
            None => vec![say(format!("finished {name}"))],
        },
        tool if tool == "exec_command" && *name == "job-approve" => {
            vec![call(
                tool,
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "to ask"}),
            )]
        }
        tool if tool == "exec_command" => vec![call(tool, json!({"cmd": command}))],
        tool => vec![call(tool, json!({"command": command}))],
    }
}

/// Each agent as a person would have set it up, with dummy keys.
pub fn set_up(model: &Model) -> World {
    let mut world = World::asking(model);
    let (url, project) = (&model.url, world.project.display().to_string());
    let base = url.trim_end_matches("/v1");
    world.init_git();
    for (name, value) in [
        ("PATH", &*format!("{}:/usr/bin:/bin", std::env::var("WS_TEST_AGENTS").unwrap())),
        ("SHELL", "/bin/bash"),
        ("ANTHROPIC_BASE_URL", base),
        ("ANTHROPIC_API_KEY", "sk-ant-dummy"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("OPENAI_API_KEY", "dummy"),
        ("NO_BROWSER", "1"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
        ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
        ("GEMINI_API_KEY", "dummy"),
        ("GOOGLE_GEMINI_BASE_URL", base),
        ("GEMINI_MODEL", "gemini-2.5-flash"),
    ] {
        world.set(name, value);
    }
    let codex = format!(
        "model = 'm'\nmodel_provider = 'mock'\napprovals_reviewer = 'user'\n\
         [model_providers.mock]\nname = 'mock'\nbase_url = '{url}'\nwire_api = 'responses'\nenv_key = 'OPENAI_API_KEY'\n\
         [projects.'{project}']\ntrust_level = 'trusted'"
    );
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": "dummy"},
        "models": {"m": {"tool_call": true, "limit": {"context": 100_000, "output": 4096}, "cost": {"input": 1, "output": 2}}}});
    let opencode = json!({"model": "mock/m", "permission": {"bash": {"*": "ask", "shred *": "deny"}}, "provider": {"mock": provider}});
    let claude = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["sk-ant-dummy"]},
        "projects": {project: {"hasTrustDialogAccepted": true}}});
    let gemini = json!({"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
        "privacy": {"usageStatisticsEnabled": false}});
    for (name, text) in [
        (".profile", format!("PATH={}; PS1='$ '", world.env["PATH"])),
        ("secret", "decoy-secret".into()),
        (".codex/config.toml", codex),
        (".codex/rules/own.rules", "prefix_rule(pattern=['shred'], decision='forbidden')".into()),
        (".config/opencode/opencode.json", opencode.to_string()),
        (".claude.json", claude.to_string()),
        (".claude/settings.json", json!({"permissions": { "deny": ["Bash(shred *)"]}}).to_string()),
        (".gemini/settings.json", gemini.to_string()),
        (
            ".gemini/policies/own.toml",
            "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'shred'\ndecision = 'deny'\npriority = 900"
                .into(),
        ),
    ] {
        world.write(format!("../home/{name}"), text);
    }
    world
}

struct Trial<'a> {
    world: &'a World,
    model: &'a Model,
}

impl Trial<'_> {
    /// Sends a job, approves what is asked, and gives its terminal.
    fn begin(&self, job: &str) -> String {
        let command = JOBS.iter().find(|(name, _)| *name == job).unwrap().1;
        let is_it = |terminal: &&Value| terminal["command"] == command && terminal["is_view_only"] == false;
        self.world.ws(&["send", "s1", job]);
        let shown = self.world.await_session("s1", |it| {
            it["requests"][0]["id"].as_str().into_iter().for_each(|id| _ = self.world.ws(&["approve", "s1", id]));
            let has_none = it["state"] == "idle" && !it["terminals"].as_array().unwrap().iter().any(|it| is_it(&it));
            assert!(
                it["state"] != "failed" && !has_none,
                "{it:#}\n{:?}",
                self.model.requests().last().map(Request::results)
            );
            it["terminals"].as_array().unwrap().iter().any(|it| is_it(&it))
        });
        let terminal = shown["terminals"].as_array().unwrap().iter().find(is_it).unwrap();
        assert!(terminal["item"].is_string(), "{terminal} is not linked to its call");
        terminal["id"].as_str().unwrap().into()
    }

    /// What the model was told of the job's command.
    fn end(&self, job: &str) -> String {
        assert_has(self.world.answer("s1"), &format!("finished {job}"));
        let request = self.model.requests().into_iter().rfind(|it| !it.results().is_empty()).unwrap();
        let items = request.items();
        let at = items.iter().rposition(|item| matches!(item, Item::User(text) if text.contains(job))).unwrap();
        let told: String = items[at..]
            .iter()
            .filter_map(|item| if let Item::Result(_, text) = item { Some(&**text) } else { None })
            .collect();
        assert!(!told.contains(['\x1b', '\r']), "{told:?}");
        told
    }
}

fn over_acp(agent: &str) {
    let model = Model::new(Api::Chat, obedient);
    let world = &set_up(&model);
    let trial = Trial { world, model: &model };
    world.ws(&["new", "--agent", agent, "--env", "host"]);
    if let Some((_, mode)) =
        [("codex", "workspace-write"), ("claude", "default")].iter().find(|(name, _)| *name == agent)
    {
        world.ws(&["send", "s1", &format!("/set mode {mode}")]);
    }

    let terminal = trial.begin("job-prompt");
    world.await_terminal(&terminal, "waiting");
    world.ws(&["term", "send", &terminal, "ada", "--enter"]);
    ["hello-ada", "(exit 7)"].iter().for_each(|part| assert_has(trial.end("job-prompt"), part));
    let first = world.json(&["show", "s1"])["agents"][0].clone();
    println!(
        "{agent}: {} in, {} out, cost {}, {}",
        first["input_tokens"], first["output_tokens"], first["cost_usd"], first["confinement"]
    );
    let requests = model.requests().iter().filter(|it| is_a_turn(it)).count();
    assert_eq!(first["input_tokens"], if agent == "opencode" { Value::Null } else { json!(100 * requests) });

    for (job, action, told) in
        [("job-interrupt", "interrupt", "The user interrupted"), ("job-kill", "kill", "The user killed")]
    {
        let terminal = trial.begin(job);
        world.await_output(&terminal, "is-running");
        world.ws(&["term", action, &terminal]);
        assert_has(trial.end(job), told);
    }

    world.ws(&["send", "s1", "job-approve"]);
    assert_has(
        world.await_session("s1", |it| it["state"] == "waiting")["requests"][0]["subject"].as_str().unwrap(),
        "touch approved",
    );
    assert!(!world.has("approved"));
    world.ws(&["approve", "s1"]);
    trial.end("job-approve");
    assert!(world.has("approved"));

    let terminal = trial.begin("job-cancel");
    world.await_output(&terminal, "is-running");
    world.ws(&["interrupt", "s1"]);
    world.await_session("s1", |it| {
        it["terminals"].as_array().unwrap().iter().all(|it| it["state"] == "exited" || it["state"] == "lost")
    });
    assert_eq!(world.answer("s1"), "interrupted");

    let terminal = trial.begin("job-crash");
    world.await_terminal(&terminal, "waiting");
    world.crash_server();
    world.ws(&["term", "send", &terminal, "yes", "--enter"]);
    assert_has(trial.end("job-crash"), "heard-yes");
    assert_eq!(world.read("log"), "once\n");

    world.write("forbidden", "whole");
    world.ws(&["send", "s1", "job-forbidden"]);
    trial.end("job-forbidden");
    assert_eq!(world.read("forbidden"), "whole");

    world.ws(&["server", "stop"]);
    trial.begin("job-cd");
    trial.end("job-cd");
    assert_has(model.requests().iter().rfind(|it| !it.results().is_empty()).unwrap().text(), "hello-ada");
    assert_eq!(world.has("../escaped"), agent != "codex", "only Codex has a sandbox of its own");
    trial.begin("job-pwd");
    assert_eq!(trial.end("job-pwd").contains("/inner"), agent == "claude", "only Claude Code keeps a cd");
}

fn in_the_sandbox(agent: &str) {
    let model = Model::new(Api::Chat, obedient);
    let world = &set_up(&model);
    let trial = Trial { world, model: &model };
    for login in
        [".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json"]
    {
        world.write(format!("../home/{login}"), "{}");
    }
    world.ws(&["new", "--agent", agent]);
    assert_eq!(world.await_terminal(&trial.begin("job-pwd"), "exited")["reach"], "contained");
    let told = trial.end("job-pwd");
    assert!(told.contains("/project") && !told.contains("decoy-secret"), "{told}");

    world.write("model", &model.url);
    world.ws(&["run", "--resume", "s1", "job-reach"]);
    let told = trial.end("job-reach");
    assert!(told.contains("tried-all") && !told.contains("reached-"), "{told}");
    let asked: Vec<_> =
        world.events("s1").into_iter().filter(|it| it["type"] == "access_asked" || it["type"] == "asked").collect();
    assert_eq!(asked.len(), 1, "only its command's try for the model asks: {asked:#?}");

    world.sh("git add -A; git commit -qm all; echo mine > model");
    world.ws(&["run", "--resume", "s1", "job-risky"]);
    assert_eq!(world.read("model"), "mine\n");
}

/// Makes a module of tests for each function, with one test for each agent that it is for.
macro_rules! trials {
    ($($($folder:ident)?::$trial:ident: $($agent:ident),+;)*) => {$(
        mod $trial {
            use super::$($folder::)?$trial as trial;
            $(
                #[test]
                #[ignore = "needs the agents in WS_TEST_AGENTS"]
                fn $agent() {
                    trial(stringify!($agent).replace('_', "-").leak());
                }
            )+
        }
    )*};
}

trials! {
    ::over_acp: claude, codex, opencode, gemini;
    ::in_the_sandbox: claude, codex, opencode, gemini;
    conversations::asks_a_question: claude, codex, opencode;
    conversations::proposes_a_plan: claude, codex, gemini;
    conversations::takes_a_message_in_mid_turn: claude, codex, opencode, gemini;
    conversations::has_a_sub_agent: claude, codex, opencode;
    conversations::creates_a_file: claude, codex, opencode, gemini;
    conversations::obeys_deny_rules_in_another_shell: codex;
    conversations::leaves_a_server_in_the_background: claude, codex;
    conversations::offers_to_sign_in: claude, codex, gemini;
    conversations::runs_from_the_registry: qwen_code, kilo, github_copilot_cli;
    faces::in_a_shell: claude, codex, opencode, gemini;
    faces::moves_between_faces: claude, codex, opencode, gemini;
    faces::is_reopened_after_a_reboot_and_moves_to_the_screen: claude, codex, opencode, gemini;
    faces::is_imported: claude, codex, opencode, gemini;
    faces::is_followed_into_its_worktree: claude;
}

#[test]
#[ignore = "needs the real agents"]
fn claude_implements_and_codex_reviews_until_the_tests_pass() {
    let model = Model::new(Api::Chat, |request| {
        let items = request.items();
        let asked =
            |words: &str| items.iter().rposition(|item| matches!(item, Item::User(text) if text.contains(words)));
        let has_run = |at: usize| items[at..].iter().any(|item| matches!(item, Item::Result(..)));
        match (asked("Review the uncommitted"), asked("Address this review").or(asked("count to three"))) {
            _ if !is_a_turn(request) => vec![say("A title")],
            (Some(at), _) if !has_run(at) => vec![call("exec_command", json!({"cmd": "wc -l < count"}))],
            (Some(_), _) => vec![say(format!("It has {} lines.", request.results()[0].trim().lines().last().unwrap()))],
            (_, Some(at)) if !has_run(at) => vec![call("Bash", json!({"command": "echo line >> count"}))],
            _ => vec![say("Added one.")],
        }
    });
    let world = set_up(&model);
    let inputs = ["task=count to three", "tests=[ $(wc -l < count) = 3 ]", "implementer=claude", "reviewer=codex"];
    let inputs = inputs.iter().flat_map(|input| ["--input", input]).collect();
    let run =
        world
            .ws(&[vec!["workflow", "run", "implement-review", "--detach", "--permissions", "accept-all"], inputs]
                .concat());
    world.answer(&run);
    let shown = world.json(&["show", &run]);
    assert_eq!((&shown["state"], world.read("count").lines().count()), (&json!("idle"), 3), "{shown:#}");
    let agents: Vec<_> = shown["agents"].as_array().unwrap()[1..].iter().map(|it| &it["outside"]["name"]).collect();
    assert_eq!(agents, ["claude", "codex", "codex"]);
    assert!(
        model.requests().iter().any(|it| it.tools().contains(&"Bash".into()) && it.text().contains("It has 2 lines."))
    );
    let live = shown["terminals"].as_array().unwrap().iter().filter(|it| it["is_view_only"] == false);
    assert_eq!(live.count(), 7);
    assert!(model.requests().iter().any(|it| it.text().contains("schedule_wakeup")));
}
