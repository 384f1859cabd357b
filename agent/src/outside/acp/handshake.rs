//! Opening or resuming a conversation with an agent that has just started.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::JsonRpcRequest;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ClientCapabilities, EnvVariable, Error, ErrorCode, FileSystemCapabilities, HttpHeader,
    Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest, McpServer, McpServerHttp,
    McpServerStdio, NewSessionRequest, ResumeSessionRequest, SessionNotification,
};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::channel::{Channel, Incoming};
use super::{AcpHost, Offer, offer};
use crate::mcp::{Definition, Transport};
use crate::outside::{self, Profile};
use ws_log::event::Event;
use ws_log::event::Reach;

/// Starting can mean pulling an image, or `npx` fetching the agent.
const PATIENCE: Duration = Duration::from_secs(180);

/// Puts an agent's refusal into words, with the fix.
pub fn explain(profile: &Profile, error: &Error) -> String {
    let mut detail = String::new();
    if let Some(data) = &error.data {
        detail = match data.get("message").or(data.get("details")).unwrap_or(data) {
            Value::String(text) => format!(": {text}"),
            other => format!(": {other}"),
        };
    }
    let words = crate::tools::clip(&format!("{}{detail}", error.message), 600);
    match error.code {
        ErrorCode::AuthRequired => format!("{} is not logged in ({words}); {}", profile.name, profile.how_to_log_in()),
        _ => format!("{} failed: {words}", profile.name),
    }
}

/// Describes an MCP server for the agent, which runs it itself.
fn mcp_server(Definition { name, transport, cwd, inherited }: Definition) -> McpServer {
    match transport {
        Transport::Stdio { command, args, env } => {
            let program = which::which_in(&command, inherited.get("PATH"), cwd).unwrap_or(command.into());
            let env = env.into_iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
            McpServer::Stdio(McpServerStdio::new(name, program).args(args).env(env))
        }
        Transport::Http { url, headers } => {
            let headers = headers.into_iter().map(|(name, value)| HttpHeader::new(name, value)).collect();
            McpServer::Http(McpServerHttp::new(name, url).headers(headers))
        }
    }
}

struct Handshake<'a> {
    channel: &'a mut Channel,
    profile: &'a Profile,
    offer: Offer,
    /// The person is told these once the conversation is open.
    notices: Vec<String>,
}

/// A conversation that the agent has opened.
struct Opened {
    id: String,
    /// The agent's answer, which has its settings.
    response: Value,
}

impl Handshake<'_> {
    fn refusal(&self, error: Error) -> anyhow::Error {
        anyhow!(explain(self.profile, &error))
    }

    async fn initialize(&mut self) -> Result<AgentCapabilities> {
        // Without these two, some agents send a command's whole output again with every new line.
        let extensions = json!({"terminal_output": true, "terminal_output_delta": true}).as_object().cloned();
        let files = FileSystemCapabilities::new().read_text_file(true).write_text_file(true);
        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(ClientCapabilities::new().fs(files).terminal(true).meta(extensions))
            .client_info(Implementation::new("ws", env!("CARGO_PKG_VERSION")));
        let response = self.call(request).await?.map_err(|error| self.refusal(error))?;
        let name = &self.profile.name;
        let agent: InitializeResponse =
            serde_json::from_value(response).with_context(|| format!("{name} does not speak ACP"))?;
        ensure!(agent.protocol_version == ProtocolVersion::V1, "{name} does not speak version 1 of ACP");
        Ok(agent.agent_capabilities)
    }

    fn usable_servers(&mut self, definitions: Vec<Definition>, capabilities: &AgentCapabilities) -> Vec<McpServer> {
        let mut servers = Vec::new();
        for definition in definitions {
            if matches!(definition.transport, Transport::Http { .. }) && !capabilities.mcp_capabilities.http {
                let agent = &self.profile.name;
                let server = definition.name;
                self.notices.push(format!("{agent} goes without {server}, since it takes no MCP server over HTTP"));
            } else {
                servers.push(mcp_server(definition));
            }
        }
        servers
    }

    /// Returns `None` where the agent cannot take the conversation up again.
    async fn resume(
        &mut self,
        id: String,
        cwd: &Path,
        servers: Vec<McpServer>,
        capabilities: &AgentCapabilities,
    ) -> Result<Option<Opened>> {
        let result = if capabilities.session_capabilities.resume.is_some() {
            self.call(ResumeSessionRequest::new(id.clone(), cwd).mcp_servers(servers)).await?
        } else if capabilities.load_session {
            self.call(LoadSessionRequest::new(id.clone(), cwd).mcp_servers(servers)).await?
        } else {
            Err(Error::new(ErrorCode::MethodNotFound.into(), "it cannot resume"))
        };
        match result {
            Ok(response) => Ok(Some(Opened { id, response })),
            Err(error) if error.code == ErrorCode::AuthRequired => Err(self.refusal(error)),
            Err(error) => {
                let name = &self.profile.name;
                self.notices.push(format!("{name} starts afresh, without the conversation above: {}", error.message));
                Ok(None)
            }
        }
    }

    async fn start_new(&mut self, cwd: &Path, servers: Vec<McpServer>) -> Result<Opened> {
        let request = NewSessionRequest::new(cwd).mcp_servers(servers);
        let response = self.call(request).await?.map_err(|error| self.refusal(error))?;
        let id = response["sessionId"].as_str().with_context(|| format!("{} gave no session id", self.profile.name))?;
        Ok(Opened { id: id.into(), response })
    }

    /// Sends a request and waits for its answer. What the agent replays meanwhile is in the log already.
    async fn call(&mut self, request: impl JsonRpcRequest) -> Result<Result<Value, Error>> {
        self.channel.request(request.method(), &request).await?;
        loop {
            match self.channel.next().await? {
                Incoming::Response { id, result } if id == request.method() => return Ok(result),
                Incoming::Notification { params, .. } => {
                    if let Ok(notification) = serde_json::from_value::<SessionNotification>(params) {
                        offer::update(&mut self.offer, &notification.update);
                    }
                }
                Incoming::Request { id, .. } => {
                    self.channel.hold().await;
                    self.channel.answer(self.channel.line, id, Err(Error::method_not_found())).await?;
                }
                Incoming::Response { .. } | Incoming::Junk => {}
            }
            self.channel.release().await;
        }
    }
}

pub async fn connect(host: &dyn AcpHost, channel: &mut Channel, profile: &Profile) -> Result<()> {
    let late = || format!("{} did not answer in {} s", profile.name, PATIENCE.as_secs());
    let events = tokio::time::timeout(PATIENCE, open(host, channel, profile)).await.ok().with_context(late)??;
    host.record_heard(events, channel.line)
}

async fn open(host: &dyn AcpHost, channel: &mut Channel, profile: &Profile) -> Result<Vec<Event>> {
    let cwd = host.ledger().borrow().place.cwd.clone();
    let known = host.ledger().borrow().outside.clone();
    let mut handshake = Handshake { channel, profile, offer: Offer::default(), notices: Vec::new() };
    let capabilities = handshake.initialize().await?;
    let (definitions, problems) = host.mcp_definitions()?;
    handshake.notices.extend(problems);
    let servers = handshake.usable_servers(definitions, &capabilities);
    let mut resumed = None;
    if known.has_history
        && let Some(id) = known.conversation.clone()
    {
        resumed = handshake.resume(id, &cwd, servers.clone(), &capabilities).await?;
    }
    let opened = match resumed {
        Some(opened) => opened,
        None => handshake.start_new(&cwd, servers).await?,
    };
    let Handshake { mut offer, notices, .. } = handshake;
    offer::adopt(&mut offer, &opened.response);

    let reach = host.ledger().borrow().settings.reach();
    let mut choices = choices_to_repeat(&known.offer, &offer, profile, reach);
    // Choices that are still waiting are made again after those, so that they win.
    let waiting = host.ledger().borrow().outside.choices.clone();
    let mut settled = None;
    for outside::Choice { id, option, value } in waiting {
        settled = Some(id);
        choices.push(outside::Event::Chosen { option, value });
    }
    let can_resume = capabilities.session_capabilities.resume.is_some() || capabilities.load_session;
    let mut events: Vec<_> = notices.into_iter().map(|text| Event::Notice { text }).collect();
    events.push(Event::Outside(outside::Event::Connected { conversation: opened.id, can_resume }));
    events.push(Event::Outside(outside::Event::Offered { offer: Arc::new(offer), settled }));
    events.extend(choices.into_iter().map(Event::Outside));
    Ok(events)
}

/// A new process has forgotten what was chosen in the one before.
fn choices_to_repeat(before: &Offer, now: &Offer, profile: &Profile, reach: Reach) -> Vec<outside::Event> {
    let mode_when_confined = profile.recipe.and_then(|recipe| recipe.mode_when_confined);
    let mut choices = Vec::new();
    for earlier in &before.settings {
        let is_forgotten =
            now.choice(&earlier.id, &earlier.current).is_ok_and(|(setting, _)| setting.current != earlier.current);
        // The mode that has no sandbox of its own must not follow the agent out of ours.
        if is_forgotten && mode_when_confined != Some(earlier.current.as_str()) {
            choices.push(outside::Event::Chosen { option: earlier.id.clone(), value: earlier.current.clone() });
        }
    }
    if let Some(mode) = mode_when_confined
        && reach != Reach::Host
    {
        choices.push(outside::Event::Chosen { option: "mode".into(), value: mode.into() });
    }
    choices
}
