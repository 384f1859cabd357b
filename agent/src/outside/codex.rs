//! Codex.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::watch::{Finder, Scene, Tally, number, text};
use super::{Form, Home, Recipe, Seat, State};
use crate::event::Usage;

const HOME: Home = Home {
    variable: "CODEX_HOME",
    default: ".codex",
    logins: &["auth.json"],
    settings: &["config.toml", "AGENTS.md", "rules"],
    holding_keys: &["shell_snapshots"],
    state: None,
};

pub const RECIPE: Recipe = Recipe {
    name: "codex",
    title: "Codex",
    acp: &["codex-acp"],
    package: "@agentclientprotocol/codex-acp",
    login: "run `codex login`",
    keys: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    variables: &["OPENAI_", "CODEX_"],
    hosts: &["api.openai.com", "chatgpt.com", "auth.openai.com"],
    unneeded_hosts: &["ab.chatgpt.com", "github.com", "api.github.com", "codeload.github.com"],
    project_files: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
    homes: &[HOME],
    // It takes its shell from the password file. In its sandbox, a first-level bash takes the refused socket calls
    // for a remote login and skips BASH_ENV.
    route: |route| [route.start_up_files(), vec![("SHLVL", "3".into())]].concat(),
    recognise,
    counts_last_request_only: false,
    sandboxed_modes: &["agent", "read-only", "workspace-write"],
    mode_when_confined: Some("agent-full-access"),
    seat,
};

/// Its commands that have no interface.
const COMMANDS: &str = "agents app-server apply archive cloud completion debug delete doctor e exec exec-server features \
    help login logout mcp plugin queue remote-control review sandbox unarchive update --remote";

fn recognise(script: &str) -> Option<Form> {
    let unwrapped = || shlex::split(&script[script.find("\nexec '")?..])?.pop();
    let command = script.contains("__CODEX_SNAPSHOT_").then(unwrapped).flatten().unwrap_or(script.into());
    Some(Form { command, script: script.into(), call: std::env::var("CODEX_TOOL_CALL_ID").ok() })
}

fn seat(arguments: &[String]) -> Option<Seat> {
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    // Its shared daemon would run every terminal's commands with the first one's variables.
    let own = ["-c", r#"tui.terminal_title=["activity","thread-id"]"#, "--no-daemon"];
    let arguments = own.into_iter().filter(|word| !(*word == "--no-daemon" && has(word))).map(Into::into).collect();
    let seat = Seat { arguments, env: Vec::new(), watch: Box::new(|scene| watch(scene).boxed_local()) };
    (!COMMANDS.split(' ').any(has)).then_some(seat)
}

async fn watch(scene: Scene) {
    let (sessions, mut logs) = (HOME.folder(&scene.env).unwrap_or_default().join("sessions"), Finder::default());
    let look = move |screen: &Screen| {
        let title = screen.header.title.as_str();
        let state = match title {
            _ if title.contains("Action Required") => State::NeedsPerson,
            _ if title.starts_with(|it| ('\u{2800}'..='\u{28ff}').contains(&it)) => State::Working,
            _ => State::Idle,
        };
        let thread = title.split([' ', '.']).find(|word| word.matches('-').count() == 4);
        (state, thread.and_then(|thread| logs.find(&sessions, 4, thread)))
    };
    scene.follow_log(look, count).await;
}

fn count(record: &Value, tally: &mut Tally) {
    let payload = &record["payload"];
    match (record["type"].as_str(), payload["type"].as_str()) {
        (Some("token_usage_record"), _) => {
            let [input, cached, cache_written, output] =
                ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
                    .map(|name| number(&payload["usage"][name]));
            tally.usage.insert(text(&payload["response_id"]), Usage { input, cached, cache_written, output });
        }
        (_, Some("function_call" | "custom_tool_call")) => _ = tally.calls.insert(text(&payload["call_id"])),
        (_, Some("task_complete")) => tally.answer = text(&payload["last_agent_message"]),
        (_, Some("item_completed")) if payload["item"]["type"] == "UserMessage" => {
            tally.task = text(&payload["item"]["content"][0]["text"]);
        }
        _ => {}
    }
}
