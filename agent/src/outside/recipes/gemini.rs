//! Gemini CLI.

use futures_util::FutureExt;
use serde_json::Value;
use ws_pty::screen::Screen;

use super::{Home, Recipe, Seat, SeatRequest, ToolCommand};
use crate::outside::State;
use crate::outside::conversations::Storage;
use crate::outside::input_box::{InputBox, PromptedBox};
use crate::outside::watch::{LogFinder, LogFormat, Observation, Tally, WatchContext, items, number, text};
use ws_log::event::{CallStatus, Usage};
use ws_log::outside::seat::Whereabouts;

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
    input_box: |screen| INPUT_BOX.find(screen),
    resume: "--resume",
    storage: Storage::Logs(LOGS),
};

const LOGS: LogFormat = LogFormat { folder: ".gemini/tmp", depth: 3, locate, count };
/// The star is its sign while it approves everything.
const INPUT_BOX: PromptedBox = PromptedBox { prompts: &[" > ", " * "], placeholder: Some("Type your message or @") };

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

fn seat(request: &SeatRequest) -> Option<Seat> {
    let arguments = &request.arguments;
    if arguments.first().is_some_and(|first| COMMANDS.contains(&first.as_str())) {
        return None;
    }
    let names_session = |word: &String| ["-r", "--resume", "--session"].iter().any(|option| word.starts_with(option));
    // Only a session whose id is known has a log that can be told from the others.
    let mut own = Vec::new();
    let id = match arguments.iter().position(names_session) {
        Some(at) => arguments.get(at + 1).filter(|id| uuid::Uuid::parse_str(id).is_ok()).cloned().unwrap_or_default(),
        None => {
            let id = uuid::Uuid::new_v4().to_string();
            own = vec!["--session-id".into(), id.clone()];
            id
        }
    };
    Some(Seat { arguments: own, env: Vec::new(), watch: Box::new(|context| watch(context, id).boxed_local()) })
}

async fn watch(context: WatchContext, id: String) {
    let mut logs = LogFinder::new(HOME.folder(&context.env), LOGS);
    let observe = move |screen: &Screen| {
        let is_asking =
            INPUT_BOX.find(screen) == InputBox::Absent && ws_pty::packed::screen_text(screen).contains("1. Allow once");
        let state = match screen.header.title.chars().next() {
            // Its title does not always change for a question.
            _ if is_asking => State::NeedsPerson,
            Some('✋') => State::NeedsPerson,
            Some('✦' | '⏲') => State::Working,
            _ => State::Idle,
        };
        Observation { state, log: logs.find(id.split('-').next().unwrap_or_default()) }
    };
    context.follow_log(observe, LOGS).await;
}

fn locate(record: &Value, whereabouts: &mut Whereabouts) {
    if let Some(id) = record["sessionId"].as_str() {
        whereabouts.conversation = Some(id.into());
    }
}

fn count(record: &Value, tally: &mut Tally) {
    let tokens = &record["tokens"];
    if record["type"] == "user"
        && let Some(task) = record["content"][0]["text"].as_str()
        && !task.starts_with('<')
    {
        tally.add_prompt(&record["id"], task);
    }
    if tokens.is_object() {
        let output = number(&tokens["output"]).saturating_add(number(&tokens["thoughts"]));
        let usage =
            Usage { input: number(&tokens["input"]), cached: number(&tokens["cached"]), cache_written: 0, output };
        tally.usage.insert(text(&record["id"]), usage);
        tally.add_reply(&record["id"], &text(&record["content"]));
    }
    for call in items(&record["toolCalls"]) {
        if call["name"] == "run_shell_command" {
            tally.count_command(&call["id"]);
            continue;
        }
        tally.begin_call(&call["id"], &text(&call["displayName"]), &call["args"]);
        let status = match call["status"].as_str() {
            Some("success") => CallStatus::Done,
            Some("error") => CallStatus::Failed,
            Some("cancelled") => CallStatus::Interrupted,
            _ => continue,
        };
        tally.end_call(&call["id"], status, &text(&call["resultDisplay"]));
    }
}
