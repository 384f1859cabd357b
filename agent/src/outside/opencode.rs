//! OpenCode.

use std::collections::HashSet;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;

use super::watch::{Scene, Tally, number, text};
use super::{Form, Home, Recipe, Seat, State, shim};
use crate::event::Usage;
use crate::provider::{Clients, Proxies};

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
        Home {
            variable: "XDG_STATE_HOME",
            default: ".local/state",
            logins: &[],
            settings: &[],
            holding_keys: &[],
            state: None,
        },
        Home {
            variable: "XDG_DATA_HOME",
            default: ".local/share",
            logins: &["opencode/auth.json"],
            settings: &[],
            holding_keys: &[],
            state: None,
        },
        Home {
            variable: "XDG_CONFIG_HOME",
            default: ".config",
            logins: &[],
            settings: &["opencode/opencode.json", "opencode/opencode.jsonc", "opencode/AGENTS.md"],
            holding_keys: &[],
            state: None,
        },
    ],
    route: |route| route.shell(&["SHELL"], shim::SHELLS).into(),
    // Its MCP servers and formatters do not go through a shell, so every script is a command.
    recognise: |script| Some(Form { command: script.into(), script: script.into(), call: None }),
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

#[derive(Default)]
struct Known {
    tally: Tally,
    busy_sessions: HashSet<String>,
    /// Each with its session.
    questions: HashSet<(String, String)>,
    latest_prompt: String,
}

async fn watch(scene: Scene, port: u16, password: String) {
    let (url, mut known) = (format!("http://127.0.0.1:{port}/event"), Known::default());
    let Ok(client) = Clients::default().get(&url, Proxies::default()) else { return };
    loop {
        tokio::time::sleep(CONNECT_PAUSE).await;
        let request = client.get(&url).basic_auth("ws", Some(&password)).send();
        let Ok(Ok(response)) = tokio::time::timeout(CONNECT_PATIENCE, request).await else { continue };
        let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
        while let Some(Ok(event)) = events.next().await {
            known.take(&serde_json::from_str(&event.data.unwrap_or_default()).unwrap_or_default());
            let state = match (known.questions.is_empty(), known.busy_sessions.is_empty()) {
                (false, _) => State::NeedsPerson,
                (_, false) => State::Working,
                _ => State::Idle,
            };
            scene.tell(known.tally.sign(state));
        }
    }
}

impl Known {
    fn take(&mut self, event: &Value) {
        let (about, tally) = (&event["properties"], &mut self.tally);
        let (session, info, part) = (text(&about["sessionID"]), &about["info"], &about["part"]);
        match event["type"].as_str().unwrap_or_default() {
            "session.status" if about["status"]["type"] == "idle" => {
                self.questions.retain(|(_, asked_in)| *asked_in != session);
                self.busy_sessions.remove(&session);
            }
            "session.status" => _ = self.busy_sessions.insert(session),
            "permission.asked" | "question.asked" => _ = self.questions.insert((text(&about["id"]), session)),
            "permission.replied" | "question.replied" | "question.rejected" => {
                self.questions.remove(&(text(&about["requestID"]), session));
            }
            "message.updated" if info["role"] == "user" => self.latest_prompt = text(&info["id"]),
            "message.updated" => {
                let counts = ["/input", "/cache/read", "/cache/write", "/output", "/reasoning"];
                let [fresh, cached, cache_written, said, thought] =
                    counts.map(|at| info["tokens"].pointer(at).map_or(0, number));
                let input = fresh.saturating_add(cached).saturating_add(cache_written);
                tally.usage.insert(
                    text(&info["id"]),
                    Usage { input, cached, cache_written, output: said.saturating_add(thought) },
                );
                tally.costs.extend(info["cost"].as_f64().map(|cost| (text(&info["id"]), cost)));
            }
            "message.part.updated" if part["type"] == "tool" => _ = tally.calls.insert(text(&part["callID"])),
            "message.part.updated" if part["type"] == "text" => {
                *(if part["messageID"] == self.latest_prompt { &mut tally.task } else { &mut tally.answer }) =
                    text(&part["text"]);
            }
            _ => {}
        }
    }
}
