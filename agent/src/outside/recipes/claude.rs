//! Claude Code.

use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, StateFile, ToolCommand};
use crate::outside::State;
use crate::outside::watch::{LogFinder, Observation, Tally, WatchContext, items, number, text};
use ws_log::event::Usage;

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
    seat: |_| {
        Some(Seat { arguments: Vec::new(), env: Vec::new(), watch: Box::new(|scene| watch(scene).boxed_local()) })
    },
};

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

/// Each running Claude Code keeps a file with its state, named by its pid.
fn find_status_file(home: &Path) -> Option<PathBuf> {
    ws_pty::descendants().into_iter().map(|pid| home.join(format!("sessions/{pid}.json"))).find(|path| path.exists())
}

/// A file that is being written, or has gone, says nothing.
fn read_status(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

async fn watch(scene: WatchContext) {
    let home = HOME.folder(&scene.env).unwrap_or_default();
    let mut logs = LogFinder::new(home.join("projects"), 2);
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
    scene.follow_log(observe, count).await;
}

fn count(record: &Value, tally: &mut Tally) {
    let message = &record["message"];
    if record["type"] == "user" && message["content"].as_str().is_some_and(|content| !content.starts_with('<')) {
        tally.task = text(&message["content"]);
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
            Some("tool_use") => tally.count_call(&block["id"]),
            Some("text") => tally.answer = text(&block["text"]),
            _ => {}
        }
    }
}
