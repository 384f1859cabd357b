//! Codex.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, SeatRequest, ToolCommand, codex_hook};
use crate::outside::State;
use crate::outside::conversations::Storage;
use crate::outside::input_box::{InputBox, PromptedBox};
use crate::outside::watch::{LogFinder, LogFormat, Observation, Tally, WatchContext, items, number, text};
use ws_log::event::{CallStatus, Usage};
use ws_log::outside::seat::Whereabouts;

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
    route: |route| {
        let mut variables = route.start_up_files();
        variables.extend([("SHLVL", "3".into()), (codex_hook::SETTINGS, codex_hook::settings(route.env))]);
        variables
    },
    recognise,
    counts_last_request_only: false,
    sandboxed_modes: &["agent", "read-only", "workspace-write"],
    mode_when_confined: Some("agent-full-access"),
    seat,
    // Its dialogs mark a choice with the same sign, but hide the cursor.
    input_box: |screen| if screen.header.cursor.visible { INPUT_BOX.find(screen) } else { InputBox::Absent },
    resume: "resume",
    storage: Storage::Logs(LOGS),
};

const LOGS: LogFormat = LogFormat { folder: "sessions", depth: 4, locate, count };
const INPUT_BOX: PromptedBox = PromptedBox { prompts: &["› "], placeholder: None };
/// The tools that run a command or read from one.
const COMMAND_TOOLS: &[&str] = &["exec", "exec_command", "shell", "shell_command", "write_stdin"];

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

fn seat(request: &SeatRequest) -> Option<Seat> {
    let has = |word: &str| request.arguments.iter().any(|argument| argument == word);
    if COMMANDS.split(' ').any(has) {
        return None;
    }
    let mut arguments = vec!["-c".to_owned(), r#"tui.terminal_title=["activity","thread-id"]"#.to_owned()];
    // Its shared daemon would run every terminal's commands with the first one's variables.
    arguments.extend(codex_hook::arguments());
    if !has("--no-daemon") {
        arguments.push("--no-daemon".into());
    }
    Some(Seat { arguments, env: Vec::new(), watch: Box::new(|context| watch(context).boxed_local()) })
}

/// Its spinner is drawn with Braille patterns.
fn is_spinner(character: char) -> bool {
    ('\u{2800}'..='\u{28ff}').contains(&character)
}

async fn watch(context: WatchContext) {
    let mut logs = LogFinder::new(HOME.folder(&context.env), LOGS);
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
    context.follow_log(observe, LOGS).await;
}

fn locate(record: &Value, whereabouts: &mut Whereabouts) {
    let payload = &record["payload"];
    if record["type"] == "session_meta" {
        whereabouts.conversation = payload["id"].as_str().map(String::from);
    }
    if record["type"] == "session_meta" || record["type"] == "turn_context" {
        whereabouts.folder = payload["cwd"].as_str().map(Into::into);
    }
}

fn count_item(item: &Value, tally: &mut Tally) {
    let words = || items(&item["content"]).iter().filter_map(|part| part["text"].as_str()).collect::<String>();
    match item["type"].as_str() {
        Some("UserMessage") => tally.add_prompt(&item["id"], &words()),
        Some("AgentMessage") => tally.add_reply(&item["id"], &words()),
        _ => {}
    }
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
        (_, Some("function_call" | "custom_tool_call")) => {
            let name = text(&payload["name"]);
            if COMMAND_TOOLS.contains(&name.as_str()) {
                tally.count_command(&payload["call_id"]);
            } else {
                let arguments = serde_json::from_str(&text(&payload["arguments"])).unwrap_or_default();
                tally.begin_call(&payload["call_id"], &name, &arguments);
            }
        }
        (_, Some("function_call_output" | "custom_tool_call_output")) => {
            tally.end_call(&payload["call_id"], CallStatus::Done, &text(&payload["output"]));
        }
        (_, Some("item_completed")) => count_item(&payload["item"], tally),
        _ => {}
    }
}
