//! Claude Code.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::watch::{Finder, Scene, Tally, number, text};
use super::{Form, Home, Recipe, Seat, State};
use crate::event::Usage;

const HOME: Home = Home {
    variable: "CLAUDE_CONFIG_DIR",
    default: ".claude",
    logins: &[".credentials.json"],
    settings: &["settings.json", "CLAUDE.md", "agents", "commands", "skills", "hooks", "plugins", "rules"],
    holding_keys: &[],
    state: Some((
        ".claude.json",
        &["customApiKeyResponses", "hasCompletedOnboarding", "mcpServers", "oauthAccount", "primaryApiKey"],
    )),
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
    route: |route| {
        let [real, (_, shim)] = route.shell(&["CLAUDE_CODE_SHELL", "SHELL"], &["bash", "zsh"]);
        vec![real, ("CLAUDE_CODE_SHELL", shim)]
    },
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

fn recognise(script: &str) -> Option<Form> {
    let (start, file) = script.rsplit_once(TAIL)?;
    let with_input = format!("{}{TAIL}{file}", start.strip_suffix(" < /dev/null").unwrap_or(start));
    Some(Form { command: command(script)?, script: with_input, call: None })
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
async fn watch(scene: Scene) {
    let (home, mut logs, mut own) = (HOME.folder(&scene.env).unwrap_or_default(), Finder::default(), None);
    let look = move |_: &Screen| {
        let file = |pid: i32| Some(home.join(format!("sessions/{pid}.json"))).filter(|path| path.exists());
        own = own.take().or_else(|| ws_pty::descendants().into_iter().find_map(file));
        let status = own.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        let status: Value = status.unwrap_or_default();
        let state = match status["status"].as_str() {
            Some("busy") => State::Working,
            Some("waiting") => State::NeedsPerson,
            _ => State::Idle,
        };
        (state, logs.find(&home.join("projects"), 2, &text(&status["sessionId"])))
    };
    scene.follow_log(look, count).await;
}

fn count(record: &Value, tally: &mut Tally) {
    let (message, usage) = (&record["message"], &record["message"]["usage"]);
    if record["type"] == "user" && message["content"].as_str().is_some_and(|it| !it.starts_with('<')) {
        tally.task = text(&message["content"]);
    }
    if record["type"] != "assistant" {
        return;
    }
    let [fresh, cached, cache_written, output] =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
            .map(|name| number(&usage[name]));
    let input = fresh.saturating_add(cached).saturating_add(cache_written);
    tally.usage.insert(text(&message["id"]), Usage { input, cached, cache_written, output });
    for block in message["content"].as_array().into_iter().flatten() {
        match block["type"].as_str() {
            Some("tool_use") => _ = tally.calls.insert(text(&block["id"])),
            Some("text") => tally.answer = text(&block["text"]),
            _ => {}
        }
    }
}
