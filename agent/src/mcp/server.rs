//! One MCP server, and the task that holds its connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, GetPromptRequestParams, ReadResourceRequestParams};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{debug, warn};

use super::connection::{Changes, Connection, Opening};
use super::content::{Answer, Content};
use super::listing::{Listing, Tool};
use super::process::Process;
use super::prompts::Prompt;
use super::remote::Remote;
use super::{Definition, Transport, failure};
use crate::files::blocking;
use crate::safety::piped::last_words;

/// `npx` or `docker` may have to fetch the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const RELIST_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
/// A shorter value could well be an ordinary word of an error.
const MIN_SECRET_BYTES: usize = 8;

/// How long to wait for a server that is starting, counted from its start.
#[derive(Clone, Copy)]
pub enum Patience {
    /// A person is waiting, and can ask again once the server is there.
    Moment,
    /// Nobody is there to ask again, but a server that is stuck must not hold the work up for long.
    Unattended,
    /// Nothing can be done without this server.
    UntilStarted,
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
    /// A server that is a program has none, and nor has one whose address is not valid.
    pub(super) remote: Option<Arc<Remote>>,
    state: watch::Sender<State>,
    prompts: Mutex<Vec<Prompt>>,
    changes: Changes,
    /// The count of changes that the lists are up to. It is locked while they are fetched.
    listed_at: tokio::sync::Mutex<u64>,
    started: Instant,
    has_timed_out: AtomicBool,
    used: Mutex<Instant>,
    stop: Notify,
}

fn is_path(value: &str) -> bool {
    value.starts_with('/') && std::path::Path::new(value).exists()
}

impl Server {
    pub(super) fn start(definition: Definition, remote: Result<Option<Remote>>) -> Arc<Self> {
        let (remote, mistake) = match remote {
            Ok(remote) => (remote.map(Arc::new), None),
            Err(mistake) => (None, Some(mistake)),
        };
        let server = Arc::new(Self {
            definition,
            remote,
            state: watch::Sender::new(State::Starting),
            prompts: Mutex::default(),
            changes: Changes::default(),
            listed_at: tokio::sync::Mutex::default(),
            started: Instant::now(),
            has_timed_out: AtomicBool::new(false),
            used: Mutex::new(Instant::now()),
            stop: Notify::new(),
        });
        tokio::spawn(server.clone().run(mistake));
        server
    }

    /// Keeps the connection until the server retires. One that fails stays failed until then.
    async fn run(self: Arc<Self>, mistake: Option<anyhow::Error>) {
        let mut process = None;
        let mut retirement = std::pin::pin!(self.retirement());
        let failure = match mistake {
            Some(mistake) => Some(mistake),
            None => tokio::select! {
                served = self.serve(&mut process) => served.err(),
                () = &mut retirement => None,
            },
        };
        let last_words = match process {
            Some(process) => last_words(&self.without_secrets(process.end().await)),
            None => String::new(),
        };
        if let Some(failure) = failure {
            // The reason can quote the server's output, so only the person is told it.
            warn!(server = self.definition.name, "an MCP server failed");
            let mut reason = failure::in_words(&failure, &self.definition.name);
            if !last_words.is_empty() {
                reason += &format!("; it said: {last_words}");
            }
            self.state.send_replace(State::Failed(self.without_secrets(reason)));
            retirement.await;
        }
        self.state.send_replace(State::Retired);
    }

    /// A connection over the network that ends is no failure: the next use makes another.
    async fn serve(&self, process: &mut Option<Process>) -> Result<()> {
        let limit = self.definition.limits.start_timeout.unwrap_or(START_TIMEOUT);
        let connection = timeout(limit, self.connect(process)).await;
        self.has_timed_out.store(connection.is_err(), Ordering::Relaxed);
        let connection =
            connection.ok().with_context(|| format!("it did not answer in {} s", limit.as_secs_f64()))??;
        let peer = connection.peer().clone();
        let listening = async {
            self.changes.subscribe(&peer).await;
            std::future::pending().await
        };
        tokio::select! {
            ended = connection.waiting() => drop(ended?),
            () = listening => {}
        }
        if self.remote.is_none() {
            bail!("it has ended");
        }
        Ok(())
    }

    async fn connect(&self, process: &mut Option<Process>) -> Result<Connection> {
        let definition = &self.definition;
        if let Some(plugin) = &definition.plugin {
            plugin.clone().verify().await?;
        }
        let opening = Opening { definition, remote: self.remote.as_ref(), changes: &self.changes, process };
        let connection = opening.open().await?;
        let mut listed_at = self.listed_at.lock().await;
        *listed_at = self.changes.count();
        let listing = Listing::fetch(connection.peer(), definition).await?;
        self.state.send_replace(self.ready_with(connection.peer().clone(), listing));
        Ok(connection)
    }

    fn ready_with(&self, peer: Peer<RoleClient>, listing: Listing) -> State {
        let prompts = listing.prompts.into_iter().map(|prompt| Prompt::new(&self.definition.name, prompt));
        *self.prompts.lock() = prompts.collect();
        State::Ready(peer, listing.tools.into())
    }

    /// Lists are fetched when they are next needed, so a server that announces changes all the time costs nothing.
    async fn follow_changes(&self) {
        let State::Ready(peer, _) = self.state() else { return };
        let mut listed_at = self.listed_at.lock().await;
        let announced = self.changes.count();
        if *listed_at == announced {
            return;
        }
        let fetched = timeout(RELIST_TIMEOUT, Listing::fetch(&peer, &self.definition)).await;
        // An error is tried again at the next use. Silence is not, since each use would wait for it.
        if !matches!(fetched, Ok(Err(_))) {
            *listed_at = announced;
        }
        match fetched {
            Ok(Ok(listing)) if matches!(self.state(), State::Ready(..)) => {
                self.state.send_replace(self.ready_with(peer, listing));
            }
            _ => warn!(server = self.definition.name, "an MCP server did not list its changed tools"),
        }
    }

    /// Errors quote addresses and settings, and these words are stored.
    pub(super) fn without_secrets(&self, mut words: String) -> String {
        let mut secrets: Vec<String> = self.remote.iter().flat_map(|remote| remote.secrets()).collect();
        match &self.definition.transport {
            Transport::Stdio { env, .. } => {
                // A path is what an error is about.
                secrets.extend(env.values().filter(|value| !is_path(value)).cloned());
            }
            Transport::Http { url, headers, oauth, .. } => {
                // What follows "Bearer" is often quoted alone.
                secrets.extend(headers.values().filter_map(|value| value.split_whitespace().last()).map(Into::into));
                secrets.extend(url.split('?').nth(1).map(Into::into));
                secrets.extend(oauth.client_secret.clone());
            }
        }
        for secret in secrets {
            if secret.len() >= MIN_SECRET_BYTES {
                words = words.replace(&secret, "[hidden]");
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

    pub(super) fn touch(&self) {
        *self.used.lock() = Instant::now();
    }

    /// Whether it has failed in a way that is quick to try again.
    pub(super) fn is_worth_another_try(&self) -> bool {
        matches!(self.state(), State::Failed(_)) && !self.has_timed_out.load(Ordering::Relaxed)
    }

    pub(super) fn begin_ending(&self) {
        self.stop.notify_one();
    }

    pub(super) async fn end(&self) {
        self.begin_ending();
        self.wait_until(|state| matches!(state, State::Retired)).await;
    }

    async fn wait_until(&self, is_reached: impl FnMut(&State) -> bool) {
        self.state.subscribe().wait_for(is_reached).await.expect("the server holds the sender of its own state");
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// The server's state once it has started, or has had its moment to.
    pub async fn settled(&self) -> State {
        self.settled_with(Patience::Moment).await
    }

    /// The server's state once it has started or patience has run out, with the tools that it has now.
    pub async fn settled_with(&self, patience: Patience) -> State {
        let started = self.wait_until(|state| !matches!(state, State::Starting));
        let limit = match patience {
            Patience::Moment => Some(Duration::from_secs(4)),
            Patience::Unattended if self.definition.limits.start_timeout.is_none() => Some(Duration::from_secs(20)),
            Patience::Unattended | Patience::UntilStarted => None,
        };
        if let Some(limit) = limit {
            if timeout_at(self.started + limit, started).await.is_err() {
                debug!(server = self.definition.name, "an MCP server is still starting");
            }
        } else {
            started.await;
        }
        self.follow_changes().await;
        self.state()
    }

    /// Waits for the server to start, and says why if it does not run.
    pub async fn ready(&self) -> Result<(Peer<RoleClient>, Arc<[Tool]>)> {
        let name = &self.definition.name;
        match self.settled_with(Patience::UntilStarted).await {
            State::Ready(peer, tools) => Ok((peer, tools)),
            State::Failed(why) => bail!("the MCP server {name} failed: {why}"),
            State::Starting | State::Retired => bail!("the MCP server {name} was ended; try again"),
        }
    }

    /// Whether it has refused a request for want of a sign-in.
    pub fn wants_sign_in(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.challenge().is_some())
    }

    /// What the server says about how it is to be used.
    pub fn instructions(&self) -> Option<String> {
        let State::Ready(peer, _) = self.state() else { return None };
        peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// This is empty unless the server runs.
    pub fn prompts(&self) -> Vec<Prompt> {
        if matches!(self.state(), State::Ready(..)) { self.prompts.lock().clone() } else { Vec::new() }
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T> {
        let name = &self.definition.name;
        let answer = timeout(CALL_TIMEOUT, request).await;
        answer.ok().with_context(|| format!("the MCP server {name} did not answer in 10 minutes"))?.map_err(|error| {
            let why = self.without_secrets(failure::in_words(&error.into(), name));
            anyhow!("the MCP server {name} failed: {why}")
        })
    }

    pub(crate) async fn call(&self, tool: &Tool, arguments: Map<String, Value>) -> Result<Content> {
        let (peer, _) = self.ready().await?;
        let answer = if !tool.reads_resources {
            let call = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
            Answer::Result(self.ask(peer.call_tool(call)).await?)
        } else if let Some(uri) = arguments.get("uri").and_then(Value::as_str).filter(|uri| !uri.is_empty()) {
            Answer::Resource(self.ask(peer.read_resource(ReadResourceRequestParams::new(uri))).await?.contents)
        } else {
            let listed = self.ask(peer.list_all_resources()).await?;
            // Many servers that have no templates do not know the request.
            let templates = self.ask(peer.list_all_resource_templates()).await.unwrap_or_default();
            Answer::Resources { listed, templates }
        };
        blocking(move || Ok(answer.into_content())).await
    }

    /// The text of a prompt, for the words that a person typed after its command.
    pub async fn prompt_text(&self, prompt: &Prompt, words: &str) -> Result<String> {
        let (peer, _) = self.ready().await?;
        let request = GetPromptRequestParams::new(prompt.name.clone()).with_arguments(prompt.arguments_in(words)?);
        let messages = self.ask(peer.get_prompt(request)).await?.messages;
        let mut content = Content::without_images();
        for message in messages {
            content.add_block(message.content);
        }
        if !prompt.takes_arguments() {
            content.lines.push(words.into());
        }
        Ok(content.lines.join("\n\n").trim().into())
    }
}
