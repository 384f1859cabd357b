//! One MCP server, and the task that holds its connection and its process.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Definition, PREFIX, Transport};
use crate::event::ToolSpec;
use crate::provider::{Clients, Proxies};

/// A prompt waits this long for a server that is starting, and then goes without it.
const PROMPT_PATIENCE: Duration = Duration::from_secs(4);
/// `npx` may have to fetch it first.
const START_PATIENCE: Duration = Duration::from_secs(60);
const CALL_PATIENCE: Duration = Duration::from_secs(600);
const IDLE_LIFE: Duration = Duration::from_secs(1800);
const EXIT_PATIENCE: Duration = Duration::from_millis(500);
const STDERR_BYTES: usize = 600;
const MAX_NAME_BYTES: usize = 64;

pub struct Tool {
    /// As the model knows it.
    pub spec: ToolSpec,
    pub name: String,
    pub is_read_only: bool,
}

#[derive(Clone)]
pub enum State {
    Starting,
    Ready(Peer<RoleClient>, Arc<[Tool]>),
    Failed(String),
    /// Its task is over.
    Retired,
}

pub struct Server {
    pub definition: Definition,
    state: watch::Sender<State>,
    started: Instant,
    used: Mutex<Instant>,
    stop: Notify,
}

/// Providers take only short, plain names.
pub(crate) fn plain_name(server: &str, tool: &str) -> String {
    let whole = format!("{PREFIX}{server}__{tool}");
    let plain = whole.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    if plain == whole && plain.len() <= MAX_NAME_BYTES {
        return plain;
    }
    format!("{:.55}_{:.8}", plain, crate::sha256(whole.as_bytes()))
}

async fn keep_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::new();
    while let Ok(1..) = (&mut stderr).take(4096).read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
    }
    String::from_utf8_lossy(&tail).trim().into()
}

/// Ends the server's group once our end of a pipe closes, as it does even on `kill -9`.
fn watch_over(server: &Child) -> Result<Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", "read _; kill -KILL 0"]).process_group(server.id().context("it has ended")? as i32);
    Ok(watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
}

impl Server {
    pub(super) fn start(definition: Definition, clients: &Clients) -> Arc<Self> {
        let client = match &definition.transport {
            Transport::Http { url, .. } => Some(clients.get(url, Proxies::from_env(&definition.inherited))),
            Transport::Stdio { .. } => None,
        };
        let (state, now) = (watch::Sender::new(State::Starting), Instant::now());
        let server = Arc::new(Self { definition, state, started: now, used: Mutex::new(now), stop: Notify::new() });
        tokio::spawn(server.clone().live(client));
        server
    }

    async fn live(self: Arc<Self>, client: Option<Result<reqwest::Client>>) {
        let (mut child, mut watchdog, mut stderr, mut retirement) =
            (None, None, None, std::pin::pin!(self.retirement()));
        let serve = async {
            let service = match client {
                Some(client) => timeout(START_PATIENCE, self.connect(client?)).await,
                None => {
                    let process = child.insert(self.spawn()?);
                    watchdog = Some(watch_over(process)?);
                    stderr = process.stderr.take().map(|pipe| tokio::spawn(keep_tail(pipe)));
                    let pipes = process.stdout.take().zip(process.stdin.take()).context("it has no pipes")?;
                    timeout(START_PATIENCE, async { ().serve(pipes).await.context("it did not start") }).await
                }
            };
            self.serve(service.ok().context("it did not answer in 60 s")??).await
        };
        let failure = tokio::select! {
            ended = serve => Some(ended.err().unwrap_or_else(|| anyhow!("it has ended"))),
            () = &mut retirement => None,
        };
        if let Some(mut child) = child {
            // Its input is closed by now, which asks it to leave.
            _ = timeout(EXIT_PATIENCE, child.wait()).await;
            drop(watchdog);
            _ = child.kill().await;
        }
        if let Some(failure) = failure {
            let said = async { timeout(EXIT_PATIENCE, stderr?).await.ok()?.ok().filter(|said| !said.is_empty()) };
            let said = said.await.map(|said| format!("; it said: {said}")).unwrap_or_default();
            self.state.send_replace(State::Failed(self.without_secrets(format!("{failure:#}{said}"))));
            retirement.await;
        }
        self.state.send_replace(State::Retired);
    }

    /// Errors quote addresses and settings, and these words are stored.
    fn without_secrets(&self, words: String) -> String {
        let secrets: Vec<&str> = match &self.definition.transport {
            Transport::Stdio { env, .. } => env.values().map(String::as_str).collect(),
            Transport::Http { url, headers } => {
                headers.values().map(String::as_str).chain(url.split('?').nth(1)).collect()
            }
        };
        secrets.into_iter().filter(|it| it.len() >= 8).fold(words, |words, secret| words.replace(secret, "[hidden]"))
    }

    async fn retirement(&self) {
        loop {
            let deadline = *self.used.lock() + IDLE_LIFE;
            if deadline <= Instant::now() || timeout_at(deadline, self.stop.notified()).await.is_ok() {
                return;
            }
        }
    }

    fn spawn(&self) -> Result<Child> {
        let Definition { transport: Transport::Stdio { command, args, env }, cwd, inherited, .. } = &self.definition
        else {
            bail!("it has no command")
        };
        let program = which::which_in(command, env.get("PATH").or(inherited.get("PATH")), cwd);
        let mut process = Command::new(program.ok().with_context(|| format!("{command} is not installed"))?);
        process.args(args).env_clear().envs(inherited).envs(env).current_dir(cwd).process_group(0);
        Ok(process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    async fn connect(&self, client: reqwest::Client) -> Result<RunningService<RoleClient, ()>> {
        let Transport::Http { url, headers } = &self.definition.transport else { bail!("it has no url") };
        let headers = headers.iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        let config = config.custom_headers(headers.collect::<Result<_>>().context("a header is not valid")?);
        ().serve(StreamableHttpClientTransport::with_client(client, config)).await.context("it cannot be reached")
    }

    async fn serve(&self, service: RunningService<RoleClient, ()>) -> Result<()> {
        let listed =
            timeout(START_PATIENCE, service.list_all_tools()).await.ok().context("it did not list its tools")?;
        let tool = |tool: rmcp::model::Tool| Tool {
            spec: ToolSpec {
                name: plain_name(&self.definition.name, &tool.name),
                description: tool.description.unwrap_or_default().into(),
                parameters: Value::Object((*tool.input_schema).clone()),
            },
            is_read_only: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
            name: tool.name.into(),
        };
        let tools = listed.context("it did not list its tools")?.into_iter().map(tool).collect();
        self.state.send_replace(State::Ready(service.peer().clone(), tools));
        Ok(service.waiting().await.map(drop)?)
    }

    pub(super) fn touch(&self) {
        *self.used.lock() = Instant::now();
    }

    pub(super) async fn end(&self) {
        self.stop.notify_one();
        _ = self.state.subscribe().wait_for(|state| matches!(state, State::Retired)).await;
    }

    pub(super) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Its state once it has started, or has had its moment to.
    pub async fn settled(&self) -> State {
        let mut state = self.state.subscribe();
        _ = timeout_at(self.started + PROMPT_PATIENCE, state.wait_for(|state| !matches!(state, State::Starting))).await;
        self.state()
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<CallToolResult> {
        let name = &self.definition.name;
        let State::Ready(peer, _) = self.state() else { bail!("the MCP server {name} is not running") };
        let call = peer.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result =
            timeout(CALL_PATIENCE, call).await.ok().with_context(|| format!("{name} did not answer in 10 minutes"))?;
        result.map_err(|error| anyhow!("the MCP server {name} failed: {}", self.without_secrets(error.to_string())))
    }
}
