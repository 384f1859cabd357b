//! A process between `ws` and `opencode acp`, which adds OpenCode's sub-agents and questions to what it says.
//!
//! OpenCode tells of those only over HTTP, so a sub-agent that asks for permission would wait for good. This follows its
//! events and speaks for it in ACP. It runs beside OpenCode, and so shares its sandbox and outlives the server.

mod questions;
mod translation;

use std::cell::RefCell;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, Notify};

use self::translation::{Post, Translation};
use super::Dialect;
use crate::outside::Profile;
use crate::provider::{Client, Clients, Proxies};

/// The first argument that makes `ws` this process. OpenCode's command line follows it.
pub const ARGUMENT: &str = "__opencode";
/// Whoever has this variable's value can drive OpenCode over HTTP.
pub const PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";
/// The notification that has the tokens of one of a sub-agent's replies.
pub(super) const USAGE: &str = "_ws/usage";

const USER: &str = "ws";
const HTTP_PATIENCE: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(300);

struct Bridge {
    client: Client,
    url: String,
    password: String,
    translation: RefCell<Translation>,
    output: Mutex<Stdout>,
    /// A request that comes while OpenCode starts up is never answered, so its first line is awaited.
    has_spoken: Notify,
}

/// A command line that a person has added to may name a port already, or be another program's.
pub fn is_needed_by(profile: &Profile) -> bool {
    Dialect::of(profile) == Dialect::OpenCode && profile.config.acp.last().is_some_and(|word| word == "acp")
}

pub async fn run(command: Vec<OsString>) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("this mode is for ws's own use")?;
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let _claim = ws_pty::sandbox::keep_unpublished(port);
    let url = format!("http://127.0.0.1:{port}");
    let password = std::env::var(PASSWORD).unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
    let search_path = std::env::var("PATH").ok();
    let command = ws_sys::processes::command(program, arguments, search_path.as_deref(), ".".as_ref());
    let mut opencode = Command::from(command)
        .args(["--hostname", "127.0.0.1", "--port", &port.to_string()])
        .envs([("OPENCODE_SERVER_USERNAME", USER), (PASSWORD, &password), ("OPENCODE_ENABLE_QUESTION_TOOL", "1")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    let input = opencode.stdin.take().context("OpenCode has no input")?;
    let output = opencode.stdout.take().context("OpenCode has no output")?;
    let bridge = Bridge {
        client: Clients::default().get(&url, Proxies::default())?,
        url,
        password,
        translation: RefCell::default(),
        output: Mutex::new(tokio::io::stdout()),
        has_spoken: Notify::new(),
    };
    tokio::select! {
        passed = bridge.pass_output(output) => passed?,
        Err(error) = bridge.pass_input(input) => return Err(error),
        Err(error) = bridge.follow_events() => return Err(error),
    }
    Ok(opencode.wait().await?.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

impl Bridge {
    async fn say(&self, line: &[u8]) -> Result<()> {
        let mut output = self.output.lock().await;
        output.write_all(&[line, b"\n"].concat()).await?;
        Ok(output.flush().await?)
    }

    async fn pass_output(&self, output: ChildStdout) -> Result<()> {
        let mut lines = BufReader::new(output).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            self.has_spoken.notify_one();
            self.say(&line).await?;
        }
        Ok(())
    }

    /// What is meant for a sub-agent, and the answer to a question, goes over HTTP.
    async fn pass_input(&self, mut input: ChildStdin) -> Result<()> {
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let post = self.translation.borrow_mut().post_for(&serde_json::from_slice(&line).unwrap_or_default());
            match post {
                Some(post) => self.post(post).await,
                None => input.write_all(&[&line[..], b"\n"].concat()).await?,
            }
        }
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}/{path}", self.url)).basic_auth(USER, Some(&self.password))
    }

    async fn post(&self, Post { path, body }: Post) {
        let sent = self.request(Method::POST, &path).json(&body).timeout(HTTP_PATIENCE).send().await;
        // This process has no log, and the end of its errors is shown if the agent fails.
        if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
            eprintln!("OpenCode did not take an answer: {}", error.without_url());
        }
    }

    async fn follow_events(&self) -> Result<()> {
        self.has_spoken.notified().await;
        loop {
            let connecting = self.request(Method::GET, "global/event").send();
            if let Ok(Ok(response)) = tokio::time::timeout(HTTP_PATIENCE, connecting).await {
                let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
                while let Some(Ok(event)) = events.next().await {
                    let event: Value = serde_json::from_str(&event.data.unwrap_or_default()).unwrap_or_default();
                    let messages = self.translation.borrow_mut().messages_for(&event);
                    for message in messages {
                        self.say(message.to_string().as_bytes()).await?;
                    }
                }
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}
