//! Asking an agent which conversations it has, in a process that lasts only for that.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tracing::debug;
use ws_log::event::Millis;

use super::channel::{Incoming, parse};
use super::quota::time_of;
use crate::outside::watch::items;

const PATIENCE: Duration = Duration::from_secs(60);
/// An agent ends by itself at the end of its input, and then takes its own children with it.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// Agents list the latest first, and nobody looks further back than this.
const MAX_CONVERSATIONS: usize = 1000;

/// A conversation that an agent has stored.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedConversation {
    /// The agent's own id for it.
    pub id: String,
    pub title: Option<String>,
    pub updated_at: Option<Millis>,
}

struct Streams {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

/// Lists the conversations in `folder` of the agent that `command` starts. It fails for an agent that cannot list them.
pub async fn list_conversations(mut command: Command, folder: &Path) -> Result<Vec<ListedConversation>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut process = command.spawn().context("the agent cannot be started")?;
    let input = process.stdin.take().context("the agent has no input")?;
    let output = BufReader::new(process.stdout.take().context("the agent has no output")?);
    let listed = tokio::time::timeout(PATIENCE, Streams { input, output }.list(folder)).await;
    if tokio::time::timeout(EXIT_PATIENCE, process.wait()).await.is_err()
        && let Err(error) = process.kill().await
    {
        debug!(%error, "an agent that was asked for its conversations cannot be ended");
    }
    listed.ok().with_context(|| format!("the agent did not answer in {} s", PATIENCE.as_secs()))?
}

impl Streams {
    async fn list(mut self, folder: &Path) -> Result<Vec<ListedConversation>> {
        let agent = self.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await?;
        let can_list = agent["agentCapabilities"]["sessionCapabilities"]["list"].is_object();
        ensure!(can_list, "the agent does not list its conversations");
        let mut conversations = Vec::new();
        let mut params = json!({"cwd": folder});
        loop {
            let page = self.call("session/list", params.clone()).await?;
            for session in items(&page["sessions"]) {
                let id = session["sessionId"].as_str().context("the agent listed a conversation with no id")?.into();
                let title = session["title"].as_str().map(String::from);
                conversations.push(ListedConversation { id, title, updated_at: time_of(&session["updatedAt"]) });
            }
            let cursor = &page["nextCursor"];
            if cursor.is_null() || *cursor == params["cursor"] || conversations.len() >= MAX_CONVERSATIONS {
                return Ok(conversations);
            }
            params["cursor"] = cursor.clone();
        }
    }

    /// Only one request is open at a time, so its method serves as its id.
    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        self.input.write_all(format!("{request}\n").as_bytes()).await.context("the agent ended early")?;
        loop {
            let mut line = Vec::new();
            ensure!(self.output.read_until(b'\n', &mut line).await? > 0, "the agent ended early");
            match parse(&line) {
                Incoming::Response { id, result: Ok(result) } if id == method => return Ok(result),
                Incoming::Response { id, result: Err(error) } if id == method => bail!("{}", error.message),
                _ => {}
            }
        }
    }
}
