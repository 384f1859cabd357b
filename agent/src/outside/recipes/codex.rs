//! Codex.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, ToolCommand};
use crate::outside::State;
use crate::outside::watch::{LogFinder, Observation, Tally, WatchContext, number, text};
use ws_log::event::Usage;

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

/// With one of these arguments it has no interface.
const COMMANDS: &str = "agents app-server apply archive cloud completion debug delete doctor e exec exec-server features \
    help login logout mcp plugin queue remote-control review sandbox unarchive update --remote";

/// A script that first restores a snapshot of the shell ends with `exec SHELL -c COMMAND`.
fn command_after_snapshot(script: &str) -> Option<String> {
    if !script.contains("__CODEX_SNAPSHOT_") {
        return None;
    }
    let exec = script.find("\nexec '")?;
    shlex::split(&script[exec..])?.pop()
}

fn recognise(script: &str) -> Option<ToolCommand> {
    let command = command_after_snapshot(script).unwrap_or(script.into());
    Some(ToolCommand { command, script: script.into(), call: std::env::var("CODEX_TOOL_CALL_ID").ok() })
}

fn seat(arguments: &[String]) -> Option<Seat> {
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    if COMMANDS.split(' ').any(has) {
        return None;
    }
    let mut arguments = vec!["-c".to_owned(), r#"tui.terminal_title=["activity","thread-id"]"#.to_owned()];
    // Its shared daemon would run every terminal's commands with the first one's variables.
    if !has("--no-daemon") {
        arguments.push("--no-daemon".into());
    }
    Some(Seat { arguments, env: Vec::new(), watch: Box::new(|scene| watch(scene).boxed_local()) })
}

/// Its spinner is drawn with Braille patterns.
fn is_spinner(character: char) -> bool {
    ('\u{2800}'..='\u{28ff}').contains(&character)
}

async fn watch(scene: WatchContext) {
    let mut logs = LogFinder::new(HOME.folder(&scene.env).unwrap_or_default().join("sessions"), 4);
    let observe = move |screen: &Screen| {
        let title = screen.header.title.as_str();
        let state = if title.contains("Action Required") {
            State::NeedsPerson
        } else if title.starts_with(is_spinner) {
            State::Working
        } else {
            State::Idle
        };
        let thread_id = title.split([' ', '.']).find(|word| word.matches('-').count() == 4);
        Observation { state, log: thread_id.and_then(|id| logs.find(id)) }
    };
    scene.follow_log(observe, count).await;
}

fn count(record: &Value, tally: &mut Tally) {
    let payload = &record["payload"];
    match (record["type"].as_str(), payload["type"].as_str()) {
        (Some("token_usage_record"), _) => {
            let tokens = &payload["usage"];
            let usage = Usage {
                input: number(&tokens["input_tokens"]),
                cached: number(&tokens["cached_input_tokens"]),
                cache_written: number(&tokens["cache_write_input_tokens"]),
                output: number(&tokens["output_tokens"]),
            };
            tally.usage.insert(text(&payload["response_id"]), usage);
        }
        (_, Some("function_call" | "custom_tool_call")) => tally.count_call(&payload["call_id"]),
        (_, Some("task_complete")) => tally.answer = text(&payload["last_agent_message"]),
        (_, Some("item_completed")) if payload["item"]["type"] == "UserMessage" => {
            tally.task = text(&payload["item"]["content"][0]["text"]);
        }
        _ => {}
    }
}
