//! Claude Code.

use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, SeatRequest, StateFile, ToolCommand, claude_hook};
use crate::outside::State;
use crate::outside::conversations::Storage;
use crate::outside::input_box::PromptedBox;
use crate::outside::watch::{LogFinder, LogFormat, Observation, Tally, WatchContext, items, number, text};
use ws_log::event::{CallStatus, Usage};
use ws_log::outside::seat::Whereabouts;

const HOME: Home = Home {
    variable: "CLAUDE_CONFIG_DIR",
    default: ".claude",
    logins: &[".credentials.json"],
    settings: &["settings.json", "CLAUDE.md", "agents", "commands", "skills", "hooks", "plugins", "rules"],
    holding_keys: &[],
    state: Some(StateFile {
        name: ".claude.json",
        kept_keys: &["customApiKeyResponses", "hasCompletedOnboarding", "mcpServers", "oauthAccount", "primaryApiKey"],
    }),
};

pub const RECIPE: Recipe = Recipe {
    name: "claude",
    title: "Claude Code",
    acp: &["claude-agent-acp"],
    package: "@agentclientprotocol/claude-agent-acp",
    login: "run `claude auth login`, or set ANTHROPIC_API_KEY",
    keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    variables: &["ANTHROPIC_", "CLAUDE_"],
    hosts: &["api.anthropic.com", "platform.claude.com", "claude.com", "claude.ai", "mcp-proxy.anthropic.com"],
    unneeded_hosts: &[
        "statsig.anthropic.com",
        "downloads.claude.ai",
        "*.sentry.io",
        "*.datadoghq.com",
        "cdn.growthbook.io",
    ],
    project_files: &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
    homes: &[HOME],
    route: |route| route.replace_shell("CLAUDE_CODE_SHELL", &["bash", "zsh"]),
    recognise,
    counts_last_request_only: false,
    sandboxed_modes: &[],
    mode_when_confined: None,
    seat,
    input_box: |screen| INPUT_BOX.find(screen),
    resume: "--resume",
    storage: Storage::Logs(LOGS),
};

const LOGS: LogFormat = LogFormat { folder: "projects", depth: 2, locate, count };
const INPUT_BOX: PromptedBox = PromptedBox { prompts: &["❯\u{a0}"], placeholder: None };

/// With one of these as its first argument it has no interface, and takes no settings.
const COMMANDS: &[&str] =
    &["auth", "doctor", "install", "mcp", "plugin", "plugins", "setup-token", "update", "upgrade"];

/// A tool's script ends by saving its folder, which is how `cd` lasts.
const TAIL: &str = " && pwd -P >| ";

fn recognise(script: &str) -> Option<ToolCommand> {
    let (start, file) = script.rsplit_once(TAIL)?;
    let with_input = format!("{}{TAIL}{file}", start.strip_suffix(" < /dev/null").unwrap_or(start));
    Some(ToolCommand { command: command(script)?, script: with_input, call: None })
}

/// With its own sandbox on, the script is the last argument of other commands.
fn command(script: &str) -> Option<String> {
    let (start, file) = script.rsplit_once(TAIL)?;
    if file.contains(['\'', '"']) && !script.starts_with("source ") {
        let inner = shlex::split(script)?.into_iter().rfind(|word| word.contains(TAIL))?;
        return command(&inner);
    }
    shlex::Shlex::new(start.split_once(" && eval ")?.1).next()
}

fn seat(request: &SeatRequest) -> Option<Seat> {
    if request.arguments.first().is_some_and(|first| COMMANDS.contains(&first.as_str())) {
        return None;
    }
    // It takes only one `--settings`. In print mode it would wait for the hook, where it now denies at once.
    let is_left_alone = |word: &String| word.starts_with("--settings") || word == "-p" || word == "--print";
    let mut arguments = Vec::new();
    if !request.arguments.iter().any(is_left_alone) {
        arguments = vec!["--settings".into(), claude_hook::settings(&request.hook).to_string()];
    }
    Some(Seat { arguments, env: Vec::new(), watch: Box::new(|context| watch(context).boxed_local()) })
}

/// Each running Claude Code keeps a file with its state, named by its pid.
fn find_status_file(home: &Path) -> Option<PathBuf> {
    ws_pty::descendants().into_iter().map(|pid| home.join(format!("sessions/{pid}.json"))).find(|path| path.exists())
}

/// A file that is being written, or has gone, says nothing.
fn read_status(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

async fn watch(context: WatchContext) {
    let home = HOME.folder(&context.env).unwrap_or_default();
    let mut logs = LogFinder::new(Some(home.clone()), LOGS);
    let mut status_file = None;
    let observe = move |_: &Screen| {
        if status_file.is_none() {
            status_file = find_status_file(&home);
        }
        let status = status_file.as_deref().map(read_status).unwrap_or_default();
        let state = match status["status"].as_str() {
            Some("busy") => State::Working,
            Some("waiting") => State::NeedsPerson,
            _ => State::Idle,
        };
        Observation { state, log: logs.find(&text(&status["sessionId"])) }
    };
    context.follow_log(observe, LOGS).await;
}

fn locate(record: &Value, whereabouts: &mut Whereabouts) {
    if let Some(folder) = record["cwd"].as_str() {
        whereabouts.folder = Some(folder.into());
        whereabouts.conversation = record["sessionId"].as_str().map(String::from);
    }
}

/// A message's content, and a result's, is a text or a list of blocks.
fn words_of(content: &Value) -> String {
    match content.as_str() {
        Some(words) => words.into(),
        None => items(content).iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
    }
}

fn count_user_record(record: &Value, tally: &mut Tally) {
    let content = &record["message"]["content"];
    let words = words_of(content);
    // It logs its own notes, and the output of its commands, as the user's too.
    let is_its_own = record["isMeta"] == true || record["isCompactSummary"] == true;
    if !is_its_own && !words.starts_with('<') && !words.starts_with("[Request interrupted") {
        tally.add_prompt(&record["uuid"], &words);
    }
    for block in items(content).iter().filter(|block| block["type"] == "tool_result") {
        let status = if block["is_error"] == true { CallStatus::Failed } else { CallStatus::Done };
        tally.end_call(&block["tool_use_id"], status, &words_of(&block["content"]));
    }
}

fn count(record: &Value, tally: &mut Tally) {
    let message = &record["message"];
    if record["type"] == "user" {
        count_user_record(record, tally);
    }
    if record["type"] != "assistant" {
        return;
    }
    let usage = &message["usage"];
    let cached = number(&usage["cache_read_input_tokens"]);
    let cache_written = number(&usage["cache_creation_input_tokens"]);
    let input = number(&usage["input_tokens"]).saturating_add(cached).saturating_add(cache_written);
    let output = number(&usage["output_tokens"]);
    tally.usage.insert(text(&message["id"]), Usage { input, cached, cache_written, output });
    for block in items(&message["content"]) {
        match block["type"].as_str() {
            Some("tool_use") if block["name"] == "Bash" => tally.count_command(&block["id"]),
            Some("tool_use") => tally.begin_call(&block["id"], &text(&block["name"]), &block["input"]),
            Some("text") => tally.add_reply(&record["uuid"], &text(&block["text"])),
            _ => {}
        }
    }
}
