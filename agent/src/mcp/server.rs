//! One MCP server, and the task that holds its connection.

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
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{debug, warn};
use ws_log::event::ToolSpec;

use super::process::Process;
use super::{Definition, PREFIX, Transport};
use crate::provider::{Clients, Proxies};

/// A prompt waits this long for a server that is starting, and then goes without it.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(4);
/// `npx` may have to fetch the server first.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
/// A shorter value could well be an ordinary word of an error.
const MIN_SECRET_BYTES: usize = 8;
const MAX_NAME_BYTES: usize = 64;

pub struct Tool {
    /// The tool as the model knows it.
    pub spec: ToolSpec,
    /// Its name on the server.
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
    let plain = whole.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    if plain == whole && plain.len() <= MAX_NAME_BYTES {
        return plain;
    }
    format!("{:.55}_{:.8}", plain, crate::files::sha256(whole.as_bytes()))
}

impl Server {
    pub(super) fn start(definition: Definition, clients: &Clients) -> Arc<Self> {
        let client = match &definition.transport {
            Transport::Http { url, .. } => Some(clients.get(url, Proxies::from_env(&definition.inherited))),
            Transport::Stdio { .. } => None,
        };
        let state = watch::Sender::new(State::Starting);
        let now = Instant::now();
        let server = Arc::new(Self { definition, state, started: now, used: Mutex::new(now), stop: Notify::new() });
        tokio::spawn(server.clone().run(client));
        server
    }

    /// Keeps the connection until the server retires. One that fails stays failed until then, and is not started again.
    async fn run(self: Arc<Self>, client: Option<Result<reqwest::Client>>) {
        let mut process = None;
        let mut retirement = std::pin::pin!(self.retirement());
        let serve = async {
            let service = match client {
                Some(client) => timeout(START_TIMEOUT, self.connect(client?)).await,
                None => {
                    let pipes = process.insert(Process::spawn(&self.definition)?).take_pipes()?;
                    timeout(START_TIMEOUT, async { ().serve(pipes).await.context("it did not start") }).await
                }
            };
            self.serve(service.ok().context("it did not answer in 60 s")??).await
        };
        let failure = tokio::select! {
            ended = serve => Some(ended.err().unwrap_or_else(|| anyhow!("it has ended"))),
            () = &mut retirement => None,
        };
        let last_words = match process {
            Some(process) => process.end().await,
            None => String::new(),
        };
        if let Some(failure) = failure {
            // The reason can quote the server's output, so only the person is told it.
            warn!(server = self.definition.name, "an MCP server failed");
            let mut reason = format!("{failure:#}");
            if !last_words.is_empty() {
                reason += &format!("; it said: {last_words}");
            }
            self.state.send_replace(State::Failed(self.without_secrets(reason)));
            retirement.await;
        }
        self.state.send_replace(State::Retired);
    }

    /// Errors quote addresses and settings, and these words are stored.
    fn without_secrets(&self, mut words: String) -> String {
        let mut secrets: Vec<&str> = Vec::new();
        match &self.definition.transport {
            Transport::Stdio { env, .. } => secrets.extend(env.values().map(String::as_str)),
            Transport::Http { url, headers } => {
                secrets.extend(headers.values().map(String::as_str));
                if let Some(query) = url.split('?').nth(1) {
                    secrets.push(query);
                }
            }
        }
        for secret in secrets {
            if secret.len() >= MIN_SECRET_BYTES {
                words = words.replace(secret, "[hidden]");
            }
        }
        words
    }

    /// Returns once the server has been idle for too long, or is told to stop.
    async fn retirement(&self) {
        loop {
            let deadline = *self.used.lock() + IDLE_TIMEOUT;
            if deadline <= Instant::now() || timeout_at(deadline, self.stop.notified()).await.is_ok() {
                return;
            }
        }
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
            timeout(START_TIMEOUT, service.list_all_tools()).await.ok().context("it did not list its tools")?;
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
        service.waiting().await?;
        Ok(())
    }

    pub(super) fn touch(&self) {
        *self.used.lock() = Instant::now();
    }

    pub(super) async fn end(&self) {
        self.stop.notify_one();
        self.wait_until(|state| matches!(state, State::Retired)).await;
    }

    async fn wait_until(&self, is_reached: impl FnMut(&State) -> bool) {
        self.state.subscribe().wait_for(is_reached).await.expect("the server holds the sender of its own state");
    }

    pub(super) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// The server's state once it has started, or has had its moment to.
    pub async fn settled(&self) -> State {
        let started = self.wait_until(|state| !matches!(state, State::Starting));
        if timeout_at(self.started + PROMPT_TIMEOUT, started).await.is_err() {
            debug!(server = self.definition.name, "an MCP server is still starting");
        }
        self.state()
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<CallToolResult> {
        let name = &self.definition.name;
        let State::Ready(peer, _) = self.state() else { bail!("the MCP server {name} is not running") };
        let call = peer.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result =
            timeout(CALL_TIMEOUT, call).await.ok().with_context(|| format!("{name} did not answer in 10 minutes"))?;
        result.map_err(|error| anyhow!("the MCP server {name} failed: {}", self.without_secrets(error.to_string())))
    }
}
