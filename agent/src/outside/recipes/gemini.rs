//! Gemini CLI.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, ToolCommand};
use crate::outside::State;
use crate::outside::watch::{LogFinder, Observation, Tally, WatchContext, items, number, text};
use ws_log::event::Usage;

const HOME: Home = Home {
    variable: "GEMINI_CLI_HOME",
    default: "",
    logins: &[".gemini/oauth_creds.json"],
    settings: &[".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/.env", ".gemini/trustedFolders.json"],
    holding_keys: &[],
    state: None,
};

pub const RECIPE: Recipe = Recipe {
    name: "gemini",
    title: "Gemini CLI",
    acp: &["gemini", "--acp"],
    package: "@google/gemini-cli",
    login: "run `gemini` and sign in, or set GEMINI_API_KEY",
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    variables: &["GEMINI_", "GOOGLE_GEMINI_", "GOOGLE_VERTEX_", "GOOGLE_CLOUD_"],
    hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
        "accounts.google.com",
    ],
    unneeded_hosts: &["play.googleapis.com"],
    project_files: &[".gemini/settings.json", ".gemini/.env"],
    homes: &[HOME],
    route: |route| route.put_first_on_path("bash"),
    recognise,
    counts_last_request_only: false,
    sandboxed_modes: &[],
    mode_when_confined: None,
    seat,
};

/// With one of these as its first argument it has no interface.
const COMMANDS: &[&str] = &["extension", "extensions", "gemma", "hook", "hooks", "mcp", "skill", "skills"];

fn recognise(script: &str) -> Option<ToolCommand> {
    let (start, rest) = script.split_once("' EXIT\n")?;
    if !start.contains("_bgpids_file=") {
        return None;
    }
    let (command, _) = rest.rsplit_once("\n)\n__code")?;
    Some(ToolCommand { command: command.into(), script: script.into(), call: None })
}

fn seat(arguments: &[String]) -> Option<Seat> {
    if arguments.first().is_some_and(|first| COMMANDS.contains(&first.as_str())) {
        return None;
    }
    let resumes =
        arguments.iter().any(|word| ["-r", "--resume", "--session"].iter().any(|option| word.starts_with(option)));
    // Only a session whose id is known has a log that can be told from the others.
    let id = if resumes { String::new() } else { uuid::Uuid::new_v4().to_string() };
    let own = if resumes { Vec::new() } else { vec!["--session-id".into(), id.clone()] };
    Some(Seat { arguments: own, env: Vec::new(), watch: Box::new(|scene| watch(scene, id).boxed_local()) })
}

async fn watch(scene: WatchContext, id: String) {
    let mut logs = LogFinder::new(HOME.folder(&scene.env).unwrap_or_default().join(".gemini/tmp"), 3);
    let observe = move |screen: &Screen| {
        let state = match screen.header.title.chars().next() {
            // Its title does not always change for a question.
            Some('✦') if ws_pty::packed::screen_text(screen).contains("1. Allow once") => State::NeedsPerson,
            Some('✋') => State::NeedsPerson,
            Some('✦' | '⏲') => State::Working,
            _ => State::Idle,
        };
        Observation { state, log: logs.find(id.split('-').next().unwrap_or_default()) }
    };
    scene.follow_log(observe, count).await;
}

fn count(record: &Value, tally: &mut Tally) {
    let tokens = &record["tokens"];
    if record["type"] == "user"
        && let Some(task) = record["content"][0]["text"].as_str()
        && !task.starts_with('<')
    {
        tally.task = task.into();
    }
    if tokens.is_object() {
        let output = number(&tokens["output"]).saturating_add(number(&tokens["thoughts"]));
        let usage =
            Usage { input: number(&tokens["input"]), cached: number(&tokens["cached"]), cache_written: 0, output };
        tally.usage.insert(text(&record["id"]), usage);
        tally.answer = text(&record["content"]);
    }
    for call in items(&record["toolCalls"]) {
        tally.count_call(&call["id"]);
    }
}
