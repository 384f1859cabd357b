//! OpenCode.

use std::collections::HashSet;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use tracing::warn;

use super::{Home, Recipe, Seat, ToolCommand};
use crate::outside::watch::{Tally, WatchContext, number, text};
use crate::outside::{State, shim};
use crate::provider::{Clients, Proxies};
use ws_log::event::Usage;

pub const RECIPE: Recipe = Recipe {
    name: "opencode",
    title: "OpenCode",
    acp: &["opencode", "acp"],
    package: "opencode-ai",
    login: "run `opencode auth login`",
    keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"],
    variables: &["OPENCODE_"],
    hosts: &[
        "opencode.ai",
        "models.opencode.ai",
        "models.dev",
        "api.anthropic.com",
        "api.openai.com",
        "chatgpt.com",
        "auth.openai.com",
        "generativelanguage.googleapis.com",
        "openrouter.ai",
        "api.githubcopilot.com",
    ],
    unneeded_hosts: &[],
    project_files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
        ".opencode/tool",
        ".opencode/tools",
    ],
    homes: &[
        Home::empty("XDG_STATE_HOME", ".local/state"),
        Home { logins: &["opencode/auth.json"], ..Home::empty("XDG_DATA_HOME", ".local/share") },
        Home {
            settings: &["opencode/opencode.json", "opencode/opencode.jsonc", "opencode/AGENTS.md"],
            ..Home::empty("XDG_CONFIG_HOME", ".config")
        },
    ],
    route: |route| route.replace_shell("SHELL", shim::SHELLS),
    // Its MCP servers and formatters do not go through a shell, so every script is a command.
    recognise: |script| Some(ToolCommand { command: script.into(), script: script.into(), call: None }),
    counts_last_request_only: true,
    sandboxed_modes: &[],
    mode_when_confined: None,
    seat,
};

/// A request that comes while it starts up is never answered.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_PAUSE: Duration = Duration::from_millis(300);

/// Its interface publishes events only over HTTP, so it is given a port on loopback and a password.
fn seat(arguments: &[String]) -> Option<Seat> {
    let is_command = arguments.first().is_some_and(|first| !first.starts_with('-') && !Path::new(first).is_dir());
    if is_command || arguments.iter().any(|word| word.starts_with("--port")) {
        return None;
    }
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr()).ok()?.port();
    let password = uuid::Uuid::new_v4().to_string();
    Some(Seat {
        arguments: vec!["--port".into(), port.to_string()],
        env: vec![("OPENCODE_SERVER_USERNAME", "ws".into()), ("OPENCODE_SERVER_PASSWORD", password.clone())],
        watch: Box::new(move |scene| watch(scene, port, password).boxed_local()),
    })
}

/// What its events have told so far.
#[derive(Default)]
struct Activity {
    tally: Tally,
    busy_sessions: HashSet<String>,
    questions: HashSet<OpenQuestion>,
    /// The id of the person's last message.
    latest_prompt: String,
}

#[derive(PartialEq, Eq, Hash)]
struct OpenQuestion {
    id: String,
    session: String,
}

async fn watch(scene: WatchContext, port: u16, password: String) {
    let url = format!("http://127.0.0.1:{port}/event");
    let client = match Clients::default().get(&url, Proxies::default()) {
        Ok(client) => client,
        Err(error) => {
            warn!(%error, "OpenCode's events cannot be followed");
            return;
        }
    };
    let mut activity = Activity::default();
    loop {
        tokio::time::sleep(CONNECT_PAUSE).await;
        let request = client.get(&url).basic_auth("ws", Some(&password)).send();
        let Ok(Ok(response)) = tokio::time::timeout(CONNECT_PATIENCE, request).await else { continue };
        let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
        while let Some(Ok(event)) = events.next().await {
            activity.apply(&serde_json::from_str(&event.data.unwrap_or_default()).unwrap_or_default());
            scene.tell(activity.tally.sign(activity.state()));
        }
    }
}

impl Activity {
    fn state(&self) -> State {
        if !self.questions.is_empty() {
            State::NeedsPerson
        } else if !self.busy_sessions.is_empty() {
            State::Working
        } else {
            State::Idle
        }
    }

    fn apply(&mut self, event: &Value) {
        let about = &event["properties"];
        let session = text(&about["sessionID"]);
        match event["type"].as_str().unwrap_or_default() {
            "session.status" if about["status"]["type"] == "idle" => {
                self.questions.retain(|question| question.session != session);
                self.busy_sessions.remove(&session);
            }
            "session.status" => {
                self.busy_sessions.insert(session);
            }
            "permission.asked" | "question.asked" => {
                self.questions.insert(OpenQuestion { id: text(&about["id"]), session });
            }
            "permission.replied" | "question.replied" | "question.rejected" => {
                self.questions.remove(&OpenQuestion { id: text(&about["requestID"]), session });
            }
            "message.updated" => self.apply_message(&about["info"]),
            "message.part.updated" => self.apply_part(&about["part"]),
            _ => {}
        }
    }

    fn apply_message(&mut self, message: &Value) {
        let id = text(&message["id"]);
        if message["role"] == "user" {
            self.latest_prompt = id;
            return;
        }
        let tokens = &message["tokens"];
        let cached = number(&tokens["cache"]["read"]);
        let cache_written = number(&tokens["cache"]["write"]);
        let input = number(&tokens["input"]).saturating_add(cached).saturating_add(cache_written);
        let output = number(&tokens["output"]).saturating_add(number(&tokens["reasoning"]));
        self.tally.usage.insert(id.clone(), Usage { input, cached, cache_written, output });
        if let Some(cost) = message["cost"].as_f64() {
            self.tally.costs.insert(id, cost);
        }
    }

    fn apply_part(&mut self, part: &Value) {
        match part["type"].as_str() {
            Some("tool") => self.tally.count_call(&part["callID"]),
            Some("text") if part["messageID"] == self.latest_prompt => self.tally.task = text(&part["text"]),
            Some("text") => self.tally.answer = text(&part["text"]),
            _ => {}
        }
    }
}
